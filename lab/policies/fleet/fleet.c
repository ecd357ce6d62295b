/* A service: replicas behind a balancer. */
#include "policies/fleet/fleet.h"

static const void *read_fleet(Reader *reader, Node node, ServiceSpec *service)
{
    FleetSpec *spec = reader_allocate(reader, sizeof *spec);
    read_balancer(reader, node, spec);
    read_life(reader, node, service, spec);
    Node probe = node_option(reader, node, "probe");
    if (probe.json) {
        read_probes(reader, probe, service, spec);
    }
    if (service->scales) {
        read_autoscaler(reader, node_key(reader, node, "autoscale"), service, spec);
    }
    return spec;
}

static void init(Engine *engine, Service *service)
{
    Fleet *fleet = (Fleet *)service;
    fleet->spec = service->spec->settings;
    fleet->key = hash_text(service->spec->path);
    fleet->clearance_round = 1;
    fleet->wanted = service->spec->replicas;
    while (fleet->added < fleet->wanted) {
        member_begin_ready(engine, fleet);
    }
}

static void start(Engine *engine)
{
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        probes_start(engine, (Fleet *)engine->services[i]);
        autoscaler_start(engine, (Fleet *)engine->services[i]);
    }
    fleet_injections_start(engine);
}

static const ServiceType FLEET = {
    KEYS(ABOUT_KEY, {"replicas", "positiveCount|null"}, {"cores", "cores|'shared|null"},
         {"cost", "positiveNumber|null"}, {"resources", "resources|null"},
         {"balance", "'round_robin|'random|'least_requests|'two_choices|'by_key|null"},
         {"notice", "plainDuration|null"}, {"slow_start", "plainDuration|null"},
         {"eject", "null", .members = EJECT_KEYS}, {"probe", "probe|probes|null"},
         {"startup", "null", .members = STARTUP_KEYS}, {"warmup", "null", .members = WARMUP_KEYS},
         {"drain", "plainDuration|null"}, {"memory", "null", .members = MEMORY_KEYS},
         {"autoscale", "null", .members = AUTOSCALE_KEYS}),
    read_fleet,
    advise_probes,
    sizeof(Fleet),
    sizeof(Member),
    init,
    start,
    balancer_pick,
    balancer_sent,
    member_note_tasks,
    fleet_keeps_run_alive,
    fleet_offer_faults,
};

const Policy FLEET_POLICY = {.service = &FLEET, .offer_changes = fleet_offer_changes};
