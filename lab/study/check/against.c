/* Whether a file is worse than an older one. docs/spec/studies.md has the rules. */
#include "study/check/check.h"

#include "evidence/summary.h"
#include "support/fatal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_SEEDS_TO_ACQUIT = 5
};

/* The chance of a false alarm, from all the figures of a comparison together. */
static const double FALSE_ALARMS = 0.004;

const Yardstick YARDSTICKS[YARDSTICK_COUNT] = {
    [BY_BAD_SHARE] = {"bad requests", "good_share", SHOW_SHARE},
    [BY_P99] = {"response p99", "response_ns.p99", SHOW_DURATION},
    [BY_TIME_DOWN] = {"time down", "down_ns", SHOW_DURATION},
};

/* The old file, and its own view of the command line. */
typedef struct {
    Check check;
    Options options;
} Old;

bool against_init(Check *check)
{
    Old *old = memory_allocate(1, sizeof *old);
    check->old = &old->check;
    Options *options = &old->options;
    *options = *check->options;
    options->seed = check->runs[0].identity.seed;
    options->has_seed = options->is_lenient = true;
    options->html = NULL;
    char *folder = memory_format("%s-old", check->folder);
    return check_init(&old->check, options->against, options, folder);
}

static void changes_finish(Check *check)
{
    for (size_t i = 0; check->changes && i < check->input.case_count; i++) {
        json_decref(check->changes[i].regressions);
        json_decref(check->changes[i].missed_in_both);
        json_decref(check->changes[i].remarks);
        json_decref(check->changes[i].changes);
    }
    free(check->changes);
}

void against_finish(Check *check)
{
    changes_finish(check);
    if (check->old) {
        check_finish(check->old);
        free(check->old);
    }
}

const Change *against_change(const Check *check, size_t index)
{
    return check->changes && check->changes[index].old_index != SIZE_MAX ? &check->changes[index]
                                                                         : NULL;
}

static double measure(const Check *check, size_t index, size_t seed, const char *kind,
                      size_t yardstick)
{
    double value = figure_at(json_object_get(check->requests[index * check->seeds + seed], kind),
                             YARDSTICKS[yardstick].path);
    return yardstick == BY_BAD_SHARE ? 1 - value : value;
}

double against_mean(const Check *check, size_t index, const char *kind, size_t yardstick)
{
    double sum = 0;
    double count = 0;
    for (size_t seed = 0; seed < check->seeds; seed++) {
        double value = measure(check, index, seed, kind, yardstick);
        sum += isnan(value) ? 0 : value;
        count += !isnan(value);
    }
    return count > 0 ? sum / count : NAN;
}

typedef struct {
    const Check *new, *old;
    size_t index;
    Change *change;
    double chance; /* below which one figure's rise is no accident */
} Pair;

/* A paired t-test, on one side. Times are compared by their ratio, since a large rise also
 * spreads them. */
static double chance_of_the_rise(const Pair *pair, const char *kind, size_t yardstick)
{
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (size_t seed = 0; seed < pair->new->seeds; seed++) {
        double after = measure(pair->new, pair->index, seed, kind, yardstick);
        double before = measure(pair->old, pair->change->old_index, seed, kind, yardstick);
        double rise = yardstick == BY_P99 ? log1p(after) - log1p(before) : after - before;
        if (!isnan(rise)) {
            double from_mean = rise - mean;
            mean += from_mean / ++count;
            squares += from_mean * (rise - mean);
        }
    }
    if (count < 2 || mean <= 0) {
        return 1;
    }
    return squares > 0
               ? chance_of_t_above(mean / sqrt(squares / (count - 1) / count), (size_t)count - 1)
               : 0;
}

static bool doubled_in_every_seed(const Pair *pair, const char *kind, size_t yardstick)
{
    for (size_t seed = 0; seed < pair->new->seeds; seed++) {
        if (!(measure(pair->new, pair->index, seed, kind, yardstick) >
              2 * measure(pair->old, pair->change->old_index, seed, kind, yardstick))) {
            return false;
        }
    }
    return true;
}

