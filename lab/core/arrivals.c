#include "core/arrivals.h"

#include "core/random.h"

#include <math.h>

/* A rate in billionths a second is so many arrivals in 10^18 ns. */
static const int64_t RATE_PERIOD_NS = BILLION * BILLION;

static double mean_gap_ns(const RatePhase *phase)
{
    return phase->rate ? (double)RATE_PERIOD_NS / (double)phase->rate : 0;
}

void arrivals_init(Arrivals *arrivals, const RatePhase *phases, int64_t start_ns)
{
    while (phases[1].from_ns <= start_ns && phases[1].from_ns != ENDLESS) {
        phases++;
    }
    *arrivals = (Arrivals){.phase = phases, .origin_ns = start_ns, .mean_ns = mean_gap_ns(phases)};
}

static void enter_next_phase(Arrivals *arrivals)
{
    arrivals->phase++;
    arrivals->origin_ns = arrivals->phase->from_ns;
    arrivals->mean_ns = mean_gap_ns(arrivals->phase);
    arrivals->count = 0;
}

int64_t arrivals_next_even(Arrivals *arrivals)
{
    for (; arrivals->origin_ns != ENDLESS; enter_next_phase(arrivals)) {
        Wide rate = (Wide)arrivals->phase->rate;
        if (rate > 0) {
            Wide offset_ns = ((Wide)arrivals->count++ * (Wide)RATE_PERIOD_NS + rate - 1) / rate;
            Wide due_ns = (Wide)arrivals->origin_ns + offset_ns;
            if (due_ns < (Wide)arrivals->phase[1].from_ns) {
                return (int64_t)due_ns;
            }
        }
    }
    return ENDLESS;
}

/* Each returns how long the gap lasts in the phase. Past `span_ns`, it leaves the rest in `gap`. */
static int64_t use_flat_phase(const Arrivals *arrivals, int64_t span_ns, double *gap)
{
    if (arrivals->phase->rate == 0) {
        return ENDLESS;
    }
    int64_t gap_ns = round_quantity(*gap * arrivals->mean_ns);
    if (gap_ns >= span_ns) {
        *gap -= (double)span_ns / arrivals->mean_ns;
    }
    return gap_ns;
}

static int64_t use_sloping_phase(const Arrivals *arrivals, int64_t span_ns, double *gap)
{
    double rate = phase_rate_at(arrivals->phase, arrivals->origin_ns);
    double slope = arrivals->phase->slope;
    double wanted = *gap * (double)RATE_PERIOD_NS;
    double offered = (rate + slope * (double)span_ns / 2) * (double)span_ns;
    *gap -= offered / (double)RATE_PERIOD_NS;
    if (wanted >= offered) {
        return ENDLESS;
    }
    double final_rate = sqrt(fmax(0, rate * rate + 2 * slope * wanted));
    return wanted > 0 ? round_quantity(2 * wanted / (rate + final_rate)) : 0;
}

int64_t arrivals_next_after(Arrivals *arrivals, double gap)
{
    for (; arrivals->origin_ns != ENDLESS; enter_next_phase(arrivals)) {
        int64_t span_ns = arrivals->phase[1].from_ns - arrivals->origin_ns;
        int64_t gap_ns = arrivals->phase->slope == 0 ? use_flat_phase(arrivals, span_ns, &gap)
                                                     : use_sloping_phase(arrivals, span_ns, &gap);
        if (gap_ns < span_ns) {
            arrivals->origin_ns += gap_ns;
            return arrivals->origin_ns;
        }
        /* A gap that ends with its phase must not wait for a later phase that has a rate. */
        if (gap <= 0 && arrivals->phase->slope != 0) {
            enter_next_phase(arrivals);
            return arrivals->origin_ns;
        }
        gap = gap > 0 ? gap : 0;
    }
    return ENDLESS;
}

int64_t arrivals_next_even_on_ramp(Arrivals *arrivals)
{
    bool is_first = !arrivals->has_begun;
    arrivals->has_begun = true;
    if (is_first && arrivals->origin_ns != ENDLESS &&
        phase_rate_at(arrivals->phase, arrivals->origin_ns) > 0) {
        return arrivals->origin_ns;
    }
    return arrivals_next_after(arrivals, 1);
}
