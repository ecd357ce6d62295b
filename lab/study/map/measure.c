#include "study/map/map.h"

#include "clock/clock.h"
#include "evidence/summary.h"
#include "study/axis.h"
#include "study/figure.h"
#include "study/judge/experiment.h"
#include "study/runs.h"
#include "study/scenario_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CHECKS = 3,
    HALVINGS = 6,
};

/* A check runs at this share of the load that is to fill a part. */
static const double NEARLY = 0.9;
static const double CLOSE_ENOUGH = 0.07;
static const double HIGHEST_LOAD = 1000;
/* For a model whose only limits are for each key. */
static const double HIGHEST_LOAD_ON_KEYS = 20;

typedef struct {
    Run run;
    const Map *map;
    const Kind *only; /* whose sources alone send, or NULL */
    bool is_longer;
    double *busy;   /* by part */
    double *filled; /* likewise, but of the size that an autoscaler may grow it to */
    double bad_share;
    bool is_overloaded;
    size_t crowded; /* the part with copies that has the longest wait, or SIZE_MAX */
} LoadTrial;

static bool may_grow(const ServiceSpec *service)
{
    return service && service->most_replicas > service->replicas;
}

static bool balances_by_key(const Scenario *scenario, const ServiceSpec *service)
{
    json_t *keys = json_object_get(json_object_get(scenario->json, "services"), service->name);
    const char *balance = json_string_value(json_object_get(keys, "balance"));
    return service->most_replicas > 1 && balance && strcmp(balance, "by_key") == 0;
}

static char *copies_text(const ServiceSpec *service, const char *each)
{
    if (service && may_grow(service)) {
        return memory_format("up to %s x %s", text_count(service->most_replicas).text, each);
    }
    return service && service->replicas > 1
               ? memory_format("%s x %s", text_count(service->replicas).text, each)
               : memory_format("%s", each);
}

static void add_part(Map *map, Part part, const ServiceSpec *service, json_t *size)
{
    char *each = json_is_object(size) ? memory_format("a curve") : option_text(size);
    part.size = copies_text(service, each);
    part.service = service;
    part.has_copies = part.is_per_key || (service && balances_by_key(map->scenario, service));
    if (part.is_per_key) {
        text_append(&part.size, " a key");
    }
    free(each);
    map->parts[map->part_count++] = part;
}

static json_t *first_of(json_t *object, const char *const *keys)
{
    while (keys[1] && !json_object_get(object, *keys)) {
        keys++;
    }
    return json_object_get(object, *keys);
}

static void add_cores(Map *map, const ServiceSpec *service, json_t *cores)
{
    json_t *quota = json_object_get(cores, "quota");
    Part part = service ? (Part){service->name, memory_format("cores of %s", service->name),
                                 .path = memory_format("services.%s", service->name)}
                        : (Part){"cores", memory_format("cores"), .path = memory_format("cores")};
    add_part(map, part, service, quota ? quota : cores);
}

static void add_resource(Map *map, const ResourceSpec *resource, json_t *keys)
{
    const char *type = json_string_value(json_object_get(keys, "type"));
    json_t *size = first_of(
        keys, (const char *[]){"threads", "max", "parallelism", "permits", "rate", "core", NULL});
    bool is_a_limiter = strcmp(type, "rate_limiter") == 0;
    if (!size || isinf(value_size(size))) {
        return;
    }
    const char *unit = is_a_limiter                     ? "rate"
                       : strcmp(type, "semaphore") == 0 ? "permits"
                                                        : "threads";
    Part part = {
        resource->name,
        strcmp(unit, resource->name) == 0 ? memory_format("%s", unit)
                                          : memory_format("%s of %s", unit, resource->name),
        .path = memory_format("resources.%s", resource->name), .is_per_key = resource->is_per_key};
    if (is_a_limiter && !resource->is_per_key) {
        json_t *period = json_object_get(keys, "period");
        part.per_second = value_size(size) *
                          (json_is_string(period) ? 1e9 / value_size(period) : 1) *
                          (double)(resource->service ? resource->service->replicas : 1);
    }
    add_part(map, part, resource->service, size);
}

static void list_parts(Map *map)
{
    const Scenario *scenario = map->scenario;
    json_t *services = json_object_get(scenario->json, "services");
    map->parts =
        memory_allocate(scenario->resource_count + scenario->service_count + 1, sizeof(Part));
    if (cores_are_limited(&scenario->cores)) {
        add_cores(map, NULL, json_object_get(scenario->json, "cores"));
    }
    for (const ServiceSpec *service = scenario->services;
         service < scenario->services + scenario->service_count; service++) {
        if (cores_are_limited(&service->cores) && !service->shares_cores) {
            add_cores(map, service,
                      json_object_get(json_object_get(services, service->name), "cores"));
        }
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *resource = &scenario->resources[i];
        json_t *owner =
            resource->service ? json_object_get(services, resource->service->name) : scenario->json;
        add_resource(map, resource,
                     json_object_get(json_object_get(owner, "resources"), resource->name));
    }
}

