/* What chaos found, below its headline. */
#include "study/chaos/chaos.h"

#include "study/figure.h"
#include "study/judge/judgement.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3,
    FEWEST_ROWS = 6,
    MOST_ROWS_OF_A_GRADE = 5, /* besides the everyday events */
};

static Label long_duration(int64_t ns)
{
    Label label = text_duration(ns);
    if (ns >= 120 * BILLION && ns < 7200 * BILLION) {
        snprintf(label.text, sizeof label.text, "%" PRId64 " min", ns / (60 * BILLION));
    }
    return ns ? label : (Label){"0 s"};
}

static json_t *down_text(const Plan *plan, const Fault *fault)
{
    json_t *kinds = fault_harmed_kinds(plan, fault);
    size_t count = json_array_size(kinds);
    size_t all = 0;
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        all += plan->scenario->kinds[i]->objective != NULL;
    }
    char *text = memory_format("%s", count == all && all > 2 ? "all" : "");
    for (size_t i = 0; (count < all || all <= 2) && i < count && i < MOST_NAMED; i++) {
        text_append(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(kinds, i)));
    }
    if (count < all && count > MOST_NAMED) {
        text_append(&text, " and %zu more", count - MOST_NAMED);
    }
    json_t *cell = json_string(text);
    free(text);
    json_decref(kinds);
    return cell;
}

static json_t *late_recovery_text(const Plan *plan, const Fault *fault)
{
    const SeedImpact *impact = fault->grading.worst;
    Label watched = long_duration(impact->until_ns - impact->fault_end_ns);
    int64_t range_ns[2];
    if (fault_recoveries(plan, fault, range_ns)) {
        if (range_ns[1] == 0) {
            return json_string("at once");
        }
        if (range_ns[1] == ENDLESS) {
            return json_sprintf("in %s to over %s", long_duration(range_ns[0]).text,
                                long_duration(plan->patience_ns).text);
        }
        Label least = long_duration(range_ns[0]);
        Label most = long_duration(range_ns[1]);
        return strcmp(least.text, most.text) == 0
                   ? json_sprintf("in %s", most.text)
                   : json_sprintf("in %s to %s", least.text, most.text);
    }
    if (impact->is_damaged) {
        return json_string("never: a deadlock or a leak");
    }
    if (impact->doubt) {
        return json_string("not seen");
    }
    const char *words = impact->course == COURSE_LASTS    ? "not in"
                        : impact->course == COURSE_RECURS ? "down again and again for"
                        : impact->is_worsening            ? "its backlog still grows after"
                                                          : "still draining after";
    return json_sprintf("%s %s", words, watched.text);
}

/* Marks the faults that have a row on the first screen. */
static bool *choose_rows(const Chaos *chaos)
{
    bool *has_row = memory_allocate(chaos->fault_count + 1, sizeof(bool));
    size_t rows[GRADE_COUNT] = {0};
    for (size_t i = 0; i < chaos->fault_count && fault_does_harm(&chaos->faults[i]); i++) {
        const Fault *fault = &chaos->faults[i];
        bool is_grave = !fault->is_everyday && fault->grading.grade >= GRADE_SPREADS &&
                        rows[fault->grading.grade]++ < MOST_ROWS_OF_A_GRADE;
        has_row[i] = fault->is_everyday || is_grave || i < MOST_FAULTS_SHOWN;
    }
    size_t count = 0;
    for (size_t i = 0; i < chaos->fault_count; i++) {
        count += has_row[i];
    }
    for (size_t i = 0;
         count < FEWEST_ROWS && i < chaos->fault_count && fault_does_harm(&chaos->faults[i]); i++) {
        count += !has_row[i];
        has_row[i] = true;
    }
    return has_row;
}

