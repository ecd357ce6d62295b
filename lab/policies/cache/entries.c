#include "policies/cache/entries.h"

#include "support/fatal.h"

#include <stdlib.h>

enum {
    FEWEST_BUCKETS = 16
};

/* Keys are drawn from a dense range, so their low bits spread them well. */
static Entry **bucket_of(const Entries *entries, int64_t key)
{
    return &entries->buckets[(size_t)key & (entries->bucket_count - 1)];
}

Entry *entries_find(const Entries *entries, int64_t key)
{
    Entry *entry = entries->count ? *bucket_of(entries, key) : NULL;
    while (entry && entry->key != key) {
        entry = entry->next_in_bucket;
    }
    return entry;
}

static void put_in_bucket(Entries *entries, Entry *entry)
{
    Entry **bucket = bucket_of(entries, entry->key);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static void grow(Entries *entries)
{
    Entries old = *entries;
    entries->bucket_count = old.bucket_count ? 4 * old.bucket_count : FEWEST_BUCKETS;
    entries->buckets = memory_allocate(entries->bucket_count, sizeof(Entry *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (Entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next_in_bucket;
            put_in_bucket(entries, entry);
        }
    }
    free(old.buckets);
}

Entry *entries_add(Engine *engine, Entries *entries, int64_t key)
{
    if (entries->count++ == entries->bucket_count) {
        grow(entries);
    }
    Entry *entry = engine_take(engine, sizeof *entry);
    entry->key = (int32_t)key;
    entry->is_void = true;
    put_in_bucket(entries, entry);
    return entry;
}

void entries_use(Entries *entries, Entry *entry)
{
    if (entry->has_place) {
        list_remove(&entries->by_use, &entry->use);
    }
    entry->has_place = true;
    list_append(&entries->by_use, &entry->use);
}

void entries_drop(Engine *engine, Entries *entries, Entry *entry)
{
    if (entry->has_place) {
        list_remove(&entries->by_use, &entry->use);
    }
    entry->has_place = false;
    entry->is_void = true;
    if (entry->loading) {
        return;
    }
    Entry **link = bucket_of(entries, entry->key);
    while (*link != entry) {
        link = &(*link)->next_in_bucket;
    }
    *link = entry->next_in_bucket;
    entries->count--;
    engine_give(engine, entry, sizeof *entry);
}

int64_t entries_evict(Engine *engine, Entries *entries)
{
    if (entries->untouched > 0) {
        while (entries_find(entries, entries->untouched_top)) {
            entries->untouched_top--;
        }
        INVARIANT(entries->untouched_top > 0);
        entries->untouched--;
        return entries->untouched_top--;
    }
    entries->untouched_top = 0;
    Entry *oldest = OWNER(entries->by_use.first, Entry, use);
    int64_t key = oldest->key;
    entries_drop(engine, entries, oldest);
    return key;
}

void entries_clear(Engine *engine, Entries *entries)
{
    entries->untouched = entries->untouched_top = 0;
    LIST_EACH (link, &entries->by_use) {
        entries_drop(engine, entries, OWNER(link, Entry, use));
    }
}

void entries_finish(Engine *engine, Entries *entries)
{
    for (size_t i = 0; i < entries->bucket_count && !engine->is_over; i++) {
        for (Entry *entry = entries->buckets[i], *next; entry; entry = next) {
            next = entry->next_in_bucket;
            if (entry->loading) {
                engine_give(engine, entry->loading, sizeof(Loading));
            }
            engine_give(engine, entry, sizeof *entry);
        }
    }
    free(entries->buckets);
}