static double share_of_its_most(const Part *part, json_t *summary)
{
    const ServiceSpec *service = part->service;
    if (!may_grow(service)) {
        return 1;
    }
    json_t *figures = json_object_get(json_object_get(summary, "services"), service->name);
    return figure_at(figures, "replica_ns") / figure_at(summary, "duration_ns") /
           (double)service->most_replicas;
}

/* Of the parts with copies, the one that turns most away, or else has the longest wait. */
static size_t most_crowded(const LoadTrial *trial, json_t *summary)
{
    size_t crowded = SIZE_MAX;
    double most = 0;
    for (size_t i = 0; i < trial->map->part_count; i++) {
        const Part *part = &trial->map->parts[i];
        json_t *figures = summary_find(summary, part->path);
        double lost =
            fmax(0, figure_at(figures, "rejected")) + fmax(0, figure_at(figures, "timed_out"));
        double weight = lost * (double)LARGEST + fmax(0, figure_at(figures, "oldest_queued_ns"));
        if (part->has_copies && weight > most) {
            most = weight;
            crowded = i;
        }
    }
    return crowded;
}

static void gauge(Run *run, const Batch *unused)
{
    (void)unused;
    LoadTrial *trial = (LoadTrial *)run;
    Experiment twin;
    experiment_init(&twin, &run->identity, trial->map->load_end_ns);
    experiment_make_twin(&twin);
    for (size_t i = 0; trial->only && i < twin.scenario.source_count; i++) {
        if (twin.sources[i].kind != trial->only) {
            experiment_take_out_source(&twin, i);
        }
    }
    if (trial->is_longer) {
        experiment_lengthen(&twin, TIMES_AS_LONG);
    }
    Observation seen = experiment_run(&twin);
    double seconds = (double)(seen.tally->load.last_ns - seen.tally->load.first_ns) / 1e9;
    trial->busy = memory_allocate(2 * trial->map->part_count, sizeof(double));
    trial->filled = trial->busy + trial->map->part_count;
    for (size_t i = 0; i < trial->map->part_count; i++) {
        const Part *part = &trial->map->parts[i];
        char *path =
            memory_format("%s.%s", part->path, part->per_second > 0 ? "passed" : "busy_share");
        double figure = figure_at(seen.summary, path);
        trial->busy[i] = part->per_second > 0 ? figure / seconds / part->per_second : figure;
        trial->busy[i] = isfinite(trial->busy[i]) ? fmin(1, trial->busy[i]) : NAN;
        trial->filled[i] = trial->busy[i] * share_of_its_most(part, seen.summary);
        free(path);
    }
    trial->bad_share = 1 - figure_at(seen.summary, "all_requests.good_share");
    trial->is_overloaded = figure_at(seen.summary, "backlog_growth") > 0;
    trial->crowded = most_crowded(trial, seen.summary);
    run->status = seen.tally->status;
    observation_finish(seen);
    experiment_finish(&twin);
}

/* The twin on each seed, and then each kind of request alone. */
static void measure_calm(Map *map)
{
    const Scenario *scenario = map->scenario;
    size_t seeds = (size_t)map->options->seeds;
    LoadTrial *all = memory_allocate(seeds + scenario->kind_count, sizeof *all);
    Run **runs = memory_allocate(seeds + scenario->kind_count, sizeof(Run *));
    size_t count = 0;
    for (size_t i = 0; i < seeds + scenario->kind_count; i++) {
        const Kind *only = i < seeds ? NULL : scenario->kinds[i - seeds];
        if (!only || only->objective) {
            all[count] = (LoadTrial){
                {{scenario, "", runs_seed(map->options, scenario, only ? 0 : i)}}, map, only};
            runs[count] = &all[count].run;
            count++;
        }
    }
    runs_each(runs, count, (Batch){map->options->jobs, .doing = "measuring: "}, gauge);
    for (size_t i = 0; i < map->part_count; i++) {
        Part *part = &map->parts[i];
        double sum = 0;
        double filled = 0;
        for (const LoadTrial *each = all; each < all + count; each++) {
            part->busy += each->only ? 0 : each->busy[i] / (double)seeds;
            filled += each->only ? 0 : each->filled[i] / (double)seeds;
            sum += each->only ? fmax(0, each->busy[i]) : 0;
            if (each->only && each->busy[i] > part->user_share) {
                part->user = each->only;
                part->user_share = each->busy[i];
            }
        }
        part->user_share /= sum;
        part->full_at = 1 / filled;
    }
    for (size_t i = 0; i < count; i++) {
        map->is_stopped |= i < seeds && all[i].run.status == STATUS_WATCHDOG;
        map->bad_share += i < seeds ? all[i].bad_share / (double)seeds : 0;
        free(all[i].busy);
    }
    map->run_count = count;
    free(runs);
    free(all);
}

static int compare_parts(const void *a, const void *b)
{
    const Part *first = a;
    const Part *second = b;
    if (isnan(first->full_at) != isnan(second->full_at)) {
        return isnan(first->full_at) ? 1 : -1;
    }
    if (first->full_at < second->full_at || first->full_at > second->full_at) {
        return first->full_at < second->full_at ? -1 : 1;
    }
    return strcmp(first->what, second->what);
}

