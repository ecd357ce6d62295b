/* What goes wrong, and when. */
#include "scenario/reader.h"

#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_INJECTIONS = 256,
};

const Key INJECTION_KEYS[] = {
    {"start", "plainDuration|null"},
    {"until", "plainDuration|null"},
    {"task", "name|null"},
    {"slow", "plainNumber|null"},
    {"fail", "share|flag|null"},
    {"load", "plainNumber|null"},
    {"crash", "name|null"},
    {"flush", "name|null"},
    {"share", "share|null"},
    {"deploy", "name|null"},
    {"surge", "allowance|null"},
    {"unavailable", "allowance|null"},
    {"replica", "plainCount|null"},
    ABOUT_KEY,
    {NULL},
};

static Kind *read_victim(Reader *reader, Node node)
{
    Node task = node_required(reader, node, "task");
    return find_kind(reader, task, read_name(reader, task));
}

static void read_slow(Reader *reader, Node node, Node head, Injection *injection)
{
    Kind *kind = read_victim(reader, node);
    kind->is_slowed = true;
    injection->effect = INJECT_SLOW;
    injection->kind = kind;
    injection->amount = read_plain(reader, head, UNIT_NUMBER, 0);
}

static void read_fail(Reader *reader, Node node, Node head, Injection *injection)
{
    Kind *kind = read_victim(reader, node);
    kind->is_failed = true;
    injection->effect = INJECT_FAIL;
    injection->kind = kind;
    injection->amount = json_is_boolean(head.json) ? json_is_true(head.json) * BILLION
                                                   : read_share(reader, head, 0);
}

static void read_load(Reader *reader, Node node, Node head, Injection *injection)
{
    injection->effect = INJECT_LOAD;
    injection->kind = node_option(reader, node, "task").json ? read_victim(reader, node) : NULL;
    injection->amount = read_plain(reader, head, UNIT_NUMBER, 0);
    for (size_t i = 0; i < reader->scenario->source_count; i++) {
        if (injection_scales(injection, &reader->scenario->sources[i])) {
            return;
        }
    }
    reader_refuse(reader, head, "there is no source with a \"rate\"%s for it to multiply",
                  injection->kind ? " of that task" : "");
}

static void read_crash(Reader *reader, Node node, Node head, Injection *injection)
{
    injection->effect = INJECT_CRASH;
    injection->service = read_service_name(reader, head);
    if (node_option(reader, node, "task").json) {
        reader_refuse(reader, node_key(reader, node, "task"),
                      "a crash ends every task of its replica");
    }
}

static void refuse_keys(Reader *reader, Node node, Words keys, const char *why)
{
    for (; *keys; keys++) {
        if (node_option(reader, node, *keys).json) {
            reader_refuse(reader, node_key(reader, node, *keys), "%s", why);
        }
    }
}

static bool can_be_flushed(const ResourceType *type)
{
    return type->can_be_flushed;
}

static void read_flush(Reader *reader, Node node, Node head, Injection *injection)
{
    refuse_keys(reader, node, WORDS("until", "task"),
                "does not apply to a flush, which empties the cache once, at \"start\"");
    injection->effect = INJECT_FLUSH;
    injection->until_ns = injection->start_ns;
    injection->resource = find_resource_like(reader, head, can_be_flushed, "cache");
    injection->amount = read_share(reader, node_option(reader, node, "share"), BILLION);
    if (!injection->resource->service) {
        refuse_keys(reader, node, WORDS("replica"), "a shared cache is on no replica");
    }
}

static Allowance read_allowance(Reader *reader, Node node)
{
    const char *text = node.json ? json_string_value(node.json) : "25%";
    if (!text) {
        return (Allowance){read_between(reader, node, 0, MOST_REPLICAS, 0)};
    }
    size_t digits = strspn(text, "0123456789");
    int64_t percent = strtol(text, NULL, 10);
    if (digits == 0 || strcmp(text + digits, "%") != 0 || percent > 100) {
        reader_refuse(reader, node,
                      "expected a count of replicas, or a whole percentage up to \"100%%\"");
    }
    return (Allowance){percent, true};
}

