#include "study/axis.h"

#include "scenario/scenario.h"
#include "support/fatal.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void axis_finish(Axis *axis)
{
    free(axis->name);
    json_decref(axis->values);
}

double value_size(json_t *value)
{
    const char *text = json_string_value(value);
    int64_t ns = 0;
    if (json_is_number(value)) {
        return json_number_value(value);
    }
    if (text && (strcmp(text, "unlimited") == 0 || strcmp(text, "unbounded") == 0)) {
        return INFINITY;
    }
    return text && !duration_parse(text, &ns) ? (double)ns : -1;
}

/* An end or the step of a range: nanoseconds for a duration, billionths for a number. */
static Wide parse_bound(const char *option, const char *axis, const char *text, bool is_duration)
{
    int64_t ns = ENDLESS;
    if (is_duration && !duration_parse(text, &ns) && ns != ENDLESS) {
        return (Wide)ns;
    }
    json_t *value = option_value(text);
    double number = json_is_number(value) && !is_duration ? json_number_value(value) : -1;
    json_decref(value);
    size_t digits = strspn(text, "0123456789");
    if (!is_duration && digits > 0 && strcmp(text + digits, "m") == 0) {
        number = strtod(text, NULL) / 1000; /* millicores */
    }
    if (number < 0 || number > 0x1p53) {
        fatal("%s %s: \"%s\" does not fit; a range is all numbers from 0, as in 10..50:5, or all "
              "durations, as in 10ms..1s:10ms",
              option, axis, text);
    }
    return (Wide)floor(number) * BILLION + (Wide)to_billionths(number - floor(number));
}

Range range_parse(const char *option, const char *name, char *text, size_t most)
{
    char *last = strstr(text, "..");
    if (!last) {
        fatal("%s %s: expected a range, as in %s=10..50", option, name, name);
    }
    *last = '\0';
    char *step_text = last + 2;
    last = strsep(&step_text, ":");
    int64_t unused = 0;
    bool is_duration = !duration_parse(text, &unused);
    /* By default, one of the first value's unit. */
    char *unit_step = memory_format("1%s", is_duration ? text + strspn(text, "0123456789.") : "");
    Wide from = parse_bound(option, name, text, is_duration);
    Wide to = parse_bound(option, name, last, is_duration);
    Wide step = parse_bound(option, name, step_text ? step_text : unit_step, is_duration);
    free(unit_step);
    if (to < from || step == 0) {
        fatal("%s %s: the range is empty; it must rise, by a step above 0", option, name);
    }
    if (!step_text && to > from && to - from < step) {
        fatal("%s %s: the range is shorter than the default step; give one, as in A..B:STEP",
              option, name);
    }
    if ((to - from) / step >= most) {
        fatal("%s %s: more than the limit of %s values; give a larger step, as in A..B:STEP",
              option, name, text_count((int64_t)most).text);
    }
    return (Range){from, step, (size_t)((to - from) / step) + 1, is_duration};
}

json_t *range_value(const Range *range, size_t index)
{
    Wide at = range->from + index * range->step;
    return range->is_duration ? duration_json((int64_t)at) : number_json(at);
}

static void add_range(Axis *axis, char *text)
{
    Range range = range_parse("--vary", axis->name, text, MOST_POINTS);
    for (size_t i = 0; i < range.count; i++) {
        json_array_append_new(axis->values, range_value(&range, i));
    }
}

Axis axis_parse(const char *text)
{
    char *rest = memory_format("%s", text);
    Axis axis = {.name = strsep(&rest, "=")};
    if (!rest || !*rest) {
        fatal("--vary: expected NAME=A..B[:STEP] or NAME=X,Y,Z, not \"%s\"", text);
    }
    if (*rest == '[') {
        axis.values = option_value(rest);
        if (json_array_size(axis.values) == 0) {
            fatal("--vary %s: expected a JSON list of at least one value", axis.name);
        }
        return axis;
    }
    axis.values = json_array();
    while (rest) {
        char *item = strsep(&rest, ",");
        if (strstr(item, "..")) {
            add_range(&axis, item);
        } else {
            json_array_append_new(axis.values, option_value(item));
        }
    }
    return axis;
}
