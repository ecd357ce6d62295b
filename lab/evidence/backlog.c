#include "evidence/backlog.h"

static void weigh_first_points(const Tally *tally, size_t count, BacklogGrowth *largest)
{
    Growth growth = series_growth(tally->backlog_over_time.points, count);
    Growth *own = &largest->overload;
    for (size_t i = 0; i < tally->scenario->injection_count; i++) {
        const Injection *injection = &tally->scenario->injections[i];
        if (injection_passes(injection, tally_load_end_ns(tally)) &&
            growth_meets(growth, injection)) {
            own = &largest->under_a_fault;
        }
    }
    if (growth.rise > own->rise) {
        *own = growth;
    }
}

BacklogGrowth backlog_growth(const Tally *tally)
{
    const Series *backlog = &tally->backlog_over_time;
    int64_t first_ns = series_first_ns(backlog);
    BacklogGrowth largest = {0};
    weigh_first_points(tally, backlog->count, &largest);
    for (size_t i = 0; i < tally->scenario->kind_count; i++) {
        const Series *load = &tally->timelines[i].open_over_time;
        size_t count = series_first_from(backlog, load->last_ns + 1);
        bool began_early =
            load->count && series_first_ns(load) - first_ns <= (backlog->last_ns - first_ns) / 10;
        if (began_early && 4 * count >= backlog->count) {
            weigh_first_points(tally, count, &largest);
        }
    }
    return largest;
}
