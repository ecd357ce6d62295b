#include "scenario/reader.h"

#include <string.h>

static void read_jitter(Reader *reader, Node node, RetrySpec *spec)
{
    if (!json_is_object(node.json)) {
        spec->jitter =
            (Jitter)read_word(reader, node, WORDS("none", "full", "equal", "decorrelated"));
        return;
    }
    read_keys(reader, node, WORDS("add", "scale"));
    if (json_object_size(node.json) != 1) {
        reader_refuse(reader, node, "give either \"add\" or \"scale\"");
    }
    Node scale = node_key(reader, node, "scale");
    if (!scale.json) {
        spec->jitter = JITTER_ADD;
        spec->add = read_value(reader, node_key(reader, node, "add"), UNIT_DURATION, 0);
        return;
    }
    read_array(reader, scale, 2);
    spec->jitter = JITTER_SCALE;
    spec->scale_low = read_plain(reader, node_item(reader, scale, 0), UNIT_NUMBER, 0);
    spec->scale_high = read_plain(reader, node_item(reader, scale, 1), UNIT_NUMBER, 0);
    if (spec->scale_low > spec->scale_high) {
        reader_refuse(reader, scale, "the lower bound must come first");
    }
}

static void read_backoff(Reader *reader, Node node, RetrySpec *spec)
{
    static const char *const KEYS[] = {"base", "factor", "cap", "jitter", NULL};
    const char *word = json_string_value(node.json);
    if (!node_given(node) || (word && strcmp(word, "none") == 0)) {
        return;
    }
    spec->backoff = BACKOFF_FIXED;
    for (Words key = KEYS; *key; key++) {
        if (json_object_get(node.json, *key)) {
            spec->backoff = BACKOFF_GROWING;
        }
    }
    if (spec->backoff == BACKOFF_FIXED) {
        spec->base = read_value(reader, node, UNIT_DURATION, 0);
        return;
    }
    read_keys(reader, node, KEYS);
    spec->base = read_value(reader, node_required(reader, node, "base"), UNIT_DURATION, 0);
    spec->cap = read_value(reader, node_key(reader, node, "cap"), UNIT_DURATION, ENDLESS);
    Node factor = node_key(reader, node, "factor");
    spec->factor = read_plain(reader, factor, UNIT_NUMBER, 2 * BILLION);
    if (spec->factor < BILLION) {
        reader_refuse(reader, factor, "must be at least 1");
    }
    read_jitter(reader, node_key(reader, node, "jitter"), spec);
}

void read_retry(Reader *reader, Node node, Node head, Step *step)
{
    RetrySpec *spec = arena_allocate(reader->arena, 1, sizeof *spec);
    spec->name = read_name(reader, head);
    spec->index = names_intern(reader->scenario->retry_names, spec->name);
    read_backoff(reader, node_key(reader, node, "backoff"), spec);
    Node budget = node_key(reader, node, "budget");
    step->resource =
        node_given(budget) ? read_resource_name(reader, budget, RESOURCE_BUDGET) : NULL;
    step->retry = spec;
    step->amount = read_value(reader, node_key(reader, node, "attempts"), UNIT_COUNT, 3);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}
