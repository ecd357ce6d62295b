/* Making a scenario fit for faults: when they strike, and how its load is kept up. */
#include "study/chaos/plan.h"

#include "clock/clock.h"
#include "evidence/summary.h"
#include "scenario/changes.h"
#include "study/figure.h"
#include "study/scenario_file.h"
#include "support/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS_OF_A_FAULT = 30,
    TIMES_THE_CALM_P99 = 10,
    BINS_OF_A_FAULT = 6,
    MOST_BINS = 100000,
    FAULTS_OF_PATIENCE = 15,
    DECISIONS_TO_SETTLE = 8,
};

static const int64_t LONGEST_FAULT_NS = 24 * BILLION * 3600;
static const int64_t LONGEST_PAUSE_NS = 3600 * BILLION;
static const double ALLOWED_WITH_NO_GOAL = 0.01;

/* Puts the value of a "$param" in its place, so that it can be changed; and returns that. */
static json_t *open_value(json_t *document, json_t *value)
{
    const char *text = json_string_value(value);
    return text && text[0] == '$' && !strchr(text, ' ')
               ? open_value(document,
                            json_object_get(json_object_get(document, "params"), text + 1))
               : json_deep_copy(value);
}

static json_t *open_member(json_t *document, json_t *object, const char *key, json_t *absent)
{
    json_t *value = open_value(document, json_object_get(object, key));
    if (!value || json_is_null(value)) {
        value = absent;
    } else {
        json_decref(absent);
    }
    json_object_set_new(object, key, value);
    return value;
}

static Scenario *load(const Plan *plan, json_t *document, const char *case_name, json_t *settings)
{
    Problem problem;
    Scenario *scenario = scenario_load_case(document, case_name, settings, &problem);
    if (!scenario) {
        fatal("%s", document_complaint(plan->options->paths[0], problem.message));
    }
    return scenario;
}

/* The document with its case and --set as its params, and no goals. */
static Scenario *take_document(Plan *plan)
{
    const Options *options = plan->options;
    Problem problem;
    json_t *document = plan->document = document_load(options->paths[0], &problem);
    if (!document) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    const char *case_name = options->case_name ? options->case_name : "default";
    Scenario *written = load(plan, document, case_name, options->settings);
    json_t *params = open_member(document, document, "params", json_object());
    json_object_update(
        params,
        json_object_get(json_object_get(json_object_get(document, "cases"), case_name), "set"));
    json_object_update(params, options->settings);
    static const char *const DROPPED[] = {"cases", "expect", "expect_real"};
    for (size_t i = 0; i < COUNT_OF(DROPPED); i++) {
        json_object_del(document, DROPPED[i]);
    }
    json_object_set_new(document, "seed", json_integer(runs_seed(options, written, 0)));
    plan->goals = goals_against_harm(written);
    plan->allowed = memory_allocate(written->kind_count, sizeof(double));
    for (size_t i = 0; i < written->kind_count; i++) {
        double share = goals_share_allowed(written, written->kinds[i]);
        plan->allowed[i] = isnan(share) ? ALLOWED_WITH_NO_GOAL : share;
    }
    return written;
}

typedef struct {
    Scenario *scenario;
    Tally *tally;
    json_t *summary;
} Survey;

static void survey_finish(Survey *survey)
{
    json_decref(survey->summary);
    tally_destroy(survey->tally);
    scenario_destroy(survey->scenario);
}

/* One run with the load as it is written. */
static Survey survey_of(Plan *plan)
{
    json_object_set(plan->document, "inject", plan->kept);
    Survey survey = {load(plan, plan->document, "default", NULL)};
    RunIdentity identity = {survey.scenario, "default", survey.scenario->seed};
    identity_name_run(&identity);
    survey.tally = virtual_run(&(RunSettings){survey.scenario, identity.seed});
    survey.summary = summary_create(&identity, survey.tally);
    return survey;
}

