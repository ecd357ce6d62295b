/* Sending copies of one call until one completes: what `hedge` and `deliver` share. */
#pragma once

#include "policies/children/children.h"

/* What such a step's settings begin with. */
typedef struct {
    const char *name;
    size_t index;
    Selection selection;
} CopiesSpec;

/* What such a step's record begins with. */
typedef struct {
    Attachment attachment;
    int64_t left, sent;
} Copies;

extern const Wait FOR_COPIES;

/* Reads the kind, `on` and `as`, and makes `spec` the step's settings. */
void read_copies(Reader *reader, Node node, Node head, Step *step, CopiesSpec *spec, ForkSpec fork);

/* Returns the step's record, which its frame's state then points to. */
void *copies_begin(Engine *engine, Task *task, const AttachmentType *type, int64_t most);

/* Sends the next copy, unless the step's budget denies it. */
Flow copies_send(Engine *engine, Task *task, Copies *copies);

bool copies_remain(const Task *task, const Copies *copies);

/* Whether an interrupt has ended the step's wait or its fork. Asked once in a look. */
bool copies_were_interrupted(Task *task);

/* Ends the step. `cause` goes with ERROR_CHILD, and `withdraw` deals with the open copies. */
Flow copies_finish(Engine *engine, Task *task, Error result, Error cause,
                   void (*withdraw)(Engine *engine, Task *task));
