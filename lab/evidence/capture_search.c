#include "evidence/capture_search.h"

#include "support/memory.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    CaptureFound *found;
    void *context;
    json_t *seen;
} Search;

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool is_new_folder(Search *search, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return false;
    }
    char *key = memory_format("%llu:%llu", (unsigned long long)status.st_dev,
                              (unsigned long long)status.st_ino);
    bool is_new = !json_object_get(search->seen, key);
    json_object_set_new(search->seen, key, json_true());
    free(key);
    return is_new;
}

static bool is_evidence(const char *name)
{
    return strcmp(name, "events.jsonl") == 0 || strcmp(name, "summary.json") == 0;
}

static void search_folder(Search *search, const char *folder)
{
    if (!is_new_folder(search, folder)) {
        return;
    }
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) {
        search->found(folder, errno, search->context);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (is_evidence(entries[i]->d_name)) {
            search->found(folder, 0, search->context);
            break;
        }
    }
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *inner = memory_format("%s%s%s", folder, separator, entries[i]->d_name);
        search_folder(search, inner);
        free(inner);
        free(entries[i]);
    }
    free(entries);
}

void capture_search(const char *top, CaptureFound *found, void *context)
{
    Search search = {found, context, json_object()};
    search_folder(&search, top);
    json_decref(search.seen);
}
