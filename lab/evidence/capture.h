/* Capture folders. A case's folder is built aside and then takes the old one's place, whole. */
#pragma once

#include "clock/kernel.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    MOST_REPEATS = 1000
};

/* True if the folder is absent, or holds only a capture or numbered repeats of one. */
bool capture_may_replace(const char *folder);

/* Makes the staging folder for `parent/name` and returns its path. Until capture_commit, a signal
 * or a fatal error removes it. One is open at a time. */
const char *capture_stage(const char *parent, const char *name);
void capture_commit(const char *folder);

/* Removes the staging folder, for a run that has failed in another process. */
void capture_abandon(void);

/* Makes a folder and its parents. */
void capture_make_folder(const char *path);
FILE *capture_create_file(const char *folder, const char *name);

/* Writes the files that stand beside the log. `kernel` may be NULL. */
void capture_write_claims(const char *folder, json_t *summary, const KernelAccount *kernel);
