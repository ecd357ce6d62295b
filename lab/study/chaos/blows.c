/* Which runs each fault needs, round by round, until its worst severity is known. */
#include "study/chaos/chaos.h"

#include "clock/clock.h"
#include "evidence/summary.h"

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
    size_t rung, seed;
    bool verifies;
} Order;

typedef struct {
    Chaos *chaos;
    Order orders[MOST_RUNS_A_ROUND];
    size_t count;
} Round;

static Blow *blow_at(const Plan *plan, const Fault *fault, size_t rung, size_t seed)
{
    return &fault->blows[rung * plan->seeds + seed];
}

static bool order(Round *round, Fault *fault, size_t rung, size_t seed, bool verifies)
{
    if (round->count < MOST_RUNS_A_ROUND) {
        round->orders[round->count++] = (Order){.chaos = round->chaos, fault, rung, seed, verifies};
    }
    return true;
}

/* Each returns whether it ordered anything. */

static bool order_all_seeds(Round *round, Fault *fault, size_t rung)
{
    bool has = false;
    for (size_t seed = 0; seed < round->chaos->plan.seeds; seed++) {
        bool may_storm =
            rung + 1 < fault->ladder->count &&
            fault_toll(&round->chaos->plan, fault, rung + 1, 0, round->chaos->plan.seeds).runs_away;
        if (!blow_at(&round->chaos->plan, fault, rung, seed)->until_ns && !(has && may_storm)) {
            has = order(round, fault, rung, seed, false);
        }
    }
    return has;
}

/* One at a time: if that lasts, the others need not be followed. A storm costs much, so it waits
 * until no milder severity is left to try. */
static bool order_a_longer_run(Round *round, Fault *fault, const Toll *tolls, size_t top,
                               bool also_storms)
{
    const Plan *plan = &round->chaos->plan;
    for (size_t place = 0; place < top * plan->seeds; place++) {
        if (fault->blows[place].next_until_ns && tolls[place / plan->seeds].grade != GRADE_LASTS &&
            (also_storms || !tolls[place / plan->seeds].runs_away)) {
            return order(round, fault, place / plan->seeds, place % plan->seeds, false);
        }
    }
    return false;
}

/* The marks come first. Harm need not rise with severity, so it then climbs between any two
 * neighbours that differ. */
static bool order_a_new_severity(Round *round, Fault *fault, const Toll *tolls, size_t top)
{
    size_t seeds = round->chaos->plan.seeds;
    for (size_t rung = 0; rung < top; rung++) {
        if (fault->ladder->marks >> rung & 1 && !tolls[rung].worst) {
            return order(round, fault, rung,
                         (size_t)__builtin_popcount(fault->ladder->marks << (31 - rung) << 1) %
                             seeds,
                         false);
        }
    }
    Grade below = GRADE_SURVIVED;
    for (size_t rung = 0, untried = 0; rung < top; rung++) {
        if (tolls[rung].worst && (tolls[rung].grade != below || tolls[rung].runs_away) &&
            untried < rung) {
            return order(round, fault, untried, untried % seeds, false);
        }
        below = tolls[rung].worst ? tolls[rung].grade : below;
        untried = tolls[rung].worst ? rung + 1 : untried;
    }
    return false;
}

/* How many severities are worth trying. Nothing is worse than `lasts`. */
static size_t top_of(const Fault *fault, const Toll *tolls)
{
    const Ladder *ladder = fault->ladder;
    bool has_given = false;
    for (size_t rung = 0; rung < ladder->count; rung++) {
        has_given |= tolls[rung].grade > GRADE_SURVIVED || tolls[rung].doubtful;
        bool is_enough = has_given && ladder->always_tried && rung + 1 >= ladder->always_tried;
        if (tolls[rung].grade == GRADE_LASTS || tolls[rung].runs_away || is_enough) {
            return rung + 1;
        }
    }
    return ladder->count;
}

static void conclude(Fault *fault, const Toll *tolls, size_t top)
{
    fault->rung = top - 1;
    fault->doubt = fault->limit = NULL;
    for (size_t rung = top; rung-- > 0;) {
        if (tolls[rung].grade > GRADE_SURVIVED && tolls[rung].grade >= tolls[fault->rung].grade) {
            fault->rung = rung;
        }
        if (tolls[rung].doubtful) {
            fault->doubt = tolls[rung].doubtful->doubt;
            fault->limit = tolls[rung].doubtful->limit;
        }
    }
    fault->toll = tolls[fault->rung];
    if (fault->toll.grade == GRADE_LASTS) {
        fault->doubt = NULL;
    } else if (fault->toll.grade == GRADE_SURVIVED && fault->misses_its_task) {
        fault->doubt =
            "that task did not run in the time of the fault; give --at, or a longer --for";
    } else if (fault->toll.grade == GRADE_SURVIVED && fault->toll.met < FEWEST_REQUESTS &&
               !fault->doubt) {
        fault->doubt = "under ten requests came to it; give a longer --for";
    }
}

