/* The grade of one run with a fault. docs/spec/chaos.md has the rules. */
#include "study/chaos/chaos.h"

#include "evidence/outages.h"
#include "evidence/summary.h"
#include "study/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const GRADE_NAMES[GRADE_COUNT] = {"survived", "contained", "lingers", "spreads",
                                              "lasts"};

enum {
    FAULTS_OF_PATIENCE = 10,

    FEWEST_REQUESTS = 10,
    LONGEST_WAIT_S = 7200,
};

typedef struct {
    const Plan *plan;
    const Fault *fault;
    const Tally *tally;
    json_t *summary;
    const Injection *injection;
    int64_t end_ns, until_ns; /* of the fault, and of the load */
} Watch;

static double figure_of(const Watch *watch, const char *scope, const Kind *kind, const char *path)
{
    return figure_at(json_object_get(summary_find(watch->summary, scope), kind->name), path);
}

/* How long after the fault a service must stay down before that counts as lasting. */
static int64_t patience_ns(const Watch *watch)
{
    const Injection *injection = watch->injection;
    double pause_ns = (double)watch->plan->pause_ns;
    if (injection->effect == INJECT_SLOW) {
        json_t *tasks = json_object_get(json_object_get(watch->plan->calm->summary, "tasks"),
                                        injection->kind->name);
        pause_ns =
            fmax(pause_ns, figure_at(tasks, "latency_ns.max") * (double)injection->amount / 1e9);
    }
    return larger(FAULTS_OF_PATIENCE * watch->plan->for_ns,
                  (int64_t)fmin(ceil(2 * pause_ns / 1e9), LONGEST_WAIT_S) * BILLION);
}

static bool backlog_grows(const Watch *watch)
{
    const Series *series = &watch->tally->backlog_over_time;
    size_t first = series_first_from(series, watch->end_ns);
    return series_growth(series->points + first, series->count - first).rise > 0;
}

static Return comeback_of(const Watch *watch, Outage last, bool is_open)
{
    if (is_open) {
        return series_falls(&watch->tally->backlog_over_time, watch->end_ns) ? BACK_DRAINING
                                                                             : BACK_NOT_SEEN;
    }
    return last.from_ns > (watch->end_ns + watch->until_ns) / 2 ? BACK_ON_AND_OFF : BACK_SEEN;
}

static void raise_grade(Blow *blow, Grade grade)
{
    blow->grade = grade > blow->grade ? grade : blow->grade;
}

/* Returns whether all that was down has been up again for long enough to trust it. */
static bool grade_outages(Blow *blow, const Watch *watch)
{
    const Scenario *scenario = watch->tally->scenario;
    int64_t length_ns = larger(watch->plan->for_ns, watch->end_ns - watch->plan->start_ns);
    bool is_clear = true;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        Outages outages = kind->objective ? outages_of(watch->tally, kind) : (Outages){0};
        Outage last = outages.count ? outages.list[outages.count - 1] : (Outage){0};
        free(outages.list);
        is_clear &= outages.down_at_end_ns == 0;
        if (outages.down_ns == 0) {
            continue;
        }
        json_array_append_new(blow->down, json_string(kind->name));
        raise_grade(blow, watch->fault->is_met[i] ? GRADE_CONTAINED : GRADE_SPREADS);
        blow->down_ns = larger(blow->down_ns, outages.down_ns);
        if (outages.is_open && !json_object_get(watch->plan->fed, kind->name)) {
            blow->doubt = "the load ends before it could come back";
            continue;
        }
        Return comeback = comeback_of(watch, last, outages.is_open);
        int64_t recovery_ns = outages.is_open ? ENDLESS : larger(0, last.until_ns - watch->end_ns);
        blow->comeback = comeback > blow->comeback ? comeback : blow->comeback;
        blow->recovery_ns = larger(blow->recovery_ns, recovery_ns);
        is_clear &= recovery_ns <= (watch->until_ns - watch->end_ns) / 2;
        raise_grade(blow, recovery_ns > length_ns && watch->plan->keeps_load_up ? GRADE_LINGERS
                                                                                : GRADE_CONTAINED);
    }
    return is_clear;
}

/* Weighs what it cost while it lasted. Returns how many of the requests that meet it came then. */
static double grade_cost(Blow *blow, const Watch *watch)
{
    const Scenario *scenario = watch->tally->scenario;
    const char *scope = "windows.fault.requests";
    double offered = 0;
    double bad = 0;
    double usually_bad = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        if (watch->fault->is_met[i]) {
            double count =
                figure_of(watch, scope, kind, "offered") - figure_of(watch, scope, kind, "pending");
            offered += count;
            bad += count - figure_of(watch, scope, kind, "good");
            usually_bad += count * plan_calm_bad_share(watch->plan, scope, kind->name);
        }
    }
    if (watch->fault->replica_share > 0 && offered > 0) {
        double fair = usually_bad + 2 * watch->fault->replica_share * offered;
        blow->cost = bad / offered;
        blow->fair_cost =
            (fair + fmax(FEWEST_REQUESTS, 3 * sqrt(fair * fmax(0, 1 - fair / offered)))) / offered;
        raise_grade(blow, blow->cost > blow->fair_cost ? GRADE_SPREADS : GRADE_SURVIVED);
    }
    return offered;
}

