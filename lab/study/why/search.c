/* Trying each change alone, refining and pairing the best, and proving them on other seeds. */
#include "study/why/why.h"

#include "policies/language.h"
#include "study/judge/chance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_SEEDS_OF_A_PROOF = 3,
    TIMES_THE_SEEDS_IN_DOUBT = 4,
    /* A change may make a run so much longer before it counts as running away. */
    TIMES_THE_EVENTS = 5,
    EVENTS_ALWAYS_ALLOWED = 2000000,
};

const Effort FULL_EFFORT = {150, 6, 3, 10};

static const double BEYOND_CHANCE = 0.01;
/* Shares of the loss: what is worth telling, and what is too little to choose by. */
static const double WORTH_TELLING = 0.1;
static const double AS_GOOD = 0.02;

Change *why_add_change(Why *why, json_t *offer, size_t origin)
{
    Change *change = memory_allocate(1, sizeof *change);
    *change =
        (Change){json_incref(offer), origin, .sizes = 1, .searched = INFINITY, .lost = INFINITY};
    why->changes = memory_reserve(why->changes, &why->change_capacity, why->change_count + 1,
                                  sizeof(Change *));
    return why->changes[why->change_count++] = change;
}

bool changes_are_one_idea(const Change *a, const Change *b)
{
    return strcmp(change_text(a, "gist"), change_text(b, "gist")) == 0 &&
           strcmp(change_text(a, "place"), change_text(b, "place")) == 0;
}

static int64_t patience_ns(const Harm *harm)
{
    int64_t ns = 0;
    double most = 0;
    for (size_t i = 0; i < harm->scenario->kind_count; i++) {
        const Kind *kind = harm->scenario->kinds[i];
        double lost = harm_lost(harm, &harm->faulty, harm->worst_seed, kind);
        if (lost > most && kind->objective->within_ns != ENDLESS) {
            most = lost;
            ns = kind->objective->within_ns;
        }
    }
    return ns ? smaller(ns, LARGEST / 64) : BILLION;
}

static void gather_offers(Why *why, size_t index, json_t *known, Effort effort)
{
    const Harm *harm = &why->cases[index];
    const Arm *calm = harm->trigger_count ? &harm->calm : &harm->faulty;
    json_t *offers = changes_of(
        (Offers){harm->scenario, calm->readings[harm->worst_seed]->run.summary, patience_ns(harm)},
        language_get());
    size_t first = why->change_count;
    for (size_t i = 0; i < json_array_size(offers); i++) {
        json_t *offer = json_array_get(offers, i);
        char *edits = json_dumps(json_object_get(offer, "edits"), JSON_COMPACT);
        bool is_a_setting = json_integer_value(json_object_get(offer, "sort")) == CHANGE_SETTING;
        if (!json_object_get(known, edits) &&
            (is_a_setting ? effort.settings : effort.capacity) > 0) {
            json_object_set_new(known, edits, json_null());
            Change *change = why_add_change(why, offer, index);
            const Change *before =
                why->change_count > first + 1 ? why->changes[why->change_count - 2] : NULL;
            change->size = before && changes_are_one_idea(before, change) ? before->size + 1 : 0;
            for (size_t j = 0; j <= change->size; j++) {
                why->changes[why->change_count - 1 - j]->sizes = change->size + 1;
            }
        }
        free(edits);
    }
    json_decref(offers);
}

