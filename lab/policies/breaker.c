/* Resilience4j's circuit breaker. It has no timer: each call first makes the changes that are due.
 */
#include "policies/kit.h"

static const EventType EVENT_ADMITTED = {NAME("admitted")};
static const EventType EVENT_REFUSED = {NAME("refused")};
static const EventType EVENT_RECORDED = {NAME("recorded"), .words = {FIELD("result")}};
static const EventType EVENT_TURNED = {NAME("turned"), {FIELD("at")}, {FIELD("state")}};

typedef struct {
    int64_t window, min_calls, probes;
    int64_t failure_rate, slow_rate; /* billionths */
    int64_t slow_after_ns, open_for_ns, probe_timeout_ns;
    Causes errors;
    bool window_in_seconds, auto_half_open;
} BreakerSpec;

typedef enum {
    CLOSED,
    OPEN,
    HALF_OPEN,
} State;

typedef struct {
    int64_t calls, failed, slow;
} Results;

/* The results of one second, or in a window of counts one result. */
typedef struct {
    Link link;
    int64_t number;
    Results results;
} Bucket;

typedef struct {
    int64_t opened, open_ns;
} Figures;

typedef struct {
    Resource resource;
    const BreakerSpec *spec;
    Figures *figures;
    State state;
    int64_t since_ns, permits, recorded;
    List buckets;
    Results window;
} Breaker;

static void read_window(Reader *reader, Node node, BreakerSpec *spec)
{
    spec->window_in_seconds = json_is_string(node.json);
    spec->window =
        read_positive(reader, node, spec->window_in_seconds ? UNIT_DURATION : UNIT_COUNT, 100);
    if (spec->window_in_seconds && spec->window % BILLION != 0) {
        reader_refuse(reader, node, "a window of time is whole seconds, such as \"10s\"");
    }
    spec->window /= spec->window_in_seconds ? BILLION : 1;
}

static int64_t read_rate(Reader *reader, Node node, int64_t absent)
{
    read_positive(reader, node, UNIT_NUMBER, absent);
    return read_share(reader, node, absent);
}

static int64_t read_span(Reader *reader, Node node, int64_t absent)
{
    int64_t ns = read_plain(reader, node, UNIT_DURATION, absent);
    if (ns == 0) {
        reader_refuse(reader, node, "must be above 0; no limit is \"forever\"");
    }
    return ns;
}

static const void *read_breaker(Reader *reader, Node node)
{
    BreakerSpec *spec = reader_allocate(reader, sizeof *spec);
    read_window(reader, node_option(reader, node, "window"), spec);
    spec->min_calls =
        read_positive(reader, node_option(reader, node, "min_calls"), UNIT_COUNT, 100);
    spec->probes = read_positive(reader, node_option(reader, node, "probes"), UNIT_COUNT, 10);
    spec->failure_rate = read_rate(reader, node_option(reader, node, "failure_rate"), BILLION / 2);
    spec->slow_rate = read_rate(reader, node_option(reader, node, "slow_rate"), BILLION);
    spec->slow_after_ns =
        read_plain(reader, node_option(reader, node, "slow_after"), UNIT_DURATION, 60 * BILLION);
    spec->open_for_ns = read_span(reader, node_option(reader, node, "open_for"), 60 * BILLION);
    spec->probe_timeout_ns = read_span(reader, node_option(reader, node, "probe_timeout"), ENDLESS);
    spec->auto_half_open = read_flag(reader, node_option(reader, node, "auto_half_open"), false);
    spec->errors = read_causes(reader, node, ALL_CAUSES);
    return spec;
}

static void init(Engine *engine, Resource *resource)
{
    (void)engine;
    Breaker *breaker = (Breaker *)resource;
    breaker->spec = resource->spec->settings;
    breaker->figures = resource->tally->own;
}

static void add_results(Results *sum, Results more, int64_t sign)
{
    *sum = (Results){sum->calls + sign * more.calls, sum->failed + sign * more.failed,
                     sum->slow + sign * more.slow};
}

static void forget_up_to(Engine *engine, Breaker *breaker, int64_t number)
{
    LIST_EACH (link, &breaker->buckets) {
        Bucket *bucket = OWNER(link, Bucket, link);
        if (bucket->number > number) {
            return;
        }
        add_results(&breaker->window, bucket->results, -1);
        list_remove(&breaker->buckets, link);
        engine_give(engine, bucket, sizeof *bucket);
    }
}

