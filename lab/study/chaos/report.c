/* What chaos found, in words. */
#include "study/chaos/chaos.h"

#include "study/figure.h"
#include "study/judge/judgement.h"
#include "support/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_KINDS_NAMED = 3,
    MOST_CONTAINED_LISTED = 12,
};

static Grade grade_of(const Fault *fault)
{
    return fault->worst && !fault->why_not ? fault->worst->grade : GRADE_SURVIVED;
}

const char *fault_grade_word(const Fault *fault)
{
    if (fault->why_not) {
        return "untried";
    }
    return fault->doubt && grade_of(fault) <= GRADE_CONTAINED ? "undecided"
                                                              : GRADE_NAMES[grade_of(fault)];
}

static size_t count_of(const Chaos *chaos, const char *word)
{
    size_t count = 0;
    for (size_t i = 0; i < chaos->fault_count; i++) {
        count += strcmp(fault_grade_word(&chaos->faults[i]), word) == 0;
    }
    return count;
}

static Label long_duration(int64_t ns)
{
    Label label = text_duration(ns);
    if (ns >= 120 * BILLION && ns < 7200 * BILLION) {
        snprintf(label.text, sizeof label.text, "%" PRId64 " min", ns / (60 * BILLION));
    }
    return ns ? label : (Label){"0 s"};
}

Label fault_severity_text(const Fault *fault, size_t rung)
{
    Label label = {""};
    if (fault->ladder->key) {
        bool is_share = strcmp(fault->ladder->key, "fail") == 0;
        snprintf(label.text, sizeof label.text, "%g%s",
                 fault->ladder->rungs[rung] / (is_share ? 10.0 : 1000.0), is_share ? "%" : "x");
    }
    return label;
}

static Label in_words(size_t count, bool begins_sentence)
{
    static const Label NUMBERS[] = {{"no"},   {"one"}, {"two"},   {"three"}, {"four"},
                                    {"five"}, {"six"}, {"seven"}, {"eight"}, {"nine"}};
    Label label = count < COUNT_OF(NUMBERS) ? NUMBERS[count] : text_count((int64_t)count);
    label.text[0] = (char)(begins_sentence ? toupper(label.text[0]) : label.text[0]);
    return label;
}

static void print_headline(const Chaos *chaos, FILE *stream, bool is_verified)
{
    static const char *const PHRASES[][3] = {
        {"lasts", "would outlast itself", "would outlast themselves"},
        {"spreads", "spreads", "spread"},
        {"lingers", "lingers", "linger"},
        {"undecided", "is UNDECIDED", "are UNDECIDED"},
    };
    size_t clauses = 0;
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++) {
        clauses += count_of(chaos, PHRASES[i][0]) > 0;
    }
    char *text = NULL;
    for (size_t i = 0, told = 0; i < COUNT_OF(PHRASES); i++) {
        size_t count = count_of(chaos, PHRASES[i][0]);
        if (count && told++ == 0) {
            text_append(&text, "%s fault%s %s", in_words(count, true).text, text_plural(count),
                        PHRASES[i][1 + (count > 1)]);
        } else if (count) {
            text_append(&text, ", %s%s %s", told == clauses ? "and " : "",
                        in_words(count, false).text, PHRASES[i][1 + (count > 1)]);
        }
    }
    size_t untried = count_of(chaos, "untried");
    size_t tried = chaos->fault_count - untried;
    size_t contained = count_of(chaos, "contained");
    bool has_no_limits = plan_has_no_limits(&chaos->plan);
    if (!text && tried == 0) {
        text_append(&text, "No fault could be tried");
    } else if (!text && contained) {
        text_append(
            &text,
            "Of the %zu fault%s tried, %zu caused an outage, and none lasts, spreads or lingers",
            tried, text_plural(tried), contained);
    } else if (!text) {
        text_append(&text, "No outage came of the %zu fault%s tried", tried, text_plural(tried));
    }
    if (untried && tried) {
        text_append(&text, "; %zu could not be tried", untried);
    }
    if (has_no_limits) {
        text_append(&text, "; but NOTHING in this model can run out, so give it its pools, "
                           "connections or cores");
    }
    text_append(&text, "%s.",
                is_verified                 ? ""
                : chaos->options->no_verify ? " (not verified)"
                                            : " (not verified yet)");
    terminal_put(stream, clauses || !tried || has_no_limits ? STYLE_BAD : STYLE_GOOD, text);
    fputc('\n', stream);
    free(text);
}

static json_t *down_text(const Blow *blow)
{
    char *text = memory_format("%s", "");
    size_t count = json_array_size(blow->down);
    for (size_t i = 0; i < count && i < MOST_KINDS_NAMED; i++) {
        text_append(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(blow->down, i)));
    }
    if (count > MOST_KINDS_NAMED) {
        text_append(&text, " and %zu more", count - MOST_KINDS_NAMED);
    }
    if (blow->cost > blow->fair_cost) {
        text_append(&text, "%s%s of requests%s", count ? " (" : "",
                    figure_text(blow->cost, SHOW_SHARE).text, count ? ")" : "");
    }
    json_t *cell = json_string(text);
    free(text);
    return cell;
}

