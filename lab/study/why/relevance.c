/* Which changes to try first: those near where the harmed requests lost their time. */
#include "study/why/why.h"

#include "scenario/reader.h"
#include "study/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const Scenario *scenario;
    json_t *faulty, *calm; /* summaries; the second may be NULL */
    json_t *weights;       /* by "tasks.KIND", "resources.NAME" and "services.NAME" */
} Relevance;

static double rise(const Relevance *relevance, const char *group, const char *name,
                   const char *figure)
{
    double now =
        figure_at(json_object_get(json_object_get(relevance->faulty, group), name), figure);
    double usual =
        figure_at(json_object_get(json_object_get(relevance->calm, group), name), figure);
    return fmax(0, fmax(0, now) - fmax(0, usual));
}

static double weight_at(const Relevance *relevance, const char *group, const char *name)
{
    return json_number_value(
        json_object_get(json_object_get(relevance->weights, group), name ? name : ""));
}

static void raise_weight(Relevance *relevance, const char *group, const char *name, double weight)
{
    json_object_set_new(json_object_get(relevance->weights, group), name,
                        json_real(fmax(weight, weight_at(relevance, group, name))));
}

/* In tasks: those that did not complete, and the share of the others' time that is extra. */
static double suffering_of(const Relevance *relevance, const Kind *kind)
{
    json_t *tasks = json_object_get(json_object_get(relevance->faulty, "tasks"), kind->name);
    double extra = rise(relevance, "tasks", kind->name, "latency_ns.mean") /
                   fmax(1, figure_at(tasks, "latency_ns.mean"));
    double completed = figure_at(tasks, "completed");
    return figure_at(tasks, "submitted") - completed + extra * extra * completed;
}

static void weigh_uses(Relevance *relevance, const Use *use, double user)
{
    for (; use; use = use->next) {
        double weight = use->kind ? weight_at(relevance, "tasks", use->kind->name) : user;
        const ResourceSpec *resource = use->kind ? use->target.pool : use->resource;
        if (resource) {
            bool holds_up = rise(relevance, "resources", resource->name, "wait_ns.mean") > 0 ||
                            rise(relevance, "resources", resource->name, "rejected") > 0;
            raise_weight(relevance, "resources", resource->name, holds_up ? weight : weight / 10);
        }
        if (use->target.service) {
            raise_weight(relevance, "services", use->target.service->name, weight);
        }
    }
}

static double relevance_of(const Relevance *relevance, json_t *path)
{
    const char *group = json_string_value(json_array_get(path, 0));
    const char *name = json_string_value(json_array_get(path, 1));
    const char *member = json_string_value(json_array_get(path, 2));
    if (!group) {
        return INFINITY;
    }
    if (member && strcmp(member, "resources") == 0) {
        return weight_at(relevance, "resources", json_string_value(json_array_get(path, 3)));
    }
    const char *callee =
        json_string_value(json_object_get(path_find(relevance->scenario->json, path), "call"));
    return fmin(weight_at(relevance, group, name),
                callee ? weight_at(relevance, "tasks", callee) : INFINITY);
}

void why_weigh(const Harm *harm, Change *const *changes, size_t count)
{
    const Scenario *scenario = harm->scenario;
    Relevance relevance = {scenario, harm->faulty.readings[harm->worst_seed]->run.summary,
                           harm->trigger_count ? harm->calm.readings[harm->worst_seed]->run.summary
                                               : NULL,
                           json_pack("{s:{}, s:{}, s:{}}", "tasks", "resources", "services")};
    for (size_t i = 0; i < scenario->kind_count; i++) {
        raise_weight(&relevance, "tasks", scenario->kinds[i]->name,
                     suffering_of(&relevance, scenario->kinds[i]));
    }
    weigh_uses(&relevance, scenario->outside_uses, 0);
    for (size_t i = 0; i < scenario->kind_count; i++) {
        weigh_uses(&relevance, scenario->kinds[i]->uses,
                   weight_at(&relevance, "tasks", scenario->kinds[i]->name));
    }
    for (size_t i = 0; i < count; i++) {
        changes[i]->relevance =
            fmax(changes[i]->relevance,
                 relevance_of(&relevance, json_object_get(changes[i]->offer, "near")));
    }
    json_decref(relevance.weights);
}
