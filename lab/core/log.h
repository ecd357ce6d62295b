/* Logging an event.
 *
 * A watchdog may stop the run at any event, and the summary must still follow from the log. So
 * every transition logs its event first, and changes the tally after it and before the next event.
 */
#pragma once

#include "core/engine.h"
#include "support/fatal.h"

typedef struct {
    const EventType *type;
    const Task *task;
    const Step *step;
    const Resource *resource;
    Thread *thread;
    const Service *service; /* that of `replica` need not be given */
    const Replica *replica;
    int64_t numbers[3];
    const char *words[2];
} Event;

/* Passes an event to the sink, which must be there. */
void engine_record(Engine *engine, Event event);

/* Halts the run if the event would pass a limit; else passes it to any sink, and counts it. */
void engine_log_in_full(Engine *engine, Event event) __attribute__((noinline));

/* Most events are only counted. This is a macro so that the compiler then does not build them. */
#define engine_log(engine, ...)                                                                    \
    (__builtin_expect((engine)->events >= (engine)->quiet_until, 0)                                \
         ? engine_log_in_full(engine, __VA_ARGS__)                                                 \
         : ((void)(__VA_ARGS__), (void)(engine)->events++))

/* Logs an event of a task's current step. */
static inline void step_log(Engine *engine, const EventType *type, const Task *task,
                            const Resource *resource)
{
    engine_log(engine, (Event){type, task, task->frame->step, .resource = resource});
}
