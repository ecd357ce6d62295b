#include "study/candidate.h"

#include "study/scenario_file.h"
#include "support/fatal.h"

#include <stdlib.h>

void trials_init(Trials *trials, const Options *options, json_t *case_names)
{
    Problem problem;
    json_t *document = document_load(options->paths[0], &problem);
    if (!document) {
        fatal("%s: %s", document_holder(options->paths[0], problem.message), problem.message);
    }
    *trials = (Trials){options,
                       document,
                       case_names ? case_names : document_case_names(document),
                       {options->jobs, options->verify}};
}

void trials_finish(Trials *trials)
{
    json_decref(trials->document);
    json_decref(trials->case_names);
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
        INVARIANT(candidate_load(trials, candidate, &(Problem){0}));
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
