/* One setting of the parameters, on some cases and ever more seeds. `find` and `tune` try these. */
#pragma once

#include "scenario/scenario.h"
#include "study/judge/judgement.h"
#include "study/runs.h"

/* What all the candidates of one search have in common. */
typedef struct {
    const Options *options;
    json_t *document;
    json_t *case_names;
    Batch batch;
    size_t run_count;    /* so far */
    json_t *added_goals; /* by case: the bounds on errors that it holds them to */
    json_t *caveats;     /* lines, of all that has been loaded */
} Trials;

typedef struct {
    json_t *settings; /* on top of --set */
    Scenario **cases; /* NULL while it rests */
    Run *runs;        /* seed by seed, each with every case */
    size_t run_count;
    size_t first_seed; /* its number, counting from the first of the study */
} Candidate;

/* Ends the process if the file is bad. Takes over the names; with NULL, they are all the file's. */
void trials_init(Trials *trials, const Options *options, json_t *case_names);
void trials_finish(Trials *trials);

/* Holds the errors that no goal bounds to today's, where a time is bounded or is `minimized`.
 * It comes before any candidate is loaded. */
void trials_hold_errors(Trials *trials, const char *minimized);

static inline size_t trials_case_count(const Trials *trials)
{
    return json_array_size(trials->case_names);
}

/* Reads its scenarios, unless it has them. Returns false, with a problem, if one is bad. */
bool candidate_load(const Trials *trials, Candidate *candidate, Problem *problem);

/* Frees its scenarios, of which a long search would otherwise hold thousands. */
void candidate_rest(const Trials *trials, Candidate *candidate);
void candidate_finish(const Trials *trials, Candidate *candidate);

/* Runs each, side by side, on those of its first `seeds` that it has not had. Its runs may move. */
void candidates_run(Trials *trials, Candidate *const *candidates, size_t count, size_t seeds);

/* Whether it keeps up on the first of the seeds that it has run. If not, it has failed. Those past
 * --longer-events are spared, if the others leave no doubt. */
bool candidate_keeps_up(const Trials *trials, Candidate *candidate, size_t seeds);

/* In how many seeds every case has had a longer run. */
size_t candidate_longer_seeds(const Trials *trials, const Candidate *candidate);

/* Says how a candidate that keeps up was put to the test. */
void candidate_print_keeping_up(const Trials *trials, const Candidate *candidate, FILE *stream);

/* A hint alone fails no run: only the oracle can say what it means. */
bool candidate_has_failed(const Candidate *candidate);

/* Verifies what a pass rests on, since what is recommended must also pass `check --verify`. */
void candidate_settle(const Trials *trials, Candidate *candidate, bool has_seen_a_fault);

/* What `validate` would say of it: of an overload too slight for the seeds, or a fault that misses.
 */
void candidate_print_warnings(const Trials *trials, const Candidate *candidate, FILE *stream);
