#include "scenario/reader.h"

enum {
    MOST_STEALING_THREADS = 32767
};

/* In the order of ResourceType. */
static const char *const TYPE_NAMES[] = {"executor", "stealing", "semaphore",
                                         "gate",     "budget",   NULL};

static void read_pool_size(Reader *reader, Node node, ExecutorSpec *spec)
{
    Node threads = node_key(reader, node, "threads");
    Node core = node_key(reader, node, "core");
    Node max = node_key(reader, node, "max");
    if (threads.json ? core.json || max.json : !core.json || !max.json) {
        reader_refuse(reader, node, "give either \"threads\", or both \"core\" and \"max\"");
    }
    spec->core = read_plain(reader, threads.json ? threads : core, UNIT_COUNT, 0);
    spec->max = read_between(reader, threads.json ? threads : max, 1, ENDLESS, 0);
    if (spec->max < spec->core) {
        reader_refuse(reader, max, "must be at least \"core\"");
    }
}

static void read_executor(Reader *reader, Node node, ResourceSpec *resource)
{
    read_keys(reader, node,
              WORDS("type", "about", "threads", "core", "max", "queue", "on_full", "keep_alive",
                    "grow", "order", "remove_cancelled"));
    ExecutorSpec *spec = &resource->executor;
    read_pool_size(reader, node, spec);
    spec->queue = read_plain(reader, node_key(reader, node, "queue"), UNIT_COUNT, ENDLESS);
    Node on_full = node_key(reader, node, "on_full");
    spec->on_full = (OnFull)read_word(
        reader, on_full, WORDS("abort", "caller_runs", "discard", "discard_oldest", "block"));
    spec->keep_alive_ns =
        read_plain(reader, node_key(reader, node, "keep_alive"), UNIT_DURATION, 60 * BILLION);
    spec->threads_first =
        read_word(reader, node_key(reader, node, "grow"), WORDS("queue_first", "threads_first"));
    spec->lifo = read_word(reader, node_key(reader, node, "order"), WORDS("fifo", "lifo"));
    spec->remove_cancelled = read_flag(reader, node_key(reader, node, "remove_cancelled"), false);
    if (spec->on_full == ON_FULL_DISCARD_OLDEST && spec->queue == 0) {
        reader_refuse(reader, on_full,
                      "discard_oldest needs a queue of at least 1 (with none, the JDK overflows "
                      "its stack)");
    }
}

static void read_stealing(Reader *reader, Node node, ResourceSpec *resource)
{
    read_keys(reader, node,
              WORDS("type", "about", "parallelism", "async_mode", "max_threads", "min_runnable",
                    "saturate", "fork_cost", "steal_cost"));
    StealingSpec *spec = &resource->stealing;
    spec->parallelism = read_between(reader, node_required(reader, node, "parallelism"), 1,
                                     MOST_STEALING_THREADS, 0);
    spec->max_threads = read_between(reader, node_key(reader, node, "max_threads"),
                                     spec->parallelism, ENDLESS, MOST_STEALING_THREADS);
    spec->min_runnable = read_plain(reader, node_key(reader, node, "min_runnable"), UNIT_COUNT, 1);
    spec->async_mode = read_flag(reader, node_key(reader, node, "async_mode"), false);
    spec->saturate = read_flag(reader, node_key(reader, node, "saturate"), false);
    spec->fork_cost_ns = read_plain(reader, node_key(reader, node, "fork_cost"), UNIT_DURATION, 0);
    spec->steal_cost_ns =
        read_plain(reader, node_key(reader, node, "steal_cost"), UNIT_DURATION, 0);
}

static void read_semaphore(Reader *reader, Node node, ResourceSpec *resource)
{
    read_keys(reader, node, WORDS("type", "about", "permits", "fair", "capacity"));
    SemaphoreSpec *spec = &resource->semaphore;
    spec->permits = read_plain(reader, node_required(reader, node, "permits"), UNIT_COUNT, 0);
    spec->capacity =
        read_plain(reader, node_key(reader, node, "capacity"), UNIT_COUNT, spec->permits);
    spec->fair = read_flag(reader, node_key(reader, node, "fair"), true);
}

static void read_gate(Reader *reader, Node node, ResourceSpec *resource)
{
    (void)resource;
    read_keys(reader, node, WORDS("type", "about"));
}

static void read_budget(Reader *reader, Node node, ResourceSpec *resource)
{
    read_keys(reader, node, WORDS("type", "about", "tokens", "per_request", "per_second"));
    BudgetSpec *spec = &resource->budget;
    spec->tokens = read_plain(reader, node_required(reader, node, "tokens"), UNIT_NUMBER, 0);
    spec->per_request = read_plain(reader, node_key(reader, node, "per_request"), UNIT_NUMBER, 0);
    spec->per_second = read_plain(reader, node_key(reader, node, "per_second"), UNIT_NUMBER, 0);
}

void read_resources(Reader *reader, Node node)
{
    static void (*const READERS[])(Reader *, Node, ResourceSpec *) = {
        [RESOURCE_EXECUTOR] = read_executor,   [RESOURCE_STEALING] = read_stealing,
        [RESOURCE_SEMAPHORE] = read_semaphore, [RESOURCE_GATE] = read_gate,
        [RESOURCE_BUDGET] = read_budget,
    };
    Words names = read_sorted_names(reader, node);
    size_t count = json_object_size(node.json);
    ResourceSpec *resources = arena_allocate(reader->arena, count, sizeof *resources);
    for (size_t i = 0; i < count; i++) {
        Node one = node_key(reader, node, names[i]);
        read_object(reader, one);
        resources[i].name = names[i];
        resources[i].index = i;
        resources[i].type =
            (ResourceType)read_word(reader, node_required(reader, one, "type"), TYPE_NAMES);
        READERS[resources[i].type](reader, one, &resources[i]);
    }
    reader->resource_names = reader_word_set(reader, names);
    reader->scenario->resources = resources;
    reader->scenario->resource_count = count;
}

static const ResourceSpec *find_resource(Reader *reader, Node node)
{
    const char *name = read_name(reader, node);
    if (!json_object_get(reader->resource_names, name)) {
        reader_refuse_name(reader, node, "no resource", name, reader->resource_names);
    }
    return &reader->scenario->resources[names_intern(reader->resource_names, name)];
}

const ResourceSpec *read_resource_name(Reader *reader, Node node, ResourceType type)
{
    const ResourceSpec *resource = find_resource(reader, node);
    if (resource->type != type) {
        reader_refuse(reader, node, "\"%s\" is of type %s, but this needs type %s", resource->name,
                      TYPE_NAMES[resource->type], TYPE_NAMES[type]);
    }
    return resource;
}

const ResourceSpec *read_pool_name(Reader *reader, Node node)
{
    const ResourceSpec *resource = find_resource(reader, node);
    if (resource->type != RESOURCE_EXECUTOR && resource->type != RESOURCE_STEALING) {
        reader_refuse(reader, node,
                      "\"%s\" is of type %s, but this needs type executor or stealing",
                      resource->name, TYPE_NAMES[resource->type]);
    }
    return resource;
}

const ResourceSpec *read_on(Reader *reader, Node object)
{
    Node on = node_key(reader, object, "on");
    return node_given(on) ? read_pool_name(reader, on) : NULL;
}