static Survey drop_faults(Plan *plan, const Scenario *written)
{
    json_t *entries =
        json_incref(open_member(plan->document, plan->document, "inject", json_array()));
    Survey survey = survey_of(plan);
    const Series *load = &survey.tally->backlog_over_time;
    for (size_t i = 0; i < written->injection_count; i++) {
        const Injection *injection = &written->injections[i];
        json_t *entry = open_value(plan->document, json_array_get(entries, i));
        bool stays = injection->start_ns <= load->last_ns && load->last_ns < injection->until_ns;
        if (stays) {
            json_object_del(entry, "start");
            json_object_del(entry, "until");
        } else if (!injection->changes_nothing && injection->start_ns <= load->last_ns) {
            char *words = injection_text(injection);
            json_array_append_new(plan->dropped_words,
                                  json_sprintf("%s, %s", injection->place.path, words));
            free(words);
        }
        json_array_append_new(stays ? plan->kept : plan->dropped, entry);
    }
    json_decref(entries);
    if (json_array_size(plan->kept) == 0) {
        return survey;
    }
    survey_finish(&survey);
    return survey_of(plan);
}

static int64_t round_up(int64_t ns, int64_t unit_ns)
{
    return (ns + unit_ns - 1) / unit_ns * unit_ns;
}

static int64_t to_two_digits(int64_t ns)
{
    int64_t unit_ns = 1;
    while (ns / unit_ns >= 100) {
        unit_ns *= 10;
    }
    return round_up(ns, unit_ns);
}

/* Returns the widest slot. */
static int64_t complete_objectives(Plan *plan, const Survey *survey, const Scenario *written)
{
    json_object_set(plan->document, "objectives",
                    json_object_get(survey->scenario->json, "objectives"));
    json_t *objectives = open_member(plan->document, plan->document, "objectives", json_object());
    int64_t slot_ns = 1;
    for (size_t i = 0; i < survey->scenario->kind_count; i++) {
        const Kind *kind = survey->scenario->kinds[i];
        if (!kind->objective) {
            continue;
        }
        json_t *requests =
            json_object_get(json_object_get(survey->summary, "requests"), kind->name);
        double p99_ns = figure_at(requests, "response_ns.p99");
        int64_t within_ns = kind->objective->within_ns;
        if (within_ns == ENDLESS && !isnan(p99_ns)) {
            double allowed_ns = goals_time_allowed_ns(written, written->kinds[i]);
            within_ns =
                allowed_ns > p99_ns
                    ? (int64_t)allowed_ns
                    : to_two_digits((int64_t)fmin(fmax(TIMES_THE_CALM_P99 * p99_ns, 1e6), 1e17));
            json_object_set_new(open_member(plan->document, objectives, kind->name, json_object()),
                                "within", duration_json(within_ns));
            json_object_set_new(plan->assumed, kind->name, json_integer(within_ns));
        }
        plan->margin_ns = larger(plan->margin_ns, within_ns == ENDLESS ? 0 : within_ns);
        slot_ns = larger(slot_ns, kind->objective->slot_ns);
    }
    return slot_ns;
}

static bool has_a_pace(const SourceSpec *source, const SourceTally *sent)
{
    const Value *rate = &source->rate;
    if (rate->form == VALUE_PHASES || rate->form == VALUE_RAMP) {
        const Value *last = &rate->entries[rate->entry_count - 1];
        if (last->form == VALUE_PLAIN && last->low == 0) {
            return false;
        }
    }
    return sent->offered > 1 &&
           sent->last_ns - sent->first_ns >= (source->type == SOURCE_EVERY ? BILLION : 1);
}

/* It sends into the last quarter of the load, no other takes over from it, and it is no short batch
 * beside another. */
static bool goes_on(const Tally *tally, size_t index)
{
    const SourceSpec *sources = tally->scenario->sources;
    const SourceTally *sent = &tally->sources[index];
    int64_t last_ns = tally->backlog_over_time.last_ns;
    int64_t span_ns = sent->last_ns - sent->first_ns;
    if (!has_a_pace(&sources[index], sent)) {
        return false;
    }
    bool goes = sent->last_ns + 3 * (span_ns / (sent->offered - 1)) >= last_ns - last_ns / 4;
    for (size_t i = 0; i < tally->scenario->source_count; i++) {
        const SourceTally *other = &tally->sources[i];
        if (i != index && has_a_pace(&sources[i], other)) {
            bool is_beside =
                other->first_ns < sent->first_ns && other->last_ns > sent->last_ns - span_ns / 2;
            bool is_batch = is_beside && span_ns < last_ns / 4 && sources[index].start.low > 0;
            goes &= (other->first_ns < sent->last_ns || sources[i].start.low == 0) && !is_batch;
        }
    }
    return goes;
}

