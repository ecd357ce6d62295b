/* Trying every fault that a model allows, and grading what users lose by each. */
#pragma once

#include "study/chaos/plan.h"
#include "study/sheets.h"
#include "support/text.h"

#include <stdio.h>

typedef enum {
    GRADE_SURVIVED,
    GRADE_CONTAINED,
    GRADE_LINGERS,
    GRADE_SPREADS,
    GRADE_LASTS,
    GRADE_COUNT,
} Grade;

extern const char *const GRADE_NAMES[GRADE_COUNT];

/* Of one kind of request, from the start of a fault on. */
typedef struct {
    double lost;
    double requests;   /* that came in the time of --for */
    double bad_anyway; /* in the twin */
} Loss;

/* What one severity of a fault did on one seed. */
typedef struct {
    int64_t until_ns;      /* of the load in its last run; 0 before the first */
    int64_t next_until_ns; /* of the run that it needs to be clear, or 0 */
    int64_t fault_end_ns;
    Loss *losses;  /* by kind */
    Course course; /* the worst of any kind */
    int64_t down_ns, recovery_ns;
    bool is_worsening;         /* its backlog grows */
    bool is_damaged;           /* by a deadlock or a leak */
    bool rests_on_a_hint;      /* of that */
    const char *doubt, *limit; /* why nothing can be concluded from it, or NULL */
} SeedImpact;

typedef enum {
    SEVERITY_NONE,
    SEVERITY_TIMES,
    SEVERITY_SHARE,
    SEVERITY_DURATION,
    SEVERITY_SECONDS_OF_LOAD,
} Severity;

/* The severities of a fault, mildest first, in thousandths. A mark is tried before its neighbours.
 */
typedef struct {
    const char *name; /* with which those faults' names begin */
    const char *key;
    Severity severity;
    uint32_t count;
    int levels[20];
    uint32_t marks;        /* as bits */
    uint32_t always_tried; /* beyond so many, it climbs only until there is harm; 0 for all */
} SeverityScale;

/* What one severity did on all the seeds that have had it. */
typedef struct {
    size_t seeds;   /* whose runs are over */
    bool is_open;   /* one needs a longer run */
    bool runs_away; /* one was down, with a growing backlog, when it was last seen */
    Grade grade;
    double lost, share, met; /* the last counts the requests that could meet the fault */
    size_t worst_seed;
    const SeedImpact *worst, *doubtful;
} Grading;

typedef struct {
    const char *name;
    json_t *inject; /* as the model offers it */
    const SeverityScale *scale;
    const char *why_not; /* it does not apply, and counts for nothing */
    bool is_everyday, distrusts_hints, misses_its_task;
    const Kind *victim;   /* or NULL */
    bool *is_met;         /* by kind of request */
    bool *met_in;         /* by service */
    double replica_share; /* of those requests, if it strikes only some replicas; or 0 */
    SeedImpact *impacts;  /* by severity, then by seed */

    /* The least severity with the worst grade. */
    size_t level;
    Grading grading;
    const char *doubt, *limit;
    Run shown;   /* its run for the oracle; `identity` is set only for the first few faults */
    json_t *fix; /* {"sort", "words", "severity", "saves", "edits"}; or NULL */
    size_t fixes_tried;
} Fault;

/* The severities of a fault with that name. */
const SeverityScale *severity_scale_of(const char *name);

/* The fault's injection at a severity. */
json_t *fault_inject(const Plan *plan, const Fault *fault, size_t level);
Label fault_severity_text(const Plan *plan, const Fault *fault, size_t level);

/* The name of its worst grade, or "untried" or "undecided". */
const char *fault_grade_word(const Fault *fault);

static inline bool fault_does_harm(const Fault *fault)
{
    return !fault->why_not && fault->grading.grade > GRADE_SURVIVED;
}

static inline bool fault_is_of_a_lone_pod(const Fault *fault)
{
    return fault->is_everyday && json_object_get(fault->inject, "crash") &&
           !json_object_get(fault->inject, "replica") && !json_object_get(fault->inject, "zone");
}

/* When the load of a severity's first run ends. `stall_ns` is 0 but for one task's delay. */
int64_t fault_first_until_ns(const Plan *plan, const Fault *fault, int64_t stall_ns);

/* Enters what a run shows. `is_damaged` says whether it has a deadlock or a leak. */
void impact_enter(SeedImpact *impact, const Plan *plan, size_t seed, const Tally *tally,
                  bool is_damaged);

/* Over the seeds from one number up to another. */
Grading fault_grading(const Plan *plan, const Fault *fault, size_t level, size_t from,
                      size_t until);
Loss fault_loss(const Plan *plan, const Fault *fault, size_t level, const Kind *kind);
bool loss_is_harm(const Plan *plan, Loss loss, const Kind *kind);

/* The most that a fault of some replicas may fairly cost those who meet it, as a share. */
double fault_fair_share(const Fault *fault, double requests);

/* The least and the longest time that it took to come back, at its grade. False if it never did. */
bool fault_recoveries(const Plan *plan, const Fault *fault, int64_t range_ns[2]);

/* The names of the kinds that lose more than they may, at the severity shown. */
json_t *fault_harmed_kinds(const Plan *plan, const Fault *fault);

/* How many of its severities, from the mildest, were survived. */
size_t fault_levels_survived(const Plan *plan, const Fault *fault);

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
    int64_t events;
    Run *trouble;     /* a calm run that makes faults pointless */
    char *folder;     /* for the captures that it keeps */
    const char *path; /* of the scenario with the worst faults as its cases */
    json_t *cases;
} Chaos;

/* Ends the process if the scenario or an option is bad. */
void chaos_init(Chaos *chaos, const Options *options);

/* Runs it calm and, if it is well, with each fault. `so_far` may get the everyday ones first. */
void chaos_execute(Chaos *chaos, void (*so_far)(const Chaos *));
int chaos_exit_code(const Chaos *chaos);
void chaos_finish(Chaos *chaos);

/* Grades the everyday faults, or the others. */
void chaos_try_faults(Chaos *chaos, bool everyday);

/* Writes the scenario with the worst faults as cases, and seeks a fix for the worst that has one.
 */
void chaos_write_cases(Chaos *chaos);
void chaos_seek_fix(Chaos *chaos);
void chaos_verify_worst(Chaos *chaos);

/* How many faults have that word for a grade. */
size_t chaos_count(const Chaos *chaos, const char *word);
Label chaos_share_text(double share);

/* Sentences on single points of failure and on the load, for the caller to free. It may be empty.
 */
char *chaos_everyday_text(const Chaos *chaos);
json_t *chaos_answer_lines(const Chaos *chaos);
json_t *chaos_table(const Chaos *chaos);
json_t *chaos_rest_lines(const Chaos *chaos);
json_t *chaos_method_lines(const Chaos *chaos);
void chaos_print_answer(const Chaos *chaos, FILE *stream);
void chaos_print_fix(const Chaos *chaos, FILE *stream);
void chaos_print_evidence(const Chaos *chaos, FILE *stream);
void chaos_print_json(const Chaos *chaos, FILE *stream);
void chaos_write_html(const Chaos *chaos);
json_t *chaos_fix_lines(const Chaos *chaos);
