/* The injections that change tasks and the load. */
#pragma once

#include "core/arrivals.h"
#include "core/engine.h"

void injections_init(Engine *engine);
int64_t injection_apply_slow(const Engine *engine, const Task *task, int64_t ns);

/* How long work of `ns` takes if the task begins it now. */
static inline int64_t injection_slow(const Engine *engine, const Task *task, int64_t ns)
{
    return task->kind->is_slowed && ns != ENDLESS ? injection_apply_slow(engine, task, ns) : ns;
}

/* What a task of a kind that may be failed or delayed runs first. It goes on to the kind's steps.
 */
extern const Step INTERCEPTION;

/* Returns a source's phases with its `load` injections applied. The engine owns them. */
const RatePhase *injection_scale_rates(Engine *engine, const SourceSpec *source,
                                       const RatePhase *phases, size_t count);

/* A slowed kind has ended a piece of computing, which shared cores may have drawn out. */
void injection_note_computed(const Engine *engine, const Task *task, int64_t began_ns);
