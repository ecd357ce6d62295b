/* Starting the oracle or the importer, always as a process of its own. */
#pragma once

#include <sys/types.h>

/* Starts a program from beside this one, or else from PATH. It ends at the latest with the calling
 * thread. `arguments` begins with the program's name and ends with NULL; `input` and `output`
 * become its stdin and stdout. */
pid_t companion_start(char *const *arguments, int input, int output);

/* Likewise, but in place of this process. */
_Noreturn void companion_become(char *const *arguments);

/* Waits for a child and returns its exit code: EXIT_BUG if a signal ended it. */
int process_wait(pid_t process);

/* Ends the process unless that program can be found, so that a study does not run in vain. */
void companion_check(const char *name);
