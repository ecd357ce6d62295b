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
int64_t series_growth(const Point *points, size_t count)
{
    if (count < FEWEST_POINTS) {
        return 0;
    }
    size_t later = (size_t)larger(FEWEST_POINTS, (int64_t)count / 2 + 1);
    points += count - later;
    int64_t rise = points[later - 1].value - points[0].value;
    int64_t fall = largest_fall(points, later);
    bool is_one_jump = 3 * largest_rise_in_a_quarter(points, later) > 2 * rise;
    bool grows = rise >= (fall ? LEAST_RISE : LEAST_UNBROKEN_RISE) && rise >= 3 * fall;
    bool is_burst = points[later - 1].at_ns - points[0].at_ns < SHORTEST_NS;
    return grows && !is_one_jump && !is_burst ? rise : 0;
}

static bool meets_a_fault(const Series *series, const Scenario *scenario, int64_t from_ns,
                          int64_t to_ns)
{
    /* One that leaves less than a quarter of the load leaves nothing else to judge. */
    int64_t late_ns = series->points[series->count * 3 / 4].at_ns;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        if (injection_is_fault(injection, series_first_ns(series), late_ns) &&
            injection->start_ns <= to_ns && from_ns < injection->until_ns) {
            return true;
        }
    }
    return false;
}

int64_t series_growth_without_faults(const Series *series, const Scenario *scenario,
                                     int64_t until_ns)
{
    const Point *points = series->points;
    size_t count = series->count;
    while (count > 0 && points[count - 1].at_ns > until_ns) {
        count--;
    }
    /* A short stretch is no proof alone, but it can show that a long rise was no fault's doing. */
    bool grows_throughout = 4 * count >= series->count && series_growth(points, count) > 0;
    for (size_t end = count; end > 0;) {
        size_t first = end;
        while (first > 0 &&
               !meets_a_fault(series, scenario, points[first - 1].at_ns, points[end - 1].at_ns)) {
            first--;
        }
        if (4 * (end - first) >= series->count ||
            (grows_throughout && end - first >= FEWEST_POINTS)) {
            return series_growth(points + first, end - first);
        }
        end = first < end ? first : end - 1;
    }
    return 0;
}
