/* The two figures that depend on which injections did the harm, which one log cannot tell. */
#pragma once

#include "core/tally.h"
#include "evidence/header.h"

/* Where other runs can change them, replaces the summary's `backlog_growth`, and each recovery that
 * a goal bounds. Returns whether any changed. */
bool settle_figures(const RunIdentity *identity, const Tally *tally, json_t *summary);

/* Whether a backlog that grew does so only in the wake of passing faults, and not in the twin. */
bool settle_grows_only_after_faults(const RunIdentity *identity, const Tally *tally);
