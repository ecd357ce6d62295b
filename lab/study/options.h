/* What the user has asked for. */
#pragma once

#include "scenario/scenario.h"
#include "support/output.h"
#include "support/quantity.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define DEFAULT_TOLERANCE 0.1

typedef struct {
    char *command; /* the whole line, as a shell would take it */
    char **paths;
    size_t path_count;
    const char *case_name, *out, *csv, *scenario, *junit, *markdown, *html;
    const char *output, *series, *against, *dot;
    const char *lasting, *at, *only, *fail_on; /* --for, and the others as typed */
    const char *minimized, *maximized;
    const char *largest, *smallest; /* --max and --min, as typed */
    char **passed;                  /* "--NAME=VALUE", for the importer */
    size_t passed_count;
    json_t *settings; /* --set: name to value */
    json_t *cases;    /* every --case; `case_name` is the last */
    json_t *varied;   /* --vary, as typed */
    json_t *shown;    /* --show: summary paths */
    int64_t seed, repeat, seeds, jobs, shard, shard_count, budget;
    int64_t longer_events; /* 0 if it is not given */
    double tolerance;      /* negative if it is not given */
    bool has_seed, no_log, real_clock, shuffle_ties, json, verify, no_verify, list, all;
    bool force, ask, strict, yaml;
    bool is_lenient; /* a --case or a --set that the file lacks is passed over */
} Options;

/* Reads a value as JSON, or else as a string. */
json_t *option_value(const char *text);

/* The reverse of option_value, for the caller to free. */
char *option_text(json_t *value);

static inline const char *option_out(const Options *options)
{
    return options->out ? options->out : "evlab-out";
}

static inline double option_tolerance(const Options *options)
{
    return options->tolerance < 0 ? DEFAULT_TOLERANCE : options->tolerance;
}

/* Of two exit codes, the one that counts. */
int worse_exit(int a, int b);

/* Ends the process unless the text is UTF-8. */
json_t *option_string(const char *text);

/* Ends the process unless all that is asked for, and these scenarios, can be written without harm.
 * Returns where text for people goes. */
FILE *option_check_outputs(const Options *options, const Output *scenarios, size_t count);

/* Ends the process unless the paths that a command's JSON will name are UTF-8. */
void option_check_paths(const Options *options);
