#include "policies/lines.h"

#include <search.h>

typedef struct {
    int32_t number; /* the key or the priority */
    Link link;
    Lines *lines;
    List entries;
    int64_t unstarted;
} Line;

typedef struct {
    Attachment attachment;
    Link link;
    Line *line;
    Task *task;
    int64_t serial;
    bool is_unstarted;
} Entry;

static const AttachmentType IN_A_LINE = {sizeof(Entry)};

static int compare_numbers(const void *a, const void *b)
{
    return ((const Line *)a)->number - ((const Line *)b)->number;
}

static int32_t number_of(Order order, const Task *task)
{
    return order == ORDER_TURNS ? task->root->request_key : task->root->priority;
}

static Line *find_line(const Lines *lines, int32_t number)
{
    Line **found = tfind(&(Line){number}, &lines->by_number, compare_numbers);
    return found ? *found : NULL;
}

static void move_back(Line *line)
{
    list_remove(&line->lines->row, &line->link);
    list_append(&line->lines->row, &line->link);
}

static Line *open_line(Engine *engine, Lines *lines, Order order, int32_t number)
{
    Line *line = engine_take(engine, sizeof *line);
    *line = (Line){number, .lines = lines};
    if (!tsearch(line, &lines->by_number, compare_numbers)) {
        fatal("out of memory");
    }
    list_append(&lines->row, &line->link);
    for (Link *link = lines->row.first, *next; order == ORDER_PRIORITY && link != &line->link;
         link = next) {
        next = link->next;
        if (OWNER(link, Line, link)->number < number) {
            move_back(OWNER(link, Line, link));
        }
    }
    return line;
}

static void close_line(Engine *engine, Line *line)
{
    tdelete(line, &line->lines->by_number, compare_numbers);
    list_remove(&line->lines->row, &line->link);
    engine_give(engine, line, sizeof *line);
}

void lines_join(Engine *engine, Lines *lines, Order order, Task *task)
{
    Line *line = find_line(lines, number_of(order, task));
    if (!line) {
        line = open_line(engine, lines, order, number_of(order, task));
    }
    Entry *entry = task_attach(engine, task, &IN_A_LINE);
    *entry = (Entry){entry->attachment, .line = line, task, lines->joined++, !task->started};
    list_append(&line->entries, &entry->link);
    line->unstarted += entry->is_unstarted;
}

void lines_leave(Engine *engine, const Task *task)
{
    Entry *entry = attachment_find(task->attachments, &IN_A_LINE);
    Line *line = entry->line;
    list_remove(&line->entries, &entry->link);
    line->unstarted -= entry->is_unstarted;
    task_detach(engine, entry->task, &entry->attachment);
    if (!line->entries.first) {
        close_line(engine, line);
    }
}

void lines_note_served(Order order, const Task *task)
{
    if (order == ORDER_TURNS) {
        move_back(((Entry *)attachment_find(task->attachments, &IN_A_LINE))->line);
    }
}

Task *lines_next(const Lines *lines)
{
    Link *front = lines->row.first;
    return front ? OWNER(OWNER(front, Line, link)->entries.first, Entry, link)->task : NULL;
}

static const Entry *newest_unstarted(const Line *line)
{
    Link *link = line->entries.last;
    while (!OWNER(link, Entry, link)->is_unstarted) {
        link = link->previous;
    }
    return OWNER(link, Entry, link);
}

static const Entry *of_the_longest(const Lines *lines, const Line *own)
{
    int64_t longest = (own ? own->unstarted : 0) + 1;
    const Entry *victim = NULL;
    LIST_EACH (link, &lines->row) {
        const Line *line = OWNER(link, Line, link);
        if (line->unstarted > longest || (victim && line->unstarted == longest &&
                                          newest_unstarted(line)->serial > victim->serial)) {
            longest = line->unstarted;
            victim = newest_unstarted(line);
        }
    }
    return victim;
}

static const Entry *of_the_lowest(const Lines *lines, int32_t priority)
{
    Link *link = lines->row.last;
    while (link && OWNER(link, Line, link)->unstarted == 0) {
        link = link->previous;
    }
    return link && OWNER(link, Line, link)->number < priority
               ? newest_unstarted(OWNER(link, Line, link))
               : NULL;
}

Task *lines_victim(const Lines *lines, Order order, const Task *newcomer)
{
    int32_t number = number_of(order, newcomer);
    const Entry *victim = order == ORDER_TURNS ? of_the_longest(lines, find_line(lines, number))
                                               : of_the_lowest(lines, number);
    return victim ? victim->task : NULL;
}

void lines_finish(Engine *engine, Lines *lines)
{
    while (lines->row.first) {
        close_line(engine, OWNER(lines->row.first, Line, link));
    }
}
