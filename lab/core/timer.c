#include "core/timer.h"

#include "core/thread.h"
#include "support/fatal.h"
#include "support/hot.h"

void timer_stop(Engine *engine, Timer *timer)
{
    if (timer->thread && !engine->is_over) {
        engine->background_timers -= timer->is_background;
        INVARIANT(engine->background_timers >= 0 && timer->thread->timer == timer);
        thread_stop(engine, timer->thread);
        timer->thread = NULL;
    }
}

static Thread *renew_thread(Engine *engine, Timer *timer)
{
    INVARIANT(timer->fire);
    timer_stop(engine, timer);
    timer->thread = thread_create(engine, ROLE_TIMER);
    timer->thread->timer = timer;
    engine->background_timers += timer->is_background;
    return timer->thread;
}

void timer_set(Engine *engine, Timer *timer, int64_t when_ns)
{
    if (when_ns == ENDLESS) {
        timer_stop(engine, timer);
    } else {
        engine->driver->arm(engine->driver, renew_thread(engine, timer), when_ns, TURN_DEADLINE);
    }
}

void timer_wake(Engine *engine, Timer *timer)
{
    thread_wake(engine, renew_thread(engine, timer));
}

APART void timer_turn(Engine *engine, Timer *timer)
{
    engine->place = timer->place;
    engine->timer_turns++;
    timer_stop(engine, timer);
    timer->fire(engine, timer);
}
