/* What `why` found, in words and as JSON. */
#include "study/why/why.h"

#include "study/figure.h"
#include "study/judge/chance.h"
#include "study/judge/judgement.h"
#include "support/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3,
    MOST_SETTINGS_SHOWN = 4,
    MOST_OF_CAPACITY_SHOWN = 2,
};

static const double BEYOND_CHANCE = 0.05;
static const double SLOWER = 1.1;

static Label requests_text(double count)
{
    return count > 0 && count < 1 ? (Label){"under 1"} : text_count((int64_t)round(count));
}

static void add_line(json_t *lines, char *text)
{
    text[0] = (char)toupper(text[0]);
    json_array_append_new(lines, json_string(text));
    free(text);
}

static double mean_lost_in(const Why *why, const Harm *harm, const Arm *arm, const Kind *kind)
{
    double sum = 0;
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        sum += harm_lost(harm, arm, seed, kind);
    }
    return sum / (double)(why->proof_until - why->proof_from);
}

static double mean_lost(const Why *why, const Harm *harm, const Kind *kind)
{
    return mean_lost_in(why, harm, &harm->faulty, kind);
}

static double mean_down_ns(const Why *why, const Harm *harm, const Kind *kind)
{
    double sum = 0;
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        sum += harm->faulty.readings[seed]->kinds[kind->index].down_ns;
    }
    return sum / (double)(why->proof_until - why->proof_from);
}

static void add_losses(char **text, const Why *why, const Harm *harm)
{
    const Scenario *scenario = harm->scenario;
    const Kind *worst = NULL;
    size_t kinds = 0;
    for (size_t i = 0; i < scenario->kind_count; i++) {
        double lost = mean_lost(why, harm, scenario->kinds[i]);
        kinds += lost > 0;
        worst = lost > (worst ? mean_lost(why, harm, worst) : 0) ? scenario->kinds[i] : worst;
    }
    if (!worst) {
        return;
    }
    double down_ns = mean_down_ns(why, harm, worst);
    double lost = mean_lost(why, harm, worst);
    text_append(text, "\"%s\" ", worst->name);
    if (down_ns >= (double)worst->objective->slot_ns) {
        text_append(text, "was down for %s, and ",
                    text_duration((int64_t)round(down_ns / (double)worst->objective->slot_ns) *
                                  worst->objective->slot_ns)
                        .text);
    }
    text_append(text, "lost %s request%s", requests_text(lost).text, lost < 1.5 ? "" : "s");
    if (kinds > 1) {
        text_append(text, "; %zu other kind%s lost %s", kinds - 1, text_plural(kinds - 1),
                    requests_text(mean_lost(why, harm, NULL) - lost).text);
    }
    text_append(text, ".");
}

static const char *trigger_path(const Harm *harm, const Suspect *suspect)
{
    return suspect->is_source ? harm->scenario->sources[suspect->index].path
                              : harm->scenario->injections[suspect->index].place.path;
}

static void add_trigger(char **text, const Harm *harm, const Suspect *suspect, bool names_places)
{
    text_append(text, "%s%s",
                names_places         ? trigger_path(harm, suspect)
                : suspect->is_source ? "a source"
                                     : "",
                names_places || suspect->is_source ? ", " : "");
    if (suspect->is_source) {
        json_t *sent = json_array_get(
            json_object_get(harm->faulty.readings[harm->worst_seed]->run.summary, "sources"),
            suspect->index);
        text_append(text, "which sends %s \"%s\"%s", requests_text(figure_at(sent, "offered")).text,
                    harm->scenario->sources[suspect->index].kind->name,
                    figure_at(sent, "span_ns") == 0 && figure_at(sent, "offered") > 1 ? " at once"
                                                                                      : "");
    } else {
        char *words = injection_text(&harm->scenario->injections[suspect->index]);
        text_append(text, "%s", words);
        free(words);
    }
}

