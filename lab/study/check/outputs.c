/* A check's results for a terminal, for a CI system and for a pull request. */
#include "study/check/check.h"

#include "support/fatal.h"
#include "support/terminal.h"

#include <stdlib.h>
#include <string.h>

static const char *text_at(json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

/* Writes each line and frees the list. */
static void put_lines(FILE *file, const char *indent, json_t *lines,
                      void (*put)(const char *, FILE *))
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        fputs(indent, file);
        put(text_at(lines, i), file);
        fputc('\n', file);
    }
    json_decref(lines);
}

json_t *check_case_lines(const Check *check, size_t index)
{
    json_t *lines = check_case_reason(check, index);
    json_t *notes = check_case_notes(check, index);
    json_array_extend(lines, notes);
    json_decref(notes);
    return lines;
}

static void print_answers(const Check *check, FILE *stream)
{
    terminal_put(stream, STYLE_BOLD, check->input.path);
    if (check->old) {
        fputs(" against ", stream);
        terminal_put(stream, STYLE_BOLD, check->old->input.path);
    }
    fprintf(stream, ", on %zu seed%s\n", check->seeds, text_plural(check->seeds));
    for (size_t i = 0; i < check->input.case_count; i++) {
        char *headline = check_case_headline(check, i);
        fprintf(stream, "%s: ", scenario_file_case_name(&check->input, i));
        terminal_put(stream, check_case_result(check, i).tone == TONE_GOOD ? STYLE_GOOD : STYLE_BAD,
                     headline);
        fputc('\n', stream);
        put_lines(stream, "  ", check_case_reason(check, i), text_put_safely);
        free(headline);
    }
    put_lines(stream, "", against_dropped_cases(check), text_put_safely);
    put_lines(stream, "", check_caveats(check), text_put_safely);
}

static void print_table(const Check *check, FILE *stream)
{
    if (check->old) {
        fputs("What differs in the files (nothing else was judged):\n", stream);
        put_lines(stream, "  ", against_differences(check), text_put_safely);
        fputc('\n', stream);
    }
    json_t *rows = check_table(check);
    terminal_table(stream, rows, 1);
    json_decref(rows);
    fputc('\n', stream);
}

void check_print_preview(const Check *check, FILE *stream, bool with_table)
{
    terminal_put(stream, STYLE_BOLD, check->input.path);
    fputs(", not verified yet:", stream);
    for (size_t i = 0; !with_table && i < check->input.case_count; i++) {
        int code = check_case_result(check, i).exit_code;
        fprintf(stream, "%s %s %s", i ? "," : "", scenario_file_case_name(&check->input, i),
                code == 0                ? "misses no goal"
                : code == EXIT_UNHEALTHY ? "fails"
                                         : "is undecided");
    }
    fputs(with_table ? "\n\n" : "\n", stream);
    if (with_table) {
        print_table(check, stream);
    }
}

void check_print(const Check *checks, size_t count, FILE *stream, bool was_previewed)
{
    for (const Check *check = checks; check < checks + count; check++) {
        print_answers(check, stream);
        fputc('\n', stream);
        if (!was_previewed) {
            print_table(check, stream);
        }
        if (check->options->no_verify) {
            continue;
        }
        for (size_t i = 0; i < check->input.case_count; i++) {
            fprintf(stream, "%s:\n", scenario_file_case_name(&check->input, i));
            put_lines(stream, "  ", check_case_notes(check, i), text_put_safely);
        }
        fputc('\n', stream);
    }
    put_lines(stream, "", check_footnote(checks), text_put_safely);
}

/* XML 1.0 has no way to write most control characters, nor U+FFFE and U+FFFF. */
static void put_xml(const char *text, FILE *file)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x20 || (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe)) {
            fputc('?', file);
            at += *at < 0x20 ? 0 : 2;
        } else if (strchr("<>&\"", *at)) {
            fprintf(file, "&#%d;", *at);
        } else {
            fputc(*at, file);
        }
    }
}

static void put_test_case(const Check *check, size_t index, FILE *file)
{
    int code = check_case_result(check, index).exit_code;
    const char *element = code == EXIT_UNHEALTHY ? "failure" : "error";
    json_t *notes = check_case_lines(check, index);
    fprintf(file, "    <testcase name=\"%s\" classname=\"",
            scenario_file_case_name(&check->input, index));
    put_xml(check->input.path, file);
    fputs("\" time=\"0\">\n", file);
    if (code != 0) {
        fprintf(file, "      <%s type=\"%s\" message=\"", element,
                ANSWER_WORDS[check_case_result(check, index).answer]);
        put_xml(text_at(notes, 0), file);
        fputs("\">", file);
        put_lines(file, "", json_incref(notes), put_xml);
        fprintf(file, "</%s>\n", element);
    }
    json_t *held = check_held_text(check, index);
    char *headline = check_case_headline(check, index);
    fputs("      <system-out>", file);
    put_xml(headline, file);
    fprintf(file, "\nexpect held in: %s\n", json_string_value(held));
    free(headline);
    json_decref(held);
    put_lines(file, "", caveats_add(json_array(), check->input.cases[index]), put_xml);
    put_lines(file, "", notes, put_xml);
    fputs("</system-out>\n    </testcase>\n", file);
}

