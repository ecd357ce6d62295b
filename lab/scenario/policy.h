/* The tables with which a policy joins the language. Neither the reader nor the core names one. */
#pragma once

#include "scenario/model.h"

typedef struct Reader Reader;
typedef struct Advisor Advisor;
typedef struct Setting Setting;
typedef struct Offers Offers;
typedef struct Site Site;
typedef struct Engine Engine;
typedef struct Task Task;
typedef struct Frame Frame;
typedef struct Resource Resource;
typedef struct ResourceTally ResourceTally;
typedef struct Service Service;
typedef struct Replica Replica;
typedef struct PoolType PoolType;
typedef struct PayerType PayerType;

/* A place in the file. `json` is NULL where a key is absent. */
typedef struct {
    json_t *json;
    const char *path;
} Node;

/* A key of an object, for the reader and the JSON Schema alike. A list ends with a NULL name. */
typedef struct Key {
    const char *name;
    /* What it may be, with | between: a definition of the schema, a 'word, or null. */
    const char *shape;
    bool required;
    const struct Key *members; /* or an object with these keys */
} Key;

#define KEYS(...) ((const Key[]){__VA_ARGS__, {NULL}})
#define REQUIRED true
#define ABOUT_KEY                                                                                  \
    {                                                                                              \
        "about", "text"                                                                            \
    }
#define WAIT_KEYS                                                                                  \
    ABOUT_KEY,                                                                                     \
    {                                                                                              \
        "on_interrupt", "'stop|'ignore|null"                                                       \
    }

typedef enum {
    FLOW_DONE,  /* the step has ended, with the task's `error` if it failed */
    FLOW_ON,    /* the thread goes on, with whatever frame is now on top */
    FLOW_YIELD, /* the turn ends */
} Flow;

/* A step that only shorthand makes needs `run` alone. */
struct StepType {
    const char *about;
    const Key *keys; /* the first one names the step */
    /* `node` is the step and `head` the value of its first key. */
    void (*read)(Reader *reader, Node node, Node head, Step *step);
    /* Called when the step begins, after each wait, and when a list that it pushed has ended. */
    Flow (*run)(Engine *engine, Task *task, Frame *frame);
    /* Optional: gives its warnings, and returns its mean time when nothing has to queue. */
    double (*advise)(Advisor *advisor, const Step *step, const Setting *setting);
    /* Optional: the task's replica has crashed, with this step on top. It gives back what it has of
     * shared resources. The step may not have begun. */
    void (*abandon)(Engine *engine, Task *task, Frame *frame);
};

struct ResourceType {
    const char *name;
    const char *about;
    const Key *keys;
    const char *constraints; /* optional: more JSON Schema for the object */
    /* Returns its settings, which the reader's arena owns. */
    const void *(*read)(Reader *reader, Node node);

    /* A run's record, which begins with a Resource and starts zeroed. Both calls are optional. */
    size_t size;
    void (*init)(Engine *engine, Resource *resource);
    void (*finish)(Engine *engine, Resource *resource);
    /* Optional, for a shared one: takes back what the request took on the crashed task's replica.
     */
    void (*reclaim)(Engine *engine, Resource *resource, Task *task);
    /* Optional: whether its tasks may run on their submitter's thread. */
    bool (*borrows_threads)(const ResourceSpec *spec);
    bool can_be_flushed;    /* it then applies those injections itself */
    const PoolType *pool;   /* if tasks run on it */
    const PayerType *payer; /* if it pays for retries */

    /* With a key "per": whether the copy for one key cannot be told from a new one. */
    bool (*is_as_new)(const Engine *engine, Resource *resource);

    /* Optional: how many can be active at once, for `busy_share`; 0 if that is not fixed. */
    int64_t (*busy_size)(const ResourceSpec *spec);

    /* Optional: what an autoscaler holds its active and queued against. */
    int64_t (*scaling_size)(const ResourceSpec *spec);

    /* Optional: its own part of the tally, and how that enters the summary. */
    size_t figures_size;
    void (*put_figures)(json_t *object, const ResourceSpec *spec, const ResourceTally *tally);

    /* Optional: adds, with faults_offer, what can go wrong with it. */
    void (*offer_faults)(json_t *faults, const ResourceSpec *spec);

    /* Optional: the name of a fault that its figures hint at, or NULL. */
    const char *(*hinted_fault)(const ResourceSpec *spec, const ResourceTally *tally,
                                bool all_ended);

    /* Optional: how many of its permits were not given back. */
    int64_t (*leaked)(const ResourceSpec *spec, const ResourceTally *tally, bool all_ended);
    /* Optional, for warnings: how many it serves at once, what is unwise in its settings, and
     * what is unwise in forking `count` tasks onto it. `join` may be NULL. */
    double (*capacity)(const ResourceSpec *spec);
    void (*advise)(Advisor *advisor, const ResourceSpec *spec);
    /* In place of the check of `capacity`: what is unwise at that demand on one instance. */
    void (*advise_demand)(Advisor *advisor, const ResourceSpec *spec, double demand);
    void (*advise_fork)(Advisor *advisor, const Step *fork, const Step *join, double count,
                        const Setting *setting);
};

/* How a service's replicas are chosen and watched. Every call is required. */
struct ServiceType {
    const Key *keys;
    const void *(*read)(Reader *reader, Node node, ServiceSpec *service);
    void (*advise)(Advisor *advisor, const ServiceSpec *service);

    size_t size;         /* of a run's record, which begins with a Service and starts zeroed */
    size_t replica_size; /* likewise, with a Replica */
    void (*init)(Engine *engine, Service *service); /* makes the replicas of time 0 */
    /* Sets the timers of all services, once the sources have started. */
    void (*start)(Engine *engine);
    /* Returns the replica for a task with those keys, or NULL. `sent` follows its `submitted`. */
    Replica *(*pick)(Engine *engine, Service *service, uint64_t key, int32_t request_key);
    void (*sent)(Engine *engine, Service *service, Task *task);
    /* The replica has one live task more, or one less. */
    void (*tasks_changed)(Engine *engine, Replica *replica, int change);
    /* Whether a background timer could still move a task there. */
    bool (*could_move)(const Service *service);
    void (*offer_faults)(json_t *faults, const ServiceSpec *service);
};

enum {
    MOST_STEPS_OF_A_POLICY = 4
};

typedef struct {
    const ResourceType *resource; /* may be NULL */
    const StepType *steps[MOST_STEPS_OF_A_POLICY + 1];
    const ServiceType *service; /* one policy has it */

    /* Optional: offers what it could change or add there. It is asked of every site. */
    void (*offer_changes)(Offers *offers, const Site *site);
} Policy;

/* Ends with NULL. */
typedef const Policy *const *Language;
