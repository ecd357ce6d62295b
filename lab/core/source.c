#include "core/source.h"

#include "core/accounts.h"
#include "core/arrivals.h"
#include "core/draw.h"
#include "core/injection.h"
#include "core/log.h"
#include "core/placement.h"
#include "core/popularity.h"
#include "core/random.h"
#include "core/task.h"
#include "core/thread.h"
#include "support/hash.h"
#include "support/hot.h"

static const EventType EVENT_ARRIVED = {
    NAME("submitted"), {FIELD("source"), FIELD("client"), FIELD("key")}, {FIELD("kind")}};

struct Source {
    const SourceSpec *spec;
    SourceTally *tally;
    int64_t index;
    uint64_t key;
    int64_t until_ns, count;
    Arrivals arrivals;
    Popularity popularity; /* of its keys, if they are drawn */
    double gap;            /* drawn one arrival ahead, so that the processor need not wait for it */
    Submitter *submitters;
    size_t submitter_count;
};

/* A client, the thread of an `every` source, or the one that keeps a rate source's time. */
struct Submitter {
    Source *source;
    Thread *thread;
    int64_t ordinal; /* of its last task */
    bool in_submit, awaits_answer;
};

static uint64_t task_key(const Source *source, int64_t ordinal)
{
    return hash_mix(source->key, (uint64_t)ordinal);
}

static int64_t take(Engine *engine, const Source *source, const Value *value, int64_t ordinal,
                    int64_t at_ns)
{
    int64_t drawn = value_draw(engine, value, task_key(source, ordinal), ordinal, at_ns);
    value_log(engine, value, drawn, NULL, source->index);
    return drawn;
}

static void schedule(Engine *engine, Submitter *submitter, int64_t due_ns)
{
    if (due_ns < submitter->source->until_ns) {
        engine->driver->arm(engine->driver, submitter->thread, due_ns, TURN_ARRIVAL);
    }
}

static void draw_gap(Source *source, int64_t ordinal)
{
    source->gap =
        random_exponential(hash_mix(task_key(source, ordinal), source->spec->rate.key + 1));
}

static void schedule_by_rate(Engine *engine, Source *source)
{
    Arrivals *arrivals = &source->arrivals;
    if (source->spec->type == SOURCE_EVEN) {
        bool ramps = source->spec->rate.form == VALUE_RAMP;
        schedule(engine, source->submitters,
                 ramps ? arrivals_next_even_on_ramp(arrivals) : arrivals_next_even(arrivals));
        return;
    }
    schedule(engine, source->submitters, arrivals_next_after(arrivals, source->gap));
    draw_gap(source, source->tally->offered + 1);
}

static const RatePhase *take_rates(Engine *engine, const Source *source)
{
    const Value *rate = &source->spec->rate;
    bool phased = rate->form == VALUE_PHASES || rate->form == VALUE_RAMP;
    size_t count = phased ? rate->entry_count : 1;
    RatePhase *phases = arena_allocate(&engine->arena, count + 1, sizeof *phases);
    for (size_t i = 0; i < count; i++) {
        phases[i].from_ns = phased ? rate->marks[i] : 0;
        phases[i].rate =
            take(engine, source, phased ? &rate->entries[i] : rate, 0, phases[i].from_ns);
    }
    for (size_t i = 0; rate->form == VALUE_RAMP && i + 1 < count; i++) {
        phases[i].slope = (double)(phases[i + 1].rate - phases[i].rate) /
                          (double)(phases[i + 1].from_ns - phases[i].from_ns);
    }
    phases[count].from_ns = ENDLESS;
    return injection_scale_rates(engine, source->spec, phases, count);
}

static void start_source(Engine *engine, Source *source)
{
    const SourceSpec *spec = source->spec;
    int64_t start_ns = take(engine, source, &spec->start, 0, 0);
    source->until_ns = take(engine, source, &spec->until, 0, 0);
    source->count = take(engine, source, &spec->count, 0, 0);
    int64_t clients = smaller(take(engine, source, &spec->clients, 0, 0), MOST_CLIENTS);
    arrivals_init(&source->arrivals, take_rates(engine, source), start_ns);
    draw_gap(source, 0);
    source->popularity =
        popularity_create(&engine->arena, spec->key_count, (double)spec->skew / 1e9);

    source->submitter_count = source->count > 0 ? (size_t)clients : 0;
    source->submitters = arena_allocate(&engine->arena, source->submitter_count, sizeof(Submitter));
    for (size_t i = 0; i < source->submitter_count; i++) {
        Submitter *submitter = &source->submitters[i];
        submitter->source = source;
        submitter->thread = thread_create(engine, ROLE_SUBMITTER);
        submitter->thread->submitter = submitter;
        if (source_has_rate(source->spec)) {
            schedule_by_rate(engine, source);
        } else {
            schedule(engine, submitter, start_ns);
        }
    }
}

