/* Which runs each fault needs, round by round, until its worst severity is known. */
#include "study/chaos/chaos.h"

#include "clock/clock.h"
#include "evidence/summary.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_RUNS_A_ROUND = 256,
    FEWEST_REQUESTS = 10,
};

typedef struct {
    Run run;
    const Chaos *chaos;
    Fault *fault;
    size_t level, seed;
    bool verifies;
} Order;

typedef struct {
    Chaos *chaos;
    Order orders[MOST_RUNS_A_ROUND];
    size_t count;
} Round;

static SeedImpact *impact_at(const Plan *plan, const Fault *fault, size_t level, size_t seed)
{
    INVARIANT(level <= fault->scale->count && seed < plan->seeds);
    return &fault->impacts[level * plan->seeds + seed];
}

static bool order(Round *round, Fault *fault, size_t level, size_t seed, bool verifies)
{
    if (round->count < MOST_RUNS_A_ROUND) {
        round->orders[round->count++] =
            (Order){.chaos = round->chaos, fault, level, seed, verifies};
    }
    return true;
}

/* Each returns whether it ordered anything. */

static bool order_all_seeds(Round *round, Fault *fault, size_t level)
{
    bool has = false;
    for (size_t seed = 0; seed < round->chaos->plan.seeds; seed++) {
        bool may_storm =
            level + 1 < fault->scale->count &&
            fault_grading(&round->chaos->plan, fault, level + 1, 0, round->chaos->plan.seeds)
                .runs_away;
        if (!impact_at(&round->chaos->plan, fault, level, seed)->until_ns && !(has && may_storm)) {
            has = order(round, fault, level, seed, false);
        }
    }
    return has;
}

/* One at a time: if that lasts, the others need not be followed. A storm costs much, so it waits
 * until no milder severity is left to try. */
static bool order_a_longer_run(Round *round, Fault *fault, const Grading *gradings, size_t top,
                               bool also_storms)
{
    const Plan *plan = &round->chaos->plan;
    for (size_t place = 0; place < top * plan->seeds; place++) {
        if (fault->impacts[place].next_until_ns &&
            gradings[place / plan->seeds].grade != GRADE_LASTS &&
            (also_storms || !gradings[place / plan->seeds].runs_away)) {
            return order(round, fault, place / plan->seeds, place % plan->seeds, false);
        }
    }
    return false;
}

/* The marks come first. Harm need not rise with severity, so it then climbs between any two
 * neighbours that differ. */
static bool order_a_new_severity(Round *round, Fault *fault, const Grading *gradings, size_t top)
{
    size_t seeds = round->chaos->plan.seeds;
    for (size_t level = 0; level < top; level++) {
        if (fault->scale->marks >> level & 1 && !gradings[level].worst) {
            return order(round, fault, level,
                         (size_t)__builtin_popcount(fault->scale->marks << (31 - level) << 1) %
                             seeds,
                         false);
        }
    }
    Grade below = GRADE_SURVIVED;
    for (size_t level = 0, untried = 0; level < top; level++) {
        if (gradings[level].worst &&
            (gradings[level].grade != below || gradings[level].runs_away) && untried < level) {
            return order(round, fault, untried, untried % seeds, false);
        }
        if (gradings[level].worst) {
            below = gradings[level].grade;
            untried = level + 1;
        }
    }
    return false;
}

/* How many severities are worth trying. Nothing is worse than `lasts`. */
static size_t top_of(const Fault *fault, const Grading *gradings)
{
    const SeverityScale *scale = fault->scale;
    bool has_given = false;
    for (size_t level = 0; level < scale->count; level++) {
        has_given |= gradings[level].grade > GRADE_SURVIVED || gradings[level].doubtful;
        bool is_enough = has_given && scale->always_tried && level + 1 >= scale->always_tried;
        if (gradings[level].grade == GRADE_LASTS || gradings[level].runs_away || is_enough) {
            return level + 1;
        }
    }
    return scale->count;
}

