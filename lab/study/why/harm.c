/* What each case loses, and which injections and side sources that needs. */
#include "study/why/why.h"

#include "study/figure.h"
#include "study/judge/experiment.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_REQUESTS = 100,
    TIMES_THE_P99 = 10,
};

/* A suspect is a trigger if it accounts for this share of the loss, or costs some kind
 * this share of its requests. */
static const double SHARE_OF_A_TRIGGER = 0.1;

Scenario *why_load(json_t *document, const Harm *harm, Problem *problem)
{
    json_t *resolved = document_resolve(document, harm->name, NULL, problem);
    if (resolved && json_object_size(harm->assumed) > 0) {
        json_t *patch = json_pack("{s:o}", "objectives", json_deep_copy(harm->assumed));
        json_object_update_recursive(resolved, patch);
        json_decref(patch);
    }
    Scenario *scenario = resolved ? scenario_load(resolved, problem) : NULL;
    json_decref(resolved);
    return scenario;
}

/* With no `within` a hang would lose nothing. The first requests show the time with little
 * queueing. */
static void assume_objectives(const Why *why, Harm *harm)
{
    const Scenario *scenario = harm->scenario;
    Experiment light;
    experiment_init(&light, &(RunIdentity){scenario, "", runs_seed(why->options, scenario, 0)}, 0);
    for (size_t i = 0; i < scenario->injection_count; i++) {
        experiment_take_out_injection(&light, i);
    }
    for (SourceSpec *source = light.sources; source < light.sources + scenario->source_count;
         source++) {
        source->count.low = smaller(source->count.low, FIRST_REQUESTS);
    }
    Observation seen = experiment_run(&light);
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        if (!kind->objective || kind->objective->within_ns != ENDLESS) {
            continue;
        }
        double allowed_ns = goals_time_allowed_ns(scenario, kind);
        double p99_ns = figure_at(
            json_object_get(json_object_get(seen.summary, "tasks"), kind->name), "latency_ns.p99");
        json_t *within = allowed_ns > 0 ? duration_json((int64_t)allowed_ns)
                         : p99_ns > 0   ? amount_json(UNIT_DURATION, TIMES_THE_P99 * p99_ns)
                                        : NULL;
        if (within) {
            json_object_set_new(harm->assumed, kind->name, json_pack("{s:o}", "within", within));
        }
    }
    observation_finish(seen);
    experiment_finish(&light);
}

static void read_case(Why *why, Harm *harm)
{
    Problem problem;
    harm->assumed = json_object();
    harm->scenario = why_load(why->document, harm, &problem);
    if (!harm->scenario) {
        fatal("%s", document_complaint(why->path, problem.message));
    }
    assume_objectives(why, harm);
    scenario_destroy(harm->scenario);
    Scenario *scenario = harm->scenario = why_load(why->document, harm, &problem);
    INVARIANT(scenario);
    harm->triggers = (Removal){memory_allocate(scenario->injection_count, sizeof(bool)),
                               memory_allocate(scenario->source_count, sizeof(bool))};
    harm->faulty = (Arm){scenario, .goals = goals_against_harm(scenario), .keeps_summaries = true};
    harm->calm = harm->faulty;
    harm->calm.removal = harm->triggers;
}

void why_init(Why *why, const Options *options, const char *path, json_t *document,
              json_t *case_names)
{
    *why = (Why){options,
                 path,
                 document,
                 case_names,
                 .case_count = json_array_size(case_names),
                 .seeds = (size_t)options->seeds};
    why->cases = memory_allocate(why->case_count, sizeof(Harm));
    for (size_t i = 0; i < why->case_count; i++) {
        why->cases[i].name = json_string_value(json_array_get(case_names, i));
        read_case(why, &why->cases[i]);
    }
}

void harm_order(Harm *harm, Orders *orders, size_t seed)
{
    orders_add(orders, &harm->faulty, seed);
    if (harm->trigger_count) {
        orders_add(orders, &harm->calm, seed);
    }
}

static double lost_against(const Scenario *scenario, const Reading *run, const Reading *twin,
                           const Kind *only)
{
    double lost = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        if (kind->objective && (!only || only == kind)) {
            lost += kind_lost(kind_is_a_closed_loop(scenario, kind), run->kinds[i], twin->kinds[i]);
        }
    }
    return lost;
}

