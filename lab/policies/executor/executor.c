/* ThreadPoolExecutor. */
#include "policies/children/children.h"
#include "policies/executor/changes.h"
#include "policies/lines.h"
#include "support/hot.h"

static const EventType EVENT_OVERFLOW = {NAME("overflow")};
static const EventType EVENT_WORKER_WOKE = {NAME("worker_woke")};

static const Key GROW_KEYS[] = {{"every", "plainDuration", REQUIRED}, {NULL}};
static const Key CODEL_KEYS[] = {
    {"target", "plainDuration|null"}, {"interval", "plainDuration|null"}, {NULL}};

typedef enum {
    ON_FULL_ABORT,
    ON_FULL_CALLER_RUNS,
    ON_FULL_DISCARD,
    ON_FULL_DISCARD_OLDEST,
    ON_FULL_BLOCK,
} OnFull;

typedef struct {
    int64_t core, max, queue, keep_alive_ns;
    int64_t grow_every_ns;
    int64_t drop_after_ns, standing_drop_ns; /* the second once the queue has stood for the first */
    OnFull on_full;
    Order order;
    bool threads_first, remove_cancelled, hands_off_by_queue;
} ExecutorSpec;

typedef struct {
    Pool pool;
    int64_t unstarted; /* the entries that count against the queue's bound */
    int64_t filled_ns; /* when the queue last stopped being empty */
    Timer growth;
    Lines lines;
} Executor;

typedef struct {
    Worker worker;
    bool woken; /* to look in the queue */
} ExecutorWorker;

typedef struct {
    int64_t overflow;
} Figures;

static void read_pool_size(Reader *reader, Node node, ExecutorSpec *spec)
{
    Node threads = node_key(reader, node, "threads");
    Node core = node_key(reader, node, "core");
    Node max = node_key(reader, node, "max");
    if (threads.json ? core.json || max.json : !core.json || !max.json) {
        reader_refuse(reader, node, "give either \"threads\", or both \"core\" and \"max\"");
    }
    spec->core = read_plain(reader, threads.json ? threads : core, UNIT_COUNT, 0);
    spec->max = read_between(reader, threads.json ? threads : max, 1, ENDLESS, 0);
    if (spec->max < spec->core) {
        reader_refuse(reader, max, "must be at least \"core\"");
    }
}

static void read_growth(Reader *reader, Node node, ExecutorSpec *spec)
{
    spec->grow_every_ns = ENDLESS;
    if (json_is_object(node.json)) {
        read_members(reader, node, GROW_KEYS);
        spec->grow_every_ns =
            read_positive(reader, node_required(reader, node, "every"), UNIT_DURATION, 0);
    } else {
        spec->threads_first = read_word(reader, node, WORDS("queue_first", "threads_first"));
    }
}

static void read_dropping(Reader *reader, Node node, ExecutorSpec *spec)
{
    if (json_is_object(node.json)) {
        read_members(reader, node, CODEL_KEYS);
        spec->drop_after_ns =
            read_plain(reader, node_option(reader, node, "interval"), UNIT_DURATION, BILLION / 10);
        spec->standing_drop_ns =
            read_plain(reader, node_option(reader, node, "target"), UNIT_DURATION, BILLION / 200);
    } else {
        spec->drop_after_ns = spec->standing_drop_ns =
            read_plain(reader, node, UNIT_DURATION, ENDLESS);
    }
}

static const void *read_executor(Reader *reader, Node node)
{
    ExecutorSpec *spec = reader_allocate(reader, sizeof *spec);
    read_pool_size(reader, node, spec);
    spec->queue = read_plain(reader, node_key(reader, node, "queue"), UNIT_COUNT, ENDLESS);
    Node on_full = node_key(reader, node, "on_full");
    spec->on_full = (OnFull)read_word(
        reader, on_full, WORDS("abort", "caller_runs", "discard", "discard_oldest", "block"));
    spec->keep_alive_ns =
        read_plain(reader, node_key(reader, node, "keep_alive"), UNIT_DURATION, 60 * BILLION);
    read_growth(reader, node_option(reader, node, "grow"), spec);
    read_dropping(reader, node_option(reader, node, "drop_after"), spec);
    spec->hands_off_by_queue =
        read_word(reader, node_option(reader, node, "handoff"), WORDS("direct", "queue")) &&
        spec->queue > 0;
    spec->order = (Order)read_word(reader, node_key(reader, node, "order"),
                                   WORDS("fifo", "turns", "priority", "lifo"));
    spec->remove_cancelled = read_flag(reader, node_key(reader, node, "remove_cancelled"), false);
    if (spec->on_full == ON_FULL_DISCARD_OLDEST && spec->queue == 0) {
        reader_refuse(reader, on_full,
                      "discard_oldest needs a queue of at least 1 (with none, the JDK overflows "
                      "its stack)");
    }
    return spec;
}

