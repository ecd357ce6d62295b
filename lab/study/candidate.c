#include "study/candidate.h"

#include "scenario/advice.h"
#include "study/figure.h"
#include "study/judge/experiment.h"
#include "study/judge/keeping_up.h"
#include "study/judge/refusals.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LONGER_EVENTS = 400 * 1000 * 1000,
    FEWEST_LONGER_SEEDS = 2,
};

void trials_init(Trials *trials, const Options *options, json_t *case_names)
{
    Problem problem;
    json_t *document = document_load(options->paths[0], &problem);
    if (!document) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    *trials = (Trials){options,
                       document,
                       case_names ? case_names : document_case_names(document),
                       {options->jobs, options->verify},
                       .added_goals = json_object(),
                       .caveats = json_array()};
}

void trials_finish(Trials *trials)
{
    json_decref(trials->document);
    json_decref(trials->case_names);
    json_decref(trials->added_goals);
    json_decref(trials->caveats);
}

static const char *case_name(const Trials *trials, size_t index)
{
    return json_string_value(json_array_get(trials->case_names, index));
}

bool candidate_load(const Trials *trials, Candidate *candidate, Problem *problem)
{
    if (candidate->cases) {
        return true;
    }
    size_t count = trials_case_count(trials);
    json_t *settings = json_copy(trials->options->settings);
    json_object_update(settings, candidate->settings);
    candidate->cases = memory_allocate(count, sizeof(Scenario *));
    bool is_good = true;
    for (size_t i = 0; i < count && is_good; i++) {
        candidate->cases[i] =
            scenario_load_case(trials->document, case_name(trials, i), settings, problem);
        is_good = candidate->cases[i] != NULL;
        if (is_good) {
            caveats_add(trials->caveats, candidate->cases[i]);
        }
        json_t *added = json_object_get(trials->added_goals, case_name(trials, i));
        if (is_good && json_object_size(added) > 0) {
            json_t *goals = json_deep_copy(added);
            json_object_update_missing(goals, claim_goals(candidate->cases[i]));
            json_object_set_new(candidate->cases[i]->json, "expect", goals);
        }
    }
    json_decref(settings);
    for (size_t i = 0; i < candidate->run_count; i++) {
        candidate->runs[i].identity.scenario = candidate->cases[i % count];
    }
    if (!is_good) {
        candidate_rest(trials, candidate);
    }
    return is_good;
}

void candidate_rest(const Trials *trials, Candidate *candidate)
{
    for (size_t i = 0; candidate->cases && i < trials_case_count(trials); i++) {
        scenario_destroy(candidate->cases[i]);
    }
    free(candidate->cases);
    candidate->cases = NULL;
}

void candidate_finish(const Trials *trials, Candidate *candidate)
{
    for (size_t i = 0; i < candidate->run_count; i++) {
        run_finish(&candidate->runs[i]);
    }
    free(candidate->runs);
    json_decref(candidate->settings);
    candidate_rest(trials, candidate);
}

void candidates_run(Trials *trials, Candidate *const *candidates, size_t count, size_t seeds)
{
    size_t cases = trials_case_count(trials);
    Run **due = memory_allocate(count * seeds * cases, sizeof(Run *));
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        Candidate *candidate = candidates[i];
        if (candidate->run_count >= seeds * cases) {
            continue;
        }
        bool is_loaded = candidate_load(trials, candidate, &(Problem){0});
        INVARIANT(is_loaded);
        Run *runs = memory_allocate(seeds * cases, sizeof(Run));
        for (size_t at = 0; at < seeds * cases; at++) {
            if (at < candidate->run_count) {
                runs[at] = candidate->runs[at];
                continue;
            }
            runs[at].identity =
                (RunIdentity){candidate->cases[at % cases], case_name(trials, at % cases),
                              runs_seed(trials->options, candidate->cases[0],
                                        candidate->first_seed + at / cases)};
            due[due_count++] = &runs[at];
        }
        free(candidate->runs);
        candidate->runs = runs;
        candidate->run_count = seeds * cases;
    }
    runs_execute_each(due, due_count, trials->batch);
    trials->run_count += due_count;
    free(due);
}

void trials_hold_errors(Trials *trials, const char *minimized)
{
    Candidate today = {json_object()};
    Trials own = *trials;
    own.batch = (Batch){trials->options->jobs, .keeps_summaries = true};
    size_t cases = trials_case_count(trials);
    bool is_a_scenario = candidate_load(&own, &today, &(Problem){0});
    for (size_t i = 0; is_a_scenario && i < cases; i++) {
        json_t *goals = refusals_unbounded(today.cases[i], minimized);
        if (json_object_size(goals) > 0) {
            candidates_run(&own, (Candidate *[]){&today}, 1, (size_t)trials->options->seeds);
            refusals_bound(goals, today.runs + i, today.run_count - i, cases);
        }
        json_object_set_new(trials->added_goals, case_name(trials, i), goals);
    }
    candidate_finish(&own, &today);
}