void sources_start(Engine *engine)
{
    const Scenario *scenario = engine->scenario;
    engine->sources = arena_allocate(&engine->arena, scenario->source_count, sizeof(Source));
    for (size_t i = 0; i < scenario->source_count; i++) {
        engine->sources[i] = (Source){
            .spec = &scenario->sources[i],
            .tally = &engine->tally->sources[i],
            .index = (int64_t)i,
            .key = hash_mix(hash_mix(0, (uint64_t)engine->settings.seed), i),
        };
        engine->place = scenario->sources[i].path;
        start_source(engine, &engine->sources[i]);
    }
}

static APART void pause_if_free(Engine *engine, Submitter *submitter)
{
    Source *source = submitter->source;
    if (submitter->in_submit || submitter->awaits_answer ||
        source->tally->offered == source->count) {
        return;
    }
    int64_t pause_ns =
        take(engine, source, &source->spec->pause, submitter->ordinal, engine->now_ns);
    schedule(engine, submitter, engine_deadline(engine, pause_ns));
}

void source_submit_returned(Engine *engine, Submitter *submitter)
{
    submitter->in_submit = false;
    pause_if_free(engine, submitter);
}

void source_answered(Engine *engine, Submitter *submitter)
{
    if (submitter->awaits_answer) {
        submitter->awaits_answer = false;
        pause_if_free(engine, submitter);
    }
}

const char *source_place(const Submitter *submitter)
{
    return submitter->source->spec->path;
}

static APART int32_t draw_key(const Source *source, uint64_t task)
{
    return (int32_t)popularity_draw(&source->popularity, hash_mix(task, hash_text("key"))) - 1;
}

static Task *submit(Engine *engine, Submitter *submitter)
{
    Source *source = submitter->source;
    const SourceSpec *spec = source->spec;
    SourceTally *tally = source->tally;
    INVARIANT(tally->offered < source->count && !submitter->awaits_answer);
    uint64_t key = task_key(source, tally->offered);
    int32_t request_key = spec->key_count ? draw_key(source, key) : spec->key;
    Placement placement =
        spec->service ? placement_in_service(engine, spec->service, spec->pool, key, request_key)
                      : (Placement){(Pool *)resource_seen_from(engine, NULL, spec->pool)};
    Task *task = placement_create_task(engine, spec->kind, placement);
    int64_t client = spec->type == SOURCE_CLIENTS ? submitter - source->submitters : ENDLESS;
    engine_log(engine,
               (Event){&EVENT_ARRIVED, task, .resource = pool_resource(task->pool),
                       .service = placement.balanced_by, .replica = placement.replica,
                       .numbers = {source->index, client, spec->key_count ? request_key : ENDLESS},
                       .words = {spec->kind->name}});
    task->is_request = true;
    task->request_key = request_key;
    task->priority = spec->priority;
    task->is_paced = !source_has_rate(spec);
    account_submitted(engine, task);
    task->ordinal = tally->offered++;
    task->key = task->subject = key;
    if (task->ordinal == 0) {
        tally->first_ns = engine->now_ns;
    }
    tally->last_ns = engine->now_ns;
    placement_move_in(engine, task, placement);
    for (size_t i = 0; tally->offered == source->count && i < source->submitter_count; i++) {
        Thread *other = source->submitters[i].thread;
        if (!other->task) {
            engine->driver->disarm(engine->driver, other);
        }
    }
    return task;
}

/* Each arrival has a submitting thread of its own, but only caller-runs ever shows it. */
static Flow arrive_by_rate(Engine *engine, Source *source, Task *task)
{
    if (pool_offer(engine, task, NULL) == OFFER_CALLER_RUNS) {
        Thread *caller = thread_create(engine, ROLE_OWN);
        pool_run_on_caller(engine, task, caller);
        thread_wake(engine, caller);
    }
    if (source->tally->offered < source->count) {
        schedule_by_rate(engine, source);
    }
    return FLOW_YIELD;
}

Flow source_turn(Engine *engine, Submitter *submitter)
{
    Source *source = submitter->source;
    engine->place = source->spec->path;
    if (submitter->in_submit) {
        source_submit_returned(engine, submitter); /* it has run the task itself */
        return FLOW_YIELD;
    }
    Task *task = submit(engine, submitter);
    if (source_has_rate(source->spec)) {
        return arrive_by_rate(engine, source, task);
    }
    task->submitter = submitter;
    submitter->ordinal = task->ordinal;
    submitter->in_submit = true;
    submitter->awaits_answer = source->spec->type == SOURCE_CLIENTS;
    Offer offer = pool_offer(engine, task, NULL);
    if (offer == OFFER_CALLER_RUNS) {
        pool_run_on_caller(engine, task, submitter->thread);
        return FLOW_ON;
    }
    if (offer != OFFER_BLOCKED) {
        source_submit_returned(engine, submitter);
    }
    return FLOW_YIELD;
}
