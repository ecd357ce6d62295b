#include "study/judge/late_recovery.h"

#include "study/figure.h"
#include "study/judge/experiment.h"
#include "study/runs.h"

#include <stdlib.h>
#include <string.h>

/* Between two outages, or from `end_ns` to one. An outage that wears off has only short ones. */
static int64_t longest_lull_ns(const Outages *outages, int64_t end_ns)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < outages->count; i++) {
        int64_t from_ns = larger(end_ns, i ? outages->list[i - 1].until_ns : 0);
        longest_ns = larger(longest_ns, outages->list[i].from_ns - from_ns);
    }
    return longest_ns;
}

LateRecovery late_recovery_in(const Tally *tally, const Kind *kind, int64_t end_ns)
{
    Outages outages = outages_of(tally, kind);
    if (outages.count == 0) {
        return (LateRecovery){COURSE_COMES_BACK};
    }
    int64_t last_ns = tally_load_end_ns(tally);
    Outage last = outages.list[outages.count - 1];
    LateRecovery late_recovery = {
        COURSE_COMES_BACK,
        outage_recovery(tally->scenario, last_ns, &outages, outages.count - 1).ns};
    if (outages.is_open &&
        series_falls(&tally->backlog_over_time, last.until_ns - late_recovery.ns)) {
        late_recovery.course = COURSE_DRAINS;
    } else if (outages.is_open) {
        late_recovery.course = COURSE_LASTS;
    } else if (last.from_ns - end_ns > last_ns - last.from_ns &&
               last_ns - last.until_ns <= longest_lull_ns(&outages, end_ns)) {
        late_recovery.course = COURSE_RECURS;
    }
    free(outages.list);
    return late_recovery;
}

bool fault_work_ended_late(const Tally *tally, int64_t from_ns, int64_t until_ns)
{
    return (from_ns + until_ns) / 2 < tally->struck_until_ns && tally->struck_until_ns <= until_ns;
}

static void ask_the_twin(Run *run, Experiment *longer)
{
    experiment_make_twin(longer);
    Observation twin = experiment_run(longer);
    for (size_t i = 0; i < longer->scenario.kind_count; i++) {
        LateRecovery *late_recovery = &run->late_recoveries[i];
        if (late_recovery->course < COURSE_RECURS) {
            continue;
        }
        if (twin.tally->status == STATUS_WATCHDOG) {
            late_recovery->course = COURSE_UNKNOWN;
        } else if (figure_at(requests_of_kind(twin.summary, longer->scenario.kinds[i]), "down_ns") >
                       0 ||
                   figure_at(twin.summary, "backlog_growth") > 0) {
            late_recovery->course = COURSE_DOWN_ANYWAY;
        }
    }
    observation_finish(twin);
}

static void follow(Run *run, const Batch *unused)
{
    (void)unused;
    Experiment longer;
    experiment_init(&longer, &run->identity, run->load_end_ns);
    if (experiment_lengthen(&longer, TIMES_AS_LONG)) {
        Observation seen = experiment_run(&longer);
        if (seen.tally->status != STATUS_WATCHDOG &&
            fault_work_ended_late(seen.tally, run->load_end_ns, longer.load_end_ns) &&
            experiment_lengthen(&longer, TIMES_AS_LONG_AGAIN)) {
            observation_finish(seen);
            seen = experiment_run(&longer);
        }
        bool stays_down = false;
        for (size_t i = 0; i < longer.scenario.kind_count && seen.tally->status != STATUS_WATCHDOG;
             i++) {
            if (run->late_recoveries[i].course == COURSE_UNKNOWN) {
                run->late_recoveries[i] =
                    late_recovery_in(seen.tally, longer.scenario.kinds[i], run->load_end_ns);
                stays_down |= run->late_recoveries[i].course >= COURSE_RECURS;
            }
        }
        observation_finish(seen);
        if (stays_down) {
            ask_the_twin(run, &longer);
        }
    }
    experiment_finish(&longer);
    run->was_followed = true;
}

static bool lasts(const Run *run, const char *kind)
{
    const Scenario *scenario = run->identity.scenario;
    for (size_t i = 0; run->late_recoveries && kind && i < scenario->kind_count; i++) {
        if (strcmp(scenario->kinds[i]->name, kind) == 0) {
            return run->late_recoveries[i].course == COURSE_LASTS;
        }
    }
    return false;
}

void run_keep_proven_warnings(Run *run)
{
    for (size_t i = json_array_size(run->findings); i-- > 0;) {
        json_t *finding = json_array_get(run->findings, i);
        if (strcmp(json_string_value(json_object_get(finding, "name")), "metastable") == 0 &&
            !lasts(run, json_string_value(json_object_get(finding, "kind")))) {
            json_array_remove(run->findings, i);
        }
    }
}

void runs_follow_recovery(Run *runs, size_t count, int64_t jobs, RunTest *is_wanted)
{
    Run **due = memory_allocate(count, sizeof(Run *));
    size_t due_count = 0;
    for (Run *run = runs; run < runs + count; run++) {
        if (run->late_recoveries && !run->was_followed && is_wanted(run)) {
            due[due_count++] = run;
        }
    }
    runs_each(due, due_count, (Batch){jobs, .doing = "a longer load: "}, follow);
    for (Run *run = runs; run < runs + count; run++) {
        run_keep_proven_warnings(run);
    }
    free(due);
}