static void remember(Engine *engine, Breaker *breaker, Results result)
{
    int64_t number =
        breaker->spec->window_in_seconds ? engine->now_ns / BILLION : breaker->recorded++;
    if (breaker->state == CLOSED) {
        forget_up_to(engine, breaker, number - breaker->spec->window);
    }
    Bucket *last = breaker->buckets.last ? OWNER(breaker->buckets.last, Bucket, link) : NULL;
    if (!last || last->number != number) {
        last = engine_take(engine, sizeof *last);
        last->number = number;
        list_append(&breaker->buckets, &last->link);
    }
    add_results(&last->results, result, 1);
    add_results(&breaker->window, result, 1);
}

static void enter_state(Engine *engine, Breaker *breaker, State state, int64_t at_ns)
{
    if (breaker->state == OPEN) {
        breaker->figures->open_ns =
            add_saturating(breaker->figures->open_ns, at_ns - breaker->since_ns);
    }
    breaker->figures->opened += state == OPEN;
    breaker->state = state;
    breaker->since_ns = at_ns;
    breaker->permits = breaker->spec->probes;
    forget_up_to(engine, breaker, ENDLESS);
}

static void turn(Engine *engine, Task *task, Breaker *breaker, State state, int64_t at_ns)
{
    static const char *const NAMES[] = {
        [CLOSED] = "closed", [OPEN] = "open", [HALF_OPEN] = "half_open"};
    INVARIANT(state != breaker->state && at_ns <= engine->now_ns);
    engine_log(engine, (Event){&EVENT_TURNED, task, task->frame->step, &breaker->resource,
                               .numbers = {at_ns}, .words = {NAMES[state]}});
    enter_state(engine, breaker, state, at_ns);
}

/* When time alone next changes the state, or ENDLESS. */
static int64_t next_change_ns(const Breaker *breaker)
{
    if (breaker->state == HALF_OPEN) {
        return add_saturating(breaker->since_ns, breaker->spec->probe_timeout_ns);
    }
    bool is_timed = breaker->state == OPEN && breaker->spec->auto_half_open;
    return is_timed ? add_saturating(breaker->since_ns, breaker->spec->open_for_ns) : ENDLESS;
}

static void catch_up(Engine *engine, Task *task, Breaker *breaker)
{
    while (next_change_ns(breaker) <= engine->now_ns) {
        turn(engine, task, breaker, breaker->state == OPEN ? HALF_OPEN : OPEN,
             next_change_ns(breaker));
    }
}

/* With both timers it goes round for as long as nobody calls, so whole rounds are counted at once.
 */
static void skip_whole_rounds(Breaker *breaker, int64_t now_ns)
{
    const BreakerSpec *spec = breaker->spec;
    if (breaker->state != CLOSED && spec->auto_half_open) {
        int64_t round_ns = add_saturating(spec->open_for_ns, spec->probe_timeout_ns);
        int64_t rounds = (now_ns - breaker->since_ns) / round_ns;
        breaker->since_ns += rounds * round_ns;
        breaker->figures->opened = add_saturating(breaker->figures->opened, rounds);
        breaker->figures->open_ns =
            add_saturating(breaker->figures->open_ns, rounds * spec->open_for_ns);
    }
}

static void finish(Engine *engine, Resource *resource)
{
    Breaker *breaker = (Breaker *)resource;
    skip_whole_rounds(breaker, engine->now_ns);
    while (next_change_ns(breaker) <= engine->now_ns) {
        enter_state(engine, breaker, breaker->state == OPEN ? HALF_OPEN : OPEN,
                    next_change_ns(breaker));
    }
    engine->tally->is_holding_back |= engine->is_over && breaker->state == OPEN;
    enter_state(engine, breaker, CLOSED, engine->now_ns);
}

