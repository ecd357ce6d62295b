#include "evidence/outages.h"

#include "core/timeline.h"

#include <stdlib.h>

enum {
    SLOTS_OF_AN_OUTAGE = 3,
    REQUESTS_OF_AN_OUTAGE = 10,
    REQUESTS_OF_A_QUIET_OUTAGE = 5,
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
    bool has_silent_slot, has_quiet_outage;
    Count down, up_before;
    Count without_good; /* its last slots in which no request was good */
} Spell;

typedef struct {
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
    if (count.bad < count.offered) {
        spell->without_good = (Count){0};
    } else {
        count_add(&spell->without_good, count);
    }
    spell->has_quiet_outage |= spell->without_good.slots >= SLOTS_OF_AN_OUTAGE &&
                               spell->without_good.bad >= REQUESTS_OF_A_QUIET_OUTAGE;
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
    bool is_long = spell->down.slots >= SLOTS_OF_AN_OUTAGE || is_whole_run;
    bool hurts = spell->has_silent_slot || spell->down.bad >= REQUESTS_OF_AN_OUTAGE;
    return (is_long && hurts) || spell->has_quiet_outage;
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

static void add_outage(Scan *scan, int64_t from_ns, int64_t until_ns)
{
    Outages *outages = &scan->outages;
    outages->list =
        memory_reserve(outages->list, &outages->capacity, outages->count + 1, sizeof(Outage));
    outages->list[outages->count++] = (Outage){from_ns, until_ns};
    outages->down_ns += until_ns - from_ns;
    outages->is_open = scan->last_request_ns < until_ns;
}

static void find_outages(Scan *scan)
{
    const Spell *last = scan->spells + scan->count;
    for (const Spell *first = scan->spells, *end; first < last; first = end) {
        end = first + 1;
        while (end < last && end->up_before.slots < SLOTS_THAT_PART_SPELLS) {
            end++;
        }
        if (recur_as_an_outage(scan, first, end)) {
            add_outage(scan, first->from_ns, end[-1].until_ns);
            if (end == last && scan->up_since_last_spell.slots < SLOTS_THAT_PART_SPELLS) {
                scan->outages.is_open = true;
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
static void note_spell_at_end(Scan *scan, int64_t pending)
{
    const Spell *last = &scan->spells[scan->count - 1];
    Count count = last->down;
    count.offered += pending;
    const Outages *outages = &scan->outages;
    bool is_in_an_outage =
        outages->count && outages->list[outages->count - 1].until_ns == last->until_ns;
    if (scan->up_since_last_spell.slots == 0 && !is_in_an_outage &&
        count.bad >= REQUESTS_OF_AN_OUTAGE && is_down(scan, count)) {
        scan->outages.down_at_end_ns = last->until_ns - last->from_ns;
    }
}

Outages outages_of(const Tally *tally, const Kind *kind)
{
    const Timeline *timeline = &tally->timelines[kind->index];
    Scan scan = {timeline->slot_ns, kind->objective->down_below};
    find_spells(&scan, timeline);
    if (scan.count > 0) {
        find_outages(&scan);
        note_spell_at_end(&scan, tally->kinds[kind->index].requests.pending);
    }
    free(scan.spells);
    return scan.outages;
}

/* When an outage's faults ended. */
typedef struct {
    int64_t first_ns, last_ns; /* of those that ended by its end; ENDLESS and -1 with none */
    bool any_later;
} FaultEnds;

/* The end of the last of the first `count` outages to end before that time; or -1. */
static int64_t outage_end_before(const Outage *list, size_t count, int64_t ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (list[middle].until_ns < ns) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low ? list[low - 1].until_ns : -1;
}

/* Whether it is a fault of that outage, or of an earlier one. */
static bool is_a_fault_by(const Injection *fault, int64_t load_end_ns, const Outages *outages,
                          size_t index)
{
    bool falls_between_two =
        outage_end_before(outages->list, index, fault->start_ns + 1) == fault->until_ns;
    return injection_passes(fault, load_end_ns) &&
           fault->start_ns < outages->list[index].until_ns && !falls_between_two;
}

static FaultEnds fault_ends(const Scenario *scenario, int64_t load_end_ns, const Outages *outages,
                            size_t index)
{
    const Injection *end = scenario->injections + scenario->injection_count;
    int64_t last_ns = -1;
    for (const Injection *fault = scenario->injections; fault < end; fault++) {
        if (fault->until_ns > last_ns && is_a_fault_by(fault, load_end_ns, outages, index)) {
            last_ns = fault->until_ns;
        }
    }
    /* An outage with no faults of its own takes those of the last one that had some. */
    int64_t after_ns = outage_end_before(outages->list, index, last_ns);
    int64_t until_ns = outages->list[index].until_ns;
    FaultEnds ends = {ENDLESS, -1};
    for (const Injection *fault = scenario->injections; fault < end; fault++) {
        if (fault->until_ns <= after_ns || !is_a_fault_by(fault, load_end_ns, outages, index)) {
            continue;
        }
        if (fault->until_ns > until_ns) {
            ends.any_later = true;
        } else {
            ends.first_ns = smaller(ends.first_ns, fault->until_ns);
            ends.last_ns = larger(ends.last_ns, fault->until_ns);
        }
    }
    return ends;
}

Recovery outage_recovery(const Scenario *scenario, int64_t load_end_ns, const Outages *outages,
                         size_t index)
{
    Outage outage = outages->list[index];
    FaultEnds ends = fault_ends(scenario, load_end_ns, outages, index);
    if (ends.last_ns < 0) {
        int64_t ns = ends.any_later ? 0 : outage.until_ns - outage.from_ns;
        return (Recovery){ns, ns, ends.any_later};
    }
    bool is_excused = ends.any_later && ends.last_ns <= outage.from_ns;
    return (Recovery){is_excused ? 0 : outage.until_ns - ends.last_ns,
                      outage.until_ns - ends.first_ns, true};
}

void recovery_put(json_t *requests, Recovery longest, bool is_open)
{
    json_object_set_new(requests, "recovery_ns", is_open ? json_null() : json_integer(longest.ns));
    figure_put(requests, "recovery_at_least_ns", longest.ns);
    json_object_set_new(requests, "recovery_at_most_ns",
                        is_open ? json_null() : json_integer(longest.at_most_ns));
}
