/* The threads share only immutable scenarios. */
#include "study/runs.h"

#include "clock/clock.h"

#include "evidence/outages.h"
#include "evidence/summary.h"
#include "study/checker.h"
#include "study/companion.h"
#include "study/figure.h"
#include "study/judge/claim.h"
#include "study/judge/experiment.h"
#include "study/judge/settle.h"

#include "support/fatal.h"
#include "support/terminal.h"
#include "support/text.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROGRESS_EVERY_NS = 200 * 1000 * 1000,
    /* A run past its horizon may log this many times its events, and so many more. */
    RUN_ON_TIMES = 4,
    RUN_ON_EVENTS = 10000,
    MANY_EVENTS = 10 * 1000 * 1000,
    BYTES_AN_EVENT = 100,
    EVENTS_OF_A_STEP = 50 * 1000 * 1000,
    FIRST_STEPS = 4,
    TIMES_TO_VERIFY = 50,
};

static const Options *asked = &(Options){0};

static void note_open_outages(Run *run, const Tally *tally, json_t *summary)
{
    const Scenario *scenario = tally->scenario;
    for (size_t i = 0; i < scenario->kind_count && tally->status != STATUS_WATCHDOG; i++) {
        if (!isinf(figure_at(requests_of_kind(summary, scenario->kinds[i]), "recovery_ns"))) {
            continue;
        }
        Outages outages = outages_of(tally, scenario->kinds[i]);
        if (outage_recovery(scenario, run->load_end_ns, &outages, outages.count - 1).has_faults) {
            if (!run->late_recoveries) {
                run->late_recoveries = memory_allocate(scenario->kind_count, sizeof(LateRecovery));
            }
            run->late_recoveries[i].course = COURSE_UNKNOWN;
        }
        free(outages.list);
    }
}

static void judge_goals(Run *run, const Tally *tally, json_t *summary)
{
    json_t *goals = claim_goals(tally->scenario);
    claim_finish(&run->claim);
    run->claim = claim_judge(goals, summary);
    run->has_a_goal = claim_has_a_goal(tally->scenario, NULL);
    run->log_misses = run->claim.miss != NULL;
    run->log_is_undecided = run->claim.undecided != NULL;
    if (!settle_figures(&run->identity, tally, summary)) {
        return;
    }
    json_t *of_the_log = json_incref(run->claim.miss);
    claim_finish(&run->claim);
    run->claim = claim_judge(goals, summary);
    json_t *miss = run->claim.miss;
    if (miss && !json_equal(miss, of_the_log)) {
        json_object_set_new(miss, "text",
                            json_sprintf("%s, as further runs of this seed show",
                                         json_string_value(json_object_get(miss, "text"))));
    }
    json_decref(of_the_log);
}

static void take_claim(Run *run, const Tally *tally, json_t *summary)
{
    const Scenario *scenario = run->identity.scenario;
    run->status = tally->status;
    run->limit = tally->limit;
    run->events = tally->events;
    run->duration_ns = tally->duration_ns;
    run->digest = checker_digest(summary);
    run->hinted_fault = claim_hinted_fault(tally);
    run->load_end_ns = tally_load_end_ns(tally);
    run->leaked = claim_leaked(tally);
    if (!run->late_recoveries) {
        note_open_outages(run, tally, summary);
    }
    judge_goals(run, tally, summary);
    run->is_overloaded = figure_at(summary, "backlog_growth") > 0;
    run->grows_only_after_faults =
        run->is_overloaded && settle_grows_only_after_faults(&run->identity, tally);
    run->figures_hold = !run->claim.miss;
    if (run->figures_hold && run->status == STATUS_STUCK && !claim_declares(scenario, "deadlock") &&
        !claim_declares(scenario, "stranded")) {
        run_set_miss(run, "findings", json_string("the run is stuck"));
    }
    run->requests_a_second = 1e9 * figure_at(summary, "all_requests.offered") /
                             (double)(tally->load.last_ns - tally->load.first_ns);
    run->good_share = 1;
    const char *kind;
    json_t *requests;
    json_object_foreach (json_object_get(summary, "requests"), kind, requests) {
        run->good_share = fmin(run->good_share, figure_at(requests, "good_share"));
        run->p99_ns = fmax(run->p99_ns, figure_at(requests, "response_ns.p99"));
        run->has_outage |= figure_at(requests, "down_ns") > 0;
        run->has_many_pending |=
            10 * figure_at(requests, "pending") > figure_at(requests, "offered");
    }
}