/* Returns false if the change makes no valid scenario. */
static bool prepare(const Why *why, Change *change)
{
    if (change->document) {
        return change->standing != STANDING_UNFIT;
    }
    Problem problem;
    change->params = json_object();
    change->document = why_apply(why, change->offer, change->params);
    change->faulty = memory_allocate(why->case_count, sizeof(Arm));
    change->calm = memory_allocate(why->case_count, sizeof(Arm));
    for (size_t i = 0; i < why->case_count; i++) {
        const Harm *harm = &why->cases[i];
        int64_t events = larger(harm->faulty.readings[0]->run.events,
                                harm->trigger_count ? harm->calm.readings[0]->run.events : 0);
        change->faulty[i] =
            (Arm){why_load(change->document, harm, &problem), .goals = harm->faulty.goals,
                  .most_events = larger(TIMES_THE_EVENTS * events, EVENTS_ALWAYS_ALLOWED),
                  .keeps_summaries = change_sort(change) == CHANGE_CAPACITY};
        change->calm[i] = change->faulty[i];
        change->calm[i].removal = harm->triggers;
        if (!change->faulty[i].scenario) {
            change->standing = STANDING_UNFIT;
        }
    }
    return change->standing != STANDING_UNFIT;
}

static bool has_hint(const Harm *harm, const char *fault)
{
    for (size_t seed = 0; seed < harm->faulty.capacity; seed++) {
        const Reading *reading = harm->faulty.readings[seed];
        if (reading && reading->run.hinted_fault && strcmp(reading->run.hinted_fault, fault) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_unfit(const Harm *harm, const Reading *reading)
{
    return reading->run.status == STATUS_WATCHDOG ||
           (reading->run.hinted_fault && !has_hint(harm, reading->run.hinted_fault));
}

/* With NULL, what the file as it is loses there. */
static double lost_in_the_search(const Why *why, Change *change)
{
    double lost = 0;
    for (size_t i = 0; i < why->case_count; i++) {
        const Harm *harm = &why->cases[i];
        const Arm *arm = change ? &change->faulty[i] : &harm->faulty;
        if (harm->is_harmed && change && is_unfit(harm, arm->readings[harm->worst_seed])) {
            change->standing = STANDING_UNFIT;
            return INFINITY;
        }
        lost += harm->is_harmed ? harm_lost(harm, arm, harm->worst_seed, NULL) : 0;
    }
    return lost;
}

void why_try(Why *why, Change *const *changes, size_t count, const char *doing)
{
    Orders orders = {why->options};
    for (size_t i = 0; i < count; i++) {
        bool is_new = !changes[i]->document;
        why->tried += prepare(why, changes[i]) && is_new;
        for (size_t j = 0; changes[i]->standing != STANDING_UNFIT && j < why->case_count; j++) {
            if (why->cases[j].is_harmed) {
                orders_add(&orders, &changes[i]->faulty[j], why->cases[j].worst_seed);
            }
        }
    }
    orders_run(&orders, doing);
    for (size_t i = 0; i < count; i++) {
        changes[i]->searched =
            changes[i]->standing == STANDING_UNFIT ? INFINITY : lost_in_the_search(why, changes[i]);
    }
}

/* Stable, so that among equals the order of the offers holds. */
static void sort_by(Change **changes, size_t count, double (*key)(const Change *))
{
    for (size_t i = 1; i < count; i++) {
        Change *moving = changes[i];
        size_t at = i;
        for (; at > 0 && key(changes[at - 1]) > key(moving); at--) {
            changes[at] = changes[at - 1];
        }
        changes[at] = moving;
    }
}

static double by_relevance(const Change *change)
{
    return -change->relevance;
}

static double by_search(const Change *change)
{
    return change->searched;
}

static double by_proof(const Change *change)
{
    /* Of two that lose as much, the plainer has fewer edits, and keeps the limit that it eases. */
    json_t *edits = json_object_get(change->offer, "edits");
    return 1e15 * (int)change_sort(change) + round(change->lost) +
           (json_array_size(edits) > 1) / 4.0 +
           json_is_null(json_object_get(json_array_get(edits, 0), "to")) / 8.0;
}

typedef struct {
    Change **list;
    size_t count;
} Picks;

static Picks picks_create(const Why *why)
{
    return (Picks){memory_allocate(2 * why->change_count, sizeof(Change *))};
}

/* Every other size of each idea, as far as the most relevant. */
static void try_each_idea(Why *why, size_t most)
{
    Picks first = picks_create(why);
    for (size_t i = 0; i < why->change_count; i++) {
        if (why->changes[i]->size % 2 == 1 || why->changes[i]->sizes == 1) {
            first.list[first.count++] = why->changes[i];
        }
    }
    sort_by(first.list, first.count, by_relevance);
    size_t count = (size_t)smaller((int64_t)first.count, (int64_t)most);
    why->left_out = first.count - count;
    why_try(why, first.list, count, "changes: ");
    free(first.list);
}

/* The best ideas of a sort that lose less than `limit`, each in the mildest size that is as good as
 * any of them. */
static Picks best_ideas(const Why *why, ChangeSort sort, size_t most, double limit, double whole)
{
    Picks all = picks_create(why);
    for (size_t i = 0; i < why->change_count; i++) {
        if (change_sort(why->changes[i]) == sort && why->changes[i]->searched < limit) {
            all.list[all.count++] = why->changes[i];
        }
    }
    sort_by(all.list, all.count, by_search);
    Picks best = picks_create(why);
    for (size_t i = 0; i < all.count && best.count < most; i++) {
        Change *pick = all.list[i];
        for (size_t j = 0; pick && j < best.count; j++) {
            /* A guard around a call and one around its whole request may come to the same. */
            bool is_the_same =
                best.list[j]->searched == pick->searched && pick->searched > 0 &&
                strcmp(change_text(best.list[j], "gist"), change_text(pick, "gist")) == 0;
            if (is_the_same || changes_are_one_idea(best.list[j], pick)) {
                pick = NULL;
            }
        }
        for (size_t j = i + 1; pick && j < all.count &&
                               all.list[j]->searched <= all.list[i]->searched + AS_GOOD * whole;
             j++) {
            if (changes_are_one_idea(all.list[j], pick) && all.list[j]->size < pick->size) {
                pick = all.list[j];
            }
        }
        if (pick) {
            best.list[best.count++] = pick;
        }
    }
    free(all.list);
    return best;
}

static void refine(Why *why, ChangeSort sort, size_t most, double whole)
{
    Picks best = best_ideas(why, sort, most, whole, whole);
    Picks sizes = picks_create(why);
    for (size_t i = 0; i < why->change_count; i++) {
        for (size_t j = 0; j < best.count; j++) {
            if (changes_are_one_idea(best.list[j], why->changes[i])) {
                sizes.list[sizes.count++] = why->changes[i];
            }
        }
    }
    why_try(why, sizes.list, sizes.count, "sizes: ");
    free(sizes.list);
    free(best.list);
}

/* Whether one edits what the other edits, or something inside that. */
static bool overlap(const Change *a, const Change *b)
{
    json_t *ours = json_object_get(a->offer, "edits");
    json_t *theirs = json_object_get(b->offer, "edits");
    bool does = false;
    for (size_t i = 0; i < json_array_size(ours) * json_array_size(theirs); i++) {
        json_t *one = json_object_get(json_array_get(ours, i / json_array_size(theirs)), "path");
        json_t *other =
            json_object_get(json_array_get(theirs, i % json_array_size(theirs)), "path");
        size_t same = 0;
        while (json_equal(json_array_get(one, same), json_array_get(other, same))) {
            same++;
        }
        does |= same == json_array_size(one) || same == json_array_size(other);
    }
    return does;
}

static json_t *both(const Change *a, const Change *b, const char *key, const char *between)
{
    return json_sprintf("%s%s%s", change_text(a, key), between, change_text(b, key));
}

/* Pairs the best of a sort with others, if it does not suffice alone. */
static void try_pairs(Why *why, ChangeSort sort, size_t partners, double whole)
{
    Picks best = best_ideas(why, sort, partners + 1, INFINITY, whole);
    Picks pairs = picks_create(why);
    const Change *lead = best.count ? best.list[0] : NULL;
    for (size_t i = 1; i < best.count && lead->searched > WORTH_TELLING * whole; i++) {
        if (best.list[i]->origin == lead->origin && !overlap(lead, best.list[i])) {
            json_t *edits = json_copy(json_object_get(lead->offer, "edits"));
            json_array_extend(edits, json_object_get(best.list[i]->offer, "edits"));
            json_t *offer = json_pack("{s:i, s:o, s:o, s:o, s:o}", "sort", sort, "gist",
                                      both(lead, best.list[i], "gist", ", together with "), "words",
                                      both(lead, best.list[i], "words", "; and "), "place",
                                      both(lead, best.list[i], "place", ", "), "edits", edits);
            json_object_set_new(
                offer, "parts",
                json_pack("[ss]", change_text(lead, "words"), change_text(best.list[i], "words")));
            pairs.list[pairs.count++] = why_add_change(why, offer, lead->origin);
            json_decref(offer);
        }
    }
    why_try(why, pairs.list, pairs.count, "pairs: ");
    sort_by(pairs.list, pairs.count, by_search);
    for (size_t i = 0; i < pairs.count; i++) {
        if (i > 0 || pairs.list[i]->searched > lead->searched - WORTH_TELLING * whole) {
            pairs.list[i]->searched = INFINITY;
        }
    }
    free(pairs.list);
    free(best.list);
}

/* A goal that the file's twin always meets, and that the change's misses; or NULL. */
static const char *goal_missed_when_calm(const Why *why, const Harm *harm, const Arm *changed)
{
    const Arm *calm = harm->trigger_count ? &harm->calm : &harm->faulty;
    const char *path;
    json_t *unused;
    json_object_foreach (calm->goals, path, unused) {
        bool was_missed = false;
        bool is_missed = false;
        for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
            was_missed |= json_object_get(calm->readings[seed]->missed, path) != NULL;
            is_missed |= json_object_get(changed->readings[seed]->missed, path) != NULL;
        }
        if (is_missed && !was_missed) {
            return path;
        }
    }
    return NULL;
}

/* Returns whether it seems to halve the loss, but not yet beyond chance. */
static bool judge(const Why *why, Change *change)
{
    Differences saved = {0};
    bool is_fit = true;
    change->missed_goal = NULL;
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        double saving = 0;
        for (size_t i = 0; i < why->case_count; i++) {
            const Harm *harm = &why->cases[i];
            saving += harm_lost(harm, &harm->faulty, seed, NULL) -
                      harm_lost(harm, &change->faulty[i], seed, NULL);
            is_fit &= !is_unfit(harm, change->faulty[i].readings[seed]) &&
                      !(harm->trigger_count && is_unfit(harm, change->calm[i].readings[seed]));
        }
        differences_add(&saved, saving);
    }
    for (size_t i = 0; i < why->case_count && !change->missed_goal; i++) {
        const Harm *harm = &why->cases[i];
        change->missed_goal = goal_missed_when_calm(
            why, harm, harm->trigger_count ? &change->calm[i] : &change->faulty[i]);
    }
    change->lost = fmax(0, why->lost - saved.mean);
    bool helps =
        differences_chance(saved) < BEYOND_CHANCE && saved.mean >= WORTH_TELLING * why->lost;
    change->standing = !is_fit               ? STANDING_UNFIT
                       : !helps              ? STANDING_TRIED
                       : change->missed_goal ? STANDING_HURTS_CALM
                                             : STANDING_COUNTS;
    return change->standing == STANDING_TRIED && 2 * saved.mean >= why->lost;
}

/* Returns whether more seeds could change the answer. */
static bool prove(Why *why, Picks finalists, size_t seeds)
{
    Orders orders = {why->options};
    why->proof_from = why->seeds;
    why->proof_until = why->seeds + seeds;
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        for (size_t i = 0; i < why->case_count; i++) {
            harm_order(&why->cases[i], &orders, seed);
            for (size_t j = 0; j < finalists.count; j++) {
                orders_add(&orders, &finalists.list[j]->faulty[i], seed);
                if (why->cases[i].trigger_count) {
                    orders_add(&orders, &finalists.list[j]->calm[i], seed);
                }
            }
        }
    }
    orders_run(&orders, "new seeds: ");
    why->lost = 0;
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        for (const Harm *harm = why->cases; harm < why->cases + why->case_count; harm++) {
            why->lost += harm_lost(harm, &harm->faulty, seed, NULL) / (double)seeds;
        }
    }
    bool is_in_doubt = why->lost == 0;
    for (size_t i = 0; i < finalists.count; i++) {
        is_in_doubt |= judge(why, finalists.list[i]);
    }
    return is_in_doubt;
}

