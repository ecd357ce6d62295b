/* The load: threads that submit root tasks. */
#pragma once

#include "core/engine.h"

/* Takes each source's values, and schedules its first arrivals. */
void sources_start(Engine *engine);

/* The turn of a source's thread that carries no task. */
Flow source_turn(Engine *engine, Submitter *submitter);

/* A submitter pauses once its submit has returned and, if it is a client, its task has an outcome.
 */
void source_submit_returned(Engine *engine, Submitter *submitter);
void source_answered(Engine *engine, Submitter *submitter);

const char *source_place(const Submitter *submitter);
