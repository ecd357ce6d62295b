/* What could be changed about a semaphore, and where a bulkhead could be added. */
#include "policies/semaphore/semaphore.h"

#include <string.h>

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

/* By any one step under `json`. */
static int64_t most_taken(json_t *json, const char *semaphore)
{
    int64_t most = 1;
    const char *key;
    json_t *member;
    json_object_foreach (json, key, member) {
        bool takes = (strcmp(key, "hold") == 0 || strcmp(key, "acquire") == 0) &&
                     json_is_string(member) && strcmp(json_string_value(member), semaphore) == 0;
        most = larger(most, takes ? json_integer_value(json_object_get(json, "count"))
                                  : most_taken(member, semaphore));
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        most = larger(most, most_taken(json_array_get(json, i), semaphore));
    }
    return most;
}

void semaphore_offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "semaphore") && !json_is_false(site_get(site, "owned"))) {
        int64_t permits = site_amount(site, "permits", UNIT_COUNT, 0);
        offer_sizes(offers, site, CHANGE_SETTING, "a lower limit", "permits", UNIT_COUNT, permits,
                    LESS);
        /* It is a lock if a step takes all its permits, and more would break what it guards. */
        int64_t most = most_taken(json_object_get(offers->scenario->json, "tasks"), site->title);
        offer_sizes(offers, site, CHANGE_CAPACITY, "more permits", "permits", UNIT_COUNT,
                    permits > most ? permits : 0, MORE);
    } else if (site_is(site, "hold") || site_is(site, "acquire")) {
        offer_time_limit(offers, site, "timeout", ENDLESS);
    } else if (site_is(site, "call")) {
        offer_bulkheads(offers, site, json_string_value(site_get(site, "call")));
    } else if (site_is(site, "request") && json_array_size(site->json) > 0) {
        offer_bulkheads(offers, site, site->kind->name);
    }
}
