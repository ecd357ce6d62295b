/* Moves one param at a time, or all the costs by one factor, for as long as that clearly helps. */
#include "study/fit/fit.h"

#include <math.h>
#include <stdlib.h>

enum {
    MARKS = 9,
    HALVINGS = 7,
    SEEDS_TO_STEER = 3,
    SEEDS_TO_JUDGE = 10,

    MOST_MOVES = 4,
    POLISHES = 3,
};

/* What a first move, and each further one, must leave of the misfit. */
static const double AFTER_THE_FIRST = 0.9;
static const double AFTER_ANOTHER = 0.7;
static const double AS_WELL = 2;

/* A param; or with the number of params, all of them. */
typedef struct {
    size_t which;
    Trial trial;
    double misfit;
} Move;

static Trial shifted(const Fit *fit, const Trial *from, size_t which, double by, size_t seeds)
{
    Trial trial = trial_like(from, 0, seeds);
    for (size_t i = 0; i < fit->param_count; i++) {
        if (i == which || which == fit->param_count) {
            trial.at[i] = fmin(1, fmax(0, trial_position(fit, from, i) + by));
        }
    }
    return trial;
}

/* Runs them, and takes the best if it is better. */
static void take_best(Fit *fit, Move *move, Trial *trials, size_t count)
{
    trials_run(fit, trials, count);
    for (Trial *trial = trials; trial < trials + count; trial++) {
        double misfit = trial_misfit(fit, trial);
        trial_finish(fit, trial);
        if (misfit < move->misfit) {
            *move = (Move){move->which, trial_like(trial, 0, SEEDS_TO_STEER), misfit};
        }
    }
}

static Move survey(Fit *fit, const Trial *from, size_t which)
{
    Trial trials[MARKS];
    double now = which < fit->param_count ? trial_position(fit, from, which) : 0.5;
    for (size_t i = 0; i < MARKS; i++) {
        trials[i] = shifted(fit, from, which, (double)i / (MARKS - 1) - now, 1);
    }
    Move move = {which, trial_like(from, 0, SEEDS_TO_STEER), INFINITY};
    take_best(fit, &move, trials, MARKS);
    return move;
}

/* Looks to both sides, by ever shorter steps. */
static void refine(Fit *fit, Move *move, int from_halving, int until_halving)
{
    const json_t *values = move->which < fit->param_count ? fit->params[move->which].values : NULL;
    double least = values ? 1 / fmax(1, (double)json_array_size(values) - 1) : 0;
    for (int halving = from_halving; halving < until_halving; halving++) {
        double step = fmax(least, ldexp(1.0 / (MARKS - 1), -halving));
        Trial sides[] = {shifted(fit, &move->trial, move->which, -step, SEEDS_TO_STEER),
                         shifted(fit, &move->trial, move->which, step, SEEDS_TO_STEER)};
        double before = move->misfit;
        take_best(fit, move, sides, 2);
        if (step == least && move->misfit == before) {
            return;
        }
    }
}

static void weigh(Fit *fit, Move *move)
{
    move->misfit = INFINITY;
    take_best(fit, move, (Trial[]){trial_like(&move->trial, 0, SEEDS_TO_STEER)}, 1);
}

static int compare_moves(const void *a, const void *b)
{
    const Move *first = a;
    const Move *second = b;
    if (first->misfit != second->misfit) {
        return first->misfit < second->misfit ? -1 : 1;
    }
    return first->which < second->which ? -1 : 1;
}

/* What the seeds alone put between a run and the mean of the others. */
static double misfit_of_chance(Fit *fit, const Trial *at)
{
    Trial pair[] = {trial_like(at, 0, SEEDS_TO_STEER),
                    trial_like(at, SEEDS_TO_STEER, SEEDS_TO_STEER)};
    trials_run(fit, pair, 2);
    double *mean = features_of(fit, &pair[0], SIZE_MAX);
    double most = 0;
    for (size_t seed = 0; seed < SEEDS_TO_STEER; seed++) {
        double *one = features_of(fit, &pair[1], seed);
        most = fmax(
            most, pair[0].is_stopped || pair[1].is_stopped ? 0 : features_distance(fit, one, mean));
        free(one);
    }
    free(mean);
    trial_finish(fit, &pair[0]);
    trial_finish(fit, &pair[1]);
    return most;
}

