/* What fills first, in words, as a table and as JSON. */
#include "study/map/map.h"

#include "study/figure.h"
#include "support/terminal.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ROWS = 15,
    MOST_SERVICES_NAMED = 6,
};

static const double FULL = 0.97;
static const double MORE_BAD = 0.05;
static const double CLOSE_BEHIND = 1.1;

static Label times_text(double times)
{
    Label label = {"-"};
    if (isfinite(times)) {
        snprintf(label.text, sizeof label.text, times < 10 ? "%.1f" : "%.0f", times);
    }
    return label;
}

static Label percent_text(double share)
{
    Label label = {"-"};
    if (!isnan(share)) {
        snprintf(label.text, sizeof label.text, share < 0.095 && share > 0 ? "%.1f%%" : "%.0f%%",
                 100 * share);
    }
    return label;
}

static void add_check(char **text, const Map *map)
{
    if (map->check.load == 0) {
        text_append(text, " No run confirmed that.");
        return;
    }
    text_append(text, " At %s times, a run had \"%s\" %s busy", times_text(map->check.load).text,
                map->parts->name, percent_text(map->check.busy).text);
    if (map->check.fullest_busy > map->check.busy) {
        text_append(text, ", and the %s %s", map->check.fullest->what,
                    percent_text(map->check.fullest_busy).text);
    }
    if (map->check.bad_share > map->bad_share + MORE_BAD) {
        text_append(
            text,
            "; but %s of the requests were ALREADY failed or late, so users suffer sooner. evlab find gives that load",
            percent_text(map->check.bad_share).text);
    } else if (map->check.is_overloaded) {
        text_append(text,
                    "; but a backlog was ALREADY growing. evlab find gives the load that holds");
    }
    text_append(text, ".");
}

/* As an import has, once its param `load` is set. */
static bool has_another_load(const Scenario *scenario)
{
    bool has = false;
    for (size_t i = 0; i < scenario->injection_count; i++) {
        const Injection *injection = &scenario->injections[i];
        has |= injection->effect == INJECT_LOAD && injection->until_ns == ENDLESS &&
               !injection->changes_nothing;
    }
    return has;
}

/* Returns NULL if every service has a spare. */
static char *lone_replicas_text(const Scenario *scenario)
{
    char *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < scenario->service_count; i++) {
        if (scenario->services[i].replicas == 1 && count++ < MOST_SERVICES_NAMED) {
            text_append(&names, "%s\"%s\"", names ? ", " : "", scenario->services[i].name);
        }
    }
    if (count > MOST_SERVICES_NAMED) {
        text_append(&names, " and %zu more", count - MOST_SERVICES_NAMED);
    }
    if (count > 0) {
        text_append(&names, " %s only one replica. evlab chaos tells what such a loss takes down.",
                    count == 1 ? "has" : "each have");
    }
    return names;
}

json_t *map_answer_lines(const Map *map)
{
    const Part *first = map->parts;
    const char *whose = json_object_size(map->options->settings) || has_another_load(map->scenario)
                            ? "this run's"
                            : "today's";
    char *text = NULL;
    if (map->is_stopped) {
        text_append(
            &text,
            "UNDECIDED: a limit stopped a run; raise the scenario's limits, or shorten its load.");
    } else if (map->part_count == 0) {
        text_append(
            &text,
            "NOTHING in this model can fill: it has no limit on cores, threads, permits or a rate.");
    } else if (first->is_uneven) {
        text_append(&text, "One %s of \"%s\" ", first->is_per_key ? "key" : "replica", first->name);
        text_append(&text,
                    first->full_at > 1 ? "fills first, at about %s times %s load"
                                       : "is ALREADY full at %s times %s load",
                    times_text(first->full_at).text, whose);
        text_append(
            &text,
            ", since its load is uneven. In a run at that load, requests piled up or were lost there.");
    } else if (first->is_per_key && map->check.load > 0) {
        text_append(&text,
                    "UNDECIDED: its limits are for each key, and none filled at %s times %s load.",
                    times_text(map->check.load).text, whose);
    } else if (!(first->busy > 0)) {
        text_append(&text,
                    "UNDECIDED: no limited part is in use between its first request and its last.");
    } else if (first->busy >= FULL) {
        text_append(
            &text,
            "\"%s\" is ALREADY full at %s load. While it is, the other parts get less than they would.",
            first->name, whose);
    } else {
        text_append(&text, "\"%s\" fills first, at about %s times %s load.", first->name,
                    times_text(first->full_at).text, whose);
        if (map->part_count > 1 && first[1].full_at < CLOSE_BEHIND * first->full_at) {
            text_append(&text, " \"%s\" is close behind.", first[1].name);
        }
        add_check(&text, map);
    }
    json_t *lines = json_pack("[s]", text);
    free(text);
    lines_add(lines, lone_replicas_text(map->scenario));
    return caveats_add(lines, map->scenario);
}

json_t *map_table(const Map *map, bool is_whole)
{
    json_t *rows = json_pack("[[sssss]]", "what", "size", "busy", "full at", "mostly used by");
    for (size_t i = 0; i < map->part_count && (is_whole || i < MOST_ROWS); i++) {
        const Part *part = &map->parts[i];
        json_array_append_new(
            rows, json_pack("[sssoo]", part->what, part->size, percent_text(part->busy).text,
                            json_sprintf("%s%s", times_text(part->full_at).text,
                                         isfinite(part->full_at) ? "x" : ""),
                            !part->user ? json_string("-")
                            : part->user_share > FULL
                                ? json_string(part->user->name)
                                : json_sprintf("%s (%s)", part->user->name,
                                               percent_text(part->user_share).text)));
    }
    if (!is_whole && map->part_count > MOST_ROWS) {
        json_array_append_new(rows, json_pack("[o]", json_sprintf("and %zu more; --all shows them",
                                                                  map->part_count - MOST_ROWS)));
    }
    return rows;
}

static json_t *number_or_null(double value)
{
    return isfinite(value) ? json_real(round(value * 1e6) / 1e6) : json_null();
}

json_t *map_rows(const Map *map)
{
    json_t *rows = json_array();
    for (const Part *part = map->parts; part < map->parts + map->part_count; part++) {
        json_array_append_new(rows,
                              json_pack("{s:s, s:o, s:o, s:s, s:s?}", "name", part->name,
                                        "busy_share", number_or_null(part->busy), "full_at",
                                        number_or_null(part->full_at), "what", part->what,
                                        "mostly_used_by", part->user ? part->user->name : NULL));
    }
    return rows;
}

json_t *map_picture(const Map *map)
{
    return json_pack("{s:O, s:o}", "scenario", map->scenario->json, "rows", map_rows(map));
}
