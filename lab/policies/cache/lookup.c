/* The `lookup` step: a hit, a load, or a wait for another task's load. */
#include "policies/cache/cache.h"

static const EventType EVENT_LOOKED_UP = {NAME("looked_up"), {FIELD("key")}, {FIELD("result")}};
static const EventType EVENT_LOAD_FAILED = {NAME("load_failed"), {FIELD("key")}, {FIELD("error")}};
static const EventType EVENT_SHARED = {NAME("shared"), {FIELD("key")}, {FIELD("error")}};
static const EventType EVENT_TOOK_OVER = {NAME("took_over"), {FIELD("key")}};
static const Wait FOR_LOAD = {"load", .interruptible = true, .queues = true};

enum {
    BEGIN,
    LOADING,
    WAITING,
    WOKEN_TO_SHARE,
    WOKEN_TO_LOAD,
};

typedef struct {
    Entry *entry; /* lasts while it is being loaded */
    int64_t key;
    Error shared_error;
} Lookup;

static void read_lookup(Reader *reader, Node node, Node head, Step *step)
{
    step->resource = read_resource_name(reader, head, &CACHE);
    const CacheSpec *cache = step->resource->settings;
    bool *draws_fresh_keys = reader_allocate(reader, sizeof(bool));
    *draws_fresh_keys = read_fresh_keys(reader, node, cache->draws_fresh_keys);
    step->settings = draws_fresh_keys;
    step->body = read_steps(reader, node_required(reader, node, "miss"));
}

static void log_key(Engine *engine, const EventType *type, Task *task, const char *word)
{
    engine_log(engine, (Event){type, task, task->frame->step, step_resource(engine, task),
                               .numbers = {STATE(task->frame, Lookup)->key}, .words = {word}});
}

static void wake_waiter(Engine *engine, Link *link, int phase, Error error)
{
    Thread *waiter = OWNER(link, Thread, link);
    waiter->task->frame->phase = phase;
    STATE(waiter->task->frame, Lookup)->shared_error = error;
    wait_end(engine, waiter, WAKE_GRANTED);
}

static void end_load(Engine *engine, Cache *cache, Entry *entry, Error error)
{
    LIST_EACH (link, &entry->loading->waiters) {
        wake_waiter(engine, link, WOKEN_TO_SHARE, error);
    }
    if (--entry->loading->count == 0) {
        engine_give(engine, entry->loading, sizeof(Loading));
        entry->loading = NULL;
        if (!entry->has_place) {
            entries_drop(engine, &cache->entries, entry);
        }
    }
}

static void hand_over(Engine *engine, Task *task, Entry *entry)
{
    log_key(engine, &EVENT_LOAD_FAILED, task, NULL);
    if (entry->loading->waiters.first) {
        wake_waiter(engine, entry->loading->waiters.first, WOKEN_TO_LOAD, ERROR_NONE);
    } else {
        end_load(engine, (Cache *)step_resource(engine, task), entry, ERROR_NONE);
    }
}

static void finish_load(Engine *engine, Task *task, Entry *entry)
{
    Cache *cache = (Cache *)step_resource(engine, task);
    Failure failure = task->failure;
    if (!task_failing(task)) {
        cache_fill(engine, cache, task, entry);
        end_load(engine, cache, entry, ERROR_NONE);
    } else if (failure.error == ERROR_INTERRUPTED || failure.cause == ERROR_INTERRUPTED) {
        hand_over(engine, task, entry);
    } else {
        log_key(engine, &EVENT_LOAD_FAILED, task, ERROR_NAMES[failure.cause]);
        end_load(engine, cache, entry, failure.cause);
    }
}

static LookupResult result_of(const CacheSpec *spec, const Entry *entry, int64_t now_ns)
{
    if (entry && !entry->is_void && now_ns < entry->until_ns) {
        return RESULT_HIT;
    }
    if (!entry || !entry->loading) {
        return RESULT_MISS;
    }
    if (!entry->is_void && now_ns - entry->until_ns < spec->stale_ns) {
        return RESULT_STALE;
    }
    return spec->coalesces ? RESULT_COALESCED : RESULT_MISS;
}

static Flow load(Engine *engine, Task *task, Frame *frame)
{
    frame->phase = LOADING;
    return task_push(engine, task, frame->step->body, frame->key);
}

