/* The top level of a scenario. */
#include "scenario/reader.h"

#include <stdlib.h>

enum {
    MOST_WINDOWS = 64,
    MOST_SUMMARY_ROWS = 250000,
};

static void read_windows(Reader *reader, Node node)
{
    Words names = read_sorted_names(reader, node);
    size_t count = json_object_size(node.json);
    if (count > MOST_WINDOWS) {
        reader_refuse(reader, node, "more than the limit of %d windows", MOST_WINDOWS);
    }
    Window *windows = arena_allocate(reader->arena, count, sizeof *windows);
    for (size_t i = 0; i < count; i++) {
        Node one = node_key(reader, node, names[i]);
        read_array(reader, one, 2);
        windows[i].name = names[i];
        windows[i].from_ns = read_plain(reader, node_item(reader, one, 0), UNIT_DURATION, 0);
        windows[i].to_ns = read_plain(reader, node_item(reader, one, 1), UNIT_DURATION, 0);
        if (windows[i].from_ns > windows[i].to_ns) {
            reader_refuse(reader, one, "the window ends before it begins");
        }
    }
    reader->scenario->windows = windows;
    reader->scenario->window_count = count;
}

static void read_caveats(Reader *reader, Node node)
{
    for (Words name = read_sorted_names(reader, node); *name; name++) {
        Node one = node_option(reader, node, *name);
        if (one.json && !json_is_string(one.json)) {
            reader_refuse(reader, one, "expected text");
        }
    }
}

static int64_t read_limit(Reader *reader, Node limits, const char *key, int64_t absent)
{
    Node node = node_key(reader, limits, key);
    if (read_plain(reader, node, UNIT_COUNT, absent) == ENDLESS) {
        return HIGHEST_LIMIT;
    }
    return read_between(reader, node, 1, HIGHEST_LIMIT, absent);
}

static void read_limits(Reader *reader, Node node, Limits *limits)
{
    if (node.json) {
        read_keys(reader, node,
                  WORDS("events", "steps_per_instant", "live_tasks", "threads", "wall"));
    }
    limits->events = read_limit(reader, node, "events", 30000000);
    limits->steps_per_instant = read_limit(reader, node, "steps_per_instant", 15000000);
    limits->live_tasks = read_limit(reader, node, "live_tasks", DEFAULT_LIVE_TASKS);
    limits->threads = read_limit(reader, node, "threads", 20000);
    limits->wall_ns =
        read_plain(reader, node_key(reader, node, "wall"), UNIT_DURATION, 25 * BILLION);
}

static void check_summary_size(Reader *reader, const Scenario *scenario)
{
    size_t rows = scenario->kind_count * (1 + scenario->window_count) +
                  scenario->resource_count * (1 + json_object_size(scenario->snapshot_names));
    if (rows > MOST_SUMMARY_ROWS) {
        reader_refuse(
            reader, (Node){NULL, ""},
            "the summary would pass the limit of 250,000 rows; use fewer windows or snapshots");
    }
}

typedef struct {
    Scenario *scenario;
    Language language;
} Reading;

static void read_scenario(Reader *reader, void *context)
{
    const Reading *reading = context;
    Scenario *scenario = reading->scenario;
    reader->language = reading->language;
    reader->scenario = scenario;
    reader->arena = &scenario->arena;
    Node top = {scenario->json, ""};
    read_object(reader, top);
    Node format = node_key(reader, top, "format");
    if (format.json && json_integer_value(format.json) != 1) {
        reader_refuse(reader, format, "%s",
                      json_is_integer(format.json) ? "this evlab reads format 1"
                                                   : "expected 1, with no quotes or decimal point");
    }
    read_keys(reader, top,
              WORDS("format", "about", "seed", "params", "cases", "cores", "resources", "tasks",
                    "load", "until", "windows", "limits", "expect", "expect_real", "objectives",
                    "inject", "services", "zones", "caveats"));
    node_required(reader, top, "format");
    Node seed = node_key(reader, top, "seed");
    if (seed.json && !json_is_integer(seed.json)) {
        reader_refuse(reader, seed, "expected a whole number");
    }
    scenario->seed = seed.json ? json_integer_value(seed.json) : 1;
    scenario->cores = read_cores(reader, node_key(reader, top, "cores"));
    scenario->until_ns = read_plain(reader, node_key(reader, top, "until"), UNIT_DURATION, ENDLESS);
    read_limits(reader, node_key(reader, top, "limits"), &scenario->limits);
    read_windows(reader, node_key(reader, top, "windows"));
    read_caveats(reader, node_option(reader, top, "caveats"));
    scenario->zones = read_between(reader, node_option(reader, top, "zones"), 1, MOST_REPLICAS, 1);
    declare_services(reader, node_option(reader, top, "services"));
    read_resources(reader, top);
    read_kinds(reader, node_required(reader, top, "tasks"));
    read_sources(reader, node_required(reader, top, "load"),
                 json_array_size(json_object_get(top.json, "inject")));
    read_services(reader, node_option(reader, top, "services"));
    check_boundaries(reader);
    read_objectives(reader, node_option(reader, top, "objectives"));
    read_injections(reader, node_option(reader, top, "inject"));
    check_summary_size(reader, scenario);
}

Scenario *scenario_create(json_t *resolved, Language language, Problem *problem)
{
    Scenario *scenario = memory_allocate(1, sizeof *scenario);
    scenario->json = json_incref(resolved);
    scenario->retry_names = json_object();
    scenario->snapshot_names = json_object();
    if (!reader_run(read_scenario, &(Reading){scenario, language}, problem)) {
        scenario_destroy(scenario);
        return NULL;
    }
    return scenario;
}

void scenario_destroy(Scenario *scenario)
{
    if (!scenario) {
        return;
    }
    json_decref(scenario->json);
    json_decref(scenario->params);
    json_decref(scenario->retry_names);
    json_decref(scenario->snapshot_names);
    free(scenario->kinds);
    arena_finish(&scenario->arena);
    free(scenario);
}
