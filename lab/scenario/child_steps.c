/* The steps that make, join and cancel children. Shorthand becomes forks and joins here. */
#include "scenario/reader.h"

void read_fork(Reader *reader, Node node, Node head, Step *step)
{
    step->fork.kind = read_kind_name(reader, head);
    step->fork.group = read_group(reader, node_key(reader, node, "as"), true);
    step->resource = read_on(reader, node);
    step->amount = read_value(reader, node_key(reader, node, "count"), UNIT_COUNT, 1);
}

static Selection read_selection(Reader *reader, Node node, Node group)
{
    Node index = node_key(reader, node, "index");
    Selection selection = {.scope = node_given(group) ? SELECT_GROUP : SELECT_ALL,
                           .group = read_group(reader, group, false)};
    if (node_given(index)) {
        selection.scope = SELECT_INDEX;
        selection.index = read_between(reader, index, 0, LARGEST, 0);
    }
    return selection;
}

static void read_join_options(Reader *reader, Node node, JoinSpec *join)
{
    join->on_timeout = (OnTimeout)read_word(reader, node_key(reader, node, "on_timeout"),
                                            WORDS("leave", "cancel", "interrupt"));
    join->fail_fast = read_flag(reader, node_key(reader, node, "fail_fast"), false);
    join->for_exit = read_word(reader, node_key(reader, node, "for"), WORDS("outcome", "exit"));
    join->non_blocking = !read_flag(reader, node_key(reader, node, "blocking"), true);
}

void read_join(Reader *reader, Node node, Node head, Step *step)
{
    step->join.any = read_word(reader, head, WORDS("all", "any"));
    step->join.selection = read_selection(reader, node, node_key(reader, node, "of"));
    read_join_options(reader, node, &step->join);
    if (step->join.any && step->join.fail_fast) {
        reader_refuse(reader, node_key(reader, node, "fail_fast"),
                      "applies to \"all\"; \"any\" waits past failures for the first success");
    }
}

void read_call(Reader *reader, Node node, Node head, Step *step)
{
    read_fork(reader, node, head, step);
    Step *join = derive_step(reader, step, STEP_JOIN);
    join->join.selection = (Selection){.scope = SELECT_NEWEST, .group = step->fork.group};
    read_join_options(reader, node, &join->join);
    step->next = join;
}

void read_cancel(Reader *reader, Node node, Node head, Step *step)
{
    read_name(reader, head);
    step->cancel.selection = read_selection(reader, node, head);
    step->cancel.interrupt = read_flag(reader, node_key(reader, node, "interrupt"), true);
}

static bool plainly_above(const Value *a, const Value *b)
{
    return a->form == VALUE_PLAIN && b->form == VALUE_PLAIN && a->low > b->low;
}

void read_batches(Reader *reader, Node node, Node head, Step *step)
{
    BatchesSpec *spec = arena_allocate(reader->arena, 1, sizeof *spec);
    step->amount = read_value(reader, node_required(reader, node, "total"), UNIT_COUNT, 0);
    spec->size = read_value(reader, node_required(reader, node, "size"), UNIT_COUNT, 0);
    spec->min = read_value(reader, node_key(reader, node, "min"), UNIT_COUNT, 1);
    spec->max = read_value(reader, node_key(reader, node, "max"), UNIT_COUNT, ENDLESS);
    spec->grow_below = read_value(reader, node_key(reader, node, "grow_below"), UNIT_DURATION, 0);
    spec->shrink_above =
        read_value(reader, node_key(reader, node, "shrink_above"), UNIT_DURATION, ENDLESS);
    if (plainly_above(&spec->min, &spec->size) || plainly_above(&spec->size, &spec->max)) {
        reader_refuse(reader, node, "\"size\" must lie between \"min\" (1 by default) and \"max\"");
    }
    Step *fork = derive_step(reader, step, STEP_FORK);
    Step *join = derive_step(reader, step, STEP_JOIN);
    fork->fork = (ForkSpec){.kind = read_kind_name(reader, head), .style = FORK_BATCH};
    fork->resource = read_on(reader, node);
    fork->next = join;
    join->join.selection.scope = SELECT_BATCH;
    step->batches = spec;
    step->body = fork;
}

void read_split(Reader *reader, Node node, Node head, Step *step)
{
    SplitSpec *spec = arena_allocate(reader->arena, 1, sizeof *spec);
    step->amount = read_value(reader, head, UNIT_COUNT, 0);
    spec->threshold = read_value(reader, node_required(reader, node, "threshold"), UNIT_COUNT, 0);
    spec->item = read_value(reader, node_required(reader, node, "item"), UNIT_DURATION, 0);
    spec->merge = read_value(reader, node_key(reader, node, "merge"), UNIT_DURATION, 0);
    Node ratio = node_key(reader, node, "ratio");
    spec->ratio = read_plain(reader, ratio, UNIT_NUMBER, BILLION / 2);
    if (spec->ratio == 0 || spec->ratio >= BILLION) {
        reader_refuse(reader, ratio, "must lie between 0 and 1");
    }
    Node as = node_key(reader, node, "as");
    const Kind *kind = declare_kind(reader, as.json ? read_name(reader, as) : "part");

    Step *part = derive_step(reader, step, STEP_PART);
    Step *fork = derive_step(reader, step, STEP_FORK);
    Step *join = derive_step(reader, step, STEP_JOIN);
    fork->fork = (ForkSpec){.kind = kind, .style = FORK_PART};
    fork->body = part;
    join->join.selection.scope = SELECT_NEWEST;
    spec->fork = fork;
    spec->join = join;
    part->split = spec;
    step->split = spec;
    step->body = part;
}
