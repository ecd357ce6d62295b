/* Running steps again after an error. */
#include "policies/retry/retry.h"

#include "policies/retry/backoff.h"
#include "policies/retry/changes.h"

static const EventType EVENT_ATTEMPT = {NAME("attempt"), {FIELD("n")}, {FIELD("retry")}};
static const EventType EVENT_BACKOFF = {NAME("backoff"), {FIELD("until")}};
static const EventType EVENT_RETRY_ENDED = {NAME("retry_ended"),
                                            .words = {FIELD("retry"), FIELD("result")}};

enum {
    BEGIN,
    ATTEMPTING,
    BACKING_OFF,
};

typedef struct {
    const char *name;
    size_t index;
    BackoffSpec backoff;
    Causes retried;
} RetrySpec;

/* How many attempts one `fail: {first}` step fails, within one entry to a retry. */
typedef struct FailurePlan {
    struct FailurePlan *next;
    const Step *step;
    int64_t failures;
} FailurePlan;

/* One entry to a retry. Tasks forked within it share it, and may outlive it. */
typedef struct {
    int64_t references;
    uint64_t key;
    FailurePlan *plans;
    int64_t attempts;
    Backoff backoff;
} Entry;

/* A task's newest such attachment is its nearest enclosing retry, there or in an ancestor. */
typedef struct {
    Attachment attachment;
    Entry *entry;
    int64_t number;
} Attempt;

typedef struct {
    Attempt *attempt;
    int64_t first_child; /* the least id that this attempt's children can have */
} Retrying;

