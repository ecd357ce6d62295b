#include "study/judge/claim.h"

#include "evidence/summary.h"
#include "scenario/scenario.h"
#include "study/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Shares are compared in billionths. A long double holds every 64-bit integer on x86 and Arm. */
static long double amount_of(json_t *value, bool is_share)
{
    int64_t ns = 0;
    if (json_is_string(value)) {
        duration_parse(json_string_value(value), &ns);
        return (long double)ns;
    }
    if (is_share) {
        return (long double)to_billionths(json_number_value(value));
    }
    return json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
}

static bool holds(json_t *figure, json_t *wanted, bool is_share)
{
    if (!json_is_number(figure) || json_is_null(wanted)) {
        return json_equal(figure ? figure : json_null(), wanted);
    }
    json_t *min = json_is_object(wanted) ? json_object_get(wanted, "min") : wanted;
    json_t *max = json_is_object(wanted) ? json_object_get(wanted, "max") : wanted;
    long double actual = amount_of(figure, is_share);
    return (!min || actual >= amount_of(min, is_share)) &&
           (!max || actual <= amount_of(max, is_share));
}

static Label bound_text(json_t *bound, const char *path)
{
    Label label = {"null"};
    if (json_is_string(bound)) {
        snprintf(label.text, sizeof label.text, "%s", json_string_value(bound));
    }
    return json_is_number(bound) ? figure_text(json_number_value(bound), figure_show(path)) : label;
}

static json_t *describe_miss(json_t *summary, const char *path, json_t *wanted)
{
    json_t *figure = summary_find(summary, path);
    Label actual = json_is_string(figure)
                       ? bound_text(figure, path)
                       : figure_text(figure_at(summary, path), figure_show(path));
    json_t *min = json_object_get(wanted, "min");
    json_t *max = json_object_get(wanted, "max");
    if (min && max) {
        return json_sprintf("%s is %s, expected %s to %s", path, actual.text,
                            bound_text(min, path).text, bound_text(max, path).text);
    }
    const char *side = min ? "at least " : "at most ";
    json_t *bound = min ? min : max;
    return json_sprintf("%s is %s, expected %s%s", path, actual.text, bound ? side : "",
                        bound_text(bound ? bound : wanted, path).text);
}

/* Whether more bad or slow requests could overturn the expectation of this figure of a kind. */
static bool pending_could_overturn(const char *figure, json_t *wanted)
{
    static const char *const BAD[] = {"error_rate", "causes",      "unanswered", "response_ns",
                                      "down_ns",    "recovery_ns", "latency_ns", "failed",
                                      "errors",     "rejected"};
    size_t length = strcspn(figure, ".");
    bool is_good = strcmp(figure, "good_share") == 0;
    bool is_bad = false;
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        is_bad |= strlen(BAD[i]) == length && strncmp(figure, BAD[i], length) == 0;
    }
    if (!is_good && !is_bad) {
        return false;
    }
    return json_is_object(wanted) ? json_object_get(wanted, is_good ? "min" : "max") != NULL
                                  : !json_is_null(wanted);
}

static json_t *describe_unfinished(json_t *summary, const char *path, json_t *tasks)
{
    double unfinished = figure_at(tasks, "unfinished");
    double submitted = figure_at(tasks, "submitted");
    bool was_cut = strcmp(json_string_value(json_object_get(summary, "status")), "horizon") == 0;
    if (!was_cut || !(2 * unfinished > submitted)) {
        return NULL;
    }
    return json_sprintf(
        "%s is undecided, as %s of %s tasks are unfinished; end the load and let the run finish",
        path, text_count((int64_t)unfinished).text, text_count((int64_t)submitted).text);
}

