/* What could be changed about a service. */
#include "policies/fleet/fleet.h"

static void offer_balancing(Offers *offers, const Site *site, const FleetSpec *spec)
{
    /* Balancing by key keeps an order or some state, which another balancer would break. */
    if (spec->is_by_key) {
        return;
    }
    offer_value(offers, site, CHANGE_SETTING, "sending to the replica with the least work",
                "balance", json_string("least_requests"));
    if (site_get(site, "balance")) {
        offer_value(offers, site, CHANGE_SETTING, "sending to each replica in turn", "balance",
                    json_string("round_robin"));
    }
    if (site_get(site, "warmup")) {
        offer_sizes(offers, site, CHANGE_SETTING, "letting a new replica take traffic slowly",
                    "slow_start", UNIT_DURATION, site->service->warmup_ns, FACTORS(0.5, 1, 2));
    }
    if (!site_get(site, "eject")) {
        offer_value(offers, site, CHANGE_SETTING, "leaving out a replica that keeps failing",
                    "eject",
                    json_pack("{s:i, s:s, s:f}", "failures", 5, "for", "30s", "max_share", 0.5));
        return;
    }
    offer_sizes(offers, site, CHANGE_SETTING, "a cap on how many replicas are left out",
                "eject.max_share", UNIT_NUMBER, spec->eject.max_share, FACTORS(0.75, 0.5, 0.25));
    offer_sizes(offers, site, CHANGE_SETTING, "taking a replica back sooner", "eject.for",
                UNIT_DURATION, spec->eject.for_ns, SHORTER);
}

static void offer_for_probe(Offers *offers, const Site *service, const FleetSpec *fleet,
                            size_t index)
{
    const ProbeSpec *spec = &fleet->probes[index];
    Site site = *service;
    site.path = json_pack("[sss]", "services", service->service->name, "probe");
    if (fleet->lists_probes) {
        json_array_append_new(site.path, json_integer((json_int_t)index));
    }
    site.json = path_find(offers->scenario->json, site.path);
    char *title =
        memory_format("%s: %s probe", service->title, spec->restarts ? "liveness" : "readiness");
    site.title = title;
    if (spec->job.pool) {
        offer_value(offers, &site, CHANGE_SETTING, "a probe that does not queue with the traffic",
                    "on", json_string(service->service->name));
    }
    offer_sizes(offers, &site, CHANGE_SETTING, "a probe that waits longer", "timeout",
                UNIT_DURATION, spec->timeout_ns, LONGER);
    offer_sizes(offers, &site, CHANGE_SETTING, "a probe that bears more failures", "failures",
                UNIT_COUNT, spec->failures, FACTORS(2, 4, 10));
    offer_sizes(offers, &site, CHANGE_SETTING, "probing more often", "every", UNIT_DURATION,
                spec->every_ns, FACTORS(0.5, 0.2, 0.1));
    free(title);
    json_decref(site.path);
}

static void offer_scaling(Offers *offers, const Site *site, const FleetSpec *spec)
{
    const ServiceSpec *service = site->service;
    const ScalingRule *rule = &spec->autoscale.rule;
    if (rule->min < service->replicas) {
        offer_value(offers, site, CHANGE_SETTING, "never scaling in", "autoscale.min",
                    json_integer(smaller(service->replicas, rule->max)));
    }
    for (size_t i = 0; !service->scales_on && !site_get(site, "autoscale.request") &&
                       i < offers->scenario->resource_count;
         i++) {
        const ResourceSpec *pool = &offers->scenario->resources[i];
        if (pool->service == service && pool->type->pool) {
            offer_value(offers, site, CHANGE_SETTING, "scaling on busy threads", "autoscale.of",
                        json_string(pool->name));
        }
    }
    offer_sizes(offers, site, CHANGE_CAPACITY, "letting it scale further", "autoscale.max",
                UNIT_COUNT, rule->max, MORE);
    offer_sizes(offers, site, CHANGE_SETTING, "scaling less far", "autoscale.max", UNIT_COUNT,
                rule->max, FACTORS(0.75, 0.5, 0.25));
}

void fleet_offer_changes(Offers *offers, const Site *site)
{
    if (!site_is(site, "service")) {
        return;
    }
    const ServiceSpec *service = site->service;
    const FleetSpec *spec = service->settings;
    if (service->most_replicas > 1) {
        offer_balancing(offers, site, spec);
        offer_sizes(offers, site, CHANGE_SETTING, "noticing a dead replica sooner", "notice",
                    UNIT_DURATION, smaller(spec->notice_ns, 4 * BILLION), FACTORS(0.5, 0.25));
    }
    for (size_t i = 0; i < spec->probe_count; i++) {
        offer_for_probe(offers, site, spec, i);
    }
    if (service->scales) {
        offer_scaling(offers, site, spec);
    }
    if (spec->drain.ns < 30 * BILLION) {
        offer_value(offers, site, CHANGE_SETTING, "letting an old replica finish its work", "drain",
                    json_string("30s"));
    }
    offer_sizes(offers, site, CHANGE_CAPACITY, "more memory", "memory.tasks", UNIT_COUNT,
                spec->memory.tasks, MORE);
    size_t first = json_array_size(offers->list);
    offer_sizes(offers, site, CHANGE_CAPACITY, "more replicas", "replicas", UNIT_COUNT,
                service->replicas, FACTORS(1.25, 1.5, 2, 3));
    for (size_t i = first; service->scales && i < json_array_size(offers->list); i++) {
        json_t *change = json_array_get(offers->list, i);
        int64_t replicas = json_integer_value(
            json_object_get(json_array_get(json_object_get(change, "edits"), 0), "to"));
        change_also(change, site, "autoscale.min", json_integer(replicas));
        change_also(change, site, "autoscale.max",
                    json_integer(larger(replicas, spec->autoscale.rule.max)));
    }
}
