#include "study/judge/judgement.h"

#include "study/figure.h"
#include "study/judge/chance.h"
#include "study/runs.h"
#include "support/fatal.h"

static bool misses(const Run *run)
{
    return run_exit_code(run) == EXIT_UNHEALTHY;
}

void judgement_verify_all(Run *runs, size_t count, int64_t jobs)
{
    runs_verify(runs, count, jobs, run_is_any);
}

void judgement_settle(Run *runs, size_t count, int64_t jobs)
{
    if (!runs_find_not(runs, count, run_holds)) {
        runs_verify(runs, count, jobs, run_is_in_doubt);
    }
    if (runs_find(runs, count, run_shows_fault)) {
        judgement_verify_all(runs, count, jobs);
    }
}

int judgement_exit_code(const Run *runs, size_t count)
{
    bool any_misses = runs_count(runs, count, misses) > 0;
    int code = 0;
    for (const Run *run = runs; run < runs + count; run++) {
        bool is_outweighed = any_misses && run->claim.undecided && run->status != STATUS_WATCHDOG &&
                             run_exit_code(run) == EXIT_UNKNOWN;
        code = worse_exit(code, is_outweighed ? 0 : run_exit_code(run));
    }
    return code;
}

Run *judgement_telling_run(Run *runs, size_t count)
{
    int code = judgement_exit_code(runs, count);
    for (Run *run = runs; code != 0 && run < runs + count; run++) {
        if (run_exit_code(run) == code) {
            return run;
        }
    }
    Run *run = runs_find_not(runs, count, run_may_be_sound);
    if (!run) {
        run = runs_find(runs, count, run_is_in_doubt);
    }
    return run ? run : runs_worst(runs, count);
}

static bool was_overturned(const Run *run)
{
    return run->claim.miss && run->figures_hold && run->status != STATUS_STUCK;
}

static bool holds_verified(const Run *run)
{
    return run_is_verified(run) && run_holds(run);
}

size_t judgement_held(const Run *runs, size_t count)
{
    bool trusts_claims = runs_count(runs, count, was_overturned) == 0;
    return runs_count(runs, count, trusts_claims ? run_holds : holds_verified);
}

json_t *judgement_held_text(const Run *runs, size_t count)
{
    size_t held = judgement_held(runs, count);
    if (held == runs_count(runs, count, run_holds)) {
        return json_sprintf("%zu of %zu", held, count);
    }
    size_t verified = runs_count(runs, count, run_is_verified);
    if (verified == 1) {
        return json_string("failed in the 1 seed that was verified");
    }
    return json_sprintf("failed in %zu of the %zu seeds that were verified", verified - held,
                        verified);
}

json_t *judgement_margin_text(size_t seeds, bool all_verified)
{
    return json_sprintf(
        "Every seed was judged on its figures%s. Even if no seed failed, up to %s of runs may (exact 95%% interval).",
        all_verified ? " and findings" : "",
        figure_text(chance_at_most(0, seeds), SHOW_SHARE).text);
}
