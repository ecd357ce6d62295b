/* What the parts of the scenario reader share. Bad input leaves through reader_refuse. */
#pragma once

#include "scenario/scenario.h"

#include <setjmp.h>

struct Reader {
    jmp_buf escape;
    Language language;
    Problem *problem;
    Arena *arena;
    json_t *kept; /* JSON values to release when the reading ends, however it ends */
    Scenario *scenario;
    json_t *resource_names; /* each of these maps a name to its index */
    json_t *service_names;
    json_t *kind_names;
    json_t *group_names;
    json_t *forked_groups; /* these two map a group of the current kind to a place that names it */
    json_t *used_groups;
    size_t kind_capacity;
    Kind *kind; /* the one being read */
};

/* A list of words that ends with NULL. */
typedef const char *const *Words;
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Calls `read`. Returns false, with the problem filled in, if it refuses its input. */
bool reader_run(void (*read)(Reader *, void *context), void *context, Problem *problem);

_Noreturn void reader_refuse(Reader *reader, Node node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Refuses `name`, and suggests the nearest key of `known`. */
_Noreturn void reader_refuse_name(Reader *reader, Node node, const char *what, const char *name,
                                  json_t *known);

/* Releases `json` when the reading ends, and returns it. */
json_t *reader_keep(Reader *reader, json_t *json);

/* Returns an object, kept by the reader, that maps each word to its position. */
json_t *reader_word_set(Reader *reader, Words words);

Node node_key(Reader *reader, Node object, const char *key);
/* Likewise, but null counts as absent. */
Node node_option(Reader *reader, Node object, const char *key);
Node node_required(Reader *reader, Node object, const char *key);
Node node_item(Reader *reader, Node array, size_t index);

/* True unless the node is absent or null. */
bool node_given(Node node);

void read_object(Reader *reader, Node node);

/* Checks for an object whose keys are all among `known`. An `about` must be text. */
void read_keys(Reader *reader, Node node, Words known);

/* Likewise, from a table. */
void read_members(Reader *reader, Node node, const Key *keys);

/* Returns zeroed memory that lasts as long as the scenario. */
void *reader_allocate(Reader *reader, size_t size);

/* Returns the length of a list, and checks that it is `length` unless that is 0. */
size_t read_array(Reader *reader, Node node, size_t length);

/* Returns the keys of an object, which must be names, in byte order. Absent means none. */
Words read_sorted_names(Reader *reader, Node node);

const char *read_name(Reader *reader, Node node);
bool read_flag(Reader *reader, Node node, bool absent);

/* Returns which of `words` the node is: 0 if it is absent. */
int read_word(Reader *reader, Node node, Words words);

/* Returns the index of `name` in a map of names, adding it if it is new. */
size_t names_intern(json_t *names, const char *name);

int64_t read_plain(Reader *reader, Node node, Unit unit, int64_t absent);
int64_t read_between(Reader *reader, Node node, int64_t least, int64_t most, int64_t absent);
Value read_value(Reader *reader, Node node, Unit unit, int64_t absent);

/* A value, or a ramp. */
Value read_source_rate(Reader *reader, Node node);
Cores read_cores(Reader *reader, Node node);

/* A number above 0, or thousandths such as "250m"; in billionths. */
int64_t read_core_amount(Reader *reader, Node node, int64_t absent);

/* A number from 0 to 1, in billionths. */
int64_t read_share(Reader *reader, Node node, int64_t absent);

/* A plain value that is finite and above 0. */
int64_t read_positive(Reader *reader, Node node, Unit unit, int64_t absent);

/* ERROR_FAULT if the node is absent. */
Error read_cause(Reader *reader, Node node);

/* Reads an object's `errors`. */
Causes read_causes(Reader *reader, Node object, Causes absent);

/* Reads the top level's resources and those of the services. */
void read_resources(Reader *reader, Node top);

/* Returns the resource that the node names, which must be of that type. */
const ResourceSpec *read_resource_name(Reader *reader, Node node, const ResourceType *type);

/* Likewise, of any type that `fits`; `needed` says which those are. */
const ResourceSpec *read_resource_like(Reader *reader, Node node,
                                       bool (*fits)(const ResourceType *), const char *needed);
const ResourceSpec *read_pool_name(Reader *reader, Node node);

/* Likewise, where no task uses it. */
const ResourceSpec *find_resource_like(Reader *reader, Node node,
                                       bool (*fits)(const ResourceType *), const char *needed);

/* Where an object's `on` sends a task. Either may be NULL. */
typedef struct {
    const ResourceSpec *pool;
    const ServiceSpec *service;
} Target;

Target read_target(Reader *reader, Node object);

/* Reads the `on` of a step that forks that kind. */
void read_on(Reader *reader, Node object, const Kind *kind, Step *fork);

const ServiceSpec *read_service_name(Reader *reader, Node node);

/* The first comes before the resources, and the second after the kinds. */
void declare_services(Reader *reader, Node node);
void read_services(Reader *reader, Node node);

/* Each notes, for check_boundaries, what the kind being read does; or with none being read, what is
 * done from outside every service. `runs_its_tasks`: the resource's tasks may run on its thread. */
typedef struct Use {
    const struct Use *next;
    Node node; /* lasts only while the scenario is read */
    const ResourceSpec *resource;
    bool runs_its_tasks;
    const Kind *kind; /* that it submits, in place of a resource */
    Target target;
} Use;

void note_use(Reader *reader, Node node, const ResourceSpec *resource, bool runs_its_tasks);
void note_submit(Reader *reader, Node node, const Kind *kind, Target target);

/* Refuses a step that could reach a replica's resource from outside. */
void check_boundaries(Reader *reader);

void read_kinds(Reader *reader, Node node);

/* Each returns a kind of `tasks`: for a source, and for anything else that submits it. */
Kind *read_requested_kind(Reader *reader, Node node);
const Kind *read_kind_name(Reader *reader, Node node);

/* Returns any declared kind, that of a split's parts too. */
Kind *find_kind(Reader *reader, Node node, const char *name);

/* Returns the kind that a split's parts go by, declaring it if it is new. */
const Kind *declare_kind(Reader *reader, const char *name);

/* Returns the group that an `as` declares (`forked`), or that a join or cancel refers to. */
size_t read_group(Reader *reader, Node node, bool forked);

/* Returns a group that no scenario can name. It must be empty again when its step ends. */
size_t reader_private_group(Reader *reader);

const Step *read_steps(Reader *reader, Node node);
/* It leaves room for `more` sources, which injections may add. */
void read_sources(Reader *reader, Node node, size_t more);

/* These two come after the sources. */
void read_objectives(Reader *reader, Node node);
void read_injections(Reader *reader, Node node);
extern const Key OBJECTIVE_KEYS[], INJECTION_KEYS[];

/* Adds a step that shorthand stands for, in the same place as `origin`. */
Step *derive_step(Reader *reader, const Step *origin, const StepType *type);

/* Whether steps, as written, have a sleep or compute of their own. */
bool steps_take_time(json_t *steps);

/* The name of the step that some JSON of a valid scenario is, or NULL. */
const char *step_name(Language language, json_t *json);
