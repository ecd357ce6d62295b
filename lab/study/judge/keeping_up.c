#include "study/judge/keeping_up.h"

#include "study/figure.h"
#include "study/judge/chance.h"
#include "study/judge/experiment.h"
#include "study/runs.h"

#include <math.h>
#include <stdlib.h>

static const double ONE_POINT = 0.01;
static const double BEYOND_CHANCE = 0.01;

#define IF_LONGER "it does not keep up: under a load ten times as long"

static void take_figures(Served *by_kind, Observation seen)
{
    const Scenario *scenario = seen.tally->scenario;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        json_t *requests = requests_of_kind(seen.summary, scenario->kinds[i]);
        double counted = figure_at(requests, "offered") - figure_at(requests, "pending");
        by_kind[i] = (Served){counted, counted - figure_at(requests, "good"),
                              figure_at(requests, "response_ns.mean")};
    }
}

/* A user may have meant a fault that ends with the load to be a passing one. */
static void mention_what_stays(const Run *run, json_t **reason)
{
    const Scenario *scenario = run->identity.scenario;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        if (injection->until_ns != ENDLESS && injection->until_ns > run->load_end_ns &&
            injection->start_ns <= run->load_end_ns && !injection->changes_nothing) {
            json_t *bare = *reason;
            *reason =
                json_sprintf("%s (inject[%zu] lasts to the load's end, so it was taken to stay)",
                             json_string_value(bare), i);
            json_decref(bare);
            return;
        }
    }
}

static void falls_behind(Run *run, json_t *reason)
{
    mention_what_stays(run, &reason);
    run->longer.pace = PACE_FALLS_BEHIND;
    run->longer.reason = reason;
}

/* The index of the source that sent most among those that a longer run leaves as they are. */
static int64_t largest_left_short(const Experiment *twin, const Tally *tally)
{
    int64_t largest = -1;
    for (size_t i = 0; i < twin->scenario.source_count; i++) {
        int64_t most = largest < 0 ? 0 : tally->sources[largest].offered;
        if (tally->sources[i].offered > most && !experiment_would_lengthen(twin, i)) {
            largest = (int64_t)i;
        }
    }
    return largest;
}

static void run_longer_twin(Run *run, const Batch *unused)
{
    (void)unused;
    size_t kinds = run->identity.scenario->kind_count;
    LongerTwin *longer = &run->longer;
    *longer = (LongerTwin){PACE_KEEPS_UP, memory_allocate(2 * kinds, sizeof(Served))};
    Experiment twin;
    experiment_init(&twin, &run->identity, run->load_end_ns);
    experiment_make_twin(&twin);
    Observation seen = experiment_run(&twin);
    take_figures(longer->served, seen);
    longer->left_short = largest_left_short(&twin, seen.tally);
    longer->is_longer =
        figure_at(seen.summary, "backlog_growth") == 0 && experiment_lengthen(&twin, TIMES_AS_LONG);
    if (longer->is_longer) {
        observation_finish(seen);
        seen = experiment_run(&twin);
    }
    take_figures(longer->served + kinds, seen);
    const char *lead = longer->is_longer ? IF_LONGER : "it does not keep up: even with no fault";
    if (figure_at(seen.summary, "backlog_growth") > 0) {
        falls_behind(run, json_sprintf("%s its backlog keeps growing", lead));
    } else if (seen.tally->status == STATUS_STUCK) {
        falls_behind(run, json_sprintf("%s it gets stuck", lead));
    } else if (claim_leaked(seen.tally) > 0 && run->leaked == 0 &&
               !claim_declares(run->identity.scenario, "permit_leak")) {
        falls_behind(run, json_sprintf("%s it leaks permits", lead));
    } else if (seen.tally->status == STATUS_WATCHDOG) {
        longer->pace = PACE_UNKNOWN;
        longer->reason =
            json_sprintf("limits.%s stopped the longer run that would tell whether it keeps up",
                         seen.tally->limit);
    }
    observation_finish(seen);
    experiment_finish(&twin);
}

static bool is_a_rise(Differences rises, double least, bool is_final)
{
    return rises.mean > least &&
           (differences_chance(rises) < BEYOND_CHANCE || (is_final && rises.least > least));
}

