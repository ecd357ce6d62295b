/* What a search found, in words and as JSON. */
#include "study/tune/tune.h"

#include "study/figure.h"
#include "study/judge/chance.h"
#include "study/judge/refusals.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_RUNNERS_UP = 3
};

static json_t *value_at(const Tune *tune, size_t axis, size_t at)
{
    return json_array_get(tune->axes[axis].values, at);
}

static void put_flags(const Tune *tune, const Combination *combination, FILE *stream)
{
    fputc(' ', stream);
    for (size_t i = 0; i < tune->axis_count; i++) {
        char *value = option_text(value_at(tune, i, combination->place.at[i]));
        char *flag = memory_format("%s=%s", tune->axes[i].name, value);
        fputs(" --set", stream);
        terminal_put_argument(stream, flag);
        free(flag);
        free(value);
    }
}

/* Whether each combination that could beat the winner was seen to fail. */
static bool is_best_of_all(const Tune *tune)
{
    size_t settled = 0;
    for (size_t i = 0; i < tune->tried_count; i++) {
        const Combination *combination = tune->tried[i];
        bool is_known = tune->objective_axis || combination_seeds(tune, combination) == tune->seeds;
        settled += combination->has_failed || (is_known && combination->cost >= tune->winner->cost);
    }
    return (double)settled == tune->grid_size;
}

static void print_standing(const Tune *tune, FILE *stream)
{
    Label all = text_amount(tune->grid_size);
    if (tune->objective) {
        fprintf(stream, "They have the %s ", tune->sign > 0 ? "lowest" : "highest");
        text_put_safely(tune->objective, stream);
        if (!tune->objective_axis) {
            fprintf(
                stream, ", %s,",
                figure_text(tune_figure(tune, &tune->winner->unseen), figure_show(tune->objective))
                    .text);
        }
    } else {
        fputs("They lay farthest from any that had failed,", stream);
    }
    Label tried = text_count((int64_t)tune->tried_count);
    if (tune->objective && is_best_of_all(tune)) {
        fprintf(stream, " of any that pass; the grid has %s settings.\n", all.text);
    } else if ((double)tune->tried_count == tune->grid_size) {
        fprintf(stream, " among those that were seen to pass. All %s settings were tried%s.\n",
                all.text, tune->objective ? ", but some on too few seeds to rule them out" : "");
    } else {
        fprintf(stream, " among those that were seen to pass. Of %s settings %s were tried%s.\n",
                all.text, tried.text, tune->objective ? ", so a better one may exist" : "");
    }
}

/* What the file has, where all the cases agree. */
static json_t *todays_value(const Tune *tune, const char *name)
{
    json_t *document = tune->trials.document;
    json_t *value = NULL;
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        const char *case_name = json_string_value(json_array_get(tune->trials.case_names, i));
        json_t *own = json_object_get(
            json_object_get(json_object_get(json_object_get(document, "cases"), case_name), "set"),
            name);
        if (!own) {
            own = json_object_get(json_object_get(document, "params"), name);
        }
        if (value && !json_equal(own, value)) {
            return NULL;
        }
        value = own;
    }
    return value;
}

static json_t *cell_of(json_t *value)
{
    char *text = value ? option_text(value) : NULL;
    json_t *cell = json_string(text ? text : "by case");
    free(text);
    return cell;
}

static json_t *band_text(const Tune *tune, size_t axis)
{
    const Span *band = &tune->bands[axis];
    char *low = option_text(value_at(tune, axis, band->low));
    char *high = option_text(value_at(tune, axis, band->high));
    bool is_at_an_end = band->low == 0 || band->high + 1 == tune_axis_size(tune, axis);
    const char *note =
        !band->is_low_edge || !band->is_high_edge ? "; the budget ended before its edges"
        : band->low == 0 && band->high + 1 == tune_axis_size(tune, axis) ? ", the whole range"
        : is_at_an_end ? (band->low == 0 ? "; the range begins there" : "; the range ends there")
                       : "";
    json_t *text = band->low == band->high ? json_sprintf("%s%s", low, note)
                                           : json_sprintf("%s to %s%s", low, high, note);
    free(low);
    free(high);
    return text;
}

json_t *tune_table(const Tune *tune)
{
    json_t *rows =
        json_pack("[[ssss]]", "setting", "today", "found", "also passes, with the others held");
    for (size_t i = 0; tune->winner && i < tune->axis_count; i++) {
        json_array_append_new(rows, json_pack("[sooo]", tune->axes[i].name,
                                              cell_of(todays_value(tune, tune->axes[i].name)),
                                              cell_of(value_at(tune, i, tune->winner->place.at[i])),
                                              band_text(tune, i)));
    }
    return rows;
}

static void print_runners_up(Tune *tune, FILE *stream)
{
    Combination **ranking = tune_ranking(tune);
    size_t told = 0;
    for (Combination **at = ranking; *at && !(*at)->has_failed && told < MOST_RUNNERS_UP; at++) {
        if (*at != tune->winner && combination_seeds(tune, *at) == tune->seeds) {
            fputs(
                told++
                    ? ""
                    : "\nThe next few, which passed the search's own seeds but were not proven:\n",
                stream);
            put_flags(tune, *at, stream);
            fputc('\n', stream);
        }
    }
    free(ranking);
}

static Combination *nearest_of(Tune *tune)
{
    Combination **ranking = tune_ranking(tune);
    Combination *nearest = tune->winner ? tune->winner : ranking[0];
    free(ranking);
    return nearest;
}

