#include "study/judge/losses.h"

#include "clock/clock.h"
#include "study/figure.h"
#include "study/judge/experiment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void arm_finish(Arm *arm)
{
    for (size_t i = 0; i < arm->capacity; i++) {
        Reading *reading = arm->readings[i];
        if (reading) {
            run_finish(&reading->run);
            json_decref(reading->missed);
            free(reading->kinds);
            free(reading);
        }
    }
    free(arm->readings);
    arm->readings = NULL;
    arm->capacity = 0;
}

void orders_add(Orders *orders, Arm *arm, size_t seed)
{
    size_t had = arm->capacity;
    arm->readings = memory_reserve(arm->readings, &arm->capacity, seed + 1, sizeof(Reading *));
    for (size_t i = had; i < arm->capacity; i++) {
        arm->readings[i] = NULL;
    }
    if (arm->readings[seed]) {
        return;
    }
    Reading *reading = arm->readings[seed] = memory_allocate(1, sizeof *reading);
    *reading =
        (Reading){{{arm->scenario, "", runs_seed(orders->options, arm->scenario, seed)}}, arm};
    orders->runs =
        memory_reserve(orders->runs, &orders->capacity, orders->count + 1, sizeof(Run *));
    orders->runs[orders->count++] = &reading->run;
}

static json_t *missed_goals(json_t *goals, json_t *summary)
{
    json_t *missed = json_object();
    const char *path;
    json_t *wanted;
    json_object_foreach (goals, path, wanted) {
        json_t *alone = json_pack("{s:O}", path, wanted);
        Claim claim = claim_judge(alone, summary);
        if (claim.miss || claim.undecided) {
            json_object_set_new(missed, path, json_null());
        }
        claim_finish(&claim);
        json_decref(alone);
    }
    return missed;
}

static void take_figures(Reading *reading, Observation seen)
{
    const Scenario *scenario = seen.tally->scenario;
    reading->kinds = memory_allocate(scenario->kind_count, sizeof(KindReading));
    reading->is_unwell =
        seen.tally->status == STATUS_STUCK || figure_at(seen.summary, "backlog_growth") > 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        json_t *of = requests_of_kind(seen.summary, scenario->kinds[i]);
        if (of) {
            reading->kinds[i] = (KindReading){
                figure_at(of, "offered") - figure_at(of, "pending"), figure_at(of, "good"),
                figure_at(of, "response_ns.p99"), figure_at(of, "down_ns")};
            reading->is_unwell |= reading->kinds[i].down_ns > 0;
        } else {
            of = json_object_get(json_object_get(seen.summary, "tasks"), scenario->kinds[i]->name);
            reading->kinds[i].undone_share =
                1 - figure_at(of, "completed") /
                        (figure_at(of, "submitted") - figure_at(of, "unfinished"));
        }
    }
    reading->missed = missed_goals(reading->arm->goals, seen.summary);
    reading->run.status = seen.tally->status;
    reading->run.limit = seen.tally->limit;
    reading->run.events = seen.tally->events;
    reading->run.summary = reading->arm->keeps_summaries ? json_incref(seen.summary) : NULL;
}

void removal_apply(const Removal *removal, Experiment *change)
{
    for (size_t i = 0; removal->injections && i < change->scenario.injection_count; i++) {
        if (removal->injections[i]) {
            experiment_take_out_injection(change, i);
        }
    }
    for (size_t i = 0; removal->sources && i < change->scenario.source_count; i++) {
        if (removal->sources[i]) {
            experiment_take_out_source(change, i);
        }
    }
}

static void take_reading(Run *run, const Batch *unused)
{
    (void)unused;
    Reading *reading = (Reading *)run;
    const Arm *arm = reading->arm;
    Experiment change;
    experiment_init(&change, &run->identity, arm->longer_from_ns);
    removal_apply(&arm->removal, &change);
    if (arm->longer_from_ns) {
        experiment_lengthen(&change, TIMES_AS_LONG);
    }
    if (arm->most_events) {
        change.scenario.limits.events = smaller(change.scenario.limits.events, arm->most_events);
    }
    Observation seen = experiment_run(&change);
    take_figures(reading, seen);
    run->hinted_fault = claim_hinted_fault(seen.tally);
    if (!run->hinted_fault && runs_stays_stuck(&change.identity, seen.tally)) {
        run->hinted_fault = CLAIM_STUCK;
    }
    observation_finish(seen);
    experiment_finish(&change);
}

