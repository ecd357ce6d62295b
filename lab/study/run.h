/* What is known of one run: the lab's claim, and what the oracle said of it. */
#pragma once

#include "evidence/header.h"
#include "study/judge/claim.h"

typedef enum {
    VERDICT_UNVERIFIED,
    VERDICT_VALID,
    VERDICT_INVALID,
    VERDICT_UNKNOWN,
} Verdict;

/* Ready once `identity` is set. */
typedef struct {
    RunIdentity identity;
    Status status;
    const char *limit; /* that stopped it, or NULL */
    int64_t events, duration_ns;
    Claim claim;              /* the oracle may add a miss */
    const char *hinted_fault; /* or NULL */
    bool figures_hold, is_overloaded, has_outage, has_many_pending;
    uint64_t digest;           /* of its summary */
    double good_share, p99_ns; /* of its worst kind of request */

    double distance, objective; /* for a search that works them out */
    json_t *summary;            /* or NULL, unless its batch keeps them */

    Verdict verdict;
    json_t *findings; /* the oracle's, or NULL */
    char *folder;     /* where its capture was kept, or NULL */
} Run;

typedef bool RunTest(const Run *run);

void run_finish(Run *run);

/* In place of any earlier miss. It takes over the text. */
void run_set_miss(Run *run, const char *path, json_t *text);

/* It was not stopped, and all that is known of it meets `expect`. */
bool run_holds(const Run *run);

/* It holds, and is neither stuck, stalled nor overloaded. */
bool run_may_be_sound(const Run *run);

/* Likewise, and it hints at no fault that the oracle has yet to judge. */
bool run_is_sound(const Run *run);

bool run_is_stuck(const Run *run);
bool run_has_outage(const Run *run);
bool run_is_stalled(const Run *run);
bool run_is_verified(const Run *run);
bool run_is_in_doubt(const Run *run);
bool run_shows_fault(const Run *run);
bool run_has_finding(const Run *run, const char *name);

/* The names of its faults with spaces between, for the caller to free. */
char *run_faults(const Run *run);

/* What `verify` would exit with. */
int run_exit_code(const Run *run);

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
