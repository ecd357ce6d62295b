/* The runs with no fault, against which the others are judged. */
#include "study/chaos/plan.h"

#include "evidence/capture.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <stdlib.h>

static bool is_in_trouble(const Run *run)
{
    return run->has_outage || run->is_overloaded || run->status == STATUS_STUCK ||
           run->verdict == VERDICT_INVALID || run_shows_fault(run);
}

static bool was_stopped(const Run *run)
{
    return run->status == STATUS_WATCHDOG;
}

static void twin_finish(Twin *twin, size_t kinds)
{
    for (size_t i = 0; twin->timelines && i < kinds; i++) {
        free(twin->timelines[i].slots);
    }
    free(twin->timelines);
}

/* A longer twin takes the place of a shorter one, unless a limit stopped it. */
static void keep_twin(void *context, Run *run, json_t *summary, const Tally *tally)
{
    (void)summary;
    const Plan *plan = context;
    size_t kinds = tally->scenario->kind_count;
    Twin *twin = &plan->twins[(size_t)(run - plan->calm) % plan->seeds];
    if (was_stopped(run)) {
        return;
    }
    twin_finish(twin, kinds);
    *twin = (Twin){memory_allocate(kinds, sizeof(Timeline)),
                   tally->scenario->until_ns - plan->margin_ns};
    for (size_t i = 0; i < kinds; i++) {
        const Timeline *own = &tally->timelines[i];
        twin->timelines[i] =
            (Timeline){own->slot_ns, memory_allocate(own->count, sizeof(Slot)), own->count};
        for (size_t j = 0; j < own->count; j++) {
            twin->timelines[i].slots[j] = own->slots[j];
        }
    }
}

static Run *find_trouble(Plan *plan, Run *runs)
{
    Run *hinting = runs_find(runs, plan->seeds, run_is_in_doubt);
    runs_verify(runs, plan->seeds, plan->options->jobs, run_is_in_doubt);
    plan->trusts_hints &= !hinting;
    for (Run *run = runs; run < runs + plan->seeds; run++) {
        if (!was_stopped(run) && is_in_trouble(run)) {
            return run;
        }
    }
    return plan->options->no_verify && hinting && !was_stopped(hinting) ? hinting : NULL;
}

Run *plan_run_calm(Plan *plan, const char *folder)
{
    const Options *options = plan->options;
    size_t seeds = plan->seeds;
    INVARIANT(seeds > 0);
    plan->calm = memory_allocate(2 * seeds, sizeof(Run));
    plan->twins = memory_allocate(seeds, sizeof(Twin));
    /* What would go down unaided in the time that a fault is watched is no fault's doing. */
    Scenario *longer = plan_scenario(
        plan, NULL, larger(plan->calm_until_ns, plan->start_ns + plan->for_ns + plan->patience_ns));
    for (size_t i = 0; i < 2 * seeds; i++) {
        plan->calm[i].identity = (RunIdentity){i < seeds ? plan->scenario : longer, "calm",
                                               runs_seed(options, plan->scenario, i % seeds)};
    }
    Batch batch = {options->jobs,    false, keep_twin, plan, .keeps_summaries = true,
                   .doing = "calm: "};
    /* If a limit stops the first, the others would only delay the news. */
    runs_execute(plan->calm, 1, batch);
    if (!was_stopped(plan->calm)) {
        runs_execute(plan->calm + 1, seeds - 1, batch);
    }
    Run *stopped = runs_find(plan->calm, seeds, was_stopped);
    Run *trouble = stopped ? NULL : find_trouble(plan, plan->calm);
    if (!stopped && !trouble && plan->keeps_load_up) {
        runs_execute(plan->calm + seeds, seeds, batch);
        trouble = find_trouble(plan, plan->calm + seeds);
    }
    if (trouble && !options->no_verify) {
        scenario_file_take_folders(options, ".chaos");
        capture_remove_seeds(folder, "calm");
        trouble->folder = capture_seed_name("calm", trouble->identity.seed);
        runs_keep_and_verify(&trouble, 1, folder, 1);
    }
    return stopped ? stopped : trouble;
}

KindReading timeline_reading(const Timeline *timeline, int64_t from_ns, int64_t until_ns)
{
    KindReading reading = {0};
    for (const Slot *slot = timeline->slots; slot && slot < timeline->slots + timeline->count;
         slot++) {
        if (slot->from_ns + timeline->slot_ns > from_ns && slot->from_ns < until_ns) {
            reading.requests += (double)slot->offered;
            reading.good += (double)slot->good;
        }
    }
    return reading;
}

KindReading twin_reading(const Twin *twin, const Kind *kind, int64_t from_ns, int64_t until_ns)
{
    if (until_ns <= twin->until_ns) {
        return timeline_reading(&twin->timelines[kind->index], from_ns, until_ns);
    }
    int64_t seen_from_ns = smaller(from_ns, twin->until_ns / 2);
    KindReading seen =
        timeline_reading(&twin->timelines[kind->index], seen_from_ns, twin->until_ns);
    double times = (double)(until_ns - from_ns) / (double)(twin->until_ns - seen_from_ns);
    return (KindReading){times * seen.requests, times * seen.good};
}

KindReading plan_usual(const Plan *plan, const Kind *kind)
{
    KindReading mean = {0};
    for (size_t i = 0; i < plan->seeds; i++) {
        KindReading one =
            twin_reading(&plan->twins[i], kind, plan->start_ns, plan->start_ns + plan->for_ns);
        mean.requests += one.requests / (double)plan->seeds;
        mean.good += one.good / (double)plan->seeds;
    }
    return mean;
}

void plan_finish_calm(Plan *plan)
{
    if (plan->calm) {
        scenario_destroy((Scenario *)plan->calm[plan->seeds].identity.scenario);
        for (size_t i = 0; i < 2 * plan->seeds; i++) {
            run_finish(&plan->calm[i]);
        }
        for (size_t i = 0; i < plan->seeds; i++) {
            twin_finish(&plan->twins[i], plan->scenario->kind_count);
        }
    }
    free(plan->calm);
    free(plan->twins);
}
