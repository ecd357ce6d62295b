#include "study/judge/regression.h"

#include "evidence/summary.h"
#include "study/judge/chance.h"
#include "study/judge/experiment.h"
#include "study/runs.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMES_THE_SEEDS = 10,
    TIMES_THE_P99 = 10,
};

/* The chance of a false alarm, from all the figures of a comparison together. */
static const double FALSE_ALARMS = 0.004;
static const double LEAST_SHARE_TOLERATED = 0.001;
static const double MOST_SHARE_TOLERATED = 0.01;

static const Measure OF_EACH_KIND[] = {
    {NULL, "error rate", "error_rate", .show = SHOW_SHARE},
    {NULL, "bad share", "good_share", .show = SHOW_SHARE, true},
    {NULL, "response mean", "response_ns.mean", .show = SHOW_DURATION},
    {NULL, "response p50", "response_ns.p50", .show = SHOW_DURATION},
    {NULL, "response p99", "response_ns.p99", .show = SHOW_DURATION},
    {NULL, "time down", "down_ns", .show = SHOW_DURATION},
};
/* Fewer quick failures raise a kind's times, though no answer is slower. Then these stand in. */
static const Measure OF_SUCCESSES[COUNT_OF(OF_EACH_KIND)] = {
    [2] = {NULL, "mean of successes", "latency_ns.mean", .show = SHOW_DURATION,
           .is_of_tasks = true},
    {NULL, "p50 of successes", "latency_ns.p50", .show = SHOW_DURATION, .is_of_tasks = true},
    {NULL, "p99 of successes", "latency_ns.p99", .show = SHOW_DURATION, .is_of_tasks = true},
};
static const Measure *const ERROR_RATE = &OF_EACH_KIND[0];
static const Measure *const BAD_SHARE = &OF_EACH_KIND[1];
static const Measure OF_THE_RUN[] = {
    {NULL, "backlog growth", "backlog_growth", .show = SHOW_AMOUNT},
    {NULL, "permits leaked", .show = SHOW_AMOUNT}};

size_t regression_figure_count(const Scenario *scenario)
{
    size_t count = COUNT_OF(OF_THE_RUN) + json_object_size(claim_goals(scenario));
    for (size_t i = 0; i < scenario->kind_count; i++) {
        count += scenario->kinds[i]->objective ? COUNT_OF(OF_EACH_KIND) : 0;
    }
    return count;
}

static size_t first_seeds(const Regression *regression)
{
    return (size_t)regression->options->seeds;
}

static Run *run_at(const Regression *regression, Sample sample, size_t seed)
{
    return seed < first_seeds(regression) ? &sample.runs[seed]
                                          : &sample.more[seed - first_seeds(regression)];
}

static bool is_beyond_chance(const Regression *regression, double chance)
{
    return chance * (double)regression->figures < FALSE_ALARMS;
}

static double measure_in(const Measure *measure, const Run *run)
{
    if (!measure->path) {
        return (double)run->leaked;
    }
    if (measure->is_of_tasks) {
        return figure_at(
            json_object_get(json_object_get(run->summary, "tasks"), measure->kind->name),
            measure->path);
    }
    bool is_of_a_kind = measure->kind && !measure->goal;
    double value = figure_at(
        is_of_a_kind ? requests_of_kind(run->summary, measure->kind) : run->summary, measure->path);
    if (isinf(value) && measure->kind) {
        return figure_at(requests_of_kind(run->summary, measure->kind), "recovery_at_least_ns");
    }
    return measure->is_the_bad_share ? 1 - value : value;
}

/* By how much a figure is worse. Of a goal with two bounds, only what lies outside them is. */
static double worsening(const Measure *measure, double before, double after)
{
    Sides sides = measure->goal ? claim_sides(measure->path, measure->goal) : (Sides){true};
    if (isnan(before) || isnan(after)) {
        return NAN;
    }
    if (sides.from_above == sides.from_below) {
        return claim_excess(measure->path, measure->goal, after) -
               claim_excess(measure->path, measure->goal, before);
    }
    return sides.from_above ? after - before : before - after;
}

/* A large rise of a time also spreads it, so a time counts by its share of the two together. */
static double scaled(const Measure *measure, double rise, double before, double after)
{
    return measure->show == SHOW_DURATION && rise != 0 ? rise / (before + after) : rise;
}

