/* A service's balancer, probes and crashes: what their files share. */
#pragma once

#include "policies/kit.h"

typedef struct Fleet Fleet;
typedef struct Member Member;

typedef struct {
    Member *(*choose)(Fleet *fleet, uint64_t bits); /* among those that are in; there is one */
    struct {
        int64_t failures, for_ns; /* `failures` is ENDLESS with no `eject` */
        Causes errors;
    } eject;
    struct {
        const Kind *kind; /* NULL with no `probe` */
        const ResourceSpec *pool;
        int64_t every_ns, timeout_ns, failures, restart_ns;
        bool restarts;
        Step place, restart_place; /* their paths and keys alone */
    } probe;
} FleetSpec;

/* A replica as its balancer and its probe see it. */
struct Member {
    Fleet *fleet;
    Replica *replica;
    int64_t load, streak;
    size_t in_slot; /* its place in the fleet's `in`, while it is in */
    Link ejected_link;
    int64_t ejected_until_ns;
    bool ejected, unready;

    Task *probe; /* the outstanding one, with a reference */
    int64_t failed_probes;
    bool probed_at_rest;      /* the load was not due when that was sent */
    int64_t cleared_in_round; /* in which it last passed such a probe, or 0 */
    Timer verdict, restart;
};

struct Fleet {
    Service service;
    const FleetSpec *spec;
    uint64_t key;
    Member *members;
    Member **in;
    size_t in_count;
    int64_t rotation;
    Member *compared;            /* the other of the last pick, or NULL */
    List ejected;                /* in the order of their return */
    const struct Crash *crashes; /* its injections */
    Timer tick;
    int64_t probes_sent;
    int64_t clearance_round; /* from 1 */
};

extern const Key EJECT_KEYS[], PROBE_KEYS[];

void read_balancer(Reader *reader, Node service, FleetSpec *spec);
Replica *balancer_pick(Engine *engine, Service *service, uint64_t key);
void balancer_sent(Engine *engine, Service *service, Task *task);

/* Puts the member in the balancer or takes it out, as its two flags now say. */
void balancer_update(Member *member, bool ejected, bool unready);

void read_probe(Reader *reader, Node node, const ServiceSpec *service, FleetSpec *spec);
void probes_start(Engine *engine, Fleet *fleet);
void probe_forget(Engine *engine, Member *member);

/* Whether an arrival, or a turn of a task that belongs to a request, is scheduled. It looks at
 * every thread. */
bool load_is_due(Engine *engine);

/* A replica that passes a probe once the load is over is cleared, until the clearances end. One
 * that holds a request and is not cleared is suspect: a restart might yet free that request. */
void clearance_note_pass(Member *member);
void clearances_end(Fleet *fleet);
bool replica_is_suspect(const Member *member);
bool fleet_keeps_run_alive(const Service *service);

void crashes_start(Engine *engine);
bool crash_is_ahead(const Member *member);

/* The replica is down from its first hold until its last has been let go. */
void crash_hold(Engine *engine, Member *member);
void crash_let_go(Engine *engine, Member *member);
