/* The integral over time of a level that changes in steps. */
#pragma once

#include "support/quantity.h"

/* A zeroed one is ready. */
typedef struct {
    Wide area; /* up to `since_ns` */
    int64_t level, since_ns;
} Meter;

static inline Wide meter_read(const Meter *meter, int64_t now_ns)
{
    return meter->area + (Wide)meter->level * (Wide)(now_ns - meter->since_ns);
}

static inline void meter_add(Meter *meter, int64_t now_ns, int64_t change)
{
    *meter = (Meter){meter_read(meter, now_ns), meter->level + change, now_ns};
}

/* Returns the integral since this was last called. */
static inline Wide meter_take(Meter *meter, int64_t now_ns)
{
    Wide area = meter_read(meter, now_ns);
    *meter = (Meter){0, meter->level, now_ns};
    return area;
}
