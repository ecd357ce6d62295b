/* What fills first: how busy each part is with no passing fault, and at what load it is full. */
#pragma once

#include "study/options.h"

typedef struct {
    const char *name;  /* of a resource or a service, or "cores" */
    char *what, *size; /* in words */
    char *path;        /* of its figures in a summary */
    double per_second; /* that a rate limiter lets pass; or 0 */
    double busy, full_at;
    const ServiceSpec *service; /* or NULL */
    bool is_per_key;
    bool has_copies;  /* that are chosen by key, so that one may fill before the others */
    bool is_uneven;   /* one does, and `full_at` is that one's */
    const Kind *user; /* the kind of request that uses it most, or NULL */
    double user_share;
} Part;

typedef struct {
    const Options *options;
    const Scenario *scenario;
    Part *parts; /* the first to fill first */
    size_t part_count, run_count;
    bool is_stopped; /* by a limit */
    double bad_share;
    int64_t load_end_ns;
    /* A run just below the load that fills the first part; `load` is 0 if there was none. */
    struct {
        double load, busy, filled, bad_share;
        bool is_overloaded;
        const Part *fullest;
        double fullest_busy;
    } check;
} Map;

void map_measure(Map *map, const Options *options, const Scenario *scenario);
void map_finish(Map *map);

json_t *map_answer_lines(const Map *map);
json_t *map_table(const Map *map, bool is_whole);
json_t *map_rows(const Map *map);

/* What the oracle's views draw the picture from. */
json_t *map_picture(const Map *map);
