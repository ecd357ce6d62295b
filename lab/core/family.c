#include "core/family.h"

#include "core/task.h"
#include "core/thread.h"
#include "support/fatal.h"

static Task *child_at(Link *link)
{
    return OWNER(link, Task, sibling);
}

Family *task_family(Task *task)
{
    if (!task->family) {
        task->family = memory_allocate(1, sizeof(Family) + task->kind->group_count * sizeof(Group));
    }
    return task->family;
}

static Group *group_of(const Task *child)
{
    return &child->parent->family->groups[child->group];
}

static bool has_answered(const Task *child)
{
    return child->outcome != OUTCOME_NONE && child->outcome != OUTCOME_DISCARDED &&
           child->outcome != OUTCOME_DRAINED;
}

static void count_outcome(Headcount *heads, const Task *child, int sign)
{
    heads->completed += sign * (child->outcome == OUTCOME_COMPLETED);
    heads->lost += sign * (child->outcome != OUTCOME_COMPLETED && has_answered(child));
}

static void count_child(Headcount *heads, const Task *child, int sign)
{
    heads->count += sign;
    heads->ended += sign * child->ended;
    count_outcome(heads, child, sign);
}

void family_adopt(Task *parent, Task *child, size_t group_index)
{
    Group *group = &task_family(parent)->groups[group_index];
    if (group->all.children.length == 0) {
        group->next_index = 0;
    }
    child->parent = parent;
    child->group = (int32_t)group_index;
    child->index = group->next_index++;
    child->join_number = parent->family->joins;
    child->references++;
    list_append(&group->all.children, &child->sibling);
    count_child(&group->all.heads, child, 1);
}

void family_settle_waste(Task *child)
{
    const Group *group = group_of(child);
    if (group->join_number > child->join_number) {
        child->join_number = group->join_number;
        child->left_ns = group->left_ns;
    }
}

void family_drop(Engine *engine, Task *child)
{
    Group *group = group_of(child);
    family_settle_waste(child);
    for (size_t i = 0; i < FIND_COUNT; i++) {
        if (group->all.passed[i] == &child->sibling) {
            group->all.passed[i] = child->sibling.previous;
        }
    }
    if (group->indexed == child) {
        group->indexed = NULL;
    }
    count_child(&group->all.heads, child, -1);
    list_remove(&group->all.children, &child->sibling);
    child->parent = NULL;
    task_release(engine, child);
}

void family_drop_from(Engine *engine, Task *parent, int64_t first_id)
{
    for (size_t i = 0; parent->family && i < parent->kind->group_count; i++) {
        List *children = &parent->family->groups[i].all.children;
        while (children->last && child_at(children->last)->id >= first_id) {
            family_drop(engine, child_at(children->last));
        }
    }
}

bool family_awaits(const Task *child)
{
    const Family *family = child->parent ? child->parent->family : NULL;
    return family && family->joining &&
           (child->picked ||
            (family->first_group <= child->group && child->group < family->end_group));
}

/* The wait that the child's parent is in for it, or NULL. */
static const Wait *wait_for(const Task *child)
{
    const Thread *thread = child->parent->thread;
    return family_awaits(child) && thread->task == child->parent ? thread->wait : NULL;
}

void family_note_outcome(Engine *engine, const Task *child)
{
    count_outcome(&group_of(child)->all.heads, child, 1);
    count_outcome(&child->parent->family->some.heads, child, child->picked);
    const Wait *wait = wait_for(child);
    if (wait && wait->child_answered && has_answered(child) &&
        wait->child_answered(child->parent)) {
        wait_end(engine, child->parent->thread, WAKE_GRANTED);
    }
}

void family_note_ended(Engine *engine, const Task *child)
{
    group_of(child)->all.heads.ended++;
    child->parent->family->some.heads.ended += child->picked;
    const Wait *wait = wait_for(child);
    if (wait && wait->child_ended && wait->child_ended(child->parent)) {
        wait_end(engine, child->parent->thread, WAKE_GRANTED);
    }
}

void family_wake_waiter(Engine *engine, const Task *child)
{
    const Wait *wait = wait_for(child);
    if (wait && wait->child_answered) {
        wait_end(engine, child->parent->thread, WAKE_GRANTED);
    }
}

static void select_newest(Stretch *some, const List *children, int64_t count)
{
    INVARIANT(0 < count && count <= children->length);
    some->children = (List){children->last, children->last, count};
    for (int64_t i = 1; i < count; i++) {
        some->children.first = some->children.first->previous;
    }
}

static void select_index(Stretch *some, Group *group, int64_t index)
{
    Link *link = group->indexed ? &group->indexed->sibling : group->all.children.first;
    while (link && link->previous && child_at(link)->index > index) {
        link = link->previous;
    }
    while (link && link->next && child_at(link)->index < index) {
        link = link->next;
    }
    group->indexed = link ? child_at(link) : NULL;
    if (link && child_at(link)->index == index) {
        some->children = (List){link, link, 1};
    }
}

void family_select(Task *task, const Selection *selection)
{
    Family *family = task_family(task);
    INVARIANT(!family->joining);
    Group *group = &family->groups[selection->group];
    family->some = (Stretch){0};
    family->first_group = family->end_group = (int32_t)selection->group;
    switch (selection->scope) {
    case SELECT_ALL:
        family->end_group = (int32_t)task->kind->group_count;
        break;
    case SELECT_GROUP:
        family->end_group++;
        break;
    case SELECT_INDEX:
        select_index(&family->some, group, selection->number);
        break;
    case SELECT_NEWEST:
        select_newest(&family->some, &group->all.children, selection->number);
        break;
    }
}

