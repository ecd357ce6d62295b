/* How a search spends its runs: on new places, on proving the best, and on the bands around it. */
#include "study/tune/tune.h"

#include "evidence/capture.h"
#include "study/judge/late_recovery.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>

enum {
    PLACES_A_ROUND = 4,
    PLACES_A_BATCH = 256,
    /* A combination leads the search once it has passed so many. */
    SEEDS_TO_LEAD = 3,
};

/* With no objective, the best lies farthest from any that failed. */
static void weigh_safety(Tune *tune)
{
    for (size_t i = 0; !tune->objective && i < tune->tried_count; i++) {
        Combination *combination = tune->tried[i];
        double gap = 1;
        for (size_t j = 0; !combination->has_failed && j < tune->tried_count; j++) {
            if (tune->tried[j]->has_failed) {
                gap = fmin(gap, tune_gap(tune, combination->place, tune->tried[j]->place));
            }
        }
        combination->cost = -gap;
    }
}

static int compare_combinations(const void *a, const void *b)
{
    const Combination *sides[] = {*(Combination *const *)a, *(Combination *const *)b};
    double keys[2][4];
    for (size_t i = 0; i < 2; i++) {
        const Combination *combination = sides[i];
        keys[i][0] = combination->has_failed;
        keys[i][1] = combination->has_failed ? 0 : combination->cost;
        keys[i][2] = combination->has_failed ? 0 : -combination->is_proven;
        keys[i][3] = combination->distance;
    }
    for (size_t i = 0; i < 4; i++) {
        if (keys[0][i] != keys[1][i]) {
            return keys[0][i] < keys[1][i] ? -1 : 1;
        }
    }
    size_t axis = 0;
    while (axis + 1 < MOST_AXES && sides[0]->place.at[axis] == sides[1]->place.at[axis]) {
        axis++;
    }
    return sides[0]->place.at[axis] - sides[1]->place.at[axis];
}

Combination **tune_ranking(Tune *tune)
{
    weigh_safety(tune);
    Combination **ranking = memory_allocate(tune->tried_count + 1, sizeof(Combination *));
    size_t count = 0;
    for (size_t i = 0; i < tune->tried_count; i++) {
        if (tune->tried[i]->candidate.run_count) {
            ranking[count++] = tune->tried[i];
        }
    }
    qsort(ranking, count, sizeof(Combination *), compare_combinations);
    return ranking;
}

static size_t seeds_lacking(const Tune *tune, const Combination *combination, size_t seeds)
{
    return (size_t)larger(0, (int64_t)seeds - (int64_t)combination_seeds(tune, combination));
}

/* The best that has passed so many seeds, or as near as the budget allows. With twice the seeds of
 * the study, it has been proven. */
static Combination *best_after(Tune *tune, size_t seeds)
{
    for (;;) {
        Combination **ranking = tune_ranking(tune);
        Combination **at = ranking;
        while (*at && !(*at)->has_failed && !(*at)->is_proven &&
               !tune_affords(tune, seeds_lacking(tune, *at, seeds))) {
            at++;
        }
        Combination *best = *at && !(*at)->has_failed ? *at : NULL;
        free(ranking);
        if (!best || best->is_proven || combination_seeds(tune, best) >= seeds) {
            return best;
        }
        if (combination_seeds(tune, best) < tune->seeds) {
            tune_passes(tune, best,
                        (size_t)smaller((int64_t)seeds,
                                        smaller((int64_t)tune->seeds,
                                                3 * (int64_t)combination_seeds(tune, best))));
        } else {
            tune_prove(tune, best);
        }
    }
}

