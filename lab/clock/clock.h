/* The two drivers of the core. Each runs a scenario to its end and returns the tally. */
#pragma once

#include "clock/kernel.h"
#include "core/engine.h"

Tally *virtual_run(const RunSettings *settings);
Tally *real_run(const RunSettings *settings, KernelAccount *kernel);