/* Returns when the last of those sources began; or with none, when the first request came. */
static int64_t keep_load_up(Plan *plan, const Survey *survey)
{
    json_t *sources = open_member(plan->document, plan->document, "load", json_array());
    int64_t begun_ns = 0;
    for (size_t i = 0; i < survey->scenario->source_count; i++) {
        const SourceSpec *spec = &survey->scenario->sources[i];
        const SourceTally *sent = &survey->tally->sources[i];
        json_t *source = open_value(plan->document, json_array_get(sources, i));
        if (goes_on(survey->tally, i)) {
            json_object_set_new(plan->fed, spec->kind->name, json_null());
            plan->keeps_load_up = true;
            begun_ns = larger(begun_ns,
                              spec->start.form == VALUE_PLAIN ? spec->start.low : sent->first_ns);
            json_object_del(source, "count");
            json_object_set_new(source, "until", json_string("$chaos_load_until"));
        } else if (sent->offered == 0 && survey->scenario->until_ns != ENDLESS) {
            json_object_set_new(source, "until", duration_json(survey->scenario->until_ns));
        }
        json_array_set_new(sources, i, source);
    }
    return plan->keeps_load_up ? begun_ns : series_first_ns(&survey->tally->backlog_over_time);
}

/* When the load is about as high as it gets: the first such time from `liked_ns` on, or else the
 * first of all. */
static int64_t time_of_peak(const Tally *tally, int64_t liked_ns, int64_t for_ns)
{
    int64_t last_ns = tally->backlog_over_time.last_ns;
    int64_t bin_ns = larger(1, larger(for_ns / BINS_OF_A_FAULT, last_ns / MOST_BINS));
    int64_t count = last_ns / bin_ns + 1;
    double *sums = memory_allocate((size_t)count, sizeof *sums);
    double most = 0;
    for (size_t i = 0; i < tally->scenario->kind_count; i++) {
        const Timeline *timeline = &tally->timelines[i];
        for (size_t at = 0; at < timeline->count; at++) {
            int64_t bin = timeline->slots[at].from_ns / bin_ns;
            for (int64_t first = larger(0, bin - BINS_OF_A_FAULT + 1); first <= bin; first++) {
                most = fmax(most, sums[first] += (double)timeline->slots[at].offered);
            }
        }
    }
    /* The last spans reach past the load, and count as the last whole one. */
    int64_t first = smaller(liked_ns / bin_ns, larger(0, count - BINS_OF_A_FAULT));
    int64_t peak = first;
    bool is_high = sums[first] >= most - fmax(most / 10, 4 * sqrt(most));
    while (!is_high && sums[peak] < most - 2 * sqrt(most)) {
        peak = (peak + 1) % count;
    }
    free(sums);
    return peak == first ? liked_ns : larger(peak * bin_ns, for_ns / 3);
}

/* When the last of these steps' phases begins, of those that do before `before_ns`. */
static int64_t last_phase_in(json_t *json, int64_t before_ns)
{
    int64_t last_ns = 0;
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        for (size_t i = 0; strcmp(key, "phases") == 0 && i < json_array_size(value); i++) {
            const char *start = json_string_value(json_array_get(json_array_get(value, i), 0));
            int64_t ns = 0;
            if (start && !duration_parse(start, &ns) && ns < before_ns) {
                last_ns = larger(last_ns, ns);
            }
        }
        last_ns = larger(last_ns, last_phase_in(value, before_ns));
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        last_ns = larger(last_ns, last_phase_in(json_array_get(json, i), before_ns));
    }
    return last_ns;
}

static int64_t longest_duration_in(json_t *json)
{
    int64_t ns = 0;
    if (json_is_string(json) && (duration_parse(json_string_value(json), &ns) || ns == ENDLESS)) {
        ns = 0;
    }
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        ns = larger(ns, longest_duration_in(value));
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        ns = larger(ns, longest_duration_in(json_array_get(json, i)));
    }
    return ns;
}

