/* The steps that steer a task: try, repeat and choose. */
#include "policies/kit.h"

static const EventType EVENT_ROUND = {NAME("round"), {FIELD("n")}};

typedef struct {
    Causes caught;
    bool is_bare; /* it has neither key */
    const Step *catch_steps, *finally_steps;
} Handlers;

typedef struct {
    int64_t done, count;
    uint64_t outer_subject;
} Loop;

typedef struct {
    Value weight;
    const Step *steps;
} Branch;

typedef struct {
    size_t count;
    const Branch *branches;
    bool is_per_request;
} Choice;

static void read_try(Reader *reader, Node node, Node head, Step *step)
{
    Node catch = node_key(reader, node, "catch");
    Node finally = node_key(reader, node, "finally");
    step->body = read_steps(reader, head);
    Handlers *handlers = reader_allocate(reader, sizeof *handlers);
    step->settings = handlers;
    if (!node_given(catch) && node_option(reader, node, "errors").json) {
        reader_refuse(reader, node_key(reader, node, "errors"), "applies only with \"catch\"");
    }
    handlers->is_bare = !node_given(catch) && !node_given(finally);
    handlers->caught = node_given(catch) ? read_causes(reader, node, ALL_CAUSES) : 0;
    handlers->catch_steps = node_given(catch) ? read_steps(reader, catch) : NULL;
    handlers->finally_steps = node_given(finally) ? read_steps(reader, finally) : NULL;
}

static Flow step_try(Engine *engine, Task *task, Frame *frame)
{
    enum {
        BEGIN,
        AFTER_BODY,
        AFTER_CATCH,
        AFTER_FINALLY
    };
    const Handlers *handlers = frame->step->settings;
    Failure *put_aside = STATE(frame, Failure);
    switch (frame->phase++) {
    case BEGIN:
        return task_push(engine, task, frame->step->body, frame->key);
    case AFTER_BODY:
        if (!task_failing(task) || !causes_hold(handlers->caught, task->failure.cause)) {
            return FLOW_ON;
        }
        task_fail(task, ERROR_NONE);
        return task_push(engine, task, handlers->catch_steps, frame->key);
    case AFTER_CATCH:
        *put_aside = task->failure;
        frame->shields = true;
        task_fail(task, ERROR_NONE);
        return task_push(engine, task, handlers->finally_steps, frame->key);
    default:
        frame->shields = false;
        if (!task_failing(task)) {
            task->failure = *put_aside;
        }
        return FLOW_DONE;
    }
}

static double advise_try(Advisor *advisor, const Step *step, const Setting *setting)
{
    const Handlers *handlers = step->settings;
    if (handlers->is_bare) {
        advice_warn(
            advisor,
            "%s: with neither \"catch\" nor \"finally\" this try does nothing; to swallow errors, add \"catch\": []",
            step->path);
    }
    advice_walk(advisor, step, handlers->catch_steps, *setting, 1e-9);
    double ns = advice_body(advisor, step, setting);
    return ns + advice_walk(advisor, step, handlers->finally_steps, *setting, 1);
}

