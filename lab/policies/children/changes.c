/* What could be changed about a call or a join. */
#include "policies/children/children.h"

static const ResourceSpec *pool_named(const Scenario *scenario, const Site *site)
{
    for (size_t i = 0; i < scenario->resource_count; i++) {
        if (site_says(site, "on", scenario->resources[i].name)) {
            return &scenario->resources[i];
        }
    }
    return NULL;
}

static void offer_timeouts(Offers *offers, const Site *site)
{
    bool has_one = site_amount(site, "timeout", UNIT_DURATION, ENDLESS) != ENDLESS;
    size_t first = json_array_size(offers->list);
    offer_time_limit(offers, site, "timeout", ENDLESS);
    for (size_t i = first; !has_one && i < json_array_size(offers->list); i++) {
        change_also(json_array_get(offers->list, i), site, "on_timeout", json_string("interrupt"));
    }
    if (has_one) {
        offer_value(offers, site, CHANGE_SETTING, "stopping the work when its caller gives up",
                    "on_timeout", json_string("interrupt"));
    }
}

void children_offer_changes(Offers *offers, const Site *site)
{
    bool joins = site_is(site, "call") || site_is(site, "join");
    bool submits = site_is(site, "call") || site_is(site, "fork");
    const ResourceSpec *pool = submits ? pool_named(offers->scenario, site) : NULL;
    if (joins) {
        offer_timeouts(offers, site);
    }
    if (joins && site->resource) {
        /* Unless the child is on a pool, nothing then bounds how many run. */
        offer_value(offers, site, pool || !submits ? CHANGE_SETTING : CHANGE_CAPACITY,
                    "giving the thread back during the wait", "blocking", json_false());
    }
    if (pool) {
        offer_value(offers, site, CHANGE_CAPACITY, "running that work on threads of its own", "on",
                    pool->service ? json_string(pool->service->name) : json_null());
    }
}