static bool order_for(Round *round, Fault *fault)
{
    const Plan *plan = &round->chaos->plan;
    Toll tolls[COUNT_OF(fault->ladder->rungs)] = {{0}};
    for (size_t rung = 0; rung < fault->ladder->count; rung++) {
        tolls[rung] = fault_toll(plan, fault, rung, 0, plan->seeds);
    }
    size_t top = top_of(fault, tolls);
    conclude(fault, tolls, top);
    if (order_a_longer_run(round, fault, tolls, top, false) ||
        order_a_new_severity(round, fault, tolls, top) ||
        (tolls[top - 1].runs_away && top > 1 && order_all_seeds(round, fault, top - 2)) ||
        order_a_longer_run(round, fault, tolls, top, true)) {
        return true;
    }
    bool does_harm = fault->toll.grade > GRADE_SURVIVED;
    if (does_harm && fault->rung > 0 && order_all_seeds(round, fault, fault->rung - 1)) {
        return true;
    }
    if (does_harm && fault->toll.worst->rests_on_a_hint && !plan->options->no_verify) {
        return order(round, fault, fault->rung, fault->toll.worst_seed, true);
    }
    size_t carried = fault->is_everyday ? fault_rungs_survived(plan, fault) : 0;
    const Toll *harshest = &tolls[top - 1];
    bool is_plain = harshest->lost == 0 && harshest->met >= FEWEST_REQUESTS && !fault->is_everyday;
    if (fault->toll.grade == GRADE_LASTS && fault->toll.share == 1) {
        return carried && order_all_seeds(round, fault, carried - 1);
    }
    return (does_harm && order_all_seeds(round, fault, fault->rung)) ||
           (carried && order_all_seeds(round, fault, carried - 1)) ||
           (!is_plain && order_all_seeds(round, fault, top - 1));
}

static bool is_damage(const char *fault)
{
    return fault && (strcmp(fault, CLAIM_STUCK) == 0 || strcmp(fault, "permit_leak") == 0);
}

static void strike(Run *run, const Batch *unused)
{
    (void)unused;
    Order *order = (Order *)run;
    const Plan *plan = &order->chaos->plan;
    Blow *blow = blow_at(plan, order->fault, order->rung, order->seed);
    Tally *tally = virtual_run(&(RunSettings){run->identity.scenario, run->identity.seed});
    bool is_stuck = tally->status == STATUS_STUCK;
    bool trusts_hints = plan->trusts_hints && !order->fault->distrusts_hints;
    blow_enter(blow, plan, order->seed, tally,
               is_stuck || (trusts_hints && is_damage(claim_hinted_fault(tally))));
    /* Running on costs much in a storm, which lasts in any case. */
    if (trusts_hints && !blow->is_damaged && !blow->next_until_ns && !blow->is_worsening &&
        blow->course <= COURSE_COMES_BACK) {
        blow->is_damaged = runs_stays_stuck(&run->identity, tally);
    }
    blow->rests_on_a_hint = blow->is_damaged && !is_stuck;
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
    blow_at(plan, fault, order->rung, order->seed)->rests_on_a_hint = false;
    if (run_is_stuck(&order->run) || run_has_finding(&order->run, "permit_leak")) {
        return;
    }
    fault->distrusts_hints = true;
    for (Blow *blow = fault->blows; blow < blow_at(plan, fault, fault->ladder->count, 0); blow++) {
        *blow = blow->is_damaged ? (Blow){.losses = blow->losses} : *blow;
    }
}

static Scenario *scenario_of(const Plan *plan, const Order *order)
{
    const Blow *blow = blow_at(plan, order->fault, order->rung, order->seed);
    json_t *inject = fault_inject(plan, order->fault, order->rung);
    int64_t until_ns = order->verifies ? blow->until_ns : blow->next_until_ns;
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
    Toll toll = fault_toll(plan, fault, order->rung, order->seed, order->seed + 1);
    json_t *inject = fault_inject(plan, fault, order->rung);
    json_t *labels = json_pack(
        "{s:s, s:O?, s:s, s:I}", "fault", fault->name, "severity",
        fault->ladder->key ? json_object_get(inject, fault->ladder->key) : NULL, "grade",
        toll.doubtful || toll.is_open ? "undecided" : GRADE_NAMES[toll.grade], "load_until_ns",
        (json_int_t)(order->run.identity.scenario->until_ns - plan->margin_ns));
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
        runs[count] = &order->run;
        count += !order->verifies;
    }
    char *doing = memory_format("%zu of %zu faults graded; next ", settled, chaos->fault_count);
    runs_each(runs, count, (Batch){chaos->options->jobs, .doing = doing}, strike);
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
            bool is_due = fault->blows && fault->is_everyday == everyday;
            settled += is_due ? !order_for(round, fault) : !everyday || !fault->blows;
        }
        run_round(chaos, round, settled);
    } while (round->count > 0);
    free(round);
}
