#include "evidence/summary.h"

#include "core/statistics.h"
#include "core/timeline.h"
#include "evidence/backlog.h"
#include "evidence/outages.h"

#include <stdlib.h>
#include <string.h>

static json_t *add_object(json_t *parent, const char *key)
{
    json_t *object = json_object();
    json_object_set_new(parent, key, object);
    return object;
}

static json_t *put_statistics(json_t *parent, const char *key, const Statistics *statistics)
{
    if (statistics->count == 0) {
        json_object_set_new(parent, key, json_null());
        return NULL;
    }
    json_t *object = add_object(parent, key);
    figure_put(object, "mean", statistics->mean);
    figure_put(object, "p50", statistics->p50);
    figure_put(object, "p95", statistics->p95);
    figure_put(object, "p99", statistics->p99);
    figure_put(object, "max", statistics->max);
    return object;
}

static void put_kind(json_t *object, const KindTally *tally, const Statistics *latency)
{
    figure_put(object, "submitted", tally->submitted);
    figure_put(object, "started", tally->started);
    figure_put(object, "exited", tally->exited);
    int64_t unfinished = tally->submitted;
    for (int outcome = 0; outcome < OUTCOME_NONE; outcome++) {
        figure_put(object, OUTCOME_NAMES[outcome], tally->outcomes[outcome]);
        unfinished -= tally->outcomes[outcome];
    }
    figure_put(object, "unfinished", unfinished);
    figure_put(object, "wasted_ns", tally->wasted_ns);
    json_t *errors = add_object(object, "errors");
    for (Error error = 0; error < ERROR_COUNT; error++) {
        if (error != ERROR_NONE) {
            figure_put(errors, ERROR_NAMES[error], tally->errors[error]);
        }
    }
    put_statistics(object, "latency_ns", latency);
}

static Statistics response_statistics(const Kind *kind, KindTally *tally, const Statistics *latency)
{
    const Samples *others = &tally->requests.other_responses;
    Samples *all = kind->is_only_requested ? &tally->latency : &tally->requests.ok_responses;
    if (kind->is_only_requested && others->count + others->zeros == 0) {
        return *latency;
    }
    for (size_t i = 0; i < others->count; i++) {
        samples_add(all, others->values[i]);
    }
    all->zeros += others->zeros;
    return statistics_of(all);
}

static void put_counts(json_t *object, const RequestTally *tally)
{
    int64_t counted = tally->offered - tally->pending;
    figure_put(object, "offered", tally->offered);
    figure_put(object, "ok", tally->ok);
    figure_put(object, "good", tally->good);

    figure_put(object, "pending", tally->pending);
    figure_put_share(object, "error_rate", (Wide)(counted - tally->ok), (Wide)counted);
    figure_put_share(object, "good_share", (Wide)tally->good, (Wide)counted);
}

static void put_request(json_t *object, const RequestTally *tally, Statistics responses)
{
    put_counts(object, tally);
    figure_put(object, "unanswered", tally->unanswered);
    json_t *causes = add_object(object, "causes");
    for (Error cause = 0; cause < ERROR_COUNT; cause++) {
        if (error_is_cause(cause)) {
            figure_put(causes, ERROR_NAMES[cause], tally->causes[cause]);
        }
    }
    json_t *times = put_statistics(object, "response_ns", &responses);
    if (times) {
        figure_put(times, "p999", responses.p999);
    }
}

static json_t *list_slots(const Timeline *timeline)
{
    Timeline thinned = timeline_thinned(timeline);
    json_t *offered = json_array();
    json_t *good = json_array();
    size_t next = 0;
    for (int64_t i = 0, length = timeline_length(&thinned); i < length; i++) {
        bool is_used = next < thinned.count && thinned.slots[next].from_ns == i * thinned.slot_ns;
        Slot slot = is_used ? thinned.slots[next++] : (Slot){0};
        json_array_append_new(offered, json_integer(slot.offered));
        json_array_append_new(good, json_integer(slot.good));
    }
    free(thinned.slots);
    return json_pack("{s:I, s:o, s:o}", "ns", (json_int_t)thinned.slot_ns, "offered", offered,
                     "good", good);
}

static void put_timeline(json_t *object, const Tally *tally, const Kind *kind)
{
    const Timeline *timeline = &tally->timelines[kind->index];
    Outages outages = outages_of(tally, kind);
    Recovery longest = {0};
    for (size_t i = 0; i < outages.count; i++) {
        longest = recovery_longer(
            longest, outage_recovery(tally->scenario, tally_load_end_ns(tally), &outages, i));
    }
    free(outages.list);
    figure_put(object, "down_ns", outages.down_ns);
    recovery_put(object, longest, outages.is_open);
    figure_put(object, "down_at_end_ns", outages.down_at_end_ns);
    figure_put(object, "pending_growth", timeline_pending_growth(timeline));
    json_object_set_new(object, "slots", list_slots(timeline));
}

