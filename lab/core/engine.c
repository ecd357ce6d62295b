/* A run's beginning and end, its log, and the loop of a turn. */
#include "core/core.h"

#include "core/random.h"

#include <stdlib.h>

enum {
    PROGRESS_EVENTS = 1 << 20
};

static void init_resource(Engine *engine, Resource *resource, const ResourceSpec *spec)
{
    resource->spec = spec;
    resource->tally = &engine->tally->resources[spec->index];
    resource->victim_key = hash_mix(hash_text(spec->name), (uint64_t)engine->settings.seed);
    if (spec->type == RESOURCE_SEMAPHORE) {
        resource->free_permits = spec->semaphore.permits;
    } else if (spec->type == RESOURCE_BUDGET) {
        resource->tokens = (Wide)spec->budget.tokens * BILLION;
    }
}

void engine_init(Engine *engine, const RunSettings *settings, Driver *driver)
{
    const Scenario *scenario = settings->scenario;
    *engine = (Engine){
        .settings = *settings,
        .scenario = scenario,
        .driver = driver,
        .tally = tally_create(scenario),
        .tasks.record_size = sizeof(Task),
        .threads.record_size = sizeof(Thread),
        .frames.record_size = sizeof(Frame),
        .workers.record_size = sizeof(Worker),
        .batches.record_size = sizeof(Batches),
    };
    retries_init(engine);
    engine->resources = arena_allocate(&engine->arena, scenario->resource_count, sizeof(Resource));
    for (size_t i = 0; i < scenario->resource_count; i++) {
        init_resource(engine, &engine->resources[i], &scenario->resources[i]);
    }
    engine->java_streams = arena_allocate(&engine->arena, scenario->stream_count, sizeof(uint64_t));
    for (size_t i = 0; i < scenario->stream_count; i++) {
        engine->java_streams[i] = java_random_seed(settings->seed);
    }
}

void engine_start(Engine *engine)
{
    sources_start(engine);
}

void engine_note_limit(Engine *engine, const char *limit, const Thread *next_due)
{
    engine->tally->limit = limit;
    engine->tally->place = engine->place;
    if (next_due && next_due->task && next_due->task->frame) {
        engine->tally->place = next_due->task->frame->step->path;
    } else if (next_due && next_due->role == ROLE_SUBMITTER) {
        engine->tally->place = source_place(next_due->submitter);
    }
}

void engine_halt(Engine *engine, const char *limit)
{
    engine_note_limit(engine, limit, NULL);
    longjmp(*engine->escape, 1);
}

void engine_check_limits(Engine *engine)
{
    const Limits *limits = &engine->scenario->limits;
    int64_t instant_end = engine->instant_first_event + limits->steps_per_instant;
    if (engine->events >= limits->events) {
        engine_halt(engine, "events");
    }
    if (engine->events >= instant_end) {
        engine_halt(engine, "steps_per_instant");
    }
    if (engine->settings.progress && engine->events > 0 && engine->events % PROGRESS_EVENTS == 0) {
        engine->settings.progress(engine->settings.progress_context, engine->events,
                                  engine->now_ns);
    }
    int64_t progress_due = (engine->events / PROGRESS_EVENTS + 1) * PROGRESS_EVENTS;
    engine->checkpoint = smaller(progress_due, smaller(limits->events, instant_end));
}

void engine_record(Engine *engine, Event event)
{
    if (event.thread && event.thread->id < 0) {
        event.thread->id = engine->next_thread_id++;
    }
    EventRecord record = {
        .type = event.type,
        .seq = engine->events,
        .t = engine->now_ns,
        .task = event.task ? event.task->id : ENDLESS,
        .thread = event.thread ? event.thread->id : ENDLESS,
        .step = event.step ? event.step->path : NULL,
        .resource = event.resource ? event.resource->spec->name : NULL,
        .numbers = {event.numbers[0], event.numbers[1]},
        .words = {event.words[0], event.words[1]},
    };
    engine->settings.sink->record(engine->settings.sink, &record);
}