static void read_retry(Reader *reader, Node node, Node head, Step *step)
{
    RetrySpec *spec = reader_allocate(reader, sizeof *spec);
    spec->name = read_name(reader, head);
    spec->index = names_intern(reader->scenario->retry_names, spec->name);
    read_backoff(reader, node_key(reader, node, "backoff"), &spec->backoff);
    spec->retried = read_causes(reader, node, ALL_CAUSES);
    step->resource = read_payer(reader, node);
    step->settings = spec;
    step->amount = read_value(reader, node_key(reader, node, "attempts"), UNIT_COUNT, 3);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static void share_attempt(Engine *engine, Attachment *attachment, Task *child)
{
    if (!attachment_find(child->attachments, attachment->type)) {
        Attempt *copy = task_attach(engine, child, attachment->type);
        copy->entry = ((Attempt *)attachment)->entry;
        copy->number = ((Attempt *)attachment)->number;
        copy->entry->references++;
    }
}

static void release_entry(Engine *engine, Attachment *attachment)
{
    Entry *entry = ((Attempt *)attachment)->entry;
    if (--entry->references > 0) {
        return;
    }
    while (entry->plans) {
        FailurePlan *plan = entry->plans;
        entry->plans = plan->next;
        engine_give(engine, plan, sizeof *plan);
    }
    engine_give(engine, entry, sizeof *entry);
}

static const AttachmentType ATTEMPT_ATTACHMENT = {sizeof(Attempt), .forked = share_attempt,
                                                  .finish = release_entry};

static const RetrySpec *spec_of(const Task *task)
{
    return task->frame->step->settings;
}

static Attempt *attempt_of(const Task *task)
{
    return STATE(task->frame, Retrying)->attempt;
}

static RetryTally *tally_of(Engine *engine, const Task *task)
{
    return &engine->tally->retries[spec_of(task)->index];
}

static void enter(Engine *engine, Task *task, Frame *frame, int64_t attempts)
{
    Backoff backoff = backoff_begin(engine, task, &spec_of(task)->backoff);
    Attempt *attempt = task_attach(engine, task, &ATTEMPT_ATTACHMENT);
    attempt->entry = engine_take(engine, sizeof(Entry));
    *attempt->entry = (Entry){1, hash_mix(frame->key, frame->step->key), NULL, attempts, backoff};
    STATE(frame, Retrying)->attempt = attempt;
    payer_note_entry(engine, step_resource(engine, task));
}

static Flow leave(Engine *engine, Task *task, const char *result)
{
    engine_log(engine, (Event){&EVENT_RETRY_ENDED, task, task->frame->step,
                               .words = {spec_of(task)->name, result}});
    tally_of(engine, task)->failed += task_failing(task);
    tally_of(engine, task)->succeeded += !task_failing(task);
    task_detach(engine, task, &attempt_of(task)->attachment);
    return FLOW_DONE;
}

static uint64_t attempt_key(const Attempt *attempt)
{
    return hash_mix(attempt->entry->key, (uint64_t)attempt->number);
}

static Flow begin_attempt(Engine *engine, Task *task, Frame *frame)
{
    Attempt *attempt = attempt_of(task);
    attempt->number++;
    engine_log(engine, (Event){&EVENT_ATTEMPT, task, frame->step, .numbers = {attempt->number},
                               .words = {spec_of(task)->name}});
    tally_of(engine, task)->attempts++;
    tally_of(engine, task)->requests += attempt->number == 1;
    frame->phase = ATTEMPTING;
    STATE(frame, Retrying)->first_child = engine->next_task_id;
    return task_push(engine, task, frame->step->body, attempt_key(attempt));
}

static Flow leave_interrupted(Engine *engine, Task *task)
{
    task_fail(task, ERROR_INTERRUPTED);
    return leave(engine, task, "interrupted");
}

static Flow leave_denied(Engine *engine, Task *task)
{
    leave(engine, task, "denied");
    tally_of(engine, task)->denied++;
    step_resource(engine, task)->tally->rejected++;
    return FLOW_DONE;
}

static void count_backoff(Engine *engine, const Task *task, int64_t waited_ns)
{
    RetryTally *tally = tally_of(engine, task);
    tally->backoff_ns = add_saturating(tally->backoff_ns, waited_ns);
    engine->tally->backlog--;
}

static Flow back_off(Engine *engine, Task *task, Frame *frame)
{
    static const Wait BACKOFF = {
        .timer = TURN_READY, .interruptible = true, .count = count_backoff};
    if (wait_check_interrupt(engine, task)) {
        return leave_interrupted(engine, task);
    }
    const Attempt *attempt = attempt_of(task);
    int64_t wait_ns = backoff_next_ns(engine, task, &spec_of(task)->backoff,
                                      &attempt->entry->backoff, attempt_key(attempt));
    int64_t until_ns = engine_deadline(engine, wait_ns);
    engine_log(engine, (Event){&EVENT_BACKOFF, task, frame->step, .numbers = {until_ns}});
    frame->phase = BACKING_OFF;
    engine->tally->backlog++;
    return wait_begin(engine, task->thread, &BACKOFF, NULL, until_ns);
}

static Flow after_failure(Engine *engine, Task *task, Frame *frame)
{
    const Attempt *attempt = attempt_of(task);
    family_drop_from(engine, task, STATE(frame, Retrying)->first_child);
    if (task->failure.error == ERROR_INTERRUPTED || task_lateness(task) != ON_TIME) {
        return leave(engine, task, "interrupted");
    }
    if (!causes_hold(spec_of(task)->retried, task->failure.cause)) {
        return leave(engine, task, "unretried");
    }
    payer_note_attempt(step_resource(engine, task), false);
    if (attempt->number >= attempt->entry->attempts) {
        return leave(engine, task, "exhausted");
    }
    if (!payer_allows(engine, step_resource(engine, task))) {
        return leave_denied(engine, task);
    }
    task_fail(task, ERROR_NONE);
    return spec_of(task)->backoff.form == BACKOFF_NONE ? begin_attempt(engine, task, frame)
                                                       : back_off(engine, task, frame);
}

static Flow step_retry(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == ATTEMPTING && task_failing(task)) {
        return after_failure(engine, task, frame);
    }
    if (frame->phase == ATTEMPTING) {
        payer_note_attempt(step_resource(engine, task), true);
        return leave(engine, task, "succeeded");
    }
    if (frame->phase == BEGIN) {
        int64_t attempts = value_take(engine, task, &frame->step->amount);
        if (attempts == 0) {
            return FLOW_DONE;
        }
        enter(engine, task, frame, attempts);
    } else if (wait_result(task->thread) == WAKE_INTERRUPTED) {
        return leave_interrupted(engine, task);
    } else if (task_lateness(task) != ON_TIME) {
        task->timed_out = true;
        return leave_interrupted(engine, task);
    }
    return begin_attempt(engine, task, frame);
}

