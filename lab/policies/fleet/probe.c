/* Liveness and readiness probes. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_PROBED = {NAME("probed"), .words = {FIELD("result")}};
static const EventType EVENT_UNREADY = {NAME("unready")};
static const EventType EVENT_READY = {NAME("ready")};

const Key PROBE_KEYS[] = {
    {"task", "name", REQUIRED},
    {"on", "name|null"},
    {"every", "plainDuration|null"},
    {"timeout", "plainDuration|null"},
    {"failures", "positiveCount|null"},
    {"passes", "positiveCount|null"},
    {"restart", "plainDuration|null", .members = DOUBLING_KEYS},
    {NULL},
};

static void read_probe(Reader *reader, Node node, const ServiceSpec *service, ProbeSpec *spec)
{
    read_members(reader, node, PROBE_KEYS);
    Node on = node_option(reader, node, "on");
    Node restart = node_option(reader, node, "restart");
    Node passes = node_option(reader, node, "passes");
    Target target = on.json ? read_target(reader, node) : (Target){.service = service};
    if (target.service != service) {
        reader_refuse(reader, on,
                      "a probe runs in its own service, so this must be a pool of \"%s\"",
                      service->name);
    }
    if (restart.json && passes.json) {
        reader_refuse(reader, passes,
                      "applies only to a readiness probe, which has no \"restart\"");
    }
    spec->job = (ReplicaJobSpec){read_kind_name(reader, node_required(reader, node, "task")),
                                 target.pool, place_of(node)};
    note_submit(reader, on, spec->job.kind, target);
    spec->every_ns =
        read_positive(reader, node_option(reader, node, "every"), UNIT_DURATION, 10 * BILLION);
    spec->timeout_ns =
        read_positive(reader, node_option(reader, node, "timeout"), UNIT_DURATION, BILLION);
    spec->failures = read_positive(reader, node_option(reader, node, "failures"), UNIT_COUNT, 3);
    spec->passes = read_positive(reader, passes, UNIT_COUNT, 1);
    spec->restarts = restart.json != NULL;
    spec->restart = read_restart(reader, restart);
}

void read_probes(Reader *reader, Node node, const ServiceSpec *service, FleetSpec *spec)
{
    spec->lists_probes = json_is_array(node.json);
    spec->probe_count = spec->lists_probes ? read_array(reader, node, 0) : 1;
    bool fits = 1 <= spec->probe_count && spec->probe_count <= MOST_PROBES;
    for (size_t i = 0; fits && i < spec->probe_count; i++) {
        read_probe(reader, spec->lists_probes ? node_item(reader, node, i) : node, service,
                   &spec->probes[i]);
        spec->has_liveness_probe |= spec->probes[i].restarts;
        fits = i == 0 || spec->probes[i].restarts != spec->probes[0].restarts;
    }
    if (!fits) {
        reader_refuse(
            reader, node,
            "give one probe, or two: a liveness probe with \"restart\", and a readiness probe without");
    }
}

static void advise_liveness(Advisor *advisor, const ServiceSpec *service,
                            const ReplicaJobSpec *probe)
{
    const Scenario *scenario = advisor->scenario;
    Advisor probing = *advisor;
    probing.loaded = memory_allocate(scenario->resource_count, sizeof(bool));
    advice_walk_task(&probing, probe->kind,
                     (Setting){probe->pool, service, .threads = 1, .surge = 1, .attempts = 1});
    advisor->fuel = probing.fuel;
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *shared = &scenario->resources[i];
        if (probing.loaded[i] && advisor->loaded[i] && isfinite(advice_capacity(shared))) {
            advice_warn(
                advisor,
                "%s: this liveness probe queues with the traffic on \"%s\", so overload restarts healthy replicas; keep it apart",
                probe->place.path, shared->name);
        }
    }
    free(probing.loaded);
}

void advise_probes(Advisor *advisor, const ServiceSpec *service)
{
    const FleetSpec *spec = service->settings;
    for (size_t i = 0; i < spec->probe_count; i++) {
        if (spec->probes[i].restarts) {
            advise_liveness(advisor, service, &spec->probes[i].job);
        }
    }
}

void probes_forget(Engine *engine, Member *member)
{
    for (Probing *probing = member->probes; probing < member->probes + MOST_PROBES; probing++) {
        replica_job_forget(engine, &probing->job);
        probing->failures = probing->passes = 0;
    }
}

static void log_verdict(Engine *engine, const Probing *probing, bool passed)
{
    bool names_probe = probing->member->fleet->spec->lists_probes;
    engine_log(engine,
               (Event){&EVENT_PROBED, .step = names_probe ? &probing->spec->job.place : NULL,
                       .replica = &probing->member->replica,
                       .words = {passed ? "passed" : "failed"}});
}

static void count_failure(Engine *engine, Probing *probing)
{
    Member *member = probing->member;
    probing->passes = 0;
    if (++probing->failures < probing->spec->failures) {
        return;
    }
    if (probing->spec->restarts) {
        member_crash_and_restart(engine, member, &probing->spec->restart);
    } else if (!member->replica.unready) {
        engine_log(engine, (Event){&EVENT_UNREADY, .replica = &member->replica});
        member->fleet->service.tally->unready++;
        member_change(engine, member, member->replica.state, true);
    }
}

static void count_pass(Engine *engine, Probing *probing)
{
    Member *member = probing->member;
    probing->failures = 0;
    if (probing->spec->restarts) {
        clearance_note_pass(probing);
    } else if (++probing->passes >= probing->spec->passes && member->replica.unready) {
        engine_log(engine, (Event){&EVENT_READY, .replica = &member->replica});
        member_change(engine, member, member->replica.state, false);
        fleet_reconcile(engine, member->fleet);
    }
}

static void give_verdict(Engine *engine, Timer *timer)
{
    Probing *probing = OWNER(timer, Probing, job.verdict);
    Task *probe = probing->job.task;
    bool passed = probe->outcome == OUTCOME_COMPLETED;
    bool at_work = probe->started && probe->outcome == OUTCOME_NONE;
    log_verdict(engine, probing, passed);
    probing->job.task = NULL;
    task_time_out(engine, probe);
    if (at_work && !(probe->pool && probe->pool->type->never_interrupts)) {
        task_signal(engine, probe);
    }
    task_release(engine, probe);
    (passed ? count_pass : count_failure)(engine, probing);
}

static void probe_member(Engine *engine, Prober *prober, Probing *probing, bool due)
{
    Member *member = probing->member;
    const ProbeSpec *spec = probing->spec;
    if (member->replica.state == REPLICA_DOWN) {
        if (due && !spec->restarts) {
            log_verdict(engine, probing, false);
            count_failure(engine, probing);
        }
    } else if (!probing->job.task && (due || (spec->restarts && replica_is_suspect(member)))) {
        probing->sent_at_rest = !due;
        probing->job.verdict = (Timer){give_verdict};
        replica_job_send(engine, member, &probing->job, &spec->job, prober->sent++,
                         spec->timeout_ns);
    }
}

static void tick(Engine *engine, Timer *timer)
{
    Prober *prober = OWNER(timer, Prober, tick);
    Fleet *fleet = prober->fleet;
    ptrdiff_t which = prober - fleet->probers;
    const ProbeSpec *spec = &fleet->spec->probes[which];
    engine_log(engine, (Event){&EVENT_TIMER, .step = &spec->job.place, .service = &fleet->service});
    bool due = load_is_due(engine, fleet);
    if (due && spec->restarts) {
        clearances_end(fleet);
    }
    for (int64_t i = 0; i < fleet->span; i++) {
        Member *member = member_at(fleet, i);
        member->probes[which].member = member;
        member->probes[which].spec = spec;
        if (!member->withheld) {
            probe_member(engine, prober, &member->probes[which], due);
        }
    }
    timer_set(engine, timer, engine_deadline(engine, spec->every_ns));
}

void probes_start(Engine *engine, Fleet *fleet)
{
    for (size_t i = 0; i < fleet->spec->probe_count; i++) {
        fleet->probers[i] = (Prober){{tick, .is_background = true}, fleet};
        timer_set(engine, &fleet->probers[i].tick, fleet->spec->probes[i].every_ns);
    }
}
