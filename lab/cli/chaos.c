#include "study/chaos/chaos.h"

#include "cli/command.h"
#include "evidence/capture.h"
#include "study/page.h"
#include "study/scenario_file.h"
#include "study/written.h"
#include "support/fatal.h"
#include "support/output.h"
#include "support/terminal.h"
#include "support/text.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_SEEDS_OF_CHAOS = 1000
};

/* Returns where the text goes. */
static FILE *check_outputs(const Options *options, const char *own_path)
{
    option_check_paths(options);

    bool has_folder = access(option_out(options), W_OK | X_OK) == 0;
    Output outputs[] = {written_output(has_folder ? own_path : NULL),
                        written_output(options->output)};
    return option_check_outputs(options, outputs, COUNT_OF(outputs));
}

static void tell_everyday(const Chaos *chaos)
{
    char *text = chaos_everyday_text(chaos);
    if (*text) {
        text_complain("so far: %sThe rarer faults follow.", text);
    }
    free(text);
}

static int run_chaos(const Options *options)
{
    if (options->seeds > MOST_SEEDS_OF_CHAOS) {
        fatal("--seeds: more than the limit of 1,000");
    }
    char *own_path = scenario_file_folder(options->out, options->paths[0], ".chaos.json");
    FILE *text = check_outputs(options, own_path);
    runs_check_oracle();
    page_check(options->html);
    Chaos chaos;
    chaos_init(&chaos, options);
    chaos.path = own_path;
    capture_check_destination(chaos.folder, NULL);

    chaos_execute(&chaos, tell_everyday);
    chaos_print_answer(&chaos, text);
    if (!chaos.trouble) {
        chaos_write_cases(&chaos);
        chaos_seek_fix(&chaos);
        chaos_print_fix(&chaos, text);
        chaos_verify_worst(&chaos);
    }
    chaos_print_evidence(&chaos, text);
    if (chaos.trouble && options->output) {
        text_complain("%s was not written, as no fault was tried", options->output);
    }
    if (options->json) {
        chaos_print_json(&chaos, stdout);
    }
    sheets_write(&chaos.sheets);
    if (options->html) {
        chaos_write_html(&chaos);
    }
    int code = chaos_exit_code(&chaos);
    chaos_finish(&chaos);
    free(own_path);
    return code;
}

const Command CHAOS_COMMAND = {
    .name = "chaos",
    .options =
        "for at only fail-on output case set seed seeds jobs out no-verify json html csv series ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 5,
    .run = run_chaos,
    .help =
        "usage: evlab chaos SCENARIO [OPTION]...\n"
        "\n"
        "Tries every fault that the model allows, from mild to harsh, and ranks them by what users\n"
        "lose. A fault lasts, spreads, lingers, is contained or is survived. The worst is verified,\n"
        "and gets a fix. Exits with 3 if a fault lasts, and with 4 if one is undecided.\n"
        "\n"
        "  --for DURATION    how long each fault goes on (30s)\n"
        "  --at TIME         when it strikes (at the peak of the load)\n"
        "  --only WORD,...   only the faults with one of these in their names\n"
        "  --fail-on GRADE   exit with 3 from this grade on (lasts)\n"
        "  -o FILE           write a scenario with the worst faults as its cases\n"
        "  --case NAME       start from this case's settings\n"
        "  --set NAME=VALUE  override a parameter\n"
        "  --seeds N         seeds for each fault (5)\n"
        "  --seed N          the first of them, in place of the scenario's\n"
        "  --no-verify       skip the oracle, for a quick trial\n"
        "  --out DIR         where the verified captures go (evlab-out)\n"
        "  --jobs N          runs at once (all cores)\n"
        "  --json            print one object a fault\n"
        "  --html FILE       write a page with a grid of the faults, and the worst explained\n"
        "  --csv FILE        write a row for each run\n"
        "  --series FILE     write each run's offered and good requests, a row a slot\n"
        "\n"
        "example:\n"
        "  evlab chaos service.json -o weak.json\n",
};
