/* Which runs each fault needs, round by round, until its worst blow is known. */
#include "study/chaos/chaos.h"

#include "study/scenario_file.h"

#include <stdlib.h>

enum {
    MOST_RUNS_A_ROUND = 256,
    UNCLEAR_RUNS_A_ROUND = 2,
    RUNGS_BETWEEN_MARKS = 3,
    TIMES_AS_LONG_TO_CONFIRM = 3,
};

typedef struct {
    Fault *fault;
    size_t rung, seed_index;
    int64_t until_ns;
} Order;

typedef struct {
    const Plan *plan;
    bool verifies;
    Order orders[MOST_RUNS_A_ROUND];
    Run runs[MOST_RUNS_A_ROUND];
    size_t count;
} Round;

json_t *fault_inject(const Plan *plan, const Fault *fault, size_t rung)
{
    json_t *inject = json_pack("{s:o}", "start", duration_json(plan->start_ns));
    json_object_update(inject, fault->inject);
    for (size_t i = 0; i < json_array_size(plan->dropped); i++) {
        /* A service deploys as its scenario says that it does. */
        json_t *written = json_array_get(plan->dropped, i);
        if (json_equal(json_object_get(written, "deploy"), json_object_get(inject, "deploy"))) {
            json_object_update_missing(inject, written);
        }
    }
    if (json_object_get(inject, "until")) {
        json_object_set_new(inject, "until", duration_json(plan->start_ns + plan->for_ns));
    }
    if (fault->ladder->key) {
        json_object_set_new(inject, fault->ladder->key,
                            number_json((Wide)fault->ladder->rungs[rung] * 1000000));
    }
    return inject;
}

static Blow *blow_at(const Plan *plan, const Fault *fault, size_t place)
{
    return place < fault->ladder->count * plan->seeds ? &fault->blows[place] : NULL;
}

/* Among the blows that are clear. With no harm at all, it is the harshest. */
static void find_worst(const Plan *plan, Fault *fault)
{
    size_t worst = (fault->ladder->count - 1) * plan->seeds;
    Grade grade = GRADE_SURVIVED;
    fault->doubt = fault->limit = NULL;
    bool struck = false;
    const Blow *blow;
    for (size_t place = 0; (blow = blow_at(plan, fault, place)); place++) {
        if (blow->until_ns && !blow->next_until_ns && blow->grade > grade) {
            worst = place;
            grade = blow->grade;
        }
        if (blow->doubt && !fault->doubt) {
            fault->doubt = blow->doubt;
            fault->limit = blow->limit;
        }
        struck |= blow->until_ns && !blow->struck_nothing;
    }
    fault->worst = &fault->blows[worst];
    fault->rung = worst / plan->seeds;
    fault->seed_index = worst % plan->seeds;
    fault->doubt = grade == GRADE_LASTS ? NULL : fault->doubt;
    if (grade == GRADE_SURVIVED && fault->worst->struck_few && !fault->doubt) {
        fault->doubt = "under ten requests came to it, too few for an outage; give a longer --for";
    }
    fault->why_not =
        fault->worst->until_ns && !struck ? "that task does not run while all else is well" : NULL;
}

/* Each severity is tried on some seed, since harm need not rise with it. All seeds try every third,
 * the harshest, and the one below the worst. */
static bool is_wanted(const Plan *plan, const Fault *fault, size_t place)
{
    size_t rung = place / plan->seeds;
    return rung % plan->seeds == place % plan->seeds ||
           (fault->ladder->count - 1 - rung) % RUNGS_BETWEEN_MARKS == 0 ||
           (fault->worst->grade > GRADE_SURVIVED && rung + 1 == fault->rung);
}

static bool order(Round *round, Fault *fault, size_t place, int64_t until_ns)
{
    size_t seeds = round->plan->seeds;
    if (round->count < MOST_RUNS_A_ROUND) {
        round->orders[round->count++] = (Order){fault, place / seeds, place % seeds, until_ns};
    }
    return true;
}

/* Returns whether it has any to order. Nothing is worse than `lasts`, so no more is asked above. */
static bool order_first_runs(Round *round, Fault *fault, size_t places)
{
    const Plan *plan = round->plan;
    bool has_any = false;
    for (size_t place = 0; place < places; place++) {
        if (!fault->blows[place].until_ns && is_wanted(plan, fault, place)) {
            has_any = order(round, fault, place,
                            plan->keeps_load_up ? plan->start_ns + 3 * plan->for_ns
                                                : plan->calm_until_ns);
        }
    }
    return has_any;
}