static json_t *describe_more_bad(const Kind *kind, double share, double before)
{
    return json_sprintf(IF_LONGER " %s of \"%s\" are bad, against %s",
                        figure_text(share, SHOW_SHARE).text, kind->name,
                        figure_text(before, SHOW_SHARE).text);
}

/* Of one kind in one case, over the seeds. */
static json_t *describe_decline(const Run *first, const Run *end, size_t cases, const Kind *kind,
                                bool is_final)
{
    Served sums[2] = {{0}};
    /* A collapse in a few seeds is lost in the mean, but is far beyond the worst of the twins. */
    double worst[2] = {0};
    Differences bad = {0};
    Differences slower = {0};
    for (const Run *run = first; run < end; run += cases) {
        const Served sides[] = {
            run->longer.served[kind->index],
            run->longer.served[run->identity.scenario->kind_count + kind->index]};
        if (!(sides[0].requests > 0 && sides[1].requests > 0)) {
            continue;
        }
        differences_add(&bad, sides[1].bad / sides[1].requests - sides[0].bad / sides[0].requests);
        differences_add(&slower, log1p(sides[1].mean_ns) - log1p(sides[0].mean_ns));
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            sums[i] = (Served){sums[i].requests + sides[i].requests, sums[i].bad + sides[i].bad,
                               sums[i].mean_ns + sides[i].mean_ns};
            worst[i] = fmax(worst[i], sides[i].bad / sides[i].requests);
        }
    }
    double share = sums[1].bad / sums[1].requests;
    /* A few requests may all be good by luck, in every seed. */
    bool is_no_luck =
        sums[0].requests > 0 &&
        binomial_tail((size_t)sums[0].bad, (size_t)sums[0].requests, share) < BEYOND_CHANCE;
    if (is_no_luck && is_a_rise(bad, ONE_POINT, is_final)) {
        return describe_more_bad(kind, share, sums[0].bad / sums[0].requests);
    }
    if (is_no_luck && is_final && worst[1] > worst[0] + ONE_POINT) {
        return describe_more_bad(kind, worst[1], worst[0]);
    }
    /* With a heavy tail, most short runs have a mean far below the true one. */
    if (is_a_rise(slower, log(2), is_final) && sums[1].mean_ns > 2 * sums[0].mean_ns) {
        return json_sprintf(IF_LONGER " \"%s\" takes %s on average, against %s", kind->name,
                            figure_text(sums[1].mean_ns / slower.count, SHOW_DURATION).text,
                            figure_text(sums[0].mean_ns / slower.count, SHOW_DURATION).text);
    }
    return NULL;
}

bool run_is_no_worse_for_longer(const Run *run)
{
    size_t kinds = run->identity.scenario->kind_count;
    for (const Served *twin = run->longer.served; twin < run->longer.served + kinds; twin++) {
        const Served *longer = twin + kinds;
        if (longer->requests > 0 && !(longer->mean_ns <= (1 + DEFAULT_TOLERANCE) * twin->mean_ns &&
                                      longer->bad / longer->requests - twin->bad / twin->requests <=
                                          DEFAULT_TOLERANCE * ONE_POINT)) {
            return false;
        }
    }
    return true;
}

static bool keeps_up(const Run *run)
{
    return run->longer.pace == PACE_KEEPS_UP;
}

bool runs_keep_up(Run *runs, size_t count, size_t cases, int64_t jobs, bool is_final)
{
    Run **due = memory_allocate(count, sizeof(Run *));
    size_t due_count = 0;
    for (Run *run = runs; run < runs + count; run++) {
        if (run->longer.pace == PACE_UNTRIED) {
            due[due_count++] = run;
        }
    }
    runs_each(due, due_count, (Batch){jobs, .doing = "a longer load: "}, run_longer_twin);
    free(due);
    if (runs_find_not(runs, count, keeps_up)) {
        return false;
    }
    for (Run *first = runs; first < runs + cases; first++) {
        const Scenario *scenario = first->identity.scenario;
        for (size_t i = 0; i < scenario->kind_count; i++) {
            json_t *reason =
                describe_decline(first, runs + count, cases, scenario->kinds[i], is_final);
            if (reason) {
                falls_behind(first, reason);
                return false;
            }
        }
    }
    return true;
}
