/* A kind's requests in slots of time. docs/spec/requests.md has the definitions. */
#pragma once

#include "core/tally.h"

void timeline_offer(Timeline *timeline, int64_t now_ns);

/* Counts a request that was offered. `hang_until_ns` is 0 for one that does not hang. */
void timeline_add(Timeline *timeline, int64_t submitted_ns, bool good, int64_t hang_until_ns);

/* How many slots there are from time 0, empty ones included. */
int64_t timeline_length(const Timeline *timeline);

/* The same requests in at most 2,000 slots. The caller frees `slots`. */
Timeline timeline_thinned(const Timeline *timeline);

/* By how much the requests with no outcome grew in number through the later load, or 0. */
int64_t timeline_pending_growth(const Timeline *timeline);

/* NAN if the load came at one instant, or had ended before the first good answer. */
double timeline_good_per_second(const Timeline *timeline);
