/* Rate limiters: Go's token bucket, and Resilience4j's fixed periods. */
#include "policies/kit.h"

static const EventType EVENT_PASSED = {NAME("passed")};
static const EventType EVENT_REFUSED = {NAME("refused")};
static const Wait FOR_TURN = {"turn", TURN_READY, .interruptible = true, .queues = true};
static const Wait FOR_REFUSAL = {"refusal", TURN_READY, .interruptible = true};

/* Tokens are in units of 10^-18, in which nanoseconds times billionths add up exactly. */
static const Wide ONE_TOKEN = (Wide)BILLION * BILLION;

enum {
    BEGIN,
    QUEUED,
    HELD,
};

typedef struct {
    int64_t size;      /* `burst` or `permits` */
    int64_t rate;      /* a bucket's, in billionths a second */
    int64_t period_ns; /* 0 for a bucket */
} LimiterSpec;

typedef struct {
    Resource resource;
    Wide spent;          /* what it lacks of being full; beyond its size, that is debt */
    int64_t refilled_ns; /* with periods, when the current one began */
} Limiter;

static const void *read_limiter(Reader *reader, Node node)
{
    Node rate = node_option(reader, node, "rate");
    Node burst = node_option(reader, node, "burst");
    Node permits = node_option(reader, node, "permits");
    Node period = node_option(reader, node, "period");
    if (rate.json ? permits.json || period.json : burst.json || !permits.json || !period.json) {
        reader_refuse(
            reader, node,
            "give either \"rate\" and perhaps \"burst\", or both \"permits\" and \"period\"");
    }
    LimiterSpec *spec = reader_allocate(reader, sizeof *spec);
    spec->size = read_positive(reader, rate.json ? burst : permits, UNIT_COUNT, 1);
    spec->rate = read_positive(reader, rate, UNIT_NUMBER, 0);
    spec->period_ns = read_positive(reader, period, UNIT_DURATION, 0);
    return spec;
}

static void init(Engine *engine, Resource *resource)
{
    (void)engine;
    ((Limiter *)resource)->refilled_ns = resource->replica ? resource->replica->up_since_ns : 0;
}

static void refill(Limiter *limiter, Wide gained, int64_t now_ns)
{
    limiter->spent = limiter->spent > gained ? limiter->spent - gained : 0;
    limiter->refilled_ns = now_ns;
}

static Wide bucket_wait_ns(Limiter *limiter, const LimiterSpec *spec, int64_t now_ns)
{
    refill(limiter, (Wide)(now_ns - limiter->refilled_ns) * (Wide)spec->rate, now_ns);
    Wide spare = (Wide)(spec->size - 1) * ONE_TOKEN;
    return limiter->spent > spare
               ? (limiter->spent - spare + (Wide)spec->rate - 1) / (Wide)spec->rate
               : 0;
}

static Wide period_wait_ns(Limiter *limiter, const LimiterSpec *spec, int64_t now_ns)
{
    int64_t periods = (now_ns - limiter->refilled_ns) / spec->period_ns;
    refill(limiter, (Wide)periods * (Wide)spec->size,
           limiter->refilled_ns + periods * spec->period_ns);
    Wide ahead = limiter->spent / (Wide)spec->size;
    return ahead ? ahead * (Wide)spec->period_ns - (Wide)(now_ns - limiter->refilled_ns) : 0;
}

static bool is_as_new(const Engine *engine, Resource *resource)
{
    const LimiterSpec *spec = resource->spec->settings;
    (spec->period_ns ? period_wait_ns : bucket_wait_ns)((Limiter *)resource, spec, engine->now_ns);
    return ((Limiter *)resource)->spent == 0;
}

static Flow pass(Engine *engine, Task *task, Resource *limiter)
{
    step_log(engine, &EVENT_PASSED, task, limiter);
    ++*(int64_t *)limiter->tally->own;
    account_served(engine, task, limiter);
    return FLOW_DONE;
}

static Flow refuse(Engine *engine, Task *task, Resource *limiter)
{
    step_log(engine, &EVENT_REFUSED, task, limiter);
    limiter->tally->rejected++;
    return task_fail(task, ERROR_REJECTED);
}