static void read_deploy(Reader *reader, Node node, Node head, Injection *injection)
{
    refuse_keys(reader, node, WORDS("until", "task", "replica"),
                "does not apply to a deploy, which replaces every replica from \"start\" on");
    injection->effect = INJECT_DEPLOY;
    injection->until_ns = injection->start_ns;
    injection->service = read_service_name(reader, head);
    injection->surge = read_allowance(reader, node_option(reader, node, "surge"));
    injection->unavailable = read_allowance(reader, node_option(reader, node, "unavailable"));
}

static bool replicas_come_and_go(const Scenario *scenario)
{
    bool found = false;
    for (size_t i = 0; i < scenario->service_count; i++) {
        found |= scenario->services[i].scales;
    }
    for (size_t i = 0; i < scenario->injection_count; i++) {
        found |= scenario->injections[i].effect == INJECT_DEPLOY;
    }
    return found;
}

static int64_t read_replica(Reader *reader, Node node, const Injection *injection)
{
    const ServiceSpec *service =
        injection->resource ? injection->resource->service : injection->service;
    int64_t replicas = service ? service->replicas : 0;
    for (size_t i = 0; !service && i < reader->scenario->service_count; i++) {
        replicas = larger(replicas, reader->scenario->services[i].replicas);
    }
    if (node.json && (injection->effect == INJECT_LOAD || replicas == 0)) {
        reader_refuse(reader, node,
                      "applies only to \"slow\", \"fail\", \"crash\" and \"flush\" in a service");
    }
    replicas = replicas_come_and_go(reader->scenario) ? MOST_REPLICAS : replicas;
    return node.json ? read_between(reader, node, 0, replicas - 1, 0) : ENDLESS;
}

static void read_effect(Reader *reader, Node node, Injection *injection)
{
    static const struct {
        const char *key;
        void (*read)(Reader *reader, Node node, Node head, Injection *injection);
    } EFFECTS[] = {{"slow", read_slow},   {"fail", read_fail},   {"load", read_load},
                   {"crash", read_crash}, {"flush", read_flush}, {"deploy", read_deploy}};
    size_t given = 0;
    for (size_t i = 0; i < COUNT_OF(EFFECTS); i++) {
        Node head = node_option(reader, node, EFFECTS[i].key);
        if (head.json && ++given == 1) {
            EFFECTS[i].read(reader, node, head, injection);
        }
    }
    if (given != 1) {
        reader_refuse(
            reader, node,
            "give exactly one of \"slow\", \"fail\", \"load\", \"crash\", \"flush\" and \"deploy\"");
    }
    if (injection->effect != INJECT_FLUSH) {
        refuse_keys(reader, node, WORDS("share"), "applies only with \"flush\"");
    }
    if (injection->effect != INJECT_DEPLOY) {
        refuse_keys(reader, node, WORDS("surge", "unavailable"), "applies only with \"deploy\"");
    }
}

void read_injections(Reader *reader, Node node)
{
    size_t count = node.json ? read_array(reader, node, 0) : 0;
    if (count > MOST_INJECTIONS) {
        reader_refuse(reader, node, "more than the limit of %d injections", MOST_INJECTIONS);
    }
    Injection *injections = arena_allocate(reader->arena, count, sizeof *injections);
    for (size_t i = 0; i < count; i++) {
        Node one = node_item(reader, node, i);
        Injection *injection = &injections[i];
        read_members(reader, one, INJECTION_KEYS);
        injection->place = (Step){.path = one.path, .key = hash_text(one.path)};
        injection->start_ns =
            read_plain(reader, node_option(reader, one, "start"), UNIT_DURATION, 0);
        injection->until_ns =
            read_plain(reader, node_option(reader, one, "until"), UNIT_DURATION, ENDLESS);
        if (injection->until_ns <= injection->start_ns) {
            reader_refuse(reader, one,
                          "the range is empty: \"until\" must be later than \"start\"");
        }
        read_effect(reader, one, injection);
    }
    reader->scenario->injections = injections;
    reader->scenario->injection_count = count;
    for (size_t i = 0; i < count; i++) {
        Node replica = node_option(reader, node_item(reader, node, i), "replica");
        injections[i].replica = read_replica(reader, replica, &injections[i]);
    }
}
