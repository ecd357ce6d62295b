#include "core/series.h"

enum {
    MOST_POINTS = 256,
    FEWEST_POINTS = 9,
    SHORTEST_NS = 500 * 1000 * 1000, /* a shorter rise is a burst */
    LEAST_RISE = 10,
    LEAST_UNBROKEN_RISE = 4,
};

void series_keep(Series *series, Point point)
{
    if (series->count == MOST_POINTS) {
        series->count /= 2;
        series->skipped = 2 * series->skipped + 1;
        for (size_t i = 0; i < series->count; i++) {
            series->points[i] = series->points[2 * i];
        }
    }
    series->points =
        memory_reserve(series->points, &series->capacity, series->count + 1, sizeof point);
    series->points[series->count++] = point;
}

static int64_t largest_fall(const Point *points, size_t count)
{
    int64_t peak = 0;
    int64_t fall = 0;
    for (size_t i = 0; i < count; i++) {
        peak = larger(peak, points[i].value);
        fall = larger(fall, peak - points[i].value);
    }
    return fall;
}

static int64_t largest_rise_in_a_quarter(const Point *points, size_t count)
{
    int64_t rise = 0;
    for (size_t quarter = 0; quarter < 4; quarter++) {
        rise = larger(rise, points[(quarter + 1) * (count - 1) / 4].value -
                                points[quarter * (count - 1) / 4].value);
    }
    return rise;
}

/* The count's own falls measure its noise, so one rule serves even and bursty traffic alike. */
Growth series_growth(const Point *points, size_t count)
{
    if (count < FEWEST_POINTS) {
        return (Growth){0};
    }
    size_t later = (size_t)larger(FEWEST_POINTS, (int64_t)count / 2 + 1);
    points += count - later;
    int64_t rise = points[later - 1].value - points[0].value;
    int64_t fall = largest_fall(points, later);
    bool is_one_jump = 3 * largest_rise_in_a_quarter(points, later) > 2 * rise;
    bool grows = rise >= (fall ? LEAST_RISE : LEAST_UNBROKEN_RISE) && rise >= 3 * fall;
    bool is_burst = points[later - 1].at_ns - points[0].at_ns < SHORTEST_NS;
    return (Growth){grows && !is_one_jump && !is_burst ? rise : 0, points[0].at_ns,
                    points[later - 1].at_ns};
}

size_t series_first_from(const Series *series, int64_t ns)
{
    size_t first = 0;
    while (first < series->count && series->points[first].at_ns < ns) {
        first++;
    }
    return first;
}

bool series_falls(const Series *series, int64_t from_ns)
{
    size_t first = series_first_from(series, from_ns);
    size_t count = series->count - first;
    if (count < 4) {
        return false;
    }
    int64_t lowest[4] = {ENDLESS, ENDLESS, ENDLESS, ENDLESS};
    int64_t highest[4] = {0};
    for (size_t quarter = 0; quarter < 4; quarter++) {
        for (size_t i = quarter * count / 4; i < (quarter + 1) * count / 4; i++) {
            lowest[quarter] = smaller(lowest[quarter], series->points[first + i].value);
            highest[quarter] = larger(highest[quarter], series->points[first + i].value);
        }
    }
    return highest[3] < larger(lowest[1], lowest[2]);
}
