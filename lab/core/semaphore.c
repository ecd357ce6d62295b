#include "core/core.h"

enum {
    BEGIN,
    WAITING,
    HOLDING,
};

static int64_t *raw_permits(Engine *engine, Task *task, const Resource *semaphore)
{
    Family *request = task_family(task->root);
    if (!request->raw_permits) {
        request->raw_permits = memory_allocate(engine->scenario->resource_count, sizeof(int64_t));
    }
    return &request->raw_permits[semaphore->spec->index];
}

static void grant(Engine *engine, Task *task, Resource *semaphore)
{
    INVARIANT(semaphore->free_permits > 0);
    ResourceTally *tally = semaphore->tally;
    step_log(engine, EVENT_ACQUIRED, task, semaphore);
    semaphore->free_permits -= semaphore->free_permits != ENDLESS;
    samples_add(&tally->wait, task->queued_in ? engine->now_ns - task->since_ns : 0);
    if (task->queued_in) {
        account_dequeued(engine, task);
    }
    account_active(semaphore, 1);
    tally->acquired++;
    tally->over_capacity += tally->now.active > semaphore->spec->semaphore.capacity;
    if (task->frame->step->type == STEP_ACQUIRE) {
        ++*raw_permits(engine, task, semaphore);
    }
}

static void release(Engine *engine, Task *task, Resource *semaphore, bool held)
{
    step_log(engine, EVENT_RELEASED, task, semaphore);
    semaphore->free_permits += semaphore->free_permits != ENDLESS;
    semaphore->tally->released++;
    account_active(semaphore, held ? -1 : 0);
    Link *first =
        semaphore->overtaken.first ? semaphore->overtaken.first : semaphore->waiters.first;
    if (first) {
        Thread *waiter = OWNER(first, Thread, link);
        if (semaphore->spec->semaphore.fair) {
            grant(engine, waiter->task, semaphore);
        }
        wait_end(engine, waiter, WAKE_GRANTED);
    }
}

static Flow begin_acquire(Engine *engine, Task *task, Frame *frame, Resource *semaphore)
{
    int64_t timeout_ns = value_take(engine, task, &frame->step->timeout);
    /* The JDK looks at the interrupt first, even when a permit is free. */
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    if (semaphore->free_permits > 0) {
        grant(engine, task, semaphore);
        return FLOW_DONE;
    }
    if (timeout_ns == 0) {
        step_log(engine, EVENT_REFUSED, task, semaphore);
        semaphore->tally->rejected++;
        task_fail(task, ERROR_REJECTED);
        task->refused_by = (int32_t)semaphore->spec->index + 1;
        return FLOW_DONE;
    }
    frame->phase = WAITING;
    frame->deadline_ns = engine_deadline(engine, timeout_ns);
    return wait_announce(engine, task, WAIT_PERMIT, semaphore, frame->deadline_ns);
}

/* The turn of a waiter that an unfair release woke. */
static Flow compete(Engine *engine, Task *task, Frame *frame, Resource *semaphore)
{
    if (semaphore->free_permits > 0) {
        grant(engine, task, semaphore);
        return FLOW_DONE;
    }
    step_log(engine, EVENT_OVERTAKEN, task, semaphore);
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    return wait_begin(engine, task->thread, WAIT_PERMIT, &semaphore->overtaken, frame->deadline_ns);
}

Flow step_acquire(Engine *engine, Task *task, Frame *frame)
{
    Resource *semaphore = engine_resource(engine, frame->step->resource);
    if (frame->phase == BEGIN) {
        return begin_acquire(engine, task, frame, semaphore);
    }
    switch (wait_result(task->thread)) {
    case WAKE_INTERRUPTED:
        return task_fail(task, ERROR_INTERRUPTED);
    case WAKE_EXPIRED:
        step_log(engine, EVENT_TIMED_OUT, task, semaphore);
        semaphore->tally->timed_out++;
        account_dequeued(engine, task);
        return task_fail(task, ERROR_TIMEOUT);
    default:
        return semaphore->spec->semaphore.fair ? FLOW_DONE
                                               : compete(engine, task, frame, semaphore);
    }
}

Flow step_hold(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == HOLDING) {
        release(engine, task, engine_resource(engine, frame->step->resource), true);
        return FLOW_DONE;
    }
    Flow flow = step_acquire(engine, task, frame);
    if (flow != FLOW_DONE || task->error) {
        return flow;
    }
    frame->phase = HOLDING;
    return task_push(engine, task, frame->step->body, frame->key);
}

Flow step_release(Engine *engine, Task *task, Frame *frame)
{
    Resource *semaphore = engine_resource(engine, frame->step->resource);
    int64_t *permits = raw_permits(engine, task, semaphore);
    bool held = *permits > 0;
    *permits -= held;
    release(engine, task, semaphore, held);
    return FLOW_DONE;
}
