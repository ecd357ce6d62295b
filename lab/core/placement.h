/* Where a task runs: on which replica, if any, and with which resources. */
#pragma once

#include "core/keyed.h"
#include "core/pool.h"

typedef struct {
    Pool *pool;
    Replica *replica;
    Service *balanced_by; /* with no replica, it had none to pick */
} Placement;

/* Makes the shared resources and the services; and at the end finishes every resource. */
void placements_init(Engine *engine);
void placements_finish(Engine *engine);

void resource_init(Engine *engine, Resource *resource, const ResourceSpec *spec, const char *name,
                   Replica *replica);

/* One that has been finished has no spec. Ended tasks may still point at it. */
void resource_finish(Engine *engine, Resource *resource);

/* Makes the record of the lowest number that has never been used. It is gone. */
Replica *service_take_next_number(Engine *engine, Service *service);

/* How long computing of `ns` takes if it begins now on the replica, which may be NULL. */
static inline int64_t replica_warm_up(const Engine *engine, const Replica *replica, int64_t ns)
{
    if (!replica || engine->now_ns >= replica->warm_from_ns) {
        return ns;
    }
    const ServiceSpec *spec = replica->service->spec;
    Wide ready_ns = (Wide)(spec->warmup_ns - (replica->warm_from_ns - engine->now_ns));
    Wide gained = (Wide)(spec->warmup_slow - BILLION) * ready_ns / (Wide)spec->warmup_ns;
    return scale_by(ns, spec->warmup_slow - (int64_t)gained);
}

static inline int64_t replica_cost(const Replica *replica, int64_t ns)
{
    return replica && replica->service->spec->cost != BILLION
               ? scale_by(ns, replica->service->spec->cost)
               : ns;
}

Resource *replica_resource(Engine *engine, Replica *replica, const ResourceSpec *spec);

/* Finishes the replica's resources. Each is made anew when it is next used. */
void replica_reset(Engine *engine, Replica *replica);

/* The record of a resource as a task on that replica sees it, or NULL for none. */
static inline Resource *resource_seen_from(Engine *engine, Replica *replica,
                                           const ResourceSpec *spec)
{
    if (!spec || !spec->service) {
        return spec ? engine->resources[spec->index] : NULL;
    }
    return replica_resource(engine, replica, spec);
}

/* Likewise as that task sees it, which may be the copy for its key. */
static inline Resource *resource_of(Engine *engine, const Task *task, const ResourceSpec *spec)
{
    Resource *whole = resource_seen_from(engine, task->replica, spec);
    return whole && spec->is_per_key ? keyed_find(engine, whole, task->root->request_key) : whole;
}

/* The resource that the task's current step names, or NULL. */
static inline Resource *step_resource(Engine *engine, const Task *task)
{
    return resource_of(engine, task, task->frame->step->resource);
}

/* Where the service's balancer sends a task with those keys. `pool` may be NULL. */
Placement placement_in_service(Engine *engine, const ServiceSpec *service, const ResourceSpec *pool,
                               uint64_t key, int32_t request_key);

/* Makes a task there, as task_create does. Once it has been logged and has its root, it moves in.
 */
Task *placement_create_task(Engine *engine, const Kind *kind, Placement placement);
void placement_move_in(Engine *engine, Task *task, Placement placement);

/* Adds the replica's live tasks to the engine's roster. */
void replica_list_tasks(Engine *engine, const Replica *replica);
