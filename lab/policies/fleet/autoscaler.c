/* Sampling a service's usage, and acting on what `scaling` decides. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_SCALED = {NAME("scaled"), {FIELD("value")}};

/* For so long after its start, a member counts only if it has served for the whole period. */
static const int64_t INITIALIZATION_NS = 300 * BILLION;

const Key AUTOSCALE_KEYS[] = {
    {"min", "positiveCount|null"},
    {"max", "positiveCount", REQUIRED},
    {"target", "plainNumber", REQUIRED},
    {"request", "coreAmount|null"},
    {"of", "name|null"},
    {"every", "plainDuration|null"},
    {"down_after", "plainDuration|null"},
    {NULL},
};

static bool has_size(const ResourceType *type)
{
    return type->scaling_size != NULL;
}

static int64_t read_request(Reader *reader, Node node, ServiceSpec *service)
{
    Node of = node_option(reader, node, "of");
    Node request = node_option(reader, node, "request");
    if (!of.json) {
        if (service->shares_cores) {
            reader_refuse(
                reader, node,
                "a service on shared cores has no use of its own to scale on; give \"of\"");
        }
        if (!request.json && !cores_are_limited(&service->cores)) {
            reader_refuse(
                reader, node,
                "the target is a share of something: give the service \"cores\", or give \"request\" or \"of\" here");
        }
        return service->billed = read_core_amount(reader, request, service->cores.size);
    }
    if (request.json) {
        reader_refuse(reader, node, "give only one of \"request\" and \"of\"");
    }
    service->scales_on = find_resource_like(reader, of, has_size, "executor or semaphore");
    if (service->scales_on->service != service) {
        reader_refuse(reader, of, "must be a resource of \"%s\" itself", service->name);
    }
    if (service->scales_on->is_per_key) {
        reader_refuse(reader, of, "one that is per key has no size in all");
    }
    int64_t size = service->scales_on->type->scaling_size(service->scales_on);
    if (size < 1 || size > BILLION) {
        reader_refuse(reader, of, "its size must be from 1 to 1000000000");
    }
    return size;
}

void read_autoscaler(Reader *reader, Node node, ServiceSpec *service, FleetSpec *spec)
{
    read_members(reader, node, AUTOSCALE_KEYS);
    ScalingRule *rule = &spec->autoscale.rule;
    rule->max = read_between(reader, node_required(reader, node, "max"), 1, MOST_REPLICAS, 1);
    rule->min = read_between(reader, node_option(reader, node, "min"), 1, rule->max, 1);
    rule->target_percent =
        (double)read_positive(reader, node_required(reader, node, "target"), UNIT_NUMBER, 0) / 1e7;
    rule->down_after_ns =
        read_plain(reader, node_option(reader, node, "down_after"), UNIT_DURATION, 300 * BILLION);
    spec->autoscale.every_ns =
        read_positive(reader, node_option(reader, node, "every"), UNIT_DURATION, 15 * BILLION);
    spec->autoscale.request = read_request(reader, node, service);
    spec->autoscale.place = place_of(node);
}

static bool is_good(const Member *member, int64_t began_ns, int64_t now_ns)
{
    bool is_young = member->started_ns >= 0 && now_ns - member->started_ns < INITIALIZATION_NS;
    bool has_served = !member->replica.unready && member->serving_since_ns <= began_ns;
    return member->replica.state == REPLICA_READY && member->started_ns < began_ns &&
           (!is_young || has_served);
}

static Sample take_sample(Engine *engine, Fleet *fleet)
{
    Sample sample = {0};
    Wide usage = 0;
    for (int64_t i = 0; i < fleet->span; i++) {
        Member *member = member_at(fleet, i);
        cores_catch_up(engine, &member->replica);
        Wide own = meter_take(&member->replica.usage, engine->now_ns);
        if (!member->generation) {
            continue;
        }
        if (member->replica.state == REPLICA_DOWN) {
            sample.missing++;
        } else if (is_good(member, fleet->period_began_ns, engine->now_ns)) {
            sample.good++;
            usage += own;
        } else {
            sample.unready++;
        }
    }
    Wide period_ns = (Wide)(engine->now_ns - fleet->period_began_ns);
    fleet->period_began_ns = engine->now_ns;
    if (period_ns == 0) {
        return (Sample){0};
    }
    sample.percent = 100 * usage / ((Wide)fleet->spec->autoscale.request * period_ns);
    return sample;
}

static void scale(Engine *engine, Timer *timer)
{
    Fleet *fleet = OWNER(timer, Fleet, scaling);
    const FleetSpec *spec = fleet->spec;
    engine_log(engine,
               (Event){&EVENT_TIMER, .step = &spec->autoscale.place, .service = &fleet->service});
    int64_t wanted = scaling_decide(&spec->autoscale.rule, fleet->recommended_ns,
                                    take_sample(engine, fleet), fleet->wanted, engine->now_ns);
    if (wanted != fleet->wanted) {
        engine_log(engine, (Event){&EVENT_SCALED, .service = &fleet->service, .numbers = {wanted}});
        fleet->wanted = wanted;
        fleet_reconcile(engine, fleet);
    }
    timer_set(engine, timer, engine_deadline(engine, spec->autoscale.every_ns));
}

void autoscaler_start(Engine *engine, Fleet *fleet)
{
    if (fleet->service.spec->scales) {
        fleet->recommended_ns =
            scaling_remember_start(&engine->arena, &fleet->spec->autoscale.rule, fleet->wanted, 0);
        fleet->scaling = (Timer){scale, .is_background = true};
        timer_set(engine, &fleet->scaling, fleet->spec->autoscale.every_ns);
    }
}
