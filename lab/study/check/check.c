/* Running a check, and choosing the runs to verify. */
#include "study/check/check.h"

#include "evidence/capture.h"
#include "study/judge/late_recovery.h"
#include "support/fatal.h"

#include <stdlib.h>

static size_t run_count(const Check *check)
{
    return check->runs ? check->input.case_count * check->seeds : 0;
}

bool check_init(Check *check, const char *path, const Options *options, char *folder)
{
    *check = (Check){options, .folder = folder, .seeds = (size_t)options->seeds};
    if (!scenario_file_init(&check->input, path, options)) {
        return false;
    }
    const ScenarioFile *input = &check->input;
    size_t count = input->case_count * check->seeds;
    if (count > MOST_RUNS) {
        fatal("%s: more than the limit of %d runs; take fewer --seeds, or one --case", path,
              MOST_RUNS);
    }
    check->runs = memory_allocate(count, sizeof(Run));
    check->requests = memory_allocate(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++) {
        size_t index = i / check->seeds;
        check->runs[i].identity =
            (RunIdentity){input->cases[index], scenario_file_case_name(input, index),
                          runs_seed(options, input->cases[0], i % check->seeds)};
        char *name =
            capture_seed_name(check->runs[i].identity.case_name, check->runs[i].identity.seed);
        capture_check_destination(check->folder, name);
        free(name);
    }
    return true;
}

static void digest(void *context, Run *run, json_t *summary, const Tally *tally)
{
    (void)tally;
    Check *check = context;
    size_t index = (size_t)(run - check->runs);
    check->requests[index] = json_incref(json_object_get(summary, "requests"));
    const char *kind;
    json_t *requests;
    json_object_foreach (check->requests[index], kind, requests) {
        if (!check->options->series &&
            (!check->options->html || index % check->seeds >= MOST_SEEDS_DRAWN)) {
            json_object_del(requests, "slots");
        }
    }
}

static size_t choose(Run **chosen, size_t count, Run *run)
{
    if (run && !run->folder) {
        run->folder = capture_seed_name(run->identity.case_name, run->identity.seed);
        chosen[count++] = run;
    }
    return count;
}

void check_run(Check *check)
{
    const Options *options = check->options;
    runs_execute(check->runs, run_count(check),
                 (Batch){options->jobs, false, digest, check, .adds_rates = true,
                         .seeks_every_fault = options->against,
                         .keeps_summaries = options->against || options->csv || options->series});
}

static void verify(Check *check)
{
    const Options *options = check->options;
    if (options->verify) {
        judgement_verify_all(check->runs, run_count(check), options->jobs);
    }
    scenario_file_take_folders(options, ".check");
    size_t cases = check->input.case_count;
    Run **chosen = memory_allocate(2 * cases, sizeof(Run *));
    size_t count = 0;
    for (size_t i = 0; i < cases; i++) {
        Run *runs = check_case_runs(check, i);
        count = choose(chosen, count, judgement_telling_run(runs, check->seeds));
        count = choose(chosen, count, runs_find(runs, check->seeds, run_is_in_doubt));
        capture_remove_seeds(check->folder, runs->identity.case_name);
    }
    runs_keep_and_verify(chosen, count, check->folder, options->jobs);
    count = 0;
    for (size_t i = 0; i < cases; i++) {
        Run *runs = check_case_runs(check, i);
        judgement_settle(runs, check->seeds, options->jobs);
        if (options->against) {
            runs_verify(runs, check->seeds, options->jobs,
                        run_is_in_doubt); /* a miss may be forgiven, but no new fault */
        }
        if (judgement_exit_code(runs, check->seeds) != 0) {
            count =
                choose(chosen, count,
                       options->against ? runs_find(runs, check->seeds, run_shows_fault) : NULL);
            count = choose(chosen, count, judgement_telling_run(runs, check->seeds));
        }
    }
    runs_keep_and_verify(chosen, count, check->folder, options->jobs);
    free(chosen);
}

static bool was_still_down(const Run *run)
{
    return run->late_recoveries != NULL;
}

void check_verify(Check *check)
{
    const Options *options = check->options;
    if (!options->no_verify) {
        verify(check);
    }
    runs_follow_recovery(check->runs, run_count(check), options->jobs,
                         options->verify ? run_is_any : run_is_kept);
    for (size_t i = 0; i < check->input.case_count && !options->is_lenient; i++) {
        Run *runs = check_case_runs(check, i);
        if (!runs_find(runs, check->seeds, run_was_followed) &&
            runs_find(runs, check->seeds, was_still_down)) {
            runs_follow_recovery(runs_find(runs, check->seeds, was_still_down), 1, 1, run_is_any);
        }
    }
}

void check_finish(Check *check)
{
    against_finish(check);
    for (size_t i = 0; i < run_count(check); i++) {
        run_finish(&check->runs[i]);
        json_decref(check->requests[i]);
    }
    free(check->runs);
    free(check->requests);
    free(check->folder);
    scenario_file_finish(&check->input);
}
