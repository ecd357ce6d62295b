/* The page of `why`. It goes to people who have not read the manual. */
#include "study/why/why.h"

#include "study/figure.h"
#include "study/judge/experiment.h"
#include "study/page.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEPS = 120,
    MOST_CHANGES_DRAWN = 3,
};

/* The good share of all kinds, in the worst seed. The line ends with the load. */
static json_t *line_of(const Why *why, const char *name, const Arm *arm, int64_t *width_ns,
                       int64_t *end_ns)
{
    Experiment experiment;
    experiment_init(&experiment, &(RunIdentity){arm->scenario, "", why->broken.identity.seed}, 0);
    removal_apply(&arm->removal, &experiment);
    Observation seen = experiment_run(&experiment);
    if (*width_ns == 0) {
        *end_ns = tally_load_end_ns(seen.tally) + 1;
        for (size_t i = 0; i < arm->scenario->kind_count; i++) {
            *width_ns = larger(*width_ns, seen.tally->timelines[i].slot_ns);
        }
        INVARIANT(*width_ns > 0);
        *width_ns *= *end_ns / (*width_ns * MOST_STEPS) + 1;
    }
    double sums[MOST_STEPS + 1][2] = {{0}};
    for (size_t i = 0; i < arm->scenario->kind_count; i++) {
        const Timeline *timeline = &seen.tally->timelines[i];
        for (const Slot *slot = timeline->slots;
             slot && slot < timeline->slots + timeline->count && slot->from_ns < *end_ns; slot++) {
            sums[slot->from_ns / *width_ns][0] += (double)slot->good;
            sums[slot->from_ns / *width_ns][1] += (double)slot->offered;
        }
    }
    json_t *points = json_array();
    for (int64_t i = 0; i * *width_ns < *end_ns; i++) {
        json_array_append_new(
            points, json_pack("[Io]", (json_int_t)i * *width_ns,
                              sums[i][1] > 0 ? json_real(sums[i][0] / sums[i][1]) : json_null()));
    }
    observation_finish(seen);
    experiment_finish(&experiment);
    return json_pack("{s:s, s:o, s:I}", "name", name, "points", points, "until",
                     (json_int_t)json_array_size(points) * *width_ns);
}

static bool shares_its_gist(const Why *why, const Change *change)
{
    size_t count = 0;
    for (size_t i = 0; i < why->ranked_count; i++) {
        count += strcmp(change_text(why->ranked[i], "gist"), change_text(change, "gist")) == 0;
    }
    return count > 1;
}

static json_t *chart_of(const Why *why)
{
    int64_t width_ns = 0;
    int64_t end_ns = 0;
    size_t index = (size_t)(why->worst - why->cases);
    json_t *lines =
        json_pack("[o]", line_of(why, "as it is", &why->worst->faulty, &width_ns, &end_ns));
    const Change *best = why_best(why);
    for (size_t i = 0;
         best && i <= why->ranked_count && json_array_size(lines) <= MOST_CHANGES_DRAWN; i++) {
        const Change *change = i ? why->ranked[i - 1] : best;
        if (why_shows(why, change) && (i == 0 || change != best)) {
            json_array_append_new(
                lines,
                line_of(why, change_text(change, shares_its_gist(why, change) ? "words" : "gist"),
                        &change->faulty[index], &width_ns, &end_ns));
        }
    }
    return json_pack(
        "{s:s, s:s, s:s, s:o, s:o}", "title", "Requests that were answered in time", "unit",
        "share", "format", "share", "note",
        json_sprintf("Each line is a simulation of the same traffic: case %s, seed %" PRId64 ".",
                     why->worst->name, why->broken.identity.seed),
        "lines", lines);
}

static json_t *cost_line(const Why *why, const Change *best)
{
    char *calm = why_calm_text(why, best);
    char *cost = why_cost_text(why, best);
    bool is_free = strcmp(calm, "no worse") == 0;
    char *text = memory_format("What that costs:%s",
                               change_sort(best) == CHANGE_SETTING
                                   ? " it needs no more machines."
                                   : " it needs more capacity, whose price this does not know.");
    if (strcmp(calm, NOT_TRIED_WHEN_CALM) != 0) {
        text_append(&text, " In normal times, %s.", is_free ? "nothing got worse" : calm);
    } else {
        text_append(&text, " It was not tried under a lighter load.");
    }
    text_append(&text, " During the trouble, %s.", cost ? cost : "no kind of request fared worse");
    json_t *line = json_string(text);
    free(text);
    free(cost);
    free(calm);
    return line;
}

static json_t *answer_lines(const Why *why)
{
    const Change *best = why_best(why);
    if (!best || why->lost <= 0) {
        return why_answer_lines(why);
    }
    char *harm = why_harm_text(why, why->worst, false);
    char *saving = why_saving_text(why, best);
    json_t *lines = json_pack("[ooo]", json_sprintf("What happened in the simulation: %s", harm),
                              json_sprintf("What to change: %s%s.", saving,
                                           why->case_count > 1 ? ", over all the cases" : ""),
                              cost_line(why, best));
    free(saving);
    free(harm);
    why_add_what_is_left(lines, why);
    why_add_faults(lines, why);
    json_t *parts = json_object_get(best->offer, "parts");
    if (!parts) {
        lines_add(lines, memory_format("For the engineers, the edit is `%s`.",
                                       change_text(best, "words")));
    }
    for (size_t i = 0; i < json_array_size(parts); i++) {
        lines_add(lines, memory_format("Edit %zu of %zu: `%s`.", i + 1, json_array_size(parts),
                                       json_string_value(json_array_get(parts, i))));
    }
    return caveats_add(lines, why->worst->scenario);
}

void why_write_html(const Why *why)
{
    const Options *options = why->options;
    Page page = {options,        why->path, NULL,  answer_lines(why), why_note_lines(why),
                 why_table(why), 2,         false, json_array(),      why->tried + 1};
    page.verified = (size_t)run_is_verified(&why->mended) + run_is_verified(&why->broken);
    json_t *study = page_of(page);
    if (page.verified) {
        const Run *run = run_is_verified(&why->mended) ? &why->mended : &why->broken;
        json_object_set_new(
            study, "verified",
            json_sprintf(
                "An independent checker verified one run %s%s. The other figures are the simulator's own.",
                run == &why->mended ? "with the change" : "as it is", run_reach_text(run).text));
    }
    json_object_set_new(study, "overlays",
                        why->lost > 0 ? json_pack("[o]", chart_of(why)) : json_array());
    page_write(json_pack("[o]", study), options->html);
}
