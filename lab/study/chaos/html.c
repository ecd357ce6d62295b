/* What the page of chaos is drawn from: each fault's grade at each severity. */
#include "study/chaos/chaos.h"
#include "study/map/map.h"
#include "study/page.h"

#include <stdlib.h>

static const char *grade_at(const Plan *plan, const Fault *fault, size_t level)
{
    Grading grading = fault_grading(plan, fault, level, 0, plan->seeds);
    if (!grading.worst || (grading.is_open && grading.grade != GRADE_LASTS)) {
        return "untried";
    }
    bool has_doubt = grading.doubtful || (fault->doubt && fault->grading.grade == GRADE_SURVIVED);
    return has_doubt && grading.grade <= GRADE_CONTAINED ? "undecided" : GRADE_NAMES[grading.grade];
}

static json_t *outcome_text(const Plan *plan, const Fault *fault)
{
    Label severity = fault_severity_text(plan, fault, fault->level);
    return json_sprintf("%s%s%s: loses %s (%s)", fault->name, *severity.text ? " at " : "",
                        severity.text, chaos_share_text(fault->grading.share).text,
                        fault_grade_word(fault));
}

static json_t *faults_page(const Chaos *chaos)
{
    json_t *faults = json_array();
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->impacts && !chaos->trouble) {
            json_t *severities = json_array();
            json_t *grades = json_array();
            for (size_t level = 0; level < fault->scale->count; level++) {
                json_array_append_new(
                    severities, json_string(fault_severity_text(&chaos->plan, fault, level).text));
                json_array_append_new(grades, json_string(grade_at(&chaos->plan, fault, level)));
            }
            json_array_append_new(faults, json_pack("{s:s, s:O, s:o, s:o, s:o, s:o}", "name",
                                                    fault->name, "inject", fault->inject, "down",
                                                    fault_harmed_kinds(&chaos->plan, fault),
                                                    "words", outcome_text(&chaos->plan, fault),
                                                    "severities", severities, "grades", grades));
        }
    }
    return faults;
}

void chaos_write_html(const Chaos *chaos)
{
    json_t *answer = chaos_answer_lines(chaos);
    json_t *notes = chaos_method_lines(chaos);
    json_t *fixes = chaos_fix_lines(chaos);
    Map map;
    map_measure(&map, chaos->options, chaos->plan.scenario);
    json_t *fills = map_answer_lines(&map);
    if (!chaos->trouble) {
        json_array_insert(answer, 1, json_array_get(fills, 0));
    }
    for (size_t i = json_array_size(fixes); i-- > 0;) {
        json_array_insert(answer, 1, json_array_get(fixes, i));
    }
    json_decref(fills);
    json_decref(fixes);
    Page page = {chaos->options,
                 chaos->options->paths[0],
                 chaos->plan.document,
                 answer,
                 notes,
                 chaos_table(chaos),
                 1,
                 true,
                 json_array(),
                 chaos->run_count};
    if (chaos->trouble) {
        json_array_append_new(page.cases,
                              page_case("calm", "in trouble", TONE_BAD, chaos->trouble));
        page.verified += run_is_verified(chaos->trouble);
    }
    for (const Fault *fault = chaos->faults; fault < chaos->faults + (chaos->shown_count > 0);
         fault++) {
        char *name = memory_format("%s%s%s", fault->name, fault->scale->key ? " at " : "",
                                   fault_severity_text(&chaos->plan, fault, fault->level).text);
        json_array_append_new(page.cases, page_case(name, GRADE_NAMES[fault->grading.grade],
                                                    TONE_BAD, &fault->shown));
        page.verified += run_is_verified(&fault->shown);
        free(name);
    }
    json_t *study = page_of(page);
    json_object_set_new(study, "faults", faults_page(chaos));
    json_object_set_new(study, "under_table", chaos_rest_lines(chaos));
    json_object_set_new(study, "map", map_picture(&map));
    map_finish(&map);
    page_write(json_pack("[o]", study), chaos->options->html);
}
