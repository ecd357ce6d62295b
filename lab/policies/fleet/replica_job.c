/* The tasks that a service gives its own replicas. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_JOB_SUBMITTED = {NAME("submitted"), .words = {FIELD("kind")}};

typedef struct {
    Attachment attachment;
    const Task *task;
    ReplicaJob *job;
} Running;

Step place_of(Node node)
{
    return (Step){.path = node.path, .key = hash_text(node.path)};
}

/* The verdict takes a turn of its own, since it may crash the replica whose thread is running. */
static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Running *running = (Running *)attachment;
    if (running->job->task == running->task) {
        timer_wake(engine, &running->job->verdict);
    }
}

void replica_job_send(Engine *engine, Member *member, ReplicaJob *job, const ReplicaJobSpec *spec,
                      int64_t ordinal, int64_t timeout_ns)
{
    static const AttachmentType RUNNING = {sizeof(Running), .concluded = note_outcome};
    Placement placement = {(Pool *)resource_seen_from(engine, &member->replica, spec->pool),
                           &member->replica};
    Task *task = placement_create_task(engine, spec->kind, placement);
    engine_log(engine,
               (Event){&EVENT_JOB_SUBMITTED, task, &spec->place, pool_resource(placement.pool),
                       .replica = placement.replica, .words = {task->kind->name}});
    task->ordinal = ordinal;
    task->key = task->subject =
        hash_mix(hash_mix(spec->place.key, (uint64_t)engine->settings.seed), (uint64_t)ordinal);
    account_submitted(engine, task);
    placement_move_in(engine, task, placement);
    Running *running = task_attach(engine, task, &RUNNING);
    *running = (Running){running->attachment, task, job};
    task->references++;
    job->task = task;
    timer_set(engine, &job->verdict, engine_deadline(engine, timeout_ns));
    pool_offer(engine, task, NULL);
}

void replica_job_forget(Engine *engine, ReplicaJob *job)
{
    Task *task = job->task;
    job->task = NULL;
    timer_stop(engine, &job->verdict);
    if (task) {
        task_release(engine, task);
    }
}