static bool needs_the_oracle(const Run *run)
{
    bool may_be_stuck = run->hinted_fault && strcmp(run->hinted_fault, CLAIM_STUCK) == 0;
    return run_holds(run) && (may_be_stuck || claim_declares(run->identity.scenario, NULL));
}

/* The first run to end tells whether the whole study will be a long wait. */
static void tell_if_large(const Run *run)
{
    static atomic_flag has_looked = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_looked) || run->events < MANY_EVENTS) {
        return;
    }
    if (run->limit) {
        text_complain("the first run passed limits.%s at %s; shorten the load, or raise that limit",
                      run->limit, text_duration(run->duration_ns).text);
    } else if (asked->verify) {
        text_complain("a run has %s events, so verifying one takes minutes and about %.0f GB of "
                      "disk; a shorter load, or no --verify, spares that",
                      text_count(run->events).text, (double)run->events * BYTES_AN_EVENT / 1e9);
    }
}

bool runs_stays_stuck(const RunIdentity *identity, const Tally *tally)
{
    RunSettings settings = {identity->scenario, identity->seed, identity->shuffle_ties};
    return tally->may_be_stuck &&
           virtual_run_stays_stuck(&settings, RUN_ON_TIMES * tally->events + RUN_ON_EVENTS);
}

static void run_one(Run *run, const Batch *batch)
{
    RunIdentity *identity = &run->identity;
    identity_name_run(identity);
    Checker checker;
    bool checked = batch->verify;
    if (checked) {
        checker_start(&checker, identity);
    }
    RunSettings settings = {identity->scenario, identity->seed, identity->shuffle_ties,
                            .sink = checked ? &checker.writer.sink : NULL};
    Tally *tally = virtual_run(&settings);
    json_t *summary = summary_create(identity, tally);
    take_claim(run, tally, summary);
    tell_if_large(run);
    if ((run_holds(run) || batch->seeks_every_fault) && !checked && !run->hinted_fault &&
        runs_stays_stuck(identity, tally)) {
        run->hinted_fault = CLAIM_STUCK;
    }
    if (batch->settles_faults && !checked && needs_the_oracle(run)) {
        run_one(run, &(Batch){.verify = true});
    }
    if (batch->adds_rates) {
        summary_add_rates(summary, tally);
    }
    if (checked) {
        event_writer_finish(&checker.writer);
        checker_finish(&checker, run);
        run->verified_until_ns = 0;
    }
    if (batch->digest) {
        batch->digest(batch->context, run, summary, tally);
    }
    if (batch->keeps_summaries) {
        json_decref(run->summary);
        run->summary = json_incref(summary);
    }
    tally_destroy(tally);
    json_decref(summary);
}

typedef struct {
    Run **runs;
    size_t count;
    Batch batch;
    void (*step)(Run *, const Batch *);
    atomic_size_t next_run, done;
} Work;

/* A file gets a line by the work done and not by the time, so that it is the same on any machine.
 */
