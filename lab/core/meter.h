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

/* The time from the first request to the latest. Before any, it begins at ENDLESS. */
typedef struct {
    int64_t first_ns, last_ns;
} LoadSpan;

/* An integral over the load alone. What follows the latest request counts once another comes. */
typedef struct {
    Wide counted, pending;
    int64_t level, since_ns;
} LoadMeter;

static inline void load_meter_add(LoadMeter *meter, LoadSpan load, int64_t now_ns, int64_t change)
{
    int64_t since_ns = larger(meter->since_ns, smaller(load.first_ns, now_ns));
    if (since_ns <= load.last_ns) {
        meter->counted +=
            meter->pending + (Wide)(uint64_t)meter->level * (uint64_t)(load.last_ns - since_ns);
        meter->pending = 0;
        since_ns = load.last_ns;
    }
    meter->pending += (Wide)(uint64_t)meter->level * (uint64_t)(now_ns - since_ns);
    meter->level += change;
    meter->since_ns = now_ns;
}

static inline Wide load_meter_read(LoadMeter meter, LoadSpan load)
{
    load_meter_add(&meter, load, larger(meter.since_ns, load.last_ns), 0);
    return meter.counted;
}
