/* A queue's entries in lines, by key or by priority. docs/spec/keys.md has the rules. */
#pragma once

#include "policies/kit.h"

typedef enum {
    ORDER_FIFO,
    ORDER_TURNS,
    ORDER_PRIORITY,
    ORDER_LIFO,
} Order;

/* It stands beside the queue, and serves only the orders that have lines. A zeroed one is empty. */
typedef struct {
    void *by_number; /* for tsearch */
    List row;        /* the front line first */
    int64_t joined;
} Lines;

static inline bool order_has_lines(Order order)
{
    return order == ORDER_TURNS || order == ORDER_PRIORITY;
}

void lines_join(Engine *engine, Lines *lines, Order order, Task *task);
void lines_leave(Engine *engine, const Task *task);

/* Called for an entry that gets what it waited for, before it leaves. */
void lines_note_served(Order order, const Task *task);

/* The next entry, or NULL. */
Task *lines_next(const Lines *lines);

/* The entry that must make room for the newcomer, or NULL if none must. */
Task *lines_victim(const Lines *lines, Order order, const Task *newcomer);
void lines_finish(Engine *engine, Lines *lines);
