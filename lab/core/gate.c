/* Gates, and the other steps with which a scenario stages an experiment. */
#include "core/core.h"

Flow step_await(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ > 0) {
        return wait_finish_step(task);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    Resource *gate = engine_resource(engine, frame->step->resource);
    return gate->open ? FLOW_DONE : wait_announce(engine, task, WAIT_GATE, gate, ENDLESS);
}

Flow step_open(Engine *engine, Task *task, Frame *frame)
{
    Resource *gate = engine_resource(engine, frame->step->resource);
    step_log(engine, EVENT_OPENED, task, gate);
    gate->open = true;
    LIST_EACH (link, &gate->waiters) {
        Thread *waiter = OWNER(link, Thread, link);
        account_dequeued(engine, waiter->task);
        wait_end(engine, waiter, WAKE_GRANTED);
    }
    return FLOW_DONE;
}

Flow step_settle(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ > 0) {
        return wait_finish_step(task);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    return wait_announce(engine, task, WAIT_SETTLE, NULL, ENDLESS);
}

Flow step_snapshot(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    size_t count = engine->scenario->resource_count;
    Event event = {EVENT_SNAPSHOT, task, step, .numbers = {ENDLESS, ENDLESS},
                   .words = {step->snapshot.name}};
    if (count == 0) {
        engine_log(engine, event);
    }
    for (size_t i = 0; i < count; i++) {
        Occupancy now = engine->tally->resources[i].now;
        event.resource = &engine->resources[i];
        event.numbers[0] = now.active;
        event.numbers[1] = now.queued;
        engine_log(engine, event);
        engine->tally->snapshots[step->snapshot.index * count + i] = now;
    }
    return FLOW_DONE;
}
