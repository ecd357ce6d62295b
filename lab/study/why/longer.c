/* A longer queue or a larger burst can move the harm past the end of the load, and so seem a cure.
 */
#include "study/why/why.h"

#include <stdlib.h>

static double bad_share(const Arm *arm, size_t seed)
{
    double bad = 0;
    double requests = 0;
    for (size_t i = 0; i < arm->scenario->kind_count; i++) {
        bad += reading_bad(arm->readings[seed]->kinds[i]);
        requests += arm->readings[seed]->kinds[i].requests;
    }
    return bad / requests;
}

static Arm longer_arm(const Why *why, const Arm *arm)
{
    const Run *run = &arm->readings[why->worst->worst_seed]->run;
    return (Arm){arm->scenario, .most_events = 2 * TIMES_AS_LONG * run->events,
                 .longer_from_ns = why->broken.load_end_ns};
}

void why_try_for_longer(Why *why)
{
    const Harm *harm = why->worst;
    size_t seed = harm->worst_seed;
    size_t index = (size_t)(harm - why->cases);
    if (harm->trigger_count > 0 || !why_best(why)) {
        return;
    }
    Orders orders = {why->options};
    Arm file = longer_arm(why, &harm->faulty);
    Arm *arms = memory_allocate(why->ranked_count, sizeof(Arm));
    orders_add(&orders, &file, seed);
    for (size_t i = 0; i < why->ranked_count; i++) {
        if (why->ranked[i]->standing == STANDING_COUNTS) {
            arms[i] = longer_arm(why, &why->ranked[i]->faulty[index]);
            orders_add(&orders, &arms[i], seed);
        }
    }
    orders_run(&orders, "a longer load: ");
    for (size_t i = 0; i < why->ranked_count; i++) {
        Change *change = why->ranked[i];
        if (change->standing == STANDING_COUNTS) {
            double saving =
                1 - bad_share(&change->faulty[index], seed) / bad_share(&harm->faulty, seed);
            change->longer_saving = 1 - bad_share(&arms[i], seed) / bad_share(&file, seed);
            if (2 * change->longer_saving < saving) {
                change->standing = STANDING_PUTS_OFF;
            }
        }
        arm_finish(&arms[i]);
    }
    arm_finish(&file);
    free(arms);
}
