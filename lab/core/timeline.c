#include "core/timeline.h"

#include "support/fatal.h"

#include <math.h>

enum {
    MOST_SLOTS_LISTED = 2000
};

/* Time never falls, so that is the last slot or a new one. */
static Slot *latest_slot(Timeline *timeline, int64_t ns)
{
    size_t count = timeline->count;
    if (count == 0 || ns - timeline->slots[count - 1].from_ns >= timeline->slot_ns) {
        timeline->slots =
            memory_reserve(timeline->slots, &timeline->capacity, count + 1, sizeof(Slot));
        timeline->slots[timeline->count++] = (Slot){ns - ns % timeline->slot_ns};
    }
    return &timeline->slots[timeline->count - 1];
}

static Slot *find_slot(const Timeline *timeline, int64_t ns)
{
    INVARIANT(timeline->count > 0);
    size_t high = timeline->count - 1;
    int64_t age_ns = timeline->slots[high].from_ns - ns;
    if (age_ns <= 0) {
        return &timeline->slots[high];
    }
    /* Slots may be missing, but none is narrower. */
    size_t low = high - (size_t)smaller((int64_t)high, age_ns / timeline->slot_ns + 1);
    while (timeline->slots[high].from_ns > ns) {
        size_t middle = (low + high + 1) / 2;
        if (middle < high && timeline->slots[middle].from_ns <= ns) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return &timeline->slots[high];
}

void timeline_offer(Timeline *timeline, int64_t now_ns)
{
    series_note(&timeline->open_over_time, now_ns, timeline->open++);
    latest_slot(timeline, now_ns);
    timeline->throughput.good_by_last = timeline->throughput.good;
}

void timeline_add(Timeline *timeline, int64_t submitted_ns, bool good, int64_t hang_until_ns)
{
    Slot *slot = find_slot(timeline, submitted_ns);
    INVARIANT(timeline->open > 0 && submitted_ns - slot->from_ns < timeline->slot_ns);
    timeline->open--;
    slot->offered++;
    slot->good += good;
    slot->hang_until_ns = larger(slot->hang_until_ns, hang_until_ns);
}

int64_t timeline_length(const Timeline *timeline)
{
    int64_t last_ns = -1;
    for (size_t i = 0; i < timeline->count; i++) {
        const Slot *slot = &timeline->slots[i];
        if (slot->offered > 0) {
            last_ns = larger(last_ns, larger(slot->from_ns, slot->hang_until_ns - 1));
        }
    }
    return last_ns < 0 ? 0 : last_ns / timeline->slot_ns + 1;
}

Timeline timeline_thinned(const Timeline *timeline)
{
    Timeline thinned = {timeline->slot_ns};
    for (int64_t last = timeline_length(timeline) - 1; last >= MOST_SLOTS_LISTED; last /= 2) {
        thinned.slot_ns *= 2;
    }
    for (size_t i = 0; i < timeline->count; i++) {
        const Slot *slot = &timeline->slots[i];
        if (slot->offered > 0) {
            Slot *wide = latest_slot(&thinned, slot->from_ns);
            wide->offered += slot->offered;
            wide->good += slot->good;
            wide->hang_until_ns = larger(wide->hang_until_ns, slot->hang_until_ns);
        }
    }
    return thinned;
}

int64_t timeline_pending_growth(const Timeline *timeline)
{
    const Series *open = &timeline->open_over_time;
    int64_t rise = series_growth(open->points, open->count).rise;
    return rise > 0 && 4 * rise >= open->points[open->count - 1].value ? rise : 0;
}

double timeline_good_per_second(const Timeline *timeline)
{
    const Throughput *answers = &timeline->throughput;
    const Series *load = &timeline->open_over_time;
    if (load->instants < 2 || (answers->good && answers->first_good_ns >= load->last_ns)) {
        return NAN;
    }
    int64_t first_ns = series_first_ns(load);
    double load_ns =
        (double)(load->last_ns - first_ns) * (double)load->instants / (double)(load->instants - 1);
    for (size_t i = 0; i < timeline->count; i++) {
        load_ns = fmax(load_ns, (double)(timeline->slots[i].hang_until_ns - first_ns));
    }
    double answering_ns = (double)(load->last_ns - answers->first_good_ns);
    double rate = (double)answers->good / load_ns;
    double in_time = (double)answers->good_by_last;
    return 1e9 * (rate * answering_ns <= in_time + 1 ? rate : in_time / answering_ns);
}
