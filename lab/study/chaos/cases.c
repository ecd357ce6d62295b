/* The worst faults as the cases of a scenario, which `check` and `tune` can take on. */
#include "study/chaos/chaos.h"

#include "evidence/capture.h"
#include "evidence/summary.h"
#include "study/figure.h"
#include "study/judge/comeback.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/hash.h"
#include "support/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_CASE_NAME = 60
};

#define AS_WRITTEN (JSON_INDENT(2) | JSON_REAL_PRECISION(15))

/* The hash tells a file that chaos may replace from one that a person has worked on. */
static json_t *about_text(json_t *document)
{
    json_t *rest = json_copy(document);
    json_object_del(rest, "about");
    char *text = json_dumps(rest, AS_WRITTEN);
    json_t *about = json_sprintf(
        "The worst faults that evlab chaos found. Each case expects its fault to be contained. (%08" PRIx32
        ")",
        (uint32_t)hash_text(text ? text : ""));
    free(text);
    json_decref(rest);
    return about;
}

bool chaos_wrote(const char *path)
{
    json_t *document = output_is_a_file(path) ? json_load_file(path, 0, NULL) : NULL;
    json_t *about = json_is_object(document) ? about_text(document) : NULL;
    bool is_so = json_equal(about, json_object_get(document, "about"));
    json_decref(about);
    json_decref(document);
    return is_so;
}

static void expect(json_t *block, const char *scope, const Kind *kind, const char *figure,
                   json_t *wanted)
{
    char *path = memory_format("%s.%s.%s", scope, kind->name, figure);
    json_object_set_new(block, path, wanted);
    free(path);
}

static json_t *at_least(double share)
{
    return json_pack("{s:o}", "min", number_json((Wide)fmax(0, floor(share * 1000)) * 1000000));
}

static double calm_offered(const Plan *plan, const char *scope, const Kind *kind)
{
    return figure_at(json_object_get(summary_find(plan->calm->summary, scope), kind->name),
                     "offered");
}

/* A fix must not buy its safety with the calm times. */
static json_t *calm_case(const Plan *plan)
{
    json_t *block = json_object();
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        double offered = calm_offered(plan, "requests", kind);
        if (offered > 0) {
            double bad = plan_calm_bad_share(plan, "requests", kind->name);
            expect(block, "requests", kind, "down_ns", json_string("0s"));
            expect(block, "requests", kind, "good_share",
                   at_least(0.99 - bad - 3 * sqrt((bad + 1 / offered) / offered)));
        }
    }
    return json_pack("{s:o}", "expect", block);
}

/* Where a fault only just spreads, those that meet it are hardly down, and any fix that sheds them
 * would look worse. So it is the first severity at which each seed spreads, with an outage as long
 * as the fault; or failing that the one with the longest. */
static size_t plain_place(const Plan *plan, const Fault *fault)
{
    INVARIANT(fault->worst);
    size_t best = (size_t)(fault->worst - fault->blows);
    int64_t longest_ns = 0;
    for (size_t rung = fault->rung; fault->worst->grade == GRADE_SPREADS &&
                                    rung < fault->ladder->count && longest_ns < plan->for_ns;
         rung++) {
        size_t place = best;
        int64_t down_ns = ENDLESS;
        for (size_t at = rung * plan->seeds; at < (rung + 1) * plan->seeds; at++) {
            const Blow *blow = &fault->blows[at];
            place = blow->until_ns ? at : place;
            down_ns = blow->until_ns
                          ? smaller(down_ns, blow->grade == GRADE_SPREADS ? blow->down_ns : 0)
                          : down_ns;
        }
        if (down_ns != ENDLESS && down_ns > longest_ns) {
            best = place;
            longest_ns = down_ns;
        }
    }
    return best;
}

