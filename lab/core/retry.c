/* Retries, their backoff, and failures that depend on the attempt. */
#include "core/core.h"

#include "core/random.h"

/* How many attempts one `fail: {first}` step fails, within one entry to a retry. */
typedef struct FailurePlan {
    struct FailurePlan *next;
    const Step *step;
    int64_t failures;
} FailurePlan;

/* One entry to a retry. Tasks forked within it share it, and may outlive it. */
struct RetryEntry {
    int64_t references;
    uint64_t key;
    FailurePlan *plans;
    RetryEntry *outer;
    int32_t outer_attempt;
    int64_t attempts;
    int64_t base_ns, cap_ns, add_ns, delay_ns, last_ns;
};

enum {
    BEGIN,
    ATTEMPTING,
    BACKING_OFF,
};

void retries_init(Engine *engine)
{
    engine->retry_entries.record_size = sizeof(RetryEntry);
    engine->failure_plans.record_size = sizeof(FailurePlan);
}

RetryEntry *retry_share(RetryEntry *entry)
{
    if (entry) {
        entry->references++;
    }
    return entry;
}

void retry_release(Engine *engine, RetryEntry *entry)
{
    if (--entry->references > 0) {
        return;
    }
    while (entry->plans) {
        FailurePlan *plan = entry->plans;
        entry->plans = plan->next;
        slab_give(&engine->failure_plans, plan);
    }
    slab_give(&engine->retry_entries, entry);
}

static void enter(Engine *engine, Task *task, const Frame *frame, int64_t attempts)
{
    const Step *step = frame->step;
    RetryEntry *entry = slab_take(&engine->retry_entries);
    *entry = (RetryEntry){.references = 1,
                          .key = hash_mix(frame->key, step->key),
                          .outer = task->retry,
                          .outer_attempt = task->attempt,
                          .attempts = attempts};
    task->retry = entry;
    task->attempt = 0;
    if (step->retry->backoff == BACKOFF_GROWING) {
        entry->base_ns = smaller(value_take(engine, task, &step->retry->base), LARGEST);
        entry->cap_ns = smaller(value_take(engine, task, &step->retry->cap), LARGEST);
        entry->add_ns = smaller(value_take(engine, task, &step->retry->add), LARGEST);
        entry->delay_ns = smaller(entry->base_ns, entry->cap_ns);
        entry->last_ns = entry->base_ns;
    }
    if (step->resource) {
        budget_credit_request(engine, engine_resource(engine, step->resource));
    }
}

static RetryTally *tally_of(Engine *engine, const Step *step)
{
    return &engine->tally->retries[step->retry->index];
}

static Flow leave(Engine *engine, Task *task, const Step *step, const char *result)
{
    engine_log(engine,
               (Event){EVENT_RETRY_ENDED, task, step, .words = {step->retry->name, result}});
    ++*(task->error ? &tally_of(engine, step)->failed : &tally_of(engine, step)->succeeded);
    RetryEntry *entry = task->retry;
    task->retry = entry->outer;
    task->attempt = entry->outer_attempt;
    retry_release(engine, entry);
    return FLOW_DONE;
}

static uint64_t attempt_key(const Task *task)
{
    return hash_mix(task->retry->key, (uint64_t)task->attempt);
}

static Flow begin_attempt(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    task->attempt++;
    engine_log(engine, (Event){EVENT_ATTEMPT, task, step, .numbers = {task->attempt},
                               .words = {step->retry->name}});
    tally_of(engine, step)->attempts++;
    tally_of(engine, step)->requests += task->attempt == 1;
    frame->phase = ATTEMPTING;
    frame->first_child = engine->next_task_id;
    return task_push(engine, task, step->body, attempt_key(task));
}

