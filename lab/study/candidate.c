#include "study/candidate.h"

#include "study/experiment.h"
#include "support/fatal.h"

#include <stdlib.h>

void contest_init(Contest *contest, const Options *options, json_t *case_names)
{
    Problem problem;
    json_t *document = document_load(options->paths[0], &problem);
    if (!document) {
        fatal("%s: %s", document_holder(options->paths[0], problem.message), problem.message);
    }
    *contest = (Contest){options,
                         document,
                         case_names ? case_names : document_case_names(document),
                         {options->jobs, options->verify}};
}

void contest_finish(Contest *contest)
{
    json_decref(contest->document);
    json_decref(contest->case_names);
}

static const char *case_name(const Contest *contest, size_t index)
{
    return json_string_value(json_array_get(contest->case_names, index));
}

bool candidate_load(const Contest *contest, Candidate *candidate, Problem *problem)
{
    if (candidate->cases) {
        return true;
    }
    size_t count = contest_case_count(contest);
    json_t *settings = json_copy(contest->options->settings);
    json_object_update(settings, candidate->settings);
    candidate->cases = memory_allocate(count, sizeof(Scenario *));
    bool is_good = true;
    for (size_t i = 0; i < count && is_good; i++) {
        candidate->cases[i] =
            scenario_load_case(contest->document, case_name(contest, i), settings, problem);
        is_good = candidate->cases[i] != NULL;
    }
    json_decref(settings);
    for (size_t i = 0; i < candidate->run_count; i++) {
        candidate->runs[i].identity.scenario = candidate->cases[i % count];
    }
    if (!is_good) {
        candidate_rest(contest, candidate);
    }
    return is_good;
}

void candidate_rest(const Contest *contest, Candidate *candidate)
{
    for (size_t i = 0; candidate->cases && i < contest_case_count(contest); i++) {
        scenario_destroy(candidate->cases[i]);
    }
    free(candidate->cases);
    candidate->cases = NULL;
}

void candidate_finish(const Contest *contest, Candidate *candidate)
{
    for (size_t i = 0; i < candidate->run_count; i++) {
        run_finish(&candidate->runs[i]);
    }
    free(candidate->runs);
    json_decref(candidate->settings);
    candidate_rest(contest, candidate);
}

void candidates_run(Contest *contest, Candidate *const *candidates, size_t count, size_t seeds)
{
    size_t cases = contest_case_count(contest);
    Run **due = memory_allocate(count * seeds * cases, sizeof(Run *));
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        Candidate *candidate = candidates[i];
        if (candidate->run_count >= seeds * cases) {
            continue;
        }
        INVARIANT(candidate_load(contest, candidate, &(Problem){0}));
        Run *runs = memory_allocate(seeds * cases, sizeof(Run));
        for (size_t at = 0; at < seeds * cases; at++) {
            if (at < candidate->run_count) {
                runs[at] = candidate->runs[at];
                continue;
            }
            runs[at].identity =
                (RunIdentity){candidate->cases[at % cases], case_name(contest, at % cases),
                              runs_seed(contest->options, candidate->cases[0],
                                        candidate->first_seed + at / cases)};
            due[due_count++] = &runs[at];
        }
        free(candidate->runs);
        candidate->runs = runs;
        candidate->run_count = seeds * cases;
    }
    runs_execute_each(due, due_count, contest->batch);
    contest->run_count += due_count;
    free(due);
}

bool candidate_has_failed(const Candidate *candidate)
{
    return runs_find_not(candidate->runs, candidate->run_count, run_may_be_sound) != NULL;
}

void candidate_settle(const Contest *contest, Candidate *candidate, bool has_seen_a_fault)
{
    bool needs_all = has_seen_a_fault;
    for (size_t i = 0; i < contest_case_count(contest); i++) {
        needs_all |= claim_expects_warnings(candidate->cases[i]);
    }
    if (!candidate_has_failed(candidate)) {
        (needs_all ? judgement_verify_all : judgement_settle)(candidate->runs, candidate->run_count,
                                                              contest->options->jobs);
    }
}
