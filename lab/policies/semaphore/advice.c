/* What `validate` warns of in the use of a semaphore. */
#include "policies/semaphore/semaphore.h"

double semaphore_capacity(const ResourceSpec *resource)
{
    const SemaphoreSpec *spec = resource->settings;
    if (!spec->owned) {
        return INFINITY;
    }
    return advice_amount(spec->adapt ? larger(spec->permits, limit_highest(spec->adapt))
                                     : spec->permits);
}

double semaphore_advise_acquire(Advisor *advisor, const Step *step, const Setting *setting)
{
    advice_check_timeout(advisor, step, setting);
    if (advice_mean(&step->amount) > fmax(1, semaphore_capacity(step->resource))) {
        advice_warn(advisor,
                    "%s: a count of %s is above the %.0f permits of \"%s\", so it is never granted",
                    step->path, text_amount(advice_mean(&step->amount)).text,
                    semaphore_capacity(step->resource), step->resource->name);
    }
    return 0;
}

/* The tightest of a replica's own pools around a step, or NULL. */
static const ResourceSpec *own_pool(const Setting *setting)
{
    const ResourceSpec *tightest = setting->pool && setting->pool->service ? setting->pool : NULL;
    for (const Enclosing *around = setting->enclosing; around; around = around->outer) {
        const ResourceSpec *one = around->step->resource;
        if (one && one->service &&
            (!tightest || advice_capacity(one) < advice_capacity(tightest))) {
            tightest = one;
        }
    }
    return tightest;
}

static void check_fleet(Advisor *advisor, const Step *step, const Setting *setting)
{
    const SemaphoreSpec *spec = step->resource->settings;
    const ResourceSpec *pool =
        step->resource->service || step->resource->is_per_key ? NULL : own_pool(setting);
    double asked = pool ? (double)pool->service->most_replicas * advice_capacity(pool) : 0;
    if (pool && pool->service->most_replicas > 1 && isfinite(asked) &&
        asked > advice_amount(spec->capacity)) {
        advice_warn(advisor,
                    "%s: %s replicas x %.0f of \"%s\" can ask for %.0f at once, and it bears %s",
                    step->resource->path, text_count(pool->service->most_replicas).text,
                    advice_capacity(pool), pool->name, asked, text_count(spec->capacity).text);
    }
}

double semaphore_advise_hold(Advisor *advisor, const Step *step, const Setting *setting)
{
    semaphore_advise_acquire(advisor, step, setting);
    check_fleet(advisor, step, setting);
    double depth = 1;
    for (const Enclosing *around = setting->enclosing; around; around = around->outer) {
        depth += around->step->resource == step->resource;
    }
    double needed = setting->threads * (depth - 1) + 1;
    if (depth > 1 && semaphore_capacity(step->resource) < needed) {
        advice_warn(
            advisor, "%s: nested holds of \"%s\" can deadlock with %s permits; %s%s would be safe",
            step->path, step->resource->name,
            text_count((int64_t)semaphore_capacity(step->resource)).text,
            needed < 0x1p62 ? "threads x (depth - 1) + 1 = " : "with unlimited threads, no number",
            needed < 0x1p62 ? text_count((int64_t)ceil(needed)).text : "");
    }
    double ns = advice_body(advisor, step, setting);
    advice_demand(advisor, step->resource, setting, ns * advice_mean(&step->amount));
    return ns;
}
