/* Many virtual runs on several threads, with no log unless the oracle is to see one. */
#pragma once

#include "study/options.h"
#include "study/run.h"

enum {
    MOST_RUNS = 1000000
};

typedef struct {
    int64_t jobs; /* 0 for one a core */
    bool verify;
    /* Optional: gets each run as it ends, on that run's thread, and may keep what it needs. */
    void (*digest)(void *context, Run *run, json_t *summary, const Tally *tally);
    void *context;
    bool adds_rates; /* to that summary */
    /* It verifies each run that would pass but for a fault that only the oracle can decide. */
    bool settles_faults;
    bool seeks_every_fault; /* also in a run that has missed a goal */
    bool keeps_summaries;   /* in the runs */
    const char *doing;      /* optional: leads the line of progress */
} Batch;

void runs_execute(Run *runs, size_t count, Batch batch);

/* Likewise, for runs that lie apart. */
void runs_execute_each(Run **runs, size_t count, Batch batch);

/* Does anything else to each, side by side. Only the batch's `jobs` and `doing` count. */
void runs_each(Run **runs, size_t count, Batch batch, void (*step)(Run *, const Batch *));

/* No figure tells a deadlock at a horizon from a queue, but running on does. */
bool runs_stays_stuck(const RunIdentity *identity, const Tally *tally);

/* From now on --verify, --no-verify and --html decide what the oracle is asked to do. */
void runs_take_options(const Options *options);
const Options *runs_options(void);

/* How many run at once, for a value of --jobs. */
size_t runs_job_count(int64_t jobs);

/* Ends the process if the oracle is needed and cannot be found, so that no study runs in vain. */
void runs_check_oracle(void);

/* Runs again, through the oracle, those that it has not seen and that `is_wanted` picks. */
void runs_verify(Run *runs, size_t count, int64_t jobs, RunTest *is_wanted);

/* Runs them again, keeps each capture as `parent/NAME` with its name in `folder`, and has the
 * oracle verify them, or as much of them as fits its budget. Afterwards `folder` is the whole path.
 */
void runs_keep_and_verify(Run **runs, size_t count, const char *parent, int64_t jobs);

/* Where to put an answer before runs of so many events are verified: on a terminal with the text,
 * and otherwise on stderr if that is a wait. NULL for nowhere. */
FILE *runs_preview_stream(FILE *text, int64_t events);

/* Seed number `index`, counting from --seed or the scenario's. */
int64_t runs_seed(const Options *options, const Scenario *scenario, size_t index);
