/* ForkJoinPool's keys and figures, and `quiesce`. */
#include "policies/stealing/stealing.h"

static const EventType EVENT_QUIESCED = {NAME("quiesced"), .words = {FIELD("result")}};
static const Wait FOR_QUIET = {"quiet", TURN_DEADLINE, .interruptible = true};

enum {
    MOST_STEALING_THREADS = 32767
};

static const void *read_stealing(Reader *reader, Node node)
{
    StealingSpec *spec = reader_allocate(reader, sizeof *spec);
    spec->parallelism = read_between(reader, node_required(reader, node, "parallelism"), 1,
                                     MOST_STEALING_THREADS, 0);
    spec->max_threads = read_between(reader, node_key(reader, node, "max_threads"),
                                     spec->parallelism, ENDLESS, MOST_STEALING_THREADS);
    spec->min_runnable = read_plain(reader, node_key(reader, node, "min_runnable"), UNIT_COUNT, 1);
    spec->async_mode = read_flag(reader, node_key(reader, node, "async_mode"), false);
    spec->saturate = read_flag(reader, node_key(reader, node, "saturate"), false);
    spec->fork_cost_ns = read_plain(reader, node_key(reader, node, "fork_cost"), UNIT_DURATION, 0);
    spec->steal_cost_ns =
        read_plain(reader, node_key(reader, node, "steal_cost"), UNIT_DURATION, 0);
    return spec;
}

static void init(Engine *engine, Resource *resource)
{
    Stealing *stealing = (Stealing *)resource;
    stealing->spec = resource->spec->settings;
    stealing->victim_key =
        hash_mix(hash_text(resource->spec->name), (uint64_t)engine->settings.seed) +
        (resource->replica ? (uint64_t)resource->replica->index : 0);
}

static void finish(Engine *engine, Resource *resource)
{
    (void)engine;
    free(((Stealing *)resource)->stocked);
}

static void put_figures(json_t *object, const ResourceSpec *spec, const ResourceTally *tally)
{
    (void)spec;
    static const WorkerFigures BLANK = {0};
    const StealingFigures *figures = tally->own;
    json_t *workers = json_array();
    for (const WorkerFigures *one = tally->is_outline ? &BLANK : figures->first_worker; one;
         one = one->next) {
        json_t *worker = json_object();
        figure_put(worker, "tasks", one->tasks);
        figure_put(worker, "steals", one->steals);
        figure_put(worker, "work_ns", one->work_ns);
        json_array_append_new(workers, worker);
    }
    figure_put(object, "peak_threads", tally->peak_threads);
    figure_put(object, "steals", figures->steals);
    figure_put(object, "caller_runs", tally->caller_runs);
    json_object_set_new(object, "workers", workers);
}

static int64_t busy_size(const ResourceSpec *resource)
{
    return ((const StealingSpec *)resource->settings)->parallelism;
}

static double capacity(const ResourceSpec *resource)
{
    return advice_amount(((const StealingSpec *)resource->settings)->parallelism);
}

const ResourceType STEALING = {
    "stealing",
    "A pool like ForkJoinPool.",
    KEYS({"type"}, ABOUT_KEY, {"parallelism", "positiveCount", REQUIRED}, {"async_mode", "flag"},
         {"max_threads", "positiveCount"}, {"min_runnable", "plainCount"}, {"saturate", "flag"},
         {"fork_cost", "plainDuration"}, {"steal_cost", "plainDuration"}),
    .read = read_stealing,
    .size = sizeof(Stealing),
    .init = init,
    .finish = finish,
    .pool = &STEALING_POOL,
    .figures_size = sizeof(StealingFigures),
    .put_figures = put_figures,
    .busy_size = busy_size,
    .capacity = capacity,
};

static void read_quiesce(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->resource = read_resource_name(reader, head, &STEALING);
    note_use(reader, head, step->resource, true);
}

static Flow finish_quiesce(Engine *engine, Task *task, Resource *pool, const char *result)
{
    engine_log(engine, (Event){&EVENT_QUIESCED, task, task->frame->step, pool, .words = {result}});
    return FLOW_DONE;
}

static Flow step_quiesce(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        HELPING,
        WAITING
    };
    Resource *pool = step_resource(engine, task);
    Stealing *stealing = (Stealing *)pool;
    int64_t *deadline_ns = STATE(frame, int64_t);
    int64_t self = thief_of(task->thread, stealing) != NULL;
    if (frame->phase == BEGIN) {
        *deadline_ns = engine_deadline(engine, value_take(engine, task, &frame->step->timeout));
    } else if (frame->phase == WAITING) {
        stealing->quiescing_workers -= self;
    }
    frame->phase = HELPING;
    if (wait_result(task->thread) == WAKE_INTERRUPTED || wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    /* As in the JDK, the deadline is only looked at when there is nothing left to run. */
    Task *queued = stealing_find(stealing, task->thread);
    if (queued) {
        return stealing_run(engine, queued, task->thread, true);
    }
    if (stealing->pool.idle.length + stealing->quiescing_workers + self ==
        stealing->pool.workers.length) {
        return finish_quiesce(engine, task, pool, "quiet");
    }
    if (*deadline_ns <= engine->now_ns) {
        return finish_quiesce(engine, task, pool, "timeout");
    }
    frame->phase = WAITING;
    stealing->quiescing_workers += self;
    return wait_announce(engine, task, &FOR_QUIET, pool, *deadline_ns);
}

const StepType QUIESCE = {
    "Runs a stealing pool's queued tasks until it is quiet.",
    KEYS({"quiesce", "name"}, {"timeout", "duration"}, WAIT_KEYS),
    read_quiesce,
    step_quiesce,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "stealing")) {
        offer_sizes(offers, site, CHANGE_CAPACITY, "more threads", "parallelism", UNIT_COUNT,
                    busy_size(site->resource), MORE);
        offer_sizes(offers, site, CHANGE_CAPACITY, "more spare threads", "max_threads", UNIT_COUNT,
                    site_amount(site, "max_threads", UNIT_COUNT, 0), MORE);
    }
    if (site_is(site, "stealing") && site_get(site, "max_threads")) {
        offer_value(offers, site, CHANGE_SETTING, "waiting when no spare thread is left",
                    "saturate", json_true());
    }
}

const Policy STEALING_POLICY = {&STEALING, {&MANAGED, &QUIESCE}, .offer_changes = offer_changes};
