/* Quick refusals flatter a time. So a search does not buy time with errors that no goal bounds. */
#pragma once

#include "study/run.h"

/* Returns the paths of the error rates that are to be held, as the keys of a new object: those of
 * each kind whose time is bounded, or is what `minimized` names, and whose errors are not. */
json_t *refusals_unbounded(const Scenario *scenario, const char *minimized);

/* Gives each its goal: a point above the worst of these runs, which have their summaries. */
void refusals_bound(json_t *goals, const Run *runs, size_t count, size_t stride);

/* Says so, in lines. */
json_t *refusals_text(json_t *goals_by_case);
