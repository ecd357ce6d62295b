/* A pool of equal records: quick to take and give back, and all freed at once. */
#pragma once

#include "support/memory.h"

#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* Stands before each record. A slot in use points at itself. */
typedef struct SlabSlot {
    struct SlabSlot *next_free;
} SlabSlot;

/* Ready once `record_size` is set. Records are aligned as pointers are. */
typedef struct {
    size_t record_size;
    SlabSlot *free_slots;
    Arena chunks;
} Slab;

void slab_grow(Slab *slab) __attribute__((cold, noinline));
void slab_finish(Slab *slab);

/* Calls `visit` on each record in use. */
void slab_visit(Slab *slab, void (*visit)(void *record, void *context), void *context);

/* Returns an uninitialised record. */
static inline void *slab_take(Slab *slab)
{
    if (!slab->free_slots) {
        slab_grow(slab);
    }
    SlabSlot *slot = slab->free_slots;
    slab->free_slots = slot->next_free;
    slot->next_free = slot;
    ASAN_UNPOISON_MEMORY_REGION(slot + 1, slab->record_size);
    return slot + 1;
}

static inline void slab_give(Slab *slab, void *record)
{
    SlabSlot *slot = (SlabSlot *)record - 1;
    slot->next_free = slab->free_slots;
    slab->free_slots = slot;
    ASAN_POISON_MEMORY_REGION(record, slab->record_size);
}
