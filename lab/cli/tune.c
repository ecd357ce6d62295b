#include "study/tune/tune.h"

#include "cli/command.h"
#include "study/page.h"

#include "support/fatal.h"
#include "support/terminal.h"

#include <stdlib.h>

static void add_runs(Sheets *sheets, const Candidate *candidate)
{
    for (size_t i = 0; i < candidate->run_count; i++) {
        const Run *run = &candidate->runs[i];
        json_t *labels = json_object();
        const char *name;
        json_t *value;
        json_object_foreach (candidate->settings, name, value) {
            char *column = memory_format("%s%s", sheet_has_column(name) ? "params." : "", name);
            json_object_set(labels, column, value);
            free(column);
        }
        json_object_set_new(labels, "case", json_string(run->identity.case_name));
        sheets_add(sheets, labels, run, run_is_sound);
    }
}

static void write_sheets(const Tune *tune)
{
    Sheets sheets = {tune->options};
    for (size_t i = 0; sheets_are_wanted(&sheets) && i < tune->tried_count; i++) {
        add_runs(&sheets, &tune->tried[i]->candidate);
        add_runs(&sheets, &tune->tried[i]->unseen);
    }
    sheets_write(&sheets);
    sheets_finish(&sheets);
}

static int exit_code(const Tune *tune)
{
    if (tune->has_invalid_evidence || tune->winner) {
        return tune->has_invalid_evidence ? EXIT_DIFFERS : 0;
    }
    for (size_t i = 0; i < trials_case_count(&tune->trials); i++) {
        const Run *run = tune->kept[i];
        if (run && !run_is_inconclusive(run)) {
            return EXIT_UNHEALTHY;
        }
    }
    return EXIT_UNKNOWN;
}

static int run_tune(const Options *options)
{
    option_check_paths(options);
    FILE *text = option_check_outputs(options, NULL, 0);
    bool previews = terminal_is_watched(text) && !options->no_verify;
    page_check(options->html);
    Tune tune;
    tune_init(&tune, options);

    for (bool stands = false; !stands;) {
        tune_search(&tune);
        if (previews) {
            tune_print_answer(&tune, text, " (not verified yet)", true);
        } else if (tune.winner && tune.winner->candidate.run_count &&
                   runs_preview_stream(text, tune.winner->candidate.runs->events *
                                                 (int64_t)trials_case_count(&tune.trials))) {
            tune_print_answer(&tune, stderr, " (not verified yet)", false);
        }
        stands = tune_verify(&tune);
        fputs(previews && !stands ? "\nThe oracle overturned that, so the search goes on.\n\n" : "",
              text);
    }
    if (!previews || tune.has_invalid_evidence) {
        tune_print_answer(&tune, text, options->no_verify ? " (not verified)" : "", true);
    }
    if (tune.winner) {
        candidate_print_warnings(&tune.trials, &tune.winner->candidate, text);
    }
    tune_print_evidence(&tune, text);
    if (options->json) {
        tune_print_json(&tune, stdout);
    }
    write_sheets(&tune);
    if (options->html) {
        tune_write_html(&tune);
    }
    int code = exit_code(&tune);
    tune_finish(&tune);
    return code;
}

const Command TUNE_COMMAND = {
    .name = "tune",
    .options =
        "vary minimize maximize budget longer-events case set seed seeds jobs out verify no-verify json html csv series ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 10,
    .run = run_tune,
    .help =
        "usage: evlab tune SCENARIO --vary NAME=VALUES... [OPTION]...\n"
        "\n"
        "Searches many settings at once, for those under which every case meets expect on every\n"
        "seed. The winner must also pass as many new seeds, and the oracle verifies it.\n"
        "Exits with 3 if none passes.\n"
        "\n"
        "  --vary NAME=VALUES  A..B[:STEP] of numbers or durations, X,Y,Z, or a JSON list\n"
        "  --minimize WHAT     the lowest of a varied parameter, or of a figure by its path\n"
        "  --maximize WHAT     the highest; with neither, the farthest from any that fails\n"
        "  --budget RUNS       the most runs to spend (by the size of the grid)\n"
        "  --case NAME         only this case; may be repeated\n"
        "  --set NAME=VALUE    override another parameter\n"
        "  --seeds N           seeds for each setting (10)\n"
        "  --seed N            the first of them, in place of the scenario's\n"
        "  --longer-events N   the budget of a setting's longer runs (400000000)\n"
        "  --verify            verify the winner on all its seeds\n"
        "  --no-verify         verify none, for a quick trial\n"
        "  --out DIR           where the verified captures go (evlab-out)\n"
        "  --jobs N            runs at once (all cores)\n"
        "  --json              print the answer as one object\n"
        "  --html FILE         write a page with the region that passes\n"
        "  --csv FILE          write a row for each run\n"
        "  --series FILE       write each run's offered and good requests, a row a slot\n"
        "\n"
        "example:\n"
        "  evlab tune weak.json --vary threads=8..64 --vary bulkhead=1..16 --minimize threads\n",
};
