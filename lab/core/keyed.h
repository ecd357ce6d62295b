/* The copies of a resource that is `per` key. Only those that differ from a new one need be kept.
 */
#pragma once

#include "core/engine.h"

/* It stays where it is until the copy of another key is asked for, and while a task uses it. */
Resource *keyed_find(Engine *engine, Resource *whole, int32_t key);

void keyed_visit(Engine *engine, const Resource *whole, void (*visit)(Engine *, Resource *));
void keyed_finish(Engine *engine, Resource *whole);
