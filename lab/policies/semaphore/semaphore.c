/* A bulkhead, a connection pool or a lock. */
#include "policies/semaphore/semaphore.h"

static const EventType EVENT_ACQUIRED = {NAME("acquired"), {FIELD("count")}};
static const EventType EVENT_REFUSED = {NAME("refused"), {FIELD("count")}};
static const EventType EVENT_RELEASED = {NAME("released"), {FIELD("count")}};
static const EventType EVENT_OVERTAKEN = {NAME("overtaken")};
static const EventType EVENT_LIMIT_CHANGED = {NAME("limit_changed"), {FIELD("value")}};

enum {
    BEGIN,
    WAITING,
    GRANTED,
    HOLDING,
};

typedef struct {
    int64_t acquired, released, timed_out, over_capacity;
    int64_t least_limit, most_limit, last_limit; /* 0 until it has changed */
    int64_t leaked;
    bool over_released;
} Figures;

typedef struct {
    Resource resource;
    const SemaphoreSpec *spec;
    Figures *figures;
    int64_t permits; /* the limit in force */
    int64_t taken;   /* below 0 after more releases than grants */
    List overtaken;  /* waiters that stand ahead of the others */
    Limit limit;
    Lines lines;
} Semaphore;

typedef struct {
    int64_t count;
    int64_t time_ns;  /* its deadline, and once it is granted the time of that */
    int64_t inflight; /* active right after its grant */
} Asking;

/* What a request holds from `acquire`; attached to its root. */
typedef struct {
    Attachment attachment;
    const ResourceSpec *of;
    Figures *figures;
    const Replica *replica; /* where they were taken */
    int64_t resets;         /* of that replica, before then */
    int64_t count;
} RawPermits;

/* The root's record outlasts every task of its request. */
static void note_leak(Engine *engine, Attachment *attachment)
{
    (void)engine;
    const RawPermits *raw = (RawPermits *)attachment;
    raw->figures->leaked += raw->count;
}

static const AttachmentType RAW_PERMITS = {sizeof(RawPermits), .finish = note_leak};
static const StepType ACQUIRE;

static const void *read_semaphore(Reader *reader, Node node)
{
    SemaphoreSpec *spec = reader_allocate(reader, sizeof *spec);
    Node permits = node_required(reader, node, "permits");
    Node capacity = node_key(reader, node, "capacity");
    Node adapt = node_option(reader, node, "adapt");
    spec->fair = read_flag(reader, node_key(reader, node, "fair"), true);
    Node order = node_option(reader, node, "order");
    spec->order = (Order)read_word(reader, order, WORDS("fifo", "turns", "priority"));
    if (order_has_lines(spec->order) && !spec->fair) {
        reader_refuse(reader, order, "an unfair semaphore keeps no order");
    }
    spec->owned = read_flag(reader, node_option(reader, node, "owned"), true);
    if (!spec->owned && (capacity.json || adapt.json)) {
        reader_refuse(reader, adapt.json ? adapt : capacity,
                      "does not apply to permits that nobody owns");
    }
    spec->adapt = adapt.json ? read_limit(reader, adapt) : NULL;
    spec->permits = read_between(reader, permits, spec->adapt != NULL,
                                 spec->adapt ? MOST_PERMITS_AT_ONCE : ENDLESS, 0);
    spec->capacity = read_plain(reader, capacity, UNIT_COUNT,
                                spec->adapt || !spec->owned ? ENDLESS : spec->permits);
    return spec;
}

static void init(Engine *engine, Resource *resource)
{
    (void)engine;
    Semaphore *semaphore = (Semaphore *)resource;
    semaphore->spec = resource->spec->settings;
    semaphore->figures = resource->tally->own;
    semaphore->permits = semaphore->spec->permits;
    semaphore->limit = limit_begin(semaphore->spec->adapt, semaphore->permits);
}

static void finish(Engine *engine, Resource *resource)
{
    lines_finish(engine, &((Semaphore *)resource)->lines);
}

static bool is_as_new(const Engine *engine, Resource *resource)
{
    (void)engine;
    const Semaphore *semaphore = (Semaphore *)resource;
    return semaphore->taken == 0 && !semaphore->spec->adapt;
}

static Semaphore *semaphore_of(Engine *engine, const Task *task)
{
    return (Semaphore *)step_resource(engine, task);
}

static int64_t free_permits(const Semaphore *semaphore)
{
    return semaphore->permits == ENDLESS ? ENDLESS : semaphore->permits - semaphore->taken;
}

