/* Divide and conquer. */
#include "core/core.h"

#include "support/hash.h"

Flow part_push(Engine *engine, Task *task, const Step *part, uint64_t key, int64_t items,
               int64_t threshold)
{
    task_push(engine, task, part, key);
    task->frame->part.items = items;
    task->frame->part.threshold = threshold;
    return FLOW_ON;
}

Flow step_split(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    if (frame->phase++ > 0) {
        return FLOW_DONE;
    }
    int64_t items = smaller(value_take(engine, task, &step->amount), LARGEST);
    int64_t threshold = larger(value_take(engine, task, &step->split->threshold), 1);
    return items ? part_push(engine, task, step->body, frame->key, items, threshold) : FLOW_DONE;
}

Flow step_part(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        FORKED,
        SPLIT,
        JOINED,
        COMPUTED
    };
    const Step *step = frame->step;
    const SplitSpec *spec = step->split;
    int64_t items = frame->part.items;
    switch (task->error ? COMPUTED : frame->phase++) {
    case BEGIN:
        if (items <= frame->part.threshold) {
            Wide leaf_ns = (Wide)items * (Wide)value_take(engine, task, &spec->item);
            frame->phase = COMPUTED;
            return work_begin(engine, task, step, clamp_wide(leaf_ns));
        }
        frame->part.forked = larger(1, smaller(scale_by(items, spec->ratio), items - 1));
        return task_push(engine, task, spec->fork, frame->key);
    case FORKED:
        return part_push(engine, task, step, hash_mix(frame->key, 0), items - frame->part.forked,
                         frame->part.threshold);
    case SPLIT:
        return task_push(engine, task, spec->join, frame->key);
    case JOINED: {
        int64_t merge_ns = value_take(engine, task, &spec->merge);
        return merge_ns ? work_begin(engine, task, step, merge_ns) : FLOW_DONE;
    }
    default:
        return FLOW_DONE;
    }
}
