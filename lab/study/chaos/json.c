/* What chaos found, as JSON. */
#include "study/chaos/chaos.h"

#include "study/figure.h"

#include <math.h>

static json_t *verified_seeds(const Run *run)
{
    return run->verdict == VERDICT_VALID ? json_pack("[I]", (json_int_t)run->identity.seed)
                                         : json_array();
}

static json_t *fault_json(const Chaos *chaos, const Fault *fault)
{
    const Blow *blow = fault->why_not ? NULL : fault->worst;
    return json_pack(
        "{s:s, s:s, s:o?, s:o, s:I, s:o?, s:o?, s:o, s:o?, s:s*}", "fault", fault->name, "grade",
        fault_grade_word(fault), "inject",
        blow ? fault_inject(&chaos->plan, fault, fault->rung) : NULL, "down",
        blow && blow->down ? json_incref(blow->down) : json_array(), "down_ns",
        (json_int_t)(blow ? blow->down_ns : 0), "recovery_ns",
        blow && blow->down && !blow->doubt && blow->comeback == BACK_SEEN && !blow->is_worsening
            ? json_integer(blow->recovery_ns)
            : NULL,
        "seed", blow ? json_integer(chaos->plan.calm[fault->seed_index].identity.seed) : NULL,
        "verified", verified_seeds(&fault->shown), "load_until_ns",
        blow ? json_integer(blow->shown_until_ns) : NULL, "reason",
        fault->why_not ? fault->why_not : fault->doubt);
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