static Flow reserve(Engine *engine, Task *task, Frame *frame, Resource *resource)
{
    const LimiterSpec *spec = resource->spec->settings;
    Limiter *limiter = (Limiter *)resource;
    int64_t timeout_ns = value_take(engine, task, &frame->step->timeout);
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    int64_t wait_ns = clamp_wide(
        (spec->period_ns ? period_wait_ns : bucket_wait_ns)(limiter, spec, engine->now_ns));
    if (wait_ns <= timeout_ns) {
        limiter->spent += spec->period_ns ? 1 : ONE_TOKEN;
        frame->phase = QUEUED;
        return wait_ns ? wait_announce(engine, task, &FOR_TURN, resource,
                                       engine_deadline(engine, wait_ns))
                       : pass(engine, task, resource);
    }
    if (!spec->period_ns || timeout_ns == 0) {
        return refuse(engine, task, resource);
    }
    frame->phase = HELD;
    return wait_announce(engine, task, &FOR_REFUSAL, resource, engine_deadline(engine, timeout_ns));
}

static Flow step_take(Engine *engine, Task *task, Frame *frame)
{
    Resource *limiter = step_resource(engine, task);
    if (frame->phase == BEGIN) {
        return reserve(engine, task, frame, limiter);
    }
    if (wait_result(task->thread) == WAKE_INTERRUPTED) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    return frame->phase == QUEUED ? pass(engine, task, limiter) : refuse(engine, task, limiter);
}

static void put_figures(json_t *object, const ResourceSpec *spec, const ResourceTally *tally)
{
    (void)spec;
    figure_put(object, "passed", *(const int64_t *)tally->own);
}

static void advise_rate(Advisor *advisor, const ResourceSpec *resource, double calls_a_second)
{
    const LimiterSpec *spec = resource->settings;
    double rate = spec->period_ns ? (double)spec->size * 1e9 / (double)spec->period_ns
                                  : (double)spec->rate / 1e9;
    if (calls_a_second > rate * 1.0001) {
        advice_warn(advisor, "%s: the offered load makes %s calls a second, and it passes %s",
                    resource->path, text_amount(calls_a_second).text, text_amount(rate).text);
    }
}

static double advise_take(Advisor *advisor, const Step *step, const Setting *setting)
{
    advice_check_timeout(advisor, step, setting);
    advice_demand(advisor, step->resource, setting, 1e9);
    return 0;
}

static const ResourceType RATE_LIMITER = {
    "rate_limiter",
    "A token bucket, or so many permits in each period.",
    KEYS({"type"}, ABOUT_KEY, {"rate", "plainNumber|null"}, {"burst", "positiveCount|null"},
         {"permits", "positiveCount|null"}, {"period", "plainDuration|null"}, {"per", "'key|null"}),
    "{\"anyOf\": [{\"required\": [\"rate\"]}, {\"required\": [\"permits\", \"period\"]}]}",
    .read = read_limiter,
    .size = sizeof(Limiter),
    .init = init,
    .is_as_new = is_as_new,
    .figures_size = sizeof(int64_t),
    .put_figures = put_figures,
    .advise_demand = advise_rate,
};

static void read_take(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->resource = read_resource_name(reader, head, &RATE_LIMITER);
}

static const StepType TAKE = {
    "Waits for its turn at a rate limiter.",
    KEYS({"take", "name"}, {"timeout", "duration|null"}, WAIT_KEYS),
    read_take,
    step_take,
    advise_take,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "take")) {
        offer_time_limit(offers, site, "timeout", ENDLESS);
    } else if (site_is(site, "rate_limiter")) {
        const LimiterSpec *spec = site->resource->settings;
        const char *key = spec->period_ns ? "permits" : "rate";
        Unit unit = spec->period_ns ? UNIT_COUNT : UNIT_NUMBER;
        int64_t base = spec->period_ns ? spec->size : spec->rate;
        offer_sizes(offers, site, CHANGE_CAPACITY, "a higher rate limit", key, unit, base, LONGER);
        offer_sizes(offers, site, CHANGE_SETTING, "a lower rate limit", key, unit, base, LESS);
        offer_sizes(offers, site, CHANGE_SETTING, "room for a larger burst", "burst", UNIT_COUNT,
                    spec->period_ns ? 0 : spec->size, MORE);
    }
}

const Policy RATE_LIMITER_POLICY = {&RATE_LIMITER, {&TAKE}, .offer_changes = offer_changes};
