#include "core/keyed.h"

#include "core/placement.h"
#include "support/fatal.h"

#include <search.h>
#include <stdlib.h>

enum {
    FEWEST_TO_SWEEP = 64
};

typedef struct {
    int32_t key;
    Link link;
    char *name;
    Resource *resource;
} Copy;

struct Keyed {
    void *by_key; /* for tsearch */
    List all;
    int64_t kept; /* by the last sweep */
};

static int compare_keys(const void *a, const void *b)
{
    return ((const Copy *)a)->key - ((const Copy *)b)->key;
}

static void drop(Engine *engine, struct Keyed *copies, Copy *copy)
{
    resource_finish(engine, copy->resource);
    tdelete(copy, &copies->by_key, compare_keys);
    list_remove(&copies->all, &copy->link);
    free(copy->name);
    free(copy->resource);
    free(copy);
}

static void sweep(Engine *engine, struct Keyed *copies)
{
    LIST_EACH (link, &copies->all) {
        Resource *resource = OWNER(link, Copy, link)->resource;
        if (!resource->now.active && !resource->now.queued && !resource->waiters.first &&
            resource->spec->type->is_as_new(engine, resource)) {
            drop(engine, copies, OWNER(link, Copy, link));
        }
    }
    copies->kept = copies->all.length;
}

Resource *keyed_find(Engine *engine, Resource *whole, int32_t key)
{
    if (!whole->copies) {
        whole->copies = memory_allocate(1, sizeof *whole->copies);
    }
    struct Keyed *copies = whole->copies;
    Copy **found = tfind(&(Copy){key}, &copies->by_key, compare_keys);
    if (found) {
        return (*found)->resource;
    }
    if (copies->all.length >= 2 * copies->kept + FEWEST_TO_SWEEP) {
        sweep(engine, copies);
    }
    Copy *copy = memory_allocate(1, sizeof *copy);
    *copy = (Copy){key, .name = memory_format("%s#%d", whole->name, key),
                   .resource = memory_allocate(1, whole->spec->type->size)};
    if (!tsearch(copy, &copies->by_key, compare_keys)) {
        fatal("out of memory");
    }
    list_append(&copies->all, &copy->link);
    resource_init(engine, copy->resource, whole->spec, copy->name, whole->replica);
    return copy->resource;
}

void keyed_visit(Engine *engine, const Resource *whole, void (*visit)(Engine *, Resource *))
{
    for (Link *link = whole->copies ? whole->copies->all.first : NULL; link; link = link->next) {
        visit(engine, OWNER(link, Copy, link)->resource);
    }
}

void keyed_finish(Engine *engine, Resource *whole)
{
    while (whole->copies && whole->copies->all.first) {
        drop(engine, whole->copies, OWNER(whole->copies->all.first, Copy, link));
    }
    free(whole->copies);
    whole->copies = NULL;
}
