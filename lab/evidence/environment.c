#include "evidence/environment.h"

#include "support/fatal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define QUOTE(token) #token
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)
#ifdef __clang__
#define COMPILER "clang " DOTTED(__clang_major__, __clang_minor__, __clang_patchlevel__)
#else
#define COMPILER "gcc " DOTTED(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__)
#endif

static const long long END_OF_YEAR_9999 = 253402300799;

static time_t capture_time(void)
{
    const char *fixed = getenv("SOURCE_DATE_EPOCH");
    if (!fixed || !*fixed) {
        return time(NULL);
    }
    char *rest = NULL;
    long long seconds = strtoll(fixed, &rest, 10);
    if (*rest || seconds < 0 || seconds > END_OF_YEAR_9999) {
        fatal("SOURCE_DATE_EPOCH must be a whole number of seconds since 1970");
    }
    return (time_t)seconds;
}

json_t *environment_describe(void)
{
    time_t now = capture_time();
    struct tm calendar;
    char utc[32];
    strftime(utc, sizeof utc, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &calendar));
    struct utsname system;
    uname(&system);
    /* What follows the numbers is chosen by whoever built the kernel, and may name a host. */
    system.release[strspn(system.release, "0123456789.")] = '\0';
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:I}", "utc", utc, "evlab", EVLAB_VERSION,
                     "compiler", COMPILER, "os", system.sysname, "os_version", system.release,
                     "architecture", system.machine, "processors",
                     (json_int_t)sysconf(_SC_NPROCESSORS_ONLN));
}

json_t *environment_kernel_account(const KernelAccount *kernel)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I}", "wall_ns", (json_int_t)kernel->wall_ns, "cpu_ns",
                     (json_int_t)kernel->cpu_ns, "peak_threads", (json_int_t)kernel->peak_threads,
                     "voluntary_switches", (json_int_t)kernel->voluntary_switches,
                     "involuntary_switches", (json_int_t)kernel->involuntary_switches);
}
