/* The steps with which a scenario stages an input: settle and snapshot. */
#include "policies/kit.h"

static const EventType EVENT_SNAPSHOT = {
    NAME("snapshot"), {FIELD("active"), FIELD("queued")}, {FIELD("name")}};
static const Wait SETTLING = {"settle", TURN_SETTLE, .interruptible = true};

typedef struct {
    const char *name;
    size_t index;
} Snapshot;

static void read_settle(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    (void)step;
    if (!json_is_true(head.json)) {
        reader_refuse(reader, head, "expected true");
    }
}

static Flow step_settle(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ > 0) {
        return wait_finish_step(task);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    wait_log(engine, task, &SETTLING, NULL, ENDLESS);
    return wait_begin(engine, task->thread, &SETTLING, NULL, engine->now_ns);
}

static void read_snapshot(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    Snapshot *snapshot = reader_allocate(reader, sizeof *snapshot);
    step->settings = snapshot;
    snapshot->name = read_name(reader, head);
    if (strcmp(snapshot->name, "end") == 0) {
        reader_refuse(reader, head, "the snapshot \"end\" is always taken; choose another name");
    }
    snapshot->index = names_intern(reader->scenario->snapshot_names, snapshot->name);
}

static Flow step_snapshot(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    const Snapshot *snapshot = step->settings;
    size_t count = engine->scenario->resource_count;
    Event event = {&EVENT_SNAPSHOT, task, step, .numbers = {ENDLESS, ENDLESS},
                   .words = {snapshot->name}};
    if (count == 0) {
        engine_log(engine, event);
    }
    for (size_t i = 0; i < count; i++) {
        Occupancy now = engine->tally->resources[i].now;
        event.resource = &(Resource){.name = engine->scenario->resources[i].name};
        event.numbers[0] = now.active;
        event.numbers[1] = now.queued;
        engine_log(engine, event);
        engine->tally->snapshots[snapshot->index * count + i] = now;
    }
    return FLOW_DONE;
}

static const StepType SETTLE = {
    "Waits until no other task is ready to run.",
    KEYS({"settle", "true"}, WAIT_KEYS),
    read_settle,
    step_settle,
};

static const StepType SNAPSHOT = {
    "Records each resource's occupancy.",
    KEYS({"snapshot", "name"}, ABOUT_KEY),
    read_snapshot,
    step_snapshot,
};

const Policy STAGING_POLICY = {.steps = {&SETTLE, &SNAPSHOT}};
