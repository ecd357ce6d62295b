/* The file as written: parameters and cases, and how they make one scenario. */
#include "scenario/reader.h"

#include <stdlib.h>
#include <string.h>

static void check_settings(Reader *reader, Node settings, json_t *params)
{
    read_object(reader, settings);
    const char *name;
    json_t *unused;
    json_object_foreach (settings.json, name, unused) {
        if (!json_object_get(params, name)) {
            reader_refuse_name(reader, settings, "no parameter", name, params);
        }
    }
}

static void check_document(Reader *reader, void *document)
{
    Node top = {document, ""};
    read_object(reader, top);
    Node params = node_key(reader, top, "params");
    read_sorted_names(reader, params);
    Node cases = node_key(reader, top, "cases");
    for (Words name = read_sorted_names(reader, cases); *name; name++) {
        Node one = node_key(reader, cases, *name);
        read_keys(reader, one, WORDS("set", "expect", "expect_real", "about"));
        Node settings = node_key(reader, one, "set");
        if (settings.json) {
            check_settings(reader, settings, params.json);
        }
    }
}

json_t *document_check(json_t *document, Problem *problem)
{
    if (document && !reader_run(check_document, document, problem)) {
        json_decref(document);
        return NULL;
    }
    return document;
}

json_t *document_case_names(json_t *document)
{
    json_t *names = json_array();
    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(document, "cases"), name, unused) {
        json_array_append_new(names, json_string(name));
    }
    if (json_array_size(names) == 0) {
        json_array_append_new(names, json_string("default"));
    }
    return names;
}

typedef struct {
    json_t *document;
    const char *case_name;
    json_t *overrides;
    json_t *params;
    size_t values;
    size_t text_bytes;
    json_t *result;
} Resolution;

static void count_value(Reader *reader, Resolution *resolution, Node node, const char *key)
{
    resolution->text_bytes += json_string_length(node.json) + strlen(key);
    if (++resolution->values > MOST_JSON_VALUES || resolution->text_bytes > MOST_TEXT_BYTES) {
        reader_refuse(reader, (Node){NULL, ""},
                      "with its parameters filled in, the scenario passes the limit of "
                      "200,000 values or 4 MiB of text");
    }
}

/* Returns a copy of the node, kept by the reader, with every "$name" filled in. */
static json_t *fill_in(Reader *reader, Resolution *resolution, Node node, const char *key,
                       int depth)
{
    if (depth > MOST_DEPTH) {
        reader_refuse(reader, node,
                      "nested deeper than the limit of %d, or a parameter refers to itself",
                      MOST_DEPTH);
    }
    count_value(reader, resolution, node, key);
    const char *text = json_string_value(node.json);
    if (text && text[0] == '$' && strcmp(key, "about") != 0) {
        size_t length = strcspn(text + 1, " ");
        const char *fallback =
            strncmp(text + 1 + length, " or ", 4) == 0 ? text + length + 5 : NULL;
        if (!fallback) {
            length = strlen(text + 1);
        }
        Node value = {json_object_getn(resolution->params, text + 1, length), node.path};
        if (!value.json) {
            reader_refuse_name(
                reader, node, "no parameter",
                arena_keep(reader->arena, memory_format("%.*s", (int)length, text + 1)),
                resolution->params);
        }
        if (fallback && json_is_null(value.json)) {
            json_t *parsed = json_loads(fallback, JSON_DECODE_ANY, NULL);
            value.json = reader_keep(reader, parsed ? parsed : json_string(fallback));
        }
        return fill_in(reader, resolution, value, "", depth + 1);
    }
    if (json_is_array(node.json)) {
        json_t *copy = reader_keep(reader, json_array());
        for (size_t i = 0; i < json_array_size(node.json); i++) {
            Node item = node_item(reader, node, i);
            json_array_append(copy, fill_in(reader, resolution, item, "", depth + 1));
        }
        return copy;
    }
    if (json_is_object(node.json)) {
        json_t *copy = reader_keep(reader, json_object());
        const char *name;
        json_t *unused;
        json_object_foreach (node.json, name, unused) {
            Node member = node_key(reader, node, name);
            json_object_set(copy, name, fill_in(reader, resolution, member, name, depth + 1));
        }
        return copy;
    }
    return node.json;
}

