/* Checks that expectations are well formed. Whether they hold is for the oracle to say. */
#include "scenario/reader.h"

#include <stdlib.h>
#include <string.h>

bool figure_list_varies(const char *key)
{
    return strcmp(key, "workers") == 0 || strcmp(key, "offered") == 0 || strcmp(key, "good") == 0 ||
           strcmp(key, "history") == 0;
}

static json_t *find_item(Reader *reader, Node node, json_t *list, const char *name,
                         const char *part)
{
    size_t digits = strspn(part, "0123456789");
    size_t index = figure_list_varies(name) ? 0 : strtoul(part, NULL, 10);
    if (digits == 0 || part[digits] || index >= json_array_size(list)) {
        reader_refuse(reader, node, "\"%s\" has no entry \"%.80s\" (they are numbered from 0)",
                      name, part);
    }
    return json_array_get(list, index);
}

static json_t *find_figure(Reader *reader, Node node, json_t *outline, const char *path)
{
    char *rest = arena_keep(reader->arena, memory_format("%s", path));
    const char *name = "";
    json_t *figure = outline;
    while (rest) {
        const char *part = strsep(&rest, ".");
        if (json_is_array(figure)) {
            figure = find_item(reader, node, figure, name, part);
        } else if (json_object_get(figure, part)) {
            figure = json_object_get(figure, part);
        } else {
            reader_refuse_name(reader, node, "the summary has no", part, figure);
        }
        name = part;
    }
    return figure;
}

/* Adds the paths that `rest` gives below the figure at `done`, which it takes over. */
static void add_matches(json_t *paths, json_t *figure, char *done, const char *rest)
{
    size_t length = strcspn(rest, ".");
    const char *after = rest + length + (rest[length] == '.');
    const char *name;
    json_t *member;
    if (!*rest && figure && !json_is_null(figure)) {
        json_array_append_new(paths, json_string(done + 1));
    } else if (length == 1 && *rest == '*') {
        json_object_foreach (figure, name, member) {
            add_matches(paths, member, memory_format("%s.%s", done, name), after);
        }
    } else if (*rest && figure) {
        member = json_is_array(figure) ? json_array_get(figure, strtoul(rest, NULL, 10))
                                       : json_object_getn(figure, rest, length);
        add_matches(paths, member, memory_format("%s.%.*s", done, (int)length, rest), after);
    }
    free(done);
}

json_t *outline_matches(json_t *outline, const char *pattern)
{
    json_t *paths = json_array();
    add_matches(paths, outline, memory_format("%s", ""), pattern);
    return paths;
}

static void check_amount(Reader *reader, Node node, json_t *figure, bool is_duration)
{
    if (is_duration && json_is_string(node.json)) {
        read_plain(reader, node, UNIT_DURATION, 0);
    } else if (!json_is_number(node.json)) {
        reader_refuse(reader, node, "expected a number%s, or {\"min\": ..., \"max\": ...}",
                      is_duration ? " of nanoseconds, a duration" : "");
    } else if (json_is_real(figure)) {
        read_share(reader, node, 0);
    }
}

static void check_range(Reader *reader, Node node, json_t *figure, bool is_duration)
{
    read_keys(reader, node, WORDS("min", "max"));
    if (json_object_size(node.json) == 0) {
        reader_refuse(reader, node, "give \"min\", \"max\" or both");
    }
    const char *key;
    json_t *unused;
    json_object_foreach (node.json, key, unused) {
        check_amount(reader, node_key(reader, node, key), figure, is_duration);
    }
    json_t *min = json_object_get(node.json, "min");
    json_t *max = json_object_get(node.json, "max");
    if (json_is_real(figure) && min && max && json_number_value(min) > json_number_value(max)) {
        reader_refuse(reader, node, "the range is empty: \"min\" is above \"max\"");
    }
}

static bool is_statistic(const char *path)
{
    const char *last = strrchr(path, '.');
    return last && last - path > 3 && strncmp(last - 3, "_ns", 3) == 0 &&
           strstr(".mean.p50.p95.p99.p999.max", last) != NULL;
}

bool figure_is_duration(const char *path)
{
    size_t length = strlen(path);
    return is_statistic(path) || (length > 3 && (strcmp(path + length - 3, "_ns") == 0 ||
                                                 strcmp(path + length - 3, ".ns") == 0));
}

bool figure_is_share(const char *path)
{
    const char *last = strrchr(path, '.');
    return last && (strcmp(last, ".error_rate") == 0 || strcmp(last, ".good_share") == 0 ||
                    strcmp(last, ".hit_share") == 0 || strcmp(last, ".busy_share") == 0);
}

/* True for "tasks.a.latency_ns" and "tasks.a.latency_ns.p50", but not for a kind named "a_ns". */
static bool is_in_nanoseconds(const char *path, json_t *figure)
{
    return figure_is_duration(path) &&
           (is_statistic(path) || json_is_integer(figure) || json_object_get(figure, "p50"));
}

