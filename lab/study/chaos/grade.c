/* What a run with a fault lost against its twin, and the grade of a severity over the seeds.
 * docs/spec/chaos.md has the rules. */
#include "study/chaos/chaos.h"

#include "study/judge/experiment.h"
#include "study/judge/late_recovery.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>

const char *const GRADE_NAMES[GRADE_COUNT] = {"survived", "contained", "lingers", "spreads",
                                              "lasts"};

enum {
    FEWEST_REQUESTS = 10
};

static const int64_t LONGEST_DEPLOY_NS = 7200 * BILLION;
static const double ONE_POINT = 0.01;

static Loss loss_in(const Plan *plan, size_t seed, const Tally *tally, const Kind *kind,
                    int64_t from_ns, int64_t counted_ns)
{
    const Timeline *timeline = &tally->timelines[kind->index];
    int64_t until_ns = tally->scenario->until_ns - plan->margin_ns;
    KindReading twin = twin_reading(&plan->twins[seed], kind, from_ns, until_ns);
    KindReading own = timeline_reading(timeline, from_ns, ENDLESS);
    /* Under more load, the chance in the twin's count is multiplied too. */
    double times = fmax(1, own.requests / fmax(1, twin.requests));
    return (Loss){
        kind_lost(kind_is_a_closed_loop(tally->scenario, kind), own, twin),
        fmax(kind_is_a_closed_loop(tally->scenario, kind)
                 ? 0
                 : timeline_reading(timeline, from_ns, from_ns + counted_ns).requests,
             twin_reading(&plan->twins[seed], kind, from_ns, from_ns + counted_ns).requests),
        reading_bad(twin) * (2 * times * times - 1)};
}

/* Where some requests are bad anyway, a fault also moves their number by chance. */
static bool exceeds(Loss loss, double share)
{
    return loss.lost > share * loss.requests + 2 * sqrt(loss.bad_anyway) + 1e-6;
}

bool loss_is_harm(const Plan *plan, Loss loss, const Kind *kind)
{
    return exceeds(loss, plan->allowed[kind->index]);
}

int64_t fault_first_until_ns(const Plan *plan, const Fault *fault, int64_t stall_ns)
{
    int64_t end_ns = plan->start_ns + larger(stall_ns, plan->for_ns);
    return plan->keeps_load_up ? end_ns + (fault->is_everyday ? 2 * plan->for_ns : plan->for_ns / 2)
                               : plan->calm_until_ns;
}

/* Whether ever fewer of its requests are bad, as while a cache refills. */
static bool is_on_the_mend(const SeedImpact *impact, const Timeline *timeline)
{
    int64_t third_ns = (impact->until_ns - impact->fault_end_ns) / 3;
    KindReading middle =
        timeline_reading(timeline, impact->until_ns - 2 * third_ns, impact->until_ns - third_ns);
    KindReading last = timeline_reading(timeline, impact->until_ns - third_ns, impact->until_ns);
    KindReading first =
        timeline_reading(timeline, impact->fault_end_ns, impact->until_ns - 2 * third_ns);
    double before = reading_bad(first) / first.requests;
    double between = reading_bad(middle) / middle.requests;
    double margin = between / 20 + 3 * sqrt(2 * between * (1 - between) / middle.requests);
    return before > between + margin && between > reading_bad(last) / last.requests + margin;
}

