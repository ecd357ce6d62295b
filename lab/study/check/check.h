/* The gate and the comparison: every case of a file on the same seeds. */
#pragma once

#include "study/figure.h"
#include "study/judge/judgement.h"
#include "study/runs.h"
#include "study/scenario_file.h"

#include <stdio.h>

enum {
    MOST_SEEDS_DRAWN = 200
};

/* What the comparison with the old file makes of one case. */
typedef struct {
    size_t old_index; /* SIZE_MAX if the old file has no such case, or a limit stopped it there */
    int exit_code;
    bool has_a_cost;                                /* to a kind that was down already */
    json_t *regressions, *missed_in_both, *remarks; /* lines */
    json_t *changes; /* by kind and figure: "worse", "cost" or "unclear" */
} Change;

typedef struct Check {
    const Options *options;
    ScenarioFile input;
    char *folder; /* for the captures that it keeps */
    size_t seeds;
    Run *runs;         /* case by case */
    json_t **requests; /* for each run, its summary's, with rates */

    /* With --against; otherwise NULL. The changes are there once both have run. */
    struct Check *old;
    Change *changes;
} Check;

/* Returns false, after saying why, if the file is bad. Call check_finish either way. It takes over
 * the folder. */
bool check_init(Check *check, const char *path, const Options *options, char *folder);

/* Runs everything; and then keeps and verifies the runs that decide. */
void check_run(Check *check);
void check_verify(Check *check);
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

/* Reads the file of --against, for the same seeds. */
bool against_init(Check *check);

/* Compares the two, as far as they are known. It may be called again. */
void against_judge(Check *check);
void against_finish(Check *check);

/* The change of that case, or NULL if it is checked as usual. */
const Change *against_change(const Check *check, size_t index);

/* Whether both files give that case, which has a change, the same scenario. */
bool against_is_the_same_model(const Check *check, size_t index);

/* A line for each case that only the old file has. */
json_t *against_dropped_cases(const Check *check);

/* Lines on what differs between the two files. */
json_t *against_differences(const Check *check);

/* The figures of each case that both have, old beside new. */
json_t *against_table(const Check *check);

/* A figure of a kind by which the files are compared: higher is worse. */
typedef struct {
    const char *label, *path;
    Show show;
} Yardstick;

enum {
    BY_BAD_SHARE,
    BY_P99,
    BY_TIME_DOWN,
    YARDSTICK_COUNT,
};

extern const Yardstick YARDSTICKS[YARDSTICK_COUNT];

/* Its mean over the seeds. */
double against_mean(const Check *check, size_t index, const char *kind, size_t yardstick);

/* The table alone, for someone who waits for the oracle. */
void check_print_preview(const Check *check, FILE *stream);

/* Without the table if it has been previewed. */
void check_print(const Check *checks, size_t count, FILE *stream, bool was_previewed);
void check_write_junit(const Check *checks, size_t count, FILE *file);
void check_write_markdown(const Check *checks, size_t count, FILE *file);
void check_write_html(const Check *checks, size_t count, const char *path);
