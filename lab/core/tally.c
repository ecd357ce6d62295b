#include "core/tally.h"

#include <stdlib.h>

const char *const OUTCOME_NAMES[] = {"completed", "failed",    "rejected",
                                     "discarded", "cancelled", "drained"};
const char *const STATUS_NAMES[] = {"quiescent", "stuck", "horizon", "watchdog"};

static size_t kind_tally_count(const Scenario *scenario)
{
    return (1 + scenario->window_count) * scenario->kind_count;
}

Tally *tally_create(const Scenario *scenario)
{
    Tally *tally = memory_allocate(1, sizeof *tally);
    Arena *arena = &tally->arena;
    size_t snapshot_cells = json_object_size(scenario->snapshot_names) * scenario->resource_count;
    tally->scenario = scenario;
    tally->load.first_ns = ENDLESS;
    tally->kinds = arena_allocate(arena, kind_tally_count(scenario), sizeof(KindTally));
    tally->timelines = arena_allocate(arena, scenario->kind_count, sizeof(Timeline));
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Objective *objective = scenario->kinds[i]->objective;
        tally->timelines[i].slot_ns = objective ? objective->slot_ns : 0;
    }
    tally->resources = arena_allocate(arena, scenario->resource_count, sizeof(ResourceTally));
    tally->retries =
        arena_allocate(arena, json_object_size(scenario->retry_names), sizeof(RetryTally));
    tally->sources = arena_allocate(arena, scenario->source_count, sizeof(SourceTally));
    tally->snapshots = arena_allocate(arena, snapshot_cells, sizeof(Occupancy));
    for (size_t i = 0; i < scenario->resource_count; i++) {
        tally->resources[i].own =
            arena_allocate(arena, 1, scenario->resources[i].type->figures_size + 1);
    }
    tally->services = arena_allocate(arena, scenario->service_count, sizeof(ServiceTally));
    for (size_t i = 0; i < scenario->service_count; i++) {
        census_init(&tally->services[i].census, scenario->services[i].replicas);
        tally_use_replica_number(&tally->services[i], (size_t)scenario->services[i].replicas - 1);
    }
    return tally;
}

void tally_use_replica_number(ServiceTally *service, size_t number)
{
    service->replicas = memory_reserve(service->replicas, &service->replica_capacity, number + 1,
                                       sizeof(ReplicaTally));
    while (service->replica_count <= number) {
        service->replicas[service->replica_count++] = (ReplicaTally){0};
    }
}

void tally_destroy(Tally *tally)
{
    for (size_t i = 0; i < kind_tally_count(tally->scenario); i++) {
        free(tally->kinds[i].latency.values);
        free(tally->kinds[i].requests.ok_responses.values);
        free(tally->kinds[i].requests.other_responses.values);
    }
    for (size_t i = 0; i < tally->scenario->kind_count; i++) {
        free(tally->timelines[i].slots);
        free(tally->timelines[i].open_over_time.points);
    }
    free(tally->backlog_over_time.points);
    for (size_t i = 0; i < tally->scenario->service_count; i++) {
        free(tally->services[i].replicas);
        free(tally->services[i].census.history);
    }
    for (size_t i = 0; i < tally->scenario->resource_count; i++) {
        free(tally->resources[i].wait.values);
    }
    arena_finish(&tally->arena);
    free(tally);
}

void figure_put_share(json_t *object, const char *key, Wide part, Wide whole)
{
    while (whole >> 96) { /* so that the product below fits */
        part >>= 1;
        whole >>= 1;
    }
    Wide billionths = whole ? (2 * part * BILLION + whole) / (2 * whole) : 0;
    json_object_set_new(object, key, whole ? json_real((double)billionths / 1e9) : json_null());
}
