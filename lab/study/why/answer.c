/* The sentences that tell what was lost, to what, and which change saves it. */
#include "study/why/why.h"

#include "study/figure.h"
#include "support/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3
};

Label why_count_text(double count)
{
    return count > 0 && count < 1 ? (Label){"under 1"} : text_count((int64_t)round(count));
}

void why_add_sentence(json_t *lines, char *text)
{
    text[0] = (char)toupper(text[0]);
    lines_add(lines, text);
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
    text_append(text, "lost %s request%s", why_count_text(lost).text, lost < 1.5 ? "" : "s");
    if (kinds > 1) {
        text_append(text, "; %zu other kind%s lost %s", kinds - 1, text_plural(kinds - 1),
                    why_count_text(mean_lost(why, harm, NULL) - lost).text);
    }
    text_append(text, ".");
}

const char *suspect_path(const Harm *harm, const Suspect *suspect)
{
    return suspect->is_source ? harm->scenario->sources[suspect->index].path
                              : harm->scenario->injections[suspect->index].place.path;
}

static void add_trigger(char **text, const Harm *harm, const Suspect *suspect, bool names_places)
{
    text_append(text, "%s%s",
                names_places         ? suspect_path(harm, suspect)
                : suspect->is_source ? "a source"
                                     : "",
                names_places || suspect->is_source ? ", " : "");
    if (suspect->is_source) {
        json_t *sent = json_array_get(
            json_object_get(harm->faulty.readings[harm->worst_seed]->run.summary, "sources"),
            suspect->index);
        text_append(
            text, "which sends %s \"%s\"%s", why_count_text(figure_at(sent, "offered")).text,
            harm->scenario->sources[suspect->index].kind->name,
            figure_at(sent, "span_ns") == 0 && figure_at(sent, "offered") > 1 ? " at once" : "");
    } else {
        char *words = injection_text(&harm->scenario->injections[suspect->index]);
        text_append(text, "%s", words);
        free(words);
    }
}

/* Alone it loses nothing, while another trigger does. */
static bool only_adds(const Harm *harm, const Suspect *suspect)
{
    bool has_another = false;
    for (const Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count;
         each++) {
        has_another |= each->is_trigger && 10 * each->lost_alone > harm->lost_with_all;
    }
    return suspect->is_trigger && has_another && suspect->lost_alone < 1;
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
    const Suspect *adding = NULL;
    for (const Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count;
         each++) {
        if (!adding && only_adds(harm, each)) {
            adding = each;
        }
        enough += each->is_trigger && 2 * each->lost_alone >= harm->lost_with_all;
        needed += each->is_trigger && 2 * each->lost_without <= harm->lost_with_all;
    }
    text_append(text, "%s",
                !names_places                              ? " The cause was "
                : needed == harm->trigger_count && !adding ? " That needs "
                                                           : " That comes of ");
    for (const Suspect *each = harm->suspects; each < harm->suspects + harm->suspect_count;
         each++) {
        if (each->is_trigger && each != adding && told++ < MOST_NAMED) {
            text_append(text, "%s", told == 1 ? "" : "; and ");
            add_trigger(text, harm, each, names_places);
        }
    }
    if (told > MOST_NAMED) {
        text_append(text, "; and %zu more", told - MOST_NAMED);
    }
    text_append(text, "%s.",
                told > 1 && enough == told ? ". Each alone would lose at least half as many" : "");
    if (adding) {
        text_append(text, " It was made worse by ");
        add_trigger(text, harm, adding, names_places);
        text_append(text, ", which alone loses nothing.");
    }
}

const LateRecovery *why_worst_late_recovery(const Why *why)
{
    const LateRecovery *worst = NULL;
    for (size_t i = 0; why->broken.late_recoveries && i < why->worst->scenario->kind_count; i++) {
        const LateRecovery *one = &why->broken.late_recoveries[i];
        if (!worst || one->course > worst->course) {
            worst = one;
        }
    }
    return worst;
}

static void add_late_recovery(char **text, const Why *why)
{
    const LateRecovery *late_recovery = why_worst_late_recovery(why);
    if (late_recovery && late_recovery->course == COURSE_LASTS) {
        text_append(text, " Under a longer load it is still down %s after its last fault.",
                    text_duration(late_recovery->ns).text);
    } else if (late_recovery && late_recovery->course == COURSE_COMES_BACK) {
        text_append(text, " Under a longer load it comes back %s after its last fault.",
                    text_duration(late_recovery->ns).text);
    } else if (late_recovery) {
        text_append(text, " It was still down when the load ended.");
    }
}

void why_add_faults(json_t *lines, const Why *why)
{
    for (size_t i = 0; i < json_array_size(why->broken.findings); i++) {
        json_t *finding = json_array_get(why->broken.findings, i);
        if (strcmp(json_string_value(json_object_get(finding, "severity")), "fault") == 0 &&
            json_array_size(lines) < MOST_NAMED) {
            why_add_sentence(
                lines,
                memory_format("Mend this bug first, since a change below may only hide it: %s.",
                              json_string_value(json_object_get(finding, "message"))));
        }
    }
    if (run_is_in_doubt(&why->broken)) {
        why_add_sentence(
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
        why_add_sentence(lines, memory_format("That still loses %s. Instead, %s.",
                                              why_count_text(best->lost).text, saving));
        free(saving);
    }
}

static void add_remedy(json_t *lines, const Why *why)
{
    const Change *best = why_best(why);
    const Change *setting = why_best_of(why, CHANGE_SETTING);
    char *saving = best ? why_saving_text(why, best) : NULL;
    if (!best) {
        why_add_sentence(
            lines,
            memory_format(
                "None of the %zu changes tried saved even a tenth of them for good, and without doing other harm.",
                why->tried));
    } else if (2 * best->lost > why->lost) {
        why_add_sentence(lines,
                         memory_format("None of the %zu changes tried halved that. At best, %s.",
                                       why->tried, saving));
    } else if (best != setting && !why->options->only) {
        why_add_sentence(lines,
                         memory_format("No setting that was tried halved that, but %s.", saving));
    } else {
        why_add_sentence(lines, memory_format("%s.", saving));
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
        add_late_recovery(&text, why);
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
        why_add_sentence(lines, why_harm_text(why, harm, true));
    }
    if (told > 1) {
        why_add_sentence(lines, memory_format("All %zu cases that have harm lost %s together.",
                                              told, why_count_text(why->lost).text));
    }
    if (why->lost > 0) {
        add_remedy(lines, why);
    } else {
        why_add_sentence(lines, no_loss_text(why));
    }
    for (size_t i = 0; i < why->case_count; i++) {
        caveats_add(lines, why->cases[i].scenario);
    }
    return lines;
}