static void conclude(Fault *fault, const Grading *gradings, size_t top)
{
    INVARIANT(0 < top && top <= fault->scale->count);
    fault->level = top - 1;
    fault->doubt = fault->limit = NULL;
    for (size_t level = top; level-- > 0;) {
        if (gradings[level].grade > GRADE_SURVIVED &&
            gradings[level].grade >= gradings[fault->level].grade) {
            fault->level = level;
        }
        if (gradings[level].doubtful) {
            fault->doubt = gradings[level].doubtful->doubt;
            fault->limit = gradings[level].doubtful->limit;
        }
    }
    fault->grading = gradings[fault->level];
    if (fault->grading.grade == GRADE_LASTS) {
        fault->doubt = NULL;
    } else if (fault->grading.grade == GRADE_SURVIVED && fault->misses_its_task) {
        fault->doubt =
            "that task did not run in the time of the fault; give --at, or a longer --for";
    } else if (fault->grading.grade == GRADE_SURVIVED && fault->grading.met < FEWEST_REQUESTS &&
               !fault->doubt) {
        fault->doubt = "under ten requests came to it; give a longer --for";
    }
}

static bool order_for(Round *round, Fault *fault)
{
    const Plan *plan = &round->chaos->plan;
    Grading gradings[COUNT_OF(fault->scale->levels)] = {{0}};
    for (size_t level = 0; level < fault->scale->count; level++) {
        gradings[level] = fault_grading(plan, fault, level, 0, plan->seeds);
    }
    size_t top = top_of(fault, gradings);
    conclude(fault, gradings, top);
    if (order_a_longer_run(round, fault, gradings, top, false) ||
        order_a_new_severity(round, fault, gradings, top) ||
        (gradings[top - 1].runs_away && top > 1 && order_all_seeds(round, fault, top - 2)) ||
        order_a_longer_run(round, fault, gradings, top, true)) {
        return true;
    }
    bool does_harm = fault->grading.grade > GRADE_SURVIVED;
    if (does_harm && fault->level > 0 && order_all_seeds(round, fault, fault->level - 1)) {
        return true;
    }
    if (does_harm && fault->grading.worst->rests_on_a_hint && !plan->options->no_verify) {
        return order(round, fault, fault->level, fault->grading.worst_seed, true);
    }
    size_t carried = fault->is_everyday ? fault_levels_survived(plan, fault) : 0;
    const Grading *harshest = &gradings[top - 1];
    bool is_plain = harshest->lost == 0 && harshest->met >= FEWEST_REQUESTS && !fault->is_everyday;
    if (fault->grading.grade == GRADE_LASTS && fault->grading.share == 1) {
        return carried && order_all_seeds(round, fault, carried - 1);
    }
    return (does_harm && order_all_seeds(round, fault, fault->level)) ||
           (carried && order_all_seeds(round, fault, carried - 1)) ||
           (!is_plain && order_all_seeds(round, fault, top - 1));
}

static bool is_damage(const char *fault)
{
    return fault && (strcmp(fault, CLAIM_STUCK) == 0 || strcmp(fault, "permit_leak") == 0);
}

static void run_with_fault(Run *run, const Batch *unused)
{
    (void)unused;
    Order *order = (Order *)run;
    const Plan *plan = &order->chaos->plan;
    SeedImpact *impact = impact_at(plan, order->fault, order->level, order->seed);
    Tally *tally = virtual_run(&(RunSettings){run->identity.scenario, run->identity.seed});
    bool is_stuck = tally->status == STATUS_STUCK;
    bool trusts_hints = plan->trusts_hints && !order->fault->distrusts_hints;
    impact_enter(impact, plan, order->seed, tally,
                 is_stuck || (trusts_hints && is_damage(claim_hinted_fault(tally))));
    /* Running on costs much in a storm, which lasts in any case. */
    if (trusts_hints && !impact->is_damaged && !impact->next_until_ns && !impact->is_worsening &&
        impact->course <= COURSE_COMES_BACK) {
        impact->is_damaged = runs_stays_stuck(&run->identity, tally);
    }
    impact->rests_on_a_hint = impact->is_damaged && !is_stuck;
    run->status = tally->status;
    run->events = tally->events;
    if (sheets_are_wanted(&order->chaos->sheets)) {
        identity_name_run(&run->identity);
        run->summary = summary_create(&run->identity, tally);
    }
    tally_destroy(tally);
}

