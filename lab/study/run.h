/* What is known of one run: the lab's claim, and what the oracle said of it. */
#pragma once

#include "evidence/header.h"
#include "study/judge/claim.h"
#include "support/text.h"

typedef enum {
    VERDICT_UNVERIFIED,
    VERDICT_VALID,
    VERDICT_INVALID,
    VERDICT_UNKNOWN,
} Verdict;

/* How an answer is to be shown. */
typedef enum {
    TONE_GOOD,
    TONE_DOUBTFUL,
    TONE_BAD,
} Tone;

/* What became of a kind that was still down, after its faults, when the load ended. */
typedef enum {
    COURSE_NONE, /* it was not */
    COURSE_UNKNOWN,
    COURSE_COMES_BACK,
    COURSE_DRAINS,
    COURSE_DOWN_ANYWAY, /* the twin is unwell too */
    COURSE_RECURS,
    COURSE_LASTS,
} Course;

typedef struct {
    Course course;
    int64_t ns; /* from its fault to the end of its last outage, in a longer run */
} LateRecovery;

typedef enum {
    PACE_UNTRIED,
    PACE_KEEPS_UP,
    PACE_FALLS_BEHIND,
    PACE_UNKNOWN,
} Pace;

typedef struct {
    double requests, bad, mean_ns;
} Served;

typedef struct {
    Pace pace;
    Served *served;     /* by kind: in the twin, and then in the longer one */
    bool is_longer;     /* unless its load cannot go on */
    int64_t left_short; /* the index of the largest source that was not extended, or -1 */
    json_t *reason;     /* why it is not known to keep up, or NULL */
} LongerTwin;

/* Ready once `identity` is set. */
typedef struct {
    RunIdentity identity;
    Status status;
    const char *limit; /* that stopped it, or NULL */
    int64_t events, duration_ns, load_end_ns, leaked;
    Claim claim;                       /* the oracle may add a miss */
    const char *hinted_fault;          /* or NULL */
    bool log_misses, log_is_undecided; /* by its own figures, before any experiment */
    bool has_a_goal, figures_hold, is_overloaded, has_outage, has_many_pending;
    bool grows_only_after_faults; /* it is overloaded, but its twin is not */
    uint64_t digest;              /* of its summary */
    double requests_a_second;
    double good_share, p99_ns; /* of its worst kind of request */

    double distance, objective; /* for a search that works them out */
    json_t *summary;            /* or NULL, unless its batch keeps them */

    LateRecovery *late_recoveries; /* by kind; NULL unless one was still down after a fault */
    bool was_followed;
    LongerTwin longer;

    Verdict verdict;
    int64_t verified_until_ns; /* if the oracle saw only its beginning; or 0 */
    FILE *sketch;              /* what the oracle drew of it for a page, or NULL */
    json_t *findings;          /* the oracle's, or NULL */
    char *folder;              /* where its capture was kept, or NULL */
} Run;

typedef bool RunTest(const Run *run);

void run_finish(Run *run);

/* In place of any earlier miss. It takes over the text. */
void run_set_miss(Run *run, const char *path, json_t *text);

/* It was not stopped, and all that is known of it meets `expect`. */
bool run_holds(const Run *run);

/* It holds, and is neither stuck, stalled, overloaded nor known to fall behind. */
bool run_may_be_sound(const Run *run);

/* Likewise, and it hints at no fault that the oracle has yet to judge. */
bool run_is_sound(const Run *run);

/* It is not sound, but only for want of a longer or a finished run. */
bool run_is_inconclusive(const Run *run);
bool run_is_any(const Run *run);
bool run_is_kept(const Run *run);
bool run_was_followed(const Run *run);
bool run_warns_of_metastable(const Run *run);
bool run_is_stuck(const Run *run);
bool run_has_outage(const Run *run);
bool run_is_stalled(const Run *run);
bool run_is_verified(const Run *run);
bool run_is_in_doubt(const Run *run);
bool run_shows_fault(const Run *run);
bool run_has_finding(const Run *run, const char *name);

/* The names of its faults with spaces between, for the caller to free. */
char *run_faults(const Run *run);

/* " for its first 40 s of 100 s" if the oracle saw only so much, and otherwise "". */
Label run_reach_text(const Run *run);

/* Likewise as a number, or null. */
json_t *run_reach_json(const Run *run);

/* What `verify` would exit with. */
int run_exit_code(const Run *run);

const char *run_overload_text(const Run *run);

/* Why it is not sound, in a text that lasts until this thread's next call. */
const char *run_reason(const Run *run);

/* The first such run, and the first that is not; or NULL. */
Run *runs_find(Run *runs, size_t count, RunTest *is_such);
Run *runs_find_not(Run *runs, size_t count, RunTest *is_such);
size_t runs_count(const Run *runs, size_t count, RunTest *is_such);

/* The run with the lowest good share, and among those the highest p99. */
Run *runs_worst(Run *runs, size_t count);

/* Returns its findings as lines, each with its chain of causes, less those that a chain tells. */
json_t *run_finding_lines(const Run *run);