static Picks pick_finalists(const Why *why, Effort effort, double whole)
{
    double limit = (1 - WORTH_TELLING) * whole;
    Picks finalists = best_ideas(why, CHANGE_SETTING, effort.settings, limit, whole);
    Picks capacity = best_ideas(why, CHANGE_CAPACITY, effort.capacity, limit, whole);
    for (size_t i = 0; i < capacity.count; i++) {
        finalists.list[finalists.count++] = capacity.list[i];
    }
    free(capacity.list);
    return finalists;
}

void why_search(Why *why, Effort effort)
{
    json_t *known = json_object();
    for (size_t i = 0; i < why->case_count; i++) {
        size_t first = why->change_count;
        if (why->cases[i].is_harmed) {
            gather_offers(why, i, known, effort);
            why_weigh(&why->cases[i], why->changes + first, why->change_count - first);
        }
    }
    json_decref(known);
    double whole = lost_in_the_search(why, NULL);
    size_t offered = why->change_count;
    try_each_idea(why, effort.first);
    refine(why, CHANGE_SETTING, effort.settings, whole);
    refine(why, CHANGE_CAPACITY, effort.capacity, whole);
    try_pairs(why, CHANGE_SETTING, effort.partners, whole);
    try_pairs(why, CHANGE_CAPACITY, effort.partners, whole);
    if (effort.partners > 0) {
        why_try_growing(why, offered, AS_GOOD * whole);
    }
    Picks finalists = pick_finalists(why, effort, whole);
    while (why_strike_off_delays(why, finalists.list, finalists.count)) {
        free(finalists.list);
        finalists = pick_finalists(why, effort, whole);
    }
    size_t seeds = (size_t)larger((int64_t)why->seeds, FEWEST_SEEDS_OF_A_PROOF);
    if (prove(why, finalists, seeds)) {
        prove(why, finalists, TIMES_THE_SEEDS_IN_DOUBT * seeds);
    }
    sort_by(finalists.list, finalists.count, by_proof);
    why->ranked = finalists.list;
    why->ranked_count = finalists.count;
}

