/* What the policies make their offers with. */
#include "scenario/changes.h"

#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

char *path_text(json_t *path)
{
    char *text = memory_format("%s", "");
    for (size_t i = 0; i < json_array_size(path); i++) {
        json_t *part = json_array_get(path, i);
        if (json_is_integer(part)) {
            text_append(&text, "[%d]", (int)json_integer_value(part));
        } else {
            text_append(&text, "%s%s", i ? "." : "", json_string_value(part));
        }
    }
    return text;
}

json_t *path_find(json_t *json, json_t *path)
{
    for (size_t i = 0; i < json_array_size(path); i++) {
        json_t *part = json_array_get(path, i);
        json = json_is_integer(part) ? json_array_get(json, (size_t)json_integer_value(part))
                                     : json_object_get(json, json_string_value(part));
    }
    return json_is_null(json) ? NULL : json;
}

/* Adds each part of a key to the path, and returns that. */
static json_t *with_key(json_t *path, const char *key)
{
    while (*key) {
        size_t length = strcspn(key, ".");
        json_array_append_new(path, json_stringn(key, length));
        key += length + (key[length] == '.');
    }
    return path;
}

bool site_is(const Site *site, const char *what)
{
    return strcmp(site->is, what) == 0;
}

bool site_is_inside(const Site *site, const char *step)
{
    return site->outer && (site_is(site->outer, step) || site_is_inside(site->outer, step));
}

json_t *site_get(const Site *site, const char *key)
{
    json_t *path = with_key(json_array(), key);
    json_t *value = path_find(site->json, path);
    json_decref(path);
    return value;
}

bool site_says(const Site *site, const char *key, const char *word)
{
    const char *text = json_string_value(site_get(site, key));
    return text && strcmp(text, word) == 0;
}

int64_t site_amount(const Site *site, const char *key, Unit unit, int64_t absent)
{
    json_t *value = site_get(site, key);
    int64_t ns = -1;
    if (json_is_number(value)) {
        return unit == UNIT_NUMBER ? to_billionths(json_number_value(value))
                                   : (int64_t)json_number_value(value);
    }
    if (json_is_string(value) && unit == UNIT_DURATION) {
        return duration_parse(json_string_value(value), &ns) ? -1 : ns;
    }
    return !value ? absent : json_is_string(value) && unit == UNIT_COUNT ? ENDLESS : -1;
}

json_t *amount_json(Unit unit, double amount)
{
    double digit = pow(10, fmax(0, floor(log10(fmax(1, amount))) - 1));
    int64_t rounded = (int64_t)fmin(fmax(1, round(amount / digit) * digit), 1e18);
    return unit == UNIT_DURATION ? duration_json(rounded)
           : unit == UNIT_COUNT  ? json_integer(rounded)
                                 : number_json((Wide)rounded);
}

static json_t *begin_change(Offers *offers, const Site *site, ChangeSort sort, const char *gist,
                            json_t *words)
{
    char *place = path_text(site->path);
    json_t *change =
        json_pack("{s:i, s:s, s:o, s:s, s:O, s:[]}", "sort", sort, "gist", gist, "words", words,
                  "place", *place ? place : "cores", "near", site->path, "edits");
    free(place);
    json_array_append_new(offers->list, change);
    return change;
}

static char *value_text(json_t *value)
{
    if (json_is_string(value)) {
        return memory_format("%s", json_string_value(value));
    }
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    char *end = text;
    for (const char *at = text; *at; at++) {
        *end = *at;
        end += *at != '"';
    }
    *end = '\0';
    return text;
}

void change_also(json_t *change, const Site *site, const char *key, json_t *to)
{
    json_t *from = site_get(site, key);
    if (!change || json_equal(from, to)) {
        json_decref(to);
        return;
    }
    json_t *edits = json_object_get(change, "edits");
    char *was = from && !json_is_object(from) ? value_text(from) : NULL;
    char *is = value_text(to);
    json_object_set_new(change, "words",
                        json_sprintf("%s, %s: %s%s%s",
                                     json_string_value(json_object_get(change, "words")), key,
                                     was ? was : "", was ? " -> " : "", is));
    free(was);
    free(is);
    json_array_append_new(edits,
                          json_pack("{s:o, s:O?, s:o}", "path",
                                    with_key(json_copy(site->path), key), "from", from, "to", to));
}

json_t *offer_value(Offers *offers, const Site *site, ChangeSort sort, const char *gist,
                    const char *key, json_t *to)
{
    json_t *change = json_equal(site_get(site, key), to)
                         ? NULL
                         : begin_change(offers, site, sort, gist, json_string(site->title));
    change_also(change, site, key, to);
    return change;
}

json_t *offer_guard(Offers *offers, const Site *site, const char *gist, json_t *step, json_t *words)
{
    json_t *change = begin_change(offers, site, CHANGE_SETTING, gist,
                                  json_sprintf("%s, in %s", site->title, json_string_value(words)));
    json_decref(words);
    json_array_append_new(json_object_get(change, "edits"),
                          json_pack("{s:O, s:O, s:o, s:b}", "path", site->path, "from", site->json,
                                    "to", step, "wraps", true));
    return change;
}

static bool is_taken(const Scenario *scenario, const char *name)
{
    bool is = json_object_get(json_object_get(scenario->json, "services"), name) != NULL;
    for (size_t i = 0; i < scenario->resource_count; i++) {
        is |= strcmp(scenario->resources[i].name, name) == 0;
    }
    return is;
}

json_t *change_add_resource(const Offers *offers, json_t *change, const Site *site,
                            const char *suffix, json_t *resource)
{
    const char *stem = json_string_value(site_get(site, site->is));
    if (!stem) {
        stem = site->kind->name;
    }
    json_t *name = json_sprintf("%.45s-%s", stem, suffix);
    for (int number = 2; is_taken(offers->scenario, json_string_value(name)); number++) {
        json_decref(name);
        name = json_sprintf("%.45s-%s-%d", stem, suffix, number);
    }
    json_t *path = site->service
                       ? json_pack("[sssO]", "services", site->service->name, "resources", name)
                       : json_pack("[sO]", "resources", name);
    json_array_append_new(json_object_get(change, "edits"),
                          json_pack("{s:o, s:n, s:o}", "path", path, "from", "to", resource));
    return name;
}

void offer_sizes(Offers *offers, const Site *site, ChangeSort sort, const char *gist,
                 const char *key, Unit unit, int64_t base, const double *factors)
{
    for (; *factors > 0 && base > 0 && base != ENDLESS; factors++) {
        double amount = (double)base * *factors;
        amount = unit != UNIT_COUNT ? amount : *factors > 1 ? ceil(amount) : floor(amount);
        offer_value(offers, site, sort, gist, key, amount_json(unit, amount));
    }
}

void offer_time_limit(Offers *offers, const Site *site, const char *key, int64_t absent)
{
    int64_t ns = site_amount(site, key, UNIT_DURATION, absent);
    bool is_none = ns == ENDLESS;
    if (ns == 0) {
        offer_sizes(offers, site, CHANGE_SETTING, "waiting a little before giving up", key,
                    UNIT_DURATION, offers->patience_ns, FACTORS(0.03, 0.1, 0.2, 0.5));
    }
    offer_sizes(offers, site, CHANGE_SETTING, "a longer time limit", key, UNIT_DURATION, ns,
                LONGER);
    offer_sizes(offers, site, CHANGE_SETTING,
                is_none ? "a time limit on a wait that has none" : "a shorter time limit", key,
                UNIT_DURATION, ns < 0 ? ns : smaller(ns, 4 * offers->patience_ns), SHORTER);
}
