/* Text for people. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* A short string returned by value, so that it can stand in an argument list. */
typedef struct {
    char text[40];
} Label;

/* A duration in its most readable unit, to four digits: "116 ms". */
Label text_duration(int64_t ns);

/* A count with thousands separators: "1,100". */
Label text_count(int64_t count);

/* An estimate, to four digits or as a count: "2.5", "20,000". */
Label text_amount(double amount);

/* Adds formatted text to a string on the heap, which may be NULL. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Collects what is printed to a stream. */
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} TextBuffer;

FILE *text_buffer_open(TextBuffer *buffer);

/* Returns the text, for the caller to free. */
char *text_buffer_close(TextBuffer *buffer);

static inline const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Writes text that may come from a user, with control characters escaped. */
void text_put_safely(const char *text, FILE *stream);

/* Prints one line on stderr, with control characters escaped. */
void text_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
