/* What a sweep shows: where `expect` holds, its boundaries, and how to capture a row. */
#include "study/sweep/sweep.h"

#include "support/terminal.h"
#include "support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_BOUNDARIES = 4
};

static void put_setting(FILE *stream, const Axis *axis, size_t point)
{
    char *text = axis_text(axis, point);
    fprintf(stream, "%s=", axis->name);
    text_put_safely(text, stream);
    free(text);
}

static void put_point(const Sweep *sweep, FILE *stream, size_t point)
{
    for (size_t i = 0; i < sweep->axis_count; i++) {
        fputs(i ? " " : "", stream);
        put_setting(stream, &sweep->axes[i], point);
    }
}

typedef struct {
    size_t point, runs, seen;
} Occurrence;

/* Prints a boundary if something was seen at one of two neighbouring settings only. */
static bool print_boundary(const Sweep *sweep, FILE *stream, const Axis *axis, const char *what,
                           Occurrence a, Occurrence b)
{
    if ((a.seen == 0) == (b.seen == 0)) {
        return false;
    }
    Occurrence with = a.seen ? a : b;
    Occurrence without = a.seen ? b : a;
    terminal_put(stream, STYLE_BOLD, "Boundary: ");
    fprintf(stream, "%s at ", what);
    put_point(sweep, stream, with.point);
    fprintf(stream, " in %zu of %zu seed%s; not seen in %zu seed%s at ", with.seen, with.runs,
            text_plural(with.runs), without.runs, text_plural(without.runs));
    put_setting(stream, axis, without.point);
    fputs(".\n", stream);
    return true;
}

static bool compare_neighbours(const Sweep *sweep, FILE *stream, const Axis *axis, size_t index)
{
    size_t next = index + axis->stride;
    PointResult a = sweep_point(sweep, index);
    PointResult b = sweep_point(sweep, next);
    const struct {
        const char *what;
        size_t here, there;
    } signs[] = {
        {"stuck", a.statuses[STATUS_STUCK], b.statuses[STATUS_STUCK]},
        {"watchdog", a.statuses[STATUS_WATCHDOG], b.statuses[STATUS_WATCHDOG]},
        {"stopped at until", a.statuses[STATUS_HORIZON], b.statuses[STATUS_HORIZON]},
        {"a fault", a.faulty, b.faulty},
        {"stalled", a.stalled, b.stalled},
        {"an outage", a.with_outage, b.with_outage},
        {"failed requests", a.with_errors, b.with_errors},
    };
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        found |= print_boundary(sweep, stream, axis, signs[i].what,
                                (Occurrence){index, a.count, signs[i].here},
                                (Occurrence){next, b.count, signs[i].there});
    }
    return found;
}

/* Only numbers and durations have an order. */
static bool rises(const Axis *axis, size_t position)
{
    double size = value_size(json_array_get(axis->values, position - 1));
    return size >= 0 && size < value_size(json_array_get(axis->values, position));
}

static bool are_in_order(const Axis *axis, size_t position)
{
    return value_size(json_array_get(axis->values, position - 1)) >= 0 &&
           value_size(json_array_get(axis->values, position)) >= 0;
}

static bool print_boundaries(const Sweep *sweep, FILE *stream)
{
    size_t found = 0;
    for (const Axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count; axis++) {
        for (size_t point = 0; point < sweep->point_count && found < MOST_BOUNDARIES; point++) {
            size_t next = axis_position(axis, point) + 1;
            if (next < json_array_size(axis->values) && are_in_order(axis, next)) {
                found += compare_neighbours(sweep, stream, axis, point);
            }
        }
    }
    return found > 0;
}

static bool is_sound(const Sweep *sweep, size_t point)
{
    return sweep_point(sweep, point).sound == sweep->seeds;
}

static void put_value(FILE *stream, const Axis *axis, size_t point)
{
    char *text = axis_text(axis, point);
    text_put_safely(text, stream);
    free(text);
}