static const ExecutorSpec *spec_of(const Pool *pool)
{
    return pool->resource.spec->settings;
}

static bool is_full(const Pool *pool)
{
    return ((const Executor *)pool)->unstarted >= spec_of(pool)->queue;
}

/* Keeps the timer set exactly while it could add a thread for a queued task. */
static void watch_growth(Engine *engine, Pool *pool)
{
    const ExecutorSpec *spec = spec_of(pool);
    Timer *growth = &((Executor *)pool)->growth;
    if (spec->grow_every_ns == ENDLESS) {
        return;
    }
    if (!pool->queue.first || pool->workers.length >= spec->max) {
        timer_stop(engine, growth);
    } else if (!growth->thread) {
        timer_set(engine, growth, engine_deadline(engine, spec->grow_every_ns));
    }
}

static Worker *add_worker(Engine *engine, Pool *pool)
{
    Worker *worker = pool_add_worker(engine, pool);
    watch_growth(engine, pool);
    return worker;
}

/* Marks an entry that found a queue which had not been empty for a whole interval. */
static const AttachmentType MET_STANDING_QUEUE = {sizeof(Attachment)};

static void enqueue(Engine *engine, Task *task)
{
    Pool *pool = task->pool;
    Executor *executor = (Executor *)pool;
    if (!pool->queue.first) {
        executor->filled_ns = engine->now_ns;
    }
    if (!task->started && engine->now_ns - executor->filled_ns > spec_of(pool)->drop_after_ns) {
        task_attach(engine, task, &MET_STANDING_QUEUE);
    }
    pool_enqueue(engine, task, &pool->queue, NULL);
    executor->unstarted += !task->started;
    if (order_has_lines(spec_of(pool)->order)) {
        lines_join(engine, &executor->lines, spec_of(pool)->order, task);
    }
    watch_growth(engine, pool);
    if (pool->idle.first && spec_of(pool)->hands_off_by_queue) {
        ExecutorWorker *sleeper = OWNER(pool->idle.first, ExecutorWorker, worker.idle_link);
        list_remove(&pool->idle, &sleeper->worker.idle_link);
        sleeper->woken = true;
        thread_wake(engine, sleeper->worker.thread);
    }
}

static void unlink_entry(Engine *engine, Task *task)
{
    list_remove(&task->pool->queue, &task->link);
    if (order_has_lines(spec_of(task->pool)->order)) {
        lines_leave(engine, task);
    }
    ((Executor *)task->pool)->unstarted -= !task->started;
    watch_growth(engine, task->pool);
}

/* Removes an entry that will never start. One that was not cancelled gets `outcome`. */
static APART void drop_entry(Engine *engine, Task *task, Outcome outcome)
{
    unlink_entry(engine, task);
    if (task->outcome == OUTCOME_NONE) {
        task_conclude(engine, task, outcome,
                      outcome == OUTCOME_REJECTED ? &task->pool->resource : NULL);
    }
    if (task->outcome == OUTCOME_CANCELLED) {
        pool_log_dequeued(engine, task);
    }
    task_release(engine, task);
}

static Task *take_blocked(Engine *engine, Pool *pool)
{
    Task *task = entry_at(pool->blocked.first);
    pool_unblock(engine, task);
    return task;
}

static void admit_blocked(Engine *engine, Pool *pool)
{
    while (pool->blocked.first && !is_full(pool)) {
        Task *task = take_blocked(engine, pool);
        enqueue(engine, task);
        pool_release_submitter(engine, task, WAKE_GRANTED);
    }
}

