/* How often each of some keys is asked for: key i, from 1, in proportion to i^-skew. */
#pragma once

#include "support/memory.h"

#include <stdint.h>

/* Neighbouring keys whose weights differ little. */
typedef struct {
    int64_t first, count;
    double ceiling_so_far; /* the sum up to here, were each key as heavy as its band's first */
    double least;          /* its last key's weight over its first's */
    double chance;         /* of its middle key */
} Band;

typedef struct {
    int64_t keys;
    double skew, total_weight;
    size_t band_count;
    const Band *bands;
} Popularity;

Popularity popularity_create(Arena *arena, int64_t keys, double skew);
int64_t popularity_draw(const Popularity *popularity, uint64_t bits);
double popularity_chance(const Popularity *popularity, int64_t key);
