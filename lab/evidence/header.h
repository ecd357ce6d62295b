/* What identifies a run: the first line of its log. */
#pragma once

#include "scenario/model.h"

enum {
    FORMAT = 4, /* of new captures */
    /* Rises whenever any scenario's events change. */
    ENGINE = 1,
};

typedef struct {
    const Scenario *scenario;
    const char *case_name;
    int64_t seed;
    bool real_clock, shuffle_ties;

    char run[37];
} RunIdentity;

/* Fills in `run`: from the scenario and the seed, or on the real clock at random. */
void identity_name_run(RunIdentity *identity);

/* Returns the header line, without a newline, for the caller to free. */
char *identity_header(const RunIdentity *identity);

/* Likewise, a scenario as a header holds it. */
char *identity_print_scenario(json_t *scenario);
