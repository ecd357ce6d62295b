/* Divide and conquer. */
#include "policies/children/children.h"

typedef struct {
    Value threshold, item, merge;
    int64_t ratio; /* billionths */
    const Step *fork, *join;
} SplitSpec;

/* One level of the recursion. */
typedef struct {
    int64_t items, threshold, forked;
} Part;

static Flow part_push(Engine *engine, Task *task, const Step *step, uint64_t key, int64_t items,
                      int64_t threshold)
{
    task_push(engine, task, step, key);
    *STATE(task->frame, Part) = (Part){items, threshold};
    return FLOW_ON;
}

static void prepare_part(Engine *engine, const Frame *above, Task *child)
{
    const Part *part = STATE(above, Part);
    child->is_part = true;
    part_push(engine, child, above->step, child->key, part->forked, part->threshold);
}

static Flow step_split(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    if (frame->phase++ > 0) {
        return FLOW_DONE;
    }
    const SplitSpec *spec = step->settings;
    int64_t items = smaller(value_take(engine, task, &step->amount), LARGEST);
    int64_t threshold = larger(value_take(engine, task, &spec->threshold), 1);
    return items ? part_push(engine, task, step->body, frame->key, items, threshold) : FLOW_DONE;
}

static Flow step_part(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        FORKED,
        SPLIT_IN_PLACE,
        JOINED,
        COMPUTED
    };
    const Step *step = frame->step;
    const SplitSpec *spec = step->settings;
    Part *part = STATE(frame, Part);
    int64_t items = part->items;
    switch (task_failing(task) ? COMPUTED : frame->phase++) {
    case BEGIN:
        if (items <= part->threshold) {
            Wide leaf_ns = (Wide)items * (Wide)value_take(engine, task, &spec->item);
            frame->phase = COMPUTED;
            return wait_for_work(
                engine, task, step,
                replica_cost(task->replica, injection_slow(engine, task, clamp_wide(leaf_ns))));
        }
        part->forked = larger(1, smaller(scale_by(items, spec->ratio), items - 1));
        return task_push(engine, task, spec->fork, frame->key);
    case FORKED:
        return part_push(engine, task, step, hash_mix(frame->key, 0), items - part->forked,
                         part->threshold);
    case SPLIT_IN_PLACE:
        return task_push(engine, task, spec->join, frame->key);
    case JOINED: {
        int64_t merge_ns = value_take(engine, task, &spec->merge);
        return merge_ns ? wait_for_work(engine, task, step,
                                        replica_cost(task->replica,
                                                     injection_slow(engine, task,
                                                                    smaller(merge_ns, LARGEST))))
                        : FLOW_DONE;
    }
    default:
        return FLOW_DONE;
    }
}

static const StepType PART = {.run = step_part};

static void read_split(Reader *reader, Node node, Node head, Step *step)
{
    SplitSpec *spec = reader_allocate(reader, sizeof *spec);
    step->amount = read_value(reader, head, UNIT_COUNT, 0);
    spec->threshold = read_value(reader, node_required(reader, node, "threshold"), UNIT_COUNT, 0);
    spec->item = read_value(reader, node_required(reader, node, "item"), UNIT_DURATION, 0);
    spec->merge = read_value(reader, node_key(reader, node, "merge"), UNIT_DURATION, 0);
    Node ratio = node_key(reader, node, "ratio");
    spec->ratio = read_plain(reader, ratio, UNIT_NUMBER, BILLION / 2);
    if (spec->ratio == 0 || spec->ratio >= BILLION) {
        reader_refuse(reader, ratio, "must lie between 0 and 1");
    }
    Node as = node_key(reader, node, "as");
    const Kind *kind = declare_kind(reader, as.json ? read_name(reader, as) : "part");

    Step *part = derive_step(reader, step, &PART);
    Step *fork = derive_fork(reader, step, (ForkSpec){kind, .prepare = prepare_part});
    fork->amount.low = 1;
    spec->fork = fork;
    spec->join = derive_join(reader, step, (JoinSpec){{SELECT_NEWEST, .number = 1}});
    part->settings = spec;
    step->settings = spec;
    step->body = part;
}

static const StepType SPLIT = {
    "Divides and conquers so many items.",
    KEYS({"split", "count"}, {"threshold", "count", REQUIRED}, {"item", "duration", REQUIRED},
         {"ratio", "plainNumber"}, {"merge", "duration"}, {"as", "name"}, WAIT_KEYS),
    read_split,
    step_split,
};

const Policy SPLIT_POLICY = {.steps = {&SPLIT}};