static void try_everything(Tune *tune)
{
    Combination *combinations[PLACES_A_BATCH];
    size_t count = 0;
    for (size_t number = 0; number < (size_t)tune->grid_size; number++) {
        Place place = {0};
        for (size_t i = 0, rest = number; i < tune->axis_count; rest /= tune_axis_size(tune, i++)) {
            place.at[i] = (uint16_t)(rest % tune_axis_size(tune, i));
        }
        combinations[count++] = tune_combination(tune, place);
        if (count == PLACES_A_BATCH || number + 1 == (size_t)tune->grid_size) {
            tune_run(tune, combinations, count, 1);
            count = 0;
        }
    }
}

/* Tries new places until so many runs are spent, or none is left that could win. */
static void explore(Tune *tune, size_t until_runs)
{
    /* A combination that makes no scenario costs no run. */
    size_t most_tried = tune->tried_count + 10 * until_runs;
    while (tune->trials.run_count < until_runs && tune->tried_count < most_tried) {
        const Combination *best =
            best_after(tune, (size_t)smaller(SEEDS_TO_LEAD, (int64_t)tune->seeds));
        Combination *combinations[PLACES_A_ROUND];
        size_t count = 0;
        for (Place place; count < PLACES_A_ROUND && tune_affords(tune, count + 1) &&
                          tune_propose(tune, best, &place);) {
            combinations[count++] = tune_combination(tune, place);
        }
        if (count == 0) {
            return;
        }
        tune_run(tune, combinations, count, 1);
    }
}

static Combination *neighbour(Tune *tune, size_t axis, size_t at)
{
    Place place = tune->winner->place;
    place.at[axis] = (uint16_t)at;
    return tune_combination(tune, place);
}

/* Bisects on few seeds toward that end of the axis, and then steps back until all seeds pass.
 * Sets `is_edge` unless the budget ended first. */
static size_t find_edge(Tune *tune, size_t axis, int64_t direction, bool *is_edge)
{
    int64_t own = tune->winner->place.at[axis];
    int64_t room = direction < 0 ? own : (int64_t)tune_axis_size(tune, axis) - 1 - own;
    int64_t failing = 1;
    for (; failing <= room; failing++) {
        Place place = tune->winner->place;
        place.at[axis] = (uint16_t)(own + direction * failing);
        const Combination *known = tune_find(tune, place);
        if (known && known->has_failed) {
            break;
        }
    }
    int64_t proven = 0;
    for (int64_t passing = 0; proven + 1 < failing;) {
        bool is_found = passing + 1 == failing;
        int64_t step = is_found ? passing : (passing + failing) / 2;
        Combination *combination = neighbour(tune, axis, (size_t)(own + direction * step));
        size_t seeds = is_found ? tune->seeds : 1;
        if (!tune_affords(tune, seeds_lacking(tune, combination, seeds))) {
            break;
        }
        if (is_found ? tune_keeps_up(tune, combination) : tune_passes(tune, combination, seeds)) {
            passing = step;
            if (is_found) {
                proven = step;
            }
        } else {
            failing = step;
            passing = smaller(passing, larger(proven, step - 1));
        }
    }
    *is_edge = proven + 1 == failing;
    return (size_t)(own + direction * proven);
}

static void find_bands(Tune *tune)
{
    for (size_t axis = 0; axis < tune->axis_count; axis++) {
        Span *band = &tune->bands[axis];
        band->low = find_edge(tune, axis, -1, &band->is_low_edge);
        band->high = find_edge(tune, axis, 1, &band->is_high_edge);
    }
}

/* One seed says little of a figure. Where all were tried, all that pass get all their seeds. */
static void finish_the_grid(Tune *tune)
{
    for (size_t i = 0; i < tune->tried_count; i++) {
        Combination *combination = tune->tried[i];
        if (tune_affords(tune, seeds_lacking(tune, combination, tune->seeds) + 2 * tune->seeds)) {
            tune_passes(tune, combination, tune->seeds);
        }
    }
}