/* Row 0 is the whole run, and the others are its windows. */
static void put_tasks(json_t *parent, Tally *tally, size_t row)
{
    const Scenario *scenario = tally->scenario;
    json_t *requests = add_object(parent, "requests");
    json_t *of_all = add_object(parent, "all_requests");
    json_t *tasks = add_object(parent, "tasks");
    RequestTally all = {0};
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        KindTally *counts = &tally->kinds[row * scenario->kind_count + i];
        Statistics latency = statistics_of(&counts->latency);
        put_kind(add_object(tasks, kind->name), counts, &latency);
        if (kind->objective) {
            const RequestTally *own = &counts->requests;
            all = (RequestTally){all.offered + own->offered, all.ok + own->ok, all.good + own->good,
                                 .pending = all.pending + own->pending};
            json_t *request = add_object(requests, kind->name);
            put_request(request, &counts->requests, response_statistics(kind, counts, &latency));
            if (row == 0) {
                put_timeline(request, tally, kind);
            }
        }
    }
    put_counts(of_all, &all);
}

/* Of a service's ready replicas, or with NULL of the one top level. */
static Wide time_under_load_ns(const Tally *tally, const ServiceSpec *service)
{
    return service ? load_meter_read(tally->services[service->index].census.ready, tally->load)
                   : (Wide)larger(0, tally->load.last_ns - tally->load.first_ns);
}

static void put_busy_share(json_t *object, Wide busy, Wide time_ns, int64_t size)
{
    for (; time_ns >> 64; time_ns >>= 1) { /* so that the product fits */
        busy >>= 1;
    }
    Wide whole = time_ns * (Wide)size;
    figure_put_share(object, "busy_share", busy < whole ? busy : whole, whole);
}

static void put_resource(json_t *object, const ResourceSpec *spec, const Tally *run)
{
    ResourceTally *tally = &run->resources[spec->index];
    figure_put(object, "peak_active", tally->peak.active);
    figure_put(object, "peak_queued", tally->peak.queued);
    figure_put(object, "oldest_queued_ns", tally->oldest_queued_ns);
    figure_put(object, "rejected", tally->rejected);
    Statistics waits = statistics_of(&tally->wait);
    put_statistics(object, "wait_ns", &waits);
    if (spec->type->busy_size) {
        int64_t size = spec->type->busy_size(spec);
        put_busy_share(object, load_meter_read(tally->busy, run->load),
                       time_under_load_ns(run, spec->service), size > BILLION ? 0 : size);
    }
    if (spec->type->put_figures) {
        spec->type->put_figures(object, spec, tally);
    }
}

static void put_retries(json_t *retries, const Tally *tally)
{
    const char *name;
    json_t *index;
    json_object_foreach (tally->scenario->retry_names, name, index) {
        const RetryTally *retry = &tally->retries[json_integer_value(index)];
        json_t *object = add_object(retries, name);
        figure_put(object, "requests", retry->requests);
        figure_put(object, "attempts", retry->attempts);
        figure_put(object, "succeeded", retry->succeeded);
        figure_put(object, "failed", retry->failed);
        figure_put(object, "denied", retry->denied);
        figure_put(object, "backoff_ns", retry->backoff_ns);
    }
}

static void put_census(json_t *object, Census *census, int64_t end_ns)
{
    census_reach(census, ENDLESS);
    Wide replica_ns = meter_read(&census->existing, end_ns);
    figure_put(object, "replica_ns",
               replica_ns < (Wide)INT64_MAX ? (int64_t)replica_ns : INT64_MAX);
    figure_put(object, "peak_replicas", census->peak);
    figure_put(object, "least_ready", census->least_serving);
    json_t *history = json_array();
    for (const CensusEntry *entry = census->history; entry < census->history + census->length;
         entry++) {
        json_array_append_new(
            history, json_pack("[I, I, I, I]", (json_int_t)entry->ns, (json_int_t)entry->starting,
                               (json_int_t)entry->serving, (json_int_t)entry->draining));
    }
    json_object_set_new(object, "history", history);
}

static void put_services(json_t *services, Tally *tally, const RunIdentity *identity)
{
    for (size_t i = 0; i < tally->scenario->service_count; i++) {
        const ServiceSpec *spec = &tally->scenario->services[i];
        ServiceTally *service = &tally->services[i];
        json_t *replicas = json_array();
        for (const ReplicaTally *one = service->replicas;
             one < service->replicas + service->replica_count; one++) {
            json_array_append_new(replicas,
                                  json_pack("{s:I, s:I}", "offered", (json_int_t)one->offered, "ok",
                                            (json_int_t)one->ok));
        }
        json_t *object = add_object(services, spec->name);
        figure_put(object, "ejections", service->ejections);
        figure_put(object, "crashes", service->crashes);
        figure_put(object, "unready", service->unready);
        figure_put(object, "old_replicas", service->old_replicas);
        put_census(object, &service->census, tally->duration_ns);
        if (cores_are_limited(&spec->cores)) {
            put_busy_share(object, service->busy, time_under_load_ns(tally, spec),
                           identity->real_clock ? 0 : spec->cores.size);
        }
        json_object_set_new(object, "replicas", replicas);
    }
}

