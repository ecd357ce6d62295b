/* A task's unjoined children, in their groups. A group holds a reference to each. */
#include "core/core.h"

#include <stdlib.h>

static Task *child_at(Link *link)
{
    return OWNER(link, Task, sibling);
}

void family_adopt(Task *parent, Task *child, size_t group_index)
{
    Group *group = &task_family(parent)->groups[group_index];
    if (group->children.length == 0) {
        group->next_index = 0;
    }
    child->parent = parent;
    child->group = (int32_t)group_index;
    child->index = group->next_index++;
    child->references++;
    list_append(&group->children, &child->sibling);
}

void family_drop(Engine *engine, Task *child)
{
    Group *group = &child->parent->family->groups[child->group];
    list_remove(&group->children, &child->sibling);
    child->parent = NULL;
    task_release(engine, child);
}

void family_drop_from(Engine *engine, Task *parent, int64_t first_id)
{
    for (size_t i = 0; parent->family && i < parent->kind->group_count; i++) {
        List *children = &parent->family->groups[i].children;
        while (children->last && child_at(children->last)->id >= first_id) {
            family_drop(engine, child_at(children->last));
        }
    }
}

static void select_child(Join *join, Link *link)
{
    join->children =
        memory_reserve(join->children, &join->capacity, join->count + 1, sizeof(Task *));
    join->children[join->count++] = child_at(link);
}

static void select_newest(Join *join, const List *children, int64_t count)
{
    INVARIANT(count <= children->length);
    Link *first = children->last;
    for (int64_t i = 1; i < count; i++) {
        first = first->previous;
    }
    for (Link *link = first; link; link = link->next) {
        select_child(join, link);
    }
}

static void select_index(Join *join, const List *children, int64_t index)
{
    for (Link *link = children->first; link && child_at(link)->index <= index; link = link->next) {
        if (child_at(link)->index == index) {
            select_child(join, link);
        }
    }
}

static int compare_ids(const void *a, const void *b)
{
    return (*(Task *const *)a)->id - (*(Task *const *)b)->id;
}

static void select_all(Join *join, const Task *task)
{
    size_t groups_taken = 0;
    for (size_t i = 0; i < task->kind->group_count; i++) {
        const List *children = &task->family->groups[i].children;
        groups_taken += children->length > 0;
        select_newest(join, children, children->length);
    }
    if (groups_taken > 1) {
        qsort(join->children, join->count, sizeof(Task *), compare_ids);
    }
}

Join *family_select(Task *task, const Selection *selection)
{
    Family *family = task_family(task);
    Join *join = &family->join;
    *join = (Join){.children = join->children, .capacity = join->capacity};
    const List *children = &family->groups[selection->group].children;
    switch (selection->scope) {
    case SELECT_ALL:
        select_all(join, task);
        break;
    case SELECT_GROUP:
        select_newest(join, children, children->length);
        break;
    case SELECT_INDEX:
        select_index(join, children, selection->index);
        break;
    case SELECT_NEWEST:
        select_newest(join, children, 1);
        break;
    case SELECT_BATCH:
        select_newest(join, children, task->frame->up->batches->forked);
        break;
    }
    return join;
}
