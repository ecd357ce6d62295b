/* The walk that asks every policy what it would change at each site of a scenario. */
#include "scenario/changes.h"
#include "scenario/reader.h"

#include <stdlib.h>

typedef struct {
    bool is_reached;
    const ServiceSpec *service;
    const ResourceSpec *pool; /* its own, or that of the nearest caller that has one */
} Home;

typedef struct {
    Offers *offers;
    Language language;
    Home *homes; /* by kind: the first place where it was seen to run */
} Walk;

static void find_homes(const Walk *walk, const Use *use, Home here)
{
    for (; use; use = use->next) {
        Home *home = use->kind ? &walk->homes[use->kind->index] : NULL;
        if (home && !home->is_reached) {
            bool moves = use->target.pool || use->target.service;
            *home = (Home){true, moves ? use->target.service : here.service,
                           use->target.pool ? use->target.pool : here.pool};
            find_homes(walk, use->kind->uses, *home);
        }
    }
}

static void ask(const Walk *walk, const Site *site)
{
    for (Language policy = walk->language; *policy; policy++) {
        if ((*policy)->offer_changes) {
            (*policy)->offer_changes(walk->offers, site);
        }
    }
}

/* Takes over `part`. */
static void walk_steps(const Walk *walk, const Site *around, const Site *outer, json_t *json,
                       json_t *part)
{
    Site site = *around;
    site.json = json;
    site.path = json_copy(around->path);
    site.outer = outer;
    json_array_append_new(site.path, part);
    const char *name = json_is_integer(part) ? step_name(walk->language, json) : NULL;
    json_t *head = name ? json_object_get(json, name) : NULL;
    char *title = memory_format("%s: %s%s%s", site.kind->name, name ? name : "",
                                json_is_string(head) ? " " : "",
                                json_is_string(head) ? json_string_value(head) : "");
    site.title = title;
    if (name) {
        site.is = name;
        ask(walk, &site);
    }
    const char *key;
    json_t *member;
    json_object_foreach (json, key, member) {
        if (json_is_array(member)) {
            walk_steps(walk, &site, name ? &site : outer, member, json_string(key));
        }
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        walk_steps(walk, &site, outer, json_array_get(json, i), json_integer((json_int_t)i));
    }
    free(title);
    json_decref(site.path);
}

/* Takes over the site's path. */
static void ask_at(const Walk *walk, Site site)
{
    site.json = path_find(walk->offers->scenario->json, site.path);
    if (site.json) {
        ask(walk, &site);
    }
    json_decref(site.path);
}

static void walk_kind(const Walk *walk, const Kind *kind, Home home)
{
    Site tasks = {"", .path = json_pack("[s]", "tasks"), .kind = kind, home.service, home.pool};
    json_t *steps =
        json_object_get(path_find(walk->offers->scenario->json, tasks.path), kind->name);
    if (steps) {
        walk_steps(walk, &tasks, NULL, steps, json_string(kind->name));
    }
    json_decref(tasks.path);
    if (kind->objective) {
        char *title = memory_format("all of %s", kind->name);
        ask_at(walk, (Site){"request", NULL, json_pack("[ss]", "tasks", kind->name), title, kind,
                            home.service, home.pool});
        free(title);
    }
}

json_t *changes_of(Offers offers, Language language)
{
    const Scenario *scenario = offers.scenario;
    Walk walk = {&offers, language, memory_allocate(scenario->kind_count, sizeof(Home))};
    offers.list = json_array();
    find_homes(&walk, scenario->outside_uses, (Home){0});
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (walk.homes[i].is_reached) {
            walk_kind(&walk, scenario->kinds[i], walk.homes[i]);
        }
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *one = &scenario->resources[i];
        json_t *path = one->service ? json_pack("[ssss]", "services", one->service->name,
                                                "resources", one->name)
                                    : json_pack("[ss]", "resources", one->name);
        ask_at(&walk, (Site){one->type->name, NULL, path, one->name, NULL, one->service, one});
    }
    for (size_t i = 0; i < scenario->service_count; i++) {
        const ServiceSpec *one = &scenario->services[i];
        ask_at(&walk, (Site){"service", NULL, json_pack("[ss]", "services", one->name), one->name,
                             NULL, one});
    }
    ask_at(&walk, (Site){"top", NULL, json_array(), "the machine"});
    free(walk.homes);
    return offers.list;
}
