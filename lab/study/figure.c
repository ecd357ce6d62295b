#include "study/figure.h"

#include "core/timeline.h"

#include "evidence/summary.h"
#include "scenario/scenario.h"
#include "study/judge/chance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const RequestFigure REQUEST_FIGURES[] = {
    {"offered", "offered"},
    {"error rate", "error_rate", SHOW_SHARE, true},
    {"  fault", "causes.fault"},
    {"  rejected", "causes.rejected"},
    {"  timeout", "causes.timeout"},
    {"  interrupted", "causes.interrupted"},
    {"  open", "causes.open"},
    {"  invalid", "causes.invalid"},
    {"  crashed", "causes.crashed"},
    {"  unanswered", "unanswered"},
    {"good share", "good_share", SHOW_SHARE, true},
    {"response p50", "response_ns.p50", SHOW_DURATION},
    {"response p99", "response_ns.p99", SHOW_DURATION, true},
    {"good a second", "good_per_second", SHOW_RATE},
    {"OUTAGE for", "down_ns", SHOW_DURATION, true},
    {"recovery", "recovery_ns", SHOW_DURATION},
    {"pending, not counted", "pending"},
    {NULL},
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static const char *after_a_dot(const char *path)
{
    return path + strcspn(path, ".") + (strchr(path, '.') != NULL);
}

FigurePath figure_path_read(const Scenario *scenario, const char *path)
{
    const char *rest = strncmp(path, "windows.", 8) == 0 ? after_a_dot(after_a_dot(path)) : path;
    if (strncmp(rest, "requests.", 9) == 0 || strncmp(rest, "tasks.", 6) == 0) {
        const char *name = after_a_dot(rest);
        size_t length = strcspn(name, ".");
        for (size_t i = 0; i < scenario->kind_count; i++) {
            const Kind *kind = scenario->kinds[i];
            if (strncmp(kind->name, name, length) == 0 && !kind->name[length]) {
                return (FigurePath){kind, after_a_dot(name), rest != path};
            }
        }
    }
    bool is_of_all = strncmp(rest, "all_requests.", 13) == 0;
    return (FigurePath){NULL, is_of_all ? after_a_dot(rest) : path, rest != path, is_of_all};
}

double figure_at(json_t *summary, const char *path)
{
    json_t *figure = summary_find(summary, path);
    if (json_is_null(figure) && ends_with(path, "recovery_ns")) {
        return INFINITY;
    }
    return json_is_number(figure) ? json_number_value(figure) : NAN;
}

Show figure_show(const char *path)
{
    if (figure_is_share(path)) {
        return SHOW_SHARE;
    }
    return figure_is_duration(path) ? SHOW_DURATION : SHOW_COUNT;
}

bool request_figure_tells(json_t *requests, const RequestFigure *figure)
{
    if (strcmp(figure->path, "good_share") == 0) {
        return figure_at(requests, "good") < figure_at(requests, "ok");
    }
    double value = figure_at(requests, figure->path);
    if (ends_with(figure->path, "recovery_ns")) {
        return !isnan(value) && figure_at(requests, "down_ns") > 0;
    }
    return value > 0 || (value == 0 && (figure->show == SHOW_SHARE || figure->show == SHOW_RATE ||
                                        figure == REQUEST_FIGURES));
}

void summary_add_rates(json_t *summary, const Tally *tally)
{
    for (size_t i = 0; i < tally->scenario->kind_count; i++) {
        json_t *requests =
            json_object_get(json_object_get(summary, "requests"), tally->scenario->kinds[i]->name);
        double rate = timeline_good_per_second(&tally->timelines[i]);
        if (!isnan(rate)) {
            json_object_set_new(requests, "good_per_second", json_real(rate));
        }
    }
}

json_t *caveats_add(json_t *lines, const Scenario *scenario)
{
    const char *name;
    json_t *text;
    json_object_foreach (json_object_get(scenario->json, "caveats"), name, text) {
        json_t *line =
            json_is_string(text) ? json_sprintf("CAVEAT: %s", json_string_value(text)) : NULL;
        bool is_new = line != NULL;
        for (size_t i = 0; i < json_array_size(lines); i++) {
            is_new &= !json_equal(json_array_get(lines, i), line);
        }
        json_array_append(lines, is_new ? line : NULL);
        json_decref(line);
    }
    return lines;
}

const char *status_text(Status status)
{
    static const char *const WORDS[] = {"finished", "stuck", "stopped at until", "watchdog"};
    return WORDS[status];
}

Label figure_text(double value, Show show)
{
    Label label;
    if (!isfinite(value)) {
        return isnan(value) ? (Label){"-"} : (Label){"not seen"};
    }
    if (show == SHOW_SHARE) {
        /* Enough digits that 99.99% is not shown as 100%. */
        int digits = value > 0.99 && value < 1 ? (int)ceil(1 - log10(1 - value)) : 3;
        bool is_tiny = value > 0 && value < 1e-6;
        snprintf(label.text, sizeof label.text, is_tiny ? "%.*f%%" : "%.*g%%",
                 is_tiny ? 7 : (int)smaller(digits, 10), 100 * value);
    } else if (show == SHOW_AMOUNT) {
        label = text_amount(value);
    } else if (show == SHOW_RATE) {
        snprintf(label.text, sizeof label.text, "%.1f", value);
    } else {
        label = (show == SHOW_DURATION ? text_duration : text_count)(value < 0x1p63 ? (int64_t)value
                                                                                    : INT64_MAX);
    }
    return label;
}

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

Spread spread_of(double *values, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        values[kept] = values[i];
        kept += !isnan(values[i]);
    }
    qsort(values, kept, sizeof *values, compare_values);
    return kept ? (Spread){kept, values[0], values[(kept - 1) / 2], values[kept - 1]}
                : (Spread){0, NAN, NAN, NAN};
}

static const char *sign_of(double value, bool is_difference)
{
    if (value < 0) {
        return "-";
    }
    return is_difference && value > 0 ? "+" : "";
}

json_t *spread_text(Spread spread, Show show, bool is_difference)
{
    const char *sign = sign_of(spread.median, is_difference);
    Label median = figure_text(fabs(spread.median), show);
    if (!(spread.least < spread.most)) {
        return json_sprintf("%s%s", sign, median.text);
    }
    return json_sprintf(
        "%s%s (%s%s to %s%s)", sign, median.text, sign_of(spread.least, is_difference),
        figure_text(fabs(spread.least), show).text, sign_of(spread.most, is_difference),
        figure_text(fabs(spread.most), show).text);
}

json_t *seen_text(size_t seen, size_t runs)
{
    if (runs == 1) {
        return json_sprintf("%zu/1", seen);
    }
    return json_sprintf("%zu/%zu [%s, %s]", seen, runs,
                        figure_text(1 - chance_at_most(runs - seen, runs), SHOW_SHARE).text,
                        figure_text(chance_at_most(seen, runs), SHOW_SHARE).text);
}
