#include "cli/comparison.h"

#include "evidence/summary.h"
#include "study/figure.h"
#include "support/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 70
};

/* One row of a section. It is left out where every column has 0 or nothing. */
typedef struct {
    const char *label;
    const char *path;
    Show show;
    bool is_trouble; /* above 0, it makes its section worth showing */
} Row;

static const Row KIND_ROWS[] = {
    {"submitted", "submitted"},
    {"completed", "completed"},
    {"failed", "failed", .is_trouble = true},
    {"rejected", "rejected", .is_trouble = true},
    {"discarded", "discarded", .is_trouble = true},
    {"cancelled", "cancelled", .is_trouble = true},
    {"drained", "drained", .is_trouble = true},
    {"unfinished", "unfinished", .is_trouble = true},
    {"latency p50", "latency_ns.p50", SHOW_DURATION},
    {"latency p99", "latency_ns.p99", SHOW_DURATION},
    {"unwanted time, summed", "wasted_ns", SHOW_DURATION, true},
    {NULL},
};

static const Row RESOURCE_ROWS[] = {
    {"peak active", "peak_active"},
    {"peak queued", "peak_queued"},
    {"wait p99", "wait_ns.p99", SHOW_DURATION},
    {"oldest queued", "oldest_queued_ns", SHOW_DURATION, true},
    {"rejected", "rejected", .is_trouble = true},
    {"timed out", "timed_out", .is_trouble = true},
    {"run by the caller", "caller_runs", .is_trouble = true},
    {"over capacity", "over_capacity", .is_trouble = true},
    {"hit share", "hit_share", SHOW_SHARE},
    {"misses", "misses", .is_trouble = true},
    {"waited for a load", "coalesced"},
    {"served stale", "stale"},
    {"evicted", "evicted"},
    {"steals", "steals"},
    {"opened", "opened", .is_trouble = true},
    {"open for", "open_ns", SHOW_DURATION},
    {"lowest limit", "limit.min", .is_trouble = true},
    {"highest limit", "limit.max"},
    {NULL},
};

static const Row RETRY_ROWS[] = {
    {"requests", "requests"},
    {"attempts", "attempts"},
    {"further attempts", "further", .is_trouble = true},
    {"attempts a request", "each", SHOW_AMOUNT},
    {"denied", "denied", .is_trouble = true},
    {NULL},
};

static const Row SERVICE_ROWS[] = {
    {"replicas", "peak_replicas", .is_trouble = true},
    {"sent to them", "offered"},
    {"completed", "ok"},
    {"ejections", "ejections"},
    {"crashes", "crashes"},
    {"made unready", "unready"},
    {"fewest ready", "least_ready"},
    {"replica time", "replica_ns", SHOW_DURATION},
    {"cores busy", "busy_share", SHOW_SHARE, true},
    {NULL},
};

static const Row REPLICA_ROWS[] = {{"sent to it", "offered"}, {"completed", "ok"}, {NULL}};
static const Row SNAPSHOT_ROWS[] = {
    {"active", "active", .is_trouble = true}, {"queued", "queued", .is_trouble = true}, {NULL}};

typedef struct {
    json_t *columns, *rows;
    bool shows_all;
    size_t left_out; /* sections */
} Table;

/* Returns a row of a figure under `path`, and whether any column has it above 0. */
static json_t *make_row(const Table *table, const char *path, Row row, bool *above_zero)
{
    json_t *cells = json_pack("[s+]", "  ", row.label);
    const char *title;
    json_t *summary;
    json_object_foreach (table->columns, title, summary) {
        json_t *figures = summary_find(summary, path);
        double value = figure_at(figures, row.path);
        *above_zero |= value > 0;
        json_array_append_new(cells, json_string(figure_text(value, row.show).text));
    }
    return cells;
}

static void add_rows(Table *table, json_t *section, bool tells)
{
    bool fits = json_array_size(table->rows) + json_array_size(section) <= MOST_ROWS;
    if (json_array_size(section) > 1 && (table->shows_all || (tells && fits))) {
        json_array_extend(table->rows, section);
    } else {
        table->left_out += json_array_size(section) > 1;
    }
    json_decref(section);
}

static void add_section(Table *table, const char *title, const char *path, const Row *rows)
{
    json_t *section = json_pack("[[s]]", title);
    bool tells = false;
    for (const Row *row = rows; row->label; row++) {
        bool above_zero = false;
        json_t *cells = make_row(table, path, *row, &above_zero);
        if (above_zero || (json_array_size(section) > 1 && strcmp(row->label, "completed") == 0)) {
            json_array_append(section, cells);
        }
        tells |= above_zero && row->is_trouble;
        json_decref(cells);
    }
    add_rows(table, section, tells || rows == REPLICA_ROWS);
}

static void add_requests(Table *table, const char *title, const char *path, const Row *unused)
{
    (void)unused;
    json_t *section = json_pack("[[s]]", title);
    for (const RequestFigure *figure = REQUEST_FIGURES; figure->label; figure++) {
        bool tells = false;
        const char *name;
        json_t *summary;
        json_object_foreach (table->columns, name, summary) {
            tells |= request_figure_tells(summary_find(summary, path), figure);
        }
        if (tells) {
            json_array_append_new(
                section,
                make_row(table, path, (Row){figure->label, figure->path, figure->show}, &tells));
        }
    }
    add_rows(table, section, true);
}

/* The names under a path in any column: parameters can give the cases different ones. */
static json_t *names_under(const Table *table, const char *path)
{
    json_t *names = json_object();
    const char *title;
    json_t *summary;
    json_object_foreach (table->columns, title, summary) {
        json_object_update(names, summary_find(summary, path));
    }
    return names;
}

typedef void AddSection(Table *table, const char *title, const char *path, const Row *rows);

