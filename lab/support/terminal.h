/* Colour, progress and tables. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_GOOD,
    STYLE_BAD,
} Style;

/* Writes text, which may be a user's; in colour only on a terminal and without NO_COLOR. */
void terminal_put(FILE *stream, Style style, const char *text);

/* Adds a text to a list of lines, unless it is NULL, and frees it. */
void lines_add(json_t *lines, char *text);

/* Writes each of a list of lines, which may be a user's, and frees the list. */
void terminal_put_lines(FILE *stream, const char *indent, json_t *lines);

/* Replaces the progress line, which shows only if stderr is a terminal. "" clears it. */
void terminal_progress(const char *text);

/* Whether a person watches this stream, and would like an answer before it is verified. */
bool terminal_is_watched(FILE *stream);

/* Prints a list of rows, each a list of strings, under the first row as its head. The first
 * `label_columns` are repeated if the rest do not fit side by side. */
void terminal_table(FILE *stream, json_t *rows, size_t label_columns);

/* Likewise after a blank line, and always as one table, however wide; or nothing if it has only a
 * head. Frees the list. */
void terminal_put_table(FILE *stream, json_t *rows, size_t label_columns);

/* Writes an argument so that a shell would read it back as it is. */
void terminal_put_argument(FILE *stream, const char *text);
