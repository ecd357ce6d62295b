/* A run's beginning and end, and the loop of a turn. */
#include "core/engine.h"

#include "core/closing.h"
#include "core/injection.h"
#include "core/log.h"
#include "core/placement.h"
#include "core/pool.h"
#include "core/random.h"
#include "core/source.h"
#include "core/task.h"
#include "core/thread.h"
#include "core/timer.h"
#include "support/hot.h"

#include <stdlib.h>
#include <string.h>

static const EventType EVENT_END = {NAME("end"), .words = {FIELD("status"), FIELD("limit")}};

static Slab *slab_for(Engine *engine, size_t size)
{
    INVARIANT(0 < size && size <= (size_t)RECORD_GRAIN * RECORD_SIZES);
    return &engine->records[(size - 1) / RECORD_GRAIN];
}

void *engine_take(Engine *engine, size_t size)
{
    return memset(slab_take(slab_for(engine, size)), 0, size);
}

void engine_give(Engine *engine, void *record, size_t size)
{
    slab_give(slab_for(engine, size), record);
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
    };
    for (size_t i = 0; i < RECORD_SIZES; i++) {
        engine->records[i].record_size = (i + 1) * RECORD_GRAIN;
    }
    placements_init(engine);
    injections_init(engine);
    engine->java_streams = arena_allocate(&engine->arena, scenario->stream_count, sizeof(uint64_t));
    for (size_t i = 0; i < scenario->stream_count; i++) {
        engine->java_streams[i] = java_random_seed(settings->seed);
    }
}

APART void engine_start(Engine *engine)
{
    sources_start(engine);
    if (engine->scenario->service_count > 0) {
        engine->scenario->services[0].type->start(engine);
    }
}

bool engine_goes_on(const Engine *engine, int64_t scheduled)
{
    bool goes_on = scheduled > engine->background_timers;
    for (size_t i = 0; !goes_on && scheduled > 0 && i < engine->scenario->service_count; i++) {
        goes_on = engine->services[i]->spec->type->could_move(engine->services[i]);
    }
    return goes_on;
}

void engine_note_limit(Engine *engine, const char *limit, const Thread *next_due)
{
    engine->tally->limit = limit;
    engine->tally->place = engine->place;
    if (next_due && next_due->task && next_due->task->frame) {
        engine->tally->place = next_due->task->frame->step->path;
    } else if (next_due && next_due->role == ROLE_SUBMITTER) {
        engine->tally->place = source_place(next_due->submitter);
    } else if (next_due && next_due->role == ROLE_TIMER) {
        engine->tally->place = next_due->timer->place;
    }
}

void engine_halt(Engine *engine, const char *limit)
{
    engine_note_limit(engine, limit, NULL);
    longjmp(*engine->escape, 1);
}

static Flow advance_task(Engine *engine, Task *task)
{
    Frame *frame = task->frame;
    if (!frame) {
        task_exit(engine, task);
        return FLOW_ON;
    }
    const Step *step = frame->step;
    engine->place = step->path;
    Flow flow = step->type->run(engine, task, frame);
    if (flow != FLOW_DONE) {
        return flow;
    }
    if (step->next && !task_failing(task)) {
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
        return thread->worker->pool->type->next_task(engine, thread->worker);
    }
    if (thread->role == ROLE_TIMER) {
        timer_turn(engine, thread->timer);
    } else {
        thread_destroy(engine, thread);
    }
    return FLOW_YIELD;
}

void engine_turn(Engine *engine, Thread *thread, int64_t now_ns)
{
    INVARIANT(now_ns >= engine->now_ns);
    if (now_ns > engine->now_ns) {
        engine->now_ns = now_ns;
        engine->instant_first_event = engine->events;
    }
    if (thread->wait) {
        wait_end(engine, thread, WAKE_EXPIRED);
    }
    Flow flow = FLOW_ON;
    while (flow != FLOW_YIELD) {
        flow = thread->task ? advance_task(engine, thread->task)
                            : advance_empty_thread(engine, thread);
    }
}

static void free_family(void *task, void *unused)
{
    (void)unused;
    free(((Task *)task)->family);
}

static void free_records(Engine *engine)
{
    placements_finish(engine);
    slab_visit(&engine->tasks, free_family, NULL);
    free(engine->roster.tasks);
    slab_finish(&engine->tasks);
    slab_finish(&engine->threads);
    slab_finish(&engine->frames);
    for (size_t i = 0; i < RECORD_SIZES; i++) {
        slab_finish(&engine->records[i]);
    }
    arena_finish(&engine->arena);
}

Tally *engine_finish(Engine *engine, int64_t now_ns, bool at_horizon)
{
    Tally *tally = engine->tally;
    INVARIANT(!engine->is_over && now_ns >= engine->now_ns);
    engine->now_ns = now_ns;
    engine->is_over = true;
    if (tally->limit) {
        tally->status = STATUS_WATCHDOG;
    } else if (at_horizon) {
        tally->status = STATUS_HORIZON;
    } else {
        tally->status = engine->live_tasks ? STATUS_STUCK : STATUS_QUIESCENT;
    }
    if (engine->settings.sink) {
        Step place = {.path = tally->place};
        engine_record(engine, (Event){&EVENT_END, .step = &place,
                                      .words = {STATUS_NAMES[tally->status], tally->limit}});
    }
    tally->events = engine->events + 1;
    tally->duration_ns = now_ns;
    close_accounts(engine);
    free_records(engine);
    return tally;
}
