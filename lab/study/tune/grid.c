/* The grid of a search, and what is known of each combination of settings in it. */
#include "study/tune/tune.h"

#include "evidence/capture.h"
#include "evidence/summary.h"
#include "study/figure.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/hash.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEEDS_OF_TUNE = 1000,
    FIRST_LONGER_SEEDS = 2,
    /* The default budget, in runs of each case. */
    SMALL_GRID = 64,
    FEWEST_TRIALS = 60,
    MOST_TRIALS = 1000,
    MOST_TRIALS_WITH_NO_OBJECTIVE = 400,
    SHARES_OF_THE_GRID = 20,
};

/* What a run that meets its figures, but is unsound, counts as. */
static const double DISTANCE_OF_THE_UNSOUND = 0.3;

static int compare_values(const void *a, const void *b)
{
    double one = value_size(*(json_t *const *)a);
    double other = value_size(*(json_t *const *)b);
    return (one > other) - (one < other);
}

/* Returns false if one is a word, which has no place among numbers. Doubles are dropped. */
static bool put_in_order(Axis *axis)
{
    size_t count = json_array_size(axis->values);
    json_t **values = memory_allocate(count, sizeof(json_t *));
    bool has_order = true;
    for (size_t i = 0; i < count; i++) {
        values[i] = json_array_get(axis->values, i);
        has_order &= value_size(values[i]) >= 0;
    }
    if (has_order) {
        qsort(values, count, sizeof(json_t *), compare_values);
    }
    json_t *ordered = json_array();
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !json_equal(values[i], values[i - 1])) {
            json_array_append(ordered, values[i]);
        }
    }
    free(values);
    json_decref(axis->values);
    axis->values = ordered;
    return has_order;
}

static void read_axes(Tune *tune)
{
    const Options *options = tune->options;
    size_t count = json_array_size(options->varied);
    if (count == 0 || count > MOST_AXES) {
        fatal("give from 1 to %d of --vary NAME=RANGE, as in --vary threads=4..64", MOST_AXES);
    }
    json_t *named = json_copy(options->settings);
    for (size_t i = 0; i < count; i++) {
        Axis *axis = &tune->axes[tune->axis_count++];
        *axis = axis_parse(json_string_value(json_array_get(options->varied, i)));
        if (json_object_get(named, axis->name)) {
            fatal("--vary %s: that parameter is also set, or varied twice", axis->name);
        }
        if (json_array_size(axis->values) > MOST_POINTS) {
            fatal("--vary %s: more than the limit of 10,000 values", axis->name);
        }
        json_object_set_new(named, axis->name, json_null());
        bool has_order = put_in_order(axis);
        tune->grid_size *= (double)json_array_size(axis->values);
        if (tune->objective && strcmp(tune->objective, axis->name) == 0) {
            if (!has_order) {
                fatal("%s takes words, of which none is the least or the most", axis->name);
            }
            tune->objective_axis = axis;
        }
    }
    json_decref(named);
}

/* Some combinations may make no scenario, such as a `core` above `max`. One of a few must. */
static Combination *first_good_combination(Tune *tune)
{
    Combination *combination = NULL;
    for (size_t tries = 0; tries < SMALL_GRID && (!combination || combination->refusal); tries++) {
        Place place = {0};
        for (size_t i = 0; i < tune->axis_count; i++) {
            place.at[i] = (uint16_t)(tries ? hash_mix(tries, i) % tune_axis_size(tune, i)
                                           : tune_axis_size(tune, i) / 2);
        }
        combination = tune_combination(tune, place);
    }
    if (combination->refusal) {
        fatal("%s", document_complaint(tune->options->paths[0], combination->refusal));
    }
    return combination;
}

static void check_goals(const Tune *tune, const Combination *combination)
{
    bool expects = false;
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        const Scenario *scenario = combination->candidate.cases[i];
        expects |= json_object_size(claim_goals(scenario)) > 0;
        json_t *outline = summary_outline(scenario);
        if (tune->objective && !tune->objective_axis &&
            !json_is_number(outline_find(outline, tune->objective, &(Problem){0}))) {
            fatal(
                "\"%s\" is neither a varied parameter nor one number of the summary, such as requests.KIND.response_ns.p99",
                tune->objective);
        }
        json_decref(outline);
    }
    if (!expects) {
        fatal(
            "%s: no case has an \"expect\", so there is nothing to meet; add one, or take the file that evlab chaos -o writes",
            tune->options->paths[0]);
    }
}

