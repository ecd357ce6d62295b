/* What the parts of the core share.
 *
 * A watchdog may stop the run at any event, and the summary must still follow from the log. So
 * every transition logs its event first, and changes the tally after it and before the next event.
 */
#pragma once

#include "core/engine.h"
#include "support/fatal.h"

typedef enum {
    FLOW_DONE,  /* the step has ended, with the task's `error` if it failed */
    FLOW_ON,    /* the thread goes on, with whatever frame is now on top */
    FLOW_YIELD, /* the turn ends */
} Flow;

/* Logging. */

typedef struct {
    EventType type;
    const Task *task;
    const Step *step;
    const Resource *resource;
    Thread *thread;
    int64_t numbers[2];
    const char *words[2];
} Event;

void engine_check_limits(Engine *engine);
void engine_record(Engine *engine, Event event);

static inline __attribute__((always_inline)) void engine_log(Engine *engine, Event event)
{
    if (engine->events >= engine->checkpoint) {
        engine_check_limits(engine);
    }
    if (engine->settings.sink) {
        engine_record(engine, event);
    }
    engine->events++;
}

/* Logs an event of a task's current step. */
static inline void step_log(Engine *engine, EventType type, const Task *task,
                            const Resource *resource)
{
    engine_log(engine, (Event){type, task, task->frame->step, .resource = resource});
}

static inline Resource *engine_resource(Engine *engine, const ResourceSpec *spec)
{
    return spec ? &engine->resources[spec->index] : NULL;
}

static inline int64_t engine_deadline(const Engine *engine, int64_t ns)
{
    return ns == ENDLESS ? ENDLESS : engine->now_ns + ns;
}

/* draw.c */

typedef struct {
    uint64_t key;
    int64_t ordinal, now_ns;
} DrawContext;

int64_t value_draw(Engine *engine, const Value *value, DrawContext context);

/* Takes a value for a task or, with `task` NULL, a source, and logs it unless it is plain. */
int64_t value_take_logged(Engine *engine, const Value *value, DrawContext context, const Task *task,
                          int64_t source);

static inline DrawContext task_context(const Engine *engine, const Task *task)
{
    return (DrawContext){task->frame->key, task->ordinal, engine->now_ns};
}

static inline int64_t value_take(Engine *engine, const Task *task, const Value *value)
{
    if (value->form == VALUE_PLAIN) {
        return value->low;
    }
    return value_take_logged(engine, value, task_context(engine, task), task, ENDLESS);
}

/* accounts.c */

void account_submitted(Engine *engine, const Task *task);
void account_started(Engine *engine, Task *task);
void account_outcome(Engine *engine, Task *task);
void account_exited(Engine *engine, Task *task);
void account_waiter_left(Engine *engine, Task *child);
void account_waiter_back(Task *child);
void account_waste(Engine *engine, const Task *task);
void account_queued(Engine *engine, Task *task, const Resource *resource);
void account_dequeued(Engine *engine, Task *task);
void account_active(const Resource *resource, int64_t change);
void account_wait(Engine *engine, const Thread *thread);

/* thread.c */

Thread *thread_create(Engine *engine, Role role);
void thread_destroy(Engine *engine, Thread *thread);
void thread_wake(Engine *engine, Thread *thread);

/* Begins a wait, in `line` if that is given, and with a timer unless the deadline is ENDLESS. */
Flow wait_begin(Engine *engine, Thread *thread, Wait wait, List *line, int64_t deadline_ns);

/* Logs `waiting` for the task's step, and begins that wait. */
Flow wait_announce(Engine *engine, Task *task, Wait wait, Resource *resource, int64_t deadline_ns);

/* The one way out of a wait: for a grant, a timer and an interrupt alike. */
void wait_end(Engine *engine, Thread *thread, Wake wake);

/* Returns why the thread's last wait ended, once. */
Wake wait_result(Thread *thread);

/* Ends a step whose wait is over: it fails only if an interrupt ended the wait. */
Flow wait_finish_step(Task *task);

/* The interrupt check. Returns true if the task's step must stop. */
bool wait_check_interrupt(Engine *engine, Task *task);

/* Interrupts the thread that carries a task. */
void task_signal(Engine *engine, Task *task);

/* task.c */

Task *task_create(Engine *engine, const Kind *kind, Resource *pool);
void task_release(Engine *engine, Task *task);
Family *task_family(Task *task);
void task_free_family(Task *task);

/* Puts a new or suspended task on top of a thread, and logs `started` or `resumed`. */
void task_mount(Engine *engine, Task *task, Thread *thread);
void task_unmount(Task *task);

/* Logs an outcome and tells whoever waits for it. `by` is the resource of a rejection. */
void task_conclude(Engine *engine, Task *task, Outcome outcome, const Resource *by);
void task_cancel(Engine *engine, Task *task, bool interrupt);

/* Ends the work of a task that has run its last step. */
void task_exit(Engine *engine, Task *task);

static inline bool task_ended(const Task *task)
{
    return task->outcome != OUTCOME_NONE && task->started == task->exited;
}