/* Returns whether the kind has been well again for long enough to trust it. */
static bool watch_kind(SeedImpact *impact, const Plan *plan, size_t seed, const Tally *tally,
                       const Kind *kind)
{
    int64_t later_half_ns = (impact->until_ns - impact->fault_end_ns) / 2;
    Outages outages = outages_of(tally, kind);
    int64_t last_ns = outages.count ? outages.list[outages.count - 1].until_ns : 0;
    free(outages.list);
    impact->down_ns = larger(impact->down_ns, outages.down_ns);
    if (!json_object_get(plan->fed, kind->name)) {
        if (outages.is_open) {
            impact->doubt = "the load ends before it could come back";
        }
        return true;
    }
    Course course =
        outages.count ? late_recovery_in(tally, kind, impact->fault_end_ns).course : COURSE_NONE;
    /* A quiet route, or a small share of a busy one, can go on losing with no outage. */
    Loss late = loss_in(plan, seed, tally, kind, impact->until_ns - later_half_ns, later_half_ns);
    bool still_loses = exceeds(late, fmax(ONE_POINT, plan->allowed[kind->index])) && late.lost >= 2;
    if (course == COURSE_RECURS && !still_loses) {
        course = COURSE_COMES_BACK;
    } else if (course == COURSE_NONE && still_loses) {
        course = series_falls(&tally->backlog_over_time, impact->fault_end_ns) ? COURSE_DRAINS
                                                                               : COURSE_LASTS;
    } else if (course == COURSE_COMES_BACK && still_loses &&
               last_ns < impact->until_ns - later_half_ns) {
        course = COURSE_LASTS;
    }
    if (course == COURSE_LASTS && is_on_the_mend(impact, &tally->timelines[kind->index])) {
        course = COURSE_DRAINS;
    }
    if (course > impact->course) {
        impact->course = course;
    }
    impact->recovery_ns = larger(impact->recovery_ns, last_ns - impact->fault_end_ns);
    return course <= COURSE_COMES_BACK && outages.down_at_end_ns == 0 &&
           last_ns <= impact->until_ns - later_half_ns;
}

static bool backlog_grows(const Tally *tally, int64_t from_ns)
{
    const Series *series = &tally->backlog_over_time;
    size_t first = series_first_from(series, from_ns);
    return series_growth(series->points + first, series->count - first).rise > 0;
}

static bool stays_down(const SeedImpact *impact)
{
    return impact->is_damaged || impact->is_worsening || impact->course >= COURSE_RECURS;
}

static bool runs_away(const SeedImpact *impact)
{
    return impact->is_worsening && impact->course >= COURSE_RECURS;
}

/* Work that began under the fault keeps its length, so the fault is not out of it yet. */
static bool has_work_of_the_fault(const SeedImpact *impact, const Tally *tally)
{
    return tally->duration_ns - tally->longest_working_ns < impact->fault_end_ns;
}

static void plan_next_run(SeedImpact *impact, const Plan *plan, const Tally *tally, bool is_clear,
                          bool is_over)
{
    int64_t watched_ns = impact->until_ns - impact->fault_end_ns;
    int64_t rid_of_it_ns = impact->until_ns - larger(impact->fault_end_ns, tally->struck_until_ns);
    bool still_works = has_work_of_the_fault(impact, tally);
    bool is_settled = is_over ? runs_away(impact) && !still_works &&
                                    impact->recovery_ns >= watched_ns &&
                                    rid_of_it_ns >= 2 * larger(plan->for_ns, plan->longest_pause_ns)
                              : impact->course == COURSE_LASTS && watched_ns >= plan->patience_ns;
    if (is_settled) {
        return;
    }
    /* A backlog that stands may yet wear off, so "lasts" needs a still longer look. */
    bool may_last = (still_works && !is_clear) || stays_down(impact);
    if (is_over && may_last && watched_ns == plan->patience_ns) {
        impact->next_until_ns = impact->fault_end_ns + TIMES_AS_LONG_AGAIN * watched_ns;
    } else if (is_over) {
        int64_t next_ns = TIMES_AS_LONG_AGAIN * larger(watched_ns, plan->for_ns / 2);
        if (2 * next_ns > plan->patience_ns) {
            next_ns = plan->patience_ns;
        }
        impact->next_until_ns =
            (is_clear && 2 * watched_ns >= plan->for_ns) || watched_ns >= plan->patience_ns
                ? 0
                : impact->fault_end_ns + next_ns;
    } else if (watched_ns < LONGEST_DEPLOY_NS) {
        impact->next_until_ns = impact->fault_end_ns + 3 * watched_ns;
    } else {
        impact->doubt = "the deploy did not finish in 2 h";
    }
}

/* Of a fault whose end only a run can tell; otherwise 0. A stall waits for its task to come. */
static int64_t done_at_ns(const Injection *injection, const Tally *tally)
{
    if (injection->effect == INJECT_DEPLOY) {
        return tally->services[injection->service->index].deployed_ns;
    }
    return injection->effect == INJECT_DELAY && injection->delay.count == 1 ? tally->struck_until_ns
                                                                            : 0;
}

