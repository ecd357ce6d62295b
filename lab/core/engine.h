/* The core as its drivers see it. It has no clock, no lock and no I/O: a driver gives each thread
 * its turns and says what time it is, and the core says whom to wake and when. */
#pragma once

#include "core/event.h"
#include "core/state.h"
#include "support/slab.h"

#include <setjmp.h>

/* What a timer is for. Within an instant, turns run in this order. */
typedef enum {
    TURN_READY, /* a wake, or the end of a sleep, backoff or compute */
    TURN_SETTLE,
    TURN_DEADLINE,
    TURN_ARRIVAL,
} TurnClass;

/* A thread has at most one turn scheduled. */
typedef struct Driver {
    /* Optional: a thread has come to be, with no turn scheduled; a thread will get no more. */
    void (*spawn)(struct Driver *driver, Thread *thread);
    void (*retire)(struct Driver *driver, Thread *thread);
    /* Schedules a turn for now, in place of any timer. */
    void (*wake)(struct Driver *driver, Thread *thread);
    void (*arm)(struct Driver *driver, Thread *thread, int64_t when_ns, TurnClass turn_class);
    /* Takes back whatever turn the thread has scheduled. */
    void (*disarm)(struct Driver *driver, Thread *thread);
    bool (*is_due)(struct Driver *driver, const Thread *thread);
    /* Schedules a turn for when the thread has computed that long. */
    void (*compute)(struct Driver *driver, Thread *thread, int64_t ns);
    int64_t (*compute_left)(struct Driver *driver, Thread *thread);
    void (*compute_less)(struct Driver *driver, Thread *thread, int64_t ns);
    bool shares_cores; /* it goes by the scenario's `cores` */
} Driver;

typedef struct {
    const Scenario *scenario;
    int64_t seed;
    bool shuffle_ties;
    EventSink *sink; /* may be NULL */
    /* Optional; called about once in a million events. */
    void (*progress)(void *context, int64_t events, int64_t now_ns);
    void *progress_context;
    /* Optional; called for each request that has its outcome, or has none at the end. */
    void (*answered)(void *context, const Kind *kind, int64_t came_ns, int64_t took_ns, bool ok);
    void *answered_context;
} RunSettings;

typedef struct Source Source;
typedef struct Delay Delay;

enum {
    RECORD_GRAIN = 16,
    RECORD_SIZES = 16,
};

struct Engine {
    RunSettings settings;
    const Scenario *scenario;
    Driver *driver;
    /* Where engine_halt jumps. The driver sets it before engine_start and engine_turn. */
    jmp_buf *escape;
    Tally *tally;
    int64_t now_ns;
    int64_t events, instant_first_event;
    int64_t checkpoint;  /* no limit is passed and no progress is due before this many events */
    int64_t quiet_until; /* the same, but 0 if there is a sink */
    int64_t live_tasks;
    CoreUse cores; /* the top level's */
    Delay *delays; /* by injection */
    int32_t next_task_id, next_thread_id;
    const char *place;    /* the step or source that ran last */
    Resource **resources; /* the shared ones, by index */
    Service **services;
    int64_t background_timers, timer_turns;
    bool is_over;
    Source *sources;
    uint64_t *java_streams;
    Slab tasks, threads, frames;
    Slab records[RECORD_SIZES]; /* for engine_take */
    Roster roster; /* empty between turns; kept here, since a watchdog may cut one short */
    Arena arena;
};

void engine_init(Engine *engine, const RunSettings *settings, Driver *driver);

/* Schedules the first arrivals, at time 0. */
void engine_start(Engine *engine);

/* Runs a thread until it must wait. */
void engine_turn(Engine *engine, Thread *thread, int64_t now_ns);

/* Whether the run goes on, with so many turns scheduled. Background timers alone seldom keep it. */
bool engine_goes_on(const Engine *engine, int64_t scheduled);

/* Ends the run as a watchdog, even in mid-turn, by jumping to `escape`. */
_Noreturn void engine_halt(Engine *engine, const char *limit);

/* Records a watchdog between turns; `next_due` may be NULL. */
void engine_note_limit(Engine *engine, const char *limit, const Thread *next_due);

/* Logs `end`, frees the engine and returns the run's tally. `at_horizon` says that turns were
 * still scheduled. */
Tally *engine_finish(Engine *engine, int64_t now_ns, bool at_horizon);

/* For policies. */

/* Returns a small zeroed record. What is not given back is freed when the run ends. */
void *engine_take(Engine *engine, size_t size);
void engine_give(Engine *engine, void *record, size_t size);

/* The time that is `ns` from now, or ENDLESS. */
static inline int64_t engine_deadline(const Engine *engine, int64_t ns)
{
    return ns == ENDLESS ? ENDLESS : engine->now_ns + ns;
}
