/* From an outage to the change that would have prevented it. docs/spec/why.md has the rules. */
#pragma once

#include "scenario/changes.h"
#include "study/judge/losses.h"
#include "study/runs.h"

/* An injection or a side source, which may be what the harm needs. */
typedef struct {
    bool is_source, is_trigger;
    size_t index;
    double lost_without, lost_alone;
} Suspect;

/* One case of the file as it is. */
typedef struct {
    const char *name;
    Scenario *scenario;
    json_t *assumed; /* the objectives of the kinds that had no `within` */
    Suspect *suspects;
    size_t suspect_count, trigger_count;
    double lost_with_all; /* on the seeds that the suspects were tried on */
    Removal triggers;
    Arm faulty, calm; /* with no trigger the second is not run */
    Arm longer;
    size_t worst_seed;
    bool is_harmed;
} Harm;

typedef enum {
    STANDING_TRIED,
    STANDING_UNFIT,      /* it is no valid scenario, a limit stopped it, or it has a new fault */
    STANDING_HURTS_CALM, /* it helps, but its twin misses a goal */
    STANDING_PUTS_OFF,   /* it helps, but far less under a longer load */
    STANDING_COUNTS,
} Standing;

typedef struct {
    json_t *offer;      /* as scenario/changes.h has it */
    size_t origin;      /* the case that offered it */
    json_t *document;   /* with the change; NULL until it is tried */
    json_t *params;     /* the names of those through which it was made */
    Arm *faulty, *calm; /* by case */
    Arm longer;         /* of the worst case, if that has no trigger */
    double relevance;
    size_t size, sizes;   /* its place among the sizes of its idea */
    double searched;      /* what it lost on the seeds of the search */
    double lost;          /* and on the others */
    double longer_saving; /* as a share, in its longer run */
    Standing standing;
    const char *missed_goal;
} Change;

typedef struct {
    const Options *options;
    const char *path;
    json_t *document; /* with --set applied */
    json_t *case_names;
    Harm *cases;
    size_t case_count;
    Change **changes;
    size_t change_count, change_capacity, tried, left_out;
    Change **ranked; /* those that had a proof: the settings, and then capacity, each best first */
    size_t ranked_count;
    size_t seeds;
    size_t proof_from, proof_until; /* the seeds that the search never saw */
    double lost;                    /* on those, in a run of each case */
    bool is_stopped;                /* by a limit */
    Harm *worst;
    Run broken, mended; /* its worst seed, as it is and with the best change */
} Why;

/* How many changes are tried at first, go on to a proof, and are paired with the best. */
typedef struct {
    size_t first, settings, capacity, partners;
} Effort;

extern const Effort FULL_EFFORT;

/* Takes over both values. Ends the process if the scenario is bad. */
void why_init(Why *why, const Options *options, const char *path, json_t *document,
              json_t *case_names);
void why_finish(Why *why);

/* Finds what is lost, and its triggers; and then the changes. */
void why_find_harm(Why *why);
void why_search(Why *why, Effort effort);

/* Whether they are sizes of one change. */
bool changes_are_one_idea(const Change *a, const Change *b);

Change *why_add_change(Why *why, json_t *offer, size_t origin);

/* Runs each on the worst seed of each harmed case. */
void why_try(Why *why, Change *const *changes, size_t count, const char *doing);

/* Adds a change made of the first `offered`, and stops growing at `small_loss`. */
void why_try_growing(Why *why, size_t offered, double small_loss);

/* Where the harm needs no trigger, strikes off those that only put it off. Returns whether any. */
bool why_strike_off_delays(Why *why, Change *const *changes, size_t count);

/* Follows the worst run under a longer load, and has the oracle name any fault that it hints at. */
void why_examine(Why *why, bool wants_its_log);

/* Has the oracle verify the best change. One in which it finds a new fault gives way to the next.
 */
void why_verify(Why *why);

/* A setting if one saves over half, or else the best of all; or NULL. */
Change *why_best(const Why *why);
Change *why_best_of(const Why *why, ChangeSort sort);
int why_exit_code(const Why *why);

static inline ChangeSort change_sort(const Change *change)
{
    return (ChangeSort)json_integer_value(json_object_get(change->offer, "sort"));
}

static inline const char *change_text(const Change *change, const char *key)
{
    return json_string_value(json_object_get(change->offer, key));
}

/* Of one case. NULL with a problem if it is bad. */
Scenario *why_load(json_t *document, const Harm *harm, Problem *problem);

/* What a run of that case lost of one kind, or with NULL of all, on the seed of that number. */
double harm_lost(const Harm *harm, const Arm *arm, size_t seed, const Kind *kind);

/* Orders the runs of the file as it is, which any loss is measured against. */
void harm_order(Harm *harm, Orders *orders, size_t seed);
void harm_finish(Harm *harm);

/* Returns a copy of the document with the change, and adds to `params` those that it changed. */
json_t *why_apply(const Why *why, json_t *offer, json_t *params);

/* Its edits as --json has them. */
json_t *why_edits(const Why *why, const Change *change);

/* How much the harmed requests suffered near each change. */
void why_weigh(const Harm *harm, Change *const *changes, size_t count);

/* Its place in the file. */
const char *suspect_path(const Harm *harm, const Suspect *suspect);

/* Of the worst run's kinds that were still down when the load ended; or NULL. */
const LateRecovery *why_worst_late_recovery(const Why *why);

/* A mean number of requests. */
Label why_count_text(double count);

/* Adds a line with a capital letter, and frees the text. */
void why_add_sentence(json_t *lines, char *text);

/* "a bulkhead would have saved 60% of them", for the caller to free. */
char *why_saving_text(const Why *why, const Change *change);

#define NOT_TRIED_WHEN_CALM "not tried"

/* What a change makes worse, with the triggers and without; each for the caller to free. */
char *why_cost_text(const Why *why, const Change *change);
char *why_calm_text(const Why *why, const Change *change);

/* What a case lost, and why; for the caller to free. */
char *why_harm_text(const Why *why, const Harm *harm, bool names_places);

/* Adds a line if the best change leaves much that more capacity would save. */
void why_add_what_is_left(json_t *lines, const Why *why);

/* Adds a line for each deadlock or leak. */
void why_add_faults(json_t *lines, const Why *why);
json_t *why_answer_lines(const Why *why);

/* Whether the table has a row for it. */
bool why_shows(const Why *why, const Change *change);
json_t *why_table(const Why *why);
json_t *why_note_lines(const Why *why);
void why_print(const Why *why, FILE *stream);
void why_print_evidence(const Why *why, FILE *stream);
void why_print_json(const Why *why, FILE *stream);

void why_write_html(const Why *why);
