#include "study/scenario_file.h"

#include "evidence/summary.h"
#include "policies/language.h"
#include "support/fatal.h"
#include "support/text.h"
#include "support/turns.h"

#include <stdlib.h>
#include <string.h>

Scenario *scenario_load(json_t *resolved, Problem *problem)
{
    Scenario *scenario = scenario_create(resolved, language_get(), problem);
    if (!scenario) {
        return NULL;
    }
    json_t *outline = summary_outline(scenario);
    bool sound = scenario_check_expectations(scenario, outline, problem);
    json_decref(outline);
    if (!sound) {
        scenario_destroy(scenario);
        return NULL;
    }
    return scenario;
}

Scenario *scenario_load_case(json_t *document, const char *case_name, json_t *overrides,
                             Problem *problem)
{
    json_t *resolved = document_resolve(document, case_name, overrides, problem);
    Scenario *scenario = resolved ? scenario_load(resolved, problem) : NULL;
    json_decref(resolved);
    if (scenario) {
        scenario->params = document_case_params(document, case_name, overrides);
    }
    return scenario;
}

json_t *scenario_file_with_settings(const Options *options, json_t **as_written)
{
    Problem problem;
    json_t *document = document_load(options->paths[0], &problem);
    json_t *resolved =
        document ? document_resolve(document, options->case_name ? options->case_name : "default",
                                    options->settings, &problem)
                 : NULL;
    if (!resolved) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    json_decref(resolved);
    if (as_written) {
        *as_written = json_deep_copy(document);
    }
    json_t *settings = json_deep_copy(options->settings);
    json_object_update(json_object_get(document, "params"), settings);
    const char *name;
    json_t *one;
    json_object_foreach (json_object_get(document, "cases"), name, one) {
        json_object_update_existing(json_object_get(one, "set"), settings);
    }
    json_decref(settings);
    return document;
}

const char *scenario_file_case_name(const ScenarioFile *input, size_t index)
{
    return json_string_value(json_array_get(input->case_names, index));
}

static bool suits_the_real_clock(const char *path, const Scenario *scenario)
{
    for (size_t i = 0; i < scenario->service_count; i++) {
        if (scenario->services[i].scales && !scenario->services[i].scales_on) {
            text_complain(
                "%s: %s.autoscale: scaling on CPU needs the virtual clock; on the real one, scale on a pool with \"of\"",
                path, scenario->services[i].path);
            return false;
        }
    }
    return true;
}

static void keep_what_it_has(ScenarioFile *input, json_t *settings)
{
    const char *name = scenario_file_case_name(input, 0);
    if (strcmp(name, "default") != 0 &&
        !json_object_get(json_object_get(input->document, "cases"), name)) {
        json_array_clear(input->case_names);
    }
    json_t *unused;
    void *next;
    json_object_foreach_safe (settings, next, name, unused) {
        if (!json_object_get(json_object_get(input->document, "params"), name)) {
            json_object_del(settings, name);
        }
    }
}

static void complain(const char *path, const Problem *problem, const char *case_name)
{
    char *text = document_complaint(path, problem->message);
    text_complain(case_name ? "%s (in case %s)" : "%s", text, case_name);
    free(text);
}

bool scenario_file_init(ScenarioFile *input, const char *path, const Options *options)
{
    Problem problem;
    *input = (ScenarioFile){.path = path, .document = document_load(path, &problem)};
    if (!input->document) {
        complain(path, &problem, NULL);
        return false;
    }
    input->case_names = options->case_name
                            ? json_pack("[o]", json_string_nocheck(options->case_name))
                            : document_case_names(input->document);
    json_t *settings = input->settings = json_copy(options->settings);
    if (options->is_lenient) {
        keep_what_it_has(input, settings);
    }
    input->case_count = json_array_size(input->case_names);
    input->cases = memory_allocate(input->case_count, sizeof(Scenario *));
    for (size_t i = 0; i < input->case_count; i++) {
        const char *name = scenario_file_case_name(input, i);
        input->cases[i] = scenario_load_case(input->document, name, settings, &problem);
        if (!input->cases[i]) {
            /* What is wrong in the first case is most likely wrong in all of them. */
            complain(path, &problem, i ? name : NULL);
            return false;
        }
        if (options->real_clock && !suits_the_real_clock(path, input->cases[i])) {
            return false;
        }
    }
    return true;
}

void scenario_file_finish(ScenarioFile *input)
{
    for (size_t i = 0; i < input->case_count; i++) {
        scenario_destroy(input->cases[i]);
    }
    free(input->cases);
    json_decref(input->case_names);
    json_decref(input->settings);
    json_decref(input->document);
}

static void print_warning(const ScenarioFile *input, const char *warning, json_t *cases)
{
    text_put_safely(document_holder(input->path, warning), stderr);
    fprintf(stderr, ": warning: %s", warning);
    size_t count = json_array_size(cases);
    for (size_t i = 0; count < input->case_count && i < count; i++) {
        fprintf(stderr, "%s%s%s", i ? ", " : " (in ", json_string_value(json_array_get(cases, i)),
                i + 1 == count ? ")" : "");
    }
    fputc('\n', stderr);
}

size_t scenario_file_warn(const ScenarioFile *input, bool real_clock)
{
    json_t *cases_by_warning = json_object();
    const char *warning;
    json_t *value;
    for (size_t i = 0; i < input->case_count; i++) {
        json_t *warnings = scenario_advise(input->cases[i]);
        document_advise(input->document, warnings);
        if (real_clock && cores_are_limited(&input->cases[i]->cores)) {
            json_object_set_new(warnings,
                                "cores: ignored on the real clock, which uses the machine's own",
                                json_null());
        }
        json_object_foreach (warnings, warning, value) {
            if (!json_object_get(cases_by_warning, warning)) {
                json_object_set_new(cases_by_warning, warning, json_array());
            }
            json_array_append(json_object_get(cases_by_warning, warning),
                              json_array_get(input->case_names, i));
        }
        json_decref(warnings);
    }
    json_object_foreach (cases_by_warning, warning, value) {
        print_warning(input, warning, value);
    }
    size_t count = json_object_size(cases_by_warning);
    json_decref(cases_by_warning);
    return count;
}

char *scenario_file_folder(const char *out, const char *path, const char *suffix)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    name += strspn(name, "."); /* the oracle passes over hidden folders */
    const char *dot = strrchr(name, '.');
    return memory_format("%s/%.*s%s", out ? out : "evlab-out",
                         (int)(dot ? (size_t)(dot - name) : strlen(name)), name, suffix);
}

void scenario_file_take_folders(const Options *options, const char *suffix)
{
    static bool has_them;
    if (options->no_verify || has_them) {
        return;
    }
    has_them = true;
    json_t *names = json_array();
    for (size_t i = 0; i < options->path_count; i++) {
        char *folder = scenario_file_folder("", options->paths[i], suffix);
        json_array_append_new(names, json_string_nocheck(folder + 1));
        free(folder);
    }
    turn_take(option_out(options), names);
}
