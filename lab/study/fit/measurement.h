/* What really happened in a load test or an incident, and the model's runs on the same arrivals. */
#pragma once

#include "study/options.h"

typedef struct {
    int64_t came_ns;
    int64_t took_ns; /* negative if it is not known */
    uint32_t stream;
    bool has_failed;
} Answer;

/* A percentile, between those that lie as far off as chance could put it. NAN with no times. */
typedef struct {
    double low, at, high;
} Percentile;

/* Of some requests. The times are those of every outcome. */
typedef struct {
    double requests, error_rate;
    Percentile p50, p90, p99;
} Cell;

static inline double cell_figure(const Cell *cell, size_t offset)
{
    return *(const double *)(const void *)((const char *)cell + offset);
}

/* The arrivals of one kind. */
typedef struct {
    const char *name;
    int64_t first_ns;
    Value *gaps;
    size_t count;
} Stream;

typedef struct {
    json_t *json; /* as the importer read it */
    const char *path;
    Stream *streams; /* the kinds that were measured, and then the messages that those send */
    size_t kind_count, stream_count, slot_count, requests;
    int64_t slot_ns, last_ns, longest_ns;
    bool has_statuses;
    Cell *real; /* a profile */
} Measurement;

/* A profile has a cell for each slot, then for each kind, and last for all. */
static inline size_t profile_size(const Measurement *measurement)
{
    return measurement->slot_count + measurement->kind_count + 1;
}

/* Sorts the answers. The profile is the caller's to free. */
Cell *profile_of(const Measurement *measurement, Answer *answers, size_t count);

/* Has the importer read each --measured. Ends the process if one is bad. */
Measurement *measurements_read(const Options *options, const char *command,
                               const Scenario *scenario, size_t *count);
void measurements_destroy(Measurement *measurements, size_t count);

/* The profile of a run on its arrivals, or NULL if a limit stopped that. */
Cell *measurement_replay(const Measurement *measurement, const Scenario *scenario, int64_t seed);

/* Whether a profile shows errors or a slowdown, without which it cannot show a limit. */
bool measurement_filled(const Measurement *measurement, const Cell *profile);
