/* The gate and the comparison: every case of a file on the same seeds. */
#pragma once

#include "study/experiment.h"
#include "study/figure.h"
#include "study/judgement.h"
#include "study/runs.h"

#include <stdio.h>

enum {
    MOST_SEEDS_DRAWN = 200
};

typedef struct {
    const Options *options;
    Experiment experiment;
    char *folder; /* for the captures that it keeps */
    size_t seeds;
    Run *runs;         /* case by case */
    json_t **requests; /* for each run, its summary's, with rates */
} Check;

/* Returns false, after saying why, if the file is bad. Call check_finish either way. */
bool check_init(Check *check, const char *path, const Options *options);

/* Runs everything, and keeps and verifies the runs that decide. */
void check_execute(Check *check);
void check_finish(Check *check);

static inline Run *check_case_runs(const Check *check, size_t index)
{
    return check->runs + index * check->seeds;
}

int check_case_exit_code(const Check *check, size_t index);

/* "passed", "FAILED", "UNDECIDED", "UNKNOWN" or "INVALID". */
const char *check_case_word(const Check *check, size_t index);

/* That word, with all that a reader must hear before trusting it. The caller frees it. */
char *check_case_headline(const Check *check, size_t index);

/* A line on why it did not pass, or none. */
json_t *check_case_reason(const Check *check, size_t index);

/* The median and range of a figure of a kind, or of its difference from the first case's. */
Spread check_spread(const Check *check, size_t index, const char *kind, const char *path,
                    bool less_first_case);

/* In how many seeds it met `expect`. */
json_t *check_held_text(const Check *check, size_t index);

/* The cases side by side, as rows of text under a head. */
json_t *check_table(const Check *check);

/* Lines on a case: what the oracle found, and which runs were verified. */
json_t *check_case_notes(const Check *check, size_t index);

/* The reason and those notes together. */
json_t *check_case_lines(const Check *check, size_t index);

/* What holds for the whole table. */
json_t *check_footnote(const Check *check);

/* The figures of a case as --json prints them. */
json_t *check_case_json(const Check *check, size_t index);

void check_print(const Check *checks, size_t count, FILE *stream);
void check_write_junit(const Check *checks, size_t count, FILE *file);
void check_write_markdown(const Check *checks, size_t count, FILE *file);
void check_write_html(const Check *checks, size_t count, const char *path);