void tune_print_answer(Tune *tune, FILE *stream, const char *caveat, bool with_table)
{
    size_t cases = trials_case_count(&tune->trials);
    const Combination *combination = nearest_of(tune);
    char *text = NULL;
    if (tune->winner) {
        text_append(
            &text,
            "These settings pass %s, on %zu seed%s and on %zu more that the search never saw%s:",
            cases > 1 ? "every case" : "the case", tune->seeds, text_plural(tune->seeds),
            tune->seeds, caveat);
    } else if (combination->has_failed) {
        text_append(&text, "None passes, of the %s settings tried among %s%s. The nearest is:",
                    text_count((int64_t)tune->tried_count).text, text_amount(tune->grid_size).text,
                    caveat);
    } else {
        text_append(
            &text,
            "UNDECIDED: the --budget ended before any setting was proven%s. This one has passed %zu seed%s:",
            caveat, combination_seeds(tune, combination),
            text_plural(combination_seeds(tune, combination)));
    }
    terminal_put(stream, tune->winner ? STYLE_GOOD : STYLE_BAD, text);
    free(text);
    fputc('\n', stream);
    put_flags(tune, combination, stream);
    fputc('\n', stream);
    terminal_put_lines(stream, "", json_incref(tune->trials.caveats));
    if (tune->winner) {
        print_standing(tune, stream);
        candidate_print_keeping_up(&tune->trials, &tune->winner->candidate, stream);
    }
    terminal_put_lines(stream, "", refusals_text(tune->trials.added_goals));
    if (tune->winner && with_table) {
        terminal_put_table(stream, tune_table(tune), 4);
        print_runners_up(tune, stream);
    }
}

static void print_run(const Run *run, FILE *stream)
{
    fprintf(stream, "%s, seed %" PRId64 ": ", run->identity.case_name, run->identity.seed);
    text_put_safely(run_is_sound(run) ? "passes" : run_reason(run), stream);
    fputs(run_is_sound(run) && run->has_outage ? ", with an OUTAGE that its goals allow" : "",
          stream);
    if (run->folder) {
        fprintf(stream, "; %s%s, and kept in",
                run->verdict == VERDICT_VALID ? "verified" : "NOT verified",
                run_reach_text(run).text);
        terminal_put_argument(stream, run->folder);
    }
    fputc('\n', stream);
    terminal_put_lines(stream, "", run_finding_lines(run));
}

void tune_print_evidence(Tune *tune, FILE *stream)
{
    fputc('\n', stream);
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        if (tune->kept[i]) {
            print_run(tune->kept[i], stream);
        }
    }
    tune_print_method(tune, stream);
}

void tune_print_method(const Tune *tune, FILE *stream)
{
    fprintf(stream, "\nIt took %s runs, besides the longer ones.%s\n",
            text_count((int64_t)tune->trials.run_count).text,
            tune->winner ? " Of each band, only the two ends ran on all the seeds." : "");
    if (tune->winner) {
        fprintf(
            stream,
            "Though no new seed failed, up to %s of runs may (exact 95%% interval). So leave a margin.\n",
            figure_text(chance_at_most(0, tune->seeds), SHOW_SHARE).text);
    }
    fputs(tune->options->no_verify ? NOT_JUDGED "\n" : "", stream);
}

static json_t *objective_json(const Tune *tune, const Combination *combination)
{
    if (tune->objective_axis) {
        return json_incref(json_object_get(combination->candidate.settings, tune->objective));
    }
    return tune->objective
               ? json_real(tune_figure(tune, combination->is_proven ? &combination->unseen
                                                                    : &combination->candidate))
               : NULL;
}

void tune_print_json(Tune *tune, FILE *stream)
{
    const Combination *combination = nearest_of(tune);
    json_t *bands = json_object();
    for (size_t i = 0; tune->winner && i < tune->axis_count; i++) {
        json_object_set_new(bands, tune->axes[i].name,
                            json_pack("[OO]", value_at(tune, i, tune->bands[i].low),
                                      value_at(tune, i, tune->bands[i].high)));
    }
    json_t *verified = json_array();
    json_t *missed = json_array();
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        const Run *run = tune->kept[i];
        if (run && run->verdict == VERDICT_VALID) {
            json_array_append_new(
                verified, json_pack("{s:o, s:s, s:I, s:s}", "verified_until_ns",
                                    run_reach_json(run), "case", run->identity.case_name, "seed",
                                    (json_int_t)run->identity.seed, "path", run->folder));
        }
        if (run && !run_is_sound(run)) {
            json_array_append_new(
                missed, json_pack("{s:s, s:I, s:s}", "case", run->identity.case_name, "seed",
                                  (json_int_t)run->identity.seed, "reason", run_reason(run)));
        }
    }
    json_t *result =
        json_pack("{s:O, s:b, s:o?, s:o, s:I, s:o, s:o, s:I, s:b}", "settings",
                  combination->candidate.settings, "passes", tune->winner != NULL, "objective",
                  objective_json(tune, combination), "bands", bands, "runs",
                  (json_int_t)tune->trials.run_count, "verified", verified, "missed", missed,
                  "tried", (json_int_t)tune->tried_count, "best_of_all",
                  tune->winner && tune->objective && is_best_of_all(tune));
    json_object_set_new(
        result, "longer_seeds",
        json_integer((json_int_t)candidate_longer_seeds(&tune->trials, &combination->candidate)));
    json_dumpf(result, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(result);
}