static void add_each(Table *table, const char *noun, const char *path, AddSection *add,
                     const Row *rows)
{
    json_t *names = names_under(table, path);
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        char *title = memory_format("%s %s", noun, name);
        char *inner = memory_format("%s.%s", path, name);
        add(table, title, inner, rows);
        free(title);
        free(inner);
    }
    json_decref(names);
}

static void add_window(Table *table, const char *title, const char *path, const Row *rows)
{
    char *noun = memory_format("%s: requests", title);
    char *inner = memory_format("%s.requests", path);
    add_each(table, noun, inner, add_requests, rows);
    free(noun);
    free(inner);
}

static void add_snapshot(Table *table, const char *title, const char *path, const Row *rows)
{
    char *noun = memory_format("%s:", title);
    add_each(table, noun, path, add_section, rows);
    free(noun);
}

/* How many standard errors a replica's traffic or failures lie from the rest of the fleet's, if
 * that is also a difference that matters. */
static double oddness(json_t *replica, json_t *fleet)
{
    double sent = figure_at(replica, "offered");
    double others = figure_at(fleet, "offered") - sent;
    double usual = others / (figure_at(fleet, "count") - 1);
    double failed = sent - figure_at(replica, "ok");
    double expected =
        sent * (figure_at(fleet, "offered") - figure_at(fleet, "ok") - failed) / others;
    double traffic = fabs(sent - usual) > usual / 4 ? fabs(sent - usual) / sqrt(usual + 1) : 0;
    return fmax(traffic, failed > 2 * expected ? (failed - expected) / sqrt(expected + 1) : 0);
}

static void add_service(Table *table, const char *title, const char *path, const Row *rows)
{
    add_section(table, title, path, rows);
    size_t oddest = SIZE_MAX;
    double most = 5;
    const char *name;
    json_t *summary;
    json_object_foreach (table->columns, name, summary) {
        json_t *fleet = summary_find(summary, path);
        json_t *replicas = json_object_get(fleet, "replicas");
        /* Replicas that came or went differ from the others for that reason alone. */
        bool is_fixed = figure_at(fleet, "replica_ns") ==
                        figure_at(fleet, "count") * figure_at(summary, "duration_ns");
        for (size_t i = 0; is_fixed && i < json_array_size(replicas); i++) {
            double odd = oddness(json_array_get(replicas, i), fleet);
            if (odd > most) {
                oddest = i;
            }
            most = fmax(most, odd);
        }
    }
    if (oddest != SIZE_MAX) {
        char *heading = memory_format("%s: replica %zu stands out", title, oddest);
        char *inner = memory_format("%s.replicas.%zu", path, oddest);
        add_section(table, heading, inner, REPLICA_ROWS);
        free(heading);
        free(inner);
    }
}

static void add_fleet_totals(json_t *fleet)
{
    json_t *replicas = json_object_get(fleet, "replicas");
    double offered = 0;
    double ok = 0;
    for (size_t i = 0; i < json_array_size(replicas); i++) {
        offered += figure_at(json_array_get(replicas, i), "offered");
        ok += figure_at(json_array_get(replicas, i), "ok");
    }
    json_object_update_new(fleet,
                           json_pack("{s:f, s:f, s:f}", "count", (double)json_array_size(replicas),
                                     "offered", offered, "ok", ok));
}

json_t *comparison_column(json_t *summary)
{
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(summary, "services"), name, figures) {
        add_fleet_totals(figures);
    }
    json_object_foreach (json_object_get(summary, "retries"), name, figures) {
        double attempts = figure_at(figures, "attempts");
        double requests = figure_at(figures, "requests");
        json_object_set_new(figures, "further", json_real(attempts - requests));
        json_object_set_new(figures, "each", json_real(attempts / requests));
    }
    return summary;
}

static Status status_of(json_t *summary)
{
    Status status = STATUS_QUIESCENT;
    while (strcmp(STATUS_NAMES[status], json_string_value(json_object_get(summary, "status"))) !=
           0) {
        status++;
    }
    return status;
}

void comparison_print(json_t *columns, bool shows_all)
{
    json_t *head = json_pack("[s]", "");
    json_t *statuses = json_pack("[s]", "status");
    json_t *durations = json_pack("[s]", "duration");
    const char *title;
    json_t *summary;
    json_object_foreach (columns, title, summary) {
        json_array_append_new(head, json_string(title));
        json_array_append_new(statuses, json_string(status_text(status_of(summary))));
        json_array_append_new(
            durations,
            json_string(figure_text(figure_at(summary, "duration_ns"), SHOW_DURATION).text));
    }
    Table table = {columns, json_pack("[ooo]", head, statuses, durations), shows_all};
    bool grows = false;
    json_t *growth = make_row(&table, "", (Row){"backlog grew by", "backlog_growth"}, &grows);
    add_rows(&table, grows ? json_pack("[[s]O]", "OVERLOAD", growth) : json_array(), true);
    json_decref(growth);
    add_each(&table, "requests", "requests", add_requests, NULL);
    add_each(&table, "service", "services", add_service, SERVICE_ROWS);
    add_each(&table, "window", "windows", add_window, NULL);
    add_each(&table, "resource", "resources", add_section, RESOURCE_ROWS);
    add_each(&table, "retry", "retries", add_section, RETRY_ROWS);
    add_each(&table, "task", "tasks", add_section, KIND_ROWS);
    add_each(&table, "at", "snapshots", add_snapshot, SNAPSHOT_ROWS);
    terminal_table(stdout, table.rows, 1);
    if (table.left_out > 0) {
        printf("(--all adds %zu more section%s.)\n", table.left_out,
               table.left_out == 1 ? "" : "s");
    }
    json_decref(table.rows);
}