static json_t *comeback_text(const Blow *blow)
{
    Label watched = long_duration(blow->until_ns - blow->fault_end_ns);
    if (blow->doubt || !blow->down) {
        return json_string(blow->grade == GRADE_SURVIVED ? "" : "not seen");
    }
    if (blow->is_worsening && blow->comeback < BACK_NOT_SEEN) {
        return json_sprintf("its backlog still grows after %s", watched.text);
    }
    switch (blow->comeback) {
    case BACK_NEVER:
        return json_string("never: a deadlock or a leak");
    case BACK_NOT_SEEN:
        return json_sprintf("not in %s", watched.text);
    case BACK_ON_AND_OFF:
        return json_sprintf("goes down again and again for %s", watched.text);
    case BACK_DRAINING:
        return json_sprintf("still draining after %s", watched.text);
    default:
        return blow->recovery_ns ? json_sprintf("%s after", text_duration(blow->recovery_ns).text)
                                 : json_string(blow->grade == GRADE_SURVIVED ? "" : "at once");
    }
}

json_t *chaos_table(const Chaos *chaos, size_t most_contained)
{
    json_t *rows = json_pack("[[sssss]]", "fault", "from", "grade", "down", "comes back");
    size_t contained = 0;
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        bool is_contained = strcmp(fault_grade_word(fault), "contained") == 0;
        contained += is_contained;
        if (grade_of(fault) > GRADE_SURVIVED && !(is_contained && contained > most_contained)) {
            json_array_append_new(rows, json_pack("[sssoo]", fault->name,
                                                  fault_severity_text(fault, fault->rung).text,
                                                  fault_grade_word(fault), down_text(fault->worst),
                                                  comeback_text(fault->worst)));
        }
    }
    return rows;
}

static void print_table(const Chaos *chaos, FILE *stream)
{
    json_t *rows = chaos_table(chaos, MOST_CONTAINED_LISTED);
    size_t contained = count_of(chaos, "contained");
    if (json_array_size(rows) > 1) {
        fputc('\n', stream);
        terminal_whole_table(stream, rows, 5);
    }
    json_decref(rows);
    if (contained > MOST_CONTAINED_LISTED) {
        fprintf(stream, "%zu more were contained; --json lists them.\n",
                contained - MOST_CONTAINED_LISTED);
    }
}

static void print_survivors(const Chaos *chaos, FILE *stream)
{
    static const char *const WORDS_FOR[][2] = {
        {"slow", "slower"}, {"fail", "failing"}, {"load", "the load"}};
    size_t count = count_of(chaos, "survived");
    bool are_all = count == chaos->fault_count - count_of(chaos, "untried");
    if (count && !are_all) {
        fprintf(stream, "%zu more %s survived", count, count == 1 ? "was" : "were");
    }
    bool has_words = count && !are_all;
    const char *lead = are_all ? "They were tried at up to" : ", at up to";
    for (size_t word = 0; word < COUNT_OF(WORDS_FOR); word++) {
        for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count;
             fault++) {
            if (strcmp(fault_grade_word(fault), "survived") == 0 && fault->ladder->key &&
                strcmp(fault->ladder->key, WORDS_FOR[word][0]) == 0) {
                fprintf(stream, "%s %s %s", lead,
                        fault_severity_text(fault, fault->ladder->count - 1).text,
                        WORDS_FOR[word][1]);
                lead = " and";
                has_words = true;
                break;
            }
        }
    }
    fputs(has_words ? ".\n" : "", stream);
}

static void print_open_ends(const Chaos *chaos, FILE *stream)
{
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (fault->why_not) {
            fprintf(stream, "Not tried: %s, since %s.\n", fault->name, fault->why_not);
        } else if (fault->doubt) {
            fprintf(stream, "Undecided: %s may be worse, since %s", fault->name, fault->doubt);
            fprintf(stream, "%s%s.\n", fault->limit ? ", that on " : "",
                    fault->limit ? fault->limit : "");
        }
    }
    if (chaos->left_out) {
        fprintf(stream, "--only left out %zu fault%s.\n", chaos->left_out,
                text_plural(chaos->left_out));
    }
}

static void print_assumed(const Plan *plan, FILE *stream)
{
    size_t told = 0;
    const char *kind;
    json_t *within;
    json_object_foreach (plan->assumed, kind, within) {
        if (told++ < MOST_KINDS_NAMED) {
            fprintf(stream, "%s %s for %s",
                    told == 1 ? "With no \"within\", good means ten times the calm p99:" : ",",
                    text_duration(json_integer_value(within)).text, kind);
        }
    }
    fputs(told > MOST_KINDS_NAMED ? ", and so on.\n" : told ? ".\n" : "", stream);
}

