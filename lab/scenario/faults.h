/* What can go wrong in a model, and which requests depend on the part that it strikes. */
#pragma once

#include "scenario/model.h"

/* Returns a new list of {"name", "inject", "everyday"}, and for one that does not apply {"name",
 * "why_not"}. In an `inject`, a null stands for the severity; "until" is null if the fault lasts.
 */
json_t *faults_of(const Scenario *scenario);

/* Takes over the name and the entry. */
void faults_offer(json_t *faults, json_t *name, json_t *inject);

/* Likewise, for what happens to any service sooner or later. */
void faults_offer_everyday(json_t *faults, json_t *name, json_t *inject);

/* Whether requests of that kind can come to the part that the injection strikes. If it strikes a
 * kind or a service, each service in which they meet it is marked in `met_in`, which may be NULL.
 */
bool fault_is_met(const Scenario *scenario, const Injection *injection, const Kind *request,
                  bool *met_in);