/* Prints the sound settings of the only axis, with rising stretches as ranges. */
static void put_ranges(const Sweep *sweep, FILE *stream)
{
    const Axis *axis = sweep->axes;
    size_t count = json_array_size(axis->values);
    fprintf(stream, "%s=", axis->name);
    const char *separator = "";
    for (size_t from = 0, to; from < count; from = to + 1) {
        for (to = from; is_sound(sweep, to) && to + 1 < count && rises(axis, to + 1) &&
                        is_sound(sweep, to + 1);) {
            to++;
        }
        if (is_sound(sweep, from)) {
            fputs(separator, stream);
            put_value(stream, axis, from);
            separator = ", ";
        }
        if (to > from) {
            fputs(to == from + 1 ? " and " : " to ", stream);
            put_value(stream, axis, to);
        }
    }
}

static void put_unsound(const Sweep *sweep, FILE *stream, size_t index)
{
    PointResult point = sweep_point(sweep, index);
    const Run *run = judgement_telling_run(point.runs, point.count);
    fputs("  At ", stream);
    put_point(sweep, stream, index);
    fprintf(stream, " it does not pass in %zu of %zu seed%s. In seed %" PRId64 ", %s.\n",
            point.count - point.sound, point.count, text_plural(point.count), run->identity.seed,
            run_reason(run));
}

static void print_edges(const Sweep *sweep, FILE *stream)
{
    size_t count = sweep->point_count;
    for (size_t i = 0, printed = 0; i < count && printed < MOST_BOUNDARIES; i++) {
        if (!is_sound(sweep, i) &&
            ((i > 0 && is_sound(sweep, i - 1)) || (i + 1 < count && is_sound(sweep, i + 1)))) {
            put_unsound(sweep, stream, i);
            printed++;
        }
    }
}

static void print_what_passes(const Sweep *sweep, FILE *stream)
{
    const char *goal = sweep_has_expectations(sweep) ? "meets expect" : "is free of faults";
    const char *label = claim_expects_warnings(sweep->points[0])
                            ? " (unverified, and its warnings were not judged)"
                            : " (unverified)";
    if (sweep->options->verify) {
        label = "";
    }
    label = sweep->options->no_verify ? " (not verified; findings and warnings were not judged)"
                                      : label;
    size_t *ranking = sweep_ranking(sweep);
    size_t passing = 0;
    size_t best = ranking[0];
    for (size_t i = sweep->point_count; i-- > 0;) {
        passing += is_sound(sweep, ranking[i]);
        if (is_sound(sweep, ranking[i])) {
            best = ranking[i];
        }
    }
    free(ranking);
    if (passing == 0) {
        PointResult point = sweep_point(sweep, best);
        fprintf(stream, "No setting %s in every seed%s: even at the nearest, %s.\n",
                sweep_has_expectations(sweep) ? "passes" : "is free of trouble", label,
                run_reason(judgement_telling_run(point.runs, point.count)));
    } else if (sweep->axis_count == 0) {
        fprintf(stream, "Every seed %s%s.\n", goal, label);
    } else if (sweep->axis_count == 1) {
        fprintf(stream, "Every seed %s%s at ", goal, label);
        put_ranges(sweep, stream);
        fputc('\n', stream);
        print_edges(sweep, stream);
    } else {
        fprintf(stream, "Every seed %s%s at %zu of %zu settings, such as ", goal, label, passing,
                sweep->point_count);
        put_point(sweep, stream, best);
        fputc('\n', stream);
    }
}

/* With nothing expected and no boundary, what is left to tell is how the first figures move. */
static void print_extremes(const Sweep *sweep, FILE *stream)
{
    size_t failing = 0;
    for (size_t index = 0; index < sweep->point_count; index++) {
        failing += sweep_point(sweep, index).with_errors > 0;
    }
    fprintf(stream, "In %zu seed%s, requests failed at %zu of %zu settings.\n", sweep->seeds,
            text_plural(sweep->seeds), failing, sweep->point_count);
    for (size_t figure = 0; figure < json_array_size(sweep->shown); figure++) {
        const char *path = json_string_value(json_array_get(sweep->shown, figure));
        size_t lowest = 0;
        double least = INFINITY;
        double most = -INFINITY;
        for (size_t index = 0; index < sweep->point_count; index++) {
            PointResult point = sweep_point(sweep, index);
            double median = point_spread(&point, figure).median;
            if (median < least) {
                lowest = index;
            }
            least = fmin(least, median);
            most = fmax(most, median);
        }
        if (least < most) {
            fprintf(stream, "%s is lowest at ", path);
            put_point(sweep, stream, lowest);
            fprintf(stream, ": %s, against up to %s.\n", figure_text(least, figure_show(path)).text,
                    figure_text(most, figure_show(path)).text);
        }
    }
}