/* If the oracle sees no damage, all that rested on a hint is run again without. */
static void settle_hint(const Plan *plan, Order *order)
{
    Fault *fault = order->fault;
    runs_verify(&order->run, 1, 1, run_is_any);
    impact_at(plan, fault, order->level, order->seed)->rests_on_a_hint = false;
    if (run_is_stuck(&order->run) || run_has_finding(&order->run, "permit_leak")) {
        return;
    }
    fault->distrusts_hints = true;
    for (SeedImpact *impact = fault->impacts;
         impact < impact_at(plan, fault, fault->scale->count, 0); impact++) {
        if (impact->is_damaged) {
            *impact = (SeedImpact){.losses = impact->losses};
        }
    }
}

static Scenario *scenario_of(const Plan *plan, const Order *order)
{
    const SeedImpact *impact = impact_at(plan, order->fault, order->level, order->seed);
    json_t *inject = fault_inject(plan, order->fault, order->level);
    int64_t until_ns = order->verifies ? impact->until_ns : impact->next_until_ns;
    if (!until_ns) {
        int64_t stall_ns = 0;
        if (!json_object_get(inject, "until") && json_is_string(json_object_get(inject, "delay"))) {
            duration_parse(json_string_value(json_object_get(inject, "delay")), &stall_ns);
        }
        until_ns = fault_first_until_ns(plan, order->fault, stall_ns);
    }
    Scenario *scenario = plan_scenario(plan, inject, until_ns);
    json_decref(inject);
    return scenario;
}

static json_t *labels_of(const Plan *plan, const Order *order)
{
    const Fault *fault = order->fault;
    Grading grading = fault_grading(plan, fault, order->level, order->seed, order->seed + 1);
    json_t *inject = fault_inject(plan, fault, order->level);
    json_t *labels = json_pack(
        "{s:s, s:O?, s:s, s:I}", "fault", fault->name, "severity",
        fault->scale->key ? json_object_get(inject, fault->scale->key) : NULL, "grade",
        grading.doubtful || grading.is_open ? "undecided" : GRADE_NAMES[grading.grade],
        "load_until_ns", (json_int_t)(order->run.identity.scenario->until_ns - plan->margin_ns));
    json_decref(inject);
    return labels;
}

static void run_round(Chaos *chaos, Round *round, size_t settled)
{
    const Plan *plan = &chaos->plan;
    Run *runs[MOST_RUNS_A_ROUND];
    size_t count = 0;
    for (Order *order = round->orders; order < round->orders + round->count; order++) {
        order->run.identity = (RunIdentity){scenario_of(plan, order), "default",
                                            plan->calm[order->seed].identity.seed};
        if (!order->verifies) {
            runs[count++] = &order->run;
        }
    }
    char *doing = memory_format("%zu of %zu faults graded; next ", settled, chaos->fault_count);
    runs_each(runs, count, (Batch){chaos->options->jobs, .doing = doing}, run_with_fault);
    free(doing);
    for (Order *order = round->orders; order < round->orders + round->count; order++) {
        if (order->verifies) {
            settle_hint(plan, order);
        } else if (sheets_are_wanted(&chaos->sheets)) {
            sheets_add(&chaos->sheets, labels_of(plan, order), &order->run, NULL);
        }
        chaos->events += order->run.events;
        scenario_destroy((Scenario *)order->run.identity.scenario);
        run_finish(&order->run);
    }
    chaos->run_count += count;
}

void chaos_try_faults(Chaos *chaos, bool everyday)
{
    Round *round = memory_allocate(1, sizeof *round);
    round->chaos = chaos;
    do {
        size_t settled = 0;
        round->count = 0;
        for (Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
            if (fault->impacts && fault->is_everyday == everyday) {
                settled += !order_for(round, fault);
            } else if (!everyday || !fault->impacts) {
                settled++;
            }
        }
        run_round(chaos, round, settled);
    } while (round->count > 0);
    free(round);
}
