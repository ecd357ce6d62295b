/* A bound on a whole piece of work, and on all that it starts. */
#include "policies/kit.h"

static const EventType EVENT_DEADLINE = {NAME("deadline"), {FIELD("until")}};
static const EventType EVENT_EXPIRED = {NAME("expired")};
static const EventType EVENT_DEADLINE_ENDED = {NAME("deadline_ended"), .words = {FIELD("result")}};

/* The descendants from inside one deadline that propagates. It lasts while one of them does, since
 * a deadline around it may still expire. */
typedef struct Scope {
    Link link; /* among its outer's `inner` */
    struct Scope *outer;
    List inner, members;
    int64_t references;
} Scope;

/* A task's newest such attachment is the scope that its children enter. */
typedef struct {
    Attachment attachment;
    Link link;
    Scope *scope;
    Task *member; /* NULL for the task whose deadline it is */
} InScope;

typedef struct {
    Attachment attachment;
    Timer timer;
    Task *task;
    Frame *frame;
    InScope *in_scope; /* NULL unless it propagates */
} Deadline;

static void enter_scope(Engine *engine, Attachment *attachment, Task *child)
{
    if (!attachment_find(child->attachments, attachment->type)) {
        InScope *entry = task_attach(engine, child, attachment->type);
        entry->scope = ((InScope *)attachment)->scope;
        entry->member = child;
        entry->scope->references++;
        list_append(&entry->scope->members, &entry->link);
    }
}

static void leave_scope(Engine *engine, Attachment *attachment)
{
    InScope *entry = (InScope *)attachment;
    if (entry->member) {
        list_remove(&entry->scope->members, &entry->link);
    }
    for (Scope *scope = entry->scope, *outer; scope && --scope->references == 0; scope = outer) {
        outer = scope->outer;
        if (outer) {
            list_remove(&outer->inner, &scope->link);
        }
        engine_give(engine, scope, sizeof *scope);
    }
}

static const AttachmentType SCOPE_ATTACHMENT = {sizeof(InScope), .forked = enter_scope,
                                                .finish = leave_scope};
static const AttachmentType DEADLINE_ATTACHMENT = {sizeof(Deadline)};

static InScope *open_scope(Engine *engine, Task *task)
{
    const InScope *around = attachment_find(task->attachments, &SCOPE_ATTACHMENT);
    Scope *scope = engine_take(engine, sizeof *scope);
    *scope = (Scope){.outer = around ? around->scope : NULL, .references = 1};
    if (around) {
        around->scope->references++;
        list_append(&around->scope->inner, &scope->link);
    }
    InScope *entry = task_attach(engine, task, &SCOPE_ATTACHMENT);
    entry->scope = scope;
    return entry;
}

/* Walks a tree of scopes without recursion, since it may be as deep as the forks are. */
static const Scope *next_scope(const Scope *scope, const Scope *top)
{
    Link *next = scope->inner.first;
    for (; !next && scope != top; scope = scope->outer) {
        next = scope->link.next;
    }
    return next ? OWNER(next, Scope, link) : NULL;
}

static void list_descendants(Engine *engine, const Scope *top)
{
    for (const Scope *scope = top; scope; scope = next_scope(scope, top)) {
        LIST_EACH (link, &scope->members) {
            Task *task = OWNER(link, InScope, link)->member;
            if (!task->ended) {
                task->doomed = task->has_expiry = true;
                roster_add(&engine->roster, task);
            }
        }
    }
}

static void stop_descendant(Engine *engine, Task *task)
{
    task_time_out(engine, task);
    if (task->started) {
        task_nudge(engine, task);
    }
}

static void expire(Engine *engine, Timer *timer)
{
    const Deadline *deadline = OWNER(timer, Deadline, timer);
    engine_log(engine, (Event){&EVENT_EXPIRED, deadline->task, deadline->frame->step});
    deadline->frame->expired = true;
    deadline->task->has_expiry = true;
    task_nudge(engine, deadline->task);
    if (deadline->in_scope) {
        list_descendants(engine, deadline->in_scope->scope);
        roster_call(engine, &engine->roster, stop_descendant);
    }
}

