/* The runs with no fault, against which the others are judged. */
#include "study/chaos/chaos.h"

#include "evidence/capture.h"
#include "evidence/summary.h"
#include "study/figure.h"
#include "study/scenario_file.h"

#include <math.h>
#include <stdlib.h>

static bool is_in_trouble(const Run *run)
{
    return run->has_outage || run->is_overloaded || run->status == STATUS_STUCK ||
           run->status == STATUS_WATCHDOG || run->verdict == VERDICT_INVALID ||
           run_shows_fault(run);
}

Run *plan_run_calm(Plan *plan, const char *folder)
{
    const Options *options = plan->options;
    size_t count = plan->seeds + 1;
    plan->calm = memory_allocate(count, sizeof(Run));
    for (size_t i = 0; i < plan->seeds; i++) {
        plan->calm[i].identity =
            (RunIdentity){plan->scenario, "calm", runs_seed(options, plan->scenario, i)};
    }
    /* What would go down unaided in the time that a fault is watched is no fault's doing. */
    Run *long_run = &plan->calm[plan->seeds];
    long_run->identity = plan->calm[0].identity;
    long_run->identity.scenario =
        plan_scenario(plan, NULL, larger(plan->calm_until_ns, plan->start_ns + 11 * plan->for_ns));
    Batch batch = {options->jobs, .keeps_summaries = true, .doing = "calm: "};
    /* If a limit stops the first, the others would only delay the news. */
    runs_execute(plan->calm, 1, batch);
    if (plan->calm->status == STATUS_WATCHDOG) {
        return plan->calm;
    }
    runs_execute(plan->calm + 1, count - 1, batch);
    count -= long_run->status == STATUS_WATCHDOG;
    Run *hinting = runs_find(plan->calm, count, run_is_in_doubt);
    runs_verify(plan->calm, count, options->jobs, run_is_in_doubt);
    plan->trusts_hints = !hinting;
    Run *trouble = runs_find(plan->calm, count, is_in_trouble);
    trouble = !trouble && options->no_verify ? hinting : trouble;
    if (trouble && !options->no_verify) {
        scenario_file_take_folders(options, ".chaos");
        capture_remove_seeds(folder, "calm");
    }
    if (trouble && trouble->status != STATUS_WATCHDOG) {
        trouble->folder = capture_seed_name("calm", trouble->identity.seed);
        runs_keep_and_verify(&trouble, 1, folder, 1);
    }
    return trouble;
}

double plan_calm_bad_share(const Plan *plan, const char *scope, const char *kind)
{
    double share = 0;
    for (size_t i = 0; i < plan->seeds; i++) {
        json_t *requests = json_object_get(summary_find(plan->calm[i].summary, scope), kind);
        share = fmax(share, 1 - figure_at(requests, "good_share"));
    }
    return share;
}

void plan_finish_calm(Plan *plan)
{
    if (plan->calm) {
        scenario_destroy((Scenario *)plan->calm[plan->seeds].identity.scenario);
        for (size_t i = 0; i <= plan->seeds; i++) {
            run_finish(&plan->calm[i]);
        }
    }
    free(plan->calm);
}
