/* Virtual time: one thread of the machine, a heap of timers, and a line of woken threads. */
#include "clock/clock.h"

#include "clock/processors.h"
#include "core/closing.h"
#include "core/timer.h"
#include "support/hash.h"
#include "support/hot.h"

#define LAST_TIME_NS (LARGEST + 1)

enum {
    CLASS_SHIFT = 62
};

typedef struct {
    Driver driver;
    Engine engine;
    int64_t now_ns;
    Heap timers; /* by time, then class and order */
    List woken;  /* kept out of the heap for speed, and merged with it by `order` */
    uint64_t next_order;
    uint64_t shuffle_key;
    bool shuffles;
    bool at_horizon;
    /* A run stops at its horizon, or else goes on unaided from there for so many events. */
    int64_t until_ns, unaided_after_ns, most_events;
    Processors processors;
} VirtualClock;

static VirtualClock *clock_of(Driver *driver)
{
    return OWNER(driver, VirtualClock, driver);
}

static Processor *processor_of(VirtualClock *clock, const Thread *thread)
{
    return processors_find(&clock->processors, thread, clock->engine.scenario);
}

static uint64_t next_rank(VirtualClock *clock, TurnClass turn_class)
{
    uint64_t order = clock->next_order++;
    if (clock->shuffles) {
        uint64_t last = turn_class == TURN_SETTLE;
        return last << CLASS_SHIFT | hash_mix(clock->shuffle_key, order) >> (64 - CLASS_SHIFT);
    }
    return (uint64_t)turn_class << CLASS_SHIFT | order;
}

/* A new arrival or a timeout may free tasks that could not free one another. */
static bool is_aid(const Thread *thread, TurnClass turn_class)
{
    bool is_background = thread->role == ROLE_TIMER && thread->timer->is_background;
    return turn_class == TURN_ARRIVAL || (turn_class == TURN_DEADLINE && !is_background);
}

static HOT void arm(Driver *driver, Thread *thread, int64_t when_ns, TurnClass turn_class)
{
    VirtualClock *clock = clock_of(driver);
    if (turn_class == TURN_ARRIVAL && when_ns == clock->engine.scenario->until_ns) {
        when_ns++; /* it is still to come when the run stops */
    }
    if (when_ns > clock->unaided_after_ns && is_aid(thread, turn_class)) {
        return;
    }
    heap_insert(&clock->timers,
                (HeapEntry){(uint64_t)when_ns, next_rank(clock, turn_class), thread});
}

static void disarm(Driver *driver, Thread *thread)
{
    VirtualClock *clock = clock_of(driver);
    if (thread->woken) {
        thread->woken = false;
        list_remove(&clock->woken, &thread->link);
    } else if (heap_find(&clock->timers, thread)) {
        heap_remove(&clock->timers, thread);
    } else if (thread->slot) {
        Processor *processor = processor_of(clock, thread);
        sharing_remove(&processor->sharing, thread, clock->now_ns);
        processors_update(&clock->processors, processor);
    }
}

static HOT void wake(Driver *driver, Thread *thread)
{
    VirtualClock *clock = clock_of(driver);
    disarm(driver, thread);
    if (clock->shuffles) {
        arm(driver, thread, clock->now_ns, TURN_READY);
    } else {
        thread->order = next_rank(clock, TURN_READY);
        thread->woken = true;
        list_append(&clock->woken, &thread->link);
    }
}

static bool is_due(Driver *driver, const Thread *thread)
{
    (void)driver;
    return thread->woken || thread->slot;
}

static void compute(Driver *driver, Thread *thread, int64_t ns)
{
    VirtualClock *clock = clock_of(driver);
    Processor *processor = processor_of(clock, thread);
    if (processor) {
        sharing_add(&processor->sharing, thread, clock->now_ns, ns);
        processors_update(&clock->processors, processor);
    } else {
        arm(driver, thread, clock->now_ns + ns, TURN_READY);
    }
}

static int64_t compute_left(Driver *driver, Thread *thread)
{
    VirtualClock *clock = clock_of(driver);
    Processor *processor = processor_of(clock, thread);
    if (!processor) {
        return (int64_t)heap_find(&clock->timers, thread)->major - clock->now_ns;
    }
    int64_t left_ns = sharing_left(&processor->sharing, thread, clock->now_ns);
    processors_update(&clock->processors, processor);
    return left_ns;
}

