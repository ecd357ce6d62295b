/* When probes stop. They would keep any run alive, so they go on only while the load is due, or
 * while a restart might still free a request. docs/spec/services.md has the rule. */
#include "policies/fleet/fleet.h"

typedef struct {
    Driver *driver;
    bool found;
} DueSearch;

static bool holds_a_request(const List *queue)
{
    LIST_EACH (link, queue) {
        const Task *task = OWNER(link, Task, link);
        if (task->root->is_request && task->outcome == OUTCOME_NONE) {
            return true;
        }
    }
    return false;
}

static bool serves_the_load(const Thread *thread)
{
    if (thread->role == ROLE_TIMER && thread->timer->queue) {
        return holds_a_request(thread->timer->queue);
    }
    const Task *task = thread->role == ROLE_TIMER ? thread->timer->task : thread->task;
    return task ? task->root->is_request : thread->role == ROLE_SUBMITTER;
}

static void note_due(void *record, void *context)
{
    const Thread *thread = record;
    DueSearch *search = context;
    if (!search->found && serves_the_load(thread)) {
        search->found = search->driver->is_due(search->driver, thread);
    }
}

bool load_is_due(Engine *engine, Fleet *fleet)
{
    if (fleet->judged_in_turn != engine->timer_turns) {
        DueSearch search = {engine->driver};
        slab_visit(&engine->threads, note_due, &search);
        fleet->judged_in_turn = engine->timer_turns;
        fleet->load_was_due = search.found;
    }
    return fleet->load_was_due;
}

void clearances_end(Fleet *fleet)
{
    fleet->clearance_round++;
}

void clearance_note_pass(const Probing *probing)
{
    Member *member = probing->member;
    member->cleared_in_round = probing->sent_at_rest ? member->fleet->clearance_round : 0;
}

bool replica_is_suspect(const Member *member)
{
    return member->fleet->spec->has_liveness_probe && !member->withheld &&
           member->replica.live_requests > 0 &&
           member->cleared_in_round != member->fleet->clearance_round;
}

bool fleet_keeps_run_alive(const Service *service)
{
    const Fleet *fleet = (const Fleet *)service;
    for (int64_t i = 0; i < fleet->span; i++) {
        const Member *member = member_at(fleet, i);
        if (member->replica.residents.first &&
            (replica_is_suspect(member) || crash_is_ahead(member))) {
            return true;
        }
    }
    return false;
}
