/* From a file to a document: its text, and the files that it `extends`. */
#include "scenario/scenario.h"

#include "scenario/yaml.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_BASES = 8
};

#define REFUSE(problem, ...) snprintf((problem)->message, sizeof(problem)->message, __VA_ARGS__)

/* A file and its bases, the file first. */
typedef struct {
    char *paths[MOST_BASES + 1];
    json_t *layers[MOST_BASES + 1];
    struct stat places[MOST_BASES + 1];
    size_t count;
} Chain;

static json_t *parse(const char *text, size_t length, bool is_yaml, Problem *problem)
{
    if (length > MOST_SCENARIO_BYTES) {
        REFUSE(problem, "the file is larger than the limit of 1 MiB");
        return NULL;
    }
    if (is_yaml) {
        return yaml_parse(text, length, NULL, problem);
    }
    size_t mark = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *json = json_loadb(text + mark, length - mark, JSON_REJECT_DUPLICATES, &error);
    if (!json) {
        REFUSE(
            problem,
            "line %d, column %d: %s (a scenario is plain JSON in UTF-8, unless its name ends in .yaml)",
            error.line, error.column, error.text);
    }
    return json;
}

json_t *document_parse(const char *text, size_t length, Problem *problem)
{
    return document_check(parse(text, length, false, problem), problem);
}

/* Returns up to one byte more than a scenario may have, for the caller to free; or NULL. */
static char *read_text(const char *path, size_t *length, Problem *problem)
{
    char *text = memory_allocate(MOST_SCENARIO_BYTES + 1, 1);
    FILE *file = fopen(path, "rb");
    *length = file ? fread(text, 1, MOST_SCENARIO_BYTES + 1, file) : 0;
    if (!file || ferror(file)) {
        REFUSE(problem, "cannot read: %s", strerror(errno));
        free(text);
        text = NULL;
    }
    if (file) {
        fclose(file);
    }
    return text;
}

json_t *document_read(const char *path, Problem *problem)
{
    size_t length;
    char *text = read_text(path, &length, problem);
    json_t *json = text ? parse(text, length, path_is_yaml(path), problem) : NULL;
    free(text);
    return json;
}

static bool is_a_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static char *path_from(const char *file, const char *name)
{
    const char *slash = name[0] == '/' ? NULL : strrchr(file, '/');
    return memory_format("%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, name);
}

/* Takes over the path. */
static bool add_layer(Chain *chain, char *path, Problem *problem)
{
    size_t at = chain->count++;
    chain->paths[at] = path;
    bool exists = stat(path, &chain->places[at]) == 0;
    for (size_t i = 0; exists && i < at; i++) {
        if (chain->places[i].st_dev == chain->places[at].st_dev &&
            chain->places[i].st_ino == chain->places[at].st_ino) {
            REFUSE(problem, "the files extend one another in a circle");
            return false;
        }
    }
    if (at > 0 && exists && !is_a_file(path)) {
        REFUSE(problem, "this is no plain file");
        return false;
    }
    chain->layers[at] = document_read(path, problem);
    if (at > 0 && chain->layers[at] && !json_is_object(chain->layers[at])) {
        REFUSE(problem, "expected an object");
        return false;
    }
    return chain->layers[at] != NULL;
}

static bool read_chain(Chain *chain, const char *path, Problem *problem)
{
    bool is_good = add_layer(chain, memory_format("%s", path), problem);
    for (json_t *base;
         is_good && (base = json_object_get(chain->layers[chain->count - 1], "extends"));) {
        is_good = json_string_length(base) > 0 && chain->count <= MOST_BASES;
        if (is_good) {
            is_good = add_layer(
                chain, path_from(chain->paths[chain->count - 1], json_string_value(base)), problem);
        } else if (json_string_length(base) > 0) {
            REFUSE(problem, "extends: the chain is longer than the limit of %d bases", MOST_BASES);
        } else {
            REFUSE(problem, "extends: expected the path of a scenario, from this file's folder");
        }
    }
    if (!is_good && chain->count > 1) {
        Problem own = *problem;
        REFUSE(problem, "extends: %.400s: %.600s", chain->paths[chain->count - 1], own.message);
    }
    return is_good;
}

static void chain_finish(Chain *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        free(chain->paths[i]);
        json_decref(chain->layers[i]);
    }
}

typedef enum {
    AT_THE_TOP,
    AMONG_CASES,
    IN_A_CASE,
    NULL_REMOVES,
    NULL_IS_A_VALUE,
} Scope;

static Scope scope_within(Scope scope, const char *key)
{
    bool holds_values = strcmp(key, scope == AT_THE_TOP ? "params" : "set") == 0 ||
                        strcmp(key, "expect") == 0 || strcmp(key, "expect_real") == 0;
    if (scope == AT_THE_TOP && strcmp(key, "cases") == 0) {
        return AMONG_CASES;
    }
    if (scope == AT_THE_TOP || scope == IN_A_CASE) {
        return holds_values ? NULL_IS_A_VALUE : NULL_REMOVES;
    }
    return scope == AMONG_CASES ? IN_A_CASE : scope;
}

/* RFC 7386. Returns a new value. */
static json_t *patched(json_t *base, json_t *patch, Scope scope)
{
    if (!json_is_object(patch)) {
        return json_incref(patch);
    }
    json_t *result = json_is_object(base) ? json_copy(base) : json_object();
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value) && scope != NULL_IS_A_VALUE) {
            json_object_del(result, key);
        } else {
            json_object_set_new(
                result, key,
                patched(json_object_get(result, key), value, scope_within(scope, key)));
        }
    }
    return result;
}

