/* ForkJoinPool's queues: a deque for each worker, and one for submissions. */
#include "core/core.h"

#include "core/random.h"

static Task *task_at(Link *link)
{
    return OWNER(link, Task, link);
}

static void push(Engine *engine, Task *task, Worker *owner)
{
    Resource *pool = task->pool;
    pool_enqueue(engine, task, owner ? &owner->deque : &pool->queue, owner ? owner->thread : NULL);
    pool->queued_parts += task->is_part;
    if (!owner) {
        return;
    }
    task->thread = owner->thread;
    if (owner->deque.length == 1) {
        pool->stocked = memory_reserve(pool->stocked, &pool->stocked_capacity,
                                       pool->stocked_count + 1, sizeof(Worker *));
        owner->stocked_slot = pool->stocked_count++;
        pool->stocked[owner->stocked_slot] = owner;
    }
}

static void unlink_entry(Task *task)
{
    Resource *pool = task->pool;
    Worker *owner = task->thread ? task->thread->worker : NULL;
    list_remove(owner ? &owner->deque : &pool->queue, &task->link);
    pool->queued_parts -= task->is_part;
    task->thread = NULL;
    if (owner && owner->deque.length == 0) {
        Worker *last = pool->stocked[--pool->stocked_count];
        last->stocked_slot = owner->stocked_slot;
        pool->stocked[last->stocked_slot] = last;
    }
}

Offer stealing_offer(Engine *engine, Task *task, Thread *from)
{
    Resource *pool = task->pool;
    Worker *owner = works_for(from, pool) ? from->worker : NULL;
    if (!task->started && pool->state > (owner ? POOL_SHUT_DOWN : POOL_RUNNING)) {
        task_conclude(engine, task, OUTCOME_REJECTED, pool);
        return OFFER_REJECTED;
    }
    push(engine, task, owner);
    stealing_signal(engine, pool);
    pool_wake_watchers(engine, pool);
    return OFFER_TAKEN;
}

static Task *own_end(const Worker *worker)
{
    Link *link = worker->pool->spec->stealing.async_mode ? worker->deque.first : worker->deque.last;
    return link ? task_at(link) : NULL;
}

static size_t pick_victim(Resource *pool)
{
    pool->victim_key = hash_mix(pool->victim_key, 0);
    return (size_t)random_between(pool->victim_key, 0, (int64_t)pool->stocked_count - 1);
}

Task *stealing_find(Resource *pool, const Thread *thread)
{
    if (works_for(thread, pool) && thread->worker->deque.first) {
        return own_end(thread->worker);
    }
    if (pool->stocked_count > 0) {
        return task_at(pool->stocked[pick_victim(pool)]->deque.first);
    }
    return pool->queue.first ? task_at(pool->queue.first) : NULL;
}

/* An unrelated task might wait for something that the joiner, buried beneath it, holds. A part
 * waits only for its own parts, and a grandchild is work that the join is waiting for anyway. */
static bool may_help_with(const Task *task, const Task *joiner)
{
    return task->is_part ||
           (task->parent && task->parent->awaited && task->parent->parent == joiner);
}

Task *stealing_find_help(Worker *worker, const Task *joiner)
{
    Resource *pool = worker->pool;
    Task *task = own_end(worker);
    if (task && may_help_with(task, joiner)) {
        return task;
    }
    size_t first = pool->stocked_count ? pick_victim(pool) : 0;
    for (size_t i = 0; i < pool->stocked_count; i++) {
        Worker *victim = pool->stocked[(first + i) % pool->stocked_count];
        task = task_at(victim->deque.first);
        if (victim != worker && may_help_with(task, joiner)) {
            return task;
        }
    }
    return NULL;
}

Flow stealing_run(Engine *engine, Task *task, Thread *thread, bool may_steal)
{
    Resource *pool = task->pool;
    bool stolen = may_steal && task->thread && task->thread != thread;
    if (stolen) {
        engine_log(engine, (Event){EVENT_STOLEN, task, .resource = pool, .thread = thread,
                                   .numbers = {task->thread->id}});
        pool->tally->steals++;
        if (works_for(thread, pool)) {
            thread->worker->tally->steals++;
        }
    }
    unlink_entry(task);
    pool_run(engine, task, thread);
    if (stolen && pool->spec->stealing.steal_cost_ns > 0) {
        return work_begin(engine, task, NULL, pool->spec->stealing.steal_cost_ns);
    }
    return FLOW_ON;
}

Flow stealing_next_task(Engine *engine, Worker *worker)
{
    Task *task = stealing_find(worker->pool, worker->thread);
    if (task) {
        return stealing_run(engine, task, worker->thread, true);
    }
    engine_log(engine,
               (Event){EVENT_WORKER_IDLE, .resource = worker->pool, .thread = worker->thread});
    pool_idle(engine, worker);
    return FLOW_YIELD;
}

void stealing_note_cancelled(Engine *engine, Task *task)
{
    engine_log(engine, (Event){EVENT_DEQUEUED, task, .resource = task->pool});
    account_dequeued(engine, task);
    unlink_entry(task);
    task_release(engine, task);
}

static void cancel_entries(Engine *engine, List *queue)
{
    LIST_EACH (link, queue) {
        if (!task_at(link)->started) {
            task_cancel(engine, task_at(link), false);
        }
    }
}

void stealing_drain(Engine *engine, Resource *pool)
{
    cancel_entries(engine, &pool->queue);
    LIST_EACH (link, &pool->workers) {
        cancel_entries(engine, &OWNER(link, Worker, link)->deque);
    }
}

static Flow finish_quiesce(Engine *engine, Task *task, Resource *pool, const char *result)
{
    engine_log(engine, (Event){EVENT_QUIESCED, task, task->frame->step, pool, .words = {result}});
    return FLOW_DONE;
}

Flow step_quiesce(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        HELPING,
        WAITING
    };
    Resource *pool = engine_resource(engine, frame->step->resource);
    int64_t self = works_for(task->thread, pool);
    if (frame->phase == BEGIN) {
        frame->deadline_ns =
            engine_deadline(engine, value_take(engine, task, &frame->step->timeout));
    } else if (frame->phase == WAITING) {
        pool->quiescing_workers -= self;
    }
    frame->phase = HELPING;
    if (wait_result(task->thread) == WAKE_INTERRUPTED || wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    /* As in the JDK, the deadline is only looked at when there is nothing left to run. */
    Task *queued = stealing_find(pool, task->thread);
    if (queued) {
        return stealing_run(engine, queued, task->thread, true);
    }
    if (pool->idle.length + pool->quiescing_workers + self == pool->workers.length) {
        return finish_quiesce(engine, task, pool, "quiet");
    }
    if (frame->deadline_ns <= engine->now_ns) {
        return finish_quiesce(engine, task, pool, "timeout");
    }
    frame->phase = WAITING;
    pool->quiescing_workers += self;
    return wait_announce(engine, task, WAIT_QUIET, pool, frame->deadline_ns);
}
