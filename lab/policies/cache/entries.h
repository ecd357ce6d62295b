/* What a cache holds, by key and in order of use. Memory follows the keys that have been used. */
#pragma once

#include "core/engine.h"

/* The loads of one key that are under way. */
typedef struct {
    int64_t count;
    List waiters; /* threads */
} Loading;

/* A key that takes a place, is being loaded, or both. */
typedef struct Entry {
    struct Entry *next_in_bucket;
    Link use;
    Loading *loading; /* NULL if it is not being loaded */
    int64_t until_ns;
    int32_t key;
    bool has_place;
    bool is_void; /* it serves nobody */
} Entry;

/* A zeroed one is empty. */
typedef struct {
    Entry **buckets;
    size_t bucket_count, count;
    List by_use; /* those that have a place, the least recently used first */
    /* Keys up to `untouched_top` that have no entry are warm, and have not been looked up. */
    int64_t untouched_top, untouched;
} Entries;

Entry *entries_find(const Entries *entries, int64_t key);

/* The new entry is void and has no place. */
Entry *entries_add(Engine *engine, Entries *entries, int64_t key);

/* Gives the entry a place if it has none, and makes it the most recently used. */
void entries_use(Entries *entries, Entry *entry);

/* Takes its place from an entry, if it has one, and frees it unless it is being loaded. */
void entries_drop(Engine *engine, Entries *entries, Entry *entry);

/* Frees one place, and returns the key that had it. */
int64_t entries_evict(Engine *engine, Entries *entries);

/* Frees every place. */
void entries_clear(Engine *engine, Entries *entries);
void entries_finish(Engine *engine, Entries *entries);
