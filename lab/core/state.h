/* The records of a run: tasks, the threads that carry them, and resources. */
#pragma once

#include "core/tally.h"
#include "scenario/model.h"
#include "support/list.h"

typedef struct Engine Engine;
typedef struct Task Task;
typedef struct Thread Thread;
typedef struct Resource Resource;
typedef struct Submitter Submitter;
typedef struct RetryEntry RetryEntry;
typedef struct Batches Batches;

/* Where a task stands in one list of steps. A step's function is called with its frame when it
 * begins, after each wait, and whenever a list that it pushed has ended. */
typedef struct Frame {
    struct Frame *up;
    const Step *step;
    uint64_t key; /* the task's ancestry and the enclosing rounds: keys the step's draws */
    int phase;    /* 0 when the step begins */
    Error error;  /* one that the step has put aside */
    union {
        int64_t deadline_ns;
        int32_t refused_by; /* beside `error` */
        bool blocked_worker;
        int64_t first_child; /* a retry: the least id that this attempt's children can have */
        Batches *batches;
        struct {
            int64_t done, count;
            Task *blocked;
        } loop;
        struct {
            int64_t ns, check_ns, stop_ns;
        } compute;
        struct {
            int64_t items, threshold, forked;
        } part;
    };
} Frame;

typedef struct {
    List children;
    int32_t next_index;
} Group;

/* The children that a join waits for, and how they stand. */
typedef struct {
    Task **children;
    size_t count, capacity;
    size_t completed, lost, ended;
    size_t help_from, pending_from; /* scans of `children` never need to go back */
} Join;

/* What only some tasks need, kept apart so that a million others stay small. */
typedef struct {
    int64_t forks;
    int64_t *raw_permits; /* a root's: what its request holds, by resource */
    Join join;
    Group groups[];
} Family;

struct Task {
    Link link;    /* in a queue, a deque, or the line of blocked tasks */
    Link sibling; /* in its parent's group */
    const Kind *kind;
    Resource *pool;
    Task *parent; /* while it is unjoined */
    Task *root;
    Submitter *submitter;
    Family *family;
    Thread *thread; /* what carries it; while it lies in a deque, the deque's owner */
    Task *below;    /* the task that it runs on top of */
    Frame *frame;
    RetryEntry *retry; /* the nearest enclosing retry, here or in an ancestor */
    uint64_t key;
    int64_t ordinal;
    int64_t submitted_ns;
    int64_t since_ns;      /* when it was queued; in the end, when its work exited */
    int64_t waste_from_ns; /* ENDLESS while somebody wants its work */
    int64_t cancelled_ns;
    int32_t id;
    int32_t index; /* in its group */
    int32_t group;
    int32_t attempt;
    int32_t references;
    int32_t queued_in;  /* 1 + the index of the resource that counts it as queued, or 0 */
    int32_t refused_by; /* likewise, the semaphore whose refusal is the current error */
    uint8_t outcome;    /* Outcome */
    uint8_t error;      /* Error: the one that is unwinding */
    uint8_t managed_depth;
    bool started : 1, exited : 1;
    bool awaited : 1;   /* by its parent's current join */
    bool on_worker : 1; /* counts among its pool's active */
    bool marked : 1;    /* interrupted while it had no thread */
    bool is_part : 1;
};

typedef enum {
    WAIT_NONE,
    WAIT_COMPUTE,
    WAIT_WORK, /* computing that has no checks: a leaf, a merge, a cost */
    WAIT_EXIT,
    WAIT_SLEEP, /* an interrupt ends this one and those below */
    WAIT_BACKOFF,
    WAIT_PERMIT,
    WAIT_GATE,
    WAIT_ROOM,
    WAIT_JOIN,
    WAIT_SETTLE,
    WAIT_QUIET,
    WAIT_GRACE,
} Wait;

typedef enum {
    WAKE_NONE,
    WAKE_GRANTED, /* what it waited for has happened, or may have */
    WAKE_EXPIRED,
    WAKE_INTERRUPTED,
    WAKE_REJECTED,
} Wake;

typedef enum {
    ROLE_OWN,      /* ends with its task */
    ROLE_DETACHED, /* carries a suspended task through its join; the log never names it */
    ROLE_WORKER,
    ROLE_SUBMITTER,
} Role;

typedef struct {
    Link link;      /* among all of its pool's workers */
    Link idle_link; /* among the idle ones, or those blocked in a join */
    Thread *thread;
    Resource *pool;
    int64_t idle_since_ns;
    List deque;
    size_t stocked_slot;
    WorkerTally *tally;
    bool in_managed, blocked_in_managed, blocked_in_join;
} Worker;

struct Thread {
    Link link;  /* in `line` while it waits, and the driver's once woken */
    List *line; /* the list of waiters that it stands in */
    Task *task; /* the innermost */
    union {
        Worker *worker;
        Submitter *submitter;
    };
    int64_t wait_began_ns;
    union { /* the driver's */
        uint64_t order;
        void *carrier;
    };
    uint32_t slot; /* the driver's */
    int32_t id;    /* -1 until the log names it */
    uint8_t role;  /* Role */
    uint8_t wait;  /* Wait */
    uint8_t wake;  /* Wake: why the last wait ended */
    bool marked;
};

typedef enum {
    POOL_RUNNING,
    POOL_SHUT_DOWN,
    POOL_STOPPED,
} PoolState;

struct Resource {
    const ResourceSpec *spec;
    ResourceTally *tally;
    List waiters; /* threads: for a permit, at a gate, or watching a pool */

    /* Pools. */
    PoolState state;
    List workers, idle;
    List queue; /* an executor's; a stealing pool's submissions */

    /* Executors. */
    List blocked;
    int64_t unstarted; /* the entries that count against the queue's bound */

    /* Stealing pools. */
    List joiners;     /* workers blocked in a join */
    Worker **stocked; /* those whose deque holds a task */
    size_t stocked_count, stocked_capacity;
    int64_t blocked_workers, quiescing_workers, queued_parts;
    uint64_t victim_key;

    /* Semaphores. */
    int64_t free_permits;
    List overtaken;

    /* Gates. */
    bool open;

    /* Budgets: tokens in units of 10^-18, in which nanoseconds times billionths add up exactly. */
    Wide tokens;
    int64_t refilled_ns;
};
