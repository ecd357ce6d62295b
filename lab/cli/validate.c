#include "cli/command.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/text.h"

static int validate(const Options *options)
{
    int code = 0;
    for (size_t i = 0; i < options->path_count; i++) {
        ScenarioFile input;
        if (scenario_file_init(&input, options->paths[i], options)) {
            size_t warnings = scenario_file_warn(&input, false);
            text_put_safely(input.path, stdout);
            printf(": ok, %zu case%s, %zu warning%s\n", input.case_count,
                   input.case_count == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
            fflush(stdout);
        } else {
            code = EXIT_USAGE;
        }
        scenario_file_finish(&input);
    }
    return code;
}

const Command VALIDATE_COMMAND = {
    .name = "validate",
    .options = "case set ",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = validate,
    .help = "usage: evlab validate SCENARIO... [OPTION]...\n"
            "\n"
            "Checks every case, and warns about settings that are known to do harm.\n"
            "Exits with 2 if a scenario is bad; warnings leave the exit code alone.\n"
            "\n"
            "  --case NAME       only this case\n"
            "  --set NAME=VALUE  override a parameter\n"
            "\n"
            "example:\n"
            "  evlab validate scenarios/quote-service.json\n",
};
