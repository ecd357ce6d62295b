#include "core/pool.h"

#include "core/accounts.h"
#include "core/log.h"
#include "core/source.h"
#include "core/task.h"
#include "core/thread.h"

static const EventType EVENT_QUEUED = {NAME("queued")};
static const EventType EVENT_WORKER_STARTED = {NAME("worker_started")};
static const EventType EVENT_WORKER_RETIRED = {NAME("worker_retired")};

const Wait WAIT_FOR_ALL_IDLE = {"grace", TURN_DEADLINE, .interruptible = true};

Offer pool_offer(Engine *engine, Task *task, Thread *from)
{
    INVARIANT(!task->ended && !task->queued_in && !task->blocked);
    if (task->has_no_replica) {
        task_conclude(engine, task, OUTCOME_REJECTED, NULL);
        return OFFER_REJECTED;
    }
    if (task->replica && task->replica->state == REPLICA_DOWN) {
        task_fail(task, ERROR_CRASHED);
        task_conclude(engine, task, OUTCOME_FAILED, NULL);
        return OFFER_TAKEN;
    }
    if (task->pool) {
        return task->pool->type->offer(engine, task, from);
    }
    Thread *thread = thread_create(engine, ROLE_OWN);
    task_mount(engine, task, thread);
    thread_wake(engine, thread);
    return OFFER_TAKEN;
}

Worker *pool_add_worker(Engine *engine, Pool *pool)
{
    ResourceTally *tally = pool->resource.tally;
    Thread *thread = thread_create(engine, ROLE_WORKER);
    Worker *worker = engine_take(engine, pool->type->worker_size);
    *worker = (Worker){.thread = thread, .pool = pool};
    thread->worker = worker;
    engine_log(engine,
               (Event){&EVENT_WORKER_STARTED, .resource = &pool->resource, .thread = thread});
    list_append(&pool->workers, &worker->link);
    tally->peak_threads = larger(tally->peak_threads, pool->workers.length);
    return worker;
}

void pool_retire_worker(Engine *engine, Worker *worker)
{
    Pool *pool = worker->pool;
    INVARIANT(!worker->thread->task);
    engine_log(engine, (Event){&EVENT_WORKER_RETIRED, .resource = &pool->resource,
                               .thread = worker->thread});
    list_remove(&pool->idle, &worker->idle_link);
    list_remove(&pool->workers, &worker->link);
    thread_destroy(engine, worker->thread);
    engine_give(engine, worker, pool->type->worker_size);
}

void pool_enqueue(Engine *engine, Task *task, List *queue, Thread *owner)
{
    engine_log(engine,
               (Event){&EVENT_QUEUED, task, .resource = &task->pool->resource, .thread = owner});
    account_queued(engine, task, &task->pool->resource);
    task->references++;
    list_append(queue, &task->link);
}

void pool_log_dequeued(Engine *engine, Task *task)
{
    INVARIANT(task->outcome == OUTCOME_CANCELLED && !task->started);
    engine_log(engine, (Event){&EVENT_DEQUEUED, task, .resource = &task->pool->resource});
    account_dequeued(engine, task);
}

void pool_run(Engine *engine, Task *task, Thread *thread)
{
    Resource *pool = &task->pool->resource;
    bool first_start = !task->started;
    task_mount(engine, task, thread);
    if (task->queued_in) {
        account_dequeued(engine, task);
        task->references--;
    }
    if (thread_pool(thread) != task->pool) {
        pool->tally->caller_runs += first_start;
        return;
    }
    if (!task->below) {
        task->on_worker = true;
        account_active(engine, pool, 1);
    }
    if (first_start) {
        samples_add(&pool->tally->wait, engine->now_ns - task->submitted_ns);
    }
}

void pool_run_on_caller(Engine *engine, Task *task, Thread *caller)
{
    task_mount(engine, task, caller);
    task->pool->resource.tally->caller_runs++;
}

void pool_wake_watchers(Engine *engine, Pool *pool)
{
    LIST_EACH (link, &pool->resource.waiters) {
        Thread *watcher = OWNER(link, Thread, link);
        if (watcher->wait != &WAIT_FOR_ALL_IDLE ||
            (pool_all_idle(pool) && pool->resource.now.queued == 0)) {
            wait_end(engine, watcher, WAKE_GRANTED);
        }
    }
}

void pool_idle(Engine *engine, Worker *worker)
{
    INVARIANT(!worker->thread->task && worker->pool->idle.length < worker->pool->workers.length);
    worker->idle_since_ns = engine->now_ns;
    list_append(&worker->pool->idle, &worker->idle_link);
    pool_wake_watchers(engine, worker->pool);
}

Offer pool_block(Engine *engine, Task *task)
{
    INVARIANT(!task->blocked && !task->started);
    engine->tally->backlog++;
    task->blocked = true;
    list_append(&task->pool->blocked, &task->link);
    return OFFER_BLOCKED;
}

void pool_unblock(Engine *engine, Task *task)
{
    INVARIANT(task->blocked);
    engine->tally->backlog--;
    task->blocked = false;
    list_remove(&task->pool->blocked, &task->link);
}

void pool_release_submitter(Engine *engine, Task *task, Wake wake)
{
    if (task->parent && task->parent->thread && task->parent->thread->wait) {
        wait_end(engine, task->parent->thread, wake);
    } else if (task->submitter) {
        source_submit_returned(engine, task->submitter);
    }
}

void pool_turn_away(Engine *engine, Task *task)
{
    task->references++;
    pool_unblock(engine, task);
    task_conclude(engine, task, OUTCOME_REJECTED, &task->pool->resource);
    pool_release_submitter(engine, task, WAKE_REJECTED);
    task_release(engine, task);
}
