/* The tasks that a service gives its own replicas. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_ERRAND = {NAME("submitted"), .words = {FIELD("kind")}};

typedef struct {
    Attachment attachment;
    const Task *task;
    Errand *errand;
} Running;

Step place_of(Node node)
{
    return (Step){.path = node.path, .key = hash_text(node.path)};
}

/* The verdict takes a turn of its own, since it may crash the replica whose thread is running. */
static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Running *running = (Running *)attachment;
    if (running->errand->task == running->task) {
        timer_wake(engine, &running->errand->verdict);
    }
}

void errand_send(Engine *engine, Member *member, Errand *errand, const ErrandSpec *spec,
                 int64_t ordinal, int64_t timeout_ns)
{
    static const AttachmentType RUNNING = {sizeof(Running), .concluded = note_outcome};
    Placement placement = {(Pool *)resource_seen_from(engine, &member->replica, spec->pool),
                           &member->replica};
    Task *task = placement_create_task(engine, spec->kind, placement);
    engine_log(engine, (Event){&EVENT_ERRAND, task, &spec->place, pool_resource(placement.pool),
                               .replica = placement.replica, .words = {task->kind->name}});
    task->ordinal = ordinal;
    task->key = task->subject =
        hash_mix(hash_mix(spec->place.key, (uint64_t)engine->settings.seed), (uint64_t)ordinal);
    account_submitted(engine, task);
    placement_move_in(engine, task, placement);
    Running *running = task_attach(engine, task, &RUNNING);
    *running = (Running){running->attachment, task, errand};
    task->references++;
    errand->task = task;
    timer_set(engine, &errand->verdict, engine_deadline(engine, timeout_ns));
    pool_offer(engine, task, NULL);
}

void errand_forget(Engine *engine, Errand *errand)
{
    Task *task = errand->task;
    errand->task = NULL;
    timer_stop(engine, &errand->verdict);
    if (task) {
        task_release(engine, task);
    }
}