static void tell_progress(int64_t events)
{
    static atomic_int_fast64_t total;
    int64_t before = atomic_fetch_add(&total, events);
    for (int64_t step = before / EVENTS_OF_A_STEP;
         step < (before + events) / EVENTS_OF_A_STEP && !terminal_is_watched(stderr); step++) {
        /* Ever fewer, or a long sweep would fill the file. */
        if (step < FIRST_STEPS || (step + 1) % ((int64_t)FIRST_STEPS * FIRST_STEPS) == 0) {
            text_complain("still working, after about %s million events' worth",
                          text_count((step + 1) * (EVENTS_OF_A_STEP / 1000000)).text);
        }
    }
}

static void *run_many(void *argument)
{
    Work *work = argument;
    /* An oracle that has found a violation stops reading; its answer says why. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    for (size_t run; (run = work->next_run++) < work->count; work->done++) {
        work->step(work->runs[run], &work->batch);
        tell_progress(work->runs[run]->events * (work->batch.verify ? TIMES_TO_VERIFY : 1));
    }
    return NULL;
}

static void join_with_progress(pthread_t thread, Work *work)
{
    for (;;) {
        int64_t due_ns = kernel_clock_ns(CLOCK_REALTIME) + PROGRESS_EVERY_NS;
        if (pthread_timedjoin_np(thread, NULL,
                                 &(struct timespec){due_ns / BILLION, due_ns % BILLION}) !=
            ETIMEDOUT) {
            return;
        }
        char line[160];
        const char *doing = work->batch.verify ? "verifying: " : "";
        snprintf(line, sizeof line, "%s%s of %s runs",
                 work->batch.doing ? work->batch.doing : doing,
                 text_count((int64_t)work->done).text, text_count((int64_t)work->count).text);
        terminal_progress(line);
    }
}

size_t runs_job_count(int64_t jobs)
{
    cpu_set_t usable;
    if (jobs) {
        return (size_t)jobs;
    }
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable) : 1;
}

void runs_each(Run **runs, size_t count, Batch batch, void (*step)(Run *, const Batch *))
{
    Work work = {runs, count, batch, step};
    size_t jobs = (size_t)smaller((int64_t)runs_job_count(batch.jobs), (int64_t)work.count);
    pthread_t *threads = memory_allocate(jobs, sizeof *threads);
    for (size_t i = 0; i < jobs; i++) {
        int error = pthread_create(&threads[i], NULL, run_many, &work);
        if (error) {
            fatal("cannot create a thread: %s; try fewer --jobs", strerror(error));
        }
    }
    for (size_t i = 0; i < jobs; i++) {
        join_with_progress(threads[i], &work);
    }
    terminal_progress("");
    free(threads);
}

void runs_execute_each(Run **runs, size_t count, Batch batch)
{
    runs_each(runs, count, batch, run_one);
}

/* With `is_wanted`, only those that it picks among the unverified. */
static void execute(Run *runs, size_t count, Batch batch, RunTest *is_wanted)
{
    Run **chosen = memory_allocate(count, sizeof(Run *));
    size_t chosen_count = 0;
    for (Run *run = runs; run < runs + count; run++) {
        if (!is_wanted || ((!run_is_verified(run) || run->verified_until_ns) && is_wanted(run))) {
            chosen[chosen_count++] = run;
        }
    }
    runs_execute_each(chosen, chosen_count, batch);
    free(chosen);
}

void runs_take_options(const Options *options)
{
    asked = options;
}

const Options *runs_options(void)
{
    return asked;
}

void runs_check_oracle(void)
{
    if (!asked->no_verify) {
        companion_check("evlab-oracle");
    }
}

void runs_execute(Run *runs, size_t count, Batch batch)
{
    execute(runs, count, batch, NULL);
}

void runs_verify(Run *runs, size_t count, int64_t jobs, RunTest *is_wanted)
{
    execute(runs, asked->no_verify ? 0 : count, (Batch){jobs, .verify = true}, is_wanted);
}

int64_t runs_seed(const Options *options, const Scenario *scenario, size_t index)
{
    return (int64_t)((uint64_t)(options->has_seed ? options->seed : scenario->seed) + index);
}
