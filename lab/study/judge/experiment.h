/* The three experiments by which a study settles what one log cannot: the twin, a change and a
 * longer run. Each meets the same traffic as the run that it is about, as draws are keyed. */
#pragma once

#include "core/tally.h"
#include "evidence/header.h"

enum {
    TIMES_AS_LONG = 10,
    TIMES_AS_LONG_AGAIN = 5, /* where a longer run leaves doubt that an outage lasts */
};

/* A run's scenario, to be altered. It borrows from that, and must stay where it is. */
typedef struct {
    Scenario scenario;
    RunIdentity identity;
    Injection *injections;
    SourceSpec *sources;
    int64_t load_end_ns;
} Experiment;

/* `load_end_ns` is the time of that run's last request. */
void experiment_init(Experiment *experiment, const RunIdentity *identity, int64_t load_end_ns);
void experiment_finish(Experiment *experiment);

/* Changes. The others keep their numbers, and so their draws. */
void experiment_take_out_injection(Experiment *experiment, size_t index);
void experiment_take_out_source(Experiment *experiment, size_t index);

/* Takes out every passing fault. */
void experiment_make_twin(Experiment *experiment);

/* Whether a longer run would extend that source. */
bool experiment_would_lengthen(const Experiment *experiment, size_t source);

/* Makes it so many times as long. Returns false, and leaves it, if its load cannot go on. */
bool experiment_lengthen(Experiment *experiment, int64_t times);

typedef struct {
    Tally *tally;
    json_t *summary;
} Observation;

/* Runs it as it now is. The observation must be finished before the experiment. */
Observation experiment_run(const Experiment *experiment);
void observation_finish(Observation observation);

/* Finds the figures of a kind of request in a summary. */
static inline json_t *requests_of_kind(json_t *summary, const Kind *kind)
{
    return json_object_get(json_object_get(summary, "requests"), kind->name);
}
