/* What could be changed about an executor. */
#include "policies/executor/changes.h"

static void offer_sizes_of_pool(Offers *offers, const Site *site, int64_t threads)
{
    if (site_get(site, "threads")) {
        offer_sizes(offers, site, CHANGE_SETTING, "a smaller pool", "threads", UNIT_COUNT, threads,
                    LESS);
        offer_sizes(offers, site, CHANGE_CAPACITY, "more threads", "threads", UNIT_COUNT, threads,
                    MORE);
        return;
    }
    int64_t max = site_amount(site, "max", UNIT_COUNT, 0);
    size_t first = json_array_size(offers->list);
    offer_sizes(offers, site, CHANGE_SETTING, "a smaller pool", "max", UNIT_COUNT, max, LESS);
    for (size_t i = first; i < json_array_size(offers->list); i++) {
        json_t *change = json_array_get(offers->list, i);
        json_t *lower = json_object_get(json_array_get(json_object_get(change, "edits"), 0), "to");
        change_also(change, site, "core",
                    json_integer(smaller(json_integer_value(lower),
                                         site_amount(site, "core", UNIT_COUNT, 0))));
    }
    offer_sizes(offers, site, CHANGE_CAPACITY, "more threads", "max", UNIT_COUNT, max, MORE);
    offer_value(offers, site, CHANGE_SETTING, "a pool that grows at once", "grow",
                json_string("threads_first"));
}

static void offer_queues(Offers *offers, const Site *site, int64_t threads)
{
    int64_t queue = site_amount(site, "queue", UNIT_COUNT, ENDLESS);
    if (queue != ENDLESS) {
        offer_sizes(offers, site, CHANGE_SETTING, "a longer queue", "queue", UNIT_COUNT,
                    larger(queue, 2), FACTORS(2, 4, 10));
        offer_value(offers, site, CHANGE_SETTING, "a longer queue", "queue",
                    json_string("unlimited"));
    }
    if (site_get(site, "on_full")) {
        offer_value(offers, site, CHANGE_SETTING, "telling the caller that the pool is full",
                    "on_full", json_string("abort"));
    }
    if (queue == 0) {
        return;
    }
    offer_sizes(offers, site, CHANGE_SETTING,
                queue == ENDLESS ? "a bound on the queue" : "a shorter queue", "queue", UNIT_COUNT,
                smaller(queue, 20 * smaller(threads, BILLION)), SHORTER);
    offer_sizes(offers, site, CHANGE_SETTING, "dropping work that has queued too long",
                "drop_after", UNIT_DURATION, 2 * offers->patience_ns, SHORTER);
    offer_value(offers, site, CHANGE_SETTING, "serving the newest first", "order",
                json_string("lifo"));
    if (offers->scenario->source_count > 1 || offers->scenario->sources->key_count) {
        offer_value(offers, site, CHANGE_SETTING, "a queue in which the senders take turns",
                    "order", json_string("turns"));
    }
}

/* The step's tasks get half of the pool that its own task runs on. */
static void offer_split(Offers *offers, const Site *step)
{
    const ResourceSpec *pool = step->resource;
    Site whole = {.path = pool->service ? json_pack("[ssss]", "services", pool->service->name,
                                                    "resources", pool->name)
                                        : json_pack("[ss]", "resources", pool->name)};
    whole.json = path_find(offers->scenario->json, whole.path);
    int64_t threads = site_amount(&whole, "threads", UNIT_COUNT, 0);
    if (threads > 1 && threads != ENDLESS && pool->service == step->service) {
        json_t *half = json_copy(whole.json);
        json_object_set_new(half, "threads", json_integer(threads / 2));
        json_t *added = json_pack("{s:[]}", "edits");
        json_t *change = offer_value(offers, step, CHANGE_SETTING, "splitting the pool in two",
                                     "on", change_add_resource(offers, added, step, "pool", half));
        change_also(change, &whole, "threads", json_integer(threads - threads / 2));
        json_array_extend(json_object_get(change, "edits"), json_object_get(added, "edits"));
        json_decref(added);
    }
    json_decref(whole.path);
}

void executor_offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "executor")) {
        int64_t threads = site->resource->type->busy_size(site->resource);
        offer_sizes_of_pool(offers, site, threads);
        offer_queues(offers, site, threads);
    } else if (site->kind && site->resource && site_says(site, "on", site->resource->name)) {
        offer_split(offers, site);
    }
}
