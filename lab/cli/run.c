#include "cli/command.h"
#include "cli/comparison.h"
#include "evidence/capture.h"
#include "evidence/summary.h"
#include "study/companion.h"
#include "study/judge/claim.h"
#include "study/scenario_file.h"
#include "study/trial.h"
#include "support/fatal.h"
#include "support/output.h"
#include "support/terminal.h"
#include "support/turns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    ScenarioFile input;
    char *folder;    /* that holds its cases' captures */
    json_t *columns; /* title to summary */
    json_t *misses;  /* a sentence for each column whose own figures do not meet `expect` */
} Job;

typedef struct {
    const Options *options;
    Job *jobs;
    Arena arena;
    int code;
} Session;

static char *case_folder(Session *session, const Job *job, size_t index)
{
    const char *name = scenario_file_case_name(&job->input, index);
    return arena_keep(&session->arena, memory_format("%s/%s", job->folder, name));
}

static void check_destinations(Session *session, const Job *job)
{
    for (const Job *other = session->jobs; other < job; other++) {
        if (strcmp(other->folder, job->folder) == 0) {
            fatal("%s and %s would both be captured in %s; run them with different --out",
                  other->input.path, job->input.path, job->folder);
        }
    }
    for (size_t i = 0; i < job->input.case_count; i++) {
        capture_check_destination(job->folder, scenario_file_case_name(&job->input, i));
    }
}

/* Nothing runs until every file is known to be good. */
static void prepare(Session *session)
{
    const Options *options = session->options;
    for (size_t i = 0; i < options->path_count; i++) {
        Job *job = &session->jobs[i];
        job->columns = json_object();
        job->misses = json_array();
        job->folder =
            arena_keep(&session->arena, scenario_file_folder(options->out, options->paths[i], ""));
        if (!scenario_file_init(&job->input, options->paths[i], options)) {
            session->code = EXIT_USAGE;
        } else if (!options->no_log) {
            check_destinations(session, job);
        }
    }
}

static void add_column(const Session *session, Job *job, char *title, json_t *summary)
{
    json_object_set_new(job->columns, title,
                        session->options->json ? summary : comparison_column(summary));
    free(title);
}

static void note_miss(Job *job, const Trial *trial, const char *title, json_t *summary)
{
    const char *block = trial->identity.real_clock ? "expect_real" : "expect";
    Claim claim = claim_judge(json_object_get(trial->identity.scenario->json, block), summary);
    json_t *worst = claim.miss ? claim.miss : claim.undecided;
    if (worst) {
        json_array_append_new(
            job->misses,
            json_sprintf("By the lab's own figures, which were not verified, %s %s %s: %s.", title,
                         claim.miss ? "misses" : "does not decide", block,
                         json_string_value(json_object_get(worst, "text"))));
    }
    claim_finish(&claim);
}

static void keep_result(Session *session, Job *job, const Trial *trial, char *title,
                        json_t *summary)
{
    if (strcmp(json_string_value(json_object_get(summary, "status")), "watchdog") == 0) {
        session->code = EXIT_UNKNOWN;
    } else if (!session->options->verify) {
        note_miss(job, trial, title, summary);
    }
    add_column(session, job, title, summary);
}

static void run_repeats(Session *session, Job *job, Trial trial)
{
    const char *staging = trial.folder;
    for (int64_t repeat = 1; repeat <= session->options->repeat; repeat++) {
        if (staging) {
            trial.folder =
                arena_keep(&session->arena, memory_format("%s/%" PRId64, staging, repeat));
            output_make_folder(trial.folder);
        }
        char *title = memory_format("%s/%" PRId64, trial.identity.case_name, repeat);
        terminal_progress(title);
        keep_result(session, job, &trial, title, trial_run_in_own_process(trial));
    }
}

static void run_case(Session *session, Job *job, size_t index)
{
    const Options *options = session->options;
    const Scenario *scenario = job->input.cases[index];
    const char *name = scenario_file_case_name(&job->input, index);
    Trial trial = {
        .identity = {scenario, name, options->has_seed ? options->seed : scenario->seed,
                     options->real_clock, options->shuffle_ties},
        .path = job->input.path,
        .folder = options->no_log ? NULL : capture_stage(job->folder, name),
        .adds_rates = !options->json,
    };
    if (options->repeat) {
        run_repeats(session, job, trial);
    } else {
        terminal_progress(options->real_clock ? name : "");
        keep_result(session, job, &trial, memory_format("%s", name), trial_run(trial));
    }
    terminal_progress("");
    if (trial.folder) {
        capture_commit(job->folder, name);
    }
    if (options->real_clock && !options->json) {
        trial = (Trial){
            .identity = {scenario, name, trial.identity.seed}, .quiet = true, .adds_rates = true};
        add_column(session, job, memory_format("%s (virtual)", name), trial_run(trial));
    }
}

static int verify(Session *session)
{
    size_t count = 0;
    for (size_t i = 0; i < session->options->path_count; i++) {
        count += session->jobs[i].input.case_count;
    }
    char **arguments = arena_allocate(&session->arena, count + 4, sizeof(char *));
    char **next = arguments;
    *next++ = "evlab-oracle";
    *next++ = "verify";
    *next++ = "--";
    for (size_t i = 0; i < session->options->path_count; i++) {
        for (size_t j = 0; j < session->jobs[i].input.case_count; j++) {
            *next++ = case_folder(session, &session->jobs[i], j);
        }
    }
    /* With --json, stdout holds the summaries and nothing else. */
    int output = session->options->json ? STDERR_FILENO : STDOUT_FILENO;
    return process_wait(companion_start(arguments, STDIN_FILENO, output));
}

