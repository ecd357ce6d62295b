/* What the page of a sweep is drawn from: its figures against the last axis. */
#include "study/page.h"
#include "study/sweep/sweep.h"

#include <math.h>
#include <stdlib.h>

static json_t *figures_of(const Sweep *sweep, const PointResult *point)
{
    json_t *figures = json_array();
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        Spread spread = point_spread(point, i);
        bool is_whole = spread.count == point->count && isfinite(spread.most);
        json_array_append_new(
            figures, is_whole ? json_pack("[fff]", spread.median, spread.least, spread.most)
                              : json_pack("[n]"));
    }
    return figures;
}

/* The settings of all axes but the last, which tell one line from another. */
static json_t *group_of(const Sweep *sweep, size_t point)
{
    json_t *group = json_string("");
    for (size_t i = 0; i + 1 < sweep->axis_count; i++) {
        char *value = axis_text(&sweep->axes[i], point);
        json_t *longer = json_sprintf("%s%s%s=%s", json_string_value(group), i ? ", " : "",
                                      sweep->axes[i].name, value);
        json_decref(group);
        group = longer;
        free(value);
    }
    return group;
}

static const char *state_of(const Sweep *sweep, const PointResult *point)
{
    if (point->sound + runs_count(point->runs, point->count, run_is_inconclusive) < point->count) {
        return "fails";
    }
    if (point->sound < point->count) {
        return "undecided";
    }
    if (!sweep_has_expectations(sweep)) {
        return "unjudged";
    }
    return point->count < sweep->seeds ? "unproven" : "passes";
}

static json_t *point_page(const Sweep *sweep, size_t index, const PointResult *point)
{
    json_t *at = json_array();
    for (size_t i = 0; i < sweep->axis_count; i++) {
        json_array_append_new(at, json_integer((json_int_t)axis_position(&sweep->axes[i], index)));
    }
    char *label = axis_text(&sweep->axes[sweep->axis_count - 1], index);
    const char *state = state_of(sweep, point);
    json_t *page = json_pack("{s:o, s:s, s:o, s:o, s:s}", "group", group_of(sweep, index), "label",
                             label, "figures", figures_of(sweep, point), "at", at, "state", state);
    free(label);
    return page;
}

void sweep_write_html(const Sweep *sweep)
{
    json_t *points = json_array();
    for (size_t i = 0; sweep->axis_count && i < sweep->point_count; i++) {
        PointResult point = sweep_point(sweep, i);
        if (point.count > 0) {
            json_array_append_new(points, point_page(sweep, i, &point));
        }
    }
    size_t *ranking = sweep_ranking(sweep);
    if (sweep_has_expectations(sweep) && json_array_size(points) == sweep->point_count &&
        sweep_point(sweep, ranking[0]).sound == sweep->seeds) {
        json_object_set_new(json_array_get(points, ranking[0]), "state", json_string("winner"));
    }
    free(ranking);
    TextBuffer buffer;
    sweep_print_conclusions(sweep, text_buffer_open(&buffer));
    const char *note = sweep->options->verify
                           ? "Every run was given to the oracle; the table has its verdicts."
                           : "Only --verify finds faults and warnings.";
    json_t *page = page_of((Page){
        sweep->options, sweep->options->paths[0], sweep->points[0]->json, page_lines(&buffer),
        json_pack("[s]", note), sweep_table(sweep), sweep->axis_count ? sweep->axis_count : 1,
        .cases = json_array(), .runs = sweep->run_count,
        .verified = runs_count(sweep->runs, sweep->run_count, run_is_verified)});
    json_t *expect = json_object_get(sweep->points[0]->json, "expect");
    for (size_t i = 1; i < sweep->point_count; i++) {
        if (!json_equal(expect, json_object_get(sweep->points[i]->json, "expect"))) {
            expect = NULL;
        }
    }
    json_object_update_new(page, json_pack("{s:o, s:O, s:o, s:o}", "axes",
                                           page_axes(sweep->axes, sweep->axis_count), "shown",
                                           sweep->shown, "points", points, "expect",
                                           expect ? json_incref(expect) : json_object()));
    json_object_set_new(
        page, "under_table",
        json_pack(
            "[s]",
            "A figure that a goal bounds on one side is that of the worst seed; the charts show the median."));
    page_write(json_pack("[o]", page), sweep->options->html);
}
