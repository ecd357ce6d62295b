/* What differs between a file and an older one, in their text and in their figures. */
#include "study/check/check.h"
#include "study/judge/experiment.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES = 25,
    LONGEST_VALUE = 60,
    MOST_KINDS_UNCHANGED = 4,
};

static char *value_text(json_t *value)
{
    char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII |
                                               JSON_REAL_PRECISION(15))
                       : NULL;
    char *shown = memory_format("%.*s%s", LONGEST_VALUE, text ? text : "nothing",
                                text && strlen(text) > LONGEST_VALUE ? "..." : "");
    free(text);
    return shown;
}

static void compare(json_t *lines, const char *path, json_t *old, json_t *new);

static void compare_members(json_t *lines, const char *path, json_t *old, json_t *new)
{
    json_t *keys = json_copy(old);
    json_object_update(keys, new);
    const char *key;
    json_t *unused;
    json_object_foreach (keys, key, unused) {
        if (strcmp(key, "about") != 0) {
            char *longer = memory_format("%s%s%s", path, *path ? "." : "", key);
            compare(lines, longer, json_object_get(old, key), json_object_get(new, key));
            free(longer);
        }
    }
    json_decref(keys);
}

static void compare(json_t *lines, const char *path, json_t *old, json_t *new)
{
    if (json_is_object(old) && json_is_object(new)) {
        compare_members(lines, path, old, new);
    } else if (json_is_array(old) && json_is_array(new)) {
        for (size_t i = 0; i < json_array_size(old) || i < json_array_size(new); i++) {
            char *longer = memory_format("%s[%zu]", path, i);
            compare(lines, longer, json_array_get(old, i), json_array_get(new, i));
            free(longer);
        }
    } else if (!json_equal(old, new)) {
        char *before = value_text(old);
        char *after = value_text(new);
        json_array_append_new(lines, json_sprintf("%s: %s -> %s", path, before, after));
        free(before);
        free(after);
    }
}

/* Settings and goals come first, so that a new import's many small changes cannot push them out. */
json_t *against_differences(const Check *check)
{
    static const char *const FIRST[] = {"expect", "objectives", "cases",   "params",
                                        "inject", "resources",  "services"};
    json_t *old = json_copy(check->old->input.document);
    json_t *new = json_copy(check->input.document);
    json_t *lines = json_array();
    for (size_t i = 0; i < COUNT_OF(FIRST); i++) {
        if (json_object_get(old, FIRST[i]) || json_object_get(new, FIRST[i])) {
            compare(lines, FIRST[i], json_object_get(old, FIRST[i]),
                    json_object_get(new, FIRST[i]));
        }
        json_object_del(old, FIRST[i]);
        json_object_del(new, FIRST[i]);
    }
    compare(lines, "", old, new);
    json_decref(old);
    json_decref(new);
    size_t count = json_array_size(lines);
    while (json_array_size(lines) > MOST_LINES) {
        json_array_remove(lines, json_array_size(lines) - 1);
    }
    if (count == 0 || count > MOST_LINES) {
        json_array_append_new(lines, count ? json_sprintf("and %zu more", count - MOST_LINES)
                                           : json_string("nothing"));
    }
    return lines;
}

bool against_is_the_same_model(const Regression *change)
{
    static const char *const ONLY_JUDGE[] = {"expect", "expect_real", "objectives", "caveats"};
    json_t *old = json_copy(change->old.runs->identity.scenario->json);
    json_t *new = json_copy(change->new.runs->identity.scenario->json);
    for (size_t i = 0; i < COUNT_OF(ONLY_JUDGE); i++) {
        json_object_del(old, ONLY_JUDGE[i]);
        json_object_del(new, ONLY_JUDGE[i]);
    }
    json_t *lines = json_array();
    compare(lines, "", old, new);
    bool is_the_same = json_array_size(lines) == 0;
    json_decref(lines);
    json_decref(old);
    json_decref(new);
    return is_the_same;
}

bool against_has_other_faults(const Regression *change)
{
    json_t *old = json_object_get(change->old.runs->identity.scenario->json, "inject");
    json_t *new = json_object_get(change->new.runs->identity.scenario->json, "inject");
    json_t *lines = json_array();
    if (json_array_size(old) + json_array_size(new) > 0) {
        compare(lines, "", old, new);
    }
    bool has = json_array_size(lines) > 0;
    json_decref(lines);
    return has;
}

/* With no `within`, the bad share is the error rate over again. */
static bool repeats_the_errors(const Measure *measure)
{
    return measure->kind && measure->is_the_bad_share &&
           measure->kind->objective->within_ns == ENDLESS;
}

static void add_measures(json_t *lines, const Regression *change, Shift shift, const char *note)
{
    for (const Measure *measure = change->measures;
         measure < change->measures + change->measure_count; measure++) {
        if (measure->shift == shift && !repeats_the_errors(measure)) {
            bool names_kind = measure->kind && !measure->goal;
            json_array_append_new(
                lines,
                json_sprintf("%s%s%s%s %s from %s to %s%s", names_kind ? "\"" : "",
                             names_kind ? measure->kind->name : "", names_kind ? "\": " : "",
                             measure->label, measure->after > measure->before ? "rose" : "fell",
                             figure_text(measure->before, measure->show).text,
                             figure_text(measure->after, measure->show).text, note));
        }
    }
}

