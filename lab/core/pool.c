/* What executors and stealing pools have in common: workers, queueing and shutdown. */
#include "core/core.h"

Offer pool_offer(Engine *engine, Task *task, Thread *from)
{
    if (!task->pool) {
        Thread *thread = thread_create(engine, ROLE_OWN);
        task_mount(engine, task, thread);
        thread_wake(engine, thread);
        return OFFER_TAKEN;
    }
    return task->pool->spec->type == RESOURCE_EXECUTOR ? executor_offer(engine, task)
                                                       : stealing_offer(engine, task, from);
}

Worker *pool_add_worker(Engine *engine, Resource *pool)
{
    Thread *thread = thread_create(engine, ROLE_WORKER);
    Worker *worker = slab_take(&engine->workers);
    *worker = (Worker){.thread = thread, .pool = pool};
    thread->worker = worker;
    engine_log(engine, (Event){EVENT_WORKER_STARTED, .resource = pool, .thread = thread});
    list_append(&pool->workers, &worker->link);
    pool->tally->peak_threads = larger(pool->tally->peak_threads, pool->workers.length);
    if (pool->spec->type == RESOURCE_STEALING) {
        worker->tally = tally_add_worker(engine->tally, pool->tally);
    }
    return worker;
}

void pool_enqueue(Engine *engine, Task *task, List *queue, Thread *owner)
{
    engine_log(engine, (Event){EVENT_QUEUED, task, .resource = task->pool, .thread = owner});
    account_queued(engine, task, task->pool);
    task->references++;
    list_append(queue, &task->link);
}

void pool_run(Engine *engine, Task *task, Thread *thread)
{
    Resource *pool = task->pool;
    bool first_start = !task->started;
    task_mount(engine, task, thread);
    if (task->queued_in) {
        account_dequeued(engine, task);
        task->references--;
    }
    if (!works_for(thread, pool)) {
        pool->tally->caller_runs += first_start;
        return;
    }
    if (!task->below) {
        task->on_worker = true;
        account_active(pool, 1);
    }
    if (first_start) {
        samples_add(&pool->tally->wait, engine->now_ns - task->submitted_ns);
        if (thread->worker->tally) {
            thread->worker->tally->tasks++;
        }
    }
}

static bool all_idle(const Resource *pool)
{
    return pool->idle.length == pool->workers.length;
}

void pool_wake_watchers(Engine *engine, Resource *pool)
{
    LIST_EACH (link, &pool->waiters) {
        Thread *watcher = OWNER(link, Thread, link);
        if (watcher->wait == WAIT_QUIET || (all_idle(pool) && pool->tally->now.queued == 0)) {
            wait_end(engine, watcher, WAKE_GRANTED);
        }
    }
}

void pool_idle(Engine *engine, Worker *worker)
{
    worker->idle_since_ns = engine->now_ns;
    list_append(&worker->pool->idle, &worker->idle_link);
    pool_wake_watchers(engine, worker->pool);
}

static void interrupt_workers(Engine *engine, Resource *pool)
{
    LIST_EACH (link, &pool->workers) {
        Task *task = OWNER(link, Worker, link)->thread->task;
        while (task && task->below) {
            task = task->below;
        }
        if (task) {
            task_signal(engine, task);
        }
    }
}

static void shut_down(Engine *engine, Task *task, Resource *pool, bool now)
{
    const Step *step = task->frame->step;
    engine_log(engine,
               (Event){EVENT_SHUTDOWN, task, step, pool, .words = {now ? "now" : "graceful"}});
    if (pool->state != POOL_STOPPED) {
        pool->state = now ? POOL_STOPPED : POOL_SHUT_DOWN;
    }
    while (pool->blocked.first) {
        executor_turn_away(engine, OWNER(pool->blocked.first, Task, link), WAKE_REJECTED);
    }
    if (!now) {
        return;
    }
    if (pool->spec->type == RESOURCE_EXECUTOR) {
        executor_drain(engine, pool, step->shutdown.cancel);
    } else {
        stealing_drain(engine, pool);
    }
    interrupt_workers(engine, pool);
}

Flow step_shutdown(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    Resource *pool = engine_resource(engine, step->resource);
    if (frame->phase++ == 0) {
        int64_t grace_ns = value_take(engine, task, &step->timeout);
        shut_down(engine, task, pool, step->shutdown.now);
        if (!step->shutdown.has_grace || all_idle(pool)) {
            return FLOW_DONE;
        }
        if (wait_check_interrupt(engine, task)) {
            return task_fail(task, ERROR_INTERRUPTED);
        }
        return wait_announce(engine, task, WAIT_GRACE, pool, engine_deadline(engine, grace_ns));
    }
    Wake wake = wait_result(task->thread);
    if (wake == WAKE_EXPIRED) {
        step_log(engine, EVENT_TIMED_OUT, task, pool);
        shut_down(engine, task, pool, true);
    }
    return wake == WAKE_INTERRUPTED ? task_fail(task, ERROR_INTERRUPTED) : FLOW_DONE;
}