static void read_repeat(Reader *reader, Node node, Node head, Step *step)
{
    step->amount = read_value(reader, head, UNIT_COUNT, 0);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static Flow step_repeat(Engine *engine, Task *task, Frame *frame)
{
    Loop *loop = STATE(frame, Loop);
    if (frame->phase == 0) {
        frame->phase = 1;
        loop->count = value_take(engine, task, &frame->step->amount);
        loop->done = 0;
        loop->outer_subject = task->subject;
    }
    if (task_failing(task) || loop->done == loop->count) {
        task->subject = loop->outer_subject;
        return FLOW_DONE;
    }
    int64_t round = ++loop->done;
    task->subject = hash_mix(hash_mix(loop->outer_subject, frame->step->key), (uint64_t)round);
    engine_log(engine, (Event){&EVENT_ROUND, task, frame->step, .numbers = {round}});
    return task_push(engine, task, frame->step->body, hash_mix(frame->key, (uint64_t)round));
}

static double advise_repeat(Advisor *advisor, const Step *step, const Setting *setting)
{
    return advice_walk(advisor, step, step->body, *setting, advice_mean(&step->amount));
}

static void read_choose(Reader *reader, Node node, Node head, Step *step)
{
    bool is_per_request =
        read_word(reader, node_option(reader, node, "per"), WORDS("attempt", "request"));
    size_t count = read_array(reader, head, 0);
    Branch *branches = arena_allocate(reader->arena, count, sizeof *branches);
    bool reachable = false;
    for (size_t i = 0; i < count; i++) {
        Node branch = node_item(reader, head, i);
        read_keys(reader, branch, WORDS("weight", "do", "about"));
        branches[i].weight =
            read_value(reader, node_key(reader, branch, "weight"), UNIT_NUMBER, BILLION);
        if (is_per_request && branches[i].weight.form != VALUE_PLAIN) {
            reader_refuse(reader, node_key(reader, branch, "weight"),
                          "must be a plain number with \"per\": \"request\"");
        }
        branches[i].steps = read_steps(reader, node_required(reader, branch, "do"));
        reachable |= branches[i].weight.form != VALUE_PLAIN || branches[i].weight.low > 0;
    }
    if (!reachable) {
        reader_refuse(reader, head, "give at least one branch with a weight above 0");
    }
    Choice *choice = reader_allocate(reader, sizeof *choice);
    *choice = (Choice){count, branches, is_per_request};
    step->settings = choice;
}

static Flow step_choose(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    const Choice *choice = step->settings;
    if (frame->phase++ > 0) {
        return FLOW_DONE;
    }
    /* Each branch in turn displaces the choice so far, with its share of the weight so far. */
    uint64_t key = hash_mix(choice->is_per_request ? task->subject : frame->key, step->key);
    double total = 0;
    int64_t chosen = -1;
    for (size_t i = 0; i < choice->count; i++) {
        double weight = (double)value_take(engine, task, &choice->branches[i].weight);
        total += weight;
        if (random_open_unit(hash_mix(key, i)) * total <= weight && weight > 0) {
            chosen = (int64_t)i;
        }
    }
    if (chosen < 0) {
        return FLOW_DONE;
    }
    engine_log(engine, (Event){&EVENT_CHOSE, task, step, .numbers = {chosen}});
    return task_push(engine, task, choice->branches[chosen].steps, frame->key);
}

static double advise_choose(Advisor *advisor, const Step *step, const Setting *setting)
{
    const Choice *choice = step->settings;
    double total = 0;
    double ns = 0;
    for (size_t i = 0; i < choice->count; i++) {
        total += advice_mean(&choice->branches[i].weight);
    }
    for (size_t i = 0; i < choice->count && total > 0; i++) {
        const Branch *branch = &choice->branches[i];
        ns += advice_walk(advisor, step, branch->steps, *setting,
                          advice_mean(&branch->weight) / total);
    }
    return ns;
}

static const StepType TRY = {
    "Runs steps; `catch` swallows an error.",
    KEYS({"try", "steps"}, {"catch", "steps|null"}, {"finally", "steps|null"},
         {"errors", "causes|null"}, ABOUT_KEY),
    read_try,
    step_try,
    advise_try,
};

static const StepType REPEAT = {
    "Runs `do` so many times.",
    KEYS({"repeat", "count"}, {"do", "steps", REQUIRED}, ABOUT_KEY),
    read_repeat,
    step_repeat,
    advise_repeat,
};

static const StepType CHOOSE = {
    "Runs one branch, by weight.",
    KEYS({"choose", "branches"}, {"per", "'attempt|'request|null"}, ABOUT_KEY),
    read_choose,
    step_choose,
    advise_choose,
};

const Policy CONTROL_POLICY = {.steps = {&TRY, &REPEAT, &CHOOSE}};
