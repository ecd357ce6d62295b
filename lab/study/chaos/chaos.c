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

enum {
    EVENTS_OF_A_WAIT = 20 * 1000 * 1000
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

/* Works out who meets it. Returns false if no request can. */
static bool aim(const Plan *plan, Fault *fault)
{
    json_t *inject = json_copy(fault->inject);
    json_object_del(inject, "until");
    if (fault->scale->key) {
        json_object_set_new(inject, fault->scale->key,
                            fault->scale->severity == SEVERITY_DURATION ? json_string("1s")
                                                                        : json_integer(1));
    }
    Scenario *scenario = plan_scenario(plan, inject, plan->calm_until_ns);
    const Injection *injection = scenario->injections;
    fault->met_in = memory_allocate(scenario->service_count + 1, sizeof(bool));
    fault->is_met = memory_allocate(scenario->kind_count, sizeof(bool));
    fault->victim = injection->kind ? plan->scenario->kinds[injection->kind->index] : NULL;
    bool is_needed = false;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        fault->is_met[i] = scenario->kinds[i]->objective &&
                           fault_is_met(scenario, injection, scenario->kinds[i], fault->met_in);
        is_needed |= fault->is_met[i];
    }
    scenario_destroy(scenario);
    json_decref(inject);
    return is_needed;
}

static void fault_finish(const Plan *plan, Fault *fault)
{
    for (size_t i = 0; fault->impacts && i < fault->scale->count * plan->seeds; i++) {
        free(fault->impacts[i].losses);
    }
    free(fault->impacts);
    free(fault->is_met);
    free(fault->met_in);
    json_decref(fault->fix);
    scenario_destroy((Scenario *)fault->shown.identity.scenario);
    run_finish(&fault->shown);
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
        Fault fault = {name_of(offer), json_object_get(offer, "inject"),
                       severity_scale_of(name_of(offer)),
                       json_string_value(json_object_get(offer, "why_not")),
                       json_is_true(json_object_get(offer, "everyday"))};
        bool is_needed = !fault.inject || aim(&chaos->plan, &fault);
        chaos->left_out += is_needed && !is_picked[i];
        if (is_needed && is_picked[i]) {
            chaos->faults[chaos->fault_count++] = fault;
        } else {
            fault_finish(&chaos->plan, &fault);
        }
    }
    free(is_picked);
}

/* The share of the requests that meet a service whose way leads over that replica, when calm. */
static double share_of_a_replica(const Plan *plan, const ServiceSpec *service, size_t replica)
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
    json_t *history = json_object_get(
        json_object_get(json_object_get(summary, "services"), service->name), "history");
    double serving = figure_at(json_array_get(history, json_array_size(history) - 1), "2");
    return fmax(figure_at(json_array_get(replicas, replica), "offered") / requests,
                1 / fmax(1, fmin(serving, (double)service->replicas)));
}

/* Replica 0 stands for all, unless the balancer favours another. */
static void aim_at_the_busiest(const Plan *plan, Fault *fault)
{
    double most = 1.25;
    for (size_t i = 0;
         json_object_get(fault->inject, "replica") && i < plan->scenario->service_count; i++) {
        json_t *service = json_object_get(json_object_get(plan->calm->summary, "services"),
                                          plan->scenario->services[i].name);
        json_t *replicas = json_object_get(service, "replicas");
        for (size_t at = 1; fault->met_in[i] && at < json_array_size(replicas) &&
                            (int64_t)at < plan->scenario->services[i].replicas;
             at++) {
            double times = figure_at(json_array_get(replicas, at), "offered") /
                           (figure_at(replicas, "0.offered") + 30);
            if (times > most) {
                most = times;
                json_object_set_new(fault->inject, "replica", json_integer((json_int_t)at));
            }
        }
    }
}

static double tasks_struck(const Plan *plan, const Kind *kind)
{
    double sum = 0;
    for (size_t seed = 0; seed < plan->seeds; seed++) {
        json_t *window =
            json_object_get(json_object_get(plan->calm[seed].summary, "windows"), "fault");
        json_t *tasks = json_object_get(json_object_get(window, "tasks"), kind->name);
        sum += figure_at(tasks, "submitted");
    }
    return sum;
}

static void arm(const Plan *plan, Fault *fault)
{
    const Scenario *scenario = plan->scenario;
    json_t *tasks = json_object_get(plan->calm->summary, "tasks");
    if (fault->victim && figure_at(json_object_get(tasks, fault->victim->name), "submitted") == 0) {
        fault->why_not = "that task does not run while all else is well";
        return;
    }
    fault->misses_its_task = fault->victim && tasks_struck(plan, fault->victim) == 0;
    aim_at_the_busiest(plan, fault);
    fault->impacts = memory_allocate(fault->scale->count * plan->seeds, sizeof(SeedImpact));
    bool is_of_a_zone = json_object_get(fault->inject, "zone") != NULL;
    for (size_t i = 0;
         (is_of_a_zone || json_object_get(fault->inject, "replica")) && i < scenario->service_count;
         i++) {
        const ServiceSpec *service = &scenario->services[i];
        int64_t struck =
            is_of_a_zone ? (service->replicas + scenario->zones - 1) / scenario->zones : 1;
        fault->replica_share +=
            fault->met_in[i]
                ? (double)struck * share_of_a_replica(plan, service,
                                                      (size_t)json_integer_value(json_object_get(
                                                          fault->inject, "replica")))
                : 0;
    }
}

/* What lasts comes first, and the rest by what users lose. Among equals, the likelier leads. */
static int compare_faults(const void *a, const void *b)
{
    const Fault *sides[] = {a, b};
    double keys[2][5] = {{0}};
    for (size_t i = 0; i < 2; i++) {
        const Fault *fault = sides[i];
        if (!fault->why_not) {
            keys[i][0] = 1 + fault_does_harm(fault) + (fault->grading.grade == GRADE_LASTS);
            keys[i][1] = round(1000 * fault->grading.share);
            keys[i][2] = fault->is_everyday;
            keys[i][3] = fault->grading.grade;
            keys[i][4] = -(double)fault->level / (double)fault->scale->count;
        }
    }
    for (size_t i = 0; i < COUNT_OF(keys[0]); i++) {
        if (keys[0][i] != keys[1][i]) {
            return keys[0][i] > keys[1][i] ? -1 : 1;
        }
    }
    return strcmp(sides[0]->name, sides[1]->name);
}

void chaos_execute(Chaos *chaos, void (*so_far)(const Chaos *))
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
            arm(plan, fault);
        }
    }
    chaos_try_faults(chaos, true);
    qsort(chaos->faults, chaos->fault_count, sizeof(Fault), compare_faults);
    if (chaos->events > EVENTS_OF_A_WAIT) {
        so_far(chaos);
    }
    chaos_try_faults(chaos, false);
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
            fails |= fault->grading.grade >= chaos->fail_on || run_shows_fault(&fault->shown);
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
        fault_finish(&chaos->plan, fault);
    }
    free(chaos->faults);
    free(chaos->folder);
    json_decref(chaos->offered);
    json_decref(chaos->cases);

    sheets_finish(&chaos->sheets);
    plan_finish(&chaos->plan);
}
