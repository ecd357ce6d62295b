/* A replica's states: added, starting, ready, down, draining and gone. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_ADDED = {NAME("added")};
static const EventType EVENT_STARTED_UP = {NAME("started_up"), .words = {FIELD("result")}};
static const EventType EVENT_CRASHED = {NAME("crashed")};
static const EventType EVENT_RESTARTED = {NAME("restarted")};
static const EventType EVENT_REMOVED = {NAME("removed")};
static const EventType EVENT_GONE = {NAME("gone")};

/* The kubelet forgets a container's restarts once it has been up for so long. */
static const int64_t FORGIVEN_NS = 600 * BILLION;

const Key DOUBLING_KEYS[] = {{"base", "plainDuration|null"}, {"cap", "plainDuration|null"}, {NULL}};
const Key STARTUP_KEYS[] = {{"task", "name", REQUIRED},
                            {"again_after", "plainDuration|null", .members = DOUBLING_KEYS},
                            {NULL}};
const Key WARMUP_KEYS[] = {
    {"slow", "plainNumber", REQUIRED}, {"for", "plainDuration", REQUIRED}, {NULL}};
const Key MEMORY_KEYS[] = {{"tasks", "positiveCount", REQUIRED},
                           {"restart", "plainDuration|null", .members = DOUBLING_KEYS},
                           {NULL}};

RestartSpec read_restart(Reader *reader, Node node)
{
    RestartSpec spec = {.place = place_of(node)};
    if (!json_is_object(node.json)) {
        spec.after_ns = read_plain(reader, node, UNIT_DURATION, 10 * BILLION);
        return spec;
    }
    read_members(reader, node, DOUBLING_KEYS);
    spec.after_ns =
        read_positive(reader, node_option(reader, node, "base"), UNIT_DURATION, 10 * BILLION);
    spec.cap_ns =
        read_positive(reader, node_option(reader, node, "cap"), UNIT_DURATION, 300 * BILLION);
    if (spec.cap_ns < spec.after_ns) {
        reader_refuse(reader, node, "\"cap\" must be at least \"base\"");
    }
    return spec;
}

static void read_startup(Reader *reader, Node node, const ServiceSpec *service, FleetSpec *spec)
{
    read_members(reader, node, STARTUP_KEYS);
    Node task = node_required(reader, node, "task");
    Node again_after = node_option(reader, node, "again_after");
    spec->startup.job = (ReplicaJobSpec){read_kind_name(reader, task), NULL, place_of(node)};
    note_submit(reader, task, spec->startup.job.kind, (Target){.service = service});
    spec->startup.restart = read_restart(reader, again_after);
    if (spec->startup.restart.after_ns == 0) {
        reader_refuse(reader, again_after, "must be above 0");
    }
}

static void read_warmup(Reader *reader, Node node, ServiceSpec *service)
{
    read_members(reader, node, WARMUP_KEYS);
    Node slow = node_required(reader, node, "slow");
    service->warmup_slow = read_plain(reader, slow, UNIT_NUMBER, 0);
    service->warmup_ns =
        read_positive(reader, node_required(reader, node, "for"), UNIT_DURATION, 0);
    if (service->warmup_slow < BILLION) {
        reader_refuse(reader, slow, "must be at least 1");
    }
}

void read_life(Reader *reader, Node node, ServiceSpec *service, FleetSpec *spec)
{
    Node startup = node_option(reader, node, "startup");
    Node warmup = node_option(reader, node, "warmup");
    Node drain = node_option(reader, node, "drain");
    Node memory = node_option(reader, node, "memory");
    if (startup.json) {
        read_startup(reader, startup, service, spec);
    }
    if (warmup.json) {
        read_warmup(reader, warmup, service);
    }
    spec->drain.ns = read_plain(reader, drain, UNIT_DURATION, 30 * BILLION);
    spec->drain.place = place_of(drain);
    spec->memory.tasks = ENDLESS;
    if (memory.json) {
        read_members(reader, memory, MEMORY_KEYS);
        spec->memory.tasks =
            read_positive(reader, node_required(reader, memory, "tasks"), UNIT_COUNT, 0);
        spec->memory.place = place_of(memory);
        spec->memory.restart = read_restart(reader, node_option(reader, memory, "restart"));
    }
}