static bool admit(Engine *engine, Task *task, Breaker *breaker)
{
    catch_up(engine, task, breaker);
    if (breaker->state == OPEN && engine->now_ns - breaker->since_ns > breaker->spec->open_for_ns) {
        turn(engine, task, breaker, HALF_OPEN, engine->now_ns);
    }
    bool admitted =
        breaker->state == CLOSED || (breaker->state == HALF_OPEN && breaker->permits > 0);
    step_log(engine, admitted ? &EVENT_ADMITTED : &EVENT_REFUSED, task, &breaker->resource);
    breaker->permits -= admitted && breaker->state == HALF_OPEN;
    breaker->resource.tally->rejected += !admitted;
    return admitted;
}

static int64_t calls_needed(const BreakerSpec *spec, State state)
{
    if (state == HALF_OPEN) {
        return smaller(spec->min_calls, spec->probes);
    }
    return spec->window_in_seconds ? spec->min_calls : smaller(spec->min_calls, spec->window);
}

static void judge(Engine *engine, Task *task, Breaker *breaker)
{
    const BreakerSpec *spec = breaker->spec;
    const Results *window = &breaker->window;
    if (window->calls < calls_needed(spec, breaker->state)) {
        return;
    }
    if (window->failed * BILLION >= spec->failure_rate * window->calls ||
        window->slow * BILLION >= spec->slow_rate * window->calls) {
        turn(engine, task, breaker, OPEN, engine->now_ns);
    } else if (breaker->state == HALF_OPEN) {
        turn(engine, task, breaker, CLOSED, engine->now_ns);
    }
}

static void log_result(Engine *engine, Task *task, Breaker *breaker, const char *result)
{
    catch_up(engine, task, breaker);
    engine_log(engine, (Event){&EVENT_RECORDED, task, task->frame->step, &breaker->resource,
                               .words = {result}});
}

static void ignore_call(Engine *engine, Task *task, Breaker *breaker)
{
    log_result(engine, task, breaker, "ignored");
    breaker->permits += breaker->state == HALF_OPEN;
}

static void record_call(Engine *engine, Task *task, Breaker *breaker, int64_t took_ns)
{
    log_result(engine, task, breaker, task_failing(task) ? "failed" : "ok");
    if (breaker->state != OPEN) {
        remember(engine, breaker,
                 (Results){1, task_failing(task), took_ns > breaker->spec->slow_after_ns});
        judge(engine, task, breaker);
    }
}

static Flow step_guard(Engine *engine, Task *task, Frame *frame)
{
    Breaker *breaker = (Breaker *)step_resource(engine, task);
    int64_t *began_ns = STATE(frame, int64_t);
    if (frame->phase++ == 0) {
        *began_ns = engine->now_ns;
        return admit(engine, task, breaker) ? task_push(engine, task, frame->step->body, frame->key)
                                            : task_fail(task, ERROR_OPEN);
    }
    if (task_failing(task) && !causes_hold(breaker->spec->errors, task->failure.cause)) {
        ignore_call(engine, task, breaker);
    } else {
        record_call(engine, task, breaker, engine->now_ns - *began_ns);
    }
    return FLOW_DONE;
}

static void abandon_guard(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase > 0 && !frame->step->resource->service) {
        ignore_call(engine, task, (Breaker *)step_resource(engine, task));
    }
}

static void put_figures(json_t *object, const ResourceSpec *spec, const ResourceTally *tally)
{
    (void)spec;
    const Figures *figures = tally->own;
    figure_put(object, "opened", figures->opened);
    figure_put(object, "open_ns", figures->open_ns);
}

static void advise_traffic(Advisor *advisor, const ResourceSpec *resource, double calls_a_second)
{
    const BreakerSpec *spec = resource->settings;
    double seconds =
        fmin(advisor->load_seconds, spec->window_in_seconds ? (double)spec->window : INFINITY);
    int64_t needed = calls_needed(spec, CLOSED);
    if (calls_a_second > 0 && calls_a_second * seconds * 1.0001 < (double)needed) {
        advice_warn(
            advisor,
            "%s: this breaker can never open: it needs %s calls in its window, and gets at most about %s in %s s; lower \"min_calls\"",
            resource->path, text_count(needed).text, text_amount(calls_a_second * seconds).text,
            text_amount(seconds).text);
    }
}

