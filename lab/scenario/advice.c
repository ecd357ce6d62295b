#include "scenario/advice.h"

#include "scenario/reader.h"
#include "support/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    MOST_STEPS_WALKED = 100000,
    MOST_FORK_DEPTH = 16,
    FEWEST_OF_A_STEADY_LOAD = 20, /* tasks of an `every` source; fewer are a burst */
};

void advice_warn(Advisor *advisor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = json_vsprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(advisor->warnings, json_string_value(text), text);
}

double advice_amount(int64_t quantity)
{
    return quantity == ENDLESS ? INFINITY : (double)quantity;
}

double advice_mean(const Value *value)
{
    double sum = 0;
    switch (value->form) {
    case VALUE_UNIFORM:
        return ((double)value->low + (double)value->high) / 2;
    case VALUE_LOGNORMAL:
        return (double)value->low *
               exp(pow(log((double)value->high / (double)value->low) / 2.326, 2) / 2);
    case VALUE_PERCENTILES:
        for (size_t i = 1; i < value->entry_count; i++) {
            sum += (advice_mean(&value->entries[i - 1]) + advice_mean(&value->entries[i])) / 2 *
                   (double)(value->marks[i] - value->marks[i - 1]) / 1e9;
        }
        return sum;
    case VALUE_CYCLE:
        for (size_t i = 0; i < value->entry_count; i++) {
            sum += advice_mean(&value->entries[i]);
        }
        return sum / (double)value->entry_count;
    case VALUE_PHASES:
    case VALUE_RAMP:
        return advice_mean(&value->entries[0]);
    case VALUE_JAVA_INT:
        return (double)(value->low - 1) / 2 * (value->unit == UNIT_NUMBER ? 1e9 : 1);
    default:
        return advice_amount(value->low);
    }
}

/* What the share `above` of the draws exceed. A cycle or phases count as their mean. */
static double upper_quantile(const Value *value, double above)
{
    size_t mark = 0;
    switch (value->form) {
    case VALUE_EXP:
        return -(double)value->low * log(above);
    case VALUE_UNIFORM:
        return (double)value->high - above * (double)(value->high - value->low);
    case VALUE_LOGNORMAL: /* with Tukey's approximation of the normal quantile */
        return (double)value->low * pow((double)value->high / (double)value->low,
                                        (pow(1 - above, 0.14) - pow(above, 0.14)) / 0.4738);
    case VALUE_PERCENTILES:
        while (mark + 1 < value->entry_count &&
               (double)value->marks[mark + 1] <= (1 - above) * 1e9 + 1) {
            mark++;
        }
        return (double)value->entries[mark].low;
    default:
        return advice_mean(value);
    }
}

double advice_work(Advisor *advisor, const Value *value, const Setting *setting)
{
    double ns = advice_mean(value);
    double chance = fmin(setting->chance, 1);
    if (chance > 0.01) {
        advisor->longest_tail_ns =
            fmax(advisor->longest_tail_ns, upper_quantile(value, 0.01 / chance) - chance * ns);
    }
    return ns;
}

double advice_replicas(const ServiceSpec *service)
{
    return service ? (double)service->most_replicas : 1;
}

double advice_capacity(const ResourceSpec *resource)
{
    return resource->type->capacity ? resource->type->capacity(resource) : INFINITY;
}

void advice_check_timeout(Advisor *advisor, const Step *step, const Setting *setting)
{
    if (isfinite(advice_mean(&step->timeout))) {
        advisor->longest_timeout_ns =
            fmax(advisor->longest_timeout_ns, advice_mean(&step->timeout));
    }
    const Step *outer = setting->timed_join;
    if (outer && isfinite(advice_mean(&step->timeout)) &&
        advice_mean(&step->timeout) > advice_mean(&outer->timeout)) {
        advice_warn(
            advisor,
            "%s: this timeout of %s is above the %s after which %s stops waiting for it; make "
            "inner timeouts the shorter ones",
            step->path, text_duration((int64_t)fmin(advice_mean(&step->timeout), 0x1p62)).text,
            text_duration((int64_t)fmin(advice_mean(&outer->timeout), 0x1p62)).text, outer->path);
    }
}

