/* What could be changed about retries and their budgets, and where a retry could be added. */
#include "policies/retry/changes.h"

static void offer_backoff(Offers *offers, const Site *site)
{
    const char *key = site_get(site, "backoff.base") ? "backoff.base" : "backoff";
    int64_t ns = site_says(site, "backoff", "none") ? 0 : site_amount(site, key, UNIT_DURATION, 0);
    offer_sizes(offers, site, CHANGE_SETTING, "a longer pause between attempts", key, UNIT_DURATION,
                ns, LONGER);
    offer_sizes(offers, site, CHANGE_SETTING, "a shorter pause between attempts", key,
                UNIT_DURATION, ns, SHORTER);
    if (site_get(site, "backoff.base")) {
        offer_value(offers, site, CHANGE_SETTING, "jitter in the pause between attempts",
                    "backoff.jitter", json_string("full"));
        return;
    }
    static const double SHARES[] = {0.03, 0.1, 0.3, 1};
    const double *end = SHARES + COUNT_OF(SHARES);
    for (const double *factor = ns > 0 ? end - 1 : SHARES; ns >= 0 && factor < end; factor++) {
        json_t *base =
            amount_json(UNIT_DURATION, *factor * (double)(ns > 0 ? ns : offers->patience_ns));
        offer_value(offers, site, CHANGE_SETTING, "a growing pause with jitter between attempts",
                    "backoff", json_pack("{s:o, s:s}", "base", base, "jitter", "full"));
    }
}

static void offer_budget(Offers *offers, const Site *site)
{
    json_t *added = json_pack("{s:[]}", "edits");
    json_t *budget =
        json_pack("{s:s, s:i, s:f}", "type", "budget", "tokens", 10, "per_request", 0.1);
    json_t *change =
        offer_value(offers, site, CHANGE_SETTING, "a budget of one more attempt for ten requests",
                    "budget", change_add_resource(offers, added, site, "budget", budget));
    json_array_extend(json_object_get(change, "edits"), json_object_get(added, "edits"));
    json_decref(added);
}

void retry_offer_changes(Offers *offers, const Site *site)
{
    if (site_is(site, "retry")) {
        int64_t attempts = site_amount(site, "attempts", UNIT_COUNT, 3);
        offer_sizes(offers, site, CHANGE_SETTING, "fewer attempts", "attempts", UNIT_COUNT,
                    smaller(attempts, 10), FACTORS(0.7, 0.1));
        offer_sizes(offers, site, CHANGE_SETTING, "more attempts", "attempts", UNIT_COUNT, attempts,
                    FACTORS(1.3, 2, 4));
        offer_backoff(offers, site);
    }
    if ((site_is(site, "retry") || site_is(site, "hedge")) && !site_get(site, "budget")) {
        offer_budget(offers, site);
    }
    if (site_is(site, "budget")) {
        offer_sizes(offers, site, CHANGE_SETTING, "a smaller retry budget", "per_second",
                    UNIT_NUMBER, site_amount(site, "per_second", UNIT_NUMBER, 0), SHORTER);
        offer_sizes(offers, site, CHANGE_SETTING, "fewer retries for each request", "per_request",
                    UNIT_NUMBER, site_amount(site, "per_request", UNIT_NUMBER, 0), SHORTER);
    }
    bool may_retry = site_is(site, "call") && !site_is_inside(site, "retry");
    for (int attempts = 2; may_retry && attempts <= 3; attempts++) {
        json_t *name = json_sprintf("%.45s-retry", json_string_value(site_get(site, "call")));
        offer_guard(offers, site, "trying a failed call again",
                    json_pack("{s:o, s:i}", "retry", name, "attempts", attempts),
                    json_sprintf("a retry of %d attempts", attempts));
    }
}