static double advise_guard(Advisor *advisor, const Step *step, const Setting *setting)
{
    const BreakerSpec *spec = step->resource->settings;
    if (setting->canceller && causes_hold(spec->errors, ERROR_INTERRUPTED)) {
        advice_warn(
            advisor,
            "%s: this breaker counts the cancels of %s as failures; leave \"interrupted\" out of its \"errors\"",
            step->resource->path, setting->canceller->path);
    }
    if (setting->eager_retry) {
        advice_warn(
            advisor,
            "%s: this retry has no backoff, so it spends its attempts at once on the open breaker \"%s\"; add a backoff, or leave \"open\" out of its \"errors\"",
            setting->eager_retry->path, step->resource->name);
    }
    advice_demand(advisor, step->resource, setting, fmin(setting->surge, 1e9) * 1e9);
    return advice_body(advisor, step, setting);
}

static const ResourceType BREAKER = {
    "breaker",
    "A circuit breaker like Resilience4j's.",
    KEYS({"type"}, ABOUT_KEY, {"window", "positiveCount|plainDuration|null"},
         {"min_calls", "positiveCount|null"}, {"failure_rate", "share|null"},
         {"slow_after", "plainDuration|null"}, {"slow_rate", "share|null"},
         {"open_for", "plainDuration|null"}, {"auto_half_open", "flag|null"},
         {"probes", "positiveCount|null"}, {"probe_timeout", "plainDuration|null"},
         {"errors", "causes|null"}),
    .read = read_breaker,
    .size = sizeof(Breaker),
    .init = init,
    .finish = finish,
    .figures_size = sizeof(Figures),
    .put_figures = put_figures,
    .advise_demand = advise_traffic,
};

static void read_guard(Reader *reader, Node node, Node head, Step *step)
{
    step->resource = read_resource_name(reader, head, &BREAKER);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static const StepType GUARD = {
    "Runs `do` unless the breaker refuses, and records how it ended.",
    KEYS({"guard", "name"}, {"do", "steps", REQUIRED}, ABOUT_KEY),
    read_guard,
    step_guard,
    advise_guard,
    abandon_guard,
};

static void offer_settings(Offers *offers, const Site *site)
{
    int64_t open_ns = site_amount(site, "open_for", UNIT_DURATION, 60 * BILLION);
    offer_sizes(offers, site, CHANGE_SETTING, "a breaker that tries again sooner", "open_for",
                UNIT_DURATION, open_ns, SHORTER);
    offer_sizes(offers, site, CHANGE_SETTING, "a breaker that stays open longer", "open_for",
                UNIT_DURATION, open_ns, FACTORS(2, 4, 10));
    offer_sizes(offers, site, CHANGE_SETTING, "a time limit on the breaker's trial calls",
                "probe_timeout", UNIT_DURATION, offers->patience_ns, FACTORS(5, 2, 1));
    offer_sizes(offers, site, CHANGE_SETTING, "a breaker that is slower to open", "min_calls",
                UNIT_COUNT, site_amount(site, "min_calls", UNIT_COUNT, 100), FACTORS(2, 4, 10));
    offer_value(offers, site, CHANGE_SETTING,
                "a breaker that counts only the dependency's own failures", "errors",
                json_pack("[sss]", "fault", "timeout", "crashed"));
    json_t *change =
        offer_value(offers, site, CHANGE_SETTING, "a breaker that opens on slow calls",
                    "slow_after", amount_json(UNIT_DURATION, (double)offers->patience_ns / 2));
    change_also(change, site, "slow_rate", json_real(0.5));
}

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "breaker")) {
        offer_settings(offers, site);
    } else if (site_is(site, "call") && !site_is_inside(site, "guard")) {
        json_t *step = json_pack("{s:n}", "guard");
        json_t *change =
            offer_guard(offers, site, "a circuit breaker", step, json_string("a breaker"));
        json_t *breaker = json_pack("{s:s, s:i, s:i, s:o, s:f, s:s}", "type", "breaker", "window",
                                    20, "min_calls", 10, "slow_after",
                                    amount_json(UNIT_DURATION, (double)offers->patience_ns),
                                    "slow_rate", 0.5, "open_for", "5s");
        json_object_set_new(step, "guard",
                            change_add_resource(offers, change, site, "breaker", breaker));
    }
}

const Policy BREAKER_POLICY = {&BREAKER, {&GUARD}, .offer_changes = offer_changes};
