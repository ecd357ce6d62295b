/* What Kubernetes decides: how many replicas to want, and the next step toward them. */
#pragma once

#include "scenario/model.h"

typedef struct {
    int64_t min, max, down_after_ns;
    double target_percent;
} ScalingRule;

typedef struct {
    int64_t good, unready, missing;
    Wide percent; /* the good members' usage in all, as a percentage of one's request */
} Sample;

/* There must be a good member. */
int64_t scaling_recommend(const ScalingRule *rule, Sample sample, int64_t current);

/* For each number from 0 to `max`, when it was last recommended. */
int64_t *scaling_remember_start(Arena *arena, const ScalingRule *rule, int64_t replicas,
                                int64_t now_ns);

/* Returns the number to want from now on. */
int64_t scaling_decide(const ScalingRule *rule, int64_t *recommended_ns, Sample sample,
                       int64_t current, int64_t now_ns);

typedef struct {
    int64_t wanted, old, new, new_serving;
    Allowance surge, unavailable;
} Rollout;

typedef enum {
    ROLLOUT_REST,
    ROLLOUT_REMOVE_OLD,
    ROLLOUT_REMOVE_NEW,
    ROLLOUT_ADD,
} RolloutStep;

RolloutStep rollout_next(Rollout rollout);
