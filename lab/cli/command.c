#include "cli/command.h"

#include "evidence/capture.h"
#include "study/runs.h"
#include "support/fatal.h"
#include "support/memory.h"
#include "support/terminal.h"
#include "support/text.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    PASSED_ON = 256,
    MOST_SEEDS = 1000000,
    MOST_JOBS = 1024,
    MOST_TOLERANCE = 100,
    MOST_SHARDS = 1000000,
};

static const struct option LONG_OPTIONS[] = {
    {"case", required_argument, NULL, 'c'},
    {"seed", required_argument, NULL, 's'},
    {"set", required_argument, NULL, '='},
    {"out", required_argument, NULL, 'O'},
    {"no-log", no_argument, NULL, 'n'},
    {"clock", required_argument, NULL, 'k'},
    {"repeat", required_argument, NULL, 'r'},
    {"ties", required_argument, NULL, 't'},
    {"json", no_argument, NULL, 'J'},
    {"verify", no_argument, NULL, 'V'},
    {"vary", required_argument, NULL, 'v'},
    {"seeds", required_argument, NULL, 'S'},
    {"jobs", required_argument, NULL, 'j'},
    {"shard", required_argument, NULL, '/'},
    {"csv", required_argument, NULL, 'C'},
    {"show", required_argument, NULL, 'w'},
    {"list", no_argument, NULL, 'l'},
    {"help", no_argument, NULL, 'h'},
    {"scenario", required_argument, NULL, 'f'},
    {"junit", required_argument, NULL, 'U'},
    {"markdown", required_argument, NULL, 'M'},
    {"html", required_argument, NULL, 'H'},
    {"max", required_argument, NULL, '>'},
    {"min", required_argument, NULL, '<'},
    {"all", no_argument, NULL, 'a'},
    {"output", required_argument, NULL, 'o'},
    {"no-verify", no_argument, NULL, 'N'},
    {"series", required_argument, NULL, 'E'},
    {"against", required_argument, NULL, 'A'},
    {"tolerance", required_argument, NULL, 'T'},
    {"for", required_argument, NULL, 'F'},
    {"at", required_argument, NULL, '@'},
    {"only", required_argument, NULL, 'y'},
    {"fail-on", required_argument, NULL, 'x'},
    {"minimize", required_argument, NULL, '-'},
    {"maximize", required_argument, NULL, '+'},
    {"budget", required_argument, NULL, 'B'},
    {"longer-events", required_argument, NULL, 'L'},
    {"force", no_argument, NULL, 'R'},
    {"ask", no_argument, NULL, 'K'},
    {"strict", no_argument, NULL, 'Z'},
    {"yaml", no_argument, NULL, 'Y'},
    {"dot", required_argument, NULL, 'D'},
    {"settings", required_argument, NULL, PASSED_ON},
    {"kubernetes", required_argument, NULL, PASSED_ON},
    {"traces", required_argument, NULL, PASSED_ON},
    {"spring", required_argument, NULL, PASSED_ON},
    {"profile", required_argument, NULL, PASSED_ON},
    {"load", required_argument, NULL, PASSED_ON},
    {"sampling", required_argument, NULL, PASSED_ON},
    {"bind", required_argument, NULL, PASSED_ON},
    {"metrics", required_argument, NULL, PASSED_ON},
    {"interval", required_argument, NULL, PASSED_ON},
    {"measured", required_argument, NULL, PASSED_ON},
    {"route", required_argument, NULL, PASSED_ON},
};

static int64_t parse_integer(const char *name, const char *text, int64_t least, int64_t most)
{
    char *rest = NULL;
    errno = 0;
    int64_t number = strtoll(text, &rest, 10);
    if (errno || rest == text || *rest || number < least || number > most) {
        fatal("--%s: expected a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", name,
              least, most, text);
    }
    return number;
}

static double parse_tolerance(const char *text)
{
    char *rest = NULL;
    double number = strtod(text, &rest);
    if (*rest || !(number >= 0 && number <= MOST_TOLERANCE)) {
        fatal("--tolerance: expected a share such as 0.1, from 0 to %d, not \"%s\"", MOST_TOLERANCE,
              text);
    }
    return number;
}

/* Returns whether the text is the second of two words. */
static bool parse_either(const char *name, const char *text, const char *first, const char *second)
{
    if (strcmp(text, first) != 0 && strcmp(text, second) != 0) {
        fatal("--%s: expected %s or %s, not \"%s\"", name, first, second, text);
    }
    return strcmp(text, second) == 0;
}

static void parse_setting(Options *options, char *text)
{
    json_decref(option_string(text));
    const char *name = strsep(&text, "=");
    if (!text) {
        fatal("--set: expected NAME=VALUE, not \"%s\"", name);
    }
    json_object_set_new(options->settings, name, option_value(text));
}

static void parse_shard(Options *options, char *text)
{
    const char *number = strsep(&text, "/");
    if (!text) {
        fatal("--shard: expected I/N, such as 1/4");
    }
    options->shard_count = parse_integer("shard", text, 1, MOST_SHARDS);
    options->shard = parse_integer("shard", number, 1, options->shard_count);
}

static const char **text_option(Options *options, int letter)
{
    const struct {
        int letter;
        const char **field;
    } fields[] = {{'O', &options->out},       {'o', &options->output},   {'E', &options->series},
                  {'A', &options->against},   {'F', &options->lasting},  {'y', &options->only},
                  {'@', &options->at},        {'x', &options->fail_on},  {'-', &options->minimized},
                  {'+', &options->maximized}, {'C', &options->csv},      {'f', &options->scenario},
                  {'U', &options->junit},     {'M', &options->markdown}, {'H', &options->html},
                  {'>', &options->largest},   {'<', &options->smallest}, {'D', &options->dot}};
    size_t i = 0;
    while (fields[i].letter != letter) {
        i++;
        INVARIANT(i < COUNT_OF(fields));
    }
    return fields[i].field;
}

