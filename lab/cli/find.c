#include "cli/command.h"
#include "study/figure.h"
#include "study/judge/refusals.h"

#include "study/search.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void put_setting(FILE *stream, const Search *search, const Probe *probe)
{
    char *value = option_text(probe->value);
    fprintf(stream, "%s=%s", search->name, value);
    free(value);
}

static void print_answer(FILE *stream, const Search *search, const char *caveat)
{
    int64_t seeds = search->options->seeds;
    if (!search->answer) {
        fprintf(
            stream,
            "No value of %s meets expect and keeps up in every seed, of the %zu tried among %zu%s.\n",
            search->name, search->tried_count, search->range.count, caveat);
        return;
    }
    fprintf(stream, "The %s value that passes in %s%" PRId64 " seed%s is ",
            search->seeks_largest ? "largest" : "smallest", seeds == 1 ? "" : "all ", seeds,
            text_plural((size_t)seeds));
    put_setting(stream, search, search->answer);
    const Probe *answer = search->answer;
    if (runs_count(answer->candidate.runs, answer->candidate.run_count, run_has_outage)) {
        fputs(", with an OUTAGE", stream);
    }
    fputs(caveat, stream);
    fputs(search->beyond ? ".\n"
                         : ".\nThat is the end of the range, so the limit may lie further out.\n",
          stream);
}

static double requests_a_second(const Candidate *candidate)
{
    double sum = 0;
    for (size_t i = 0; i < candidate->run_count; i++) {
        sum += candidate->runs[i].requests_a_second;
    }
    return sum / (double)candidate->run_count;
}

/* For a factor on the load, which says little by itself. */
static void print_rate(FILE *stream, const Search *search)
{
    const Scenario *scenario = search->answer->candidate.cases[0];
    json_t *injections = json_object_get(search->trials.document, "inject");
    bool is_a_factor = false;
    for (size_t i = 0; i < json_array_size(injections); i++) {
        const char *factor =
            json_string_value(json_object_get(json_array_get(injections, i), "load"));
        is_a_factor |= factor && factor[0] == '$' && strcmp(factor + 1, search->name) == 0 &&
                       scenario->injections[i].start_ns == 0 &&
                       scenario->injections[i].until_ns == ENDLESS;
    }
    double rate = requests_a_second(&search->answer->candidate);
    if (is_a_factor && isfinite(rate)) {
        fprintf(stream, "Its sources then send about %s requests and messages a second.\n",
                text_amount(rate < 10 ? rate : round(rate)).text);
    }
}

static void print_limits(FILE *stream, const Search *search)
{
    const Probe *beyond = search->beyond;
    if (beyond && search->kept_beyond->longer.reason) {
        fputs("At ", stream);
        put_setting(stream, search, beyond);
        fprintf(stream, " it meets expect, but %s.\n", run_reason(search->kept_beyond));
    } else if (beyond) {
        fputs("At ", stream);
        put_setting(stream, search, beyond);
        size_t seeds = beyond->candidate.run_count;
        size_t unsound = seeds - runs_count(beyond->candidate.runs, seeds, run_may_be_sound);
        bool may_be_more = judgement_held(beyond->candidate.runs, seeds) <
                           runs_count(beyond->candidate.runs, seeds, run_holds);
        fprintf(stream, " it does not pass in %s%zu of %zu seed%s. In seed %" PRId64 ", %s.\n",
                may_be_more ? "at least " : "", unsound, seeds, text_plural(seeds),
                search->kept_beyond->identity.seed, run_reason(search->kept_beyond));
    }
    if (search->failing_before && search->is_monotonic) {
        fputs("On the other side it fails too, as at ", stream);
        put_setting(stream, search, search->failing_before);
        fprintf(stream, "; %s finds that limit.\n", search->seeks_largest ? "--min" : "--max");
    } else if (search->failing_before) {
        fputs("The scan was not monotonic: it also fails at ", stream);
        put_setting(stream, search, search->failing_before);
        fputs(", so what passes is a band.\n", stream);
    }
}

static void print_kept(FILE *stream, const Search *search, const Probe *probe, const Run *run)
{
    if (!run) {
        return;
    }
    fputs(run->verdict == VERDICT_VALID ? "Verified: " : "NOT verified: ", stream);
    put_setting(stream, search, probe);
    fprintf(stream, ", seed %" PRId64 "%s, kept in", run->identity.seed, run_reach_text(run).text);
    terminal_put_argument(stream, run->folder);
    fputc('\n', stream);
    if (run->verdict != VERDICT_VALID) {
        text_put_safely(run_reason(run), stream);
        fputc('\n', stream);
    }
    terminal_put_lines(stream, "", run_finding_lines(run));
}

