/* The use of the top level's cores, and of each replica's. */
#pragma once

#include "core/engine.h"

/* The replica whose own cores serve a task on this one, or NULL for the top level's. */
static inline Replica *cores_owner(Replica *replica)
{
    return replica && !replica->service->spec->shares_cores ? replica : NULL;
}

/* The task begins (1) or stops (-1) computing. Those beyond the cores count as backlog. */
void cores_note_computing(Engine *engine, const Task *task, int64_t change);

/* Brings the meters of that owner's cores up to now. */
void cores_catch_up(Engine *engine, Replica *owner);

/* Adds all the meters to the tally, when the run is over. */
void cores_close(Engine *engine);
