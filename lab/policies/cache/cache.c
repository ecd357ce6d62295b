/* A cache: how it begins, is filled and is flushed. */
#include "policies/cache/cache.h"

static const EventType EVENT_WARMED = {
    NAME("warmed"), {FIELD("key"), FIELD("until")}, {FIELD("result")}};
static const EventType EVENT_EVICTED = {NAME("evicted"), {FIELD("key")}};
static const EventType EVENT_FILLED = {NAME("filled"), {FIELD("key"), FIELD("until")}};

enum {
    MOST_KEYS = 100000000,
    HIGHEST_SKEW = 10,
    GOLDEN_SHARE = 618033989, /* billionths: its multiples spread evenly over any range of keys */
};

bool read_fresh_keys(Reader *reader, Node object, bool absent)
{
    Node key = node_option(reader, object, "key");
    return key.json ? read_word(reader, key, WORDS("request", "fresh")) : absent;
}

static void read_warmth(Reader *reader, Node warm, CacheSpec *spec)
{
    spec->is_warm = true;
    spec->warm_lookups_per_ttl = INFINITY;
    if (json_is_number(warm.json)) {
        double per_ns = (double)read_plain(reader, warm, UNIT_NUMBER, 0) / 1e18;
        spec->warm_lookups_per_ttl = per_ns > 0 ? per_ns * advice_mean(&spec->ttl) : 0;
    } else if (warm.json && !json_is_boolean(warm.json)) {
        reader_refuse(reader, warm, "expected true, false, or a number of lookups a second");
    } else {
        spec->is_warm = read_flag(reader, warm, true);
    }
}

static const void *read_cache(Reader *reader, Node node)
{
    CacheSpec *spec = reader_allocate(reader, sizeof *spec);
    int64_t keys = read_between(reader, node_option(reader, node, "keys"), 1, MOST_KEYS, 1);
    int64_t skew = read_plain(reader, node_option(reader, node, "skew"), UNIT_NUMBER, 0);
    if (skew > HIGHEST_SKEW * BILLION) {
        reader_refuse(reader, node_key(reader, node, "skew"), "must be at most %d", HIGHEST_SKEW);
    }
    spec->popularity = popularity_create(reader->arena, keys, (double)skew / 1e9);
    spec->draw_key = hash_mix(hash_mix(0, (uint64_t)keys), (uint64_t)skew);
    size_t streams = reader->scenario->stream_count;
    spec->ttl = read_value(reader, node_option(reader, node, "ttl"), UNIT_DURATION, ENDLESS);
    if (reader->scenario->stream_count != streams) {
        reader_refuse(reader, node_key(reader, node, "ttl"), "\"java_int\" cannot be a ttl");
    }
    spec->size = read_between(reader, node_option(reader, node, "size"), 1, ENDLESS, ENDLESS);
    spec->stale_ns = read_plain(reader, node_option(reader, node, "stale"), UNIT_DURATION, 0);
    spec->coalesces = read_flag(reader, node_option(reader, node, "coalesce"), false);
    spec->draws_fresh_keys = read_fresh_keys(reader, node, false);
    read_warmth(reader, node_option(reader, node, "warm"), spec);
    return spec;
}

static void init(Engine *engine, Resource *resource)
{
    (void)engine;
    const CacheSpec *spec = resource->spec->settings;
    Cache *cache = (Cache *)resource;
    cache->born_ns = cache->next_flush_ns = resource->replica ? resource->replica->up_since_ns : 0;
    if (spec->is_warm && cache->born_ns == 0) {
        cache->entries.untouched = cache->entries.untouched_top =
            smaller(spec->popularity.keys, spec->size);
    }
}

static void finish(Engine *engine, Resource *resource)
{
    entries_finish(engine, &((Cache *)resource)->entries);
}

static bool flushes(const Injection *injection, const Cache *cache)
{
    const Replica *replica = cache->resource.replica;
    return injection->resource == cache->resource.spec && injection->start_ns >= cache->born_ns &&
           (!replica || injection_covers(injection, replica->index));
}

static bool covers(const Scenario *scenario, size_t flush, int64_t key)
{
    return (key + (int64_t)flush) * GOLDEN_SHARE % BILLION < scenario->injections[flush].amount;
}

static void flush(Engine *engine, Cache *cache, size_t index)
{
    if (engine->scenario->injections[index].amount == BILLION) {
        entries_clear(engine, &cache->entries);
    }
    LIST_EACH (link, &cache->entries.by_use) {
        Entry *entry = OWNER(link, Entry, use);
        entry->is_void |= covers(engine->scenario, index, entry->key);
    }
}

static void apply_due_flushes(Engine *engine, Cache *cache)
{
    int64_t from_ns = cache->next_flush_ns;
    if (engine->now_ns < from_ns) {
        return;
    }
    cache->next_flush_ns = ENDLESS;
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (!flushes(injection, cache) || injection->start_ns < from_ns) {
            continue;
        }
        if (injection->start_ns <= engine->now_ns) {
            flush(engine, cache, i);
        } else {
            cache->next_flush_ns = smaller(cache->next_flush_ns, injection->start_ns);
        }
    }
}

