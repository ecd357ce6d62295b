"""Enters what happens in the queues and on the threads of pools."""

from ..log.formats import ANY_OUTCOME
from ..result import Json
from ..units import FOREVER
from .fold import Accounts
from .hooks import Hooks, Objection
from .invariants import known_task
from .state import Pool, Semaphore, Task

HOOKS = Hooks()


@HOOKS.on("submitted", observed=False)
def assign(accounts: Accounts, task: Task, event: Json) -> None:
    if "res" in event:
        task.pool = accounts.named(event, Pool)


@HOOKS.on("submitted", "queued", "overflow", "started", "rejected", exact=False)
def assign_and_enqueue(accounts: Accounts, task: Task, event: Json) -> None:
    """Any of these may be the first to name the pool, whose queue counts from `submitted`."""
    refused = isinstance(accounts.resources.get(event.get("res", "")), Semaphore)
    if "res" not in event or (refused and event["ev"] == "rejected"):
        return
    pool = accounts.named(event, Pool)
    if task.pool is None and task.started_at == FOREVER:
        task.pool = pool
        if task.outcome is None:
            task.queued = task.submitted_at, task.seq
            pool.enter()
    elif task.pool not in (None, pool):
        raise Objection(f"task {task.id} was submitted to another pool", task.seq, rule=known_task)


@HOOKS.on("queued", observed=False)
def enqueue(accounts: Accounts, task: Task, event: Json) -> None:
    if task.pool:
        task.queued = accounts.now, accounts.seq
        task.pool.unstarted += task.started_at == FOREVER
        task.pool.enter()


@HOOKS.on("dequeued", "discarded", "drained", "rejected", observed=False)
@HOOKS.on(*ANY_OUTCOME, exact=False)
def dequeue(accounts: Accounts, task: Task, event: Json) -> None:
    if task.queued and task.pool:
        task.pool.leave(*task.queued, accounts.now)
        task.pool.unstarted -= task.started_at == FOREVER
        task.queued = None


@HOOKS.on("overflow")
def overflow(accounts: Accounts, task: Task, event: Json) -> None:
    task.overflow = "abort"
    if task.pool:
        task.overflow = "shutdown" if task.pool.shut else task.pool.on_full
        task.pool.overflow += 1
        task.pool.last_overflow_seq = accounts.seq


@HOOKS.on("rejected")
def reject(accounts: Accounts, task: Task, event: Json) -> None:
    refused = isinstance(accounts.resources.get(event.get("res", "")), Semaphore)
    if task.pool and task.started_at == FOREVER and not refused:
        task.pool.rejected += 1


@HOOKS.on("started", "resumed")
def occupy(accounts: Accounts, task: Task, event: Json) -> None:
    pool, thread = task.pool, event.get("thread")
    if pool is None:
        return
    if task.queued:
        dequeue(accounts, task, event)
    slot = task.slot = pool.slot_for(task, thread, thread in accounts.innermost, accounts.exact)
    if slot is None:
        pool.caller_runs += task.started_at == FOREVER
        return
    if slot not in pool.busy:
        pool.busy[slot] = {task: None}
        pool.activate(1, accounts.now)
    else:
        pool.busy[slot][task] = None
    if task.started_at == FOREVER:
        pool.wait_ns.append(accounts.now - task.submitted_at)


@HOOKS.on("work_exited", "suspended")
def vacate(accounts: Accounts, task: Task, event: Json) -> None:
    if task.pool and task.slot is not None:
        tasks = task.pool.busy[task.slot]
        del tasks[task]
        if not tasks:
            del task.pool.busy[task.slot]
            task.pool.activate(-1, accounts.now)
        task.slot = None


@HOOKS.on("worker_started")
def add_worker(accounts: Accounts, nobody: Task, event: Json) -> None:
    pool = accounts.named(event, Pool)
    pool.threads.add(event["thread"])
    pool.peak_threads = max(pool.peak_threads, len(pool.threads))
    accounts.threads_named = max(accounts.threads_named, event["thread"] + 1)


@HOOKS.on("started", exact=False)
def meet_worker(accounts: Accounts, task: Task, event: Json) -> None:
    if (pool := task.pool) and task.slot is not None:
        if "thread" in event and len(pool.threads) < pool.max_threads:
            pool.threads.add(event["thread"])
        pool.peak_threads = max(pool.peak_active, len(pool.threads))


@HOOKS.on("resized", exact=False)
def raise_ceiling(accounts: Accounts, nobody: Task, event: Json) -> None:
    """It never falls, since threads that are at work outlast a smaller size."""
    pool = accounts.named(event, Pool)
    pool.max_threads = max(pool.max_threads, event["threads"])


@HOOKS.on("worker_retired")
def retire_worker(accounts: Accounts, nobody: Task, event: Json) -> None:
    accounts.named(event, Pool).threads.discard(event["thread"])


@HOOKS.on("shutdown")
def shut_down(accounts: Accounts, task: Task, event: Json) -> None:
    pool = accounts.named(event, Pool)
    pool.shut = "now" if pool.shut == "now" else event["mode"]