static void add_triggers(char **text, const Harm *harm, bool names_places)
{
    if (harm->trigger_count == 0) {
        text_append(text, " That needs no %s: it comes of the service and its own load.",
                    harm->suspect_count ? "injection and no side source" : "injected fault");
        return;
    }
    size_t told = 0;
    size_t enough = 0;
    size_t needed = 0;
    for (const Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count;
         each++) {
        enough += each->is_trigger && 2 * each->lost_alone >= harm->lost_with_all;
        needed += each->is_trigger && 2 * each->lost_without <= harm->lost_with_all;
    }
    text_append(text, "%s",
                !names_places                   ? " The cause was "
                : needed == harm->trigger_count ? " That needs "
                                                : " That comes of ");
    for (const Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count;
         each++) {
        if (each->is_trigger && told++ < MOST_NAMED) {
            text_append(text, "%s", told == 1 ? "" : "; and ");
            add_trigger(text, harm, each, names_places);
        }
    }
    if (told > MOST_NAMED) {
        text_append(text, "; and %zu more", told - MOST_NAMED);
    }
    text_append(text, "%s.",
                told > 1 && enough == told ? ". Each alone would lose at least half as many" : "");
}

static const Comeback *worst_comeback(const Why *why)
{
    const Comeback *worst = NULL;
    for (size_t i = 0; why->broken.comebacks && i < why->worst->scenario->kind_count; i++) {
        const Comeback *one = &why->broken.comebacks[i];
        worst = !worst || one->course > worst->course ? one : worst;
    }
    return worst;
}

static void add_comeback(char **text, const Why *why)
{
    const Comeback *comeback = worst_comeback(why);
    if (comeback && comeback->course == COURSE_LASTS) {
        text_append(text, " Under a longer load it is still down %s after its last fault.",
                    text_duration(comeback->ns).text);
    } else if (comeback && comeback->course == COURSE_COMES_BACK) {
        text_append(text, " Under a longer load it comes back %s after its last fault.",
                    text_duration(comeback->ns).text);
    } else if (comeback) {
        text_append(text, " It was still down when the load ended.");
    }
}

void why_add_faults(json_t *lines, const Why *why)
{
    for (size_t i = 0; i < json_array_size(why->broken.findings); i++) {
        json_t *finding = json_array_get(why->broken.findings, i);
        if (strcmp(json_string_value(json_object_get(finding, "severity")), "fault") == 0 &&
            json_array_size(lines) < MOST_NAMED) {
            add_line(lines, memory_format(
                                "Mend this bug first, since a change below may only hide it: %s.",
                                json_string_value(json_object_get(finding, "message"))));
        }
    }
    if (run_is_in_doubt(&why->broken)) {
        add_line(
            lines,
            memory_format(
                "Its figures hint at a bug, which a change below may only hide: %s. Without --no-verify the oracle names it.",
                why->broken.hinted_fault));
    }
}

/* The kind that lost most among those that the change all but saves, or NULL. */
static const Kind *wholly_saved(const Why *why, const Change *change)
{
    const Harm *harm = why->worst;
    const Kind *saved = NULL;
    double most = 1;
    for (size_t i = 0; i < harm->scenario->kind_count; i++) {
        const Kind *kind = harm->scenario->kinds[i];
        double lost = mean_lost(why, harm, kind);
        if (lost > most &&
            100 * mean_lost_in(why, harm, &change->faulty[harm - why->cases], kind) < lost) {
            most = lost;
            saved = kind;
        }
    }
    return saved;
}

char *why_saving_text(const Why *why, const Change *change)
{
    double share = 1 - change->lost / why->lost;
    if (share == 1) {
        return memory_format("%s would have saved them all", change_text(change, "gist"));
    }
    char *text = memory_format("%s would have saved %.0f%% of them", change_text(change, "gist"),
                               fmin(99, round(100 * share)));
    const Kind *saved = share < 0.99 ? wholly_saved(why, change) : NULL;
    if (saved) {
        text_append(&text, ", and over 99%% of those of \"%s\"", saved->name);
    }
    return text;
}

void why_add_what_is_left(json_t *lines, const Why *why)
{
    const Change *best = why_best(why);
    const Change *capacity = why_best_of(why, CHANGE_CAPACITY);
    if (best && capacity && 10 * best->lost > why->lost && 2 * capacity->lost < best->lost) {
        char *saving = why_saving_text(why, capacity);
        add_line(lines, memory_format("That still loses %s. Instead, %s.",
                                      requests_text(best->lost).text, saving));
        free(saving);
    }
}

