#include "study/page.h"

#include "study/companion.h"
#include "support/fatal.h"
#include "support/output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

json_t *page_of(Page page)
{
    const char *about = json_string_value(json_object_get(page.document, "about"));
    json_t *verified = page.verified
                           ? json_sprintf("The oracle verified %s of its %s runs.",
                                          text_count((int64_t)page.verified).text,
                                          text_count((int64_t)page.runs).text)
                           : json_sprintf("No run was verified: these are the lab's own figures.");
    return json_pack(
        "{s:o?, s:s, s:o?, s:o, s:o, s:o, s:o, s:I, s:b, s:o}", "title", json_string(page.path),
        "about", about ? about : "", "command", json_string(page.options->command), "verified",
        verified, "answer", page.answer, "notes", page.notes, "table", page.table, "label_columns",
        (json_int_t)page.label_columns, "table_leads", page.table_leads, "cases", page.cases);
}

json_t *page_case(const char *name, const char *verdict, Tone tone, const Run *run)
{
    static const char *const TONES[] = {"good", "doubtful", "bad"};
    return json_pack("{s:s, s:s, s:s, s:o?, s:s}", "name", name, "word", verdict, "tone",
                     TONES[tone], "sketch",
                     run && run->sketch ? json_integer(fileno(run->sketch)) : NULL, "reach",
                     run ? run_reach_text(run).text : "");
}

json_t *page_lines(TextBuffer *buffer)
{
    char *text = text_buffer_close(buffer);
    json_t *lines = json_array();
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line) {
            json_array_append_new(lines, json_string(line));
        }
    }
    free(text);
    return lines;
}

json_t *page_axes(const Axis *axes, size_t count)
{
    json_t *list = json_array();
    for (const Axis *axis = axes; axis < axes + count; axis++) {
        json_t *values = json_array();
        for (size_t i = 0; i < json_array_size(axis->values); i++) {
            char *text = option_text(json_array_get(axis->values, i));
            json_array_append_new(values, json_string(text));
            free(text);
        }
        json_array_append_new(list, json_pack("{s:s, s:o}", "name", axis->name, "values", values));
    }
    return list;
}

void page_check(const char *path)
{
    char *arguments[] = {"evlab-oracle", "draw", "--check", NULL};
    if (path && process_wait(companion_start(arguments, STDIN_FILENO, STDERR_FILENO)) != 0) {
        fatal("%s: no page can be drawn, so nothing was run", path);
    }
}

/* Takes over what it is drawn from. */
static void draw(json_t *studies, char *option, const char *path)
{
    FILE *input = tmpfile();
    FILE *page = tmpfile();
    if (!input || !page || json_dumpf(studies, input, JSON_COMPACT) != 0 || fflush(input) != 0) {
        fatal("%s: cannot write a temporary file", path);
    }
    json_decref(studies);
    rewind(input);
    char *arguments[] = {"evlab-oracle", "draw", option, NULL};
    if (process_wait(companion_start(arguments, fileno(input), fileno(page))) != 0) {
        fatal("%s: the page could not be drawn", path);
    }
    rewind(page);
    FILE *file = output_open(path);
    char block[BUFSIZ];
    for (size_t size = 0; (size = fread(block, 1, sizeof block, page)) > 0;) {
        fwrite(block, 1, size, file);
    }
    output_close(file, path);
    fclose(input);
    fclose(page);
}

void page_write(json_t *studies, const char *path)
{
    draw(studies, NULL, path);
}

void page_write_dot(json_t *picture, const char *path)
{
    draw(picture, "--dot", path);
}