/* Fills in its means, and returns how much worse it is seed by seed. */
static Differences take_measure(const Regression *regression, Measure *measure, Sample old,
                                Sample new)
{
    Differences before = {0};
    Differences after = {0};
    Differences rises = {0};
    for (size_t seed = 0; seed < regression->seeds; seed++) {
        double was = measure_in(measure, run_at(regression, old, seed));
        double is = measure_in(measure, run_at(regression, new, seed));
        differences_add(&before, was);
        differences_add(&after, is);
        differences_add(&rises, scaled(measure, worsening(measure, was, is), was, is));
    }
    measure->before = before.count > 0 ? before.mean : NAN;
    measure->after = after.count > 0 ? after.mean : NAN;
    return rises;
}

static double tolerated(const Regression *regression, const Measure *measure)
{
    double share = option_tolerance(regression->options);
    if (measure->show != SHOW_SHARE) {
        return share * measure->before;
    }
    bool is_of_the_good = measure->goal && !claim_sides(measure->path, measure->goal).from_above;
    double bad = is_of_the_good ? 1 - measure->before : measure->before;
    return fmax(LEAST_SHARE_TOLERATED, fmin(MOST_SHARE_TOLERATED, share * bad));
}

static bool has_fewer_errors(const Regression *regression, const Kind *kind)
{
    Measure errors = *ERROR_RATE;
    errors.kind = kind;
    Differences gains = take_measure(regression, &errors, regression->new, regression->old);
    return gains.mean > 0 && is_beyond_chance(regression, differences_chance(gains));
}

static Measure judged(const Regression *regression, Measure measure)
{
    Differences rises = take_measure(regression, &measure, regression->old, regression->new);
    double room =
        tolerated(regression, &measure) - worsening(&measure, measure.before, measure.after);
    if (room < -1e-9) {
        measure.shift =
            is_beyond_chance(regression, differences_chance(rises)) ? SHIFT_WORSE : SHIFT_UNCLEAR;
        measure.rose_in_every_seed = rises.least > 0;
    } else if (measure.show == SHOW_SHARE && rises.mean > 0) {
        /* A few requests more or less can put a share on either side of its tolerance. */
        rises.mean = room;
        measure.may_be_over = !is_beyond_chance(regression, differences_chance(rises));
    }
    return measure;
}

static void add_measure(Regression *regression, Measure measure)
{
    regression->measures[regression->measure_count++] = judged(regression, measure);
}

static bool is_always_compared(const char *path, FigurePath parts)
{
    bool is = strcmp(path, OF_THE_RUN[0].path) == 0;
    for (size_t i = 0; i < COUNT_OF(OF_EACH_KIND); i++) {
        is |= strncmp(path, "requests.", 9) == 0 && strcmp(parts.figure, OF_EACH_KIND[i].path) == 0;
    }
    return is;
}

static void compare_figures(Regression *regression)
{
    const Scenario *scenario = regression->new.runs->identity.scenario;
    regression->measure_count = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        bool fails_less =
            scenario->kinds[i]->objective && has_fewer_errors(regression, scenario->kinds[i]);
        for (size_t figure = 0; scenario->kinds[i]->objective && figure < COUNT_OF(OF_EACH_KIND);
             figure++) {
            Measure measure = fails_less && OF_SUCCESSES[figure].path ? OF_SUCCESSES[figure]
                                                                      : OF_EACH_KIND[figure];
            measure.kind = scenario->kinds[i];
            add_measure(regression, measure);
        }
    }
    for (size_t i = 0; i < COUNT_OF(OF_THE_RUN); i++) {
        add_measure(regression, OF_THE_RUN[i]);
    }
    const char *path;
    json_t *goal;
    json_object_foreach (claim_goals(scenario), path, goal) {
        FigurePath parts = figure_path_read(scenario, path);
        Sides sides = claim_sides(path, goal);
        if ((sides.from_above || sides.from_below) && !is_always_compared(path, parts)) {
            Show show = figure_show(path);
            add_measure(regression, (Measure){parts.kind, path, path, goal,
                                              show == SHOW_COUNT ? SHOW_AMOUNT : show});
        }
    }
}

static void drop_slots(void *context, Run *run, json_t *summary, const Tally *tally)
{
    (void)context;
    (void)run;
    for (size_t i = 0; i < tally->scenario->kind_count; i++) {
        json_object_del(requests_of_kind(summary, tally->scenario->kinds[i]), "slots");
    }
}

