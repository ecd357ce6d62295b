/* What the page of chaos is drawn from: each fault's grade at each severity. */
#include "study/chaos/chaos.h"
#include "study/page.h"

#include <stdlib.h>

static const char *grade_at(const Plan *plan, const Fault *fault, size_t rung)
{
    Toll toll = fault_toll(plan, fault, rung, 0, plan->seeds);
    if (!toll.worst || (toll.is_open && toll.grade != GRADE_LASTS)) {
        return "untried";
    }
    bool has_doubt = toll.doubtful || (fault->doubt && fault->toll.grade == GRADE_SURVIVED);
    return has_doubt && toll.grade <= GRADE_CONTAINED ? "undecided" : GRADE_NAMES[toll.grade];
}

static json_t *faults_page(const Chaos *chaos)
{
    json_t *faults = json_array();
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->blows && !chaos->trouble) {
            json_t *severities = json_array();
            json_t *grades = json_array();
            for (size_t rung = 0; rung < fault->ladder->count; rung++) {
                json_array_append_new(
                    severities, json_string(fault_severity_text(&chaos->plan, fault, rung).text));
                json_array_append_new(grades, json_string(grade_at(&chaos->plan, fault, rung)));
            }
            json_array_append_new(faults, json_pack("{s:s, s:o, s:o}", "name", fault->name,
                                                    "severities", severities, "grades", grades));
        }
    }
    return faults;
}

void chaos_write_html(const Chaos *chaos)
{
    json_t *answer = chaos_answer_lines(chaos);
    json_t *notes = chaos_rest_lines(chaos, true);
    json_t *more[] = {chaos_fix_lines(chaos), chaos_method_lines(chaos)};
    json_array_extend(answer, more[0]);
    json_array_extend(notes, more[1]);
    json_decref(more[0]);
    json_decref(more[1]);
    Page page = {chaos->options,
                 chaos->options->paths[0],
                 chaos->plan.document,
                 answer,
                 notes,
                 chaos_table(chaos, true),
                 1,
                 true,
                 json_array(),
                 chaos->run_count + 2 * chaos->plan.seeds};
    if (chaos->trouble) {
        json_array_append_new(page.cases,
                              page_case("calm", "in trouble", TONE_BAD, chaos->trouble));
        page.verified += run_is_verified(chaos->trouble);
    }
    for (const Fault *fault = chaos->faults; fault < chaos->faults + (chaos->shown_count > 0);
         fault++) {
        char *name = memory_format("%s%s%s", fault->name, fault->ladder->key ? " at " : "",
                                   fault_severity_text(&chaos->plan, fault, fault->rung).text);
        json_array_append_new(
            page.cases, page_case(name, GRADE_NAMES[fault->toll.grade], TONE_BAD, &fault->shown));
        page.verified += run_is_verified(&fault->shown);
        free(name);
    }
    json_t *study = page_of(page);
    json_object_set_new(study, "faults", faults_page(chaos));
    page_write(json_pack("[o]", study), chaos->options->html);
}