/* Only an offer can tell that a worker has gone, so keep-alive needs no timer. */
static void retire_idle_workers(Engine *engine, Pool *pool)
{
    const ExecutorSpec *spec = spec_of(pool);
    while (pool->workers.length > spec->core && pool->idle.first) {
        Worker *worker = OWNER(pool->idle.first, Worker, idle_link);
        if (engine->now_ns - worker->idle_since_ns < spec->keep_alive_ns) {
            return;
        }
        pool_retire_worker(engine, worker);
        watch_growth(engine, pool);
    }
}

/* Returns the worker, new or idle, that takes the next task at once; or NULL. */
static Worker *find_worker(Engine *engine, Pool *pool, bool may_overfill)
{
    const ExecutorSpec *spec = spec_of(pool);
    if (pool->workers.length < spec->core || pool->workers.length == 0) {
        return add_worker(engine, pool);
    }
    if (pool->idle.first && spec->hands_off_by_queue && (may_overfill || !is_full(pool))) {
        return NULL;
    }
    if (pool->idle.first && !spec->hands_off_by_queue) {
        /* A SynchronousQueue keeps its takers on a stack. */
        Link *link = spec->queue == 0 ? pool->idle.last : pool->idle.first;
        list_remove(&pool->idle, link);
        return OWNER(link, Worker, idle_link);
    }
    if (pool->workers.length < spec->max && (spec->threads_first || is_full(pool))) {
        return add_worker(engine, pool);
    }
    return NULL;
}

static void discard_oldest(Engine *engine, Pool *pool)
{
    Link *link = pool->queue.first;
    while (entry_at(link)->started) {
        link = link->next;
    }
    drop_entry(engine, entry_at(link), OUTCOME_DISCARDED);
}

static APART Offer overflow(Engine *engine, Task *task)
{
    Pool *pool = task->pool;
    engine_log(engine, (Event){&EVENT_OVERFLOW, task, .resource = &pool->resource});
    ((Figures *)pool->resource.tally->own)->overflow++;
    OnFull policy = spec_of(pool)->on_full;
    if (pool->shut_down) {
        /* The JDK's other handlers drop the task without a word once the pool is shut down. */
        policy =
            policy == ON_FULL_ABORT || policy == ON_FULL_BLOCK ? ON_FULL_ABORT : ON_FULL_DISCARD;
    }
    Order order = spec_of(pool)->order;
    bool may_displace = order_has_lines(order) && !pool->shut_down &&
                        (policy == ON_FULL_ABORT || policy == ON_FULL_DISCARD);
    Task *victim = may_displace ? lines_victim(&((Executor *)pool)->lines, order, task) : NULL;
    if (victim) {
        drop_entry(engine, victim, policy == ON_FULL_ABORT ? OUTCOME_REJECTED : OUTCOME_DISCARDED);
        enqueue(engine, task);
        return OFFER_TAKEN;
    }
    switch (policy) {
    case ON_FULL_CALLER_RUNS:
        return OFFER_CALLER_RUNS;
    case ON_FULL_DISCARD:
        task_conclude(engine, task, OUTCOME_DISCARDED, NULL);
        return OFFER_TAKEN;
    case ON_FULL_DISCARD_OLDEST:
        discard_oldest(engine, pool);
        enqueue(engine, task);
        return OFFER_TAKEN;
    case ON_FULL_BLOCK:
        return pool_block(engine, task);
    default:
        task_conclude(engine, task, OUTCOME_REJECTED, &pool->resource);
        return OFFER_REJECTED;
    }
}

static HOT Offer offer(Engine *engine, Task *task, Thread *from)
{
    (void)from;
    Pool *pool = task->pool;
    if (pool->shut_down && !task->started) {
        return overflow(engine, task);
    }
    retire_idle_workers(engine, pool);
    Worker *worker = find_worker(engine, pool, task->started);
    if (worker) {
        pool_run(engine, task, worker->thread);
        thread_wake(engine, worker->thread);
    } else if (task->started || !is_full(pool)) {
        enqueue(engine, task);
    } else {
        return overflow(engine, task);
    }
    return OFFER_TAKEN;
}