static void set_budget(Tune *tune)
{
    double cases = (double)trials_case_count(&tune->trials);
    double seeds = (double)tune->seeds;
    double most = tune->objective ? MOST_TRIALS : MOST_TRIALS_WITH_NO_OBJECTIVE;
    double trials =
        tune->grid_size <= SMALL_GRID
            ? 2 * (tune->grid_size + 1) * seeds
            : fmax(FEWEST_TRIALS + 4 * seeds,
                   fmin(most + 20 * seeds, tune->grid_size * seeds / SHARES_OF_THE_GRID));
    tune->budget = tune->options->budget ? (size_t)tune->options->budget : (size_t)(cases * trials);
    if (!tune_affords(tune, 2 * tune->seeds)) {
        fatal("--budget: proving one setting takes %.0f runs; give more, or fewer --seeds",
              2 * seeds * cases);
    }
}

static void measure(void *context, Run *run, json_t *summary, const Tally *tally)
{
    const Tune *tune = context;
    run->distance = claim_distance(json_object_get(tally->scenario->json, "expect"), summary);
    run->objective =
        tune->objective && !tune->objective_axis ? figure_at(summary, tune->objective) : 0;
}

void tune_init(Tune *tune, const Options *options)
{
    if (options->minimized && options->maximized) {
        fatal("give only one of --minimize and --maximize");
    }
    if (options->seeds > MOST_SEEDS_OF_TUNE) {
        fatal("--seeds: more than the limit of 1,000");
    }
    *tune = (Tune){options,
                   .grid_size = 1,
                   .seeds = (size_t)options->seeds,
                   .objective = options->minimized ? options->minimized : options->maximized,
                   .sign = options->maximized ? -1 : 1,
                   .index = json_object(),
                   .folder = scenario_file_folder(options->out, options->paths[0], ".tune")};
    read_axes(tune);
    trials_init(&tune->trials, options,
                json_array_size(options->cases) ? json_incref(options->cases) : NULL);
    tune->trials.batch = (Batch){options->jobs, false, measure, tune,
                                 .keeps_summaries = options->csv || options->series};
    trials_hold_errors(&tune->trials, options->minimized);
    check_goals(tune, first_good_combination(tune));
    set_budget(tune);
    runs_check_oracle();
    capture_check_destination(tune->folder, NULL);
    tune->kept = memory_allocate(trials_case_count(&tune->trials), sizeof(Run *));
}

static char *key_of(const Tune *tune, Place place)
{
    char *key = memory_allocate(2 * MOST_AXES + 1, 1);
    for (size_t i = 0; i < tune->axis_count; i++) {
        key[2 * i] = (char)(1 + place.at[i] / 100);
        key[2 * i + 1] = (char)(1 + place.at[i] % 100);
    }
    return key;
}

Combination *tune_find(const Tune *tune, Place place)
{
    char *key = key_of(tune, place);
    json_t *number = json_object_get(tune->index, key);
    free(key);
    return number ? tune->tried[json_integer_value(number)] : NULL;
}

Combination *tune_combination(Tune *tune, Place place)
{
    Combination *combination = tune_find(tune, place);
    if (combination) {
        return combination;
    }
    char *key = key_of(tune, place);
    json_object_set_new(tune->index, key, json_integer((json_int_t)tune->tried_count));
    free(key);
    tune->tried =
        memory_reserve(tune->tried, &tune->capacity, tune->tried_count + 1, sizeof(Combination *));
    combination = tune->tried[tune->tried_count++] = memory_allocate(1, sizeof *combination);
    *combination = (Combination){place, {json_object()}, .distance = 1};
    for (size_t i = 0; i < tune->axis_count; i++) {
        json_object_set(combination->candidate.settings, tune->axes[i].name,
                        json_array_get(tune->axes[i].values, place.at[i]));
    }
    if (tune->objective_axis) {
        combination->cost = tune->sign * place.at[tune->objective_axis - tune->axes];
    }
    Problem problem;
    if (!candidate_load(&tune->trials, &combination->candidate, &problem)) {
        combination->refusal = memory_format("%s", problem.message);
        combination->has_failed = true;
    }
    return combination;
}

size_t combination_seeds(const Tune *tune, const Combination *combination)
{
    return combination->candidate.run_count / trials_case_count(&tune->trials);
}

double tune_figure(const Tune *tune, const Candidate *candidate)
{
    size_t cases = trials_case_count(&tune->trials);
    double worst = NAN;
    for (size_t i = 0; i < cases; i++) {
        double sum = 0;
        for (size_t at = i; at < candidate->run_count; at += cases) {
            sum += candidate->runs[at].objective;
        }
        worst = fmax(worst, tune->sign * sum * (double)cases / (double)candidate->run_count);
    }
    return tune->sign * worst;
}

static void judge(const Tune *tune, Combination *combination)
{
    size_t cases = trials_case_count(&tune->trials);
    const Candidate *candidate = &combination->candidate;
    combination->distance = -1;
    for (const Run *seed = candidate->runs; seed < candidate->runs + candidate->run_count;
         seed += cases) {
        double misses = 0;
        for (const Run *run = seed; run < seed + cases; run++) {
            bool is_sound = run_is_sound(run);
            combination->has_failed |= !is_sound;
            misses += is_sound ? 0 : run->distance > 0 ? run->distance : DISTANCE_OF_THE_UNSOUND;
            combination->distance =
                fmax(combination->distance, misses > 0 ? misses : run->distance);
        }
    }
    if (tune->objective && !tune->objective_axis) {
        double cost = tune->sign * tune_figure(tune, candidate);
        combination->cost = isnan(cost) ? INFINITY : cost;
    }
}

