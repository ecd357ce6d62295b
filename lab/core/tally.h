/* The figures from which the lab's summary is made. */
#pragma once

#include "core/census.h"
#include "core/series.h"
#include "scenario/policy.h"

typedef enum {
    OUTCOME_COMPLETED,
    OUTCOME_FAILED,
    OUTCOME_REJECTED,
    OUTCOME_DISCARDED,
    OUTCOME_CANCELLED,
    OUTCOME_DRAINED,
    OUTCOME_NONE,
} Outcome;

typedef enum {
    STATUS_QUIESCENT,
    STATUS_STUCK,
    STATUS_HORIZON,
    STATUS_WATCHDOG,
} Status;

extern const char *const OUTCOME_NAMES[OUTCOME_NONE];
extern const char *const STATUS_NAMES[STATUS_WATCHDOG + 1];

/* Durations. Zeros, which most waits are, are only counted. */
typedef struct {
    int64_t *values;
    size_t count, capacity, zeros;
} Samples;

typedef struct {
    int64_t offered, ok, good, unanswered, pending;
    int64_t causes[ERROR_COUNT];
    /* Where all of a kind's tasks are requests, its latencies stand for `ok_responses`. */
    Samples ok_responses, other_responses;
} RequestTally;

typedef struct {
    int64_t from_ns, offered, good;
    int64_t hang_until_ns; /* when the last hang that began in it ended */
} Slot;

/* What the rate of good answers is reckoned from. */
typedef struct {
    int64_t good, first_good_ns, good_by_last;
} Throughput;

/* Requests by the time of their submit. */
typedef struct {
    int64_t slot_ns;
    Slot *slots; /* only those with a submit */
    size_t count, capacity;
    int64_t open; /* with no outcome */
    Series open_over_time;
    Throughput throughput;
} Timeline;

typedef struct {
    int64_t submitted, started, exited, wasted_ns;
    int64_t outcomes[OUTCOME_NONE];
    int64_t errors[ERROR_COUNT];
    Samples latency;
    RequestTally requests;
} KindTally;

typedef struct {
    int64_t active, queued;
} Occupancy;

struct ResourceTally {
    Occupancy now, peak;
    LoadMeter busy; /* of its active */
    int64_t oldest_queued_ns, rejected;
    Samples wait;
    int64_t peak_threads, caller_runs; /* a pool's */
    void *own;                         /* its policy's figures, which start zeroed */
    bool is_outline;                   /* a list among those must then show one entry */
};

typedef struct {
    int64_t requests, attempts, succeeded, failed, denied, backoff_ns;
} RetryTally;

typedef struct {
    int64_t offered, first_ns, last_ns;
} SourceTally;

typedef struct {
    int64_t offered, ok;
} ReplicaTally;

typedef struct {
    int64_t ejections, crashes, unready;
    ReplicaTally *replicas; /* by number */
    size_t replica_count, replica_capacity;
    Census census;
    Wide busy; /* the integral over the load of its ready replicas' billionths of a core */
    int64_t old_replicas; /* that a deploy has yet to replace */
    int64_t deployed_ns;  /* when its last deploy was complete; ENDLESS during one */
} ServiceTally;

typedef struct {
    const Scenario *scenario;
    KindTally *kinds;    /* a row for the whole run, then one for each window */
    Timeline *timelines; /* by kind */
    ResourceTally *resources;
    RetryTally *retries;
    SourceTally *sources;
    ServiceTally *services;
    Occupancy *snapshots; /* a row for each name */
    Status status;
    const char *limit; /* a watchdog's */
    const char *place;
    int64_t duration_ns, events;
    LoadSpan load;
    Wide busy;       /* as a service's, of the top-level cores */
    int64_t backlog; /* tasks that wait for capacity */
    Series backlog_over_time;
    int64_t longest_working_ns; /* of the sleeps and computations that are going on at its end */
    int64_t struck_until_ns; /* when the work ends that injections with an end slowed or delayed */
    bool is_holding_back;    /* at its end a policy still turns work away */
    bool may_be_stuck;       /* at its horizon a task waits, and nothing is known to free it */
    Arena arena;
} Tally;

Tally *tally_create(const Scenario *scenario);
void tally_use_replica_number(ServiceTally *service, size_t number);
void tally_destroy(Tally *tally);

/* The time of the last request. */
static inline int64_t tally_load_end_ns(const Tally *tally)
{
    return tally->load.last_ns;
}

static inline void figure_put(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

/* To the nearest billionth, and null if `whole` is 0. */
void figure_put_share(json_t *object, const char *key, Wide part, Wide whole);

static inline void samples_add(Samples *samples, int64_t value)
{
    if (value == 0) {
        samples->zeros++;
        return;
    }
    if (samples->count == samples->capacity) {
        samples->values = memory_reserve(samples->values, &samples->capacity, samples->count + 64,
                                         sizeof *samples->values);
    }
    samples->values[samples->count++] = value;
}
