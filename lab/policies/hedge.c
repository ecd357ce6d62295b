/* Sending further copies of a slow call, and taking the first answer. */
#include "policies/children/children.h"
#include "policies/retry/retry.h"

static const EventType EVENT_COPY = {NAME("copy"), {FIELD("n")}, {FIELD("retry")}};
static const EventType EVENT_COPY_DENIED = {NAME("copy_denied"), .words = {FIELD("retry")}};
static const EventType EVENT_HEDGED = {NAME("hedged"), .words = {FIELD("retry"), FIELD("result")}};

typedef struct {
    const char *name;
    size_t index;
    Selection copies;
    Value after;
    enum {
        LOSERS_INTERRUPTED,
        LOSERS_CANCELLED,
        LOSERS_LEFT,
    } losers;
} HedgeSpec;

typedef struct {
    Attachment attachment;
    int64_t after_ns, deadline_ns, next_ns;
    int64_t left, sent;    /* copies */
    int64_t lost, made_up; /* bad answers seen, and those that a copy has followed */
} Hedge;

static const AttachmentType HEDGE_ATTACHMENT = {sizeof(Hedge)};

static bool always(Task *task)
{
    (void)task;
    return true;
}

static const Wait FOR_COPIES = {"hedge", TURN_DEADLINE, .interruptible = true,
                                .child_answered = always};

static void read_hedge(Reader *reader, Node node, Node head, Step *step)
{
    HedgeSpec *spec = reader_allocate(reader, sizeof *spec);
    const Kind *kind = read_kind_name(reader, head);
    Node as = node_option(reader, node, "as");
    spec->name = as.json ? read_name(reader, as) : kind->name;
    spec->index = names_intern(reader->scenario->retry_names, spec->name);
    spec->copies = (Selection){SELECT_GROUP, reader_private_group(reader)};
    spec->after = read_value(reader, node_required(reader, node, "after"), UNIT_DURATION, 0);
    spec->losers = read_word(reader, node_option(reader, node, "losers"),
                             WORDS("interrupt", "cancel", "leave"));
    step->settings = spec;
    step->amount = read_value(reader, node_option(reader, node, "copies"), UNIT_COUNT, 2);
    step->resource = read_payer(reader, node);
    Step *fork = derive_fork(reader, step,
                             (ForkSpec){kind, spec->copies.group, .keeps_rejected = true,
                                        .interrupts_losers = spec->losers == LOSERS_INTERRUPTED});
    fork->amount.low = 1;
    read_on(reader, node, kind, fork);
    step->body = fork;
}

static RetryTally *tally_of(Engine *engine, const HedgeSpec *spec)
{
    return &engine->tally->retries[spec->index];
}

static Flow send_copy(Engine *engine, Task *task, Frame *frame, Hedge *hedge)
{
    const HedgeSpec *spec = frame->step->settings;
    hedge->left--;
    hedge->next_ns = engine_deadline(engine, hedge->after_ns);
    if (hedge->sent > 0 && !payer_allows(engine, step_resource(engine, task))) {
        engine_log(engine, (Event){&EVENT_COPY_DENIED, task, frame->step, .words = {spec->name}});
        tally_of(engine, spec)->denied++;
        step_resource(engine, task)->tally->rejected++;
        return FLOW_ON;
    }
    hedge->sent++;
    engine_log(engine, (Event){&EVENT_COPY, task, frame->step, .numbers = {hedge->sent},
                               .words = {spec->name}});
    tally_of(engine, spec)->attempts++;
    tally_of(engine, spec)->requests += hedge->sent == 1;
    return task_push(engine, task, frame->step->body, hash_mix(frame->key, (uint64_t)hedge->sent));
}

