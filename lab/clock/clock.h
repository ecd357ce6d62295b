/* The two drivers of the core. Each runs a scenario to its end and returns the tally. */
#pragma once

#include "clock/kernel.h"
#include "core/engine.h"

Tally *virtual_run(const RunSettings *settings);

/* Runs on past the horizon with no further arrivals or timeouts, until it has logged about
 * `most_events`. Returns whether a task that waited at the horizon waits still. */
bool virtual_run_stays_stuck(const RunSettings *settings, int64_t most_events);

Tally *real_run(const RunSettings *settings, KernelAccount *kernel);
