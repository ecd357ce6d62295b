/* The scenario as chaos runs it: without its passing faults, and with its load kept up. */
#pragma once

#include "study/judge/losses.h"

/* A calm run's requests over time, against which a fault's loss is measured. */
typedef struct {
    Timeline *timelines; /* by kind */
    int64_t until_ns;
} Twin;

typedef struct {
    const Options *options;
    json_t *document; /* its params chaos_inject, chaos_load_until and chaos_until set a run */
    json_t *kept;     /* the injections that are part of the service */
    json_t *dropped;  /* the others, as written */
    json_t *dropped_words;
    json_t *goals;   /* the file's own, against harm */
    json_t *fed;     /* its keys are the kinds whose load is kept up */
    json_t *assumed; /* for each kind that had no `within`, the one that it got */
    double *allowed; /* by kind: the share that it may lose */
    int64_t start_ns, for_ns;
    int64_t own_until_ns, calm_until_ns; /* when the load ends as written, and in the calm runs */
    int64_t margin_ns;                   /* from the end of the load to the horizon */
    int64_t longest_pause_ns;            /* for which a policy may hold something back */
    int64_t patience_ns;                 /* how long after a fault the longest run goes on */
    bool keeps_load_up, awaits_scaling;
    Scenario *scenario; /* calm */
    Run *calm;          /* a run for each seed, and then a longer one for each */
    Twin *twins;        /* by seed */
    size_t seeds;
    bool trusts_hints; /* of deadlocks and leaks, which some models give though they are well */
} Plan;

/* Ends the process if the scenario is bad. */
void plan_init(Plan *plan, const Options *options);
void plan_finish(Plan *plan);

/* The values of those three params for a run. `inject` is one more injection, or NULL. */
json_t *plan_settings(const Plan *plan, json_t *inject, int64_t until_ns);

/* The scenario of such a run, for the caller to destroy. Its first injection is the fault, or
 * does nothing, so that the others draw alike in all. */
Scenario *plan_scenario(const Plan *plan, json_t *inject, int64_t until_ns);

/* Whether it has no resource and no limit on cores, so that nothing carries a fault further. */
bool plan_has_no_limits(const Plan *plan);

/* Runs it calm, and returns a run that is in trouble or was stopped; or NULL. */
Run *plan_run_calm(Plan *plan, const char *folder);
void plan_finish_calm(Plan *plan);

/* The requests that came in a stretch of time. */
KindReading timeline_reading(const Timeline *timeline, int64_t from_ns, int64_t until_ns);

/* Likewise in a twin, which is taken to go on as it was. */
KindReading twin_reading(const Twin *twin, const Kind *kind, int64_t from_ns, int64_t until_ns);

/* Over the twins of all the seeds, in the time of the fault. */
KindReading plan_usual(const Plan *plan, const Kind *kind);
