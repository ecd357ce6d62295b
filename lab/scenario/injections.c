/* What goes wrong, and when. */
#include "scenario/reader.h"

#include "support/hash.h"
#include "support/text.h"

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
    {"delay", "plainDuration|null"},
    {"burst", "name|null"},
    {"count", "plainCount|null"},
    {"crash", "name|'*|null"},
    {"flush", "name|null"},
    {"share", "share|null"},
    {"deploy", "name|null"},
    {"surge", "allowance|null"},
    {"unavailable", "allowance|null"},
    {"replica", "plainCount|null"},
    {"zone", "plainCount|null"},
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
    injection->kind = kind;
    injection->amount = read_plain(reader, head, UNIT_NUMBER, 0);
    injection->changes_nothing = injection->amount == BILLION;
}

static void read_fail(Reader *reader, Node node, Node head, Injection *injection)
{
    Kind *kind = read_victim(reader, node);
    kind->is_intercepted = true;
    injection->kind = kind;
    injection->amount = json_is_boolean(head.json) ? json_is_true(head.json) * BILLION
                                                   : read_share(reader, head, 0);
    injection->changes_nothing = injection->amount == 0;
}

static void read_load(Reader *reader, Node node, Node head, Injection *injection)
{
    injection->kind = node_option(reader, node, "task").json ? read_victim(reader, node) : NULL;
    injection->amount = read_plain(reader, head, UNIT_NUMBER, 0);
    injection->changes_nothing = injection->amount == BILLION;
    for (size_t i = 0; i < reader->scenario->source_count; i++) {
        if (injection_scales(injection, &reader->scenario->sources[i])) {
            return;
        }
    }
    reader_refuse(reader, head, "there is no source with a \"rate\"%s for it to multiply",
                  injection->kind ? " of that task" : "");
}

static void read_delay(Reader *reader, Node node, Node head, Injection *injection)
{
    Kind *kind = read_victim(reader, node);
    kind->is_intercepted = true;
    injection->kind = kind;
    injection->amount = read_share(reader, node_option(reader, node, "share"), BILLION);
    injection->delay.ns = read_plain(reader, head, UNIT_DURATION, 0);
    injection->delay.count =
        read_plain(reader, node_option(reader, node, "count"), UNIT_COUNT, ENDLESS);
    injection->delay.until_ns = injection->until_ns;
    if (injection->delay.count != ENDLESS && injection->delay.ns != ENDLESS) {
        injection->until_ns =
            smaller(injection->until_ns, injection->start_ns + injection->delay.ns);
    }
    injection->changes_nothing =
        !injection->amount || !injection->delay.ns || !injection->delay.count;
}

static void read_burst(Reader *reader, Node node, Node head, Injection *injection)
{
    Scenario *scenario = reader->scenario;
    injection->kind = find_kind(reader, head, read_name(reader, head));
    if (!injection->kind->objective) {
        reader_refuse(reader, head, "no source submits \"%s\", so it has no requests",
                      injection->kind->name);
    }
    Node count = node_required(reader, node, "count");
    int64_t requests = read_plain(reader, count, UNIT_COUNT, 0);
    if (requests == ENDLESS) {
        reader_refuse(reader, count, "a burst is of a finite number of requests");
    }
    /* The arena owns them, so the cast is safe. */
    SourceSpec *sources = (SourceSpec *)scenario->sources;
    const SourceSpec *first = sources;
    while (first->kind != injection->kind) {
        first++;
    }
    injection->source = scenario->source_count++;
    injection->amount = requests;
    injection->changes_nothing = requests == 0;
    sources[injection->source] = (SourceSpec){SOURCE_EVERY,
                                              node.path,
                                              first->kind,
                                              first->pool,
                                              first->service,
                                              .start.low = injection->start_ns,
                                              .until.low = ENDLESS,
                                              .count.low = requests,
                                              .clients.low = 1,
                                              .key = first->key,
                                              .priority = first->priority,
                                              .key_count = first->key_count,
                                              .skew = first->skew,
                                              .is_burst = true};
}

