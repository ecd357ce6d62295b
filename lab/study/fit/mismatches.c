/* Where the model and the measurement part, by more than its seeds do and a tolerance. */
#include "study/fit/fit.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

static const double RESOLUTION_NS = 1e6;
static const double FEWEST_ERRORS = 0.005;
static const double MOST_UNMATCHED = 0.05;
/* One more run falls outside ten others one time in six, but seldom twice as far out. */
static const double BEYOND_THE_SEEDS = 2;
static const double ERRORS_OF_AN_OUTAGE = 0.1;
static const double TIMES_AS_SLOW_IN_AN_OUTAGE = 10;

typedef struct {
    const Trial *trial;
    const Measurement *measurement;
    size_t index;
    double tolerance;
    json_t *lines;
    const char *lead; /* names the file, if there are several */
} Comparison;

/* By how much the real error rate lies above the seeds' and chance, or below. */
static double error_gap(const Comparison *comparison, size_t cell)
{
    const Cell *real = &comparison->measurement->real[cell];
    Spread own =
        trial_spread(comparison->trial, comparison->index, cell, offsetof(Cell, error_rate));
    /* A model with no errors still leaves room for three. */
    double chance = 3 * sqrt(own.median * (1 - own.median) / real->requests) + 3 / real->requests;
    double most = own.median + fmax(chance, BEYOND_THE_SEEDS * (own.most - own.median));
    double least = own.median - fmax(chance, BEYOND_THE_SEEDS * (own.median - own.least));
    return fmax(0, real->error_rate - most) - fmax(0, least - real->error_rate);
}

/* Likewise for a percentile, as the logarithm of a factor. */
static double time_gap(const Comparison *comparison, size_t cell, size_t offset)
{
    double ns =
        cell_figure(&comparison->measurement->real[cell], offset + offsetof(Percentile, at));
    const Trial *trial = comparison->trial;
    Spread own = trial_spread(trial, comparison->index, cell, offset + offsetof(Percentile, at));
    Spread low = trial_spread(trial, comparison->index, cell, offset + offsetof(Percentile, low));
    Spread high = trial_spread(trial, comparison->index, cell, offset + offsetof(Percentile, high));
    double least = fmin(own.median * pow(own.least / own.median, BEYOND_THE_SEEDS), low.median);
    double most = fmax(own.median * pow(own.most / own.median, BEYOND_THE_SEEDS), high.median);
    return fmax(0, log(ns / (most + RESOLUTION_NS))) - fmax(0, log(least / (ns + RESOLUTION_NS)));
}

static void add_mismatch(const Comparison *comparison, const char *where, const char *what,
                         Show show, double real, double modelled)
{
    json_array_append_new(comparison->lines,
                          json_sprintf("%s%s, %s was really %s, and is %s in the model",
                                       comparison->lead, where, what, figure_text(real, show).text,
                                       figure_text(modelled, show).text));
}

static char *span_text(const Measurement *measurement, size_t from, size_t until)
{
    return memory_format("from %s s to %s s",
                         text_count((int64_t)from * measurement->slot_ns / BILLION).text,
                         text_count((int64_t)until * measurement->slot_ns / BILLION).text);
}

/* A short outage in a long log is lost in every sum. This tells of the first. */
static void compare_each_slot(const Comparison *comparison)
{
    const Measurement *measurement = comparison->measurement;
    for (size_t slot = 0; slot < measurement->slot_count; slot++) {
        bool fails = error_gap(comparison, slot) > ERRORS_OF_AN_OUTAGE;
        if (fails ||
            time_gap(comparison, slot, offsetof(Cell, p90)) > log(TIMES_AS_SLOW_IN_AN_OUTAGE)) {
            size_t at = fails ? offsetof(Cell, error_rate) : offsetof(Cell, p90.at);
            char *where = span_text(measurement, slot, slot + 1);
            add_mismatch(comparison, where, fails ? "the error rate" : "the p90",
                         fails ? SHOW_SHARE : SHOW_DURATION,
                         cell_figure(&measurement->real[slot], at),
                         trial_spread(comparison->trial, comparison->index, slot, at).median);
            free(where);
            return;
        }
    }
}

/* Says where the gaps add up most, if their sum is more than is allowed. */
static void compare_slots(const Comparison *comparison, bool is_of_errors, double allowed)
{
    const Measurement *measurement = comparison->measurement;
    double sum = 0;
    double stretch = 0;
    double worst = 0;
    size_t span[2] = {0};
    for (size_t slot = 0, from = 0; slot < measurement->slot_count; slot++) {
        double gap = is_of_errors ? error_gap(comparison, slot)
                                  : time_gap(comparison, slot, offsetof(Cell, p50));
        gap *= measurement->real[slot].requests / (double)measurement->requests;
        sum += fabs(gap);
        if (!(gap * stretch > 0)) {
            from = slot;
        }
        stretch = gap * stretch > 0 ? stretch + gap : gap;
        if (fabs(stretch) > worst) {
            worst = fabs(stretch);
            span[0] = from;
            span[1] = slot + 1;
        }
    }
    if (sum <= allowed) {
        return;
    }
    double sums[3] = {0};
    for (size_t slot = span[0]; slot < span[1]; slot++) {
        const Cell *real = &measurement->real[slot];
        size_t offset = is_of_errors ? offsetof(Cell, error_rate) : offsetof(Cell, p50.at);
        sums[0] += real->requests;
        sums[1] += real->requests * (is_of_errors ? real->error_rate : real->p50.at);
        sums[2] += real->requests *
                   trial_spread(comparison->trial, comparison->index, slot, offset).median;
    }
    char *where = span_text(measurement, span[0], span[1]);
    add_mismatch(comparison, where, is_of_errors ? "the error rate" : "the median time",
                 is_of_errors ? SHOW_SHARE : SHOW_DURATION, sums[1] / sums[0], sums[2] / sums[0]);
    free(where);
}

