#include "study/sheets.h"

#include "evidence/summary.h"
#include "scenario/scenario.h"
#include "support/output.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

void sheet_put_text(FILE *row, const char *raw)
{
    TextBuffer buffer;
    text_put_safely(raw, text_buffer_open(&buffer));
    char *text = text_buffer_close(&buffer);
    char *rest = NULL;
    (void)strtod(text, &rest);
    /* A spreadsheet would run these as formulas. */
    bool formula = *text && strchr("=+-@", *text) && *rest;
    bool quoted = strpbrk(text, ",\"") != NULL;
    fprintf(row, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (const char *at = text; *at; at++) {
        fputs(*at == '"' ? "\"" : "", row);
        fputc(*at, row);
    }
    fputs(quoted ? "\"" : "", row);
    free(text);
}

static void flatten(json_t *row, const char *path, json_t *figure)
{
    const char *key;
    json_t *member;
    json_object_foreach (figure, key, member) {
        if (strcmp(key, "slots") != 0 || !json_is_array(json_object_get(member, "offered"))) {
            char *longer = memory_format("%s%s%s", path, *path ? "." : "", key);
            flatten(row, longer, member);
            free(longer);
        }
    }
    if (json_is_number(figure) && !json_object_get(row, path)) {
        json_object_set(row, path, figure);
    }
}

bool sheet_has_column(const char *name)
{
    static const char *const NAMES[] = {"case",           "seed",    "status",   "verified",
                                        "format",         "events",  "duration", "duration_ns",
                                        "backlog_growth", "kind",    "from",     "from_ns",
                                        "slot",           "slot_ns", "offered",  "good"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        found |= strcmp(name, NAMES[i]) == 0;
    }
    return found;
}

int64_t sheet_nanoseconds(json_t *value)
{
    int64_t ns = 0;
    return json_is_string(value) && !duration_parse(json_string_value(value), &ns) ? ns : ENDLESS;
}

static json_t *head_of(json_t *labels, const Run *run)
{
    json_t *head = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value) {
        json_object_set(head, name, value);
        int64_t ns = sheet_nanoseconds(value);
        if (ns != ENDLESS) {
            char *column = memory_format("%s_ns", name);
            json_object_set_new(head, column, json_integer(ns));
            free(column);
        }
    }
    json_object_set_new(head, "seed", json_integer(run->identity.seed));
    return head;
}

static void append(json_t **list, json_t *item)
{
    if (!*list) {
        *list = json_array();
    }
    json_array_append_new(*list, item);
}

json_t *sheet_passed(const Run *run, bool passes)
{
    return passes && !run->has_a_goal ? json_null() : json_boolean(passes);
}

const char *sheet_reason(const Run *run, bool passes)
{
    if (!passes) {
        return run_reason(run);
    }
    return run->has_a_goal ? "" : "it has no goal";
}

static json_t *row_of(json_t *head, const Run *run, RunTest *passes)
{
    json_t *row = json_copy(head);
    json_object_set_new(row, "status", json_string(STATUS_NAMES[run->status]));
    json_object_set_new(row, "verified", json_boolean(run->verdict == VERDICT_VALID));
    flatten(row, "", run->summary);
    const char *kind;
    json_t *requests;
    json_object_foreach (json_object_get(run->summary, "requests"), kind, requests) {
        char *column = memory_format("requests.%s.recovered", kind);
        json_object_set_new(row, column,
                            json_boolean(!json_is_null(json_object_get(requests, "recovery_ns"))));
        free(column);
    }
    if (passes) {
        json_object_set_new(row, "result.passed", sheet_passed(run, passes(run)));
        json_object_set_new(row, "result.reason", json_string(sheet_reason(run, passes(run))));
    }
    return row;
}

void sheets_add(Sheets *sheets, json_t *labels, const Run *run, RunTest *passes)
{
    json_t *head = head_of(labels, run);
    if (sheets->options->csv) {
        append(&sheets->rows, row_of(head, run, passes));
    }
    const char *kind;
    json_t *requests;
    json_t *kinds = sheets->options->series ? json_object_get(run->summary, "requests") : NULL;
    json_object_foreach (kinds, kind, requests) {
        json_t *row = json_copy(head);
        json_object_set_new(row, "kind", json_string(kind));
        append(&sheets->series, json_pack("[oO]", row, json_object_get(requests, "slots")));
    }
    json_decref(head);
    json_decref(labels);
}

/* With no `row`, the heading. */
static void put_cells(FILE *file, json_t *columns, json_t *row)
{
    const char *name;
    json_t *unused;
    const char *comma = "";
    json_object_foreach (columns, name, unused) {
        json_t *value = json_object_get(row, name);
        char *text = value && !json_is_null(value) ? option_text(value) : NULL;
        fputs(comma, file);
        sheet_put_text(file, !row ? name : text ? text : "");
        free(text);
        comma = ",";
    }
}

static void write_rows(json_t *rows, FILE *file)
{
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_update_missing(columns, json_array_get(rows, i));
    }
    for (size_t i = 0; i <= json_array_size(rows); i++) {
        put_cells(file, columns, i ? json_array_get(rows, i - 1) : NULL);
        fputc('\n', file);
    }
    json_decref(columns);
}

static void write_series(json_t *series, FILE *file)
{
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(series); i++) {
        json_object_update_missing(columns, json_array_get(json_array_get(series, i), 0));
    }
    put_cells(file, columns, NULL);
    fprintf(file, "%sfrom_ns,slot_ns,offered,good\n", json_object_size(columns) ? "," : "");
    for (size_t i = 0; i < json_array_size(series); i++) {
        json_t *slots = json_array_get(json_array_get(series, i), 1);
        json_int_t ns = json_integer_value(json_object_get(slots, "ns"));
        json_t *offered = json_object_get(slots, "offered");
        for (size_t slot = 0; slot < json_array_size(offered); slot++) {
            put_cells(file, columns, json_array_get(json_array_get(series, i), 0));
            fprintf(file, ",%lld,%lld,%lld,%lld\n", (json_int_t)slot * ns, ns,
                    json_integer_value(json_array_get(offered, slot)),
                    json_integer_value(json_array_get(json_object_get(slots, "good"), slot)));
        }
    }
    json_decref(columns);
}

static void write_file(const char *path, json_t *list, void (*write)(json_t *, FILE *))
{
    if (path) {
        FILE *file = output_open(path);
        write(list, file);
        output_close(file, path);
    }
}

void sheets_write(const Sheets *sheets)
{
    write_file(sheets->options->csv, sheets->rows, write_rows);
    write_file(sheets->options->series, sheets->series, write_series);
}

void sheets_finish(Sheets *sheets)
{
    json_decref(sheets->rows);
    json_decref(sheets->series);
}