void impact_enter(SeedImpact *impact, const Plan *plan, size_t seed, const Tally *tally,
                  bool is_damaged)
{
    const Scenario *scenario = tally->scenario;
    const Injection *injection = scenario->injections;
    int64_t until_ns = scenario->until_ns - plan->margin_ns;
    if (!impact->losses) {
        impact->losses = memory_allocate(scenario->kind_count, sizeof(Loss));
    }
    if (tally->status == STATUS_WATCHDOG) {
        /* A shorter run stands if its backlog was already running away. */
        bool stands = runs_away(impact);
        impact->doubt = stands ? NULL : "a limit stopped a run";
        impact->limit = stands ? NULL : tally->limit;
        if (!impact->until_ns) {
            impact->until_ns = until_ns;
        }
        impact->next_until_ns = 0;
        return;
    }
    int64_t done_ns = done_at_ns(injection, tally);
    bool is_over = done_ns < until_ns;
    int64_t end_ns = larger(injection->until_ns, is_over ? done_ns : 0);
    Loss *losses = impact->losses;
    *impact = (SeedImpact){until_ns,
                           0,
                           end_ns,
                           losses,
                           .is_worsening = backlog_grows(tally, end_ns),
                           .is_damaged = is_damaged};
    bool is_clear = !impact->is_worsening && !tally->is_holding_back;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (scenario->kinds[i]->objective) {
            losses[i] =
                loss_in(plan, seed, tally, scenario->kinds[i], plan->start_ns, plan->for_ns);
            is_clear &= watch_kind(impact, plan, seed, tally, scenario->kinds[i]);
        }
    }
    if (plan->keeps_load_up && !is_damaged) {
        plan_next_run(impact, plan, tally, is_clear, is_over);
        bool is_last_look = until_ns - end_ns > plan->patience_ns;
        if (!impact->next_until_ns && is_over && stays_down(impact) &&
            (has_work_of_the_fault(impact, tally) ||
             (is_last_look && fault_work_ended_late(tally, end_ns, until_ns)))) {
            impact->course = COURSE_DRAINS;
            impact->is_worsening = false;
        }
    } else if (!is_over) {
        impact->doubt = "the load ends before the fault does";
    }
}

static Loss sum_of(const Plan *plan, const Fault *fault, size_t level, const Kind *kind,
                   size_t from, size_t until)
{
    /* That the one task which stalls is late is the fault itself, and no harm that it does. */
    bool spares_one = json_object_get(fault->inject, "delay") &&
                      json_object_get(fault->inject, "count") && fault->is_met[kind->index];
    Loss sum = {0};
    for (size_t seed = from; seed < until; seed++) {
        const SeedImpact *impact = &fault->impacts[level * plan->seeds + seed];
        Loss own = impact->losses ? impact->losses[kind->index] : (Loss){0};
        sum = (Loss){sum.lost + fmax(0, own.lost - spares_one), sum.requests + own.requests,
                     sum.bad_anyway + own.bad_anyway};
    }
    return sum;
}

Loss fault_loss(const Plan *plan, const Fault *fault, size_t level, const Kind *kind)
{
    return sum_of(plan, fault, level, kind, 0, plan->seeds);
}

double fault_fair_share(const Fault *fault, double requests)
{
    double fair = 2 * fault->replica_share * requests;
    return (fair + fmax(FEWEST_REQUESTS, 3 * sqrt(fair * fmax(0, 1 - fair / requests)))) / requests;
}

static void raise_grade(Grading *grading, Grade grade)
{
    if (grade > grading->grade) {
        grading->grade = grade;
    }
}