void orders_run(Orders *orders, const char *doing)
{
    runs_each(orders->runs, orders->count, (Batch){orders->options->jobs, .doing = doing},
              take_reading);
    free(orders->runs);
    *orders = (Orders){orders->options};
}

bool kind_is_a_closed_loop(const Scenario *scenario, const Kind *kind)
{
    bool is = false;
    for (size_t i = 0; i < scenario->source_count; i++) {
        is |= scenario->sources[i].kind == kind && scenario->sources[i].type == SOURCE_CLIENTS;
    }
    return is;
}

double kind_lost(bool is_closed, KindReading run, KindReading twin)
{
    double usual = twin.requests > 0 ? reading_bad(twin) / twin.requests : 0;
    double beyond = fmax(0, reading_bad(run) - usual * run.requests);
    if (!is_closed || beyond == 0 || twin.requests == 0) {
        return beyond;
    }
    /* Quick failures let its clients send many more, and a hang far fewer. */
    return fmax(twin.good - run.good, beyond * fmin(1, twin.requests / run.requests));
}

json_t *goals_against_harm(const Scenario *scenario)
{
    static const char *const GOOD[] = {"good_share", "ok", "good", "completed"};
    json_t *goals = json_object();
    const char *path;
    json_t *wanted;
    json_object_foreach (claim_goals(scenario), path, wanted) {
        FigurePath parts = figure_path_read(scenario, path);
        const char *side = "max";
        for (size_t i = 0; i < COUNT_OF(GOOD); i++) {
            if (strcmp(parts.figure, GOOD[i]) == 0) {
                side = "min";
            }
        }
        bool is_felt =
            (strstr(path, "requests.") && strcmp(parts.figure, "offered") != 0) ||
            (json_is_number(wanted) && json_number_value(wanted) == 0 &&
             strcmp(parts.figure, "started") != 0 && strcmp(parts.figure, "submitted") != 0);
        json_t *bound = json_is_object(wanted)             ? json_object_get(wanted, side)
                        : is_felt && !json_is_null(wanted) ? wanted
                                                           : NULL;
        if (bound) {
            json_object_set_new(goals, path, json_pack("{s:O}", side, bound));
        }
    }
    return goals;
}

double goals_time_allowed_ns(const Scenario *scenario, const Kind *kind)
{
    double ns = 0;
    const char *path;
    json_t *wanted;
    json_object_foreach (claim_goals(scenario), path, wanted) {
        FigurePath parts = figure_path_read(scenario, path);
        bool is_a_tail = strncmp(parts.figure, "response_ns.p9", 14) == 0 ||
                         strcmp(parts.figure, "response_ns.max") == 0;
        if (parts.kind == kind && is_a_tail && json_is_object(wanted) &&
            !json_object_get(wanted, "min") && claim_sides(path, wanted).from_above) {
            ns = fmax(ns, claim_upper_bound(wanted));
        }
    }
    return ns;
}

double goals_share_allowed(const Scenario *scenario, const Kind *kind)
{
    json_t *goals = goals_against_harm(scenario);
    double share = INFINITY;
    const char *path;
    json_t *wanted;
    json_object_foreach (goals, path, wanted) {
        FigurePath parts = figure_path_read(scenario, path);
        if ((parts.kind == kind || parts.is_of_all) && !parts.is_of_a_window) {
            share =
                fmin(share, strcmp(parts.figure, "error_rate") == 0   ? figure_at(wanted, "max")
                            : strcmp(parts.figure, "good_share") == 0 ? 1 - figure_at(wanted, "min")
                                                                      : INFINITY);
        }
    }
    json_decref(goals);
    return share < 1 ? share : NAN;
}
