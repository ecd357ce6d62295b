/* The table of a sweep: a row for each setting, over its seeds. */
#include "study/sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

static void count_run(PointResult *sum, const Run *run, const RunResult *result)
{
    sum->statuses[run->status]++;
    sum->with_errors += result->has_errors;
    sum->with_outage += run->has_outage;
    sum->faulty += run_shows_fault(run);
    sum->stalled += run_has_finding(run, "stalled");
    sum->valid += run->verdict == VERDICT_VALID;
    sum->invalid += run->verdict == VERDICT_INVALID;
    sum->held += run_holds(run);
    sum->sound += run_is_sound(run);
}

PointResult sweep_point(const Sweep *sweep, size_t point)
{
    int64_t first = larger((int64_t)(point * sweep->seeds) - (int64_t)sweep->first_run, 0);
    int64_t end = smaller((int64_t)((point + 1) * sweep->seeds) - (int64_t)sweep->first_run,
                          (int64_t)sweep->run_count);
    if (end <= first) {
        return (PointResult){0};
    }
    PointResult sum = {sweep->runs + first, sweep->results + first, (size_t)(end - first)};
    for (size_t i = 0; i < sum.count; i++) {
        count_run(&sum, &sum.runs[i], &sum.results[i]);
    }
    return sum;
}

bool sweep_has_expectations(const Sweep *sweep)
{
    return claim_expects_anything(sweep->points[0]);
}

Spread point_spread(const PointResult *point, size_t figure)
{
    double *values = memory_allocate(point->count, sizeof *values);
    for (size_t i = 0; i < point->count; i++) {
        values[i] = point->results[i].figures[figure];
    }
    Spread spread = spread_of(values, point->count);
    free(values);
    return spread;
}

static json_t *seen_in(const char *what, size_t seen, size_t runs)
{
    json_t *share = seen_text(seen, runs);
    json_t *cell =
        seen == runs ? json_string(what) : json_sprintf("%s in %s", what, json_string_value(share));
    json_decref(share);
    return cell;
}

static json_t *status_cell(const PointResult *point)
{
    static const Status WORST_FIRST[] = {STATUS_WATCHDOG, STATUS_STUCK, STATUS_HORIZON,
                                         STATUS_QUIESCENT};
    const Status *worst = WORST_FIRST;
    while (point->statuses[*worst] == 0) {
        worst++;
    }
    if (*worst != STATUS_WATCHDOG && *worst != STATUS_STUCK && point->with_outage > 0) {
        return seen_in("OUTAGE", point->with_outage, point->count);
    }
    return seen_in(STATUS_NAMES[*worst], point->statuses[*worst], point->count);
}

static json_t *expect_cell(const PointResult *point)
{
    Run *run = judgement_telling_run(point->runs, point->count);
    if (point->sound == point->count) {
        return json_sprintf("passes %zu/%zu", point->sound, point->count);
    }
    char *faults = run_faults(run);
    const char *why = run_is_in_doubt(run) ? run->hinted_fault : "stuck or stalled";
    if (run->claim.miss) {
        why = run->figures_hold && *faults
                  ? faults
                  : json_string_value(json_object_get(run->claim.miss, "path"));
    } else if (run->is_overloaded || run->claim.undecided) {
        why = run->is_overloaded ? "overload" : "undecided";
    }
    json_t *cell = json_sprintf("passes %zu/%zu; %s", point->sound, point->count, why);
    free(faults);
    return cell;
}

static json_t *oracle_cell(const PointResult *point)
{
    if (point->valid < point->count) {
        return json_sprintf("%s in %zu/%zu", point->invalid ? "INVALID" : "unknown",
                            point->invalid ? point->invalid : point->count - point->valid,
                            point->count);
    }
    for (size_t i = 0; i < point->count; i++) {
        char *faults = run_faults(&point->runs[i]);
        json_t *cell = *faults ? seen_in(faults, point->faulty, point->count) : NULL;
        free(faults);
        if (cell) {
            return cell;
        }
    }
    return point->stalled ? seen_in("stalled", point->stalled, point->count)
                          : json_string("no fault");
}

/* Where every run has some, the error rate says it all. */
static bool errors_are_news(const Sweep *sweep)
{
    size_t run = 0;
    while (run < sweep->run_count && sweep->results[run].has_errors) {
        run++;
    }
    return sweep->seeds > 1 && run < sweep->run_count;
}

static json_t *make_row(const Sweep *sweep, size_t index, const PointResult *point)
{
    json_t *row = json_array();
    for (size_t i = 0; i < sweep->axis_count; i++) {
        char *text = axis_text(&sweep->axes[i], index);
        json_array_append_new(row, json_string(text));
        free(text);
    }
    json_array_append_new(row, status_cell(point));
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        Show show = figure_show(json_string_value(json_array_get(sweep->shown, i)));
        json_array_append_new(row, spread_text(point_spread(point, i), show, false));
    }
    if (sweep->options->verify) {
        json_array_append_new(row, oracle_cell(point));
    }
    if (sweep_has_expectations(sweep)) {
        json_array_append_new(row, expect_cell(point));
    }
    if (errors_are_news(sweep)) {
        json_array_append_new(row, seen_text(point->with_errors, point->count));
    }
    return row;
}

static json_t *make_head(const Sweep *sweep)
{
    json_t *head = json_array();
    for (size_t i = 0; i < sweep->axis_count; i++) {
        json_array_append_new(head, json_string(sweep->axes[i].name));
    }
    json_array_append_new(head, json_string("status"));
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        const char *path = json_string_value(json_array_get(sweep->shown, i));
        json_array_append_new(head,
                              json_string(path + (strncmp(path, "requests.", 9) == 0 ? 9 : 0)));
    }
    if (sweep->options->verify) {
        json_array_append_new(head, json_string("oracle"));
    }
    if (sweep_has_expectations(sweep)) {
        json_array_append_new(head, json_string("expect"));
    }
    if (errors_are_news(sweep)) {
        json_array_append_new(head, json_string("seeds with errors"));
    }
    return head;
}

json_t *sweep_table(const Sweep *sweep)
{
    json_t *rows = json_pack("[o]", make_head(sweep));
    for (size_t index = 0; index < sweep->point_count; index++) {
        PointResult point = sweep_point(sweep, index);
        if (point.count > 0) {
            json_array_append_new(rows, make_row(sweep, index, &point));
        }
    }
    return rows;
}