static void read_crash(Reader *reader, Node node, Node head, Injection *injection)
{
    (void)node;
    if (!json_is_string(head.json) || strcmp(json_string_value(head.json), "*") != 0) {
        injection->service = read_service_name(reader, head);
    } else if (reader->scenario->service_count == 0) {
        reader_refuse(reader, head, "there is no service to crash");
    }
}

static bool can_be_flushed(const ResourceType *type)
{
    return type->can_be_flushed;
}

static void read_flush(Reader *reader, Node node, Node head, Injection *injection)
{
    injection->resource = find_resource_like(reader, head, can_be_flushed, "cache");
    injection->amount = read_share(reader, node_option(reader, node, "share"), BILLION);
    injection->changes_nothing = injection->amount == 0;
}

static Allowance read_allowance(Reader *reader, Node node)
{
    const char *text = node.json ? json_string_value(node.json) : "25%";
    if (!text) {
        return (Allowance){read_between(reader, node, 0, MOST_REPLICAS, 0)};
    }
    size_t digits = strspn(text, "0123456789");
    int64_t percent = strtol(text, NULL, 10);
    if (digits == 0 || strcmp(text + digits, "%") != 0 || percent > 1000) {
        reader_refuse(reader, node,
                      "expected a count of replicas, or a whole percentage up to \"1000%%\"");
    }
    return (Allowance){percent, true};
}

