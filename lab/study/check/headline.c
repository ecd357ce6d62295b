/* The result of one case of a check, and that in a sentence. */
#include "study/check/check.h"

#include "support/fatal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_KINDS_NAMED = 4
};

const char *const ANSWER_WORDS[] = {"passed",    "no goal", "FAILED",
                                    "UNDECIDED", "UNKNOWN", "INVALID"};

static bool is_overloaded(const Run *run)
{
    return run->is_overloaded && !run->grows_only_after_faults;
}

static bool is_still_growing(const Run *run)
{
    return run->grows_only_after_faults;
}

static bool has_many_pending(const Run *run)
{
    return run->has_many_pending;
}

static bool has_too_few_good(const Run *run)
{
    return !run->has_outage && run_has_finding(run, "outage");
}

static bool has_declared_fault(const Run *run)
{
    return run_holds(run) && run_shows_fault(run) && !run_is_stuck(run);
}

static bool hints_unjudged(const Run *run)
{
    return run_is_in_doubt(run) && !run_is_stuck(run) && run_holds(run);
}

static const struct {
    RunTest *applies;
    const char *words;
    bool is_contrast;
} CAVEATS[CAVEAT_COUNT] = {
    [CAVEAT_STUCK] = {run_is_stuck, "STUCK", true},
    [CAVEAT_STALLED] = {run_is_stalled, "STALLED", true},
    [CAVEAT_OVERLOADED] = {is_overloaded, "OVERLOADED", true},
    [CAVEAT_STILL_GROWING] = {is_still_growing, "with a backlog still GROWING after its faults"},
    [CAVEAT_DECLARED_FAULT] = {has_declared_fault, "with the fault that it expects"},
    [CAVEAT_PENDING] = {has_many_pending, "with many requests PENDING"},
    [CAVEAT_TOO_FEW_GOOD] = {has_too_few_good, "with too few good requests"},
    [CAVEAT_HINT] = {hints_unjudged},
    [CAVEAT_OUTAGE] = {run_has_outage},
};

static Answer answer_of(const CaseResult *result, bool has_a_goal)
{
    switch (result->exit_code) {
    case 0:
        return has_a_goal || (result->change && !result->is_the_same_model) ? ANSWER_PASSED
                                                                            : ANSWER_NO_GOAL;
    case EXIT_UNHEALTHY:
        return ANSWER_FAILED;
    case EXIT_UNKNOWN:
        return result->telling && result->telling->status == STATUS_WATCHDOG ? ANSWER_UNKNOWN
                                                                             : ANSWER_UNDECIDED;
    default:
        return ANSWER_INVALID;
    }
}

CaseResult check_case_result(const Check *check, size_t index)
{
    Run *runs = check_case_runs(check, index);
    CaseResult result = {.exit_code = judgement_exit_code(runs, check->seeds)};
    result.telling = result.exit_code ? judgement_telling_run(runs, check->seeds) : NULL;
    if (check->changes) {
        against_conclude(check, index, &result);
    }
    result.answer = answer_of(&result, runs->has_a_goal);
    bool is_clean = result.answer == ANSWER_PASSED && !check->options->no_verify;
    for (Caveat caveat = 0; caveat < CAVEAT_COUNT; caveat++) {
        if (caveat != CAVEAT_HINT || check->options->no_verify) {
            result.caveats[caveat] = runs_find(runs, check->seeds, CAVEATS[caveat].applies);
        }
        is_clean &= !result.caveats[caveat];
    }
    if (check->changes) {
        is_clean &= result.change && regression_shift(result.change) == SHIFT_NONE &&
                    !result.missed_in_both && !result.is_the_same_model && !result.has_other_faults;
    }
    result.tone = result.exit_code ? TONE_BAD : is_clean ? TONE_GOOD : TONE_DOUBTFUL;
    return result;
}

/* What a longer load made of the kind, in the seeds that were given one. */
static void add_late_recoveries(char **text, const Check *check, size_t index, const Kind *kind)
{
    static const char *const WORDS[][2] = {
        [COURSE_COMES_BACK] = {"comes back ", " after its last fault"},
        [COURSE_DRAINS] = {"is still draining ", " after its last fault"},
        [COURSE_DOWN_ANYWAY] = {"stays down, but it is unwell with no fault too"},
        [COURSE_RECURS] = {"goes down again and again"},
        [COURSE_LASTS] = {"LASTS, and is still down ", " after its last fault"},
    };
    const Run *runs = check_case_runs(check, index);
    const char *lead = "; under a longer load it ";
    for (Course course = COURSE_LASTS; course > COURSE_UNKNOWN; course--) {
        size_t count = 0;
        const Run *last = NULL;
        int64_t least_ns = ENDLESS;
        int64_t most_ns = 0;
        for (const Run *run = runs; run < runs + check->seeds; run++) {
            if (run->late_recoveries && run->late_recoveries[kind->index].course == course) {
                count++;
                last = run;
                least_ns = smaller(least_ns, run->late_recoveries[kind->index].ns);
                most_ns = larger(most_ns, run->late_recoveries[kind->index].ns);
            }
        }
        if (!last) {
            continue;
        }
        text_append(text, "%s%s", lead, WORDS[course][0]);
        if (WORDS[course][1]) {
            bool varies = least_ns < most_ns;
            text_append(text, "%s%s%s%s", text_duration(least_ns).text, varies ? " to " : "",
                        varies ? text_duration(most_ns).text : "", WORDS[course][1]);
        }
        if (count == 1) {
            text_append(text, " (in seed %" PRId64 ")", last->identity.seed);
        } else {
            text_append(text, " (in %zu seeds)", count);
        }
        lead = ", or it ";
    }
}

