/* The answer for one case of a check, in a sentence. */
#include "study/check/check.h"

#include "support/fatal.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_KINDS_NAMED = 4
};

const char *check_case_word(const Check *check, size_t index)
{
    Run *runs = check_case_runs(check, index);
    switch (check_case_exit_code(check, index)) {
    case 0:
        return "passed";
    case EXIT_UNHEALTHY:
        return "FAILED";
    case EXIT_UNKNOWN:
        return judgement_telling_run(runs, check->seeds)->status == STATUS_WATCHDOG ? "UNKNOWN"
                                                                                    : "UNDECIDED";
    default:
        return "INVALID";
    }
}

static void add_outage(char **text, const Check *check, size_t index, const char *kind, Spread down)
{
    bool is_usual = down.median > 0;
    text_append(text, "\"%s\" was down for %s%s", kind, is_usual ? "" : "up to ",
                figure_text(is_usual ? down.median : down.most, SHOW_DURATION).text);
    if (!is_usual) {
        text_append(text, " in some seeds");
    } else if (isinf(check_spread(check, index, kind, "recovery_ns", false).median)) {
        text_append(text, ", until the load ended");
    }
}

static void add_outages(char **text, const Check *check, size_t index)
{
    size_t kinds = 0;
    const char *kind;
    json_t *unused;
    json_object_foreach (check->requests[index * check->seeds], kind, unused) {
        Spread down = check_spread(check, index, kind, "down_ns", false);
        if (down.most > 0 && ++kinds <= MOST_KINDS_NAMED) {
            text_append(text, "%s", kinds > 1 ? "; " : ", with an outage: ");
            add_outage(text, check, index, kind, down);
        }
    }
    if (kinds > MOST_KINDS_NAMED) {
        text_append(text, "; and so were %zu more", kinds - MOST_KINDS_NAMED);
    }
}

static bool is_overloaded(const Run *run)
{
    return run->is_overloaded;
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

static void add_change(char **text, const Change *change, bool is_the_same_model)
{
    size_t both = json_array_size(change->missed_in_both);
    if (change->exit_code == EXIT_UNHEALTHY) {
        text_append(text, ", worse than before");
    } else if (change->exit_code == 0 && change->has_a_cost) {
        text_append(text, ", but at a COST to what was down already");
    } else if (change->exit_code == 0 && is_the_same_model) {
        text_append(text, ", with the SAME model as before, so no change was judged");
    } else if (change->exit_code == 0 && both == 0) {
        text_append(text, ", %s worse than before",
                    json_array_size(change->remarks) ? "not clearly" : "no");
    }
    if (both) {
        text_append(text, ", %s both files MISS %zu expectation%s",
                    change->exit_code || change->has_a_cost ? "and" : "but", both,
                    text_plural(both));
    }
}

static bool hints_unjudged(const Run *run)
{
    return run_is_in_doubt(run) && !run_is_stuck(run) && run_holds(run);
}

char *check_case_headline(const Check *check, size_t index)
{
    static const struct {
        RunTest *applies;
        const char *words;
        bool is_contrast;
    } CAVEATS[] = {
        {run_is_stuck, "STUCK", true},
        {run_is_stalled, "STALLED", true},
        {is_overloaded, "OVERLOADED", true},
        {has_declared_fault, "with the fault that it expects"},
        {has_many_pending, "with many requests PENDING"},
        {has_too_few_good, "with too few good requests"},
    };
    Run *runs = check_case_runs(check, index);
    bool passed = check_case_exit_code(check, index) == 0;
    char *text = memory_format("%s", check_case_word(check, index));
    const Change *change = against_change(check, index);
    if (check->options->no_verify) {
        text_append(&text, " (not verified)");
    }
    if (change) {
        add_change(&text, change, against_is_the_same_model(check, index));
    } else if (check->changes) {
        text_append(&text, ", with nothing old to compare");
    }
    if (passed && !change && !claim_expects_anything(runs->identity.scenario)) {
        text_append(&text, ", expecting nothing");
    }
    for (size_t i = 0; i < COUNT_OF(CAVEATS); i++) {
        if (runs_count(runs, check->seeds, CAVEATS[i].applies)) {
            const char *conjunction = passed ? "but " : "and ";
            text_append(&text, ", %s%s", CAVEATS[i].is_contrast ? conjunction : "",
                        CAVEATS[i].words);
        }
    }
    if (check->options->no_verify && runs_count(runs, check->seeds, hints_unjudged)) {
        text_append(&text, ", and it HINTS AT A FAULT: %s",
                    runs_find(runs, check->seeds, hints_unjudged)->hinted_fault);
    }
    add_outages(&text, check, index);
    return text;
}

json_t *check_case_reason(const Check *check, size_t index)
{
    const Change *change = against_change(check, index);
    json_t *lines = json_array();
    if (change) {
        json_array_extend(lines, change->regressions);
        json_array_extend(lines, change->missed_in_both);
        json_array_extend(lines, change->remarks);
    } else if (check_case_exit_code(check, index) != 0) {
        const Run *run = judgement_telling_run(check_case_runs(check, index), check->seeds);
        json_array_append_new(
            lines, json_sprintf("in seed %" PRId64 ", %s", run->identity.seed, run_reason(run)));
    }
    return lines;
}
