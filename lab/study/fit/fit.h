/* Holding a model to what was measured: `compare` and `fit`. docs/spec/fit.md has the rules. */
#pragma once

#include "study/figure.h"
#include "study/fit/measurement.h"

enum {
    MOST_FREE_PARAMS = 64,
    MOST_RIVALS = 4,
};

/* A param that may move. Its position goes from 0 to 1. */
typedef struct {
    char *name;
    json_t *values;     /* NULL if it may take any between the next two */
    double least, most; /* a number, or nanoseconds */
    bool is_duration;
    json_t *was;
    double start;     /* the position of that */
    double low, high; /* the positions that fit about as well */
} FreeParam;

/* The model at some settings, and its runs. */
typedef struct {
    double at[MOST_FREE_PARAMS]; /* NAN for a param that stays as it is */
    size_t first_seed, seeds;
    Cell **profiles; /* by measurement, then by seed; NULL before it has run */
    bool is_stopped; /* by a limit, or it is no valid scenario */
} Trial;

typedef struct {
    const Options *options;
    json_t *document;
    const char *case_name;
    Scenario *scenario;
    Measurement *measurements;
    size_t measurement_count, run_count;
    FreeParam params[MOST_FREE_PARAMS];
    size_t param_count;
    Trial before, after;
    Trial rivals[MOST_RIVALS]; /* other moves that fit nearly as well, which have not run */
    size_t rival_count;
    json_t *alike; /* pairs of params' names that the data cannot tell apart */
} Fit;

/* Takes over the document. Ends the process if an input is bad. */
void fit_init(Fit *fit, const Options *options, const char *command, json_t *document);
void fit_finish(Fit *fit);

/* Those of --vary, or else the services' costs. */
void fit_choose_params(Fit *fit);
json_t *param_value(const FreeParam *param, double at);
json_t *trial_settings(const Fit *fit, const Trial *trial);

static inline double trial_position(const Fit *fit, const Trial *trial, size_t param)
{
    return trial->at[param] == trial->at[param] ? trial->at[param] : fit->params[param].start;
}

/* A trial of the model as it is; and another at the same settings. Neither has run. */
Trial trial_as_it_is(size_t seeds);
Trial trial_like(const Trial *trial, size_t first_seed, size_t seeds);
void trials_run(Fit *fit, Trial *trials, size_t count);
void trial_finish(const Fit *fit, Trial *trial);

/* What a fit brings together, each figure scaled by how much it matters. `seed` picks one run, or
 * with SIZE_MAX the mean of all; with no trial they are the measured ones. */
size_t features_count(const Fit *fit);
double *features_of(const Fit *fit, const Trial *trial, size_t seed);
double features_distance(const Fit *fit, const double *a, const double *b);
double trial_misfit(const Fit *fit, const Trial *trial);

/* Sets `after` and the rivals; and then the ranges, and `alike`. */
void fit_search(Fit *fit);
void fit_find_ranges(Fit *fit);
bool param_is_loose(const FreeParam *param);

/* Over a trial's seeds, the figure of a cell that lies at that offset. */
Spread trial_spread(const Trial *trial, size_t measurement, size_t cell, size_t offset);

/* Sentences on where the two part by more than the seeds do and that share. */
json_t *mismatches_of(const Fit *fit, const Trial *trial, double tolerance);

static const double TOLERANCE_TO_AGREE = 0.15;
static const double TOLERANCE_TO_FIT = 0.6;

bool trial_is_within(const Fit *fit, const Trial *trial, double tolerance);

/* Whether something filled, in what was measured and in the model alike. */
bool fit_shows_a_limit(const Fit *fit, const Trial *trial);

json_t *compare_answer_lines(const Fit *fit);
json_t *fit_answer_lines(const Fit *fit);
json_t *fit_param_table(const Fit *fit);

/* `after` may be NULL. */
json_t *fit_figure_table(const Fit *fit, const Trial *before, const Trial *after);
json_t *fit_note_lines(const Fit *fit, const Trial *trial);
json_t *trial_json(const Fit *fit, const Trial *trial);
void fit_write_html(const Fit *fit, json_t *answer, const Trial *before, const Trial *after);