static void check_figure(Reader *reader, Node node, json_t *outline, const char *path)
{
    json_t *figure = find_figure(reader, node, outline, path);
    bool is_duration = is_in_nanoseconds(path, figure);
    bool may_be_null = is_duration && (json_is_object(figure) || strstr(path, "_ns.") ||
                                       strstr(path, ".recovery_ns"));
    may_be_null |= json_is_real(figure);
    if (json_is_null(node.json) && may_be_null) {
        return;
    }
    if (strcmp(path, "status") == 0) {
        read_word(reader, node, WORDS("quiescent", "stuck", "horizon", "watchdog"));
    } else if (json_is_string(figure)) {
        if (!json_is_string(node.json)) {
            reader_refuse(reader, node, "expected text");
        }
    } else if (json_is_null(figure)) {
        reader_refuse(reader, node, "this figure is null in every run of this scenario");
    } else if (!json_is_number(figure)) {
        reader_refuse(reader, node, "the path names a group of figures; name one of them");
    } else if (json_is_object(node.json)) {
        check_range(reader, node, figure, is_duration);
    } else {
        check_amount(reader, node, figure, is_duration);
    }
}

static void check_words(Reader *reader, Node node, Words known)
{
    size_t count = read_array(reader, node, 0);
    for (size_t i = 0; i < count; i++) {
        read_word(reader, node_item(reader, node, i), known);
    }
}

typedef struct {
    json_t *outline;
    json_t *scenario;
    const char *path;
    json_t *found;
} Query;

static size_t count_stars(const char *path)
{
    size_t count = 0;
    for (; *path; path++) {
        count += *path == '*';
    }
    return count;
}

static int compare_patterns(const void *a, const void *b)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    int order = (int)count_stars(first) - (int)count_stars(second);
    return order ? order : strcmp(first, second);
}

/* Writes each path with a star out, in the block itself. */
static void expand_patterns(Reader *reader, Node block, json_t *outline)
{
    json_t *written = reader_keep(reader, json_copy(block.json));
    const char **patterns =
        arena_allocate(reader->arena, json_object_size(written), sizeof *patterns);
    size_t count = 0;
    const char *path;
    json_t *unused;
    json_object_foreach (written, path, unused) {
        if (strchr(path, '*')) {
            patterns[count++] = path;
        }
    }
    qsort(patterns, count, sizeof *patterns, compare_patterns);
    for (size_t i = 0; i < count; i++) {
        Node pattern = node_key(reader, block, patterns[i]);
        json_t *paths = reader_keep(reader, outline_matches(outline, patterns[i]));
        if (json_array_size(paths) == 0) {
            reader_refuse(
                reader, pattern,
                "this matches no figure of the summary; a * stands for one whole name, and passes over a figure that is always null, such as the busy_share of a resource for each key");
        }
        for (size_t j = 0; j < json_array_size(paths); j++) {
            path = json_string_value(json_array_get(paths, j));
            if (!json_object_get(block.json, path)) {
                check_figure(reader, pattern, outline, path);
                json_object_set(block.json, path, pattern.json);
            }
        }
        json_object_del(block.json, patterns[i]);
    }
}

static void check_block(Reader *reader, const Query *query, const char *block)
{
    Node node = node_key(reader, (Node){query->scenario, ""}, block);
    if (node.json) {
        read_object(reader, node);
        expand_patterns(reader, node, query->outline);
    }
    const char *path;
    json_t *unused;
    json_object_foreach (node.json, path, unused) {
        Node one = node_key(reader, node, path);
        if (strcmp(path, "findings") == 0) {
            check_words(
                reader, one,
                WORDS("deadlock", "stranded", "permit_leak", "over_release", "over_capacity"));
        } else if (strcmp(path, "warnings") == 0) {
            check_words(reader, one,
                        WORDS("starvation", "wasted_work", "amplification", "unobserved_failure",
                              "orphan", "queue_age", "thread_ceiling", "stalled", "outage",
                              "metastable", "overload", "unready", "ejection", "odd_replica",
                              "full_processor"));
        } else {
            check_figure(reader, one, query->outline, path);
        }
    }
}

static void check_blocks(Reader *reader, void *query)
{
    check_block(reader, query, "expect");
    check_block(reader, query, "expect_real");
}

bool scenario_check_expectations(const Scenario *scenario, json_t *outline, Problem *problem)
{
    return reader_run(check_blocks, &(Query){.outline = outline, .scenario = scenario->json},
                      problem);
}

static void answer(Reader *reader, void *context)
{
    Query *query = context;
    query->found = find_figure(reader, (Node){NULL, query->path}, query->outline, query->path);
}

json_t *outline_find(json_t *outline, const char *path, Problem *problem)
{
    Query query = {.outline = outline, .path = path};
    reader_run(answer, &query, problem);
    return query.found;
}
