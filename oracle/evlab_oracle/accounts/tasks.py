"""Enters a task's submission, its time on threads, its waits and its outcome."""

from bisect import bisect_right

from ..log.formats import ANY_OUTCOME
from ..result import Json
from .fold import Accounts
from .hooks import CLOSE, Hooks, Objection
from .state import Resource, Source, Tally, Task

HOOKS = Hooks()

_MOST_SOURCES = 100_000


@HOOKS.on("submitted")
def submit(accounts: Accounts, task: Task, event: Json) -> None:
    if "parent" in event:
        task.parent = accounts.task(event["parent"])
        key = event["kind"], task.parent.tally.period
        if task.parent.wait:
            accounts.end_wait(task.parent)
    else:
        key = event["kind"], bisect_right(accounts.bounds, accounts.now)
    task.tally = accounts.tallies.get(key) or accounts.tallies.setdefault(key, Tally(*key))
    task.tally.submitted += 1
    accounts.submitted += 1
    accounts.tasks[task.id] = task
    if "source" in event:
        source = accounts.sources.get(event["source"]) or _add_source(accounts, event["source"])
        source.offered += 1
        source.last_at = accounts.now


def _add_source(accounts: Accounts, index: int) -> Source:
    if index >= _MOST_SOURCES:
        raise Objection(f"`source` must be below {_MOST_SOURCES}")
    return accounts.sources.setdefault(index, Source(first_at=accounts.now))


@HOOKS.on("started", "resumed")
def mount(accounts: Accounts, task: Task, event: Json) -> None:
    if event["ev"] == "started":
        task.started_at = accounts.now
        task.tally.started += 1
    thread = task.thread = event.get("thread")
    if thread is None:
        return
    if thread == accounts.threads_named:
        accounts.threads_named += 1
    if beneath := accounts.innermost.get(thread):
        task.beneath, beneath.above = beneath, task
        if accounts.exact:
            accounts.end_wait(beneath)
    accounts.innermost[thread] = task


@HOOKS.on("work_exited", "suspended")
def unmount(accounts: Accounts, task: Task, event: Json) -> None:
    if event["ev"] == "work_exited":
        task.exited_at = accounts.now
        task.tally.exited += 1
    thread, beneath, above = task.thread, task.beneath, task.above
    task.thread = task.beneath = task.above = None
    if beneath:
        beneath.above = above
    if above:
        above.beneath = beneath
    elif thread is not None and beneath:
        accounts.innermost[thread] = beneath
    elif thread is not None:
        del accounts.innermost[thread]


@HOOKS.on(*ANY_OUTCOME)
def decide(accounts: Accounts, task: Task, event: Json) -> None:
    outcome = task.outcome = event["ev"]
    task.outcome_seq = accounts.seq
    task.tally.outcomes[outcome] += 1
    if outcome == "completed":
        task.tally.latencies.append(accounts.now - task.submitted_at)
    elif outcome == "failed":
        task.tally.errors[event.get("error", "fault")] += 1
    elif outcome == "cancelled":
        task.cancelled_at = accounts.now


@HOOKS.on("waiting")
def wait(accounts: Accounts, task: Task, event: Json) -> None:
    kind = accounts.lines.get(event["on"])
    line = accounts.named(event, kind) if kind else None
    accounts.begin_wait(task, event["on"], line)
    if line:
        line.enter()


@HOOKS.on("timed_out")
def time_out(accounts: Accounts, task: Task, event: Json) -> None:
    if "res" in event:
        accounts.named(event, Resource).timed_out += 1
    elif task.wait and isinstance(line := task.wait[1], Resource):
        line.timed_out += 1


@HOOKS.on(CLOSE)
def count_what_is_open(accounts: Accounts, nobody: Task, end: Json) -> None:
    for task in accounts.tasks.values():
        task.tally.unfinished += task.outcome is None
        if task.queued and task.pool:
            task.pool.still_waiting(*task.queued, accounts.now)
        if task.wait and (place := task.wait[1]):
            place.still_waiting(*task.wait[2:], accounts.now)
