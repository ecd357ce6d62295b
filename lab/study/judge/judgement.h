/* What the seeds of one setting add up to. Every study judges here, so that none can disagree. */
#pragma once

#include "study/run.h"
#include "support/text.h"

#define NOT_JUDGED "Nothing was verified, so findings and warnings were not judged."

/* Verifies what the answer rests on: each seed that hints at a fault, unless another has failed
 * already; and every seed, once one has shown a fault. */
void judgement_settle(Run *runs, size_t count, int64_t jobs);
void judgement_verify_all(Run *runs, size_t count, int64_t jobs);

/* As `verify` would exit, except that a miss outweighs a seed that is undecided. */
int judgement_exit_code(const Run *runs, size_t count);

/* The run that says most: one that fails, is unsound or hints at a fault, or else the worst. */
Run *judgement_telling_run(Run *runs, size_t count);

/* The seeds that count toward a pass. Once the oracle has overturned a claim, no other counts. */
size_t judgement_held(const Run *runs, size_t count);

/* "18 of 20", or "failed in the 1 seed that was verified". */
json_t *judgement_held_text(const Run *runs, size_t count);

/* What all seeds were judged on, and how likely a miss still is that none of them showed. */
json_t *judgement_margin_text(size_t seeds, bool all_verified);
