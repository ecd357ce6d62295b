/* A study of faults from beginning to end: which there are, and in what order they are told. */
#include "study/chaos/chaos.h"

#include "evidence/summary.h"
#include "scenario/faults.h"
#include "study/figure.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const Ladder LADDERS[] = {
    {"slow",
     13,
     {2000, 3000, 4000, 5000, 7000, 10000, 15000, 20000, 30000, 40000, 50000, 70000, 100000}},
    {"fail", 10, {50, 100, 150, 200, 300, 400, 500, 600, 800, 1000}},
    {"load", 10, {1200, 1400, 1600, 1800, 2000, 2200, 2400, 2600, 2800, 3000}},
    {NULL, 1},
};

static bool has_words(const char *name, const char *words)
{
    words += strspn(words, " ");
    for (const char *at = name; *words && (at = strstr(at, words)); at++) {
        if ((at == name || strchr(" -", at[-1])) && strchr(" -", at[strlen(words)])) {
            return true;
        }
    }
    return false;
}

static const char *name_of(json_t *offer)
{
    return json_string_value(json_object_get(offer, "name"));
}

/* Marks the faults that --only picks, each word of which must pick one. */
static bool *pick(const Chaos *chaos)
{
    size_t count = json_array_size(chaos->offered);
    bool *is_picked = memory_allocate(count, sizeof(bool));
    char *list = memory_format("%s", chaos->options->only ? chaos->options->only : "");
    for (char *rest = list; rest;) {
        const char *words = strsep(&rest, ",");
        bool picks_any = false;
        for (size_t i = 0; i < count; i++) {
            bool picks = !chaos->options->only ||
                         has_words(name_of(json_array_get(chaos->offered, i)), words);
            is_picked[i] |= picks;
            picks_any |= picks;
        }
        if (!picks_any) {
            fatal(
                "--only: no fault of this scenario has \"%s\" in its name; give a word such as load, slow, or a task's name",
                words);
        }
    }
    free(list);
    return is_picked;
}

static Grade grade_named(const char *name)
{
    for (Grade grade = GRADE_CONTAINED; grade < GRADE_COUNT; grade++) {
        if (strcmp(name, GRADE_NAMES[grade]) == 0) {
            return grade;
        }
    }
    fatal("--fail-on: expected lasts, spreads, lingers or contained, not \"%s\"", name);
}

void chaos_init(Chaos *chaos, const Options *options)
{
    *chaos = (Chaos){options, .sheets = {options},
                     .fail_on = grade_named(options->fail_on ? options->fail_on : "lasts"),
                     .folder = scenario_file_folder(options->out, options->paths[0], ".chaos")};
    plan_init(&chaos->plan, options);
    chaos->offered = faults_of(chaos->plan.scenario);
    chaos->faults = memory_allocate(json_array_size(chaos->offered), sizeof(Fault));
    bool *is_picked = pick(chaos);
    for (size_t i = 0; i < json_array_size(chaos->offered); i++) {
        json_t *offer = json_array_get(chaos->offered, i);
        Fault fault = {name_of(offer), json_object_get(offer, "inject"), LADDERS,
                       json_string_value(json_object_get(offer, "why_not"))};
        while (fault.ladder->key && !json_object_get(fault.inject, fault.ladder->key)) {
            fault.ladder++;
        }
        chaos->faults[chaos->fault_count] = fault;
        chaos->fault_count += is_picked[i];
        chaos->left_out += !is_picked[i];
    }
    free(is_picked);
}

/* The share of the requests that meet a service whose way leads over its replica 0, when calm. */
static double share_of_a_replica(const Plan *plan, const ServiceSpec *service)
{
    json_t *summary = plan->calm->summary;
    double requests = 0;
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        if (kind->objective &&
            fault_is_met(plan->scenario, &(Injection){INJECT_CRASH, .service = service}, kind,
                         NULL)) {
            requests += figure_at(json_object_get(json_object_get(summary, "requests"), kind->name),
                                  "offered");
        }
    }
    json_t *replicas = json_object_get(
        json_object_get(json_object_get(summary, "services"), service->name), "replicas");
    return fmax(figure_at(replicas, "0.offered") / requests, 1 / (double)service->replicas);
}

