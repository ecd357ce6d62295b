#include "study/written.h"

#include "scenario/yaml.h"
#include "support/hash.h"
#include "support/text.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#define AS_WRITTEN (JSON_INDENT(2) | JSON_REAL_PRECISION(15))

static json_t *mark_of(json_t *document)
{
    json_t *rest = json_copy(document);
    json_object_del(rest, "about");
    char *text = json_dumps(rest, AS_WRITTEN);
    json_t *mark = json_sprintf(" (%08" PRIx32 ")", (uint32_t)hash_text(text ? text : ""));
    free(text);
    json_decref(rest);
    return mark;
}

void written_stamp(json_t *document, const char *about)
{
    json_t *mark = mark_of(document);
    json_object_set_new(document, "about", json_sprintf("%s%s", about, json_string_value(mark)));
    json_decref(mark);
}

bool written_is_untouched(const char *path)
{
    json_t *document = output_is_a_file(path) ? document_read(path, &(Problem){0}) : NULL;
    const char *about = json_string_value(json_object_get(document, "about"));
    json_t *mark = about ? mark_of(document) : NULL;
    size_t length = json_string_length(mark);
    bool is_so = about && strlen(about) >= length &&
                 strcmp(about + strlen(about) - length, json_string_value(mark)) == 0;
    json_decref(mark);
    json_decref(document);
    return is_so;
}

Output written_output(const char *path)
{
    return (Output){path, SORT_SCENARIO, path && written_is_untouched(path)};
}

void written_save(json_t *document, const char *path)
{
    FILE *file = output_open(path);
    if (path_is_yaml(path)) {
        yaml_print(document, file);
    } else {
        json_dumpf(document, file, AS_WRITTEN);
        fputc('\n', file);
    }
    output_close(file, path);
}

static json_t *patch_between(json_t *original, json_t *changed)
{
    if (!json_is_object(original) || !json_is_object(changed)) {
        return json_incref(changed);
    }
    json_t *patch = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (changed, key, value) {
        if (!json_equal(json_object_get(original, key), value)) {
            json_object_set_new(patch, key, patch_between(json_object_get(original, key), value));
        }
    }
    return patch;
}

/* The way from the folder of one file to another file. Both exist, but for the first's name. */
static json_t *way_between(const char *from, const char *to)
{
    char *copies[] = {memory_format("%s", from), memory_format("%s", to), memory_format("%s", to)};
    char *folders[] = {realpath(dirname(copies[0]), NULL), realpath(dirname(copies[1]), NULL)};
    char *start = memory_format("%s/", folders[0] && folders[0][1] ? folders[0] : "");
    char *goal =
        memory_format("%s/%s", folders[1] && folders[1][1] ? folders[1] : "", basename(copies[2]));
    size_t common = 0;
    for (size_t i = 0; start[i] && start[i] == goal[i]; i++) {
        if (start[i] == '/') {
            common = i + 1;
        }
    }
    char *way = memory_format("%s", "");
    for (const char *at = start + common; (at = strchr(at, '/')); at++) {
        text_append(&way, "../");
    }
    text_append(&way, "%s", goal + common);
    json_t *result = option_string(way);
    char *all[] = {copies[0], copies[1], copies[2], folders[0], folders[1], start, goal, way};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        free(all[i]);
    }
    return result;
}

void written_save_patch(const char *base, json_t *original, json_t *changed, const char *about,
                        const char *path)
{
    json_t *patch = json_pack("{s:o, s:n}", "extends", way_between(path, base), "about");
    json_object_update_new(patch, patch_between(original, changed));
    written_stamp(patch, about);
    written_save(patch, path);
    json_decref(patch);
}
