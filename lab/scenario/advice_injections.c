/* An injection that changes nothing lets a gate pass that was never put to the test. */
#include "scenario/advice.h"

#include "scenario/faults.h"
#include "scenario/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One that starts as late as 1000h is plainly meant to be off. */
static const int64_t PARKED_NS = BILLION * 3600 * 1000;

/* Its surge uses further numbers. */
static bool has_a_deploy(const Scenario *scenario)
{
    size_t i = 0;
    while (i < scenario->injection_count && scenario->injections[i].effect != INJECT_DEPLOY) {
        i++;
    }
    return i < scenario->injection_count;
}

static void check_victim(Advisor *advisor, const Injection *injection)
{
    const Kind *kind = injection->kind;
    json_t *steps = json_object_get(json_object_get(advisor->scenario->json, "tasks"), kind->name);
    if (injection->effect == INJECT_SLOW && steps && !steps_take_time(steps)) {
        advice_warn(
            advisor,
            "%s: this slows nothing, as \"%s\" has no sleep or compute of its own; name the task that it calls",
            injection->place.path, kind->name);
    }
    if (advisor->reached[kind->index] && injection->replica != ENDLESS &&
        injection->replica >= advisor->replicas[kind->index] && !has_a_deploy(advisor->scenario)) {
        advice_warn(advisor,
                    "%s: this strikes nothing, as \"%s\" runs on no replica of that number",
                    injection->place.path, kind->name);
    }
}

static bool is_expected_of(const Scenario *scenario, const Kind *kind)
{
    char *prefix = memory_format("requests.%s.", kind->name);
    bool found = false;
    const char *path;
    json_t *unused;
    json_object_foreach (json_object_get(scenario->json, "expect"), path, unused) {
        found |= strncmp(path, prefix, strlen(prefix)) == 0;
    }
    free(prefix);
    return found;
}

/* A goal for requests that have all been sent by then holds for the wrong reason. */
static void check_kinds_are_sent(Advisor *advisor, const Injection *injection)
{
    const Scenario *scenario = advisor->scenario;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        if (kind->objective && advice_load_ends_ns(scenario, kind) <= (double)injection->start_ns &&
            is_expected_of(scenario, kind) && fault_is_met(scenario, injection, kind, NULL)) {
            advice_warn(
                advisor,
                "%s: it starts after the load of \"%s\" has ended, so the goals of that are not put to the test",
                injection->place.path, kind->name);
        }
    }
}

static void check_zone(Advisor *advisor, const Injection *injection)
{
    const Scenario *scenario = advisor->scenario;
    bool is_empty = injection->zones && injection->effect == INJECT_CRASH;
    for (const ServiceSpec *service = scenario->services;
         service < scenario->services + scenario->service_count; service++) {
        is_empty &= (injection->service && injection->service != service) ||
                    (service->replicas <= injection->replica && !service->scales);
    }
    if (is_empty) {
        advice_warn(
            advisor,
            "%s: this strikes nothing, as no replica is in that zone; zone 0 always has the most",
            injection->place.path);
    }
}

void advice_check_injections(Advisor *advisor)
{
    for (size_t i = 0; i < advisor->scenario->injection_count; i++) {
        const Injection *injection = &advisor->scenario->injections[i];
        if (injection->start_ns >= PARKED_NS && advisor->load_seconds * 1e9 < (double)PARKED_NS) {
            continue;
        }
        if ((double)injection->start_ns >= advisor->load_seconds * 1e9) {
            advice_warn(
                advisor, "%s: it starts after the load has ended, so %s", injection->place.path,
                injection->effect == INJECT_BURST
                    ? "it meets no other request, and the idle time before it thins every busy_share"
                    : "it may strike nothing");
        } else {
            check_kinds_are_sent(advisor, injection);
        }
        check_zone(advisor, injection);
        if (injection->effect == INJECT_SLOW || injection->effect == INJECT_FAIL ||
            injection->effect == INJECT_DELAY) {
            check_victim(advisor, injection);
        }
    }
}
