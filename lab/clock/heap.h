/* A binary min-heap of threads, each of which remembers its place in `slot`: 0 for none. */
#pragma once

#include "core/state.h"

typedef struct {
    uint64_t major, minor;
    Thread *thread;
} HeapEntry;

/* A zeroed Heap is empty. Its entries are numbered from 1. */
typedef struct {
    HeapEntry *entries;
    size_t count, capacity;
} Heap;

void heap_insert(Heap *heap, HeapEntry entry);
void heap_remove(Heap *heap, Thread *thread);
void heap_finish(Heap *heap);

static inline const HeapEntry *heap_first(const Heap *heap)
{
    return heap->count ? &heap->entries[1] : NULL;
}

/* Returns the thread's entry, or NULL if it is not in this heap. */
static inline const HeapEntry *heap_find(const Heap *heap, const Thread *thread)
{
    bool here =
        thread->slot && thread->slot <= heap->count && heap->entries[thread->slot].thread == thread;
    return here ? &heap->entries[thread->slot] : NULL;
}

static inline Wide heap_key(const HeapEntry *entry)
{
    return (Wide)entry->major << 64 | entry->minor;
}
