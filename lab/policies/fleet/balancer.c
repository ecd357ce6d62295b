/* Picking a replica, and ejecting one that fails. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_COMPARED = {NAME("compared")};
static const EventType EVENT_EJECTED = {NAME("ejected"), {FIELD("until")}};

const Key EJECT_KEYS[] = {{"failures", "positiveCount|null"},
                          {"for", "plainDuration|null"},
                          {"errors", "causes|null"},
                          {NULL}};

typedef struct {
    Attachment attachment;
    Task *task;
    Member *member;
} Sent;

static bool is_in(const Member *member)
{
    return !member->ejected && !member->unready;
}

/* The first member from the rotation on with the least load, or with any that is `low_enough`. */
static Member *rotate(Fleet *fleet, int64_t low_enough)
{
    int64_t count = fleet->service.spec->replicas;
    Member *best = NULL;
    for (int64_t i = 0, at = fleet->rotation; i < count && !(best && best->load <= low_enough);
         i++) {
        Member *member = &fleet->members[at];
        best = is_in(member) && (!best || member->load < best->load) ? member : best;
        at = at + 1 < count ? at + 1 : 0;
    }
    INVARIANT(best);
    fleet->rotation = (best->replica->index + 1) % count;
    return best;
}

static Member *round_robin(Fleet *fleet, uint64_t bits)
{
    (void)bits;
    return rotate(fleet, ENDLESS);
}

static Member *least_requests(Fleet *fleet, uint64_t bits)
{
    (void)bits;
    return rotate(fleet, 0);
}

static Member *at_random(Fleet *fleet, uint64_t bits)
{
    return fleet->in[random_between(bits, 0, (int64_t)fleet->in_count - 1)];
}

static Member *two_choices(Fleet *fleet, uint64_t bits)
{
    Member *first = at_random(fleet, bits);
    if (fleet->in_count == 1) {
        return first;
    }
    size_t slot = (size_t)random_between(hash_mix(bits, 0), 0, (int64_t)fleet->in_count - 2);
    Member *second = fleet->in[slot + (slot >= first->in_slot)];
    fleet->compared = second->load < first->load ? first : second;
    return second->load < first->load ? second : first;
}

void read_balancer(Reader *reader, Node service, FleetSpec *spec)
{
    static Member *(*const CHOOSERS[])(Fleet *, uint64_t) = {round_robin, at_random, least_requests,
                                                             two_choices};
    spec->choose =
        CHOOSERS[read_word(reader, node_option(reader, service, "balance"),
                           WORDS("round_robin", "random", "least_requests", "two_choices"))];
    Node eject = node_option(reader, service, "eject");
    spec->eject.failures = ENDLESS;
    if (eject.json) {
        read_members(reader, eject, EJECT_KEYS);
        spec->eject.failures =
            read_positive(reader, node_option(reader, eject, "failures"), UNIT_COUNT, 5);
        spec->eject.for_ns =
            read_plain(reader, node_option(reader, eject, "for"), UNIT_DURATION, 30 * BILLION);
        spec->eject.errors =
            read_causes(reader, eject, ~(1U << ERROR_INVALID | 1U << ERROR_INTERRUPTED));
    }
}

void balancer_update(Member *member, bool ejected, bool unready)
{
    Fleet *fleet = member->fleet;
    if (is_in(member)) {
        Member *last = fleet->in[--fleet->in_count];
        last->in_slot = member->in_slot;
        fleet->in[last->in_slot] = last;
    }
    member->ejected = ejected;
    member->unready = unready;
    if (is_in(member)) {
        member->in_slot = fleet->in_count++;
        fleet->in[member->in_slot] = member;
    }
}

static void take_back_ejected(const Engine *engine, Fleet *fleet)
{
    LIST_EACH (link, &fleet->ejected) {
        Member *member = OWNER(link, Member, ejected_link);
        if (engine->now_ns < member->ejected_until_ns) {
            return;
        }
        list_remove(&fleet->ejected, link);
        balancer_update(member, false, member->unready);
    }
}

Replica *balancer_pick(Engine *engine, Service *service, uint64_t key)
{
    Fleet *fleet = (Fleet *)service;
    take_back_ejected(engine, fleet);
    fleet->compared = NULL;
    return fleet->in_count ? fleet->spec->choose(fleet, hash_mix(key, fleet->key))->replica : NULL;
}

static void eject(Engine *engine, Member *member)
{
    Fleet *fleet = member->fleet;
    member->ejected_until_ns = engine_deadline(engine, fleet->spec->eject.for_ns);
    engine_log(engine, (Event){&EVENT_EJECTED, .replica = member->replica,
                               .numbers = {member->ejected_until_ns}});
    fleet->service.tally->ejections++;
    member->streak = 0;
    list_append(&fleet->ejected, &member->ejected_link);
    balancer_update(member, true, member->unready);
}

static void judge(Engine *engine, Member *member, Error cause)
{
    Fleet *fleet = member->fleet;
    take_back_ejected(engine, fleet);
    if (member->ejected) {
        return;
    }
    if (cause == ERROR_NONE) {
        member->streak = 0;
    } else if (causes_hold(fleet->spec->eject.errors, cause) &&
               ++member->streak >= fleet->spec->eject.failures && is_in(member) &&
               fleet->in_count > 1) {
        eject(engine, member);
    }
}

static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Sent *sent = (Sent *)attachment;
    Member *member = sent->member;
    INVARIANT(member->load > 0);
    member->load--;
    member->fleet->service.tally->replicas[member->replica->index].ok +=
        sent->task->outcome == OUTCOME_COMPLETED;
    if (sent->task->watched) {
        judge(engine, member, (Error)sent->task->cause);
    }
}

static void note_timeout(Engine *engine, Attachment *attachment)
{
    judge(engine, ((Sent *)attachment)->member, ERROR_TIMEOUT);
}

void balancer_sent(Engine *engine, Service *service, Task *task)
{
    static const AttachmentType SENT = {sizeof(Sent), .concluded = note_outcome,
                                        .overdue = note_timeout};
    Fleet *fleet = (Fleet *)service;
    Sent *sent = task_attach(engine, task, &SENT);
    sent->task = task;
    sent->member = &fleet->members[task->replica->index];
    sent->member->load++;
    task->watched = fleet->spec->eject.failures != ENDLESS;
    service->tally->replicas[task->replica->index].offered++;
    if (fleet->compared) {
        engine_log(engine, (Event){&EVENT_COMPARED, task, .replica = fleet->compared->replica});
    }
}
