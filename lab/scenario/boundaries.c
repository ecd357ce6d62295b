/* Where each kind of task can come to run, and whether all that it names is there. */
#include "scenario/reader.h"

typedef struct {
    const Kind *kind;
    const ServiceSpec *service;
} Visit;

typedef struct {
    bool *seen; /* by kind and service */
    Visit *visits;
    size_t count;
} Search;

static void note(Reader *reader, Use use)
{
    const Use **first = reader->kind ? &reader->kind->uses : &reader->scenario->outside_uses;
    Use *copy = reader_allocate(reader, sizeof use);
    *copy = use;
    copy->next = *first;
    *first = copy;
}

void note_use(Reader *reader, Node node, const ResourceSpec *resource, bool runs_its_tasks)
{
    note(reader, (Use){.node = node, .resource = resource, .runs_its_tasks = runs_its_tasks});
}

void note_submit(Reader *reader, Node node, const Kind *kind, Target target)
{
    note(reader, (Use){.kind = kind, .target = target});
    const ResourceSpec *pool = target.pool;
    if (pool && pool->type->borrows_threads && pool->type->borrows_threads(pool)) {
        note_use(reader, node, pool, true);
    }
}

static void check_use(Reader *reader, const Use *use, const ServiceSpec *here)
{
    const ResourceSpec *resource = use->resource;
    if (use->runs_its_tasks && resource->service != here) {
        reader_refuse(
            reader, use->node,
            "a task of \"%s\" could run on its caller's thread, across the boundary of service \"%s\"; caller_runs and quiesce work only within one service",
            resource->name, (here ? here : resource->service)->name);
    }
    if (resource->service && resource->service != here) {
        reader_refuse(
            reader, use->node,
            "\"%s\" belongs to each replica of \"%s\", but this step can run %s%s; send the task there with \"on\", or make the resource shared",
            resource->name, resource->service->name, here ? "in service " : "outside every service",
            here ? here->name : "");
    }
}

static void follow(Reader *reader, Search *search, const Use *use, const ServiceSpec *here)
{
    for (; use; use = use->next) {
        if (!use->kind) {
            check_use(reader, use, here);
            continue;
        }
        const ServiceSpec *there =
            use->target.pool || use->target.service ? use->target.service : here;
        bool *seen = &search->seen[use->kind->index * (reader->scenario->service_count + 1) +
                                   (there ? there->index + 1 : 0)];
        if (!*seen) {
            *seen = true;
            search->visits[search->count++] = (Visit){use->kind, there};
        }
    }
}

void check_boundaries(Reader *reader)
{
    const Scenario *scenario = reader->scenario;
    if (scenario->service_count == 0) {
        return;
    }
    size_t places = scenario->kind_count * (scenario->service_count + 1);
    Search search = {arena_allocate(reader->arena, places, sizeof(bool)),
                     arena_allocate(reader->arena, places, sizeof(Visit))};
    follow(reader, &search, reader->scenario->outside_uses, NULL);
    while (search.count > 0) {
        Visit visit = search.visits[--search.count];
        follow(reader, &search, visit.kind->uses, visit.service);
    }
}
