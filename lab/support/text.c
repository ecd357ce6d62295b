#include "support/text.h"

#include "support/fatal.h"
#include "support/memory.h"
#include <stdlib.h>

#include <inttypes.h>
#include <stdarg.h>

Label text_duration(int64_t ns)
{
    static const struct {
        const char *name;
        double size;
        double from;
    } UNITS[] = {{"h", 3600e9, 7200e9}, {"min", 60e9, 1000e9}, {"s", 1e9, 1e9},
                 {"ms", 1e6, 1e6},      {"us", 1e3, 1e3},      {"ns", 1, 1}};
    Label label = {"0"};
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++) {
        if ((double)ns >= UNITS[i].from) {
            double amount = (double)ns / UNITS[i].size;
            snprintf(label.text, sizeof label.text, "%.*g %s", amount < 9999 ? 4 : 7, amount,
                     UNITS[i].name);
            break;
        }
    }
    return label;
}

Label text_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    Label label = {""};
    char *out = label.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0) {
            *out++ = ',';
        }
        *out++ = digits[i];
    }
    return label;
}

Label text_amount(double amount)
{
    if (amount >= 1000 && amount < 1e18) {
        return text_count((int64_t)(amount + 0.5));
    }
    Label label;
    snprintf(label.text, sizeof label.text, "%.4g", amount);
    return label;
}

void text_put_safely(const char *text, FILE *stream)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at == 0x7f) {
            fprintf(stream, "\\x%02x", *at);
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) {
            /* The C1 controls, which terminals obey as well. */
            fprintf(stream, "\\x%02x", *++at);
        } else if (at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                                     (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9))) {
            /* Line separators, and the marks that reverse the text after them. */
            fprintf(stream, "\\u20%02x", (at[1] & 1) << 6 | (at[2] & 0x3f));
            at += 2;
        } else {
            fputc(*at, stream);
        }
    }
}

void text_complain(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_put_safely(line, stderr);
    fputc('\n', stderr);
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *more = NULL;
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fatal("out of memory");
    }
    char *longer = memory_format("%s%s", *text ? *text : "", more);
    free(more);
    free(*text);
    *text = longer;
}

FILE *text_buffer_open(TextBuffer *buffer)
{
    *buffer = (TextBuffer){0};
    buffer->stream = open_memstream(&buffer->text, &buffer->length);
    if (!buffer->stream) {
        fatal("out of memory");
    }
    return buffer->stream;
}

char *text_buffer_close(TextBuffer *buffer)
{
    if (ferror(buffer->stream) || fclose(buffer->stream) != 0 || !buffer->text) {
        fatal("out of memory");
    }
    return buffer->text;
}
