/* Finding the largest or smallest value of a parameter at which every seed meets `expect`. */
#pragma once

#include "study/axis.h"
#include "study/candidate.h"

typedef struct {
    size_t position; /* in the range, counting towards the end that is sought */
    json_t *value;
    Candidate candidate; /* it stops early once a seed has failed */
} Probe;

/* How hard a value is tried. Each includes those before it. A search starts cheaply, and tries
 * harder once an answer has failed a harder test. */
typedef enum {
    TRY_FEW_SEEDS,
    TRY_ALL_SEEDS,
    TRY_FEW_LONGER,
    TRY_ALL_LONGER,
    TRY_THE_ORACLE,
} Rigour;

typedef struct Search {
    const Options *options;
    Trials trials;
    const char *case_name;
    char *name; /* of the parameter */
    Range range;
    char *folder; /* for the captures that it keeps */
    bool seeks_largest;
    Rigour rigour;
    Probe **tried;
    size_t tried_count, capacity;
    void (*preview)(
        const struct Search *search); /* optional: gets the answer before the oracle does */

    /* The results; each may be NULL. */
    Probe *answer, *beyond;
    const Probe *failing_before; /* one that fails on the answer's other side */
    bool is_monotonic;
    const Run *kept_at_answer, *kept_beyond;
} Search;

/* Ends the process if the range or the scenario is bad. */
void search_init(Search *search, const Options *options);

/* With no answer, `beyond` is the most promising end of the range. */
void search_execute(Search *search);
void search_finish(Search *search);
