/* Making children. */
#include "policies/children/children.h"

static const EventType EVENT_FORKED = {NAME("submitted"), {FIELD("parent")}, {FIELD("kind")}};

enum {
    BEGIN,
    NEXT_CHILD,
    COST_PAID,
    BLOCKED,
};

typedef struct {
    int64_t done, count;
    Task *blocked;
} Forking;

static void read_fork(Reader *reader, Node node, Node head, Step *step)
{
    ForkSpec *spec = reader_allocate(reader, sizeof *spec);
    spec->kind = read_kind_name(reader, head);
    spec->group = read_group(reader, node_key(reader, node, "as"), true);
    step->settings = spec;
    read_on(reader, node, spec->kind, step);
    step->amount = read_value(reader, node_key(reader, node, "count"), UNIT_COUNT, 1);
}

static void read_call(Reader *reader, Node node, Node head, Step *step)
{
    read_fork(reader, node, head, step);
    JoinSpec join = read_join_options(reader, node);
    join.selection = (Selection){SELECT_NEWEST, ((const ForkSpec *)step->settings)->group, 1};
    step->next = derive_join(reader, step, join);
}

/* The place of a child that no balancer is asked about. */
static Placement placement_nearby(Engine *engine, const Task *task, const Step *step)
{
    if (step->resource || step->service) {
        return (Placement){(Pool *)resource_seen_from(engine, task->replica, step->resource),
                           step->service ? task->replica : NULL};
    }
    Pool *employer = thread_pool(task->thread);
    Pool *pool = employer && employer->type->keeps_forks ? employer : task->pool;
    return (Placement){pool && pool->type->keeps_forks ? pool : NULL, task->replica};
}

static bool is_balanced(const Task *task, const Step *step)
{
    return step->service && (!task->replica || task->replica->service->spec != step->service);
}

static void begin(Engine *engine, const Task *task, Frame *frame)
{
    const ForkSpec *spec = frame->step->settings;
    Forking *forking = STATE(frame, Forking);
    forking->done = 0;
    int64_t count = spec->plan ? spec->plan(frame->up, &forking->done)
                               : value_take(engine, task, &frame->step->amount);
    forking->count = forking->done + count;
}

static Task *submit_child(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    const ForkSpec *spec = step->settings;
    Forking *forking = STATE(frame, Forking);
    uint64_t number = (uint64_t)forking->done++;
    uint64_t key = hash_mix(hash_mix(frame->key, step->key), number);
    Placement placement = is_balanced(task, step)
                              ? placement_in_service(engine, step->service, step->resource, key,
                                                     task->root->request_key)
                              : placement_nearby(engine, task, step);
    Task *child = placement_create_task(engine, spec->kind, placement);
    engine_log(engine, (Event){&EVENT_FORKED, child, step, pool_resource(placement.pool),
                               .service = placement.balanced_by, .replica = placement.replica,
                               .numbers = {task->id}, .words = {child->kind->name}});
    child->root = task->root;
    child->root->references++;
    child->key = key;
    bool fans_out = spec->plan || forking->count != 1;
    child->subject =
        fans_out ? hash_mix(hash_mix(task->subject, step->key), number) : task->subject;
    child->ordinal = task->ordinal + task_family(task)->forks++;
    account_submitted(engine, child);
    family_adopt(task, child, spec->group);
    for (Attachment *attachment = task->attachments; attachment; attachment = attachment->older) {
        if (attachment->type->forked) {
            attachment->type->forked(engine, attachment, child);
        }
    }
    if (spec->prepare) {
        spec->prepare(engine, frame->up, child);
    }
    placement_move_in(engine, child, placement);
    return child;
}

static void withdraw_blocked(Engine *engine, Task *task)
{
    pool_turn_away(engine, STATE(task->frame, Forking)->blocked);
}

static const Wait FOR_ROOM = {"room", .interruptible = true, .interrupted = withdraw_blocked};

static Flow give_up(Engine *engine, Task *task, Task *child, Error error)
{
    family_drop(engine, child);
    return task_fail(task, error);
}

