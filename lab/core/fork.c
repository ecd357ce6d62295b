/* Making children, and cancelling them. */
#include "core/core.h"

#include "support/hash.h"

enum {
    BEGIN,
    NEXT_CHILD,
    COST_PAID,
    BLOCKED,
};

static Resource *target_pool(Engine *engine, const Task *task, const Step *step)
{
    if (step->resource) {
        return engine_resource(engine, step->resource);
    }
    if (stealing_worker(task->thread)) {
        return task->thread->worker->pool;
    }
    return task->pool && task->pool->spec->type == RESOURCE_STEALING ? task->pool : NULL;
}

static void begin(Engine *engine, const Task *task, Frame *frame)
{
    const Step *step = frame->step;
    frame->loop.done = 0;
    if (step->fork.style == FORK_BATCH) {
        /* Numbered across batches, so that the nth child draws the same at any batch size. */
        frame->loop.done = frame->up->batches->done;
        frame->loop.count = frame->loop.done + frame->up->batches->forked;
    } else {
        frame->loop.count =
            step->fork.style == FORK_PART ? 1 : value_take(engine, task, &step->amount);
    }
}

static Task *submit_child(Engine *engine, Task *task, Frame *frame, Resource *pool)
{
    const Step *step = frame->step;
    Task *child = task_create(engine, step->fork.kind, pool);
    engine_log(engine, (Event){EVENT_FORKED, child, step, pool, .numbers = {task->id},
                               .words = {child->kind->name}});
    child->root = task->root;
    child->root->references++;
    child->key = hash_mix(hash_mix(frame->key, step->key), (uint64_t)frame->loop.done++);
    child->ordinal = task->ordinal + task_family(task)->forks++;
    child->retry = retry_share(task->retry);
    child->attempt = task->attempt;
    account_submitted(engine, child);
    family_adopt(task, child, step->fork.group);
    if (step->fork.style == FORK_PART) {
        child->is_part = true;
        part_push(engine, child, step->body, child->key, frame->up->part.forked,
                  frame->up->part.threshold);
    }
    return child;
}

static Flow offer_child(Engine *engine, Task *task, Frame *frame, Task *child)
{
    switch (pool_offer(engine, child, task->thread)) {
    case OFFER_REJECTED:
        task->family->groups[child->group].next_index--; /* it never entered the group */
        family_drop(engine, child);
        return task_fail(task, ERROR_REJECTED);
    case OFFER_CALLER_RUNS:
        executor_run_on_caller(engine, child, task->thread);
        return FLOW_ON;
    case OFFER_BLOCKED:
        if (wait_check_interrupt(engine, task)) {
            executor_turn_away(engine, child, WAKE_INTERRUPTED);
            return task_fail(task, ERROR_INTERRUPTED);
        }
        frame->phase = BLOCKED;
        frame->loop.blocked = child;
        return wait_announce(engine, task, WAIT_ROOM, child->pool, ENDLESS);
    default:
        return FLOW_ON;
    }
}

Flow step_fork(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == BEGIN) {
        begin(engine, task, frame);
    } else if (frame->phase == BLOCKED) {
        Wake wake = wait_result(task->thread);
        if (wake != WAKE_GRANTED) {
            return task_fail(task, wake == WAKE_REJECTED ? ERROR_REJECTED : ERROR_INTERRUPTED);
        }
    }
    if (frame->loop.done == frame->loop.count) {
        return FLOW_DONE;
    }
    Resource *pool = target_pool(engine, task, frame->step);
    if (frame->phase != COST_PAID && stealing_worker(task->thread) &&
        works_for(task->thread, pool) && pool->spec->stealing.fork_cost_ns > 0) {
        frame->phase = COST_PAID;
        return work_begin(engine, task, frame->step, pool->spec->stealing.fork_cost_ns);
    }
    frame->phase = NEXT_CHILD;
    return offer_child(engine, task, frame, submit_child(engine, task, frame, pool));
}

void cancel_selected(Engine *engine, const Join *selected, bool interrupt)
{
    for (size_t i = 0; i < selected->count; i++) {
        task_cancel(engine, selected->children[i], interrupt);
    }
}

Flow step_cancel(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    cancel_selected(engine, family_select(task, &step->cancel.selection), step->cancel.interrupt);
    return FLOW_DONE;
}
