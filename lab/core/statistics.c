#include "core/statistics.h"

#include "core/random.h"

#include <string.h>

enum {
    BUCKET_BITS = 4,
    BUCKETS = 64 << BUCKET_BITS,
    PERCENTILES = 4,
};

/* For a positive value: its power of two and the next few bits, so that buckets are in order. */
static size_t bucket_of(int64_t value)
{
    double number = (double)value;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (bits >> (52 - BUCKET_BITS)) - (1023 << BUCKET_BITS);
}

/* Moves the values of the wanted buckets to the front, and returns how many they are. */
static size_t gather(Samples *samples, const bool wanted[BUCKETS])
{
    int64_t *values = samples->values;
    size_t kept = 0;
    for (size_t i = 0, count = samples->count; i < count; i++) {
        int64_t value = values[i];
        if (wanted[bucket_of(value)]) {
            values[i] = values[kept];
            values[kept++] = value;
        }
    }
    return kept;
}

/* Moves the values below `bound` to the front, without a branch, and returns how many they are. */
static size_t partition(int64_t *values, size_t count, int64_t bound)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < bound;
    }
    return below;
}

/* Returns the value that sorting would put at `index`, with no larger one before it and no smaller
 * one after. */
static int64_t select_nth(int64_t *values, size_t count, size_t index)
{
    for (uint64_t round = 0;; round++) {
        int64_t pivot = values[random_between(hash_mix(count, round), 0, (int64_t)count - 1)];
        size_t below = partition(values, count, pivot);
        if (index < below) {
            count = below;
            continue;
        }
        if (below == 0) {
            below = partition(values, count, pivot + 1);
            if (index < below) {
                return pivot;
            }
        }
        values += below;
        count -= below;
        index -= below;
    }
}

/* A histogram says in which buckets the percentiles lie, and only those few values are searched. */
Statistics statistics_of(Samples *samples)
{
    size_t total = samples->count + samples->zeros;
    Statistics result = {.count = total};
    if (samples->count == 0) {
        return result;
    }
    size_t histogram[BUCKETS] = {0};
    Wide sum = 0;
    for (size_t i = 0, count = samples->count; i < count; i++) {
        int64_t value = samples->values[i];
        sum += (uint64_t)value;
        result.max = larger(result.max, value);
        histogram[bucket_of(value)]++;
    }
    result.mean = (int64_t)(sum / total);

    const size_t thousandths[PERCENTILES] = {500, 950, 990, 999};
    size_t ranks[PERCENTILES] = {0}; /* among the values kept, from 1 */
    bool wanted[BUCKETS] = {0};
    size_t bucket = 0;
    size_t passed = samples->zeros;
    size_t dropped = samples->zeros;
    for (size_t i = 0; i < PERCENTILES; i++) {
        size_t rank = (thousandths[i] * total + 999) / 1000;
        for (; passed + histogram[bucket] < rank; bucket++) {
            passed += histogram[bucket];
            dropped += wanted[bucket] ? 0 : histogram[bucket];
        }
        if (rank > samples->zeros) {
            wanted[bucket] = true;
            ranks[i] = rank - dropped;
        }
    }
    size_t kept = gather(samples, wanted);
    int64_t *percentiles[PERCENTILES] = {&result.p50, &result.p95, &result.p99, &result.p999};
    for (size_t i = 0; i < PERCENTILES; i++) {
        *percentiles[i] = ranks[i] ? select_nth(samples->values, kept, ranks[i] - 1) : 0;
    }
    return result;
}