static Node find_case(Reader *reader, const Resolution *resolution)
{
    Node cases = node_key(reader, (Node){resolution->document, ""}, "cases");
    Node one = node_key(reader, cases, resolution->case_name);
    if (!one.json && strcmp(resolution->case_name, "default") != 0) {
        reader_refuse_name(reader, (Node){NULL, "--case"}, "no case", resolution->case_name,
                           cases.json);
    }
    return one;
}

static void merge_expectations(Reader *reader, Resolution *resolution, json_t *scenario, Node one,
                               const char *key)
{
    Node own = node_key(reader, one, key);
    if (!own.json) {
        return;
    }
    own.json = fill_in(reader, resolution, own, key, 1);
    read_object(reader, own);
    Node shared = node_key(reader, (Node){scenario, ""}, key);
    if (shared.json) {
        read_object(reader, shared);
        json_object_update(shared.json, own.json);
    } else {
        json_object_set(scenario, key, own.json);
    }
}

static void merge_about(json_t *scenario, Node one)
{
    const char *own = json_string_value(json_object_get(one.json, "about"));
    json_t *shared = json_object_get(scenario, "about");
    if (own && !shared) {
        json_object_set_new(scenario, "about", json_string(own));
    } else if (own && json_is_string(shared)) {
        json_object_set_new(scenario, "about",
                            json_sprintf("%s\n%s", json_string_value(shared), own));
    }
}

static void resolve(Reader *reader, void *context)
{
    Resolution *resolution = context;
    Node one = find_case(reader, resolution);
    resolution->params = reader_keep(reader, json_object());
    json_object_update(resolution->params, json_object_get(resolution->document, "params"));
    if (resolution->overrides) {
        check_settings(reader, (Node){resolution->overrides, "command line"}, resolution->params);
    }
    json_object_update(resolution->params, json_object_get(one.json, "set"));
    json_object_update(resolution->params, resolution->overrides);

    json_t *written = reader_keep(reader, json_copy(resolution->document));
    json_object_del(written, "params");
    json_object_del(written, "cases");
    json_object_del(written, "$schema");
    json_t *scenario = fill_in(reader, resolution, (Node){written, ""}, "", 0);
    merge_expectations(reader, resolution, scenario, one, "expect");
    merge_expectations(reader, resolution, scenario, one, "expect_real");
    merge_about(scenario, one);
    resolution->result = json_incref(scenario);
}

json_t *document_resolve(json_t *document, const char *case_name, json_t *overrides,
                         Problem *problem)
{
    Resolution resolution = {.document = document, .case_name = case_name, .overrides = overrides};
    reader_run(resolve, &resolution, problem);
    return resolution.result;
}

json_t *document_case_params(json_t *document, const char *case_name, json_t *overrides)
{
    enum {
        MOST_PARAMS = 32,
        LONGEST_TEXT = 64
    };
    json_t *cases = json_object_get(document, "cases");
    json_t *values = json_object();
    json_object_update(values, json_object_get(document, "params"));
    json_object_update(values, json_object_get(json_object_get(cases, case_name), "set"));
    json_object_update(values, overrides);
    json_t *varied = json_object();
    const char *name;
    json_t *one;
    json_object_foreach (cases, name, one) {
        const char *param;
        json_t *value;
        json_object_foreach (json_object_get(one, "set"), param, value) {
            value = json_object_get(values, param);
            if (!json_is_object(value) && !json_is_array(value) &&
                json_string_length(value) <= LONGEST_TEXT) {
                json_object_set(varied, param, value);
            }
        }
    }
    json_decref(values);
    if (json_object_size(varied) == 0 || json_object_size(varied) > MOST_PARAMS) {
        json_decref(varied);
        return NULL;
    }
    return varied;
}