void tune_run(Tune *tune, Combination *const *combinations, size_t count, size_t seeds)
{
    Candidate **due = memory_allocate(count, sizeof(Candidate *));
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        due[due_count] = &combinations[i]->candidate;
        due_count += !combinations[i]->refusal;
    }
    char *doing = memory_format("%s runs of a budget of %s; next ",
                                text_count((int64_t)tune->trials.run_count).text,
                                text_count((int64_t)tune->budget).text);
    tune->trials.batch.doing = doing;
    candidates_run(&tune->trials, due, due_count, seeds);
    tune->trials.batch.doing = NULL;
    free(doing);
    for (size_t i = 0; i < count; i++) {
        if (!combinations[i]->refusal) {
            judge(tune, combinations[i]);
            candidate_rest(&tune->trials, &combinations[i]->candidate);
        }
    }
    free(due);
}

/* Each step doubles the seeds, but takes no more than a few at once. */
static size_t next_step(size_t done, size_t seeds)
{
    return (size_t)smaller((int64_t)seeds,
                           (int64_t)done +
                               larger(1, smaller((int64_t)done, larger(4, (int64_t)seeds / 5))));
}

bool tune_passes(Tune *tune, Combination *combination, size_t seeds)
{
    while (!combination->has_failed && combination_seeds(tune, combination) < seeds) {
        tune_run(tune, &combination, 1, next_step(combination_seeds(tune, combination), seeds));
    }
    return !combination->has_failed;
}

bool tune_keeps_up(Tune *tune, Combination *combination)
{
    if (tune_passes(tune, combination, tune->seeds)) {
        size_t few = (size_t)smaller(FIRST_LONGER_SEEDS, (int64_t)tune->seeds);
        combination->has_failed =
            !candidate_keeps_up(&tune->trials, &combination->candidate, few) ||
            !candidate_keeps_up(&tune->trials, &combination->candidate, tune->seeds);
        if (combination->has_failed) {
            combination->distance = DISTANCE_OF_THE_UNSOUND;
        }
    }
    return !combination->has_failed;
}

/* Runs the combination's settings on the seeds of that proof, until one fails. */
static bool passes_proof(Tune *tune, Combination *combination, size_t proof)
{
    Candidate *unseen = &combination->unseen;
    candidate_finish(&tune->trials, unseen);
    *unseen = (Candidate){json_incref(combination->candidate.settings),
                          .first_seed = proof * tune->seeds};
    for (size_t done = 0; done < tune->seeds;) {
        done = next_step(done ? done : 1, tune->seeds);
        candidates_run(&tune->trials, &unseen, 1, done);
        if (runs_find_not(unseen->runs, unseen->run_count, run_is_sound)) {
            return false;
        }
    }
    return true;
}

bool tune_prove(Tune *tune, Combination *combination)
{
    if (!tune_passes(tune, combination, tune->seeds) || combination->is_proven) {
        return !combination->has_failed;
    }
    /* The seeds of the first proof are among those that `check` takes, so every winner needs them.
     */
    bool passes = tune->proofs == 0 || passes_proof(tune, combination, 1);
    if (passes && passes_proof(tune, combination, ++tune->proofs)) {
        combination->is_proven = tune_keeps_up(tune, combination);
    } else {
        combination->has_failed = true;
        combination->distance = 1e-3;
    }
    return combination->is_proven;
}

bool tune_affords(const Tune *tune, size_t seeds)
{
    return tune->trials.run_count + seeds * trials_case_count(&tune->trials) <= tune->budget;
}

double tune_gap(const Tune *tune, Place one, Place other)
{
    double squares = 0;
    for (size_t i = 0; i < tune->axis_count; i++) {
        double gap = (one.at[i] - other.at[i]) / (double)tune_axis_size(tune, i);
        squares += gap * gap;
    }
    return sqrt(squares / (double)tune->axis_count);
}

void tune_finish(Tune *tune)
{
    for (size_t i = 0; i < tune->tried_count; i++) {
        candidate_finish(&tune->trials, &tune->tried[i]->candidate);
        candidate_finish(&tune->trials, &tune->tried[i]->unseen);
        free(tune->tried[i]->refusal);
        free(tune->tried[i]);
    }
    for (size_t i = 0; i < tune->axis_count; i++) {
        axis_finish(&tune->axes[i]);
    }
    free(tune->tried);
    free(tune->kept);
    free(tune->folder);
    json_decref(tune->index);
    trials_finish(&tune->trials);
}
