#include "core/placement.h"

#include "core/task.h"
#include "support/fatal.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Attachment attachment;
    Link link;
    Task *task;
} Resident;

void resource_init(Engine *engine, Resource *resource, const ResourceSpec *spec, const char *name,
                   Replica *replica)
{
    memset(resource, 0, spec->type->size);
    *resource = (Resource){spec, &engine->tally->resources[spec->index], name, replica};
    if (replica && spec->service->scales_on == spec) {
        resource->usage = &replica->usage;
    }
    if (spec->type->pool) {
        ((Pool *)resource)->type = spec->type->pool;
    }
    if (spec->type->init) {
        spec->type->init(engine, resource);
    }
}

void resource_finish(Engine *engine, Resource *resource)
{
    if (resource && resource->spec) {
        if (resource->spec->type->finish) {
            resource->spec->type->finish(engine, resource);
        }
        keyed_finish(engine, resource);
        resource->spec = NULL;
    }
}

static Service *create_service(Engine *engine, const ServiceSpec *spec)
{
    Service *service = arena_allocate(&engine->arena, 1, spec->type->size);
    *service = (Service){spec, &engine->tally->services[spec->index]};
    spec->type->init(engine, service);
    return service;
}

Replica *service_take_next_number(Engine *engine, Service *service)
{
    Replica *replica = arena_allocate(&engine->arena, 1, service->spec->type->replica_size);
    *replica = (Replica){service, (int64_t)service->replica_count};
    service->replicas = arena_reserve(&engine->arena, service->replicas, &service->replica_capacity,
                                      service->replica_count + 1, sizeof(Replica *));
    return service->replicas[service->replica_count++] = replica;
}

void placements_init(Engine *engine)
{
    const Scenario *scenario = engine->scenario;
    engine->resources =
        arena_allocate(&engine->arena, scenario->resource_count, sizeof(Resource *));
    for (const ResourceSpec *spec = scenario->resources;
         spec < scenario->resources + scenario->resource_count; spec++) {
        if (!spec->service) {
            engine->resources[spec->index] = arena_allocate(&engine->arena, 1, spec->type->size);
            resource_init(engine, engine->resources[spec->index], spec, spec->name, NULL);
        }
    }
    engine->services = arena_allocate(&engine->arena, scenario->service_count, sizeof(Service *));
    for (size_t i = 0; i < scenario->service_count; i++) {
        engine->services[i] = create_service(engine, &scenario->services[i]);
    }
}

void placements_finish(Engine *engine)
{
    for (size_t i = 0; i < engine->scenario->resource_count; i++) {
        resource_finish(engine, engine->resources[i]);
    }
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        for (size_t j = 0; j < engine->services[i]->replica_count; j++) {
            replica_reset(engine, engine->services[i]->replicas[j]);
        }
    }
}

Resource *replica_resource(Engine *engine, Replica *replica, const ResourceSpec *spec)
{
    INVARIANT(replica && replica->service->spec == spec->service);
    if (!replica->resources) {
        replica->resources =
            arena_allocate(&engine->arena, spec->service->resource_count, sizeof(Resource *));
    }
    Resource *resource = replica->resources[spec->slot];
    if (!resource) {
        resource = replica->resources[spec->slot] =
            arena_allocate(&engine->arena, 1, spec->type->size);
        resource->name =
            arena_keep(&engine->arena, memory_format("%s@%" PRId64, spec->name, replica->index));
    }
    if (!resource->spec) {
        resource_init(engine, resource, spec, resource->name, replica);
    }
    return resource;
}

void replica_reset(Engine *engine, Replica *replica)
{
    replica->resets++;
    for (size_t i = 0; replica->resources && i < replica->service->spec->resource_count; i++) {
        resource_finish(engine, replica->resources[i]);
    }
}

Placement placement_in_service(Engine *engine, const ServiceSpec *service, const ResourceSpec *pool,
                               uint64_t key, int32_t request_key)
{
    Placement placement = {.balanced_by = engine->services[service->index]};
    placement.replica = service->type->pick(engine, placement.balanced_by, key, request_key);
    placement.pool =
        placement.replica ? (Pool *)resource_seen_from(engine, placement.replica, pool) : NULL;
    return placement;
}

Task *placement_create_task(Engine *engine, const Kind *kind, Placement placement)
{
    Task *task = task_create(engine, kind, placement.pool);
    task->replica = placement.replica;
    task->has_no_replica = placement.balanced_by && !placement.replica;
    return task;
}

static void move_out(Engine *engine, Attachment *attachment)
{
    Resident *resident = (Resident *)attachment;
    const Task *task = resident->task;
    /* Once: at its outcome if it never started, so before anybody else hears of that. */
    if (task->started == task->ended) {
        list_remove(&task->replica->residents, &resident->link);
        task->replica->live_requests -= task->root->is_request;
        task->replica->service->spec->type->tasks_changed(engine, task->replica, -1);
    }
}

void placement_move_in(Engine *engine, Task *task, Placement placement)
{
    static const AttachmentType RESIDENT = {sizeof(Resident), .concluded = move_out,
                                            .ended = move_out};
    if (!placement.replica) {
        return;
    }
    Resident *resident = task_attach(engine, task, &RESIDENT);
    resident->task = task;
    list_append(&placement.replica->residents, &resident->link);
    placement.replica->live_requests += task->root->is_request;
    placement.replica->service->spec->type->tasks_changed(engine, placement.replica, 1);
    if (placement.balanced_by) {
        placement.balanced_by->spec->type->sent(engine, placement.balanced_by, task);
    }
}

void replica_list_tasks(Engine *engine, const Replica *replica)
{
    LIST_EACH (link, &replica->residents) {
        roster_add(&engine->roster, OWNER(link, Resident, link)->task);
    }
}
