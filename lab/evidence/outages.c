#include "evidence/outages.h"

#include "core/timeline.h"

#include <stdlib.h>

enum {
    SLOTS_OF_AN_OUTAGE = 3,
    REQUESTS_OF_AN_OUTAGE = 10,
    SPELLS_THAT_RECUR = 3,
    SLOTS_THAT_PART_SPELLS = 5,
    TIMES_THE_USUAL_SHARE = 5,
};

typedef struct {
    int64_t slots, offered, bad;
} Count;

/* Down slots with no slot between them that is up. */
typedef struct {
    int64_t from_ns, until_ns;
    bool has_silent_slot;
    Count down, up_before;
} Spell;

typedef struct {
    const Tally *tally;
    const Kind *kind;
    int64_t slot_ns, down_below;
    Spell *spells;
    size_t count, capacity;
    Count all, up_since_last_spell;
    int64_t last_request_ns;
    Outages outages;
} Scan;

static void count_add(Count *sum, Count more)
{
    *sum = (Count){sum->slots + more.slots, sum->offered + more.offered, sum->bad + more.bad};
}

static bool is_down(const Scan *scan, Count count)
{
    return (count.offered - count.bad) * BILLION < scan->down_below * count.offered;
}

static void add_down_slots(Scan *scan, int64_t from_ns, Count count)
{
    if (scan->count == 0 || scan->up_since_last_spell.slots > 0) {
        scan->spells =
            memory_reserve(scan->spells, &scan->capacity, scan->count + 1, sizeof(Spell));
        scan->spells[scan->count++] = (Spell){from_ns, .up_before = scan->up_since_last_spell};
        scan->up_since_last_spell = (Count){0};
    }
    Spell *spell = &scan->spells[scan->count - 1];
    spell->until_ns = from_ns + count.slots * scan->slot_ns;
    spell->has_silent_slot |= count.offered == 0;
    count_add(&spell->down, count);
}

static void add_silence(Scan *scan, int64_t from_ns, int64_t until_ns)
{
    if (from_ns < until_ns) {
        add_down_slots(scan, from_ns, (Count){(until_ns - from_ns - 1) / scan->slot_ns + 1});
    }
}

static void find_spells(Scan *scan, const Timeline *timeline)
{
    int64_t reached_ns = 0;
    int64_t hang_until_ns = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const Slot *slot = &timeline->slots[i];
        if (slot->offered == 0) {
            continue;
        }
        add_silence(scan, reached_ns, smaller(hang_until_ns, slot->from_ns));
        Count count = {1, slot->offered, slot->offered - slot->good};
        count_add(&scan->all, count);
        if (is_down(scan, count)) {
            add_down_slots(scan, slot->from_ns, count);
        } else {
            count_add(&scan->up_since_last_spell, count);
        }
        scan->last_request_ns = slot->from_ns;
        reached_ns = slot->from_ns + scan->slot_ns;
        hang_until_ns = larger(hang_until_ns, slot->hang_until_ns);
    }
    add_silence(scan, reached_ns, hang_until_ns);
}

static bool is_outage(const Scan *scan, const Spell *spell)
{
    bool is_whole_run =
        scan->count == 1 && spell->up_before.slots + scan->up_since_last_spell.slots == 0;
    return (spell->down.slots >= SLOTS_OF_AN_OUTAGE || is_whole_run) &&
           (spell->has_silent_slot || spell->down.bad >= REQUESTS_OF_AN_OUTAGE);
}

/* The long spells are left out, or chance failures next to one would lengthen it. */
static bool recur_as_an_outage(const Scan *scan, const Spell *first, const Spell *end)
{
    Count stretch = {0};
    Count others = scan->all;
    int64_t short_spells = 0;
    for (const Spell *spell = first; spell < end; spell++) {
        Count own = spell > first ? spell->up_before : (Count){0};
        others.offered -= own.offered + spell->down.offered;
        others.bad -= own.bad + spell->down.bad;
        if (!is_outage(scan, spell)) {
            short_spells++;
            count_add(&own, spell->down);
        }
        count_add(&stretch, own);
    }
    int64_t excess = stretch.bad - REQUESTS_OF_AN_OUTAGE;
    if (short_spells < SPELLS_THAT_RECUR || !is_down(scan, stretch) || excess < 0) {
        return false;
    }
    return (Wide)excess * (Wide)others.offered >=
               (Wide)TIMES_THE_USUAL_SHARE * (Wide)others.bad * (Wide)stretch.offered ||
           excess * BILLION >= (BILLION - scan->down_below) * stretch.offered;
}

bool outages_count_as_fault(const Tally *tally, const Injection *injection, const Kind *kind)
{
    const Series *load = &tally->backlog_over_time;
    return injection->start_ns < tally->duration_ns && injection->reaches[kind->index] &&
           injection_is_fault(injection, series_first_ns(load), load->last_ns);
}

