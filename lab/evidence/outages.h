/* When a kind of request was down, and how soon it was back. docs/spec/requests.md has the rules.
 */
#pragma once

#include "core/tally.h"

typedef struct {
    int64_t down_ns;
    int64_t recovery_ns;    /* the worst; ENDLESS if the last outage was not seen to end */
    int64_t down_at_end_ns; /* a last spell that the end of the load cut too short to be one */
    int64_t last_from_ns, last_until_ns; /* of the last outage; 0 if there is none */
} Outages;

/* By the rules of that capture format. */
Outages outages_of(const Tally *tally, const Kind *kind, int format);

/* Whether the injection began in this run, and is a fault that could touch that kind. */
bool outages_count_as_fault(const Tally *tally, const Injection *injection, const Kind *kind);
