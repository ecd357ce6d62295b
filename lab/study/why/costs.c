/* What a change makes worse. */
#include "study/why/why.h"

#include "study/figure.h"
#include "study/judge/chance.h"

#include <math.h>
#include <stdlib.h>

static const double BEYOND_CHANCE = 0.05;
static const double SLOWER = 1.1;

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
    return text ? text : memory_format("%s", has_calm ? "no worse" : NOT_TRIED_WHEN_CALM);
}
