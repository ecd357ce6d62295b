/* Waiting for children. A join's result is an Error, with ERROR_NONE for "ok". */
#include "core/core.h"

enum {
    BEGIN,
    FOR_OUTCOMES,
    FOR_EXITS,
    RESUMING,
};

/* A discarded or drained task's Future never completes. */
static bool has_answered(const Task *child)
{
    return child->outcome != OUTCOME_NONE && child->outcome != OUTCOME_DISCARDED &&
           child->outcome != OUTCOME_DRAINED;
}

static void count_outcome(Join *join, const Task *child)
{
    if (has_answered(child)) {
        ++*(child->outcome == OUTCOME_COMPLETED ? &join->completed : &join->lost);
    }
}

static bool is_settled(const Join *join, const JoinSpec *spec)
{
    return join->completed + join->lost == join->count || (spec->any && join->completed > 0) ||
           (spec->fail_fast && join->lost > 0);
}

static bool waits_in(const Task *task, Wait wait)
{
    return task->thread->task == task && task->thread->wait == wait;
}

void join_note_outcome(Engine *engine, const Task *child)
{
    Task *parent = child->parent;
    Join *join = &parent->family->join;
    count_outcome(join, child);
    if (waits_in(parent, WAIT_JOIN) && is_settled(join, &parent->frame->step->join)) {
        wait_end(engine, parent->thread, WAKE_GRANTED);
    }
}

void join_note_ended(Engine *engine, const Task *child)
{
    Task *parent = child->parent;
    Join *join = &parent->family->join;
    if (++join->ended == join->count && waits_in(parent, WAIT_EXIT)) {
        wait_end(engine, parent->thread, WAKE_GRANTED);
    }
}

static void begin(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    frame->deadline_ns = engine_deadline(engine, value_take(engine, task, &step->timeout));
    Join *join = family_select(task, &step->join.selection);
    engine_log(engine, (Event){EVENT_JOIN, task, step, .numbers = {(int64_t)join->count}});
    for (size_t i = 0; i < join->count; i++) {
        Task *child = join->children[i];
        child->awaited = true;
        account_waiter_back(child);
        count_outcome(join, child);
        join->ended += task_ended(child);
    }
    frame->phase = FOR_OUTCOMES;
}

/* Sets `frame->error` and returns true once the join has a result. */
static bool find_result(Engine *engine, Task *task, Frame *frame)
{
    const JoinSpec *spec = &frame->step->join;
    const Join *join = &task->family->join;
    bool interrupted = wait_result(task->thread) == WAKE_INTERRUPTED;
    if (!interrupted && is_settled(join, spec)) {
        bool ok = join->lost == 0 || (spec->any && join->completed > 0);
        frame->error = ok ? ERROR_NONE : ERROR_CHILD;
    } else if (interrupted || wait_check_interrupt(engine, task)) {
        frame->error = ERROR_INTERRUPTED;
    } else if (frame->deadline_ns <= engine->now_ns) {
        step_log(engine, EVENT_TIMED_OUT, task, NULL);
        frame->error = ERROR_TIMEOUT;
    } else {
        return false;
    }
    return true;
}

static bool children_are_joined(Error result)
{
    return result == ERROR_NONE || result == ERROR_CHILD;
}

static void cancel_the_rest(Engine *engine, const Join *join, const JoinSpec *spec, Error result)
{
    if (children_are_joined(result) ? spec->any || spec->fail_fast
                                    : spec->on_timeout != ON_TIMEOUT_LEAVE) {
        cancel_selected(engine, join,
                        children_are_joined(result) || spec->on_timeout == ON_TIMEOUT_INTERRUPT);
    }
}

static void suspend(Engine *engine, Task *task)
{
    Thread *detached = thread_create(engine, ROLE_DETACHED);
    engine_log(engine,
               (Event){EVENT_SUSPENDED, task, .resource = task->pool, .thread = task->thread});
    task_unmount(task);
    task->thread = detached;
    detached->task = task;
}

