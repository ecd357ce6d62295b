/* Delivering a message again each time that its visibility runs out. */
#include "policies/copies/copies.h"

typedef struct {
    CopiesSpec copies;
    Value visibility;
    bool requeues;
} DeliverSpec;

typedef struct {
    Copies copies;
    int64_t visibility_ns;
    Task *current; /* its group keeps it */
    bool is_hidden;
    int64_t hidden_until_ns;
    Error last_failure;
} Message;

typedef struct {
    Attachment attachment;
    Task *task;
    Message *message; /* lasts while the task has a parent */
} Delivery;

static void hide_message(Engine *engine, Attachment *attachment)
{
    const Delivery *delivery = (Delivery *)attachment;
    Message *message = delivery->message;
    if (delivery->task->parent && message->current == delivery->task && !message->is_hidden) {
        message->is_hidden = true;
        message->hidden_until_ns = engine_deadline(engine, message->visibility_ns);
        family_wake_waiter(engine, delivery->task);
    }
}

static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Delivery *delivery = (Delivery *)attachment;
    if (delivery->task->parent && delivery->task->outcome != OUTCOME_COMPLETED) {
        delivery->message->last_failure = (Error)delivery->task->cause;
    }
    hide_message(engine, attachment);
}

static void prepare_delivery(Engine *engine, const Frame *above, Task *child)
{
    static const AttachmentType DELIVERY = {sizeof(Delivery), .started = hide_message,
                                            .concluded = note_outcome};
    Message *message = (Message *)*STATE(above, Copies *);
    Delivery *delivery = task_attach(engine, child, &DELIVERY);
    delivery->task = child;
    delivery->message = message;
    message->current = child;
    message->is_hidden = false;
    message->hidden_until_ns = ENDLESS;
}

static void read_deliver(Reader *reader, Node node, Node head, Step *step)
{
    DeliverSpec *spec = reader_allocate(reader, sizeof *spec);
    spec->visibility =
        read_value(reader, node_option(reader, node, "visibility"), UNIT_DURATION, 30 * BILLION);
    step->amount = read_value(reader, node_option(reader, node, "attempts"), UNIT_COUNT, ENDLESS);
    spec->requeues =
        read_word(reader, node_option(reader, node, "on_failure"), WORDS("wait", "requeue"));
    read_copies(reader, node, head, step, &spec->copies, (ForkSpec){.prepare = prepare_delivery});
}

static Flow begin(Engine *engine, Task *task, const Step *step)
{
    static const AttachmentType MESSAGE = {sizeof(Message)};
    const DeliverSpec *spec = step->settings;
    int64_t visibility_ns = value_take(engine, task, &spec->visibility);
    int64_t attempts = value_take(engine, task, &step->amount);
    if (attempts == 0) {
        return FLOW_DONE;
    }
    Message *message = copies_begin(engine, task, &MESSAGE, attempts);
    message->visibility_ns = visibility_ns;
    return copies_send(engine, task, &message->copies);
}

static void withdraw_queued(Engine *engine, Task *task)
{
    Task *current = ((Message *)*STATE(task->frame, Copies *))->current;
    if (current && !current->started) {
        task_cancel(engine, current, false);
    }
}

static Flow finish(Engine *engine, Task *task, Error result, Error cause)
{
    return copies_finish(engine, task, result, cause, withdraw_queued);
}

static Flow look(Engine *engine, Task *task, const DeliverSpec *spec, Message *message)
{
    if (copies_were_interrupted(task)) {
        if (task_failing(task)) {
            message->current = NULL; /* its interrupted fork has let go of it */
        }
        return finish(engine, task, ERROR_INTERRUPTED, ERROR_NONE);
    }
    if (family_count(task).completed > 0) {
        return finish(engine, task, ERROR_NONE, ERROR_NONE);
    }
    if (wait_check_interrupt(engine, task)) {
        return finish(engine, task, ERROR_INTERRUPTED, ERROR_NONE);
    }
    bool was_given_back = message->current->started && message->current->outcome != OUTCOME_NONE;
    if (engine->now_ns < message->hidden_until_ns && !(spec->requeues && was_given_back)) {
        return wait_announce(engine, task, &FOR_COPIES, NULL, message->hidden_until_ns);
    }
    if (copies_remain(task, &message->copies)) {
        return copies_send(engine, task, &message->copies);
    }
    if (message->last_failure) {
        return finish(engine, task, ERROR_CHILD, message->last_failure);
    }
    step_log(engine, &EVENT_TIMED_OUT, task, NULL);
    return finish(engine, task, ERROR_TIMEOUT, ERROR_NONE);
}

static Flow step_deliver(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        return begin(engine, task, frame->step);
    }
    return look(engine, task, frame->step->settings, (Message *)*STATE(frame, Copies *));
}

static double advise_deliver(Advisor *advisor, const Step *step, const Setting *setting)
{
    const DeliverSpec *spec = step->settings;
    Setting inner = *setting;
    inner.chance = 1;
    advisor->longest_tail_ns = 0;
    double ns = advice_body(advisor, step, &inner);
    double p99_ns = ns + advisor->longest_tail_ns;
    if (advice_mean(&spec->visibility) < p99_ns) {
        advice_warn(
            advisor,
            "%s: the visibility of %s is below the work's p99 of about %s, so messages that are still being handled come again",
            step->path, text_duration((int64_t)advice_mean(&spec->visibility)).text,
            isinf(p99_ns) ? "forever" : text_duration((int64_t)fmin(p99_ns, 0x1p62)).text);
    }
    return ns;
}

static const StepType DELIVER = {
    "Delivers a message, and again whenever its visibility runs out.",
    KEYS({"deliver", "name"}, {"on", "name|null"}, {"visibility", "duration|null"},
         {"attempts", "count|null"}, {"on_failure", "'wait|'requeue|null"}, {"as", "name|null"},
         WAIT_KEYS),
    read_deliver,
    step_deliver,
    advise_deliver,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "deliver")) {
        int64_t attempts = site_amount(site, "attempts", UNIT_COUNT, ENDLESS);
        offer_time_limit(offers, site, "visibility", 30 * BILLION);
        offer_sizes(offers, site, CHANGE_SETTING, "more deliveries of a message", "attempts",
                    UNIT_COUNT, attempts, FACTORS(2, 4, 10));
        offer_sizes(offers, site, CHANGE_SETTING, "giving up on a message sooner", "attempts",
                    UNIT_COUNT, smaller(attempts, 10), FACTORS(0.5, 0.3, 0.1));
    }
}

const Policy DELIVER_POLICY = {.steps = {&DELIVER}, .offer_changes = offer_changes};