static void apply_value(Options *options, int letter, char *text)
{
    switch (letter) {
    case 's':
        options->seed = parse_integer("seed", text, INT64_MIN, INT64_MAX);
        options->has_seed = true;
        break;
    case '=':
        parse_setting(options, text);
        break;
    case 'k':
        options->real_clock = parse_either("clock", text, "virtual", "real");
        break;
    case 'r':
        options->repeat = parse_integer("repeat", text, 1, MOST_REPEATS);
        break;
    case 't':
        options->shuffle_ties = parse_either("ties", text, "ordered", "shuffle");
        break;
    case 'v':
        json_array_append_new(options->varied, option_string(text));
        break;
    case 'S':
        options->seeds = parse_integer("seeds", text, 1, MOST_SEEDS);
        break;
    case 'c':
        json_array_append_new(options->cases, json_string_nocheck(text));
        options->case_name = text;
        break;
    case 'B':
        options->budget = parse_integer("budget", text, 1, MOST_RUNS);
        break;
    case 'L':
        options->longer_events = parse_integer("longer-events", text, 1, LARGEST);
        break;
    case 'T':
        options->tolerance = parse_tolerance(text);
        break;
    case 'j':
        options->jobs = parse_integer("jobs", text, 1, MOST_JOBS);
        break;
    case '/':
        parse_shard(options, text);
        break;
    case 'w':
        while (text) {
            json_array_append_new(options->shown, option_string(strsep(&text, ",")));
        }
        break;
    case '<':
    case '>':
        if (options->largest || options->smallest) {
            fatal(
                "give one --min or --max, not two: find searches one parameter, and sweep several");
        }
        *text_option(options, letter) = text;
        break;
    default:
        *text_option(options, letter) = text;
    }
}

static void apply_flag(Options *options, int letter)
{
    options->no_log |= letter == 'n';
    options->json |= letter == 'J';
    options->verify |= letter == 'V';
    options->no_verify |= letter == 'N';
    options->force |= letter == 'R';
    options->ask |= letter == 'K';
    options->strict |= letter == 'Z';
    options->yaml |= letter == 'Y';
    options->all |= letter == 'a';
    options->list |= letter == 'l';
}

static void select_options(const Command *command, struct option *selected)
{
    for (size_t i = 0; i < COUNT_OF(LONG_OPTIONS); i++) {
        char word[16];
        snprintf(word, sizeof word, " %s ", LONG_OPTIONS[i].name);
        bool is_first = strstr(command->options, word + 1) == command->options;
        if (is_first || strstr(command->options, word) || LONG_OPTIONS[i].val == 'h') {
            *selected++ = LONG_OPTIONS[i];
        }
    }
}

/* Returns false if the user only asked for help. */
static bool parse(const Command *command, int argc, char **argv, Options *options)
{
    struct option selected[COUNT_OF(LONG_OPTIONS) + 1] = {0};
    select_options(command, selected);
    const char *letters = strstr(command->options, "output ") ? ":ho:" : ":h";
    for (int letter, index = 0;
         (letter = getopt_long(argc, argv, letters, selected, &index)) != -1;) {
        if (letter == 'h') {
            return false;
        }
        if (letter == '?' || letter == ':' || (optarg && !*optarg)) {
            fatal("%s \"%s\"; see evlab %s --help",
                  letter == '?' ? "unknown option" : "no value in", argv[optind - 1],
                  command->name);
        }
        if (letter == PASSED_ON) {
            options->passed[options->passed_count++] =
                memory_format("--%s=%s", selected[index].name, optarg);
        } else if (optarg) {
            apply_value(options, letter, optarg);
        } else {
            apply_flag(options, letter);
        }
    }
    if (options->verify && options->no_verify) {
        fatal("give only one of --verify and --no-verify");
    }
    options->paths = argv + optind;
    options->path_count = (size_t)(argc - optind);
    if (options->path_count < command->least_paths || options->path_count > command->most_paths) {
        fatal("%s; see evlab %s --help",
              options->path_count ? "too many arguments" : "no file is named", command->name);
    }
    return true;
}

static char *whole_line(int argc, char **argv)
{
    TextBuffer buffer;
    fputs("evlab", text_buffer_open(&buffer));
    for (int i = 0; i < argc; i++) {
        terminal_put_argument(buffer.stream, argv[i]);
    }
    return text_buffer_close(&buffer);
}

int command_main(const Command *command, int argc, char **argv)
{
    Options options = {.command = whole_line(argc, argv),
                       .passed = memory_allocate((size_t)argc, sizeof(char *)),
                       .settings = json_object(),
                       .cases = json_array(),
                       .tolerance = -1,
                       .varied = json_array(),
                       .shown = json_array(),
                       .seeds = command->seeds,
                       .shard = 1,
                       .shard_count = 1};
    int code = 0;
    if (parse(command, argc, argv, &options)) {
        runs_take_options(&options);
        code = command->run(&options);
    } else {
        fputs(command->help, stdout);
    }
    for (size_t i = 0; i < options.passed_count; i++) {
        free(options.passed[i]);
    }
    free(options.passed);
    free(options.command);
    json_decref(options.settings);
    json_decref(options.cases);
    json_decref(options.varied);
    json_decref(options.shown);
    return code;
}
