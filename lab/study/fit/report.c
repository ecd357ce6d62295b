/* What `compare` and `fit` found, in words and tables. */
#include "study/fit/fit.h"

#include "support/terminal.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3
};

static const char STOPPED[] =
    "UNDECIDED: a limit stopped the model's run; raise the scenario's limits.";

static void add_mismatches(json_t *lines, const char *lead, const Fit *fit, const Trial *trial)
{
    json_t *mismatches = mismatches_of(fit, trial, TOLERANCE_TO_AGREE);
    size_t count = json_array_size(mismatches);
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        lines_add(lines, memory_format("%s %s.", i ? "Also," : lead,
                                       json_string_value(json_array_get(mismatches, i))));
    }
    lines_add(lines, count > MOST_NAMED
                         ? memory_format("They part in %zu more way%s, which --json lists.",
                                         count - MOST_NAMED, text_plural(count - MOST_NAMED))
                         : NULL);
    json_decref(mismatches);
    for (size_t i = 0; i < fit->measurement_count && count > 0; i++) {
        size_t all = profile_size(&fit->measurements[i]) - 1;
        if (fit->measurements[i].real[all].error_rate > 0.01 &&
            trial_spread(trial, i, all, offsetof(Cell, error_rate)).most == 0) {
            lines_add(
                lines,
                memory_format(
                    "The model has no errors at all. Either the real service fails in a way that it lacks, or real callers give up: for that, see client in the import's settings."));
            return;
        }
    }
}

static void add_warnings(json_t *lines, const Fit *fit)
{
    for (size_t i = 0; i < fit->measurement_count; i++) {
        json_t *warnings = json_object_get(fit->measurements[i].json, "warnings");
        for (size_t j = 0; j < json_array_size(warnings); j++) {
            lines_add(lines, memory_format("CAVEAT: Of %s, %s.", fit->measurements[i].path,
                                           json_string_value(json_array_get(warnings, j))));
        }
    }
}

static const char *what_was_not_compared(const Fit *fit)
{
    bool has_times = false;
    bool has_statuses = false;
    for (size_t i = 0; i < fit->measurement_count; i++) {
        has_times |= fit->measurements[i].longest_ns > 0;
        has_statuses |= fit->measurements[i].has_statuses;
    }
    return !has_times      ? ", but its times were NOT compared"
           : !has_statuses ? ", but its errors were NOT compared"
                           : "";
}

json_t *compare_answer_lines(const Fit *fit)
{
    json_t *lines = json_array();
    if (fit->before.is_stopped) {
        lines_add(lines, memory_format("%s", STOPPED));
    } else if (trial_is_within(fit, &fit->before, TOLERANCE_TO_AGREE)) {
        lines_add(lines,
                  memory_format(
                      "The model agrees with what was measured%s.%s", what_was_not_compared(fit),
                      fit_shows_a_limit(fit, &fit->before)
                          ? ""
                          : " Nothing filled in that time, so this says nothing of its capacity."));
    } else {
        add_mismatches(lines, "The model DIFFERS from what was measured:", fit, &fit->before);
    }
    add_warnings(lines, fit);
    return caveats_add(lines, fit->scenario);
}

static char *moves_text(const Fit *fit)
{
    json_t *settings = trial_settings(fit, &fit->after);
    char *text = NULL;
    size_t moved = 0;
    for (size_t i = 0; i < fit->param_count; i++) {
        moved += !isnan(fit->after.at[i]);
    }
    for (const FreeParam *param = fit->params;
         param < fit->params + fit->param_count && moved <= MOST_NAMED; param++) {
        if (!isnan(fit->after.at[param - fit->params])) {
            char *value = option_text(json_object_get(settings, param->name));
            text_append(&text, "%s%s=%s", text ? ", " : "With ", param->name, value);
            free(value);
        }
    }
    json_decref(settings);
    return text    ? text
           : moved ? memory_format("With the %zu params below moved", moved)
                   : memory_format("As it is");
}

static void add_doubts(json_t *lines, const Fit *fit)
{
    char *text = NULL;
    size_t count = 0;
    for (const FreeParam *param = fit->params; param < fit->params + fit->param_count; param++) {
        if (param_is_loose(param) && count++ < (size_t)2 * MOST_NAMED) {
            text_append(&text, "%s %s",
                        text                          ? ","
                        : json_array_size(fit->alike) ? "Each by itself, the data does not pin down"
                                                      : "The data does not pin down",
                        param->name);
        }
    }
    if (text) {
        text_append(&text, count > (size_t)2 * MOST_NAMED ? ", and others." : ".");
    }
    lines_add(lines, text);
    text = NULL;
    for (size_t i = 0; i < json_array_size(fit->alike) && i < MOST_NAMED; i++) {
        json_t *pair = json_array_get(fit->alike, i);
        text_append(&text, "%s %s from %s", text ? ", or" : "It can hardly tell",
                    json_string_value(json_array_get(pair, 0)),
                    json_string_value(json_array_get(pair, 1)));
    }
    if (text) {
        text_append(&text, ": they have much the same effect here.");
    }
    lines_add(lines, text);
    if (!fit_shows_a_limit(fit, &fit->after)) {
        lines_add(
            lines,
            memory_format(
                "Nothing in the model filled under this load, so the data cannot show a limit. Test with more load."));
    }
}