static bool is_stale(const Engine *engine, const Task *task)
{
    const ExecutorSpec *spec = spec_of(task->pool);
    bool met_standing_queue = attachment_find(task->attachments, &MET_STANDING_QUEUE) != NULL;
    int64_t bound_ns = met_standing_queue ? spec->standing_drop_ns : spec->drop_after_ns;
    return !task->started && engine->now_ns - task->since_ns > bound_ns;
}

static HOT Flow next_task(Engine *engine, Worker *worker)
{
    Pool *pool = worker->pool;
    if (((ExecutorWorker *)worker)->woken) {
        engine_log(engine, (Event){&EVENT_WORKER_WOKE, .resource = &pool->resource,
                                   .thread = worker->thread});
        ((ExecutorWorker *)worker)->woken = false;
    }
    if (pool->queue.first) {
        Order order = spec_of(pool)->order;
        Task *task = order_has_lines(order)
                         ? lines_next(&((Executor *)pool)->lines)
                         : entry_at(order == ORDER_LIFO ? pool->queue.last : pool->queue.first);
        if (task->ended || is_stale(engine, task)) {
            drop_entry(engine, task, OUTCOME_REJECTED);
        } else {
            lines_note_served(order, task);
            unlink_entry(engine, task);
            pool_run(engine, task, worker->thread);
        }
        admit_blocked(engine, pool);
        return FLOW_ON;
    }
    if (pool->blocked.first) {
        Task *task = take_blocked(engine, pool);
        pool_run(engine, task, worker->thread);
        pool_release_submitter(engine, task, WAKE_GRANTED);
        return FLOW_ON;
    }
    pool_idle(engine, worker);
    return FLOW_YIELD;
}

static void grow(Engine *engine, Timer *timer)
{
    Pool *pool = &OWNER(timer, Executor, growth)->pool;
    engine_log(engine, (Event){&EVENT_TIMER, .resource = &pool->resource});
    Worker *worker = add_worker(engine, pool);
    for (Flow flow = FLOW_ON; flow == FLOW_ON && !worker->thread->task;) {
        flow = next_task(engine, worker);
    }
    if (worker->thread->task) {
        thread_wake(engine, worker->thread);
    }
}

static void init(Engine *engine, Resource *resource)
{
    (void)engine;
    Executor *executor = (Executor *)resource;
    executor->growth = (Timer){grow, .queue = &executor->pool.queue};
}

static void finish(Engine *engine, Resource *resource)
{
    timer_stop(engine, &((Executor *)resource)->growth);
    lines_finish(engine, &((Executor *)resource)->lines);
}

static bool borrows_threads(const ResourceSpec *resource)
{
    return ((const ExecutorSpec *)resource->settings)->on_full == ON_FULL_CALLER_RUNS;
}

static void note_cancelled(Engine *engine, Task *task)
{
    Pool *pool = task->pool;
    /* Otherwise the slot stays taken: the JDK only drops a cancelled task when a worker polls it.
     */
    if (spec_of(pool)->remove_cancelled) {
        drop_entry(engine, task, OUTCOME_CANCELLED);
        admit_blocked(engine, pool);
    }
}

static void drain(Engine *engine, Pool *pool, bool cancel)
{
    LIST_EACH (link, &pool->queue) {
        if (!entry_at(link)->started) {
            drop_entry(engine, entry_at(link), cancel ? OUTCOME_CANCELLED : OUTCOME_DRAINED);
        }
    }
}

static void put_figures(json_t *object, const ResourceSpec *spec, const ResourceTally *tally)
{
    (void)spec;
    figure_put(object, "peak_threads", tally->peak_threads);
    figure_put(object, "overflow", ((const Figures *)tally->own)->overflow);
    figure_put(object, "caller_runs", tally->caller_runs);
}

/* The size that an executor can really reach. */
static int64_t reachable_threads(const ExecutorSpec *spec)
{
    return spec->queue == ENDLESS && !spec->threads_first && spec->grow_every_ns == ENDLESS
               ? larger(spec->core, 1)
               : spec->max;
}

