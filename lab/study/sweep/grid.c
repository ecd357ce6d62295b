#include "study/sweep/sweep.h"

#include "evidence/summary.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_KINDS_SHOWN = 2,
    MOST_EXPECTATIONS_SHOWN = 6,
};

size_t axis_position(const Axis *axis, size_t point)
{
    return point / axis->stride % json_array_size(axis->values);
}

static json_t *axis_value(const Axis *axis, size_t point)
{
    return json_array_get(axis->values, axis_position(axis, point));
}

char *axis_text(const Axis *axis, size_t point)
{
    return option_text(axis_value(axis, point));
}

static void read_axes(Sweep *sweep)
{
    const Options *options = sweep->options;
    sweep->axis_count = json_array_size(options->varied);
    sweep->axes = memory_allocate(sweep->axis_count, sizeof(Axis));
    sweep->point_count = 1;
    json_t *taken = json_copy(options->settings);
    for (size_t i = sweep->axis_count; i-- > 0;) {
        Axis *axis = &sweep->axes[i];
        *axis = axis_parse(json_string_value(json_array_get(options->varied, i)));
        if (json_object_get(taken, axis->name)) {
            fatal("--vary %s: that parameter is already varied or set", axis->name);
        }
        json_object_set_new(taken, axis->name, json_null());
        axis->stride = sweep->point_count;
        sweep->point_count *= json_array_size(axis->values);
        if (sweep->point_count > MOST_POINTS) {
            fatal("the grid has more than the limit of %d settings; take larger steps",
                  MOST_POINTS);
        }
    }
    json_decref(taken);
}

static void add_columns(json_t *columns, json_t *outline, const char *prefix)
{
    if (json_is_number(outline) || json_is_string(outline)) {
        json_object_set_new(columns, prefix + 1, json_null());
    }
    const char *key;
    json_t *value;
    json_object_foreach (outline, key, value) {
        /* Lists that may be thousands long make no columns. */
        bool is_long = json_is_array(value)
                           ? strcmp(key, "sources") != 0
                           : strcmp(key, "slots") == 0 && json_object_get(value, "ns");
        if (!is_long) {
            char *path = memory_format("%s.%s", prefix, key);
            add_columns(columns, value, path);
            free(path);
        }
    }
    for (size_t i = 0; i < json_array_size(outline); i++) {
        char *path = memory_format("%s.%zu", prefix, i);
        add_columns(columns, json_array_get(outline, i), path);
        free(path);
    }
}

/* Adds the figures of --show, with their stars written out. */
static void show_what_is_asked(Sweep *sweep)
{
    json_t *outline = summary_outline(sweep->points[0]);
    for (size_t i = 0; i < json_array_size(sweep->options->shown); i++) {
        const char *pattern = json_string_value(json_array_get(sweep->options->shown, i));
        json_t *paths =
            strchr(pattern, '*') ? outline_matches(outline, pattern) : json_pack("[s]", pattern);
        if (json_array_size(paths) == 0) {
            fatal("--show %s: this matches no figure of the summary", pattern);
        }
        for (size_t j = 0; j < json_array_size(paths); j++) {
            const char *path = json_string_value(json_array_get(paths, j));
            Problem problem;
            json_t *figure = outline_find(outline, path, &problem);
            if (!figure) {
                fatal("--show %s", problem.message);
            }
            if (!json_is_number(figure)) {
                fatal("--show %s: that is not one number", path);
            }
        }
        json_array_extend(sweep->shown, paths);
        json_decref(paths);
    }
    json_decref(outline);
}

static void read_point(Sweep *sweep, json_t *document, size_t point)
{
    json_t *settings = json_copy(sweep->options->settings);
    for (size_t i = 0; i < sweep->axis_count; i++) {
        json_object_set(settings, sweep->axes[i].name, axis_value(&sweep->axes[i], point));
    }
    Problem problem;
    sweep->points[point] = scenario_load_case(document, sweep->case_name, settings, &problem);
    if (!sweep->points[point]) {
        fatal("%s (with %s)", document_complaint(sweep->options->paths[0], problem.message),
              json_dumps(settings, 0));
    }
    json_decref(settings);
}

static void choose_columns(Sweep *sweep)
{

    for (size_t point = 0; point < sweep->point_count; point++) {
        json_t *outline = summary_outline(sweep->points[point]);
        add_columns(sweep->columns, outline, "");
        json_object_update(sweep->kinds, json_object_get(outline, "requests"));
        json_decref(outline);
    }
    json_object_del(sweep->columns, "seed");
    json_object_del(sweep->columns, "status");
}

static void show_what_is_expected(Sweep *sweep)
{
    json_t *outline = summary_outline(sweep->points[0]);
    const char *path;
    json_t *unused;
    json_object_foreach (json_object_get(sweep->points[0]->json, "expect"), path, unused) {
        if (json_is_number(summary_find(outline, path)) &&
            json_array_size(sweep->shown) < MOST_EXPECTATIONS_SHOWN) {
            json_array_append_new(sweep->shown, json_string(path));
        }
    }
    json_decref(outline);
}