static json_t *trouble_text(const Trouble *trouble)
{
    return json_sprintf("in seed %" PRId64 ", %s; so in %zu of %zu seeds, and in %zu before",
                        trouble->first->identity.seed, trouble->text, trouble->after,
                        trouble->seeds, trouble->before);
}

json_t *against_regressions(const Regression *change)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < change->trouble_count; i++) {
        if (change->troubles[i].shift == SHIFT_WORSE) {
            json_array_append_new(lines, trouble_text(&change->troubles[i]));
        }
    }
    add_measures(lines, change, SHIFT_WORSE, "");
    return lines;
}

json_t *against_missed_in_both(const Regression *change)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < change->trouble_count; i++) {
        const Trouble *trouble = &change->troubles[i];
        if (trouble->shift != SHIFT_WORSE && trouble->before > 0 &&
            !claim_declares(trouble->first->identity.scenario, trouble->name)) {
            json_array_append_new(lines, trouble_text(trouble));
        }
    }
    return lines;
}

static void add_uncompared(json_t *lines, const Regression *change)
{
    json_t *old = json_object_get(change->old.runs->summary, "requests");
    json_t *new = json_object_get(change->new.runs->summary, "requests");
    const char *kind;
    json_t *requests;
    json_object_foreach (old, kind, requests) {
        if (figure_at(requests, "offered") > 0 &&
            !(figure_at(json_object_get(new, kind), "offered") > 0)) {
            json_array_append_new(
                lines, json_sprintf("\"%s\" has no requests now, so it was not compared", kind));
        }
    }
    for (const Measure *measure = change->measures;
         measure < change->measures + change->measure_count; measure++) {
        if (measure->is_the_bad_share && isnan(measure->before) && !isnan(measure->after)) {
            json_array_append_new(
                lines,
                json_sprintf("\"%s\" is new, so it was not compared; %s of its requests are bad",
                             measure->kind->name, figure_text(measure->after, SHOW_SHARE).text));
        }
    }
}

json_t *against_remarks(const Regression *change)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < change->trouble_count; i++) {
        if (change->troubles[i].shift == SHIFT_UNCLEAR && change->troubles[i].before == 0) {
            json_array_append_new(lines, trouble_text(&change->troubles[i]));
        }
    }
    char *cost =
        memory_format("; a cost of the fix for \"%s\"", change->fixed ? change->fixed->name : "");
    char *unclear = memory_format(", which may be chance, on %zu seeds", change->seeds);
    add_measures(lines, change, SHIFT_COST, cost);
    add_measures(lines, change, SHIFT_UNCLEAR, unclear);
    add_uncompared(lines, change);
    free(cost);
    free(unclear);
    return lines;
}

static json_t *change_text(const Measure *measure)
{
    static const char *const NOTES[] = {"", ", unclear", ", a cost", ", WORSE"};
    const char *note = NOTES[measure->shift];
    double ratio = measure->after / measure->before;
    if (!isfinite(ratio)) {
        return json_string(*note ? note + 2 : "");
    }
    return ratio < 10 ? json_sprintf("%+.0f%%%s", round(100 * (ratio - 1)) + 0.0, note)
                      : json_sprintf("%.0f times%s", ratio, note);
}

static void add_row(json_t *rows, const Measure *measure)
{
    bool names_kind = measure->kind && !measure->goal;
    if (!repeats_the_errors(measure) && (measure->before > 0 || measure->after > 0 ||
                                         (names_kind && measure->show == SHOW_SHARE))) {
        json_array_append_new(
            rows, json_pack("[osso]",
                            json_sprintf("  %s%s%s", names_kind ? measure->kind->name : "",
                                         names_kind ? ", " : "", measure->label),
                            figure_text(measure->before, measure->show).text,
                            figure_text(measure->after, measure->show).text, change_text(measure)));
    }
}

static void add_case(json_t *rows, const Regression *change, const Scenario *scenario)
{
    const Measure *end = change->measures + change->measure_count;
    bool *is_shown = memory_allocate(scenario->kind_count, sizeof(bool));
    for (const Measure *measure = change->measures; measure < end; measure++) {
        if (measure->kind) {
            is_shown[measure->kind->index] |= measure->shift != SHIFT_NONE;
        }
    }
    size_t unchanged = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (!is_shown[i]) {
            is_shown[i] = !scenario->kinds[i]->objective || ++unchanged <= MOST_KINDS_UNCHANGED;
        }
    }
    for (const Measure *measure = change->measures; measure < end; measure++) {
        if (!measure->kind || is_shown[measure->kind->index]) {
            add_row(rows, measure);
        }
    }
    if (unchanged > MOST_KINDS_UNCHANGED) {
        json_array_append_new(rows,
                              json_pack("[o]", json_sprintf("  and %zu more, none of them worse",
                                                            unchanged - MOST_KINDS_UNCHANGED)));
    }
    free(is_shown);
}

json_t *against_table(const Check *check)
{
    json_t *rows = json_pack("[[ssss]]", "", "old", "new", "change");
    for (size_t i = 0; i < check->input.case_count; i++) {
        json_array_append_new(rows, json_pack("[s]", scenario_file_case_name(&check->input, i)));
        if (against_change(check, i)) {
            add_case(rows, against_change(check, i), check->input.cases[i]);
        } else {
            json_array_append_new(rows, json_pack("[s]", "  was not compared"));
        }
    }
    return rows;
}
