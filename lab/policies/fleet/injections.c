/* The injections that act on a service: crashes and deploys. */
#include "policies/fleet/fleet.h"

typedef struct Crash {
    Timer timer;
    const Injection *injection;
    int64_t
        *first_spared; /* by service: the serial of the first member to be added after it began */
    const struct Crash *next;
} Crash;

typedef struct {
    Timer timer;
    const Injection *injection;
} Deploy;

static bool takes_in(const Injection *injection, const Service *service)
{
    return !injection->service || injection->service == service->spec;
}

static bool strikes(const Injection *injection, const Member *member)
{
    return takes_in(injection, member->replica.service) && member->replica.state != REPLICA_GONE &&
           injection_covers(injection, member->replica.index);
}

static void open_turn(Engine *engine, const Injection *injection)
{
    engine_log(engine, (Event){&EVENT_TIMER, .step = &injection->place});
}

static void end_crash(Engine *engine, Timer *timer)
{
    const Crash *crash = OWNER(timer, Crash, timer);
    open_turn(engine, crash->injection);
    for (size_t service = 0; service < engine->scenario->service_count; service++) {
        Fleet *fleet = (Fleet *)engine->services[service];
        for (int64_t i = 0; i < fleet->span; i++) {
            Member *member = member_at(fleet, i);
            if (strikes(crash->injection, member) &&
                member->serial < crash->first_spared[service]) {
                member_let_go(engine, member);
            }
        }
        if (takes_in(crash->injection, &fleet->service)) {
            fleet_reconcile(engine, fleet);
        }
    }
}

static void begin_crash(Engine *engine, Timer *timer)
{
    Crash *crash = OWNER(timer, Crash, timer);
    open_turn(engine, crash->injection);
    for (size_t service = 0; service < engine->scenario->service_count; service++) {
        Fleet *fleet = (Fleet *)engine->services[service];
        crash->first_spared[service] = fleet->added;
        for (int64_t i = 0; i < fleet->span; i++) {
            if (strikes(crash->injection, member_at(fleet, i))) {
                member_hold_down(engine, member_at(fleet, i));
            }
        }
    }
    timer->fire = end_crash;
    timer_set(engine, timer, crash->injection->until_ns);
}

static void begin_deploy(Engine *engine, Timer *timer)
{
    const Injection *injection = OWNER(timer, Deploy, timer)->injection;
    open_turn(engine, injection);
    fleet_deploy(engine, (Fleet *)engine->services[injection->service->index], injection);
}

void fleet_injections_start(Engine *engine)
{
    const Scenario *scenario = engine->scenario;
    const Crash *crashes = NULL;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        if (injection->effect == INJECT_CRASH) {
            Crash *crash = arena_allocate(&engine->arena, 1, sizeof *crash);
            *crash =
                (Crash){{begin_crash, .is_background = true},
                        injection,
                        arena_allocate(&engine->arena, scenario->service_count, sizeof(int64_t)),
                        crashes};
            crashes = crash;
            timer_set(engine, &crash->timer, injection->start_ns);
        } else if (injection->effect == INJECT_DEPLOY) {
            Deploy *deploy = arena_allocate(&engine->arena, 1, sizeof *deploy);
            *deploy = (Deploy){{begin_deploy, .is_background = true}, injection};
            timer_set(engine, &deploy->timer, injection->start_ns);
        }
    }
    for (size_t i = 0; i < scenario->service_count; i++) {
        ((Fleet *)engine->services[i])->crashes = crashes;
    }
}

bool crash_is_ahead(const Member *member)
{
    const Crash *crash = member->fleet->crashes;
    while (crash && !(crash->timer.fire == begin_crash && strikes(crash->injection, member))) {
        crash = crash->next;
    }
    return crash != NULL;
}

void fleet_offer_faults(json_t *faults, const ServiceSpec *service)
{
    const char *name = service->name;
    if (service->replicas > 1) {
        faults_offer_everyday(faults, json_sprintf("crash %s on one replica", name),
                              json_pack("{s:n, s:s, s:i}", "until", "crash", name, "replica", 0));
    }
    (service->replicas > 1 ? faults_offer : faults_offer_everyday)(
        faults, json_sprintf("crash %s", name), json_pack("{s:n, s:s}", "until", "crash", name));
    faults_offer_everyday(faults, json_sprintf("deploy %s", name),
                          json_pack("{s:s}", "deploy", name));
}