static inline Flow task_fail(Task *task, Error error)
{
    task->error = (uint8_t)error;
    task->refused_by = 0;
    return FLOW_DONE;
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

/* family.c */

void family_adopt(Task *parent, Task *child, size_t group);

/* Takes a child out of its parent's group. */
void family_drop(Engine *engine, Task *child);

/* Drops every child whose id is at least `first_id`. */
void family_drop_from(Engine *engine, Task *parent, int64_t first_id);

/* Lists the selected children in the task's Join, in order of submission. */
Join *family_select(Task *task, const Selection *selection);

/* pool.c */

typedef enum {
    OFFER_TAKEN, /* or discarded: the submitter is not told */
    OFFER_REJECTED,
    OFFER_CALLER_RUNS,
    OFFER_BLOCKED,
} Offer;

/* Offers a new or suspended task to its pool, or gives it a thread. `from` may be NULL. */
Offer pool_offer(Engine *engine, Task *task, Thread *from);

Worker *pool_add_worker(Engine *engine, Resource *pool);

/* Starts or resumes one of the pool's tasks on a thread, as work that the pool handed out. */
void pool_run(Engine *engine, Task *task, Thread *thread);
void pool_enqueue(Engine *engine, Task *task, List *queue, Thread *owner);
void pool_idle(Engine *engine, Worker *worker);
void pool_wake_watchers(Engine *engine, Resource *pool);

/* executor.c */

Offer executor_offer(Engine *engine, Task *task);
void executor_run_on_caller(Engine *engine, Task *task, Thread *caller);
Flow executor_next_task(Engine *engine, Worker *worker);
void executor_note_cancelled(Engine *engine, Task *task);

/* Rejects a blocked task, and wakes its submitter for that reason. */
void executor_turn_away(Engine *engine, Task *task, Wake wake);
void executor_drain(Engine *engine, Resource *pool, bool cancel);

/* stealing.c */

/* The thread's record as a worker of a stealing pool, or NULL. */
static inline Worker *stealing_worker(const Thread *thread)
{
    bool steals = thread && thread->role == ROLE_WORKER &&
                  thread->worker->pool->spec->type == RESOURCE_STEALING;
    return steals ? thread->worker : NULL;
}

static inline bool works_for(const Thread *thread, const Resource *pool)
{
    return thread && thread->role == ROLE_WORKER && thread->worker->pool == pool;
}

Offer stealing_offer(Engine *engine, Task *task, Thread *from);
Flow stealing_next_task(Engine *engine, Worker *worker);

/* Returns the task that a worker would take next, on behalf of any thread; or NULL. */
Task *stealing_find(Resource *pool, const Thread *thread);

/* Returns a task, other than its own children, with which a joining worker may help; or NULL. */
Task *stealing_find_help(Worker *worker, const Task *joiner);

/* Runs a queued task on top of the thread. It counts as stolen if `may_steal` and it lay in
 * another's deque. */
Flow stealing_run(Engine *engine, Task *task, Thread *thread, bool may_steal);
void stealing_note_cancelled(Engine *engine, Task *task);
void stealing_drain(Engine *engine, Resource *pool);

/* compensation.c */

/* Wakes or adds a worker if the pool has too few active. */
void stealing_signal(Engine *engine, Resource *pool);

/* Returns false if the worker may not block. */
bool stealing_block_in_join(Engine *engine, Worker *worker);
void stealing_unblock_from_join(Worker *worker);

/* source.c */

void sources_start(Engine *engine);

/* The turn of a source's thread that carries no task. */
Flow source_turn(Engine *engine, Submitter *submitter);
void source_submit_returned(Engine *engine, Submitter *submitter);
void source_answered(Engine *engine, Submitter *submitter);
const char *source_place(const Submitter *submitter);

/* fork.c */

void cancel_selected(Engine *engine, const Join *selected, bool interrupt);

/* split.c */

/* Makes a task split that many items next. */
Flow part_push(Engine *engine, Task *task, const Step *part, uint64_t key, int64_t items,
               int64_t threshold);

/* join.c */

void join_note_outcome(Engine *engine, const Task *child);
void join_note_ended(Engine *engine, const Task *child);

/* work.c */

/* Logs and begins computing that has no checks. `step` may be NULL. */
Flow work_begin(Engine *engine, Task *task, const Step *step, int64_t ns);

/* Shortens a marked thread's `compute` step to its next check. */
void compute_cut_short(Engine *engine, Thread *thread);

/* control.c */

/* Logs the decision of a `fail` step, and ends the step accordingly. */
Flow fail_if(Engine *engine, Task *task, bool fails);

/* retry.c */

void retries_init(Engine *engine);
RetryEntry *retry_share(RetryEntry *entry);
void retry_release(Engine *engine, RetryEntry *entry);

/* budget.c */

void budget_credit_request(Engine *engine, Resource *budget);
bool budget_spend(Engine *engine, Resource *budget);

/* batches.c */

struct Batches {
    int64_t total, done, size, min, max, grow_below_ns, shrink_above_ns;
    int64_t forked, began_ns; /* of the current batch */
};

/* The steps. */

typedef Flow StepFunction(Engine *engine, Task *task, Frame *frame);

StepFunction step_sleep, step_compute, step_fail, step_fail_first, step_hold, step_acquire,
    step_release, step_fork, step_join, step_cancel, step_retry, step_try, step_repeat, step_choose,
    step_batches, step_await, step_open, step_settle, step_snapshot, step_shutdown, step_split,
    step_part, step_managed, step_quiesce;
