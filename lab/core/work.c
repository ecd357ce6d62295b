/* The steps that stand for work: sleep and compute. */
#include "core/core.h"

Flow step_sleep(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ > 0) {
        return wait_finish_step(task);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    int64_t ns = value_draw(engine, &frame->step->amount, task_context(engine, task));
    int64_t until_ns = engine_deadline(engine, ns);
    engine_log(engine, (Event){EVENT_SLEEP, task, frame->step, .numbers = {until_ns}});
    return wait_begin(engine, task->thread, WAIT_SLEEP, NULL, until_ns);
}

Flow work_begin(Engine *engine, Task *task, const Step *step, int64_t ns)
{
    ns = smaller(ns, LARGEST);
    engine_log(engine, (Event){EVENT_COMPUTE, task, step, .numbers = {ns, ENDLESS}});
    engine->driver->compute(engine->driver, task->thread, ns);
    return wait_begin(engine, task->thread, WAIT_WORK, NULL, ENDLESS);
}

/* Where a marked thread stops that has computed `done_ns`: at its next check, or at the end. */
static int64_t next_check(const Frame *frame, int64_t done_ns)
{
    int64_t check_ns = frame->compute.check_ns;
    if (check_ns == ENDLESS) {
        return frame->compute.ns;
    }
    int64_t checks = larger(1, (done_ns + check_ns - 1) / check_ns);
    return smaller(frame->compute.ns, checks * check_ns);
}

void compute_cut_short(Engine *engine, Thread *thread)
{
    Frame *frame = thread->task->frame;
    int64_t done_ns = frame->compute.ns - engine->driver->compute_left(engine->driver, thread);
    frame->compute.stop_ns = next_check(frame, done_ns);
    if (frame->compute.stop_ns < frame->compute.ns) {
        engine->driver->compute_less(engine->driver, thread,
                                     frame->compute.ns - frame->compute.stop_ns);
    }
}

Flow step_compute(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    if (frame->phase++ == 0) {
        frame->compute.ns = smaller(value_take(engine, task, &step->amount), LARGEST);
        frame->compute.check_ns = larger(value_take(engine, task, &step->timeout), 1);
    } else if (frame->compute.stop_ns == frame->compute.ns) {
        return FLOW_DONE;
    } else if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    } else {
        frame->compute.ns -= frame->compute.stop_ns;
    }
    engine_log(engine, (Event){EVENT_COMPUTE, task, step,
                               .numbers = {frame->compute.ns, frame->compute.check_ns}});
    frame->compute.stop_ns = task->thread->marked ? next_check(frame, 0) : frame->compute.ns;
    engine->driver->compute(engine->driver, task->thread, frame->compute.stop_ns);
    return wait_begin(engine, task->thread, WAIT_COMPUTE, NULL, ENDLESS);
}