static int64_t asked_by(const Task *task)
{
    return STATE(task->frame, Asking)->count;
}

/* Events leave a count of 1 out. */
static int64_t logged(int64_t count)
{
    return count == 1 ? ENDLESS : count;
}

/* Permits of a replica's own semaphore are lost with it. */
static bool is_of(const RawPermits *raw, const Semaphore *semaphore)
{
    const Replica *home = semaphore->resource.replica;
    return raw->of == semaphore->resource.spec &&
           (!home || (raw->replica == home && raw->resets == home->resets));
}

/* Those that the task's request took on the task's replica, or NULL. */
static RawPermits *find_raw_permits(const Task *task, const Semaphore *semaphore)
{
    RawPermits *raw = attachment_find(task->root->attachments, &RAW_PERMITS);
    while (raw && !(is_of(raw, semaphore) && raw->replica == task->replica)) {
        raw = attachment_find(raw->attachment.older, &RAW_PERMITS);
    }
    return raw;
}

static RawPermits *raw_permits(Engine *engine, Task *task, Semaphore *semaphore)
{
    RawPermits *raw = find_raw_permits(task, semaphore);
    if (!raw) {
        raw = task_attach(engine, task->root, &RAW_PERMITS);
        *raw = (RawPermits){raw->attachment, semaphore->resource.spec, semaphore->figures,
                            task->replica, task->replica ? task->replica->resets : 0};
    }
    return raw;
}

/* `held` is how many of the permits that move have an owner. */
static void move_permits(const Engine *engine, Semaphore *semaphore, int64_t count, int64_t held)
{
    semaphore->taken += count;
    int64_t unowned = larger(semaphore->taken, 0) - semaphore->resource.now.active;
    account_active(engine, &semaphore->resource, semaphore->spec->owned ? held : unowned);
}

static void grant(Engine *engine, Task *task, Semaphore *semaphore)
{
    Resource *resource = &semaphore->resource;
    Asking *asking = STATE(task->frame, Asking);
    INVARIANT(0 < asking->count && asking->count <= free_permits(semaphore));
    engine_log(engine, (Event){&EVENT_ACQUIRED, task, task->frame->step, resource,
                               .numbers = {logged(asking->count)}});
    account_served(engine, task, resource);
    move_permits(engine, semaphore, asking->count, asking->count);
    semaphore->figures->acquired++;
    semaphore->figures->over_capacity += resource->now.active > semaphore->spec->capacity;
    task->frame->phase = GRANTED;
    asking->time_ns = engine->now_ns;
    asking->inflight = resource->now.active;
    if (task->frame->step->type == &ACQUIRE && semaphore->spec->owned) {
        raw_permits(engine, task, semaphore)->count += asking->count;
    }
}

static Thread *first_waiter(const Semaphore *semaphore)
{
    if (semaphore->lines.row.first) {
        return lines_next(&semaphore->lines)->thread;
    }
    Link *first =
        semaphore->overtaken.first ? semaphore->overtaken.first : semaphore->resource.waiters.first;
    return first ? OWNER(first, Thread, link) : NULL;
}

/* An unfair semaphore only wakes, and cannot know whether those that it woke before have run. So it
 * wakes at most one waiter for each permit that has come free. */
static void serve_line(Engine *engine, Semaphore *semaphore, int64_t freed)
{
    int64_t unclaimed = free_permits(semaphore);
    for (Thread *waiter;
         (waiter = first_waiter(semaphore)) && asked_by(waiter->task) <= unclaimed;) {
        if (semaphore->spec->fair) {
            grant(engine, waiter->task, semaphore);
            lines_note_served(semaphore->spec->order, waiter->task);
        } else if (freed-- == 0) {
            return;
        }
        unclaimed -= asked_by(waiter->task);
        wait_end(engine, waiter, WAKE_GRANTED);
    }
}

/* One that wanted several may have held back those behind it. */
static void leave_line(Engine *engine, Task *task)
{
    const SemaphoreSpec *spec = task->frame->step->resource->settings;
    if (asked_by(task) > 1 || order_has_lines(spec->order)) {
        serve_line(engine, semaphore_of(engine, task), ENDLESS);
    }
}

static int64_t logged_count(const Task *task)
{
    return logged(asked_by(task));
}

static const Wait FOR_PERMIT = {
    "permit",       TURN_DEADLINE,          .interruptible = true,
    .queues = true, .amount = logged_count, .interrupted = leave_line,
};

