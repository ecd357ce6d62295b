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

/* What one proposal is after. Each draws its own weights, so that together they cover all. */
typedef struct {
    Tune *tune;
    const Combination *best;
    double least_cost, cost_range;
    double greed;     /* for a low cost, against a miss of 1 */
    double curiosity; /* for places far from all that were tried */
} Weights;

static double merit_of(const Weights *weights, double distance, double cost)
{
    double share = fmin(2, (cost - weights->least_cost) / weights->cost_range);
    /* Room to spare counts for little beside a miss. */
    return (distance > 0 ? distance : distance / 10) + weights->greed * share;
}

static Weights draw_weights(Tune *tune, const Combination *best)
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
    return (Weights){tune,
                     best,
                     most > least ? least : 0,
                     most > least ? most - least : 1,
                     greed,
                     pow(10, 2 * draw(tune) - (best ? 1.3 : 1))};
}

/* The best of a few, so the good ones most often. */
static const Combination *draw_parent(const Weights *weights)
{
    Tune *tune = weights->tune;
    const Combination *parent = weights->best && draw(tune) < 0.3 ? weights->best : NULL;
    for (size_t i = 0, rounds = parent ? 0 : 2 + tune->tried_count / 4; i < rounds; i++) {
        const Combination *combination = tune->tried[draw_below(tune, tune->tried_count)];
        if (!parent || merit_of(weights, combination->distance, combination->cost) <
                           merit_of(weights, parent->distance, parent->cost)) {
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
static bool draw_place(const Weights *weights, Place *place)
{
    Tune *tune = weights->tune;
    const Combination *parent = draw(tune) < 0.25 ? NULL : draw_parent(weights);
    for (size_t i = 0; i < tune->axis_count; i++) {
        size_t size = tune_axis_size(tune, i);
        place->at[i] = !parent            ? (uint16_t)draw_below(tune, size)
                       : draw(tune) < 0.6 ? step_from(tune, parent->place.at[i], size)
                                          : parent->place.at[i];
    }
    if (!weights->best || !tune->objective_axis) {
        return true;
    }
    size_t axis = (size_t)(tune->objective_axis - tune->axes);
    int64_t best = weights->best->place.at[axis];
    int64_t room = tune->sign > 0 ? best : (int64_t)tune_axis_size(tune, axis) - 1 - best;
    if (room > 0 && tune->sign * place->at[axis] >= weights->best->cost) {
        place->at[axis] =
            (uint16_t)(best - (int64_t)(tune->sign *
                                        floor(pow((double)room + 1, draw(tune) * draw(tune)))));
    }
    return room > 0;
}

/* Lower is better. The nearer a tried place, the more it says. */
static double promise_of(const Weights *weights, Place place, Combination *const *neighbours,
                         size_t count)
{
    const Tune *tune = weights->tune;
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
            cost += weight * fmin(combination->cost, weights->least_cost + 2 * weights->cost_range);
            to_a_failure = combination->has_failed ? fmin(to_a_failure, gap) : to_a_failure;
        }
    }
    cost = tune->objective_axis ? tune->sign * place.at[tune->objective_axis - tune->axes]
                                : cost / weights;
    double safety = weights->best && !tune->objective ? to_a_failure : 0;
    /* Once one passes, any place that may be proposed would beat a parameter. */
    cost = weights->best && tune->objective_axis ? (cost + 3 * weights->best->cost) / 4 : cost;
    return merit_of(weights, distance / weights, cost) - weights->curiosity * to_any - 2 * safety;
}

bool tune_propose(Tune *tune, const Combination *best, Place *place)
{
    Weights weights = draw_weights(tune, best);
    /* The latest lie where the search is, and keep a long one from slowing down. */
    size_t count = (size_t)smaller((int64_t)tune->tried_count, NEIGHBOURS_ASKED);
    Combination *const *neighbours = tune->tried + tune->tried_count - count;
    double least = INFINITY;
    for (size_t i = 0; i < PLACES_WEIGHED || (isinf(least) && i < 20 * (size_t)PLACES_WEIGHED);
         i++) {
        Place other = {0};
        if (!draw_place(&weights, &other)) {
            return false;
        }
        double promise =
            tune_find(tune, other) ? INFINITY : promise_of(&weights, other, neighbours, count);
        if (promise < least) {
            least = promise;
            *place = other;
        }
    }
    return isfinite(least);
}
