/* Waiting for children, and cancelling them. */
#include "policies/children/children.h"

static const EventType EVENT_JOIN = {NAME("join"), {FIELD("children")}};
static const EventType EVENT_SUSPENDED = {NAME("suspended")};
static const EventType EVENT_WAITER_RETURNED = {NAME("waiter_returned"),
                                                .words = {FIELD("result")}};

enum {
    BEGIN,
    FOR_OUTCOMES,
    FOR_EXITS,
    RESUMING,
};

typedef struct {
    int64_t deadline_ns;
    Error result, cause; /* ERROR_NONE for "ok" */
} Joining;

typedef struct {
    Selection selection;
    bool interrupt;
} CancelSpec;

static Selection read_selection(Reader *reader, Node node, Node group)
{
    Node index = node_key(reader, node, "index");
    Selection selection = {.scope = node_given(group) ? SELECT_GROUP : SELECT_ALL,
                           .group = read_group(reader, group, false)};
    if (node_given(index)) {
        selection.scope = SELECT_INDEX;
        selection.number = read_between(reader, index, 0, LARGEST, 0);
    }
    return selection;
}

JoinSpec read_join_options(Reader *reader, Node node)
{
    JoinSpec join = {0};
    join.on_timeout = read_word(reader, node_key(reader, node, "on_timeout"),
                                WORDS("leave", "cancel", "interrupt"));
    join.fail_fast = read_flag(reader, node_key(reader, node, "fail_fast"), false);
    join.for_exit = read_word(reader, node_key(reader, node, "for"), WORDS("outcome", "exit"));
    join.non_blocking = !read_flag(reader, node_key(reader, node, "blocking"), true);
    return join;
}

static void read_join(Reader *reader, Node node, Node head, Step *step)
{
    JoinSpec *spec = reader_allocate(reader, sizeof *spec);
    *spec = read_join_options(reader, node);
    spec->any = read_word(reader, head, WORDS("all", "any"));
    spec->selection = read_selection(reader, node, node_key(reader, node, "of"));
    if (spec->any && spec->fail_fast) {
        reader_refuse(reader, node_key(reader, node, "fail_fast"),
                      "applies to \"all\"; \"any\" waits past failures for the first success");
    }
    step->settings = spec;
}

static bool is_settled(Task *task)
{
    const JoinSpec *spec = task->frame->step->settings;
    Headcount heads = family_count(task);
    return heads.completed + heads.lost == heads.count || (spec->any && heads.completed > 0) ||
           (spec->fail_fast && heads.lost > 0);
}

static bool all_ended(Task *task)
{
    Headcount heads = family_count(task);
    return heads.ended == heads.count;
}

static const Wait FOR_ANSWERS = {"join", TURN_DEADLINE, .interruptible = true,
                                 .child_answered = is_settled};
static const Wait FOR_ENDS = {"exit", .child_ended = all_ended};

static void begin(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    const JoinSpec *spec = step->settings;
    STATE(frame, Joining)->deadline_ns =
        engine_deadline(engine, value_take(engine, task, &step->timeout));
    Selection selection = spec->selection;
    if (spec->count) {
        selection.number = spec->count(frame->up);
    }
    family_select(task, &selection);
    int64_t count = family_count(task).count + task->family->some.children.length;
    engine_log(engine, (Event){&EVENT_JOIN, task, step, .numbers = {count}});
    family_begin_join(task);
    frame->phase = FOR_OUTCOMES;
}

