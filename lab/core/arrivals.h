/* When the tasks of a rate source arrive. */
#pragma once

#include "scenario/model.h"

typedef struct {
    int64_t from_ns;
    int64_t rate; /* billionths a second, as it begins */
    double slope; /* what each nanosecond adds to that */
} RatePhase;

typedef struct {
    const RatePhase *phase; /* the one in force; the list ends with one that begins at ENDLESS */
    int64_t origin_ns;      /* even with no ramp: where the count began. Else the last arrival */
    double mean_ns;         /* of a gap, at the rate with which the phase begins */
    int64_t count;
    bool has_begun;
} Arrivals;

static inline double phase_rate_at(const RatePhase *phase, int64_t ns)
{
    double rate = (double)phase->rate + phase->slope * (double)(ns - phase->from_ns);
    return rate > 0 ? rate : 0;
}

void arrivals_init(Arrivals *arrivals, const RatePhase *phases, int64_t start_ns);

/* Each returns the time of the next arrival, or ENDLESS if none will come. */
int64_t arrivals_next_even(Arrivals *arrivals);
int64_t arrivals_next_even_on_ramp(Arrivals *arrivals);
/* `gap` is in expected arrivals, which the phases use up at their own rates. */
int64_t arrivals_next_after(Arrivals *arrivals, double gap);
