/* What the page of a search is drawn from: every combination that it tried. */
#include "study/page.h"
#include "study/tune/tune.h"

static json_t *point_of(const Tune *tune, const Combination *combination)
{
    json_t *at = json_array();
    for (size_t i = 0; i < tune->axis_count; i++) {
        json_array_append_new(at, json_integer(combination->place.at[i]));
    }
    const char *state = combination->has_failed                              ? "fails"
                        : combination_seeds(tune, combination) < tune->seeds ? "unproven"
                                                                             : "passes";
    return json_pack("{s:o, s:s}", "at", at, "state",
                     combination == tune->winner ? "winner" : state);
}

void tune_write_html(Tune *tune)
{
    TextBuffer answer;
    TextBuffer notes;
    tune_print_answer(tune, text_buffer_open(&answer),
                      tune->options->no_verify ? " (not verified)" : "", false);
    tune_print_method(tune, text_buffer_open(&notes));
    Page page = {tune->options,
                 tune->options->paths[0],
                 tune->trials.document,
                 page_lines(&answer),
                 page_lines(&notes),
                 tune_table(tune),
                 1,
                 true,
                 json_array(),
                 tune->trials.run_count};
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        const Run *run = tune->kept[i];
        if (run) {
            const char *passes =
                run->has_outage ? "passes, with an OUTAGE that its goals allow" : "passes";
            Tone tone = run->has_outage ? TONE_DOUBTFUL : TONE_GOOD;
            json_array_append_new(
                page.cases,
                run_is_sound(run)
                    ? page_case(run->identity.case_name, passes, tone, run)
                    : page_case(run->identity.case_name, run_reason(run), TONE_BAD, run));
        }
    }
    json_t *points = json_array();
    for (size_t i = 0; i < tune->tried_count; i++) {
        const Combination *combination = tune->tried[i];
        page.verified +=
            runs_count(combination->candidate.runs, combination->candidate.run_count,
                       run_is_verified) +
            runs_count(combination->unseen.runs, combination->unseen.run_count, run_is_verified);
        if (combination->candidate.run_count || combination->refusal) {
            json_array_append_new(points, point_of(tune, combination));
        }
    }
    json_t *study = page_of(page);
    json_object_set_new(study, "axes", page_axes(tune->axes, tune->axis_count));
    json_object_set_new(study, "points", points);
    page_write(json_pack("[o]", study), tune->options->html);
}