/* Runs a scenario on the seeds that follow that run's, from the `first`th on. */
static Run *run_seeds(const Regression *regression, const Run *like, const Scenario *scenario,
                      size_t first, size_t end)
{
    Run *runs = memory_allocate(end - first, sizeof(Run));
    for (size_t i = first; i < end; i++) {
        runs[i - first].identity = (RunIdentity){scenario, like->identity.case_name,
                                                 (int64_t)((uint64_t)like->identity.seed + i)};
    }
    runs_execute(runs, end - first,
                 (Batch){regression->options->jobs, false, drop_slots, .seeks_every_fault = true,
                         .keeps_summaries = true, .doing = "further seeds: "});
    return runs;
}

static void runs_destroy(Run *runs, size_t count)
{
    for (size_t i = 0; runs && i < count; i++) {
        run_finish(&runs[i]);
    }
    free(runs);
}

/* The same runs, with `within` as these objectives have it. */
static Sample rerun_within(const Regression *regression, Sample sample, json_t *objectives)
{
    json_t *json = json_deep_copy(sample.runs->identity.scenario->json);
    json_object_del(json, "expect");
    if (!json_is_object(json_object_get(json, "objectives"))) {
        json_object_set_new(json, "objectives", json_object());
    }
    json_object_update(json_object_get(json, "objectives"), objectives);
    Scenario *scenario = scenario_load(json, &(Problem){0});
    json_decref(json);
    INVARIANT(scenario);
    Run *runs = run_seeds(regression, sample.runs, scenario, 0, regression->seeds);
    scenario_destroy(scenario);
    return (Sample){runs, runs + first_seeds(regression)};
}

static double old_median(const Regression *regression, const Kind *kind, const char *path)
{
    double *values = memory_allocate(regression->seeds, sizeof *values);
    for (size_t seed = 0; seed < regression->seeds; seed++) {
        values[seed] = figure_at(
            requests_of_kind(run_at(regression, regression->old, seed)->summary, kind), path);
    }
    double median = spread_of(values, regression->seeds).median;
    free(values);
    return median;
}

/* Marks the kinds whose bad share was halved. An answer that takes for ever mends no error, so a
 * kind with no `within` gets one for this. */
static void find_fixed(const Regression *regression, bool *is_fixed)
{
    const Scenario *scenario = regression->new.runs->identity.scenario;
    json_t *objectives = json_object();
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        double p99_ns = old_median(regression, kind, "response_ns.p99");
        if (kind->objective && kind->objective->within_ns == ENDLESS && !isnan(p99_ns)) {
            json_object_set_new(
                objectives, kind->name,
                json_pack("{s:o}", "within",
                          duration_json((int64_t)fmin(TIMES_THE_P99 * p99_ns, 0x1p61))));
        }
    }
    bool reruns = json_object_size(objectives) > 0;
    Sample old = reruns ? rerun_within(regression, regression->old, objectives) : regression->old;
    Sample new = reruns ? rerun_within(regression, regression->new, objectives) : regression->new;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        Measure bad = *BAD_SHARE;
        bad.kind = scenario->kinds[i];
        Differences gains = take_measure(regression, &bad, new, old);
        is_fixed[i] = 2 * bad.before <= bad.after && gains.mean > LEAST_SHARE_TOLERATED &&
                      is_beyond_chance(regression, differences_chance(gains));
    }
    if (reruns) {
        runs_destroy(old.runs, regression->seeds);
        runs_destroy(new.runs, regression->seeds);
    }
    json_decref(objectives);
}

static double bad_requests(const Regression *regression, Sample sample)
{
    const Scenario *scenario = sample.runs->identity.scenario;
    double bad = 0;
    for (size_t seed = 0; seed < regression->seeds; seed++) {
        for (size_t i = 0; i < scenario->kind_count; i++) {
            json_t *of =
                requests_of_kind(run_at(regression, sample, seed)->summary, scenario->kinds[i]);
            bad += of ? figure_at(of, "offered") - figure_at(of, "pending") - figure_at(of, "good")
                      : 0;
        }
    }
    return bad;
}

static Sample rerun_twins(const Regression *regression, Sample sample)
{
    Experiment twin;
    experiment_init(&twin, &sample.runs->identity, sample.runs->load_end_ns);
    experiment_make_twin(&twin);
    Run *runs = run_seeds(regression, sample.runs, &twin.scenario, 0, regression->seeds);
    experiment_finish(&twin);
    return (Sample){runs, runs + first_seeds(regression)};
}

