/* Searching many settings at once, for those under which every case meets `expect`. */
#pragma once

#include "study/axis.h"
#include "study/candidate.h"
#include "study/sheets.h"

enum {
    MOST_AXES = 16
};

typedef struct {
    uint16_t at[MOST_AXES]; /* along each axis */
} Place;

/* A value for each of the varied parameters. */
typedef struct {
    Place place;
    Candidate candidate;
    Candidate unseen; /* the same settings, on seeds that the search never saw */
    char *refusal;    /* why these settings make no scenario, or NULL */
    double distance;  /* from passing, as claim_distance has it, in its worst seed */
    double cost;      /* the objective, turned so that lower is better */
    bool has_failed, is_proven;
} Combination;

typedef struct {
    size_t low, high;
    bool is_low_edge, is_high_edge; /* the next value fails, or the range ends */
} Span;

typedef struct {
    const Options *options;
    Trials trials;
    Axis axes[MOST_AXES];
    size_t axis_count;
    double grid_size;
    size_t seeds, budget;

    const char *objective;      /* a parameter or a path, or NULL */
    const Axis *objective_axis; /* if it is a parameter */
    double sign;                /* 1 to minimize, -1 to maximize */

    Combination **tried;
    size_t tried_count, capacity;
    json_t *index; /* from a place, as text, to its number in `tried` */
    size_t proofs; /* attempted, each on seeds of its own */
    uint64_t draws;
    bool has_seen_a_fault, has_invalid_evidence;

    Combination *winner; /* or NULL */
    Span bands[MOST_AXES];
    char *folder;
    const Run **kept; /* for each case, of the winner or the nearest; may be NULL */
} Tune;

/* Ends the process if an option or the scenario is bad. */
void tune_init(Tune *tune, const Options *options);
void tune_finish(Tune *tune);

static inline size_t tune_axis_size(const Tune *tune, size_t axis)
{
    return json_array_size(tune->axes[axis].values);
}

/* Returns NULL if it has not been tried. */
Combination *tune_find(const Tune *tune, Place place);

/* Likewise, but makes it. */
Combination *tune_combination(Tune *tune, Place place);
size_t combination_seeds(const Tune *tune, const Combination *combination);

/* An objective that is a path: its mean over the seeds, in the worst case. */
double tune_figure(const Tune *tune, const Candidate *candidate);

/* Runs them up to so many seeds, and judges them. */
void tune_run(Tune *tune, Combination *const *combinations, size_t count, size_t seeds);

/* Whether it passes so many. It stops at the first few that it fails. */
bool tune_passes(Tune *tune, Combination *combination, size_t seeds);

/* Whether it passes all its seeds, and keeps up on them. */
bool tune_keeps_up(Tune *tune, Combination *combination);

/* Whether it passes all its seeds, keeps up, and passes as many new seeds. */
bool tune_prove(Tune *tune, Combination *combination);

/* Whether the budget has room for so many more seeds of one setting. */
bool tune_affords(const Tune *tune, size_t seeds);

/* From 0 to 1: how far apart two places lie, as shares of the axes. */
double tune_gap(const Tune *tune, Place one, Place other);

/* Chooses a place that has not been tried and looks promising, given the best that passes so far,
 * which may be NULL. Returns false if it finds none. */
bool tune_propose(Tune *tune, const Combination *best, Place *place);

/* Sets `winner` and `bands`, by the claimed figures. */
void tune_search(Tune *tune);

/* Has the oracle verify the winner, or the nearest. Returns false if that overturns the winner. */
bool tune_verify(Tune *tune);

/* Of those that have not failed, the best first; or with none such, the nearest to passing. The
 * caller frees the list, which ends with NULL. */
Combination **tune_ranking(Tune *tune);

void tune_print_answer(Tune *tune, FILE *stream, const char *caveat, bool with_table);
void tune_print_method(const Tune *tune, FILE *stream);
json_t *tune_table(const Tune *tune);
void tune_write_html(Tune *tune);
void tune_print_evidence(Tune *tune, FILE *stream);
void tune_print_json(Tune *tune, FILE *stream);
