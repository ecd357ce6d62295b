/* The command line. Each subcommand says which of the options it takes. */
#pragma once

#include "study/options.h"

typedef struct {
    const char *name;
    const char *options; /* the long names, each followed by a space */
    size_t least_paths, most_paths;
    int64_t seeds; /* the default of --seeds */
    const char *help;
    int (*run)(const Options *options);
} Command;

extern const Command RUN_COMMAND, VALIDATE_COMMAND, REPLAY_COMMAND, SWEEP_COMMAND, INIT_COMMAND,
    CHECK_COMMAND, FIND_COMMAND, IMPORT_COMMAND, CHAOS_COMMAND, TUNE_COMMAND, WHY_COMMAND,
    COMPARE_COMMAND, FIT_COMMAND, MAP_COMMAND;

/* Parses the subcommand's arguments, runs it, and returns the exit code. */
int command_main(const Command *command, int argc, char **argv);