/* Marks the kinds that were down, unless what they now pay outweighs the fix or needs no fault. */
static void find_already_down(const Regression *regression, bool *is_spared)
{
    const Scenario *scenario = regression->new.runs->identity.scenario;
    Regression twins = *regression;
    twins.old = rerun_twins(regression, regression->old);
    twins.new = rerun_twins(regression, regression->new);
    bool is_a_loss =
        bad_requests(regression, regression->new) > bad_requests(regression, regression->old);
    for (size_t i = 0; i < scenario->kind_count && !is_a_loss; i++) {
        Measure bad = *BAD_SHARE;
        bad.kind = scenario->kinds[i];
        is_spared[i] |= old_median(regression, bad.kind, "down_ns") > 0 &&
                        (old_median(&twins, bad.kind, "down_ns") > 0 ||
                         judged(&twins, bad).shift != SHIFT_WORSE);
    }
    runs_destroy(twins.old.runs, regression->seeds);
    runs_destroy(twins.new.runs, regression->seeds);
}

static void spare_costs_of_a_fix(Regression *regression)
{
    const Scenario *scenario = regression->new.runs->identity.scenario;
    const Measure *end = regression->measures + regression->measure_count;
    bool any_kind_pays = false;
    for (const Measure *measure = regression->measures; measure < end; measure++) {
        any_kind_pays |= measure->kind && measure->shift != SHIFT_NONE;
    }
    bool *is_spared = memory_allocate(scenario->kind_count, sizeof(bool));
    if (any_kind_pays) {
        find_fixed(regression, is_spared);
    }
    regression->fixed = NULL;
    for (size_t i = 0; i < scenario->kind_count && !regression->fixed; i++) {
        regression->fixed = is_spared[i] ? scenario->kinds[i] : NULL;
    }
    bool another_pays = false;
    for (const Measure *measure = regression->measures; measure < end; measure++) {
        another_pays |=
            measure->kind && measure->shift != SHIFT_NONE && !is_spared[measure->kind->index];
    }
    if (regression->fixed && another_pays) {
        find_already_down(regression, is_spared);
    }
    for (Measure *measure = regression->measures; measure < end; measure++) {
        if (measure->kind && measure->shift != SHIFT_NONE && is_spared[measure->kind->index]) {
            measure->shift = SHIFT_COST;
        }
    }
    free(is_spared);
}

#define OVERLOAD "overload"

/* Maps each goal that a run misses, and each fault that it shows, to a sentence. */
static json_t *troubles_of(const Regression *regression, const Run *run)
{
    json_t *troubles = json_object();
    const char *path;
    json_t *goal;
    json_object_foreach (claim_goals(run->identity.scenario), path, goal) {
        json_t *alone = json_pack("{s:O}", path, goal);
        Claim claim = claim_judge(alone, run->summary);
        if (claim.miss) {
            json_object_set(troubles, path, json_object_get(claim.miss, "text"));
        }
        claim_finish(&claim);
        json_decref(alone);
    }
    char *faults = run_faults(run);
    for (char *rest = *faults ? faults : NULL; rest;) {
        const char *name = strsep(&rest, " ");
        json_object_set_new(troubles, name, json_sprintf("it shows the fault %s", name));
    }
    const char *list = json_string_value(json_object_get(run->claim.miss, "path"));
    if (list && run->figures_hold && run_is_verified(run) &&
        (!*faults || strcmp(list, "findings") != 0)) {
        json_object_set_new(troubles, list, json_string(run_reason(run)));
    }
    free(faults);
    if (regression->options->no_verify && run->hinted_fault) {
        json_object_set_new(troubles, run->hinted_fault,
                            json_sprintf("its figures hint at a fault: %s", run->hinted_fault));
    }
    if (run->is_overloaded) {
        json_object_set_new(troubles, OVERLOAD, json_string(run_overload_text(run)));
    }
    return troubles;
}

static bool is_a_fault(const Regression *regression, const Trouble *trouble)
{
    json_t *goal =
        json_object_get(claim_goals(regression->new.runs->identity.scenario), trouble->name);
    return !goal && strcmp(trouble->name, OVERLOAD) != 0;
}