json_t *chaos_table(const Chaos *chaos)
{
    const Plan *plan = &chaos->plan;
    json_t *rows = json_pack("[[ssssss]]", "fault", "from", "grade", "loses", "down", "comes back");
    bool *has_row = choose_rows(chaos);
    for (size_t i = 0; i < chaos->fault_count; i++) {
        const Fault *fault = &chaos->faults[i];
        if (has_row[i]) {
            json_array_append_new(
                rows,
                json_pack("[osssoo]",
                          json_sprintf("%s%s", fault->name,
                                       fault_is_of_a_lone_pod(fault) ? ", its one replica" : ""),
                          fault_severity_text(plan, fault, fault->level).text,
                          fault_grade_word(fault), chaos_share_text(fault->grading.share).text,
                          down_text(plan, fault), late_recovery_text(plan, fault)));
        }
    }
    free(has_row);
    return rows;
}

static void add_counts(json_t *lines, const Chaos *chaos, const bool *has_row)
{
    static const char *const WORDS[][2] = {{"lasts", "last"},          {"spreads", "spread"},
                                           {"lingers", "linger"},      {"contained", "contained"},
                                           {"undecided", "undecided"}, {"survived", "survived"},
                                           {"untried", "not tried"}};
    char *text = NULL;
    size_t rest = 0;
    for (size_t word = 0; word < COUNT_OF(WORDS); word++) {
        size_t count = 0;
        for (size_t i = 0; i < chaos->fault_count; i++) {
            count +=
                !has_row[i] && strcmp(fault_grade_word(&chaos->faults[i]), WORDS[word][0]) == 0;
        }
        if (count) {
            text_append(&text, "%s%zu %s", text ? ", " : "", count,
                        WORDS[word][count > 1 || word > 2]);
        }
        rest += count;
    }
    if (text && rest < chaos->fault_count) {
        json_array_append_new(lines, json_sprintf("Of %zu faults, %zu more: %s. --json lists them.",
                                                  chaos->fault_count, rest, text));
    }
    free(text);
}

static void add_open_ends(json_t *lines, const Chaos *chaos)
{
    size_t told = 0;
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if ((fault->why_not || fault->doubt) && told++ < MOST_NAMED) {
            json_array_append_new(
                lines, fault->why_not
                           ? json_sprintf("Not tried: %s, since %s.", fault->name, fault->why_not)
                           : json_sprintf("Undecided: %s may be worse, since %s%s%s.", fault->name,
                                          fault->doubt, fault->limit ? ", that on " : "",
                                          fault->limit ? fault->limit : ""));
        }
    }
    if (told > MOST_NAMED) {
        json_array_append_new(
            lines,
            json_sprintf("So for %zu more; --json gives each one's reason.", told - MOST_NAMED));
    }
}

json_t *chaos_rest_lines(const Chaos *chaos)
{
    json_t *lines = json_array();
    if (chaos->trouble) {
        return lines;
    }
    bool *has_row = choose_rows(chaos);
    add_counts(lines, chaos, has_row);
    free(has_row);
    add_open_ends(lines, chaos);
    if (chaos->left_out) {
        json_array_append_new(lines, json_sprintf("--only left out %zu fault%s.", chaos->left_out,
                                                  text_plural(chaos->left_out)));
    }
    return lines;
}

void chaos_print_answer(const Chaos *chaos, FILE *stream)
{
    terminal_put_lines(stream, "", chaos_answer_lines(chaos));
    terminal_put_table(stream, chaos_table(chaos), 6);
    terminal_put_lines(stream, "", chaos_rest_lines(chaos));
    fflush(stream);
}

json_t *chaos_fix_lines(const Chaos *chaos)
{
    json_t *lines = json_array();
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->shown_count; fault++) {
        const char *severity = json_string_value(json_object_get(fault->fix, "severity"));
        if (fault->fix) {
            json_array_append_new(
                lines,
                json_sprintf(
                    "The fix for %s%s%s, which saves %s of the loss: %s. When calm: %s.",
                    fault->name, *severity ? " at " : "", severity,
                    chaos_share_text(json_number_value(json_object_get(fault->fix, "saves"))).text,
                    json_string_value(json_object_get(fault->fix, "words")),
                    json_string_value(json_object_get(fault->fix, "when_calm"))));
        } else if (fault == chaos->faults && fault->grading.worst->is_damaged) {
            json_array_append_new(
                lines,
                json_sprintf(
                    "The fix for %s is to mend that deadlock or leak; a setting may only hide it.",
                    fault->name));
        } else if (fault->fixes_tried) {
            json_array_append_new(lines,
                                  json_sprintf("For %s, none of the %zu changes tried helps.",
                                               fault->name, fault->fixes_tried));
        }
    }
    return lines;
}

