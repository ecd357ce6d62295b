/* The HTML page of a check or a sweep, which the oracle's views draw. */
#pragma once

#include <jansson.h>

/* Takes over `studies`, a list of what oracle/evlab_oracle/views/study.py reads. Ends the process
 * if the page cannot be made. */
void page_write(json_t *studies, const char *path);

/* Ends the process unless a page can be drawn. Does nothing if the path is NULL. */
void page_check(const char *path);
