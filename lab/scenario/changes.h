/* The changes that a model allows. Each policy offers its own, as edits of the scenario's JSON.
 *
 * A change is {"sort", "gist", "words", "place", "near", "edits": [{"path", "from", "to"}]}. A path
 * is a list of keys and indices. An edit with "wraps" puts what is there into the `do` of its "to".
 * Changes with one gist and place are sizes of one idea, and come mildest first. One that is made
 * of several also has their words as "parts". */
#pragma once

#include "scenario/scenario.h"

typedef enum {
    CHANGE_SETTING,
    CHANGE_CAPACITY,
} ChangeSort;

/* A step, a resource, a service, a whole kind of request, or the top level. */
struct Site {
    const char *is; /* the step's name, the resource's type, "service", "request" or "top" */
    json_t *json, *path;
    const char *title;
    const Kind *kind;             /* whose steps it is among, or NULL */
    const ServiceSpec *service;   /* that it is, or runs in; or NULL */
    const ResourceSpec *resource; /* that it is; or the pool whose thread waits for it; or NULL */
    const Site *outer;            /* the step around it, or NULL */
};

struct Offers {
    const Scenario *scenario;
    json_t *calm;        /* the summary of a run that is as well as any */
    int64_t patience_ns; /* how long the harmed requests may take */
    json_t *list;
};

/* Returns a new list of all the changes. */
json_t *changes_of(Offers offers, Language language);

/* "tasks.a[0].timeout", for the caller to free. */
char *path_text(json_t *path);
json_t *path_find(json_t *json, json_t *path);

bool site_is(const Site *site, const char *what);
bool site_is_inside(const Site *site, const char *step);

/* A `key` may have dots. These give a plain value in its unit, ENDLESS too; `absent` if there is
 * none; and -1 if it is drawn. */
int64_t site_amount(const Site *site, const char *key, Unit unit, int64_t absent);
json_t *site_get(const Site *site, const char *key);
bool site_says(const Site *site, const char *key, const char *word);

/* Offers to give a key that value, which it takes over. Returns the change, or NULL if it is so. */
json_t *offer_value(Offers *offers, const Site *site, ChangeSort sort, const char *gist,
                    const char *key, json_t *to);

/* Adds an edit to a change, which may be NULL. */
void change_also(json_t *change, const Site *site, const char *key, json_t *to);

/* Adds a resource beside the site, and returns its name. */
json_t *change_add_resource(const Offers *offers, json_t *change, const Site *site,
                            const char *suffix, json_t *resource);

/* Offers to put the site into the `do` of a step. It takes over both values. */
json_t *offer_guard(Offers *offers, const Site *site, const char *gist, json_t *step,
                    json_t *words);

/* Factors, which end with 0. */
#define FACTORS(...) ((const double[]){__VA_ARGS__, 0})
#define MORE FACTORS(1.5, 2, 3, 5)
#define LESS FACTORS(0.75, 0.5, 0.25, 0.1)
#define LONGER FACTORS(2, 4, 10, 30)
#define SHORTER FACTORS(0.5, 0.2, 0.1, 0.03)

/* An amount in round figures, as a scenario writes it. A count is at least 1. */
json_t *amount_json(Unit unit, double amount);

/* Offers `base` times each factor, unless `base` is 0, drawn or ENDLESS. */
void offer_sizes(Offers *offers, const Site *site, ChangeSort sort, const char *gist,
                 const char *key, Unit unit, int64_t base, const double *factors);

/* Offers a longer and a shorter time, or where there is none one that the requests can afford. */
void offer_time_limit(Offers *offers, const Site *site, const char *key, int64_t absent);
