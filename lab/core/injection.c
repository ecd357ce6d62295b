#include "core/injection.h"

#include "core/log.h"
#include "core/random.h"
#include "core/task.h"

static bool strikes(const Engine *engine, const Injection *injection, Effect effect,
                    const Task *task)
{
    bool is_there = injection->replica == ENDLESS ||
                    (task->replica && task->replica->index == injection->replica);
    return is_there && injection->effect == effect && injection->kind == task->kind &&
           injection_in_force(injection, engine->now_ns);
}

int64_t injection_apply_slow(const Engine *engine, const Task *task, int64_t ns)
{
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (strikes(engine, injection, INJECT_SLOW, task)) {
            ns = scale_by(ns, injection->amount);
        }
    }
    return ns;
}

static bool fails_now(Engine *engine, const Task *task)
{
    bool fails = false;
    for (size_t i = 0; i < engine->scenario->injection_count && !fails; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (strikes(engine, injection, INJECT_FAIL, task)) {
            fails = random_between(hash_mix(task->key, injection->place.key), 0, BILLION - 1) <
                    injection->amount;
            engine_log(engine, (Event){&EVENT_CHOSE, task, &injection->place, .numbers = {fails}});
        }
    }
    return fails;
}

static Flow fail_or_begin(Engine *engine, Task *task, Frame *frame)
{
    if (fails_now(engine, task)) {
        return task_fail(task, ERROR_FAULT);
    }
    if (!task->kind->steps) {
        return FLOW_DONE;
    }
    frame->step = task->kind->steps;
    return FLOW_ON;
}

const Step INJECTED_FAILURE = {.type = &(const StepType){.run = fail_or_begin}};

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
