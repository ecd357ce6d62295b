/* The measured and the modelled slots, as JSON and as the charts of a page. */
#include "study/fit/fit.h"

#include "study/page.h"

#include <math.h>
#include <stddef.h>

static json_t *number_or_null(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

static json_t *whole_or_null(double value)
{
    return isnan(value) ? json_null() : json_integer((json_int_t)round(value));
}

static json_t *cell_json(const Trial *trial, size_t index, size_t cell)
{
    double requests = trial_spread(trial, index, cell, offsetof(Cell, requests)).median;
    double error_rate = trial_spread(trial, index, cell, offsetof(Cell, error_rate)).median;
    double errors = requests > 0 ? error_rate * requests : 0;
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o}", "offered", whole_or_null(requests), "good",
        whole_or_null(requests - errors), "errors", whole_or_null(errors), "error_rate",
        number_or_null(error_rate), "p50_ns",
        whole_or_null(trial_spread(trial, index, cell, offsetof(Cell, p50.at)).median), "p99_ns",
        whole_or_null(trial_spread(trial, index, cell, offsetof(Cell, p99.at)).median));
}

static json_t *side_json(const Measurement *measurement, const Trial *trial)
{
    json_t *side = cell_json(trial, 0, profile_size(measurement) - 1);
    json_t *slots = json_array();
    json_t *kinds = json_object();
    for (size_t slot = 0; slot < measurement->slot_count; slot++) {
        json_array_append_new(slots, cell_json(trial, 0, slot));
    }
    for (size_t kind = 0; kind < measurement->kind_count; kind++) {
        json_object_set_new(kinds, measurement->streams[kind].name,
                            cell_json(trial, 0, measurement->slot_count + kind));
    }
    json_object_update_new(side, json_pack("{s:o, s:I, s:o}", "kinds", kinds, "slot_ns",
                                           (json_int_t)measurement->slot_ns, "slots", slots));
    return side;
}

json_t *trial_json(const Fit *fit, const Trial *trial)
{
    const Measurement *first = fit->measurements;
    Trial real = {.seeds = 1, (Cell *[]){first->real}};
    return json_pack(
        "{s:o, s:o?, s:o, s:o?, s:O}", "agrees",
        trial->is_stopped ? json_null()
                          : json_boolean(trial_is_within(fit, trial, TOLERANCE_TO_AGREE)),
        "mismatches", trial->is_stopped ? NULL : mismatches_of(fit, trial, TOLERANCE_TO_AGREE),
        "measured", side_json(first, &real), "modelled",
        trial->is_stopped ? NULL : side_json(first, trial), "warnings",
        json_object_get(first->json, "warnings"));
}

typedef struct {
    const char *title, *unit, *format;
    size_t offset;
    bool is_of_the_good;
} Chart;

static json_t *line_of(const char *name, const Measurement *measurement, const Trial *trial,
                       size_t index, const Chart *chart)
{
    json_t *points = json_array();
    for (size_t slot = 0; slot < measurement->slot_count && !trial->is_stopped; slot++) {
        Spread spread = trial_spread(trial, index, slot, chart->offset);
        if (chart->is_of_the_good) {
            int64_t width_ns = slot + 1 < measurement->slot_count
                                   ? measurement->slot_ns
                                   : larger(BILLION / 2, measurement->last_ns -
                                                             (int64_t)slot * measurement->slot_ns);
            double rate = measurement->real[slot].requests * 1e9 / (double)width_ns;
            spread = (Spread){spread.count, rate * (1 - spread.most), rate * (1 - spread.median),
                              rate * (1 - spread.least)};
        }
        json_array_append_new(points,
                              json_pack("[Iooo]", (json_int_t)slot * measurement->slot_ns,
                                        number_or_null(spread.median), number_or_null(spread.least),
                                        number_or_null(spread.most)));
    }
    return json_pack("{s:s, s:o, s:I}", "name", name, "points", points, "until",
                     (json_int_t)measurement->slot_count * measurement->slot_ns);
}

void fit_write_html(const Fit *fit, json_t *answer, const Trial *before, const Trial *after)
{
    static const Chart CHARTS[] = {
        {"Good answers a second", "answers a second", "count", offsetof(Cell, error_rate), true},
        {"Errors", "share", "share", offsetof(Cell, error_rate)},
        {"The median time", "time", "duration", offsetof(Cell, p50.at)},
        {"The p99", "time", "duration", offsetof(Cell, p99.at)},
    };
    json_t *charts = json_array();
    for (size_t i = 0; i < fit->measurement_count * COUNT_OF(CHARTS); i++) {
        const Chart *chart = &CHARTS[i % COUNT_OF(CHARTS)];
        size_t index = i / COUNT_OF(CHARTS);
        const Measurement *measurement = &fit->measurements[index];
        Trial real = {.seeds = 1, (Cell *[]){measurement->real}};
        json_t *lines = json_pack(
            "[ooo*]", line_of("measured", measurement, &real, 0, chart),
            line_of(after ? "before the fit" : "modelled", measurement, before, index, chart),
            after ? line_of("fitted", measurement, after, index, chart) : NULL);
        json_array_append_new(
            charts,
            json_pack(
                "{s:o, s:s, s:s, s:s, s:o}", "title",
                json_sprintf("%s, in %s", chart->title, measurement->path), "unit", chart->unit,
                "format", chart->format, "note",
                "By the time of arrival. The model's line is the median of its seeds, in a band from the least to the most.",
                "lines", lines));
    }
    json_t *study = page_of((Page){fit->options, fit->options->paths[0], fit->document, answer,
                                   fit_note_lines(fit, after ? after : before),
                                   fit_figure_table(fit, before, after), 1, false, json_array(),
                                   fit->run_count});
    json_object_set_new(study, "overlays", charts);
    page_write(json_pack("[o]", study), fit->options->html);
}
