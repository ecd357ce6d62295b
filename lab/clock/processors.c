#include "clock/processors.h"

#include "core/cores.h"

static Processor *create(Processors *processors, const Cores *cores)
{
    Processor *processor = arena_allocate(&processors->all, 1, sizeof *processor);
    processor->sharing.cores = cores;
    processor->alarm.order = processors->all.count;
    if (!processors->first) {
        processors->first = processor;
    }
    return processor;
}

Processor *processors_find(Processors *processors, const Thread *thread, const Scenario *scenario)
{
    Replica *replica = cores_owner(thread->task->replica);
    const Cores *cores = replica ? &replica->service->spec->cores : &scenario->cores;
    if (!cores_are_limited(cores)) {
        return NULL;
    }
    if (replica) {
        Processor *own = replica->processor =
            replica->processor ? replica->processor : create(processors, cores);
        if (own->additions != replica->additions) {
            own->sharing.quota.used_ns = 0;
        }
        own->additions = replica->additions;
        return own;
    }
    return processors->top = processors->top ? processors->top : create(processors, cores);
}

void processors_update(Processors *processors, Processor *processor)
{
    Thread *alarm = &processor->alarm;
    if (alarm->slot) {
        heap_remove(&processors->busy, alarm);
    }
    if (processor->sharing.computing.count > 0) {
        heap_insert(
            &processors->busy,
            (HeapEntry){(uint64_t)sharing_next_done_ns(&processor->sharing), alarm->order, alarm});
    }
}

static Thread *take_done(Processors *processors, Processor *processor, int64_t now_ns)
{
    bool is_behind = processor->sharing.updated_ns < now_ns;
    Thread *done = sharing_take_done(&processor->sharing, now_ns);
    if (done || is_behind) {
        processors_update(processors, processor);
    }
    return done;
}

Thread *processors_take_done(Processors *processors, int64_t now_ns)
{
    /* The first also catches up at every instant. That rounds as the logs of engine 1 have it. */
    Thread *done =
        processors->first->alarm.slot ? take_done(processors, processors->first, now_ns) : NULL;
    const HeapEntry *next = heap_first(&processors->busy);
    if (done || !next || (int64_t)next->major > now_ns) {
        return done;
    }
    return take_done(processors, OWNER(next->thread, Processor, alarm), now_ns);
}

Thread *processors_next(const Processors *processors, int64_t *when_ns)
{
    const HeapEntry *next = heap_first(&processors->busy);
    *when_ns = (int64_t)next->major;
    return heap_first(&OWNER(next->thread, Processor, alarm)->sharing.computing)->thread;
}

void processors_finish(Processors *processors)
{
    for (size_t i = 0; i < processors->all.count; i++) {
        heap_finish(&((Processor *)processors->all.blocks[i])->sharing.computing);
    }
    heap_finish(&processors->busy);
    arena_finish(&processors->all);
}