static void read_deploy(Reader *reader, Node node, Node head, Injection *injection)
{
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

static void read_narrowing(Reader *reader, Node node, Injection *injection)
{
    const Scenario *scenario = reader->scenario;
    Node zone = node_option(reader, node, "zone");
    Node replica = node_option(reader, node, "replica");
    Node given = zone.json ? zone : replica;
    const ServiceSpec *service =
        injection->resource ? injection->resource->service : injection->service;
    int64_t replicas = service ? service->replicas : 0;
    for (size_t i = 0; !service && i < scenario->service_count; i++) {
        replicas = larger(replicas, scenario->services[i].replicas);
    }
    if (zone.json && replica.json) {
        reader_refuse(reader, node, "give only one of \"replica\" and \"zone\"");
    }
    if (given.json && injection->resource && !service) {
        reader_refuse(reader, given, "a shared cache is on no replica");
    }
    if (given.json && replicas == 0) {
        reader_refuse(reader, given, "applies only in a service, and there is none");
    }
    if (zone.json && read_plain(reader, zone, UNIT_COUNT, 0) >= scenario->zones) {
        reader_refuse(reader, zone, "zones are numbered from 0, and the top-level \"zones\" is %s",
                      text_count(scenario->zones).text);
    }
    injection->zones = zone.json ? scenario->zones : 0;
    if (zone.json || replicas_come_and_go(scenario)) {
        replicas = MOST_REPLICAS;
    }
    injection->replica = given.json ? read_between(reader, given, 0, replicas - 1, 0) : ENDLESS;
}

static Label percent_text(int64_t billionths)
{
    Label label;
    snprintf(label.text, sizeof label.text, "%.3g%%", (double)billionths / 1e7);
    return label;
}

static Label times_text(const Injection *injection)
{
    return text_amount((double)injection->amount / 1e9);
}

static char *tell_slow(const Injection *injection)
{
    return memory_format("\"%s\" %s times slower", injection->kind->name,
                         times_text(injection).text);
}

static char *tell_fail(const Injection *injection)
{
    return memory_format("%s of \"%s\" failing", percent_text(injection->amount).text,
                         injection->kind->name);
}

static char *tell_load(const Injection *injection)
{
    return injection->kind ? memory_format("%s times the load of \"%s\"",
                                           times_text(injection).text, injection->kind->name)
                           : memory_format("%s times the load", times_text(injection).text);
}

static char *tell_crash(const Injection *injection)
{
    return injection->service ? memory_format("the crash of \"%s\"", injection->service->name)
                              : memory_format("the crash of every service");
}

static char *tell_flush(const Injection *injection)
{
    return memory_format("the flush of \"%s\"", injection->resource->name);
}

static char *tell_deploy(const Injection *injection)
{
    return memory_format("the deploy of \"%s\"", injection->service->name);
}

static char *tell_delay(const Injection *injection)
{
    int64_t ns = injection->delay.ns;
    return memory_format("%s%s in \"%s\"", ns == ENDLESS ? "a hang" : "a delay of ",
                         ns == ENDLESS ? "" : text_duration(ns).text, injection->kind->name);
}

static char *tell_burst(const Injection *injection)
{
    return memory_format("a burst of %s \"%s\"", text_count(injection->amount).text,
                         injection->kind->name);
}

typedef struct {
    const char *name;
    Words keys; /* that it may have besides `start`; with no `until` it is one event */
    void (*read)(Reader *reader, Node node, Node head, Injection *injection);
    char *(*tell)(const Injection *injection);
} EffectType;

#define ON_REPLICAS "replica", "zone"

static const EffectType EFFECTS[] = {
    [INJECT_SLOW] = {"slow", WORDS("until", "task", ON_REPLICAS), read_slow, tell_slow},
    [INJECT_FAIL] = {"fail", WORDS("until", "task", ON_REPLICAS), read_fail, tell_fail},
    [INJECT_LOAD] = {"load", WORDS("until", "task"), read_load, tell_load},
    [INJECT_CRASH] = {"crash", WORDS("until", ON_REPLICAS), read_crash, tell_crash},
    [INJECT_FLUSH] = {"flush", WORDS("share", ON_REPLICAS), read_flush, tell_flush},
    [INJECT_DEPLOY] = {"deploy", WORDS("surge", "unavailable"), read_deploy, tell_deploy},
    [INJECT_DELAY] = {"delay", WORDS("until", "task", "share", "count", ON_REPLICAS), read_delay,
                      tell_delay},
    [INJECT_BURST] = {"burst", WORDS("count"), read_burst, tell_burst},
};

char *injection_text(const Injection *injection)
{
    char *text = EFFECTS[injection->effect].tell(injection);
    if (injection->replica != ENDLESS) {
        text_append(&text, " %s %d", injection->zones ? "in zone" : "on replica",
                    (int)injection->replica);
    }
    return text;
}

static const char *quoted_list(Reader *reader, Words words)
{
    char *text = NULL;
    for (size_t i = 0; words[i]; i++) {
        text_append(&text, "%s\"%s\"", i == 0 ? "" : words[i + 1] ? ", " : " and ", words[i]);
    }
    return arena_keep(reader->arena, text);
}

static Effect find_effect(Reader *reader, Node node)
{
    const char *names[COUNT_OF(EFFECTS) + 1] = {0};
    size_t given = 0;
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(EFFECTS); i++) {
        names[i] = EFFECTS[i].name;
        if (node_option(reader, node, names[i]).json) {
            given++;
            found = i;
        }
    }
    if (given != 1) {
        reader_refuse(reader, node, "give exactly one of %s", quoted_list(reader, names));
    }
    return (Effect)found;
}

static void read_effect(Reader *reader, Node node, Injection *injection)
{
    injection->effect = find_effect(reader, node);
    const EffectType *type = &EFFECTS[injection->effect];
    json_t *allowed = reader_word_set(reader, type->keys);
    json_object_update(allowed, reader_word_set(reader, WORDS("start", "about", type->name)));
    for (const Key *key = INJECTION_KEYS; key->name; key++) {
        Node one = node_option(reader, node, key->name);
        if (one.json && !json_object_get(allowed, key->name)) {
            reader_refuse(reader, one, "does not apply to \"%s\", which takes \"start\", %s",
                          type->name, quoted_list(reader, type->keys));
        }
    }
    if (!json_object_get(allowed, "until")) {
        injection->until_ns = injection->start_ns;
    }
    type->read(reader, node, node_key(reader, node, type->name), injection);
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
        read_narrowing(reader, node_item(reader, node, i), &injections[i]);
    }
}
