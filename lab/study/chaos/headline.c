/* The first lines of chaos: what lasts, what one pod takes down, and how much load it carries. */
#include "study/chaos/chaos.h"

#include "study/figure.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PODS_NAMED = 3
};

size_t chaos_count(const Chaos *chaos, const char *word)
{
    size_t count = 0;
    for (size_t i = 0; i < chaos->fault_count; i++) {
        count += strcmp(fault_grade_word(&chaos->faults[i]), word) == 0;
    }
    return count;
}

static Label in_words(size_t count, bool begins_sentence)
{
    static const Label NUMBERS[] = {{"no"},   {"one"}, {"two"},   {"three"}, {"four"},
                                    {"five"}, {"six"}, {"seven"}, {"eight"}, {"nine"}};
    Label label = count < COUNT_OF(NUMBERS) ? NUMBERS[count] : text_count((int64_t)count);
    label.text[0] = (char)(begins_sentence ? toupper(label.text[0]) : label.text[0]);
    return label;
}

Label chaos_share_text(double share)
{
    Label label;
    snprintf(label.text, sizeof label.text, share >= 0.095 ? "%.0f%%" : "%.2g%%",
             share < 1 ? fmin(99, 100 * share) : 100);
    return share > 0 && share < 1e-4 ? (Label){"<0.01%"} : label;
}

/* The kind that loses most, if one pod's crash costs it over half of its requests; or NULL. */
static const Kind *felled_by_a_pod(const Plan *plan, const Fault *fault)
{
    const Kind *felled = NULL;
    double most = 0;
    bool is_a_pod = fault->is_everyday && json_object_get(fault->inject, "crash") &&
                    !json_object_get(fault->inject, "zone");
    for (size_t i = 0; is_a_pod && fault_does_harm(fault) && i < plan->scenario->kind_count; i++) {
        Loss loss = fault_loss(plan, fault, fault->level, plan->scenario->kinds[i]);
        if (loss.lost > 0.6 * loss.requests && loss.lost > most) {
            most = loss.lost;
            felled = plan->scenario->kinds[i];
        }
    }
    return felled;
}

static void add_pods(char **text, const Chaos *chaos)
{
    size_t told = 0;
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        const Kind *kind = felled_by_a_pod(&chaos->plan, fault);
        if (!kind || told++ >= MOST_PODS_NAMED) {
            continue;
        }
        text_append(text, "%s of \"%s\" takes ", told == 1 ? "One pod" : "; one",
                    json_string_value(json_object_get(fault->inject, "crash")));
        Loss loss = fault_loss(&chaos->plan, fault, fault->level, kind);
        if (fault->grading.share >= 0.995) {
            text_append(text, "every request down");
        } else if (fault->grading.share > 0.5) {
            text_append(text, "%s of all requests down",
                        chaos_share_text(fault->grading.share).text);
        } else {
            text_append(text, "%s of \"%s\" down",
                        loss.lost >= 0.995 * loss.requests
                            ? "all"
                            : chaos_share_text(loss.lost / loss.requests).text,
                        kind->name);
        }
    }
    if (told > MOST_PODS_NAMED) {
        text_append(text, "; and so for %s more service%s",
                    in_words(told - MOST_PODS_NAMED, false).text,
                    text_plural(told - MOST_PODS_NAMED));
    }
    text_append(text, told ? ". " : "");
}

static void add_load(char **text, const Chaos *chaos)
{
    for (const Fault *fault = chaos->faults; fault < chaos->faults + chaos->fault_count; fault++) {
        if (strcmp(fault->name, "load") != 0 || fault->why_not ||
            (fault->doubt && !fault_does_harm(fault))) {
            continue;
        }
        size_t survived = fault_levels_survived(&chaos->plan, fault);
        double times = fault->scale->levels[survived ? survived - 1 : 0] / 1000.0;
        text_append(text, "It %s %g times today's load for %s. ",
                    survived == 0                     ? "cannot carry even"
                    : survived == fault->scale->count ? "carries at least"
                                                      : "carries",
                    times, text_duration(chaos->plan.for_ns).text);
    }
}

char *chaos_everyday_text(const Chaos *chaos)
{
    char *text = memory_format("%s", "");
    add_pods(&text, chaos);
    add_load(&text, chaos);
    return text;
}

