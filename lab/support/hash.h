/* The keys from which every seeded choice follows. */
#pragma once

#include <stdint.h>

/* Derives a well-mixed key from a key and a number, with SplitMix64's finaliser. */
static inline uint64_t hash_mix(uint64_t key, uint64_t number)
{
    uint64_t bits = key + (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static inline uint64_t hash_text(const char *text)
{
    uint64_t key = 0;
    for (; *text; text++) {
        key = hash_mix(key, (unsigned char)*text);
    }
    return key;
}
