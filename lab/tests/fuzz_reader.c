/* libFuzzer's entry: reads any bytes as a scenario, and briefly runs those that are one. */
#include "clock/clock.h"
#include "evidence/summary.h"
#include "study/scenario_file.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void exercise(Scenario *scenario)
{
    json_decref(scenario_advise(scenario));
    RunIdentity identity = {scenario, "default", scenario->seed};
    identity_name_run(&identity);
    free(identity_header(&identity));
    scenario->limits.events = smaller(scenario->limits.events, 500);
    Tally *tally = virtual_run(&(RunSettings){scenario, scenario->seed});
    json_decref(summary_create(&identity, tally));
    tally_destroy(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Problem problem;
    json_t *document = document_parse((const char *)bytes, length, &problem);
    if (!document) {
        return 0;
    }
    json_t *names = document_case_names(document);
    const char *name = json_string_value(json_array_get(names, length % json_array_size(names)));
    Scenario *scenario = scenario_load_case(document, name, NULL, &problem);
    if (scenario) {
        exercise(scenario);
    }
    scenario_destroy(scenario);
    json_decref(names);
    json_decref(document);
    return 0;
}
