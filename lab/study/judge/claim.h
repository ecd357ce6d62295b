/* Judging `expect` on the lab's own summary. That only chooses runs and saves time: a verdict is
 * the oracle's. */
#pragma once

#include "core/tally.h"

/* Each is the first such expectation of a figure, by its path, as {"path", "text"}; or NULL. */
typedef struct {
    json_t *miss;
    json_t *undecided; /* it rests on requests that were not seen to end */
} Claim;

/* `expect` is a scenario's block of that name, or its `expect_real`. */
Claim claim_judge(json_t *expect, json_t *summary);
void claim_finish(Claim *claim);

/* The most that a goal on a count or a duration allows, or NAN. */
double claim_upper_bound(json_t *wanted);

/* How far the summary is from meeting `expect`, to guide a search: above 0 the sum of its misses,
 * each at most 1; otherwise the least room that it has to spare, as a negative number. */
double claim_distance(json_t *expect, json_t *summary);

#define CLAIM_STUCK "deadlock or stranded"

/* The name of a fault that the tally hints at, or NULL. */
const char *claim_hinted_fault(const Tally *tally);

/* How many permits were not given back. */
int64_t claim_leaked(const Tally *tally);

/* Whether `expect` declares that fault, or with NULL any. */
bool claim_declares(const Scenario *scenario, const char *fault);

static inline json_t *claim_goals(const Scenario *scenario)
{
    return json_object_get(scenario->json, "expect");
}

/* Which way a goal could be missed. One that nothing could miss has neither. */
typedef struct {
    bool from_above, from_below;
} Sides;

Sides claim_sides(const char *path, json_t *wanted);

/* Whether it has a goal that could fail; with a kind, one on that kind's figures. */
bool claim_has_a_goal(const Scenario *scenario, const Kind *kind);

/* How far a figure lies outside a goal's bounds. */
double claim_excess(const char *path, json_t *wanted, double figure);

bool claim_expects_warnings(const Scenario *scenario);
