/* Whether an outage that had not ended with the load would end under a longer one. */
#pragma once

#include "evidence/outages.h"
#include "study/run.h"

/* Runs longer those that `is_wanted` picks, and that were still down after a fault. It fills in
 * their `late_recoveries`, and takes back each warning of `metastable` that this does not bear out.
 */
void runs_follow_recovery(Run *runs, size_t count, int64_t jobs, RunTest *is_wanted);

/* What a run shows of a kind that was down when a shorter load had ended, at `end_ns`. It cannot
 * tell COURSE_LASTS from COURSE_DOWN_ANYWAY, which takes the twin. */
LateRecovery late_recovery_in(const Tally *tally, const Kind *kind, int64_t end_ns);

/* Whether work that a fault slowed ended in the later half of that time. The service was then not
 * seen for long without the fault, so the run cannot show that an outage lasts. */
bool fault_work_ended_late(const Tally *tally, int64_t from_ns, int64_t until_ns);

/* Takes back its warnings of `metastable`, but for the kinds whose outage is known to last. */
void run_keep_proven_warnings(Run *run);
