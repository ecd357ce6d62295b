/* Liveness and readiness probes. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_PROBE = {NAME("submitted"), .words = {FIELD("kind")}};
static const EventType EVENT_PROBED = {NAME("probed"), .words = {FIELD("result")}};
static const EventType EVENT_UNREADY = {NAME("unready")};
static const EventType EVENT_READY = {NAME("ready")};

const Key PROBE_KEYS[] = {
    {"task", "name", REQUIRED},
    {"on", "name|null"},
    {"every", "plainDuration|null"},
    {"timeout", "plainDuration|null"},
    {"failures", "positiveCount|null"},
    {"restart", "plainDuration|null"},
    {NULL},
};

typedef struct {
    Attachment attachment;
    const Task *task;
    Member *member;
} Probing;

void read_probe(Reader *reader, Node node, const ServiceSpec *service, FleetSpec *spec)
{
    read_members(reader, node, PROBE_KEYS);
    Node on = node_option(reader, node, "on");
    Node restart = node_option(reader, node, "restart");
    Target target = on.json ? read_target(reader, node) : (Target){.service = service};
    if (target.service != service) {
        reader_refuse(reader, on,
                      "a probe runs in its own service, so this must be a pool of \"%s\"",
                      service->name);
    }
    spec->probe.kind = read_kind_name(reader, node_required(reader, node, "task"));
    note_submit(reader, on, spec->probe.kind, target);
    spec->probe.pool = target.pool;
    spec->probe.every_ns =
        read_positive(reader, node_option(reader, node, "every"), UNIT_DURATION, 10 * BILLION);
    spec->probe.timeout_ns =
        read_positive(reader, node_option(reader, node, "timeout"), UNIT_DURATION, BILLION);
    spec->probe.failures =
        read_positive(reader, node_option(reader, node, "failures"), UNIT_COUNT, 3);
    spec->probe.restarts = restart.json != NULL;
    spec->probe.restart_ns = read_plain(reader, restart, UNIT_DURATION, 0);
    spec->probe.place = (Step){.path = node.path, .key = hash_text(node.path)};
    spec->probe.restart_place = (Step){.path = restart.path};
}

void probe_forget(Engine *engine, Member *member)
{
    Task *probe = member->probe;
    member->probe = NULL;
    timer_stop(engine, &member->verdict);
    if (probe) {
        task_release(engine, probe);
    }
}

static void log_verdict(Engine *engine, const Member *member, bool passed)
{
    engine_log(engine, (Event){&EVENT_PROBED, .replica = member->replica,
                               .words = {passed ? "passed" : "failed"}});
}

static void set_unready(Engine *engine, Member *member, bool unready)
{
    if (member->unready != unready) {
        engine_log(engine,
                   (Event){unready ? &EVENT_UNREADY : &EVENT_READY, .replica = member->replica});
        balancer_update(member, member->ejected, unready);
    }
}

static void restart(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, restart);
    engine_log(engine, (Event){&EVENT_TIMER, .step = &member->fleet->spec->probe.restart_place,
                               .replica = member->replica});
    crash_let_go(engine, member);
}

static void count_failure(Engine *engine, Member *member)
{
    const FleetSpec *spec = member->fleet->spec;
    if (++member->failed_probes < spec->probe.failures) {
        return;
    }
    if (!spec->probe.restarts) {
        set_unready(engine, member, true);
        return;
    }
    crash_hold(engine, member);
    member->restart = (Timer){restart, .is_background = true};
    timer_set(engine, &member->restart, engine_deadline(engine, spec->probe.restart_ns));
}

static void give_verdict(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, verdict);
    Task *probe = member->probe;
    bool passed = probe->outcome == OUTCOME_COMPLETED;
    bool at_work = probe->started && probe->outcome == OUTCOME_NONE;
    log_verdict(engine, member, passed);
    member->probe = NULL;
    task_time_out(engine, probe);
    if (at_work && !(probe->pool && probe->pool->type->never_interrupts)) {
        task_signal(engine, probe);
    }
    task_release(engine, probe);
    if (!passed) {
        count_failure(engine, member);
        return;
    }
    member->failed_probes = 0;
    clearance_note_pass(member);
    set_unready(engine, member, false);
}

/* The verdict takes a turn of its own, since it may crash the replica whose thread is running. */
static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Probing *probing = (Probing *)attachment;
    if (probing->member->probe == probing->task) {
        timer_wake(engine, &probing->member->verdict);
    }
}

static void send_probe(Engine *engine, Member *member, bool at_rest)
{
    static const AttachmentType PROBING = {sizeof(Probing), .concluded = note_outcome};
    Fleet *fleet = member->fleet;
    const FleetSpec *spec = fleet->spec;
    Placement placement = {(Pool *)resource_seen_from(engine, member->replica, spec->probe.pool),
                           member->replica};
    Task *task = placement_create_task(engine, spec->probe.kind, placement);
    engine_log(engine,
               (Event){&EVENT_PROBE, task, &spec->probe.place, pool_resource(placement.pool),
                       .replica = placement.replica, .words = {task->kind->name}});
    task->ordinal = fleet->probes_sent++;
    task->key = hash_mix(hash_mix(spec->probe.place.key, (uint64_t)engine->settings.seed),
                         (uint64_t)task->ordinal);
    account_submitted(engine, task);
    placement_move_in(engine, task, placement);
    Probing *probing = task_attach(engine, task, &PROBING);
    *probing = (Probing){probing->attachment, task, member};
    task->references++;
    member->probe = task;
    member->probed_at_rest = at_rest;
    member->verdict = (Timer){give_verdict};
    timer_set(engine, &member->verdict, engine_deadline(engine, spec->probe.timeout_ns));
    pool_offer(engine, task, NULL);
}

static void tick(Engine *engine, Timer *timer)
{
    Fleet *fleet = OWNER(timer, Fleet, tick);
    engine_log(engine, (Event){&EVENT_TIMER, .step = &fleet->spec->probe.place,
                               .service = &fleet->service});
    bool due = load_is_due(engine);
    if (due) {
        clearances_end(fleet);
    }
    for (Member *member = fleet->members; member < fleet->members + fleet->service.spec->replicas;
         member++) {
        bool up = member->replica->holds == 0;
        if (up && !member->probe && (due || replica_is_suspect(member))) {
            send_probe(engine, member, !due);
        } else if (!up && due && !fleet->spec->probe.restarts) {
            log_verdict(engine, member, false);
            count_failure(engine, member);
        }
    }
    timer_set(engine, timer, engine_deadline(engine, fleet->spec->probe.every_ns));
}

void probes_start(Engine *engine, Fleet *fleet)
{
    if (fleet->spec->probe.kind) {
        fleet->tick = (Timer){tick, .is_background = true};
        timer_set(engine, &fleet->tick, fleet->spec->probe.every_ns);
    }
}
