/* The table of changes, its notes and the evidence, as the terminal has them. */
#include "study/why/why.h"

#include "study/judge/judgement.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3,
    MOST_SETTINGS_SHOWN = 4,
    MOST_OF_CAPACITY_SHOWN = 2,
};

static json_t *where_text(const Change *change)
{
    char *text = memory_format("%s", change_text(change, "place"));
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
static json_t *split_words(const Change *change, json_t *later_rows)
{
    json_t *parts = json_object_get(change->offer, "parts");
    for (size_t i = 1; i < json_array_size(parts); i++) {
        json_t *words = json_sprintf("and %s", json_string_value(json_array_get(parts, i)));
        json_array_append_new(later_rows, json_pack("[sosss]", "", words, "", "", ""));
    }
    return json_incref(parts ? json_array_get(parts, 0) : json_object_get(change->offer, "words"));
}

bool why_shows(const Why *why, const Change *change)
{
    ChangeSort sort = change_sort(change);
    size_t before = 0;
    for (Change *const *other = why->ranked; *other != change; other++) {
        before += (*other)->standing == STANDING_COUNTS && change_sort(*other) == sort;
    }
    return change->standing == STANDING_COUNTS &&
           before < (sort == CHANGE_SETTING ? MOST_SETTINGS_SHOWN : MOST_OF_CAPACITY_SHOWN);
}

json_t *why_table(const Why *why)
{
    json_t *rows = json_pack("[[sssss]]", "", "change", "where", "lost", "when calm");
    size_t shown[2] = {0};
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        ChangeSort sort = change_sort(change);
        if (!why_shows(why, change)) {
            continue;
        }
        shown[sort]++;
        char *calm = why_calm_text(why, change);
        char *cost = why_cost_text(why, change);
        json_t *later_rows = json_array();
        json_array_append_new(
            rows, json_pack("[sooso]",
                            shown[sort] > 1          ? ""
                            : sort == CHANGE_SETTING ? "settings"
                                                     : "capacity",
                            split_words(change, later_rows), where_text(change),
                            why_count_text(change->lost).text,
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

static bool adds_a_second_replica(const Change *change)
{
    json_t *edits = json_object_get(change->offer, "edits");
    bool adds = false;
    for (size_t i = 0; i < json_array_size(edits); i++) {
        json_t *edit = json_array_get(edits, i);
        json_t *path = json_object_get(edit, "path");
        const char *key = json_string_value(json_array_get(path, json_array_size(path) - 1));
        adds |= key && strcmp(key, "replicas") == 0 &&
                json_integer_value(json_object_get(edit, "from")) <= 1;
    }
    return adds;
}

/* Among the ideas that put the harm off in every size; or NULL. */
static const Change *best_delay(const Why *why)
{
    const Change *best = NULL;
    for (size_t i = 0; i < why->change_count; i++) {
        const Change *change = why->changes[i];
        bool is_lost = change->standing == STANDING_PUTS_OFF;
        for (size_t j = 0; j < why->ranked_count; j++) {
            is_lost &= !changes_are_one_idea(change, why->ranked[j]);
        }
        if (is_lost && (!best || change->longer_saving > best->longer_saving)) {
            best = change;
        }
    }
    return best;
}

json_t *why_note_lines(const Why *why)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < why->ranked_count; i++) {
        const Change *change = why->ranked[i];
        if (change->standing == STANDING_HURTS_CALM && json_array_size(lines) < MOST_NAMED) {
            why_add_sentence(
                lines, memory_format(
                           "Not counted: %s. It would lose %s, but miss the goal on %s when calm.",
                           change_text(change, "words"), why_count_text(change->lost).text,
                           change->missed_goal));
        }
    }
    const Change *delay = best_delay(why);
    if (delay) {
        why_add_sentence(
            lines,
            memory_format(
                "Not counted: %s. It puts the harm off, and saves only %.0f%% under a load ten times as long.",
                change_text(delay, "words"), fmax(0, 100 * delay->longer_saving)));
    }
    if (why_best(why) && adds_a_second_replica(why_best(why))) {
        lines_add(
            lines,
            memory_format(
                "A second replica helps only if any replica can serve any request. A database or a cache needs replication for that."));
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
        why_add_sentence(lines, text);
    }
    if (why->tried) {
        why_add_sentence(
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
    terminal_put_table(stream, why_table(why), 5);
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