/* By default the table shows what `expect` names, or else how the first sources' requests fared. */
static void choose_figures(Sweep *sweep)
{
    sweep->shown = json_array();
    show_what_is_asked(sweep);
    if (json_array_size(sweep->shown) == 0) {
        show_what_is_expected(sweep);
    }
    const Scenario *scenario = sweep->points[0];
    size_t count = json_array_size(sweep->shown) ? 0 : scenario->source_count;
    for (size_t i = 0; i < count && i < MOST_KINDS_SHOWN; i++) {
        const Kind *kind = scenario->sources[i].kind;
        if (i == 0 || kind != scenario->sources[0].kind) {
            json_array_append_new(sweep->shown, json_sprintf("requests.%s.error_rate", kind->name));
            json_array_append_new(sweep->shown,
                                  json_sprintf("requests.%s.response_ns.p99", kind->name));
            if (scenario->injection_count > 0) {
                json_array_append_new(sweep->shown,
                                      json_sprintf("requests.%s.recovery_ns", kind->name));
            }
        }
    }
}

void sweep_init(Sweep *sweep, const Options *options)
{
    *sweep = (Sweep){.options = options,
                     .case_name = options->case_name ? options->case_name : "default",
                     .columns = json_object(),
                     .kinds = json_object(),
                     .seeds = (size_t)options->seeds};
    read_axes(sweep);
    size_t runs = sweep->point_count * sweep->seeds;
    sweep->first_run = runs * (size_t)(options->shard - 1) / (size_t)options->shard_count;
    sweep->run_count =
        runs * (size_t)options->shard / (size_t)options->shard_count - sweep->first_run;
    if (sweep->run_count > MOST_RUNS) {
        fatal("more than the limit of %d runs at once; split them with --shard", MOST_RUNS);
    }
    Problem problem;
    json_t *document = document_load(options->paths[0], &problem);
    if (!document) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    sweep->points = memory_allocate(sweep->point_count, sizeof(Scenario *));
    for (size_t point = 0; point < sweep->point_count; point++) {
        read_point(sweep, document, point);
    }
    json_decref(document);
    if (options->csv) {
        choose_columns(sweep);
    }
    choose_figures(sweep);
    sweep->results = memory_allocate(sweep->run_count, sizeof(RunResult));
    sweep->runs = memory_allocate(sweep->run_count, sizeof(Run));
}

static void digest(void *context, Run *run, json_t *summary, const Tally *tally)
{
    (void)tally;
    const Sweep *sweep = context;
    RunResult *result = &sweep->results[run - sweep->runs];
    const char *kind;
    json_t *requests;
    json_object_foreach (json_object_get(summary, "requests"), kind, requests) {
        result->has_errors |= figure_at(requests, "ok") + figure_at(requests, "pending") <
                              figure_at(requests, "offered");
    }
    result->figures = memory_allocate(json_array_size(sweep->shown), sizeof(double));
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        result->figures[i] = figure_at(summary, json_string_value(json_array_get(sweep->shown, i)));
    }
    result->csv_row = sweep->options->csv ? csv_format_row(sweep, run, summary) : NULL;
}

void sweep_execute(Sweep *sweep)
{
    const Options *options = sweep->options;
    for (size_t i = 0; i < sweep->run_count; i++) {
        size_t number = sweep->first_run + i;
        const Scenario *scenario = sweep->points[number / sweep->seeds];
        sweep->runs[i].identity = (RunIdentity){scenario, sweep->case_name,
                                                runs_seed(options, scenario, number % sweep->seeds),
                                                .shuffle_ties = options->shuffle_ties};
    }
    runs_execute(sweep->runs, sweep->run_count,
                 (Batch){options->jobs, options->verify, digest, sweep,
                         .settles_faults = !options->no_verify});
}

void sweep_preview(Sweep *sweep, FILE *stream)
{
    const Options *asked = sweep->options;
    Options quick = *asked;
    quick.verify = false;
    quick.no_verify = true;
    sweep->options = &quick;
    sweep_execute(sweep);
    fputs("Not verified yet:\n", stream);
    terminal_put_table(stream, sweep_table(sweep), sweep->axis_count);
    fputc('\n', stream);
    for (size_t i = 0; i < sweep->run_count; i++) {
        free(sweep->results[i].figures);
        free(sweep->results[i].csv_row);
        run_finish(&sweep->runs[i]);
        sweep->results[i] = (RunResult){0};
        sweep->runs[i] = (Run){0};
    }
    sweep->options = asked;
}

void sweep_finish(Sweep *sweep)
{
    for (size_t i = 0; i < sweep->run_count; i++) {
        free(sweep->results[i].figures);
        run_finish(&sweep->runs[i]);
        free(sweep->results[i].csv_row);
    }
    for (size_t i = 0; i < sweep->point_count; i++) {
        scenario_destroy(sweep->points[i]);
    }
    for (size_t i = 0; i < sweep->axis_count; i++) {
        axis_finish(&sweep->axes[i]);
    }
    json_decref(sweep->shown);
    json_decref(sweep->columns);
    json_decref(sweep->kinds);
    free(sweep->results);
    free(sweep->runs);
    free(sweep->points);
    free(sweep->axes);
}