static void add_outages(char **text, const Check *check, size_t index)
{
    const Scenario *scenario = check->input.cases[index];
    size_t kinds = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        const Kind *kind = scenario->kinds[i];
        Spread down = check_spread(check, index, kind->name, "down_ns", false);
        if (!(down.most > 0) || ++kinds > MOST_KINDS_NAMED) {
            continue;
        }
        bool is_usual = down.median > 0;
        text_append(text, "%s\"%s\" was down for %s%s",
                    kinds > 1 ? "; " : ", with an outage: ", kind->name, is_usual ? "" : "up to ",
                    figure_text(is_usual ? down.median : down.most, SHOW_DURATION).text);
        Spread recovery = check_spread(check, index, kind->name, "recovery_ns", false);
        if (!is_usual) {
            text_append(text, " in some seeds");
        } else if (isinf(recovery.most)) {
            text_append(text, ", and %sstill was when the load ended",
                        isinf(recovery.median) ? "" : "in some seeds ");
        }
        add_late_recoveries(text, check, index, kind);
    }
    if (kinds > MOST_KINDS_NAMED) {
        text_append(text, "; and so were %zu more", kinds - MOST_KINDS_NAMED);
    }
}

static void add_change(char **text, const CaseResult *result)
{
    Shift shift = regression_shift(result->change);
    size_t both = result->missed_in_both;
    if (result->answer == ANSWER_FAILED) {
        text_append(text, ", worse than before");
    } else if (result->exit_code == 0 && shift == SHIFT_COST) {
        text_append(text, ", as a fix for \"%s\", at a COST", result->change->fixed->name);
    } else if (result->exit_code == 0 && result->is_the_same_model) {
        text_append(text, ", with the SAME model as before, so no change was judged");
    } else if (result->exit_code == 0 && both == 0) {
        text_append(text, ", %s worse than before", shift == SHIFT_UNCLEAR ? "not clearly" : "no");
    }
    if (result->has_other_faults) {
        text_append(text, ", under OTHER faults than before, so this is not like for like");
    }
    if (both) {
        text_append(text, ", %s both files MISS %zu expectation%s",
                    result->exit_code || shift == SHIFT_COST ? "and" : "but", both,
                    text_plural(both));
    }
}

char *check_case_headline(const Check *check, size_t index)
{
    CaseResult result = check_case_result(check, index);
    char *text = memory_format("%s%s", ANSWER_WORDS[result.answer],
                               check->options->no_verify ? " (not verified)" : "");
    if (result.change) {
        add_change(&text, &result);
    } else if (check->changes) {
        text_append(&text, ", with nothing old to compare");
    }
    for (Caveat caveat = 0; caveat < CAVEAT_COUNT; caveat++) {
        if (result.caveats[caveat] && CAVEATS[caveat].words) {
            const char *conjunction = result.answer == ANSWER_PASSED ? "but " : "and ";
            text_append(&text, ", %s%s", CAVEATS[caveat].is_contrast ? conjunction : "",
                        CAVEATS[caveat].words);
        }
    }
    if (result.caveats[CAVEAT_HINT]) {
        text_append(&text, ", and it HINTS AT A FAULT: %s",
                    result.caveats[CAVEAT_HINT]->hinted_fault);
    }
    add_outages(&text, check, index);
    return text;
}

json_t *check_case_reason(const Check *check, size_t index)
{
    CaseResult result = check_case_result(check, index);
    json_t *lines = json_array();
    if (result.telling) {
        json_array_append_new(lines,
                              json_sprintf("in seed %" PRId64 ", %s", result.telling->identity.seed,
                                           run_reason(result.telling)));
    }
    if (result.unjudged) {
        Spread good = check_spread(check, index, result.unjudged->name, "good_share", false);
        json_array_append_new(
            lines,
            json_sprintf(
                "up to %s of \"%s\" are bad, and it has neither a goal nor an old run to be compared with; give it a goal",
                figure_text(1 - good.least, SHOW_SHARE).text, result.unjudged->name));
    }
    json_t *(*const PARTS[])(const Regression *) = {against_regressions, against_missed_in_both,
                                                    against_remarks};
    for (size_t i = 0; result.change && i < COUNT_OF(PARTS); i++) {
        json_t *part = PARTS[i](result.change);
        json_array_extend(lines, part);
        json_decref(part);
    }
    return lines;
}

json_t *check_caveats(const Check *check)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < check->input.case_count; i++) {
        caveats_add(lines, check->input.cases[i]);
    }
    return lines;
}
