#include "scenario/faults.h"

#include "scenario/reader.h"

#include <stdlib.h>

typedef struct {
    const Kind *kind;
    const ServiceSpec *service;
} Visit;

typedef struct {
    const Scenario *scenario;
    bool *seen; /* by kind and service */
    Visit *visits;
    size_t count;
} Walk;

static void visit(Walk *walk, const Kind *kind, const ServiceSpec *service)
{
    bool *seen = &walk->seen[kind->index * (walk->scenario->service_count + 1) +
                             (service ? service->index + 1 : 0)];
    if (!*seen) {
        *seen = true;
        walk->visits[walk->count++] = (Visit){kind, service};
    }
}

static bool load_is_met(const Scenario *scenario, const Injection *injection, const Kind *request)
{
    bool is_met = false;
    for (size_t i = 0; i < scenario->source_count; i++) {
        const SourceSpec *source = &scenario->sources[i];
        is_met |= source->kind == request && injection_scales(injection, source);
    }
    return is_met;
}

bool fault_is_met(const Scenario *scenario, const Injection *injection, const Kind *request,
                  bool *met_in)
{
    if (injection->effect == INJECT_BURST) {
        return injection->kind == request;
    }
    if (injection->effect == INJECT_LOAD) {
        return load_is_met(scenario, injection, request);
    }
    size_t places = scenario->kind_count * (scenario->service_count + 1);
    Walk walk = {scenario, memory_allocate(places, sizeof(bool)),
                 memory_allocate(places, sizeof(Visit))};
    for (size_t i = 0; i < scenario->source_count; i++) {
        if (scenario->sources[i].kind == request) {
            visit(&walk, request, scenario->sources[i].service);
        }
    }
    bool is_met = false;
    while (walk.count > 0) {
        Visit here = walk.visits[--walk.count];
        bool is_struck = injection->service ? here.service == injection->service
                                            : injection->effect == INJECT_CRASH;
        if (here.kind == injection->kind || (here.service && is_struck)) {
            is_met = true;
            if (met_in && here.service) {
                met_in[here.service->index] = true;
            }
        }
        for (const Use *use = here.kind->uses; use; use = use->next) {
            is_met |= use->resource && use->resource == injection->resource;
            if (use->kind) {
                bool moves = use->target.pool || use->target.service;
                visit(&walk, use->kind, moves ? use->target.service : here.service);
            }
        }
    }
    free(walk.seen);
    free(walk.visits);
    return is_met;
}

void faults_offer(json_t *faults, json_t *name, json_t *inject)
{
    json_array_append_new(faults, json_pack("{s:o, s:o}", "name", name, "inject", inject));
}

void faults_offer_everyday(json_t *faults, json_t *name, json_t *inject)
{
    json_array_append_new(
        faults, json_pack("{s:o, s:o, s:b}", "name", name, "inject", inject, "everyday", true));
}

static bool runs_on_replicas(const Scenario *scenario, const Kind *kind)
{
    bool *met_in = memory_allocate(scenario->service_count + 1, sizeof(bool));
    for (size_t i = 0; scenario->service_count && i < scenario->kind_count; i++) {
        if (scenario->kinds[i]->objective) {
            fault_is_met(scenario, &(Injection){INJECT_SLOW, .kind = kind}, scenario->kinds[i],
                         met_in);
        }
    }
    bool found = false;
    for (size_t i = 0; i < scenario->service_count; i++) {
        found |= met_in[i] && scenario->services[i].replicas > 1;
    }
    free(met_in);
    return found;
}

static void offer_on_one_replica(json_t *faults, const Scenario *scenario, const Kind *kind,
                                 const char *effect)
{
    if (runs_on_replicas(scenario, kind)) {
        faults_offer(
            faults, json_sprintf("%s %s on one replica", effect, kind->name),
            json_pack("{s:n, s:s, s:n, s:i}", "until", "task", kind->name, effect, "replica", 0));
    }
}

static void offer_for_kind(json_t *faults, const Scenario *scenario, const Kind *kind,
                           const char *effect)
{
    faults_offer(faults, json_sprintf("%s %s", effect, kind->name),
                 json_pack("{s:n, s:s, s:n}", "until", "task", kind->name, effect));
    offer_on_one_replica(faults, scenario, kind, effect);
}

static void offer_for_kinds(json_t *faults, const Scenario *scenario)
{
    bool *is_called = memory_allocate(scenario->kind_count, sizeof(bool));
    for (size_t i = 0; i < scenario->kind_count; i++) {
        for (const Use *use = scenario->kinds[i]->uses; use; use = use->next) {
            if (use->kind) {
                is_called[use->kind->index] = true;
            }
        }
    }
    json_t *tasks = json_object_get(scenario->json, "tasks");
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const char *name = scenario->kinds[i]->name;
        json_t *steps = json_object_get(tasks, name);
        if (steps) {
            faults_offer(faults, json_sprintf("stall one %s", name),
                         json_pack("{s:s, s:n, s:i}", "task", name, "delay", "count", 1));
        }
        if (scenario->kinds[i]->objective) {
            faults_offer(faults, json_sprintf("burst %s", name),
                         json_pack("{s:s, s:n}", "burst", name, "count"));
        }
        if (steps_take_time(steps)) {
            offer_for_kind(faults, scenario, scenario->kinds[i], "slow");
        }
        if (steps && is_called[i]) {
            offer_for_kind(faults, scenario, scenario->kinds[i], "fail");
            faults_offer(faults, json_sprintf("delay %s", name),
                         json_pack("{s:n, s:s, s:n}", "until", "task", name, "delay"));
        } else if (steps) {
            offer_on_one_replica(faults, scenario, scenario->kinds[i], "fail");
        }
    }
    free(is_called);
}

static void offer_load(json_t *faults, const Scenario *scenario)
{
    json_t *kinds = json_object();
    for (size_t i = 0; i < scenario->source_count; i++) {
        if (source_has_rate(&scenario->sources[i])) {
            json_object_set_new(kinds, scenario->sources[i].kind->name, json_null());
        }
    }
    if (json_object_size(kinds) == 0) {
        json_array_append_new(faults, json_pack("{s:s, s:s}", "name", "load", "why_not",
                                                "no source has a rate to multiply"));
    } else {
        faults_offer_everyday(faults, json_string("load"),
                              json_pack("{s:n, s:n}", "until", "load"));
    }
    const char *kind;
    json_t *unused;
    json_object_foreach (json_object_size(kinds) > 1 ? kinds : NULL, kind, unused) {
        faults_offer(faults, json_sprintf("load %s", kind),
                     json_pack("{s:n, s:s, s:n}", "until", "task", kind, "load"));
    }
    json_decref(kinds);
}

json_t *faults_of(const Scenario *scenario)
{
    json_t *faults = json_array();
    offer_for_kinds(faults, scenario);
    offer_load(faults, scenario);
    if (scenario->zones > 1 && scenario->service_count > 0) {
        faults_offer_everyday(faults, json_string("crash zone"),
                              json_pack("{s:n, s:s, s:i}", "until", "crash", "*", "zone", 0));
    }
    for (size_t i = 0; i < scenario->service_count; i++) {
        scenario->services[i].type->offer_faults(faults, &scenario->services[i]);
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        if (scenario->resources[i].type->offer_faults) {
            scenario->resources[i].type->offer_faults(faults, &scenario->resources[i]);
        }
    }
    return faults;
}
