/* What goes wrong, and when. */
#include "scenario/reader.h"

#include "support/hash.h"

enum {
    MOST_INJECTIONS = 256
};

const Key INJECTION_KEYS[] = {
    {"start", "plainDuration|null"},
    {"until", "plainDuration|null"},
    {"task", "name|null"},
    {"slow", "plainNumber|null"},
    {"fail", "share|flag|null"},
    {"load", "plainNumber|null"},
    {"crash", "name|null"},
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

static int64_t read_replica(Reader *reader, Node node, const Injection *injection)
{
    int64_t replicas = injection->service ? injection->service->replicas : 0;
    for (size_t i = 0; !injection->service && i < reader->scenario->service_count; i++) {
        replicas = larger(replicas, reader->scenario->services[i].replicas);
    }
    if (node.json && (injection->effect == INJECT_LOAD || replicas == 0)) {
        reader_refuse(reader, node,
                      "applies only to \"slow\", \"fail\" and \"crash\" in a service");
    }
    return node.json ? read_between(reader, node, 0, replicas - 1, 0) : ENDLESS;
}

static void read_effect(Reader *reader, Node node, Injection *injection)
{
    static const struct {
        const char *key;
        void (*read)(Reader *reader, Node node, Node head, Injection *injection);
    } EFFECTS[] = {
        {"slow", read_slow}, {"fail", read_fail}, {"load", read_load}, {"crash", read_crash}};
    size_t given = 0;
    for (size_t i = 0; i < COUNT_OF(EFFECTS); i++) {
        Node head = node_option(reader, node, EFFECTS[i].key);
        if (head.json && ++given == 1) {
            EFFECTS[i].read(reader, node, head, injection);
        }
    }
    if (given != 1) {
        reader_refuse(reader, node,
                      "give exactly one of \"slow\", \"fail\", \"load\" and \"crash\"");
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
        injection->replica = read_replica(reader, node_option(reader, one, "replica"), injection);
    }
    reader->scenario->injections = injections;
    reader->scenario->injection_count = count;
    work_out_reach(reader, injections);
}