/* Returns true once the join has its result. */
static bool find_result(Engine *engine, Task *task, Joining *joining)
{
    const JoinSpec *spec = task->frame->step->settings;
    bool interrupted = wait_result(task->thread) == WAKE_INTERRUPTED;
    if (!interrupted && is_settled(task)) {
        Headcount heads = family_count(task);
        bool ok = heads.lost == 0 || (spec->any && heads.completed > 0);
        joining->result = ok ? ERROR_NONE : ERROR_CHILD;
    } else if (interrupted || wait_check_interrupt(engine, task)) {
        joining->result = ERROR_INTERRUPTED;
    } else if (joining->deadline_ns <= engine->now_ns) {
        step_log(engine, &EVENT_TIMED_OUT, task, NULL);
        joining->result = ERROR_TIMEOUT;
    } else {
        return false;
    }
    joining->cause = joining->result == ERROR_CHILD ? family_first_cause(task)
                                                    : task_cause_of(task, joining->result);
    if (joining->result != ERROR_CHILD && joining->cause == ERROR_TIMEOUT) {
        family_time_out(engine, task);
    }
    return true;
}

static bool children_are_joined(Error result)
{
    return result == ERROR_NONE || result == ERROR_CHILD;
}

static void cancel_the_rest(Engine *engine, Task *task, const JoinSpec *spec, Error result)
{
    bool joined = children_are_joined(result);
    if (joined ? spec->any || spec->fail_fast : spec->on_timeout != ON_TIMEOUT_LEAVE) {
        family_cancel(engine, task, joined || spec->on_timeout == ON_TIMEOUT_INTERRUPT);
    }
}

static void suspend(Engine *engine, Task *task)
{
    Thread *detached = thread_create(engine, ROLE_DETACHED);
    engine_log(engine, (Event){&EVENT_SUSPENDED, task, .resource = &task->pool->resource,
                               .thread = task->thread});
    task_unmount(engine, task);
    task->thread = detached;
    detached->task = task;
}

/* Passes the time until the next look. Returns FLOW_DONE if the worker may not block. */
static Flow help_or_wait(Engine *engine, Task *task, const Wait *wait, int64_t deadline_ns)
{
    if (!join_blocks(task->frame->step) && task->pool && task->pins == 0 &&
        task->thread->role != ROLE_DETACHED) {
        suspend(engine, task);
        wait_announce(engine, task, wait, NULL, deadline_ns);
        return FLOW_ON;
    }
    const Pool *employer = thread_pool(task->thread);
    Finding pending = wait == &FOR_ANSWERS ? FIND_UNANSWERED : FIND_UNENDED;
    Flow flow = FLOW_ON;
    if (!employer || !employer->type->help || !employer->type->help(engine, task, pending, &flow)) {
        return wait_announce(engine, task, wait, NULL, deadline_ns);
    }
    if (flow == FLOW_DONE) {
        Joining *joining = STATE(task->frame, Joining);
        joining->result = joining->cause = ERROR_REJECTED;
    }
    return flow;
}

static void resume_through_pool(Engine *engine, Task *task)
{
    Thread *detached = task->thread;
    task->marked = detached->marked;
    task_unmount(engine, task);
    thread_destroy(engine, detached);
    pool_offer(engine, task, NULL);
}

static Flow return_result(Task *task, const Joining *joining)
{
    task->failure = (Failure){joining->result, joining->cause};
    return FLOW_DONE;
}

static Flow finish(Engine *engine, Task *task, Frame *frame)
{
    Error result = STATE(frame, Joining)->result;
    engine_log(engine,
               (Event){&EVENT_WAITER_RETURNED, task, frame->step, .words = {ERROR_NAMES[result]}});
    family_end_join(engine, task, !children_are_joined(result), children_are_joined(result));
    if (task->thread->role == ROLE_DETACHED) {
        frame->phase = RESUMING;
        resume_through_pool(engine, task);
        return FLOW_YIELD;
    }
    Pool *employer = thread_pool(task->thread);
    if (employer && employer->type->joined) {
        employer->type->joined(engine, employer);
    }
    return return_result(task, STATE(frame, Joining));
}

