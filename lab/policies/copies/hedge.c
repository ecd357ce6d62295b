/* Sending further copies of a slow call, and taking the first answer. */
#include "policies/copies/copies.h"
#include "policies/retry/retry.h"

typedef struct {
    CopiesSpec copies;
    Value after;
    Causes errors;
    enum {
        LOSERS_INTERRUPTED,
        LOSERS_CANCELLED,
        LOSERS_LEFT,
    } losers;
} HedgeSpec;

typedef struct {
    Copies copies;
    int64_t after_ns, deadline_ns, next_ns;
    int64_t lost, made_up; /* bad answers seen, and those that a copy has followed */
} Hedge;

static void read_hedge(Reader *reader, Node node, Node head, Step *step)
{
    HedgeSpec *spec = reader_allocate(reader, sizeof *spec);
    spec->after = read_value(reader, node_required(reader, node, "after"), UNIT_DURATION, 0);
    spec->losers = read_word(reader, node_option(reader, node, "losers"),
                             WORDS("interrupt", "cancel", "leave"));
    spec->errors = read_causes(reader, node, ALL_CAUSES);
    step->amount = read_value(reader, node_option(reader, node, "copies"), UNIT_COUNT, 2);
    step->resource = read_payer(reader, node);
    read_copies(reader, node, head, step, &spec->copies,
                (ForkSpec){.interrupts_losers = spec->losers == LOSERS_INTERRUPTED});
}

static Flow send_copy(Engine *engine, Task *task, Hedge *hedge)
{
    hedge->next_ns = engine_deadline(engine, hedge->after_ns);
    return copies_send(engine, task, &hedge->copies);
}

static Flow begin(Engine *engine, Task *task, const Step *step)
{
    static const AttachmentType HEDGING = {sizeof(Hedge)};
    const HedgeSpec *spec = step->settings;
    int64_t after_ns = value_take(engine, task, &spec->after);
    int64_t copies = value_take(engine, task, &step->amount);
    int64_t timeout_ns = value_take(engine, task, &step->timeout);
    if (copies == 0) {
        return FLOW_DONE;
    }
    Hedge *hedge = copies_begin(engine, task, &HEDGING, copies);
    hedge->after_ns = after_ns;
    hedge->deadline_ns = engine_deadline(engine, timeout_ns);
    return send_copy(engine, task, hedge);
}

static void deal_with_losers(Engine *engine, Task *task)
{
    const HedgeSpec *spec = task->frame->step->settings;
    if (spec->losers != LOSERS_LEFT) {
        family_cancel(engine, task, spec->losers == LOSERS_INTERRUPTED);
    }
}

static Flow finish(Engine *engine, Task *task, Error result, Error cause)
{
    return copies_finish(engine, task, result, cause, deal_with_losers);
}

static Flow look(Engine *engine, Task *task, const HedgeSpec *spec, Hedge *hedge)
{
    Headcount heads = family_count(task);
    bool may_be_fatal = hedge->lost < heads.lost && spec->errors != ALL_CAUSES;
    Error fatal = may_be_fatal ? family_first_answer_outside(task, spec->errors) : ERROR_NONE;
    for (; hedge->lost < heads.lost; hedge->lost++) {
        payer_note_attempt(step_resource(engine, task), false);
    }
    bool remains = copies_remain(task, &hedge->copies);
    if (copies_were_interrupted(task)) {
        return finish(engine, task, ERROR_INTERRUPTED, ERROR_NONE);
    }
    if (heads.completed > 0) {
        return finish(engine, task, ERROR_NONE, ERROR_NONE);
    }
    if (fatal || (heads.lost == heads.count && !remains)) {
        return finish(engine, task, ERROR_CHILD, fatal ? fatal : family_first_cause(task));
    }
    if (wait_check_interrupt(engine, task)) {
        return finish(engine, task, ERROR_INTERRUPTED, ERROR_NONE);
    }
    if (hedge->deadline_ns <= engine->now_ns) {
        step_log(engine, &EVENT_TIMED_OUT, task, NULL);
        return finish(engine, task, ERROR_TIMEOUT, ERROR_NONE);
    }
    if (remains && (hedge->made_up < hedge->lost || hedge->next_ns <= engine->now_ns)) {
        hedge->made_up += hedge->made_up < hedge->lost;
        return send_copy(engine, task, hedge);
    }
    return wait_announce(engine, task, &FOR_COPIES, NULL,
                         smaller(hedge->deadline_ns, remains ? hedge->next_ns : ENDLESS));
}

static Flow step_hedge(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == 0) {
        frame->phase = 1;
        return begin(engine, task, frame->step);
    }
    return look(engine, task, frame->step->settings, (Hedge *)*STATE(frame, Copies *));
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
         {"errors", "causes|null"}, {"budget", "name|null"}, {"timeout", "duration|null"},
         {"as", "name|null"}, WAIT_KEYS),
    read_hedge,
    step_hedge,
    advise_hedge,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "hedge")) {
        offer_sizes(offers, site, CHANGE_SETTING, "waiting longer before a second copy", "after",
                    UNIT_DURATION, site_amount(site, "after", UNIT_DURATION, 0), LONGER);
        offer_value(offers, site, CHANGE_SETTING, "sending no second copy", "copies",
                    json_integer(1));
    }
    if (site_is(site, "hedge") && site_get(site, "losers")) {
        offer_value(offers, site, CHANGE_SETTING, "stopping the copies that lost", "losers",
                    json_string("interrupt"));
    }
}

const Policy HEDGE_POLICY = {.steps = {&HEDGE}, .offer_changes = offer_changes};
