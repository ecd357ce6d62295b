/* Bringing a service's members to what is wanted, after a scaling and through a deploy. */
#include "policies/fleet/fleet.h"

static Member *next_to_remove(const Generation *generation)
{
    bool all_are_ready = generation->ready == generation->members.length;
    Link *link = generation->members.last;
    while (!all_are_ready && OWNER(link, Member, generation_link)->replica.state == REPLICA_READY) {
        link = link->previous;
    }
    return OWNER(link, Member, generation_link);
}

static RolloutStep next_step(const Fleet *fleet)
{
    Rollout rollout = {fleet->wanted, fleet->old.members.length, fleet->new.members.length,
                       fleet->new.serving};
    if (fleet->deploy) {
        rollout.surge = fleet->deploy->surge;
        rollout.unavailable = fleet->deploy->unavailable;
    }
    return rollout_next(rollout);
}

void fleet_reconcile(Engine *engine, Fleet *fleet)
{
    for (RolloutStep step; (step = next_step(fleet)) != ROLLOUT_REST;) {
        if (step == ROLLOUT_ADD) {
            member_add(engine, fleet);
        } else {
            member_remove(engine,
                          next_to_remove(step == ROLLOUT_REMOVE_OLD ? &fleet->old : &fleet->new));
        }
    }
    int64_t *deployed_ns = &fleet->service.tally->deployed_ns;
    if (*deployed_ns == ENDLESS && fleet->old.members.length == 0 &&
        fleet->new.serving >= fleet->wanted) {
        *deployed_ns = engine->now_ns;
    }
}

void fleet_deploy(Engine *engine, Fleet *fleet, const Injection *deploy)
{
    LIST_EACH (link, &fleet->new.members) {
        list_remove(&fleet->new.members, link);
        list_append(&fleet->old.members, link);
        OWNER(link, Member, generation_link)->generation = &fleet->old;
    }
    fleet->old.ready += fleet->new.ready;
    fleet->old.serving += fleet->new.serving;
    fleet->new = (Generation){0};
    fleet->deploy = deploy;
    fleet->service.tally->old_replicas = fleet->old.members.length;
    fleet->service.tally->deployed_ns = ENDLESS;
    fleet_reconcile(engine, fleet);
}
