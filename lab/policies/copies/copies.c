#include "policies/copies/copies.h"

#include "policies/retry/retry.h"

static const EventType EVENT_COPY = {NAME("copy"), {FIELD("n")}, {FIELD("retry")}};
static const EventType EVENT_COPY_DENIED = {NAME("copy_denied"), .words = {FIELD("retry")}};
static const EventType EVENT_HEDGED = {NAME("hedged"), .words = {FIELD("retry"), FIELD("result")}};

static bool always(Task *task)
{
    (void)task;
    return true;
}

const Wait FOR_COPIES = {"hedge", TURN_DEADLINE, .interruptible = true, .child_answered = always};

void read_copies(Reader *reader, Node node, Node head, Step *step, CopiesSpec *spec, ForkSpec fork)
{
    fork.kind = read_kind_name(reader, head);
    fork.group = reader_private_group(reader);
    fork.keeps_rejected = true;
    Node as = node_option(reader, node, "as");
    spec->name = as.json ? read_name(reader, as) : fork.kind->name;
    spec->index = names_intern(reader->scenario->retry_names, spec->name);
    spec->selection = (Selection){SELECT_GROUP, fork.group};
    Step *body = derive_fork(reader, step, fork);
    body->amount.low = 1;
    read_on(reader, node, fork.kind, body);
    step->settings = spec;
    step->body = body;
}

void *copies_begin(Engine *engine, Task *task, const AttachmentType *type, int64_t most)
{
    const CopiesSpec *spec = task->frame->step->settings;
    Copies *copies = task_attach(engine, task, type);
    *STATE(task->frame, Copies *) = copies;
    copies->left = most;
    payer_note_entry(engine, step_resource(engine, task));
    family_select(task, &spec->selection);
    family_begin_join(task);
    return copies;
}

Flow copies_send(Engine *engine, Task *task, Copies *copies)
{
    const Frame *frame = task->frame;
    const CopiesSpec *spec = frame->step->settings;
    RetryTally *tally = &engine->tally->retries[spec->index];
    copies->left--;
    if (copies->sent > 0 && !payer_allows(engine, step_resource(engine, task))) {
        engine_log(engine, (Event){&EVENT_COPY_DENIED, task, frame->step, .words = {spec->name}});
        tally->denied++;
        step_resource(engine, task)->tally->rejected++;
        return FLOW_ON;
    }
    copies->sent++;
    engine_log(engine, (Event){&EVENT_COPY, task, frame->step, .numbers = {copies->sent},
                               .words = {spec->name}});
    tally->attempts++;
    tally->requests += copies->sent == 1;
    return task_push(engine, task, frame->step->body, hash_mix(frame->key, (uint64_t)copies->sent));
}

bool copies_remain(const Task *task, const Copies *copies)
{
    return copies->left > 0 && task_lateness(task) == ON_TIME;
}

bool copies_were_interrupted(Task *task)
{
    return wait_result(task->thread) == WAKE_INTERRUPTED || task_failing(task);
}

Flow copies_finish(Engine *engine, Task *task, Error result, Error cause,
                   void (*withdraw)(Engine *engine, Task *task))
{
    const CopiesSpec *spec = task->frame->step->settings;
    RetryTally *tally = &engine->tally->retries[spec->index];
    if (result != ERROR_CHILD) {
        cause = task_cause_of(task, result);
    }
    if (result != ERROR_CHILD && cause == ERROR_TIMEOUT) {
        family_time_out(engine, task);
    }
    withdraw(engine, task);
    engine_log(engine, (Event){&EVENT_HEDGED, task, task->frame->step,
                               .words = {spec->name, ERROR_NAMES[result]}});
    tally->succeeded += result == ERROR_NONE;
    tally->failed += result != ERROR_NONE;
    if (result == ERROR_NONE) {
        payer_note_attempt(step_resource(engine, task), true);
    }
    family_end_join(engine, task, true, true);
    task_detach(engine, task, &(*STATE(task->frame, Copies *))->attachment);
    task->failure = (Failure){result, cause};
    return FLOW_DONE;
}
