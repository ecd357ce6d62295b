/* Scenarios that a study writes. */
#pragma once

#include "study/options.h"

/* Gives it an `about`, with a hash by which written_is_untouched knows it. */
void written_stamp(json_t *document, const char *about);

/* Whether the file is one that a study wrote, and that nobody has worked on since. */
bool written_is_untouched(const char *path);

/* For option_check_outputs. The path may be NULL. */
Output written_output(const char *path);

/* In YAML if its name says so. */
void written_save(json_t *document, const char *path);

/* Saves what `changed` has other than `original`, the document of `base`, in a file that extends
 * it. No key may be missing from it, and `inject` must be the same. */
void written_save_patch(const char *base, json_t *original, json_t *changed, const char *about,
                        const char *path);
