/* The runs of `why` that the oracle sees. */
#include "study/why/why.h"

#include "evidence/capture.h"
#include "study/judge/late_recovery.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>

static void run_worst_seed(const Why *why, Run *run, const Scenario *scenario)
{
    const Harm *harm = why->worst;
    run_finish(run);
    *run = (Run){{scenario, harm->name, runs_seed(why->options, scenario, harm->worst_seed)}};
    runs_execute(run, 1, (Batch){1, .seeks_every_fault = true, .keeps_summaries = true});
}

static void keep(const Why *why, Run *run, const char *name)
{
    char *folder = scenario_file_folder(why->options->out, why->path, ".why");
    scenario_file_take_folders(why->options, ".why");
    run->folder = memory_format("%s", name);
    runs_keep_and_verify(&run, 1, folder, 1);
    free(folder);
}

void why_examine(Why *why, bool wants_its_log)
{
    run_worst_seed(why, &why->broken, why->worst->scenario);
    if (why->broken.hinted_fault || wants_its_log) {
        keep(why, &why->broken, "as-it-is");
    }
    runs_follow_recovery(&why->broken, 1, 1, run_is_any);
}

static bool shows_a_new_fault(const Why *why)
{
    char *faults = run_faults(&why->mended);
    bool shows = false;
    for (char *rest = *faults ? faults : NULL; rest;) {
        shows |= !run_has_finding(&why->broken, strsep(&rest, " "));
    }
    free(faults);
    return shows;
}

void why_verify(Why *why)
{
    for (Change *best; !why->options->no_verify && (best = why_best(why));) {
        run_worst_seed(why, &why->mended, best->faulty[why->worst - why->cases].scenario);
        keep(why, &why->mended, "changed");
        if (!shows_a_new_fault(why)) {
            return;
        }
        best->standing = STANDING_UNFIT;
    }
    run_finish(&why->mended);
    why->mended = (Run){0};
}

int why_exit_code(const Why *why)
{
    if (why->broken.verdict == VERDICT_INVALID || why->mended.verdict == VERDICT_INVALID) {
        return EXIT_DIFFERS;
    }
    if (why->is_stopped || why->mended.verdict == VERDICT_UNKNOWN) {
        return EXIT_UNKNOWN;
    }
    const Change *best = why_best(why);
    if (why->lost > 0) {
        return best && 2 * best->lost <= why->lost ? 0 : EXIT_UNHEALTHY;
    }
    if (run_shows_fault(&why->broken) || run_is_in_doubt(&why->broken)) {
        return EXIT_UNHEALTHY;
    }
    return why->worst->is_harmed || !run_may_be_sound(&why->broken) ? EXIT_UNKNOWN : 0;
}
