/* The scenario is printed here and not by jansson, whose versions print 0.1 differently. */
#include "evidence/header.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uuid/uuid.h>

typedef struct {
    char *text;
    size_t length, capacity;
    bool naming; /* the form from which the run's id is made */
} Printer;

static int append_bytes(const char *bytes, size_t length, void *context)
{
    Printer *printer = context;
    printer->text =
        memory_reserve(printer->text, &printer->capacity, printer->length + length + 1, 1);
    memcpy(printer->text + printer->length, bytes, length);
    printer->length += length;
    printer->text[printer->length] = '\0';
    return 0;
}

static void append(Printer *printer, const char *text)
{
    append_bytes(text, strlen(text), printer);
}

static void print_real(Printer *printer, double real)
{
    char text[40];
    if (real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real) {
        snprintf(text, sizeof text, "%" PRId64, (int64_t)real);
    } else if (printer->naming) {
        int64_t billionths = to_billionths(real);
        int length = snprintf(text, sizeof text, "%" PRId64 ".%09" PRId64, billionths / BILLION,
                              billionths % BILLION);
        while (text[length - 1] == '0') {
            length--;
        }
        text[length - (text[length - 1] == '.')] = '\0';
    } else {
        int digits = 1;
        do {
            snprintf(text, sizeof text, "%.*g", digits++, real);
        } while (digits <= DBL_DECIMAL_DIG && strtod(text, NULL) != real);
    }
    append(printer, text);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void print_json(Printer *printer, json_t *json);

static void print_object(Printer *printer, json_t *object)
{
    const char **keys = memory_allocate(json_object_size(object), sizeof *keys);
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (!(printer->naming && json_is_string(value) && strcmp(key, "about") == 0)) {
            keys[count++] = key;
        }
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    append(printer, "{");
    for (size_t i = 0; i < count; i++) {
        /* Every key that the reader accepts is a word or a dotted path, and needs no escaping. */
        append(printer, i ? ",\"" : "\"");
        append(printer, keys[i]);
        append(printer, "\":");
        print_json(printer, json_object_get(object, keys[i]));
    }
    append(printer, "}");
    free(keys);
}

static void print_json(Printer *printer, json_t *json)
{
    if (json_is_object(json)) {
        print_object(printer, json);
    } else if (json_is_array(json)) {
        append(printer, "[");
        for (size_t i = 0; i < json_array_size(json); i++) {
            append(printer, i ? "," : "");
            print_json(printer, json_array_get(json, i));
        }
        append(printer, "]");
    } else if (json_is_real(json)) {
        print_real(printer, json_real_value(json));
    } else {
        json_dump_callback(json, append_bytes, printer, JSON_ENCODE_ANY);
    }
}

void identity_name_run(RunIdentity *identity)
{
    uuid_t id;

    if (identity->real_clock) {
        uuid_generate_random(id);
    } else {
        json_t *model = json_copy(identity->scenario->json);
        json_object_del(model, "seed");
        json_object_del(model, "caveats");
        json_object_del(model, "expect");
        json_object_del(model, "expect_real");
        Printer printer = {.naming = true};
        char prefix[40];
        snprintf(prefix, sizeof prefix, "evlab:%" PRId64 ":", identity->seed);
        append(&printer, prefix);
        print_json(&printer, model);
        uuid_generate_sha1(id, *uuid_get_template("url"), printer.text, printer.length);
        free(printer.text);
        json_decref(model);
    }
    uuid_unparse_lower(id, identity->run);
}

char *identity_header(const RunIdentity *identity)
{
    json_t *fields =
        json_pack("{s:i, s:i, s:s, s:s, s:s, s:s*, s:s, s:I}", "format", FORMAT, "engine", ENGINE,
                  "run", identity->run, "clock", identity->real_clock ? "real" : "virtual", "order",
                  "exact", "ties", identity->shuffle_ties ? "shuffle" : NULL, "case",
                  identity->case_name, "seed", (json_int_t)identity->seed);
    Printer printer = {0};
    append(&printer, "{");
    json_dump_callback(fields, append_bytes, &printer, JSON_COMPACT | JSON_EMBED);
    if (identity->scenario->params) {
        append(&printer, ",\"params\":");
        print_json(&printer, identity->scenario->params);
    }
    append(&printer, ",\"scenario\":");
    print_json(&printer, identity->scenario->json);
    append(&printer, "}");
    json_decref(fields);
    return printer.text;
}

char *identity_print_scenario(json_t *scenario)
{
    Printer printer = {0};
    print_json(&printer, scenario);
    return printer.text;
}