static void print_footer(const Session *session, const Job *job)
{
    const Options *options = session->options;
    bool verified = options->verify && (session->code == 0 || session->code == EXIT_UNHEALTHY);
    putchar('\n');
    terminal_put(stdout, STYLE_BOLD, verified ? "Verified" : "Unverified");
    if (verified) {
        printf(": the oracle rebuilt these figures%s from the captures in",
               options->real_clock ? ", but for the virtual columns," : "");
        terminal_put_argument(stdout, job->folder);
    } else if (options->no_log) {
        fputs(": no log was kept. Run with --verify, and without --no-log, to check them.", stdout);
    } else {
        fputs(". To check these figures and the expectations: evlab verify", stdout);
        terminal_put_argument(stdout, job->folder);
    }
    putchar('\n');
}

static void print_misses(const Job *job, FILE *stream)
{
    for (size_t i = 0; i < json_array_size(job->misses); i++) {
        terminal_put(stream, STYLE_BAD, json_string_value(json_array_get(job->misses, i)));
        fputc('\n', stream);
    }
}

static void print_results(const Session *session, const Job *job)
{
    if (session->options->json) {
        print_misses(job, stderr);
        const char *title;
        json_t *summary;
        json_object_foreach (job->columns, title, summary) {
            json_dumpf(summary, stdout, JSON_COMPACT | SUMMARY_PRECISION);
            putchar('\n');
        }
        return;
    }
    fputs(job > session->jobs || session->options->verify ? "\n" : "", stdout);
    terminal_put(stdout, STYLE_BOLD, job->input.path);
    const char *about = json_string_value(json_object_get(job->input.document, "about"));
    fputs(about ? "\n" : "", stdout);
    terminal_put(stdout, STYLE_PLAIN, about ? about : "");
    fputs("\n\n", stdout);
    print_misses(job, stdout);
    fputs(json_array_size(job->misses) ? "\n" : "", stdout);
    comparison_print(job->columns, session->options->all);
    print_footer(session, job);
}

static void take_folders(Session *session)
{
    const char *out = option_out(session->options);
    json_t *names = json_array();
    for (const Job *job = session->jobs; job < session->jobs + session->options->path_count;
         job++) {
        for (size_t i = 0; i < job->input.case_count; i++) {
            json_array_append_new(
                names, json_string_nocheck(case_folder(session, job, i) + strlen(out) + 1));
        }
    }
    turn_take(out, names);
}

static void run_all(Session *session)
{
    const Options *options = session->options;
    if (!options->no_log) {
        take_folders(session);
    }
    for (Job *job = session->jobs; job < session->jobs + options->path_count; job++) {
        scenario_file_warn(&job->input, options->real_clock);
        for (size_t i = 0; i < job->input.case_count; i++) {
            run_case(session, job, i);
        }
    }
    if (options->verify) {
        session->code = worse_exit(session->code, verify(session));
    }
    for (size_t i = 0; i < options->path_count; i++) {
        print_results(session, &session->jobs[i]);
    }
}

static int run(const Options *options)
{
    if (options->no_log && (options->out || options->verify)) {
        fatal("--no-log leaves nothing for %s", options->out ? "--out" : "--verify");
    }
    if (options->real_clock && options->shuffle_ties) {
        fatal("--ties shuffle is for the virtual clock; the real one has no ties to order");
    }
    if (options->verify) {
        companion_check("evlab-oracle");
    }
    Session session = {.options = options};
    session.jobs = arena_allocate(&session.arena, options->path_count, sizeof(Job));
    prepare(&session);
    if (session.code == 0) {
        run_all(&session);
    }
    for (size_t i = 0; i < options->path_count; i++) {
        scenario_file_finish(&session.jobs[i].input);
        json_decref(session.jobs[i].columns);
        json_decref(session.jobs[i].misses);
    }
    arena_finish(&session.arena);
    return session.code;
}

const Command RUN_COMMAND = {
    .name = "run",
    .options = "case seed set out no-log clock repeat ties json verify all ",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = run,
    .help = "usage: evlab run SCENARIO... [OPTION]...\n"
            "\n"
            "Runs every case, writes each one's capture to DIR/<file>/<case>/, and prints the\n"
            "cases side by side.\n"
            "\n"
            "  --case NAME           only this case; \"default\" is the file with no case applied\n"
            "  --seed N              in place of the scenario's seed\n"
            "  --set NAME=VALUE      override a parameter; the value is JSON, or else a string\n"
            "  --out DIR             where captures go (evlab-out)\n"
            "  --no-log              write no capture\n"
            "  --clock virtual|real  deterministic virtual time (the default), or real threads\n"
            "  --repeat N            run each case N times with one seed, each in its own process\n"
            "  --ties shuffle        order each instant by the seed\n"
            "  --all                 show every task and resource, not only those in trouble\n"
            "  --json                print one summary a line\n"
            "  --verify              have evlab-oracle check the captures, and exit as it does\n"
            "\n"
            "example:\n"
            "  evlab run scenarios/quote-service.json --case lunchtime --verify\n",
};
