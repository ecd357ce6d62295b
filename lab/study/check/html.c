/* What the page of a check is drawn from. */
#include "study/check/check.h"
#include "study/page.h"

#include <stdlib.h>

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

static bool was_kept(const Run *run)
{
    return run->folder != NULL;
}

static json_t *case_page(const Check *check, size_t index)
{
    const Run *kept = runs_find(check_case_runs(check, index), check->seeds, was_kept);
    char *headline = check_case_headline(check, index);
    json_t *page = json_pack(
        "{s:s, s:s, s:o, s:o, s:o?, s:I}", "name", experiment_case_name(&check->experiment, index),
        "word", headline, "notes", check_case_lines(check, index), "slots",
        case_slots(check, index), "kept", kept ? json_string(kept->folder) : NULL, "seed",
        (json_int_t)(kept ? kept->identity.seed : 0));
    free(headline);
    return page;
}

void check_write_html(const Check *checks, size_t count, const char *path)
{
    json_t *studies = json_array();
    for (const Check *check = checks; check < checks + count; check++) {
        json_t *cases = json_array();
        for (size_t i = 0; i < check->experiment.case_count; i++) {
            json_array_append_new(cases, case_page(check, i));
        }
        json_array_append_new(studies, json_pack("{s:o?, s:o, s:o, s:o}", "title",
                                                 json_string(check->experiment.path), "cases",
                                                 cases, "table", check_table(check), "notes",
                                                 check_footnote(check)));
    }
    page_write(studies, path);
}
