#include "scenario/yaml.h"

#include "scenario/reader.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    LONGEST_IN_FLOW_STYLE = 80, /* as compact JSON */
    LINE_WIDTH = 110,
};

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* each is [value, values, bytes] */
    json_t *lines, *result;
    size_t values, text_bytes;
} Parsing;

bool path_is_yaml(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0);
}

static _Noreturn void refuse_at(Reader *reader, yaml_mark_t mark, const char *why)
{
    reader_refuse(reader, (Node){NULL, ""}, "line %zu, column %zu: %s", mark.line + 1,
                  mark.column + 1, why);
}

static yaml_event_type_t next_event(Reader *reader, Parsing *parsing)
{
    const yaml_parser_t *parser = &parsing->parser;
    yaml_event_delete(&parsing->event);
    if (!yaml_parser_parse(&parsing->parser, &parsing->event)) {
        bool is_a_star = parser->context && strstr(parser->context, "an alias");
        char *why = memory_format("%s (%s)", parser->problem ? parser->problem : "out of memory",
                                  is_a_star ? "a bare * needs quotes"
                                            : "this file is read as YAML in UTF-8");
        refuse_at(reader, parser->problem_mark, arena_keep(reader->arena, why));
    }
    return parsing->event.type;
}

static void count(Reader *reader, Parsing *parsing, size_t values, size_t text_bytes)
{
    parsing->values += values;
    parsing->text_bytes += text_bytes;
    if (parsing->values > MOST_JSON_VALUES || parsing->text_bytes > MOST_TEXT_BYTES) {
        refuse_at(
            reader, parsing->event.start_mark,
            "with its aliases filled in, the file passes the limit of 200,000 values or 4 MiB of text");
    }
}

/* What a plain scalar is, unless it is text. */
static json_t *plain_value(const char *text)
{
    json_t *value =
        *text && strcmp(text, "~") != 0 ? json_loads(text, JSON_DECODE_ANY, NULL) : json_null();
    if (json_is_number(value) || json_is_boolean(value) || json_is_null(value)) {
        return value;
    }
    json_decref(value);
    return NULL;
}

static const char *scalar_text(Reader *reader, Parsing *parsing)
{
    const char *text = (const char *)parsing->event.data.scalar.value;
    if (strlen(text) != parsing->event.data.scalar.length) {
        refuse_at(reader, parsing->event.start_mark, "a text cannot hold the character 0");
    }
    count(reader, parsing, 0, parsing->event.data.scalar.length);
    return text;
}

static json_t *read_node(Reader *reader, Parsing *parsing, const char *path, int depth);

static const char *enter(Reader *reader, const Parsing *parsing, const char *path, const char *key,
                         size_t index)
{
    if (!parsing->lines) {
        return "";
    }
    Node parent = {NULL, path};
    path = (key ? node_key(reader, parent, key) : node_item(reader, parent, index)).path;
    json_object_set_new_nocheck(parsing->lines, path,
                                json_integer((json_int_t)parsing->event.start_mark.line + 1));
    return path;
}

static void merge_into(Reader *reader, json_t *mapping, json_t *merged, yaml_mark_t mark)
{
    for (size_t i = 0; i < (json_is_array(merged) ? json_array_size(merged) : 1); i++) {
        if (json_object_update_missing(mapping, json_is_array(merged) ? json_array_get(merged, i)
                                                                      : merged) != 0) {
            refuse_at(reader, mark, "<< takes a mapping, or a list of them");
        }
    }
}

static json_t *read_mapping(Reader *reader, Parsing *parsing, const char *path, int depth)
{
    json_t *mapping = reader_keep(reader, json_object());
    yaml_mark_t merge_mark = {0};
    while (next_event(reader, parsing) != YAML_MAPPING_END_EVENT) {
        yaml_mark_t mark = parsing->event.start_mark;
        if (parsing->event.type != YAML_SCALAR_EVENT) {
            refuse_at(reader, mark, "a key must be a word");
        }
        const char *key =
            arena_keep(reader->arena, memory_format("%s", scalar_text(reader, parsing)));
        if (json_object_get(mapping, key)) {
            refuse_at(
                reader, mark,
                arena_keep(reader->arena, memory_format("the key \"%.80s\" is repeated", key)));
        }
        if (strcmp(key, "<<") == 0) {
            merge_mark = mark;
        }
        const char *place = enter(reader, parsing, path, key, 0);
        next_event(reader, parsing);
        json_object_set(mapping, key, read_node(reader, parsing, place, depth + 1));
    }
    json_t *merged = json_object_get(mapping, "<<"); /* the reader keeps it */
    if (merged) {
        json_object_del(mapping, "<<");
        merge_into(reader, mapping, merged, merge_mark);
    }
    return mapping;
}

static json_t *read_sequence(Reader *reader, Parsing *parsing, const char *path, int depth)
{
    json_t *list = reader_keep(reader, json_array());
    while (next_event(reader, parsing) != YAML_SEQUENCE_END_EVENT) {
        const char *place = enter(reader, parsing, path, NULL, json_array_size(list));
        json_array_append(list, read_node(reader, parsing, place, depth + 1));
    }
    return list;
}

