/* The table of steps, and the readers of the small ones. */
#include "scenario/reader.h"

#include "support/hash.h"

#include <string.h>

static void read_sleep(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->amount = read_value(reader, head, UNIT_DURATION, 0);
}

static void read_compute(Reader *reader, Node node, Node head, Step *step)
{
    step->amount = read_value(reader, head, UNIT_DURATION, 0);
    step->timeout =
        read_value(reader, node_key(reader, node, "check_every"), UNIT_DURATION, ENDLESS);
}

static void check_probability(Reader *reader, const Value *value)
{
    if (value->form == VALUE_PLAIN && value->low > BILLION) {
        reader_refuse(reader, (Node){NULL, value->place}, "a probability is at most 1");
    }
    if (value->form == VALUE_CYCLE || value->form == VALUE_PHASES) {
        for (size_t i = 0; i < value->entry_count; i++) {
            check_probability(reader, &value->entries[i]);
        }
    }
}

static void read_fail(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    if (json_is_boolean(head.json)) {
        step->amount.low = json_is_true(head.json) ? BILLION : 0;
    } else if (json_object_get(head.json, "first")) {
        read_keys(reader, head, WORDS("first"));
        step->type = STEP_FAIL_FIRST;
        step->amount = read_value(reader, node_key(reader, head, "first"), UNIT_COUNT, 0);
    } else {
        step->amount = read_value(reader, head, UNIT_NUMBER, 0);
        check_probability(reader, &step->amount);
    }
}

static void read_permit_step(Reader *reader, Node node, Node head, Step *step)
{
    step->resource = read_resource_name(reader, head, RESOURCE_SEMAPHORE);
    if (step->type == STEP_HOLD) {
        step->body = read_steps(reader, node_required(reader, node, "do"));
    }
}

static void read_try(Reader *reader, Node node, Node head, Step *step)
{
    Node catch = node_key(reader, node, "catch");
    Node finally = node_key(reader, node, "finally");
    step->body = read_steps(reader, head);
    step->handlers.catches = node_given(catch);
    step->handlers.catch_steps = node_given(catch) ? read_steps(reader, catch) : NULL;
    step->handlers.finally_steps = node_given(finally) ? read_steps(reader, finally) : NULL;
}

