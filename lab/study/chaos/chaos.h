/* Trying every fault that a model allows, and grading what each does to it. */
#pragma once

#include "scenario/scenario.h"
#include "study/runs.h"
#include "study/sheets.h"
#include "support/text.h"

#include <stdio.h>

/* The scenario as chaos runs it: without its faults, and with its load kept up. */
typedef struct {
    const Options *options;
    json_t *document; /* its params chaos_inject, chaos_load_until and chaos_until set a run */
    json_t *kept;     /* the injections that are part of the service, as written */
    json_t *dropped;  /* the others */
    json_t *fed;      /* its keys are the kinds whose load is kept up */
    json_t *assumed;  /* for each kind that had no `within`, the one that it got */
    int64_t start_ns, for_ns;
    int64_t calm_until_ns;
    int64_t margin_ns; /* from the end of the load to the horizon */
    int64_t pause_ns;  /* the longest that a policy may hold anything back */
    bool keeps_load_up;
    Scenario *scenario; /* calm */
    Run *calm;          /* a run for each seed, and then a long one */
    size_t seeds;
    bool trusts_hints; /* of deadlocks and leaks, which some models give though they are well */
} Plan;

/* Ends the process if the scenario is bad. */
void plan_init(Plan *plan, const Options *options);
void plan_finish(Plan *plan);

/* The values of those three params for a run. `inject` is one more injection, or NULL. */
json_t *plan_settings(const Plan *plan, json_t *inject, int64_t until_ns);

/* The scenario of such a run, for the caller to destroy. */
Scenario *plan_scenario(const Plan *plan, json_t *inject, int64_t until_ns);

/* Whether it has no resource and no limit on cores, so that nothing carries a fault further. */
bool plan_has_no_limits(const Plan *plan);

/* Runs it calm, and returns a run that is in trouble or was stopped; or NULL. */
Run *plan_run_calm(Plan *plan, const char *folder);
void plan_finish_calm(Plan *plan);

/* The worst share of a kind's requests that were not good when calm, under "requests" or another
 * such path. */
double plan_calm_bad_share(const Plan *plan, const char *scope, const char *kind);

typedef enum {
    GRADE_SURVIVED,
    GRADE_CONTAINED,
    GRADE_LINGERS,
    GRADE_SPREADS,
    GRADE_LASTS,
    GRADE_COUNT,
} Grade;

extern const char *const GRADE_NAMES[GRADE_COUNT];

typedef enum {
    BACK_SEEN, /* or it was never down */
    BACK_DRAINING,
    BACK_NOT_SEEN,
    BACK_ON_AND_OFF,
    BACK_NEVER, /* a deadlock or a leak */
} Return;

/* What one severity of a fault did on one seed. */
typedef struct {
    int64_t until_ns;       /* of the load in its last run; 0 before the first */
    int64_t shown_until_ns; /* likewise, in the shortest run that earned this grade */
    int64_t next_until_ns;  /* of the run that it needs to be clear, or 0 */
    Grade grade;
    Return comeback;
    const char *doubt; /* why nothing can be concluded from it, or NULL */
    json_t *down;      /* the kinds of request with an outage */
    int64_t down_ns, recovery_ns, fault_end_ns;
    /* For one replica's fault: the share of the requests that was bad, and the most that is fair.
     */
    double cost, fair_cost;
    bool is_worsening, rests_on_a_hint, is_confirmed, struck_nothing, struck_few;
    const char *limit; /* that stopped its run, or NULL */
} Blow;

/* The severities of a fault, mildest first, in thousandths. */
typedef struct {
    const char *key;
    size_t count;
    int rungs[16];
} Ladder;

typedef struct {
    const char *name;
    json_t *inject;       /* as the model offers it */
    const Ladder *ladder; /* with no key, if it has no severity */
    const char *why_not;  /* it does not apply, and counts for nothing */
    bool *is_met;         /* by kind of request */
    double replica_share; /* of those requests, if it strikes one replica; or 0 */
    Blow *blows;          /* by severity, then by seed */

    /* The least severity with the worst grade, and the first seed that earns it there. */
    Blow *worst;
    size_t rung, seed_index;
    const char *doubt, *limit;
    Run shown; /* its run for the oracle; `identity` is set only for the first few faults */
} Fault;

/* The fault's injection at a severity. */
json_t *fault_inject(const Plan *plan, const Fault *fault, size_t rung);

Label fault_severity_text(const Fault *fault, size_t rung);

/* The name of its worst grade, or "untried" or "undecided". */
const char *fault_grade_word(const Fault *fault);

/* Enters what a run shows. */
void blow_grade(Blow *blow, const Plan *plan, const Fault *fault, const Run *run, json_t *summary,
                const Tally *tally);

enum {
    MOST_FAULTS_SHOWN = 3
};

typedef struct {
    const Options *options;
    Plan plan;
    Sheets sheets;
    Grade fail_on;
    json_t *offered;
    Fault *faults; /* worst first, in the end */
    size_t fault_count, left_out, shown_count, run_count;
    Run *trouble;     /* a calm run that makes faults pointless */
    char *folder;     /* for the captures that it keeps */
    const char *path; /* of the scenario with the worst faults as its cases */
    json_t *cases;
} Chaos;

/* Ends the process if the scenario or an option is bad. */
void chaos_init(Chaos *chaos, const Options *options);

/* Runs it calm and, if it is well, with each fault. */
void chaos_execute(Chaos *chaos);
int chaos_exit_code(const Chaos *chaos);
void chaos_finish(Chaos *chaos);

/* Finds each fault's worst blow. */
void chaos_try_faults(Chaos *chaos);

/* Writes the scenario with the worst faults as cases, and has the oracle verify a run of each. */
void chaos_show_worst(Chaos *chaos);

/* Whether the file is a scenario that chaos wrote, and nobody has changed. */
bool chaos_wrote(const char *path);

void chaos_print_answer(const Chaos *chaos, FILE *stream, bool is_final, bool with_table);
void chaos_print_method(const Chaos *chaos, FILE *stream);
json_t *chaos_table(const Chaos *chaos, size_t most_contained);
void chaos_write_html(const Chaos *chaos);
void chaos_print_evidence(const Chaos *chaos, FILE *stream);
void chaos_print_json(const Chaos *chaos, FILE *stream);
