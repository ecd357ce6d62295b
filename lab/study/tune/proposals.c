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

/* What one proposal is after. Each draws its own taste, so that together they cover all. */
typedef struct {
    Tune *tune;
    const Mix *best;
    double least_cost, cost_range;
    double greed;     /* for a low cost, against a miss of 1 */
    double curiosity; /* for places far from all that were tried */
} Taste;

static double merit_of(const Taste *taste, double distance, double cost)
{
    double share = fmin(2, (cost - taste->least_cost) / taste->cost_range);
    /* Room to spare counts for little beside a miss. */
    return (distance > 0 ? distance : distance / 10) + taste->greed * share;
}

static Taste draw_taste(Tune *tune, const Mix *best)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < tune->tried_count; i++) {
        const Mix *mix = tune->tried[i];
        if (mix->candidate.run_count && isfinite(mix->cost)) {
            least = fmin(least, mix->cost);
            most = fmax(most, mix->cost);
        }
    }
    double greed =
        tune->objective && most > least ? pow(10, 1.5 * draw(tune) - (best ? 1 : 1.5)) : 0;
    return (Taste){tune,
                   best,
                   most > least ? least : 0,
                   most > least ? most - least : 1,
                   greed,
                   pow(10, 2 * draw(tune) - (best ? 1.3 : 1))};
}

/* The best of a few, so the good ones most often. */
static const Mix *draw_parent(const Taste *taste)
{
    Tune *tune = taste->tune;
    const Mix *parent = taste->best && draw(tune) < 0.3 ? taste->best : NULL;
    for (size_t i = 0, rounds = parent ? 0 : 2 + tune->tried_count / 4; i < rounds; i++) {
        const Mix *mix = tune->tried[draw_below(tune, tune->tried_count)];
        if (!parent || merit_of(taste, mix->distance, mix->cost) <
                           merit_of(taste, parent->distance, parent->cost)) {
            parent = mix;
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
static bool draw_place(const Taste *taste, Place *place)
{
    Tune *tune = taste->tune;
    const Mix *parent = draw(tune) < 0.25 ? NULL : draw_parent(taste);
    for (size_t i = 0; i < tune->axis_count; i++) {
        size_t size = tune_axis_size(tune, i);
        place->at[i] = !parent            ? (uint16_t)draw_below(tune, size)
                       : draw(tune) < 0.6 ? step_from(tune, parent->place.at[i], size)
                                          : parent->place.at[i];
    }
    if (!taste->best || !tune->objective_axis) {
        return true;
    }
    size_t axis = (size_t)(tune->objective_axis - tune->axes);
    int64_t best = taste->best->place.at[axis];
    int64_t room = tune->sign > 0 ? best : (int64_t)tune_axis_size(tune, axis) - 1 - best;
    if (room > 0 && tune->sign * place->at[axis] >= taste->best->cost) {
        place->at[axis] =
            (uint16_t)(best - (int64_t)(tune->sign *
                                        floor(pow((double)room + 1, draw(tune) * draw(tune)))));
    }
    return room > 0;
}

/* Lower is better. The nearer a tried place, the more it says. */
static double promise_of(const Taste *taste, Place place, Mix *const *neighbours, size_t count)
{
    const Tune *tune = taste->tune;
    double weights = 1e-300;
    double distance = 0;
    double cost = 0;
    double to_any = 1;
    double to_a_failure = 1;
    for (size_t i = 0; i < count; i++) {
        const Mix *mix = neighbours[i];
        double gap = tune_gap(tune, place, mix->place);
        to_any = fmin(to_any, gap);
        if (mix->refusal || mix->candidate.run_count) {
            double weight = 1 / (gap * gap * gap * gap * gap * gap);
            weights += weight;
            distance += weight * mix->distance;
            cost += weight * fmin(mix->cost, taste->least_cost + 2 * taste->cost_range);
            to_a_failure = mix->has_failed ? fmin(to_a_failure, gap) : to_a_failure;
        }
    }
    cost = tune->objective_axis ? tune->sign * place.at[tune->objective_axis - tune->axes]
                                : cost / weights;
    double safety = taste->best && !tune->objective ? to_a_failure : 0;
    /* Once one passes, any place that may be proposed would beat a parameter. */
    cost = taste->best && tune->objective_axis ? (cost + 3 * taste->best->cost) / 4 : cost;
    return merit_of(taste, distance / weights, cost) - taste->curiosity * to_any - 2 * safety;
}

bool tune_propose(Tune *tune, const Mix *best, Place *place)
{
    Taste taste = draw_taste(tune, best);
    /* The latest lie where the search is, and keep a long one from slowing down. */
    size_t count = (size_t)smaller((int64_t)tune->tried_count, NEIGHBOURS_ASKED);
    Mix *const *neighbours = tune->tried + tune->tried_count - count;
    double least = INFINITY;
    for (size_t i = 0; i < PLACES_WEIGHED || (isinf(least) && i < 20 * (size_t)PLACES_WEIGHED);
         i++) {
        Place other = {0};
        if (!draw_place(&taste, &other)) {
            return false;
        }
        double promise =
            tune_find(tune, other) ? INFINITY : promise_of(&taste, other, neighbours, count);
        if (promise < least) {
            least = promise;
            *place = other;
        }
    }
    return isfinite(least);
}