json_t *fit_answer_lines(const Fit *fit)
{
    json_t *lines = json_array();
    char *moves = moves_text(fit);
    if (fit->after.is_stopped) {
        lines_add(lines, memory_format("%s", STOPPED));
    } else if (!trial_is_within(fit, &fit->after, TOLERANCE_TO_FIT)) {
        lines_add(
            lines,
            memory_format(
                "NOTHING FITS. %s, the model comes nearest. It lacks something, or other params must move: see --vary.",
                moves));
        add_mismatches(lines, "Even then,", fit, &fit->after);
    } else {
        bool agrees = trial_is_within(fit, &fit->after, TOLERANCE_TO_AGREE);
        lines_add(lines, memory_format(
                             "%s, the model %s.", moves,
                             agrees ? "agrees with what was measured"
                                    : "comes near what was measured, but does NOT agree with it"));
        add_mismatches(lines, "They still part:", fit, &fit->after);
        add_doubts(lines, fit);
    }
    free(moves);
    add_warnings(lines, fit);
    return lines;
}

static json_t *value_text(json_t *value)
{
    char *text = option_text(value);
    json_t *cell = json_string(text);
    free(text);
    json_decref(value);
    return cell;
}

json_t *fit_param_table(const Fit *fit)
{
    json_t *rows = json_pack("[[ssss]]", "param", "was", "fitted", "fits about as well");
    json_t *settings = trial_settings(fit, &fit->after);
    for (const FreeParam *param = fit->params; param < fit->params + fit->param_count; param++) {
        json_t *ends[] = {value_text(param_value(param, param->low)),
                          value_text(param_value(param, param->high))};
        json_array_append_new(
            rows, json_pack("[sooo]", param->name, value_text(json_incref(param->was)),
                            value_text(json_incref(json_object_get(settings, param->name))),
                            json_sprintf("%s to %s", json_string_value(ends[0]),
                                         json_string_value(ends[1]))));
        json_decref(ends[0]);
        json_decref(ends[1]);
    }
    json_decref(settings);
    return rows;
}

/* The mean over the slots of how far the model's figure is from the real one. */
static json_t *slot_error_text(const Fit *fit, const Trial *trial, size_t index, bool is_of_errors)
{
    const Measurement *measurement = &fit->measurements[index];
    double sum = 0;
    for (size_t slot = 0; slot < measurement->slot_count; slot++) {
        const Cell *real = &measurement->real[slot];
        double own =
            trial_spread(trial, index, slot,
                         is_of_errors ? offsetof(Cell, error_rate) : offsetof(Cell, p50.at))
                .median;
        double gap =
            is_of_errors ? own - real->error_rate : log((own + 1e5) / (real->p50.at + 1e5));
        sum += real->requests > 0 ? fabs(gap) * real->requests / (double)measurement->requests : 0;
    }
    if (isnan(sum)) {
        return json_string("-");
    }
    return is_of_errors ? json_sprintf("%.1f points", 100 * sum)
                        : json_sprintf("%.0f%%", 100 * expm1(sum));
}

json_t *fit_figure_table(const Fit *fit, const Trial *before, const Trial *after)
{
    static const struct {
        const char *label;
        size_t offset;
        Show show;
    } FIGURES[] = {{"error rate", offsetof(Cell, error_rate), SHOW_SHARE},
                   {"median time", offsetof(Cell, p50.at), SHOW_DURATION},
                   {"p99", offsetof(Cell, p99.at), SHOW_DURATION}};
    json_t *rows = json_pack("[[ssss*]]", "", "measured", after ? "before" : "modelled",
                             after ? "after" : NULL);
    for (size_t index = 0; index < fit->measurement_count; index++) {
        const Measurement *measurement = &fit->measurements[index];
        size_t all = profile_size(measurement) - 1;
        Trial real = {.seeds = 1, (Cell *[]){measurement->real}};
        for (size_t i = 0; i < COUNT_OF(FIGURES) + 2; i++) {
            bool is_a_figure = i < COUNT_OF(FIGURES);
            const char *label = is_a_figure              ? FIGURES[i].label
                                : i == COUNT_OF(FIGURES) ? "a slot's errors are off by"
                                                         : "a slot's median is off by";
            json_t *row = json_pack(
                "[os]",
                json_sprintf("%s%s%s", fit->measurement_count > 1 ? measurement->path : "",
                             fit->measurement_count > 1 ? ": " : "", label),
                is_a_figure ? figure_text(trial_spread(&real, 0, all, FIGURES[i].offset).median,
                                          FIGURES[i].show)
                                  .text
                            : "");
            for (const Trial *const *trial = (const Trial *[]){before, after, NULL}; *trial;
                 trial++) {
                json_array_append_new(
                    row, (*trial)->is_stopped ? json_string("-")
                         : is_a_figure
                             ? spread_text(trial_spread(*trial, index, all, FIGURES[i].offset),
                                           FIGURES[i].show, false)
                             : slot_error_text(fit, *trial, index, i == COUNT_OF(FIGURES)));
            }
            json_array_append_new(rows, row);
        }
    }
    return rows;
}

json_t *fit_note_lines(const Fit *fit, const Trial *trial)
{
    json_t *lines = json_array();
    for (const Measurement *each = fit->measurements;
         each < fit->measurements + fit->measurement_count; each++) {
        json_t *assumed = json_object_get(each->json, "assumed");
        for (size_t i = 0; i < json_array_size(assumed); i++) {
            lines_add(lines,
                      memory_format("Assumed: %s.", json_string_value(json_array_get(assumed, i))));
        }
        lines_add(lines, memory_format(
                             "The model ran the %s arrivals of %s on %zu seed%s, in slots of %s.",
                             text_count((int64_t)each->requests).text, each->path, trial->seeds,
                             text_plural(trial->seeds), text_duration(each->slot_ns).text));
    }
    lines_add(
        lines,
        memory_format(
            "Times are of every outcome. An answer such as 404 is no error. A figure may differ by chance, and by 15%% more; chance moves a p99 far. These are the lab's own figures, which the oracle did not verify."));
    return lines;
}
