/* `compare` is `fit` with nothing to move. */
#include "study/fit/fit.h"

#include "cli/command.h"
#include "study/companion.h"
#include "study/page.h"
#include "study/scenario_file.h"
#include "study/written.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEEDS_OF_A_FIT = 1000
};

/* Returns where the text goes. */
static FILE *check_options(const Options *options)
{
    if (options->seeds > MOST_SEEDS_OF_A_FIT) {
        fatal("--seeds: more than the limit of 1,000");
    }
    Output outputs[] = {written_output(options->output), {options->html, SORT_HTML}};
    for (size_t i = 0; i < options->passed_count; i++) {
        json_decref(option_string(options->passed[i]));
        output_check(outputs, COUNT_OF(outputs),
                     (char *const[]){strchr(options->passed[i], '=') + 1}, 1);
    }
    option_check_paths(options);
    FILE *text = option_check_outputs(options, outputs, 1);
    companion_check("evlab-import");
    page_check(options->html);
    return text;
}

static void print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(json);
}

static int run_compare(const Options *options)
{
    FILE *text = check_options(options);
    Fit fit;
    fit_init(&fit, options, "compare", scenario_file_with_settings(options, NULL));
    trials_run(&fit, &fit.before, 1);
    terminal_put_lines(text, "", compare_answer_lines(&fit));
    terminal_put_table(text, fit_figure_table(&fit, &fit.before, NULL), 1);
    fputc('\n', text);
    terminal_put_lines(text, "", fit_note_lines(&fit, &fit.before));
    if (options->json) {
        print_json(trial_json(&fit, &fit.before));
    }
    if (options->html) {
        fit_write_html(&fit, compare_answer_lines(&fit), &fit.before, NULL);
    }
    int code = trial_is_within(&fit, &fit.before, TOLERANCE_TO_AGREE) ? 0
               : fit.before.is_stopped                                ? EXIT_UNKNOWN
                                                                      : EXIT_UNHEALTHY;
    fit_finish(&fit);
    return code;
}

/* The caveats of the fitted model. One that is null no longer holds. */
static json_t *caveats_after(const Fit *fit)
{
    json_t *caveats = json_object();
    json_object_update(caveats, json_object_get(fit->document, "caveats"));
    if (fit_shows_a_limit(fit, &fit->after) && json_object_get(caveats, "capacity")) {
        json_object_set_new(caveats, "capacity", json_null());
    } else if (json_object_get(caveats, "capacity")) {
        json_object_set_new(
            caveats, "capacity",
            json_string(
                "Its capacity is only an upper bound: nothing filled in what it was fitted to. Fit it to a test with more load."));
    }
    json_t *mismatches = mismatches_of(fit, &fit->after, TOLERANCE_TO_AGREE);
    if (json_array_size(mismatches) > 0) {
        json_object_set_new(caveats, "fit",
                            json_sprintf("It only comes near what it was fitted to: %s.",
                                         json_string_value(json_array_get(mismatches, 0))));
    } else if (json_object_get(caveats, "fit")) {
        json_object_set_new(caveats, "fit", json_null());
    }
    /* The import judged the model before its params moved, and the fit has judged it since. */
    if (json_object_get(caveats, "traces")) {
        json_object_set_new(caveats, "traces", json_null());
    }
    json_decref(mismatches);
    return caveats;
}

static void write_fitted(const Fit *fit, json_t *as_written, FILE *text)
{
    json_t *changed = json_deep_copy(fit->document);
    json_t *settings = trial_settings(fit, &fit->after);
    json_t *one = json_object_get(json_object_get(changed, "cases"), fit->case_name);
    json_object_update_existing(json_object_get(one, "set"), settings);
    for (size_t i = 0; i < fit->param_count; i++) {
        const char *name = fit->params[i].name;
        if (!json_object_get(json_object_get(one, "set"), name)) {
            json_object_set(json_object_get(changed, "params"), name,
                            json_object_get(settings, name));
        }
    }
    json_t *caveats = caveats_after(fit);
    if (json_object_size(caveats) > 0) {
        json_object_set(changed, "caveats", caveats);
    }
    written_save_patch(fit->options->paths[0], as_written, changed,
                       "The params that evlab fit found.", fit->options->output);
    fputs("Wrote", text);
    terminal_put_argument(text, fit->options->output);
    fputs(", with those params and the model's own load.\n", text);
    json_decref(caveats);
    json_decref(settings);
    json_decref(changed);
}

