/* A validated scenario, with its shorthand expanded and its defaults filled in. Immutable. */
#pragma once

#include "scenario/cores.h"
#include "scenario/errors.h"
#include "support/memory.h"
#include "support/quantity.h"

#include <jansson.h>
#include <stdbool.h>

typedef enum {
    UNIT_DURATION,
    UNIT_COUNT,
    UNIT_NUMBER,
} Unit;

typedef enum {
    VALUE_PLAIN,
    VALUE_EXP,
    VALUE_UNIFORM,
    VALUE_LOGNORMAL,
    VALUE_PERCENTILES,
    VALUE_CYCLE,
    VALUE_PHASES,
    VALUE_JAVA_INT,
    VALUE_RAMP, /* only a source's rate */
} ValueForm;

typedef struct Value {
    ValueForm form;
    Unit unit;
    int64_t low;  /* the plain value, mean, lower bound, p50, or java_int's bound */
    int64_t high; /* the upper bound or p99 */
    size_t entry_count;
    const struct Value *entries;
    const int64_t *marks; /* for each entry: when its phase begins, or its quantile in billionths */
    size_t stream;        /* which java.util.Random */
    const char *place;
    uint64_t key;
} Value;

typedef struct ResourceType ResourceType;
typedef struct StepType StepType;
typedef struct ServiceType ServiceType;

typedef struct {
    const char *name;
    const char *path;
    size_t index;
    int64_t replicas;      /* at time 0 */
    int64_t most_replicas; /* that it may want */
    bool scales;
    const struct ResourceSpec *scales_on; /* or NULL for its cores */
    int64_t warmup_slow, warmup_ns;       /* both 0 with no `warmup` */
    Cores cores;
    bool shares_cores; /* those of the top level; its own are then unlimited */
    int64_t cost;      /* what its computing is multiplied by, in billionths */
    int64_t billed;    /* billionths of a core, for each replica */
    size_t resource_count;
    const ServiceType *type;
    const void *settings; /* its policy's own */
} ServiceSpec;

typedef struct ResourceSpec {
    const char *name;
    const char *path;
    size_t index;
    const ServiceSpec *service; /* NULL if it is shared */
    size_t slot;                /* among its service's */
    bool is_per_key;
    const ResourceType *type;
    const void *settings; /* its policy's own */
} ResourceSpec;

typedef struct Step Step;

/* What makes a request good, and a stretch of time an outage. */
typedef struct {
    int64_t within_ns, slot_ns;
    int64_t down_below; /* billionths */
} Objective;

typedef struct {
    const char *name;
    size_t index;
    const Step *steps;
    size_t group_count;             /* group 0 is the unnamed one */
    const Objective *objective;     /* NULL unless a source submits it */
    const struct Use *uses;         /* the resources and kinds that its steps name */
    bool is_only_requested;         /* nothing else submits it */
    bool is_slowed, is_intercepted; /* by some injection; the second before its first step */
} Kind;

/* Which of a task's unjoined children a join or a cancel takes. */
typedef struct {
    enum {
        SELECT_ALL,
        SELECT_GROUP,
        SELECT_INDEX,
        SELECT_NEWEST,
    } scope;
    size_t group;
    int64_t number; /* the index, or how many of the newest */
} Selection;

/* A list of steps is a chain through `next`; an empty one is NULL. */
struct Step {
    const StepType *type;
    const char *path;
    uint64_t key;
    const Step *next;
    const Step *body;
    const ResourceSpec *resource;
    const ServiceSpec *service; /* that a fork's `on` leads to, or NULL */
    Value amount;               /* the duration, count or probability that the step is about */
    Value timeout;              /* also a shutdown's grace and a compute's check_every */
    bool ignore_interrupt;
    const void *settings; /* its policy's own */
};

typedef enum {
    SOURCE_EVERY,
    SOURCE_CLIENTS,
    SOURCE_POISSON,
    SOURCE_EVEN,
} SourceType;

enum {
    MOST_CLIENTS = 1000000,
    MOST_REPLICAS = 10000,
};

typedef struct {
    SourceType type;
    const char *path;
    const Kind *kind;
    const ResourceSpec *pool;
    const ServiceSpec *service;
    Value start, until, count, clients, rate;
    Value pause; /* `every` or `think` */
    int32_t key, priority;
    int64_t key_count, skew; /* both 0 unless each request draws its key */
    bool is_burst;           /* an injection made it */
} SourceSpec;

typedef enum {
    INJECT_SLOW,
    INJECT_FAIL,
    INJECT_LOAD,
    INJECT_CRASH,
    INJECT_FLUSH,
    INJECT_DEPLOY,
    INJECT_DELAY,
    INJECT_BURST,
} Effect;

/* A count of replicas, or a percentage of those wanted. */
typedef struct {
    int64_t number;
    bool is_percentage;
} Allowance;

typedef struct {
    Effect effect;
    Step place;                   /* its path and key alone */
    int64_t start_ns, until_ns;   /* as a fault; one that is one event ends as it starts */
    const Kind *kind;             /* NULL for any */
    const ServiceSpec *service;   /* that crashes or is deployed; NULL for all */
    const ResourceSpec *resource; /* that is flushed */
    Allowance surge, unavailable;
    int64_t replica; /* ENDLESS for all; with `zones`, the zone */
    int64_t zones;   /* 0 unless it strikes one of so many */
    int64_t amount;  /* the factor, probability or share, in billionths; or a burst's count */
    struct {
        int64_t ns, count, until_ns;
    } delay;
    size_t source; /* that a burst made */
    bool changes_nothing;

} Injection;

static inline bool source_has_rate(const SourceSpec *source)
{
    return source->type == SOURCE_POISSON || source->type == SOURCE_EVEN;
}

static inline bool injection_scales(const Injection *injection, const SourceSpec *source)
{
    return injection->effect == INJECT_LOAD && source_has_rate(source) &&
           (!injection->kind || injection->kind == source->kind);
}

static inline bool injection_in_force(const Injection *injection, int64_t now_ns)
{
    return injection->start_ns <= now_ns && now_ns < injection->until_ns;
}

static inline bool injection_covers(const Injection *injection, int64_t replica)
{
    return injection->replica == ENDLESS ||
           injection->replica == (injection->zones ? replica % injection->zones : replica);
}

/* Whether it is a passing fault of a load that ends then. Any other is part of the service. */
static inline bool injection_passes(const Injection *injection, int64_t load_end_ns)
{
    return injection->until_ns <= load_end_ns && !injection->changes_nothing;
}

typedef struct {
    const char *name;
    int64_t from_ns, to_ns;
} Window;

enum {
    HIGHEST_LIMIT = 2000000000, /* so that task and thread ids fit 32 bits */
    DEFAULT_LIVE_TASKS = 2000000,
};

typedef struct {
    int64_t events, steps_per_instant, live_tasks, threads, wall_ns;
} Limits;

typedef struct {
    json_t *json;   /* as written, with its case and parameters applied */
    json_t *params; /* what tells its case from the others, for a report; or NULL */
    int64_t seed, until_ns, zones;
    Cores cores;
    Limits limits;
    size_t resource_count, kind_count, source_count, window_count, stream_count, injection_count,
        service_count;
    const ResourceSpec *resources; /* by name */
    Kind **kinds;
    const SourceSpec *sources;
    const ServiceSpec *services; /* by name */
    const Window *windows;
    const Injection *injections;
    const struct Use *outside_uses; /* as a kind's, of the sources and the services */
    json_t *retry_names;            /* name to index */
    json_t *snapshot_names;
    Arena arena;
} Scenario;