static Flow begin(Engine *engine, Task *task, Frame *frame)
{
    int64_t until_ns = engine_deadline(engine, value_take(engine, task, &frame->step->amount));
    engine_log(engine, (Event){&EVENT_DEADLINE, task, frame->step, .numbers = {until_ns}});
    Deadline *deadline = task_attach(engine, task, &DEADLINE_ATTACHMENT);
    *STATE(frame, Deadline *) = deadline;
    frame->propagates = *(const bool *)frame->step->settings;
    deadline->task = task;
    deadline->frame = frame;
    deadline->in_scope = frame->propagates ? open_scope(engine, task) : NULL;
    deadline->timer = (Timer){expire, frame->step->path, task};
    timer_set(engine, &deadline->timer, until_ns);
    return task_push(engine, task, frame->step->body, frame->key);
}

static Flow step_deadline(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ == 0) {
        return begin(engine, task, frame);
    }
    Deadline *deadline = *STATE(frame, Deadline *);
    bool expired = frame->expired;
    engine_log(engine, (Event){&EVENT_DEADLINE_ENDED, task, frame->step,
                               .words = {expired ? "expired" : "met"}});
    frame->expired = false;
    timer_stop(engine, &deadline->timer);
    if (deadline->in_scope) {
        task_detach(engine, task, &deadline->in_scope->attachment);
    }
    task_detach(engine, task, &deadline->attachment);
    return expired ? task_fail(task, ERROR_TIMEOUT) : FLOW_DONE;
}

static void abandon(Engine *engine, Task *task, Frame *frame)
{
    (void)task;
    if (frame->phase > 0) {
        timer_stop(engine, &(*STATE(frame, Deadline *))->timer);
    }
}

static void read_deadline(Reader *reader, Node node, Node head, Step *step)
{
    bool *propagates = reader_allocate(reader, sizeof *propagates);
    *propagates = read_flag(reader, node_option(reader, node, "propagate"), true);
    step->settings = propagates;
    step->amount = read_value(reader, head, UNIT_DURATION, ENDLESS);
    step->body = read_steps(reader, node_required(reader, node, "do"));
}

static double advise_deadline(Advisor *advisor, const Step *step, const Setting *setting)
{
    double limit_ns = advice_mean(&step->amount);
    Setting inner = *setting;
    if (isfinite(limit_ns)) {
        inner.deadline = step;
    }
    double ns = fmin(advice_body(advisor, step, &inner), limit_ns);
    if (isfinite(limit_ns)) {
        advisor->longest_timeout_ns = limit_ns;
    }
    return ns;
}

static const StepType DEADLINE = {
    "Stops `do`, and what it has started, after this long.",
    KEYS({"deadline", "duration"}, {"do", "steps", REQUIRED}, {"propagate", "flag|null"},
         ABOUT_KEY),
    read_deadline,
    step_deadline,
    advise_deadline,
    abandon,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "deadline")) {
        offer_time_limit(offers, site, "deadline", ENDLESS);
    }
    if (site_is(site, "deadline") && json_is_false(site_get(site, "propagate"))) {
        offer_value(offers, site, CHANGE_SETTING, "passing the deadline on to what is called",
                    "propagate", json_true());
    }
    bool may_have_one = site_is(site, "request") && site->kind->objective->within_ns != ENDLESS;
    for (const double *factor = FACTORS(1, 0.9, 0.5); may_have_one && *factor > 0; factor++) {
        json_t *time =
            amount_json(UNIT_DURATION, *factor * (double)site->kind->objective->within_ns);
        offer_guard(offers, site, "a deadline that stops all of a late request's work",
                    json_pack("{s:O}", "deadline", time),
                    json_sprintf("a deadline of %s", json_string_value(time)));
        json_decref(time);
    }
}

const Policy DEADLINE_POLICY = {.steps = {&DEADLINE}, .offer_changes = offer_changes};
