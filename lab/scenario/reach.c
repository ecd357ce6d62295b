/* Which injections could touch which kinds of task. docs/spec/requests.md has the rule. */
#include "scenario/reader.h"

#include <string.h>

/* Names that are linked lead to one name, through an object that maps a name to the next. */
static const char *leader_of(json_t *links, const char *name)
{
    for (json_t *next; json_is_string(next = json_object_get(links, name));) {
        json_t *further = json_object_get(links, json_string_value(next));
        if (json_is_string(further)) {
            json_object_set(links, name, further);
            next = further;
        }
        name = json_string_value(next);
    }
    return name;
}

static void link_names(json_t *links, const char *one, const char *other)
{
    json_t *leader = json_string(leader_of(links, one));
    const char *follower = leader_of(links, other);
    if (strcmp(json_string_value(leader), follower) != 0) {
        json_object_set(links, follower, leader);
    }
    json_decref(leader);
}

static void link_mentions(json_t *links, const char *name, json_t *json)
{
    if (json_is_string(json) && json_object_get(links, json_string_value(json))) {
        link_names(links, name, json_string_value(json));
    }
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        link_mentions(links, name, value);
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        link_mentions(links, name, json_array_get(json, i));
    }
}

static json_t *link_all(const Scenario *scenario)
{
    json_t *links = json_object();
    json_t *tasks = json_object_get(scenario->json, "tasks");
    json_t *services = json_object_get(scenario->json, "services");
    const char *name;
    json_t *value;
    json_object_foreach (tasks, name, value) {
        json_object_set_new(links, name, json_null());
    }
    json_object_foreach (services, name, value) {
        json_object_set_new(links, name, json_null());
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        json_object_set_new(links, scenario->resources[i].name, json_null());
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        if (scenario->resources[i].service) {
            link_names(links, scenario->resources[i].service->name, scenario->resources[i].name);
        }
    }
    json_object_foreach (tasks, name, value) {
        link_mentions(links, name, value);
    }
    json_object_foreach (services, name, value) {
        link_mentions(links, name, value);
    }
    for (size_t i = 0; i < scenario->source_count; i++) {
        link_mentions(links, scenario->sources[i].kind->name,
                      json_array_get(json_object_get(scenario->json, "load"), i));
    }
    return links;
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

static bool reaches(const Scenario *scenario, json_t *links, const Injection *injection,
                    const Kind *kind)
{
    const char *victim = injection->service ? injection->service->name : NULL;
    victim = injection->resource ? injection->resource->name : victim;
    if (injection->kind) {
        victim = injection->kind->name;
        json_t *steps = json_object_get(json_object_get(scenario->json, "tasks"), victim);
        if (!steps) {
            return true; /* the parts of a split */
        }
        if (injection->effect == INJECT_SLOW && !steps_take_time(steps)) {
            return false;
        }
    }
    if (!victim || cores_are_limited(&scenario->cores)) {
        return true;
    }
    json_t *leader = json_string(leader_of(links, victim));
    bool is_linked = strcmp(json_string_value(leader), leader_of(links, kind->name)) == 0;
    json_decref(leader);
    return is_linked;
}

void work_out_reach(Reader *reader, Injection *injections)
{
    const Scenario *scenario = reader->scenario;
    json_t *links = scenario->injection_count ? link_all(scenario) : NULL;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        bool *reached = arena_allocate(reader->arena, scenario->kind_count, sizeof *reached);
        for (size_t j = 0; j < scenario->kind_count; j++) {
            reached[j] = scenario->kinds[j]->objective &&
                         reaches(scenario, links, &injections[i], scenario->kinds[j]);
        }
        injections[i].reaches = reached;
    }
    json_decref(links);
}