static void leave_lines(Engine *engine, const Task *task, int64_t waited_ns)
{
    (void)waited_ns;
    lines_leave(engine, task);
}

static const Wait FOR_PERMIT_IN_LINES = {
    "permit",
    TURN_DEADLINE,
    .interruptible = true,
    .queues = true,
    .amount = logged_count,
    .interrupted = leave_line,
    .count = leave_lines,
};

static bool must_stand_behind(const Semaphore *semaphore, const Task *task)
{
    const Thread *first = semaphore->spec->fair ? first_waiter(semaphore) : NULL;
    return first && (semaphore->spec->order != ORDER_PRIORITY ||
                     first->task->root->priority >= task->root->priority);
}

/* The caller then serves the line. */
static void give_back(Engine *engine, Task *task, const Step *step, Semaphore *semaphore,
                      int64_t count, int64_t held)
{
    engine_log(engine, (Event){&EVENT_RELEASED, task, step, &semaphore->resource,
                               .numbers = {logged(count)}});
    semaphore->figures->released++;
    semaphore->figures->over_released |= held < count;
    move_permits(engine, semaphore, -count, -held);
}

static int64_t take_count(Engine *engine, const Task *task)
{
    return smaller(value_take(engine, task, &task->frame->step->amount), MOST_PERMITS_AT_ONCE);
}

static Flow refuse(Engine *engine, Task *task, Resource *semaphore)
{
    engine_log(engine, (Event){&EVENT_REFUSED, task, task->frame->step, semaphore,
                               .numbers = {logged_count(task)}});
    semaphore->tally->rejected++;
    task->failure = (Failure){ERROR_REJECTED, ERROR_REJECTED, semaphore->spec};
    return FLOW_DONE;
}

static Flow begin_acquire(Engine *engine, Task *task, Frame *frame, Semaphore *semaphore)
{
    Asking *asking = STATE(frame, Asking);
    int64_t timeout_ns = value_take(engine, task, &frame->step->timeout);
    asking->count = take_count(engine, task);
    if (asking->count == 0) {
        return FLOW_DONE;
    }
    /* The JDK looks at the interrupt first, even when a permit is free. */
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    if (asking->count <= free_permits(semaphore) && !must_stand_behind(semaphore, task)) {
        grant(engine, task, semaphore);
        return FLOW_DONE;
    }
    if (timeout_ns == 0) {
        return refuse(engine, task, &semaphore->resource);
    }
    frame->phase = WAITING;
    asking->time_ns = engine_deadline(engine, timeout_ns);
    bool has_lines = order_has_lines(semaphore->spec->order);
    if (has_lines) {
        lines_join(engine, &semaphore->lines, semaphore->spec->order, task);
    }
    return wait_announce(engine, task, has_lines ? &FOR_PERMIT_IN_LINES : &FOR_PERMIT,
                         &semaphore->resource, asking->time_ns);
}

/* The turn of a waiter that an unfair release woke. */
static Flow compete(Engine *engine, Task *task, Frame *frame, Semaphore *semaphore)
{
    if (asked_by(task) <= free_permits(semaphore)) {
        grant(engine, task, semaphore);
        return FLOW_DONE;
    }
    step_log(engine, &EVENT_OVERTAKEN, task, &semaphore->resource);
    if (wait_check_interrupt(engine, task)) {
        leave_line(engine, task);
        return task_fail(task, ERROR_INTERRUPTED);
    }
    return wait_begin(engine, task->thread, &FOR_PERMIT, &semaphore->overtaken,
                      STATE(frame, Asking)->time_ns);
}

static Flow step_acquire(Engine *engine, Task *task, Frame *frame)
{
    Semaphore *semaphore = semaphore_of(engine, task);
    if (frame->phase == BEGIN) {
        return begin_acquire(engine, task, frame, semaphore);
    }
    switch (wait_result(task->thread)) {
    case WAKE_INTERRUPTED:
        return task_fail(task, ERROR_INTERRUPTED);
    case WAKE_EXPIRED:
        step_log(engine, &EVENT_TIMED_OUT, task, &semaphore->resource);
        semaphore->figures->timed_out++;
        account_dequeued(engine, task);
        leave_line(engine, task);
        return task_fail(task, ERROR_TIMEOUT);
    default:
        return frame->phase == GRANTED ? FLOW_DONE : compete(engine, task, frame, semaphore);
    }
}

