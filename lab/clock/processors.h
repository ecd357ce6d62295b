/* The limited cores of the top level and of each replica, in virtual time. */
#pragma once

#include "clock/sharing.h"

typedef struct {
    Sharing sharing;
    Thread alarm;      /* stands for it in the heap of those that are busy */
    int64_t additions; /* its replica's, when it was last used */
} Processor;

/* A zeroed one is ready. */
typedef struct {
    Processor *top, *first;
    Heap busy; /* by when a thread will next be done */
    Arena all;
} Processors;

/* The cores on which the thread's task computes, or NULL if they are unlimited. */
Processor *processors_find(Processors *processors, const Thread *thread, const Scenario *scenario);

/* Called after each change to a processor's `sharing`. */
void processors_update(Processors *processors, Processor *processor);

/* Removes and returns a thread that is done, or NULL. Some processor must be busy. */
Thread *processors_take_done(Processors *processors, int64_t now_ns);

/* The thread that will be done next, with the time in `when_ns`. Likewise. */
Thread *processors_next(const Processors *processors, int64_t *when_ns);
void processors_finish(Processors *processors);