static void put_cores(json_t *summary, const Tally *tally, const RunIdentity *identity)
{
    const Scenario *scenario = tally->scenario;
    Wide bill = 0;
    for (size_t i = 0; i < scenario->service_count; i++) {
        Wide replica_ns = meter_read(&tally->services[i].census.existing, tally->duration_ns);
        bill += (replica_ns < (Wide)INT64_MAX ? replica_ns : (Wide)INT64_MAX) *
                (Wide)scenario->services[i].billed / BILLION;
    }
    figure_put(summary, "core_ns", bill < (Wide)INT64_MAX ? (int64_t)bill : INT64_MAX);
    if (cores_are_limited(&scenario->cores)) {
        put_busy_share(add_object(summary, "cores"), tally->busy, time_under_load_ns(tally, NULL),
                       identity->real_clock ? 0 : scenario->cores.size);
    }
}

static json_t *list_sources(const Tally *tally)
{
    json_t *sources = json_array();
    for (size_t i = 0; i < tally->scenario->source_count; i++) {
        json_t *object = json_object();
        figure_put(object, "offered", tally->sources[i].offered);
        figure_put(object, "span_ns", tally->sources[i].last_ns - tally->sources[i].first_ns);
        json_array_append_new(sources, object);
    }
    return sources;
}

/* With `row` NULL, the occupancy at the end. */
static void put_snapshot(json_t *snapshot, const Tally *tally, const Occupancy *row)
{
    for (size_t i = 0; i < tally->scenario->resource_count; i++) {
        const Occupancy *occupancy = row ? &row[i] : &tally->resources[i].now;
        json_t *object = add_object(snapshot, tally->scenario->resources[i].name);
        figure_put(object, "active", occupancy->active);
        figure_put(object, "queued", occupancy->queued);
    }
}

static void put_snapshots(json_t *snapshots, const Tally *tally)
{
    const char *name;
    json_t *index;
    json_object_foreach (tally->scenario->snapshot_names, name, index) {
        size_t first = (size_t)json_integer_value(index) * tally->scenario->resource_count;
        put_snapshot(add_object(snapshots, name), tally, &tally->snapshots[first]);
    }
    put_snapshot(add_object(snapshots, "end"), tally, NULL);
}

json_t *summary_create(const RunIdentity *identity, Tally *tally)
{
    const Scenario *scenario = tally->scenario;
    json_t *summary =
        json_pack("{s:i, s:s, s:s, s:I, s:s, s:s}", "format", FORMAT, "run", identity->run, "case",
                  identity->case_name, "seed", (json_int_t)identity->seed, "clock",
                  identity->real_clock ? "real" : "virtual", "status", STATUS_NAMES[tally->status]);
    figure_put(summary, "duration_ns", tally->duration_ns);
    figure_put(summary, "events", tally->events);
    figure_put(summary, "backlog_growth", backlog_growth(tally).overload.rise);
    put_tasks(summary, tally, 0);
    json_t *resources = add_object(summary, "resources");
    for (size_t i = 0; i < scenario->resource_count; i++) {
        const ResourceSpec *spec = &scenario->resources[i];
        put_resource(add_object(resources, spec->name), spec, tally);
    }
    put_retries(add_object(summary, "retries"), tally);
    put_services(add_object(summary, "services"), tally, identity);
    put_cores(summary, tally, identity);
    json_object_set_new(summary, "sources", list_sources(tally));
    json_t *windows = add_object(summary, "windows");
    for (size_t i = 0; i < scenario->window_count; i++) {
        put_tasks(add_object(windows, scenario->windows[i].name), tally, i + 1);
    }
    put_snapshots(add_object(summary, "snapshots"), tally);
    return summary;
}

json_t *summary_outline(const Scenario *scenario)
{
    Tally *tally = tally_create(scenario);
    for (size_t i = 0; i < (1 + scenario->window_count) * scenario->kind_count; i++) {
        samples_add(&tally->kinds[i].latency, 0);
        samples_add(&tally->kinds[i].requests.ok_responses, 0);
        tally->kinds[i].requests.offered = 1;
    }
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (scenario->kinds[i]->objective) {
            timeline_offer(&tally->timelines[i], 0);
            timeline_add(&tally->timelines[i], 0, true, 0);
        }
    }
    for (size_t i = 0; i < scenario->resource_count; i++) {
        samples_add(&tally->resources[i].wait, 0);
        tally->resources[i].is_outline = true;
    }
    for (size_t i = 0; i < scenario->service_count; i++) {
        tally_use_replica_number(&tally->services[i],
                                 (size_t)scenario->services[i].most_replicas - 1);
    }
    tally->duration_ns = 1;
    tally->load = (LoadSpan){0, 1};
    json_t *outline = summary_create(&(RunIdentity){.case_name = ""}, tally);
    tally_destroy(tally);
    return outline;
}

json_t *summary_find(json_t *summary, const char *path)
{
    while (summary && *path) {
        size_t length = strcspn(path, ".");
        summary = json_is_array(summary) ? json_array_get(summary, strtoul(path, NULL, 10))
                                         : json_object_getn(summary, path, length);
        path += length + (path[length] == '.');
    }
    return summary;
}
