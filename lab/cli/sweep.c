#include "study/sweep/sweep.h"
#include "cli/command.h"

#include "study/page.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <string.h>

static int run_sweep(const Options *options)
{
    Sweep sweep;
    sweep_init(&sweep, options);
    if (options->html && strcmp(options->html, "-") == 0) {
        fatal("--html needs a file of its own");
    }
    FILE *text = option_check_outputs(options, NULL, 0);
    page_check(options->html);
    if (options->verify && terminal_is_watched(text) && sweep.run_count > 0) {
        sweep_preview(&sweep, text);
    }
    sweep_execute(&sweep);
    if (options->csv) {
        csv_write(&sweep);
    }
    sweep_print_report(&sweep, text);
    if (options->html) {
        sweep_write_html(&sweep);
    }
    int code = 0;
    for (size_t i = 0; i < sweep.run_count; i++) {
        if (sweep.runs[i].verdict == VERDICT_INVALID) {
            code = EXIT_DIFFERS;
        }
    }
    sweep_finish(&sweep);
    return code;
}

const Command SWEEP_COMMAND = {
    .name = "sweep",
    .options = "vary case set seed seeds jobs shard csv html show ties verify no-verify ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 1,
    .run = run_sweep,
    .help = "usage: evlab sweep SCENARIO --vary NAME=VALUES... [OPTION]...\n"
            "\n"
            "Runs a grid of parameters times seeds in virtual time, with no logs, and says where\n"
            "expect holds, and where requests begin to fail or the status changes. Exits with 0\n"
            "whatever the modelled service did.\n"
            "\n"
            "  --vary NAME=VALUES  A..B[:STEP] of numbers or durations, X,Y,Z, or a JSON list\n"
            "  --case NAME         start from this case's settings and expectations\n"
            "  --set NAME=VALUE    override a parameter in every run\n"
            "  --seeds N           seeds for each setting (1)\n"
            "  --seed N            the first of them, in place of the scenario's\n"
            "  --ties shuffle      order each instant by the seed\n"
            "  --show PATH,...     the summary's figures to show\n"
            "  --csv FILE          write a row for each run; - is standard output\n"
            "  --html FILE         draw the figures against the last varied setting\n"
            "  --verify            stream each run through evlab-oracle\n"
            "  --no-verify         never ask it, even of a run that may be stuck\n"
            "  --jobs N            runs at once (all cores)\n"
            "  --shard I/N         only the Ith of N parts, from 1\n"
            "\n"
            "example:\n"
            "  evlab sweep scenarios/quote-service.json --vary baskets=35..45 --verify\n",
};