void chaos_print_fix(const Chaos *chaos, FILE *stream)
{
    fputs(chaos->shown_count ? "\n" : "", stream);
    terminal_put_lines(stream, "", chaos_fix_lines(chaos));
    fflush(stream);
}

static void print_run(const Run *run, const char *name, FILE *stream)
{
    bool is_valid = run->verdict == VERDICT_VALID;
    fprintf(stream, "\n%s: %s, seed %" PRId64 "%s, kept in", is_valid ? "Verified" : "NOT verified",
            name, run->identity.seed, run_reach_text(run).text);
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
    if (chaos->shown_count > 0) {
        const Fault *fault = chaos->faults;
        Label severity = fault_severity_text(&chaos->plan, fault, fault->level);
        char *name =
            memory_format("%s%s%s", fault->name, *severity.text ? " at " : "", severity.text);
        if (fault->shown.folder) {
            print_run(&fault->shown, name, stream);
            fputs(run_shows_fault(&fault->shown) && fault->grading.grade != GRADE_LASTS
                      ? "FAILED: the oracle found a fault there, which its grade does not show.\n"
                      : "",
                  stream);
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
    terminal_put_lines(stream, "", chaos_method_lines(chaos));
}

/* Adds "LEAD a; b; c, and so on.", unless the list is empty. */
static void add_list(json_t *lines, const char *lead, json_t *items)
{
    char *text = NULL;
    for (size_t i = 0; i < json_array_size(items) && i < MOST_NAMED; i++) {
        text_append(&text, "%s %s", i ? ";" : lead, json_string_value(json_array_get(items, i)));
    }
    if (text) {
        json_array_append_new(
            lines,
            json_sprintf("%s%s.", text, json_array_size(items) > MOST_NAMED ? "; and so on" : ""));
    }
    free(text);
}

json_t *chaos_method_lines(const Chaos *chaos)
{
    const Plan *plan = &chaos->plan;
    json_t *lines = json_array();
    json_t *assumed = json_array();
    const char *kind;
    json_t *within;
    json_object_foreach (plan->assumed, kind, within) {
        json_array_append_new(
            assumed,
            json_sprintf("%s for %s", text_duration(json_integer_value(within)).text, kind));
    }
    add_list(lines, "With no \"within\", good means a goal's time, or else ten times the calm p99:",
             assumed);
    json_decref(assumed);
    add_list(lines, "The file's passing faults were left out:", plan->dropped_words);
    if (chaos->trouble) {
        return lines;
    }
    json_t *unjudged = json_array();
    const char *path;
    json_t *unused;
    json_object_foreach (plan->goals, path, unused) {
        FigurePath parts = figure_path_read(plan->scenario, path);
        bool gave_the_time = parts.kind && strstr(path, "response_ns") &&
                             json_object_get(plan->assumed, parts.kind->name);
        if (!figure_is_share(path) && !gave_the_time) {
            json_array_append_new(unjudged, json_string(path));
        }
    }
    add_list(lines,
             "The grades go by failed and late requests. They do not hold these goals:", unjudged);
    json_decref(unjudged);
    json_array_append_new(
        lines,
        json_sprintf(
            "Each fault struck alone, at %s%s and for %s, in %s runs on %zu seed%s. The oracle verified %s.",
            long_duration(plan->start_ns).text,
            plan->awaits_scaling ? ", once the autoscaler had settled," : "",
            long_duration(plan->for_ns).text, text_count((int64_t)chaos->run_count).text,
            plan->seeds, text_plural(plan->seeds),
            chaos->shown_count && !chaos->options->no_verify ? "only the worst" : "none of them"));
    if (chaos->options->no_verify) {
        json_array_append_new(lines, json_string(NOT_JUDGED));
    }
    if (!plan->keeps_load_up) {
        json_array_append_new(
            lines,
            json_string("The load is no steady stream, so it was not kept up after the faults."));
    }
    return lines;
}