static Flow step_join(Engine *engine, Task *task, Frame *frame)
{
    const JoinSpec *spec = frame->step->settings;
    Joining *joining = STATE(frame, Joining);
    if (frame->phase == RESUMING) {
        return return_result(task, joining);
    }
    if (frame->phase == BEGIN) {
        begin(engine, task, frame);
    }
    Flow flow = FLOW_DONE;
    if (frame->phase == FOR_OUTCOMES && !find_result(engine, task, joining)) {
        flow = help_or_wait(engine, task, &FOR_ANSWERS, joining->deadline_ns);
    } else {
        if (frame->phase == FOR_OUTCOMES) {
            cancel_the_rest(engine, task, spec, joining->result);
            frame->phase = FOR_EXITS;
        }
        if (spec->for_exit && !all_ended(task)) {
            flow = help_or_wait(engine, task, &FOR_ENDS, ENDLESS);
        }
    }
    return flow == FLOW_DONE ? finish(engine, task, frame) : flow;
}

static void read_cancel(Reader *reader, Node node, Node head, Step *step)
{
    CancelSpec *spec = reader_allocate(reader, sizeof *spec);
    read_name(reader, head);
    spec->selection = read_selection(reader, node, head);
    spec->interrupt = read_flag(reader, node_key(reader, node, "interrupt"), true);
    step->settings = spec;
}

static Flow step_cancel(Engine *engine, Task *task, Frame *frame)
{
    const CancelSpec *spec = frame->step->settings;
    family_select(task, &spec->selection);
    family_cancel(engine, task, spec->interrupt);
    return FLOW_DONE;
}

static double advise_join(Advisor *advisor, const Step *step, const Setting *setting)
{
    advice_check_timeout(advisor, step, setting);
    return 0;
}

static const StepType JOIN = {
    "Waits for unjoined children.",
    KEYS({"join", "'all|'any"}, {"of", "name|null"}, {"index", "plainCount|null"}, JOIN_KEYS),
    read_join,
    step_join,
    advise_join,
};

static const StepType CANCEL = {
    "Cancels this group's children.",
    KEYS({"cancel", "name"}, {"index", "plainCount|null"}, {"interrupt", "flag"}, ABOUT_KEY),
    read_cancel,
    step_cancel,
};

const Policy JOIN_POLICY = {.steps = {&JOIN, &CANCEL}};

Step *derive_join(Reader *reader, const Step *origin, JoinSpec spec)
{
    Step *step = derive_step(reader, origin, &JOIN);
    step->settings = memcpy(reader_allocate(reader, sizeof spec), &spec, sizeof spec);
    return step;
}

bool join_blocks(const Step *join)
{
    return !((const JoinSpec *)join->settings)->non_blocking;
}

/* The first join among these steps that takes children of `group`. With `nested`, the join of a
 * later `call` is not one. */
static const Step *find_join(Advisor *advisor, const Step *step, size_t group, bool nested)
{
    for (; step && advisor->fuel-- > 0; step = step->next, nested = true) {
        const JoinSpec *spec = step->type == &JOIN ? step->settings : NULL;
        if (spec && !(nested && spec->selection.scope == SELECT_NEWEST) &&
            (spec->selection.scope == SELECT_ALL || spec->selection.group == group)) {
            return step;
        }
        const Step *inner = find_join(advisor, step->body, group, true);
        if (inner) {
            return inner;
        }
    }
    return NULL;
}

const Step *join_after(Advisor *advisor, const Step *fork, size_t group, const Setting *setting)
{
    const Step *join = find_join(advisor, fork->next, group, false);
    for (const Enclosing *around = setting->enclosing; around && !join; around = around->outer) {
        join = find_join(advisor, around->step->next, group, true);
    }
    return join;
}

const Step *canceller_after(Advisor *advisor, const Step *fork, size_t group,
                            const Setting *setting)
{
    for (const Step *step = fork->next; step && advisor->fuel-- > 0; step = step->next) {
        const CancelSpec *cancel = step->type == &CANCEL ? step->settings : NULL;
        if (cancel && cancel->interrupt && cancel->selection.group == group) {
            return step;
        }
    }
    const Step *join = join_after(advisor, fork, group, setting);
    const JoinSpec *spec = join ? join->settings : NULL;
    return spec && (spec->any || spec->fail_fast) ? join : NULL;
}
