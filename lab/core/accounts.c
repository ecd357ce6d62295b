/* How transitions change the tally. docs/captures.md defines each figure. */
#include "core/core.h"

/* Steps through the tallies that count a task: the run's, then those of its windows. */
static inline KindTally *next_tally(const Engine *engine, const Task *task, size_t *row)
{
    const Scenario *scenario = engine->scenario;
    KindTally *whole_run = &engine->tally->kinds[task->kind->index];
    if ((*row)++ == 0) {
        return whole_run;
    }
    for (; *row - 1 <= scenario->window_count; ++*row) {
        const Window *window = &scenario->windows[*row - 2];
        int64_t at = task->root->submitted_ns;
        if (window->from_ns <= at && at < window->to_ns) {
            return whole_run + (*row - 1) * scenario->kind_count;
        }
    }
    return NULL;
}

void account_submitted(Engine *engine, const Task *task)
{
    engine->live_tasks++;
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->submitted++;
    }
}

void account_started(Engine *engine, Task *task)
{
    task->started = true;
    task->waste_from_ns = larger(task->waste_from_ns, engine->now_ns);
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->started++;
    }
}

void account_outcome(Engine *engine, Task *task)
{
    if (task->outcome == OUTCOME_CANCELLED) {
        task->cancelled_ns = engine->now_ns;
        task->waste_from_ns = smaller(task->waste_from_ns, engine->now_ns);
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->outcomes[task->outcome]++;
        if (task->outcome == OUTCOME_COMPLETED) {
            samples_add(&tally->latency, engine->now_ns - task->submitted_ns);
        } else if (task->outcome == OUTCOME_FAILED) {
            tally->errors[task->error]++;
        }
    }
}

void account_exited(Engine *engine, Task *task)
{
    task->exited = true;
    task->since_ns = engine->now_ns;
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->exited++;
    }
}

void account_waiter_left(Engine *engine, Task *child)
{
    child->waste_from_ns = smaller(child->waste_from_ns, engine->now_ns);
}

void account_waiter_back(Task *child)
{
    child->waste_from_ns = child->cancelled_ns;
}

/* Only once nobody can join the task again is its waste known. */
void account_waste(Engine *engine, const Task *task)
{
    int64_t until_ns = task->exited ? task->since_ns : engine->now_ns;
    if (!task->started || task->waste_from_ns >= until_ns) {
        return;
    }
    KindTally *tally;
    for (size_t row = 0; (tally = next_tally(engine, task, &row));) {
        tally->wasted_ns = add_saturating(tally->wasted_ns, until_ns - task->waste_from_ns);
    }
}

void account_queued(Engine *engine, Task *task, const Resource *resource)
{
    ResourceTally *tally = resource->tally;
    INVARIANT(!task->queued_in);
    task->queued_in = (int32_t)resource->spec->index + 1;
    task->since_ns = engine->now_ns;
    tally->now.queued++;
    tally->peak.queued = larger(tally->peak.queued, tally->now.queued);
}

void account_dequeued(Engine *engine, Task *task)
{
    INVARIANT(task->queued_in);
    ResourceTally *tally = &engine->tally->resources[task->queued_in - 1];
    task->queued_in = 0;
    tally->now.queued--;
    tally->oldest_queued_ns = larger(tally->oldest_queued_ns, engine->now_ns - task->since_ns);
}

void account_active(const Resource *resource, int64_t change)
{
    ResourceTally *tally = resource->tally;
    tally->now.active += change;
    tally->peak.active = larger(tally->peak.active, tally->now.active);
}

void account_wait(Engine *engine, const Thread *thread)
{
    int64_t waited_ns = engine->now_ns - thread->wait_began_ns;
    if (thread->wait == WAIT_BACKOFF) {
        RetryTally *tally = &engine->tally->retries[thread->task->frame->step->retry->index];
        tally->backoff_ns = add_saturating(tally->backoff_ns, waited_ns);
    } else if (stealing_worker(thread) &&
               (thread->wait == WAIT_SLEEP || thread->wait == WAIT_COMPUTE ||
                thread->wait == WAIT_WORK)) {
        thread->worker->tally->work_ns += waited_ns;
    }
}
