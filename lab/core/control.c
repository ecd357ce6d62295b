/* The steps that steer a task: fail, try, repeat and choose. */
#include "core/core.h"

#include "core/random.h"

Flow fail_if(Engine *engine, Task *task, bool fails)
{
    engine_log(engine, (Event){EVENT_CHOSE, task, task->frame->step, .numbers = {fails}});
    return fails ? task_fail(task, ERROR_FAULT) : FLOW_DONE;
}

Flow step_fail(Engine *engine, Task *task, Frame *frame)
{
    int64_t probability = value_take(engine, task, &frame->step->amount);
    uint64_t bits = hash_mix(frame->key, frame->step->key);
    return fail_if(engine, task, random_between(bits, 0, BILLION - 1) < probability);
}

Flow step_try(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        AFTER_BODY,
        AFTER_CATCH,
        AFTER_FINALLY
    };
    const Step *step = frame->step;
    switch (frame->phase++) {
    case BEGIN:
        return task_push(engine, task, step->body, frame->key);
    case AFTER_BODY:
        if (!task->error || !step->handlers.catches) {
            return FLOW_ON;
        }
        task->error = ERROR_NONE;
        return task_push(engine, task, step->handlers.catch_steps, frame->key);
    case AFTER_CATCH:
        frame->error = (Error)task->error;
        frame->refused_by = task->refused_by;
        task->error = ERROR_NONE;
        return task_push(engine, task, step->handlers.finally_steps, frame->key);
    default:
        if (!task->error) {
            task->error = (uint8_t)frame->error;
            task->refused_by = frame->refused_by;
        }
        return FLOW_DONE;
    }
}

Flow step_repeat(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        frame->loop.count = value_take(engine, task, &frame->step->amount);
        frame->loop.done = 0;
    }
    if (task->error || frame->loop.done == frame->loop.count) {
        return FLOW_DONE;
    }
    int64_t round = ++frame->loop.done;
    engine_log(engine, (Event){EVENT_ROUND, task, frame->step, .numbers = {round}});
    return task_push(engine, task, frame->step->body, hash_mix(frame->key, (uint64_t)round));
}

Flow step_choose(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    if (frame->phase++ > 0) {
        return FLOW_DONE;
    }
    /* Each branch in turn displaces the choice so far, with its share of the weight so far. */
    uint64_t key = hash_mix(frame->key, step->key);
    double total = 0;
    int64_t chosen = -1;
    for (size_t i = 0; i < step->choose.count; i++) {
        double weight = (double)value_take(engine, task, &step->choose.branches[i].weight);
        total += weight;
        if (random_open_unit(hash_mix(key, i)) * total <= weight && weight > 0) {
            chosen = (int64_t)i;
        }
    }
    if (chosen < 0) {
        return FLOW_DONE;
    }
    engine_log(engine, (Event){EVENT_CHOSE, task, step, .numbers = {chosen}});
    return task_push(engine, task, step->choose.branches[chosen].steps, frame->key);
}