/* `by_seed` has the troubles of the old file's run and of the new one's, for each seed. */
static void add_trouble(Regression *regression, Trouble trouble, json_t *by_seed)
{
    size_t only_old = 0;
    size_t only_new = 0;
    for (size_t seed = 0; seed < regression->seeds; seed++) {
        const Run *runs[] = {run_at(regression, regression->old, seed),
                             run_at(regression, regression->new, seed)};
        if (is_a_fault(regression, &trouble) && !regression->options->no_verify &&
            (run_is_in_doubt(runs[0]) || run_is_in_doubt(runs[1])) &&
            seed >= first_seeds(regression)) {
            continue;
        }
        bool was = json_object_get(json_array_get(by_seed, 2 * seed), trouble.name);
        bool is = json_object_get(json_array_get(by_seed, 2 * seed + 1), trouble.name);
        trouble.seeds++;
        trouble.before += was;
        trouble.after += is;
        only_old += was && !is;
        only_new += is && !was;
    }
    if (trouble.after > trouble.before) {
        bool never_was = trouble.before == 0 && regression->seeds > first_seeds(regression);
        bool is_sure =
            is_beyond_chance(regression, binomial_tail(only_old, only_old + only_new, 0.5));
        trouble.shift = never_was || is_sure ? SHIFT_WORSE : SHIFT_UNCLEAR;
    }
    regression->troubles = memory_reserve(regression->troubles, &regression->trouble_capacity,
                                          regression->trouble_count + 1, sizeof trouble);
    regression->troubles[regression->trouble_count++] = trouble;
}

static void compare_troubles(Regression *regression)
{
    json_decref(regression->texts);
    json_t *by_seed = regression->texts = json_array();
    for (size_t seed = 0; seed < regression->seeds; seed++) {
        json_array_append_new(by_seed,
                              troubles_of(regression, run_at(regression, regression->old, seed)));
        json_array_append_new(by_seed,
                              troubles_of(regression, run_at(regression, regression->new, seed)));
    }
    regression->trouble_count = 0;
    json_t *told = json_object();
    for (size_t seed = 0; seed < first_seeds(regression); seed++) {
        const char *name;
        json_t *text;
        json_object_foreach (json_array_get(by_seed, 2 * seed + 1), name, text) {
            if (!json_object_get(told, name)) {
                json_object_set(told, name, text);
                add_trouble(regression,
                            (Trouble){name, &regression->new.runs[seed], json_string_value(text)},
                            by_seed);
            }
        }
    }
    json_decref(told);
}

Shift regression_shift(const Regression *regression)
{
    Shift worst = SHIFT_NONE;
    for (size_t i = 0; i < regression->measure_count; i++) {
        worst = (Shift)larger(worst, regression->measures[i].shift);
    }
    for (size_t i = 0; i < regression->trouble_count; i++) {
        worst = (Shift)larger(worst, regression->troubles[i].shift);
    }
    return worst;
}

static void compare(Regression *regression)
{
    compare_troubles(regression);
    compare_figures(regression);
    spare_costs_of_a_fix(regression);
}

void regression_judge(Regression *regression)
{
    size_t first = first_seeds(regression);
    if (!regression->measures) {
        regression->measures = memory_allocate(
            regression_figure_count(regression->new.runs->identity.scenario), sizeof(Measure));
    }
    regression->seeds = first;
    compare(regression);
    bool is_open = false;
    bool fault_is_open = false;
    for (size_t i = 0; i < regression->measure_count; i++) {
        is_open |=
            regression->measures[i].shift == SHIFT_UNCLEAR || regression->measures[i].may_be_over;
    }
    for (const Trouble *trouble = regression->troubles;
         trouble && trouble < regression->troubles + regression->trouble_count; trouble++) {
        is_open |= trouble->shift == SHIFT_UNCLEAR;
        fault_is_open |= trouble->shift == SHIFT_UNCLEAR && is_a_fault(regression, trouble);
    }
    if (!is_open || regression_shift(regression) == SHIFT_WORSE) {
        return;
    }
    regression->seeds = TIMES_THE_SEEDS * first;
    Sample *samples[] = {&regression->old, &regression->new};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        Sample *sample = samples[i];
        if (!sample->more) {
            sample->more = run_seeds(regression, sample->runs, sample->runs->identity.scenario,
                                     first, regression->seeds);
        }
        if (fault_is_open) {
            runs_verify(sample->more, regression->seeds - first, regression->options->jobs,
                        run_is_in_doubt);
        }
    }
    compare(regression);
}

void regression_finish(Regression *regression)
{
    runs_destroy(regression->old.more, (TIMES_THE_SEEDS - 1) * first_seeds(regression));
    runs_destroy(regression->new.more, (TIMES_THE_SEEDS - 1) * first_seeds(regression));
    free(regression->measures);
    free(regression->troubles);
    json_decref(regression->texts);
}
