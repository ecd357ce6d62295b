/* Running a capture's scenario again, and comparing each event as it is made. */
#include "cli/command.h"
#include "clock/clock.h"
#include "evidence/capture_search.h"
#include "evidence/event_writer.h"
#include "evidence/summary.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/terminal.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LONGEST_LINE = 64 << 20,
    SHOWN_BYTES = 240,
};

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

typedef struct {
    EventSink sink;
    const char *name;
    const Options *options;
    json_t *document; /* of --scenario, or NULL */
    FILE *log;
    char *line;
    int64_t line_number;
    char previous[SHOWN_BYTES];
    int64_t previous_number;
    bool differs, has_own_seed;
    int64_t format; /* of the capture */
} Replay;

static int conclude(const Replay *replay, int code, const char *verdict, const char *reason)
{
    terminal_put(stdout, code ? STYLE_BAD : STYLE_GOOD, verdict);
    fputs(": ", stdout);
    text_put_safely(replay->name, stdout);
    fputs(*reason ? ": " : "", stdout);
    text_put_safely(reason, stdout);
    putchar('\n');
    return code;
}

/* Reads the next line that is not blank, without its line end. */
static bool read_line(Replay *replay)
{
    while (fgets(replay->line, LONGEST_LINE, replay->log)) {
        replay->line_number++;
        size_t length = strlen(replay->line);
        while (length > 0 && strchr(" \t\r\n", replay->line[length - 1])) {
            length--;
        }
        replay->line[length] = '\0';
        if (length > 0) {
            return true;
        }
    }
    replay->line[0] = '\0';
    return false;
}

static json_t *parse(const char *text)
{
    return json_loads(text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0),
                      JSON_REJECT_DUPLICATES, NULL);
}