static void aim(const Plan *plan, Fault *fault)
{
    json_t *inject = fault_inject(plan, fault, 0);
    Scenario *scenario = plan_scenario(plan, inject, plan->calm_until_ns);
    const Injection *injection = &scenario->injections[scenario->injection_count - 1];
    bool *met_in = memory_allocate(scenario->service_count + 1, sizeof(bool));
    fault->blows = memory_allocate(fault->ladder->count * plan->seeds, sizeof(Blow));
    fault->is_met = memory_allocate(scenario->kind_count, sizeof(bool));
    for (size_t i = 0; i < scenario->kind_count; i++) {
        fault->is_met[i] = scenario->kinds[i]->objective &&
                           fault_is_met(scenario, injection, scenario->kinds[i], met_in);
    }
    for (size_t i = 0; injection->replica != ENDLESS && i < scenario->service_count; i++) {
        fault->replica_share +=
            met_in[i] ? share_of_a_replica(plan, &plan->scenario->services[i]) : 0;
    }
    free(met_in);
    scenario_destroy(scenario);
    json_decref(inject);
}

/* By grade; then the milder first, since it is the likelier; then by the harm. */
static int compare_faults(const void *a, const void *b)
{
    const Fault *sides[] = {a, b};
    double keys[2][3] = {{0}};
    for (size_t i = 0; i < 2; i++) {
        const Fault *fault = sides[i];
        if (fault->worst && !fault->why_not) {
            keys[i][0] = 1 + fault->worst->grade;
            keys[i][1] =
                fault->ladder->key ? -(double)fault->rung / (double)fault->ladder->count : -0.5;
            keys[i][2] = (double)fault->worst->down_ns;
        }
    }
    for (size_t i = 0; i < 3; i++) {
        if (keys[0][i] != keys[1][i]) {
            return keys[0][i] > keys[1][i] ? -1 : 1;
        }
    }
    return strcmp(sides[0]->name, sides[1]->name);
}

void chaos_execute(Chaos *chaos)
{
    Plan *plan = &chaos->plan;
    chaos->trouble = plan_run_calm(plan, chaos->folder);
    for (size_t i = 0; i < plan->seeds && plan->calm[i].summary; i++) {
        json_int_t until_ns = plan->calm_until_ns;
        sheets_add(&chaos->sheets,
                   json_pack("{s:s, s:n, s:n, s:I}", "fault", "calm", "severity", "grade",
                             "load_until_ns", until_ns),
                   &plan->calm[i], NULL);
    }
    if (chaos->trouble) {
        return;
    }
    for (Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->inject) {
            aim(plan, fault);
        }
    }
    chaos_try_faults(chaos);
    qsort(chaos->faults, chaos->fault_count, sizeof(Fault), compare_faults);
}

int chaos_exit_code(const Chaos *chaos)
{
    if (chaos->trouble) {
        int code = run_exit_code(chaos->trouble);
        return code == EXIT_DIFFERS || chaos->trouble->status == STATUS_WATCHDOG ? code
                                                                                 : EXIT_UNHEALTHY;
    }
    bool fails = false;
    bool has_doubt = false;
    bool has_tried = false;
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->shown.verdict == VERDICT_INVALID) {
            return EXIT_DIFFERS;
        }
        if (!fault->why_not) {
            has_tried = true;
            has_doubt |= fault->doubt != NULL;
            fails |= fault->worst->grade >= chaos->fail_on;
        }
    }
    if (fails) {
        return EXIT_UNHEALTHY;
    }
    return has_doubt || !has_tried ? EXIT_UNKNOWN : 0;
}

void chaos_finish(Chaos *chaos)
{
    for (Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        for (size_t i = 0; fault->blows && i < fault->ladder->count * chaos->plan.seeds; i++) {
            json_decref(fault->blows[i].down);
        }
        free(fault->blows);
        free(fault->is_met);
        scenario_destroy((Scenario *)fault->shown.identity.scenario);
        run_finish(&fault->shown);
    }
    free(chaos->faults);
    free(chaos->folder);
    json_decref(chaos->offered);
    json_decref(chaos->cases);
    sheets_finish(&chaos->sheets);
    plan_finish(&chaos->plan);
}
