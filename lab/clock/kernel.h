/* The kernel's own account of a real run: a second witness beside the log. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef struct {
    int64_t wall_ns, cpu_ns, peak_threads, voluntary_switches, involuntary_switches;
} KernelAccount;

int64_t kernel_clock_ns(clockid_t clock);

/* The account covers the time between these two calls. */
void kernel_account_open(KernelAccount *account);
void kernel_account_close(KernelAccount *account);

/* Asks how many threads the process has now, and keeps the most. */
void kernel_count_threads(KernelAccount *account);
