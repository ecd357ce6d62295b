#include "evidence/capture.h"

#include "evidence/environment.h"
#include "evidence/summary.h"
#include "support/fatal.h"
#include "support/memory.h"
#include "support/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const FILES[] = {"events.jsonl", "summary.json", "environment.json",
                                    "kernel.json"};

/* Not on the heap, because a signal handler reads it. */
static char staging[PATH_MAX];
static int staging_lock = -1;

static bool is_capture_file(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (strcmp(name, FILES[i]) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_repeat_number(const char *name)
{
    char *rest = NULL;
    return name[0] >= '1' && name[0] <= '9' && strtol(name, &rest, 10) <= MOST_REPEATS && !*rest;
}

static bool has_our_log(int folder)
{
    static const char OPENING[] = "\"engine\"";
    char start[64] = "";
    int file = openat(folder, FILES[0], O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    bool ours = read(file, start, sizeof start - 1) > 0 && strstr(start, OPENING);
    close(file);
    return ours;
}

/* What a killed run left is not `whole`: its log may be empty. */
static bool holds_only_captures(int parent, const char *name, bool repeats_allowed, bool whole)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        return errno == ENOENT;
    }
    DIR *entries = fdopendir(folder);
    if (!entries) {
        fatal("cannot read %s: %s", name, strerror(errno));
    }
    bool clean = true;
    for (const struct dirent *entry; clean && (entry = readdir(entries));) {
        struct stat status;
        if (repeats_allowed && is_repeat_number(entry->d_name)) {
            clean = holds_only_captures(folder, entry->d_name, false, whole);
        } else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            clean = is_capture_file(entry->d_name) &&
                    fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISREG(status.st_mode) && (!whole || has_our_log(folder));
        }
    }
    closedir(entries);
    return clean;
}

void capture_check_destination(const char *parent, const char *name)
{
    output_check_folder(parent);
    if (!name || access(parent, F_OK) != 0) {
        return;
    }
    int lock = output_lock_folder(parent);
    bool is_free = holds_only_captures(lock, name, true, true);
    close(lock);
    if (!is_free) {
        fatal(
            "%s/%s is in the way: it cannot be read, or holds more than an earlier capture; move it, or choose another --out",
            parent, name);
    }
}

/* Removes a capture's own files and its repeats', and nothing else. Async-signal-safe. */
static void remove_capture(int parent, const char *name, int repeats)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        unlinkat(folder, FILES[i], 0);
    }
    for (int repeat = 1; unlinkat(parent, name, AT_REMOVEDIR) != 0 && repeat <= repeats; repeat++) {
        char digits[8] = "";
        char *number = digits + sizeof digits - 1;
        for (int rest = repeat; rest > 0; rest /= 10) {
            *--number = (char)('0' + rest % 10);
        }
        remove_capture(folder, number, 0);
    }
    close(folder);
}

void capture_abandon(void)
{
    remove_capture(AT_FDCWD, staging, MOST_REPEATS);
}

/* Staging folders are named ".CASE.PID". Its run holds a lock on each for as long as it lives. */
static void clear_leftovers(int parent)
{
    DIR *entries = fdopendir(openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        const char *number = strrchr(name, '.');
        if (name[0] != '.' || number == name || !number[1] ||
            number[1 + strspn(number + 1, "0123456789")]) {
            continue;
        }
        int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
            holds_only_captures(parent, name, true, false)) {
            remove_capture(parent, name, MOST_REPEATS);
        }
        close(folder);
    }
    if (entries) {
        closedir(entries);
    }
}

const char *capture_stage(const char *parent, const char *name)
{
    int length = snprintf(staging, sizeof staging, "%s/.%s.%ld", parent, name, (long)getpid());
    if (length >= (int)sizeof staging) {
        fatal("the output path is too long");
    }
    output_make_folder(parent);
    int lock = output_lock_folder(parent);
    clear_leftovers(lock);
    fatal_set_cleanup(capture_abandon);
    output_make_folder(staging);
    staging_lock = output_lock_folder(staging);
    close(lock);
    return staging;
}

