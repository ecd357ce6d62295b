#include "study/judge/refusals.h"

#include "study/figure.h"
#include "study/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3
};

/* The time of a kind that only steps submit is part of any request's. */
static bool is_its_time(FigurePath path, const Kind *kind)
{
    bool is_a_time = strncmp(path.figure, "response_ns.", 12) == 0 ||
                     strncmp(path.figure, "latency_ns.", 11) == 0;
    return is_a_time && path.kind && (path.kind == kind || !path.kind->objective);
}

/* Whether a goal bounds the kind's share of errors wherever the time at `timed` is taken. */
static bool is_guarded(const Scenario *scenario, json_t *goals, const Kind *kind, const char *timed)
{
    const char *text;
    json_t *wanted;
    json_object_foreach (goals, text, wanted) {
        FigurePath path = figure_path_read(scenario, text);
        Sides sides = claim_sides(text, wanted);
        bool covers =
            !path.is_of_a_window || strncmp(text, timed, 8 + strcspn(text + 8, ".") + 1) == 0;
        if ((path.kind == kind || path.is_of_all) && covers &&
            ((sides.from_above && strcmp(path.figure, "error_rate") == 0) ||
             (sides.from_below && strcmp(path.figure, "good_share") == 0))) {
            return true;
        }
    }
    return false;
}

json_t *refusals_unbounded(const Scenario *scenario, const char *minimized)
{
    bool *is_flattered = memory_allocate(scenario->kind_count, sizeof(bool));
    json_t *goals = claim_goals(scenario) ? json_copy(claim_goals(scenario)) : json_object();
    if (minimized && !json_object_get(goals, minimized)) {
        json_object_set_new(goals, minimized, json_pack("{s:i}", "max", 0));
    }
    const char *text;
    json_t *wanted;
    json_object_foreach (goals, text, wanted) {
        FigurePath path = figure_path_read(scenario, text);
        Sides sides = claim_sides(text, wanted);
        for (size_t i = 0; i < scenario->kind_count; i++) {
            is_flattered[i] |= sides.from_above && is_its_time(path, scenario->kinds[i]) &&
                               !is_guarded(scenario, goals, scenario->kinds[i], text);
        }
    }
    json_object_clear(goals);
    for (size_t i = 0; i < scenario->kind_count; i++) {
        if (scenario->kinds[i]->objective && is_flattered[i]) {
            char *path = memory_format("requests.%s.error_rate", scenario->kinds[i]->name);
            json_object_set_new(goals, path, json_object());
            free(path);
        }
    }
    free(is_flattered);
    return goals;
}

void refusals_bound(json_t *goals, const Run *runs, size_t count, size_t stride)
{
    const char *path;
    json_t *goal;
    json_object_foreach (goals, path, goal) {
        double worst = 0;
        for (size_t i = 0; i < count; i += stride) {
            worst = fmax(worst, figure_at(runs[i].summary, path));
        }
        json_object_set_new(
            goal, "max", number_json((Wide)smaller(BILLION, to_billionths(worst) + BILLION / 100)));
    }
}

json_t *refusals_text(json_t *goals_by_case)
{
    json_t *lines = json_array();
    size_t count = 0;
    const char *name;
    json_t *goals;
    json_object_foreach (goals_by_case, name, goals) {
        const char *path;
        json_t *goal;
        json_object_foreach (goals, path, goal) {
            bool has_cases = json_object_size(goals_by_case) > 1;
            if (count++ < MOST_NAMED) {
                json_array_append_new(
                    lines,
                    json_sprintf(
                        "No goal bounds %s%s%s throughout, and quick refusals would flatter its time. So it was held to %s: today's worst, and one point.",
                        path, has_cases ? " in " : "", has_cases ? name : "",
                        figure_text(figure_at(goal, "max"), SHOW_SHARE).text));
            }
        }
    }
    if (count > MOST_NAMED) {
        json_array_append_new(lines, json_sprintf("So were %zu more.", count - MOST_NAMED));
    }
    return lines;
}
