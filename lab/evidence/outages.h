/* When a kind of request was down, and how soon it was back. docs/spec/requests.md has the rules.
 */
#pragma once

#include "core/tally.h"

typedef struct {
    int64_t down_ns;
    int64_t recovery_ns; /* the worst; ENDLESS if the last outage was not seen to end */
    int64_t last_from_ns, last_until_ns; /* of the last outage; 0 if there is none */
} Outages;

/* By the rules of that capture format. */
Outages outages_of(const Tally *tally, const Kind *kind, int format);

/* Whether the injection began in this run, and is a fault in it. */
bool outages_count_as_fault(const Tally *tally, const Injection *injection);
