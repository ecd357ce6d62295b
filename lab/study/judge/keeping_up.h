/* Whether a setting keeps up with its load. A bounded queue or a timeout hides that it does not,
 * until the load has gone on for long enough. */
#pragma once

#include "study/run.h"

/* Runs the longer twin of each that has none yet. The runs are seed by seed, each with every case.
 * Returns false, with the reason in one of them, if a case does not keep up. `is_final` says that
 * no more seeds will come, so that what all of these show counts. */
bool runs_keep_up(Run *runs, size_t count, size_t cases, int64_t jobs, bool is_final);

/* Whether its longer twin is no worse than its twin, within the gate's default tolerance. */
bool run_is_no_worse_for_longer(const Run *run);
