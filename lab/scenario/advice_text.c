/* Warnings about what the file says, rather than about the service. */
#include "scenario/advice.h"

#include "scenario/reader.h"
#include "scenario/scenario.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_fraction(json_t *value)
{
    return json_real_value(value) != floor(json_real_value(value));
}

/* Whoever writes {"min": 0.99} means a share, and would pass with one task. */
static void check_bounds(Advisor *advisor, const char *block)
{
    const char *path;
    json_t *wanted;
    json_object_foreach (json_object_get(advisor->scenario->json, block), path, wanted) {
        if (figure_is_share(path)) {
            continue;
        }
        if (is_fraction(wanted) || is_fraction(json_object_get(wanted, "min")) ||
            is_fraction(json_object_get(wanted, "max"))) {
            advice_warn(advisor, "%s.%s: the figure is a whole %s", block, path,
                        figure_is_duration(path)
                            ? "number of nanoseconds; give a unit, as in \"1.5s\""
                            : "count, not a share");
        }
    }
}

static bool ends_with_any(const char *path, const char *const *words)
{
    const char *last = strrchr(path, '.');
    while (last && *words && strcmp(last + 1, *words) != 0) {
        words++;
    }
    return last && *words && !strstr(path, ".errors.") && !strstr(path, ".causes.");
}

/* Any bound on the errors guards a task's figure. A request's needs one on all of its own kind's.
 */
static bool is_guarded(json_t *block, const char *figure)
{
    const char *times = strstr(figure, ".response_ns.");
    const char *kind = times ? memrchr(figure, '.', (size_t)(times - figure)) : NULL;
    const char *path;
    json_t *unused;
    json_object_foreach (block, path, unused) {
        bool is_whole =
            ends_with_any(path, WORDS("error_rate", "good_share", "ok", "good", "completed"));
        bool is_part = ends_with_any(path, WORDS("rejected")) || strstr(path, ".causes.");
        if (kind ? is_whole && (strstr(path, "all_requests.") ||
                                memmem(path, strlen(path), kind, (size_t)(times - kind) + 1))
                 : is_whole || is_part) {
            return true;
        }
    }
    return false;
}

static void check_what_is_bounded(Advisor *advisor, const char *name)
{
    json_t *block = json_object_get(advisor->scenario->json, name);
    const char *path;
    json_t *unused;
    json_object_foreach (block, path, unused) {
        bool is_failed = strstr(path, "tasks.") && ends_with_any(path, WORDS("failed"));
        bool is_time = strstr(path, ".latency_ns.") || strstr(path, ".response_ns.");
        if ((is_failed || is_time) && !is_guarded(block, path)) {
            advice_warn(
                advisor, "%s.%s: %s requests.KIND.error_rate", name, path,
                is_failed
                    ? "a task that is turned away is rejected, not failed; bound"
                    : "nothing bounds its errors, and quick refusals flatter this figure; also bound");
            return;
        }
    }
}

static void check_objectives(Advisor *advisor, const char *name)
{
    static const char *const OF_THE_GOOD[] = {"good_share", "down_ns", "recovery_ns"};
    for (size_t i = 0; i < advisor->scenario->kind_count * COUNT_OF(OF_THE_GOOD); i++) {
        const Kind *kind = advisor->scenario->kinds[i / COUNT_OF(OF_THE_GOOD)];
        char *figure =
            memory_format("requests.%s.%s", kind->name, OF_THE_GOOD[i % COUNT_OF(OF_THE_GOOD)]);
        json_t *goals = json_object_get(advisor->scenario->json, name);
        if (i % COUNT_OF(OF_THE_GOOD) == 0 && json_object_get(goals, "all_requests.good_share")) {
            free(figure);
            figure = memory_format("all_requests.good_share");
        }
        json_t *wanted = json_object_get(goals, figure);
        if (wanted && kind->objective && kind->objective->within_ns == ENDLESS) {
            advice_warn(advisor,
                        "%s.%s: any answer counts as good, however slow; set objectives.%s.within",
                        name, figure, kind->name);
        }
        free(figure);
    }
}

static void check_percentiles(Advisor *advisor, json_t *json, const char *path)
{
    json_t *points = json_object_size(json) == 1 ? json_object_get(json, "percentiles") : NULL;
    if (json_object_size(points) && !json_object_get(points, "max") &&
        !json_object_get(points, "type")) {
        advice_warn(
            advisor,
            "%s: with no \"max\", nothing is ever slower than the last point, so a timeout above it never fires; add one, or use \"lognormal\"",
            path + 1);
    }
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        char *inner = memory_format("%s.%s", path, key);
        check_percentiles(advisor, value, inner);
        free(inner);
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        char *inner = memory_format("%s[%zu]", path, i);
        check_percentiles(advisor, json_array_get(json, i), inner);
        free(inner);
    }
}

void advice_check_text(Advisor *advisor)
{
    static const char *const BLOCKS[] = {"expect", "expect_real"};
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        check_bounds(advisor, BLOCKS[i]);
        check_what_is_bounded(advisor, BLOCKS[i]);
        check_objectives(advisor, BLOCKS[i]);
    }
    check_percentiles(advisor, json_object_get(advisor->scenario->json, "tasks"), ".tasks");
}

static void strike_used(json_t *unused_params, json_t *json)
{
    const char *text = json_string_value(json);
    if (text && text[0] == '$') {
        json_object_deln(unused_params, text + 1, strcspn(text + 1, " "));
    }
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        strike_used(unused_params, strcmp(key, "about") == 0 ? NULL : value);
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        strike_used(unused_params, json_array_get(json, i));
    }
}

json_t *document_unused_params(json_t *document)
{
    json_t *unused_params = json_copy(json_object_get(document, "params"));
    strike_used(unused_params, document);
    return unused_params;
}

void document_advise(json_t *document, json_t *warnings)
{
    json_t *unused_params = document_unused_params(document);
    const char *name;
    json_t *value;
    json_object_foreach (unused_params, name, value) {
        json_t *text = json_sprintf(
            "params.%s: nothing uses \"$%s\", so setting it changes nothing", name, name);
        json_object_set_new(warnings, json_string_value(text), text);
    }
    json_decref(unused_params);
}
