/* Whether a case is worse than it was in an older file. docs/spec/studies.md has the rules. */
#pragma once

#include "study/figure.h"
#include "study/options.h"
#include "study/run.h"

typedef enum {
    SHIFT_NONE, /* or for the better */
    SHIFT_UNCLEAR,
    SHIFT_COST, /* of a fix */
    SHIFT_WORSE,
} Shift;

/* A figure in both files, as its mean over the seeds. */
typedef struct {
    const Kind *kind;  /* of the new file, or NULL */
    const char *label; /* a goal's path, unless it is always compared */
    const char *path;  /* in a summary; NULL for the permits leaked */
    json_t *goal;      /* that names it, unless it is always compared */
    Show show;
    bool is_the_bad_share; /* 1 less the figure at that path */
    bool is_of_tasks;      /* the path is under the kind's tasks, not its requests */
    double before, after;
    Shift shift;
    bool rose_in_every_seed;
    bool may_be_over; /* it rose by less than its tolerance, but perhaps by chance */
} Measure;

/* A goal that the new file misses, or a fault or an overload that it shows. */
typedef struct {
    const char *name;
    const Run *first;
    const char *text; /* of the first */
    size_t before, after, seeds;
    Shift shift;
} Trouble;

/* One file's runs of the case: those of the check, and those on further seeds. */
typedef struct {
    Run *runs, *more;
} Sample;

/* Begin with the fields up to `figures`. The runs have their summaries. */
typedef struct {
    const Options *options;
    Sample old, new;
    size_t figures; /* compared in all the cases, which share the chance of a false alarm */

    size_t seeds;      /* that were compared: more than the check's, where those left doubt */
    const Kind *fixed; /* whose bad share was halved, if that excuses anything; or NULL */
    Measure *measures;
    Trouble *troubles;
    size_t measure_count, trouble_count, trouble_capacity;
    json_t *texts;
} Regression;

/* How many figures of a case are compared. */
size_t regression_figure_count(const Scenario *scenario);

/* Fills in the rest, and runs what that takes. It may be called again when more is known. */
void regression_judge(Regression *regression);
void regression_finish(Regression *regression);

/* The worst of its measures and troubles. */
Shift regression_shift(const Regression *regression);
