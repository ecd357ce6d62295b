#include "policies/language.h"

#include "core/pool.h"
#include "support/fatal.h"

extern const Policy WORK_POLICY, FAIL_POLICY, CONTROL_POLICY, STAGING_POLICY, FORK_POLICY,
    JOIN_POLICY, BATCHES_POLICY, SPLIT_POLICY, EXECUTOR_POLICY, STEALING_POLICY, SHUTDOWN_POLICY,
    SEMAPHORE_POLICY, GATE_POLICY, BREAKER_POLICY, RATE_LIMITER_POLICY, RETRY_POLICY,
    DEADLINE_POLICY, HEDGE_POLICY, FLEET_POLICY, BUDGET_POLICY, THROTTLE_POLICY, CACHE_POLICY,
    DELIVER_POLICY;

static const Policy *const POLICIES[] = {
    &WORK_POLICY,     &FAIL_POLICY,     &CONTROL_POLICY,      &STAGING_POLICY,
    &FORK_POLICY,     &JOIN_POLICY,     &BATCHES_POLICY,      &SPLIT_POLICY,
    &EXECUTOR_POLICY, &STEALING_POLICY, &SHUTDOWN_POLICY,     &SEMAPHORE_POLICY,
    &GATE_POLICY,     &BREAKER_POLICY,  &RATE_LIMITER_POLICY, &RETRY_POLICY,
    &DEADLINE_POLICY, &HEDGE_POLICY,    &FLEET_POLICY,        &BUDGET_POLICY,
    &THROTTLE_POLICY, &CACHE_POLICY,    &DELIVER_POLICY,      NULL,
};

static void check_resource(const ResourceType *type)
{
    INVARIANT(type->name && type->about && type->keys && type->read);
    INVARIANT(type->size >= (type->pool ? sizeof(Pool) : sizeof(Resource)));
    INVARIANT(type->put_figures || !type->figures_size);
    const PoolType *pool = type->pool;
    INVARIANT(!pool || (pool->offer && pool->next_task && pool->cancelled && pool->drain &&
                        pool->worker_size >= sizeof(Worker)));
}

Language language_get(void)
{
    for (Language policy = POLICIES; *policy; policy++) {
        const ServiceType *service = (*policy)->service;
        INVARIANT((*policy)->resource || (*policy)->steps[0] || service);
        INVARIANT(!service || (service->keys && service->read && service->advise && service->init &&
                               service->start && service->pick && service->sent &&
                               service->tasks_changed && service->could_move));
        if ((*policy)->resource) {
            check_resource((*policy)->resource);
        }
        for (const StepType *const *step = (*policy)->steps; *step; step++) {
            INVARIANT((*step)->about && (*step)->keys && (*step)->read && (*step)->run);
        }
    }
    return POLICIES;
}
