#include "study/why/why.h"

#include "cli/command.h"
#include "study/page.h"
#include "study/scenario_file.h"
#include "study/written.h"
#include "support/fatal.h"
#include "support/terminal.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEEDS_OF_WHY = 1000
};

static void write_best(const Why *why, json_t *as_written, FILE *text)
{
    const char *path = why->options->output;
    const Change *best = why_best(why);
    if (!best) {
        text_complain("%s was not written, as no change counts", path);
        return;
    }
    char *about = memory_format("The change that evlab why found: %s.", change_text(best, "words"));
    written_save_patch(why->path, as_written, best->document, about, path);
    free(about);
    fputs("Wrote", text);
    terminal_put_argument(text, path);
    fputs(", with that change.\n", text);
}

static int run_why(const Options *options)
{
    if (options->seeds > MOST_SEEDS_OF_WHY) {
        fatal("--seeds: more than the limit of 1,000");
    }
    Effort effort = FULL_EFFORT;
    if (options->only && strcmp(options->only, "capacity") == 0) {
        effort.settings = 0;
    } else if (options->only && strcmp(options->only, "settings") == 0) {
        effort.capacity = 0;
    } else if (options->only) {
        fatal("--only: expected settings or capacity, not \"%s\"", options->only);
    }
    option_check_paths(options);
    FILE *text = option_check_outputs(options, (Output[]){written_output(options->output)}, 1);
    runs_check_oracle();
    page_check(options->html);
    json_t *as_written;
    json_t *document = scenario_file_with_settings(options, &as_written);
    Why why;
    why_init(&why, options, options->paths[0], document,
             options->case_name ? json_copy(options->cases) : document_case_names(document));
    why_find_harm(&why);
    if (!why.is_stopped) {
        why_examine(&why, options->verify);
    }
    if (!why.is_stopped && why.worst->is_harmed) {
        why_search(&why, effort);
    }
    const Change *told = why_best(&why);
    why_print(&why, text);
    why_verify(&why);
    if (why_best(&why) != told) {
        fputs("The oracle found a new fault in the best change, so the answer is this instead:\n\n",
              text);
        why_print(&why, text);
    }
    why_print_evidence(&why, text);
    if (options->output) {
        write_best(&why, as_written, text);
    }
    if (options->json) {
        why_print_json(&why, stdout);
    }
    if (options->html) {
        why_write_html(&why);
    }
    int code = why_exit_code(&why);
    why_finish(&why);
    json_decref(as_written);
    return code;
}

const Command WHY_COMMAND = {
    .name = "why",
    .options = "only output case set seed seeds jobs out verify no-verify json html ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 5,
    .run = run_why,
    .help =
        "usage: evlab why SCENARIO [OPTION]...\n"
        "\n"
        "Says what the scenario loses, which of its faults that needs, and which change would\n"
        "have prevented it. It tries the changes that the model allows, and the oracle verifies\n"
        "the best. Exits with 3 if none halves the loss, and with 4 if it cannot tell.\n"
        "\n"
        "  -o FILE           write a file that extends this one with the best change\n"
        "  --only SORT       try only settings, or only capacity\n"
        "  --case NAME       only this case; it may be given again\n"
        "  --set NAME=VALUE  override a parameter\n"
        "  --seeds N         seeds for the search, and as many new ones for the proof (5)\n"
        "  --seed N          the first of them, in place of the scenario's\n"
        "  --verify          also verify and keep the run as it is\n"
        "  --no-verify       skip the oracle, for a quick trial\n"
        "  --out DIR         where the verified captures go (evlab-out)\n"
        "  --jobs N          runs at once (all cores)\n"
        "  --json            print one object\n"
        "  --html FILE       write a page for people who do not know evlab\n"
        "\n"
        "example:\n"
        "  evlab why weak.json -o fixed.json\n",
};