static void add_grades(char **text, const Chaos *chaos)
{
    static const char *const PHRASES[][3] = {
        {"lasts", "would outlast itself", "would outlast themselves"},
        {"spreads", "spreads", "spread"},
        {"lingers", "lingers", "linger"},
        {"undecided", "is UNDECIDED", "are UNDECIDED"},
    };
    size_t clauses = 0;
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++) {
        clauses += chaos_count(chaos, PHRASES[i][0]) > 0;
    }
    for (size_t i = 0, told = 0; i < COUNT_OF(PHRASES); i++) {
        size_t count = chaos_count(chaos, PHRASES[i][0]);
        if (count && told++ == 0) {
            text_append(text, "%s fault%s %s", in_words(count, true).text, text_plural(count),
                        PHRASES[i][1 + (count > 1)]);
        } else if (count) {
            text_append(text, ", %s%s %s", told == clauses ? "and " : "",
                        in_words(count, false).text, PHRASES[i][1 + (count > 1)]);
        }
    }
    size_t tried = chaos->fault_count - chaos_count(chaos, "untried");
    size_t contained = chaos_count(chaos, "contained");
    if (tried == 0) {
        text_append(text, "No fault could be tried");
    } else if (clauses == 0 && contained) {
        text_append(
            text, "Of the %zu fault%s tried, %zu lost requests, and none lasts, spreads or lingers",
            tried, text_plural(tried), contained);
    } else if (clauses == 0) {
        text_append(text, "It survived the %zu fault%s tried", tried, text_plural(tried));
    }
    if (plan_has_no_limits(&chaos->plan)) {
        text_append(
            text,
            "; but NOTHING in this model can run out, so give it its pools, connections or cores");
    }
    text_append(text, "%s. ", chaos->options->no_verify ? " (not verified)" : "");
}

static json_t *stop_lines(const Plan *plan, const Run *run)
{
    char *text = memory_format("It needs %s of load, and passed limits.%s at %s. ",
                               text_duration(plan->calm_until_ns).text, run->limit,
                               text_duration(run->duration_ns).text);
    if (strcmp(run->limit, "events") == 0 && run->duration_ns > 0) {
        /* A fault may add much to the events. */
        double events =
            20 * (double)run->events * (double)plan->calm_until_ns / (double)run->duration_ns;
        double unit = pow(10, floor(log10(events)));
        text_append(&text, "Give the scenario \"limits\": {\"events\": %.0f}",
                    fmin(HIGHEST_LIMIT, ceil(events / unit) * unit));
    } else {
        text_append(&text, "Raise that limit");
    }
    json_t *lines = json_pack("[so]", "No fault was tried: a limit stopped the calm run.",
                              json_sprintf("%s, or shorten its load and --for.", text));
    free(text);
    return lines;
}

static json_t *trouble_lines(const Chaos *chaos)
{
    const Run *run = chaos->trouble;
    const Plan *plan = &chaos->plan;
    const char *what = run->has_outage      ? "has an outage"
                       : run->is_overloaded ? "is overloaded"
                                            : "has a fault of its own";
    return json_pack(
        "[oo]",
        json_sprintf("The service is in trouble with no fault at all: it %s%s.", what,
                     chaos->options->no_verify ? " (not verified)" : ""),
        json_sprintf("That was in seed %" PRId64 "%s%s. No fault was tried.", run->identity.seed,
                     plan->keeps_load_up ? ", with the load kept up for " : "",
                     plan->keeps_load_up
                         ? text_duration(run->identity.scenario->until_ns - plan->margin_ns).text
                         : ""));
}

json_t *chaos_answer_lines(const Chaos *chaos)
{
    if (chaos->trouble) {
        return caveats_add(chaos->trouble->status == STATUS_WATCHDOG
                               ? stop_lines(&chaos->plan, chaos->trouble)
                               : trouble_lines(chaos),
                           chaos->plan.scenario);
    }
    char *everyday = chaos_everyday_text(chaos);
    bool leads = chaos_count(chaos, "lasts") == 0;
    char *text = memory_format("%s", leads ? everyday : "");
    add_grades(&text, chaos);
    text_append(&text, "%s", leads ? "" : everyday);
    json_t *lines = json_pack("[s%]", text, strlen(text) - 1);
    free(text);
    free(everyday);
    return caveats_add(lines, chaos->plan.scenario);
}
