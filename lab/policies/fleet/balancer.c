/* Picking a replica, and ejecting one that fails. */
#include "policies/fleet/fleet.h"

static const EventType EVENT_COMPARED = {NAME("compared")};
static const EventType EVENT_EJECTED = {NAME("ejected"), {FIELD("until")}};

const Key EJECT_KEYS[] = {{"failures", "positiveCount|null"}, {"for", "plainDuration|null"},
                          {"errors", "causes|null"},          {"max_share", "share|null"},
                          {"keep_one", "flag|null"},          {NULL}};

typedef struct {
    Attachment attachment;
    Task *task;
    Member *member;
} Sent;

/* The first member from the rotation on with the least load, or with any that is `low_enough`. */
static Member *rotate(Fleet *fleet, int64_t low_enough)
{
    Member *best = NULL;
    for (int64_t i = 0, at = fleet->rotation;
         i < fleet->span && !(best && best->load <= low_enough); i++, at++) {
        if (at >= fleet->span) {
            at = 0;
        }
        Member *member = member_at(fleet, at);
        if (member->is_in && (!best || member->load < best->load)) {
            best = member;
        }
    }
    INVARIANT(best);
    fleet->rotation = best->replica.index + 1;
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

static int compare_numbers(const void *a, const void *b)
{
    return (int)((*(Member *const *)a)->replica.index - (*(Member *const *)b)->replica.index);
}

static Member *by_key(Fleet *fleet, uint64_t request_key)
{
    if (!fleet->in_is_sorted) {
        qsort(fleet->in, fleet->in_count, sizeof(Member *), compare_numbers);
        for (size_t i = 0; i < fleet->in_count; i++) {
            fleet->in[i]->in_slot = i;
        }
        fleet->in_is_sorted = true;
    }
    INVARIANT(fleet->in_count > 0);
    return fleet->in[request_key % fleet->in_count];
}

static bool has_a_slow_member(const Fleet *fleet, int64_t now_ns)
{
    bool has = false;
    for (size_t i = 0; now_ns < fleet->slow_until_ns && i < fleet->in_count && !has; i++) {
        has = now_ns < fleet->in[i]->slow_until_ns;
    }
    return has;
}

static int64_t weight_of(const Member *member, int64_t now_ns)
{
    const FleetSpec *spec = member->fleet->spec;
    Wide ready_ns = (Wide)(spec->slow_start_ns - larger(0, member->slow_until_ns - now_ns));
    int64_t weight =
        larger(BILLION / 10, (int64_t)(ready_ns * BILLION / (Wide)spec->slow_start_ns));
    return spec->weighs_load ? weight / (member->load + 1) : weight;
}

/* Smooth weighted round robin. */
static Member *by_weight(Fleet *fleet, int64_t now_ns)
{
    Member *best = NULL;
    int64_t sum = 0;
    for (int64_t i = 0, at = fleet->rotation; i < fleet->span; i++, at++) {
        if (at >= fleet->span) {
            at = 0;
        }
        Member *member = member_at(fleet, at);
        if (member->is_in) {
            int64_t weight = weight_of(member, now_ns);
            sum += weight;
            member->credit += weight;
            if (!best || member->credit > best->credit) {
                best = member;
            }
        }
    }
    INVARIANT(best);
    best->credit -= sum;
    fleet->rotation = best->replica.index + 1;
    fleet->has_credits = true;
    return best;
}

void read_balancer(Reader *reader, Node service, FleetSpec *spec)
{
    static Member *(*const CHOOSERS[])(Fleet *, uint64_t) = {round_robin, at_random, least_requests,
                                                             two_choices, by_key};
    spec->choose = CHOOSERS[read_word(
        reader, node_option(reader, service, "balance"),
        WORDS("round_robin", "random", "least_requests", "two_choices", "by_key"))];
    spec->is_by_key = spec->choose == by_key;
    spec->weighs_load = spec->choose == least_requests;
    spec->notice_ns =
        read_plain(reader, node_option(reader, service, "notice"), UNIT_DURATION, ENDLESS);
    Node slow_start = node_option(reader, service, "slow_start");
    spec->slow_start_ns = read_positive(reader, slow_start, UNIT_DURATION, 0);
    if (slow_start.json && spec->choose != round_robin && spec->choose != least_requests) {
        reader_refuse(reader, slow_start,
                      "applies only with the balancers \"round_robin\" and \"least_requests\"");
    }
    Node eject = node_option(reader, service, "eject");
    spec->eject.failures = ENDLESS;
    if (eject.json) {
        read_members(reader, eject, EJECT_KEYS);
        spec->eject.failures =
            read_positive(reader, node_option(reader, eject, "failures"), UNIT_COUNT, 5);
        spec->eject.for_ns =
            read_plain(reader, node_option(reader, eject, "for"), UNIT_DURATION, 30 * BILLION);
        spec->eject.max_share =
            read_share(reader, node_option(reader, eject, "max_share"), BILLION);
        spec->eject.keeps_one = read_flag(reader, node_option(reader, eject, "keep_one"), true);
        spec->eject.errors =
            read_causes(reader, eject, ~(1U << ERROR_INVALID | 1U << ERROR_INTERRUPTED));
    }
}

void balancer_update(Engine *engine, Member *member)
{
    Fleet *fleet = member->fleet;
    bool was_in = member->is_in;
    member->is_in =
        !member->ejected && !member->replica.unready && !member->withheld && !member->is_noticed;
    fleet->in_is_sorted &= was_in == member->is_in;
    if (was_in && !member->is_in) {
        Member *last = fleet->in[--fleet->in_count];
        last->in_slot = member->in_slot;
        fleet->in[last->in_slot] = last;
    } else if (member->is_in && !was_in) {
        fleet->in = arena_reserve(&engine->arena, fleet->in, &fleet->in_capacity,
                                  fleet->in_count + 1, sizeof(Member *));
        member->in_slot = fleet->in_count++;
        fleet->in[member->in_slot] = member;
    }
}

void balancer_forget(Member *member)
{
    if (member->ejected) {
        list_remove(&member->fleet->ejected, &member->ejected_link);
        member->ejected = false;
    }
}

void balancer_note_state(const Engine *engine, Member *member, ReplicaState state)
{
    Fleet *fleet = member->fleet;
    if (state == member->replica.state) {
        return;
    }
    if (member->is_unnoticed) {
        list_remove(&fleet->unnoticed, &member->down_link);
    }
    member->is_noticed = false;
    member->is_unnoticed = state == REPLICA_DOWN && fleet->spec->notice_ns != ENDLESS;
    if (member->is_unnoticed) {
        member->noticed_ns = engine_deadline(engine, fleet->spec->notice_ns);
        list_append(&fleet->unnoticed, &member->down_link);
    }
    member->slow_until_ns =
        state == REPLICA_READY ? engine->now_ns + fleet->spec->slow_start_ns : 0;
    fleet->slow_until_ns = larger(fleet->slow_until_ns, member->slow_until_ns);
}

static void notice_crashes(Engine *engine, Fleet *fleet)
{
    LIST_EACH (link, &fleet->unnoticed) {
        Member *member = OWNER(link, Member, down_link);
        if (engine->now_ns < member->noticed_ns) {
            return;
        }
        list_remove(&fleet->unnoticed, link);
        member->is_unnoticed = false;
        member->is_noticed = true;
        balancer_update(engine, member);
    }
}

static void take_back_ejected(Engine *engine, Fleet *fleet)
{
    LIST_EACH (link, &fleet->ejected) {
        Member *member = OWNER(link, Member, ejected_link);
        if (engine->now_ns < member->ejected_until_ns) {
            return;
        }
        balancer_forget(member);
        balancer_update(engine, member);
    }
}

Replica *balancer_pick(Engine *engine, Service *service, uint64_t key, int32_t request_key)
{
    Fleet *fleet = (Fleet *)service;
    take_back_ejected(engine, fleet);
    notice_crashes(engine, fleet);
    fleet->compared = NULL;
    if (fleet->in_count == 0) {
        return NULL;
    }
    if (has_a_slow_member(fleet, engine->now_ns)) {
        return &by_weight(fleet, engine->now_ns)->replica;
    }
    for (int64_t i = 0; fleet->has_credits && i < fleet->span; i++) {
        member_at(fleet, i)->credit = 0;
    }
    fleet->has_credits = false;
    uint64_t bits = fleet->spec->is_by_key ? (uint64_t)request_key : hash_mix(key, fleet->key);
    return &fleet->spec->choose(fleet, bits)->replica;
}

static void eject(Engine *engine, Member *member)
{
    Fleet *fleet = member->fleet;
    member->ejected_until_ns = engine_deadline(engine, fleet->spec->eject.for_ns);
    engine_log(engine, (Event){&EVENT_EJECTED, .replica = &member->replica,
                               .numbers = {member->ejected_until_ns}});
    fleet->service.tally->ejections++;
    member->streak = 0;
    list_append(&fleet->ejected, &member->ejected_link);
    member->ejected = true;
    balancer_update(engine, member);
}

static bool can_be_spared(const Member *member)
{
    const Fleet *fleet = member->fleet;
    return member->is_in && (fleet->in_count > 1 || !fleet->spec->eject.keeps_one) &&
           fleet->ejected.length <
               larger(1, scale_by(member_count(fleet), fleet->spec->eject.max_share));
}

static void judge(Engine *engine, Member *member, Error cause)
{
    Fleet *fleet = member->fleet;
    take_back_ejected(engine, fleet);
    notice_crashes(engine, fleet);
    if (member->ejected || !member->generation) {
        return;
    }
    if (cause == ERROR_NONE) {
        member->streak = 0;
    } else if (causes_hold(fleet->spec->eject.errors, cause) &&
               ++member->streak >= fleet->spec->eject.failures && can_be_spared(member)) {
        eject(engine, member);
    }
}

static void note_outcome(Engine *engine, Attachment *attachment)
{
    const Sent *sent = (Sent *)attachment;
    Member *member = sent->member;
    INVARIANT(member->load > 0);
    member->load--;
    member->fleet->service.tally->replicas[member->replica.index].ok +=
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
    sent->member = (Member *)task->replica;
    sent->member->load++;
    task->watched = fleet->spec->eject.failures != ENDLESS;
    service->tally->replicas[task->replica->index].offered++;
    if (fleet->compared) {
        engine_log(engine, (Event){&EVENT_COMPARED, task, .replica = &fleet->compared->replica});
    }
}