static void compute_less(Driver *driver, Thread *thread, int64_t ns)
{
    VirtualClock *clock = clock_of(driver);
    Processor *processor = processor_of(clock, thread);
    if (processor) {
        sharing_reduce(&processor->sharing, thread, ns);
        processors_update(&clock->processors, processor);
        return;
    }
    int64_t left_ns = compute_left(driver, thread);
    disarm(driver, thread);
    compute(driver, thread, left_ns - ns);
}

/* Removes and returns the thread whose turn is next in this instant, or NULL. */
static Thread *next_due(VirtualClock *clock)
{
    Thread *done;
    while (clock->processors.busy.count &&
           (done = processors_take_done(&clock->processors, clock->now_ns))) {
        wake(&clock->driver, done);
    }
    const HeapEntry *timer = heap_first(&clock->timers);
    bool timer_due = timer && (int64_t)timer->major <= clock->now_ns;
    Thread *thread = clock->woken.first ? OWNER(clock->woken.first, Thread, link) : NULL;
    if (thread && !(timer_due && timer->minor < thread->order)) {
        disarm(&clock->driver, thread);
        return thread;
    }
    if (!timer_due) {
        return NULL;
    }
    thread = timer->thread;
    heap_remove(&clock->timers, thread);
    return thread;
}

/* Moves to the next instant at which something is due. Returns false if the run ends instead. */
static bool advance(VirtualClock *clock)
{
    if (clock->engine.events > clock->most_events ||
        !engine_goes_on(&clock->engine,
                        (int64_t)(clock->timers.count + clock->processors.busy.count))) {
        return false;
    }
    int64_t next_ns = ENDLESS;
    const Thread *next =
        clock->processors.busy.count ? processors_next(&clock->processors, &next_ns) : NULL;
    const HeapEntry *timer = heap_first(&clock->timers);
    if (timer && (int64_t)timer->major <= next_ns) {
        next_ns = (int64_t)timer->major;
        next = timer->thread;
    }
    if (next_ns > clock->until_ns) {
        clock->now_ns = clock->until_ns;
        clock->at_horizon = true;
        return false;
    }
    if (next_ns > LAST_TIME_NS) {
        engine_note_limit(&clock->engine, "time", next);
        return false;
    }
    clock->now_ns = next_ns;
    return true;
}

static HOT APART void run_turns(VirtualClock *clock)
{
    engine_start(&clock->engine);
    do {
        for (Thread *thread; (thread = next_due(clock));) {
            engine_turn(&clock->engine, thread, clock->now_ns);
        }
    } while (advance(clock));
}

static void run_until_halted(VirtualClock *clock)
{
    jmp_buf escape;
    clock->engine.escape = &escape;
    if (!setjmp(escape)) {
        run_turns(clock);
    }
    clock->engine.escape = NULL;
}

static Tally *run(const RunSettings *settings, int64_t until_ns, int64_t most_events)
{
    VirtualClock clock = {
        .driver = {.wake = wake,
                   .arm = arm,
                   .disarm = disarm,
                   .is_due = is_due,
                   .compute = compute,
                   .compute_left = compute_left,
                   .compute_less = compute_less,
                   .shares_cores = true},
        .until_ns = until_ns,
        .unaided_after_ns = until_ns == ENDLESS ? settings->scenario->until_ns : ENDLESS,
        .most_events = most_events,
        .shuffles = settings->shuffle_ties,
        .shuffle_key = hash_mix(hash_text("ties"), (uint64_t)settings->seed),
    };
    engine_init(&clock.engine, settings, &clock.driver);
    run_until_halted(&clock);
    if (settings->scenario->until_ns != ENDLESS) {
        clock.engine.tally->may_be_stuck =
            any_task_waits_since(&clock.engine, settings->scenario->until_ns);
    }
    heap_finish(&clock.timers);
    processors_finish(&clock.processors);
    return engine_finish(&clock.engine, clock.now_ns, clock.at_horizon);
}

Tally *virtual_run(const RunSettings *settings)
{
    return run(settings, settings->scenario->until_ns, ENDLESS);
}

bool virtual_run_stays_stuck(const RunSettings *settings, int64_t most_events)
{
    Tally *tally = run(settings, ENDLESS, most_events);
    bool stays = tally->may_be_stuck;
    tally_destroy(tally);
    return stays;
}
