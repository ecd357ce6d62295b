/* Prints the JSON Schema that is named, with each definition that a table of the reader holds made
 * from that table. The others, such as those of the values, stay as they are. */
#include "policies/fleet/fleet.h"
#include "policies/language.h"
#include "scenario/reader.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>

static json_t *reference(const char *name)
{
    return json_pack("{s:s+}", "$ref", "#/definitions/", name);
}

static json_t *describe_object(const Key *keys);

static json_t *describe_key(const Key *key)
{
    json_t *choices = json_array();
    json_t *words = json_array();
    char *copy = memory_format("%s", key->shape ? key->shape : "");
    for (char *rest = copy; rest && *rest;) {
        const char *shape = strsep(&rest, "|");
        if (shape[0] == '\'' || strcmp(shape, "null") == 0) {
            json_array_append_new(words, shape[0] == '\'' ? json_string(shape + 1) : json_null());
        } else {
            json_array_append_new(choices, reference(shape));
        }
    }
    free(copy);
    if (json_array_size(words) > 0) {
        json_array_append_new(choices, json_pack("{s:O}", "enum", words));
    }
    json_decref(words);
    if (key->members) {
        json_array_append_new(choices, describe_object(key->members));
    }
    json_array_append_new(choices, reference("parameter"));
    return json_pack("{s:o}", "anyOf", choices);
}

static json_t *describe_object(const Key *keys)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const Key *key = keys; key->name; key++) {
        json_object_set_new(properties, key->name, describe_key(key));
        if (key->required) {
            json_array_append_new(required, json_string(key->name));
        }
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", 0);
}

/* A step or a resource: its first key tells which. */
static json_t *describe_entry(const char *about, const Key *keys)
{
    json_t *object = describe_object(keys);
    json_object_set_new(object, "description", json_string(about));
    json_array_insert_new(json_object_get(object, "required"), 0, json_string(keys[0].name));
    return object;
}

/* Without the `if`, a validator would try each nested list once for every step that has a `do`. */
static json_t *describe_step(const StepType *type)
{
    return json_pack("{s:{s:[s]}, s:o, s:b}", "if", "required", type->keys[0].name, "then",
                     describe_entry(type->about, type->keys), "else", 0);
}

static json_t *describe_resource(const ResourceType *type)
{
    json_t *object = describe_entry(type->about, type->keys);
    char *word = memory_format("'%s", type->name);
    json_object_set_new(json_object_get(object, "properties"), "type",
                        describe_key(&(Key){"type", word}));
    free(word);
    json_object_update_new(object,
                           json_loads(type->constraints ? type->constraints : "{}", 0, NULL));
    return object;
}

static void define_policies(json_t *definitions)
{
    json_t *steps = json_pack("[o]", reference("parameter"));
    json_t *resources = json_pack("[o]", reference("parameter"));
    for (Language policy = language_get(); *policy; policy++) {
        if ((*policy)->service) {
            json_object_set_new(definitions, "service",
                                describe_key(&(Key){"", .members = (*policy)->service->keys}));
        }
        if ((*policy)->resource) {
            json_array_append_new(resources, describe_resource((*policy)->resource));
        }
        for (const StepType *const *step = (*policy)->steps; *step; step++) {
            json_array_append_new(steps, describe_step(*step));
        }
    }
    json_object_set_new(definitions, "step", json_pack("{s:o}", "anyOf", steps));
    json_object_set_new(definitions, "resource", json_pack("{s:o}", "anyOf", resources));
}

int main(int argc, char **argv)
{
    memory_adopt_jansson();
    json_t *schema = argc == 2 ? json_load_file(argv[1], 0, NULL) : NULL;
    if (!schema) {
        fatal("usage: schema docs/scenario.schema.json");
    }
    json_t *definitions = json_object_get(schema, "definitions");
    define_policies(definitions);
    json_object_set_new(definitions, "objective",
                        describe_key(&(Key){"", "null", .members = OBJECTIVE_KEYS}));
    json_object_set_new(definitions, "injection",
                        describe_key(&(Key){"", .members = INJECTION_KEYS}));
    json_object_set_new(definitions, "probe", describe_key(&(Key){"", .members = PROBE_KEYS}));
    json_dumpf(schema, stdout, JSON_INDENT(1));
    putchar('\n');
    json_decref(schema);
    return 0;
}
