/* Running the model at some settings, and how far that is from what was measured. */
#include "study/fit/fit.h"

#include "study/runs.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEATURES_OF_A_CELL = 3
};

/* Each of these differences counts as much as the others. */
static const double OF_ERRORS = 0.1;
static const double OF_THE_MEDIAN = 0.3;
static const double OF_THE_TAIL = 0.5;
static const double RESOLUTION_NS = 1e6;

void fit_init(Fit *fit, const Options *options, const char *command, json_t *document)
{
    *fit = (Fit){options, document, options->case_name ? options->case_name : "default",
                 .alike = json_array()};
    Problem problem;
    fit->scenario = scenario_load_case(document, fit->case_name, NULL, &problem);
    if (!fit->scenario) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    fit->before = trial_as_it_is((size_t)options->seeds);
    fit->measurements = measurements_read(options, command, fit->scenario, &fit->measurement_count);
}

void fit_finish(Fit *fit)
{
    trial_finish(fit, &fit->before);
    trial_finish(fit, &fit->after);
    for (FreeParam *param = fit->params; param < fit->params + fit->param_count; param++) {
        free(param->name);
        json_decref(param->values);
    }
    measurements_destroy(fit->measurements, fit->measurement_count);
    scenario_destroy(fit->scenario);
    json_decref(fit->document);
    json_decref(fit->alike);
}

Trial trial_as_it_is(size_t seeds)
{
    Trial trial = {.seeds = seeds};
    for (size_t i = 0; i < MOST_FREE_PARAMS; i++) {
        trial.at[i] = NAN;
    }
    return trial;
}

Trial trial_like(const Trial *trial, size_t first_seed, size_t seeds)
{
    Trial other = {.first_seed = first_seed, seeds};
    for (size_t i = 0; i < MOST_FREE_PARAMS; i++) {
        other.at[i] = trial->at[i];
    }
    return other;
}

void trial_finish(const Fit *fit, Trial *trial)
{
    for (size_t i = 0; trial->profiles && i < fit->measurement_count * trial->seeds; i++) {
        free(trial->profiles[i]);
    }
    free(trial->profiles);
    trial->profiles = NULL;
}

json_t *trial_settings(const Fit *fit, const Trial *trial)
{
    json_t *settings = json_object();
    for (size_t i = 0; i < fit->param_count; i++) {
        const FreeParam *param = &fit->params[i];
        json_object_set_new(settings, param->name,
                            isnan(trial->at[i]) ? json_incref(param->was)
                                                : param_value(param, trial->at[i]));
    }
    return settings;
}

typedef struct {
    Run run;
    const Measurement *measurement;
    Cell **profile;
} Order;

static void replay(Run *run, const Batch *unused)
{
    (void)unused;
    Order *order = (Order *)run;
    *order->profile =
        measurement_replay(order->measurement, run->identity.scenario, run->identity.seed);
}

void trials_run(Fit *fit, Trial *trials, size_t count)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        most += fit->measurement_count * trials[i].seeds;
    }
    Order *orders = memory_allocate(most, sizeof *orders);
    Run **runs = memory_allocate(most, sizeof(Run *));
    Scenario **scenarios = memory_allocate(count, sizeof(Scenario *));
    size_t due = 0;
    for (size_t i = 0; i < count; i++) {
        Trial *trial = &trials[i];
        json_t *settings = trial_settings(fit, trial);
        scenarios[i] = scenario_load_case(fit->document, fit->case_name, settings, &(Problem){0});
        json_decref(settings);
        trial->profiles = memory_allocate(fit->measurement_count * trial->seeds, sizeof(Cell *));
        for (size_t j = 0; scenarios[i] && j < fit->measurement_count * trial->seeds; j++, due++) {
            int64_t seed =
                runs_seed(fit->options, fit->scenario, trial->first_seed + j % trial->seeds);
            orders[due] = (Order){{{scenarios[i], "", seed}},
                                  &fit->measurements[j / trial->seeds],
                                  &trial->profiles[j]};
            runs[due] = &orders[due].run;
        }
    }
    runs_each(runs, due, (Batch){fit->options->jobs, .doing = "on the measured arrivals: "},
              replay);
    fit->run_count += due;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < fit->measurement_count * trials[i].seeds; j++) {
            trials[i].is_stopped |= !trials[i].profiles[j];
        }
        scenario_destroy(scenarios[i]);
    }
    free(scenarios);
    free(runs);
    free(orders);
}

size_t features_count(const Fit *fit)
{
    size_t count = 0;
    for (size_t i = 0; i < fit->measurement_count; i++) {
        count += FEATURES_OF_A_CELL * profile_size(&fit->measurements[i]);
    }
    return count;
}

static void add_features(double *sums, const Measurement *measurement, const Cell *profile,
                         double share)
{
    for (size_t i = 0; i < profile_size(measurement); i++, sums += FEATURES_OF_A_CELL) {
        const Cell *real = &measurement->real[i];
        double weight = share * sqrt(real->requests / (double)measurement->requests);
        double own[] = {profile[i].error_rate / OF_ERRORS,
                        log(profile[i].p50.at + RESOLUTION_NS) / OF_THE_MEDIAN,
                        log(profile[i].p90.at + RESOLUTION_NS) / OF_THE_TAIL};
        for (size_t j = 0; j < FEATURES_OF_A_CELL; j++) {
            bool is_known = !isnan(own[j]) && !isnan(j == 0 ? real->error_rate : real->p50.at);
            sums[j] += is_known ? weight * own[j] : 0;
        }
    }
}

double *features_of(const Fit *fit, const Trial *trial, size_t seed)
{
    double *features = memory_allocate(features_count(fit), sizeof *features);
    double *sums = features;
    for (size_t i = 0; i < fit->measurement_count; i++) {
        const Measurement *measurement = &fit->measurements[i];
        if (!trial) {
            add_features(sums, measurement, measurement->real, 1);
        }
        for (size_t at = 0; trial && !trial->is_stopped && at < trial->seeds; at++) {
            if (seed == at || seed == SIZE_MAX) {
                add_features(sums, measurement, trial->profiles[i * trial->seeds + at],
                             seed == at ? 1 : 1 / (double)trial->seeds);
            }
        }
        sums += FEATURES_OF_A_CELL * profile_size(measurement);
    }
    return features;
}

double features_distance(const Fit *fit, const double *a, const double *b)
{
    double sum = 0;
    for (size_t i = features_count(fit); i-- > 0;) {
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    }
    return sum;
}

double trial_misfit(const Fit *fit, const Trial *trial)
{
    double *real = features_of(fit, NULL, 0);
    double *modelled = features_of(fit, trial, SIZE_MAX);
    double misfit = trial->is_stopped ? INFINITY : features_distance(fit, real, modelled);
    free(real);
    free(modelled);
    return misfit;
}

Spread trial_spread(const Trial *trial, size_t measurement, size_t cell, size_t offset)
{
    double *values = memory_allocate(trial->seeds, sizeof *values);
    for (size_t i = 0; i < trial->seeds; i++) {
        values[i] = cell_figure(&trial->profiles[measurement * trial->seeds + i][cell], offset);
    }
    Spread spread = spread_of(values, trial->seeds);
    free(values);
    return spread;
}
