/* The values that a parameter is to take. Each reader ends the process if the text is bad. */
#pragma once

#include "study/options.h"
#include "support/quantity.h"

enum {
    MOST_POINTS = 10000
};

typedef struct {
    Wide from, step; /* nanoseconds or billionths */
    size_t count;
    bool is_duration;
} Range;

/* Reads A..B[:STEP], and cuts the text up. `option` and `name` are for messages. */
Range range_parse(const char *option, const char *name, char *text, size_t most);
json_t *range_value(const Range *range, size_t index);

typedef struct {
    char *name;
    json_t *values;
    size_t stride; /* points between two of its values; the last axis turns fastest */
} Axis;

/* Reads NAME=A..B[:STEP], NAME=X,Y,Z or NAME=[JSON, ...]. */
Axis axis_parse(const char *text);
void axis_finish(Axis *axis);

/* A value's size for ordering, or a negative number if it is a word. */
double value_size(json_t *value);
