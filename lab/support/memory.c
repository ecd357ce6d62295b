#include "support/memory.h"

#include "support/fatal.h"
#include "support/hot.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

static void *checked(void *block)
{
    if (!block) {
        fatal("out of memory");
    }
    return block;
}

void *memory_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

APART void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity) {
        return items;
    }
    *capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
    char *grown = checked(reallocarray(items, *capacity, size));
    if (*capacity * size >= HUGE_PAGE_BYTES) {
        /* Filling a run's samples otherwise spends a twentieth of its time in page faults. */
        size_t offset = (uintptr_t)grown % (size_t)getpagesize();
        madvise(grown - offset, *capacity * size + offset, MADV_HUGEPAGE);
    }
    return grown;
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

static void *allocate_for_jansson(size_t size)
{
    return checked(malloc(size));
}

void memory_adopt_jansson(void)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
}

void *arena_keep(Arena *arena, void *block)
{
    arena->blocks =
        memory_reserve(arena->blocks, &arena->capacity, arena->count + 1, sizeof(void *));
    arena->blocks[arena->count++] = block;
    return block;
}

void *arena_allocate(Arena *arena, size_t count, size_t size)
{
    return arena_keep(arena, memory_allocate(count, size));
}

void *arena_reserve(Arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity) {
        return items;
    }
    void *grown = arena_allocate(arena, 2 * needed, size);
    if (*capacity) {
        memcpy(grown, items, *capacity * size);
    }
    *capacity = 2 * needed;
    return grown;
}

void arena_finish(Arena *arena)
{
    for (size_t i = 0; i < arena->count; i++) {
        free(arena->blocks[i]);
    }
    free(arena->blocks);
    *arena = (Arena){0};
}
