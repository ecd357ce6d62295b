#include "support/output.h"

#include "support/fatal.h"
#include "support/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <regex.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_SCENARIO = 1 << 20
};

/* The open output. Not on the heap, because a signal handler reads it. */
static char partial_path[PATH_MAX], final_path[PATH_MAX];
static int locked_folder = -1;

static _Noreturn void cannot_write(const char *path)
{
    fatal("cannot write %s: %s", path, strerror(errno));
}

void output_make_folder(const char *path)
{
    char *partial = memory_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST) {
            fatal("cannot create %s: %s", partial, strerror(errno));
        }
        *slash = '/';
    }
    free(partial);
}

int output_lock_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        cannot_write(path);
    }
    flock(folder, LOCK_EX); /* where a file system has no locks, runs take their chance */
    return folder;
}

void output_sync(int file, const char *name)
{
    if (fsync(file) != 0 && errno != EINVAL) {
        cannot_write(name);
    }
}

static bool matches(const char *text, const char *expression)
{
    regex_t pattern;
    if (regcomp(&pattern, expression, REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0) {
        fatal("out of memory");
    }
    bool found = regexec(&pattern, text, 0, NULL, 0) != REG_NOMATCH;
    regfree(&pattern);
    return found;
}

/* A file is of a sort if its name says so, or it opens as evlab writes that sort. */
static const struct {
    const char *words, *name, *opening;
} SORTS[] = {
    /* Logs and summaries have one of these keys too. One that is half edited still shows it. */
    [SORT_SCENARIO] =
        {"a scenario", "[.](json|ya?ml)$",
         "^(\xef\xbb\xbf)?([[:space:]]*[{].*\"|(.*\n)?)(format|extends)\"?[[:space:]]*:"},
    [SORT_SETTINGS] = {"settings", "[.]ya?ml$", "^#"},
    [SORT_CSV] = {"CSV", "[.]csv$", "^([^\n]*,)?seed,"},
    [SORT_HTML] = {"HTML", "[.]html?$", "^[[:space:]]*<!doctype html"},
    [SORT_XML] = {"XML", "[.]xml$", "^<[?]xml"},
    [SORT_MARKDOWN] = {"Markdown", "[.](md|markdown)$", "^### evlab "},
    [SORT_DOT] = {"Graphviz", "[.](dot|gv)$", "^digraph evlab"},
};

/* Ends the process unless the output may take the place of that file. */
static void check_replaceable(const Output *output, const char *real_path)
{
    char *start = memory_allocate(LONGEST_SCENARIO + 1, 1);
    int file = open(real_path, O_RDONLY | O_CLOEXEC);
    bool is_empty = read(file, start, LONGEST_SCENARIO) == 0;
    close(file);
    bool is_scenario = matches(start, SORTS[SORT_SCENARIO].opening);
    bool is_alike =
        matches(real_path, SORTS[output->sort].name) || matches(start, SORTS[output->sort].opening);
    free(start);
    if (is_scenario && !(output->sort == SORT_SCENARIO && output->is_forced)) {
        fatal("%s is a scenario or evidence, and is left as it is; choose another name",
              output->path);
    }
    if (!is_empty && !is_alike) {
        fatal("%s does not look like %s, and is left as it is; choose another name, or delete it",
              output->path, SORTS[output->sort].words);
    }
    if (!is_empty && output->sort <= SORT_SETTINGS && !output->is_forced) {
        fatal("%s may hold your own work, and is left as it is; choose another name, or delete it",
              output->path);
    }
}

static bool is_in_capture(const char *real_path)
{
    static const char *const NAMES[] = {"/events.jsonl", "/summary.json", "/environment.json",
                                        "/kernel.json", "/jfr.json"};
    const char *name = strrchr(real_path, '/');
    char *log = memory_format("%.*s%s", (int)(name - real_path), real_path, NAMES[0]);
    bool inside = false;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        inside |= strcmp(name, NAMES[i]) == 0 && access(log, F_OK) == 0;
    }
    free(log);
    return inside;
}

/* Follows links, also one whose target is not there yet. Returns the folder, for the caller to
 * free. */
