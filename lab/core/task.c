#include "core/task.h"

#include "core/accounts.h"
#include "core/family.h"
#include "core/injection.h"
#include "core/log.h"
#include "core/placement.h"
#include "core/pool.h"
#include "core/source.h"
#include "core/thread.h"

#include <stdlib.h>

static const EventType EVENT_STARTED = {NAME("started")};
static const EventType EVENT_RESUMED = {NAME("resumed")};
static const EventType EVENT_WORK_EXITED = {NAME("work_exited")};
static const EventType OUTCOME_EVENTS[OUTCOME_NONE] = {
    [OUTCOME_COMPLETED] = {NAME("completed")},
    [OUTCOME_FAILED] = {NAME("failed"), .words = {FIELD("error")}},
    [OUTCOME_REJECTED] = {NAME("rejected")},
    [OUTCOME_DISCARDED] = {NAME("discarded")},
    [OUTCOME_CANCELLED] = {NAME("cancelled"), .words = {FIELD("cause")}},
    [OUTCOME_DRAINED] = {NAME("drained")},
};

void *task_attach(Engine *engine, Task *task, const AttachmentType *type)
{
    Attachment *attachment = engine_take(engine, type->size);
    *attachment = (Attachment){type, task->attachments};
    task->attachments = attachment;
    return attachment;
}

void task_detach(Engine *engine, Task *task, Attachment *attachment)
{
    Attachment **link = &task->attachments;
    while (*link != attachment) {
        INVARIANT(*link);
        link = &(*link)->older;
    }
    *link = attachment->older;
    if (attachment->type->finish) {
        attachment->type->finish(engine, attachment);
    }
    engine_give(engine, attachment, attachment->type->size);
}

Task *task_create(Engine *engine, const Kind *kind, Pool *pool)
{
    if (engine->live_tasks >= engine->scenario->limits.live_tasks) {
        engine_halt(engine, "live_tasks");
    }
    static const Task BLANK = {
        .left_ns = ENDLESS,
        .cancelled_ns = ENDLESS,
        .references = 1, /* until it has ended */
        .outcome = OUTCOME_NONE,
    };
    Task *task = slab_take(&engine->tasks);
    *task = BLANK;
    task->kind = kind;
    task->tally = &engine->tally->kinds[kind->index];
    task->pool = pool;
    task->root = task;
    task->submitted_ns = engine->now_ns;
    task->id = engine->next_task_id++;
    return task;
}

void task_release(Engine *engine, Task *task)
{
    INVARIANT(task->references > 0);
    if (--task->references > 0) {
        return;
    }
    INVARIANT(task->ended && !task->queued_in);
    account_waste(engine, task);
    free(task->family);
    if (task->frame) {
        slab_give(&engine->frames, task->frame); /* a part that never started */
    }
    while (task->attachments) {
        task_detach(engine, task, task->attachments);
    }
    if (task->root != task) {
        task_release(engine, task->root);
    }
    slab_give(&engine->tasks, task);
}

void roster_add(Roster *roster, Task *task)
{
    roster->tasks =
        memory_reserve(roster->tasks, &roster->capacity, roster->count + 1, sizeof(Task *));
    roster->tasks[roster->count++] = task;
    task->references++;
}

static int compare_ids(const void *a, const void *b)
{
    return (*(Task *const *)a)->id - (*(Task *const *)b)->id;
}

void roster_call(Engine *engine, Roster *roster, void (*visit)(Engine *engine, Task *task))
{
    if (roster->count > 1) {
        qsort(roster->tasks, roster->count, sizeof(Task *), compare_ids);
    }
    for (size_t i = 0; i < roster->count; i++) {
        if (!roster->tasks[i]->ended) {
            visit(engine, roster->tasks[i]);
        }
        task_release(engine, roster->tasks[i]);
    }
    roster->count = 0;
}

void task_mount(Engine *engine, Task *task, Thread *thread)
{
    INVARIANT(!task->ended && !task->blocked && thread->task != task);
    engine_log(engine, (Event){task->started ? &EVENT_RESUMED : &EVENT_STARTED, task,
                               .resource = pool_resource(task->pool), .thread = thread});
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
        const Step *first = task->kind->is_intercepted ? &INTERCEPTION : task->kind->steps;
        task_push(engine, task, task->is_part ? NULL : first, task->key);
        for (Attachment *attachment = task->attachments; attachment;
             attachment = attachment->older) {
            if (attachment->type->started) {
                attachment->type->started(engine, attachment);
            }
        }
    }
}

