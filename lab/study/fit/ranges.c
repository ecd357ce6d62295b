/* How far each param could be off. Each seed stands in for the measurement, and the spread of what
 * a linear fit of all the params makes of those is their doubt, also where they trade off. */
#include "study/fit/fit.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_FREE_PARAMS = 4,
    HALVINGS = 4,
};

static const double STEP = 0.015;
static const double DEVIATIONS = 3.5;
static const double LEAST_DOUBT = 0.002;
static const double ALIKE = 0.9;
static const double AS_WELL = 1.1;
static const double FAR_WORSE = 8;

typedef struct {
    size_t params, features;
    double noise;
    /* By param, how the features change with it. The two are from seeds of their own, so that their
     * noise does not pass for a difference between params. */
    double *slopes[2][MOST_FREE_PARAMS];
    double products[MOST_FREE_PARAMS][MOST_FREE_PARAMS];
    double inverse[MOST_FREE_PARAMS][MOST_FREE_PARAMS];
} Linear;

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

static double *slope_of(Fit *fit, const Trial *around, size_t param, size_t side)
{
    const json_t *values = fit->params[param].values;
    double step = values ? fmax(STEP, 1 / fmax(1, (double)json_array_size(values) - 1)) : STEP;
    size_t seeds = fit->param_count > FEW_FREE_PARAMS ? 1 : 2;
    Trial ends[] = {trial_like(around, side * seeds, seeds),
                    trial_like(around, side * seeds, seeds)};
    ends[0].at[param] = fmax(0, trial_position(fit, around, param) - step);
    ends[1].at[param] = fmin(1, trial_position(fit, around, param) + step);
    trials_run(fit, ends, 2);
    double *below = features_of(fit, &ends[0], SIZE_MAX);
    double *slope = features_of(fit, &ends[1], SIZE_MAX);
    for (size_t i = features_count(fit); i-- > 0;) {
        slope[i] = ends[0].is_stopped || ends[1].is_stopped
                       ? 0
                       : (slope[i] - below[i]) / (ends[1].at[param] - ends[0].at[param]);
    }
    free(below);
    trial_finish(fit, &ends[0]);
    trial_finish(fit, &ends[1]);
    return slope;
}

/* Of the products, with `ridge` on their diagonal; by Gauss and Jordan. */
static void invert(Linear *linear, double ridge)
{
    size_t size = linear->params;
    double(*rows)[2 * MOST_FREE_PARAMS] = memory_allocate(size, sizeof *rows);
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++) {
            rows[i][j] = linear->products[i][j] + (i == j ? ridge : 0);
        }
        rows[i][size + i] = 1;
    }
    for (size_t column = 0; column < size; column++) {
        double pivot = fabs(rows[column][column]) > ridge / 2 ? rows[column][column] : ridge;
        rows[column][column] = pivot;
        for (size_t j = 0; j < 2 * size; j++) {
            rows[column][j] /= pivot;
        }
        for (size_t i = 0; i < size; i++) {
            double times = i == column ? 0 : rows[i][column];
            for (size_t j = 0; j < 2 * size; j++) {
                rows[i][j] -= times * rows[column][j];
            }
        }
    }
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++) {
            linear->inverse[i][j] = rows[i][size + j];
        }
    }
    free(rows);
}

/* How far that param would move, to take the features from `mean` to `seen`. */
static double shift_for(const Linear *linear, size_t param, const double *seen, const double *mean)
{
    double shift = 0;
    for (size_t j = 0; j < linear->params; j++) {
        shift += linear->inverse[param][j] * (dot(linear->slopes[0][j], seen, linear->features) -
                                              dot(linear->slopes[0][j], mean, linear->features));
    }
    return shift;
}

/* A slope says nothing of a plain, so each end is also tried as it is. */
static void widen_to_the_ends(Fit *fit, size_t index)
{
    Trial trials[] = {trial_like(&fit->after, 0, 2), trial_like(&fit->after, 0, 2),
                      trial_like(&fit->after, 0, 2)};
    trials[0].at[index] = 0;
    trials[1].at[index] = 1;
    trials_run(fit, trials, COUNT_OF(trials));
    double allowed = AS_WELL * trial_misfit(fit, &trials[2]);
    FreeParam *param = &fit->params[index];
    if (trial_misfit(fit, &trials[0]) <= allowed) {
        param->low = 0;
    }
    if (trial_misfit(fit, &trials[1]) <= allowed) {
        param->high = 1;
    }
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_finish(fit, &trials[i]);
    }
}

static void find_the_alike(Fit *fit, const Linear *linear, double noise)
{
    for (size_t i = 0; i < linear->params; i++) {
        for (size_t j = i + 1; j < linear->params; j++) {
            double own[] = {linear->products[i][i], linear->products[j][j]};
            double shared = fabs(linear->products[i][j] + linear->products[j][i]) / 2;
            if (STEP * fmin(own[0], own[1]) > noise && shared > ALIKE * sqrt(own[0] * own[1])) {
                json_array_append_new(fit->alike,
                                      json_pack("[ss]", fit->params[i].name, fit->params[j].name));
            }
        }
    }
}

