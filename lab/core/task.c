/* A task's two lifecycles: its outcome and its work. */
#include "core/core.h"

#include <stdlib.h>

Task *task_create(Engine *engine, const Kind *kind, Resource *pool)
{
    if (engine->live_tasks >= engine->scenario->limits.live_tasks) {
        engine_halt(engine, "live_tasks");
    }
    static const Task BLANK = {
        .waste_from_ns = ENDLESS,
        .cancelled_ns = ENDLESS,
        .attempt = 1,
        .references = 1, /* until it has ended */
        .outcome = OUTCOME_NONE,
    };
    Task *task = slab_take(&engine->tasks);
    *task = BLANK;
    task->kind = kind;
    task->pool = pool;
    task->root = task;
    task->submitted_ns = engine->now_ns;
    task->id = engine->next_task_id++;
    return task;
}

Family *task_family(Task *task)
{
    if (!task->family) {
        task->family = memory_allocate(1, sizeof(Family) + task->kind->group_count * sizeof(Group));
    }
    return task->family;
}

void task_free_family(Task *task)
{
    if (task->family) {
        free(task->family->raw_permits);
        free(task->family->join.children);
        free(task->family);
    }
}

void task_release(Engine *engine, Task *task)
{
    INVARIANT(task->references > 0);
    if (--task->references > 0) {
        return;
    }
    account_waste(engine, task);
    task_free_family(task);
    if (task->frame) {
        slab_give(&engine->frames, task->frame); /* a part that never started */
    }
    if (task->retry) {
        retry_release(engine, task->retry);
    }
    if (task->root != task) {
        task_release(engine, task->root);
    }
    slab_give(&engine->tasks, task);
}

void task_mount(Engine *engine, Task *task, Thread *thread)
{
    engine_log(engine, (Event){task->started ? EVENT_RESUMED : EVENT_STARTED, task,
                               .resource = task->pool, .thread = thread});
    if (thread->role == ROLE_WORKER && !thread->task) {
        thread->marked = false;
    }
    thread->marked |= task->marked;
    task->marked = false;
    task->thread = thread;
    task->below = thread->task;
    thread->task = task;
    if (!task->started) {
        account_started(engine, task);
        task_push(engine, task, task->is_part ? NULL : task->kind->steps, task->key);
    }
}

void task_unmount(Task *task)
{
    INVARIANT(task->thread->task == task);
    if (task->on_worker) {
        task->on_worker = false;
        account_active(task->pool, -1);
    }
    task->thread->task = task->below;
    task->thread = NULL;
    task->below = NULL;
}

static void task_end(Engine *engine, Task *task)
{
    engine->live_tasks--;
    if (task->awaited) {
        join_note_ended(engine, task);
    }
    task_release(engine, task);
}

void task_conclude(Engine *engine, Task *task, Outcome outcome, const Resource *by)
{
    INVARIANT(task->outcome == OUTCOME_NONE);
    engine_log(engine, (Event){(EventType)(EVENT_COMPLETED + outcome), task, .resource = by,
                               .words = {ERROR_NAMES[task->error]}});
    task->outcome = (uint8_t)outcome;
    account_outcome(engine, task);
    if (by && by == task->pool) {
        by->tally->rejected++;
    }
    if (task->queued_in && outcome != OUTCOME_CANCELLED) {
        account_dequeued(engine, task);
    }
    if (task->awaited) {
        join_note_outcome(engine, task);
    }
    Submitter *submitter = task->submitter;
    if (!task->started) {
        task_end(engine, task);
    }
    if (submitter) {
        source_answered(engine, submitter);
    }
}

void task_cancel(Engine *engine, Task *task, bool interrupt)
{
    if (task->outcome != OUTCOME_NONE) {
        return;
    }
    bool steals = task->pool && task->pool->spec->type == RESOURCE_STEALING;
    /* One that has not started is queued, and the queue's reference keeps it. */
    INVARIANT(task->started || task->queued_in);
    task_conclude(engine, task, OUTCOME_CANCELLED, NULL);
    if (!task->started) {
        (steals ? stealing_note_cancelled : executor_note_cancelled)(engine, task);
    } else if (interrupt && !steals) {
        task_signal(engine, task);
    }
}

void task_exit(Engine *engine, Task *task)
{
    if (task->outcome == OUTCOME_NONE) {
        if (task->error && task->refused_by) {
            task_conclude(engine, task, OUTCOME_REJECTED, &engine->resources[task->refused_by - 1]);
        } else {
            task_conclude(engine, task, task->error ? OUTCOME_FAILED : OUTCOME_COMPLETED, NULL);
        }
    }
    engine_log(engine, (Event){EVENT_WORK_EXITED, .task = task});
    account_exited(engine, task);
    task_unmount(task);
    if (task->family) {
        family_drop_from(engine, task, 0);
    }
    task_end(engine, task);
}
