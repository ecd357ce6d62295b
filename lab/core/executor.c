/* ThreadPoolExecutor. */
#include "core/core.h"

static Task *task_at(Link *link)
{
    return OWNER(link, Task, link);
}

static bool is_full(const Resource *pool)
{
    return pool->unstarted >= pool->spec->executor.queue;
}

static void enqueue(Engine *engine, Task *task)
{
    pool_enqueue(engine, task, &task->pool->queue, NULL);
    task->pool->unstarted += !task->started;
}

static void unlink_entry(Task *task)
{
    list_remove(&task->pool->queue, &task->link);
    task->pool->unstarted -= !task->started;
}

/* Removes an entry that will never start. One that was not cancelled gets `outcome`. */
static void drop_entry(Engine *engine, Task *task, Outcome outcome)
{
    unlink_entry(task);
    if (task->outcome == OUTCOME_NONE) {
        task_conclude(engine, task, outcome, NULL);
    }
    if (task->outcome == OUTCOME_CANCELLED) {
        engine_log(engine, (Event){EVENT_DEQUEUED, task, .resource = task->pool});
        account_dequeued(engine, task);
    }
    task_release(engine, task);
}

/* Lets a blocked task's submit return, now that the pool has taken the task. */
static void release_submitter(Engine *engine, Task *task)
{
    if (task->parent) {
        wait_end(engine, task->parent->thread, WAKE_GRANTED);
    } else if (task->submitter) {
        source_submit_returned(engine, task->submitter);
    }
}

static Task *take_blocked(Resource *pool)
{
    Task *task = task_at(pool->blocked.first);
    list_remove(&pool->blocked, &task->link);
    return task;
}

static void admit_blocked(Engine *engine, Resource *pool)
{
    while (pool->blocked.first && !is_full(pool)) {
        Task *task = take_blocked(pool);
        enqueue(engine, task);
        release_submitter(engine, task);
    }
}

void executor_turn_away(Engine *engine, Task *task, Wake wake)
{
    Task *parent = task->parent;
    Submitter *submitter = task->submitter;
    list_remove(&task->pool->blocked, &task->link);
    task_conclude(engine, task, OUTCOME_REJECTED, task->pool);
    if (parent) {
        family_drop(engine, task);
        if (parent->thread->wait == WAIT_ROOM) {
            wait_end(engine, parent->thread, wake);
        }
    } else if (submitter) {
        source_submit_returned(engine, submitter);
    }
}

/* Only an offer can tell that a worker has gone, so keep-alive needs no timer. */
static void retire_idle_workers(Engine *engine, Resource *pool)
{
    const ExecutorSpec *spec = &pool->spec->executor;
    while (pool->workers.length > spec->core && pool->idle.first) {
        Worker *worker = OWNER(pool->idle.first, Worker, idle_link);
        if (engine->now_ns - worker->idle_since_ns < spec->keep_alive_ns) {
            return;
        }
        engine_log(engine,
                   (Event){EVENT_WORKER_RETIRED, .resource = pool, .thread = worker->thread});
        list_remove(&pool->idle, &worker->idle_link);
        list_remove(&pool->workers, &worker->link);
        thread_destroy(engine, worker->thread);
        slab_give(&engine->workers, worker);
    }
}

/* Returns the worker, new or idle, that takes the next task at once; or NULL. */
static Worker *find_worker(Engine *engine, Resource *pool)
{
    const ExecutorSpec *spec = &pool->spec->executor;
    if (pool->workers.length < spec->core || pool->workers.length == 0) {
        return pool_add_worker(engine, pool);
    }
    if (pool->idle.first) {
        /* A SynchronousQueue keeps its takers on a stack. */
        Link *link = spec->queue == 0 ? pool->idle.last : pool->idle.first;
        list_remove(&pool->idle, link);
        return OWNER(link, Worker, idle_link);
    }
    if (pool->workers.length < spec->max && (spec->threads_first || is_full(pool))) {
        return pool_add_worker(engine, pool);
    }
    return NULL;
}

static void discard_oldest(Engine *engine, Resource *pool)
{
    Link *link = pool->queue.first;
    while (task_at(link)->started) {
        link = link->next;
    }
    drop_entry(engine, task_at(link), OUTCOME_DISCARDED);
}

static Offer overflow(Engine *engine, Task *task)
{
    Resource *pool = task->pool;
    engine_log(engine, (Event){EVENT_OVERFLOW, task, .resource = pool});
    pool->tally->overflow++;
    OnFull policy = pool->spec->executor.on_full;
    if (pool->state != POOL_RUNNING) {
        /* The JDK's other handlers drop the task without a word once the pool is shut down. */
        policy =
            policy == ON_FULL_ABORT || policy == ON_FULL_BLOCK ? ON_FULL_ABORT : ON_FULL_DISCARD;
    }
    switch (policy) {
    case ON_FULL_CALLER_RUNS:
        return OFFER_CALLER_RUNS;
    case ON_FULL_DISCARD:
        task_conclude(engine, task, OUTCOME_DISCARDED, NULL);
        return OFFER_TAKEN;
    case ON_FULL_DISCARD_OLDEST:
        discard_oldest(engine, pool);
        enqueue(engine, task);
        return OFFER_TAKEN;
    case ON_FULL_BLOCK:
        list_append(&pool->blocked, &task->link);
        return OFFER_BLOCKED;
    default:
        task_conclude(engine, task, OUTCOME_REJECTED, pool);
        return OFFER_REJECTED;
    }
}

Offer executor_offer(Engine *engine, Task *task)
{
    Resource *pool = task->pool;
    if (pool->state != POOL_RUNNING && !task->started) {
        return overflow(engine, task);
    }
    retire_idle_workers(engine, pool);
    Worker *worker = find_worker(engine, pool);
    if (worker) {
        pool_run(engine, task, worker->thread);
        thread_wake(engine, worker->thread);
    } else if (task->started || !is_full(pool)) {
        enqueue(engine, task);
    } else {
        return overflow(engine, task);
    }
    return OFFER_TAKEN;
}

void executor_run_on_caller(Engine *engine, Task *task, Thread *caller)
{
    task_mount(engine, task, caller);
    task->pool->tally->caller_runs++;
}

Flow executor_next_task(Engine *engine, Worker *worker)
{
    Resource *pool = worker->pool;
    if (pool->queue.first) {
        Task *task = task_at(pool->spec->executor.lifo ? pool->queue.last : pool->queue.first);
        if (task_ended(task)) {
            drop_entry(engine, task, OUTCOME_CANCELLED);
        } else {
            unlink_entry(task);
            pool_run(engine, task, worker->thread);
        }
        admit_blocked(engine, pool);
        return FLOW_ON;
    }
    if (pool->blocked.first) {
        Task *task = take_blocked(pool);
        pool_run(engine, task, worker->thread);
        release_submitter(engine, task);
        return FLOW_ON;
    }
    pool_idle(engine, worker);
    return FLOW_YIELD;
}

void executor_note_cancelled(Engine *engine, Task *task)
{
    Resource *pool = task->pool;
    /* Otherwise the slot stays taken: the JDK only drops a cancelled task when a worker polls it.
     */
    if (pool->spec->executor.remove_cancelled) {
        drop_entry(engine, task, OUTCOME_CANCELLED);
        admit_blocked(engine, pool);
    }
}

void executor_drain(Engine *engine, Resource *pool, bool cancel)
{
    LIST_EACH (link, &pool->queue) {
        if (!task_at(link)->started) {
            drop_entry(engine, task_at(link), cancel ? OUTCOME_CANCELLED : OUTCOME_DRAINED);
        }
    }
}
