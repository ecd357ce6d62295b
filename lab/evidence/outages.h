/* When a kind of request was down, and how soon it was back. docs/spec/requests.md has the rules.
 */
#pragma once

#include "core/tally.h"

typedef struct {
    int64_t from_ns, until_ns;
} Outage;

typedef struct {
    Outage *list; /* in order of time; the caller frees it */
    size_t count, capacity;
    bool is_open; /* the last was not seen to end */
    int64_t down_ns;
    int64_t down_at_end_ns; /* a last spell that the end of the load cut too short to be one */
} Outages;

Outages outages_of(const Tally *tally, const Kind *kind);

/* The time to an outage's end: as the rule has it, and from the first of its faults to end. */
typedef struct {
    int64_t ns, at_most_ns;
    bool has_faults;
} Recovery;

/* Of one outage, in a run of that scenario whose load ended then. */
Recovery outage_recovery(const Scenario *scenario, int64_t load_end_ns, const Outages *outages,
                         size_t index);

/* Enters the three figures of the longest recovery in those of a kind of request. */
void recovery_put(json_t *requests, Recovery longest, bool is_open);

static inline Recovery recovery_longer(Recovery a, Recovery b)
{
    return (Recovery){larger(a.ns, b.ns), larger(a.at_most_ns, b.at_most_ns),
                      a.has_faults || b.has_faults};
}