static int64_t busy_size(const ResourceSpec *resource)
{
    return reachable_threads(resource->settings);
}

static int64_t scaling_size(const ResourceSpec *resource)
{
    return ((const ExecutorSpec *)resource->settings)->max;
}

static double capacity(const ResourceSpec *resource)
{
    return advice_amount(reachable_threads(resource->settings));
}

static void check_growth(Advisor *advisor, const ResourceSpec *resource)
{
    const ExecutorSpec *spec = resource->settings;
    if (reachable_threads(spec) < spec->max) {
        advice_warn(
            advisor,
            "%s: \"max\" is never reached, since the pool grows past %s only when its "
            "queue is full; bound the queue, raise \"core\", or use \"grow\": \"threads_first\"",
            resource->path, text_count(reachable_threads(spec)).text);
    }
}

static void check_join(Advisor *advisor, const Step *fork, const Step *join, double count,
                       const Setting *setting)
{
    const ResourceSpec *pool = fork->resource;
    const ExecutorSpec *spec = pool->settings;
    bool waits = spec->on_full == ON_FULL_BLOCK || spec->on_full == ON_FULL_CALLER_RUNS;
    if (spec->queue > 0 && count > advice_amount(spec->queue) && spec->max != ENDLESS &&
        !spec->hands_off_by_queue && !waits) {
        advice_warn(
            advisor,
            "%s: this burst of %s is larger than the queue of \"%s\", so a real JDK pool may reject part of it beside idle threads; try \"handoff\": \"queue\" too",
            fork->path, text_amount(count).text, pool->name);
    }
    if (!join || spec->max == ENDLESS) {
        return;
    }
    if (pool == setting->pool && join_blocks(join) &&
        (spec->queue > 0 || spec->on_full == ON_FULL_BLOCK)) {
        advice_warn(
            advisor,
            "%s: a blocking join on the task's own pool \"%s\" stalls once all %s workers wait "
            "there; use a second pool, or \"blocking\": false",
            join->path, pool->name, text_count(reachable_threads(spec)).text);
    }
    bool discards = spec->on_full == ON_FULL_DISCARD || spec->on_full == ON_FULL_DISCARD_OLDEST;
    if (discards && spec->queue != ENDLESS && !isfinite(advice_mean(&join->timeout))) {
        advice_warn(
            advisor,
            "%s: this join has no timeout, and waits forever for a task that \"%s\" discards; add "
            "a timeout, or use \"abort\"",
            join->path, pool->name);
    }
}

static const PoolType EXECUTOR_POOL = {sizeof(ExecutorWorker), offer, next_task, note_cancelled,
                                       drain};

static const ResourceType EXECUTOR = {
    "executor",
    "A pool like ThreadPoolExecutor.",
    KEYS({"type"}, ABOUT_KEY, {"threads", "positiveCount"}, {"core", "plainCount"},
         {"max", "positiveCount"}, {"queue", "plainCount"},
         {"on_full", "'abort|'caller_runs|'discard|'discard_oldest|'block"},
         {"keep_alive", "plainDuration"},
         {"grow", "'queue_first|'threads_first|null", .members = GROW_KEYS},
         {"drop_after", "plainDuration|null", .members = CODEL_KEYS},
         {"handoff", "'direct|'queue|null"}, {"order", "'fifo|'lifo|'turns|'priority"},
         {"remove_cancelled", "flag"}),
    "{\"oneOf\": [{\"required\": [\"threads\"]}, {\"required\": [\"core\"]}],"
    " \"dependencies\": {\"core\": [\"max\"], \"max\": [\"core\"]}}",
    .read = read_executor,
    .size = sizeof(Executor),
    .init = init,
    .finish = finish,
    .borrows_threads = borrows_threads,
    .pool = &EXECUTOR_POOL,
    .figures_size = sizeof(Figures),
    .put_figures = put_figures,
    .busy_size = busy_size,
    .scaling_size = scaling_size,
    .capacity = capacity,
    .advise = check_growth,
    .advise_fork = check_join,
};

const Policy EXECUTOR_POLICY = {&EXECUTOR, .offer_changes = executor_offer_changes};
