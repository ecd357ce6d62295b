/* Resources by name. Each type's policy reads its keys. */
#include "scenario/reader.h"

#include <string.h>

static const ResourceType *read_type(Reader *reader, Node node)
{
    if (!json_is_string(node.json)) {
        reader_refuse(reader, node, "expected a word, such as \"executor\"");
    }
    json_t *names = reader_keep(reader, json_object());
    for (Language policy = reader->language; *policy; policy++) {
        const ResourceType *type = (*policy)->resource;
        if (type && strcmp(type->name, json_string_value(node.json)) == 0) {
            return type;
        }
        if (type) {
            names_intern(names, type->name);
        }
    }
    reader_refuse_name(reader, node, "unknown word", json_string_value(node.json), names);
}

static void read_resource(Reader *reader, Node node, ResourceSpec *resource)
{
    read_object(reader, node);
    resource->path = node.path;
    resource->type = read_type(reader, node_required(reader, node, "type"));
    read_members(reader, node, resource->type->keys);
    resource->settings = resource->type->read(reader, node);
    Node per = node_option(reader, node, "per");
    read_word(reader, per, WORDS("key"));
    resource->is_per_key = per.json != NULL;
}

static Node resources_of(Reader *reader, Node top, const ServiceSpec *service)
{
    if (!service) {
        return node_key(reader, top, "resources");
    }
    return node_option(reader, node_key(reader, node_key(reader, top, "services"), service->name),
                       "resources");
}

/* Maps each name to its service's index, or to null. */
static void gather_names(Reader *reader, Node top, const ServiceSpec *service, json_t *owners)
{
    Node node = resources_of(reader, top, service);
    for (Words name = read_sorted_names(reader, node); *name; name++) {
        /* No work is sent to a cache, so it may be named after the service that holds it. */
        const char *type =
            json_string_value(json_object_get(json_object_get(node.json, *name), "type"));
        bool may_share = type && strcmp(type, "cache") == 0;
        if (json_object_get(owners, *name) ||
            (json_object_get(reader->service_names, *name) && !may_share)) {
            reader_refuse(
                reader, node_key(reader, node, *name),
                "another resource or a service has this name; each must be unique in the file");
        }
        json_object_set_new(owners, *name,
                            service ? json_integer((json_int_t)service->index) : json_null());
    }
}

void read_resources(Reader *reader, Node top)
{
    Scenario *scenario = reader->scenario;
    json_t *owners = reader_keep(reader, json_object());
    gather_names(reader, top, NULL, owners);
    for (size_t i = 0; i < scenario->service_count; i++) {
        gather_names(reader, top, &scenario->services[i], owners);
    }
    Words names = read_sorted_names(reader, (Node){owners, ""});
    size_t count = json_object_size(owners);
    ResourceSpec *resources = arena_allocate(reader->arena, count, sizeof *resources);
    size_t *slots = arena_allocate(reader->arena, scenario->service_count, sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        json_t *owner = json_object_get(owners, names[i]);
        const ServiceSpec *service =
            json_is_null(owner) ? NULL : &scenario->services[json_integer_value(owner)];
        const char *name = arena_keep(reader->arena, memory_format("%s", names[i]));
        resources[i] = (ResourceSpec){name, .index = i, .service = service,
                                      .slot = service ? slots[service->index]++ : 0};
        read_resource(reader, node_key(reader, resources_of(reader, top, service), name),
                      &resources[i]);
    }
    reader->resource_names = reader_word_set(reader, names);
    scenario->resources = resources;
    scenario->resource_count = count;
}

static const ResourceSpec *find_resource(Reader *reader, Node node)
{
    const char *name = read_name(reader, node);
    if (!json_object_get(reader->resource_names, name)) {
        reader_refuse_name(reader, node, "no resource", name, reader->resource_names);
    }
    return &reader->scenario->resources[names_intern(reader->resource_names, name)];
}

static _Noreturn void refuse_type(Reader *reader, Node node, const ResourceSpec *resource,
                                  const char *needed)
{
    reader_refuse(reader, node, "\"%s\" is of type %s, but this needs type %s", resource->name,
                  resource->type->name, needed);
}

const ResourceSpec *read_resource_name(Reader *reader, Node node, const ResourceType *type)
{
    const ResourceSpec *resource = find_resource(reader, node);
    if (resource->type != type) {
        refuse_type(reader, node, resource, type->name);
    }
    note_use(reader, node, resource, false);
    return resource;
}

const ResourceSpec *find_resource_like(Reader *reader, Node node,
                                       bool (*fits)(const ResourceType *), const char *needed)
{
    const ResourceSpec *resource = find_resource(reader, node);
    if (!fits(resource->type)) {
        refuse_type(reader, node, resource, needed);
    }
    return resource;
}

const ResourceSpec *read_resource_like(Reader *reader, Node node,
                                       bool (*fits)(const ResourceType *), const char *needed)
{
    const ResourceSpec *resource = find_resource_like(reader, node, fits, needed);
    note_use(reader, node, resource, false);
    return resource;
}

static const char POOL_TYPES[] = "executor or stealing";

static bool is_pool(const ResourceType *type)
{
    return type->pool != NULL;
}

const ResourceSpec *read_pool_name(Reader *reader, Node node)
{
    return read_resource_like(reader, node, is_pool, POOL_TYPES);
}

Target read_target(Reader *reader, Node object)
{
    Node on = node_option(reader, object, "on");
    if (!on.json) {
        return (Target){0};
    }
    const char *name = read_name(reader, on);
    if (json_object_get(reader->service_names, name)) {
        return (Target){.service = read_service_name(reader, on)};
    }
    if (!json_object_get(reader->resource_names, name) && reader->scenario->service_count) {
        json_t *known = reader_keep(reader, json_copy(reader->service_names));
        json_object_update(known, reader->resource_names);
        reader_refuse_name(reader, on, "no pool or service", name, known);
    }
    const ResourceSpec *pool = find_resource(reader, on);
    if (!is_pool(pool->type)) {
        refuse_type(reader, on, pool, POOL_TYPES);
    }
    return (Target){pool, pool->service};
}

void read_on(Reader *reader, Node object, const Kind *kind, Step *fork)
{
    Target target = read_target(reader, object);
    note_submit(reader, node_key(reader, object, "on"), kind, target);
    fork->resource = target.pool;
    fork->service = target.service;
}
