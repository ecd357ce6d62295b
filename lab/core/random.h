/* Distributions over 64 random bits. They use only IEEE addition, multiplication and division, so
 * every compiler and C library gives the same result. */
#pragma once

#include "support/hash.h"
#include "support/quantity.h"

/* Uniform from `low` to `high`, both included. */
static inline int64_t random_between(uint64_t bits, int64_t low, int64_t high)
{
    return low + (int64_t)(((Wide)bits * (Wide)(high - low + 1)) >> 64);
}

/* Uniform, and strictly between 0 and 1. */
static inline double random_open_unit(uint64_t bits)
{
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-52;
}

/* Exponential with mean 1. */
double random_exponential(uint64_t bits);

/* Log-normal with median 1 and the given 99th percentile. */
double random_lognormal(uint64_t bits, double p99);

/* For a positive base, and a result between 10^-300 and 10^300. */
double portable_power(double base, double exponent);

/* The nearest quantity to a number that is not negative. */
static inline int64_t round_quantity(double number)
{
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative
    return number >= 0x1p62 ? LARGEST : (int64_t)(number + 0.5);
}

/* java.util.Random. */
uint64_t java_random_seed(int64_t seed);
int32_t java_random_next_int(uint64_t *state, int32_t bound);
