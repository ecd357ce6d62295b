/* Threads, their waits, and interrupts. */
#include "core/core.h"

Thread *thread_create(Engine *engine, Role role)
{
    Thread *thread = slab_take(&engine->threads);
    *thread = (Thread){.id = -1, .role = (uint8_t)role};
    if (engine->driver->spawn) {
        engine->driver->spawn(engine->driver, thread);
    }
    return thread;
}

void thread_destroy(Engine *engine, Thread *thread)
{
    INVARIANT(thread->wait == WAIT_NONE);
    if (engine->driver->retire) {
        engine->driver->retire(engine->driver, thread);
    }
    slab_give(&engine->threads, thread);
}

void thread_wake(Engine *engine, Thread *thread)
{
    engine->driver->wake(engine->driver, thread);
}

static TurnClass class_of(Wait wait)
{
    if (wait == WAIT_SLEEP || wait == WAIT_BACKOFF) {
        return TURN_READY;
    }
    return wait == WAIT_SETTLE ? TURN_SETTLE : TURN_DEADLINE;
}

Flow wait_begin(Engine *engine, Thread *thread, Wait wait, List *line, int64_t deadline_ns)
{
    INVARIANT(thread->wait == WAIT_NONE);
    thread->wait = (uint8_t)wait;
    thread->wait_began_ns = engine->now_ns;
    thread->line = line;
    if (line) {
        list_append(line, &thread->link);
    }
    if (deadline_ns != ENDLESS) {
        engine->driver->arm(engine->driver, thread, deadline_ns, class_of(wait));
    }
    return FLOW_YIELD;
}

Flow wait_announce(Engine *engine, Task *task, Wait wait, Resource *resource, int64_t deadline_ns)
{
    static const char *const NAMES[] = {
        [WAIT_EXIT] = "exit",   [WAIT_PERMIT] = "permit", [WAIT_GATE] = "gate",
        [WAIT_ROOM] = "room",   [WAIT_JOIN] = "join",     [WAIT_SETTLE] = "settle",
        [WAIT_QUIET] = "quiet", [WAIT_GRACE] = "grace",
    };
    engine_log(engine, (Event){EVENT_WAITING, task, task->frame->step, resource,
                               .numbers = {deadline_ns}, .words = {NAMES[wait]}});
    if (wait == WAIT_PERMIT || wait == WAIT_GATE) {
        account_queued(engine, task, resource);
    }
    List *line = resource && wait != WAIT_ROOM ? &resource->waiters : NULL;
    return wait_begin(engine, task->thread, wait, line,
                      wait == WAIT_SETTLE ? engine->now_ns : deadline_ns);
}

void wait_end(Engine *engine, Thread *thread, Wake wake)
{
    INVARIANT(thread->wait != WAIT_NONE);
    account_wait(engine, thread);
    if (thread->line) {
        list_remove(thread->line, &thread->link);
    }
    if (thread->role == ROLE_WORKER && thread->worker->blocked_in_join) {
        stealing_unblock_from_join(thread->worker);
    }
    thread->wait = WAIT_NONE;
    thread->wake = (uint8_t)wake;
    if (wake != WAKE_EXPIRED) {
        thread_wake(engine, thread);
    }
}

Wake wait_result(Thread *thread)
{
    Wake wake = (Wake)thread->wake;
    thread->wake = WAKE_NONE;
    return wake;
}

Flow wait_finish_step(Task *task)
{
    bool interrupted = wait_result(task->thread) == WAKE_INTERRUPTED;
    return interrupted ? task_fail(task, ERROR_INTERRUPTED) : FLOW_DONE;
}

bool wait_check_interrupt(Engine *engine, Task *task)
{
    if (!task->thread->marked) {
        return false;
    }
    step_log(engine, EVENT_INTERRUPT_OBSERVED, task, NULL);
    task->thread->marked = false;
    if (task->frame->step->ignore_interrupt) {
        return false;
    }
    if (task->queued_in) {
        account_dequeued(engine, task);
    }
    return true;
}

void task_signal(Engine *engine, Task *task)
{
    engine_log(engine, (Event){EVENT_CANCEL_SIGNAL, .task = task});
    Thread *thread = task->thread;
    if (!thread) {
        task->marked = true;
        return;
    }
    if (thread->marked) {
        return;
    }
    thread->marked = true;
    if (thread->wait == WAIT_COMPUTE) {
        compute_cut_short(engine, thread);
    } else if (thread->wait >= WAIT_SLEEP && wait_check_interrupt(engine, thread->task)) {
        if (thread->wait == WAIT_ROOM) {
            executor_turn_away(engine, thread->task->frame->loop.blocked, WAKE_INTERRUPTED);
        } else {
            wait_end(engine, thread, WAKE_INTERRUPTED);
        }
    }
}