void advice_demand(Advisor *advisor, const ResourceSpec *resource, const Setting *setting,
                   double ns)
{
    if (resource) {
        advisor->loaded[resource->index] = true;
    }
    if (resource && isfinite(setting->per_second * ns)) {
        advisor->demand[resource->index] += setting->per_second * ns / 1e9;
    }
}

static double walk(Advisor *advisor, const Step *step, const Setting *setting)
{
    double ns = 0;
    for (; step && advisor->fuel-- > 0; step = step->next) {
        ns += step->type->advise ? step->type->advise(advisor, step, setting) : 0;
    }
    return ns;
}

double advice_walk(Advisor *advisor, const Step *step, const Step *steps, Setting setting,
                   double times)
{
    Enclosing enclosing = {step, setting.enclosing};
    setting.enclosing = &enclosing;
    setting.per_second *= times;
    setting.chance *= times;
    return times > 0 ? times * walk(advisor, steps, &setting) : 0;
}

double advice_body(Advisor *advisor, const Step *step, const Setting *setting)
{
    return advice_walk(advisor, step, step->body, *setting, 1);
}

double advice_walk_task(Advisor *advisor, const Kind *kind, Setting setting)
{
    if (advisor->walking[kind->index] || ++setting.depth > MOST_FORK_DEPTH) {
        return 0;
    }
    if (setting.pool) {
        setting.threads = fmin(setting.threads, advice_capacity(setting.pool));
    }
    setting.enclosing = NULL;
    advisor->reached[kind->index] = true;
    advisor->replicas[kind->index] = larger(advisor->replicas[kind->index],
                                            setting.service ? setting.service->most_replicas : 0);
    advisor->walking[kind->index] = true;
    double ns = walk(advisor, kind->steps, &setting);
    advisor->walking[kind->index] = false;
    advice_demand(advisor, setting.pool, &setting, ns);
    return ns;
}

static bool changes_over_time(const Value *rate)
{
    return rate->form == VALUE_PHASES || rate->form == VALUE_RAMP;
}

static bool has_end(const Scenario *scenario, const SourceSpec *source)
{
    const Value *rate = &source->rate;
    bool fades = changes_over_time(rate) && advice_mean(&rate->entries[rate->entry_count - 1]) == 0;
    return fades || scenario->until_ns != ENDLESS || isfinite(advice_mean(&source->until)) ||
           isfinite(advice_mean(&source->count));
}

static double source_ends_ns(const SourceSpec *source)
{
    if (source->is_burst) {
        return 0; /* it is a fault, and no part of the load */
    }
    double until_ns = advice_mean(&source->until);
    if (source_has_rate(source) && source->rate.form == VALUE_PLAIN && source->rate.low > 0) {
        return fmin(until_ns, advice_mean(&source->start) +
                                  advice_mean(&source->count) * 1e18 / advice_mean(&source->rate));
    }
    return until_ns;
}

/* Sources that follow one another in time do not add up, so load is judged at each start. */
static bool is_running_at(const SourceSpec *source, double ns)
{
    return advice_mean(&source->start) <= ns && ns < source_ends_ns(source);
}

static double surge_of(const Scenario *scenario, const SourceSpec *source)
{
    double surge = 1;
    for (size_t i = 0; changes_over_time(&source->rate) && i < source->rate.entry_count; i++) {
        surge = fmax(surge, advice_mean(&source->rate.entries[i]) / advice_mean(&source->rate));
    }
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        surge *= injection_scales(injection, source) ? fmax(1, (double)injection->amount / 1e9) : 1;
    }
    return surge;
}

static void walk_source(Advisor *advisor, const SourceSpec *source)
{
    Setting setting = {.pool = source->pool,
                       .service = source->service,
                       .threads = advice_mean(&source->count),
                       .surge = surge_of(advisor->scenario, source),
                       .attempts = 1};
    if (source->type == SOURCE_CLIENTS) {
        setting.threads = fmin(setting.threads, advice_mean(&source->clients));
    } else if (source->type != SOURCE_EVERY) {
        setting.per_second = advice_mean(&source->rate) / 1e9;
    } else if (advice_mean(&source->pause) > 0 && setting.threads >= FEWEST_OF_A_STEADY_LOAD) {
        setting.per_second = 1e9 / advice_mean(&source->pause);
    }
    advice_walk_task(advisor, source->kind, setting);
}

