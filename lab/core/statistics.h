#pragma once

#include "core/tally.h"

typedef struct {
    size_t count;
    int64_t mean, p50, p95, p99, p999, max;
} Statistics;

/* Reorders the samples. Percentiles are by nearest rank. */
Statistics statistics_of(Samples *samples);
