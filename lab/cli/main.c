#include "cli/command.h"
#include "evidence/header.h"
#include "study/companion.h"
#include "support/fatal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char HELP[] =
    "evlab: see what pools, timeouts, retries and bulkheads do under load, with evidence.\n"
    "\n"
    "usage: evlab COMMAND [OPTION]...\n"
    "\n"
    "  init      print a starter scenario\n"
    "  import    write a scenario from traces, settings, manifests and an access log\n"
    "  fit       move its params until it matches a load test or an incident\n"
    "  compare   say where it parts from what really happened\n"
    "  validate  check scenarios, and warn about harmful settings\n"
    "  run       run scenarios and write their captures\n"
    "  check     compare the cases over many seeds, and gate on expect\n"
    "  map       say what fills first, and draw what calls what\n"
    "  chaos     try every fault, and say which would take the service down\n"
    "  why       find the change that would have prevented an outage\n"
    "  tune      search many settings at once for those that pass every case\n"
    "  find      find the largest or smallest setting that meets expect\n"
    "  sweep     run a grid of settings over many seeds, and find the boundaries\n"
    "  replay    run captures again and compare\n"
    "  verify    have the oracle check captures, and say what went wrong\n"
    "  report    write a page of captures\n"
    "  explain   tell the story of a run, a task or a moment\n"
    "  trace     write a capture for a trace viewer\n"
    "\n"
    "evlab COMMAND --help lists a command's options. The last four run evlab-oracle.\n"
    "\n"
    "example:\n"
    "  evlab init > service.json\n"
    "  evlab check service.json\n";

static int dispatch(int argc, char **argv)
{
    static const Command *const COMMANDS[] = {
        &RUN_COMMAND,   &VALIDATE_COMMAND, &REPLAY_COMMAND, &SWEEP_COMMAND, &INIT_COMMAND,
        &CHECK_COMMAND, &FIND_COMMAND,     &IMPORT_COMMAND, &CHAOS_COMMAND, &TUNE_COMMAND,
        &WHY_COMMAND,   &COMPARE_COMMAND,  &FIT_COMMAND,    &MAP_COMMAND};
    if (argc < 2) {
        fputs(HELP, stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (strcmp(argv[1], COMMANDS[i]->name) == 0) {
            return command_main(COMMANDS[i], argc - 1, argv + 1);
        }
    }
    static const char *const OF_THE_ORACLE[] = {"verify", "report", "explain", "trace"};
    for (size_t i = 0; i < COUNT_OF(OF_THE_ORACLE); i++) {
        if (strcmp(argv[1], OF_THE_ORACLE[i]) == 0) {
            argv[0] = "evlab-oracle";
            companion_become(argv);
        }
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("evlab %s (format %d, engine %d)\n", EVLAB_VERSION, FORMAT, ENGINE);
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        fputs(HELP, stdout);
    } else {
        fatal("no command \"%s\"; evlab --help lists them", argv[1]);
    }
    return 0;
}

int main(int argc, char **argv)
{
    memory_adopt_jansson();
    fatal_catch_signals();
    int code = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fatal("cannot write the output: %s", strerror(errno));
    }
    return code;
}
