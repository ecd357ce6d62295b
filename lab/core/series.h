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

/* By how much the later half of the points rose, or 0 unless it grew beyond doubt. */
int64_t series_growth(const Point *points, size_t count);

/* Likewise, for the last long stretch up to that time in which no fault was in force. */
int64_t series_growth_without_faults(const Series *series, const Scenario *scenario,
                                     int64_t until_ns);
