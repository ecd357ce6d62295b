#include "core/thread.h"

#include "core/accounts.h"
#include "core/cores.h"
#include "core/injection.h"
#include "core/log.h"
#include "core/pool.h"
#include "core/task.h"

static const EventType EVENT_WAITING = {
    NAME("waiting"), {FIELD("until"), FIELD("count")}, {FIELD("on")}};
static const EventType EVENT_CANCEL_SIGNAL = {NAME("cancel_signal")};
static const EventType EVENT_INTERRUPT_OBSERVED = {NAME("interrupt_observed"),
                                                   .words = {FIELD("cause")}};

const Wait SLEEPING = {.timer = TURN_READY, .interruptible = true, .is_work = true};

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
    INVARIANT(!thread->wait);
    if (engine->driver->retire) {
        engine->driver->retire(engine->driver, thread);
    }
    slab_give(&engine->threads, thread);
}

void thread_halt(Engine *engine, Thread *thread)
{
    if (thread->wait) {
        wait_end(engine, thread, WAKE_EXPIRED);
    }
    engine->driver->disarm(engine->driver, thread);
}

void thread_stop(Engine *engine, Thread *thread)
{
    thread_halt(engine, thread);
    thread_destroy(engine, thread);
}

void thread_wake(Engine *engine, Thread *thread)
{
    engine->driver->wake(engine->driver, thread);
}

Flow wait_begin(Engine *engine, Thread *thread, const Wait *wait, List *line, int64_t deadline_ns)
{
    INVARIANT(!thread->wait && deadline_ns >= 0);
    thread->wait = wait;
    thread->wait_began_ns = engine->now_ns;
    thread->line = line;
    if (line) {
        list_append(line, &thread->link);
    }
    if (deadline_ns != ENDLESS) {
        engine->driver->arm(engine->driver, thread, deadline_ns, wait->timer);
    }
    return FLOW_YIELD;
}

void wait_log(Engine *engine, Task *task, const Wait *wait, Resource *resource, int64_t deadline_ns)
{
    engine_log(engine,
               (Event){&EVENT_WAITING, task, task->frame->step, resource,
                       .numbers = {deadline_ns, wait->amount ? wait->amount(task) : ENDLESS},
                       .words = {wait->name}});
    if (wait->queues) {
        account_queued(engine, task, resource);
    }
}

Flow wait_announce(Engine *engine, Task *task, const Wait *wait, Resource *resource,
                   int64_t deadline_ns)
{
    wait_log(engine, task, wait, resource, deadline_ns);
    return wait_begin(engine, task->thread, wait, resource ? &resource->waiters : NULL,
                      deadline_ns);
}

Flow wait_compute(Engine *engine, Task *task, const Wait *wait, int64_t ns)
{
    INVARIANT(wait->computes);
    cores_note_computing(engine, task, 1);
    engine->driver->compute(engine->driver, task->thread, ns);
    return wait_begin(engine, task->thread, wait, NULL, ENDLESS);
}

Flow wait_for_work(Engine *engine, Task *task, const Step *step, int64_t ns)
{
    static const Wait WORK = {.is_work = true, .computes = true};
    ns = smaller(ns, LARGEST);
    engine_log(engine, (Event){&EVENT_COMPUTE, task, step, .numbers = {ns, ENDLESS}});
    return wait_compute(engine, task, &WORK, ns);
}

void wait_count(Engine *engine, const Thread *thread)
{
    int64_t waited_ns = engine->now_ns - thread->wait_began_ns;
    if (thread->wait->count) {
        thread->wait->count(engine, thread->task, waited_ns);
    }
    if (thread->role == ROLE_WORKER && thread->worker->work_ns && thread->wait->is_work) {
        *thread->worker->work_ns += waited_ns;
    }
}

void wait_end(Engine *engine, Thread *thread, Wake wake)
{
    INVARIANT(thread->wait && wake != WAKE_NONE && thread->wait_began_ns <= engine->now_ns);
    wait_count(engine, thread);
    if (thread->wait->computes) {
        cores_note_computing(engine, thread->task, -1);
        if (thread->task->kind->is_slowed) {
            injection_note_computed(engine, thread->task, thread->wait_began_ns);
        }
    }
    if (thread->line) {
        list_remove(thread->line, &thread->link);
    }
    if (thread->role == ROLE_WORKER && thread->worker->on_wait_end) {
        thread->worker->on_wait_end(thread->worker);
    }
    thread->wait = NULL;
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
    bool is_overdue = task_must_stop(task);
    if (!task->thread->marked && !is_overdue) {
        return false;
    }
    engine_log(engine, (Event){&EVENT_INTERRUPT_OBSERVED, task, task->frame->step,
                               .words = {is_overdue ? ERROR_NAMES[ERROR_TIMEOUT] : NULL}});
    task->timed_out = is_overdue;
    task->thread->marked = false;
    if (task->frame->step->ignore_interrupt) {
        return false;
    }
    if (task->queued_in) {
        account_dequeued(engine, task);
    }
    return true;
}

/* Has the innermost task of a thread that waits see its interrupt, as far as the wait allows. */
static void disturb(Engine *engine, Thread *thread)
{
    const Wait *wait = thread->wait;
    if (wait->marked) {
        wait->marked(engine, thread);
    } else if (wait->interruptible && wait_check_interrupt(engine, thread->task)) {
        wait_end(engine, thread, WAKE_INTERRUPTED);
        if (wait->interrupted) {
            wait->interrupted(engine, thread->task);
        }
    }
}

void task_nudge(Engine *engine, Task *task)
{
    Thread *thread = task->thread;
    bool waits = thread && thread->task == task && thread->wait;
    if (waits && task->frame && task_must_stop(task)) {
        disturb(engine, thread);
    }
}

void task_signal(Engine *engine, Task *task)
{
    INVARIANT(task->started && !task->exited);
    engine_log(engine, (Event){&EVENT_CANCEL_SIGNAL, .task = task});
    Thread *thread = task->thread;
    if (!thread) {
        task->marked = true;
    } else if (!thread->marked) {
        thread->marked = true;
        if (thread->wait) {
            disturb(engine, thread);
        }
    }
}
