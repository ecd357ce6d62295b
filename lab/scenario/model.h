/* A validated scenario, with its shorthand expanded and its defaults filled in. Immutable. */
#pragma once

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

typedef enum {
    RESOURCE_EXECUTOR,
    RESOURCE_STEALING,
    RESOURCE_SEMAPHORE,
    RESOURCE_GATE,
    RESOURCE_BUDGET,
} ResourceType;

typedef enum {
    ON_FULL_ABORT,
    ON_FULL_CALLER_RUNS,
    ON_FULL_DISCARD,
    ON_FULL_DISCARD_OLDEST,
    ON_FULL_BLOCK,
} OnFull;

typedef struct {
    int64_t core, max, queue, keep_alive_ns;
    OnFull on_full;
    bool threads_first, lifo, remove_cancelled;
} ExecutorSpec;

typedef struct {
    int64_t parallelism, max_threads, min_runnable, fork_cost_ns, steal_cost_ns;
    bool async_mode, saturate;
} StealingSpec;

typedef struct {
    int64_t permits, capacity;
    bool fair;
} SemaphoreSpec;

typedef struct {
    int64_t tokens, per_request, per_second; /* billionths */
} BudgetSpec;

typedef struct {
    const char *name;
    size_t index;
    ResourceType type;
    union {
        ExecutorSpec executor;
        StealingSpec stealing;
        SemaphoreSpec semaphore;
        BudgetSpec budget;
    };
} ResourceSpec;

typedef struct Step Step;

typedef struct {
    const char *name;
    size_t index;
    const Step *steps;
    size_t group_count; /* group 0 is the unnamed one */
} Kind;

typedef enum {
    STEP_SLEEP,
    STEP_COMPUTE,
    STEP_FAIL,
    STEP_FAIL_FIRST,
    STEP_HOLD,
    STEP_ACQUIRE,
    STEP_RELEASE,
    STEP_FORK,
    STEP_JOIN,
    STEP_CANCEL,
    STEP_RETRY,
    STEP_TRY,
    STEP_REPEAT,
    STEP_CHOOSE,
    STEP_BATCHES,
    STEP_AWAIT,
    STEP_OPEN,
    STEP_SETTLE,
    STEP_SNAPSHOT,
    STEP_SHUTDOWN,
    STEP_SPLIT,
    STEP_PART, /* one level of a split's recursion */
    STEP_MANAGED,
    STEP_QUIESCE,
} StepType;

/* Which of a task's unjoined children a join or a cancel takes. */
typedef struct {
    enum {
        SELECT_ALL,
        SELECT_GROUP,
        SELECT_INDEX,
        SELECT_NEWEST,
        SELECT_BATCH, /* as many of the newest as the enclosing batch forked */
    } scope;
    size_t group;
    int64_t index;
} Selection;

typedef struct {
    const Kind *kind;
    size_t group;
    enum {
        FORK_COUNT, /* `amount` children */
        FORK_BATCH, /* as many as the enclosing batch says */
        FORK_PART,  /* one, which runs `body` over the items that the enclosing part sets aside */
    } style;
} ForkSpec;

typedef enum {
    ON_TIMEOUT_LEAVE,
    ON_TIMEOUT_CANCEL,
    ON_TIMEOUT_INTERRUPT,
} OnTimeout;

typedef struct {
    Selection selection;
    OnTimeout on_timeout;
    bool any, fail_fast, for_exit, non_blocking;
} JoinSpec;

typedef enum {
    BACKOFF_NONE,
    BACKOFF_FIXED,
    BACKOFF_GROWING,
} BackoffForm;

typedef enum {
    JITTER_NONE,
    JITTER_FULL,
    JITTER_EQUAL,
    JITTER_DECORRELATED,
    JITTER_ADD,
    JITTER_SCALE,
} Jitter;

typedef struct {
    const char *name;
    size_t index;
    BackoffForm backoff;
    Jitter jitter;
    Value base, cap, add;
    int64_t factor, scale_low, scale_high; /* billionths */
} RetrySpec;

typedef struct {
    Value weight;
    const Step *steps;
} Branch;

typedef struct {
    Value size, min, max, grow_below, shrink_above;
} BatchesSpec;

typedef struct {
    Value threshold, item, merge;
    int64_t ratio; /* billionths */
    const Step *fork, *join;
} SplitSpec;

/* A list of steps is a chain through `next`; an empty one is NULL. */
struct Step {
    StepType type;
    const char *path;
    uint64_t key;
    const Step *next;
    const Step *body;
    const ResourceSpec *resource;
    Value amount;  /* the duration, count or probability that the step is about */
    Value timeout; /* also a shutdown's grace and a compute's check_every */
    bool ignore_interrupt;
    union {
        ForkSpec fork;
        JoinSpec join;
        const RetrySpec *retry;
        const BatchesSpec *batches;
        const SplitSpec *split;
        struct {
            Selection selection;
            bool interrupt;
        } cancel;
        struct {
            bool catches;
            const Step *catch_steps, *finally_steps;
        } handlers;
        struct {
            size_t count;
            const Branch *branches;
        } choose;
        struct {
            const char *name;
            size_t index;
        } snapshot;
        struct {
            bool now, has_grace, cancel;
        } shutdown;
    };
};

typedef enum {
    SOURCE_EVERY,
    SOURCE_CLIENTS,
    SOURCE_POISSON,
    SOURCE_EVEN,
} SourceType;

enum {
    MOST_CLIENTS = 1000000
};

typedef struct {
    SourceType type;
    const char *path;
    const Kind *kind;
    const ResourceSpec *pool;
    Value start, until, count, clients, rate;
    Value pause; /* `every` or `think` */
} SourceSpec;

typedef struct {
    const char *name;
    int64_t from_ns, to_ns;
} Window;

typedef struct {
    int64_t events, steps_per_instant, live_tasks, threads, wall_ns;
} Limits;

typedef struct {
    json_t *json; /* as written, with its case and parameters applied */
    int64_t seed, cores, until_ns;
    Limits limits;
    size_t resource_count, kind_count, source_count, window_count, stream_count;
    const ResourceSpec *resources; /* by name */
    const Kind **kinds;
    const SourceSpec *sources;
    const Window *windows;
    json_t *retry_names; /* name to index */
    json_t *snapshot_names;
    Arena arena;
} Scenario;