static bool waits_for_pool(Join *join, const Resource *pool, Wait wait)
{
    for (; join->pending_from < join->count; join->pending_from++) {
        const Task *child = join->children[join->pending_from];
        if (child->pool == pool && !(wait == WAIT_JOIN ? has_answered(child) : task_ended(child))) {
            return true;
        }
    }
    return false;
}

static Task *unstarted_child(Join *join, const Resource *pool)
{
    for (; join->help_from < join->count; join->help_from++) {
        Task *child = join->children[join->help_from];
        if (child->pool == pool && !child->started && child->outcome == OUTCOME_NONE) {
            return child;
        }
    }
    return NULL;
}

/* Passes the time until the next look. Returns FLOW_DONE if the worker may not block. */
static Flow help_or_wait(Engine *engine, Task *task, Wait wait, int64_t deadline_ns)
{
    Join *join = &task->family->join;
    if (task->frame->step->join.non_blocking && task->pool && task->managed_depth == 0 &&
        task->thread->role != ROLE_DETACHED) {
        suspend(engine, task);
        wait_announce(engine, task, wait, NULL, deadline_ns);
        return FLOW_ON;
    }
    Worker *worker = stealing_worker(task->thread);
    if (worker && waits_for_pool(join, worker->pool, wait)) {
        Task *child = unstarted_child(join, worker->pool);
        Task *other = child ? NULL : stealing_find_help(worker, task);
        if (child || other) {
            return stealing_run(engine, child ? child : other, task->thread, other != NULL);
        }
        if (!stealing_block_in_join(engine, worker)) {
            task->frame->error = ERROR_REJECTED;
            return FLOW_DONE;
        }
    }
    return wait_announce(engine, task, wait, NULL, deadline_ns);
}

static void resume_through_pool(Engine *engine, Task *task)
{
    Thread *detached = task->thread;
    task->marked = detached->marked;
    task_unmount(task);
    thread_destroy(engine, detached);
    pool_offer(engine, task, NULL);
}

static Flow finish(Engine *engine, Task *task, Frame *frame)
{
    const Join *join = &task->family->join;
    engine_log(engine, (Event){EVENT_WAITER_RETURNED, task, frame->step,
                               .words = {ERROR_NAMES[frame->error]}});
    for (size_t i = 0; i < join->count; i++) {
        Task *child = join->children[i];
        child->awaited = false;
        if (children_are_joined(frame->error)) {
            family_drop(engine, child);
        } else {
            account_waiter_left(engine, child);
        }
    }
    if (task->thread->role == ROLE_DETACHED) {
        frame->phase = RESUMING;
        resume_through_pool(engine, task);
        return FLOW_YIELD;
    }
    /* A signal that woke this worker to help is passed on, since it now goes on with its task. */
    Worker *worker = stealing_worker(task->thread);
    if (worker && worker->pool->tally->now.queued > 0) {
        stealing_signal(engine, worker->pool);
    }
    return task_fail(task, frame->error);
}

Flow step_join(Engine *engine, Task *task, Frame *frame)
{
    const JoinSpec *spec = &frame->step->join;
    if (frame->phase == RESUMING) {
        return task_fail(task, frame->error);
    }
    if (frame->phase == BEGIN) {
        begin(engine, task, frame);
    }
    Join *join = &task->family->join;
    Flow flow = FLOW_DONE;
    if (frame->phase == FOR_OUTCOMES && !find_result(engine, task, frame)) {
        flow = help_or_wait(engine, task, WAIT_JOIN, frame->deadline_ns);
    } else {
        if (frame->phase == FOR_OUTCOMES) {
            cancel_the_rest(engine, join, spec, frame->error);
            frame->phase = FOR_EXITS;
            join->pending_from = 0;
        }
        if (spec->for_exit && join->ended < join->count) {
            flow = help_or_wait(engine, task, WAIT_EXIT, ENDLESS);
        }
    }
    return flow == FLOW_DONE ? finish(engine, task, frame) : flow;
}
