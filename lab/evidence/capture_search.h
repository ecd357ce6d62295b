/* Finding the captures under a folder. */
#pragma once

/* `error` is 0 for a capture, or the errno of a folder that could not be listed. */
typedef void CaptureFound(const char *folder, int error, void *context);

/* Reports each folder that holds a log or a summary, in the order of their names. Hidden folders
 * are left out. Links are followed, but each folder only once. */
void capture_search(const char *top, CaptureFound *found, void *context);
