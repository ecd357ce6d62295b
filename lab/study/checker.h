/* Asking the oracle about one run. */
#pragma once

#include "evidence/event_writer.h"
#include "study/run.h"

#include <sys/types.h>

/* An oracle that reads a run's log, as it is written or from its capture. */
typedef struct {
    pid_t process;
    EventWriter writer;
    FILE *answer;
} Checker;

/* The run is then to log to `writer`, and to finish that. */
void checker_start(Checker *checker, const RunIdentity *identity);

/* If a page is to show so many runs, the same pass leaves the run its `sketch`. */
void checker_start_on_capture(Checker *checker, Run *run, size_t runs_of_a_page);

/* Waits for the answer, and enters it in the run. */
void checker_finish(Checker *checker, Run *run);

/* What stands for the lab's summary, until the oracle's is held against it. */
uint64_t checker_digest(json_t *summary);
