#include "scenario/reader.h"

#include "support/fatal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    MOST_NAMES_LISTED = 24,
};

static bool read_or_escape(Reader *reader, void (*read)(Reader *, void *), void *context)
{
    if (setjmp(reader->escape)) {
        return false;
    }
    read(reader, context);
    return true;
}

bool reader_run(void (*read)(Reader *, void *context), void *context, Problem *problem)
{
    Arena scratch = {0};
    Reader reader = {.problem = problem, .arena = &scratch, .kept = json_array()};
    bool accepted = read_or_escape(&reader, read, context);
    json_decref(reader.kept);
    arena_finish(&scratch);
    return accepted;
}

void reader_refuse(Reader *reader, Node node, const char *format, ...)
{
    char *message = reader->problem->message;
    int used = sprintf(message, "%.400s%s", node.path, *node.path ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof reader->problem->message - (size_t)used, format, arguments);
    va_end(arguments);
    longjmp(reader->escape, 1);
}

static int64_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_NAME);
    size_t b_length = strnlen(b, LONGEST_NAME);
    int64_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= LONGEST_NAME; j++) {
        row[j] = (int64_t)j;
    }
    for (size_t i = 0; i < a_length; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            int64_t best = smaller(diagonal + (a[i] != b[j]), smaller(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[b_length];
}

void reader_refuse_name(Reader *reader, Node node, const char *what, const char *name,
                        json_t *known)
{
    const char *nearest = NULL;
    const char *listed = "";
    int64_t least = ENDLESS;
    const char *key;
    json_t *unused;
    json_object_foreach (known, key, unused) {
        int64_t distance = edit_distance(name, key);
        if (distance < least) {
            least = distance;
            nearest = key;
        }
        if (json_object_size(known) <= MOST_NAMES_LISTED) {
            listed = arena_keep(reader->arena,
                                memory_format("%s%s%s", listed, *listed ? ", " : "", key));
        }
    }
    if (!nearest) {
        reader_refuse(reader, node, "%s \"%.80s\" (there are none)", what, name);
    }
    /* A guess that is far off would only mislead. */
    if (least <= 2 && (2 * (size_t)least < strlen(name) || !*listed || least == 1)) {
        reader_refuse(reader, node, "%s \"%.80s\" (did you mean \"%s\"?)", what, name, nearest);
    }
    reader_refuse(reader, node, "%s \"%.80s\"%s%s", what, name, *listed ? "; known: " : "", listed);
}

json_t *reader_keep(Reader *reader, json_t *json)
{
    json_array_append_new(reader->kept, json);
    return json;
}

json_t *reader_word_set(Reader *reader, Words words)
{
    json_t *set = reader_keep(reader, json_object());
    for (; *words; words++) {
        names_intern(set, *words);
    }
    return set;
}

size_t names_intern(json_t *names, const char *name)
{
    if (!json_object_get(names, name)) {
        json_object_set_new(names, name, json_integer((json_int_t)json_object_size(names)));
    }
    return (size_t)json_integer_value(json_object_get(names, name));
}

Node node_key(Reader *reader, Node object, const char *key)
{
    char *path = memory_format("%s%s%.200s", object.path, *object.path ? "." : "", key);
    return (Node){json_object_get(object.json, key), arena_keep(reader->arena, path)};
}

Node node_option(Reader *reader, Node object, const char *key)
{
    Node node = node_key(reader, object, key);
    return (Node){node_given(node) ? node.json : NULL, node.path};
}

Node node_required(Reader *reader, Node object, const char *key)
{
    Node node = node_key(reader, object, key);
    if (!node.json) {
        reader_refuse(reader, object, "the key \"%s\" is missing", key);
    }
    return node;
}

Node node_item(Reader *reader, Node array, size_t index)
{
    char *path = memory_format("%s[%zu]", array.path, index);
    return (Node){json_array_get(array.json, index), arena_keep(reader->arena, path)};
}

bool node_given(Node node)
{
    return node.json && !json_is_null(node.json);
}

void read_object(Reader *reader, Node node)
{
    if (!json_is_object(node.json)) {
        reader_refuse(reader, node, "expected an object, as in {...}");
    }
}

static int word_index(Words words, const char *word)
{
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], word) == 0) {
            return i;
        }
    }
    return -1;
}

void read_keys(Reader *reader, Node node, Words known)
{
    read_object(reader, node);
    const char *key;
    json_t *value;
    json_object_foreach (node.json, key, value) {
        if (word_index(known, key) < 0) {
            reader_refuse_name(reader, node_key(reader, node, key), "unknown key", key,
                               reader_word_set(reader, known));
        }
        if (strcmp(key, "about") == 0 && !json_is_string(value)) {
            reader_refuse(reader, node_key(reader, node, key), "expected text");
        }
    }
}

void read_members(Reader *reader, Node node, const Key *keys)
{
    enum {
        MOST_KEYS = 24
    };
    const char *names[MOST_KEYS + 1] = {0};
    for (size_t i = 0; keys[i].name; i++) {
        INVARIANT(i < MOST_KEYS);
        names[i] = keys[i].name;
    }
    read_keys(reader, node, names);
}

void *reader_allocate(Reader *reader, size_t size)
{
    return arena_allocate(reader->arena, 1, size);
}

size_t read_array(Reader *reader, Node node, size_t length)
{
    if (!json_is_array(node.json)) {
        reader_refuse(reader, node, "expected a list, as in [...]");
    }
    if (length && json_array_size(node.json) != length) {
        reader_refuse(reader, node, "expected a list of %zu entries", length);
    }
    return json_array_size(node.json);
}

static void check_name(Reader *reader, Node node, const char *name)
{
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    size_t length = strspn(name, LETTERS "0123456789_-");
    if (strspn(name, LETTERS) == 0 || name[length] || length > LONGEST_NAME) {
        reader_refuse(reader, node,
                      "\"%.80s\" is no name: start with a letter, then use at most %d letters, "
                      "digits, _ and -",
                      name, LONGEST_NAME - 1);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Words read_sorted_names(Reader *reader, Node node)
{
    if (node.json) {
        read_object(reader, node);
    }
    const char **names =
        arena_allocate(reader->arena, json_object_size(node.json) + 1, sizeof *names);
    size_t count = 0;
    const char *key;
    json_t *unused;
    json_object_foreach (node.json, key, unused) {
        check_name(reader, node, key);
        names[count++] = key;
    }
    qsort(names, count, sizeof *names, compare_names);
    return names;
}

const char *read_name(Reader *reader, Node node)
{
    if (!json_is_string(node.json)) {
        reader_refuse(reader, node, "expected a name in quotes");
    }
    check_name(reader, node, json_string_value(node.json));
    return json_string_value(node.json);
}

bool read_flag(Reader *reader, Node node, bool absent)
{
    if (node.json && !json_is_boolean(node.json)) {
        reader_refuse(reader, node, "expected true or false, without quotes");
    }
    return node.json ? json_is_true(node.json) : absent;
}

int read_word(Reader *reader, Node node, Words words)
{
    if (!node.json) {
        return 0;
    }
    if (!json_is_string(node.json)) {
        reader_refuse(reader, node, "expected a word, such as \"%s\"", words[0]);
    }
    const char *word = json_string_value(node.json);
    int index = word_index(words, word);
    if (index < 0) {
        reader_refuse_name(reader, node, "unknown word", word, reader_word_set(reader, words));
    }
    return index;
}
