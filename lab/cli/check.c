#include "study/check/check.h"

#include "cli/command.h"
#include "evidence/summary.h"
#include "study/page.h"
#include "study/sheets.h"
#include "support/fatal.h"
#include "support/output.h"
#include "support/terminal.h"

#include <stdlib.h>
#include <string.h>

/* Nothing runs until every file is known to be good. */
static bool prepare(Check *checks, const Options *options)
{
    bool good = true;
    for (size_t i = 0; i < options->path_count; i++) {
        good &= check_init(&checks[i], options->paths[i], options,
                           scenario_file_folder(options->out, options->paths[i], ".check"));
        for (size_t j = 0; j < i; j++) {
            if (strcmp(checks[i].folder, checks[j].folder) == 0) {
                fatal("%s and %s would both be captured in %s; check them with different --out",
                      options->paths[j], options->paths[i], checks[i].folder);
            }
        }
    }
    return good && (!options->against || against_init(checks));
}

static void write_file(const char *path, const Check *checks, size_t count,
                       void (*write)(const Check *, size_t, FILE *))
{
    if (path) {
        FILE *file = output_open(path);
        write(checks, count, file);
        output_close(file, path);
    }
}

static void print_json(const Check *checks, size_t count, FILE *file)
{
    for (const Check *check = checks; check < checks + count; check++) {
        for (size_t i = 0; i < check->input.case_count; i++) {
            json_t *result = check_case_json(check, i);
            json_dumpf(result, file, JSON_COMPACT | SUMMARY_PRECISION);
            fputc('\n', file);
            json_decref(result);
        }
    }
}

static void write_sheets(const Check *checks, const Options *options)
{
    Sheets sheets = {options};
    for (const Check *check = checks; check < checks + options->path_count; check++) {
        for (const Check *side = check; side && sheets_are_wanted(&sheets); side = side->old) {
            for (size_t i = 0; i < side->input.case_count * side->seeds; i++) {
                sheets_add(&sheets,
                           json_pack("{s:s, s:s}", "scenario", side->input.path, "case",
                                     side->runs[i].identity.case_name),
                           &side->runs[i], run_holds);
            }
        }
    }
    sheets_write(&sheets);
    sheets_finish(&sheets);
}

static int execute(Check *checks, const Options *options, FILE *text)
{
    size_t count = options->path_count;
    bool previews = terminal_is_watched(text) && !options->no_verify;
    int code = 0;

    for (Check *check = checks; check < checks + count; check++) {
        scenario_file_warn(&check->input, false);
        check_run(check);
        if (check->old) {
            check_run(check->old);
        }
        int64_t events = 0;
        for (size_t i = 0; i < check->input.case_count; i++) {
            events += check_case_runs(check, i)->events;
        }
        FILE *early = runs_preview_stream(text, events);
        if (early && check->old) {
            against_judge(check);
        }
        if (early) {
            check_print_preview(check, early, previews);
        }
        check_verify(check);
        if (check->old) {
            check_verify(check->old);
            against_judge(check);
        }
        for (size_t i = 0; i < check->input.case_count; i++) {
            code = worse_exit(code, check_case_result(check, i).exit_code);
        }
    }
    check_print(checks, count, text, previews);
    write_sheets(checks, options);
    write_file(options->json ? "-" : NULL, checks, count, print_json);
    write_file(options->junit, checks, count, check_write_junit);
    write_file(options->markdown, checks, count, check_write_markdown);
    if (options->html) {
        check_write_html(checks, count, options->html);
    }
    return code;
}

static int run_checks(const Options *options)
{
    option_check_paths(options);
    if (options->against ? options->path_count > 1 : options->tolerance >= 0) {
        fatal("%s", options->against ? "--against compares one scenario with one; give only one"
                                     : "--tolerance applies only with --against");
    }
    FILE *text = option_check_outputs(options, NULL, 0);
    runs_check_oracle();
    page_check(options->html);
    Check *checks = memory_allocate(options->path_count, sizeof *checks);
    int code = prepare(checks, options) ? execute(checks, options, text) : EXIT_USAGE;
    for (size_t i = 0; i < options->path_count; i++) {
        check_finish(&checks[i]);
    }
    free(checks);
    return code;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .options =
        "case set seed seeds jobs out verify no-verify against tolerance json junit markdown html csv series ",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .seeds = 20,
    .run = run_checks,
    .help = "usage: evlab check SCENARIO... [OPTION]...\n"
            "\n"
            "Runs every case on the same seeds, judges expect, and shows the cases side by side.\n"
            "The oracle verifies the runs that decide. Exits as evlab verify does.\n"
            "\n"
            "  --case NAME       only this case\n"
            "  --set NAME=VALUE  override a parameter\n"
            "  --seeds N         seeds for each case (20)\n"
            "  --seed N          the first of them, in place of the scenario's\n"
            "  --verify          verify every run\n"
            "  --no-verify       verify none, for a quick trial\n"
            "  --against OLD     fail only on what is worse than in that scenario\n"
            "  --tolerance X     by what share a figure may be worse than there (0.1)\n"
            "  --out DIR         where the verified captures go (evlab-out)\n"
            "  --jobs N          runs at once (all cores)\n"
            "  --json            print one object a case\n"
            "  --junit FILE      write JUnit XML, for a CI system\n"
            "  --markdown FILE   write the comparison for a pull request\n"
            "  --html FILE       write it as a page, with good answers over time\n"
            "  --csv FILE        write a row for each run\n"
            "  --series FILE     write each run's offered and good requests, a row a slot\n"
            "\n"
            "example:\n"
            "  evlab check service.json --junit evlab.xml\n",
};
