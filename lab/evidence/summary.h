/* summary.json: the lab's claim about a run. */
#pragma once

#include "core/tally.h"
#include "evidence/header.h"

/* Uses up the tally's samples. */
json_t *summary_create(const RunIdentity *identity, Tally *tally);

/* The flag with which jansson prints a share as its billionths. */
#define SUMMARY_PRECISION JSON_REAL_PRECISION(9)

/* A summary of zeros that shows every path which the scenario's summaries can have. */
json_t *summary_outline(const Scenario *scenario);

/* Returns what a dotted path names, or NULL. */
json_t *summary_find(json_t *summary, const char *path);
