/* The params that a fit may move, and the values that each may take. */
#include "study/fit/fit.h"

#include "scenario/changes.h"
#include "study/axis.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double TIMES_A_COST = 16;
static const double LOOSE = 0.3;

json_t *param_value(const FreeParam *param, double at)
{
    at = fmin(1, fmax(0, at));
    if (param->values) {
        double last = (double)json_array_size(param->values) - 1;
        return json_incref(json_array_get(param->values, (size_t)round(at * last)));
    }
    double size =
        param->least > 0 ? param->least * pow(param->most / param->least, at) : at * param->most;
    double unit = size > 0 ? pow(10, floor(log10(size)) - 2) : 1;
    size = fmin(param->most, fmax(param->least, round(size / unit) * unit));
    return param->is_duration ? duration_json((int64_t)round(size))
                              : number_json((Wide)round(size * 1e9));
}

bool param_is_loose(const FreeParam *param)
{
    bool has_few_values = param->values && json_array_size(param->values) < 10;
    return param->high - param->low > (has_few_values ? 2 * LOOSE : LOOSE);
}

static double position_of(const FreeParam *param, json_t *value)
{
    double size = value_size(value);
    if (!param->values) {
        double at = param->least > 0 ? log(size / param->least) / log(param->most / param->least)
                                     : size / param->most;
        return fmin(1, fmax(0, at));
    }
    size_t at = 0;
    size_t count = json_array_size(param->values);
    while (at + 1 < count && !json_equal(json_array_get(param->values, at), value) &&
           (size < 0 || value_size(json_array_get(param->values, at)) < size)) {
        at++;
    }
    return (double)at / fmax(1, (double)count - 1);
}

static json_t *value_today(const Fit *fit, const char *name)
{
    json_t *one = json_object_get(json_object_get(fit->document, "cases"), fit->case_name);
    json_t *value = json_object_get(json_object_get(one, "set"), name);
    return value ? value : json_object_get(json_object_get(fit->document, "params"), name);
}

/* NULL if it loads, and otherwise why not. */
static const char *refusal_of(const Fit *fit, const char *name, json_t *value, Problem *problem)
{
    json_t *settings = json_pack("{s:o}", name, value);
    Scenario *scenario = scenario_load_case(fit->document, fit->case_name, settings, problem);
    scenario_destroy(scenario);
    json_decref(settings);
    return scenario ? NULL : problem->message;
}

static void add_param(Fit *fit, FreeParam param)
{
    for (size_t i = 0; i < fit->param_count; i++) {
        if (strcmp(fit->params[i].name, param.name) == 0) {
            free(param.name);
            json_decref(param.values);
            return;
        }
    }
    if (fit->param_count == MOST_FREE_PARAMS) {
        fatal("more than the limit of %d params to fit; name fewer with --vary", MOST_FREE_PARAMS);
    }
    param.was = value_today(fit, param.name);
    param.start = position_of(&param, param.was);
    fit->params[fit->param_count++] = param;
}

/* A range with no step takes any value, unless the scenario wants whole numbers there. */
static void add_varied(Fit *fit, const char *text)
{
    Problem problem;
    const char *dots = strstr(text, "..");
    bool has_no_step = dots && !strchr(dots, ':') && !strchr(text, '[');
    char *ends = has_no_step ? memory_format("%.*s,%s", (int)(dots - text), text, dots + 2) : NULL;
    Axis axis = axis_parse(ends ? ends : text);
    free(ends);
    json_t *first = json_array_get(axis.values, 0);
    json_t *last = json_array_get(axis.values, json_array_size(axis.values) - 1);
    FreeParam param = {axis.name, NULL, value_size(first), value_size(last), json_is_string(first)};
    for (size_t i = 0; i < 2; i++) {
        if (refusal_of(fit, axis.name, json_incref(i ? last : first), &problem)) {
            fatal("--vary %s: %s", axis.name, problem.message);
        }
    }
    bool is_smooth =
        has_no_step && param.least >= 0 && param.least < param.most && param.most < 1e18 &&
        json_is_string(last) == param.is_duration &&
        (param.is_duration ||
         !refusal_of(fit, axis.name, json_real(param.least + (param.most - param.least) / 1021),
                     &problem));
    if (!is_smooth) {
        Axis stepped = axis_parse(text);
        param.values = stepped.values;
        free(stepped.name);
    }
    json_decref(axis.values);
    add_param(fit, param);
}

void fit_choose_params(Fit *fit)
{
    for (size_t i = 0; i < json_array_size(fit->options->varied); i++) {
        add_varied(fit, json_string_value(json_array_get(fit->options->varied, i)));
    }
    const char *name;
    json_t *service;
    json_t *services = fit->param_count ? NULL : json_object_get(fit->document, "services");
    json_object_foreach (services, name, service) {
        const char *cost = json_string_value(json_object_get(service, "cost"));
        double today = cost && *cost == '$' ? value_size(value_today(fit, cost + 1)) : 0;
        if (today > 0) {
            add_param(fit, (FreeParam){memory_format("%s", cost + 1), NULL, today / TIMES_A_COST,
                                       today * TIMES_A_COST});
        }
    }
    if (fit->param_count == 0) {
        fatal("no service's cost is a param; say what may move, as in --vary NAME=1ms..100ms");
    }
}
