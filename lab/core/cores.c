#include "core/cores.h"

#include "support/fatal.h"

static const Cores *cores_of(const Engine *engine, const Replica *owner)
{
    return owner ? &owner->service->spec->cores : &engine->scenario->cores;
}

static Wide use_until(CoreUse *use, const Cores *cores, int64_t until_ns)
{
    int64_t since_ns = use->busy.since_ns;
    use->busy.since_ns = until_ns;
    if (cores->period_ns) {
        return (Wide)quota_spend(&use->quota, cores, use->computing, until_ns) *
               (Wide)(use->computing * BILLION);
    }
    return (Wide)cores_in_use(cores, use->computing) * (Wide)(until_ns - since_ns);
}

void cores_catch_up(Engine *engine, Replica *owner)
{
    const Cores *cores = cores_of(engine, owner);
    CoreUse *use = owner ? &owner->cores : &engine->cores;
    LoadMeter *busy = &use->busy;
    LoadSpan load = engine->tally->load;
    bool counts = !owner || owner->state == REPLICA_READY;
    Wide early = busy->since_ns < load.first_ns
                     ? use_until(use, cores, smaller(load.first_ns, engine->now_ns))
                     : 0;
    Wide loaded = 0;
    if (busy->since_ns <= load.last_ns) {
        loaded = use_until(use, cores, load.last_ns);
        busy->counted += busy->pending + (counts ? loaded : 0);
        busy->pending = 0;
    }
    Wide late = use_until(use, cores, engine->now_ns);
    busy->pending += counts ? late : 0;
    if (owner && !owner->service->spec->scales_on) {
        owner->usage.area += early + loaded + late;
    }
}

void cores_note_computing(Engine *engine, const Task *task, int64_t change)
{
    Replica *owner = cores_owner(task->replica);
    const Cores *cores = cores_of(engine, owner);
    CoreUse *use = owner ? &owner->cores : &engine->cores;
    int64_t others = smaller(use->computing, use->computing + change);
    if (engine->driver->shares_cores && cores_are_limited(cores) &&
        others * BILLION >= cores->size) {
        engine->tally->backlog += change;
    }
    if (cores_are_limited(cores) || (owner && owner->service->spec->scales)) {
        cores_catch_up(engine, owner);
    }
    use->computing += change;
    INVARIANT(use->computing >= 0);
}

void cores_close(Engine *engine)
{
    cores_catch_up(engine, NULL);
    engine->tally->busy = engine->cores.busy.counted;
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        const Service *service = engine->services[i];
        for (size_t j = 0; j < service->replica_count; j++) {
            cores_catch_up(engine, service->replicas[j]);
            service->tally->busy += service->replicas[j]->cores.busy.counted;
        }
    }
}
