/* Every case of a file on the same seeds, and perhaps those of an older file. */
#pragma once

#include "study/figure.h"
#include "study/judge/judgement.h"
#include "study/judge/regression.h"
#include "study/runs.h"
#include "study/scenario_file.h"

#include <stdio.h>

enum {
    MOST_SEEDS_DRAWN = 200
};

typedef struct Check {
    const Options *options;
    ScenarioFile input;
    char *folder; /* for the captures that it keeps */
    size_t seeds;
    Run *runs;         /* case by case */
    json_t **requests; /* for each run, its summary's, with rates */

    /* With --against; otherwise NULL. The changes are there once both have run. */
    struct Check *old;
    Regression *changes; /* by case; one has no runs if it cannot be compared */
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

typedef enum {
    ANSWER_PASSED,
    ANSWER_NO_GOAL,
    ANSWER_FAILED,
    ANSWER_UNDECIDED,
    ANSWER_UNKNOWN,
    ANSWER_INVALID,
} Answer;

extern const char *const ANSWER_WORDS[ANSWER_INVALID + 1];

/* What a reader must hear before trusting an answer. */
typedef enum {
    CAVEAT_STUCK,
    CAVEAT_STALLED,
    CAVEAT_OVERLOADED,
    CAVEAT_STILL_GROWING,
    CAVEAT_DECLARED_FAULT,
    CAVEAT_PENDING,
    CAVEAT_TOO_FEW_GOOD,
    CAVEAT_HINT,
    CAVEAT_OUTAGE,
    CAVEAT_COUNT,
} Caveat;

/* The result of one case, from which every output is drawn. */
typedef struct {
    Answer answer;
    int exit_code;
    Tone tone;
    const Run *telling;
    const Run *caveats[CAVEAT_COUNT]; /* the first run that has each, or NULL */
    /* With --against: */
    const Regression *change; /* NULL if there is nothing to compare it with */
    bool is_the_same_model, has_other_faults;
    size_t missed_in_both;
    const Kind *unjudged; /* it has bad requests, no goal, and nothing to be compared with */
} CaseResult;

CaseResult check_case_result(const Check *check, size_t index);

/* The answer, with all that a reader must hear before trusting it. The caller frees it. */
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

/* Lines on what the model does not know. */
json_t *check_caveats(const Check *check);

/* What holds for the whole table. */
json_t *check_footnote(const Check *check);

/* The figures of a case as --json prints them. */
json_t *check_case_json(const Check *check, size_t index);

/* Reads the file of --against, for the same seeds. */
bool against_init(Check *check);

/* Compares the two, as far as they are known. It may be called again. */
void against_judge(Check *check);
void against_finish(Check *check);

/* The comparison of that case, or NULL if it is checked as usual. */
const Regression *against_change(const Check *check, size_t index);

/* Fills in what the comparison makes of a case. */
void against_conclude(const Check *check, size_t index, CaseResult *result);

/* Whether both files give the case the same scenario. */
bool against_is_the_same_model(const Regression *change);
bool against_has_other_faults(const Regression *change);

/* Lines on a comparison: what is worse, what both files miss, and what else should be known. */
json_t *against_regressions(const Regression *change);
json_t *against_missed_in_both(const Regression *change);
json_t *against_remarks(const Regression *change);

/* A line for each case that only the old file has. */
json_t *against_dropped_cases(const Check *check);

/* Lines on what differs between the two files. */
json_t *against_differences(const Check *check);

/* The figures of each case that both have, old beside new. */
json_t *against_table(const Check *check);

/* The table alone, for someone who waits for the oracle. */
void check_print_preview(const Check *check, FILE *stream, bool with_table);

/* Without the table if it has been previewed. */
void check_print(const Check *checks, size_t count, FILE *stream, bool was_previewed);
void check_write_junit(const Check *checks, size_t count, FILE *file);
void check_write_markdown(const Check *checks, size_t count, FILE *file);
void check_write_html(const Check *checks, size_t count, const char *path);