static void count_in_generation(Member *member, int64_t sign)
{
    if (member->generation) {
        member->generation->ready += sign * (member->replica.state == REPLICA_READY);
        member->generation->serving += sign * replica_is_serving(&member->replica);
    }
}

void member_change(Engine *engine, Member *member, ReplicaState state, bool unready)
{
    if (!replica_is_serving(&member->replica)) {
        member->serving_since_ns = engine->now_ns;
    }
    balancer_note_state(engine, member, state);
    count_in_generation(member, -1);
    account_replica(engine, &member->replica, state, unready);
    count_in_generation(member, 1);
    /* A balancer does not know that a ready replica has crashed. */
    if (state != REPLICA_DOWN) {
        member->withheld = state != REPLICA_READY;
    }
    balancer_update(engine, member);
}

static void log_member(Engine *engine, const EventType *type, const Member *member)
{
    engine_log(engine, (Event){type, .replica = &member->replica});
}

static void log_timer(Engine *engine, const Step *place, const Member *member)
{
    engine_log(engine, (Event){&EVENT_TIMER, .step = place, .replica = &member->replica});
}

static void turn_ready(Engine *engine, Member *member)
{
    member->replica.warm_from_ns = engine->now_ns + member->replica.service->spec->warmup_ns;
    member_change(engine, member, REPLICA_READY, member->replica.unready);
}

static void judge_startup(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, startup.verdict);
    bool passed = member->startup.task->outcome == OUTCOME_COMPLETED;
    engine_log(engine, (Event){&EVENT_STARTED_UP, .replica = &member->replica,
                               .words = {passed ? "passed" : "failed"}});
    replica_job_forget(engine, &member->startup);
    if (passed) {
        turn_ready(engine, member);
        fleet_reconcile(engine, member->fleet);
    } else {
        member_crash_and_restart(engine, member, &member->fleet->spec->startup.restart);
    }
}

static void begin_to_start(Engine *engine, Member *member)
{
    Fleet *fleet = member->fleet;
    const ReplicaJobSpec *startup = &fleet->spec->startup.job;
    member->started_ns = member->replica.up_since_ns = engine->now_ns;
    if (!startup->kind) {
        turn_ready(engine, member);
        return;
    }
    member_change(engine, member, REPLICA_STARTING, member->replica.unready);
    if (load_is_due(engine, fleet)) {
        member->startup.verdict = (Timer){judge_startup};
        replica_job_send(engine, member, &member->startup, startup, fleet->startups++, ENDLESS);
    }
}

static Member *take_lowest_number(Engine *engine, Fleet *fleet)
{
    int64_t used = (int64_t)fleet->service.replica_count;
    while (fleet->lowest_gone < used &&
           member_at(fleet, fleet->lowest_gone)->replica.state != REPLICA_GONE) {
        fleet->lowest_gone++;
    }
    Member *member = fleet->lowest_gone < used
                         ? member_at(fleet, fleet->lowest_gone)
                         : (Member *)service_take_next_number(engine, &fleet->service);
    fleet->span = larger(fleet->span, ++fleet->lowest_gone);
    *member = (Member){member->replica, fleet, &fleet->new, .serial = fleet->added++};
    list_append(&fleet->new.members, &member->generation_link);
    return member;
}

void member_begin_ready(Engine *engine, Fleet *fleet)
{
    Member *member = take_lowest_number(engine, fleet);
    member->replica.state = REPLICA_READY; /* as the census begins */
    member->started_ns = -1;
    count_in_generation(member, 1);
    balancer_update(engine, member);
}

void member_add(Engine *engine, Fleet *fleet)
{
    Member *member = take_lowest_number(engine, fleet);
    cores_catch_up(engine, &member->replica);
    member->replica.cores.quota.used_ns = 0;
    member->replica.additions++;
    log_member(engine, &EVENT_ADDED, member);
    begin_to_start(engine, member);
}

static void forget_jobs(Engine *engine, Member *member)
{
    probes_forget(engine, member);
    replica_job_forget(engine, &member->startup);
}

static void tear_down(Engine *engine, Member *member)
{
    member->replica.warm_from_ns = 0;
    timer_stop(engine, &member->out_of_memory);
    replica_tear_down(engine, &member->replica);
}