static void put_counts(const Check *checks, size_t count, FILE *file)
{
    size_t tests = 0;
    size_t failures = 0;
    size_t errors = 0;
    for (const Check *check = checks; check < checks + count; check++) {
        for (size_t i = 0; i < check->input.case_count; i++, tests++) {
            int code = check_case_result(check, i).exit_code;
            failures += code == EXIT_UNHEALTHY;
            errors += code != 0 && code != EXIT_UNHEALTHY;
        }
    }
    fprintf(file, "\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\">\n", tests, failures,
            errors);
}

void check_write_junit(const Check *checks, size_t count, FILE *file)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"evlab check", file);
    put_counts(checks, count, file);
    for (const Check *check = checks; check < checks + count; check++) {
        fputs("  <testsuite skipped=\"0\" name=\"", file);
        put_xml(check->input.path, file);
        put_counts(check, 1, file);
        for (size_t i = 0; i < check->input.case_count; i++) {
            put_test_case(check, i, file);
        }
        fputs("  </testsuite>\n", file);
    }
    fputs("</testsuites>\n", file);
}

/* A code span is the one place where no renderer finds a link, a list or a mention. */
static void put_code(const char *text, FILE *file)
{
    size_t longest = 0;
    for (const char *at = text; *at; at++) {
        longest = (size_t)larger((int64_t)longest, (int64_t)strspn(at, "`"));
    }
    for (int side = 0; side < 2; side++) {
        fputs(side && longest ? " " : "", file);
        for (size_t i = 0; i <= longest; i++) {
            fputc('`', file);
        }
        fputs(!side && longest ? " " : "", file);
        text_put_safely(side ? "" : text, file);
    }
}

/* For text that holds only figures and names, in which `_` alone could be markup. */
static void put_markdown_text(const char *text, FILE *file)
{
    for (; *text; text++) {
        fprintf(file, "%s%c", *text == '_' ? "\\" : "", *text);
    }
}

static void put_markdown_row(json_t *row, size_t columns, FILE *file)
{
    for (size_t column = 0; column < columns; column++) {
        const char *text = text_at(row, column);
        const char *emphasis = column == 0 && *text && *text != ' ' ? "**" : "";
        fprintf(file, "| %s%s", strspn(text, " ") > 2 ? "&emsp;" : "", emphasis);
        put_markdown_text(text + strspn(text, " "), file);
        fprintf(file, "%s ", emphasis);
    }
    fputs("|\n", file);
}

static void put_markdown_table(json_t *rows, FILE *file)
{
    size_t columns = json_array_size(json_array_get(rows, 0));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        put_markdown_row(json_array_get(rows, i), columns, file);
        for (size_t column = 0; i == 0 && column <= columns; column++) {
            fputs(column == columns ? "|\n" : column ? "| ---: " : "| --- ", file);
        }
    }
    json_decref(rows);
}

void check_write_markdown(const Check *checks, size_t count, FILE *file)
{
    for (const Check *check = checks; check < checks + count; check++) {
        fputs("### evlab check ", file);
        put_code(check->input.path, file);
        if (check->old) {
            fputs(" against ", file);
            put_code(check->old->input.path, file);
        }
        fputs("\n\n", file);
        for (size_t i = 0; i < check->input.case_count; i++) {
            char *headline = check_case_headline(check, i);
            fprintf(file, "- `%s`: ", scenario_file_case_name(&check->input, i));
            put_markdown_text(headline, file);
            fputc('\n', file);
            free(headline);
        }
        put_lines(file, "- ", against_dropped_cases(check), put_markdown_text);
        put_lines(file, "- ", check_caveats(check), put_code);
        fputc('\n', file);
        if (check->old) {
            fputs("What differs in the files (nothing else was judged):\n\n", file);
            put_lines(file, "    ", against_differences(check), text_put_safely);
            fputc('\n', file);
        }
        put_markdown_table(check_table(check), file);
        for (size_t i = 0; i < check->input.case_count; i++) {
            json_t *lines = check_case_lines(check, i);
            if (json_array_size(lines) > 0) {
                fprintf(file, "\n`%s`:\n\n", scenario_file_case_name(&check->input, i));
            }
            put_lines(file, "    ", lines, text_put_safely);
        }
        fputc('\n', file);
    }
    put_lines(file, "", check_footnote(checks), text_put_safely);
}
