#include "study/judge/experiment.h"

#include "clock/clock.h"
#include "evidence/summary.h"
#include "support/fatal.h"

#include <stdlib.h>

void experiment_init(Experiment *experiment, const RunIdentity *identity, int64_t load_end_ns)
{
    const Scenario *original = identity->scenario;
    *experiment = (Experiment){
        *original, *identity, memory_allocate(original->injection_count, sizeof(Injection)),
        memory_allocate(original->source_count, sizeof(SourceSpec)), load_end_ns};
    for (size_t i = 0; i < original->injection_count; i++) {
        experiment->injections[i] = original->injections[i];
    }
    for (size_t i = 0; i < original->source_count; i++) {
        experiment->sources[i] = original->sources[i];
    }
    experiment->scenario.injections = experiment->injections;
    experiment->scenario.sources = experiment->sources;
    experiment->identity.scenario = &experiment->scenario;
}

void experiment_finish(Experiment *experiment)
{
    free(experiment->injections);
    free(experiment->sources);
}

void experiment_take_out_injection(Experiment *experiment, size_t index)
{
    INVARIANT(index < experiment->scenario.injection_count);
    Injection *injection = &experiment->injections[index];
    if (injection->effect == INJECT_BURST) {
        experiment_take_out_source(experiment, injection->source);
    }
    *injection = (Injection){INJECT_SLOW, injection->place, .replica = ENDLESS, .amount = BILLION,
                             .changes_nothing = true};
}

void experiment_take_out_source(Experiment *experiment, size_t index)
{
    INVARIANT(index < experiment->scenario.source_count);
    experiment->sources[index].count = (Value){VALUE_PLAIN, UNIT_COUNT, 0};
}

/* One that stops in the load's last tenth does too, unless another takes its place. */
static bool reaches_the_end(const Experiment *experiment, int64_t end_ns)
{
    bool is_close = end_ns > experiment->load_end_ns - experiment->load_end_ns / TIMES_AS_LONG;
    for (size_t i = 0; i < experiment->scenario.source_count; i++) {
        is_close &= experiment->sources[i].start.low < end_ns;
    }
    return is_close || end_ns > experiment->load_end_ns;
}

/* When the source stops, if it has no count and reaches the load's end; otherwise ENDLESS. */
static int64_t planned_end_ns(const Experiment *experiment, const SourceSpec *source)
{
    bool has_count = source->count.form != VALUE_PLAIN || source->count.low != ENDLESS;
    int64_t end_ns = smaller(source->until.low, experiment->scenario.until_ns);
    return has_count || source->until.form != VALUE_PLAIN || !reaches_the_end(experiment, end_ns)
               ? ENDLESS
               : end_ns;
}

bool experiment_would_lengthen(const Experiment *experiment, size_t source)
{
    return planned_end_ns(experiment, &experiment->sources[source]) != ENDLESS;
}

static int64_t first_planned_end_ns(const Experiment *experiment)
{
    int64_t end_ns = ENDLESS;
    for (size_t i = 0; i < experiment->scenario.source_count; i++) {
        end_ns = smaller(end_ns, planned_end_ns(experiment, &experiment->sources[i]));
    }
    return end_ns;
}

/* The last request of a quiet or hanging source may come long before its end. */
static int64_t last_moment_ns(const Experiment *experiment)
{
    int64_t end_ns = first_planned_end_ns(experiment);
    return end_ns == ENDLESS ? experiment->load_end_ns : end_ns - 1;
}

void experiment_make_twin(Experiment *experiment)
{
    int64_t last_ns = last_moment_ns(experiment);
    for (size_t i = 0; i < experiment->scenario.injection_count; i++) {
        if (injection_passes(&experiment->injections[i], last_ns)) {
            experiment_take_out_injection(experiment, i);
        }
    }
}

static int64_t times_or_endless(int64_t amount, int64_t times)
{
    return amount == ENDLESS ? ENDLESS : clamp_wide((Wide)amount * (Wide)times);
}

bool experiment_lengthen(Experiment *experiment, int64_t times)
{
    if (first_planned_end_ns(experiment) == ENDLESS) {
        return false;
    }
    Scenario *scenario = &experiment->scenario;
    int64_t last_ns = last_moment_ns(experiment);
    for (size_t i = 0; i < scenario->injection_count; i++) {
        Injection *injection = &experiment->injections[i];
        if (injection->start_ns > last_ns) {
            experiment_take_out_injection(experiment, i);
        } else if (injection->until_ns > last_ns) {
            injection->until_ns = injection->delay.until_ns = ENDLESS;
        }
    }
    for (SourceSpec *source = experiment->sources;
         source < experiment->sources + scenario->source_count; source++) {
        if (planned_end_ns(experiment, source) != ENDLESS) {
            source->until.low = times_or_endless(source->until.low, times);
        }
    }
    experiment->load_end_ns = times_or_endless(last_ns, times);
    scenario->until_ns = times_or_endless(scenario->until_ns, times);
    Limits *limits = &scenario->limits;
    limits->events = smaller(times * limits->events, HIGHEST_LIMIT);
    /* Live tasks take memory, so that limit grows no further than its default. */
    limits->live_tasks =
        larger(limits->live_tasks, smaller(times * limits->live_tasks, DEFAULT_LIVE_TASKS));
    return true;
}

Observation experiment_run(const Experiment *experiment)
{
    const RunIdentity *identity = &experiment->identity;
    Tally *tally =
        virtual_run(&(RunSettings){&experiment->scenario, identity->seed, identity->shuffle_ties});
    return (Observation){tally, summary_create(identity, tally)};
}

void observation_finish(Observation observation)
{
    json_decref(observation.summary);
    tally_destroy(observation.tally);
}
