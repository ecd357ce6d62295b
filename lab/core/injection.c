#include "core/injection.h"

#include "core/log.h"
#include "core/random.h"
#include "core/task.h"
#include "core/thread.h"

struct Delay {
    Step step; /* in which a task sleeps */
    int64_t struck;
};

static bool strikes(const Engine *engine, const Injection *injection, Effect effect,
                    const Task *task)
{
    if (injection->effect != effect || injection->kind != task->kind) {
        return false;
    }
    bool is_there = task->replica ? injection_covers(injection, task->replica->index)
                                  : injection->replica == ENDLESS;
    int64_t until_ns = effect == INJECT_DELAY ? injection->delay.until_ns : injection->until_ns;
    return is_there && injection->start_ns <= engine->now_ns && engine->now_ns < until_ns;
}

static void note_struck(const Engine *engine, size_t index, int64_t until_ns)
{
    if (engine->scenario->injections[index].until_ns < ENDLESS) {
        engine->tally->struck_until_ns = larger(engine->tally->struck_until_ns, until_ns);
    }
}

void injection_note_computed(const Engine *engine, const Task *task, int64_t began_ns)
{
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (injection->effect == INJECT_SLOW && injection->kind == task->kind &&
            injection_in_force(injection, began_ns)) {
            note_struck(engine, i, engine->now_ns);
        }
    }
}

int64_t injection_apply_slow(const Engine *engine, const Task *task, int64_t ns)
{
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (strikes(engine, injection, INJECT_SLOW, task)) {
            ns = scale_by(ns, injection->amount);
            note_struck(engine, i, ns == ENDLESS ? 0 : engine_deadline(engine, ns));
        }
    }
    return ns;
}

static bool comes_up(Engine *engine, const Task *task, const Injection *injection)
{
    bool does = random_between(hash_mix(task->key, injection->place.key), 0, BILLION - 1) <
                injection->amount;
    engine_log(engine, (Event){&EVENT_CHOSE, task, &injection->place, .numbers = {does}});
    return does;
}

static bool is_delayed_by(Engine *engine, const Task *task, size_t index)
{
    const Injection *injection = &engine->scenario->injections[index];
    return strikes(engine, injection, INJECT_DELAY, task) &&
           engine->delays[index].struck < injection->delay.count &&
           (injection->amount == BILLION || comes_up(engine, task, injection));
}

/* The frame's phase is the next injection to meet. */
static Flow intercept(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase > 0 && wait_result(task->thread) == WAKE_INTERRUPTED) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    while ((size_t)frame->phase < engine->scenario->injection_count) {
        size_t index = (size_t)frame->phase++;
        const Injection *injection = &engine->scenario->injections[index];
        if (strikes(engine, injection, INJECT_FAIL, task) && comes_up(engine, task, injection)) {
            return task_fail(task, ERROR_FAULT);
        }
        if (is_delayed_by(engine, task, index)) {
            engine->delays[index].struck++;
            frame->step = &engine->delays[index].step;
            if (wait_check_interrupt(engine, task)) {
                return task_fail(task, ERROR_INTERRUPTED);
            }
            int64_t until_ns =
                smaller(engine_deadline(engine, injection->delay.ns), injection->delay.until_ns);
            note_struck(engine, index, until_ns);
            engine_log(engine, (Event){&EVENT_SLEEP, task, frame->step, .numbers = {until_ns}});
            return wait_begin(engine, task->thread, &SLEEPING, NULL, until_ns);
        }
    }
    if (!task->kind->steps) {
        return FLOW_DONE;
    }
    frame->step = task->kind->steps;
    frame->phase = 0;
    return FLOW_ON;
}

const Step INTERCEPTION = {.type = &(const StepType){.run = intercept}};

void injections_init(Engine *engine)
{
    const Scenario *scenario = engine->scenario;
    engine->delays = arena_allocate(&engine->arena, scenario->injection_count, sizeof(Delay));
    for (size_t i = 0; i < scenario->injection_count; i++) {
        engine->delays[i].step = (Step){INTERCEPTION.type, scenario->injections[i].place.path};
    }
}

/* Multiplies `phase->rate` by what is in force as it begins, and returns when that next changes. */
static int64_t scale_phase(const Scenario *scenario, const SourceSpec *source, RatePhase *phase)
{
    int64_t next_ns = ENDLESS;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        if (!injection_scales(injection, source)) {
            continue;
        }
        if (injection_in_force(injection, phase->from_ns)) {
            phase->rate = scale_by(phase->rate, injection->amount);
            phase->slope *= (double)injection->amount / 1e9;
            next_ns = smaller(next_ns, injection->until_ns);
        } else if (phase->from_ns < injection->start_ns) {
            next_ns = smaller(next_ns, injection->start_ns);
        }
    }
    return next_ns;
}

const RatePhase *injection_scale_rates(Engine *engine, const SourceSpec *source,
                                       const RatePhase *phases, size_t count)
{
    const Scenario *scenario = engine->scenario;
    RatePhase *scaled =
        arena_allocate(&engine->arena, count + 2 * scenario->injection_count + 1, sizeof *scaled);
    RatePhase *out = scaled;
    for (int64_t at_ns = 0; at_ns != ENDLESS; out++) {
        bool slopes = phases->slope != 0;
        *out =
            (RatePhase){at_ns, slopes ? round_quantity(phase_rate_at(phases, at_ns)) : phases->rate,
                        phases->slope};
        at_ns = smaller(scale_phase(scenario, source, out), phases[1].from_ns);
        phases += at_ns == phases[1].from_ns;
    }
    out->from_ns = ENDLESS;
    return scaled;
}