static double errors_allowed(const Comparison *comparison, size_t cell)
{
    double modelled =
        trial_spread(comparison->trial, comparison->index, cell, offsetof(Cell, error_rate)).median;
    return fmax(FEWEST_ERRORS, comparison->tolerance *
                                   fmax(modelled, comparison->measurement->real[cell].error_rate));
}

static void compare_whole(const Comparison *comparison, size_t cell, const char *where)
{
    const Cell *real = &comparison->measurement->real[cell];
    const Trial *trial = comparison->trial;
    if (fabs(error_gap(comparison, cell)) > errors_allowed(comparison, cell)) {
        add_mismatch(
            comparison, where, "the error rate", SHOW_SHARE, real->error_rate,
            trial_spread(trial, comparison->index, cell, offsetof(Cell, error_rate)).median);
    }
    static const struct {
        const char *words;
        size_t offset;
        double fewest;
    } TIMES[] = {{"the median time", offsetof(Cell, p50), 30},
                 {"the p90", offsetof(Cell, p90), 30},
                 {"the p99", offsetof(Cell, p99), 200}};
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        if (real->requests >= TIMES[i].fewest &&
            fabs(time_gap(comparison, cell, TIMES[i].offset)) > log1p(comparison->tolerance)) {
            size_t at = TIMES[i].offset + offsetof(Percentile, at);
            add_mismatch(comparison, where, TIMES[i].words, SHOW_DURATION, cell_figure(real, at),
                         trial_spread(trial, comparison->index, cell, at).median);
        }
    }
}

/* A route that the model lacks is a way of being stale too. */
static void compare_routes(const Comparison *comparison)
{
    double share = figure_at(comparison->measurement->json, "unmatched");
    double failed = figure_at(comparison->measurement->json, "unmatched_errors");
    double time = figure_at(comparison->measurement->json, "unmatched_time");
    double turned_away = figure_at(comparison->measurement->json, "answered_4xx");
    if (2 * turned_away > 1) {
        json_array_append_new(
            comparison->lines,
            json_sprintf("%s%s of the answers were 4xx, so the modelled work was mostly not done",
                         comparison->lead, figure_text(turned_away, SHOW_SHARE).text));
    }
    if (fmax(fmax(share, time) / MOST_UNMATCHED, failed / FEWEST_ERRORS) >
        comparison->tolerance / TOLERANCE_TO_AGREE) {
        json_array_append_new(
            comparison->lines,
            json_sprintf(
                "%s%s of the requests are of routes that the model lacks; they took %s of the time, and %s of them failed",
                comparison->lead, figure_text(share, SHOW_SHARE).text,
                figure_text(time, SHOW_SHARE).text, figure_text(failed / share, SHOW_SHARE).text));
    }
}

json_t *mismatches_of(const Fit *fit, const Trial *trial, double tolerance)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < fit->measurement_count; i++) {
        const Measurement *measurement = &fit->measurements[i];
        char *lead =
            fit->measurement_count > 1 ? memory_format("in %s, ", measurement->path) : NULL;
        Comparison comparison = {trial, measurement, i, tolerance, lines, lead ? lead : ""};
        size_t all = profile_size(measurement) - 1;
        compare_routes(&comparison);
        compare_slots(&comparison, true, errors_allowed(&comparison, all));
        compare_slots(&comparison, false, log1p(tolerance));
        compare_whole(&comparison, all, "over the whole time");
        for (size_t kind = 0; measurement->kind_count > 1 && kind < measurement->kind_count;
             kind++) {
            char *where = memory_format("for \"%s\"", measurement->streams[kind].name);
            compare_whole(&comparison, measurement->slot_count + kind, where);
            free(where);
        }
        if (json_array_size(lines) == 0 && tolerance <= TOLERANCE_TO_AGREE) {
            compare_each_slot(&comparison);
        }
        free(lead);
    }
    return lines;
}

bool trial_is_within(const Fit *fit, const Trial *trial, double tolerance)
{
    json_t *mismatches = trial->is_stopped ? NULL : mismatches_of(fit, trial, tolerance);
    bool is = mismatches && json_array_size(mismatches) == 0;
    json_decref(mismatches);
    return is;
}

bool fit_shows_a_limit(const Fit *fit, const Trial *trial)
{
    bool does = false;
    for (size_t i = 0; i < fit->measurement_count; i++) {
        const Measurement *each = &fit->measurements[i];
        does |= !trial->is_stopped && measurement_filled(each, each->real) &&
                measurement_filled(each, trial->profiles[i * trial->seeds]);
    }
    return does;
}