double harm_lost(const Harm *harm, const Arm *arm, size_t seed, const Kind *kind)
{
    const Scenario *scenario = harm->scenario;
    if (harm->trigger_count) {
        return lost_against(scenario, arm->readings[seed], harm->calm.readings[seed], kind);
    }
    /* Every bad request counts, as against a run in which all that the file sent were good. */
    Reading ideal = {.kinds = memory_allocate(scenario->kind_count, sizeof(KindReading))};
    for (size_t i = 0; i < scenario->kind_count; i++) {
        double sent = harm->faulty.readings[seed]->kinds[i].requests;
        ideal.kinds[i] = (KindReading){sent, sent};
    }
    double lost = lost_against(scenario, arm->readings[seed], &ideal, kind);
    free(ideal.kinds);
    return lost;
}

/* One that joins another for a short while, or a timer beside a longer or larger source. */
static bool is_a_side_source(const Scenario *scenario, json_t *sent, size_t index)
{
    json_t *own = json_array_get(sent, index);
    bool is = false;
    for (size_t i = 0; i < scenario->source_count && !scenario->sources[index].is_burst; i++) {
        json_t *other = json_array_get(sent, i);
        bool is_longer = figure_at(other, "span_ns") > 2 * figure_at(own, "span_ns");
        bool is_larger = figure_at(other, "offered") > figure_at(own, "offered");
        bool is_a_timer = scenario->sources[index].type == SOURCE_EVERY;
        bool joins_later = scenario->sources[index].start.low > 0;
        is |= !scenario->sources[i].is_burst &&
              ((is_longer && (joins_later || is_a_timer)) || (is_larger && is_a_timer));
    }
    return is && figure_at(own, "offered") > 0;
}

static void list_suspects(Harm *harm)
{
    const Scenario *scenario = harm->scenario;
    json_t *sent = json_object_get(harm->faulty.readings[0]->run.summary, "sources");
    harm->suspects =
        memory_allocate(scenario->injection_count + scenario->source_count, sizeof(Suspect));
    for (size_t i = 0; i < scenario->injection_count + scenario->source_count; i++) {
        bool is_source = i >= scenario->injection_count;
        size_t index = is_source ? i - scenario->injection_count : i;
        if (is_source ? is_a_side_source(scenario, sent, index)
                      : !scenario->injections[i].changes_nothing) {
            harm->suspects[harm->suspect_count++] = (Suspect){is_source, .index = index};
        }
    }
}

/* Takes out that suspect alone, or all but that one, which may be NULL. */
static Arm arm_without(const Harm *harm, const Suspect *one, bool is_kept, Arena *arena)
{
    Arm arm = {harm->scenario,
               {arena_allocate(arena, harm->scenario->injection_count, sizeof(bool)),
                arena_allocate(arena, harm->scenario->source_count, sizeof(bool))}};
    for (size_t i = 0; i < harm->suspect_count; i++) {
        Suspect each = harm->suspects[i];
        (each.is_source ? arm.removal.sources : arm.removal.injections)[each.index] =
            (one && (size_t)(one - harm->suspects) == i) != is_kept;
    }
    return arm;
}

static double bad_in(const Scenario *scenario, const Reading *reading)
{
    double bad = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        bad += reading_bad(reading->kinds[i]);
    }
    return bad;
}

static bool takes_a_kind_down(const Scenario *scenario, const Reading *alone, const Reading *clear)
{
    bool does = false;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        does |= alone->kinds[i].down_ns > clear->kinds[i].down_ns &&
                lost_against(scenario, alone, clear, scenario->kinds[i]) >
                    SHARE_OF_A_TRIGGER * alone->kinds[i].requests;
    }
    return does;
}

