/* Lists of steps. Each step's policy reads its keys. */
#include "scenario/reader.h"

#include "support/hash.h"

#include <string.h>

static const char *name_of(const StepType *type)
{
    return type->keys[0].name;
}

static bool takes_key(const StepType *type, const char *name)
{
    const Key *key = type->keys;
    while (key->name && strcmp(key->name, name) != 0) {
        key++;
    }
    return key->name != NULL;
}

/* Blames the key that no step takes, which is most likely the misspelt name of one. */
static _Noreturn void refuse_unknown_step(Reader *reader, Node node)
{
    json_t *names = reader_keep(reader, json_object());
    json_t *keys = reader_keep(reader, json_object());
    for (Language policy = reader->language; *policy; policy++) {
        for (const StepType *const *type = (*policy)->steps; *type; type++) {
            names_intern(names, name_of(*type));
            for (const Key *key = (*type)->keys; key->name; key++) {
                names_intern(keys, key->name);
            }
        }
    }
    const char *key;
    json_t *unused;
    json_object_foreach (node.json, key, unused) {
        if (!json_object_get(keys, key)) {
            reader_refuse_name(reader, node, "unknown step", key, names);
        }
    }
    reader_refuse(reader, node, "no key names a step, as \"sleep\" does in {\"sleep\": \"5ms\"}");
}

/* One step's name may be another's key, as "cancel" is of "shutdown". */
static const StepType *either(Reader *reader, Node node, const StepType *a, const StepType *b)
{
    if (!takes_key(a, name_of(b)) && !takes_key(b, name_of(a))) {
        reader_refuse(reader, node, "\"%s\" and \"%s\" are two steps: give each its own {...}",
                      name_of(a), name_of(b));
    }
    return takes_key(a, name_of(b)) ? a : b;
}

static const StepType *find_type(Reader *reader, Node node)
{
    read_object(reader, node);
    const StepType *found = NULL;
    for (Language policy = reader->language; *policy; policy++) {
        for (const StepType *const *type = (*policy)->steps; *type; type++) {
            if (json_object_get(node.json, name_of(*type))) {
                found = found ? either(reader, node, found, *type) : *type;
            }
        }
    }
    if (!found) {
        refuse_unknown_step(reader, node);
    }
    return found;
}

const char *step_name(Language language, json_t *json)
{
    const StepType *found = NULL;
    for (Language policy = language; *policy; policy++) {
        for (const StepType *const *type = (*policy)->steps; *type; type++) {
            if (json_object_get(json, name_of(*type)) &&
                !(found && takes_key(found, name_of(*type)))) {
                found = *type;
            }
        }
    }
    return found ? name_of(found) : NULL;
}

static Step *read_step(Reader *reader, Node node)
{
    const StepType *type = find_type(reader, node);
    read_members(reader, node, type->keys);
    Step *step = arena_allocate(reader->arena, 1, sizeof *step);
    step->type = type;
    step->path = node.path;
    step->key = hash_text(node.path);
    step->timeout =
        read_value(reader, node_option(reader, node, "timeout"), UNIT_DURATION, ENDLESS);
    step->ignore_interrupt =
        read_word(reader, node_option(reader, node, "on_interrupt"), WORDS("stop", "ignore"));
    type->read(reader, node, node_key(reader, node, name_of(type)), step);
    return step;
}

Step *derive_step(Reader *reader, const Step *origin, const StepType *type)
{
    Step *step = arena_allocate(reader->arena, 1, sizeof *step);
    *step = (Step){
        .type = type,
        .path = origin->path,
        .key = origin->key,
        .timeout = origin->timeout,
        .ignore_interrupt = origin->ignore_interrupt,
    };
    return step;
}

const Step *read_steps(Reader *reader, Node node)
{
    size_t count = read_array(reader, node, 0);
    const Step *first = NULL;
    const Step **end = &first;
    for (size_t i = 0; i < count; i++) {
        Step *step = read_step(reader, node_item(reader, node, i));
        *end = step;
        /* A call has expanded to two steps. The arena owns them, so the cast is safe. */
        end = step->next ? &((Step *)step->next)->next : &step->next;
    }
    return first;
}

bool steps_take_time(json_t *steps)
{
    bool found = json_object_get(steps, "sleep") || json_object_get(steps, "compute") ||
                 json_object_get(steps, "split");
    const char *key;
    json_t *value;
    json_object_foreach (steps, key, value) {
        found = found || steps_take_time(value);
    }
    for (size_t i = 0; i < json_array_size(steps); i++) {
        found = found || steps_take_time(json_array_get(steps, i));
    }
    return found;
}
