/* Threads, their waits, and interrupts. */
#pragma once

#include "core/engine.h"

/* A way of waiting. Every call is optional. */
struct Wait {
    const char *name; /* the `on` of its `waiting` */
    TurnClass timer;
    bool interruptible; /* a signal makes the interrupt check at once */
    bool queues;        /* the task counts as queued in the resource */
    bool is_work, computes;
    /* The `count` of its `waiting`, or ENDLESS for none. */
    int64_t (*amount)(const Task *task);
    /* The thread was marked, and the wait is not interruptible. */
    void (*marked)(Engine *engine, Thread *thread);
    /* An interrupt has ended the wait, and the thread has been woken. */
    void (*interrupted)(Engine *engine, Task *task);
    /* The wait is over, or the run is. It only counts, and logs nothing. */
    void (*count)(Engine *engine, const Task *task, int64_t waited_ns);
    /* A child that the task waits for has a new outcome, or has ended. True wakes the task. */
    bool (*child_answered)(Task *task);
    bool (*child_ended)(Task *task);
};

extern const Wait SLEEPING;

Thread *thread_create(Engine *engine, Role role);

/* The thread must be in no wait. */
void thread_destroy(Engine *engine, Thread *thread);

/* Ends whatever wait or turn a thread has; the second then destroys it. */
void thread_halt(Engine *engine, Thread *thread);
void thread_stop(Engine *engine, Thread *thread);
void thread_wake(Engine *engine, Thread *thread);

/* Begins a wait, in `line` if that is given, and with a timer unless the deadline is ENDLESS. */
Flow wait_begin(Engine *engine, Thread *thread, const Wait *wait, List *line, int64_t deadline_ns);

/* Logs `waiting` for the task's step. `resource` may be NULL. */
void wait_log(Engine *engine, Task *task, const Wait *wait, Resource *resource,
              int64_t deadline_ns);

/* Logs that, and begins the wait among the resource's waiters. */
Flow wait_announce(Engine *engine, Task *task, const Wait *wait, Resource *resource,
                   int64_t deadline_ns);

/* Begins computing that has been logged. */
Flow wait_compute(Engine *engine, Task *task, const Wait *wait, int64_t ns);

/* Logs and begins computing that has no checks. `step` may be NULL. */
Flow wait_for_work(Engine *engine, Task *task, const Step *step, int64_t ns);

/* Adds the thread's wait so far to the tally. Called once for a wait. */
void wait_count(Engine *engine, const Thread *thread);

/* The one way out of a wait: for a grant, a timer and an interrupt alike. */
void wait_end(Engine *engine, Thread *thread, Wake wake);

/* Returns why the thread's last wait ended, once. */
Wake wait_result(Thread *thread);

/* Ends a step whose wait is over: it fails only if an interrupt ended the wait. */
Flow wait_finish_step(Task *task);

/* The interrupt check. Returns true if the task's step must stop. */
bool wait_check_interrupt(Engine *engine, Task *task);

/* Has a task that has become overdue see so, if it waits. */
void task_nudge(Engine *engine, Task *task);

/* Interrupts the thread that carries a task. */
void task_signal(Engine *engine, Task *task);
