#include "support/terminal.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    GAP = 2,
    WIDTH_OF_A_FILE = 120,
};

void terminal_put(FILE *stream, Style style, const char *text)
{
    static const char *const CODES[] = {"", "\033[1m", "\033[32m", "\033[1;31m"};
    const char *no_colour = getenv("NO_COLOR");
    bool coloured = style != STYLE_PLAIN && !(no_colour && *no_colour) && isatty(fileno(stream));
    fputs(coloured ? CODES[style] : "", stream);
    text_put_safely(text, stream);
    fputs(coloured ? "\033[0m" : "", stream);
}

void terminal_progress(const char *text)
{
    static int shown;
    if (isatty(STDERR_FILENO) && (*text || shown)) {
        fprintf(stderr, "\r%-*s\r", shown, text);
        shown = (int)strlen(text);
    }
}

bool terminal_is_watched(FILE *stream)
{
    return isatty(fileno(stream));
}

static const char *cell_text(json_t *row, size_t column)
{
    const char *text = json_string_value(json_array_get(row, column));
    return text ? text : "";
}

static Style cell_style(size_t row, size_t column, const char *text)
{
    if (row == 0 || (column == 0 && text[0] != ' ')) {
        return STYLE_BOLD;
    }
    if (strstr(text, "OUTAGE") || strstr(text, "FAILED") || strstr(text, "INVALID")) {
        return STYLE_BAD;
    }
    return strstr(text, "stuck") == text || strstr(text, "watchdog") == text ? STYLE_BAD
                                                                             : STYLE_PLAIN;
}

typedef struct {
    size_t *widths;
    size_t labels, from, to;
} Columns;

static void print_row(FILE *stream, json_t *row, size_t number, const Columns *columns)
{
    size_t padding = 0;
    for (size_t column = 0; column < columns->to; column++) {
        if (column >= columns->labels && column < columns->from) {
            continue;
        }
        const char *text = cell_text(row, column);
        size_t slack = columns->widths[column] - strlen(text);
        bool left = column < columns->labels;
        padding += left ? 0 : slack;
        if (*text) {
            fprintf(stream, "%*s", (int)padding, "");
            terminal_put(stream, cell_style(number, column, text), text);
            padding = 0;
        }
        padding += GAP + (left ? slack : 0);
    }
    fputc('\n', stream);
}

static size_t line_width(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                        : WIDTH_OF_A_FILE;
}

static void print_table(FILE *stream, json_t *rows, size_t label_columns, size_t most_width)
{
    size_t count = json_array_size(json_array_get(rows, 0));
    Columns columns = {memory_allocate(count, sizeof(size_t)), label_columns, 0, label_columns};
    size_t label_width = 0;
    for (size_t column = 0; column < count; column++) {
        for (size_t row = 0; row < json_array_size(rows); row++) {
            size_t width = strlen(cell_text(json_array_get(rows, row), column));
            if (width > columns.widths[column]) {
                columns.widths[column] = width;
            }
        }
        label_width += column < label_columns ? columns.widths[column] + GAP : 0;
    }
    for (size_t row = 0; label_columns == count && row < json_array_size(rows); row++) {
        print_row(stream, json_array_get(rows, row), row, &columns);
    }
    while (columns.to < count) {
        fputs(columns.to > label_columns ? "\n" : "", stream);
        columns.from = columns.to;
        size_t width = label_width + columns.widths[columns.to++];
        while (columns.to < count && (width += GAP + columns.widths[columns.to]) <= most_width) {
            columns.to++;
        }
        for (size_t row = 0; row < json_array_size(rows); row++) {
            print_row(stream, json_array_get(rows, row), row, &columns);
        }
    }
    free(columns.widths);
}

void terminal_table(FILE *stream, json_t *rows, size_t label_columns)
{
    print_table(stream, rows, label_columns, line_width(stream));
}

void terminal_put_table(FILE *stream, json_t *rows, size_t label_columns)
{
    if (json_array_size(rows) > 1) {
        fputc('\n', stream);
        print_table(stream, rows, label_columns, SIZE_MAX);
    }
    json_decref(rows);
}

void terminal_put_argument(FILE *stream, const char *text)
{
    static const char HARMLESS[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=:,+";
    bool quoted = !*text || text[strspn(text, HARMLESS)];
    fputs(quoted ? " '" : " ", stream);
    char *copy = memory_format("%s", text);
    for (char *rest = copy; rest;) {
        text_put_safely(strsep(&rest, "'"), stream);
        fputs(rest ? "'\\''" : "", stream);
    }
    free(copy);
    fputs(quoted ? "'" : "", stream);
}

void lines_add(json_t *lines, char *text)
{
    if (text) {
        json_array_append_new(lines, json_string(text));
    }
    free(text);
}

void terminal_put_lines(FILE *stream, const char *indent, json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        fputs(indent, stream);
        text_put_safely(json_string_value(json_array_get(lines, i)), stream);
        fputc('\n', stream);
    }
    json_decref(lines);
}
