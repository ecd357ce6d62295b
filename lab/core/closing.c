#include "core/closing.h"

#include "core/accounts.h"
#include "core/cores.h"
#include "core/family.h"
#include "core/statistics.h"
#include "core/thread.h"

#include <stdlib.h>

enum {
    TIMES_THE_P99 = 10,
    TIMES_AS_MANY_AS_CAME_BACK = 10,
};

/* For one kind: the age from which a request with no outcome is unanswered. */
typedef struct {
    int64_t unanswered_from_ns;
    int64_t overdue_from_ns, overdue; /* it takes many that are overdue to lower that age */
} AgeLimit;

typedef struct {
    Engine *engine;
    AgeLimit *age_limit; /* by kind */
} Closing;

static Samples *ok_responses(const Engine *engine, const Kind *kind)
{
    KindTally *tally = &engine->tally->kinds[kind->index];
    return kind->is_only_requested ? &tally->latency : &tally->requests.ok_responses;
}

static AgeLimit age_limit_for(const Engine *engine, const Kind *kind)
{
    AgeLimit age_limit = {.overdue_from_ns = ENDLESS};
    if (engine->tally->status != STATUS_HORIZON ||
        engine->tally->timelines[kind->index].open == 0) {
        return age_limit;
    }
    age_limit.unanswered_from_ns = kind->objective->within_ns;
    if (age_limit.unanswered_from_ns == ENDLESS) {
        Statistics completed = statistics_of(ok_responses(engine, kind));
        age_limit.unanswered_from_ns = completed.max;
        age_limit.overdue_from_ns = clamp_wide((Wide)completed.p99 * TIMES_THE_P99) + 1;
    }
    return age_limit;
}

static bool is_open_request(const Task *task)
{
    return task->is_request && task->outcome == OUTCOME_NONE;
}

static void count_overdue(void *record, void *context)
{
    const Task *task = record;
    const Closing *closing = context;
    AgeLimit *age_limit = &closing->age_limit[task->kind->index];
    if (is_open_request(task) &&
        closing->engine->now_ns - task->submitted_ns >= age_limit->overdue_from_ns) {
        age_limit->overdue++;
    }
}

/* A service whose slow requests do come back is not dead: it has a heavy tail. */
static void give_up_on_overdue(const Engine *engine, const Kind *kind, AgeLimit *age_limit)
{
    if (100 * age_limit->overdue <= engine->tally->kinds[kind->index].requests.offered) {
        return;
    }
    const Samples *completed = ok_responses(engine, kind);
    int64_t came_back = 0;
    for (size_t i = 0; i < completed->count; i++) {
        came_back += completed->values[i] >= age_limit->overdue_from_ns;
    }
    if (age_limit->overdue > TIMES_AS_MANY_AS_CAME_BACK * came_back) {
        age_limit->unanswered_from_ns =
            smaller(age_limit->unanswered_from_ns, age_limit->overdue_from_ns);
    }
}

static void close_wait(void *record, void *context)
{
    const Thread *thread = record;
    Engine *engine = context;
    if (thread->wait) {
        wait_count(engine, thread);
    }
    if (thread->wait && thread->wait->is_work) {
        engine->tally->longest_working_ns =
            larger(engine->tally->longest_working_ns, engine->now_ns - thread->wait_began_ns);
    }
}

static void close_task(void *record, void *context)
{
    Task *task = record;
    const Closing *closing = context;
    Engine *engine = closing->engine;
    if (task->queued_in) {
        account_time_queued(engine, task);
    }
    if (task->parent) {
        family_settle_waste(task);
    }
    account_waste(engine, task);
    if (is_open_request(task)) {
        int64_t unanswered_from_ns = closing->age_limit[task->kind->index].unanswered_from_ns;
        account_unfinished(engine, task, engine->now_ns - task->submitted_ns < unanswered_from_ns);
    }
}

void close_accounts(Engine *engine)
{
    const Scenario *scenario = engine->scenario;
    Closing closing = {engine, memory_allocate(scenario->kind_count, sizeof(AgeLimit))};
    for (size_t i = 0; i < scenario->kind_count; i++) {
        closing.age_limit[i] = age_limit_for(engine, scenario->kinds[i]);
    }
    slab_visit(&engine->tasks, count_overdue, &closing);
    for (size_t i = 0; i < scenario->kind_count; i++) {
        give_up_on_overdue(engine, scenario->kinds[i], &closing.age_limit[i]);
    }
    slab_visit(&engine->threads, close_wait, engine);
    slab_visit(&engine->tasks, close_task, &closing);
    free(closing.age_limit);
    cores_close(engine);
}

typedef struct {
    Driver *driver;
    int64_t since_ns;
    bool has_dropped_tasks, found;
} WaitSearch;

static void note_queued_task(void *record, void *context)
{
    const Task *task = record;
    WaitSearch *search = context;
    search->found |= task->queued_in && !task->thread && task->since_ns <= search->since_ns;
    search->found |= task->blocked && task->submitted_ns <= search->since_ns;
}

/* A join is held up by some other wait, unless its child was dropped without an answer. */
static void note_waiting_thread(void *record, void *context)
{
    const Thread *thread = record;
    WaitSearch *search = context;
    if (!thread->task || !thread->wait || thread->wait_began_ns > search->since_ns) {
        return;
    }
    bool is_join = thread->wait->child_answered || thread->wait->child_ended;
    search->found |=
        (!is_join || search->has_dropped_tasks) && !search->driver->is_due(search->driver, thread);
}

bool any_task_waits_since(Engine *engine, int64_t ns)
{
    WaitSearch search = {engine->driver, ns};
    for (size_t i = 0; i < engine->scenario->kind_count; i++) {
        const int64_t *outcomes = engine->tally->kinds[i].outcomes;
        search.has_dropped_tasks |= outcomes[OUTCOME_DISCARDED] + outcomes[OUTCOME_DRAINED] > 0;
    }
    slab_visit(&engine->tasks, note_queued_task, &search);
    slab_visit(&engine->threads, note_waiting_thread, &search);
    return search.found;
}
