/* What the page of chaos is drawn from: each fault's grade at each severity. */
#include "study/chaos/chaos.h"
#include "study/page.h"

#include <stdlib.h>

/* The worst of its seeds. One that was not followed to its end has none yet. */
static const char *grade_at(const Plan *plan, const Fault *fault, size_t rung)
{
    int worst = -1;
    bool is_open = false;
    bool has_doubt =
        fault->doubt && fault->worst->grade == GRADE_SURVIVED && fault->worst->struck_few;
    for (const Blow *blow = &fault->blows[rung * plan->seeds];
         blow < &fault->blows[(rung + 1) * plan->seeds]; blow++) {
        is_open |= blow->next_until_ns != 0;
        has_doubt |= blow->doubt != NULL;
        worst = blow->until_ns && !blow->next_until_ns && (int)blow->grade > worst
                    ? (int)blow->grade
                    : worst;
    }
    if (worst < 0 || (is_open && worst != GRADE_LASTS)) {
        return "untried";
    }
    return has_doubt && worst <= GRADE_CONTAINED ? "undecided" : GRADE_NAMES[worst];
}

static json_t *faults_page(const Chaos *chaos)
{
    json_t *faults = json_array();
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->worst && !fault->why_not) {
            json_t *severities = json_array();
            json_t *grades = json_array();
            for (size_t rung = 0; rung < fault->ladder->count; rung++) {
                json_array_append_new(severities,
                                      json_string(fault_severity_text(fault, rung).text));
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
    TextBuffer answer;
    TextBuffer notes;
    chaos_print_answer(chaos, text_buffer_open(&answer), true, false);
    chaos_print_method(chaos, text_buffer_open(&notes));
    Page page = {chaos->options,
                 chaos->options->paths[0],
                 chaos->plan.document,
                 page_lines(&answer),
                 page_lines(&notes),
                 chaos_table(chaos, SIZE_MAX),
                 1,
                 true,
                 json_array(),
                 chaos->run_count + chaos->plan.seeds + 1};
    if (chaos->trouble) {
        json_array_append_new(page.cases,
                              page_case("calm", "in trouble", TONE_BAD, chaos->trouble));
        page.verified += run_is_verified(chaos->trouble);
    }
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->shown_count; fault++) {
        char *name = memory_format("%s%s%s", fault->name, fault->ladder->key ? " at " : "",
                                   fault_severity_text(fault, fault->rung).text);
        json_array_append_new(
            page.cases, page_case(name, GRADE_NAMES[fault->worst->grade], TONE_BAD, &fault->shown));
        page.verified += run_is_verified(&fault->shown);
        free(name);
    }
    json_t *study = page_of(page);
    json_object_set_new(study, "faults", faults_page(chaos));
    page_write(json_pack("[o]", study), chaos->options->html);
}