static void print_text(FILE *stream, const Search *search)
{
    print_answer(stream, search, search->options->no_verify ? " (not verified)" : "");
    if (search->answer) {
        print_rate(stream, search);
    }
    terminal_put_lines(stream, "", json_incref(search->trials.caveats));
    print_limits(stream, search);
    if (search->answer) {
        candidate_print_keeping_up(&search->trials, &search->answer->candidate, stream);
        candidate_print_warnings(&search->trials, &search->answer->candidate, stream);
    }
    terminal_put_lines(stream, "", refusals_text(search->trials.added_goals));
    fputc('\n', stream);
    if (search->options->no_verify) {
        fputs(NOT_JUDGED "\n", stream);
        return;
    }
    print_kept(stream, search, search->answer, search->kept_at_answer);
    print_kept(stream, search, search->beyond, search->kept_beyond);
    const Probe *answer = search->answer;
    bool all_verified = search->options->verify ||
                        (answer && !runs_find_not(answer->candidate.runs,
                                                  answer->candidate.run_count, run_is_verified));
    if (!all_verified) {
        fputs("Findings and warnings are judged on verified runs alone; --verify takes all.\n",
              stream);
    } else {
        fputs(search->options->verify ? "Every run was verified.\n"
                                      : "Every seed of the answer was verified.\n",
              stream);
    }
    if (answer) {
        json_t *margin = judgement_margin_text(answer->candidate.run_count, all_verified);
        fprintf(stream, "%s So leave a margin.\n", json_string_value(margin));
        json_decref(margin);
    }
}

static void print_json(const Search *search)
{
    json_t *verified = json_array();
    for (size_t i = 0; i < search->tried_count; i++) {
        const Probe *probe = search->tried[i];
        for (const Run *run = probe->candidate.runs;
             run < probe->candidate.runs + probe->candidate.run_count; run++) {
            if (run->verdict != VERDICT_UNVERIFIED) {
                bool is_kept = run == search->kept_at_answer || run == search->kept_beyond;
                json_array_append_new(verified,
                                      json_pack("{s:o, s:O, s:I, s:s?}", "verified_until_ns",
                                                run_reach_json(run), "value", probe->value, "seed",
                                                (json_int_t)run->identity.seed, "path",
                                                is_kept ? run->folder : NULL));
            }
        }
    }
    bool has_limit = search->answer && search->beyond;
    json_t *result =
        json_pack("{s:s, s:O?, s:O?, s:s?, s:I, s:b, s:b, s:o}", "param", search->name, "answer",
                  search->answer ? search->answer->value : NULL, "beyond",
                  has_limit ? search->beyond->value : NULL, "reason",
                  search->beyond ? run_reason(search->kept_beyond) : NULL, "seeds",
                  (json_int_t)search->options->seeds, "monotonic", search->is_monotonic, "at_end",
                  search->answer && !search->beyond, "verified", verified);
    const Run *decisive = search->kept_at_answer ? search->kept_at_answer : search->kept_beyond;
    json_object_set_new(result, "verified_until_ns",
                        decisive ? run_reach_json(decisive) : json_null());
    size_t longer_seeds =
        search->answer ? candidate_longer_seeds(&search->trials, &search->answer->candidate) : 0;
    json_object_set_new(result, "longer_seeds", json_integer((json_int_t)longer_seeds));
    json_dumpf(result, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(result);
}

static int exit_code(const Search *search)
{
    int code = search->answer ? run_exit_code(search->kept_at_answer) : EXIT_UNHEALTHY;
    for (size_t i = 0; i < search->tried_count; i++) {
        for (size_t j = 0; j < search->tried[i]->candidate.run_count; j++) {
            if (search->tried[i]->candidate.runs[j].verdict == VERDICT_INVALID) {
                code = EXIT_DIFFERS;
            }
        }
    }
    /* A run that was stopped or is undecided says nothing of whether its value passes. */
    bool is_unknown = search->kept_beyond && run_is_inconclusive(search->kept_beyond);
    return worse_exit(code, is_unknown ? EXIT_UNKNOWN : 0);
}

static void preview(const Search *search)
{
    const Probe *probe = search->answer ? search->answer : search->beyond;
    FILE *stream = runs_preview_stream(
        search->options->json ? stderr : stdout,
        probe && probe->candidate.run_count ? 2 * probe->candidate.runs->events : 0);
    if (stream) {
        print_answer(stream, search, " (not verified yet)");
    }
}

static int find(const Options *options)
{
    option_check_paths(options);
    Search search;
    search_init(&search, options);

    search.preview = options->verify ? NULL : preview;
    search_execute(&search);
    print_text(options->json ? stderr : stdout, &search);
    if (options->json) {
        print_json(&search);
    }
    int code = exit_code(&search);
    search_finish(&search);
    return code;
}

const Command FIND_COMMAND = {
    .name = "find",
    .options = "max min case set seed seeds longer-events jobs out verify no-verify json ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 20,
    .run = find,
    .help = "usage: evlab find SCENARIO (--max | --min) NAME=A..B[:STEP] [OPTION]...\n"
            "\n"
            "Finds the largest or smallest value of a parameter at which every seed meets expect,\n"
            "and keeps up for ten times as long. It says what gives way at the next value. The\n"
            "oracle verifies a run on each side. Exits with 3 if no value passes.\n"
            "\n"
            "  --max NAME=A..B[:STEP]  the largest in this range of numbers or durations\n"
            "  --min NAME=A..B[:STEP]  the smallest\n"
            "  --case NAME             start from this case's settings and expectations\n"
            "  --set NAME=VALUE        override another parameter\n"
            "  --seeds N               seeds for each value (20)\n"
            "  --seed N                the first of them, in place of the scenario's\n"
            "  --longer-events N       the budget of a value's longer runs (400000000)\n"
            "  --verify                verify every run\n"
            "  --no-verify             verify none, for a quick trial\n"
            "  --out DIR               where the verified captures go (evlab-out)\n"
            "  --jobs N                runs at once (all cores)\n"
            "  --json                  print the answer as one object\n"
            "\n"
            "example:\n"
            "  evlab find service.json --max rate=100..1000\n",
};