static json_t *read_alias(Reader *reader, Parsing *parsing)
{
    json_t *anchor =
        json_object_get(parsing->anchors, (const char *)parsing->event.data.alias.anchor);
    if (!anchor) {
        refuse_at(reader, parsing->event.start_mark, "no anchor of this name has ended above");
    }
    count(reader, parsing, (size_t)json_integer_value(json_array_get(anchor, 1)),
          (size_t)json_integer_value(json_array_get(anchor, 2)));
    return reader_keep(reader, json_deep_copy(json_array_get(anchor, 0)));
}

static json_t *read_scalar(Reader *reader, Parsing *parsing)
{
    const char *text = scalar_text(reader, parsing);
    json_t *value = parsing->event.data.scalar.plain_implicit ? plain_value(text) : NULL;
    return reader_keep(reader, value ? value : json_string(text));
}

/* Reads the node that the current event begins. The reader keeps it. */
static json_t *read_node(Reader *reader, Parsing *parsing, const char *path, int depth)
{
    const yaml_event_t *event = &parsing->event;
    if (event->type == YAML_ALIAS_EVENT) {
        return read_alias(reader, parsing);
    }
    if (depth > MOST_DEPTH) {
        refuse_at(reader, event->start_mark, "nested deeper than the limit of 100");
    }
    /* The three sorts of node begin with the same two fields. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = (const char *)event->data.scalar.anchor;
    if (tag && (event->type != YAML_SCALAR_EVENT || strcmp(tag, YAML_STR_TAG) != 0)) {
        refuse_at(reader, event->start_mark, "a scenario has no tags but !!str");
    }
    name = name ? arena_keep(reader->arena, memory_format("%s", name)) : NULL;
    size_t values = parsing->values;
    size_t text_bytes = parsing->text_bytes;
    count(reader, parsing, 1, 0);
    json_t *node = event->type == YAML_SCALAR_EVENT ? read_scalar(reader, parsing)
                   : event->type == YAML_MAPPING_START_EVENT
                       ? read_mapping(reader, parsing, path, depth)
                       : read_sequence(reader, parsing, path, depth);
    if (name) {
        json_object_set_new(parsing->anchors, name,
                            json_pack("[O, I, I]", node, (json_int_t)(parsing->values - values),
                                      (json_int_t)(parsing->text_bytes - text_bytes)));
    }
    return node;
}

static void read_stream(Reader *reader, void *context)
{
    Parsing *parsing = context;
    parsing->anchors = reader_keep(reader, json_object());
    next_event(reader, parsing);
    if (next_event(reader, parsing) != YAML_DOCUMENT_START_EVENT) {
        refuse_at(reader, parsing->event.start_mark, "the file holds no scenario");
    }
    next_event(reader, parsing);
    json_t *document = read_node(reader, parsing, "", 0);
    next_event(reader, parsing);
    if (next_event(reader, parsing) != YAML_STREAM_END_EVENT) {
        refuse_at(reader, parsing->event.start_mark,
                  "a second document begins here, and a scenario is one");
    }
    parsing->result = json_incref(document);
}

json_t *yaml_parse(const char *text, size_t length, json_t *lines, Problem *problem)
{
    Parsing parsing = {.lines = lines};
    if (!yaml_parser_initialize(&parsing.parser)) {
        fatal("out of memory");
    }
    yaml_parser_set_input_string(&parsing.parser, (const unsigned char *)text, length);
    reader_run(read_stream, &parsing, problem);
    yaml_event_delete(&parsing.event);
    yaml_parser_delete(&parsing.parser);
    return parsing.result;
}

static int add_text(yaml_document_t *document, const char *text, bool is_plain)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    is_plain ? YAML_PLAIN_SCALAR_STYLE
                                             : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static int add_node(yaml_document_t *document, json_t *json, int depth)
{
    if (json_is_string(json)) {
        json_t *other = plain_value(json_string_value(json));
        json_decref(other);
        return add_text(document, json_string_value(json), !other);
    }
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    bool flows = depth > 0 && strlen(text) <= LONGEST_IN_FLOW_STYLE;
    int node = json_is_object(json)
                   ? yaml_document_add_mapping(
                         document, NULL, flows ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE)
               : json_is_array(json) ? yaml_document_add_sequence(document, NULL,
                                                                  flows ? YAML_FLOW_SEQUENCE_STYLE
                                                                        : YAML_BLOCK_SEQUENCE_STYLE)
                                     : add_text(document, text, true);
    free(text);
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        int name = add_text(document, key, true);
        yaml_document_append_mapping_pair(document, node, name,
                                          add_node(document, value, depth + 1));
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        yaml_document_append_sequence_item(document, node,
                                           add_node(document, json_array_get(json, i), depth + 1));
    }
    return node;
}

void yaml_print(json_t *json, FILE *stream)
{
    yaml_document_t document;
    yaml_emitter_t emitter;
    if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1) ||
        !yaml_emitter_initialize(&emitter)) {
        fatal("out of memory");
    }
    add_node(&document, json, 0);
    yaml_emitter_set_output_file(&emitter, stream);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, LINE_WIDTH);
    yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
}
