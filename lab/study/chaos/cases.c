/* The worst faults as the cases of a scenario, which `why`, `check` and `tune` can take on. */
#include "study/chaos/chaos.h"

#include "evidence/capture.h"
#include "study/judge/late_recovery.h"
#include "study/scenario_file.h"
#include "study/why/why.h"
#include "study/written.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_CASE_NAME = 60,
    FEWEST_CHANGES = 12,
    EVENTS_FOR_A_FIX = 15 * 1000 * 1000,
};

static const Effort EFFORT_FOR_A_FIX = {.first = 30, .settings = 2, .capacity = 1};
static const double ONE_POINT = 0.01;

static void expect(json_t *block, const char *scope, const Kind *kind, const char *figure,
                   json_t *wanted)
{
    char *path = memory_format("%s.%s.%s", scope, kind->name, figure);
    if (json_object_get(block, path)) {
        json_decref(wanted);
    } else {
        json_object_set_new(block, path, wanted);
    }
    free(path);
}

/* A share of good requests that is so much below the usual, and chance. */
static json_t *at_least(KindReading usual, double loss)
{
    double bad = reading_bad(usual) / usual.requests;
    double share = 1 - loss - bad - 3 * sqrt((bad + 1 / usual.requests) / usual.requests);
    return json_pack("{s:o}", "min", number_json((Wide)fmax(0, floor(share * 1000)) * 1000000));
}

/* A fix must not buy its safety with the calm times. It has the file's own load and goals. */
static json_t *calm_case(const Plan *plan)
{
    json_t *block = json_deep_copy(plan->goals);
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        KindReading usual = twin_reading(plan->twins, kind, 0, plan->own_until_ns);
        if (usual.requests > 0) {
            expect(block, "requests", kind, "down_ns", json_string("0s"));
            expect(block, "requests", kind, "good_share", at_least(usual, ONE_POINT));
        }
    }
    return json_pack("{s:o}", "expect", block);
}

/* The greatest share that a kind which does not meet the fault loses. */
static double spread_at(const Plan *plan, const Fault *fault, size_t level)
{
    double share = 0;
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        Loss loss = fault_loss(plan, fault, level, plan->scenario->kinds[i]);
        share = fmax(share, fault->is_met[i] ? 0 : loss.lost / loss.requests);
    }
    return share;
}

/* Where a fault only just spreads, those that meet it lose little, and any fix that sheds them
 * would look worse. So a fix is tried where the others first lose half, or failing that most. */
static size_t plain_level(const Plan *plan, const Fault *fault)
{
    size_t best = fault->level;
    for (size_t level = best + 1;
         fault->grading.grade == GRADE_SPREADS && level < fault->scale->count; level++) {
        double so_far = spread_at(plan, fault, best);
        if (so_far < 0.5 && spread_at(plan, fault, level) > so_far) {
            best = level;
        }
    }
    return best;
}

static json_t *fault_goals(const Plan *plan, const Fault *fault, const Grading *grading)
{
    int64_t length_ns = grading->worst->fault_end_ns - plan->start_ns;
    /* The recovery from a deploy counts from its start. */
    int64_t most_ns = larger(plan->for_ns, length_ns) +
                      (json_object_get(fault->inject, "deploy") ? length_ns : 0);
    double fair =
        fault->replica_share > 0
            ? fault_fair_share(fault, grading->met / (double)larger(1, (int64_t)grading->seeds))
            : 1;
    json_t *block = json_object();
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        KindReading usual = plan_usual(plan, kind);
        if (usual.requests < 1) {
            continue;
        }
        if (!fault->is_met[i]) {
            expect(block, "requests", kind, "down_ns", json_string("0s"));
        } else if (json_object_get(plan->fed, kind->name)) {
            expect(block, "requests", kind, "recovery_ns",
                   json_pack("{s:o}", "max", duration_json(most_ns)));
        }
        if (usual.requests >= 10 && (!fault->is_met[i] || fair < 1)) {
            expect(block, "windows.fault.requests", kind, "good_share",
                   at_least(usual, fault->is_met[i] ? fair : plan->allowed[i]));
        }
    }
    if (grading->worst->is_worsening && grading->worst->course < COURSE_RECURS) {
        json_object_set_new(block, "backlog_growth", json_integer(0));
    }
    return block;
}

/* `watched_ns` is how long the load goes on after the fault. */
static json_t *fault_case(const Plan *plan, const Fault *fault, size_t level, int64_t watched_ns)
{
    Grading grading = fault_grading(plan, fault, level, 0, plan->seeds);
    int64_t until_ns =
        plan->keeps_load_up
            ? larger(grading.worst->fault_end_ns, plan->start_ns + plan->for_ns) + watched_ns
            : plan->calm_until_ns;
    json_t *inject = fault_inject(plan, fault, level);
    json_t *service = json_object_get(json_object_get(plan->scenario->json, "services"),
                                      json_string_value(json_object_get(inject, "crash")));
    if (fault_is_of_a_lone_pod(fault) && !json_is_object(json_object_get(service, "autoscale"))) {
        json_object_set_new(inject, "replica", json_integer(0)); /* so that a second would help */
    }
    json_t *one = json_pack(
        "{s:o, s:o, s:o}", "about",
        json_sprintf("Chaos graded the fault \"%s\" as \"%s\", at the settings of that time.",
                     fault->name, GRADE_NAMES[grading.grade]),
        "set", plan_settings(plan, inject, until_ns), "expect", fault_goals(plan, fault, &grading));
    json_decref(inject);
    return one;
}