void tune_search(Tune *tune)
{
    size_t cases = trials_case_count(&tune->trials);
    size_t proof = 2 * tune->seeds;
    if (tune->trials.run_count == 0 &&
        4 * tune->grid_size * (double)cases <= (double)tune->budget) {
        try_everything(tune);
    }
    tune_run(tune, tune->tried, tune->tried_count ? 1 : 0, 1);
    /* An early proof gives it something to fall back on, and tells it how much luck there is. */
    explore(tune, tune->budget * 3 / 10);
    best_after(tune, tune->seeds);
    size_t for_the_end = (size_t)smaller(
        (int64_t)tune->budget / 2, (int64_t)(cases * tune->seeds * (4 + 3 * tune->axis_count)));
    explore(tune, tune->budget - for_the_end);
    tune->winner = best_after(tune, proof);
    while (!tune->winner && tune_affords(tune, proof + PLACES_A_ROUND)) {
        size_t before = tune->trials.run_count;
        explore(tune, before + PLACES_A_ROUND * cases);
        tune->winner = best_after(tune, proof);
        if (tune->trials.run_count == before) {
            break;
        }
    }
    if (tune->objective && !tune->objective_axis && (double)tune->tried_count == tune->grid_size) {
        finish_the_grid(tune);
        tune->winner = best_after(tune, proof);
    }
    /* A band may lead to something better. */
    for (Combination *banded = NULL; tune->winner != banded;) {
        banded = tune->winner;
        find_bands(tune);
        tune->winner = tune->objective ? best_after(tune, proof) : banded;
    }
}

static bool is_invalid(const Run *run)
{
    return run->verdict == VERDICT_INVALID;
}

/* The run of a case that says most. */
static Run *telling_run(const Candidate *candidate, size_t cases, size_t index)
{
    Run *telling = &candidate->runs[index];
    for (Run *run = telling; run < candidate->runs + candidate->run_count; run += cases) {
        bool is_worse = run_is_sound(run) == run_is_sound(telling)
                            ? run->distance > telling->distance
                            : run_is_sound(telling);
        if (is_worse) {
            telling = run;
        }
    }
    return telling;
}

bool tune_verify(Tune *tune)
{
    scenario_file_take_folders(tune->options, ".tune");
    Combination **ranking = tune_ranking(tune);
    Combination *combination = tune->winner ? tune->winner : ranking[0];
    free(ranking);
    Candidate *candidate =
        runs_find_not(combination->unseen.runs, combination->unseen.run_count, run_is_sound)
            ? &combination->unseen
            : &combination->candidate;
    bool is_loaded = candidate_load(&tune->trials, candidate, &(Problem){0});
    INVARIANT(is_loaded);
    size_t cases = trials_case_count(&tune->trials);
    Run **runs = memory_allocate(cases, sizeof(Run *));
    size_t count = 0;
    for (size_t i = 0; i < cases; i++) {
        Run *run = telling_run(candidate, cases, i);
        tune->kept[i] = tune->winner || !run_is_sound(run) ? run : NULL;
        if (tune->kept[i] && !tune->options->no_verify) {
            capture_remove_seeds(tune->folder, run->identity.case_name);
            free(run->folder);
            run->folder = capture_seed_name(run->identity.case_name, run->identity.seed);
            runs[count++] = run;
        }
    }
    runs_keep_and_verify(runs, count, tune->folder, tune->options->jobs);
    free(runs);
    runs_follow_recovery(candidate->runs, candidate->run_count, tune->options->jobs,
                         run_warns_of_metastable);
    tune->has_seen_a_fault |=
        runs_count(candidate->runs, candidate->run_count, run_shows_fault) > 0;
    if (tune->winner) {
        candidate_settle(&tune->trials, candidate, tune->has_seen_a_fault || tune->options->verify);
    }
    tune->has_invalid_evidence |= runs_count(candidate->runs, candidate->run_count, is_invalid) > 0;
    if (tune->winner && candidate_has_failed(candidate)) {
        combination->has_failed = true;
        combination->is_proven = false;
        combination->distance = 1e-3;
        tune->winner = NULL;
        return tune->has_invalid_evidence;
    }
    return true;
}