static size_t seeds_within_budget(const Trials *trials, const Candidate *candidate)
{
    const Options *options = trials->options;
    if (options->verify) {
        return (size_t)options->seeds;
    }
    int64_t events_a_seed = 1;
    for (size_t i = 0; i < trials_case_count(trials); i++) {
        events_a_seed += TIMES_AS_LONG * candidate->runs[i].events;
    }
    int64_t budget = options->longer_events ? options->longer_events : LONGER_EVENTS;
    return (size_t)smaller(options->seeds, larger(FEWEST_LONGER_SEEDS, budget / events_a_seed));
}

bool candidate_keeps_up(const Trials *trials, Candidate *candidate, size_t seeds)
{
    size_t cases = trials_case_count(trials);
    bool is_loaded = candidate_load(trials, candidate, &(Problem){0});
    INVARIANT(is_loaded && 0 < seeds && seeds * cases <= candidate->run_count);
    int64_t jobs = trials->options->jobs;
    size_t paid_for = seeds_within_budget(trials, candidate);
    if (paid_for < seeds) {
        if (!runs_keep_up(candidate->runs, paid_for * cases, cases, jobs, false)) {
            return false;
        }
        if (!runs_find_not(candidate->runs, paid_for * cases, run_is_no_worse_for_longer)) {
            return true;
        }
    }
    return runs_keep_up(candidate->runs, seeds * cases, cases, jobs,
                        seeds >= (size_t)trials->options->seeds);
}

static bool ran_longer(const Run *run)
{
    return run->longer.is_longer;
}

static bool could_not_run_longer(const Run *run)
{
    return run->longer.pace != PACE_UNTRIED && !run->longer.is_longer;
}

static bool left_a_source_short(const Run *run)
{
    return run->longer.is_longer && run->longer.left_short >= 0;
}

size_t candidate_longer_seeds(const Trials *trials, const Candidate *candidate)
{
    const Run *first_spared = runs_find_not(candidate->runs, candidate->run_count, ran_longer);
    size_t count = first_spared ? (size_t)(first_spared - candidate->runs) : candidate->run_count;
    return count / trials_case_count(trials);
}

void candidate_print_keeping_up(const Trials *trials, const Candidate *candidate, FILE *stream)
{
    size_t seeds = candidate_longer_seeds(trials, candidate);
    size_t all = (size_t)trials->options->seeds;
    if (runs_find(candidate->runs, candidate->run_count, could_not_run_longer)) {
        fputs(
            "The load ends by a count, so the answer was NOT tried for longer; end the load by \"until\" to see whether it keeps up.\n",
            stream);
        return;
    }
    if (seeds < all) {
        fprintf(
            stream,
            "The answer keeps up for ten times as long in its first %zu seeds, by the lab's own figures. The other %zu %s NOT tried for longer; raise --longer-events for that.\n",
            seeds, all - seeds, all - seeds == 1 ? "was" : "were");
    } else {
        fputs("The answer also keeps up for ten times as long, by the lab's own figures.\n",
              stream);
    }
    const Run *partly = runs_find(candidate->runs, candidate->run_count, left_a_source_short);
    if (partly) {
        fprintf(stream,
                "But load[%" PRId64 "] ends sooner or by a count, so it was NOT made longer.\n",
                partly->longer.left_short);
    }
}

bool candidate_has_failed(const Candidate *candidate)
{
    return runs_find_not(candidate->runs, candidate->run_count, run_may_be_sound) != NULL;
}

void candidate_settle(const Trials *trials, Candidate *candidate, bool has_seen_a_fault)
{
    bool needs_all = has_seen_a_fault;
    for (size_t i = 0; i < trials_case_count(trials); i++) {
        needs_all |= claim_expects_warnings(candidate->cases[i]);
    }
    if (!candidate_has_failed(candidate)) {
        (needs_all ? judgement_verify_all : judgement_settle)(candidate->runs, candidate->run_count,
                                                              trials->options->jobs);
    }
}

void candidate_print_warnings(const Trials *trials, const Candidate *candidate, FILE *stream)
{
    json_t *warnings = json_object();
    for (size_t i = 0; candidate->cases && i < json_array_size(trials->case_names); i++) {
        json_object_update_new(warnings, scenario_advise(candidate->cases[i]));
    }
    const char *warning;
    json_t *unused;
    json_object_foreach (warnings, warning, unused) {
        fputs("Warning at that answer: ", stream);
        text_put_safely(warning, stream);
        fputc('\n', stream);
    }
    json_decref(warnings);
}
