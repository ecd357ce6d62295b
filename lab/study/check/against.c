/* Setting an older file beside this one, case by case. */
#include "study/check/check.h"

#include "evidence/summary.h"
#include "study/judge/experiment.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The old file, and its own view of the command line. */
typedef struct {
    Check check;
    Options options;
} Old;

static size_t case_named(const Check *check, const char *name)
{
    for (size_t i = 0; i < check->input.case_count; i++) {
        if (strcmp(scenario_file_case_name(&check->input, i), name) == 0) {
            return i;
        }
    }
    return SIZE_MAX;
}

/* The old scenario under the new one's objectives, windows and goals, as far as it has their parts.
 */
static Scenario *judged_alike(const Scenario *old, const Scenario *new)
{
    json_t *json = json_copy(old->json);
    json_t *objectives = json_object();
    for (size_t i = 0; i < old->kind_count; i++) {
        const char *name = old->kinds[i]->name;
        json_t *objective = json_object_get(json_object_get(new->json, "objectives"), name);
        if (old->kinds[i]->objective && objective) {
            json_object_set(objectives, name, objective);
        }
    }
    json_object_set_new(json, "objectives", objectives);
    json_object_del(json, "windows");
    json_object_del(json, "expect");
    json_object_del(json, "expect_real");
    if (json_object_get(new->json, "windows")) {
        json_object_set(json, "windows", json_object_get(new->json, "windows"));
    }
    Problem problem;
    Scenario *scenario = scenario_load(json, &problem);
    if (!scenario) {
        fatal("the old file cannot be judged as the new one is: %s", problem.message);
    }
    json_t *outline = summary_outline(scenario);
    json_t *goals = json_object();
    const char *path;
    json_t *goal;
    json_object_foreach (claim_goals(new), path, goal) {
        if (json_is_array(goal) || outline_find(outline, path, &problem)) {
            json_object_set(goals, path, goal);
        }
    }
    json_object_set_new(json, "expect", goals);
    scenario->params = json_incref(old->params);
    json_decref(outline);
    json_decref(json);
    return scenario;
}

bool against_init(Check *check)
{
    Old *old = memory_allocate(1, sizeof *old);
    check->old = &old->check;
    Options *options = &old->options;
    *options = *check->options;
    options->seed = check->runs[0].identity.seed;
    options->has_seed = options->is_lenient = true;

    if (!check_init(&old->check, options->against, options,
                    memory_format("%s-old", check->folder))) {
        return false;
    }
    ScenarioFile *input = &old->check.input;
    for (size_t i = 0; i < input->case_count; i++) {
        size_t index = case_named(check, scenario_file_case_name(input, i));
        if (index != SIZE_MAX) {
            Scenario *alike = judged_alike(input->cases[i], check->input.cases[index]);
            scenario_destroy(input->cases[i]);
            input->cases[i] = alike;
            for (size_t seed = 0; seed < check->seeds; seed++) {
                check_case_runs(check->old, i)[seed].identity.scenario = alike;
            }
        }
    }
    return true;
}

void against_finish(Check *check)
{
    for (size_t i = 0; i < check->input.case_count; i++) {
        if (against_change(check, i)) {
            regression_finish(&check->changes[i]);
        }
    }
    free(check->changes);
    if (check->old) {
        check_finish(check->old);
        free(check->old);
    }
}

const Regression *against_change(const Check *check, size_t index)
{
    return check->changes && check->changes[index].old.runs ? &check->changes[index] : NULL;
}

static bool was_stopped(const Run *run)
{
    return run->status == STATUS_WATCHDOG;
}

static void pair_cases(Check *check)
{
    size_t cases = check->input.case_count;
    check->changes = memory_allocate(cases, sizeof(Regression));
    size_t figures = 0;
    for (size_t i = 0; i < cases; i++) {
        figures += regression_figure_count(check->input.cases[i]);
    }
    for (size_t i = 0; i < cases; i++) {
        size_t index = case_named(check->old, scenario_file_case_name(&check->input, i));
        Run *old = index == SIZE_MAX ? NULL : check_case_runs(check->old, index);
        Run *new = check_case_runs(check, i);
        if (old && !runs_find(old, check->seeds, was_stopped) &&
            !runs_find(new, check->seeds, was_stopped)) {
            check->changes[i] = (Regression){check->options, {old}, {new}, figures};
        }
    }
}

void against_judge(Check *check)
{
    if (!check->changes) {
        pair_cases(check);
    }
    for (size_t i = 0; i < check->input.case_count; i++) {
        if (against_change(check, i)) {
            regression_judge(&check->changes[i]);
        }
    }
}

json_t *against_dropped_cases(const Check *check)
{
    json_t *lines = json_array();
    for (size_t i = 0; check->old && i < check->old->input.case_count; i++) {
        const char *name = scenario_file_case_name(&check->old->input, i);
        if (case_named(check, name) == SIZE_MAX) {
            json_array_append_new(lines,
                                  json_sprintf("%s: DROPPED, so nothing checks it any more", name));
        }
    }
    return lines;
}

static bool is_compared(const Regression *change, const Kind *kind)
{
    for (size_t i = 0; change && i < change->measure_count; i++) {
        const Measure *measure = &change->measures[i];
        if (measure->kind && (!kind || measure->kind == kind) && !isnan(measure->before) &&
            !isnan(measure->after)) {
            return true;
        }
    }
    return false;
}

static const Kind *first_unjudged(const Check *check, size_t index)
{
    const Scenario *scenario = check->input.cases[index];
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        if (check_spread(check, index, kind->name, "good_share", false).least < 1 &&
            !is_compared(against_change(check, index), kind) && !claim_has_a_goal(scenario, kind)) {
            return kind;
        }
    }
    return NULL;
}

static bool is_invalid(const Run *run)
{
    return run->verdict == VERDICT_INVALID;
}

static bool is_undecided(const Run *run)
{
    return run->claim.undecided || run->verdict == VERDICT_UNKNOWN;
}

static int exit_code_of(const Check *check, const Regression *change, CaseResult *result)
{
    const Run *invalid = runs_find(change->new.runs, check->seeds, is_invalid);
    if (!invalid) {
        invalid = runs_find(change->old.runs, check->seeds, is_invalid);
    }
    if (invalid) {
        result->telling = invalid;
        return EXIT_DIFFERS;
    }
    if (regression_shift(change) == SHIFT_WORSE) {
        return EXIT_UNHEALTHY;
    }
    result->telling = runs_find(change->new.runs, check->seeds, is_undecided);
    bool is_open = result->telling != NULL;
    for (const Measure *measure = change->measures;
         measure < change->measures + change->measure_count; measure++) {
        is_open |= measure->shift == SHIFT_UNCLEAR && measure->rose_in_every_seed;
    }
    bool has_requests =
        json_object_size(json_object_get(change->old.runs->summary, "requests")) > 0;
    return is_open || (has_requests && !is_compared(change, NULL)) ? EXIT_UNKNOWN : 0;
}

void against_conclude(const Check *check, size_t index, CaseResult *result)
{
    const Regression *change = result->change = against_change(check, index);
    if (change) {
        result->telling = NULL;
        result->exit_code = exit_code_of(check, change, result);
        result->is_the_same_model = against_is_the_same_model(change);
        result->has_other_faults = against_has_other_faults(change);
        json_t *both = against_missed_in_both(change);
        result->missed_in_both = json_array_size(both);
        json_decref(both);
    }
    if (result->exit_code == 0) {
        result->unjudged = first_unjudged(check, index);
        result->exit_code = result->unjudged ? EXIT_UNKNOWN : 0;
    }
}
