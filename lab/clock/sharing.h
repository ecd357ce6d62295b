/* A limited number of cores, shared equally by the threads that compute.
 *
 * All of them advance at one pace, so one counter says how much work each has been given, and a
 * thread is done when the counter reaches its mark. The counter has 32 bits below the nanosecond.
 */
#pragma once

#include "clock/heap.h"

typedef struct {
    Wide served;
    const Cores *cores;
    Quota quota;
    int64_t updated_ns;
    uint32_t next_order;
    Heap computing;
} Sharing;

void sharing_add(Sharing *sharing, Thread *thread, int64_t now_ns, int64_t work_ns);
void sharing_remove(Sharing *sharing, Thread *thread, int64_t now_ns);

/* The work that a thread still needs: 0 once sharing_take_done has returned it. */
int64_t sharing_left(Sharing *sharing, const Thread *thread, int64_t now_ns);
void sharing_reduce(Sharing *sharing, Thread *thread, int64_t work_ns);

/* When the next thread will be done. There must be one that computes. */
int64_t sharing_next_done_ns(const Sharing *sharing);

/* Removes and returns a thread that is done, or NULL. */
Thread *sharing_take_done(Sharing *sharing, int64_t now_ns);