/* A fix may shed a kind while it is down anyway. That leaves its usual request as quick. */
static bool may_be_shed(const Pair *pair, const char *kind)
{
    size_t old = pair->change->old_index;
    bool was_mostly_good = check_spread(pair->old, old, kind, "good_share", false).median > 2.0 / 3;
    bool is_slower = check_spread(pair->new, pair->index, kind, "response_ns.p50", false).least >
                     2 * check_spread(pair->old, old, kind, "response_ns.p50", false).most;
    return check_spread(pair->old, old, kind, "down_ns", false).median > 0 &&
           !(was_mostly_good && is_slower);
}

static void compare_figure(const Pair *pair, const char *kind, size_t yardstick)
{
    Change *change = pair->change;
    double before = against_mean(pair->old, change->old_index, kind, yardstick);
    double after = against_mean(pair->new, pair->index, kind, yardstick);
    if (!(after > before * (1 + option_tolerance(pair->new->options)) + 1e-9)) {
        return;
    }
    double chance = chance_of_the_rise(pair, kind, yardstick);
    bool cannot_acquit =
        pair->new->seeds < FEWEST_SEEDS_TO_ACQUIT || doubled_in_every_seed(pair, kind, yardstick);
    bool is_a_cost = yardstick != BY_TIME_DOWN && may_be_shed(pair, kind);
    bool is_sure = chance < pair->chance;
    if (!is_sure && chance > 0.05 && !cannot_acquit) {
        return;
    }
    const char *word = is_a_cost ? "cost" : is_sure ? "worse" : "unclear";
    const char *why = is_a_cost ? "; it was down already, so only its time down counts"
                      : is_sure ? ""
                                : ", which may be chance; more --seeds would tell";
    Show show = YARDSTICKS[yardstick].show;
    json_array_append_new(is_sure && !is_a_cost ? change->regressions : change->remarks,
                          json_sprintf("\"%s\": %s rose from %s to %s%s", kind,
                                       YARDSTICKS[yardstick].label, figure_text(before, show).text,
                                       figure_text(after, show).text, why));
    change->has_a_cost |= is_a_cost;
    if (!is_sure && !is_a_cost && cannot_acquit) {
        change->exit_code = EXIT_UNKNOWN;
    }
    if (!json_object_get(change->changes, kind)) {
        json_object_set_new(change->changes, kind, json_object());
    }
    json_object_set_new(json_object_get(change->changes, kind), YARDSTICKS[yardstick].label,
                        json_string(word));
}

static void compare_figures(const Pair *pair)
{
    Change *change = pair->change;
    json_t *kinds = json_copy(pair->old->requests[change->old_index * pair->old->seeds]);
    json_object_update(kinds, pair->new->requests[pair->index * pair->new->seeds]);
    bool has_compared = false;
    const char *kind;
    json_t *unused;
    json_object_foreach (kinds, kind, unused) {
        double before = against_mean(pair->old, change->old_index, kind, BY_BAD_SHARE);
        double after = against_mean(pair->new, pair->index, kind, BY_BAD_SHARE);
        has_compared |= !isnan(before) && !isnan(after);
        if (isnan(after) && !isnan(before)) {
            json_array_append_new(
                change->remarks,
                json_sprintf("\"%s\" has no requests now, so it was not compared", kind));
        } else if (isnan(before) && !isnan(after)) {
            json_array_append_new(
                change->remarks,
                json_sprintf("\"%s\" is new, so it was not compared; %s of its requests are bad",
                             kind, figure_text(after, SHOW_SHARE).text));
        }
        for (size_t yardstick = 0; yardstick < YARDSTICK_COUNT; yardstick++) {
            compare_figure(pair, kind, yardstick);
        }
    }
    if (!has_compared && json_array_size(change->remarks) > 0) {
        change->exit_code = EXIT_UNKNOWN;
    }
    json_decref(kinds);
}

