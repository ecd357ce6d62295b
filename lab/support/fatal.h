/* Leaving the process when it cannot go on. */
#pragma once

enum {
    EXIT_DIFFERS = 1,
    EXIT_USAGE = 2,
    EXIT_UNHEALTHY = 3,
    EXIT_UNKNOWN = 4,
    EXIT_BUG = 70,
};

/* Names the function that removes half-written files. It must be async-signal-safe. */
void fatal_set_cleanup(void (*cleanup)(void));

/* Makes Ctrl-C and its kin run the cleanup, and turns write signals into write errors. */
void fatal_catch_signals(void);

/* For a failure of the machine: prints the message, cleans up and exits with EXIT_USAGE. */
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fatal_bug(const char *condition, const char *function)
    __attribute__((cold, noinline));

/* An assertion that stays on in release builds and exits with EXIT_BUG. */
#define INVARIANT(condition) ((condition) ? (void)0 : fatal_bug(#condition, __func__))
