/* A longer queue or a larger burst can move the harm past the end of the load, and so seem a cure.
 */
#include "study/why/why.h"

#include <math.h>

static const double SHARE_TO_KEEP = 0.75;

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

static void order_longer(const Why *why, Orders *orders, Arm *longer, const Arm *arm)
{
    size_t seed = why->worst->worst_seed;
    longer->scenario = arm->scenario;
    longer->most_events = arm->readings[seed]->run.events * 2 * TIMES_AS_LONG;
    longer->longer_from_ns = why->broken.load_end_ns;
    orders_add(orders, longer, seed);
}

bool why_strike_off_delays(Why *why, Change *const *changes, size_t count)
{
    Harm *harm = why->worst;
    size_t seed = harm->worst_seed;
    size_t index = (size_t)(harm - why->cases);
    if (harm->trigger_count > 0 || count == 0) {
        return false;
    }
    Orders orders = {why->options};
    order_longer(why, &orders, &harm->longer, &harm->faulty);
    for (size_t i = 0; i < count; i++) {
        order_longer(why, &orders, &changes[i]->longer, &changes[i]->faulty[index]);
    }
    orders_run(&orders, "a longer load: ");
    bool has_struck = false;
    for (Change *const *change = changes; change < changes + count; change++) {
        double saving =
            1 - bad_share(&(*change)->faulty[index], seed) / bad_share(&harm->faulty, seed);
        (*change)->longer_saving =
            1 - bad_share(&(*change)->longer, seed) / bad_share(&harm->longer, seed);
        if ((*change)->longer_saving < SHARE_TO_KEEP * saving) {
            (*change)->standing = STANDING_PUTS_OFF;
            (*change)->searched = INFINITY;
            has_struck = true;
        }
    }
    return has_struck;
}
