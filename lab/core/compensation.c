/* How a stealing pool keeps enough workers active, after ForkJoinPool's signalWork and
 * tryCompensate. */
#include "core/core.h"

typedef enum {
    REPLACED,
    REDUCED,
    SPARE,
    SATURATED,
    REFUSED,
} Compensation;

static int64_t active_workers(const Resource *pool)
{
    return pool->workers.length - pool->idle.length - pool->blocked_workers;
}

static void wake_idle_worker(Engine *engine, Resource *pool)
{
    Worker *worker = OWNER(pool->idle.last, Worker, idle_link);
    list_remove(&pool->idle, &worker->idle_link);
    thread_wake(engine, worker->thread);
}

void stealing_signal(Engine *engine, Resource *pool)
{
    int64_t parallelism = pool->spec->stealing.parallelism;
    if (active_workers(pool) >= parallelism) {
        return;
    }
    if (pool->idle.last) {
        wake_idle_worker(engine, pool);
    } else if (pool->workers.length < parallelism) {
        thread_wake(engine, pool_add_worker(engine, pool)->thread);
    } else if (pool->queued_parts > 0 && pool->joiners.first) {
        wait_end(engine, OWNER(pool->joiners.first, Worker, idle_link)->thread, WAKE_GRANTED);
    }
}

static Compensation decide(const Resource *pool)
{
    const StealingSpec *spec = &pool->spec->stealing;
    int64_t active = active_workers(pool);
    if (pool->idle.last && active <= spec->parallelism) {
        return REPLACED;
    }
    if (active > spec->min_runnable && pool->workers.length >= spec->parallelism) {
        return REDUCED;
    }
    if (pool->workers.length < spec->max_threads) {
        return SPARE;
    }
    return spec->saturate ? SATURATED : REFUSED;
}

static Compensation compensate(Engine *engine, Worker *worker)
{
    static const char *const NAMES[] = {"replaced", "reduced", "spare", "saturated", "rejected"};
    Resource *pool = worker->pool;
    Task *task = worker->thread->task;
    Compensation result = decide(pool);
    engine_log(engine, (Event){EVENT_WORKER_BLOCKED, task, task->frame->step, pool, worker->thread,
                               .words = {NAMES[result]}});
    pool->blocked_workers += result < SATURATED;
    pool->tally->rejected += result == REFUSED;
    if (result == REPLACED) {
        wake_idle_worker(engine, pool);
    } else if (result == SPARE) {
        thread_wake(engine, pool_add_worker(engine, pool)->thread);
    }
    return result;
}

bool stealing_block_in_join(Engine *engine, Worker *worker)
{
    if (worker->in_managed) {
        return true;
    }
    Compensation result = compensate(engine, worker);
    if (result < SATURATED) {
        worker->blocked_in_join = true;
        list_append(&worker->pool->joiners, &worker->idle_link);
    }
    return result != REFUSED;
}

void stealing_unblock_from_join(Worker *worker)
{
    worker->blocked_in_join = false;
    worker->pool->blocked_workers--;
    list_remove(&worker->pool->joiners, &worker->idle_link);
}

Flow step_managed(Engine *engine, Task *task, Frame *frame)
{
    Worker *worker = stealing_worker(task->thread);
    if (frame->phase++ == 0) {
        frame->blocked_worker = worker && !worker->in_managed;
        if (frame->blocked_worker) {
            Compensation result = compensate(engine, worker);
            if (result == REFUSED) {
                return task_fail(task, ERROR_REJECTED);
            }
            worker->in_managed = true;
            worker->blocked_in_managed = result < SATURATED;
        }
        task->managed_depth++;
        return task_push(engine, task, frame->step->body, frame->key);
    }
    task->managed_depth--;
    if (worker && frame->blocked_worker) {
        engine_log(engine, (Event){EVENT_WORKER_UNBLOCKED, task, frame->step, worker->pool,
                                   .thread = task->thread});
        worker->pool->blocked_workers -= worker->blocked_in_managed;
        worker->in_managed = false;
    }
    return FLOW_DONE;
}
