#include "clock/sharing.h"

enum {
    FRACTION_BITS = 32,
    ORDER_BITS = 32, /* a heap key is the mark, then the order of entry */
};

/* The pace is what the threads get over what they could use, both in billionths of a core. */
typedef struct {
    Wide given, wanted;
} Pace;

static Pace pace_of(const Sharing *sharing)
{
    int64_t count = (int64_t)sharing->computing.count;
    return (Pace){(Wide)cores_in_use(sharing->cores, count), (Wide)(count * BILLION)};
}

/* (amount x times + extra) / over, where `times`, `extra` and `over` fit 62 bits. The product may
 * not fit, and a result that is beyond any time of a run is cut short. */
static Wide scale(Wide amount, Wide times, Wide extra, Wide over)
{
    if (amount >> 64 == 0) {
        return (amount * times + extra) / over;
    }
    Wide beyond = (Wide)1 << 100;
    Wide whole = amount / over;
    return whole > beyond / times ? beyond : whole * times + (amount % over * times + extra) / over;
}

static void catch_up(Sharing *sharing, int64_t now_ns)
{
    if (sharing->cores->period_ns) {
        sharing->served += (Wide)quota_spend(&sharing->quota, sharing->cores,
                                             (int64_t)sharing->computing.count, now_ns)
                           << FRACTION_BITS;
        sharing->updated_ns = now_ns;
        return;
    }
    Wide elapsed = (Wide)(now_ns - sharing->updated_ns) << FRACTION_BITS;
    Pace pace = pace_of(sharing);
    sharing->served +=
        elapsed && pace.given < pace.wanted ? scale(elapsed, pace.given, 0, pace.wanted) : elapsed;
    sharing->updated_ns = now_ns;
}

static Wide mark_of(const HeapEntry *entry)
{
    return heap_key(entry) >> ORDER_BITS;
}

static Wide work_left(const Sharing *sharing, const HeapEntry *entry)
{
    return mark_of(entry) > sharing->served ? mark_of(entry) - sharing->served : 0;
}

static void insert(Sharing *sharing, Thread *thread, Wide mark)
{
    Wide key = mark << ORDER_BITS | sharing->next_order++;
    heap_insert(&sharing->computing, (HeapEntry){(uint64_t)(key >> 64), (uint64_t)key, thread});
}

static Wide divide_up(Wide dividend, Wide divisor)
{
    return (dividend + divisor - 1) / divisor;
}

void sharing_add(Sharing *sharing, Thread *thread, int64_t now_ns, int64_t work_ns)
{
    catch_up(sharing, now_ns);
    insert(sharing, thread, sharing->served + ((Wide)work_ns << FRACTION_BITS));
}

void sharing_remove(Sharing *sharing, Thread *thread, int64_t now_ns)
{
    catch_up(sharing, now_ns);
    heap_remove(&sharing->computing, thread);
}

int64_t sharing_left(Sharing *sharing, const Thread *thread, int64_t now_ns)
{
    catch_up(sharing, now_ns);
    const HeapEntry *entry = heap_find(&sharing->computing, thread);
    return entry ? (int64_t)divide_up(work_left(sharing, entry), (Wide)1 << FRACTION_BITS) : 0;
}

void sharing_reduce(Sharing *sharing, Thread *thread, int64_t work_ns)
{
    Wide mark = mark_of(heap_find(&sharing->computing, thread));
    heap_remove(&sharing->computing, thread);
    insert(sharing, thread, mark - ((Wide)work_ns << FRACTION_BITS));
}

static Wide done_at_pace_ns(const Sharing *sharing, Wide left)
{
    Pace pace = pace_of(sharing);
    if (pace.given < pace.wanted) {
        left = scale(left, pace.wanted, pace.given - 1, pace.given);
    }
    return (Wide)sharing->updated_ns + divide_up(left, (Wide)1 << FRACTION_BITS);
}

int64_t sharing_next_done_ns(const Sharing *sharing)
{
    Wide left = work_left(sharing, heap_first(&sharing->computing));
    Wide done_ns = sharing->cores->period_ns ? quota_done_ns(&sharing->quota, sharing->cores,
                                                             (int64_t)sharing->computing.count,
                                                             (int64_t)(left >> FRACTION_BITS))
                                             : done_at_pace_ns(sharing, left);
    return done_ns < (Wide)ENDLESS ? (int64_t)done_ns : ENDLESS - 1;
}

Thread *sharing_take_done(Sharing *sharing, int64_t now_ns)
{
    catch_up(sharing, now_ns);
    const HeapEntry *first = heap_first(&sharing->computing);
    if (!first || work_left(sharing, first) > 0) {
        return NULL;
    }
    Thread *thread = first->thread;
    heap_remove(&sharing->computing, thread);
    return thread;
}
