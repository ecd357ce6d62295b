#include "study/search.h"

#include "evidence/capture.h"
#include "study/companion.h"
#include "study/experiment.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_VALUES = 1000000,
    FIRST_SCAN_STEPS = 8,
    LAST_SCAN_STEPS = 256,
    FIRST_SEEDS = 2,
};

static Candidate *candidate_at(Search *search, size_t position)
{
    for (size_t i = 0; i < search->tried_count; i++) {
        if (search->tried[i]->position == position) {
            return search->tried[i];
        }
    }
    Candidate *candidate = memory_allocate(1, sizeof *candidate);
    *candidate = (Candidate){position,
                             range_value(&search->range, search->seeks_largest
                                                             ? position
                                                             : search->range.count - 1 - position)};
    search->tried = memory_reserve(search->tried, &search->capacity, search->tried_count + 1,
                                   sizeof(Candidate *));
    search->tried[search->tried_count++] = candidate;
    json_t *settings = json_copy(search->options->settings);
    json_object_set(settings, search->name, candidate->value);
    Problem problem;
    candidate->scenario =
        scenario_load_case(search->document, search->case_name, settings, &problem);
    if (!candidate->scenario) {
        fatal("%s: %s (with %s=%s)", search->options->paths[0], problem.message, search->name,
              option_text(candidate->value));
    }
    json_decref(settings);
    candidate->runs = memory_allocate((size_t)search->options->seeds, sizeof(Run));
    return candidate;
}

static char *side_name(const Search *search, size_t side)
{
    return memory_format("%s.%s", search->case_name, side == 0 ? "answer" : "beyond");
}

void search_init(Search *search, const Options *options)
{
    if (!options->largest == !options->smallest) {
        fatal("give either --max or --min, as in --max rate=100..1000");
    }
    const char *option = options->largest ? "--max" : "--min";
    char *text = memory_format("%s", options->largest ? options->largest : options->smallest);
    json_decref(option_string(text));
    *search = (Search){options, .case_name = options->case_name ? options->case_name : "default",
                       .name = strsep(&text, "="), .seeks_largest = options->largest != NULL,
                       .trusts_claims = true};
    if (!text || json_object_get(options->settings, search->name)) {
        fatal(text ? "%s %s: that parameter is also set"
                   : "%s: expected NAME=A..B[:STEP], not \"%s\"",
              option, search->name);
    }
    search->range = range_parse(option, search->name, text, MOST_VALUES);
    Problem problem;
    search->document = document_load(options->paths[0], &problem);
    if (!search->document) {
        fatal("%s: %s", options->paths[0], problem.message);
    }
    candidate_at(search, search->range.count - 1);
    if (!claim_expects_anything(candidate_at(search, 0)->scenario)) {
        fatal(
            "%s: case %s has no \"expect\", so there is nothing to meet; add one, such as {\"requests.KIND.error_rate\": {\"max\": 0.001}}",
            options->paths[0], search->case_name);
    }
    companion_check("evlab-oracle");
    search->folder = experiment_folder(options->out, options->paths[0], ".find");
    for (size_t side = 0; side < 2; side++) {
        char *name = side_name(search, side);
        capture_check_destination(search->folder, name);
        free(name);
    }
}

static void run_up_to(const Search *search, Candidate *candidate, size_t count)
{
    const Options *options = search->options;
    size_t done = candidate->run_count;
    for (size_t i = done; i < count; i++) {
        candidate->runs[i].identity = (RunIdentity){candidate->scenario, search->case_name,
                                                    runs_seed(options, candidate->scenario, i)};
    }
    if (count > done) {
        runs_execute(candidate->runs + done, count - done, (Batch){options->jobs, options->verify});
        candidate->run_count = count;
    }
}

static bool has_failed(const Candidate *candidate)
{
    return runs_find_not(candidate->runs, candidate->run_count, run_may_be_sound) != NULL;
}

/* A hint alone fails no run: only the oracle can say what it means. */
static bool passes(Search *search, size_t position)
{
    Candidate *candidate = candidate_at(search, position);
    size_t seeds = (size_t)search->options->seeds;
    run_up_to(search, candidate, seeds < FIRST_SEEDS ? seeds : FIRST_SEEDS);
    if (!has_failed(candidate)) {
        run_up_to(search, candidate, seeds);
    }
    if (!has_failed(candidate) && !search->trusts_claims) {
        Run *run = judgement_telling_run(candidate->runs, seeds);
        judgement_verify_all(run, 1, 1);
    }
    return !has_failed(candidate);
}