static void check_demand(Advisor *advisor, const char *path, const ServiceSpec *service,
                         const char *unit, double demand, double each)
{
    double replicas = advice_replicas(service);
    Strain strain = {path, unit, demand, replicas * each};
    if (advisor->worst) {
        if (demand / strain.supply > advisor->worst->demand / advisor->worst->supply) {
            *advisor->worst = strain;
        }
    } else if (strain_is_excessive(strain)) {
        advice_warn(advisor, "%s: the offered load needs %s %s on average%s, and there are %.10g",
                    path, text_amount(demand).text, unit, advisor->stretch, strain.supply);
    } else if (replicas > 1 && demand > (replicas - 1) * each * 1.0001) {
        advice_warn(
            advisor,
            "%s: the offered load needs %s %s on average%s, and with one replica down there are %.10g",
            path, text_amount(demand).text, unit, advisor->stretch, (replicas - 1) * each);
    }
}

/* The time for which the load stays as it is at `ns`, unless that is all of it. */
static void name_stretch(Advisor *advisor, double ns)
{
    double until_ns = advisor->load_seconds * 1e9;
    double first_ns = ns;
    for (size_t i = 0; i < advisor->scenario->source_count; i++) {
        const SourceSpec *source = &advisor->scenario->sources[i];
        double edges[] = {advice_mean(&source->start), source_ends_ns(source)};
        first_ns = fmin(first_ns, edges[0]);
        for (size_t edge = 0; edge < COUNT_OF(edges); edge++) {
            if (edges[edge] > ns) {
                until_ns = fmin(until_ns, edges[edge]);
            }
        }
        advisor->fuel--;
    }
    advisor->stretch[0] = '\0';
    if (first_ns < ns || until_ns < advisor->load_seconds * 1e9) {
        snprintf(advisor->stretch, sizeof advisor->stretch, " from %s%s%s",
                 text_duration((int64_t)fmin(ns, 0x1p62)).text, isfinite(until_ns) ? " to " : " on",
                 isfinite(until_ns) ? text_duration((int64_t)fmin(until_ns, 0x1p62)).text : "");
    }
}

static void check_load_at(Advisor *advisor, double ns)
{
    const Scenario *scenario = advisor->scenario;
    if (advisor->fuel > 0) {
        name_stretch(advisor, ns);
    }
    for (size_t i = 0; i < scenario->source_count && advisor->fuel-- > 0; i++) {
        if (is_running_at(&scenario->sources[i], ns)) {
            walk_source(advisor, &scenario->sources[i]);
        }
    }
    for (size_t i = 0; i < scenario->resource_count && advisor->fuel-- > 0; i++) {
        const ResourceSpec *resource = &scenario->resources[i];
        if (resource->is_per_key) {
            advisor->demand[i] = 0; /* how it splits among the keys is not known here */
        } else if (resource->type->advise_demand) {
            resource->type->advise_demand(advisor, resource,
                                          advisor->demand[i] / advice_replicas(resource->service));
        } else {
            check_demand(advisor, resource->path, resource->service,
                         resource->type->pool ? "workers" : "permits", advisor->demand[i],
                         advice_capacity(resource));
        }
        advisor->demand[i] = 0;
    }
    double shared = 0;
    for (size_t i = 0; i < scenario->service_count; i++) {
        const ServiceSpec *service = &scenario->services[i];
        shared += service->shares_cores ? advisor->cpu_demand[i] : 0;
        check_demand(advisor, service->path, service, "cores", advisor->cpu_demand[i],
                     cores_are_limited(&service->cores) ? (double)service->cores.size / 1e9
                                                        : INFINITY);
        advisor->cpu_demand[i] = 0;
    }
    if (cores_are_limited(&scenario->cores)) {
        check_demand(advisor, "cores", NULL, "cores", shared, (double)scenario->cores.size / 1e9);
    }
}