static Flow begin(Engine *engine, Task *task, Frame *frame)
{
    const HedgeSpec *spec = frame->step->settings;
    int64_t after_ns = value_take(engine, task, &spec->after);
    int64_t copies = value_take(engine, task, &frame->step->amount);
    int64_t timeout_ns = value_take(engine, task, &frame->step->timeout);
    if (copies == 0) {
        return FLOW_DONE;
    }
    Hedge *hedge = task_attach(engine, task, &HEDGE_ATTACHMENT);
    *STATE(frame, Hedge *) = hedge;
    hedge->after_ns = after_ns;
    hedge->deadline_ns = engine_deadline(engine, timeout_ns);
    hedge->left = copies;
    payer_note_entry(engine, step_resource(engine, task));
    family_select(task, &spec->copies);
    family_begin_join(task);
    return send_copy(engine, task, frame, hedge);
}

static Flow finish(Engine *engine, Task *task, Hedge *hedge, Error result)
{
    const HedgeSpec *spec = task->frame->step->settings;
    Error cause = result == ERROR_CHILD ? family_first_cause(task) : task_cause_of(task, result);
    if (result != ERROR_CHILD && cause == ERROR_TIMEOUT) {
        family_time_out(engine, task);
    }
    if (spec->losers != LOSERS_LEFT) {
        family_cancel(engine, task, spec->losers == LOSERS_INTERRUPTED);
    }
    engine_log(engine, (Event){&EVENT_HEDGED, task, task->frame->step,
                               .words = {spec->name, ERROR_NAMES[result]}});
    tally_of(engine, spec)->succeeded += result == ERROR_NONE;
    tally_of(engine, spec)->failed += result != ERROR_NONE;
    if (result == ERROR_NONE) {
        payer_note_attempt(step_resource(engine, task), true);
    }
    family_end_join(engine, task, true, true);
    task_detach(engine, task, &hedge->attachment);
    task->failure = (Failure){result, cause};
    return FLOW_DONE;
}

static Flow look(Engine *engine, Task *task, Frame *frame, Hedge *hedge)
{
    Headcount heads = family_count(task);
    for (; hedge->lost < heads.lost; hedge->lost++) {
        payer_note_attempt(step_resource(engine, task), false);
    }
    bool remains = hedge->left > 0 && task_lateness(task) == ON_TIME;
    if (wait_result(task->thread) == WAKE_INTERRUPTED || task_failing(task)) {
        return finish(engine, task, hedge, ERROR_INTERRUPTED);
    }
    if (heads.completed > 0 || (heads.lost == heads.count && !remains)) {
        return finish(engine, task, hedge, heads.completed > 0 ? ERROR_NONE : ERROR_CHILD);
    }
    if (wait_check_interrupt(engine, task)) {
        return finish(engine, task, hedge, ERROR_INTERRUPTED);
    }
    if (hedge->deadline_ns <= engine->now_ns) {
        step_log(engine, &EVENT_TIMED_OUT, task, NULL);
        return finish(engine, task, hedge, ERROR_TIMEOUT);
    }
    if (remains && (hedge->made_up < hedge->lost || hedge->next_ns <= engine->now_ns)) {
        hedge->made_up += hedge->made_up < hedge->lost;
        return send_copy(engine, task, frame, hedge);
    }
    return wait_announce(engine, task, &FOR_COPIES, NULL,
                         smaller(hedge->deadline_ns, remains ? hedge->next_ns : ENDLESS));
}

static Flow step_hedge(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        return begin(engine, task, frame);
    }
    return look(engine, task, frame, *STATE(frame, Hedge *));
}

static double advise_hedge(Advisor *advisor, const Step *step, const Setting *setting)
{
    advice_check_timeout(advisor, step, setting);
    Setting inner = *setting;
    inner.surge *= fmax(1, advice_mean(&step->amount));
    return advice_body(advisor, step, &inner);
}

static const StepType HEDGE = {
    "Sends another copy of a call that is slow, and takes the first to complete.",
    KEYS({"hedge", "name"}, {"on", "name|null"}, {"after", "duration", REQUIRED},
         {"copies", "count|null"}, {"losers", "'interrupt|'cancel|'leave|null"},
         {"budget", "name|null"}, {"timeout", "duration|null"}, {"as", "name|null"}, WAIT_KEYS),
    read_hedge,
    step_hedge,
    advise_hedge,
};

const Policy HEDGE_POLICY = {.steps = {&HEDGE}};
