#include "study/search.h"

#include "evidence/capture.h"
#include "study/judge/late_recovery.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_VALUES = 1000000,
    FIRST_SCAN_STEPS = 8,
    LAST_SCAN_STEPS = 256,
    FIRST_SEEDS = 2,
};

static Probe *probe_at(Search *search, size_t position)
{
    for (size_t i = 0; i < search->tried_count; i++) {
        if (search->tried[i]->position == position) {
            return search->tried[i];
        }
    }
    Probe *probe = memory_allocate(1, sizeof *probe);
    *probe =
        (Probe){position,
                range_value(&search->range,
                            search->seeks_largest ? position : search->range.count - 1 - position)};
    search->tried =
        memory_reserve(search->tried, &search->capacity, search->tried_count + 1, sizeof(Probe *));
    search->tried[search->tried_count++] = probe;
    probe->candidate.settings = json_pack("{s:O}", search->name, probe->value);
    Problem problem;
    if (!candidate_load(&search->trials, &probe->candidate, &problem)) {
        fatal("%s (with %s=%s)", document_complaint(search->options->paths[0], problem.message),
              search->name, option_text(probe->value));
    }
    return probe;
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
                       .name = strsep(&text, "="), .seeks_largest = options->largest != NULL};
    if (!text || json_object_get(options->settings, search->name)) {
        fatal(text ? "%s %s: that parameter is also set"
                   : "%s: expected NAME=A..B[:STEP], not \"%s\"",
              option, search->name);
    }
    search->range = range_parse(option, search->name, text, MOST_VALUES);
    trials_init(&search->trials, options, json_pack("[o]", json_string_nocheck(search->case_name)));
    trials_hold_errors(&search->trials, NULL);
    probe_at(search, search->range.count - 1);
    if (json_object_size(claim_goals(probe_at(search, 0)->candidate.cases[0])) == 0) {
        fatal(
            "%s: case %s has no \"expect\", so there is nothing to meet; add one, such as {\"requests.KIND.error_rate\": {\"max\": 0.001}}",
            options->paths[0], search->case_name);
    }
    runs_check_oracle();
    search->folder = scenario_file_folder(options->out, options->paths[0], ".find");
    for (size_t side = 0; side < 2; side++) {
        char *name = side_name(search, side);
        capture_check_destination(search->folder, name);
        free(name);
    }
}

static void run_up_to(Search *search, Probe *probe, size_t seeds)
{
    candidates_run(&search->trials, (Candidate *[]){&probe->candidate}, 1, seeds);
}

static bool has_failed(const Probe *probe)
{
    return candidate_has_failed(&probe->candidate);
}

static void try_it(Search *search, Probe *probe, Rigour rigour)
{
    size_t all = (size_t)search->options->seeds;
    size_t few = all < FIRST_SEEDS ? all : FIRST_SEEDS;
    if (rigour == TRY_THE_ORACLE) {
        judgement_verify_all(judgement_telling_run(probe->candidate.runs, all), 1, 1);
    } else if (rigour >= TRY_FEW_LONGER) {
        candidate_keeps_up(&search->trials, &probe->candidate,
                           rigour == TRY_FEW_LONGER ? few : all);
    } else {
        run_up_to(search, probe, rigour == TRY_FEW_SEEDS ? few : all);
    }
}

/* The rigour at which it fails, or the one after `most`. */
static Rigour withstands(Search *search, size_t position, Rigour most)
{
    Probe *probe = probe_at(search, position);
    Rigour rigour = TRY_FEW_SEEDS;
    for (; rigour <= most && !has_failed(probe); rigour++) {
        try_it(search, probe, rigour);
        if (has_failed(probe)) {
            break;
        }
    }
    return rigour;
}

static bool passes(Search *search, size_t position, Rigour rigour)
{
    withstands(search, position, rigour);
    return !has_failed(probe_at(search, position));
}

/* Looks at ever more evenly spaced values until one passes. Returns the furthest that does, or
 * SIZE_MAX. The others only tell whether what passes is a band. */
