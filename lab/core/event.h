/* What the core tells the world. docs/events.md is the contract. */
#pragma once

#include "scenario/model.h"

typedef enum {
    EVENT_ARRIVED, /* "submitted", by a source */
    EVENT_FORKED,  /* "submitted", by a parent */
    EVENT_QUEUED,
    EVENT_DEQUEUED,
    EVENT_OVERFLOW,
    EVENT_STOLEN,
    EVENT_STARTED,
    EVENT_SUSPENDED,
    EVENT_RESUMED,
    EVENT_WORK_EXITED,
    EVENT_COMPLETED, /* the six outcomes follow the order of Outcome */
    EVENT_FAILED,
    EVENT_REJECTED,
    EVENT_DISCARDED,
    EVENT_CANCELLED,
    EVENT_DRAINED,
    EVENT_CANCEL_SIGNAL,
    EVENT_INTERRUPT_OBSERVED,
    EVENT_DREW,
    EVENT_CHOSE,
    EVENT_ROUND,
    EVENT_SLEEP,
    EVENT_COMPUTE,
    EVENT_WAITING,
    EVENT_TIMED_OUT,
    EVENT_ACQUIRED,
    EVENT_REFUSED,
    EVENT_OVERTAKEN,
    EVENT_RELEASED,
    EVENT_OPENED,
    EVENT_JOIN,
    EVENT_WAITER_RETURNED,
    EVENT_ATTEMPT,
    EVENT_BACKOFF,
    EVENT_RETRY_ENDED,
    EVENT_BATCH,
    EVENT_BATCH_ENDED,
    EVENT_SNAPSHOT,
    EVENT_SHUTDOWN,
    EVENT_QUIESCED,
    EVENT_WORKER_STARTED,
    EVENT_WORKER_RETIRED,
    EVENT_WORKER_IDLE,
    EVENT_WORKER_BLOCKED,
    EVENT_WORKER_UNBLOCKED,
    EVENT_END,
} EventType;

/* An ENDLESS number and a NULL string are left out. The type gives `numbers` and `words` their
 * field names, and says how many of them count. No string ever needs escaping in JSON. */
typedef struct {
    EventType type;
    int64_t seq, t, task, thread;
    const char *step, *resource;
    int64_t numbers[2];
    const char *words[2];
} EventRecord;

typedef struct EventSink {
    void (*record)(struct EventSink *sink, const EventRecord *record);
    /* For a driver with a lock: `set_aside` is called under it, and then `write_aside` outside. */
    void (*set_aside)(struct EventSink *sink);
    void (*write_aside)(struct EventSink *sink);
} EventSink;
