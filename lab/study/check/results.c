/* What a check found, as rows and lines of text that each output then dresses. */
#include "study/check/check.h"

#include "support/fatal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static json_t *requests_of(const Check *check, size_t index, size_t seed, const char *kind)
{
    return json_object_get(check->requests[index * check->seeds + seed], kind);
}

Spread check_spread(const Check *check, size_t index, const char *kind, const char *path,
                    bool less_first_case)
{
    double *values = memory_allocate(check->seeds, sizeof *values);
    for (size_t seed = 0; seed < check->seeds; seed++) {
        values[seed] = figure_at(requests_of(check, index, seed, kind), path);
        values[seed] -= less_first_case ? figure_at(requests_of(check, 0, seed, kind), path) : 0;
    }
    Spread spread = spread_of(values, check->seeds);
    free(values);
    return spread;
}

json_t *check_held_text(const Check *check, size_t index)
{
    const Run *runs = check_case_runs(check, index);
    const Scenario *scenario = runs->identity.scenario;
    size_t held = judgement_held(runs, check->seeds);
    size_t verified = runs_count(runs, check->seeds, run_is_verified);
    if (held == check->seeds && !runs->has_a_goal) {
        return json_string("nothing was expected");
    }
    if (held == check->seeds && verified < held && claim_expects_warnings(scenario)) {
        return json_sprintf("%zu of %zu; warnings judged in %zu", held, held, verified);
    }
    return judgement_held_text(runs, check->seeds);
}

static bool tells(const Check *check, const char *kind, const RequestFigure *figure)
{
    for (size_t run = 0; run < check->input.case_count * check->seeds; run++) {
        if (request_figure_tells(json_object_get(check->requests[run], kind), figure)) {
            return true;
        }
    }
    return false;
}

static json_t *figure_row(const Check *check, const char *kind, const RequestFigure *figure,
                          bool is_difference)
{
    json_t *row =
        json_pack("[o]", is_difference ? json_sprintf("    against %s",
                                                      scenario_file_case_name(&check->input, 0))
                                       : json_sprintf("  %s", figure->label));
    for (size_t i = 0; i < check->input.case_count; i++) {

        Spread spread = check_spread(check, i, kind, figure->path, is_difference);
        json_array_append_new(row, is_difference && i == 0
                                       ? json_string("")
                                       : spread_text(spread, figure->show, is_difference));
    }
    return row;
}

static void add_kind(const Check *check, json_t *rows, const char *kind)
{
    json_array_append_new(rows, json_pack("[s+]", "requests ", kind));
    for (const RequestFigure *figure = REQUEST_FIGURES; figure->label; figure++) {
        if (!tells(check, kind, figure)) {
            continue;
        }
        json_array_append_new(rows, figure_row(check, kind, figure, false));
        if (figure->is_compared && check->input.case_count > 1) {
            json_array_append_new(rows, figure_row(check, kind, figure, true));
        }
    }
}

json_t *check_table(const Check *check)
{
    if (check->changes) {
        return against_table(check);
    }
    json_t *head = json_pack("[s]", "");
    json_t *words = json_pack("[s]", "result");
    json_t *held = json_pack("[s]", "expect held in");
    json_t *kinds = json_object();
    for (size_t i = 0; i < check->input.case_count; i++) {
        json_array_append_new(head, json_string(scenario_file_case_name(&check->input, i)));
        json_array_append_new(words, json_string(ANSWER_WORDS[check_case_result(check, i).answer]));
        json_array_append_new(held, check_held_text(check, i));
        json_object_update(kinds, check->requests[i * check->seeds]);
    }
    json_t *rows = json_pack("[ooo]", head, words, held);
    const char *kind;
    json_t *unused;
    json_object_foreach (kinds, kind, unused) {
        add_kind(check, rows, kind);
    }
    json_decref(kinds);
    return rows;
}

static void note_kept_run(json_t *notes, const Run *run)
{
    json_array_append_new(
        notes, json_sprintf("seed %" PRId64 " was %s%s, and is kept in %s", run->identity.seed,
                            run->verdict == VERDICT_VALID ? "verified" : "given to the oracle",
                            run_reach_text(run).text, run->folder));
    json_t *lines = run_finding_lines(run);
    json_array_extend(notes, lines);
    json_decref(lines);
}

json_t *check_case_notes(const Check *check, size_t index)
{
    Run *runs = check_case_runs(check, index);
    json_t *notes = json_array();
    size_t verified = runs_count(runs, check->seeds, run_is_verified);
    if (verified > 2 && !check->options->verify) {
        json_array_append_new(notes,
                              json_sprintf("%zu of the %zu seeds were verified, to look for faults",
                                           verified, check->seeds));
    }
    for (const Run *run = runs; run < runs + check->seeds; run++) {
        if (run->folder) {
            note_kept_run(notes, run);
        }
    }
    return notes;
}