static bool order_longer_runs(Round *round, Fault *fault, size_t places)
{
    size_t ordered = 0;
    for (size_t place = 0; place < places && ordered < UNCLEAR_RUNS_A_ROUND; place++) {
        if (fault->blows[place].next_until_ns) {
            ordered += order(round, fault, place, fault->blows[place].next_until_ns);
        }
    }
    return ordered > 0;
}

static void order_for(Round *round, Fault *fault)
{
    const Plan *plan = round->plan;
    find_worst(plan, fault);
    Blow *worst = fault->worst;
    size_t place = (size_t)(worst - fault->blows);
    bool lasts = worst->grade == GRADE_LASTS && !worst->next_until_ns;
    if (lasts && worst->rests_on_a_hint && !plan->options->no_verify) {
        if (round->verifies) {
            order(round, fault, place, worst->until_ns);
        }
        return;
    }
    size_t places = (lasts ? fault->rung : fault->ladder->count) * plan->seeds;
    if (round->verifies || order_first_runs(round, fault, places) ||
        order_longer_runs(round, fault, places)) {
        return;
    }
    bool is_beyond_doubt = lasts && (worst->is_worsening || worst->comeback == BACK_NEVER);
    if (plan->keeps_load_up && !worst->is_confirmed && !worst->doubt && !is_beyond_doubt &&
        round->count < MOST_RUNS_A_ROUND) {
        worst->is_confirmed =
            order(round, fault, place, TIMES_AS_LONG_TO_CONFIRM * worst->until_ns);
    }
}

static Blow *blow_of(const Round *round, const Order *order)
{
    return &order->fault->blows[order->rung * round->plan->seeds + order->seed_index];
}

static void digest(void *context, Run *run, json_t *summary, const Tally *tally)
{
    Round *round = context;
    const Order *order = &round->orders[run - round->runs];
    blow_grade(blow_of(round, order), round->plan, order->fault, run, summary, tally);
}

/* An outage that has not ended misses this, which spares the run a search for a deadlock. */
static void expect_recovery(Scenario *scenario)
{
    json_t *expect = json_object();
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (scenario->kinds[i]->objective) {
            char *path = memory_format("requests.%s.recovery_ns", scenario->kinds[i]->name);
            json_object_set_new(expect, path, json_pack("{s:s}", "min", "0s"));
            free(path);
        }
    }
    json_object_set_new(scenario->json, "expect", expect);
}

static json_t *labels_of(const Round *round, const Order *order)
{
    const Ladder *ladder = order->fault->ladder;
    const Blow *blow = blow_of(round, order);
    return json_pack("{s:s, s:o?, s:s, s:I}", "fault", order->fault->name, "severity",
                     ladder->key ? number_json((Wide)ladder->rungs[order->rung] * 1000000) : NULL,
                     "grade",
                     blow->doubt || blow->next_until_ns ? "undecided" : GRADE_NAMES[blow->grade],
                     "load_until_ns", (json_int_t)order->until_ns);
}

static void run_round(Chaos *chaos, Round *round, size_t settled)
{
    const Plan *plan = &chaos->plan;
    for (size_t i = 0; i < round->count; i++) {
        const Order *order = &round->orders[i];
        json_t *inject = fault_inject(plan, order->fault, order->rung);
        Scenario *scenario = plan_scenario(plan, inject, order->until_ns);
        json_decref(inject);
        expect_recovery(scenario);
        round->runs[i] = (Run){{scenario, "default", plan->calm[order->seed_index].identity.seed}};
    }
    char *doing = memory_format("%zu of %zu faults graded; next ", settled, chaos->fault_count);
    runs_execute(round->runs, round->count,
                 (Batch){chaos->options->jobs, round->verifies, digest, round,
                         .keeps_summaries = sheets_are_wanted(&chaos->sheets), .doing = doing});
    free(doing);
    for (size_t i = 0; i < round->count; i++) {
        sheets_add(&chaos->sheets, labels_of(round, &round->orders[i]), &round->runs[i], NULL);
        scenario_destroy((Scenario *)round->runs[i].identity.scenario);
        run_finish(&round->runs[i]);
    }
    chaos->run_count += round->count;
}

void chaos_try_faults(Chaos *chaos)
{
    Round *round = memory_allocate(1, sizeof *round);
    round->plan = &chaos->plan;
    /* Rounds that verify take over when the others have nothing left, and hand back. */
    for (int idle = 0; idle < 2; round->verifies = idle == 1) {
        size_t settled = 0;
        round->count = 0;
        for (Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
            size_t before = round->count;
            if (fault->blows) {
                order_for(round, fault);
            }
            settled += round->count == before && before < MOST_RUNS_A_ROUND;
        }
        idle = round->count ? 0 : idle + 1;
        run_round(chaos, round, settled);
    }
    free(round);
}
