/* Durations, counts and numbers are all int64_t: nanoseconds, units and billionths. */
#pragma once

#include <stdint.h>

__extension__ typedef unsigned __int128 Wide;

/* "forever" and "unlimited". */
#define ENDLESS INT64_MAX

/* The largest finite quantity. Two of them, or one and a time, add without overflow. */
#define LARGEST ((INT64_C(1) << 62) - 1)

#define BILLION INT64_C(1000000000)

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_wide(Wide value)
{
    return value > (Wide)LARGEST ? LARGEST : (int64_t)value;
}

/* floor(value x billionths / 10^9), at most LARGEST. */
static inline int64_t scale_by(int64_t value, int64_t billionths)
{
    return clamp_wide((Wide)value * (Wide)billionths / BILLION);
}

static inline int64_t add_saturating(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static inline int64_t to_billionths(double number)
{
    return (int64_t)(number * 1e9 + 0.5); // NOLINT(bugprone-incorrect-roundings): never negative
}
