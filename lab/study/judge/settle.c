#include "study/judge/settle.h"

#include "evidence/backlog.h"
#include "evidence/outages.h"
#include "study/figure.h"
#include "study/judge/claim.h"
#include "study/judge/experiment.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A backlog that grew under a fault is an overload if it also grows without that fault. */
static bool settle_overload(const RunIdentity *identity, const Tally *tally, json_t *summary)
{
    BacklogGrowth growth = backlog_growth(tally);
    if (growth.overload.rise > 0 || growth.under_a_fault.rise == 0) {
        return false;
    }
    Experiment change;
    experiment_init(&change, identity, tally_load_end_ns(tally));
    for (int64_t end_ns = change.load_end_ns;
         growth.overload.rise == 0 && growth.under_a_fault.rise > 0;) {
        for (size_t i = 0; i < change.scenario.injection_count; i++) {
            if (injection_passes(&change.injections[i], end_ns) &&
                growth_meets(growth.under_a_fault, &change.injections[i])) {
                experiment_take_out_injection(&change, i);
            }
        }
        Observation without = experiment_run(&change);
        growth = backlog_growth(without.tally);
        end_ns = tally_load_end_ns(without.tally);
        observation_finish(without);
    }
    experiment_finish(&change);
    figure_put(summary, "backlog_growth", growth.overload.rise);
    return growth.overload.rise > 0;
}

/* The runs that one run's recoveries need. Its kinds ask for many of the same. */
typedef struct {
    const RunIdentity *identity;
    int64_t load_end_ns;
    json_t *numbers; /* from the injections that a run has, as text, to its row */
    Outages *rows;   /* by kind */
    size_t capacity;
    Arena lists;
} Reruns;

static Outages outages_in(Reruns *reruns, const Experiment *change, const Kind *kind)
{
    const Scenario *scenario = &change->scenario;
    char *key = memory_allocate(scenario->injection_count + 1, 1);
    for (size_t i = 0; i < scenario->injection_count; i++) {
        key[i] = scenario->injections[i].changes_nothing ? '-' : '+';
    }
    if (!json_object_get(reruns->numbers, key)) {
        size_t first = json_object_size(reruns->numbers) * scenario->kind_count;
        json_object_set_new(reruns->numbers, key, json_integer((json_int_t)first));
        reruns->rows = memory_reserve(reruns->rows, &reruns->capacity, first + scenario->kind_count,
                                      sizeof(Outages));
        Observation seen = experiment_run(change);
        for (size_t i = 0; i < scenario->kind_count; i++) {
            Outages *outages = &reruns->rows[first + i];
            *outages = scenario->kinds[i]->objective ? outages_of(seen.tally, scenario->kinds[i])
                                                     : (Outages){0};
            if (outages->list) {
                arena_keep(&reruns->lists, outages->list);
            }
        }
        observation_finish(seen);
    }
    size_t first = (size_t)json_integer_value(json_object_get(reruns->numbers, key));
    free(key);
    INVARIANT(reruns->rows);
    return reruns->rows[first + kind->index];
}

static bool are_alike(const Outages *a, const Outages *b)
{
    return a->count == b->count && a->is_open == b->is_open &&
           (a->count == 0 || memcmp(a->list, b->list, a->count * sizeof(Outage)) == 0);
}

static void take_out_harmless_faults(Reruns *reruns, Experiment *change, const Kind *kind,
                                     const Outages *outages)
{
    for (size_t i = change->scenario.injection_count; i-- > 0;) {
        Injection fault = change->injections[i];
        if (injection_passes(&fault, reruns->load_end_ns)) {
            experiment_take_out_injection(change, i);
            Outages without = outages_in(reruns, change, kind);
            if (!are_alike(&without, outages)) {
                change->injections[i] = fault;
            }
        }
    }
}

static bool is_mostly_within(Outage outage, const Outages *others)
{
    int64_t shared_ns = 0;
    for (const Outage *other = others->list; other && other < others->list + others->count;
         other++) {
        shared_ns += larger(0, smaller(outage.until_ns, other->until_ns) -
                                   larger(outage.from_ns, other->from_ns));
    }
    return shared_ns >= outage.until_ns - outage.from_ns - shared_ns;
}

/* The longest recovery; and from when on a fault must end for a doubtful one to meet the bound. */
typedef struct {
    Recovery longest;
    int64_t doubt_from_ns;
} Recoveries;