static void add_remedy(json_t *lines, const Why *why)
{
    const Change *best = why_best(why);
    const Change *setting = why_best_of(why, CHANGE_SETTING);
    char *saving = best ? why_saving_text(why, best) : NULL;
    if (!best) {
        add_line(
            lines,
            memory_format(
                "None of the %zu changes tried saved even a tenth of them without doing other harm.",
                why->tried));
    } else if (2 * best->lost > why->lost) {
        add_line(lines, memory_format("None of the %zu changes tried halved that. At best, %s.",
                                      why->tried, saving));
    } else if (best != setting && !why->options->only) {
        add_line(lines, memory_format("No setting that was tried halved that, but %s.", saving));
    } else {
        add_line(lines, memory_format("%s.", saving));
    }
    free(saving);
    why_add_what_is_left(lines, why);
}

static char *no_loss_text(const Why *why)
{
    if (why->is_stopped) {
        return memory_format(
            "UNDECIDED: limits.%s stopped a run of case %s; raise it, or shorten the load.",
            why->worst->faulty.readings[why->worst->worst_seed]->run.limit, why->worst->name);
    }
    if (why->worst->is_harmed) {
        return memory_format(
            "UNDECIDED: seed %" PRId64
            " lost requests, but none of %zu further seeds did; give more --seeds.",
            why->broken.identity.seed, why->proof_until - why->proof_from);
    }
    if (!run_may_be_sound(&why->broken) && !run_shows_fault(&why->broken)) {
        return memory_format(
            "UNDECIDED: no request was late or failed, yet %s. Changes are judged by requests, so give \"within\" the time that you mean.",
            run_reason(&why->broken));
    }
    return memory_format("No request was lost in %zu seed%s, so no change was tried.", why->seeds,
                         text_plural(why->seeds));
}

char *why_harm_text(const Why *why, const Harm *harm, bool names_places)
{
    char *text = why->case_count > 1 ? memory_format("In %s, ", harm->name) : NULL;
    add_losses(&text, why, harm);
    add_triggers(&text, harm, names_places);
    if (harm == why->worst) {
        add_comeback(&text, why);
    }
    return text;
}

json_t *why_answer_lines(const Why *why)
{
    json_t *lines = json_array();
    why_add_faults(lines, why);
    size_t told = 0;
    for (size_t i = 0; why->lost > 0 && i <= why->case_count; i++) {
        const Harm *harm = i == 0 ? why->worst : &why->cases[i - 1];
        if ((i > 0 && harm == why->worst) || mean_lost(why, harm, NULL) == 0 ||
            told++ >= MOST_NAMED) {
            continue;
        }
        add_line(lines, why_harm_text(why, harm, true));
    }
    if (told > 1) {
        add_line(lines, memory_format("All %zu cases that have harm lost %s together.", told,
                                      requests_text(why->lost).text));
    }
    if (why->lost > 0) {
        add_remedy(lines, why);
    } else {
        add_line(lines, no_loss_text(why));
    }
    for (size_t i = 0; i < why->case_count; i++) {
        caveats_add(lines, why->cases[i].scenario);
    }
    return lines;
}

typedef enum {
    RISE_OF_BAD,
    RISE_OF_UNDONE,
    RISE_OF_TIME
} Rise;

/* From one arm to another. */
static Differences rises_of(const Why *why, const Arm *before, const Arm *after, size_t kind,
                            Rise rise)
{
    Differences rises = {0};
    for (size_t seed = why->proof_from; seed < why->proof_until; seed++) {
        KindReading was = before->readings[seed]->kinds[kind];
        KindReading is = after->readings[seed]->kinds[kind];
        differences_add(&rises, rise == RISE_OF_TIME     ? log(is.p99_ns / was.p99_ns)
                                : rise == RISE_OF_UNDONE ? is.undone_share - was.undone_share
                                                         : reading_bad(is) / is.requests -
                                                               reading_bad(was) / was.requests);
    }
    return rises;
}

static char *rise_text(Rise rise, const char *kind, double size)
{
    if (rise == RISE_OF_TIME) {
        return memory_format("p99 of \"%s\" is %.2g times as long", kind, exp(size));
    }
    return memory_format("%s more of \"%s\" %s", figure_text(size, SHOW_SHARE).text, kind,
                         rise == RISE_OF_BAD ? "are bad" : "are left undone");
}

