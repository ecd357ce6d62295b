/* How many replicas a service has in each state, over time. */
#pragma once

#include "core/meter.h"

#include <stddef.h>

typedef struct {
    int64_t ns, starting, serving, draining;
} CensusEntry;

typedef struct {
    CensusEntry now; /* `ns` is the time of the last change */
    Meter existing;
    LoadMeter ready;
    int64_t peak, least_serving;
    CensusEntry *history;
    size_t length, capacity;
} Census;

void census_init(Census *census, int64_t replicas);

/* Called before each change, and with ENDLESS when the run is over. Only the counts at the end of
 * an instant are kept. */
void census_reach(Census *census, int64_t now_ns);