Change *why_best_of(const Why *why, ChangeSort sort)
{
    for (size_t i = 0; i < why->ranked_count; i++) {
        if (why->ranked[i]->standing == STANDING_COUNTS && change_sort(why->ranked[i]) == sort) {
            return why->ranked[i];
        }
    }
    return NULL;
}

Change *why_best(const Why *why)
{
    Change *setting = why_best_of(why, CHANGE_SETTING);
    Change *capacity = why_best_of(why, CHANGE_CAPACITY);
    return setting &&
                   (!capacity || 2 * setting->lost < why->lost || setting->lost <= capacity->lost)
               ? setting
               : capacity;
}

void why_finish(Why *why)
{
    run_finish(&why->broken);
    run_finish(&why->mended);
    for (size_t i = 0; i < why->change_count; i++) {
        Change *change = why->changes[i];
        for (size_t j = 0; change->document && j < why->case_count; j++) {
            arm_finish(&change->faulty[j]);
            arm_finish(&change->calm[j]);
            scenario_destroy(change->faulty[j].scenario);
        }
        arm_finish(&change->longer);
        json_decref(change->offer);
        json_decref(change->document);
        json_decref(change->params);
        free(change->faulty);
        free(change->calm);
        free(change);
    }
    for (size_t i = 0; i < why->case_count; i++) {
        harm_finish(&why->cases[i]);
    }
    free(why->changes);
    free(why->ranked);
    free(why->cases);
    json_decref(why->document);
    json_decref(why->case_names);
}
