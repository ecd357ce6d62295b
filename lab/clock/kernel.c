#include "clock/kernel.h"

#include "support/fatal.h"
#include "support/quantity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int64_t kernel_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * BILLION + now.tv_nsec;
}

void kernel_count_threads(KernelAccount *account)
{
    static const char LABEL[] = "Threads:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) {
        fatal("cannot read the kernel's count of threads from /proc: %s", strerror(errno));
    }
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, LABEL, strlen(LABEL)) == 0) {
            account->peak_threads =
                larger(account->peak_threads, strtoll(line + strlen(LABEL), NULL, 10));
        }
    }
    fclose(status);
}

static void add_usage(KernelAccount *account, int64_t sign)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    account->cpu_ns += sign * kernel_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    account->voluntary_switches += sign * usage.ru_nvcsw;
    account->involuntary_switches += sign * usage.ru_nivcsw;
}

void kernel_account_open(KernelAccount *account)
{
    *account = (KernelAccount){.wall_ns = -kernel_clock_ns(CLOCK_MONOTONIC)};
    add_usage(account, -1);
    kernel_count_threads(account);
}

void kernel_account_close(KernelAccount *account)
{
    add_usage(account, 1);
    account->wall_ns += kernel_clock_ns(CLOCK_MONOTONIC);
}
