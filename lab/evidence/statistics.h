#pragma once

#include "core/tally.h"

typedef struct {
    int64_t mean, p50, p95, p99, max;
} Statistics;

/* Reorders the samples, of which there must be at least one. Percentiles are by nearest rank. */
Statistics statistics_of(Samples *samples);