static int64_t planned_failures(Engine *engine, Task *task, const Step *step, Entry *entry)
{
    if (!entry || step->amount.form == VALUE_PLAIN) {
        return value_take(engine, task, &step->amount);
    }
    for (const FailurePlan *plan = entry->plans; plan; plan = plan->next) {
        if (plan->step == step) {
            return plan->failures;
        }
    }
    int64_t failures = value_take_keyed(engine, task, &step->amount, entry->key);
    FailurePlan *plan = engine_take(engine, sizeof *plan);
    *plan = (FailurePlan){entry->plans, step, failures};
    entry->plans = plan;
    return failures;
}

bool retry_in_first_attempts(Engine *engine, Task *task, const Step *step)
{
    const Attempt *attempt = attachment_find(task->attachments, &ATTEMPT_ATTACHMENT);
    return (attempt ? attempt->number : 1) <=
           planned_failures(engine, task, step, attempt ? attempt->entry : NULL);
}

static void check_deadline(Advisor *advisor, const Step *step, const Step *deadline,
                           double attempt_ns)
{
    const RetrySpec *spec = step->settings;
    double attempts = advice_mean(&step->amount);
    double needed_ns = attempts * attempt_ns + backoff_mean_total_ns(&spec->backoff, attempts - 1);
    if (needed_ns < 0x1p62 && advice_mean(&deadline->amount) < needed_ns) {
        advice_warn(
            advisor,
            "%s: this deadline of %s is shorter than the %s that the attempts of %s need, so the last may never run",
            deadline->path, text_duration((int64_t)advice_mean(&deadline->amount)).text,
            text_duration((int64_t)needed_ns).text, step->path);
    }
}

static double advise_retry(Advisor *advisor, const Step *step, const Setting *setting)
{
    Setting inner = *setting;
    double attempts = advice_mean(&step->amount);
    inner.surge *= fmax(1, attempts);
    if (attempts > 1 && !step->resource) {
        inner.attempts *= attempts;
        if (inner.retry) {
            advice_warn(
                advisor,
                "%s: this retry runs inside %s, so one request can make %s attempts; retry at one "
                "level, or add a budget",
                step->path, inner.retry->path,
                inner.attempts < 0x1p62 ? text_count((int64_t)inner.attempts).text : "unlimited");
        }
        inner.retry = step;
    }
    const RetrySpec *spec = step->settings;
    bool waits = spec->backoff.form != BACKOFF_NONE && advice_mean(&spec->backoff.base) > 0;
    if (attempts > 1 && !waits && causes_hold(spec->retried, ERROR_OPEN)) {
        inner.eager_retry = step;
    }
    double outer_timeout_ns = advisor->longest_timeout_ns;
    advisor->longest_timeout_ns = 0;
    double ns = attempts > 0 ? advice_body(advisor, step, &inner) : 0;
    if (setting->deadline && attempts > 1) {
        check_deadline(advisor, step, setting->deadline, fmax(ns, advisor->longest_timeout_ns));
    }
    advisor->longest_timeout_ns = fmax(advisor->longest_timeout_ns, outer_timeout_ns);
    return ns;
}

static const StepType RETRY = {
    "Runs `do` again after an error.",
    KEYS({"retry", "name"}, {"do", "steps", REQUIRED}, {"attempts", "count"},
         {"backoff", "null|'none|duration", .members = BACKOFF_KEYS}, {"budget", "name|null"},
         {"errors", "causes|null"}, WAIT_KEYS),
    read_retry,
    step_retry,
    advise_retry,
};

const Policy RETRY_POLICY = {.steps = {&RETRY}, .offer_changes = retry_offer_changes};