static void go(Engine *engine, Member *member)
{
    Fleet *fleet = member->fleet;
    log_member(engine, &EVENT_GONE, member);
    member_change(engine, member, REPLICA_GONE, false);
    timer_stop(engine, &member->restart);
    timer_stop(engine, &member->drain);
    tear_down(engine, member);
    fleet->lowest_gone = smaller(fleet->lowest_gone, member->replica.index);
    while (fleet->span > 0 && member_at(fleet, fleet->span - 1)->replica.state == REPLICA_GONE) {
        fleet->span--;
    }
}

void member_hold_down(Engine *engine, Member *member)
{
    if (member->holds++ > 0) {
        return;
    }
    log_member(engine, &EVENT_CRASHED, member);
    member->fleet->service.tally->crashes++;
    if (member->generation) {
        member_change(engine, member, REPLICA_DOWN, member->replica.unready);
    }
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        clearances_end((Fleet *)engine->services[i]);
    }
    forget_jobs(engine, member);
    tear_down(engine, member);
    if (!member->generation) {
        go(engine, member);
    }
}

void member_let_go(Engine *engine, Member *member)
{
    INVARIANT(member->holds > 0 && member->replica.state == REPLICA_DOWN);
    if (--member->holds == 0) {
        log_member(engine, &EVENT_RESTARTED, member);
        begin_to_start(engine, member);
    }
}

static void restart(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, restart);
    log_timer(engine, &member->restarted_by->place, member);
    member_let_go(engine, member);
    fleet_reconcile(engine, member->fleet);
}

static int64_t next_pause_ns(const Engine *engine, Member *member, const RestartSpec *spec)
{
    if (!spec->cap_ns) {
        return spec->after_ns;
    }
    int64_t earlier =
        engine->now_ns - member->replica.up_since_ns >= FORGIVEN_NS ? 0 : member->doublings;
    member->doublings = earlier + 1;
    return earlier
               ? smaller(spec->cap_ns, clamp_wide((Wide)spec->after_ns << smaller(earlier - 1, 62)))
               : 0;
}

void member_crash_and_restart(Engine *engine, Member *member, const RestartSpec *spec)
{
    member_hold_down(engine, member);
    if (member->generation) {
        member->restarted_by = spec;
        member->restart = (Timer){restart, .is_background = true};
        timer_set(engine, &member->restart,
                  engine_deadline(engine, next_pause_ns(engine, member, spec)));
    }
}

static void end_drain(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, drain);
    if (member->replica.residents.first) {
        log_timer(engine, &member->fleet->spec->drain.place, member);
        member_hold_down(engine, member);
    } else {
        go(engine, member);
    }
}

void member_remove(Engine *engine, Member *member)
{
    log_member(engine, &EVENT_REMOVED, member);
    count_in_generation(member, -1);
    list_remove(&member->generation->members, &member->generation_link);
    member->generation = NULL;
    member->fleet->service.tally->old_replicas = member->fleet->old.members.length;
    member_change(engine, member, REPLICA_DRAINING, false);
    balancer_forget(member);
    forget_jobs(engine, member);
    if (!member->replica.residents.first) {
        go(engine, member);
        return;
    }
    member->drain = (Timer){end_drain};
    timer_set(engine, &member->drain, engine_deadline(engine, member->fleet->spec->drain.ns));
}

static void run_out_of_memory(Engine *engine, Timer *timer)
{
    Member *member = OWNER(timer, Member, out_of_memory);
    log_timer(engine, &member->fleet->spec->memory.place, member);
    member_crash_and_restart(engine, member, &member->fleet->spec->memory.restart);
}

void member_note_tasks(Engine *engine, Replica *replica, int change)
{
    Member *member = (Member *)replica;
    if (replica->state == REPLICA_DRAINING && !replica->residents.first) {
        timer_wake(engine, &member->drain);
    } else if (replica->residents.length > member->fleet->spec->memory.tasks && change > 0 &&
               replica->state != REPLICA_DOWN && !member->out_of_memory.thread) {
        member->out_of_memory = (Timer){run_out_of_memory};
        timer_wake(engine, &member->out_of_memory);
    }
}