static int64_t jittered(const RetrySpec *spec, const RetryEntry *entry, uint64_t bits)
{
    int64_t delay_ns = entry->delay_ns;
    switch (spec->jitter) {
    case JITTER_FULL:
        return random_between(bits, 0, delay_ns);
    case JITTER_EQUAL:
        return random_between(bits, delay_ns / 2, delay_ns);
    case JITTER_DECORRELATED: {
        int64_t most_ns = larger(entry->base_ns, scale_by(entry->last_ns, 3 * BILLION));
        return smaller(entry->cap_ns, random_between(bits, entry->base_ns, most_ns));
    }
    case JITTER_ADD:
        return random_between(bits, delay_ns, smaller(delay_ns + entry->add_ns, LARGEST));
    case JITTER_SCALE:
        return random_between(bits, scale_by(delay_ns, spec->scale_low),
                              scale_by(delay_ns, spec->scale_high));
    default:
        return delay_ns;
    }
}

static int64_t next_backoff_ns(Engine *engine, Task *task, const Step *step)
{
    const RetrySpec *spec = step->retry;
    RetryEntry *entry = task->retry;
    if (spec->backoff == BACKOFF_FIXED) {
        DrawContext context = {attempt_key(task), task->ordinal, engine->now_ns};
        return value_take_logged(engine, &spec->base, context, task, ENDLESS);
    }
    entry->last_ns = jittered(spec, entry, hash_mix(attempt_key(task), step->key));
    entry->delay_ns = smaller(entry->cap_ns, scale_by(entry->delay_ns, spec->factor));
    return entry->last_ns;
}

static Flow leave_interrupted(Engine *engine, Task *task, const Step *step)
{
    task_fail(task, ERROR_INTERRUPTED);
    return leave(engine, task, step, "interrupted");
}

static Flow leave_denied(Engine *engine, Task *task, const Step *step)
{
    leave(engine, task, step, "denied");
    tally_of(engine, step)->denied++;
    engine_resource(engine, step->resource)->tally->rejected++;
    return FLOW_DONE;
}

static Flow after_failure(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    family_drop_from(engine, task, frame->first_child);
    if (task->error == ERROR_INTERRUPTED) {
        return leave_interrupted(engine, task, step);
    }
    if (task->attempt >= task->retry->attempts) {
        return leave(engine, task, step, "exhausted");
    }
    if (step->resource && !budget_spend(engine, engine_resource(engine, step->resource))) {
        return leave_denied(engine, task, step);
    }
    task->error = ERROR_NONE;
    if (step->retry->backoff == BACKOFF_NONE) {
        return begin_attempt(engine, task, frame);
    }
    if (wait_check_interrupt(engine, task)) {
        return leave_interrupted(engine, task, step);
    }
    int64_t until_ns = engine_deadline(engine, next_backoff_ns(engine, task, step));
    engine_log(engine, (Event){EVENT_BACKOFF, task, step, .numbers = {until_ns}});
    frame->phase = BACKING_OFF;
    return wait_begin(engine, task->thread, WAIT_BACKOFF, NULL, until_ns);
}

Flow step_retry(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    if (frame->phase == ATTEMPTING) {
        return task->error ? after_failure(engine, task, frame)
                           : leave(engine, task, step, "succeeded");
    }
    if (frame->phase == BEGIN) {
        int64_t attempts = value_take(engine, task, &step->amount);
        if (attempts == 0) {
            return FLOW_DONE;
        }
        enter(engine, task, frame, attempts);
    } else if (wait_result(task->thread) == WAKE_INTERRUPTED) {
        return leave_interrupted(engine, task, step);
    }
    return begin_attempt(engine, task, frame);
}

static int64_t planned_failures(Engine *engine, Task *task, const Step *step)
{
    RetryEntry *entry = task->retry;
    if (!entry || step->amount.form == VALUE_PLAIN) {
        return value_take(engine, task, &step->amount);
    }
    for (const FailurePlan *plan = entry->plans; plan; plan = plan->next) {
        if (plan->step == step) {
            return plan->failures;
        }
    }
    DrawContext context = {entry->key, task->ordinal, engine->now_ns};
    int64_t failures = value_take_logged(engine, &step->amount, context, task, ENDLESS);
    FailurePlan *plan = slab_take(&engine->failure_plans);
    *plan = (FailurePlan){entry->plans, step, failures};
    entry->plans = plan;
    return failures;
}

Flow step_fail_first(Engine *engine, Task *task, Frame *frame)
{
    return fail_if(engine, task, task->attempt <= planned_failures(engine, task, frame->step));
}