/* Takes over the base. */
static json_t *apply_layer(json_t *base, json_t *layer, Problem *problem)
{
    json_t *result = patched(base, layer, AT_THE_TOP);
    json_t *earlier = json_object_get(base, "inject");
    json_t *later = json_object_get(layer, "inject");
    json_object_del(result, "extends");
    if (json_is_array(earlier) && json_is_array(later)) {
        json_object_set_new(result, "inject", json_copy(earlier));
        json_array_extend(json_object_get(result, "inject"), later);
    } else if (earlier && later && !json_is_null(earlier) && !json_is_null(later)) {
        REFUSE(
            problem,
            "inject: only a list can be appended to a list; to start afresh, extend a file that sets it to null");
        json_decref(result);
        result = NULL;
    }
    json_decref(base);
    return result;
}

json_t *document_load(const char *path, Problem *problem)
{
    Chain chain = {0};
    json_t *document =
        read_chain(&chain, path, problem) ? json_incref(chain.layers[chain.count - 1]) : NULL;
    for (size_t i = chain.count - 1; document && i-- > 0;) {
        document = apply_layer(document, chain.layers[i], problem);
    }
    chain_finish(&chain);
    return document_check(document, problem);
}

json_t *document_bases(const char *path)
{
    Chain chain = {0};
    json_t *bases = json_array();
    if (is_a_file(path)) {
        read_chain(&chain, path, &(Problem){0});
    }
    for (size_t i = 1; i < chain.count; i++) {
        json_array_append_new(bases, json_string_nocheck(chain.paths[i]));
    }
    chain_finish(&chain);
    return bases;
}

/* How much of a place such as "tasks.a[0].sleep: ..." the layer has. A list is one layer's, whole.
 */
static size_t held_of(json_t *json, const char *place)
{
    size_t held = 0;
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        size_t length = strlen(key);
        if (strncmp(place, key, length) == 0 && place[length] && strchr(".[:", place[length])) {
            size_t more = place[length] == '.' ? held_of(value, place + length + 1) : 0;
            held = (size_t)larger((int64_t)held, (int64_t)(length + 1 + more));
        }
    }
    return held;
}

/* Of an injection, `own_index` gets its place in that file's list. */
static size_t holder_in(const Chain *chain, const char *place, size_t *own_index)
{
    size_t holder = 0;
    if (strncmp(place, "inject[", 7) == 0) {
        size_t index = strtoul(place + 7, NULL, 10);
        size_t from = 0;
        while (from + 1 < chain->count &&
               !json_is_null(json_object_get(chain->layers[from], "inject"))) {
            from++;
        }
        for (holder = from; holder > 0; holder--) {
            size_t count = json_array_size(json_object_get(chain->layers[holder], "inject"));
            if (index < count) {
                break;
            }
            index -= count;
        }
        *own_index = index;
        return holder;
    }
    for (size_t i = 1; i < chain->count; i++) {
        if (held_of(chain->layers[i], place) > held_of(chain->layers[holder], place)) {
            holder = i;
        }
    }
    return holder;
}

static const char *find_holder(const char *path, const char *message, size_t *own_index)
{
    static char holder[PATH_MAX];
    Chain chain = {0};
    bool is_read = is_a_file(path) && read_chain(&chain, path, &(Problem){0});
    size_t at = is_read ? holder_in(&chain, message, own_index) : 0;
    snprintf(holder, sizeof holder, "%s", at ? chain.paths[at] : "");
    chain_finish(&chain);
    return at ? holder : path;
}

const char *document_holder(const char *path, const char *message)
{
    return find_holder(path, message, &(size_t){0});
}

/* jansson keeps no lines. But JSON is YAML, once its tabs, escapes and odd bytes are blanked. */
static json_t *lines_of(const char *path)
{
    json_t *lines = json_object();
    size_t length = 0;
    char *text = is_a_file(path) ? read_text(path, &length, &(Problem){0}) : NULL;
    for (size_t i = 0; text && !path_is_yaml(path) && i < length; i++) {
        if (text[i] == '\\' && i + 1 < length) {
            text[i++] = ' ';
            text[i] = ' ';
        } else if (text[i] != '\n' && !isgraph((unsigned char)text[i])) {
            text[i] = ' ';
        }
    }
    json_decref(text ? yaml_parse(text, length, lines, &(Problem){0}) : NULL);
    free(text);
    return lines;
}

/* The line of the longest place with which the message begins, or 0. A case's goals go by the
 * place that they are merged into. */
static json_int_t line_of(json_t *lines, const char *message)
{
    json_int_t line = strncmp(message, "the key ", 8) == 0;
    size_t longest = 0;
    const char *key;
    json_t *number;
    json_object_foreach (lines, key, number) {
        const char *in_case = strncmp(key, "cases.", 6) == 0 ? strstr(key, ".expect") : NULL;
        const char *place = in_case && strncmp(message, "expect", 6) == 0 ? in_case + 1 : key;
        size_t length = strlen(place);
        if (length > longest && strncmp(message, place, length) == 0 && message[length] &&
            strchr(".[:", message[length])) {
            longest = length;
            line = json_integer_value(number);
        }
    }
    return line;
}

char *document_complaint(const char *path, const char *message)
{
    size_t index = 0;
    const char *holder = find_holder(path, message, &index);
    const char *rest = strncmp(message, "inject[", 7) == 0 ? strchr(message, ']') : NULL;
    char *place = rest ? memory_format("inject[%zu%s", index, rest) : memory_format("%s", message);
    json_t *lines = lines_of(holder);
    json_int_t line = line_of(lines, place);
    json_decref(lines);
    free(place);
    return line ? memory_format("%s: %s (line %" JSON_INTEGER_FORMAT ")", holder, message, line)
                : memory_format("%s: %s", holder, message);
}
