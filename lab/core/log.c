#include "core/log.h"

enum {
    PROGRESS_EVENTS = 1 << 20
};

static void check_limits(Engine *engine)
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
    engine->quiet_until = engine->settings.sink ? 0 : engine->checkpoint;
}

void engine_record(Engine *engine, Event event)
{
    if (event.thread && event.thread->id < 0) {
        event.thread->id = engine->next_thread_id++;
    }
    const Service *service = event.replica ? event.replica->service : event.service;
    EventRecord record = {
        .type = event.type,
        .seq = engine->events,
        .t = engine->now_ns,
        .task = event.task ? event.task->id : ENDLESS,
        .thread = event.thread ? event.thread->id : ENDLESS,
        .step = event.step ? event.step->path : NULL,
        .resource = event.resource ? event.resource->name : NULL,
        .service = service ? service->spec->name : NULL,
        .replica = event.replica ? event.replica->index : ENDLESS,
        .numbers = {event.numbers[0], event.numbers[1], event.numbers[2]},
        .words = {event.words[0], event.words[1]},
    };
    engine->settings.sink->record(engine->settings.sink, &record);
}

void engine_log_in_full(Engine *engine, Event event)
{
    if (engine->events >= engine->checkpoint) {
        check_limits(engine);
    }
    if (engine->settings.sink) {
        engine_record(engine, event);
    }
    engine->events++;
}