static Flow begin(Engine *engine, Task *task, Frame *frame, Lookup *lookup)
{
    static const char *const WORDS_FOR[RESULT_COUNT] = {"hit", "miss", "stale", "coalesced"};
    const Step *step = frame->step;
    const CacheSpec *spec = step->resource->settings;
    Cache *cache = (Cache *)step_resource(engine, task);
    uint64_t subject =
        *(const bool *)step->settings ? hash_mix(frame->key, step->key) : task->subject;
    lookup->key = popularity_draw(&spec->popularity, hash_mix(subject, spec->draw_key));
    Entry *entry = cache_look_up(engine, cache, task, lookup->key);
    LookupResult result = result_of(spec, entry, engine->now_ns);
    log_key(engine, &EVENT_LOOKED_UP, task, WORDS_FOR[result]);
    ((CacheTally *)cache->resource.tally->own)->results[result]++;
    if (result == RESULT_HIT || result == RESULT_STALE) {
        return FLOW_DONE;
    }
    lookup->entry = entry = entry ? entry : entries_add(engine, &cache->entries, lookup->key);
    if (result == RESULT_MISS) {
        if (!entry->loading) {
            entry->loading = engine_take(engine, sizeof(Loading));
        }
        entry->loading->count++;
        return load(engine, task, frame);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    frame->phase = WAITING;
    wait_log(engine, task, &FOR_LOAD, &cache->resource, ENDLESS);
    return wait_begin(engine, task->thread, &FOR_LOAD, &entry->loading->waiters, ENDLESS);
}

static Flow step_lookup(Engine *engine, Task *task, Frame *frame)
{
    Lookup *lookup = STATE(frame, Lookup);
    if (frame->phase == BEGIN) {
        return begin(engine, task, frame, lookup);
    }
    if (frame->phase == LOADING) {
        finish_load(engine, task, lookup->entry);
        return FLOW_DONE;
    }
    if (wait_result(task->thread) == WAKE_INTERRUPTED) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    bool takes_over = frame->phase == WOKEN_TO_LOAD;
    log_key(engine, takes_over ? &EVENT_TOOK_OVER : &EVENT_SHARED, task,
            lookup->shared_error ? ERROR_NAMES[lookup->shared_error] : NULL);
    account_dequeued(engine, task);
    return takes_over ? load(engine, task, frame) : task_fail(task, lookup->shared_error);
}

static void abandon_lookup(Engine *engine, Task *task, Frame *frame)
{
    bool loads = frame->phase == LOADING || frame->phase == WOKEN_TO_LOAD;
    if (loads && !frame->step->resource->service) {
        hand_over(engine, task, STATE(frame, Lookup)->entry);
    }
}

static const StepType LOOKUP = {
    "Looks a key up in a cache, and runs `miss` to load it if it is not there.",
    KEYS({"lookup", "name"}, {"miss", "steps", REQUIRED}, {"key", "'request|'fresh|null"},
         WAIT_KEYS),
    read_lookup,
    step_lookup,
    advise_lookup,
    abandon_lookup,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (!site_is(site, "cache")) {
        return;
    }
    int64_t ttl_ns = site_amount(site, "ttl", UNIT_DURATION, ENDLESS);
    offer_value(offers, site, CHANGE_SETTING, "one load for all who miss a key", "coalesce",
                json_true());
    if (json_is_true(site_get(site, "coalesce"))) {
        offer_value(offers, site, CHANGE_SETTING, "a load of its own for each miss", "coalesce",
                    json_false());
    }
    static const double SPREADS[] = {0.2, 0.5};
    for (const double *spread = SPREADS;
         ttl_ns > 0 && ttl_ns != ENDLESS && spread < SPREADS + COUNT_OF(SPREADS); spread++) {
        offer_value(offers, site, CHANGE_SETTING, "jitter in how long entries last", "ttl",
                    json_pack("{s:[oo]}", "uniform",
                              amount_json(UNIT_DURATION, (1 - *spread) * (double)ttl_ns),
                              amount_json(UNIT_DURATION, (1 + *spread) * (double)ttl_ns)));
    }
    offer_sizes(offers, site, CHANGE_SETTING, "serving an expired entry while it reloads", "stale",
                UNIT_DURATION, ttl_ns, FACTORS(0.2, 1));
    offer_sizes(offers, site, CHANGE_CAPACITY, "a larger cache", "size", UNIT_COUNT,
                site_amount(site, "size", UNIT_COUNT, 0), MORE);
}

const Policy CACHE_POLICY = {&CACHE, {&LOOKUP}, .offer_changes = offer_changes};
