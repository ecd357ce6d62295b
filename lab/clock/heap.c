#include "clock/heap.h"

#include <stdlib.h>

static void put(Heap *heap, size_t slot, HeapEntry entry)
{
    heap->entries[slot] = entry;
    entry.thread->slot = (uint32_t)slot;
}

static void sift_up(Heap *heap, size_t slot, HeapEntry entry)
{
    for (; slot > 1 && heap_key(&entry) < heap_key(&heap->entries[slot / 2]); slot /= 2) {
        put(heap, slot, heap->entries[slot / 2]);
    }
    put(heap, slot, entry);
}

void heap_insert(Heap *heap, HeapEntry entry)
{
    if (heap->count + 2 > heap->capacity) {
        heap->entries =
            memory_reserve(heap->entries, &heap->capacity, heap->count + 16, sizeof entry);
    }
    sift_up(heap, ++heap->count, entry);
}

void heap_remove(Heap *heap, Thread *thread)
{
    size_t slot = thread->slot;
    thread->slot = 0;
    HeapEntry last = heap->entries[heap->count--];
    if (slot > heap->count) {
        return;
    }
    /* The last entry nearly always belongs at the bottom, so the gap goes all the way down first.
     */
    for (size_t child = 2 * slot; child <= heap->count; slot = child, child *= 2) {
        child += child < heap->count &&
                 heap_key(&heap->entries[child + 1]) < heap_key(&heap->entries[child]);
        put(heap, slot, heap->entries[child]);
    }
    sift_up(heap, slot, last);
}

void heap_finish(Heap *heap)
{
    free(heap->entries);
}
