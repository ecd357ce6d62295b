#include "core/accounts.h"

#include "core/cores.h"
#include "core/timeline.h"
#include "support/fatal.h"

static KindTally *next_window_tally(const Scenario *scenario, const Task *task, size_t *row)
{
    for (; *row - 1 <= scenario->window_count; ++*row) {
        const Window *window = &scenario->windows[*row - 2];
        int64_t at = task->root->submitted_ns;
        if (window->from_ns <= at && at < window->to_ns) {
            return task->tally + (*row - 1) * scenario->kind_count;
        }
    }
    return NULL;
}

/* Steps through the tallies that count a task: the run's, then those of its windows. */
static inline KindTally *next_tally(const Engine *engine, const Task *task, size_t *row)
{
    if ((*row)++ == 0) {
        return task->tally;
    }
    return engine->scenario->window_count ? next_window_tally(engine->scenario, task, row) : NULL;
}

void account_submitted(Engine *engine, const Task *task)
{
    engine->live_tasks++;
    if (task->is_request) {
        engine->tally->load =
            (LoadSpan){smaller(engine->tally->load.first_ns, engine->now_ns), engine->now_ns};
        timeline_offer(&engine->tally->timelines[task->kind->index], engine->now_ns);
        series_note(&engine->tally->backlog_over_time, engine->now_ns, engine->tally->backlog);
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->submitted++;
        tally->requests.offered += task->is_request;
    }
}

void account_started(Engine *engine, Task *task)
{
    INVARIANT(!task->started && task->outcome == OUTCOME_NONE);
    task->started = true;
    task->started_ns = engine->now_ns;
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->started++;
    }
}

static void tell_answer(const Engine *engine, const Task *task)
{
    if (engine->settings.answered) {
        engine->settings.answered(engine->settings.answered_context, task->kind, task->submitted_ns,
                                  engine->now_ns - task->submitted_ns,
                                  task->outcome == OUTCOME_COMPLETED);
    }
}

/* Counts a request that has its outcome, or is unanswered at the end. */
static void account_response(Engine *engine, const Task *task)
{
    int64_t response_ns = engine->now_ns - task->submitted_ns;
    bool ok = task->outcome == OUTCOME_COMPLETED;
    bool good = ok && response_ns <= task->kind->objective->within_ns;
    Timeline *timeline = &engine->tally->timelines[task->kind->index];
    timeline_add(timeline, task->submitted_ns, good, task->is_paced && !good ? engine->now_ns : 0);
    tell_answer(engine, task);
    if (good && timeline->throughput.good++ == 0) {
        timeline->throughput.first_good_ns = engine->now_ns;
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        RequestTally *requests = &tally->requests;
        requests->ok += ok;
        requests->good += good;
        requests->unanswered += task->outcome == OUTCOME_NONE;
        requests->causes[task->cause]++;
        if (!ok || !task->kind->is_only_requested) {
            samples_add(ok ? &requests->ok_responses : &requests->other_responses, response_ns);
        }
    }
}

void account_unfinished(Engine *engine, const Task *task, bool is_pending)
{
    INVARIANT(engine->is_over && task->is_request && task->outcome == OUTCOME_NONE);
    if (!is_pending) {
        account_response(engine, task);
        return;
    }
    tell_answer(engine, task);
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->requests.pending++;
    }
}

void account_outcome(Engine *engine, Task *task)
{
    if (task->outcome == OUTCOME_CANCELLED) {
        task->cancelled_ns = engine->now_ns;
    }
    if (task->is_request) {
        account_response(engine, task);
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->outcomes[task->outcome]++;
        if (task->outcome == OUTCOME_COMPLETED) {
            samples_add(&tally->latency, engine->now_ns - task->submitted_ns);
        } else if (task->outcome == OUTCOME_FAILED) {
            tally->errors[task->failure.error]++;
        }
    }
}

void account_exited(Engine *engine, Task *task)
{
    INVARIANT(task->started && task->outcome != OUTCOME_NONE);
    task->exited = true;
    task->since_ns = engine->now_ns;
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->exited++;
    }
}

void account_waste(Engine *engine, const Task *task)
{
    int64_t from_ns = larger(task->started_ns, smaller(task->cancelled_ns, task->left_ns));
    int64_t until_ns = task->exited ? task->since_ns : engine->now_ns;
    if (!task->started || from_ns >= until_ns) {
        return;
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->wasted_ns = add_saturating(tally->wasted_ns, until_ns - from_ns);
    }
}

static void meter_usage(const Engine *engine, const Resource *resource, int64_t change)
{
    if (resource->usage) {
        meter_add(resource->usage, engine->now_ns, change);
    }
}

void account_queued(Engine *engine, Task *task, Resource *resource)
{
    ResourceTally *tally = resource->tally;
    INVARIANT(!task->queued_in);
    task->queued_in = resource;
    task->since_ns = engine->now_ns;
    engine->tally->backlog++;
    tally->now.queued++;
    meter_usage(engine, resource, 1);
    tally->peak.queued = larger(tally->peak.queued, ++resource->now.queued);
}

void account_time_queued(Engine *engine, const Task *task)
{
    ResourceTally *tally = task->queued_in->tally;
    tally->oldest_queued_ns = larger(tally->oldest_queued_ns, engine->now_ns - task->since_ns);
}

void account_dequeued(Engine *engine, Task *task)
{
    Resource *resource = task->queued_in;
    INVARIANT(resource && resource->now.queued > 0);
    account_time_queued(engine, task);
    task->queued_in = NULL;
    resource->now.queued--;
    meter_usage(engine, resource, -1);
    resource->tally->now.queued--;
    engine->tally->backlog--;
    INVARIANT(engine->tally->backlog >= 0);
}

static void count_replica(const Engine *engine, const Replica *replica, int64_t sign)
{
    Census *census = &replica->service->tally->census;
    int64_t now_ns = engine->now_ns;
    census->now.starting += sign * (replica->state == REPLICA_STARTING);
    census->now.serving += sign * replica_is_serving(replica);
    census->now.draining += sign * (replica->state == REPLICA_DRAINING);
    meter_add(&census->existing, now_ns, sign * (replica->state != REPLICA_GONE));
    if (replica->state == REPLICA_READY) {
        load_meter_add(&census->ready, engine->tally->load, now_ns, sign);
    }
}

void account_replica(Engine *engine, Replica *replica, ReplicaState state, bool unready)
{
    ServiceTally *tally = replica->service->tally;
    tally_use_replica_number(tally, (size_t)replica->index);
    census_reach(&tally->census, engine->now_ns);
    cores_catch_up(engine, replica);
    count_replica(engine, replica, -1);
    replica->state = state;
    replica->unready = unready;
    count_replica(engine, replica, 1);
}

void account_active(const Engine *engine, Resource *resource, int64_t change)
{
    ResourceTally *tally = resource->tally;
    resource->now.active += change;
    INVARIANT(resource->now.active >= 0);
    tally->now.active += change;
    load_meter_add(&tally->busy, engine->tally->load, engine->now_ns, change);
    meter_usage(engine, resource, change);
    tally->peak.active = larger(tally->peak.active, resource->now.active);
}

void account_served(Engine *engine, Task *task, Resource *resource)
{
    samples_add(&resource->tally->wait, task->queued_in ? engine->now_ns - task->since_ns : 0);
    if (task->queued_in) {
        account_dequeued(engine, task);
    }
}
