#include "support/fatal.h"

#include "support/text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Process-wide, because a signal handler can reach nothing else. */
static void (*volatile pending_cleanup)(void);

void fatal_set_cleanup(void (*cleanup)(void))
{
    pending_cleanup = cleanup;
}

static void clean_up(void)
{
    void (*cleanup)(void) = pending_cleanup;
    if (cleanup) {
        cleanup();
    }
}

static void on_signal(int number)
{
    clean_up();
    raise(number);
}

void fatal_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;
        /* A signal that nohup ignores stays ignored. */
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
    signal(SIGXFSZ, SIG_IGN);
}

void fatal(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    clean_up();
    fflush(stdout);
    text_complain("evlab: %s", message);
    /* Not exit(): a real run's other threads may still be using what it would tear down. */
    _exit(EXIT_USAGE);
}

void fatal_bug(const char *condition, const char *function)
{
    clean_up();
    fprintf(stderr, "evlab: internal error in %s: %s\n", function, condition);
    _exit(EXIT_BUG);
}