json_t *check_footnote(const Check *check)
{
    const char *scope =
        check->options->verify
            ? "Every seed was verified, but not the further runs that settle a doubt."
            : "Findings and warnings are judged on the verified runs alone; --verify takes all.";
    if (check->options->no_verify) {
        scope = NOT_JUDGED;
    }
    if (check->seeds == 1) {
        return json_pack("[s]", scope);
    }
    if (check->changes) {
        return json_pack(
            "[os]",
            json_sprintf(
                "Means over %zu seeds, or ten times as many where those left doubt. A figure fails if it is worse beyond chance, and by over %g%%.",
                check->seeds, 100 * option_tolerance(check->options)),
            scope);
    }
    return json_pack(
        "[oos]",
        json_sprintf("Over %zu seeds: median (least to most); differences are taken seed by seed.",
                     check->seeds),
        judgement_margin_text(check->seeds, check->options->verify), scope);
}

static json_t *figure_json(double value, Show show)
{
    if (!isfinite(value)) {
        return json_null();
    }
    return show == SHOW_SHARE || show == SHOW_RATE || fabs(value) >= 0x1p63
               ? json_real(value)
               : json_integer((json_int_t)value);
}

static json_t *figures_json(const Check *check, size_t index, bool is_difference)
{
    json_t *kinds = json_object();
    const char *kind;
    json_t *unused;
    json_object_foreach (check->requests[index * check->seeds], kind, unused) {
        json_t *figures = json_object();
        for (const RequestFigure *figure = REQUEST_FIGURES; figure->label; figure++) {
            if (figure->is_compared || !is_difference) {
                Spread spread = check_spread(check, index, kind, figure->path, is_difference);
                json_object_set_new(figures, figure->path,
                                    json_pack("{s:o, s:o, s:o}", "median",
                                              figure_json(spread.median, figure->show), "min",
                                              figure_json(spread.least, figure->show), "max",
                                              figure_json(spread.most, figure->show)));
            }
        }
        json_object_set_new(kinds, kind, figures);
    }
    return kinds;
}

/* What became of each kind that was still down, in the seeds that were given a longer load. */
static json_t *longer_json(const Check *check, size_t index)
{
    static const char *const COURSES[] = {NULL,          "unknown", "comes_back", "drains",
                                          "down_anyway", "recurs",  "lasts"};
    const Run *runs = check_case_runs(check, index);
    const Scenario *scenario = runs->identity.scenario;
    json_t *list = json_array();
    for (const Run *run = runs; run < runs + check->seeds; run++) {
        for (size_t i = 0; run->was_followed && i < scenario->kind_count; i++) {
            LateRecovery late_recovery = run->late_recoveries[i];
            if (late_recovery.course != COURSE_NONE) {
                json_array_append_new(list, json_pack("{s:I, s:s, s:s, s:o?}", "seed",
                                                      (json_int_t)run->identity.seed, "kind",
                                                      scenario->kinds[i]->name, "course",
                                                      COURSES[late_recovery.course], "recovery_ns",
                                                      late_recovery.course == COURSE_COMES_BACK
                                                          ? json_integer(late_recovery.ns)
                                                          : NULL));
            }
        }
    }
    return list;
}

json_t *check_case_json(const Check *check, size_t index)
{
    static const char *const ANSWER_KEYS[] = {"passed",    "no_goal", "failed",
                                              "undecided", "unknown", "invalid"};
    const Run *runs = check_case_runs(check, index);
    json_t *verified = json_array();
    json_t *missed = json_array();
    json_t *kept = json_array();
    const Run *partial = runs;
    for (const Run *run = runs; run < runs + check->seeds; run++) {
        if (run->verdict != VERDICT_UNVERIFIED) {
            json_array_append_new(verified, json_integer(run->identity.seed));
        }
        if (run->verified_until_ns) {
            partial = run;
        }
        if (!run_holds(run)) {
            json_array_append_new(missed,
                                  json_pack("{s:I, s:s}", "seed", (json_int_t)run->identity.seed,
                                            "reason", run_reason(run)));
        }
        if (run->folder) {
            json_array_append_new(kept, json_pack("{s:o, s:I, s:s, s:O}", "verified_until_ns",
                                                  run_reach_json(run), "seed",
                                                  (json_int_t)run->identity.seed, "path",
                                                  run->folder, "findings", run->findings));
        }
    }
    CaseResult result = check_case_result(check, index);
    const Regression *change = result.change;
    json_t *against = NULL;
    if (change) {
        size_t old_index = (size_t)(change->old.runs - check->old->runs) / check->seeds;
        against = json_pack("{s:s, s:I, s:o, s:o, s:o, s:o}", "scenario", check->old->input.path,
                            "seeds", (json_int_t)change->seeds, "regressions",
                            against_regressions(change), "missed_in_both",
                            against_missed_in_both(change), "remarks", against_remarks(change),
                            "requests", figures_json(check->old, old_index, false));
    }
    return json_pack(
        "{s:s, s:s, s:o, s:s, s:I, s:I, s:o, s:i, s:o, s:o, s:o, s:o, s:o*, s:O*, s:o}", "scenario",
        check->input.path, "answer", ANSWER_KEYS[result.answer], "longer",
        longer_json(check, index), "case", runs->identity.case_name, "seeds",
        (json_int_t)check->seeds, "held", (json_int_t)judgement_held(runs, check->seeds),
        "verified", verified, "exit_code", check_case_result(check, index).exit_code, "missed",
        missed, "kept", kept, "requests", figures_json(check, index, false), "difference",
        figures_json(check, index, true), "against", against, "caveats",
        json_object_get(check->input.cases[index]->json, "caveats"), "verified_until_ns",
        run_reach_json(partial));
}