static void set_limit(Engine *engine, Semaphore *semaphore, int64_t limit)
{
    Figures *figures = semaphore->figures;
    engine_log(engine,
               (Event){&EVENT_LIMIT_CHANGED, .resource = &semaphore->resource, .numbers = {limit}});
    semaphore->permits = limit;
    figures->least_limit = figures->last_limit ? smaller(figures->least_limit, limit) : limit;
    figures->most_limit = larger(figures->most_limit, limit);
    figures->last_limit = limit;
}

/* Returns by how much the limit rose. */
static int64_t adapt(Engine *engine, const Task *task, Semaphore *semaphore, const Asking *asking)
{
    bool dropped = task->failure.cause == ERROR_TIMEOUT || task->failure.cause == ERROR_REJECTED;
    if (!semaphore->spec->adapt || (task_failing(task) && !dropped)) {
        return 0;
    }
    Sample sample = {larger(1, engine->now_ns - asking->time_ns), asking->inflight, dropped};
    int64_t change = limit_update(engine, task, &semaphore->limit, sample) - semaphore->permits;
    if (change != 0) {
        set_limit(engine, semaphore, semaphore->permits + change);
    }
    return larger(change, 0);
}

static Flow step_hold(Engine *engine, Task *task, Frame *frame)
{
    const Asking *asking = STATE(frame, Asking);
    if (frame->phase == HOLDING) {
        Semaphore *semaphore = semaphore_of(engine, task);
        if (asking->count > 0) {
            give_back(engine, task, frame->step, semaphore, asking->count, asking->count);
            serve_line(engine, semaphore, asking->count + adapt(engine, task, semaphore, asking));
        }
        return FLOW_DONE;
    }
    Flow flow = step_acquire(engine, task, frame);
    if (flow != FLOW_DONE || task_failing(task)) {
        return flow;
    }
    frame->phase = HOLDING;
    return task_push(engine, task, frame->step->body, frame->key);
}

static Wide release_order(const RawPermits *raw, const Task *task)
{
    if (raw->replica == task->replica || !raw->replica) {
        return raw->replica != task->replica;
    }
    return ((Wide)(raw->replica->service->spec->index + 1) << 64) + (Wide)raw->replica->index;
}

static RawPermits *next_to_release(const Task *task, const Semaphore *semaphore)
{
    RawPermits *next = NULL;
    for (RawPermits *raw = attachment_find(task->root->attachments, &RAW_PERMITS); raw;
         raw = attachment_find(raw->attachment.older, &RAW_PERMITS)) {
        if (raw->count > 0 && is_of(raw, semaphore) &&
            (!next || release_order(raw, task) < release_order(next, task))) {
            next = raw;
        }
    }
    return next;
}

/* Takes up to `count` of the request's raw permits from it, and returns how many. */
static int64_t take_raw_permits(const Task *task, const Semaphore *semaphore, int64_t count)
{
    int64_t held = 0;
    for (RawPermits *raw; held < count && (raw = next_to_release(task, semaphore));) {
        int64_t some = smaller(raw->count, count - held);
        raw->count -= some;
        held += some;
    }
    return held;
}

static void abandon(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase == BEGIN || frame->step->resource->service) {
        return;
    }
    Semaphore *semaphore = semaphore_of(engine, task);
    int64_t count = asked_by(task);
    if (frame->phase == WAITING && frame->was_queued) {
        serve_line(engine, semaphore, ENDLESS);
    } else if (frame->phase != WAITING && frame->step->type != &ACQUIRE && count > 0 &&
               semaphore->spec->owned) {
        give_back(engine, task, frame->step, semaphore, count, count);
        serve_line(engine, semaphore, count);
    }
}

static void reclaim(Engine *engine, Resource *resource, Task *task)
{
    Semaphore *semaphore = (Semaphore *)resource;
    RawPermits *raw = find_raw_permits(task, semaphore);
    int64_t count = raw ? raw->count : 0;
    if (count > 0) {
        raw->count = 0;
        give_back(engine, task, NULL, semaphore, count, count);
        serve_line(engine, semaphore, count);
    }
}

static Flow step_release(Engine *engine, Task *task, Frame *frame)
{
    Semaphore *semaphore = semaphore_of(engine, task);
    int64_t count = take_count(engine, task);
    if (count > 0) {
        give_back(engine, task, frame->step, semaphore, count,
                  take_raw_permits(task, semaphore, count));
        serve_line(engine, semaphore, count);
    }
    return FLOW_DONE;
}