/* A log that an editor or another program has saved again may differ in spacing and key order. */
static bool same_json(const char *a, const char *b)
{
    if (strcmp(a, b) == 0) {
        return true;
    }
    json_t *first = parse(a);
    json_t *second = parse(b);
    bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

static void show_line(const char *label, int64_t number, const char *text)
{
    char shortened[SHOWN_BYTES];
    snprintf(shortened, sizeof shortened, "%s", *text ? text : "(nothing more)");
    printf("  %-8s %6" PRId64 "  ", label, number);
    text_put_safely(shortened, stdout);
    putchar('\n');
}

static void report_difference(Replay *replay, const char *replayed)
{
    int64_t number = replay->line_number + !*replay->line;
    char reason[40];
    snprintf(reason, sizeof reason, "line %" PRId64, number);
    replay->differs = true;
    conclude(replay, EXIT_DIFFERS, "differs", reason);
    if (replay->previous_number) {
        show_line("both", replay->previous_number, replay->previous);
    }
    show_line("replay", number, replayed);
    show_line("capture", number, replay->line);
    if (read_line(replay)) {
        show_line("capture", replay->line_number, replay->line);
    }
}

static void compare_line(Replay *replay, const char *replayed)
{
    if (!same_json(replay->line, replayed)) {
        report_difference(replay, replayed);
        return;
    }
    *stpncpy(replay->previous, replay->line, strnlen(replay->line, SHOWN_BYTES - 1)) = '\0';
    replay->previous_number = replay->line_number;
}

static void compare_event(EventSink *sink, const EventRecord *record)
{
    Replay *replay = OWNER(sink, Replay, sink);
    if (!replay->differs) {
        char replayed[LONGEST_EVENT];
        event_format(replayed, record)[-1] = '\0';
        read_line(replay);
        compare_line(replay, replayed);
    }
}

/* Returns the path of the first figure that differs, for the caller to free. */
static char *first_difference(json_t *ours, json_t *theirs)
{
    const char *key;
    json_t *value;
    json_object_foreach (ours, key, value) {
        if (!json_equal(value, json_object_get(theirs, key))) {
            char *rest = first_difference(value, json_object_get(theirs, key));
            char *path = memory_format(".%s%s", key, rest);
            free(rest);
            return path;
        }
    }
    return memory_format("%s", "");
}

static int compare_summary(Replay *replay, const char *folder, json_t *ours)
{
    char *path = memory_format("%s/summary.json", folder);
    FILE *file = fopen(path, "r");
    free(path);
    if (!file) {
        return errno == ENOENT ? 0 : conclude(replay, EXIT_USAGE, "unreadable", strerror(errno));
    }
    char mark[sizeof BYTE_ORDER_MARK] = "";
    if (!fgets(mark, sizeof mark, file) || strcmp(mark, BYTE_ORDER_MARK) != 0) {
        rewind(file);
    }
    json_t *theirs = json_loadf(file, JSON_REJECT_DUPLICATES, NULL);
    fclose(file);
    int code = 0;
    if (!json_equal(ours, theirs)) {
        char *figure = first_difference(ours, theirs);
        char *reason =
            memory_format("summary.json%s%s", *figure ? ", at " : "", figure + (*figure != 0));
        code = conclude(replay, EXIT_DIFFERS, "differs", reason);
        free(reason);
        free(figure);
    }
    json_decref(theirs);
    return code;
}

/* Every format has the same events, so the header may name an earlier one. */
static void compare_header(Replay *replay, const RunIdentity *identity)
{
    char *header = identity_header(identity);
    char *of_its_format =
        memory_format("{\"format\":%" PRId64 "%s", replay->format, strchr(header, ','));
    compare_line(replay, of_its_format);
    free(of_its_format);
    free(header);
}

static int run_again(Replay *replay, const char *folder, RunIdentity *identity)
{
    identity_name_run(identity);
    compare_header(replay, identity);
    if (replay->differs) {
        return EXIT_DIFFERS;
    }
    Tally *tally = virtual_run(&(RunSettings){identity->scenario, identity->seed,
                                              identity->shuffle_ties, .sink = &replay->sink});
    if (!replay->differs && read_line(replay)) {
        report_difference(replay, "");
    }
    json_t *summary = summary_create(identity, tally);
    int code = replay->differs ? EXIT_DIFFERS : 0;
    bool is_old = replay->format < FORMAT;
    if (code == 0 && folder && !is_old) {
        code = compare_summary(replay, folder, summary);
    }
    json_decref(summary);
    tally_destroy(tally);
    if (code != 0) {
        return code;
    }
    const char *remark =
        is_old && folder ? "its events; evlab verify checks the summary of an earlier format" : "";
    return conclude(replay, 0, "identical",
                    replay->has_own_seed ? "with another seed than the file's" : remark);
}

static bool says(json_t *header, const char *key, const char *word)
{
    const char *text = json_string_value(json_object_get(header, key));
    return text && strcmp(text, word) == 0;
}

static const char *why_no_replay(json_t *header)
{
    if (json_integer_value(json_object_get(header, "format")) > FORMAT) {
        return "it has a newer format than this evlab";
    }
    if (says(header, "order", "observed")) {
        return "it was observed in another program";
    }
    if (says(header, "clock", "real")) {
        return "it ran on the real clock, where no two runs are the same";
    }
    json_t *engine = json_object_get(header, "engine");
    return json_is_integer(engine) && json_integer_value(engine) != ENGINE
               ? "another engine made it; evlab-oracle can still verify it"
               : NULL;
}

/* The key path at which the header's scenario departs from the file's, or NULL. The caller frees
 * it. */
static char *departure(json_t *written, json_t *filed)
{
    /* As a header prints it, so that 1.0 and 1 are the same. */
    char *text = identity_print_scenario(filed);
    json_t *expected = parse(text);
    char *path = NULL;
    if (!json_equal(expected, written)) {
        path = first_difference(written, expected);
        if (!*path) {
            free(path);
            path = first_difference(expected, written);
        }
    }
    json_decref(expected);
    free(text);
    return path;
}

static int hold_against_file(Replay *replay, json_t *header)
{
    const char *case_name = json_string_value(json_object_get(header, "case"));
    Problem problem;
    Scenario *filed = scenario_load_case(replay->document, case_name ? case_name : "default",
                                         replay->options->settings, &problem);
    if (!filed) {
        return conclude(replay, EXIT_DIFFERS, "differs", problem.message);
    }
    char *path = departure(json_object_get(header, "scenario"), filed->json);
    int code = path ? EXIT_DIFFERS : 0;
    if (path) {
        char *reason = memory_format("its header is not that of %s, at scenario%s",
                                     replay->options->scenario, path);
        conclude(replay, code, "differs", reason);
        free(reason);
    }
    replay->has_own_seed = json_integer_value(json_object_get(header, "seed")) != filed->seed;
    free(path);
    scenario_destroy(filed);
    return code;
}

static int replay_header(Replay *replay, const char *folder, json_t *header)
{
    if (replay->document && json_is_object(header) && hold_against_file(replay, header) != 0) {
        return EXIT_DIFFERS;
    }
    if (why_no_replay(header)) {
        return conclude(replay, EXIT_UNKNOWN, "no replay", why_no_replay(header));
    }
    RunIdentity identity = {.shuffle_ties = says(header, "ties", "shuffle")};
    replay->format = larger(json_integer_value(json_object_get(header, "format")), 1);
    json_int_t seed = 0;
    json_t *written = NULL;
    if (json_unpack(header, "{s:s, s:I, s:o}", "case", &identity.case_name, "seed", &seed,
                    "scenario", &written) != 0) {
        return conclude(replay, EXIT_DIFFERS, "invalid", "its first line is not a log's header");
    }
    /* Resolving it again applies the limits on size and nesting. */
    Problem problem;
    Scenario *scenario = json_is_object(written)
                             ? scenario_load_case(written, "default", NULL, &problem)
                             : scenario_load(written, &problem);
    if (!scenario) {
        return conclude(replay, EXIT_DIFFERS, "invalid", problem.message);
    }
    /* They are labels, which the scenario in a header cannot confirm. */
    json_decref(scenario->params);
    scenario->params = json_incref(json_object_get(header, "params"));
    identity.scenario = scenario;
    identity.seed = seed;
    int code = run_again(replay, folder, &identity);
    scenario_destroy(scenario);
    return code;
}

typedef struct {
    const Options *options;
    json_t *document;
    size_t count;
    int code;
} Replayed;

/* `folder` is NULL for a bare log. */
static int replay_log(const Replayed *all, const char *path, const char *folder)
{
    bool piped = strcmp(path, "-") == 0;
    Replay replay = {.sink.record = compare_event,
                     .options = all->options,
                     .document = all->document,
                     .name = folder ? folder : path,
                     .log = piped ? stdin : fopen(path, "r")};
    if (!replay.log) {
        return conclude(&(Replay){.name = path}, EXIT_USAGE, "unreadable", strerror(errno));
    }
    replay.line = memory_allocate(LONGEST_LINE, 1);
    json_t *header = read_line(&replay) ? parse(replay.line) : NULL;
    int code = replay.line[0] ? replay_header(&replay, folder, header)
                              : conclude(&replay, EXIT_UNKNOWN, "no replay", "the log is empty");
    json_decref(header);
    free(replay.line);
    if (!piped) {
        fclose(replay.log);
    }
    return code;
}

static void replay_capture(const char *folder, int error, void *context)
{
    Replayed *replayed = context;
    char *log = memory_format("%s/events.jsonl", folder);
    int code = error
                   ? conclude(&(Replay){.name = folder}, EXIT_USAGE, "unreadable", strerror(error))
                   : replay_log(replayed, log, folder);
    free(log);
    replayed->count++;
    replayed->code = worse_exit(replayed->code, code);
}

static int replay_path(Replayed replayed, const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return replay_log(&replayed, path, NULL);
    }
    capture_search(path, replay_capture, &replayed);
    if (replayed.count == 0) {
        return conclude(&(Replay){.name = path}, EXIT_UNKNOWN, "no replay", "it holds no capture");
    }
    return replayed.code;
}