static Recoveries recoveries_of(const Experiment *change, const Outages *outages,
                                const Outages *twin, double most_ns)
{
    Recoveries all = {.doubt_from_ns = ENDLESS};
    for (size_t i = 0; i < outages->count; i++) {
        Outage outage = outages->list[i];
        int64_t own_ns = outage.until_ns - outage.from_ns;
        Recovery recovery =
            is_mostly_within(outage, twin)
                ? (Recovery){own_ns, own_ns}
                : outage_recovery(&change->scenario, change->load_end_ns, outages, i);
        all.longest = recovery_longer(all.longest, recovery);
        if ((double)recovery.at_most_ns > most_ns && (double)recovery.ns <= most_ns) {
            all.doubt_from_ns = outage.until_ns - (int64_t)most_ns;
        }
    }
    return all;
}

static void settle_recovery(Reruns *reruns, const Kind *kind, Outages outages, double most_ns,
                            json_t *requests)
{
    Experiment change;
    experiment_init(&change, reruns->identity, reruns->load_end_ns);
    experiment_make_twin(&change);
    Outages twin = outages_in(reruns, &change, kind);
    experiment_finish(&change);

    experiment_init(&change, reruns->identity, reruns->load_end_ns);
    take_out_harmless_faults(reruns, &change, kind, &outages);
    Recoveries now = recoveries_of(&change, &outages, &twin, most_ns);
    int64_t longest_ns = now.longest.ns;
    while (!outages.is_open && (double)longest_ns <= most_ns && now.doubt_from_ns != ENDLESS) {
        for (size_t i = 0; i < change.scenario.injection_count; i++) {
            if (injection_passes(&change.injections[i], reruns->load_end_ns) &&
                change.injections[i].until_ns >= now.doubt_from_ns) {
                experiment_take_out_injection(&change, i);
            }
        }
        outages = outages_in(reruns, &change, kind);
        now = recoveries_of(&change, &outages, &twin, most_ns);
        longest_ns = larger(longest_ns, now.longest.ns);
    }
    experiment_finish(&change);
    recovery_put(requests, (Recovery){longest_ns, longest_ns}, outages.is_open);
}

static bool has_a_passing_fault(const Tally *tally)
{
    bool found = false;
    for (size_t i = 0; i < tally->scenario->injection_count; i++) {
        found |= injection_passes(&tally->scenario->injections[i], tally_load_end_ns(tally));
    }
    return found;
}

bool settle_figures(const RunIdentity *identity, const Tally *tally, json_t *summary)
{
    if (tally->status == STATUS_WATCHDOG || !has_a_passing_fault(tally)) {
        return false;
    }
    const Scenario *scenario = tally->scenario;
    bool has_changed = settle_overload(identity, tally, summary);
    Reruns reruns = {identity, tally_load_end_ns(tally), json_object()};
    const char *path;
    json_t *wanted;
    json_object_foreach (claim_goals(scenario), path, wanted) {
        FigurePath goal = figure_path_read(scenario, path);
        double most_ns = strcmp(goal.figure, "recovery_ns") == 0 ? claim_upper_bound(wanted) : NAN;
        Outages outages =
            goal.kind && !isnan(most_ns) ? outages_of(tally, goal.kind) : (Outages){0};
        /* No way of counting gives more than the time from 0. */
        if (outages.count > 0 && (double)outages.list[outages.count - 1].until_ns > most_ns) {
            json_t *requests = requests_of_kind(summary, goal.kind);
            json_t *of_the_log = json_copy(requests);
            settle_recovery(&reruns, goal.kind, outages, most_ns, requests);
            has_changed |= !json_equal(requests, of_the_log);
            json_decref(of_the_log);
        }
        free(outages.list);
    }
    json_decref(reruns.numbers);
    free(reruns.rows);
    arena_finish(&reruns.lists);
    return has_changed;
}

bool settle_grows_only_after_faults(const RunIdentity *identity, const Tally *tally)
{
    if (!has_a_passing_fault(tally)) {
        return false;
    }
    Experiment twin;
    experiment_init(&twin, identity, tally_load_end_ns(tally));
    experiment_make_twin(&twin);
    Observation seen = experiment_run(&twin);
    bool twin_grows = figure_at(seen.summary, "backlog_growth") > 0;
    observation_finish(seen);
    experiment_finish(&twin);
    return !twin_grows;
}
