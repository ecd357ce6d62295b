/* The records of a run: tasks, the threads that carry them, and resources. */
#pragma once

#include "core/tally.h"
#include "scenario/policy.h"
#include "support/list.h"

typedef struct Thread Thread;
typedef struct Pool Pool;
typedef struct Worker Worker;
typedef struct Family Family;
typedef struct Submitter Submitter;
typedef struct Attachment Attachment;
typedef struct Timer Timer;
typedef struct Wait Wait;

/* Where a task stands in one list of steps. */
struct Frame {
    Frame *up;
    const Step *step;
    uint64_t key;    /* the task's ancestry and the enclosing rounds: keys the step's draws */
    int phase;       /* 0 when the step begins */
    bool was_queued; /* when its replica crashed */
    bool shields;    /* from deadlines around it, while its `finally` runs */
    bool expired, propagates; /* its deadline */
    int64_t state[3];
};

/* The step's private state, which it must set before it reads it. */
#define STATE(frame, Type)                                                                         \
    ((Type *)(frame)->state + 0 * sizeof(char[sizeof(Type) <= sizeof(frame)->state ? 1 : -1]))

/* An error on its way up. */
typedef struct {
    Error error, cause;
    const ResourceSpec *refused_by; /* the semaphore whose refusal it is, or NULL */
} Failure;

struct Task {
    Link link;    /* in a queue, a deque, or the line of blocked tasks */
    Link sibling; /* in its parent's group */
    const Kind *kind;
    KindTally *tally; /* its kind's, for the whole run */
    Pool *pool;
    Replica *replica; /* NULL outside every service */
    Task *parent;     /* while it is unjoined */
    Task *root;
    Submitter *submitter;
    Family *family;
    Thread *thread; /* what carries it; while it lies in a deque, the deque's owner */
    Task *below;    /* the task that it runs on top of */
    Frame *frame;
    Attachment *attachments;
    Resource *queued_in; /* what counts it as queued */
    Failure failure;
    uint64_t key;
    uint64_t subject; /* keys the draws that a retry or a second copy meets again */
    int64_t ordinal;
    int64_t submitted_ns, started_ns;
    int64_t since_ns;              /* when it was queued; in the end, when its work exited */
    int64_t cancelled_ns, left_ns; /* when its waiter left; both ENDLESS until then */
    int32_t id;
    int32_t group, index; /* its place among its parent's children */
    int32_t join_number;  /* of its parent's join that `left_ns` takes into account */
    int32_t references;
    int32_t request_key, priority; /* of a root, for all its tasks */
    uint8_t outcome;               /* Outcome */
    uint8_t cause;                 /* Error: of an outcome other than completed */
    uint8_t pins;                  /* open steps that keep it on its thread */
    bool started : 1, exited : 1, ended : 1;
    bool picked : 1;         /* by a join that takes only some of its group */
    bool on_worker : 1;      /* counts among its pool's active */
    bool blocked : 1;        /* waits for room in its pool */
    bool marked : 1;         /* interrupted while it had no thread */
    bool has_expiry : 1;     /* some deadline has expired over it, now or earlier */
    bool doomed : 1;         /* by an ancestor's deadline */
    bool timed_out : 1;      /* the last interrupt that stopped it was a deadline's */
    bool has_no_replica : 1; /* its balancer had none to pick */
    bool watched : 1;        /* an attachment wants to hear if its waiter times out */
    bool is_request : 1;
    bool is_paced : 1; /* a request whose source a hang would silence */
    bool is_part : 1;  /* has steps of its own, and waits only for other parts */
};

/* Tasks to be dealt with in order of submission. It holds a reference to each. */
typedef struct {
    Task **tasks;
    size_t count, capacity;
} Roster;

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
    ROLE_TIMER,
} Role;

struct Thread {
    Link link;  /* in `line` while it waits, and the driver's once woken */
    List *line; /* the list of waiters that it stands in */
    Task *task; /* the innermost */
    union {
        Worker *worker;
        Submitter *submitter;
        Timer *timer;
    };
    const Wait *wait; /* NULL unless it waits */
    int64_t wait_began_ns;
    union { /* the driver's */
        uint64_t order;
        void *carrier;
    };
    uint32_t slot; /* the driver's */
    int32_t id;    /* -1 until the log names it */
    uint8_t role;  /* Role */
    uint8_t wake;  /* Wake: why the last wait ended */
    bool marked;
    bool woken; /* the driver's */
};

/* What every resource's record begins with. */
struct Resource {
    const ResourceSpec *spec;
    ResourceTally *tally;
    const char *name; /* in the log */
    Replica *replica; /* NULL if it is shared */
    Occupancy now;
    Meter *usage;         /* its replica's, if the service scales on it */
    List waiters;         /* threads */
    struct Keyed *copies; /* for each key, if it is `per` key; or NULL */
};

typedef enum {
    REPLICA_GONE,
    REPLICA_STARTING,
    REPLICA_READY,
    REPLICA_DOWN,
    REPLICA_DRAINING,
} ReplicaState;

/* The use of one set of cores. */
typedef struct {
    int64_t computing; /* tasks */
    Quota quota;
    LoadMeter busy; /* in billionths of a core; its level is not used */
} CoreUse;

/* What every replica's record begins with. It belongs to a number, and outlasts `gone`. */
struct Replica {
    Service *service;
    int64_t index;
    ReplicaState state;    /* this and `unready` change through account_replica */
    bool unready;          /* a readiness probe has it out */
    Resource **resources;  /* by slot; each is made when it is first used */
    List residents;        /* its live tasks */
    int64_t live_requests; /* those of them that belong to a request */
    int64_t resets;        /* how often it has lost its resources */
    int64_t up_since_ns, warm_from_ns;
    int64_t additions; /* how many replicas have been added under this number */
    CoreUse cores;
    Meter usage;     /* of what its service scales on */
    void *processor; /* the driver's */
};

static inline bool replica_is_serving(const Replica *replica)
{
    return replica->state == REPLICA_READY && !replica->unready;
}

/* What every service's record begins with. */
struct Service {
    const ServiceSpec *spec;
    ServiceTally *tally;
    Replica **replicas; /* by number: all that have been used */
    size_t replica_count, replica_capacity;
};
