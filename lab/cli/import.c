/* The importer is a program of its own. This checks what it writes, and puts that in place. */
#include "cli/command.h"
#include "study/companion.h"
#include "study/experiment.h"
#include "support/fatal.h"
#include "support/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns its exit code. `text` gets the scenario. */
static int run_importer(const Options *options, char *text)
{
    char **arguments = memory_allocate(options->passed_count + 2, sizeof(char *));
    arguments[0] = "evlab-import";
    for (size_t i = 0; i < options->passed_count; i++) {
        arguments[i + 1] = options->passed[i];
    }
    FILE *answer = tmpfile();
    if (!answer) {
        fatal("cannot connect to the importer: %s", strerror(errno));
    }
    int code = process_wait(companion_start(arguments, STDIN_FILENO, fileno(answer)));
    rewind(answer);
    text[fread(text, 1, MOST_SCENARIO_BYTES, answer)] = '\0';
    fclose(answer);
    free(arguments);
    return code;
}

static void check_scenario(const char *text)
{
    Problem problem;
    json_t *document = document_parse(text, strlen(text), &problem);
    Scenario *scenario = document ? scenario_load_case(document, "default", NULL, &problem) : NULL;
    if (!scenario) {
        fatal("these files give no legal scenario: %s", problem.message);
    }
    scenario_destroy(scenario);
    json_decref(document);
}

static int import(const Options *options)
{
    const char *path = options->output ? options->output : "-";
    for (size_t i = 0; i < options->passed_count; i++) {
        output_check(path, (char *const[]){strchr(options->passed[i], '=') + 1}, 1);
    }
    char *text = memory_allocate(MOST_SCENARIO_BYTES + 1, 1);
    int code = run_importer(options, text);
    if (code == 0) {
        check_scenario(text);
        FILE *file = output_open(path);
        fputs(text, file);
        output_close(file, path);
    }
    free(text);
    return code;
}

const Command IMPORT_COMMAND = {
    .name = "import",
    .options = "traces spring profile load sampling bind output ",
    .run = import,
    .help = "usage: evlab import [OPTION]...\n"
            "\n"
            "Writes a scenario from what a team already has, and says on standard error what was\n"
            "used, assumed and left out. All but --sampling and --output may be given again.\n"
            "\n"
            "  --traces FILE         OTLP, Jaeger or Zipkin v2 JSON, also gzipped\n"
            "  --sampling SHARE      the share of requests that the traces hold (1)\n"
            "  --spring FILE         an application.yml or .properties\n"
            "  --profile NAME        an active Spring profile\n"
            "  --bind INSTANCE=CALL  the call that a Resilience4j instance guards\n"
            "  --load FILE           an access log, or a CSV of time and path\n"
            "  -o, --output FILE     where the scenario goes (standard output)\n"
            "\n"
            "example:\n"
            "  evlab import --traces calm.otlp.jsonl --spring application.yml -o service.json\n",
};
