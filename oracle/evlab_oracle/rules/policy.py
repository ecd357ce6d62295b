"""Policy: resources, retries and interrupts decide as their settings say."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..result import Json
from ..scenario import ExecutorSettings
from . import Charge, Rule, describe

if TYPE_CHECKING:
    from ..exact.log import Departure
    from ..exact.run import Run

ONLY_WHEN_FULL = Rule(
    "policy.only_when_full",
    "A pool or semaphore turns a task away only when it is full or shut down.",
)
ADMISSION = Rule(
    "policy.admission",
    "An executor tries a core thread, an idle one, its queue and a further thread, in its order.",
)
ON_FULL = Rule(
    "policy.on_full", "A full executor applies its `on_full`, and admits blocked tasks in order."
)
QUEUE_ORDER = Rule(
    "policy.queue_order", "An executor's worker takes the oldest entry, or with `lifo` the newest."
)
NO_IDLE_WORKER = Rule(
    "policy.no_idle_worker", "No worker goes idle beside a queued task that it could take."
)
KEEP_ALIVE = Rule(
    "policy.keep_alive",
    "A worker retires exactly when an offer finds it above `core` and idle for `keep_alive`.",
)
DEQUE_ORDER = Rule(
    "policy.deque_order",
    "Forks enter their worker's deque; owners take their own end, thieves the oldest, and "
    "submissions come last.",
)
SIGNAL = Rule("policy.signal", "A stealing pool with queued work grows to its `parallelism`.")
HELPING = Rule(
    "policy.helping", "A joining worker runs its queued child, or else an eligible task, if it can."
)
COMPENSATION = Rule(
    "policy.compensation",
    "A worker that blocks is replaced, given a spare or refused, as its pool's state decides.",
)
QUIESCE = Rule(
    "policy.quiesce", "`quiesce` returns when its pool is quiet, or else at its deadline."
)
SHUTDOWN = Rule(
    "policy.shutdown", "A shutdown rejects, drains and cancels exactly the tasks that it should."
)
GRANT = Rule(
    "policy.grant",
    "A free permit goes to whoever asks or has waited longest; others wait or are refused.",
)
ATTEMPT_CAP = Rule(
    "policy.attempt_cap", "Attempts count from 1 and never exceed `attempts`.", observed=True
)
BUDGET = Rule("policy.budget", "A retry is denied exactly when its budget has less than one token.")
BACKOFF = Rule("policy.backoff", "A backoff lies in the range that its formula and jitter allow.")
BATCHES = Rule("policy.batches", "A batch's size follows from the duration of the one before.")
CANCEL = Rule(
    "policy.cancel",
    "A task is cancelled, signalled and dequeued exactly when a step or a join calls for it.",
)
INTERRUPT = Rule(
    "policy.interrupt",
    "An interrupt is observed only after its signal, at the first chance, and stops the wait "
    "unless the step ignores it.",
)


def explain(run: Run, departure: Departure) -> Charge | None:
    event, due = run.log.event, departure.due or {}
    if event == due:
        return None
    return (
        _explain_refusal(run, event, due)
        or _explain_idling(run, event, due)
        or _explain_retry(event, due)
        or _explain_interrupt(run, event, due)
    )


def _explain_refusal(run: Run, event: Json, due: Json) -> Charge | None:
    refusals = ("overflow", "rejected", "discarded", "refused")
    admissions = ("queued", "started", "worker_started", "acquired")
    if event["ev"] in refusals and due.get("ev") in admissions:
        task = run.live.get(event["task"])
        if task is not None and due.get("task", task.id) == task.id and "res" in due:
            message = f'{describe(event)}, although "{due["res"]}" has room: {describe(due)} is due'
            return Charge(ONLY_WHEN_FULL, message, (task.seq,))
    return None


def _explain_idling(run: Run, event: Json, due: Json) -> Charge | None:
    name = event["ev"]
    if name == "worker_retired" and due.get("ev") != name:
        return Charge(KEEP_ALIVE, f"{describe(event)}, but no worker is due to retire")
    task = run.live.get(due.get("task", -1))
    if task is None or task.pool is None or due["ev"] not in ("started", "resumed", "stolen"):
        return None
    if isinstance(task.pool.usage.settings, ExecutorSettings):
        # An executor's worker idles without an event, so the log simply goes on to other things.
        idles = name == "queued" or (task.queue and name not in ("started", "resumed", "dequeued"))
    else:
        idles = name == "worker_idle"
    if idles:
        message = f'thread {due["thread"]} of "{task.pool.name}" is free, yet task {task.id} waits'
        return Charge(NO_IDLE_WORKER, message, (task.since_seq,))
    return None


def _explain_retry(event: Json, due: Json) -> Charge | None:
    if event["ev"] in ("attempt", "backoff") and due.get("result") == "exhausted":
        return Charge(ATTEMPT_CAP, f"{describe(event)}, but the retry has had its last attempt")
    if event["ev"] == due.get("ev") == "attempt" and event["n"] != due["n"]:
        return Charge(ATTEMPT_CAP, f"attempt {event['n']} begins where {due['n']} is next")
    if event.get("result") == "denied" and due.get("ev") in ("attempt", "backoff", "drew"):
        return Charge(BUDGET, f"{describe(event)}, but no budget lacks a token")
    return None


def _explain_interrupt(run: Run, event: Json, due: Json) -> Charge | None:
    name, task = event["ev"], run.live.get(event.get("task", -1))
    if task is None or name == due.get("ev"):
        return None
    if name in ("cancelled", "cancel_signal"):
        return Charge(CANCEL, f"{describe(event)}, but nothing calls for it here", (task.seq,))
    if not task.at_work:
        return None
    if name == "interrupt_observed" and not task.thread.marked:
        return Charge(INTERRUPT, f"{describe(event)}, but no signal is pending", (task.since_seq,))
    return None