static void read_repeat(Reader *reader, Node node, Node head, Step *step)
{
    step->amount = read_value(reader, head, UNIT_COUNT, 0);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static void read_choose(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    size_t count = read_array(reader, head, 0);
    Branch *branches = arena_allocate(reader->arena, count, sizeof *branches);
    bool reachable = false;
    for (size_t i = 0; i < count; i++) {
        Node branch = node_item(reader, head, i);
        read_keys(reader, branch, WORDS("weight", "do", "about"));
        branches[i].weight =
            read_value(reader, node_key(reader, branch, "weight"), UNIT_NUMBER, BILLION);
        branches[i].steps = read_steps(reader, node_required(reader, branch, "do"));
        reachable |= branches[i].weight.form != VALUE_PLAIN || branches[i].weight.low > 0;
    }
    if (!reachable) {
        reader_refuse(reader, head, "give at least one branch with a weight above 0");
    }
    step->choose.count = count;
    step->choose.branches = branches;
}

static void read_gate_step(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->resource = read_resource_name(reader, head, RESOURCE_GATE);
}

static void read_settle(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    (void)step;
    if (!json_is_true(head.json)) {
        reader_refuse(reader, head, "expected true");
    }
}

static void read_snapshot(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->snapshot.name = read_name(reader, head);
    if (strcmp(step->snapshot.name, "end") == 0) {
        reader_refuse(reader, head, "the snapshot \"end\" is always taken; choose another name");
    }
    step->snapshot.index = names_intern(reader->scenario->snapshot_names, step->snapshot.name);
}

static void read_shutdown(Reader *reader, Node node, Node head, Step *step)
{
    Node grace = node_key(reader, node, "grace");
    step->resource = read_pool_name(reader, head);
    step->shutdown.now = read_flag(reader, node_key(reader, node, "now"), false);
    step->shutdown.cancel = read_flag(reader, node_key(reader, node, "cancel"), false);
    step->shutdown.has_grace = node_given(grace);
    if (step->shutdown.has_grace && step->shutdown.now) {
        reader_refuse(reader, grace, "\"now\" leaves no time for a grace; give one of the two");
    }
    if (step->shutdown.has_grace) {
        step->timeout = read_value(reader, grace, UNIT_DURATION, 0);
    }
}

static void read_managed(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->body = read_steps(reader, head);
}

static void read_quiesce(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->resource = read_resource_name(reader, head, RESOURCE_STEALING);
}

typedef struct {
    StepType type;
    void (*read)(Reader *reader, Node node, Node head, Step *step);
    const char *keys[13]; /* the first one names the step */
} StepSyntax;

#define WAIT_KEYS "about", "on_interrupt"
#define JOIN_KEYS WAIT_KEYS, "timeout", "on_timeout", "fail_fast", "for", "blocking"

static const StepSyntax SYNTAX[] = {
    {STEP_SLEEP, read_sleep, {"sleep", WAIT_KEYS}},
    {STEP_COMPUTE, read_compute, {"compute", WAIT_KEYS, "check_every"}},
    {STEP_FAIL, read_fail, {"fail", "about"}},
    {STEP_HOLD, read_permit_step, {"hold", WAIT_KEYS, "timeout", "do"}},
    {STEP_ACQUIRE, read_permit_step, {"acquire", WAIT_KEYS, "timeout"}},
    {STEP_RELEASE, read_permit_step, {"release", "about"}},
    {STEP_FORK, read_fork, {"fork", WAIT_KEYS, "on", "count", "as"}},
    {STEP_JOIN, read_join, {"join", JOIN_KEYS, "of", "index"}},
    {STEP_FORK, read_call, {"call", JOIN_KEYS, "on", "as"}},
    /* Before "cancel", which is also one of its keys. */
    {STEP_SHUTDOWN, read_shutdown, {"shutdown", WAIT_KEYS, "now", "grace", "cancel"}},
    {STEP_CANCEL, read_cancel, {"cancel", "about", "index", "interrupt"}},
    {STEP_RETRY, read_retry, {"retry", WAIT_KEYS, "attempts", "backoff", "budget", "do"}},
    {STEP_TRY, read_try, {"try", "about", "catch", "finally"}},
    {STEP_REPEAT, read_repeat, {"repeat", "about", "do"}},
    {STEP_CHOOSE, read_choose, {"choose", "about"}},
    {STEP_BATCHES,
     read_batches,
     {"batches", WAIT_KEYS, "on", "total", "size", "min", "max", "grow_below", "shrink_above"}},
    {STEP_AWAIT, read_gate_step, {"await", WAIT_KEYS}},
    {STEP_OPEN, read_gate_step, {"open", "about"}},
    {STEP_SETTLE, read_settle, {"settle", WAIT_KEYS}},
    {STEP_SNAPSHOT, read_snapshot, {"snapshot", "about"}},
    {STEP_SPLIT, read_split, {"split", WAIT_KEYS, "threshold", "item", "ratio", "merge", "as"}},
    {STEP_MANAGED, read_managed, {"managed", "about"}},
    {STEP_QUIESCE, read_quiesce, {"quiesce", WAIT_KEYS, "timeout"}},
};

/* Blames the key that no step takes, which is most likely the misspelt name of one. */
static _Noreturn void refuse_unknown_step(Reader *reader, Node node)
{
    json_t *names = reader_keep(reader, json_object());
    json_t *keys = reader_keep(reader, json_object());
    for (size_t i = 0; i < COUNT_OF(SYNTAX); i++) {
        names_intern(names, SYNTAX[i].keys[0]);
        json_object_update(keys, reader_word_set(reader, SYNTAX[i].keys));
    }
    const char *key;
    json_t *unused;
    json_object_foreach (node.json, key, unused) {
        if (!json_object_get(keys, key)) {
            reader_refuse_name(reader, node, "unknown step", key, names);
        }
    }
    reader_refuse(reader, node, "no key names a step, as \"sleep\" does in {\"sleep\": \"5ms\"}");
}

static const StepSyntax *find_syntax(Reader *reader, Node node)
{
    read_object(reader, node);
    const StepSyntax *found = NULL;
    for (const StepSyntax *syntax = SYNTAX; syntax < SYNTAX + COUNT_OF(SYNTAX); syntax++) {
        if (!json_object_get(node.json, syntax->keys[0])) {
            continue;
        }
        if (!found) {
            found = syntax;
        } else if (found->type != STEP_SHUTDOWN || syntax->type != STEP_CANCEL) {
            reader_refuse(reader, node, "\"%s\" and \"%s\" are two steps: give each its own {...}",
                          found->keys[0], syntax->keys[0]);
        }
    }
    if (!found) {
        refuse_unknown_step(reader, node);
    }
    return found;
}

static Step *read_step(Reader *reader, Node node)
{
    const StepSyntax *syntax = find_syntax(reader, node);
    read_keys(reader, node, syntax->keys);
    Step *step = arena_allocate(reader->arena, 1, sizeof *step);
    step->type = syntax->type;
    step->path = node.path;
    step->key = hash_text(node.path);
    step->timeout = read_value(reader, node_key(reader, node, "timeout"), UNIT_DURATION, ENDLESS);
    step->ignore_interrupt =
        read_word(reader, node_key(reader, node, "on_interrupt"), WORDS("stop", "ignore"));
    syntax->read(reader, node, node_key(reader, node, syntax->keys[0]), step);
    return step;
}

Step *derive_step(Reader *reader, const Step *origin, StepType type)
{
    Step *step = arena_allocate(reader->arena, 1, sizeof *step);
    *step = (Step){
        .type = type,
        .path = origin->path,
        .key = origin->key,
        .timeout = origin->timeout,
        .ignore_interrupt = origin->ignore_interrupt,
    };
    return step;
}

const Step *read_steps(Reader *reader, Node node)
{
    size_t count = read_array(reader, node, 0);
    const Step *first = NULL;
    const Step **end = &first;
    for (size_t i = 0; i < count; i++) {
        Step *step = read_step(reader, node_item(reader, node, i));
        *end = step;
        /* A call has expanded to two steps. The arena owns them, so the cast is safe. */
        end = step->next ? &((Step *)step->next)->next : &step->next;
    }
    return first;
}