static json_t *fit_json(const Fit *fit, bool fits)
{
    json_t *ranges = json_object();
    json_t *loose = json_array();
    for (const FreeParam *param = fit->params; fits && param < fit->params + fit->param_count;
         param++) {
        json_object_set_new(
            ranges, param->name,
            json_pack("[oo]", param_value(param, param->low), param_value(param, param->high)));
        if (param_is_loose(param)) {
            json_array_append_new(loose, json_string(param->name));
        }
    }
    json_t *json = trial_json(fit, &fit->after);
    json_object_update_new(json, json_pack("{s:o?, s:o, s:o, s:O, s:b}", "settings",
                                           fits ? trial_settings(fit, &fit->after) : NULL, "ranges",
                                           ranges, "not_pinned", loose, "alike", fit->alike,
                                           "shows_a_limit", fit_shows_a_limit(fit, &fit->after)));
    return json;
}

static int run_fit(const Options *options)
{
    FILE *text = check_options(options);
    json_t *as_written;
    Fit fit;
    fit_init(&fit, options, "fit", scenario_file_with_settings(options, &as_written));
    fit_choose_params(&fit);
    trials_run(&fit, &fit.before, 1);
    fit_search(&fit);
    bool fits = trial_is_within(&fit, &fit.after, TOLERANCE_TO_FIT);
    if (fits) {
        fit_find_ranges(&fit);
    }
    terminal_put_lines(text, "", fit_answer_lines(&fit));
    if (fits) {
        terminal_put_table(text, fit_param_table(&fit), 1);
    }
    terminal_put_table(text, fit_figure_table(&fit, &fit.before, &fit.after), 1);
    fputc('\n', text);
    terminal_put_lines(text, "", fit_note_lines(&fit, &fit.after));
    if (fits && options->output) {
        write_fitted(&fit, as_written, text);
    }
    if (options->json) {
        print_json(fit_json(&fit, fits));
    }
    if (options->html) {
        fit_write_html(&fit, fit_answer_lines(&fit), &fit.before, &fit.after);
    }
    int code = fits ? 0 : fit.after.is_stopped ? EXIT_UNKNOWN : EXIT_UNHEALTHY;
    fit_finish(&fit);
    json_decref(as_written);
    return code;
}

#define SHARED_HELP                                                                                 \
    "  --measured FILE     an access log with statuses and durations, k6's CSV or JSON, a CSV of\n" \
    "                      time, path, status and duration, or Prometheus' answer to a range\n"     \
    "                      query of a duration histogram; may be repeated\n"                        \
    "  --route ROUTE=KIND  the kind of a route that is not matched by its name\n"                   \
    "  --case NAME         this case of the scenario\n"                                             \
    "  --set NAME=VALUE    override a parameter\n"                                                  \
    "  --seeds N           how many seeds (10)\n"                                                   \
    "  --seed N            the first of them, in place of the scenario's\n"                         \
    "  --jobs N            runs at once (all cores)\n"                                              \
    "  --json              print the answer as one object\n"                                        \
    "  --html FILE         write a page that lays the real run over the modelled one\n"

const Command COMPARE_COMMAND = {
    .name = "compare",
    .options = "measured route case set seed seeds jobs json html ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 10,
    .run = run_compare,
    .help =
        "usage: evlab compare SCENARIO --measured FILE [OPTION]...\n"
        "\n"
        "Runs the model on the arrivals of a load test or an incident, and says where it parts\n"
        "from what really happened. Exits with 3 if that is by more than its seeds and 15%.\n"
        "\n" SHARED_HELP "\n"
        "example:\n"
        "  evlab compare service.json --measured access.log\n",
};

const Command FIT_COMMAND = {
    .name = "fit",
    .options = "measured route vary output case set seed seeds jobs json html ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 10,
    .run = run_fit,
    .help =
        "usage: evlab fit SCENARIO --measured FILE... [OPTION]...\n"
        "\n"
        "Moves the fewest params that bring the model to what really happened, and says how well\n"
        "the data pins each down. Exits with 3, and writes nothing, if nothing fits.\n"
        "\n"
        "  --vary NAME=VALUES  a param that may move, over A..B[:STEP] or X,Y,Z (each service's cost)\n"
        "  -o, --output FILE   write a scenario that extends this one with those params\n" SHARED_HELP
        "\n"
        "example:\n"
        "  evlab fit draft.json --measured k6.csv -o service.json\n",
};
