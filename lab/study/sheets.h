/* A study's runs for a notebook: --csv has a row a run, and --series a row a slot. */
#pragma once

#include "study/options.h"
#include "study/run.h"

#include <stdio.h>

/* Begin with `options` alone. */
typedef struct {
    const Options *options;
    json_t *rows, *series;
} Sheets;

/* Whether runs must keep their summaries for it. */
static inline bool sheets_are_wanted(const Sheets *sheets)
{
    return sheets->options->csv || sheets->options->series;
}

/* Takes over `labels`, the row's first columns. A duration among them gets a column NAME_ns too.
 * With `passes`, the row ends with whether the run passed. */
void sheets_add(Sheets *sheets, json_t *labels, const Run *run, RunTest *passes);

/* Whether a sheet has a column of its own by that name, which a label must then avoid. */
bool sheet_has_column(const char *name);

void sheets_write(const Sheets *sheets);
void sheets_finish(Sheets *sheets);

/* The last two cells of a run: with no goal, `result.passed` is null unless the run failed. */
json_t *sheet_passed(const Run *run, bool passes);
const char *sheet_reason(const Run *run, bool passes);

/* Writes one cell. */
void sheet_put_text(FILE *row, const char *text);

/* A setting that is a finite duration, as a number; or ENDLESS. */
int64_t sheet_nanoseconds(json_t *value);