/* Looks at ever more evenly spaced values until one passes. Returns the furthest that does, or
 * SIZE_MAX. */
static size_t scan(Search *search)
{
    size_t last = search->range.count - 1;
    size_t furthest = SIZE_MAX;
    for (size_t steps = FIRST_SCAN_STEPS; furthest == SIZE_MAX && steps <= LAST_SCAN_STEPS;
         steps *= 2) {
        for (size_t step = 0; step <= steps; step++) {
            furthest = passes(search, last * step / steps) ? last * step / steps : furthest;
        }
    }
    return furthest;
}

static void bisect(Search *search, size_t passing)
{
    size_t failing = search->range.count;
    for (size_t i = 0; i < search->tried_count; i++) {
        size_t position = search->tried[i]->position;
        failing = position > passing && position < failing && has_failed(search->tried[i])
                      ? position
                      : failing;
    }
    while (failing - passing > 1) {
        size_t middle = passing + (failing - passing) / 2;
        if (passes(search, middle)) {
            passing = middle;
        } else {
            failing = middle;
        }
    }
    search->answer = candidate_at(search, passing);
    search->beyond = failing < search->range.count ? candidate_at(search, failing) : NULL;
}

static void keep_both_sides(Search *search)
{
    Candidate *sides[] = {search->answer, search->beyond};
    const Run **kept[] = {&search->kept_at_answer, &search->kept_beyond};
    Run *runs[COUNT_OF(sides)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        char *name = side_name(search, i);
        *kept[i] = NULL;
        if (!sides[i]) {
            capture_remove(search->folder, name);
            free(name);
            continue;
        }
        run_up_to(search, sides[i], (size_t)search->options->seeds);
        Run *run = judgement_telling_run(sides[i]->runs, sides[i]->run_count);
        free(run->folder);
        run->folder = name;
        *kept[i] = runs[count++] = run;
    }
    runs_keep_and_verify(runs, count, search->folder);
}

static bool has_seen_a_fault(const Search *search)
{
    bool seen = false;
    for (size_t i = 0; i < search->tried_count; i++) {
        seen |=
            runs_count(search->tried[i]->runs, search->tried[i]->run_count, run_shows_fault) > 0;
    }
    return seen;
}

/* What is recommended must also pass `check --verify`. */
static void settle_answer(Search *search)
{
    Candidate *answer = search->answer;
    if (!has_failed(answer) &&
        (has_seen_a_fault(search) || claim_expects_warnings(answer->scenario))) {
        judgement_verify_all(answer->runs, answer->run_count, search->options->jobs);
    } else if (!has_failed(answer)) {
        judgement_settle(answer->runs, answer->run_count, search->options->jobs);
    }
}

static void search_once(Search *search)
{
    size_t furthest = scan(search);
    search->answer = NULL;
    search->beyond = candidate_at(search, 0);
    if (furthest != SIZE_MAX) {
        bisect(search, furthest);
    }
    keep_both_sides(search);
    if (search->answer) {
        settle_answer(search);
    }
}

static bool all_fail_below(const Search *search, size_t position)
{
    for (size_t i = 0; i < search->tried_count; i++) {
        if (search->tried[i]->position < position && !has_failed(search->tried[i])) {
            return false;
        }
    }
    return true;
}

void search_execute(Search *search)
{
    search_once(search);
    while (search->answer && search->kept_at_answer->verdict == VERDICT_VALID &&
           has_failed(search->answer)) {
        search->trusts_claims = false;
        search_once(search);
    }
    for (size_t i = 0; search->answer && i < search->tried_count; i++) {
        const Candidate *other = search->tried[i];
        if (other->position < search->answer->position && has_failed(other) &&
            (!search->failing_before || other->position > search->failing_before->position)) {
            search->failing_before = other;
        }
    }
    search->is_monotonic =
        !search->failing_before ||
        (!search->beyond && all_fail_below(search, search->failing_before->position));
}

void search_finish(Search *search)
{
    for (size_t i = 0; i < search->tried_count; i++) {
        Candidate *candidate = search->tried[i];
        for (size_t j = 0; j < candidate->run_count; j++) {
            run_finish(&candidate->runs[j]);
        }
        free(candidate->runs);
        scenario_destroy(candidate->scenario);
        json_decref(candidate->value);
        free(candidate);
    }
    free(search->tried);
    free(search->name);
    free(search->folder);
    json_decref(search->document);
}