void task_unmount(const Engine *engine, Task *task)
{
    INVARIANT(task->thread->task == task);
    if (task->on_worker) {
        task->on_worker = false;
        account_active(engine, &task->pool->resource, -1);
    }
    task->thread->task = task->below;
    task->thread = NULL;
    task->below = NULL;
}

static void task_end(Engine *engine, Task *task)
{
    INVARIANT(!task->ended && engine->live_tasks > 0);
    INVARIANT(task->outcome != OUTCOME_NONE && task->started == task->exited);
    task->ended = true;
    engine->live_tasks--;
    for (Attachment *attachment = task->attachments; attachment; attachment = attachment->older) {
        if (attachment->type->ended) {
            attachment->type->ended(engine, attachment);
        }
    }
    if (task->parent) {
        family_note_ended(engine, task);
    }
    task_release(engine, task);
}

static Error cause_of(const Task *task, Outcome outcome)
{
    switch (outcome) {
    case OUTCOME_COMPLETED:
        return ERROR_NONE;
    case OUTCOME_FAILED:
        return task->failure.cause;
    case OUTCOME_CANCELLED:
        return task->cause ? (Error)task->cause : ERROR_INTERRUPTED;
    default:
        return ERROR_REJECTED;
    }
}

void task_conclude(Engine *engine, Task *task, Outcome outcome, const Resource *by)
{
    INVARIANT(task->outcome == OUTCOME_NONE);
    Error named = outcome == OUTCOME_CANCELLED ? (Error)task->cause : task->failure.error;
    engine_log(engine, (Event){&OUTCOME_EVENTS[outcome], task, .resource = by,
                               .words = {named ? ERROR_NAMES[named] : NULL}});
    task->outcome = (uint8_t)outcome;
    task->cause = (uint8_t)cause_of(task, outcome);
    account_outcome(engine, task);
    if (by && by == pool_resource(task->pool)) {
        by->tally->rejected++;
    }
    if (task->queued_in && outcome != OUTCOME_CANCELLED) {
        account_dequeued(engine, task);
    }
    for (Attachment *attachment = task->attachments; attachment; attachment = attachment->older) {
        if (attachment->type->concluded) {
            attachment->type->concluded(engine, attachment);
        }
    }
    if (task->parent) {
        family_note_outcome(engine, task);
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
    /* One that has not started is queued, and the queue's reference keeps it. */
    INVARIANT(task->started || task->queued_in);
    task_conclude(engine, task, OUTCOME_CANCELLED, NULL);
    if (!task->started) {
        task->pool->type->cancelled(engine, task);
    } else if (interrupt && !(task->pool && task->pool->type->never_interrupts)) {
        task_signal(engine, task);
    }
}

void task_time_out(Engine *engine, Task *task)
{
    if (task->outcome != OUTCOME_NONE) {
        return;
    }
    task->references++;
    task->cause = ERROR_TIMEOUT;
    task_conclude(engine, task, OUTCOME_CANCELLED, NULL);
    if (task->blocked) {
        pool_unblock(engine, task);
        pool_release_submitter(engine, task, WAKE_GRANTED);
    } else if (!task->started && task->queued_in) {
        task->pool->type->cancelled(engine, task);
    }
    task_release(engine, task);
}

Lateness task_find_lateness(const Task *task)
{
    Lateness lateness = ON_TIME;
    for (const Frame *frame = task->frame; frame; frame = frame->up) {
        if (frame->shields) {
            return lateness;
        }
        if (frame->expired && frame->propagates) {
            return OVERDUE_WITH_FORKS;
        }
        if (frame->expired) {
            lateness = OVERDUE;
        }
    }
    return task->doomed ? OVERDUE_WITH_FORKS : lateness;
}

void task_exit(Engine *engine, Task *task)
{
    INVARIANT(task->started && !task->exited && !task->frame);
    if (task->outcome == OUTCOME_NONE) {
        const Resource *by = resource_of(engine, task, task->failure.refused_by);
        Outcome unrefused = task_failing(task) ? OUTCOME_FAILED : OUTCOME_COMPLETED;
        task_conclude(engine, task, by ? OUTCOME_REJECTED : unrefused, by);
    }
    engine_log(engine, (Event){&EVENT_WORK_EXITED, .task = task});
    account_exited(engine, task);
    if (task->thread) { /* a crash has taken it */
        task_unmount(engine, task);
    }
    if (task->family) {
        family_drop_from(engine, task, 0);
    }
    task_end(engine, task);
}