static void put_limit(json_t *object, const Figures *figures, int64_t first)
{
    json_t *limit = json_object();
    figure_put(limit, "min", figures->last_limit ? smaller(figures->least_limit, first) : first);
    figure_put(limit, "max", larger(figures->most_limit, first));
    figure_put(limit, "last", figures->last_limit ? figures->last_limit : first);
    json_object_set_new(object, "limit", limit);
}

static void put_figures(json_t *object, const ResourceSpec *resource, const ResourceTally *tally)
{
    const SemaphoreSpec *spec = resource->settings;
    const Figures *figures = tally->own;
    figure_put(object, "acquired", figures->acquired);
    figure_put(object, "released", figures->released);
    figure_put(object, "timed_out", figures->timed_out);
    figure_put(object, "over_capacity", figures->over_capacity);
    if (spec->adapt) {
        put_limit(object, figures, spec->permits);
    }
}

static int64_t leaked(const ResourceSpec *resource, const ResourceTally *tally, bool all_ended)
{
    const SemaphoreSpec *spec = resource->settings;
    const Figures *figures = tally->own;
    return spec->owned ? larger(figures->leaked, all_ended ? tally->now.active : 0) : 0;
}

static const char *hinted_fault(const ResourceSpec *resource, const ResourceTally *tally,
                                bool all_ended)
{
    const SemaphoreSpec *spec = resource->settings;
    const Figures *figures = tally->own;
    if (!spec->owned) {
        return NULL;
    }
    if (leaked(resource, tally, all_ended) > 0) {
        return "permit_leak";
    }
    if (figures->over_released) {
        return "over_release";
    }
    return figures->over_capacity > 0 ? "over_capacity" : NULL;
}

static int64_t busy_size(const ResourceSpec *resource)
{
    const SemaphoreSpec *spec = resource->settings;
    return spec->adapt || !spec->owned || resource->is_per_key ? 0 : spec->permits;
}

static int64_t scaling_size(const ResourceSpec *resource)
{
    return ((const SemaphoreSpec *)resource->settings)->permits;
}

static const ResourceType SEMAPHORE = {
    "semaphore",
    "A bulkhead or a connection pool.",
    KEYS({"type"}, ABOUT_KEY, {"permits", "plainCount", REQUIRED}, {"fair", "flag"},
         {"capacity", "plainCount"}, {"owned", "flag|null"},
         {"adapt", "null", .members = LIMIT_KEYS}, {"per", "'key|null"},
         {"order", "'fifo|'turns|'priority|null"}),
    .read = read_semaphore,
    .size = sizeof(Semaphore),
    .init = init,
    .finish = finish,
    .reclaim = reclaim,
    .is_as_new = is_as_new,
    .busy_size = busy_size,
    .figures_size = sizeof(Figures),
    .put_figures = put_figures,
    .hinted_fault = hinted_fault,
    .leaked = leaked,
    .scaling_size = scaling_size,
    .capacity = semaphore_capacity,
};

static void read_permits(Reader *reader, Node node, Node head, Step *step)
{
    Node count = node_option(reader, node, "count");
    step->resource = read_resource_name(reader, head, &SEMAPHORE);
    step->amount = read_value(reader, count, UNIT_COUNT, 1);
    if (step->amount.form == VALUE_PLAIN) {
        read_between(reader, count, 0, MOST_PERMITS_AT_ONCE, 1);
    }
}

static void read_hold(Reader *reader, Node node, Node head, Step *step)
{
    read_permits(reader, node, head, step);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static const StepType HOLD = {
    "Takes permits, runs `do`, and always releases.",
    KEYS({"hold", "name"}, {"do", "steps", REQUIRED}, {"timeout", "duration"},
         {"count", "count|null"}, WAIT_KEYS),
    read_hold,
    step_hold,
    semaphore_advise_hold,
    abandon,
};

static const StepType ACQUIRE = {
    "Takes permits for the request.",
    KEYS({"acquire", "name"}, {"timeout", "duration"}, {"count", "count|null"}, WAIT_KEYS),
    read_permits,
    step_acquire,
    semaphore_advise_acquire,
    abandon,
};

static const StepType RELEASE = {"Gives permits back.",
                                 KEYS({"release", "name"}, {"count", "count|null"}, ABOUT_KEY),
                                 read_permits, step_release};

const Policy SEMAPHORE_POLICY = {
    &SEMAPHORE, {&HOLD, &ACQUIRE, &RELEASE}, .offer_changes = semaphore_offer_changes};
