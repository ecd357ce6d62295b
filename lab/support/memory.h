/* Allocation that ends the process, cleanly, when memory runs out. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns `count` zeroed items. */
void *memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns `items` with room for `needed` of them, updating `*capacity`. */
void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size);

/* Returns a formatted string for the caller to free. */
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Puts jansson's allocations under the same rule, so that its constructors cannot fail. */
void memory_adopt_jansson(void);

/* Allocations that are freed together. A zeroed Arena is empty. */
typedef struct {
    void **blocks;
    size_t count;
    size_t capacity;
} Arena;

/* Takes over a heap block and returns it. */
void *arena_keep(Arena *arena, void *block) __attribute__((returns_nonnull));
void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

/* As memory_reserve, for `items` that the arena owns. The smaller copies stay until it is freed. */
void *arena_reserve(Arena *arena, void *items, size_t *capacity, size_t needed, size_t size);
void arena_finish(Arena *arena);
