/* Whether a run's backlog grew late in its load. docs/spec/requests.md has the rule. */
#pragma once

#include "core/tally.h"

/* The largest growth with no passing fault in force, and the largest with one. */
typedef struct {
    Growth overload, under_a_fault;
} BacklogGrowth;

BacklogGrowth backlog_growth(const Tally *tally);

static inline bool growth_meets(Growth growth, const Injection *injection)
{
    return injection->start_ns <= growth.until_ns && injection->until_ns > growth.from_ns;
}
