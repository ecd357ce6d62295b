/* Fork and join in batches whose size follows the last one's duration. */
#include "policies/children/children.h"

static const EventType EVENT_BATCH = {NAME("batch"), {FIELD("size")}};
static const EventType EVENT_BATCH_ENDED = {NAME("batch_ended"), {FIELD("ns"), FIELD("size")}};

typedef struct {
    Value size, min, max, grow_below, shrink_above;
} BatchesSpec;

typedef struct {
    Attachment attachment;
    int64_t total, done, size, min, max, grow_below_ns, shrink_above_ns;
    int64_t forked, began_ns; /* of the current batch */
} Batches;

static const AttachmentType BATCHES_ATTACHMENT = {sizeof(Batches)};

static int64_t batch_size(const Frame *frame)
{
    return (*STATE(frame, Batches *))->forked;
}

/* Numbered across batches, so that the nth child draws the same at any batch size. */
static int64_t plan_batch(const Frame *frame, int64_t *earlier)
{
    *earlier = (*STATE(frame, Batches *))->done;
    return batch_size(frame);
}

static bool plainly_above(const Value *a, const Value *b)
{
    return a->form == VALUE_PLAIN && b->form == VALUE_PLAIN && a->low > b->low;
}

static void read_batches(Reader *reader, Node node, Node head, Step *step)
{
    BatchesSpec *spec = reader_allocate(reader, sizeof *spec);
    step->amount = read_value(reader, node_required(reader, node, "total"), UNIT_COUNT, 0);
    spec->size = read_value(reader, node_required(reader, node, "size"), UNIT_COUNT, 0);
    spec->min = read_value(reader, node_key(reader, node, "min"), UNIT_COUNT, 1);
    spec->max = read_value(reader, node_key(reader, node, "max"), UNIT_COUNT, ENDLESS);
    spec->grow_below = read_value(reader, node_key(reader, node, "grow_below"), UNIT_DURATION, 0);
    spec->shrink_above =
        read_value(reader, node_key(reader, node, "shrink_above"), UNIT_DURATION, ENDLESS);
    if (plainly_above(&spec->min, &spec->size) || plainly_above(&spec->size, &spec->max)) {
        reader_refuse(reader, node, "\"size\" must lie between \"min\" (1 by default) and \"max\"");
    }
    const Kind *kind = read_kind_name(reader, head);
    Step *fork = derive_fork(reader, step, (ForkSpec){kind, .plan = plan_batch});
    read_on(reader, node, kind, fork);
    fork->next = derive_join(reader, step, (JoinSpec){{SELECT_NEWEST}, batch_size});
    step->settings = spec;
    step->body = fork;
}

static Batches *begin(Engine *engine, Task *task, const Step *step)
{
    const BatchesSpec *spec = step->settings;
    Batches *batches = task_attach(engine, task, &BATCHES_ATTACHMENT);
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
    engine_log(engine, (Event){&EVENT_BATCH_ENDED, task, task->frame->step,
                               .numbers = {took_ns, batches->size}});
}

static Flow step_batches(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        *STATE(frame, Batches *) = begin(engine, task, frame->step);
    } else if (!task_failing(task)) {
        adapt_size(engine, task, *STATE(frame, Batches *));
    }
    Batches *batches = *STATE(frame, Batches *);
    if (task_failing(task) || batches->done == batches->total) {
        task_detach(engine, task, &batches->attachment);
        return FLOW_DONE;
    }
    batches->forked = smaller(batches->size, batches->total - batches->done);
    batches->began_ns = engine->now_ns;
    engine_log(engine, (Event){&EVENT_BATCH, task, frame->step, .numbers = {batches->forked}});
    return task_push(engine, task, frame->step->body, frame->key);
}

static const StepType BATCHES = {
    "Forks and joins children in batches of adapting size.",
    KEYS({"batches", "name"}, {"on", "name|null"}, {"total", "count", REQUIRED},
         {"size", "count", REQUIRED}, {"min", "count"}, {"max", "count"},
         {"grow_below", "duration"}, {"shrink_above", "duration"}, WAIT_KEYS),
    read_batches,
    step_batches,
    advice_body,
};

const Policy BATCHES_POLICY = {.steps = {&BATCHES}};
