/* Values that are drawn, cycled or phased. */
#include "scenario/reader.h"

#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

static int64_t read_finite(Reader *reader, Node node, Unit unit)
{
    int64_t bound = read_plain(reader, node, unit, 0);
    if (bound == ENDLESS) {
        reader_refuse(reader, node, "must be finite here");
    }
    return bound;
}

static void read_exp(Reader *reader, Node node, Value *value)
{
    value->low = read_finite(reader, node, value->unit);
}

static void read_uniform(Reader *reader, Node node, Value *value)
{
    read_array(reader, node, 2);
    value->low = read_finite(reader, node_item(reader, node, 0), value->unit);
    value->high = read_finite(reader, node_item(reader, node, 1), value->unit);
    if (value->low > value->high) {
        reader_refuse(reader, node, "the lower bound must come first");
    }
}

static void read_lognormal(Reader *reader, Node node, Value *value)
{
    read_keys(reader, node, WORDS("p50", "p99"));
    value->low = read_finite(reader, node_required(reader, node, "p50"), value->unit);
    value->high = read_finite(reader, node_required(reader, node, "p99"), value->unit);
    if (value->low == 0 || value->low > value->high) {
        reader_refuse(reader, node, "p50 must be above 0 and at most p99");
    }
}

/* The quantile, in billionths, of "min", "max" or a key such as "p99.9". */
static int64_t read_quantile(Reader *reader, Node node, const char *key)
{
    if (strcmp(key, "min") == 0 || strcmp(key, "max") == 0) {
        return strcmp(key, "min") == 0 ? 0 : BILLION;
    }
    char *rest = NULL;
    bool digits = key[0] == 'p' && key[1 + strspn(key + 1, "0123456789.")] == '\0';
    double percent = digits ? strtod(key + 1, &rest) : 0;
    if (!digits || *rest || percent <= 0 || percent >= 100) {
        reader_refuse(reader, node,
                      "unknown key \"%.80s\": use min, max, or a percentile between them, such "
                      "as p50 or p99.9",
                      key);
    }
    return to_billionths(percent / 100);
}

typedef struct {
    int64_t quantile;
    int64_t amount;
} Point;

static int compare_points(const void *a, const void *b)
{
    const Point *left = a;
    const Point *right = b;
    return (left->quantile > right->quantile) - (left->quantile < right->quantile);
}

static void read_percentiles(Reader *reader, Node node, Value *value)
{
    read_object(reader, node);
    if (json_object_size(node.json) == 0) {
        reader_refuse(reader, node, "give at least one point, such as \"p50\"");
    }
    Point *points = arena_allocate(reader->arena, json_object_size(node.json) + 2, sizeof *points);
    size_t count = json_object_get(node.json, "min") ? 0 : 1;
    const char *key;
    json_t *unused;
    json_object_foreach (node.json, key, unused) {
        Node point = node_key(reader, node, key);
        points[count].quantile = read_quantile(reader, point, key);
        points[count++].amount = read_finite(reader, point, value->unit);
    }
    qsort(points, count, sizeof *points, compare_points);
    if (points[count - 1].quantile < BILLION) {
        points[count] = (Point){BILLION, points[count - 1].amount};
        count++;
    }
    Value *entries = arena_allocate(reader->arena, count, sizeof *entries);
    int64_t *marks = arena_allocate(reader->arena, count, sizeof *marks);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 &&
            (points[i].quantile == marks[i - 1] || points[i].amount < entries[i - 1].low)) {
            reader_refuse(reader, node,
                          "each percentile must come once, and none below an earlier one");
        }
        marks[i] = points[i].quantile;
        entries[i].low = points[i].amount;
    }
    value->entry_count = count;
    value->entries = entries;
    value->marks = marks;
}

static Value *allocate_entries(Reader *reader, Node node, Value *value)
{
    value->entry_count = read_array(reader, node, 0);
    if (value->entry_count == 0) {
        reader_refuse(reader, node, "give at least one entry");
    }
    Value *entries = arena_allocate(reader->arena, value->entry_count, sizeof *entries);
    value->entries = entries;
    return entries;
}

static void read_cycle(Reader *reader, Node node, Value *value)
{
    Value *entries = allocate_entries(reader, node, value);
    for (size_t i = 0; i < value->entry_count; i++) {
        entries[i] = read_value(reader, node_item(reader, node, i), value->unit, 0);
    }
}

static void read_phases(Reader *reader, Node node, Value *value)
{
    Value *entries = allocate_entries(reader, node, value);
    int64_t *marks = arena_allocate(reader->arena, value->entry_count, sizeof *marks);
    for (size_t i = 0; i < value->entry_count; i++) {
        Node phase = node_item(reader, node, i);
        read_array(reader, phase, 2);
        marks[i] = read_finite(reader, node_item(reader, phase, 0), UNIT_DURATION);
        if (i == 0 ? marks[i] != 0 : marks[i] <= marks[i - 1]) {
            reader_refuse(reader, phase, "%s must start at \"0s\", and their times must rise",
                          value->form == VALUE_RAMP ? "a ramp's points" : "phases");
        }
        Node amount = node_item(reader, phase, 1);
        if (value->form == VALUE_RAMP) {
            read_finite(reader, amount, value->unit);
        }
        entries[i] = read_value(reader, amount, value->unit, 0);
    }
    value->marks = marks;
}

static void read_java_int(Reader *reader, Node node, Value *value)
{
    value->low = read_between(reader, node, 1, INT32_MAX, 0);
    value->stream = reader->scenario->stream_count++;
}

Value read_value(Reader *reader, Node node, Unit unit, int64_t absent)
{
    /* Both tables follow ValueForm, from VALUE_EXP on. */
    static const char *const FORMS[] = {"exp",   "uniform", "lognormal", "percentiles",
                                        "cycle", "phases",  "java_int",  NULL};
    static void (*const READERS[])(Reader *, Node, Value *) = {
        read_exp,   read_uniform, read_lognormal, read_percentiles,
        read_cycle, read_phases,  read_java_int};

    Value value = {.unit = unit, .place = node.path, .key = hash_text(node.path)};
    if (!json_is_object(node.json)) {
        value.low = read_plain(reader, node, unit, absent);
        return value;
    }
    if (json_object_get(node.json, "ramp")) {
        reader_refuse(reader, node, "only a source's \"rate\" may be a ramp, and only as a whole");
    }
    read_keys(reader, node, FORMS);
    if (json_object_size(node.json) != 1) {
        reader_refuse(reader, node, "a value has exactly one key, such as \"exp\" or \"uniform\"");
    }
    for (size_t i = 0; FORMS[i]; i++) {
        if (json_object_get(node.json, FORMS[i])) {
            value.form = (ValueForm)(VALUE_EXP + i);
            READERS[i](reader, node_key(reader, node, FORMS[i]), &value);
        }
    }
    return value;
}

Value read_source_rate(Reader *reader, Node node)
{
    if (!json_object_get(node.json, "ramp")) {
        return read_value(reader, node, UNIT_NUMBER, 0);
    }
    Value value = {VALUE_RAMP, UNIT_NUMBER, .place = node.path, .key = hash_text(node.path)};
    read_keys(reader, node, WORDS("ramp"));
    read_phases(reader, node_key(reader, node, "ramp"), &value);
    return value;
}
