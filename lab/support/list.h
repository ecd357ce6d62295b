/* An intrusive doubly linked list. A zeroed List is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Link {
    struct Link *previous;
    struct Link *next;
} Link;

typedef struct {
    Link *first;
    Link *last;
    int64_t length;
} List;

/* The record of `type` whose `member` is `link`. */
#define OWNER(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))

/* The body may remove `link`, but no other. */
#define LIST_EACH(link, list)                                                                      \
    for (Link * (link) = (list)->first, *following = (link) ? (link)->next : NULL; (link);         \
         (link) = following, following = (link) ? (link)->next : NULL)

static inline void list_append(List *list, Link *link)
{
    *link = (Link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->length++;
}

static inline void list_remove(List *list, Link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->length--;
}