static void widen(Fit *fit, const Trial *around, size_t index, const Linear *linear, double ridge,
                  double excess)
{
    double *mean = features_of(fit, around, SIZE_MAX);
    double variance = 0;
    for (size_t seed = 0; seed < around->seeds; seed++) {
        double *one = features_of(fit, around, seed);
        variance +=
            excess * pow(shift_for(linear, index, one, mean), 2) / (double)(around->seeds - 2);
        free(one);
    }
    /* What the ridge holds back may be anywhere in the range. */
    variance +=
        pow(ridge / 3, 2) * dot(linear->inverse[index], linear->inverse[index], linear->params);
    double *real = features_of(fit, NULL, 0);
    double at = trial_position(fit, around, index);
    double centre = at + shift_for(linear, index, real, mean);
    double doubt = fmax(LEAST_DOUBT, DEVIATIONS * sqrt(variance));
    FreeParam *param = &fit->params[index];
    param->low = fmin(param->low, fmax(0, fmin(at, centre - doubt)));
    param->high = fmax(param->high, fmin(1, fmax(at, centre + doubt)));
    free(real);
    free(mean);
}

/* What the seeds alone put between a run and their mean. A feature that they move much, as at the
 * onset of an overload, gets less say. */
static double weigh_features(const Fit *fit, const Trial *around, Linear *linear)
{
    double *mean = features_of(fit, around, SIZE_MAX);
    double *variances = memory_allocate(linear->features, sizeof *variances);
    double noise = 1e-6;
    for (size_t seed = 0; seed < around->seeds; seed++) {
        double *one = features_of(fit, around, seed);
        for (size_t i = 0; i < linear->features; i++) {
            variances[i] += pow(one[i] - mean[i], 2) / (double)(around->seeds - 1);
        }
        noise += features_distance(fit, one, mean) / (double)(around->seeds - 1);
        free(one);
    }
    for (size_t i = 0; i < linear->features * linear->params; i++) {
        linear->slopes[0][i / linear->features][i % linear->features] /=
            1 + variances[i % linear->features] * (double)linear->features / noise;
    }
    free(variances);
    free(mean);
    return noise;
}

static Linear *linear_around(Fit *fit, const Trial *around)
{
    Linear *linear = memory_allocate(1, sizeof *linear);
    size_t params = linear->params = fit->param_count;
    linear->features = features_count(fit);
    for (size_t i = 0; i < 2 * params; i++) {
        linear->slopes[i % 2][i / 2] = slope_of(fit, around, i / 2, i % 2);
    }
    linear->noise = weigh_features(fit, around, linear);
    for (size_t i = 0; i < params; i++) {
        for (size_t j = 0; j < params; j++) {
            linear->products[i][j] =
                dot(linear->slopes[0][i], linear->slopes[1][j], linear->features);
        }
    }
    invert(linear, linear->noise);
    for (size_t i = 0; i < params; i++) {
        /* A model that misses by more than its seeds do knows its params that much less well. */
        widen(fit, around, i, linear, linear->noise,
              fmax(1, trial_misfit(fit, around) / linear->noise));
    }
    return linear;
}

static void linear_destroy(Linear *linear)
{
    for (size_t i = 0; i < 2 * linear->params; i++) {
        free(linear->slopes[i % 2][i / 2]);
    }
    free(linear);
}

/* Whether that is too far to that side, even with every other param as far against it as it goes.
 */
static bool overshoots(Fit *fit, const Linear *linear, size_t index, double at, double side)
{
    Trial trial = trial_like(&fit->after, 0, 1);
    double *direction = memory_allocate(linear->features, sizeof *direction);
    for (size_t i = 0; i < fit->param_count; i++) {
        double along = linear->products[index][i] + linear->products[i][index] < 0 &&
                               json_array_size(fit->options->varied)
                           ? -side
                           : side;
        trial.at[i] = i == index ? at : along > 0 ? fit->params[i].low : fit->params[i].high;
        for (size_t j = 0; j < linear->features; j++) {
            direction[j] += along * linear->slopes[0][i][j];
        }
    }
    trials_run(fit, &trial, 1);
    double *real = features_of(fit, NULL, 0);
    double *own = features_of(fit, &trial, 0);
    bool does = !trial.is_stopped &&
                dot(direction, own, linear->features) > dot(direction, real, linear->features) &&
                features_distance(fit, own, real) >
                    FAR_WORSE * fmax(linear->noise, trial_misfit(fit, &fit->after));
    free(own);
    free(real);
    free(direction);
    trial_finish(fit, &trial);
    return does;
}

/* A straight line goes on where the model would long have been overloaded. */
static void trim(Fit *fit, const Linear *linear, size_t index, double *end, double side)
{
    double inside = trial_position(fit, &fit->after, index);
    for (int halving = 0; halving <= HALVINGS && fabs(*end - inside) > STEP; halving++) {
        double at = halving ? (inside + *end) / 2 : *end;
        if (overshoots(fit, linear, index, at, side)) {
            *end = at;
        } else {
            inside = at;
        }
    }
}

void fit_find_ranges(Fit *fit)
{
    for (size_t i = 0; i < fit->param_count; i++) {
        fit->params[i].low = fit->params[i].high = trial_position(fit, &fit->after, i);
        widen_to_the_ends(fit, i);
    }
    Linear *linear = linear_around(fit, &fit->after);
    find_the_alike(fit, linear, linear->noise);
    /* Another part may be the one that fills, which no slope around the fit can show. */
    trials_run(fit, fit->rivals, fit->rival_count);
    for (Trial *rival = fit->rivals; rival < fit->rivals + fit->rival_count; rival++) {
        if (!rival->is_stopped) {
            linear_destroy(linear_around(fit, rival));
        }
        trial_finish(fit, rival);
    }
    for (size_t i = 0; i < fit->param_count; i++) {
        trim(fit, linear, i, &fit->params[i].high, 1);
        trim(fit, linear, i, &fit->params[i].low, -1);
    }
    linear_destroy(linear);
}