typedef struct {
    size_t count;
    json_t *first; /* in words; the caller frees it */
} Misses;

static Misses misses_of(const Run *runs, size_t seeds, const char *path, json_t *wanted)
{
    Misses misses = {0};
    json_t *expect = json_pack("{s:O}", path, wanted);
    for (const Run *run = runs; run < runs + seeds; run++) {
        Claim claim = claim_judge(expect, run->summary);
        if (claim.miss && misses.count++ == 0) {
            misses.first = json_sprintf("in seed %" PRId64 ", %s", run->identity.seed,
                                        json_string_value(json_object_get(claim.miss, "text")));
        }
        claim_finish(&claim);
    }
    json_decref(expect);
    return misses;
}

/* Those of this bound in the old file, unless that meets its own on the same figure. */
static Misses old_misses(const Pair *pair, const char *path, json_t *wanted)
{
    const Run *runs = check_case_runs(pair->old, pair->change->old_index);
    json_t *own = json_object_get(json_object_get(runs->identity.scenario->json, "expect"), path);
    json_t *outline = summary_outline(runs->identity.scenario);
    bool has_figure = outline_find(outline, path, &(Problem){0}) != NULL;
    json_decref(outline);
    Misses of_its_own = misses_of(runs, pair->old->seeds, path, own ? own : wanted);
    json_decref(of_its_own.first);
    return has_figure && of_its_own.count ? misses_of(runs, pair->old->seeds, path, wanted)
                                          : (Misses){0};
}

static void compare_expectations(const Pair *pair)
{
    const Run *runs = check_case_runs(pair->new, pair->index);
    size_t seeds = pair->new->seeds;
    const char *path;
    json_t *wanted;
    json_object_foreach (json_object_get(runs->identity.scenario->json, "expect"), path, wanted) {
        Misses misses = misses_of(runs, seeds, path, wanted);
        Misses before = misses.count ? old_misses(pair, path, wanted) : (Misses){0};
        if (misses.count) {
            json_array_append_new(
                before.count ? pair->change->missed_in_both : pair->change->regressions,
                json_sprintf("%s; missed in %zu of %zu seeds, and in %zu before%s%s",
                             json_string_value(misses.first), misses.count, seeds, before.count,
                             before.count ? ", when " : "",
                             before.count ? json_string_value(before.first) : ""));
        }
        json_decref(misses.first);
        json_decref(before.first);
    }
}

static const char *missed_list(const Run *run)
{
    const char *path = json_string_value(json_object_get(run->claim.miss, "path"));
    return path && (strcmp(path, "findings") == 0 || strcmp(path, "warnings") == 0) ? path : NULL;
}

static bool any_has(const Run *runs, size_t seeds, const char *finding, const char *list)
{
    for (const Run *run = runs; run < runs + seeds; run++) {
        if (list ? missed_list(run) && strcmp(missed_list(run), list) == 0
                 : run_has_finding(run, finding)) {
            return true;
        }
    }
    return false;
}

/* Returns whether it shows any fault. */
static bool compare_faults(const Pair *pair, const Run *run, json_t *told)
{
    const Run *old = check_case_runs(pair->old, pair->change->old_index);
    char *faults = run_faults(run);
    bool shows_any = *faults != '\0';
    for (char *rest = shows_any ? faults : NULL; rest;) {
        const char *name = strsep(&rest, " ");
        bool is_old = any_has(old, pair->old->seeds, name, NULL);
        if (!json_object_get(told, name) &&
            !(is_old && claim_declares(run->identity.scenario, name))) {
            json_object_set_new(told, name, json_null());
            json_array_append_new(is_old ? pair->change->missed_in_both : pair->change->regressions,
                                  json_sprintf("in seed %" PRId64 ", it shows the fault %s, %s",
                                               run->identity.seed, name,
                                               is_old ? "as before" : "which is new"));
        }
    }
    free(faults);
    return shows_any;
}