/* The largest rise of the gravest sort that is beyond chance, in words; or NULL. */
static char *worst_rise_text(const Why *why, const Change *change, bool is_calm)
{
    char *text = NULL;
    for (Rise rise = 0; !text && rise <= (is_calm ? RISE_OF_TIME : RISE_OF_UNDONE); rise++) {
        double most = rise == RISE_OF_TIME ? log(SLOWER) : 0;
        for (size_t i = 0; i < why->case_count; i++) {
            const Harm *harm = &why->cases[i];
            bool has_a_twin = harm->trigger_count > 0;
            for (size_t kind = 0;
                 kind < harm->scenario->kind_count && (has_a_twin || is_calm == !harm->is_harmed);
                 kind++) {
                Differences rises =
                    is_calm && has_a_twin
                        ? rises_of(why, &harm->calm, &change->calm[i], kind, rise)
                        : rises_of(why, &harm->faulty, &change->faulty[i], kind, rise);
                if (rises.mean > most && differences_chance(rises) < BEYOND_CHANCE) {
                    most = rises.mean;
                    free(text);
                    text = rise_text(rise, harm->scenario->kinds[kind]->name, most);
                }
            }
        }
    }
    return text;
}

char *why_cost_text(const Why *why, const Change *change)
{
    return worst_rise_text(why, change, false);
}

char *why_calm_text(const Why *why, const Change *change)
{
    bool has_calm = false;
    for (size_t i = 0; i < why->case_count; i++) {
        has_calm |= why->cases[i].trigger_count > 0 || !why->cases[i].is_harmed;
    }
    char *text = worst_rise_text(why, change, true);
    return text ? text : memory_format("%s", has_calm ? "no worse" : "-");
}

static json_t *where_text(const Change *change)
{
    char *text =
        memory_format("%s", *change_text(change, "place") ? change_text(change, "place") : "cores");
    const char *name;
    json_t *unused;
    json_object_foreach (change->params, name, unused) {
        if (json_object_size(change->params) <= MOST_NAMED) {
            text_append(&text, ", $%s", name);
        }
    }
    json_t *cell = json_string(text);
    free(text);
    return cell;
}

/* A change in several places has a row for each. Returns the first row's words. */
static json_t *split_words(const char *words, json_t *later_rows)
{
    const char *end = strstr(words, "; and ");
    if (!end) {
        return json_string(words);
    }
    json_t *next = split_words(end + strlen("; "), later_rows);
    json_array_insert_new(later_rows, 0, json_pack("[sosss]", "", next, "", "", ""));
    return json_stringn(words, (size_t)(end - words));
}

json_t *why_table(const Why *why)
{
    json_t *rows = json_pack("[[sssss]]", "", "change", "where", "lost", "when calm");
    size_t shown[2] = {0};
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        ChangeSort sort = change_sort(change);
        if (change->standing != STANDING_COUNTS ||
            shown[sort]++ >=
                (sort == CHANGE_SETTING ? MOST_SETTINGS_SHOWN : MOST_OF_CAPACITY_SHOWN)) {
            continue;
        }
        char *calm = why_calm_text(why, change);
        char *cost = why_cost_text(why, change);
        json_t *later_rows = json_array();
        json_array_append_new(
            rows, json_pack("[sooso]",
                            shown[sort] > 1          ? ""
                            : sort == CHANGE_SETTING ? "settings"
                                                     : "capacity",
                            split_words(change_text(change, "words"), later_rows),
                            where_text(change), requests_text(change->lost).text,
                            json_sprintf("%s%s%s", calm,
                                         !cost                       ? ""
                                         : why->worst->trigger_count ? "; but under the fault "
                                                                     : "; but ",
                                         cost ? cost : "")));
        json_array_extend(rows, later_rows);
        json_decref(later_rows);
        free(calm);
        free(cost);
    }
    return rows;
}

json_t *why_note_lines(const Why *why)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        if (change->standing == STANDING_HURTS_CALM && json_array_size(lines) < MOST_NAMED) {
            add_line(lines,
                     memory_format(
                         "Not counted: %s. It would lose %s, but miss the goal on %s when calm.",
                         change_text(change, "words"), requests_text(change->lost).text,
                         change->missed_goal));
        }
    }
    char *text = NULL;
    size_t told = 0;
    const char *kind;
    json_t *objective;
    json_object_foreach (why->worst->assumed, kind, objective) {
        if (told++ < MOST_NAMED) {
            text_append(&text, "%s %s for \"%s\"",
                        told == 1 ? "With no \"within\", late was taken to mean over" : ",",
                        json_string_value(json_object_get(objective, "within")), kind);
        }
    }
    if (text) {
        text_append(&text, told > MOST_NAMED ? ", and so on." : ".");
        add_line(lines, text);
    }
    if (why->tried) {
        add_line(
            lines,
            memory_format(
                "It tried %zu changes%s. What is lost is a mean over %zu seeds that the search never saw.",
                why->tried, why->left_out ? ", those nearest to the harm" : "",
                why->proof_until - why->proof_from));
    }
    return lines;
}

