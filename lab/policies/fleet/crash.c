/* A replica going down, and coming back. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_CRASHED = {NAME("crashed")};
static const EventType EVENT_RESTARTED = {NAME("restarted")};

typedef struct Crash {
    Timer timer;
    const Injection *injection;
    const struct Crash *next;
} Crash;

static bool strikes(const Injection *injection, const Replica *replica)
{
    return injection->service == replica->service->spec &&
           (injection->replica == ENDLESS || injection->replica == replica->index);
}

/* Takes a task out of every wait and queue, so that nothing is granted to it any more. */
static void freeze_task(Engine *engine, Task *task)
{
    Thread *thread = task->thread;
    if (thread && thread->task == task) {
        thread_halt(engine, thread);
    }
    if (task->frame) {
        task->frame->was_queued = task->queued_in != NULL;
    }
    if (task->queued_in) {
        if (task->queued_in == pool_resource(task->pool)) {
            task->references--; /* its entry's; the roster's keeps it */
        }
        account_dequeued(engine, task);
    }
    if (task->family && task->family->joining) {
        family_end_join(engine, task, true, false);
    }
}

/* Workers go with their pool, and any other thread with the task at its bottom. */
static void take_thread(Engine *engine, Task *task)
{
    if (task->started && task->thread && !task->below && task->thread->role != ROLE_WORKER) {
        thread_destroy(engine, task->thread);
    }
    task->thread = NULL;
    task->on_worker = false;
}

static void clear_pool(Engine *engine, Pool *pool)
{
    LIST_EACH (link, &pool->queue) {
        if (entry_at(link)->ended) {
            account_dequeued(engine, entry_at(link));
            task_release(engine, entry_at(link));
        }
    }
    LIST_EACH (link, &pool->workers) {
        Worker *worker = OWNER(link, Worker, link);
        thread_stop(engine, worker->thread);
        engine_give(engine, worker, pool->type->worker_size);
    }
}

static void clear_resources(Engine *engine, Replica *replica)
{
    for (size_t i = 0; replica->resources && i < replica->service->spec->resource_count; i++) {
        Resource *resource = replica->resources[i];
        if (resource && resource->spec) {
            if (resource->spec->type->pool) {
                clear_pool(engine, (Pool *)resource);
            }
            INVARIANT(resource->now.queued == 0);
            account_active(resource, -resource->now.active);
        }
    }
    replica_reset(engine, replica);
}

static void give_back_shared(Engine *engine, Task *task)
{
    for (Frame *frame; (frame = task->frame); slab_give(&engine->frames, frame)) {
        if (frame->step->type->abandon) {
            frame->step->type->abandon(engine, task, frame);
        }
        task->frame = frame->up;
    }
    for (size_t i = 0; i < engine->scenario->resource_count; i++) {
        Resource *shared = engine->resources[i];
        if (shared && shared->spec->type->reclaim) {
            shared->spec->type->reclaim(engine, shared, task);
        }
    }
}

static void end_task(Engine *engine, Task *task)
{
    give_back_shared(engine, task);
    task_fail(task, ERROR_CRASHED);
    if (task->started) {
        task_exit(engine, task);
        return;
    }
    task_conclude(engine, task, OUTCOME_FAILED, NULL);
    if (task->blocked) {
        task->blocked = false;
        engine->tally->backlog--;
        pool_release_submitter(engine, task, WAKE_GRANTED);
    }
}

void crash_hold(Engine *engine, Member *member)
{
    Replica *replica = member->replica;
    if (replica->holds++ > 0) {
        return;
    }
    engine_log(engine, (Event){&EVENT_CRASHED, .replica = replica});
    replica->service->tally->crashes++;
    replica->crashes++;
    for (size_t i = 0; i < engine->scenario->service_count; i++) {
        clearances_end((Fleet *)engine->services[i]);
    }
    member->failed_probes = 0;
    probe_forget(engine, member);
    Roster *roster = &engine->roster;
    replica_list_tasks(engine, replica);
    for (size_t i = 0; i < roster->count; i++) {
        freeze_task(engine, roster->tasks[i]);
    }
    for (size_t i = 0; i < roster->count; i++) {
        take_thread(engine, roster->tasks[i]);
    }
    clear_resources(engine, replica);
    roster_call(engine, roster, end_task);
    INVARIANT(!replica->residents.first);
}

void crash_let_go(Engine *engine, Member *member)
{
    INVARIANT(member->replica->holds > 0);
    if (--member->replica->holds == 0) {
        engine_log(engine, (Event){&EVENT_RESTARTED, .replica = member->replica});
        member->replica->up_since_ns = engine->now_ns;
    }
}

static void act_on_replicas(Engine *engine, const Injection *injection,
                            void (*act)(Engine *, Member *))
{
    Fleet *fleet = (Fleet *)engine->services[injection->service->index];
    engine_log(engine, (Event){&EVENT_TIMER, .step = &injection->place});
    for (Member *member = fleet->members; member < fleet->members + injection->service->replicas;
         member++) {
        if (strikes(injection, member->replica)) {
            act(engine, member);
        }
    }
}

static void end_crash(Engine *engine, Timer *timer)
{
    act_on_replicas(engine, OWNER(timer, Crash, timer)->injection, crash_let_go);
}

static void begin_crash(Engine *engine, Timer *timer)
{
    const Injection *injection = OWNER(timer, Crash, timer)->injection;
    act_on_replicas(engine, injection, crash_hold);
    timer->fire = end_crash;
    timer_set(engine, timer, injection->until_ns);
}

void crashes_start(Engine *engine)
{
    for (size_t i = 0; i < engine->scenario->injection_count; i++) {
        const Injection *injection = &engine->scenario->injections[i];
        if (injection->effect == INJECT_CRASH) {
            Fleet *fleet = (Fleet *)engine->services[injection->service->index];
            Crash *crash = arena_allocate(&engine->arena, 1, sizeof *crash);
            *crash = (Crash){{begin_crash, .is_background = true}, injection, fleet->crashes};
            fleet->crashes = crash;
            timer_set(engine, &crash->timer, injection->start_ns);
        }
    }
}

bool crash_is_ahead(const Member *member)
{
    const Crash *crash = member->fleet->crashes;
    while (crash &&
           !(crash->timer.fire == begin_crash && strikes(crash->injection, member->replica))) {
        crash = crash->next;
    }
    return crash != NULL;
}