/* NULL if no source has a rate to raise. */
static Scenario *with_load(const Scenario *scenario, double times)
{
    json_t *json = json_deep_copy(scenario->json);
    json_t *injections = json_array();
    json_array_extend(injections, json_object_get(json, "inject"));
    json_array_append_new(injections, json_pack("{s:f}", "load", round(1000 * times) / 1000));
    json_object_set_new(json, "inject", injections);
    Scenario *loaded = scenario_load(json, &(Problem){0});
    json_decref(json);
    if (loaded) {
        loaded->limits.events =
            smaller((int64_t)ceil(times) * loaded->limits.events, HIGHEST_LIMIT);
    }
    return loaded;
}

/* `busy` is NULL if that load cannot be run. */
static LoadTrial gauge_at(Map *map, double load, bool is_longer)
{
    Scenario *scenario = load >= 1 && load < HIGHEST_LOAD ? with_load(map->scenario, load) : NULL;
    LoadTrial trial = {.map = map, .is_longer = is_longer, .crowded = SIZE_MAX};
    if (scenario) {
        trial.run.identity = (RunIdentity){scenario, "", runs_seed(map->options, scenario, 0)};
        gauge(&trial.run, NULL);
        map->run_count++;
        scenario_destroy(scenario);
    }
    return trial;
}

static bool is_in_trouble(const Map *map, const LoadTrial *trial)
{
    return trial->is_overloaded || trial->run.status == STATUS_WATCHDOG ||
           trial->bad_share > map->bad_share + CLOSE_ENOUGH;
}

/* Finds where the trouble begins. If no part is nearly full on average there, one copy must be. */
static bool find_the_uneven(Map *map, double load, size_t crowded)
{
    double lower = 1;
    for (int i = 0; i <= HALVINGS && lower < load; i++) {
        double middle = i ? sqrt(lower * load) : 1;
        LoadTrial trial = gauge_at(map, middle, true);
        bool is_bad = is_in_trouble(map, &trial);
        *(is_bad ? &load : &lower) = middle;
        if (is_bad) {
            crowded = trial.crowded;
        }
        free(trial.busy);
    }
    if (crowded == SIZE_MAX || load > (NEARLY - CLOSE_ENOUGH) * map->parts->full_at) {
        return false;
    }
    map->parts[crowded].full_at = load;
    map->parts[crowded].is_uneven = true;
    return true;
}

/* Use need not follow the load: a cache hits more, a fleet grows. Returns whether it did. */
static bool check_the_first(Map *map)
{
    const Part *first = map->parts;
    bool has_keys = false;
    bool scales = false; /* so a run must be long enough for the fleet to settle */
    for (size_t i = 0; i < map->part_count; i++) {
        has_keys |= map->parts[i].is_per_key;
        scales |= may_grow(map->parts[i].service);
    }
    double load = NEARLY * first->full_at;
    if (has_keys && !(load < HIGHEST_LOAD)) {
        load = HIGHEST_LOAD_ON_KEYS;
    }
    LoadTrial trial = gauge_at(map, load, scales);
    bool follows = true;
    map->check.load = 0;
    if (trial.crowded != SIZE_MAX && is_in_trouble(map, &trial) &&
        find_the_uneven(map, load, trial.crowded)) {
        qsort(map->parts, map->part_count, sizeof(Part), compare_parts);
    } else if (trial.busy && trial.run.status != STATUS_WATCHDOG) {
        follows = !(fabs(trial.filled[0] - NEARLY) >= CLOSE_ENOUGH) || is_in_trouble(map, &trial);
        map->check.filled = trial.filled[0];
        map->check.load = load;
        map->check.busy = trial.busy[0];
        map->check.bad_share = trial.bad_share;
        map->check.is_overloaded = trial.is_overloaded;
        map->check.fullest_busy = 0;
        for (size_t i = 1; i < map->part_count; i++) {
            if (trial.busy[i] > map->check.fullest_busy) {
                map->check.fullest = &map->parts[i];
                map->check.fullest_busy = trial.busy[i];
            }
        }
    }
    free(trial.busy);
    return follows;
}

void map_measure(Map *map, const Options *options, const Scenario *scenario)
{
    *map = (Map){options, scenario};
    list_parts(map);
    /* Which faults pass depends on when the load ends. */
    Tally *tally = virtual_run(&(RunSettings){scenario, runs_seed(options, scenario, 0)});
    map->load_end_ns = tally_load_end_ns(tally);
    tally_destroy(tally);
    measure_calm(map);
    qsort(map->parts, map->part_count, sizeof(Part), compare_parts);
    for (int turn = 1;
         map->part_count && !map->is_stopped && !check_the_first(map) && turn < MOST_CHECKS;
         turn++) {
        map->parts->full_at = map->check.load / map->check.filled;
        qsort(map->parts, map->part_count, sizeof(Part), compare_parts);
    }
}

void map_finish(Map *map)
{
    for (Part *part = map->parts; part < map->parts + map->part_count; part++) {
        free(part->what);
        free(part->size);
        free(part->path);
    }
    free(map->parts);
}
