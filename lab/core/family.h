/* A task's unjoined children, in their groups. A group holds a reference to each.
 *
 * A task may look at the same children again and again, as a poll does. So a group keeps its
 * counts up to date, and no search passes a child twice. */
#pragma once

#include "core/engine.h"

typedef struct {
    int32_t count, completed, lost, ended;
} Headcount;

/* Once a child has stopped being one of these, it never is again. */
typedef enum {
    FIND_OPEN,       /* has no outcome */
    FIND_WATCHED,    /* and is `watched` */
    FIND_UNSTARTED,  /* the other three belong to a given pool */
    FIND_UNANSWERED, /* a discarded or drained task's Future never completes */
    FIND_UNENDED,
    FIND_COUNT,
} Finding;

/* Children that lie side by side in a group. */
typedef struct {
    List children;
    Headcount heads;
    Link *passed[FIND_COUNT]; /* the last child that each search has ruled out */
    const Pool *searched_for;
} Stretch;

typedef struct {
    Stretch all;
    Task *indexed; /* the child last found by its index */
    int64_t left_ns;
    int32_t join_number; /* of the last join over the whole group, which left it at `left_ns` */
    int32_t next_index;
} Group;

/* What only parents need, kept apart so that a million others stay small. */
struct Family {
    int64_t forks;
    int32_t joins;
    /* The selection: these whole groups, or with none of them `some`. */
    int32_t first_group, end_group;
    bool joining;
    Stretch some;
    Group groups[];
};

Family *task_family(Task *task);
void family_adopt(Task *parent, Task *child, size_t group);

/* Takes a child out of its parent's group. */
void family_drop(Engine *engine, Task *child);

/* Drops every child whose id is at least `first_id`. */
void family_drop_from(Engine *engine, Task *parent, int64_t first_id);

/* Brings the child's `left_ns` up to date with the joins over its whole group. */
void family_settle_waste(Task *child);

/* Each counts the change, and wakes the parent if its wait asks for that. */
void family_note_outcome(Engine *engine, const Task *child);
void family_note_ended(Engine *engine, const Task *child);

/* Wakes the parent if it waits for the child's answer. */
void family_wake_waiter(Engine *engine, const Task *child);

/* Makes these the children that the calls below are about. */
void family_select(Task *task, const Selection *selection);
Headcount family_count(const Task *task);

/* The first such child in order of submission, or NULL. */
Task *family_find(Task *task, Finding finding, const Pool *pool);

/* The cause of the first child that has an outcome other than completed. There must be one. */
Error family_first_cause(const Task *task);

/* Likewise, of the first that has answered with a cause outside `causes`; or ERROR_NONE. */
Error family_first_answer_outside(const Task *task, Causes causes);

/* Cancels those with no outcome, in order of submission. */
void family_cancel(Engine *engine, Task *task, bool interrupt);

/* Tells the attachments of those that are `watched` that the task has timed out waiting for them.
 */
void family_time_out(Engine *engine, Task *task);

/* Between these two the task waits for the selected children. `left` leaves their work unwanted,
 * and `dropped` takes them out of their groups. */
void family_begin_join(Task *task);
void family_end_join(Engine *engine, Task *task, bool left, bool dropped);

/* Whether the child's parent is in a join over it. */
bool family_awaits(const Task *child);
