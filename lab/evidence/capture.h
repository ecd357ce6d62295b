/* Capture folders. A case's folder is built aside and then takes the old one's place, whole. */
#pragma once

#include "clock/kernel.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    MOST_REPEATS = 1000
};

/* Ends the process unless `parent` can be written, and `parent/name` is absent or holds only a
 * capture or numbered repeats of one. With no name it checks the parent alone. */
void capture_check_destination(const char *parent, const char *name);

/* Makes the staging folder for `parent/name` and returns its path. Until capture_commit, a signal
 * or a fatal error removes it, and after a kill the next run does. One is open at a time. */
const char *capture_stage(const char *parent, const char *name);
void capture_commit(const char *parent, const char *name);

/* Removes `parent/name` if it holds a capture and nothing else. */
void capture_remove(const char *parent, const char *name);

/* The name under which a study keeps that seed of a case, for the caller to free. */
char *capture_seed_name(const char *case_name, int64_t seed);

/* Removes the captures in `parent` that a study kept of that case. Copies under other names stay.
 */
void capture_remove_seeds(const char *parent, const char *case_name);

/* Removes the staging folder, for a run that has failed in another process. */
void capture_abandon(void);

FILE *capture_create_file(const char *folder, const char *name);

/* Writes the files that stand beside the log. `kernel` may be NULL. */
void capture_write_claims(const char *folder, json_t *summary, const KernelAccount *kernel);
