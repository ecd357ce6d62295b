#include "study/companion.h"

#include "support/fatal.h"
#include "support/memory.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *companion_path(const char *name)
{
    char own_path[PATH_MAX] = "";
    ssize_t length = readlink("/proc/self/exe", own_path, sizeof own_path - 1);
    char *beside = memory_format("%s/%s", dirname(own_path), name);
    if (length > 0 && access(beside, X_OK) == 0) {
        return beside;
    }
    free(beside);
    return memory_format("%s", name);
}

void companion_check(const char *name)
{
    char *program = companion_path(name);
    bool found = strchr(program, '/') != NULL;
    char *path = memory_format("%s", getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    for (char *rest = path; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        char *candidate = memory_format("%s/%s", *folder ? folder : ".", name);
        found = access(candidate, X_OK) == 0;
        free(candidate);
    }
    free(path);
    free(program);
    if (!found) {
        fatal("cannot start %s, from beside evlab or from PATH", name);
    }
}

pid_t companion_start(char *const *arguments, int input, int output)
{
    char *program = companion_path(arguments[0]);
    char *complaint =
        memory_format("evlab: cannot start %s, from beside evlab or from PATH\n", arguments[0]);
    pid_t parent = getpid();
    fflush(stdout);
    pid_t process = fork();
    if (process == 0) {
        /* Whatever ends evlab ends the oracle, which would otherwise hold the output open. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent && dup2(input, STDIN_FILENO) >= 0 &&
            dup2(output, STDOUT_FILENO) >= 0) {
            execvp(program, arguments);
        }
        _exit(write(STDERR_FILENO, complaint, strlen(complaint)) > 0 ? EXIT_USAGE : EXIT_BUG);
    }
    if (process < 0) {
        fatal("cannot start %s: %s", arguments[0], strerror(errno));
    }
    free(complaint);
    free(program);
    return process;
}

void companion_become(char *const *arguments)
{
    char *program = companion_path(arguments[0]);
    execvp(program, arguments);
    free(program);
    fatal("cannot start %s, from beside evlab or from PATH", arguments[0]);
}

int process_wait(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0) {
        if (errno != EINTR) {
            return EXIT_BUG;
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BUG;
}
