#include "scenario/reader.h"

static const Objective DEFAULT_OBJECTIVE = {
    .within_ns = ENDLESS, .slot_ns = BILLION, .down_below = BILLION / 10 * 9};

const Key OBJECTIVE_KEYS[] = {{"within", "plainDuration|null"},
                              {"down_below", "share|null"},
                              {"slot", "plainDuration|null"},
                              ABOUT_KEY,
                              {NULL}};

static void check_companion(Reader *reader, Node node, const char *key, const char *needed)
{
    if (json_object_get(node.json, key) && !json_object_get(node.json, needed)) {
        reader_refuse(reader, node_key(reader, node, key), "applies only with \"%s\"", needed);
    }
}

static void read_pace(Reader *reader, Node node, SourceSpec *source)
{
    Node rate = node_key(reader, node, "rate");
    Node every = node_key(reader, node, "every");
    Node clients = node_key(reader, node, "clients");
    if ((rate.json != NULL) + (every.json != NULL) + (clients.json != NULL) > 1) {
        reader_refuse(reader, node, "give only one of \"rate\", \"every\" and \"clients\"");
    }
    check_companion(reader, node, "arrivals", "rate");
    check_companion(reader, node, "think", "clients");
    source->rate = read_source_rate(reader, rate);
    source->clients = read_value(reader, clients, UNIT_COUNT, 1);
    source->pause = read_value(reader, clients.json ? node_key(reader, node, "think") : every,
                               UNIT_DURATION, 0);
    if (source->clients.form == VALUE_PLAIN) {
        read_between(reader, clients, 0, MOST_CLIENTS, 1);
    }
    if (rate.json) {
        bool even = read_word(reader, node_key(reader, node, "arrivals"), WORDS("poisson", "even"));
        source->type = even ? SOURCE_EVEN : SOURCE_POISSON;
    } else {
        source->type = clients.json ? SOURCE_CLIENTS : SOURCE_EVERY;
    }
}

static void read_key(Reader *reader, Node node, size_t index, SourceSpec *source)
{
    if (!json_is_object(node.json)) {
        source->key = (int32_t)read_between(reader, node, 0, BILLION, (int64_t)index);
        return;
    }
    read_keys(reader, node, WORDS("of", "skew"));
    Node skew = node_option(reader, node, "skew");
    source->key_count = read_between(reader, node_required(reader, node, "of"), 1, BILLION, 0);
    source->skew = read_plain(reader, skew, UNIT_NUMBER, 0);
    if (source->skew > 10 * BILLION) {
        reader_refuse(reader, skew, "must be from 0 to 10");
    }
}

void read_sources(Reader *reader, Node node, size_t more)
{
    size_t count = read_array(reader, node, 0);
    SourceSpec *sources = arena_allocate(reader->arena, count + more, sizeof *sources);
    for (size_t i = 0; i < count; i++) {
        Node one = node_item(reader, node, i);
        read_keys(reader, one,
                  WORDS("task", "on", "start", "count", "until", "rate", "arrivals", "every",
                        "clients", "think", "key", "priority", "about"));
        SourceSpec *source = &sources[i];
        source->path = one.path;
        Kind *kind = read_requested_kind(reader, node_required(reader, one, "task"));
        kind->objective = &DEFAULT_OBJECTIVE;
        source->kind = kind;
        Target target = read_target(reader, one);
        note_submit(reader, node_key(reader, one, "on"), kind, target);
        source->pool = target.pool;
        source->service = target.service;
        source->start = read_value(reader, node_key(reader, one, "start"), UNIT_DURATION, 0);
        source->until = read_value(reader, node_key(reader, one, "until"), UNIT_DURATION, ENDLESS);
        source->count = read_value(reader, node_key(reader, one, "count"), UNIT_COUNT, ENDLESS);
        read_pace(reader, one, source);
        read_key(reader, node_option(reader, one, "key"), i, source);
        source->priority =
            (int32_t)read_between(reader, node_option(reader, one, "priority"), 0, BILLION, 0);
    }
    reader->scenario->sources = sources;
    reader->scenario->source_count = count;
}

static const Objective *read_objective(Reader *reader, Node node)
{
    read_members(reader, node, OBJECTIVE_KEYS);
    Objective *objective = reader_allocate(reader, sizeof *objective);
    objective->within_ns = read_plain(reader, node_option(reader, node, "within"), UNIT_DURATION,
                                      DEFAULT_OBJECTIVE.within_ns);
    objective->slot_ns = read_positive(reader, node_option(reader, node, "slot"), UNIT_DURATION,
                                       DEFAULT_OBJECTIVE.slot_ns);
    objective->down_below =
        read_share(reader, node_option(reader, node, "down_below"), DEFAULT_OBJECTIVE.down_below);
    return objective;
}

/* Writes "*" out in the scenario, for each kind of request. A kind's own keys win. */
static void spread_common_objective(Reader *reader, Node node)
{
    Node common = node_option(reader, node, "*");
    if (common.json) {
        read_objective(reader, common);
    }
    for (size_t i = 0; common.json && i < reader->scenario->source_count; i++) {
        const char *name = reader->scenario->sources[i].kind->name;
        if (!json_object_get(node.json, name)) {
            json_object_set_new(node.json, name, json_object());
        }
        json_object_update_missing(json_object_get(node.json, name), common.json);
    }
    json_object_del(node.json, "*");
}

void read_objectives(Reader *reader, Node node)
{
    spread_common_objective(reader, node);
    for (Words name = read_sorted_names(reader, node); *name; name++) {
        Node one = node_option(reader, node, *name);
        Kind *kind = find_kind(reader, one, *name);
        if (!kind->objective) {
            reader_refuse(reader, one, "no source submits \"%s\", so it has no requests", *name);
        }
        if (one.json) {
            kind->objective = read_objective(reader, one);
        }
    }
}