Headcount family_count(const Task *task)
{
    const Family *family = task->family;
    Headcount sum = family->some.heads;
    for (int32_t i = family->first_group; i < family->end_group; i++) {
        const Headcount *heads = &family->groups[i].all.heads;
        sum = (Headcount){sum.count + heads->count, sum.completed + heads->completed,
                          sum.lost + heads->lost, sum.ended + heads->ended};
    }
    return sum;
}

static bool is_found(const Task *child, Finding finding, const Pool *pool)
{
    switch (finding) {
    case FIND_OPEN:
        return child->outcome == OUTCOME_NONE;
    case FIND_WATCHED:
        return child->outcome == OUTCOME_NONE && child->watched;
    case FIND_UNSTARTED:
        return child->pool == pool && !child->started && child->outcome == OUTCOME_NONE;
    case FIND_UNANSWERED:
        return child->pool == pool && !has_answered(child);
    default:
        return child->pool == pool && !child->ended;
    }
}

static Task *find_in(Stretch *stretch, Finding finding, const Pool *pool)
{
    if (pool && pool != stretch->searched_for) {
        stretch->searched_for = pool;
        stretch->passed[FIND_UNSTARTED] = NULL;
        stretch->passed[FIND_UNANSWERED] = NULL;
        stretch->passed[FIND_UNENDED] = NULL;
    }
    Link **passed = &stretch->passed[finding];
    while (*passed != stretch->children.last) {
        Link *next = *passed ? (*passed)->next : stretch->children.first;
        if (is_found(child_at(next), finding, pool)) {
            return child_at(next);
        }
        *passed = next;
    }
    return NULL;
}

Task *family_find(Task *task, Finding finding, const Pool *pool)
{
    Family *family = task->family;
    Task *first = find_in(&family->some, finding, pool);
    for (int32_t i = family->first_group; i < family->end_group; i++) {
        Task *child = find_in(&family->groups[i].all, finding, pool);
        if (child && (!first || child->id < first->id)) {
            first = child;
        }
    }
    return first;
}

static const Task *earlier_loss(const Task *first, const List *children)
{
    Link *link = children->first;
    for (int64_t i = 0; i < children->length; i++, link = link->next) {
        const Task *child = child_at(link);
        if (child->cause != ERROR_NONE) {
            return first && first->id < child->id ? first : child;
        }
    }
    return first;
}

Error family_first_cause(const Task *task)
{
    const Family *family = task->family;
    const Task *first = earlier_loss(NULL, &family->some.children);
    for (int32_t i = family->first_group; i < family->end_group; i++) {
        first = earlier_loss(first, &family->groups[i].all.children);
    }
    INVARIANT(first);
    return (Error)first->cause;
}

Error family_first_answer_outside(const Task *task, Causes causes)
{
    const Family *family = task->family;
    INVARIANT(family->end_group == family->first_group + 1);
    LIST_EACH (link, &family->groups[family->first_group].all.children) {
        const Task *child = child_at(link);
        if (child->cause && has_answered(child) && !causes_hold(causes, (Error)child->cause)) {
            return (Error)child->cause;
        }
    }
    return ERROR_NONE;
}

void family_cancel(Engine *engine, Task *task, bool interrupt)
{
    for (Task *child; (child = family_find(task, FIND_OPEN, NULL));) {
        task_cancel(engine, child, interrupt);
    }
}

void family_time_out(Engine *engine, Task *task)
{
    for (Task *child; (child = family_find(task, FIND_WATCHED, NULL));) {
        child->watched = false;
        for (Attachment *attachment = child->attachments; attachment;
             attachment = attachment->older) {
            if (attachment->type->overdue) {
                attachment->type->overdue(engine, attachment);
            }
        }
    }
}

void family_begin_join(Task *task)
{
    Family *family = task->family;
    family->joining = true;
    family->joins++;
    for (int32_t i = family->first_group; i < family->end_group; i++) {
        family->groups[i].join_number = family->joins;
        family->groups[i].left_ns = ENDLESS;
    }
    Link *link = family->some.children.first;
    for (int64_t i = 0; i < family->some.children.length; i++, link = link->next) {
        Task *child = child_at(link);
        child->picked = true;
        child->join_number = family->joins;
        child->left_ns = ENDLESS;
        count_child(&family->some.heads, child, 1);
    }
}

void family_end_join(Engine *engine, Task *task, bool left, bool dropped)
{
    Family *family = task->family;
    INVARIANT(family->joining);
    int64_t left_ns = left ? engine->now_ns : ENDLESS;
    family->joining = false;
    family->joins++; /* a child may have entered meanwhile */
    for (Group *group = &family->groups[family->first_group];
         group < &family->groups[family->end_group]; group++) {
        group->join_number = family->joins;
        group->left_ns = left_ns;
        while (dropped && group->all.children.first) {
            family_drop(engine, child_at(group->all.children.first));
        }
    }
    Link *link = family->some.children.first;
    for (int64_t i = 0; i < family->some.children.length; i++) {
        Task *child = child_at(link);
        link = link->next;
        child->picked = false;
        child->join_number = family->joins;
        child->left_ns = left_ns;
        if (dropped) {
            family_drop(engine, child);
        }
    }
}
