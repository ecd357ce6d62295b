#include "study/trial.h"

#include "clock/clock.h"
#include "evidence/capture.h"
#include "evidence/event_writer.h"
#include "evidence/summary.h"
#include "study/companion.h"
#include "study/figure.h"
#include "support/fatal.h"
#include "support/terminal.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The repeat that is running, and where it writes: for the cleanup, which may run in a handler. */
static volatile sig_atomic_t running_child;
static volatile sig_atomic_t child_captures;

static void show_progress(void *context, int64_t events, int64_t now_ns)
{
    const RunIdentity *identity = context;
    char line[160];
    snprintf(line, sizeof line, "%s: %s events, at %s", identity->case_name,
             text_count(events).text, text_duration(now_ns).text);
    terminal_progress(line);
}

static void explain_watchdog(const Trial *trial, const Tally *tally)
{
    bool adjustable = strcmp(tally->limit, "time") != 0;
    text_complain("%s: case %s: watchdog at %s: the run passed %s%s%s%s; %s", trial->path,
                  trial->identity.case_name, text_duration(tally->duration_ns).text,
                  adjustable ? "limits." : "the largest ", tally->limit, tally->place ? " in " : "",
                  tally->place ? tally->place : "",
                  adjustable ? "give the scenario an end or a shorter load, or raise the limit"
                             : "shorten its waits");
}

json_t *trial_run(Trial trial)
{
    RunIdentity *identity = &trial.identity;
    identity_name_run(identity);
    RunSettings settings = {.scenario = identity->scenario,
                            .seed = identity->seed,
                            .shuffle_ties = identity->shuffle_ties,
                            .progress = show_progress,
                            .progress_context = identity};
    EventWriter writer;
    if (trial.folder) {
        char *header = identity_header(identity);
        event_writer_init(&writer, capture_create_file(trial.folder, "events.jsonl"),
                          "events.jsonl", header);
        free(header);
        settings.sink = &writer.sink;
    }
    KernelAccount kernel;
    Tally *tally = identity->real_clock ? real_run(&settings, &kernel) : virtual_run(&settings);
    terminal_progress("");
    json_t *summary = summary_create(identity, tally);
    if (trial.folder) {
        event_writer_finish(&writer);
        capture_write_claims(trial.folder, summary, identity->real_clock ? &kernel : NULL);
    }
    if (tally->limit && !trial.quiet) {
        explain_watchdog(&trial, tally);
    }
    if (trial.adds_rates) {
        summary_add_rates(summary, tally);
    }
    tally_destroy(tally);
    return summary;
}

static void stop_child(void)
{
    if (running_child > 0) {
        kill(running_child, SIGKILL);
        process_wait(running_child);
    }
    if (child_captures) {
        capture_abandon();
    }
}

static _Noreturn void run_as_child(Trial trial, FILE *results)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (json_dumpf(trial_run(trial), results, SUMMARY_PRECISION) != 0 || fflush(results) != 0) {
        fatal("cannot pass on the summary: %s", strerror(errno));
    }
    _exit(0);
}

json_t *trial_run_in_own_process(Trial trial)
{
    FILE *results = tmpfile();
    fflush(NULL);
    pid_t child = results ? fork() : -1;
    if (child < 0) {
        fatal("cannot start a process for the repeat: %s", strerror(errno));
    }
    if (child == 0) {
        run_as_child(trial, results);
    }
    running_child = child;
    child_captures = trial.folder != NULL;
    fatal_set_cleanup(stop_child);
    int code = process_wait(child);
    running_child = 0;
    rewind(results);
    json_t *summary = code == 0 ? json_loadf(results, 0, NULL) : NULL;
    fclose(results);
    if (!summary) {
        fatal("a repeat of case %s did not finish", trial.identity.case_name);
    }
    return summary;
}