static int64_t length_of_faults(const Options *options, int64_t slot_ns)
{
    int64_t ns = SLOTS_OF_A_FAULT * smaller(slot_ns, LONGEST_FAULT_NS / SLOTS_OF_A_FAULT);
    if (options->lasting &&
        (duration_parse(options->lasting, &ns) || ns == 0 || ns > LONGEST_FAULT_NS)) {
        fatal("--for: expected a duration such as 30s, of at most 24h, not \"%s\"",
              options->lasting);
    }
    if (ns / 3 < slot_ns) {
        fatal("--for: an outage takes three slots of %s to show, so give at least that long",
              text_duration(slot_ns).text);
    }
    return ns;
}

/* When the autoscalers last change a fleet under the load that is kept up, or 0. */
static int64_t scaled_by_ns(Plan *plan, const Scenario *scenario, int64_t from_ns)
{
    int64_t wait_ns = 0;
    for (size_t i = 0; i < scenario->service_count; i++) {
        json_t *service = json_object_get(json_object_get(scenario->json, "services"),
                                          scenario->services[i].name);
        Site site = {.json = json_object_get(service, "autoscale")};
        int64_t down_ns = smaller(site_amount(&site, "down_after", UNIT_DURATION, 300 * BILLION),
                                  LONGEST_PAUSE_NS);
        int64_t every_ns =
            smaller(site_amount(&site, "every", UNIT_DURATION, 15 * BILLION), LONGEST_PAUSE_NS);
        wait_ns = larger(
            wait_ns, scenario->services[i].scales ? down_ns + DECISIONS_TO_SETTLE * every_ns : 0);
    }
    if (wait_ns == 0) {
        return 0;
    }
    json_t *document = json_deep_copy(plan->document);
    json_object_set_new(json_object_get(document, "params"), "chaos_load_until",
                        duration_json(from_ns + wait_ns));
    json_object_set_new(document, "until", duration_json(from_ns + wait_ns));
    Scenario *longer = load(plan, document, "default", NULL);
    Tally *tally = virtual_run(&(RunSettings){longer, longer->seed});
    int64_t last_ns = 0;
    for (size_t i = 0; i < longer->service_count; i++) {
        last_ns =
            larger(last_ns, longer->services[i].scales ? tally->services[i].census.now.ns : 0);
    }
    tally_destroy(tally);
    scenario_destroy(longer);
    json_decref(document);
    return last_ns;
}

