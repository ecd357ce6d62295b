/* What the core tells the world. docs/spec/events.md is the contract. */
#pragma once

#include "scenario/model.h"

/* Text of a known length, padded so that the writer copies it with one fixed-size move. */
typedef struct {
    char text[31];
    uint8_t length;
} Piece;

// NOLINTNEXTLINE(bugprone-macro-parentheses): a string literal initialises the array
#define PIECE(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
#define NAME(name) PIECE(",\"ev\":\"" name "\"")
#define FIELD(name) PIECE(",\"" name "\":")

/* An event's name, and the names of the fields that are its own. */
typedef struct {
    Piece name, numbers[3], words[2];
} EventType;

/* Those that several modules log. */
extern const EventType EVENT_DEQUEUED, EVENT_CHOSE, EVENT_COMPUTE, EVENT_SLEEP, EVENT_TIMED_OUT,
    EVENT_TIMER;

/* An ENDLESS number and a NULL string are left out. The type gives `numbers` and `words` their
 * field names, and says how many of them count. No string ever needs escaping in JSON. */
typedef struct {
    const EventType *type;
    int64_t seq, t, task, thread, replica;
    const char *step, *resource, *service;
    int64_t numbers[3];
    const char *words[2];
} EventRecord;

typedef struct EventSink {
    void (*record)(struct EventSink *sink, const EventRecord *record);
    /* For a driver with a lock: `set_aside` is called under it, and then `write_aside` outside. */
    void (*set_aside)(struct EventSink *sink);
    void (*write_aside)(struct EventSink *sink);
} EventSink;