static void compare_findings(const Pair *pair)
{
    const Run *runs = check_case_runs(pair->new, pair->index);
    const Run *old = check_case_runs(pair->old, pair->change->old_index);
    json_t *told = json_object();
    for (const Run *run = runs; run < runs + pair->new->seeds; run++) {
        bool shows_a_fault = compare_faults(pair, run, told);
        const char *list = missed_list(run);
        bool is_stuck = run->status == STATUS_STUCK && !run_is_verified(run) &&
                        !claim_declares(run->identity.scenario, NULL);
        list = is_stuck ? "findings" : list;
        if (list && !(shows_a_fault && strcmp(list, "findings") == 0) &&
            !json_object_get(told, list)) {
            json_object_set_new(told, list, json_null());
            bool is_old = is_stuck ? runs_count(old, pair->old->seeds, run_is_stuck) > 0
                                   : any_has(old, pair->old->seeds, NULL, list);
            json_array_append_new(is_old ? pair->change->missed_in_both : pair->change->regressions,
                                  json_sprintf("in seed %" PRId64 ", %s", run->identity.seed,
                                               is_stuck ? "the run is stuck" : run_reason(run)));
        }
    }
    json_decref(told);
}

static bool was_stopped(const Run *run)
{
    return run->status == STATUS_WATCHDOG;
}

static bool is_invalid(const Run *run)
{
    return run->verdict == VERDICT_INVALID;
}

static bool is_undecided(const Run *run)
{
    return run->claim.undecided != NULL;
}

static void conclude(const Pair *pair)
{
    Change *change = pair->change;
    size_t seeds = pair->new->seeds;
    Run *runs = check_case_runs(pair->new, pair->index);
    const Run *invalid = runs_find(runs, seeds, is_invalid);
    invalid = invalid ? invalid
                      : runs_find(check_case_runs(pair->old, change->old_index), seeds, is_invalid);
    const Run *stopped = runs_find(runs, seeds, was_stopped);
    if (invalid || stopped) {
        const Run *run = invalid ? invalid : stopped;
        change->exit_code = run_exit_code(run);
        json_array_append_new(change->remarks, json_sprintf("in seed %" PRId64 ", %s",
                                                            run->identity.seed, run_reason(run)));
        return;
    }
    compare_expectations(pair);
    compare_findings(pair);
    compare_figures(pair);
    const Run *undecided = runs_find(runs, seeds, is_undecided);
    if (json_array_size(change->regressions) > 0) {
        change->exit_code = EXIT_UNHEALTHY;
    } else if (undecided) {
        change->exit_code = EXIT_UNKNOWN;
        json_array_append_new(
            change->remarks,
            json_sprintf("in seed %" PRId64 ", %s", undecided->identity.seed,
                         json_string_value(json_object_get(undecided->claim.undecided, "text"))));
    }
}

static size_t old_index_of(const Check *old, const char *name)
{
    for (size_t i = 0; i < old->input.case_count; i++) {
        if (strcmp(scenario_file_case_name(&old->input, i), name) == 0) {
            return runs_find(check_case_runs(old, i), old->seeds, was_stopped) ? SIZE_MAX : i;
        }
    }
    return SIZE_MAX;
}

void against_judge(Check *check)
{
    changes_finish(check);
    size_t cases = check->input.case_count;
    check->changes = memory_allocate(cases, sizeof(Change));
    size_t figures = 0;
    for (size_t i = 0; i < cases; i++) {
        figures += YARDSTICK_COUNT * json_object_size(check->requests[i * check->seeds]);
    }
    for (size_t i = 0; i < cases; i++) {
        Change *change = &check->changes[i];
        *change = (Change){old_index_of(check->old, scenario_file_case_name(&check->input, i)),
                           0,
                           false,
                           json_array(),
                           json_array(),
                           json_array(),
                           json_object()};
        if (change->old_index != SIZE_MAX) {
            conclude(&(Pair){check, check->old, i, change,
                             FALSE_ALARMS / (double)larger(1, (int64_t)figures)});
        }
    }
}
