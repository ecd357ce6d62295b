/* What the page of a check is drawn from. */
#include "study/check/check.h"
#include "study/page.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_CHANGES_FIRST = 5
};

/* For each seed that kept them: the slots of each kind of request. */
static json_t *case_slots(const Check *check, size_t index)
{
    json_t *seeds = json_array();
    for (size_t seed = 0; seed < check->seeds && seed < MOST_SEEDS_DRAWN; seed++) {
        json_t *kinds = json_object();
        const char *kind;
        json_t *requests;
        json_object_foreach (check->requests[index * check->seeds + seed], kind, requests) {
            json_object_set(kinds, kind, json_object_get(requests, "slots"));
        }
        json_array_append_new(seeds, kinds);
    }
    return seeds;
}

static json_t *case_page(const Check *check, size_t index)
{
    char *headline = check_case_headline(check, index);
    Run *runs = check_case_runs(check, index);
    const Run *telling = judgement_telling_run(runs, check->seeds);
    json_t *page =
        page_case(scenario_file_case_name(&check->input, index), headline,
                  check_case_result(check, index).tone,
                  telling->folder ? telling : runs_find(runs, check->seeds, run_is_kept));
    json_object_set_new(page, "slots", case_slots(check, index));
    const char *name = scenario_file_case_name(&check->input, index);
    json_object_set(
        page, "sets",
        json_object_get(json_object_get(json_object_get(check->input.document, "cases"), name),
                        "set"));
    for (size_t i = 0; check->old && i < check->old->input.case_count; i++) {
        if (strcmp(scenario_file_case_name(&check->old->input, i), name) == 0) {
            json_object_set_new(page, "old_slots", case_slots(check->old, i));
        }
    }
    free(headline);
    return page;
}

/* Takes over the lines. */
static void add_under(json_t *list, const char *lead, json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_array_append_new(list, json_sprintf("%s%s%s", lead, *lead ? ": " : "",
                                                 json_string_value(json_array_get(lines, i))));
    }
    json_decref(lines);
}

static json_t *check_page(const Check *check)
{
    size_t count = check->input.case_count;
    size_t runs = count * check->seeds;
    Page page = {check->options,
                 check->input.path,
                 check->input.document,
                 json_array(),
                 check_footnote(check),
                 check_table(check),
                 1,
                 .cases = json_array(),
                 .runs = runs,
                 .verified = runs_count(check->runs, runs, run_is_verified)};
    size_t answers[ANSWER_INVALID + 1] = {0};
    size_t troubled = 0;
    for (size_t i = 0; i < count; i++) {
        CaseResult result = check_case_result(check, i);
        answers[result.answer]++;
        troubled += result.answer == ANSWER_PASSED &&
                    (result.caveats[CAVEAT_OUTAGE] || result.caveats[CAVEAT_OVERLOADED] ||
                     result.caveats[CAVEAT_STILL_GROWING] || result.caveats[CAVEAT_STUCK] ||
                     result.caveats[CAVEAT_STALLED] || result.missed_in_both);
        json_array_append_new(page.cases, case_page(check, i));
        add_under(page.answer, scenario_file_case_name(&check->input, i),
                  check_case_reason(check, i));
    }
    size_t judged = count - answers[ANSWER_NO_GOAL];
    char *lead = judged ? memory_format("%zu of %zu case%s passed", answers[ANSWER_PASSED], judged,
                                        text_plural(judged))
                        : memory_format("No case has a goal, so none was judged");
    text_append(&lead, ", on %zu seed%s%s", check->seeds, text_plural(check->seeds),
                check->options->no_verify ? " (not verified)" : "");
    if (troubled) {
        text_append(&lead, "; %zu of those that passed had trouble, which its line below names",
                    troubled);
    }
    if (judged && judged < count) {
        text_append(&lead, "; %zu more had no goal", count - judged);
    }
    json_array_insert_new(page.answer, 0, json_sprintf("%s.", lead));
    free(lead);
    add_under(page.answer, "", check_caveats(check));
    if (check->old) {
        add_under(page.answer, "", against_dropped_cases(check));
        json_t *differences = against_differences(check);
        for (size_t i = json_array_size(differences); i-- > 0;) {
            json_array_insert_new(
                i < MOST_CHANGES_FIRST ? page.answer : page.notes, i < MOST_CHANGES_FIRST,
                json_sprintf("Changed: %s", json_string_value(json_array_get(differences, i))));
        }
        json_decref(differences);
        page.table_leads = count == 1;
    }
    return page_of(page);
}

void check_write_html(const Check *checks, size_t count, const char *path)
{
    json_t *studies = json_array();
    size_t failed = 0;
    for (const Check *check = checks; check < checks + count; check++) {
        bool passes = true;
        for (size_t i = 0; i < check->input.case_count; i++) {
            passes &= check_case_result(check, i).exit_code == 0;
        }
        json_array_insert_new(studies, passes ? json_array_size(studies) : failed++,
                              check_page(check));
    }
    for (size_t i = 0; count > 1 && i < count; i++) {
        json_array_insert_new(
            json_object_get(json_array_get(studies, i), "answer"), 0,
            failed ? json_sprintf("%zu of %zu files did NOT pass; the list above has those first.",
                                  failed, count)
                   : json_sprintf("All %zu files passed.", count));
    }
    page_write(studies, path);
}
