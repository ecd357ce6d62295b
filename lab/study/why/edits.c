/* Making a change in the document, where its user would: in a param, if the value came from one. */
#include "study/why/why.h"

#include <stdlib.h>
#include <string.h>

/* A member of an object or a list. */
typedef struct {
    json_t *holder, *part;
} Member;

static json_t *member_get(Member place)
{
    return json_is_integer(place.part)
               ? json_array_get(place.holder, (size_t)json_integer_value(place.part))
               : json_object_get(place.holder, json_string_value(place.part));
}

static void member_put(Member place, json_t *value)
{
    if (json_is_integer(place.part)) {
        json_array_set_new(place.holder, (size_t)json_integer_value(place.part), value);
    } else {
        json_object_set_new(place.holder, json_string_value(place.part), value);
    }
}

static const char *param_in(json_t *value)
{
    const char *text = json_string_value(value);
    return text && text[0] == '$' && !strchr(text, ' ') ? text + 1 : NULL;
}

/* Whether each use of the param under `json`, which has that key, has the key `wanted`. */
static bool is_used_only_as(json_t *json, const char *key, const char *param, const char *wanted)
{
    const char *own = param_in(json);
    bool is = !own || strcmp(own, param) != 0 || strcmp(key, wanted) == 0;
    const char *name;
    json_t *member;
    json_object_foreach (json, name, member) {
        is &= is_used_only_as(member, name, param, wanted);
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        is &= is_used_only_as(json_array_get(json, i), "", param, wanted);
    }
    return is;
}

/* A param that also sets the load, a fault, a goal or some work must stay as it is. */
static bool may_change(json_t *document, const char *param, const char *key)
{
    bool may = true;
    const char *name;
    json_t *part;
    json_object_foreach (document, name, part) {
        bool holds_steps =
            strcmp(name, "tasks") == 0 || strcmp(name, "params") == 0 || strcmp(name, "cases") == 0;
        bool holds_sizes = strcmp(name, "resources") == 0 || strcmp(name, "services") == 0 ||
                           strcmp(name, "cores") == 0;
        may &= holds_sizes || is_used_only_as(part, name, param, holds_steps ? key : "/");
    }
    return may;
}

typedef struct {
    json_t *document, *case_settings;
    json_t *kept;  /* the parts that were made on the way */
    json_t *param; /* the last that was followed, or NULL */
} Editor;

static Member follow(Editor *editor, const char *param)
{
    editor->param = json_string(param);
    json_array_append_new(editor->kept, editor->param);
    bool is_the_cases = json_object_get(editor->case_settings, param) != NULL;
    return (Member){is_the_cases ? editor->case_settings
                                 : json_object_get(editor->document, "params"),
                    editor->param};
}

/* Makes the objects that are missing on the way. */
static Member find_member(Editor *editor, json_t *edit)
{
    json_t *path = json_object_get(edit, "path");
    Member place = {editor->document, json_array_get(path, 0)};
    for (size_t i = 1; i < json_array_size(path); i++) {
        while (param_in(member_get(place))) {
            place = follow(editor, param_in(member_get(place)));
        }
        if (!member_get(place) || json_is_null(member_get(place))) {
            member_put(place, json_object());
        }
        place = (Member){member_get(place), json_array_get(path, i)};
    }
    const char *key = json_string_value(place.part);
    const char *param = param_in(member_get(place));
    return param && key && !json_object_get(edit, "wraps") &&
                   may_change(editor->document, param, key)
               ? follow(editor, param)
               : place;
}

/* The edit's value where `old` stands. */
static json_t *new_value(json_t *edit, json_t *old)
{
    json_t *value = json_deep_copy(json_object_get(edit, "to"));
    if (!json_object_get(edit, "wraps")) {
        return value;
    }
    bool is_a_list = json_is_array(json_object_get(edit, "from"));
    json_object_set_new(value, "do", is_a_list ? json_incref(old) : json_pack("[O]", old));
    return is_a_list ? json_pack("[o]", value) : value;
}

static void apply_edit(const Why *why, json_t *document, json_t *edit, json_t *params)
{
    json_t *from = json_object_get(edit, "from");
    json_t *done = json_array(); /* the values that it has put, as cases may share a place */
    for (const Harm *harm = why->cases; harm < why->cases + why->case_count; harm++) {
        json_t *now = path_find(harm->scenario->json, json_object_get(edit, "path"));
        if (!json_equal(now ? now : json_null(), from)) {
            continue;
        }
        Editor editor = {
            document,
            json_object_get(json_object_get(json_object_get(document, "cases"), harm->name), "set"),
            json_array()};
        Member place = find_member(&editor, edit);
        bool is_done = false;
        for (size_t i = 0; i < json_array_size(done); i++) {
            is_done |= json_array_get(done, i) == member_get(place);
        }
        if (!is_done) {
            member_put(place, new_value(edit, member_get(place)));
            json_array_append(done, member_get(place));
        }
        if (editor.param) {
            json_object_set_new(params, json_string_value(editor.param), json_null());
        }
        json_decref(editor.kept);
    }
    json_decref(done);
}

json_t *why_apply(const Why *why, json_t *offer, json_t *params)
{
    json_t *document = json_deep_copy(why->document);
    json_t *edits = json_object_get(offer, "edits");
    for (size_t i = 0; i < json_array_size(edits); i++) {
        apply_edit(why, document, json_array_get(edits, i), params);
    }
    return document;
}

static void add_edit(json_t *edits, json_t *path, json_t *from, json_t *to)
{
    char *text = path_text(path);
    if (!json_object_get(edits, text)) {
        json_object_set_new(edits, text,
                            json_pack("{s:s, s:O?, s:O?}", "path", text, "from", from, "to", to));
    }
    free(text);
}

/* Adds the places that differ, but for those under an edit that is known. */
static void add_differences(json_t *edits, json_t *path, json_t *old, json_t *new)
{
    char *text = path_text(path);
    bool is_told = json_object_get(edits, text) || json_equal(old, new);
    free(text);
    bool are_alike = json_is_object(new)
                         ? !old || json_is_object(old)
                         : json_is_array(new) && json_array_size(old) == json_array_size(new);
    if (is_told || !are_alike) {
        if (!is_told) {
            add_edit(edits, path, old, new);
        }
        return;
    }
    const char *key;
    json_t *member;
    json_object_foreach (new, key, member) {
        json_array_append_new(path, json_string(key));
        add_differences(edits, path, json_object_get(old, key), member);
        json_array_remove(path, json_array_size(path) - 1);
    }
    for (size_t i = 0; i < json_array_size(new); i++) {
        json_array_append_new(path, json_integer((json_int_t)i));
        add_differences(edits, path, json_array_get(old, i), json_array_get(new, i));
        json_array_remove(path, json_array_size(path) - 1);
    }
}

json_t *why_edits(const Why *why, const Change *change)
{
    json_t *old = why->cases[change->origin].scenario->json;
    json_t *new = change->faulty[change->origin].scenario->json;
    json_t *offered = json_object_get(change->offer, "edits");
    json_t *by_path = json_object();
    for (size_t i = 0; i < json_array_size(offered); i++) {
        json_t *path = json_object_get(json_array_get(offered, i), "path");
        add_edit(by_path, path, path_find(old, path), path_find(new, path));
    }
    json_t *top = json_array();
    add_differences(by_path, top, old, new); /* a param may stand in other places too */
    json_decref(top);
    json_t *edits = json_array();
    const char *path;
    json_t *edit;
    json_object_foreach (by_path, path, edit) {
        json_array_append(edits, edit);
    }
    json_decref(by_path);
    return edits;
}