static size_t scan(Search *search)
{
    size_t last = search->range.count - 1;
    size_t furthest = SIZE_MAX;
    for (size_t steps = FIRST_SCAN_STEPS; furthest == SIZE_MAX && steps <= LAST_SCAN_STEPS;
         steps *= 2) {
        for (size_t step = steps + 1; step-- > 0;) {
            bool is_found = furthest != SIZE_MAX;
            if (passes(search, last * step / steps, is_found ? TRY_FEW_SEEDS : search->rigour) &&
                !is_found) {
                furthest = last * step / steps;
            }
        }
    }
    return furthest;
}

static void bisect(Search *search, size_t passing)
{
    size_t failing = search->range.count;
    for (size_t i = 0; i < search->tried_count; i++) {
        size_t position = search->tried[i]->position;
        if (position > passing && position < failing && has_failed(search->tried[i])) {
            failing = position;
        }
    }
    while (failing - passing > 1) {
        size_t middle = passing + (failing - passing) / 2;
        if (passes(search, middle, search->rigour)) {
            passing = middle;
        } else {
            failing = middle;
        }
    }
    search->answer = probe_at(search, passing);
    search->beyond = failing < search->range.count ? probe_at(search, failing) : NULL;
}

static void keep_both_sides(Search *search)
{
    scenario_file_take_folders(search->options, ".find");
    Probe *sides[] = {search->answer, search->beyond};
    const Run **kept[] = {&search->kept_at_answer, &search->kept_beyond};
    Run *runs[COUNT_OF(sides)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        char *name = side_name(search, i);
        *kept[i] = NULL;
        if (!sides[i]) {
            if (!search->options->no_verify) {
                capture_remove(search->folder, name);
            }
            free(name);
            continue;
        }
        run_up_to(search, sides[i], (size_t)search->options->seeds);
        Run *run = judgement_telling_run(sides[i]->candidate.runs, sides[i]->candidate.run_count);
        free(run->folder);
        run->folder = name;
        *kept[i] = runs[count++] = run;
    }
    runs_keep_and_verify(runs, count, search->folder, search->options->jobs);
    for (size_t i = 0; i < count; i++) {
        runs_follow_recovery(runs[i], 1, 1, run_warns_of_metastable);
    }
}

static bool has_seen_a_fault(const Search *search)
{
    bool seen = false;
    for (size_t i = 0; i < search->tried_count; i++) {
        seen |= runs_count(search->tried[i]->candidate.runs, search->tried[i]->candidate.run_count,
                           run_shows_fault) > 0;
    }
    return seen;
}

/* Finds an answer that passes every test but the oracle's. */
static void search_unverified(Search *search)
{
    for (;;) {
        size_t furthest = scan(search);
        search->answer = NULL;
        search->beyond = probe_at(search, 0);
        if (furthest == SIZE_MAX) {
            return;
        }
        bisect(search, furthest);
        Rigour failed_at = withstands(search, search->answer->position, TRY_ALL_LONGER);
        if (!has_failed(search->answer)) {
            return;
        }
        if (failed_at > search->rigour) {
            search->rigour = failed_at;
        }
    }
}

static void search_once(Search *search)
{
    search_unverified(search);
    if (search->preview && search->rigour != TRY_THE_ORACLE) {
        search->preview(search);
    }
    keep_both_sides(search);
    if (search->answer) {
        candidate_settle(&search->trials, &search->answer->candidate, has_seen_a_fault(search));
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
        search->rigour = TRY_THE_ORACLE;
        search_once(search);
    }
    for (size_t i = 0; search->answer && i < search->tried_count; i++) {
        const Probe *other = search->tried[i];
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
        Probe *probe = search->tried[i];
        candidate_finish(&search->trials, &probe->candidate);
        json_decref(probe->value);
        free(probe);
    }
    free(search->tried);
    free(search->name);
    free(search->folder);
    trials_finish(&search->trials);
}
