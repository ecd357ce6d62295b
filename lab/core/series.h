/* A count over the course of the load, and whether it grows. docs/spec/requests.md has the rules.
 */
#pragma once

#include "scenario/model.h"

typedef struct {
    int64_t at_ns, value;
} Point;

/* Takes a point at every 2^k-th instant that has a submit. A zeroed one is empty. */
typedef struct {
    Point *points;
    size_t count, capacity;
    int64_t instants, last_ns;
    int64_t skipped; /* instants between two points: 2^k - 1 */
} Series;

void series_keep(Series *series, Point point);

/* `value` is the count just before the submit. */
static inline void series_note(Series *series, int64_t now_ns, int64_t value)
{
    if (now_ns > series->last_ns || series->instants == 0) {
        series->last_ns = now_ns;
        if ((series->instants++ & series->skipped) == 0) {
            series_keep(series, (Point){now_ns, value});
        }
    }
}

static inline int64_t series_first_ns(const Series *series)
{
    return series->count ? series->points[0].at_ns : 0;
}

/* The number of the first point at that time or later; `count` if there is none. */
size_t series_first_from(const Series *series, int64_t ns);

/* How the later half of some points rose. */
typedef struct {
    int64_t rise; /* 0 unless it grew beyond doubt */
    int64_t from_ns, until_ns;
} Growth;

Growth series_growth(const Point *points, size_t count);

/* Whether the count is falling, by its points from that time on. */
bool series_falls(const Series *series, int64_t from_ns);
