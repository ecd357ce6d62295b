"""Small bugs to plant in the lab. Each gives the file under lab/, the right text and the wrong."""

BUGS = {
    "a queue one too long": (
        "core/executor.c",
        "pool->unstarted >= pool->spec->executor.queue",
        "pool->unstarted > pool->spec->executor.queue",
    ),
    "a pool one thread too large": (
        "core/executor.c",
        "pool->workers.length < spec->max &&",
        "pool->workers.length <= spec->max &&",
    ),
    "a worker that takes the newest": (
        "core/executor.c",
        "pool->spec->executor.lifo ? pool->queue.last : pool->queue.first",
        "pool->queue.last",
    ),
    "a cancelled task that frees its slot": (
        "core/executor.c",
        "if (pool->spec->executor.remove_cancelled)",
        "if (pool)",
    ),
    "a core thread that retires": (
        "core/executor.c",
        "pool->workers.length > spec->core &&",
        "pool->workers.length > 0 &&",
    ),
    "blocked submitters that are forgotten": (
        "core/executor.c",
        "pool->blocked.first && !is_full(pool)",
        "pool->blocked.first && false",
    ),
    "a lost wake-up after a grant": (
        "core/thread.c",
        "if (wake != WAKE_EXPIRED) {",
        "if (wake != WAKE_EXPIRED && engine->events % 5 != 0) {",
    ),
    "a deadline that beats work due at the same time": (
        "core/thread.c",
        "TURN_SETTLE : TURN_DEADLINE",
        "TURN_SETTLE : TURN_READY",
    ),
    "an ignored interrupt that stops the wait": (
        "core/thread.c",
        "if (task->frame->step->ignore_interrupt)",
        "if (false)",
    ),
    "a release skipped on interrupt": (
        "core/semaphore.c",
        "if (frame->phase == HOLDING) {",
        "if (frame->phase == HOLDING) {"
        " if (task->error == ERROR_INTERRUPTED) { return FLOW_DONE; }",
    ),
    "a permit given back twice": (
        "core/semaphore.c",
        "free_permits += semaphore->free_permits != ENDLESS",
        "free_permits += 2 * (semaphore->free_permits != ENDLESS)",
    ),
    "a grant to the last waiter": (
        "core/semaphore.c",
        ": semaphore->waiters.first;",
        ": semaphore->waiters.last;",
    ),
    "a thief at the wrong end": (
        "core/stealing.c",
        "stocked[pick_victim(pool)]->deque.first",
        "stocked[pick_victim(pool)]->deque.last",
    ),
    "an owner at the wrong end": (
        "core/stealing.c",
        "worker->deque.first : worker->deque.last",
        "worker->deque.last : worker->deque.first",
    ),
    "a spare thread past the ceiling": (
        "core/compensation.c",
        "length < spec->max_threads",
        "length <= spec->max_threads",
    ),
    "an idle worker that is never signalled": (
        "core/compensation.c",
        "    if (pool->idle.last) {\n        wake_idle_worker(engine, pool);",
        "    if (pool->idle.last) {",
    ),
    "one attempt too many": (
        "core/retry.c",
        "task->attempt >= task->retry->attempts",
        "task->attempt > task->retry->attempts",
    ),
    "a backoff that never grows": (
        "core/retry.c",
        "scale_by(entry->delay_ns, spec->factor)",
        "entry->delay_ns",
    ),
    "a retry that costs no token": ("core/budget.c", "budget->tokens -= ONE_TOKEN;", ""),
    "an interrupt that outlives its task": (
        "core/task.c",
        "thread->role == ROLE_WORKER && !thread->task",
        "false",
    ),
    "a timeout one nanosecond early": (
        "core/core.h",
        "ENDLESS : engine->now_ns + ns;",
        "ENDLESS : engine->now_ns + ns - (ns > 0);",
    ),
    "waste that a later join does not undo": (
        "core/accounts.c",
        "child->waste_from_ns = child->cancelled_ns;",
        "(void)child;",
    ),
    "a window that includes its end": (
        "core/accounts.c",
        "at < window->to_ns",
        "at <= window->to_ns",
    ),
    "a wrong default for fairness": ("scenario/resources.c", '"fair"), true)', '"fair"), false)'),
    "a wrong default for min_runnable": (
        "scenario/resources.c",
        '"min_runnable"), UNIT_COUNT, 1)',
        '"min_runnable"), UNIT_COUNT, 0)',
    ),
    "an off-by-one percentile": (
        "evidence/statistics.c",
        "(percents[i] * total + 99) / 100",
        "percents[i] * total / 100 + 1",
    ),
}