/* Returns how many there are, the best first. */
static size_t best_moves(Fit *fit, const Trial *from, const size_t *made, size_t made_count,
                         Move best[MOST_RIVALS])
{
    bool may_move_all =
        made_count == 0 && fit->param_count > 1 && json_array_size(fit->options->varied) == 0;
    Move *moves = memory_allocate(fit->param_count + 1, sizeof *moves);
    size_t count = 0;
    for (size_t which = 0; which < fit->param_count + may_move_all; which++) {
        bool is_new = true;
        for (size_t i = 0; i < made_count; i++) {
            is_new &= made[i] != which;
        }
        if (is_new) {
            moves[count++] = survey(fit, from, which);
        }
    }
    qsort(moves, count, sizeof *moves, compare_moves);
    size_t followed = 0;
    for (size_t i = 0; i < count; i++) {
        if (i < MOST_RIVALS - 1 || moves[i].which == fit->param_count) {
            weigh(fit, &moves[i]);
            refine(fit, &moves[i], 1, HALVINGS);
            best[followed++] = moves[i];
        }
    }
    free(moves);
    qsort(best, followed, sizeof *best, compare_moves);
    return followed;
}

/* Where the model cannot quite explain the data, one cost alone may gain a little by moving
 * absurdly far. One factor on all is then the safer reading. */
static Move first_move(Fit *fit, const Move *moves, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (moves[i].which == fit->param_count && moves[i].misfit < AS_WELL * moves[0].misfit &&
            moves[0].misfit > misfit_of_chance(fit, &moves[0].trial)) {
            return moves[i];
        }
    }
    return moves[0];
}

void fit_search(Fit *fit)
{
    Move now = {.trial = trial_as_it_is(SEEDS_TO_STEER)};
    weigh(fit, &now);
    size_t made[MOST_MOVES];
    Move firsts[MOST_RIVALS];
    size_t first_count = 0;
    for (size_t count = 0; count < MOST_MOVES && count < fit->param_count &&
                           now.misfit > misfit_of_chance(fit, &now.trial);
         count++) {
        Move moves[MOST_RIVALS];
        size_t found = best_moves(fit, &now.trial, made, count, count ? moves : firsts);
        if (!count) {
            first_count = found;
        }
        Move move = count ? moves[0] : first_move(fit, firsts, found);
        made[count] = move.which;
        /* One param may have stood in for another, and can now give way. */
        for (size_t turn = 0;
             count > 0 && move.misfit < now.misfit && turn < POLISHES * (count + 1); turn++) {
            move.which = made[turn % (count + 1)];
            refine(fit, &move, 1 + (int)(turn / (count + 1)), HALVINGS - 1);
        }
        if (!(move.misfit < (count ? AFTER_ANOTHER : AFTER_THE_FIRST) * now.misfit)) {
            break;
        }
        now = move;
    }
    for (size_t i = 0; i < first_count; i++) {
        if (firsts[i].which != made[0] &&
            firsts[i].misfit < AS_WELL * fmax(now.misfit, firsts[0].misfit)) {
            fit->rivals[fit->rival_count++] = trial_like(&firsts[i].trial, 0, SEEDS_TO_JUDGE);
        }
    }
    /* It is judged on seeds that the search never saw. */
    fit->after = trial_like(&now.trial, (size_t)2 * SEEDS_TO_STEER,
                            (size_t)larger(SEEDS_TO_JUDGE, fit->options->seeds));
    trials_run(fit, &fit->after, 1);
}