static StepFunction *const STEP_FUNCTIONS[] = {
    [STEP_SLEEP] = step_sleep,       [STEP_COMPUTE] = step_compute,
    [STEP_FAIL] = step_fail,         [STEP_FAIL_FIRST] = step_fail_first,
    [STEP_HOLD] = step_hold,         [STEP_ACQUIRE] = step_acquire,
    [STEP_RELEASE] = step_release,   [STEP_FORK] = step_fork,
    [STEP_JOIN] = step_join,         [STEP_CANCEL] = step_cancel,
    [STEP_RETRY] = step_retry,       [STEP_TRY] = step_try,
    [STEP_REPEAT] = step_repeat,     [STEP_CHOOSE] = step_choose,
    [STEP_BATCHES] = step_batches,   [STEP_AWAIT] = step_await,
    [STEP_OPEN] = step_open,         [STEP_SETTLE] = step_settle,
    [STEP_SNAPSHOT] = step_snapshot, [STEP_SHUTDOWN] = step_shutdown,
    [STEP_SPLIT] = step_split,       [STEP_PART] = step_part,
    [STEP_MANAGED] = step_managed,   [STEP_QUIESCE] = step_quiesce,
};

static Flow advance_task(Engine *engine, Task *task)
{
    Frame *frame = task->frame;
    if (!frame) {
        task_exit(engine, task);
        return FLOW_ON;
    }
    const Step *step = frame->step;
    engine->place = step->path;
    Flow flow = STEP_FUNCTIONS[step->type](engine, task, frame);
    if (flow != FLOW_DONE) {
        return flow;
    }
    if (step->next && !task->error) {
        frame->step = step->next;
        frame->phase = 0;
    } else {
        task->frame = frame->up;
        slab_give(&engine->frames, frame);
    }
    return FLOW_ON;
}

static Flow advance_empty_thread(Engine *engine, Thread *thread)
{
    if (thread->role == ROLE_SUBMITTER) {
        return source_turn(engine, thread->submitter);
    }
    if (thread->role == ROLE_WORKER) {
        return stealing_worker(thread) ? stealing_next_task(engine, thread->worker)
                                       : executor_next_task(engine, thread->worker);
    }
    thread_destroy(engine, thread);
    return FLOW_YIELD;
}

void engine_turn(Engine *engine, Thread *thread, int64_t now_ns)
{
    INVARIANT(now_ns >= engine->now_ns);
    if (now_ns > engine->now_ns) {
        engine->now_ns = now_ns;
        engine->instant_first_event = engine->events;
    }
    if (thread->wait != WAIT_NONE) {
        wait_end(engine, thread, WAKE_EXPIRED);
    }
    Flow flow = FLOW_ON;
    while (flow != FLOW_YIELD) {
        flow = thread->task ? advance_task(engine, thread->task)
                            : advance_empty_thread(engine, thread);
    }
}

static void close_wait(void *thread, void *engine)
{
    account_wait(engine, thread);
}

static void close_task(void *record, void *engine)
{
    Task *task = record;
    if (task->queued_in) {
        account_dequeued(engine, task);
    }
    account_waste(engine, task);
    task_free_family(task);
}

/* Ages and waste count up to the end, but the last occupancy stays as the snapshot "end". */
static void close_accounts(Engine *engine)
{
    size_t count = engine->scenario->resource_count;
    Occupancy *last = arena_allocate(&engine->arena, count, sizeof *last);
    for (size_t i = 0; i < count; i++) {
        last[i] = engine->tally->resources[i].now;
    }
    slab_visit(&engine->threads, close_wait, engine);
    slab_visit(&engine->tasks, close_task, engine);
    for (size_t i = 0; i < count; i++) {
        engine->tally->resources[i].now = last[i];
    }
}

static void free_records(Engine *engine)
{
    for (size_t i = 0; i < engine->scenario->resource_count; i++) {
        free(engine->resources[i].stocked);
    }
    Slab *slabs[] = {&engine->tasks,   &engine->threads,       &engine->frames,
                     &engine->workers, &engine->retry_entries, &engine->failure_plans,
                     &engine->batches};
    for (size_t i = 0; i < COUNT_OF(slabs); i++) {
        slab_finish(slabs[i]);
    }
    arena_finish(&engine->arena);
}

Tally *engine_finish(Engine *engine, int64_t now_ns, bool at_horizon)
{
    Tally *tally = engine->tally;
    engine->now_ns = now_ns;
    if (tally->limit) {
        tally->status = STATUS_WATCHDOG;
    } else if (at_horizon) {
        tally->status = STATUS_HORIZON;
    } else {
        tally->status = engine->live_tasks ? STATUS_STUCK : STATUS_QUIESCENT;
    }
    if (engine->settings.sink) {
        Step place = {.path = tally->place};
        engine_record(engine, (Event){EVENT_END, .step = &place,
                                      .words = {STATUS_NAMES[tally->status], tally->limit}});
    }
    tally->events = engine->events + 1;
    tally->duration_ns = now_ns;
    close_accounts(engine);
    free_records(engine);
    return tally;
}
