/* What a run loses against another of the same seed, in which the faults did not happen. */
#pragma once

#include "study/judge/experiment.h"
#include "study/runs.h"

typedef struct {
    double requests, good; /* the pending are left out */
    double p99_ns, down_ns;
    double
        undone_share; /* of the tasks of a kind that is no request: those that did not complete */
} KindReading;

/* What one run gave, in brief. */
typedef struct {
    Run run; /* of which only `identity`, `status`, `events`, `hinted_fault` and `summary` are set
              */
    struct Arm *arm;
    KindReading *kinds; /* NULL until it has run */
    json_t *missed;     /* the paths of its arm's goals that it misses */
    bool is_unwell;     /* it has an outage or an overload, or is stuck */
} Reading;

/* Each may be NULL for none. */
typedef struct {
    bool *injections, *sources;
} Removal;

void removal_apply(const Removal *removal, Experiment *change);

/* One side of an experiment, on many seeds. Begin with the fields up to `readings`. */
typedef struct Arm {
    Scenario *scenario;
    Removal removal;
    json_t *goals;       /* may be NULL */
    int64_t most_events; /* 0 for the scenario's own limit */
    bool keeps_summaries;
    int64_t longer_from_ns; /* for a longer run, the time of the last request; or 0 */
    Reading **readings;     /* by the seed's number */
    size_t capacity;
} Arm;

void arm_finish(Arm *arm);

/* Runs that are wanted. A zeroed one is empty. */
typedef struct {
    const Options *options;
    Run **runs;
    size_t count, capacity;
} Orders;

/* Unless the arm has had that seed. */
void orders_add(Orders *orders, Arm *arm, size_t seed);

/* Runs them side by side, and empties the list. */
void orders_run(Orders *orders, const char *doing);

static inline double reading_bad(KindReading reading)
{
    return reading.requests - reading.good;
}

/* Whether clients send the kind who wait for their answers, so that a hang silences them. */
bool kind_is_a_closed_loop(const Scenario *scenario, const Kind *kind);

/* The bad requests beyond the twin's share. In a closed loop, those that were never sent count too.
 */
double kind_lost(bool is_closed, KindReading run, KindReading twin);

/* Returns those of a scenario's goals, or those sides of them, that only harm could miss. */
json_t *goals_against_harm(const Scenario *scenario);

/* The longest time that a goal allows the kind's slowest requests, or 0. */
double goals_time_allowed_ns(const Scenario *scenario, const Kind *kind);

/* The least share of its requests that a goal allows to be bad, or NAN. */
double goals_share_allowed(const Scenario *scenario, const Kind *kind);