static char *resolve(const char *path)
{
    enum {
        MOST_LINKS = 40
    };
    char *next = memory_format("%s", path);
    for (int links = 0; links < MOST_LINKS; links++) {
        char *name = memory_format("%s", next);
        char *folder = realpath(dirname(next), NULL);
        if (!folder ||
            snprintf(final_path, sizeof final_path, "%s/%s", folder, basename(name)) >= PATH_MAX) {
            cannot_write(path);
        }
        free(name);
        free(next);
        char target[PATH_MAX] = "";
        if (readlink(final_path, target, sizeof target - 1) < 0) {
            return folder;
        }
        next = memory_format("%s/%s", target[0] == '/' ? "" : folder, target);
        free(folder);
    }
    errno = ELOOP;
    cannot_write(path);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The descriptor through which this process already writes to that file, or -1. To replace the
 * file would lose what the shell or the process has put there. */
static int open_descriptor(const char *path)
{
    struct stat wanted;
    DIR *descriptors = stat(path, &wanted) == 0 ? opendir("/proc/self/fd") : NULL;
    int found = -1;
    for (const struct dirent *entry; descriptors && found < 0 && (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        bool writes = (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
        if (writes && fstat(descriptor, &status) == 0 && is_same_file(&status, &wanted)) {
            found = descriptor;
        }
    }
    if (descriptors) {
        closedir(descriptors);
    }
    return found;
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool output_is_a_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void check_one(const Output *output, char *const *inputs, size_t input_count)
{
    char *folder = resolve(output->path);
    struct stat status;
    bool exists = stat(final_path, &status) == 0;
    bool precious = is_in_capture(final_path);
    for (size_t i = 0; exists && i < input_count; i++) {
        struct stat input;
        precious |= stat(inputs[i], &input) == 0 && is_same_file(&input, &status);
    }
    if (precious) {
        fatal("%s is a scenario or evidence, and is left as it is; choose another name",
              output->path);
    }
    errno = EISDIR;
    bool is_added_to = open_descriptor(output->path) >= 0;
    if ((exists && S_ISDIR(status.st_mode)) || (!is_added_to && access(folder, W_OK) != 0)) {
        cannot_write(output->path);
    }
    if (exists && !is_added_to) {
        check_replaceable(output, final_path);
    }
    free(folder);
}

static bool is_beside_a_capture(const char *real_path)
{
    int length = (int)(strrchr(real_path, '/') - real_path);
    char *summary = memory_format("%.*s/summary.json", length, real_path);
    bool is_so = access(summary, F_OK) == 0 && is_in_capture(summary);
    free(summary);
    return is_so;
}

bool output_check(const Output *outputs, size_t count, char *const *inputs, size_t input_count)
{
    char **places = memory_allocate(count, sizeof *places);
    bool uses_stdout = false;
    for (size_t i = 0; i < count; i++) {
        const char *path = outputs[i].path;
        if (!path) {
            continue;
        }
        if (!is_stream(path)) {
            check_one(&outputs[i], inputs, input_count);
        }
        if (!is_stream(path) && is_beside_a_capture(final_path)) {
            fatal("%s would lie in a capture, which later runs replace; choose another folder",
                  path);
        }
        places[i] = memory_format("%s", is_stream(path) ? path : final_path);
        uses_stdout |= strcmp(path, "-") == 0;
        for (size_t j = 0; j < i; j++) {
            if (places[j] && strcmp(places[i], places[j]) == 0) {
                fatal("two outputs would go to %s; give each a file of its own", path);
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        free(places[i]);
    }
    free(places);
    return uses_stdout;
}

void output_check_folder(const char *path)
{
    char *copy = memory_format("%s", path);
    char *nearest = copy;
    struct stat status = {0};
    while (stat(nearest, &status) != 0 && errno == ENOENT && strcmp(nearest, ".") != 0) {
        nearest = dirname(nearest);
    }
    errno = ENOTDIR;
    if (!S_ISDIR(status.st_mode) || access(nearest, W_OK) != 0) {
        cannot_write(path);
    }
    free(copy);
}

static void remove_partial(void)
{
    unlink(partial_path);
}

/* The lock makes one name enough for the partial file, so a later run takes over a killed one's. */
static FILE *open_aside(const char *path)
{
    char *folder = resolve(path);
    locked_folder = output_lock_folder(folder);
    snprintf(partial_path, sizeof partial_path, "%s/.evlab-output.partial", folder);
    free(folder);
    remove_partial();
    fatal_set_cleanup(remove_partial);
    FILE *file = fopen(partial_path, "wxe");
    struct stat earlier;
    if (file && stat(final_path, &earlier) == 0) {
        fchmod(fileno(file), earlier.st_mode & 0777);
    }
    return file;
}

FILE *output_open(const char *path)
{
    if (strcmp(path, "-") == 0) {
        return stdout;
    }

    fflush(NULL);
    int descriptor = open_descriptor(path);
    FILE *file = NULL;
    if (descriptor >= 0) {
        file = fdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "w");
    } else {
        file = is_stream(path) ? fopen(path, "ae") : open_aside(path);
    }
    if (!file) {
        cannot_write(path);
    }
    return file;
}

void output_close(FILE *file, const char *path)
{
    if (file == stdout) {
        return;
    }
    if (fflush(file) != 0 || ferror(file)) {
        cannot_write(path);
    }
    output_sync(fileno(file), path);
    if (fclose(file) != 0 || (locked_folder >= 0 && rename(partial_path, final_path) != 0)) {
        cannot_write(path);
    }
    fatal_set_cleanup(NULL);
    if (locked_folder >= 0) {
        output_sync(locked_folder, path);
        close(locked_folder);
        locked_folder = -1;
    }
}