static json_t *fault_case(const Plan *plan, const Fault *fault, size_t place)
{
    const Blow *blow = &fault->blows[place];
    int64_t length_ns = blow->fault_end_ns - plan->start_ns;
    /* The recovery from a deploy counts from its start. */
    int64_t most_ns =
        larger(plan->for_ns, length_ns) + (json_object_get(fault->inject, "until") ? 0 : length_ns);
    json_t *block = json_object();
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        if (!(calm_offered(plan, "requests", kind) > 0)) {
            continue;
        }
        if (!fault->is_met[i]) {
            expect(block, "requests", kind, "down_ns", json_string("0s"));
        } else if (json_object_get(plan->fed, kind->name)) {
            expect(block, "requests", kind, "recovery_ns",
                   json_pack("{s:o}", "max", duration_json(most_ns)));
        }
        if (fault->is_met[i] && blow->fair_cost > 0 && blow->fair_cost < 1 &&
            calm_offered(plan, "windows.fault.requests", kind) > 0) {
            expect(block, "windows.fault.requests", kind, "good_share",
                   at_least(1 - blow->fair_cost + 0.001));
        }
    }
    if (blow->is_worsening && blow->comeback < BACK_NOT_SEEN) {
        json_object_set_new(block, "backlog_growth", json_integer(0));
    }
    json_t *inject = fault_inject(plan, fault, place / plan->seeds);
    json_t *one = json_pack(
        "{s:o, s:o, s:o}", "about",
        json_sprintf("Chaos graded the fault \"%s\" as \"%s\", at the settings of that time.",
                     fault->name, GRADE_NAMES[blow->grade]),
        "set", plan_settings(plan, inject, blow->shown_until_ns), "expect", block);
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
        size_t place = is_to_fix ? plain_place(plan, fault) : (size_t)(fault->worst - fault->blows);
        const char *name = add_case(cases, fault->name, fault_case(plan, fault, place));
        if (!is_to_fix) {
            fault->shown.identity =
                (RunIdentity){NULL, name, plan->calm[fault->seed_index].identity.seed};
        }
    }
    drop_unused_params(document);
    json_object_set_new(document, "about", about_text(document));
    return document;
}

static void write_document(json_t *document, const char *path)
{
    FILE *file = output_open(path);
    json_dumpf(document, file, AS_WRITTEN);
    fputc('\n', file);
    output_close(file, path);
}

void chaos_show_worst(Chaos *chaos)
{
    const Options *options = chaos->options;
    Run *runs[MOST_FAULTS_SHOWN];
    for (Fault *fault = chaos->faults;
         chaos->shown_count < MOST_FAULTS_SHOWN && chaos->shown_count < chaos->fault_count &&
         fault->worst && fault->worst->grade > GRADE_CONTAINED;
         fault++) {
        runs[chaos->shown_count++] = &fault->shown;
    }
    if (options->output) {
        json_t *document = document_of(chaos, true);
        write_document(document, options->output);
        json_decref(document);
    }
    chaos->cases = document_of(chaos, false);
    if (chaos->shown_count > 0) {
        output_make_folder(option_out(options));
        write_document(chaos->cases, chaos->path);
    }
    size_t count = options->no_verify ? 0 : chaos->shown_count;
    if (!options->no_verify) {
        scenario_file_take_folders(options, ".chaos");
        capture_remove_seeds(chaos->folder, "calm");
    }
    for (size_t i = 0; i < count; i++) {
        RunIdentity *identity = &runs[i]->identity;
        identity->scenario =
            scenario_load_case(chaos->cases, identity->case_name, NULL, &(Problem){0});
        INVARIANT(identity->scenario);
        runs[i]->folder = capture_seed_name(identity->case_name, identity->seed);
        capture_remove_seeds(chaos->folder, identity->case_name);
    }
    runs_execute_each(runs, count, (Batch){options->jobs});
    runs_keep_and_verify(runs, count, chaos->folder, options->jobs);
    for (size_t i = 0; i < count; i++) {
        if (chaos->faults[i].worst->grade != GRADE_LASTS) {
            run_keep_proven_warnings(runs[i]);
        }
    }
}
