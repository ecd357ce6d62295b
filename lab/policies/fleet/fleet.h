/* A service's replicas, its balancer and what watches them: what their files share. */
#pragma once

#include "policies/fleet/scaling.h"
#include "policies/kit.h"

typedef struct Fleet Fleet;
typedef struct Member Member;

enum {
    MOST_PROBES = 2
};

/* Each `place` below is a step's path and key alone. */
typedef struct {
    const Kind *kind;
    const ResourceSpec *pool;
    Step place;
} ReplicaJobSpec;

typedef struct {
    int64_t after_ns;
    int64_t cap_ns; /* above 0 if the pause doubles, from `after_ns` */
    Step place;
} RestartSpec;

typedef struct {
    ReplicaJobSpec job;
    int64_t every_ns, timeout_ns, failures, passes;
    bool restarts;
    RestartSpec restart;
} ProbeSpec;

typedef struct {
    Member *(*choose)(Fleet *fleet, uint64_t bits); /* among those that are in; there is one */
    bool is_by_key, weighs_load;
    int64_t notice_ns, slow_start_ns; /* the second is 0 with none */
    struct {
        int64_t failures, for_ns; /* `failures` is ENDLESS with no `eject` */
        int64_t max_share;
        Causes errors;
        bool keeps_one;
    } eject;
    ProbeSpec probes[MOST_PROBES];
    size_t probe_count;
    bool lists_probes, has_liveness_probe;
    struct {
        ReplicaJobSpec job; /* its kind is NULL with no `startup` */
        RestartSpec restart;
    } startup;
    struct {
        int64_t ns;
        Step place;
    } drain;
    struct {
        int64_t tasks; /* ENDLESS with no `memory` */
        Step place;
        RestartSpec restart;
    } memory;
    struct {
        ScalingRule rule;
        int64_t request, every_ns;
        Step place;
    } autoscale;
} FleetSpec;

/* A task that a service gives its own replica: a probe or a start-up. */
typedef struct {
    Task *task;    /* the outstanding one, with a reference; or NULL */
    Timer verdict; /* woken by its outcome */
} ReplicaJob;

/* One probe of one replica. */
typedef struct {
    ReplicaJob job;
    Member *member;
    const ProbeSpec *spec;
    int64_t failures, passes; /* in a row */
    bool sent_at_rest;        /* the load was not due */
} Probing;

/* The members from before the last deploy, or those since. */
typedef struct {
    List members; /* in the order of their adding */
    int64_t ready, serving;
} Generation;

struct Member {
    Replica replica;
    Fleet *fleet;
    Generation *generation; /* NULL once it has been removed */
    Link generation_link;
    int64_t serial; /* how many were added before it */
    int64_t holds;  /* how many things keep it down */
    bool withheld;  /* from the balancer and the probes, as it is starting or has been removed */
    int64_t started_ns; /* when it was added or restarted; -1 if neither */
    int64_t serving_since_ns;

    int64_t load, streak;
    bool is_in, ejected;
    size_t in_slot; /* its place in the fleet's `in` */
    Link ejected_link;
    int64_t ejected_until_ns;
    Link down_link; /* among the fleet's `unnoticed`, while `noticed_ns` is ahead */
    int64_t noticed_ns;
    bool is_unnoticed, is_noticed; /* while it is down */
    int64_t slow_until_ns, credit;

    Probing probes[MOST_PROBES];
    int64_t cleared_in_round; /* in which it last passed a probe that was sent at rest, or 0 */
    ReplicaJob startup;
    Timer restart, drain, out_of_memory;
    const RestartSpec *restarted_by;
    int64_t doublings; /* the restarts that its next pause goes by */
};

/* One probe of a service. */
typedef struct {
    Timer tick;
    Fleet *fleet;
    int64_t sent;
} Prober;

struct Fleet {
    Service service;
    const FleetSpec *spec;
    uint64_t key;
    int64_t span, lowest_gone; /* every number from the first is gone, and none below the second */
    Generation old, new;
    int64_t wanted, added, startups;
    const Injection *deploy; /* the last to have begun, or NULL */

    Member **in;
    size_t in_count, in_capacity;
    int64_t rotation;
    bool in_is_sorted, has_credits;
    int64_t slow_until_ns; /* no member starts slowly after this */
    List unnoticed;        /* members that are down, in the order of their crashes */
    Member *compared;      /* the other of the last pick, or NULL */
    List ejected;          /* in the order of their return */

