/* What differs between a file and an older one, in their text and in their figures. */
#include "study/check/check.h"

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

bool against_is_the_same_model(const Check *check, size_t index)
{
    const Run *old = check_case_runs(check->old, against_change(check, index)->old_index);
    json_t *lines = json_array();
    compare(lines, "", old->identity.scenario->json,
            check_case_runs(check, index)->identity.scenario->json);
    bool is_the_same = json_array_size(lines) == 0;
    json_decref(lines);
    return is_the_same;
}

json_t *against_dropped_cases(const Check *check)
{
    json_t *lines = json_array();
    for (size_t i = 0; check->old && i < check->old->input.case_count; i++) {
        const char *name = scenario_file_case_name(&check->old->input, i);
        bool is_kept = false;
        for (size_t j = 0; j < check->input.case_count; j++) {
            is_kept |= strcmp(name, scenario_file_case_name(&check->input, j)) == 0;
        }
        if (!is_kept) {
            json_array_append_new(lines,
                                  json_sprintf("%s: DROPPED, so nothing checks it any more", name));
        }
    }
    return lines;
}

static json_t *change_text(double before, double after, const char *word)
{
    const char *note = !word                        ? ""
                       : strcmp(word, "worse") == 0 ? ", WORSE"
                       : strcmp(word, "cost") == 0  ? ", a cost"
                                                    : ", unclear";
    if (before > 0 && !isnan(after) && after < 10 * before) {
        return json_sprintf("%+.0f%%%s", round(100 * (after / before - 1)) + 0.0, note);
    }
    return before > 0 && after > 0 ? json_sprintf("%.0f times%s", after / before, note)
                                   : json_string(*note ? note + 2 : "");
}

static void add_kind(json_t *rows, const Check *check, size_t index, const char *kind)
{
    const Change *change = against_change(check, index);
    json_t *objectives =
        json_object_get(check_case_runs(check, index)->identity.scenario->json, "objectives");
    bool is_timed = json_is_string(json_object_get(json_object_get(objectives, kind), "within"));
    for (size_t i = 0; i < YARDSTICK_COUNT; i++) {
        const Yardstick *yardstick = &YARDSTICKS[i];
        const char *note = i == BY_BAD_SHARE && !is_timed ? " (slow ones aside)" : "";
        double before = change ? against_mean(check->old, change->old_index, kind, i) : NAN;
        double after = against_mean(check, index, kind, i);
        json_t *word =
            change ? json_object_get(json_object_get(change->changes, kind), yardstick->label)
                   : NULL;
        if (i != BY_TIME_DOWN || before > 0 || after > 0) {
            json_array_append_new(
                rows, json_pack("[osso]", json_sprintf("  %s, %s%s", kind, yardstick->label, note),
                                figure_text(before, yardstick->show).text,
                                figure_text(after, yardstick->show).text,
                                change_text(before, after, json_string_value(word))));
        }
    }
}

json_t *against_table(const Check *check)
{
    json_t *rows = json_pack("[[ssss]]", "", "old", "new", "change");
    for (size_t i = 0; i < check->input.case_count; i++) {
        const Change *change = against_change(check, i);
        json_array_append_new(rows, json_pack("[s]", scenario_file_case_name(&check->input, i)));
        size_t unchanged = 0;
        const char *kind;
        json_t *unused;
        json_object_foreach (check->requests[i * check->seeds], kind, unused) {
            if ((change && json_object_get(change->changes, kind)) ||
                ++unchanged <= MOST_KINDS_UNCHANGED) {
                add_kind(rows, check, i, kind);
            }
        }
        if (unchanged > MOST_KINDS_UNCHANGED) {
            json_array_append_new(
                rows,
                json_pack("[o]", json_sprintf("  and %zu more%s", unchanged - MOST_KINDS_UNCHANGED,
                                              change ? ", none of them worse" : "")));
        }
    }
    return rows;
}
