#include "support/slab.h"

enum {
    SLOTS_PER_CHUNK = 256
};

static SlabSlot *slot_at(const Slab *slab, void *chunk, size_t index)
{
    return (SlabSlot *)((char *)chunk + index * (sizeof(SlabSlot) + slab->record_size));
}

void slab_grow(Slab *slab)
{
    void *chunk =
        arena_allocate(&slab->chunks, SLOTS_PER_CHUNK, sizeof(SlabSlot) + slab->record_size);
    for (size_t i = SLOTS_PER_CHUNK; i > 0; i--) {
        slab_give(slab, slot_at(slab, chunk, i - 1) + 1);
    }
}

void slab_visit(Slab *slab, void (*visit)(void *record, void *context), void *context)
{
    for (size_t chunk = 0; chunk < slab->chunks.count; chunk++) {
        for (size_t i = 0; i < SLOTS_PER_CHUNK; i++) {
            SlabSlot *slot = slot_at(slab, slab->chunks.blocks[chunk], i);
            if (slot->next_free == slot) {
                visit(slot + 1, context);
            }
        }
    }
}

void slab_finish(Slab *slab)
{
    arena_finish(&slab->chunks);
    slab->free_slots = NULL;
}
