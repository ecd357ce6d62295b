#include "scenario/reader.h"

enum {
    MOST_POINTS = 64
};

int64_t cores_on_curve(const Cores *cores, int64_t tasks)
{
    CurvePoint below = {0, 0};
    for (size_t i = 0; i < cores->point_count; below = cores->points[i++]) {
        CurvePoint above = cores->points[i];
        if (tasks < above.tasks) {
            Wide sum = (Wide)below.amount * (Wide)(above.tasks - tasks) +
                       (Wide)above.amount * (Wide)(tasks - below.tasks);
            return larger(1, (int64_t)(sum / (Wide)(above.tasks - below.tasks)));
        }
    }
    return below.amount;
}

static Cores read_curve(Reader *reader, Node node)
{
    size_t count = read_array(reader, node, 0);
    if (count == 0 || count > MOST_POINTS) {
        reader_refuse(reader, node, "give 1 to %d points, each [TASKS, CORES]", MOST_POINTS);
    }
    CurvePoint *points = arena_allocate(reader->arena, count, sizeof *points);
    Cores cores = {points, count};
    for (size_t i = 0; i < count; i++) {
        Node point = node_item(reader, node, i);
        read_array(reader, point, 2);
        points[i].tasks = read_between(reader, node_item(reader, point, 0), 1, BILLION, 0);
        points[i].amount = read_positive(reader, node_item(reader, point, 1), UNIT_NUMBER, 0);
        if (i > 0 && points[i].tasks <= points[i - 1].tasks) {
            reader_refuse(reader, point, "the numbers of tasks must rise");
        }
        cores.size = larger(cores.size, points[i].amount);
    }
    return cores;
}

Cores read_cores(Reader *reader, Node node)
{
    if (json_is_object(node.json)) {
        read_keys(reader, node, WORDS("curve"));
        return read_curve(reader, node_required(reader, node, "curve"));
    }
    int64_t amount;
    if (json_is_number(node.json) && json_number_value(node.json) < 1e9) {
        if (json_number_value(node.json) <= 0) {
            reader_refuse(reader, node, "must be above 0");
        }
        amount = read_plain(reader, node, UNIT_NUMBER, 0);
    } else {
        int64_t count = read_plain(reader, node, UNIT_COUNT, ENDLESS);
        if (count == ENDLESS) {
            return (Cores){0};
        }
        amount = smaller(count, BILLION) * BILLION;
    }
    CurvePoint *point = reader_allocate(reader, sizeof *point);
    *point = (CurvePoint){1, amount};
    return (Cores){point, 1, amount};
}
