/* A service: replicas behind a balancer. */
#include "policies/fleet/fleet.h"

#include <math.h>
#include <stdlib.h>

static const void *read_fleet(Reader *reader, Node node, const ServiceSpec *service)
{
    FleetSpec *spec = reader_allocate(reader, sizeof *spec);
    read_balancer(reader, node, spec);
    Node probe = node_option(reader, node, "probe");
    if (probe.json) {
        read_probe(reader, probe, service, spec);
    }
    return spec;
}

static void advise(Advisor *advisor, const ServiceSpec *service)
{
    const FleetSpec *spec = service->settings;
    if (!spec->probe.restarts) {
        return;
    }
    const Scenario *scenario = advisor->scenario;
    Advisor probing = *advisor;
    probing.loaded = memory_allocate(scenario->resource_count, sizeof(bool));
    advice_walk_task(&probing, spec->probe.kind,
                     (Setting){spec->probe.pool, service, .threads = 1, .surge = 1, .attempts = 1});
    advisor->fuel = probing.fuel;
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *shared = &scenario->resources[i];
        if (probing.loaded[i] && advisor->loaded[i] && isfinite(advice_capacity(shared))) {
            advice_warn(
                advisor,
                "%s: this liveness probe queues with the traffic on \"%s\", so overload restarts healthy replicas; keep it apart",
                spec->probe.place.path, shared->name);
        }
    }
    free(probing.loaded);
}

static void init(Engine *engine, Service *service)
{
    Fleet *fleet = (Fleet *)service;
    size_t count = (size_t)service->spec->replicas;
    fleet->spec = service->spec->settings;
    fleet->key = hash_text(service->spec->path);
    fleet->members = arena_allocate(&engine->arena, count, sizeof(Member));
    fleet->in = arena_allocate(&engine->arena, count, sizeof(Member *));
    fleet->in_count = count;
    fleet->clearance_round = 1;
    for (size_t i = 0; i < count; i++) {
        fleet->members[i] = (Member){fleet, &service->replicas[i], .in_slot = i};
        fleet->in[i] = &fleet->members[i];
    }
}

static void start(Engine *engine)
{
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        probes_start(engine, (Fleet *)engine->services[i]);
    }
    crashes_start(engine);
}

static const ServiceType FLEET = {
    KEYS(ABOUT_KEY, {"replicas", "positiveCount|null"}, {"cores", "positiveCount|null"},
         {"resources", "resources|null"},
         {"balance", "'round_robin|'random|'least_requests|'two_choices|null"},
         {"eject", "null", .members = EJECT_KEYS}, {"probe", "null", .members = PROBE_KEYS}),
    read_fleet,
    advise,
    sizeof(Fleet),
    init,
    start,
    balancer_pick,
    balancer_sent,
    fleet_keeps_run_alive,
};

const Policy FLEET_POLICY = {.service = &FLEET};
