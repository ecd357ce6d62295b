/* The command line. Each subcommand says which of the options it takes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char **paths;
    size_t path_count;
    const char *case_name, *out, *csv;
    json_t *settings; /* --set: name to value */
    json_t *varied;   /* --vary, as typed */
    json_t *shown;    /* --show: summary paths */
    int64_t seed, repeat, seeds, jobs, shard, shard_count;
    bool has_seed, no_log, real_clock, shuffle_ties, json, verify, list;
} Options;

typedef struct {
    const char *name;
    const char *options; /* the long names, each followed by a space */
    size_t least_paths, most_paths;
    const char *help;
    int (*run)(const Options *options);
} Command;

extern const Command RUN_COMMAND, VALIDATE_COMMAND, REPLAY_COMMAND, SWEEP_COMMAND, INIT_COMMAND;

/* Parses the subcommand's arguments, runs it, and returns the exit code. */
int command_main(const Command *command, int argc, char **argv);

/* Reads a value as JSON, or else as a string. */
json_t *option_value(const char *text);

/* The reverse, for the caller to free. */
char *option_text(json_t *value);

/* Of two exit codes, the one that counts. */
int worse_exit(int a, int b);
