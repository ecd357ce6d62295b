/* The table of a sweep: a row for each setting, over its seeds. */
#include "study/sweep/sweep.h"

#include "support/fatal.h"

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
    return claim_has_a_goal(sweep->points[0], NULL);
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
    return seen_in(status_text(*worst), point->statuses[*worst], point->count);
}

/* "requests.buy.response_ns.p99" is "buy.p99". */
static json_t *short_name(const char *path)
{
    const char *name = path + (strncmp(path, "requests.", 9) == 0 ? 9 : 0);
    const char *times = name > path ? strstr(name, ".response_ns.") : NULL;
    return times ? json_sprintf("%.*s%s", (int)(times - name), name, strrchr(times, '.'))
                 : json_string(name);
}

static json_t *why_not_sound(const Run *run)
{
    int code = run_exit_code(run);
    if (code == EXIT_DIFFERS || run->status == STATUS_WATCHDOG) {
        return json_string(code == EXIT_DIFFERS ? "INVALID" : "watchdog");
    }
    if (run_shows_fault(run) && run->figures_hold) {
        char *faults = run_faults(run);
        json_t *names = json_string(faults);
        free(faults);
        return names;
    }
    if (run_is_stuck(run) || run_is_stalled(run)) {
        return json_string(run_is_stuck(run) ? "stuck" : "stalled");
    }
    if (run->claim.miss) {
        return short_name(json_string_value(json_object_get(run->claim.miss, "path")));
    }
    if (run->is_overloaded || run->claim.undecided) {
        return json_string(run->is_overloaded ? "overload" : "undecided");
    }
    return json_sprintf("perhaps %s", run->hinted_fault);
}

static void add_result_cells(json_t *row, const PointResult *point)
{
    json_array_append_new(row, json_sprintf("%zu/%zu", point->sound, point->count));
    if (point->sound < point->count) {
        json_array_append_new(row, why_not_sound(judgement_telling_run(point->runs, point->count)));
    } else {
        json_array_append_new(row, json_string(point->with_outage ? "- (has an OUTAGE)" : "-"));
    }
}

/* Of a figure that has one bound, the seed that is worst by it decides. */
static json_t *figure_cell(const Sweep *sweep, const PointResult *point, size_t figure)
{
    const char *path = json_string_value(json_array_get(sweep->shown, figure));
    json_t *expect = json_object_get(point->runs->identity.scenario->json, "expect");
    json_t *wanted = json_object_get(expect, path);
    Spread spread = point_spread(point, figure);
    bool has_max = json_object_get(wanted, "max") ||
                   (json_is_number(wanted) && json_number_value(wanted) == 0);
    if (has_max != (json_object_get(wanted, "min") != NULL)) {
        spread.median = spread.least = spread.most = has_max ? spread.most : spread.least;
    }
    return spread_text(spread, figure_show(path), false);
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
    bool expects = sweep_has_expectations(sweep);
    if (expects) {
        add_result_cells(row, point);
    } else {
        json_array_append_new(row, status_cell(point));
    }
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        json_array_append_new(row, figure_cell(sweep, point, i));
    }
    if (!expects && sweep->options->verify) {
        json_array_append_new(row, oracle_cell(point));
    }
    if (!expects && errors_are_news(sweep)) {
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
    bool expects = sweep_has_expectations(sweep);
    json_array_append_new(head, json_string(expects ? "passes" : "status"));
    if (expects) {
        json_array_append_new(head, json_string("fails on"));
    }
    for (size_t i = 0; i < json_array_size(sweep->shown); i++) {
        json_array_append_new(head, short_name(json_string_value(json_array_get(sweep->shown, i))));
    }
    if (!expects && sweep->options->verify) {
        json_array_append_new(head, json_string("oracle"));
    }
    if (!expects && errors_are_news(sweep)) {
        json_array_append_new(head, json_string("seeds with errors"));
    }
    return head;
}

/* Lower is better, key by key. */
typedef struct {
    double keys[5];
} Rank;

static bool figures_hold(const Run *run)
{
    return run->figures_hold;
}

static Rank rank_of(const Sweep *sweep, size_t index)
{
    PointResult point = sweep_point(sweep, index);
    if (point.count == 0 || !sweep_has_expectations(sweep)) {
        return (Rank){{0, 0, 0, 0, (double)index}};
    }
    const Run *worst = runs_worst(point.runs, point.count);
    return (Rank){{-(double)point.sound, -(double)runs_count(point.runs, point.count, figures_hold),
                   -worst->good_share, worst->p99_ns, (double)index}};
}

static int compare_ranks(const void *a, const void *b)
{
    const Rank *first = a;
    const Rank *second = b;
    size_t key = 0;
    while (key + 1 < COUNT_OF(first->keys) && first->keys[key] == second->keys[key]) {
        key++;
    }
    return (first->keys[key] > second->keys[key]) - (first->keys[key] < second->keys[key]);
}

size_t *sweep_ranking(const Sweep *sweep)
{
    Rank *ranks = memory_allocate(sweep->point_count, sizeof *ranks);
    for (size_t i = 0; i < sweep->point_count; i++) {
        ranks[i] = rank_of(sweep, i);
    }
    qsort(ranks, sweep->point_count, sizeof *ranks, compare_ranks);
    size_t *ranking = memory_allocate(sweep->point_count, sizeof *ranking);
    for (size_t i = 0; i < sweep->point_count; i++) {
        ranking[i] = (size_t)ranks[i].keys[COUNT_OF(ranks->keys) - 1];
    }
    free(ranks);
    return ranking;
}

json_t *sweep_table(const Sweep *sweep)
{
    json_t *rows = json_pack("[o]", make_head(sweep));
    size_t *ranking = sweep_ranking(sweep);
    for (size_t i = 0; i < sweep->point_count; i++) {
        size_t index = sweep->axis_count > 1 ? ranking[i] : i;
        PointResult point = sweep_point(sweep, index);
        if (point.count > 0) {
            json_array_append_new(rows, make_row(sweep, index, &point));
        }
    }
    free(ranking);
    return rows;
}
