/* The importer is a program of its own. This checks what it writes, and puts that in place. */
#include "cli/command.h"
#include "study/companion.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/output.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns its exit code. Its answer is left in `answer`, from the start. */
static int run_importer(const Options *options, FILE *answer)
{
    char own_path[PATH_MAX] = "evlab";
    ssize_t length = readlink("/proc/self/exe", own_path, sizeof own_path - 1);
    own_path[length > 0 ? length : (ssize_t)strlen(own_path)] = '\0';
    char *const own[] = {"evlab-import",
                         "--lab",
                         own_path,
                         options->json ? "--json" : NULL,
                         options->ask ? "--ask" : NULL,
                         options->strict ? "--strict" : NULL,
                         options->all ? "--all" : NULL};
    char **arguments = memory_allocate(COUNT_OF(own) + options->passed_count + 1, sizeof(char *));
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(own) + options->passed_count; i++) {
        arguments[count] = i < COUNT_OF(own) ? own[i] : options->passed[i - COUNT_OF(own)];
        count += arguments[count] != NULL;
    }
    int code = process_wait(companion_start(arguments, STDIN_FILENO, fileno(answer)));
    rewind(answer);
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

static void write_answer(const Options *options, FILE *answer, const char *path)
{
    json_t *report =
        options->json ? json_loadf(answer, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL) : NULL;
    char *text = memory_allocate(MOST_SCENARIO_BYTES + 1, 1);
    text[fread(text, 1, MOST_SCENARIO_BYTES, answer)] = '\0';
    const char *start = text + strspn(text, "\n");
    if (!options->ask) {
        check_scenario(start);
    }
    if (report && strcmp(path, "-") == 0) {
        json_object_set_new(report, "scenario", json_loads(start, 0, NULL));
    } else {
        FILE *file = output_open(path);
        fputs(start, file);
        output_close(file, path);
    }
    if (report) {
        json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
        putchar('\n');
    }
    json_decref(report);
    free(text);
}

static int import(const Options *options)
{
    const char *path = options->output ? options->output : "-";
    if (options->ask && !options->force && output_is_a_file(path)) {
        fatal("%s may hold your answers; give --force to replace it", path);
    }
    Output output = {path, options->ask ? SORT_SETTINGS : SORT_SCENARIO, options->force};
    for (size_t i = 0; i < options->passed_count; i++) {
        output_check(&output, 1, (char *const[]){strchr(options->passed[i], '=') + 1}, 1);
    }
    FILE *answer = tmpfile();
    if (!answer) {
        fatal("cannot connect to the importer: %s", strerror(errno));
    }
    int code = run_importer(options, answer);
    if (code == 0 || code == EXIT_UNHEALTHY) {
        write_answer(options, answer, path);
    }
    fclose(answer);
    return code;
}

const Command IMPORT_COMMAND = {
    .name = "import",
    .options =
        "traces settings spring kubernetes profile load metrics interval sampling bind ask strict all json force output ",
    .run = import,
    .help =
        "usage: evlab import [OPTION]...\n"
        "\n"
        "Writes a scenario from what a team already has, and checks it against the traces. It\n"
        "says on standard error what was used, assumed, unknown and left out. Each option that\n"
        "reads a file may be given again.\n"
        "\n"
        "  --traces FILE         OTLP, Jaeger or Zipkin v2 JSON, also gzipped\n"
        "  --sampling SHARE      the share of requests that the traces hold (as they say, or 1)\n"
        "  --ask                 print the settings to fill in, and no scenario\n"
        "  --settings FILE       those settings, for any stack\n"
        "  --kubernetes FILE     manifests, from kubectl get -o yaml or helm template\n"
        "  --spring FILE         an application.yml or .properties\n"
        "  --profile NAME        an active Spring profile\n"
        "  --bind INSTANCE=CALL  the call that a Resilience4j instance guards\n"
        "  --load FILE           an access log, k6's output, or a CSV of time and path\n"
        "  --metrics FILE        one of two Prometheus scrapes, or the answer to a range query\n"
        "  --interval D          the time between those scrapes, if they do not say (60s)\n"
        "  --all                 list all that was used, assumed and left out\n"
        "  --strict              exit with 3 unless every route matches its traces\n"
        "  --json                print the report as one object\n"
        "  -o, --output FILE     where the scenario goes (standard output)\n"
        "  --force               let it replace a scenario\n"
        "\n"
        "example:\n"
        "  evlab import --traces calm.otlp.jsonl --ask -o settings.yml\n"
        "  evlab import --traces calm.otlp.jsonl --settings settings.yml -o service.json\n",
};