static int replay_all(const Options *options)
{
    Problem problem;
    json_t *document = options->scenario ? document_load(options->scenario, &problem) : NULL;
    if (options->scenario && !document) {
        fatal("%s: %s", options->scenario, problem.message);
    }
    if (!document && json_object_size(options->settings) > 0) {
        fatal("--set applies to the file of --scenario");
    }
    int code = 0;
    for (size_t i = 0; i < options->path_count; i++) {
        code = worse_exit(code, replay_path((Replayed){options, document}, options->paths[i]));
    }
    json_decref(document);
    return code;
}

const Command REPLAY_COMMAND = {
    .name = "replay",
    .options = "scenario set ",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = replay_all,
    .help = "usage: evlab replay PATH... [OPTION]...\n"
            "\n"
            "Runs each virtual capture's scenario again, and compares the events and the summary.\n"
            "A PATH is a capture, a folder of captures, a bare log, or - for standard input.\n"
            "Exits with 1 if one differs, and with 4 if one cannot be replayed.\n"
            "\n"
            "  --scenario FILE   also hold each header, expectations included, against this file\n"
            "  --set NAME=VALUE  a parameter of that file which the run had overridden\n"
            "\n"
            "example:\n"
            "  evlab replay captures/virtual/bulkhead --scenario scenarios/bulkhead.json\n",
};