static Flow offer_child(Engine *engine, Task *task, Frame *frame, Task *child)
{
    const ForkSpec *spec = frame->step->settings;
    if (task_lateness(task) == OVERDUE_WITH_FORKS) {
        task_time_out(engine, child);
        return FLOW_ON;
    }
    switch (pool_offer(engine, child, task->thread)) {
    case OFFER_REJECTED:
        if (spec->keeps_rejected) {
            return FLOW_ON;
        }
        task->family->groups[child->group].next_index--; /* it never entered the group */
        return give_up(engine, task, child, ERROR_REJECTED);
    case OFFER_CALLER_RUNS:
        pool_run_on_caller(engine, child, task->thread);
        return FLOW_ON;
    case OFFER_BLOCKED:
        if (wait_check_interrupt(engine, task)) {
            pool_turn_away(engine, child);
            return give_up(engine, task, child, ERROR_INTERRUPTED);
        }
        frame->phase = BLOCKED;
        STATE(frame, Forking)->blocked = child;
        wait_log(engine, task, &FOR_ROOM, &child->pool->resource, ENDLESS);
        return wait_begin(engine, task->thread, &FOR_ROOM, NULL, ENDLESS);
    default:
        return FLOW_ON;
    }
}

static int64_t fork_cost_ns(Engine *engine, const Task *task, const Step *step)
{
    const Pool *employer = thread_pool(task->thread);
    bool pays = employer && employer->type->fork_cost_ns && !is_balanced(task, step) &&
                placement_nearby(engine, task, step).pool == employer;
    return pays ? employer->type->fork_cost_ns(employer) : 0;
}

static void abandon_fork(Engine *engine, Task *task, Frame *frame)
{
    Task *child = frame->phase == BLOCKED ? STATE(frame, Forking)->blocked : NULL;
    if (child && child->blocked && child->replica != task->replica) {
        pool_turn_away(engine, child);
    }
}

static Flow step_fork(Engine *engine, Task *task, Frame *frame)
{
    Forking *forking = STATE(frame, Forking);
    if (frame->phase == BEGIN) {
        begin(engine, task, frame);
    } else if (frame->phase == BLOCKED) {
        Wake wake = wait_result(task->thread);
        const ForkSpec *spec = frame->step->settings;
        if (wake == WAKE_INTERRUPTED || (wake == WAKE_REJECTED && !spec->keeps_rejected)) {
            return give_up(engine, task, forking->blocked,
                           wake == WAKE_REJECTED ? ERROR_REJECTED : ERROR_INTERRUPTED);
        }
    }
    if (forking->done == forking->count) {
        return FLOW_DONE;
    }
    int64_t cost_ns = frame->phase == COST_PAID ? 0 : fork_cost_ns(engine, task, frame->step);
    if (cost_ns > 0) {
        frame->phase = COST_PAID;
        return wait_for_work(engine, task, frame->step, cost_ns);
    }
    frame->phase = NEXT_CHILD;
    return offer_child(engine, task, frame, submit_child(engine, task, frame));
}

static double advise_fork(Advisor *advisor, const Step *step, const Setting *setting)
{
    const ForkSpec *spec = step->settings;
    const Step *join =
        spec->keeps_rejected ? NULL : join_after(advisor, step, spec->group, setting);
    double count = spec->plan ? 1 : advice_mean(&step->amount);
    if (count == 0) {
        return 0;
    }
    if (step->resource && step->resource->type->advise_fork) {
        step->resource->type->advise_fork(advisor, step, join, count, setting);
    }
    Setting inner = *setting;
    inner.pool = step->resource;
    inner.service = step->resource || step->service ? step->service : setting->service;
    const Step *canceller = canceller_after(advisor, step, spec->group, setting);
    inner.canceller = spec->interrupts_losers ? step : canceller;
    inner.threads *= count;
    inner.per_second *= count;
    if (!join || isfinite(advice_mean(&join->timeout))) {
        inner.timed_join = join;
    }
    double ns = advice_walk_task(advisor, spec->kind, inner);
    return spec->keeps_rejected || (join && join_blocks(join))
               ? fmin(ns, advice_mean(&(join ? join : step)->timeout))
               : 0;
}

static const StepType FORK = {
    "Submits children of this kind.",
    KEYS({"fork", "name"}, {"on", "name|null"}, {"count", "count"}, {"as", "name|null"}, WAIT_KEYS),
    read_fork,
    step_fork,
    advise_fork,
    abandon_fork,
};

static const StepType CALL = {
    "Forks one child and joins it.",
    KEYS({"call", "name"}, {"on", "name|null"}, {"as", "name|null"}, JOIN_KEYS),
    read_call,
    step_fork,
    advise_fork,
    abandon_fork,
};

Step *derive_fork(Reader *reader, const Step *origin, ForkSpec spec)
{
    Step *step = derive_step(reader, origin, &FORK);
    step->settings = memcpy(reader_allocate(reader, sizeof spec), &spec, sizeof spec);
    return step;
}

const Policy FORK_POLICY = {.steps = {&FORK, &CALL}, .offer_changes = children_offer_changes};