static bool was_flushed(const Engine *engine, const Cache *cache, int64_t key)
{
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (flushes(injection, cache) && injection->start_ns <= engine->now_ns &&
            covers(engine->scenario, i, key)) {
            return true;
        }
    }
    return false;
}

/* The draws follow from the key and not the task, so that all cases begin with the same cache. */
static void draw_warm_state(Engine *engine, Cache *cache, Task *task, Entry *entry)
{
    const CacheSpec *spec = cache->resource.spec->settings;
    const Replica *replica = cache->resource.replica;
    uint64_t bits = hash_mix(hash_mix(spec->ttl.key, (uint64_t)engine->settings.seed),
                             (uint64_t)(replica ? replica->index : 0) << 32 | (uint64_t)entry->key);
    int64_t ttl_ns = value_take_keyed(engine, task, &spec->ttl, bits);
    if (ttl_ns == ENDLESS || isinf(spec->warm_lookups_per_ttl)) {
        entry->is_void = false;
    } else {
        double asked =
            spec->warm_lookups_per_ttl * popularity_chance(&spec->popularity, entry->key);
        entry->is_void = random_open_unit(hash_mix(bits, 0)) * (1 + asked) > asked;
    }
    entry->until_ns = ttl_ns == ENDLESS || entry->is_void
                          ? ENDLESS
                          : random_between(hash_mix(bits, 1), 0, ttl_ns);
    engine_log(engine, (Event){&EVENT_WARMED, task, task->frame->step, &cache->resource,
                               .numbers = {entry->key, entry->until_ns},
                               .words = {entry->is_void ? "absent" : "present"}});
}

Entry *cache_look_up(Engine *engine, Cache *cache, Task *task, int64_t key)
{
    apply_due_flushes(engine, cache);
    Entry *entry = entries_find(&cache->entries, key);
    if (!entry && key <= cache->entries.untouched_top) {
        entry = entries_add(engine, &cache->entries, key);
        entries_use(&cache->entries, entry);
        cache->entries.untouched--;
        if (!was_flushed(engine, cache, key)) {
            draw_warm_state(engine, cache, task, entry);
        }
        return entry;
    }
    const CacheSpec *spec = cache->resource.spec->settings;
    bool order_matters = spec->size < spec->popularity.keys;
    if (entry && order_matters && entry->has_place) {
        entries_use(&cache->entries, entry);
    }
    return entry;
}

void cache_fill(Engine *engine, Cache *cache, Task *task, Entry *entry)
{
    const CacheSpec *spec = cache->resource.spec->settings;
    const Frame *frame = task->frame;
    apply_due_flushes(engine, cache);
    int64_t ttl_ns =
        value_take_keyed(engine, task, &spec->ttl, hash_mix(frame->key, frame->step->key));
    if (!entry->has_place &&
        cache->entries.by_use.length + cache->entries.untouched == spec->size) {
        engine_log(engine, (Event){&EVENT_EVICTED, .resource = &cache->resource,
                                   .numbers = {entries_evict(engine, &cache->entries)}});
        ((CacheTally *)cache->resource.tally->own)->evicted++;
    }
    entry->until_ns = engine_deadline(engine, ttl_ns);
    entry->is_void = false;
    entries_use(&cache->entries, entry);
    engine_log(engine, (Event){&EVENT_FILLED, task, frame->step, &cache->resource,
                               .numbers = {entry->key, entry->until_ns}});
}

static void put_figures(json_t *object, const ResourceSpec *spec, const ResourceTally *tally)
{
    (void)spec;
    static const char *const NAMES[RESULT_COUNT] = {"hits", "misses", "stale", "coalesced"};
    const CacheTally *own = tally->own;
    int64_t lookups = 0;
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        figure_put(object, NAMES[i], own->results[i]);
        lookups += own->results[i];
    }
    figure_put(object, "lookups", lookups);
    figure_put_share(object, "hit_share", (Wide)own->results[RESULT_HIT],
                     (Wide)lookups + tally->is_outline);
    figure_put(object, "evicted", own->evicted);
}

static void offer_faults(json_t *faults, const ResourceSpec *spec)
{
    faults_offer_everyday(faults, json_sprintf("flush %s", spec->name),
                          json_pack("{s:s}", "flush", spec->name));
}

const ResourceType CACHE = {
    "cache",
    "Entries by key, which expire and are evicted.",
    KEYS({"type"}, ABOUT_KEY, {"keys", "positiveCount|null"}, {"skew", "plainNumber|null"},
         {"ttl", "duration|null"}, {"size", "positiveCount|null"}, {"coalesce", "flag|null"},
         {"stale", "plainDuration|null"}, {"warm", "flag|plainNumber|null"},
         {"key", "'request|'fresh|null"}),
    .read = read_cache,
    .size = sizeof(Cache),
    .init = init,
    .finish = finish,
    .can_be_flushed = true,
    .offer_faults = offer_faults,
    .figures_size = sizeof(CacheTally),
    .put_figures = put_figures,
    .advise = advise_cache,
};
