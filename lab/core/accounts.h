/* How transitions change the tally. docs/spec/summary.md defines each figure. Each call follows the
 * event that it accounts for. */
#pragma once

#include "core/engine.h"

void account_submitted(Engine *engine, const Task *task);
void account_started(Engine *engine, Task *task);
void account_outcome(Engine *engine, Task *task);
void account_exited(Engine *engine, Task *task);

/* For each request that has no outcome when the run has ended. */
void account_unfinished(Engine *engine, const Task *task, bool is_pending);

/* Called once for a task, when nobody can join it again: only then is its waste known. */
void account_waste(Engine *engine, const Task *task);

/* A task is queued in at most one resource at a time. */
void account_queued(Engine *engine, Task *task, Resource *resource);
void account_dequeued(Engine *engine, Task *task);
void account_time_queued(Engine *engine, const Task *task);
void account_active(const Engine *engine, Resource *resource, int64_t change);

/* Adds a sample to `wait_ns`, and ends the task's time in the queue if it had to wait. */
void account_served(Engine *engine, Task *task, Resource *resource);

/* Gives a replica its new state. */
void account_replica(Engine *engine, Replica *replica, ReplicaState state, bool unready);