/* Puts what is in `folder` on the disk, with the modes of what it replaces in `earlier`. */
static void settle(int folder, int earlier)
{
    DIR *entries = fdopendir(folder);
    if (!entries) {
        fatal("cannot read %s: %s", staging, strerror(errno));
    }
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (is_repeat_number(name)) {
            settle(openat(folder, name, O_RDONLY | O_CLOEXEC),
                   openat(earlier, name, O_RDONLY | O_CLOEXEC));
        } else if (is_capture_file(name)) {
            int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
            if (fstatat(earlier, name, &status, 0) == 0) {
                fchmod(file, status.st_mode & 0777);
            }
            output_sync(file, name);
            close(file);
        }
    }
    if (fstat(earlier, &status) == 0) {
        fchmod(folder, status.st_mode & 07777);
    }
    output_sync(folder, staging);
    closedir(entries);
    close(earlier);
}

/* Afterwards the earlier capture, if any, lies at `staging`. Only a file system that cannot
 * exchange two names has a moment with neither. */
static bool exchange(const char *folder)
{
    if (renameat2(AT_FDCWD, staging, AT_FDCWD, folder, RENAME_EXCHANGE) == 0) {
        return true;
    }
    if (errno != EINVAL && errno != ENOSYS) {
        return errno == ENOENT && rename(staging, folder) == 0;
    }
    char *earlier = memory_format("%s.earlier", staging);
    bool done = (rename(folder, earlier) == 0 || errno == ENOENT) && rename(staging, folder) == 0;
    int error = errno;
    rename(earlier, done ? staging : folder);
    free(earlier);
    errno = error;
    return done;
}

void capture_commit(const char *parent, const char *name)
{
    char *folder = memory_format("%s/%s", parent, name);
    settle(open(staging, O_RDONLY | O_CLOEXEC), open(folder, O_RDONLY | O_CLOEXEC));
    int lock = output_lock_folder(parent);
    if (!holds_only_captures(lock, name, true, true)) {
        fatal("%s now holds files that are not a capture's; it was left as it is", folder);
    }
    if (!exchange(folder)) {
        fatal("cannot replace %s: %s", folder, strerror(errno));
    }
    output_sync(lock, folder);
    capture_abandon();
    fatal_set_cleanup(NULL);
    close(staging_lock);
    close(lock);
    free(folder);
}

void capture_remove(const char *parent, const char *name)
{
    if (access(parent, F_OK) != 0) {
        return;
    }
    int lock = output_lock_folder(parent);
    if (holds_only_captures(lock, name, false, true)) {
        remove_capture(lock, name, 0);
    }
    close(lock);
}

char *capture_seed_name(const char *case_name, int64_t seed)
{
    return memory_format("%s.seed-%" PRId64, case_name, seed);
}

/* A copy has the summary of the capture that it was made from, and so gives itself away. */
static bool is_named_for_its_seed(const char *parent, const char *name, const char *case_name)
{
    char *path = memory_format("%s/%s/summary.json", parent, name);
    json_t *summary = json_load_file(path, 0, NULL);
    char *due = capture_seed_name(case_name, json_integer_value(json_object_get(summary, "seed")));
    bool is_so = summary && strcmp(name, due) == 0;
    free(due);
    json_decref(summary);
    free(path);
    return is_so;
}

void capture_remove_seeds(const char *parent, const char *case_name)
{
    DIR *entries = opendir(parent);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, case_name, strlen(case_name)) == 0 &&
            is_named_for_its_seed(parent, entry->d_name, case_name)) {
            capture_remove(parent, entry->d_name);
        }
    }
    if (entries) {
        closedir(entries);
    }
}

FILE *capture_create_file(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    FILE *file = fopen(path, "wxe");
    if (!file) {
        fatal("cannot write %s: %s", path, strerror(errno));
    }
    free(path);
    return file;
}

static void write_json(const char *folder, const char *name, json_t *json)
{
    FILE *file = capture_create_file(folder, name);
    /* Not json_dumpf, which overlooks a failed write of a key. */
    char *text = json_dumps(json, JSON_INDENT(2) | SUMMARY_PRECISION);
    if (fwrite(text, strlen(text), 1, file) != 1 || fputc('\n', file) == EOF || fclose(file) != 0) {
        fatal("cannot write %s: %s", name, strerror(errno));
    }
    free(text);
    json_decref(json);
}

void capture_write_claims(const char *folder, json_t *summary, const KernelAccount *kernel)
{
    write_json(folder, "summary.json", json_incref(summary));
    write_json(folder, "environment.json", environment_describe());
    if (kernel) {
        write_json(folder, "kernel.json", environment_kernel_account(kernel));
    }
}
