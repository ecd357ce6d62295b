/* Warnings about settings that are legal but known to do harm. They come from one walk over the
 * steps that each source can reach, with means in place of draws. Each policy brings its own. */
#pragma once

#include "scenario/policy.h"

struct Advisor {
    const Scenario *scenario;
    json_t *warnings;            /* used as an ordered set */
    double *demand;              /* by resource: how many workers or permits the load needs */
    double *cpu_demand;          /* by service: how many cores */
    bool *loaded;                /* by resource: whether the load's tasks take it */
    int64_t *replicas;           /* by kind: of the largest service that it runs in, or 0 */
    bool *reached;               /* by kind */
    bool *walking;               /* by kind, so that recursion is walked once */
    double load_seconds;         /* how long the load lasts */
    double longest_timeout_ns;   /* of the steps walked since somebody reset it */
    double longest_tail_ns;      /* likewise: the most that one step adds to a task's mean at p99 */
    const ResourceSpec *emptied; /* a cache that the walk takes to be cold, or NULL */
    struct Strain *worst;        /* if it is given, demand is noted there and not warned of */
    char stretch[100];           /* the part of the load that is being walked, in words */
    int fuel;                    /* steps left to walk */
};

/* A step around the one in hand, in the same task. */
typedef struct Enclosing {
    const Step *step;
    const struct Enclosing *outer;
} Enclosing;

/* What surrounds a list of steps. */
struct Setting {
    const ResourceSpec *pool;
    const ServiceSpec *service;
    double threads;    /* how many tasks can be here at once */
    double per_second; /* how often it runs; 0 if that depends on the service */
    double surge;      /* what peaks of load and further attempts may multiply that by */
    const Enclosing *enclosing;
    const Step *retry, *timed_join, *deadline;
    const Step *eager_retry; /* one that retries `open` with no backoff */
    const Step *canceller;   /* what may interrupt the task because nobody wants it any more */
    double attempts;
    double chance; /* that it runs in the task whose p99 is wanted */
    int depth;
};

void advice_warn(Advisor *advisor, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A quantity as a number, with ENDLESS as infinity. */
double advice_amount(int64_t quantity);

/* A phased value counts as its first phase: the others are usually faults and spikes. */
double advice_mean(const Value *value);
double advice_capacity(const ResourceSpec *resource);

/* When the sources of that kind, or with NULL of any, have ended. */
double advice_load_ends_ns(const Scenario *scenario, const Kind *kind);

/* How many instances share the load of a service, which may be NULL. */
double advice_replicas(const ServiceSpec *service);

/* The mean of a sleep or a compute. It notes the tail too. */
double advice_work(Advisor *advisor, const Value *value, const Setting *setting);

/* What the load needs of one resource or processor, and what there is. */
typedef struct Strain {
    const char *path, *unit;
    double demand, supply;
} Strain;

static inline bool strain_is_excessive(Strain strain)
{
    return strain.demand > strain.supply * 1.0001;
}

/* The highest demand for its supply, with `emptied` cold unless it is NULL. It warns of nothing. */
Strain advice_worst_strain(Advisor *advisor, const ResourceSpec *emptied);

/* Each returns the mean time that it takes when nothing has to queue: `times` rounds of steps that
 * lie inside `step`; and a task of that kind. */
double advice_walk(Advisor *advisor, const Step *step, const Step *steps, Setting setting,
                   double times);
double advice_walk_task(Advisor *advisor, const Kind *kind, Setting setting);

/* The advice of a step that only runs its body. */
double advice_body(Advisor *advisor, const Step *step, const Setting *setting);

/* Notes that the resource, which may be NULL, is taken for `ns` each time that the steps run. */
void advice_demand(Advisor *advisor, const ResourceSpec *resource, const Setting *setting,
                   double ns);

/* Warns if the step's timeout is above that of a join that waits for it. */
void advice_check_timeout(Advisor *advisor, const Step *step, const Setting *setting);

/* Warns of injections that can change nothing. It follows the walk. */
void advice_check_injections(Advisor *advisor);

/* Warns of expectations and values that do not mean what they seem to. */
void advice_check_text(Advisor *advisor);
