/* Where to look next: of many random places, the one that its tried neighbours speak best for. */
#include "study/tune/tune.h"

#include "support/hash.h"

#include <math.h>

enum {
    PLACES_WEIGHED = 100,
    NEIGHBOURS_ASKED = 400,
};

static double draw(Tune *tune)
{
    return (double)(hash_mix(++tune->draws, 0x74756e65) >> 11) * 0x1p-53;
}

static size_t draw_below(Tune *tune, size_t count)
{
    return (size_t)(draw(tune) * (double)count);
}

/* What one proposal is after. Each draws its own preference, so that together they cover all. */
typedef struct {
    Tune *tune;
    const Combination *best;
    double least_cost, cost_range;
    double greed;     /* for a low cost, against a miss of 1 */
    double curiosity; /* for places far from all that were tried */
} Preference;

static double merit_of(const Preference *preference, double distance, double cost)
{
    double share = fmin(2, (cost - preference->least_cost) / preference->cost_range);
    /* Room to spare counts for little beside a miss. */
    return (distance > 0 ? distance : distance / 10) + preference->greed * share;
}

static Preference draw_preference(Tune *tune, const Combination *best)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < tune->tried_count; i++) {
        const Combination *combination = tune->tried[i];
        if (combination->candidate.run_count && isfinite(combination->cost)) {
            least = fmin(least, combination->cost);
            most = fmax(most, combination->cost);
        }
    }
    double greed =
        tune->objective && most > least ? pow(10, 1.5 * draw(tune) - (best ? 1 : 1.5)) : 0;
    return (Preference){tune,
                        best,
                        most > least ? least : 0,
                        most > least ? most - least : 1,
                        greed,
                        pow(10, 2 * draw(tune) - (best ? 1.3 : 1))};
}

/* The best of a few, so the good ones most often. */
static const Combination *draw_parent(const Preference *preference)
{
    Tune *tune = preference->tune;
    const Combination *parent = preference->best && draw(tune) < 0.3 ? preference->best : NULL;
    for (size_t i = 0, rounds = parent ? 0 : 2 + tune->tried_count / 4; i < rounds; i++) {
        const Combination *combination = tune->tried[draw_below(tune, tune->tried_count)];
        if (!parent || merit_of(preference, combination->distance, combination->cost) <
                           merit_of(preference, parent->distance, parent->cost)) {
            parent = combination;
        }
    }
    return parent;
}

/* Steps of every size are about as likely, from one value to the whole axis. */
static uint16_t step_from(Tune *tune, size_t at, size_t size)
{
    int64_t step = (int64_t)pow((double)size, draw(tune) * draw(tune));
    int64_t to = (int64_t)at + (draw(tune) < 0.5 ? -step : step);
    return (uint16_t)larger(0, smaller((int64_t)size - 1, to));
}

/* Returns false if no value of the objective could beat the best. */
static bool draw_place(const Preference *preference, Place *place)
{
    Tune *tune = preference->tune;
    const Combination *parent = draw(tune) < 0.25 ? NULL : draw_parent(preference);
    for (size_t i = 0; i < tune->axis_count; i++) {
        size_t size = tune_axis_size(tune, i);
        place->at[i] = !parent            ? (uint16_t)draw_below(tune, size)
                       : draw(tune) < 0.6 ? step_from(tune, parent->place.at[i], size)
                                          : parent->place.at[i];
    }
    if (!preference->best || !tune->objective_axis) {
        return true;
    }
    size_t axis = (size_t)(tune->objective_axis - tune->axes);
    int64_t best = preference->best->place.at[axis];
    int64_t room = tune->sign > 0 ? best : (int64_t)tune_axis_size(tune, axis) - 1 - best;
    if (room > 0 && tune->sign * place->at[axis] >= preference->best->cost) {
        place->at[axis] =
            (uint16_t)(best - (int64_t)(tune->sign *
                                        floor(pow((double)room + 1, draw(tune) * draw(tune)))));
    }
    return room > 0;
}

/* Lower is better. The nearer a tried place, the more it says. */
static double promise_of(const Preference *preference, Place place, Combination *const *neighbours,
                         size_t count)
{
    const Tune *tune = preference->tune;
    double weights = 1e-300;
    double distance = 0;
    double cost = 0;
    double to_any = 1;
    double to_a_failure = 1;
    for (size_t i = 0; i < count; i++) {
        const Combination *combination = neighbours[i];
        double gap = tune_gap(tune, place, combination->place);
        to_any = fmin(to_any, gap);
        if (combination->refusal || combination->candidate.run_count) {
            double weight = 1 / (gap * gap * gap * gap * gap * gap);
            weights += weight;
            distance += weight * combination->distance;
            cost += weight *
                    fmin(combination->cost, preference->least_cost + 2 * preference->cost_range);
            if (combination->has_failed) {
                to_a_failure = fmin(to_a_failure, gap);
            }
        }
    }
    cost = tune->objective_axis ? tune->sign * place.at[tune->objective_axis - tune->axes]
                                : cost / weights;
    double safety = preference->best && !tune->objective ? to_a_failure : 0;
    /* Once one passes, any place that may be proposed would beat a parameter. */
    if (preference->best && tune->objective_axis) {
        cost = (cost + 3 * preference->best->cost) / 4;
    }
    return merit_of(preference, distance / weights, cost) - preference->curiosity * to_any -
           2 * safety;
}

bool tune_propose(Tune *tune, const Combination *best, Place *place)
{
    Preference preference = draw_preference(tune, best);
    /* The latest lie where the search is, and keep a long one from slowing down. */
    size_t count = (size_t)smaller((int64_t)tune->tried_count, NEIGHBOURS_ASKED);
    Combination *const *neighbours = tune->tried + tune->tried_count - count;
    double least = INFINITY;
    for (size_t i = 0; i < PLACES_WEIGHED || (isinf(least) && i < 20 * (size_t)PLACES_WEIGHED);
         i++) {
        Place other = {0};
        if (!draw_place(&preference, &other)) {
            return false;
        }
        double promise =
            tune_find(tune, other) ? INFINITY : promise_of(&preference, other, neighbours, count);
        if (promise < least) {
            least = promise;
            *place = other;
        }
    }
    return isfinite(least);
}
