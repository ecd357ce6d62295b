/* How many cores the tasks that compute get. All amounts are in billionths of a core. */
#pragma once

#include "support/quantity.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int64_t tasks, amount;
} CurvePoint;

/* A fixed number is a curve of one point, at one task. A zeroed one is unlimited. */
typedef struct {
    const CurvePoint *points;
    size_t point_count;
    int64_t size;      /* the highest amount */
    int64_t period_ns; /* above 0 for a quota, whose one point is its size */
} Cores;

static inline bool cores_are_limited(const Cores *cores)
{
    return cores->point_count > 0;
}

int64_t cores_on_curve(const Cores *cores, int64_t tasks);

/* No task gets more than one. */
static inline int64_t cores_in_use(const Cores *cores, int64_t tasks)
{
    int64_t most = cores->point_count > 1 || (cores->point_count && cores->points->tasks > 1)
                       ? cores_on_curve(cores, tasks)
                       : cores->size;
    return cores_are_limited(cores) ? smaller(most, tasks * BILLION) : tasks * BILLION;
}

/* What has been used of a quota in the period of `at_ns`. A zeroed one is whole. */
typedef struct {
    int64_t used_ns, at_ns;
} Quota;

/* Lets so many tasks compute until then, and returns the work that each of them does. */
int64_t quota_spend(Quota *quota, const Cores *cores, int64_t tasks, int64_t until_ns);

/* When each of them will have done that much more. */
Wide quota_done_ns(const Quota *quota, const Cores *cores, int64_t tasks, int64_t work_ns);
