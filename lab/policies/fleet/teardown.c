/* What becomes of the tasks, threads and resources of a replica that crashes or goes. */
#include "policies/fleet/fleet.h"

/* Takes a task out of every wait and queue, so that nothing is granted to it any more. */
static void freeze_task(Engine *engine, Task *task)
{
    Thread *thread = task->thread;
    if (thread && thread->task == task) {
        thread_halt(engine, thread);
    }
    if (task->frame) {
        task->frame->was_queued = task->queued_in != NULL;
    }
    if (task->queued_in) {
        if (task->queued_in == pool_resource(task->pool)) {
            task->references--; /* its entry's; the roster's keeps it */
        }
        account_dequeued(engine, task);
    }
    if (task->family && task->family->joining) {
        family_end_join(engine, task, true, false);
    }
}

/* Workers go with their pool, and any other thread with the task at its bottom. */
static void take_thread(Engine *engine, Task *task)
{
    if (task->started && task->thread && !task->below && task->thread->role != ROLE_WORKER) {
        thread_destroy(engine, task->thread);
    }
    task->thread = NULL;
    task->on_worker = false;
}

static void clear_pool(Engine *engine, Pool *pool)
{
    LIST_EACH (link, &pool->queue) {
        if (entry_at(link)->ended) {
            account_dequeued(engine, entry_at(link));
            task_release(engine, entry_at(link));
        }
    }
    LIST_EACH (link, &pool->workers) {
        Worker *worker = OWNER(link, Worker, link);
        thread_stop(engine, worker->thread);
        engine_give(engine, worker, pool->type->worker_size);
    }
}

static void clear_occupancy(Engine *engine, Resource *resource)
{
    INVARIANT(resource->now.queued == 0);
    account_active(engine, resource, -resource->now.active);
}

static void clear_resources(Engine *engine, Replica *replica)
{
    for (size_t i = 0; replica->resources && i < replica->service->spec->resource_count; i++) {
        Resource *resource = replica->resources[i];
        if (resource && resource->spec) {
            if (resource->spec->type->pool) {
                clear_pool(engine, (Pool *)resource);
            }
            clear_occupancy(engine, resource);
            keyed_visit(engine, resource, clear_occupancy);
        }
    }
    replica_reset(engine, replica);
}

static void give_back_shared(Engine *engine, Task *task)
{
    for (Frame *frame; (frame = task->frame); slab_give(&engine->frames, frame)) {
        if (frame->step->type->abandon) {
            frame->step->type->abandon(engine, task, frame);
        }
        task->frame = frame->up;
    }
    for (size_t i = 0; i < engine->scenario->resource_count; i++) {
        Resource *shared = engine->resources[i];
        if (shared && shared->spec->type->reclaim) {
            shared->spec->type->reclaim(engine, resource_of(engine, task, shared->spec), task);
        }
    }
}

static void end_task(Engine *engine, Task *task)
{
    give_back_shared(engine, task);
    task_fail(task, ERROR_CRASHED);
    if (task->started) {
        task_exit(engine, task);
        return;
    }
    task_conclude(engine, task, OUTCOME_FAILED, NULL);
    if (task->blocked) {
        task->blocked = false;
        engine->tally->backlog--;
        pool_release_submitter(engine, task, WAKE_GRANTED);
    }
}

void replica_tear_down(Engine *engine, Replica *replica)
{
    Roster *roster = &engine->roster;
    replica_list_tasks(engine, replica);
    for (size_t i = 0; i < roster->count; i++) {
        freeze_task(engine, roster->tasks[i]);
    }
    for (size_t i = 0; i < roster->count; i++) {
        take_thread(engine, roster->tasks[i]);
    }
    clear_resources(engine, replica);
    roster_call(engine, roster, end_task);
    INVARIANT(!replica->residents.first);
}
