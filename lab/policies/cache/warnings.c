/* How often a cache misses, warm and cold, for the warnings about the load behind it. */
#include "policies/cache/cache.h"

/* A key that is asked for x times in one ttl misses 1 / (1 + x) of the time. */
static double warm_miss_share(const CacheSpec *spec, double per_second)
{
    double per_ttl = per_second > 0 ? per_second * advice_mean(&spec->ttl) / 1e9 : INFINITY;
    double hits = 0;
    for (size_t i = 0; i < spec->popularity.band_count; i++) {
        const Band *band = &spec->popularity.bands[i];
        int64_t kept = larger(0, smaller(band->count, spec->size - band->first + 1));
        hits += (double)kept * band->chance * (1 - 1 / (1 + per_ttl * band->chance));
    }
    return 1 - hits;
}

/* In its first second each key that is asked for is loaded at least once. */
static double cold_miss_share(const CacheSpec *spec, double per_second)
{
    double loads = 0;
    for (size_t i = 0; i < spec->popularity.band_count; i++) {
        const Band *band = &spec->popularity.bands[i];
        loads -= (double)band->count * expm1(-per_second * band->chance);
    }
    return spec->coalesces && per_second > 0 ? loads / per_second : 1;
}

double advise_lookup(Advisor *advisor, const Step *step, const Setting *setting)
{
    const ResourceSpec *cache = step->resource;
    double per_second = setting->per_second / advice_replicas(cache->service);
    double share = warm_miss_share(cache->settings, per_second);
    if (advisor->emptied == cache) {
        share = fmax(share, cold_miss_share(cache->settings, per_second));
    }
    return advice_walk(advisor, step, step->body, *setting, fmax(share, 1e-9));
}

static bool goes_cold(const Scenario *scenario, const ResourceSpec *cache)
{
    bool cold = !((const CacheSpec *)cache->settings)->is_warm;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        bool replaces_it = cache->service && injection->service == cache->service;
        cold |= injection->replica == ENDLESS &&
                (replaces_it || (injection->resource == cache && 2 * injection->amount > BILLION));
    }
    return cold;
}

void advise_cache(Advisor *advisor, const ResourceSpec *resource)
{
    if (!goes_cold(advisor->scenario, resource)) {
        return;
    }
    Strain cold = advice_worst_strain(advisor, resource);
    if (strain_is_excessive(cold) && !strain_is_excessive(advice_worst_strain(advisor, NULL))) {
        advice_warn(advisor,
                    "%s: while this cache is cold, its misses need %s %s of %s, and there are %s",
                    resource->path, text_amount(cold.demand).text, cold.unit, cold.path,
                    text_amount(cold.supply).text);
    }
}
