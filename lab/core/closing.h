/* Counting what is still open when a run has ended. */
#pragma once

#include "core/engine.h"

/* Ages and waste count up to the end, and each request with no outcome is pending or unanswered. */
void close_accounts(Engine *engine);

/* Whether some task has waited since that time or before, with no turn scheduled to end it. */
bool any_task_waits_since(Engine *engine, int64_t ns);