/* The start of the last fault to begin before that time, or 0. */
static int64_t last_start_before(const Scan *scan, int64_t ns)
{
    const Tally *tally = scan->tally;
    int64_t start_ns = 0;
    for (size_t i = 0; i < tally->scenario->injection_count; i++) {
        const Injection *injection = &tally->scenario->injections[i];
        if (outages_count_as_fault(tally, injection, scan->kind) && injection->start_ns < ns) {
            start_ns = larger(start_ns, injection->start_ns);
        }
    }
    return start_ns;
}

static int64_t recovery_from(const Scan *scan, int64_t from_ns, int64_t until_ns)
{
    const Scenario *scenario = scan->tally->scenario;
    int64_t own_from_ns = last_start_before(scan, from_ns + scan->slot_ns);
    int64_t own_end_ns = 0;
    int64_t earlier_end_ns = 0;
    bool ends_later = false;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        int64_t end_ns = injection->until_ns;
        if (!outages_count_as_fault(scan->tally, injection, scan->kind) || end_ns == ENDLESS) {
            continue;
        }
        if (own_from_ns <= injection->start_ns && injection->start_ns < until_ns) {
            ends_later |= end_ns > until_ns;
            own_end_ns = end_ns > until_ns ? own_end_ns : larger(own_end_ns, end_ns);
        }
        earlier_end_ns = end_ns > from_ns ? earlier_end_ns : larger(earlier_end_ns, end_ns);
    }
    if (ends_later && own_end_ns <= from_ns) {
        return 0;
    }
    return until_ns - (own_end_ns ? own_end_ns : earlier_end_ns);
}

static void add_outage(Scan *scan, int64_t from_ns, int64_t until_ns)
{
    Outages *outages = &scan->outages;
    int64_t recovery_ns =
        scan->last_request_ns < until_ns ? ENDLESS : recovery_from(scan, from_ns, until_ns);
    *outages = (Outages){outages->down_ns + (until_ns - from_ns),
                         larger(outages->recovery_ns, recovery_ns), 0, from_ns, until_ns};
}

static void find_outages(Scan *scan, bool spells_recur)
{
    const Spell *last = scan->spells + scan->count;
    for (const Spell *first = scan->spells, *end; first < last; first = end) {
        end = first + 1;
        while (end < last && end->up_before.slots < SLOTS_THAT_PART_SPELLS) {
            end++;
        }
        if (spells_recur && recur_as_an_outage(scan, first, end)) {
            add_outage(scan, first->from_ns, end[-1].until_ns);
            if (end == last && scan->up_since_last_spell.slots < SLOTS_THAT_PART_SPELLS) {
                scan->outages.recovery_ns = ENDLESS;
            }
            continue;
        }
        for (const Spell *spell = first; spell < end; spell++) {
            if (is_outage(scan, spell)) {
                add_outage(scan, spell->from_ns, spell->until_ns);
            }
        }
    }
}

/* The pending might all turn out good, so they count for the spell. */
static void note_spell_at_end(Scan *scan)
{
    const Spell *last = &scan->spells[scan->count - 1];
    Count count = last->down;
    count.offered += scan->tally->kinds[scan->kind->index].requests.pending;
    if (scan->up_since_last_spell.slots == 0 && scan->outages.last_until_ns < last->until_ns &&
        count.bad >= REQUESTS_OF_AN_OUTAGE && is_down(scan, count)) {
        scan->outages.down_at_end_ns = last->until_ns - last->from_ns;
    }
}

static Outages scan_timeline(const Tally *tally, const Kind *kind, const Timeline *timeline,
                             bool spells_recur)
{
    Scan scan = {tally, kind, timeline->slot_ns, kind->objective->down_below};
    find_spells(&scan, timeline);
    if (scan.count > 0) {
        find_outages(&scan, spells_recur);
        note_spell_at_end(&scan);
    }
    free(scan.spells);
    return scan.outages;
}

/* Format 2 judges the thinned slots, and only the last outage against the last injection. */
static Outages outages_of_format_2(const Tally *tally, const Kind *kind)
{
    Timeline thinned = timeline_thinned(&tally->timelines[kind->index]);
    Outages outages = scan_timeline(tally, kind, &thinned, false);
    free(thinned.slots);
    int64_t end_ns = 0;
    for (size_t i = 0; i < tally->scenario->injection_count; i++) {
        const Injection *injection = &tally->scenario->injections[i];
        if (injection->start_ns < tally->duration_ns && injection->until_ns != ENDLESS) {
            end_ns = larger(end_ns, injection->until_ns);
        }
    }
    if (outages.recovery_ns != ENDLESS) {
        outages.recovery_ns = larger(0, outages.last_until_ns - end_ns);
    }
    return outages;
}

Outages outages_of(const Tally *tally, const Kind *kind, int format)
{
    return format < 3 ? outages_of_format_2(tally, kind)
                      : scan_timeline(tally, kind, &tally->timelines[kind->index], true);
}
