/* What could be changed about a semaphore, and where a bulkhead could be added. */
#include "policies/semaphore/changes.h"

/* How many tasks of that kind are under way at once on a replica, when all is well. */
static double usual_number(const Offers *offers, const Site *site, const char *kind)
{
    json_t *tasks = json_object_get(json_object_get(offers->calm, "tasks"), kind);
    double busy_ns =
        json_number_value(json_object_get(tasks, "completed")) *
        json_number_value(json_object_get(json_object_get(tasks, "latency_ns"), "mean"));
    double replicas = site->service ? (double)site->service->replicas : 1;
    return fmax(1, busy_ns /
                       fmax(1, json_number_value(json_object_get(offers->calm, "duration_ns"))) /
                       replicas);
}

static void offer_bulkheads(Offers *offers, const Site *site, const char *kind)
{
    const ResourceSpec *pool = site->resource;
    bool hogs = pool && pool->service == site->service && pool->type->busy_size(pool) < BILLION;
    double base =
        hogs ? (double)pool->type->busy_size(pool) : 20 * usual_number(offers, site, kind);
    for (const double *factor = LESS; *factor > 0; factor++) {
        json_t *permits = amount_json(UNIT_COUNT, floor(base * *factor));
        json_t *step = json_pack("{s:n, s:s}", "hold", "timeout", "0s");
        json_t *change = offer_guard(
            offers, site, "a bulkhead", step,
            json_sprintf("a bulkhead of %s", text_count(json_integer_value(permits)).text));
        json_object_set_new(
            step, "hold",
            change_add_resource(offers, change, site, "bulkhead",
                                json_pack("{s:s, s:o}", "type", "semaphore", "permits", permits)));
    }
}

void semaphore_offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "semaphore") && !json_is_false(site_get(site, "owned"))) {
        int64_t permits = site_amount(site, "permits", UNIT_COUNT, 0);
        offer_sizes(offers, site, CHANGE_SETTING, "a lower limit", "permits", UNIT_COUNT, permits,
                    LESS);
        /* One permit is a lock, and more of them would break what it guards. */
        offer_sizes(offers, site, CHANGE_CAPACITY, "more permits", "permits", UNIT_COUNT,
                    permits > 1 ? permits : 0, MORE);
    } else if (site_is(site, "hold") || site_is(site, "acquire")) {
        offer_time_limit(offers, site, "timeout", ENDLESS);
    } else if (site_is(site, "call")) {
        offer_bulkheads(offers, site, json_string_value(site_get(site, "call")));
    } else if (site_is(site, "request") && json_array_size(site->json) > 0) {
        offer_bulkheads(offers, site, site->kind->name);
    }
}