static bool is_damaged(const Plan *plan, const Run *run)
{
    if (run_is_verified(run)) {
        return run_is_stuck(run) || run_has_finding(run, "permit_leak");
    }
    const char *hint = plan->trusts_hints && run->hinted_fault ? run->hinted_fault : "";
    return run->status == STATUS_STUCK || strcmp(hint, CLAIM_STUCK) == 0 ||
           strcmp(hint, "permit_leak") == 0;
}

/* A kind that no request meets, such as a probe, can still harm them all. */
static bool is_met_by_any(const Watch *watch)
{
    bool found = false;
    for (size_t i = 0; i < watch->tally->scenario->kind_count; i++) {
        found |= watch->fault->is_met[i];
    }
    return found;
}

static void plan_next_run(Blow *blow, const Watch *watch, bool is_clear, bool is_over)
{
    int64_t patient_ns = watch->end_ns + patience_ns(watch);
    if (!is_over && watch->until_ns < watch->plan->start_ns + LONGEST_WAIT_S * BILLION) {
        bool is_hopeless = blow->comeback == BACK_NOT_SEEN &&
                           watch->until_ns >= watch->plan->start_ns + patience_ns(watch);
        blow->next_until_ns = is_hopeless ? 0 : 3 * watch->until_ns;
        raise_grade(blow, is_hopeless ? GRADE_LASTS : GRADE_SURVIVED);
    } else if (!is_over) {
        blow->doubt = "the deploy did not finish in 2 h";
    } else if (watch->until_ns <
               (is_clear ? watch->end_ns + 2 * watch->plan->for_ns : patient_ns)) {
        blow->next_until_ns = patient_ns;
    }
}

void blow_grade(Blow *blow, const Plan *plan, const Fault *fault, const Run *run, json_t *summary,
                const Tally *tally)
{
    const Scenario *scenario = tally->scenario;
    const Injection *injection = &scenario->injections[scenario->injection_count - 1];
    Watch watch = {plan,
                   fault,
                   tally,
                   summary,
                   injection,
                   injection->until_ns,
                   scenario->until_ns - plan->margin_ns};
    if (run->status == STATUS_WATCHDOG || run->verdict == VERDICT_INVALID) {
        /* A shorter run stands if it was clear, or if its backlog was already running away. */
        bool stands = blow->is_confirmed || (blow->is_worsening && blow->grade == GRADE_LASTS);
        if (!stands || run->verdict == VERDICT_INVALID) {
            blow->doubt = run->verdict == VERDICT_INVALID ? "its evidence is invalid"
                                                          : "a limit stopped a run";
            blow->grade = blow->grade == GRADE_LASTS ? GRADE_LINGERS : blow->grade;
        }
        blow->limit = blow->doubt ? tally->limit : NULL;
        blow->until_ns = blow->until_ns ? blow->until_ns : watch.until_ns;
        blow->next_until_ns = 0;
        blow->rests_on_a_hint = false;
        return;
    }
    Blow before = *blow;
    json_decref(before.down);
    int64_t deployed_ns = injection->effect == INJECT_DEPLOY
                              ? tally->services[injection->service->index].deployed_ns
                              : 0;
    bool is_over = deployed_ns < watch.until_ns;
    watch.end_ns = larger(watch.end_ns, is_over ? deployed_ns : 0);
    *blow = (Blow){watch.until_ns, .down = json_array(), .fault_end_ns = watch.end_ns,
                   .is_confirmed = before.is_confirmed, .is_worsening = backlog_grows(&watch)};
    bool is_clear = grade_outages(blow, &watch) && !blow->is_worsening;
    double offered = grade_cost(blow, &watch);
    if (is_damaged(plan, run)) {
        blow->grade = GRADE_LASTS;
        blow->comeback = BACK_NEVER;
        blow->rests_on_a_hint = !run_is_verified(run) && run->status != STATUS_STUCK;
    } else if (plan->keeps_load_up) {
        bool stays = blow->comeback >= BACK_NOT_SEEN || blow->is_worsening;
        raise_grade(blow, is_over && stays ? GRADE_LASTS : GRADE_SURVIVED);
        plan_next_run(blow, &watch, is_clear, is_over);
    } else if (!is_over) {
        blow->doubt = "the load ends before the deploy does";
    }
    const Kind *victim = injection->kind;
    blow->struck_nothing = victim && figure_of(&watch, "tasks", victim, "submitted") == 0;
    blow->struck_few = offered < FEWEST_REQUESTS && is_met_by_any(&watch) &&
                       !(victim && figure_of(&watch, "windows.fault.tasks", victim, "submitted") >=
                                       FEWEST_REQUESTS);
    bool is_same = before.until_ns && before.grade == blow->grade &&
                   before.fault_end_ns == blow->fault_end_ns &&
                   before.shown_until_ns >= blow->fault_end_ns + 2 * plan->for_ns;
    blow->shown_until_ns = is_same ? before.shown_until_ns : blow->until_ns;
}
