/* What chaos found, as JSON. */
#include "study/chaos/chaos.h"

#include "study/figure.h"

#include <math.h>

static json_t *verified_seeds(const Run *run)
{
    return run->verdict == VERDICT_VALID ? json_pack("[I]", (json_int_t)run->identity.seed)
                                         : json_array();
}

json_t *fault_harmed_kinds(const Plan *plan, const Fault *fault)
{
    json_t *kinds = json_array();
    for (size_t i = 0; !fault->why_not && i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        if (loss_is_harm(plan, fault_loss(plan, fault, fault->level, kind), kind)) {
            json_array_append_new(kinds, json_string(kind->name));
        }
    }
    return kinds;
}

static json_t *time_json(int64_t ns)
{
    return ns == ENDLESS ? json_null() : json_integer(ns);
}

static json_t *fault_json(const Chaos *chaos, const Fault *fault)
{
    const Plan *plan = &chaos->plan;
    const SeedImpact *impact = fault->why_not ? NULL : fault->grading.worst;
    int64_t range_ns[2];
    bool is_back = impact && fault_recoveries(plan, fault, range_ns);
    bool was_seen = is_back && !impact->doubt && impact->course <= COURSE_COMES_BACK;
    return json_pack(
        "{s:s, s:s, s:o?, s:o, s:I, s:o?, s:o?, s:I, s:f, s:b, s:O?, s:o?, s:o, s:o, s:o?, s:s*, s:O*}",
        "fault", fault->name, "grade", fault_grade_word(fault), "inject",
        impact ? fault_inject(plan, fault, fault->level) : NULL, "down",
        fault_harmed_kinds(plan, fault), "down_ns", (json_int_t)(impact ? impact->down_ns : 0),
        "recovery_ns", was_seen ? json_integer(impact->recovery_ns) : NULL, "recovery_range_ns",
        is_back ? json_pack("[oo]", time_json(range_ns[0]), time_json(range_ns[1])) : NULL, "lost",
        (json_int_t)round(fault->grading.lost), "lost_share",
        round(1e6 * fault->grading.share) / 1e6, "everyday", fault->is_everyday, "fix", fault->fix,
        "seed", impact ? json_integer(plan->calm[fault->grading.worst_seed].identity.seed) : NULL,
        "verified", verified_seeds(&fault->shown), "verified_until_ns",
        run_reach_json(&fault->shown), "load_until_ns",
        impact ? json_integer(impact->until_ns) : NULL, "reason",
        fault->why_not ? fault->why_not : fault->doubt, "caveats",
        json_object_get(plan->scenario->json, "caveats"));
}

static json_t *trouble_json(const Run *run)
{
    json_t *down = json_array();
    const char *kind;
    json_t *requests;
    double down_ns = 0;
    json_object_foreach (json_object_get(run->summary, "requests"), kind, requests) {
        if (figure_at(requests, "down_ns") > 0) {
            json_array_append_new(down, json_string(kind));
            down_ns = fmax(down_ns, figure_at(requests, "down_ns"));
        }
    }
    return json_pack("{s:s, s:s, s:n, s:o, s:I, s:n, s:I, s:o}", "fault", "calm", "grade",
                     run->status == STATUS_WATCHDOG ? "undecided" : "trouble", "inject", "down",
                     down, "down_ns", (json_int_t)down_ns, "recovery_ns", "seed",
                     (json_int_t)run->identity.seed, "verified", verified_seeds(run));
}

void chaos_print_json(const Chaos *chaos, FILE *stream)
{
    for (size_t i = 0; i < (chaos->trouble ? 1 : chaos->fault_count); i++) {
        json_t *line =
            chaos->trouble ? trouble_json(chaos->trouble) : fault_json(chaos, &chaos->faults[i]);
        json_dumpf(line, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
        fputc('\n', stream);
        json_decref(line);
    }
}
