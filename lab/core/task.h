/* A task's two lifecycles: its outcome and its work. */
#pragma once

#include "core/engine.h"

/* What a policy keeps with a task. Every call is optional. */
typedef struct {
    size_t size; /* of its record, which begins with an Attachment */
    /* The task has submitted a child. Newer attachments hear of it first. */
    void (*forked)(Engine *engine, Attachment *attachment, Task *child);
    /* The task has started; has its outcome; has ended; or is `watched`, and its waiter has timed
     * out. */
    void (*started)(Engine *engine, Attachment *attachment);
    void (*concluded)(Engine *engine, Attachment *attachment);
    void (*ended)(Engine *engine, Attachment *attachment);
    void (*overdue)(Engine *engine, Attachment *attachment);
    /* The attachment is about to be freed. */
    void (*finish)(Engine *engine, Attachment *attachment);
} AttachmentType;

struct Attachment {
    const AttachmentType *type;
    Attachment *older;
};

/* Returns a new, zeroed attachment, which lasts as long as the task's record unless it is detached.
 */
void *task_attach(Engine *engine, Task *task, const AttachmentType *type);
void task_detach(Engine *engine, Task *task, Attachment *attachment);

/* The first attachment of a type from `attachment` on, or NULL. */
static inline void *attachment_find(Attachment *attachment, const AttachmentType *type)
{
    while (attachment && attachment->type != type) {
        attachment = attachment->older;
    }
    return attachment;
}

/* Halts the run if too many tasks are live. The caller logs `submitted`. */
Task *task_create(Engine *engine, const Kind *kind, Pool *pool);

/* Gives up one reference. The last frees the record. */
void task_release(Engine *engine, Task *task);

void roster_add(Roster *roster, Task *task);

/* Calls `visit` on each task that is still live when its turn comes, and empties the roster. */
void roster_call(Engine *engine, Roster *roster, void (*visit)(Engine *engine, Task *task));

/* Puts a new or suspended task on top of a thread, and logs `started` or `resumed`. */
void task_mount(Engine *engine, Task *task, Thread *thread);
void task_unmount(const Engine *engine, Task *task);

/* Logs an outcome and tells whoever waits for it. `by` is the resource of a rejection. A task that
 * has not started ends here, and is freed unless somebody holds a reference. */
void task_conclude(Engine *engine, Task *task, Outcome outcome, const Resource *by);

/* Does nothing to a task that has an outcome. */
void task_cancel(Engine *engine, Task *task, bool interrupt);

/* Likewise, with the cause `timeout` and no interrupt. It may also be blocked, or not yet offered.
 */
void task_time_out(Engine *engine, Task *task);

typedef enum {
    ON_TIME,
    OVERDUE,
    OVERDUE_WITH_FORKS,
} Lateness;

Lateness task_find_lateness(const Task *task);

/* Whether an expired deadline bears on the task's current step, and on what that forks. */
static inline Lateness task_lateness(const Task *task)
{
    return task->has_expiry ? task_find_lateness(task) : ON_TIME;
}

static inline bool task_must_stop(const Task *task)
{
    return task_lateness(task) != ON_TIME && !task->frame->step->ignore_interrupt;
}

/* Ends the work of a task that has run its last step. */
void task_exit(Engine *engine, Task *task);

static inline Error task_cause_of(const Task *task, Error error)
{
    return error == ERROR_INTERRUPTED && task->timed_out ? ERROR_TIMEOUT : error;
}

/* Ends the current step with that error, or with ERROR_NONE well. */
static inline Flow task_fail(Task *task, Error error)
{
    task->failure = (Failure){error, task_cause_of(task, error)};
    return FLOW_DONE;
}

static inline bool task_failing(const Task *task)
{
    return task->failure.error != ERROR_NONE;
}

/* Runs a list of steps, if it has any, and then the step that is now on top again. */
static inline Flow task_push(Engine *engine, Task *task, const Step *steps, uint64_t key)
{
    if (steps) {
        Frame *frame = slab_take(&engine->frames);
        *frame = (Frame){.up = task->frame, .step = steps, .key = key};
        task->frame = frame;
    }
    return FLOW_ON;
}