    const struct Crash *crashes; /* the injections, also of other services */
    Prober probers[MOST_PROBES];
    int64_t clearance_round; /* from 1 */
    int64_t judged_in_turn;
    bool load_was_due;

    Timer scaling;
    int64_t period_began_ns;
    int64_t *recommended_ns; /* for scaling_decide */
};

static inline Member *member_at(const Fleet *fleet, int64_t number)
{
    return (Member *)fleet->service.replicas[number];
}

static inline int64_t member_count(const Fleet *fleet)
{
    return fleet->old.members.length + fleet->new.members.length;
}

extern const Key EJECT_KEYS[], PROBE_KEYS[], STARTUP_KEYS[], WARMUP_KEYS[], MEMORY_KEYS[],
    DOUBLING_KEYS[], AUTOSCALE_KEYS[];

/* balancer.c */

void read_balancer(Reader *reader, Node service, FleetSpec *spec);
Replica *balancer_pick(Engine *engine, Service *service, uint64_t key, int32_t request_key);
void balancer_sent(Engine *engine, Service *service, Task *task);

/* Puts the member in the balancer or takes it out, as its flags now say. */
void balancer_update(Engine *engine, Member *member);
void balancer_forget(Member *member);

/* Called as a member's state is about to become that. */
void balancer_note_state(const Engine *engine, Member *member, ReplicaState state);

/* replica_job.c */

Step place_of(Node node);

/* Submits the task, and offers it once its timeout, which may be ENDLESS, has been set. */
void replica_job_send(Engine *engine, Member *member, ReplicaJob *job, const ReplicaJobSpec *spec,
                      int64_t ordinal, int64_t timeout_ns);

/* Its task runs on, and gets no verdict. */
void replica_job_forget(Engine *engine, ReplicaJob *job);

/* probe.c and probe_ending.c */

void read_probes(Reader *reader, Node node, const ServiceSpec *service, FleetSpec *spec);
void advise_probes(Advisor *advisor, const ServiceSpec *service);
void probes_start(Engine *engine, Fleet *fleet);
void probes_forget(Engine *engine, Member *member);

/* Whether an arrival, or a turn of a task that belongs to a request, is scheduled. It looks at
 * every thread, once in a timer's turn. */
bool load_is_due(Engine *engine, Fleet *fleet);

/* A replica that passes a probe once the load is over is cleared, until the clearances end. One
 * that holds a request and is not cleared is suspect: a restart might yet free that request. */
void clearance_note_pass(const Probing *probing);
void clearances_end(Fleet *fleet);
bool replica_is_suspect(const Member *member);
bool fleet_keeps_run_alive(const Service *service);

/* life.c */

RestartSpec read_restart(Reader *reader, Node node);
void read_life(Reader *reader, Node node, ServiceSpec *service, FleetSpec *spec);

/* Every change of a member's state or readiness goes through this, right after its event. */
void member_change(Engine *engine, Member *member, ReplicaState state, bool unready);

/* Makes one of the replicas of time 0. */
void member_begin_ready(Engine *engine, Fleet *fleet);
void member_add(Engine *engine, Fleet *fleet);
void member_remove(Engine *engine, Member *member);
void member_note_tasks(Engine *engine, Replica *replica, int change);

/* The replica is down from its first hold until its last has been let go. One that is draining is
 * gone instead. */
void member_hold_down(Engine *engine, Member *member);
void member_let_go(Engine *engine, Member *member);
void member_crash_and_restart(Engine *engine, Member *member, const RestartSpec *restart);

/* teardown.c */

/* Ends the replica's tasks as `crashed`, and takes its threads and resources. */
void replica_tear_down(Engine *engine, Replica *replica);

/* injections.c */

void fleet_injections_start(Engine *engine);
void fleet_offer_faults(json_t *faults, const ServiceSpec *service);
bool crash_is_ahead(const Member *member);

/* autoscaler.c and reconcile.c */

void read_autoscaler(Reader *reader, Node node, ServiceSpec *service, FleetSpec *spec);
void autoscaler_start(Engine *engine, Fleet *fleet);

/* Adds and removes members until there are as many new ones as are wanted, or must wait. */
void fleet_reconcile(Engine *engine, Fleet *fleet);
void fleet_deploy(Engine *engine, Fleet *fleet, const Injection *deploy);

/* changes.c */

void fleet_offer_changes(Offers *offers, const Site *site);