/* Why the requests that were seen cannot decide the expectation, or NULL. */
static json_t *describe_doubt(json_t *summary, const char *path, json_t *wanted)
{
    const char *rest = path;
    json_t *scope = summary;
    if (strncmp(rest, "windows.", 8) == 0) {
        rest += 8;
        scope = json_object_getn(json_object_get(summary, "windows"), rest, strcspn(rest, "."));
        rest += strcspn(rest, ".") + 1;
    }
    bool is_of_tasks = strncmp(rest, "tasks.", 6) == 0;
    bool is_of_all = strncmp(rest, "all_requests.", 13) == 0;
    if (!is_of_tasks && !is_of_all && strncmp(rest, "requests.", 9) != 0) {
        return NULL;
    }
    const char *kind = strchr(rest, '.') + 1;
    size_t length = strcspn(kind, ".");
    json_t *requests = is_of_all
                           ? json_object_get(scope, "all_requests")
                           : json_object_getn(json_object_get(scope, "requests"), kind, length);
    json_t *tasks = json_object_getn(json_object_get(scope, "tasks"), kind, length);
    const char *figure = is_of_all ? kind : kind + length + 1;
    if (!pending_could_overturn(figure, wanted)) {
        return NULL;
    }
    if (!requests) {
        return describe_unfinished(summary, path, tasks);
    }
    double offered = figure_at(requests, "offered");
    /* A kind that is also forked has tasks to judge, though no source submitted any. */
    if (offered == 0 && !(is_of_tasks && figure_at(tasks, "submitted") > 0)) {
        return json_sprintf("%s is undecided, as no such request was offered; give it some load",
                            path);
    }
    const char *name;
    json_t *own;
    json_object_foreach (json_object_get(scope, "requests"), name, own) {
        json_t *whole_run = json_object_get(json_object_get(summary, "requests"), name);
        bool grows = figure_at(whole_run, "pending_growth") > 0;
        double pending = figure_at(own, "pending");
        if ((is_of_all || own == requests) &&
            (grows ? 10 : 2) * pending > figure_at(own, "offered")) {
            return json_sprintf(
                "%s is undecided, as %s of %s requests%s%s%s are pending%s; end the load and let the run finish, or give a shorter \"within\"",
                path, text_count((int64_t)pending).text,
                text_count((int64_t)figure_at(own, "offered")).text, is_of_all ? " of \"" : "",
                is_of_all ? name : "", is_of_all ? "\"" : "",
                grows ? " and their number is growing" : "");
        }
    }
    json_t *service;
    json_object_foreach (json_object_get(scope, "services"), name, service) {
        if (figure_at(service, "old_replicas") > 0) {
            return json_sprintf(
                "%s is undecided, as the deploy of \"%s\" had not finished when the run ended; let the load go on longer",
                path, name);
        }
    }
    bool is_of_outages = strcmp(figure, "down_ns") == 0 || strcmp(figure, "recovery_ns") == 0;
    if (is_of_outages && figure_at(requests, "down_at_end_ns") > 0) {
        return json_sprintf(
            "%s is undecided, as the requests were failing when the load ended; let the load go on longer",
            path);
    }
    return NULL;
}

double claim_upper_bound(json_t *wanted)
{
    json_t *max = json_is_object(wanted) ? json_object_get(wanted, "max") : wanted;
    return max && !json_is_null(max) ? (double)amount_of(max, false) : NAN;
}

/* Why a bound on a recovery is neither met nor missed, or NULL. */
static json_t *describe_open_recovery(json_t *summary, const char *path, json_t *wanted)
{
    const char *figure = strrchr(path, '.');
    if (!figure || strcmp(figure, ".recovery_ns") != 0) {
        return NULL;
    }
    char *kind = memory_format("%.*s", (int)(figure - path), path);
    json_t *requests = summary_find(summary, kind);
    free(kind);
    double most_ns = claim_upper_bound(wanted);
    double seen_ns = figure_at(requests, "recovery_at_least_ns");
    if (isinf(figure_at(requests, "recovery_ns")) && seen_ns <= most_ns) {
        return json_sprintf(
            "%s is undecided, as the outage had not ended when the load did, %s into the %s allowed; let the load go on longer",
            path, figure_text(seen_ns, SHOW_DURATION).text,
            figure_text(most_ns, SHOW_DURATION).text);
    }
    double from_first_ns = figure_at(requests, "recovery_at_most_ns");
    if (holds(summary_find(summary, path), wanted, false) && from_first_ns > most_ns) {
        return json_sprintf(
            "%s is undecided, as it is %s from the end of an earlier fault; evlab check finds out which fault counts",
            path, figure_text(from_first_ns, SHOW_DURATION).text);
    }
    return NULL;
}

/* Takes over `text`. */
static void keep_first(json_t **kept, const char *path, json_t *text)
{
    if (*kept && strcmp(json_string_value(json_object_get(*kept, "path")), path) < 0) {
        json_decref(text);
        return;
    }
    json_decref(*kept);
    *kept = json_pack("{s:s, s:o}", "path", path, "text", text);
}

Claim claim_judge(json_t *expect, json_t *summary)
{
    Claim claim = {0};
    const char *path;
    json_t *wanted;
    json_object_foreach (expect, path, wanted) {
        if (json_is_array(wanted)) {
            continue;
        }
        json_t *figure = summary_find(summary, path);
        json_t *doubt = describe_open_recovery(summary, path, wanted);
        bool is_unseen = doubt != NULL;
        if (!doubt) {
            doubt = describe_doubt(summary, path, wanted);
            is_unseen = doubt && isnan(figure_at(summary, path));
        }
        if (!is_unseen && !holds(figure, wanted, figure_is_share(path))) {
            json_decref(doubt);
            keep_first(&claim.miss, path, describe_miss(summary, path, wanted));
        } else if (doubt) {
            keep_first(&claim.undecided, path, doubt);
        }
    }
    return claim;
}

/* From -1 to 1, and above 0 if `amount` is above `most`. A bound of 0 has no size to go by. */
static double excess_of(double amount, double most, const char *path)
{
    double scale = most > 0                   ? most
                   : figure_is_share(path)    ? 0.1
                   : figure_is_duration(path) ? 3e10
                                              : 30;
    if (!isfinite(amount)) {
        return 1;
    }
    if (most <= 0 && amount <= 0) {
        return -1;
    }
    double ratio = log1p(fmax(-0.999, (amount - most) / scale));
    return ratio / (2 + fabs(ratio));
}