/* Tries each suspect on the worst seed: without it, and with it alone. */
static void weigh_suspects(const Why *why, Harm *harm, const Reading *clear, Arena *arena)
{
    size_t seed = harm->worst_seed;
    Orders orders = {why->options};
    Arm *arms = arena_allocate(arena, 2 * harm->suspect_count, sizeof *arms);
    for (size_t i = 0; harm->suspect_count > 1 && i < 2 * harm->suspect_count; i++) {
        arms[i] = arm_without(harm, &harm->suspects[i / 2], i % 2, arena);
        orders_add(&orders, &arms[i], seed);
    }
    orders_run(&orders, "triggers: ");
    double lost = harm->lost_with_all;
    for (size_t i = 0; i < harm->suspect_count; i++) {
        Suspect *suspect = &harm->suspects[i];
        bool is_alone = harm->suspect_count == 1;
        suspect->lost_without =
            is_alone ? 0 : lost_against(harm->scenario, arms[2 * i].readings[seed], clear, NULL);
        suspect->lost_alone =
            is_alone ? lost
                     : lost_against(harm->scenario, arms[2 * i + 1].readings[seed], clear, NULL);
        suspect->is_trigger =
            fmax(lost - suspect->lost_without, suspect->lost_alone) > SHARE_OF_A_TRIGGER * lost ||
            (!is_alone && takes_a_kind_down(harm->scenario, arms[2 * i + 1].readings[seed], clear));
        arm_finish(&arms[2 * i]);
        arm_finish(&arms[2 * i + 1]);
        harm->trigger_count += suspect->is_trigger;
    }
    /* Many may each be too small to matter, or able to stand in for one another. */
    bool are_all = harm->trigger_count == 0;
    for (Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count; each++) {
        each->is_trigger |= are_all;
        harm->trigger_count += are_all;
        (each->is_source ? harm->triggers.sources : harm->triggers.injections)[each->index] =
            each->is_trigger;
    }
}

static void find_triggers(const Why *why, Harm *harm)
{
    Arena arena = {0};
    Orders orders = {why->options};
    Arm clear = arm_without(harm, NULL, true, &arena);
    for (size_t seed = 0; seed < why->seeds; seed++) {
        orders_add(&orders, &clear, seed);
    }
    orders_run(&orders, "triggers: ");
    double lost = 0;
    double anyway = 0;
    size_t unwell = 0;
    INVARIANT(clear.readings);
    for (size_t seed = 0; seed < why->seeds; seed++) {
        const Reading *twin = clear.readings[seed];
        double own = lost_against(harm->scenario, harm->faulty.readings[seed], twin, NULL);
        if (own > harm->lost_with_all) {
            harm->worst_seed = seed;
        }
        harm->lost_with_all = fmax(harm->lost_with_all, own);
        lost += own;
        anyway += bad_in(harm->scenario, twin);
        unwell += twin->is_unwell;
    }
    /* A difference within the noise of what is bad anyway is none. */
    if (lost > 3 * sqrt(anyway) && !(anyway > lost && 2 * unwell > why->seeds)) {
        weigh_suspects(why, harm, clear.readings[harm->worst_seed], &arena);
    }
    arm_finish(&clear);
    arena_finish(&arena);
}

void why_find_harm(Why *why)
{
    Orders orders = {why->options};
    double most = -1;
    for (Harm *harm = why->cases; harm < why->cases + why->case_count; harm++) {
        for (size_t seed = 0; seed < why->seeds; seed++) {
            harm_order(harm, &orders, seed);
        }
        orders_run(&orders, "as it is: ");
        for (size_t seed = 0; seed < why->seeds; seed++) {
            if (harm->faulty.readings[seed]->run.status == STATUS_WATCHDOG) {
                why->is_stopped = true;
                why->worst = harm;
                harm->worst_seed = seed;
                return;
            }
        }
        list_suspects(harm);
        if (harm->suspect_count) {
            find_triggers(why, harm);
        }
        for (size_t seed = 0; seed < why->seeds; seed++) {
            harm_order(harm, &orders, seed);
        }
        orders_run(&orders, "when calm: ");
        double worst = -1;
        for (size_t seed = 0; seed < why->seeds; seed++) {
            /* A seed with a deadlock or a leak tells most. */
            double lost = harm_lost(harm, &harm->faulty, seed, NULL);
            harm->is_harmed |= lost > 0;
            lost += harm->faulty.readings[seed]->run.hinted_fault ? 1e12 : 0;
            if (lost > worst) {
                harm->worst_seed = seed;
            }
            worst = fmax(worst, lost);
        }
        if (worst > most) {
            why->worst = harm;
        }
        most = fmax(most, worst);
    }
}

void harm_finish(Harm *harm)
{
    arm_finish(&harm->faulty);
    arm_finish(&harm->calm);
    arm_finish(&harm->longer);
    json_decref(harm->faulty.goals);
    json_decref(harm->assumed);
    free(harm->triggers.injections);
    free(harm->triggers.sources);
    free(harm->suspects);
    scenario_destroy(harm->scenario);
}
