/* Keeping the runs that decide a study, and verifying as much of them as a budget allows. */
#include "study/runs.h"

#include "clock/clock.h"
#include "evidence/capture.h"
#include "scenario/changes.h"
#include "study/checker.h"
#include "study/scenario_file.h"
#include "study/trial.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <stdlib.h>
#include <string.h>

enum {
    EVENTS_OF_A_STUDY = 1000 * 1000,
    FEWEST_EVENTS_OF_A_RUN = 100 * 1000,
    EVENTS_OF_A_WAIT = 500 * 1000,
};

FILE *runs_preview_stream(FILE *text, int64_t events)
{
    if (runs_options()->no_verify) {
        return NULL;
    }
    return terminal_is_watched(text) ? text : events > EVENTS_OF_A_WAIT ? stderr : NULL;
}

static bool must_be_whole(const Run *run)
{
    const Scenario *scenario = run->identity.scenario;
    return runs_options()->verify || run_is_verified(run) || run->hinted_fault ||
           run->status == STATUS_STUCK || json_object_get(claim_goals(scenario), "findings") ||
           claim_expects_warnings(scenario);
}

/* The most events of one run. The short ones are whole, and the others share what those leave. */
static int64_t share_of(Run *const *runs, size_t count)
{
    int64_t share = EVENTS_OF_A_STUDY / (int64_t)count;
    for (size_t turn = 0; turn < count; turn++) {
        int64_t left = EVENTS_OF_A_STUDY;
        int64_t longer = 0;
        for (size_t i = 0; i < count; i++) {
            longer += runs[i]->events > share;
            left -= runs[i]->events > share ? 0 : runs[i]->events;
        }
        if (longer) {
            share = left / longer;
        }
    }
    return larger(share, FEWEST_EVENTS_OF_A_RUN);
}

/* The same scenario with a horizon, so that its log is the beginning of the whole one; or NULL. */
static Scenario *cut_short(const Run *run, int64_t events)
{
    Scenario limited = *run->identity.scenario;
    limited.limits.events = events;
    Tally *tally =
        virtual_run(&(RunSettings){&limited, run->identity.seed, run->identity.shuffle_ties});
    int64_t unit_ns = 1;
    while (tally->duration_ns / unit_ns >= 100) {
        unit_ns *= 10;
    }
    int64_t until_ns = tally->duration_ns / unit_ns * unit_ns;
    tally_destroy(tally);
    json_t *json = json_deep_copy(run->identity.scenario->json);
    json_object_set_new(json, "until", duration_json(until_ns));
    json_object_del(json, "expect");
    Scenario *scenario = until_ns > 0 ? scenario_load(json, &(Problem){0}) : NULL;
    json_decref(json);
    return scenario;
}

typedef struct {
    Checker checker;
    Run part; /* stands in for a run that is too long; it has no scenario otherwise */
} Keeping;

static Run *seen_by(Keeping *keeping, Run *run)
{
    return keeping->part.identity.scenario ? &keeping->part : run;
}

static void start(Keeping *keeping, Run *run, const char *parent, int64_t share, size_t count)
{
    if (run->events > share + share / 4 && !must_be_whole(run)) {
        keeping->part.identity = run->identity;
        keeping->part.identity.scenario = cut_short(run, share);
    }
    Run *seen = seen_by(keeping, run);
    if (seen != run) {
        runs_execute(seen, 1, (Batch){1});
    }
    char *name = run->folder;
    run->folder = memory_format("%s/%s", parent, name);
    capture_check_destination(parent, name);
    json_decref(
        trial_run((Trial){seen->identity, .folder = capture_stage(parent, name), .quiet = true}));
    capture_commit(parent, name);
    free(name);
    checker_start_on_capture(&keeping->checker, run, runs_options()->html ? count : 0);
}

static void finish(Keeping *keeping, Run *run)
{
    Run *seen = seen_by(keeping, run);
    checker_finish(&keeping->checker, seen);
    run->verified_until_ns = seen == run ? 0 : seen->identity.scenario->until_ns;
    if (seen == run) {
        return;
    }
    /* These two speak of how a run ends, which the oracle did not see. */
    for (size_t i = json_array_size(seen->findings); i-- > 0;) {
        const char *name =
            json_string_value(json_object_get(json_array_get(seen->findings, i), "name"));
        if (strcmp(name, "metastable") == 0 || strcmp(name, "stalled") == 0) {
            json_array_remove(seen->findings, i);
        }
    }
    json_decref(run->findings);
    run->findings = json_incref(seen->findings);
    run->verdict = seen->verdict;
    if (seen->verdict == VERDICT_INVALID || (run_shows_fault(seen) && !run->claim.miss)) {
        json_decref(run->claim.miss);
        run->claim.miss = json_incref(seen->claim.miss);
    }
    scenario_destroy((Scenario *)seen->identity.scenario);
    run_finish(seen);
}

void runs_keep_and_verify(Run **runs, size_t count, const char *parent, int64_t jobs)
{
    for (size_t i = 0; runs_options()->no_verify && i < count; i++) {
        free(runs[i]->folder);
        runs[i]->folder = NULL;
    }
    if (runs_options()->no_verify || count == 0) {
        return;
    }
    int64_t share = share_of(runs, count);
    int64_t events = 0;
    for (size_t i = 0; i < count; i++) {
        events += must_be_whole(runs[i]) ? runs[i]->events : smaller(runs[i]->events, share);
    }
    if (events > EVENTS_OF_A_WAIT && !terminal_is_watched(stderr)) {
        text_complain("verifying %zu run%s, which takes a while", count, text_plural(count));
    }
    Keeping *keepings = memory_allocate(count, sizeof *keepings);
    for (size_t started = 0, done = 0; done < count; done++) {
        for (; started < count && started < done + runs_job_count(jobs); started++) {
            start(&keepings[started], runs[started], parent, share, count);
        }
        char line[100];
        snprintf(line, sizeof line, "verifying: %zu of %zu runs", done, count);
        terminal_progress(line);
        finish(&keepings[done], runs[done]);
    }
    terminal_progress("");
    free(keepings);
}