/* Adds a case under the fault's name, and returns that name as the cases hold it. */
static const char *add_case(json_t *cases, const char *fault_name, json_t *one)
{
    char name[LONGEST_CASE_NAME + 2] = "";
    snprintf(name, LONGEST_CASE_NAME, "%s", fault_name);
    for (char *space; (space = strchr(name, ' '));) {
        *space = '-';
    }
    if (json_object_get(cases, name)) {
        name[strlen(name)] = (char)('0' + json_object_size(cases));
    }
    json_object_set_new(cases, name, one);
    return json_object_iter_key(json_object_iter_at(cases, name));
}

static void drop_unused_params(json_t *document)
{
    for (size_t dropped = 1; dropped > 0;) {
        json_t *unused = document_unused_params(document);
        const char *name;
        json_t *value;
        json_object_foreach (unused, name, value) {
            json_object_del(json_object_get(document, "params"), name);
        }
        dropped = json_object_size(unused);
        json_decref(unused);
    }
}

/* With `is_to_fix`, each fault is as harsh as a fix should be tried on; otherwise as it was graded.
 */
static json_t *document_of(Chaos *chaos, bool is_to_fix)
{
    const Plan *plan = &chaos->plan;
    json_t *document = json_deep_copy(plan->document);
    json_t *cases = json_pack("{s:o}", "calm", calm_case(plan));
    json_object_set_new(document, "cases", cases);
    for (Fault *fault = chaos->faults; fault < chaos->faults + chaos->shown_count; fault++) {
        int64_t watched_ns =
            2 * larger(plan->for_ns, fault->grading.worst->fault_end_ns - plan->start_ns);
        const char *name =
            add_case(cases, fault->name,
                     fault_case(plan, fault, is_to_fix ? plain_level(plan, fault) : fault->level,
                                watched_ns));
        if (!is_to_fix) {
            fault->shown.identity =
                (RunIdentity){NULL, name, plan->calm[fault->grading.worst_seed].identity.seed};
        }
    }
    drop_unused_params(document);
    written_stamp(
        document,
        "The worst faults that evlab chaos found. Each case expects its fault to be contained: the requests that need the broken part may fail, and must come back.");
    return document;
}

void chaos_write_cases(Chaos *chaos)
{
    while (chaos->shown_count < MOST_FAULTS_SHOWN && chaos->shown_count < chaos->fault_count &&
           fault_does_harm(&chaos->faults[chaos->shown_count])) {
        chaos->shown_count++;
    }
    if (chaos->options->output) {
        json_t *document = document_of(chaos, true);
        written_save(document, chaos->options->output);
        json_decref(document);
    }
    chaos->cases = document_of(chaos, false);
    if (chaos->shown_count > 0) {
        output_make_folder(option_out(chaos->options));
        written_save(chaos->cases, chaos->path);
    }
}

static void seek_fix(const Chaos *chaos, Fault *fault)
{
    const Plan *plan = &chaos->plan;
    json_t *one = fault_case(plan, fault, plain_level(plan, fault), plan->for_ns / 2);
    json_object_update_new(one, calm_case(plan));
    json_t *document = json_deep_copy(plan->document);
    json_object_set_new(document, "cases", json_pack("{s:o}", "fault", one));
    Options options = *chaos->options;
    options.seeds = 1;
    options.seed = fault->shown.identity.seed;
    options.has_seed = true;
    Why why;
    why_init(&why, &options, options.paths[0], document, json_pack("[s]", "fault"));
    why_find_harm(&why);
    if (!why.is_stopped && why.worst->is_harmed) {
        Effort effort = EFFORT_FOR_A_FIX;
        int64_t events = why.worst->faulty.readings[0]->run.events + 1;
        effort.first = (size_t)smaller((int64_t)effort.first,
                                       larger(FEWEST_CHANGES, EVENTS_FOR_A_FIX / events));
        why_search(&why, effort);
    }
    const Change *best = why_best_of(&why, CHANGE_SETTING);
    if (!best) {
        best = why_best(&why);
    }
    fault->fixes_tried = why.tried;
    if (best) {
        char *calm = why_calm_text(&why, best);
        fault->fix = json_pack("{s:s, s:s, s:s, s:s, s:f, s:o}", "when_calm", calm, "sort",
                               change_sort(best) == CHANGE_SETTING ? "setting" : "capacity",
                               "words", change_text(best, "words"), "severity",
                               fault_severity_text(plan, fault, plain_level(plan, fault)).text,
                               "saves", round(1000 * (1 - best->lost / why.lost)) / 1000, "edits",
                               why_edits(&why, best));
        free(calm);
    }
    why_finish(&why);
}

void chaos_seek_fix(Chaos *chaos)
{
    for (size_t i = 0; i < chaos->shown_count && !chaos->faults[i].grading.worst->is_damaged &&
                       (i == 0 || !chaos->faults[i - 1].fix);
         i++) {
        seek_fix(chaos, &chaos->faults[i]);
    }
}

void chaos_verify_worst(Chaos *chaos)
{
    if (chaos->options->no_verify) {
        return;
    }
    scenario_file_take_folders(chaos->options, ".chaos");
    capture_remove_seeds(chaos->folder, "calm");
    if (chaos->shown_count == 0) {
        return;
    }
    Run *run = &chaos->faults->shown;
    RunIdentity *identity = &run->identity;
    identity->scenario = scenario_load_case(chaos->cases, identity->case_name, NULL, &(Problem){0});
    INVARIANT(identity->scenario);
    run->folder = capture_seed_name(identity->case_name, identity->seed);
    capture_remove_seeds(chaos->folder, identity->case_name);
    runs_execute(run, 1, (Batch){1});
    runs_keep_and_verify(&run, 1, chaos->folder, 1);
    if (chaos->faults->grading.grade != GRADE_LASTS) {
        run_keep_proven_warnings(run);
    }
}
