#include "core/census.h"

#include "support/memory.h"

enum {
    LONGEST_HISTORY = 2000
};

static void append(Census *census)
{
    census->history = memory_reserve(census->history, &census->capacity, census->length + 1,
                                     sizeof *census->history);
    census->history[census->length++] = census->now;
}

void census_init(Census *census, int64_t replicas)
{
    *census = (Census){.now.serving = replicas,
                       .existing.level = replicas,
                       .ready.level = replicas,
                       .peak = replicas,
                       .least_serving = replicas};
    append(census);
}

void census_reach(Census *census, int64_t now_ns)
{
    CensusEntry *now = &census->now;
    if (now->ns == now_ns) {
        return;
    }
    census->peak = larger(census->peak, census->existing.level);
    census->least_serving = smaller(census->least_serving, now->serving);
    CensusEntry *last = &census->history[census->length - 1];
    if (now->ns == 0) {
        *last = *now;
    } else if (census->length < LONGEST_HISTORY &&
               (now->starting != last->starting || now->serving != last->serving ||
                now->draining != last->draining)) {
        append(census);
    }
    now->ns = now_ns;
}
