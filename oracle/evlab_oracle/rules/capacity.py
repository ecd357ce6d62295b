"""Capacity: no resource holds more than it can, and permits are conserved."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ..result import Json
from ..scenario import ExecutorSettings
from ..units import counted
from . import Charge, Rule

if TYPE_CHECKING:
    from ..exact.log import Departure
    from ..exact.permits import Semaphore
    from ..exact.pool import Pool
    from ..exact.run import Run

THREADS = Rule(
    "capacity.threads",
    "A pool never has more threads, or more tasks at work on them, than its ceiling.",
    observed=True,
)
QUEUE = Rule("capacity.queue", "An executor never queues more unstarted tasks than `queue`.")
PERMITS = Rule(
    "capacity.permits", "A semaphore grants a permit only while one is free.", observed=True
)
CONSERVATION = Rule(
    "capacity.conservation",
    "A `hold` gives its permit back exactly once, and otherwise only a `release` step adds one.",
)


def explain(run: Run, departure: Departure) -> Charge | None:
    event, due = run.log.event, departure.due or {}
    if event == due:
        return None
    if pool := run.pools.get(event.get("res", "")):
        return _explain_pool(run, pool, event, due)
    if semaphore := run.semaphores.get(event.get("res", "")):
        return _explain_semaphore(semaphore, event, due)
    return None


def _explain_pool(run: Run, pool: Pool, event: Json, due: Json) -> Charge | None:
    name, settings = event["ev"], pool.usage.settings
    if name == "worker_started" and len(pool.workers) >= pool.max_threads:
        return Charge(THREADS, f'"{pool.name}" grows beyond {counted(pool.max_threads, "thread")}')
    if not isinstance(settings, ExecutorSettings) or name == due.get("ev") == "queued":
        return None
    if name in ("started", "resumed") and event["thread"] != due.get("thread"):
        busy = (worker.stack[0].seq for worker in pool.workers if worker.stack)
        if pool.usage.active >= pool.max_threads:
            threads = counted(pool.max_threads, "thread")
            message = f'task {event["task"]} starts on "{pool.name}", busy on all its {threads}'
            return Charge(THREADS, message, tuple(islice(busy, 3)))
    if name == "queued":
        waiting = [task.since_seq for task in pool.queued_tasks() if not task.at_work]
        if len(waiting) >= settings.queue:
            message = (
                f'task {event["task"]} enters the full queue of {settings.queue} of "{pool.name}"'
            )
            return Charge(QUEUE, message, tuple(waiting[-3:]))
    return None


def _explain_semaphore(semaphore: Semaphore, event: Json, due: Json) -> Charge | None:
    if event["ev"] == "acquired" and semaphore.free <= 0 and due.get("ev") != "released":
        grants = (seqs[-1] for seqs in semaphore.holders.values())
        message = f'task {event["task"]} gets a permit of "{semaphore.name}", but none is free'
        return Charge(PERMITS, message, tuple(islice(grants, 3)))
    if event["ev"] == "released" and due.get("ev") != "released":
        message = f'task {event["task"]} releases "{semaphore.name}" where no step of it does so'
        return Charge(CONSERVATION, message)
    return None