void why_print(const Why *why, FILE *stream)
{
    terminal_put_lines(stream, "", why_answer_lines(why));
    json_t *rows = why_table(why);
    if (json_array_size(rows) > 1) {
        fputc('\n', stream);
        terminal_whole_table(stream, rows, 5);
    }
    json_decref(rows);
    fputc('\n', stream);
    terminal_put_lines(stream, "", why_note_lines(why));
    fflush(stream);
}

void why_print_evidence(const Why *why, FILE *stream)
{
    const Run *runs[] = {&why->broken, &why->mended};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        if (runs[i]->folder) {
            fprintf(stream,
                    "%s: ", runs[i]->verdict == VERDICT_VALID ? "Verified" : "NOT verified");
            text_put_safely(i ? change_text(why_best(why), "words") : "the file as it is", stream);
            fprintf(stream, "; seed %" PRId64 "%s, kept in", runs[i]->identity.seed,
                    run_reach_text(runs[i]).text);
            terminal_put_argument(stream, runs[i]->folder);
            fputc('\n', stream);
        }
    }
    if (!why->mended.folder && !why->broken.folder) {
        fputs(NOT_JUDGED "\n", stream);
    }
}

static json_t *lost_json(double lost)
{
    return json_real(round(lost * 100) / 100);
}

void why_print_json(const Why *why, FILE *stream)
{
    const Harm *harm = why->worst;
    json_t *triggers = json_array();
    for (size_t i = 0; i < harm->suspect_count; i++) {
        if (harm->suspects[i].is_trigger) {
            json_array_append_new(triggers, json_string(trigger_path(harm, &harm->suspects[i])));
        }
    }
    json_t *changes = json_array();
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        if (change->standing == STANDING_COUNTS) {
            json_array_append_new(
                changes, json_pack("{s:s, s:o, s:o, s:s}", "sort",
                                   change_sort(change) == CHANGE_SETTING ? "setting" : "capacity",
                                   "edits", why_edits(why, change), "lost", lost_json(change->lost),
                                   "words", change_text(change, "words")));
        }
    }
    json_t *verified = json_array();
    if (why->mended.verdict == VERDICT_VALID) {
        json_array_append_new(verified, json_pack("{s:o, s:s, s:I, s:s}", "verified_until_ns",
                                                  run_reach_json(&why->mended), "case", harm->name,
                                                  "seed", (json_int_t)why->mended.identity.seed,
                                                  "path", why->mended.folder));
    }
    const Comeback *comeback = worst_comeback(why);
    Course course = comeback          ? comeback->course
                    : why->is_stopped ? COURSE_UNKNOWN
                                      : COURSE_COMES_BACK;
    const char *kind;
    json_t *requests;
    json_object_foreach (json_object_get(why->broken.summary, "requests"), kind, requests) {
        course = !comeback && isinf(figure_at(requests, "recovery_ns")) ? COURSE_UNKNOWN : course;
    }
    char *faults = run_faults(&why->broken);
    json_t *result = json_pack("{s:o, s:s, s:o, s:o, s:s, s:I, s:o, s:o, s:O, s:O*}", "lost",
                               why->is_stopped ? json_null() : lost_json(why->lost), "case",
                               harm->name, "triggers", triggers, "comes_back",
                               course == COURSE_UNKNOWN || course == COURSE_DRAINS
                                   ? json_null()
                                   : json_boolean(course == COURSE_COMES_BACK),
                               "faults", faults, "tried", (json_int_t)why->tried, "changes",
                               changes, "verified", verified, "assumed", harm->assumed, "caveats",
                               json_object_get(harm->scenario->json, "caveats"));
    free(faults);
    json_object_set_new(result, "verified_until_ns", run_reach_json(&why->mended));
    json_dumpf(result, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(result);
}
