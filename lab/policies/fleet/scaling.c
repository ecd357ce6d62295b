#include "policies/fleet/scaling.h"

#include <math.h>

static const int64_t NEVER = INT64_MIN;

static double ratio_of(const ScalingRule *rule, Wide percent, int64_t counted)
{
    Wide utilization = percent / (Wide)counted;
    return (double)utilization / rule->target_percent;
}

int64_t scaling_recommend(const ScalingRule *rule, Sample sample, int64_t current)
{
    double first = ratio_of(rule, sample.percent, sample.good);
    int64_t counted = sample.good;
    if (first > 1) {
        counted += sample.missing + sample.unready;
    } else if (first < 1) {
        counted += sample.missing;
        sample.percent += (Wide)sample.missing * (Wide)fmax(100, rule->target_percent);
    }
    double ratio = ratio_of(rule, sample.percent, counted);
    int64_t result = (int64_t)fmin(ceil(ratio * (double)counted), 0x1p62);
    bool has_crossed = (first < 1 && ratio > 1) || (first > 1 && ratio < 1);
    bool is_contrary = (ratio < 1 && result > current) || (ratio > 1 && result < current);
    bool is_tolerated = 0.9 <= ratio && ratio <= 1.1;
    return is_tolerated || (counted > sample.good && (has_crossed || is_contrary)) ? current
                                                                                   : result;
}

int64_t *scaling_remember_start(Arena *arena, const ScalingRule *rule, int64_t replicas,
                                int64_t now_ns)
{
    int64_t *recommended_ns = arena_allocate(arena, (size_t)rule->max + 1, sizeof(int64_t));
    for (int64_t i = 0; i <= rule->max; i++) {
        recommended_ns[i] = i == smaller(replicas, rule->max) ? now_ns : NEVER;
    }
    return recommended_ns;
}

int64_t scaling_decide(const ScalingRule *rule, int64_t *recommended_ns, Sample sample,
                       int64_t current, int64_t now_ns)
{
    if (current < rule->min || current > rule->max || sample.good == 0) {
        return larger(rule->min, smaller(current, rule->max));
    }
    int64_t latest = smaller(scaling_recommend(rule, sample, current), rule->max);
    recommended_ns[latest] = now_ns;
    int64_t highest = rule->max;
    while (highest > latest && recommended_ns[highest] <= now_ns - rule->down_after_ns) {
        highest--;
    }
    return larger(rule->min, smaller(highest, larger(2 * current, 4)));
}

static int64_t replicas_in(Allowance allowance, int64_t wanted, int64_t rounding)
{
    return allowance.is_percentage ? (allowance.number * wanted + rounding) / 100
                                   : allowance.number;
}

RolloutStep rollout_next(Rollout rollout)
{
    int64_t surge = replicas_in(rollout.surge, rollout.wanted, 99);
    int64_t unavailable = larger(replicas_in(rollout.unavailable, rollout.wanted, 0), surge == 0);
    if (rollout.old > larger(0, rollout.wanted - unavailable - rollout.new_serving)) {
        return ROLLOUT_REMOVE_OLD;
    }
    if (rollout.new > rollout.wanted) {
        return ROLLOUT_REMOVE_NEW;
    }
    bool has_room = rollout.old == 0 || rollout.old + rollout.new < rollout.wanted + surge;
    return rollout.new < rollout.wanted &&has_room ? ROLLOUT_ADD : ROLLOUT_REST;
}