static double distance_of(json_t *summary, const char *path, json_t *wanted)
{
    bool is_share = figure_is_share(path);
    double unit = is_share ? 1e9 : 1;
    double actual = figure_at(summary, path);
    json_t *min = json_is_object(wanted) ? json_object_get(wanted, "min") : wanted;
    json_t *max = json_is_object(wanted) ? json_object_get(wanted, "max") : wanted;
    if (isnan(actual) || json_is_null(wanted)) {
        return holds(summary_find(summary, path), wanted, is_share) ? -1 : 1;
    }
    double distance = max ? excess_of(actual, (double)amount_of(max, is_share) / unit, path) : -1;
    double least = min ? (double)amount_of(min, is_share) / unit : 0;
    if (least > 0) {
        distance = fmax(distance, is_share ? excess_of(1 - actual, 1 - least, path)
                                           : (least - actual) / (least + actual));
    }
    return distance;
}

double claim_distance(json_t *expect, json_t *summary)
{
    double misses = 0;
    double nearest = -1;
    const char *path;
    json_t *wanted;
    json_object_foreach (expect, path, wanted) {
        double distance = json_is_array(wanted) ? -1 : distance_of(summary, path, wanted);
        misses += fmax(0, distance);
        nearest = fmax(nearest, distance);
    }
    return misses > 0 ? misses : nearest;
}

void claim_finish(Claim *claim)
{
    json_decref(claim->miss);
    json_decref(claim->undecided);
    *claim = (Claim){0};
}

const char *claim_hinted_fault(const Tally *tally)
{
    const Scenario *scenario = tally->scenario;
    const char *fault = tally->status == STATUS_STUCK ? CLAIM_STUCK : NULL;
    for (const ResourceSpec *spec = scenario->resources;
         !fault && spec < scenario->resources + scenario->resource_count; spec++) {
        if (spec->type->hinted_fault) {
            fault = spec->type->hinted_fault(spec, &tally->resources[spec->index],
                                             tally->status == STATUS_QUIESCENT);
        }
    }
    return fault;
}

bool claim_declares(const Scenario *scenario, const char *fault)
{
    json_t *declared = summary_find(scenario->json, "expect.findings");
    for (size_t i = 0; i < json_array_size(declared); i++) {
        if (!fault || strcmp(json_string_value(json_array_get(declared, i)), fault) == 0) {
            return true;
        }
    }
    return false;
}

int64_t claim_leaked(const Tally *tally)
{
    int64_t leaked = 0;
    for (size_t i = 0; i < tally->scenario->resource_count; i++) {
        const ResourceSpec *spec = &tally->scenario->resources[i];
        if (spec->type->leaked) {
            leaked +=
                spec->type->leaked(spec, &tally->resources[i], tally->status == STATUS_QUIESCENT);
        }
    }
    return leaked;
}

/* In the figure's own unit, or NAN if the goal has no such bound. */
static double bound_of(const char *path, json_t *wanted, const char *side)
{
    json_t *bound = json_is_object(wanted) ? json_object_get(wanted, side) : wanted;
    bool is_an_amount =
        json_is_number(bound) || (json_is_string(bound) && figure_is_duration(path));
    return is_an_amount ? (double)amount_of(bound, false) : NAN;
}

Sides claim_sides(const char *path, json_t *wanted)
{
    double highest = figure_is_share(path) ? 1 : (double)ENDLESS;
    return (Sides){bound_of(path, wanted, "max") < highest, bound_of(path, wanted, "min") > 0};
}

double claim_excess(const char *path, json_t *wanted, double figure)
{
    return fmax(
        0, fmax(figure - bound_of(path, wanted, "max"), bound_of(path, wanted, "min") - figure));
}

static bool could_fail(const char *path, json_t *wanted)
{
    if (json_is_array(wanted)) {
        return json_array_size(wanted) > 0;
    }
    Sides sides = claim_sides(path, wanted);
    bool is_a_word = json_is_string(wanted) && !figure_is_duration(path);
    return sides.from_above || sides.from_below || is_a_word || json_is_null(wanted) ||
           strstr(path, ".recovery_ns");
}

bool claim_has_a_goal(const Scenario *scenario, const Kind *kind)
{
    const char *path;
    json_t *wanted;
    json_object_foreach (claim_goals(scenario), path, wanted) {
        FigurePath parts = figure_path_read(scenario, path);
        if (could_fail(path, wanted) && (!kind || parts.kind == kind || parts.is_of_all)) {
            return true;
        }
    }
    return false;
}

bool claim_expects_warnings(const Scenario *scenario)
{
    return json_array_size(summary_find(scenario->json, "expect.warnings")) > 0;
}