void sweep_print_conclusions(const Sweep *sweep, FILE *stream)
{
    const Options *options = sweep->options;
    if (options->shard_count > 1) {
        fprintf(stream,
                "Shard %" PRId64 " of %" PRId64
                ": %zu of the sweep's %zu runs. It concludes nothing; merge the shards' rows.\n",
                options->shard, options->shard_count, sweep->run_count,
                sweep->point_count * sweep->seeds);
        return;
    }
    if (options->verify || sweep_has_expectations(sweep)) {
        print_what_passes(sweep, stream);
    }
    bool expects = sweep_has_expectations(sweep);
    bool has_boundary = (!expects || sweep->axis_count == 1) && print_boundaries(sweep, stream);
    if (!expects && !has_boundary && sweep->point_count > 1) {
        print_extremes(sweep, stream);
    }
    terminal_put_lines(stream, "", caveats_add(json_array(), sweep->points[0]));
}

static void put_set_option(FILE *stream, const char *name, char *value)
{
    char *setting = memory_format("%s=%s", name, value);
    fputs(" --set", stream);
    terminal_put_argument(stream, setting);
    free(setting);
    free(value);
}

static int gravity(const Sweep *sweep, size_t index)
{
    const Run *run = &sweep->runs[index];
    return (run->verdict == VERDICT_INVALID) * 4 + !run_is_sound(run) * 2 +
           sweep->results[index].has_errors;
}

/* The example is the first of the runs that went most wrong. */
static size_t telling_run(const Sweep *sweep)
{
    size_t worst = 0;
    for (size_t i = 1; i < sweep->run_count; i++) {
        if (gravity(sweep, i) > gravity(sweep, worst)) {
            worst = i;
        }
    }
    return sweep->first_run + worst;
}

static void print_capture_command(const Sweep *sweep, FILE *stream, size_t run)
{
    const Options *options = sweep->options;
    fprintf(stream, "%sTo capture and verify any row, give its values, as in:\n  evlab run",
            options->verify
                ? ""
                : "These figures are unverified, and only --verify finds faults and warnings.\n");
    terminal_put_argument(stream, options->paths[0]);
    fprintf(stream, " --case %s", sweep->case_name);
    const char *name;
    json_t *value;
    json_object_foreach (options->settings, name, value) {
        put_set_option(stream, name, option_text(value));
    }
    for (size_t i = 0; i < sweep->axis_count; i++) {
        put_set_option(stream, sweep->axes[i].name, axis_text(&sweep->axes[i], run / sweep->seeds));
    }
    fprintf(stream, " --seed %" PRId64 "%s --verify\n",
            sweep->runs[run - sweep->first_run].identity.seed,
            options->shuffle_ties ? " --ties shuffle" : "");
}

void sweep_print_report(const Sweep *sweep, FILE *stream)
{
    sweep_print_conclusions(sweep, stream);
    if (sweep->run_count == 0) {
        return;
    }
    terminal_put_table(stream, sweep_table(sweep), sweep->axis_count);
    fputc('\n', stream);
    if (sweep_has_expectations(sweep)) {
        fprintf(
            stream,
            "%sA figure with one bound is that of the worst seed.\nOnly find and tune try whether a setting keeps up under a longer load.\n",
            sweep->axis_count > 1 ? "Best first. " : "");
    } else if (sweep->seeds > 1) {
        fputs(
            "Over the seeds: median (least to most); seen/run [exact 95% interval of its chance].\n",
            stream);
    }
    print_capture_command(sweep, stream, telling_run(sweep));
}
