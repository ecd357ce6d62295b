/* Fork and join in batches whose size follows the last one's duration. */
#include "core/core.h"

static Batches *begin(Engine *engine, Task *task, const Step *step)
{
    const BatchesSpec *spec = step->batches;
    Batches *batches = slab_take(&engine->batches);
    batches->done = 0;
    batches->total = value_take(engine, task, &step->amount);
    batches->size = smaller(value_take(engine, task, &spec->size), LARGEST);
    batches->min = larger(smaller(value_take(engine, task, &spec->min), LARGEST), 1);
    batches->max = larger(smaller(value_take(engine, task, &spec->max), LARGEST), batches->min);
    batches->grow_below_ns = value_take(engine, task, &spec->grow_below);
    batches->shrink_above_ns = value_take(engine, task, &spec->shrink_above);
    batches->size = larger(batches->min, smaller(batches->size, batches->max));
    return batches;
}

static void adapt_size(Engine *engine, Task *task, Batches *batches)
{
    int64_t took_ns = engine->now_ns - batches->began_ns;
    batches->done += batches->forked;
    if (took_ns < batches->grow_below_ns) {
        batches->size = smaller(batches->max, 2 * batches->size);
    } else if (took_ns > batches->shrink_above_ns) {
        batches->size = larger(batches->min, batches->size / 2);
    }
    engine_log(engine, (Event){EVENT_BATCH_ENDED, task, task->frame->step,
                               .numbers = {took_ns, batches->size}});
}

Flow step_batches(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        frame->batches = begin(engine, task, frame->step);
    } else if (!task->error) {
        adapt_size(engine, task, frame->batches);
    }
    Batches *batches = frame->batches;
    if (task->error || batches->done == batches->total) {
        slab_give(&engine->batches, batches);
        return FLOW_DONE;
    }
    batches->forked = smaller(batches->size, batches->total - batches->done);
    batches->began_ns = engine->now_ns;
    engine_log(engine, (Event){EVENT_BATCH, task, frame->step, .numbers = {batches->forked}});
    return task_push(engine, task, frame->step->body, frame->key);
}