static void print_stop(const Plan *plan, const Run *run, FILE *stream)
{
    terminal_put(stream, STYLE_BAD, "No fault was tried: a limit stopped the calm run.");
    fprintf(stream, "\nIt needs %s of load, and passed limits.%s at %s. ",
            text_duration(plan->calm_until_ns).text, run->limit,
            text_duration(run->duration_ns).text);
    if (strcmp(run->limit, "events") == 0 && run->duration_ns > 0) {
        /* A fault may be watched for eleven lengths, and may add to the events. */
        double span_ns =
            2 * (double)larger(plan->calm_until_ns, plan->start_ns + 11 * plan->for_ns);
        double events = (double)run->events * span_ns / (double)run->duration_ns;
        double unit = pow(10, floor(log10(events)));
        fprintf(stream, "Give the scenario \"limits\": {\"events\": %.0f}",
                ceil(events / unit) * unit);
    } else {
        fputs("Raise that limit", stream);
    }
    fputs(", or shorten its load and --for.\n", stream);
}

static void print_trouble(const Chaos *chaos, FILE *stream)
{
    const Run *run = chaos->trouble;
    if (run->status == STATUS_WATCHDOG) {
        print_stop(&chaos->plan, run, stream);
        return;
    }
    const char *what = run->has_outage      ? "has an outage"
                       : run->is_overloaded ? "is overloaded"
                                            : "has a fault of its own";
    char *text = memory_format("The service is in trouble with no fault at all: it %s%s.", what,
                               chaos->options->no_verify ? " (not verified)" : "");
    terminal_put(stream, STYLE_BAD, text);
    free(text);
    fprintf(stream, "\nThat was in seed %" PRId64, run->identity.seed);
    if (chaos->plan.keeps_load_up) {
        fprintf(stream, ", with the load kept up for %s",
                text_duration(run->identity.scenario->until_ns - chaos->plan.margin_ns).text);
    }
    fputs(". No fault was tried.\n", stream);
}

void chaos_print_answer(const Chaos *chaos, FILE *stream, bool is_final, bool with_table)
{
    if (chaos->trouble) {
        print_trouble(chaos, stream);
        return;
    }
    print_headline(chaos, stream, is_final && !chaos->options->no_verify);
    terminal_put_lines(stream, "", caveats_add(json_array(), chaos->plan.scenario));
    if (with_table) {
        print_table(chaos, stream);
    }
    print_survivors(chaos, stream);
    print_open_ends(chaos, stream);
}

static void print_run(const Run *run, const char *name, FILE *stream)
{
    bool is_valid = run->verdict == VERDICT_VALID;
    fprintf(stream, "\n%s: %s, seed %" PRId64 ", kept in", is_valid ? "Verified" : "NOT verified",
            name, run->identity.seed);
    terminal_put_argument(stream, run->folder);
    fputc('\n', stream);
    json_t *lines = is_valid ? run_finding_lines(run) : json_pack("[s]", run_reason(run));
    for (size_t i = 0; i < json_array_size(lines); i++) {
        text_put_safely(json_string_value(json_array_get(lines, i)), stream);
        fputc('\n', stream);
    }
    json_decref(lines);
}

void chaos_print_evidence(const Chaos *chaos, FILE *stream)
{
    if (chaos->trouble && chaos->trouble->folder) {
        print_run(chaos->trouble, "calm", stream);
    }
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->shown_count; fault++) {
        Label severity = fault_severity_text(fault, fault->rung);
        char *name =
            memory_format("%s%s%s", fault->name, *severity.text ? " at " : "", severity.text);
        if (fault->shown.folder) {
            print_run(&fault->shown, name, stream);
            fputs("To see it again:\n ", stream);
        } else {
            fprintf(stream, "\nTo verify and explain %s:\n ", name);
        }
        free(name);
        fputs(" evlab run", stream);
        terminal_put_argument(stream, chaos->path);
        fprintf(stream, " --case %s --seed %" PRId64 " --verify\n", fault->shown.identity.case_name,
                fault->shown.identity.seed);
    }
    fputc('\n', stream);
    chaos_print_method(chaos, stream);
}

void chaos_print_method(const Chaos *chaos, FILE *stream)
{
    const Plan *plan = &chaos->plan;
    print_assumed(plan, stream);
    if (chaos->trouble) {
        return;
    }
    fprintf(stream, "Each fault struck alone, at %s and for %s, in %s runs on %zu seed%s. ",
            long_duration(plan->start_ns).text, long_duration(plan->for_ns).text,
            text_count((int64_t)chaos->run_count).text, plan->seeds, text_plural(plan->seeds));
    fputs(chaos->shown_count && !chaos->options->no_verify
              ? "The oracle verified only those shown.\n"
              : "The oracle verified none of them.\n",
          stream);
    if (chaos->options->no_verify) {
        fputs(NOT_JUDGED "\n", stream);
    }
    if (!plan->keeps_load_up) {
        fputs("The load is no steady stream, so it was not kept up after the faults.\n", stream);
    }
}