static void grade_losses(Grading *grading, const Plan *plan, const Fault *fault, size_t level,
                         size_t from, size_t until)
{
    double requests = 0;
    Loss met = {0};
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        Loss loss = sum_of(plan, fault, level, plan->scenario->kinds[i], from, until);
        grading->lost += loss.lost;
        requests += loss.requests;
        if (fault->is_met[i]) {
            met = (Loss){met.lost + loss.lost, met.requests + loss.requests,
                         met.bad_anyway + loss.bad_anyway};
        }
        if (loss_is_harm(plan, loss, plan->scenario->kinds[i])) {
            raise_grade(grading, fault->is_met[i] ? GRADE_CONTAINED : GRADE_SPREADS);
        }
    }
    grading->met = met.requests;
    grading->share = grading->lost > 0 ? fmin(1, grading->lost / requests) : 0;
    double fair =
        fault->replica_share > 0 && met.requests > 0 ? fault_fair_share(fault, met.requests) : 1;
    if (fair < 1 && exceeds(met, fair)) {
        raise_grade(grading, GRADE_SPREADS);
    }
}

static Grade grade_by_time(const Plan *plan, const SeedImpact *impact)
{
    int64_t length_ns = larger(plan->for_ns, impact->fault_end_ns - plan->start_ns);
    if (!plan->keeps_load_up && !impact->is_damaged) {
        return GRADE_SURVIVED;
    }
    if (stays_down(impact) && !impact->next_until_ns && (!impact->doubt || impact->is_damaged)) {
        return GRADE_LASTS;
    }
    return impact->recovery_ns > length_ns ||
                   (impact->course == COURSE_DRAINS && !impact->next_until_ns)
               ? GRADE_LINGERS
               : GRADE_SURVIVED;
}

Grading fault_grading(const Plan *plan, const Fault *fault, size_t level, size_t from, size_t until)
{
    INVARIANT(level < fault->scale->count && until <= plan->seeds);
    Grading grading = {0};
    double worst = -1;
    for (size_t seed = from; seed < until; seed++) {
        const SeedImpact *impact = &fault->impacts[level * plan->seeds + seed];
        if (!impact->until_ns) {
            continue;
        }
        grading.seeds += !impact->next_until_ns;
        grading.is_open |= impact->next_until_ns != 0;
        grading.runs_away |= runs_away(impact);
        if (impact->doubt) {
            grading.doubtful = impact;
        }
        Grading own = {.grade = grade_by_time(plan, impact)};
        raise_grade(&grading, own.grade);
        grade_losses(&own, plan, fault, level, seed, seed + 1);
        if (1e12 * (int)own.grade + own.lost > worst) {
            worst = 1e12 * (int)own.grade + own.lost;
            grading.worst = impact;
            grading.worst_seed = seed;
        }
    }
    grade_losses(&grading, plan, fault, level, from, until);
    return grading;
}

bool fault_recoveries(const Plan *plan, const Fault *fault, int64_t range_ns[2])
{
    range_ns[0] = ENDLESS;
    range_ns[1] = 0;
    for (size_t place = fault->level * plan->seeds; place < fault->scale->count * plan->seeds;
         place++) {
        const SeedImpact *impact = &fault->impacts[place];
        if (impact->until_ns && !impact->next_until_ns && !impact->doubt && !stays_down(impact)) {
            range_ns[0] = smaller(range_ns[0],
                                  impact->course == COURSE_DRAINS ? ENDLESS : impact->recovery_ns);
            range_ns[1] = larger(range_ns[1],
                                 impact->course == COURSE_DRAINS ? ENDLESS : impact->recovery_ns);
        }
    }
    return range_ns[0] != ENDLESS && fault->grading.grade != GRADE_LASTS;
}

size_t fault_levels_survived(const Plan *plan, const Fault *fault)
{
    size_t survived = 0;
    for (size_t level = 0; level < fault->scale->count; level++) {
        Grading grading = fault_grading(plan, fault, level, 0, plan->seeds);
        if (grading.grade > GRADE_SURVIVED || grading.doubtful) {
            break;
        }
        if (grading.seeds) {
            survived = level + 1;
        }
    }
    return survived;
}

const char *fault_grade_word(const Fault *fault)
{
    if (fault->why_not) {
        return "untried";
    }
    return fault->doubt && fault->grading.grade <= GRADE_CONTAINED
               ? "undecided"
               : GRADE_NAMES[fault->grading.grade];
}