Strain advice_worst_strain(Advisor *advisor, const ResourceSpec *emptied)
{
    Strain worst = {.supply = 1};
    Advisor quiet = *advisor;
    quiet.warnings = json_object();
    quiet.emptied = emptied;
    quiet.worst = &worst;
    for (size_t i = 0; i < advisor->scenario->source_count; i++) {
        check_load_at(&quiet, advice_mean(&advisor->scenario->sources[i].start));
    }
    json_decref(quiet.warnings);
    advisor->fuel = (advisor->fuel + quiet.fuel) / 2; /* leaves some for the walk that warns */
    return worst;
}

double advice_load_ends_ns(const Scenario *scenario, const Kind *kind)
{
    double ns = 0;
    for (size_t i = 0; i < scenario->source_count; i++) {
        const SourceSpec *source = &scenario->sources[i];
        if (!kind || source->kind == kind) {
            ns = fmax(ns, source_ends_ns(source));
        }
    }
    return fmin(ns, advice_amount(scenario->until_ns));
}

/* An expectation of an empty window holds for the wrong reason. */
static void check_windows(Advisor *advisor)
{
    const Scenario *scenario = advisor->scenario;
    for (size_t i = 0; i < scenario->window_count; i++) {
        if ((double)scenario->windows[i].from_ns >= advisor->load_seconds * 1e9) {
            advice_warn(advisor,
                        "windows.%s: it starts after the load has ended, so it may hold no tasks",
                        scenario->windows[i].name);
        }
    }
}

static void note_sent_to(json_t *idle, const ResourceSpec *pool, const ServiceSpec *service)
{
    json_object_del(idle, pool ? pool->path : "");
    json_object_del(idle, service ? service->path : "");
}

/* Its limits would seem to be modelled, and hold nothing back. */
static void check_all_is_used(Advisor *advisor)
{
    const Scenario *scenario = advisor->scenario;
    json_t *idle = json_object();
    for (size_t i = 0; i < scenario->service_count; i++) {
        json_object_set_new(idle, scenario->services[i].path, json_null());
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        if (scenario->resources[i].type->pool) {
            json_object_set_new(idle, scenario->resources[i].path, json_null());
        }
    }
    for (size_t i = 0; i <= scenario->kind_count; i++) {
        const Use *use =
            i < scenario->kind_count ? scenario->kinds[i]->uses : scenario->outside_uses;
        for (; use; use = use->next) {
            note_sent_to(idle, use->target.pool, use->target.service);
        }
    }
    const char *path;
    json_t *unused;
    json_object_foreach (idle, path, unused) {
        advice_warn(advisor, "%s: nothing is sent here, so it limits nothing; name it in an \"on\"",
                    path);
    }
    json_decref(idle);
}

json_t *scenario_advise(const Scenario *scenario)
{
    Advisor advisor = {
        .scenario = scenario,
        .warnings = json_object(),
        .demand = memory_allocate(scenario->resource_count, sizeof(double)),
        .cpu_demand = memory_allocate(scenario->service_count, sizeof(double)),
        .loaded = memory_allocate(scenario->resource_count, sizeof(bool)),
        .replicas = memory_allocate(scenario->kind_count, sizeof(int64_t)),
        .reached = memory_allocate(scenario->kind_count, sizeof(bool)),
        .walking = memory_allocate(scenario->kind_count, sizeof(bool)),
        .load_seconds = advice_load_ends_ns(scenario, NULL) / 1e9,
        .fuel = MOST_STEPS_WALKED,
    };
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *resource = &scenario->resources[i];
        if (resource->type->advise) {
            resource->type->advise(&advisor, resource);
        }
    }
    for (size_t i = 0; i < scenario->source_count; i++) {
        const SourceSpec *source = &scenario->sources[i];
        if (!has_end(scenario, source)) {
            advice_warn(
                &advisor,
                "%s: this source never ends, so a limit will stop the run; give it \"count\" or \"until\"",
                source->path);
        }
        check_load_at(&advisor, advice_mean(&source->start));
    }
    for (size_t i = 0; i < scenario->service_count; i++) {
        scenario->services[i].type->advise(&advisor, &scenario->services[i]);
    }
    check_windows(&advisor);
    check_all_is_used(&advisor);
    advice_check_injections(&advisor);
    advice_check_text(&advisor);
    free(advisor.demand);
    free(advisor.cpu_demand);
    free(advisor.loaded);
    free(advisor.replicas);
    free(advisor.reached);
    free(advisor.walking);
    return advisor.warnings;
}
