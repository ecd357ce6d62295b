#include "scenario/reader.h"

#include <stdlib.h>
#include <string.h>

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

/* How long the tasks can compute on what is left of a period's budget. */
static int64_t running_ns(const Cores *cores, int64_t used_ns, int64_t tasks)
{
    int64_t left_ns = larger(1, scale_by(cores->period_ns, cores->size)) - used_ns;
    return left_ns > 0 && tasks > 0 ? smaller(cores->period_ns, (left_ns - 1) / tasks + 1) : 0;
}

static int64_t period_end_ns(const Quota *quota, const Cores *cores)
{
    return (quota->at_ns / cores->period_ns + 1) * cores->period_ns;
}

int64_t quota_spend(Quota *quota, const Cores *cores, int64_t tasks, int64_t until_ns)
{
    int64_t end_ns = period_end_ns(quota, cores);
    int64_t first_ns =
        smaller(running_ns(cores, quota->used_ns, tasks), smaller(until_ns, end_ns) - quota->at_ns);
    if (until_ns < end_ns) {
        *quota = (Quota){quota->used_ns + first_ns * tasks, until_ns};
        return first_ns;
    }
    int64_t each_ns = running_ns(cores, 0, tasks);
    int64_t last_ns = smaller(each_ns, (until_ns - end_ns) % cores->period_ns);
    *quota = (Quota){last_ns * tasks, until_ns};
    return first_ns + (until_ns - end_ns) / cores->period_ns * each_ns + last_ns;
}

Wide quota_done_ns(const Quota *quota, const Cores *cores, int64_t tasks, int64_t work_ns)
{
    int64_t end_ns = period_end_ns(quota, cores);
    int64_t first_ns = smaller(running_ns(cores, quota->used_ns, tasks), end_ns - quota->at_ns);
    if (work_ns <= first_ns) {
        return (Wide)quota->at_ns + (Wide)work_ns;
    }
    int64_t each_ns = larger(1, running_ns(cores, 0, tasks));
    int64_t periods = (work_ns - first_ns - 1) / each_ns;
    return (Wide)end_ns + (Wide)periods * (Wide)cores->period_ns +
           (Wide)(work_ns - first_ns - periods * each_ns);
}

static bool is_in_thousandths(Node node)
{
    const char *text = json_is_string(node.json) ? json_string_value(node.json) : "";
    size_t digits = strspn(text, "0123456789");
    return 0 < digits && digits <= 9 && strcmp(text + digits, "m") == 0;
}

int64_t read_core_amount(Reader *reader, Node node, int64_t absent)
{
    if (!is_in_thousandths(node)) {
        return read_positive(reader, node, UNIT_NUMBER, absent);
    }
    int64_t amount = strtol(json_string_value(node.json), NULL, 10) * (BILLION / 1000);
    if (amount == 0) {
        reader_refuse(reader, node, "must be above 0");
    }
    return amount;
}

static Cores fixed_cores(Reader *reader, int64_t amount)
{
    CurvePoint *point = reader_allocate(reader, sizeof *point);
    *point = (CurvePoint){1, amount};
    return (Cores){point, 1, amount};
}

static Cores read_quota(Reader *reader, Node node)
{
    Cores cores =
        fixed_cores(reader, read_core_amount(reader, node_required(reader, node, "quota"), 0));
    cores.period_ns =
        read_positive(reader, node_option(reader, node, "period"), UNIT_DURATION, BILLION / 10);
    return cores;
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
        read_keys(reader, node, WORDS("curve", "quota", "period"));
        Node curve = node_option(reader, node, "curve");
        if (curve.json &&
            (node_option(reader, node, "quota").json || node_option(reader, node, "period").json)) {
            reader_refuse(reader, node,
                          "give either \"curve\", or \"quota\" and perhaps \"period\"");
        }
        return curve.json ? read_curve(reader, curve) : read_quota(reader, node);
    }
    if (is_in_thousandths(node) ||
        (json_is_number(node.json) && json_number_value(node.json) < 1e9)) {
        if (json_is_number(node.json) && json_number_value(node.json) <= 0) {
            reader_refuse(reader, node, "must be above 0");
        }
        return fixed_cores(reader, read_core_amount(reader, node, 0));
    }
    int64_t count = read_plain(reader, node, UNIT_COUNT, ENDLESS);
    return count == ENDLESS ? (Cores){0} : fixed_cores(reader, smaller(count, BILLION) * BILLION);
}
