/* What `why --json` prints. */
#include "study/why/why.h"

#include "study/figure.h"

#include <math.h>
#include <stdlib.h>

static json_t *lost_json(double lost)
{
    return json_real(round(lost * 100) / 100);
}

void why_print_json(const Why *why, FILE *stream)
{
    const Harm *harm = why->worst;
    json_t *triggers = json_array();
    for (size_t i = 0; i < harm->suspect_count; i++) {
        if (harm->suspects[i].is_trigger) {
            json_array_append_new(triggers, json_string(suspect_path(harm, &harm->suspects[i])));
        }
    }
    json_t *changes = json_array();
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        if (change->standing == STANDING_COUNTS) {
            json_array_append_new(
                changes, json_pack("{s:s, s:o, s:o, s:s}", "sort",
                                   change_sort(change) == CHANGE_SETTING ? "setting" : "capacity",
                                   "edits", why_edits(why, change), "lost", lost_json(change->lost),
                                   "words", change_text(change, "words")));
        }
    }
    json_t *verified = json_array();
    if (why->mended.verdict == VERDICT_VALID) {
        json_array_append_new(verified, json_pack("{s:o, s:s, s:I, s:s}", "verified_until_ns",
                                                  run_reach_json(&why->mended), "case", harm->name,
                                                  "seed", (json_int_t)why->mended.identity.seed,
                                                  "path", why->mended.folder));
    }
    const LateRecovery *late_recovery = why_worst_late_recovery(why);
    Course course = late_recovery     ? late_recovery->course
                    : why->is_stopped ? COURSE_UNKNOWN
                                      : COURSE_COMES_BACK;
    const char *kind;
    json_t *requests;
    json_object_foreach (json_object_get(why->broken.summary, "requests"), kind, requests) {
        if (!late_recovery && isinf(figure_at(requests, "recovery_ns"))) {
            course = COURSE_UNKNOWN;
        }
    }
    char *faults = run_faults(&why->broken);
    json_t *result = json_pack("{s:o, s:s, s:o, s:o, s:s, s:I, s:o, s:o, s:O, s:O*}", "lost",
                               why->is_stopped ? json_null() : lost_json(why->lost), "case",
                               harm->name, "triggers", triggers, "comes_back",
                               course == COURSE_UNKNOWN || course == COURSE_DRAINS
                                   ? json_null()
                                   : json_boolean(course == COURSE_COMES_BACK),
                               "faults", faults, "tried", (json_int_t)why->tried, "changes",
                               changes, "verified", verified, "assumed", harm->assumed, "caveats",
                               json_object_get(harm->scenario->json, "caveats"));
    free(faults);
    json_object_set_new(result, "verified_until_ns", run_reach_json(&why->mended));
    json_dumpf(result, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(result);
}