static void set_times(Plan *plan, const Survey *survey, const Scenario *written)
{
    int64_t slot_ns = complete_objectives(plan, survey, written);
    int64_t for_ns = plan->for_ns = length_of_faults(plan->options, slot_ns);
    int64_t begun_ns = plan->start_ns = keep_load_up(plan, survey);
    int64_t last_ns = smaller(survey->tally->backlog_over_time.last_ns, LARGEST / 64);
    if (survey->tally->status == STATUS_WATCHDOG) {
        last_ns = smaller(last_ns, begun_ns + 3 * for_ns); /* such as a source with no end */
    }
    if (plan->keeps_load_up) {
        begun_ns = larger(begun_ns,
                          last_phase_in(json_object_get(survey->scenario->json, "tasks"), last_ns));
        int64_t scaled_ns = plan->options->at
                                ? 0
                                : scaled_by_ns(plan, survey->scenario, smaller(begun_ns, last_ns));
        int64_t liked_ns = larger(scaled_ns, smaller(begun_ns, last_ns)) + for_ns / 3;
        plan->start_ns = round_up(survey->tally->status == STATUS_WATCHDOG
                                      ? liked_ns
                                      : time_of_peak(survey->tally, liked_ns, for_ns),
                                  slot_ns);
        plan->awaits_scaling = scaled_ns > 0 && plan->start_ns > scaled_ns;
    }
    const char *at = plan->options->at;
    if (at && (duration_parse(at, &plan->start_ns) || plan->start_ns > 100 * LONGEST_FAULT_NS)) {
        fatal("--at: expected a time such as 5min, not \"%s\"", at);
    }
    plan->own_until_ns = round_up(last_ns + 1, slot_ns);
    plan->calm_until_ns = larger(plan->own_until_ns, plan->start_ns + 3 * for_ns);

    plan->margin_ns = smaller(plan->margin_ns, LARGEST / 64) + for_ns;
    static const char *const PARTS[] = {"resources", "services", "tasks"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {

        int64_t pause_ns = longest_duration_in(json_object_get(survey->scenario->json, PARTS[i]));
        plan->longest_pause_ns =
            larger(plan->longest_pause_ns, smaller(pause_ns, LONGEST_PAUSE_NS));
    }
    plan->patience_ns = larger(FAULTS_OF_PATIENCE * for_ns, 2 * plan->longest_pause_ns);
}

static void add_own_params(Plan *plan)
{
    json_t *document = plan->document;
    json_object_set_new(document, "inject", json_string("$chaos_inject"));
    json_object_set_new(document, "until", json_string("$chaos_until"));
    json_object_set_new(open_member(document, document, "windows", json_object()), "fault",
                        json_pack("[oo]", duration_json(plan->start_ns),
                                  duration_json(plan->start_ns + plan->for_ns)));
    json_object_update_new(json_object_get(document, "params"),
                           plan_settings(plan, NULL, plan->own_until_ns));
}

void plan_init(Plan *plan, const Options *options)
{
    *plan = (Plan){options,
                   .kept = json_array(),
                   .dropped = json_array(),
                   .dropped_words = json_array(),
                   .fed = json_object(),
                   .assumed = json_object(),
                   .seeds = (size_t)options->seeds,
                   .trusts_hints = true};
    Scenario *written = take_document(plan);
    Survey survey = drop_faults(plan, written);
    if (survey.tally->backlog_over_time.instants == 0) {
        fatal("%s: its load sends no request, so a fault would have nothing to harm",
              options->paths[0]);
    }
    set_times(plan, &survey, written);
    scenario_destroy(written);
    survey_finish(&survey);
    add_own_params(plan);
    plan->scenario = plan_scenario(plan, NULL, plan->calm_until_ns);
}

json_t *plan_settings(const Plan *plan, json_t *inject, int64_t until_ns)
{
    json_t *injections = json_copy(plan->kept);
    if (inject) {
        json_array_insert(injections, 0, inject);
    }
    return json_pack("{s:o, s:o*, s:o}", "chaos_inject", injections, "chaos_load_until",
                     plan->keeps_load_up ? duration_json(until_ns) : NULL, "chaos_until",
                     duration_json(until_ns + plan->margin_ns));
}

Scenario *plan_scenario(const Plan *plan, json_t *inject, int64_t until_ns)
{
    json_t *tasks = open_value(plan->document, json_object_get(plan->document, "tasks"));
    json_t *idle =
        json_pack("{s:s, s:i}", "task", json_object_iter_key(json_object_iter(tasks)), "slow", 1);
    json_t *settings = plan_settings(plan,
                                     inject                        ? inject
                                     : json_array_size(plan->kept) ? idle
                                                                   : NULL,
                                     until_ns);
    Scenario *scenario = load(plan, plan->document, "default", settings);
    /* As in any longer run, the limit grows with the load. */
    int64_t times = (until_ns + plan->calm_until_ns - 1) / plan->calm_until_ns;
    scenario->limits.events = smaller(larger(1, times) * scenario->limits.events, HIGHEST_LIMIT);
    json_decref(settings);
    json_decref(idle);
    json_decref(tasks);
    return scenario;
}

void plan_finish(Plan *plan)
{
    plan_finish_calm(plan);
    scenario_destroy(plan->scenario);
    json_decref(plan->document);
    json_decref(plan->kept);
    json_decref(plan->dropped);
    json_decref(plan->dropped_words);
    json_decref(plan->goals);
    free(plan->allowed);
    json_decref(plan->fed);
    json_decref(plan->assumed);
}

bool plan_has_no_limits(const Plan *plan)
{
    const Scenario *scenario = plan->scenario;
    for (size_t i = 0; i < scenario->service_count; i++) {
        if (cores_are_limited(&scenario->services[i].cores)) {
            return false;
        }
    }
    return scenario->resource_count == 0 && !cores_are_limited(&scenario->cores);
}
