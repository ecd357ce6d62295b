/* What all pools have in common: workers, a queue, and the tasks that wait for room. */
#pragma once

#include "core/family.h"

typedef enum {
    OFFER_TAKEN, /* or discarded: the submitter is not told */
    OFFER_REJECTED,
    OFFER_CALLER_RUNS,
    OFFER_BLOCKED,
} Offer;

struct PoolType {
    size_t worker_size; /* of a worker's record, which begins with a Worker */
    /* Takes a new or suspended task. `from` is the thread that forks it, or NULL. */
    Offer (*offer)(Engine *engine, Task *task, Thread *from);
    /* The turn of a worker that carries no task. */
    Flow (*next_task)(Engine *engine, Worker *worker);
    /* A task that is queued and has not started was cancelled. */
    void (*cancelled)(Engine *engine, Task *task);
    /* Removes the entries that have not started, for a shutdown. */
    void (*drain)(Engine *engine, Pool *pool, bool cancel);

    /* The rest is optional. */
    bool never_interrupts; /* when it cancels a task */
    bool keeps_forks;      /* that name no pool */
    /* What a worker computes before each fork into its own pool. */
    int64_t (*fork_cost_ns)(const Pool *pool);
    /* A worker's task must wait for its `pending` children. Returns false if it may; otherwise
     * sets `flow`, to FLOW_DONE if it may not. */
    bool (*help)(Engine *engine, Task *task, Finding pending, Flow *flow);
    /* A worker's task goes on after a join. */
    void (*joined)(Engine *engine, Pool *pool);
};

struct Pool {
    Resource resource; /* its waiters watch the pool */
    const PoolType *type;
    bool shut_down, stopped;
    List workers, idle;
    List queue;   /* each entry holds a reference to its task */
    List blocked; /* tasks that wait for room */
};

struct Worker {
    Link link;      /* among all of its pool's workers */
    Link idle_link; /* among the idle ones; otherwise its pool's to use */
    Thread *thread;
    Pool *pool;
    int64_t idle_since_ns;
    int64_t *work_ns;                    /* optional: where its time at work adds up */
    void (*on_wait_end)(Worker *worker); /* optional */
};

/* Takes NULL for none. */
static inline Resource *pool_resource(Pool *pool)
{
    return (Resource *)pool;
}

/* The pool whose worker the thread is, or NULL. The thread may be NULL. */
static inline Pool *thread_pool(const Thread *thread)
{
    return thread && thread->role == ROLE_WORKER ? thread->worker->pool : NULL;
}

static inline Task *entry_at(Link *link)
{
    return OWNER(link, Task, link);
}

static inline bool pool_all_idle(const Pool *pool)
{
    return pool->idle.length == pool->workers.length;
}

/* Offers a new or suspended task to its pool, or gives it a thread. `from` may be NULL. */
Offer pool_offer(Engine *engine, Task *task, Thread *from);

/* The new worker is neither idle nor woken. */
Worker *pool_add_worker(Engine *engine, Pool *pool);

/* Forgets an idle worker. */
void pool_retire_worker(Engine *engine, Worker *worker);

/* Starts or resumes one of the pool's tasks on a thread, as work that the pool handed out. */
void pool_run(Engine *engine, Task *task, Thread *thread);

/* Starts a task on its submitter's thread, after OFFER_CALLER_RUNS. */
void pool_run_on_caller(Engine *engine, Task *task, Thread *caller);

/* Logs `queued`, and takes a reference. `owner` may be NULL. */
void pool_enqueue(Engine *engine, Task *task, List *queue, Thread *owner);

/* Logs `dequeued` for an entry that was cancelled. */
void pool_log_dequeued(Engine *engine, Task *task);
void pool_idle(Engine *engine, Worker *worker);

/* Wakes those who wait for any news of the pool, and if all is idle those who wait for that. */
void pool_wake_watchers(Engine *engine, Pool *pool);
extern const Wait WAIT_FOR_ALL_IDLE;

Offer pool_block(Engine *engine, Task *task);
void pool_unblock(Engine *engine, Task *task);

/* Lets the submit of a task that was blocked return, with that reason for a forking parent. */
void pool_release_submitter(Engine *engine, Task *task, Wake wake);

/* Rejects a blocked task. */
void pool_turn_away(Engine *engine, Task *task);
