/* A cache, its `lookup` step and its warnings: what their files share. */
#pragma once

#include "core/popularity.h"
#include "policies/cache/entries.h"
#include "policies/kit.h"

typedef enum {
    RESULT_HIT,
    RESULT_MISS,
    RESULT_STALE,
    RESULT_COALESCED,
    RESULT_COUNT,
} LookupResult;

typedef struct {
    Popularity popularity;
    uint64_t draw_key; /* the same for caches with the same `keys` and `skew` */
    Value ttl;
    int64_t size, stale_ns;
    bool coalesces, draws_fresh_keys, is_warm;
    double warm_lookups_per_ttl; /* infinite for a full cache */
} CacheSpec;

typedef struct {
    int64_t results[RESULT_COUNT], evicted;
} CacheTally;

typedef struct {
    Resource resource;
    Entries entries;
    int64_t born_ns;
    int64_t next_flush_ns; /* no flush that is still to be applied is earlier */
} Cache;

extern const ResourceType CACHE;

/* Whether an object's `key` says `fresh`. */
bool read_fresh_keys(Reader *reader, Node object, bool absent);

/* Returns the key's entry, or NULL, as the task's lookup finds it. */
Entry *cache_look_up(Engine *engine, Cache *cache, Task *task, int64_t key);

/* Ends the task's load well. */
void cache_fill(Engine *engine, Cache *cache, Task *task, Entry *entry);

void advise_cache(Advisor *advisor, const ResourceSpec *resource);
double advise_lookup(Advisor *advisor, const Step *step, const Setting *setting);
