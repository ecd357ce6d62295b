"""The invariants. Each sees the accounts as they were before the event."""

from collections.abc import Iterable
from itertools import islice

from ..log.formats import ANY_OUTCOME
from ..result import Json
from ..rules import describe, quote
from ..units import FOREVER, counted
from .fold import OF_A_POOL, Accounts
from .hooks import ANY_OF_A_TASK, CLOSE, WORK, Hooks, Objection
from .permits import taken_on
from .retries import Retries
from .state import NEVER_SUBMITTED, Pool, Resource, Semaphore, Task

HOOKS = Hooks()
invariant, on = HOOKS.invariant, HOOKS.on


@invariant("lifecycle.ids", "submitted")
def unique_ids(accounts: Accounts, task: Task, event: Json) -> None:
    """No task id is used twice; an exact log numbers tasks and threads densely, in order."""
    if task.tally is not NEVER_SUBMITTED:
        raise Objection(f"task {task.id} is submitted a second time")
    if accounts.exact and task.id != accounts.submitted:
        raise Objection(f"task {task.id} is submitted where {accounts.submitted} is next")


@on("started", "worker_started", observed=False, part_of=unique_ids)
def dense_threads(accounts: Accounts, task: Task, event: Json) -> None:
    if event["thread"] > accounts.threads_named:
        raise Objection(f"thread {event['thread']} is named before {accounts.threads_named}")


@invariant("lifecycle.known_task", "started", "stolen", "work_exited", *ANY_OUTCOME)
def known_task(accounts: Accounts, task: Task, event: Json) -> None:
    """An event names only tasks that were submitted and can still do what it says."""
    if task.tally is NEVER_SUBMITTED:
        raise Objection(f"task {task.id} was never submitted")


@on(ANY_OF_A_TASK, exact=False, part_of=known_task)
def known_despite_races(accounts: Accounts, task: Task, event: Json) -> None:
    if task.tally is NEVER_SUBMITTED:
        raise Objection(f"task {task.id} was never submitted")
    starts = event["ev"] == "started" and task.started_at == FOREVER
    if starts and task.outcome not in (None, "cancelled", "failed"):
        raise Objection(f"task {task.id} starts, although it was {task.outcome}", task.outcome_seq)


@on("parked", exact=False, part_of=known_task)
def parked_at_work(accounts: Accounts, task: Task, event: Json) -> None:
    if not task.at_work:
        raise Objection(f"task {task.id} is `parked`, but it is not at work", task.seq)


@on("submitted", part_of=known_task)
def known_parent(accounts: Accounts, task: Task, event: Json) -> None:
    if "parent" in event:
        parent = accounts.task(event["parent"])
        if parent.tally is NEVER_SUBMITTED or (accounts.exact and parent.thread is None):
            raise Objection(f"{describe(event)}, but that parent is not at work")


@on(WORK, observed=False, part_of=known_task)
def only_while_at_work(accounts: Accounts, task: Task, event: Json) -> None:
    if task.thread is None and "task" in event and not task.at_work:
        if event["ev"] == "released" and task.replica and task.replica.down:
            # A crash gives a request's permits back through any of its tasks, even a queued one.
            return
        raise Objection(f"{describe(event)}, but the task is not at work")


@on(*OF_A_POOL, observed=False, part_of=known_task)
def only_as_its_state_allows(accounts: Accounts, task: Task, event: Json) -> None:
    match event["ev"]:
        case "started" | "stolen":
            can = task.outcome is None or task.started_at < FOREVER
        case "queued" | "overflow":
            on_its_way = task.pool is not None and task.thread is None and task.queued is None
            can = on_its_way and (task.outcome is None or task.at_work)
        case "resumed":
            can = task.at_work and task.thread is None
        case "dequeued":
            can = task.queued is not None and task.ended
        case _:
            can = task.thread is not None
    if not can or (task.pool is not None and event.get("res") != task.pool.name):
        raise Objection(f"{describe(event)}, which the task's state or pool rules out", task.seq)


@invariant("lifecycle.one_start", "started", "stolen")
def one_start(accounts: Accounts, task: Task, event: Json) -> None:
    """Work starts at most once, before any `completed`, and exits once unless the run ends."""
    if task.started_at < FOREVER:
        raise Objection(f"task {task.id} is `{event['ev']}`, but has started already", task.seq)


@on("completed", part_of=one_start)
@on("failed", observed=False, part_of=one_start)
def starts_first(accounts: Accounts, task: Task, event: Json) -> None:
    crashes = event["ev"] == "failed" and task.replica and task.replica.down
    if task.started_at == FOREVER and task.outcome is None and not crashes:
        raise Objection(f"task {task.id} is `{event['ev']}`, but its work never started", task.seq)


@on("work_exited", part_of=one_start)
def one_exit(accounts: Accounts, task: Task, event: Json) -> None:
    if task.thread is None and not task.at_work:
        raise Objection(f"the work of task {task.id} exits, but it is not at work", task.seq)


@on(CLOSE, part_of=one_start)
def all_work_exits(accounts: Accounts, nobody: Task, end: Json) -> None:
    for task in accounts.tasks.values() if accounts.status == "quiescent" else ():
        if task.at_work and task.outcome:
            raise Objection(f"the run is quiescent, but task {task.id} is at work", task.seq)


@invariant("lifecycle.one_outcome", *ANY_OUTCOME)
def one_outcome(accounts: Accounts, task: Task, event: Json) -> None:
    """A task has exactly one outcome, unless the run ends first."""
    if task.outcome is not None:
        message = f"task {task.id} is `{event['ev']}`, but has an outcome already"
        raise Objection(message, task.outcome_seq)


@on("work_exited", observed=False, part_of=one_outcome)
def outcome_before_exit(accounts: Accounts, task: Task, event: Json) -> None:
    if task.outcome is None:
        raise Objection(f"task {task.id} exits with no outcome", task.seq)


@on(CLOSE, part_of=one_outcome)
def no_task_is_lost(accounts: Accounts, nobody: Task, end: Json) -> None:
    for task in accounts.tasks.values() if accounts.status == "quiescent" else ():
        if task.outcome is None:
            raise Objection(f"the run is quiescent, but task {task.id} has no outcome", task.seq)


@invariant("capacity.threads", "started", "resumed")
def thread_ceiling(accounts: Accounts, task: Task, event: Json) -> None:
    """A pool never has more threads, or more tasks at work on them, than its ceiling."""
    pool = task.pool or (accounts.named(event, Pool) if "res" in event else None)
    if pool is not None and len(pool.busy) >= pool.max_threads:
        thread = event.get("thread")
        slot = pool.slot_for(task, thread, thread in accounts.innermost, accounts.exact)
        if slot is not None and slot not in pool.busy:
            busy = f'"{pool.name}", busy on all its {counted(pool.max_threads, "thread")}'
            proof = _few(next(iter(tasks)).seq for tasks in pool.busy.values())
            raise Objection(f"task {task.id} starts on {busy}", *proof)


@on("worker_started", part_of=thread_ceiling)
def worker_ceiling(accounts: Accounts, nobody: Task, event: Json) -> None:
    pool = accounts.named(event, Pool)
    if len(pool.threads) >= pool.max_threads:
        raise Objection(f'"{pool.name}" grows beyond {counted(pool.max_threads, "thread")}')


@invariant("capacity.queue", "queued", observed=False)
def queue_bound(accounts: Accounts, task: Task, event: Json) -> None:
    """An executor never queues more unstarted tasks than `queue`."""
    pool = task.pool
    if pool and pool.unstarted >= pool.queue_bound and task.started_at == FOREVER:
        full = f'the full queue of {pool.queue_bound} of "{pool.name}"'
        proof = _few(t.queued[1] for t in accounts.tasks.values() if t.queued and t.pool is pool)
        raise Objection(f"task {task.id} enters {full}", *proof)


@invariant("capacity.permits", "acquired")
def permit_ceiling(accounts: Accounts, task: Task, event: Json) -> None:
    """A semaphore grants only permits that are free under the limit in force."""
    semaphore, count = accounts.named(event, Semaphore), event.get("count", 1)
    if semaphore.free < count and (semaphore.owned or accounts.exact):
        permits = "a permit" if count == 1 else counted(count, "permit")
        free = "none is free" if semaphore.free <= 0 else f"it has only {semaphore.free:,} free"
        message = f'task {task.id} gets {permits} of "{semaphore.name}", but {free}'
        raise Objection(message, *_few(_grants(accounts, semaphore)))


@on("limit_changed", part_of=permit_ceiling)
def only_adaptive_limits_move(accounts: Accounts, nobody: Task, event: Json) -> None:
    settings = accounts.named(event, Semaphore).settings
    if not settings.adapt:
        raise Objection(f"{describe(event)}, but its permits are fixed")
    most = max(settings.permits, settings.adapt.most)
    if not 1 <= event["value"] <= most:
        raise Objection(f"{describe(event)}, but its limit lies from 1 to {most:,}")


@invariant("capacity.conservation", "released", observed=False)
def conservation(accounts: Accounts, task: Task, event: Json) -> None:
    """A `hold` gives its permit back exactly once, and otherwise only a `release` step adds one.
    A crash gives back what its replica holds of any shared semaphore or breaker."""
    step, name = accounts.step(event), event["res"]
    if "step" not in event:
        crashed = task.replica and task.replica.down
        if not crashed or taken_on(accounts.named(event, Semaphore), task) != event.get("count", 1):
            raise Objection(f"{describe(event)}, which is not what a crash leaves of its request")
        return
    in_hold = task.holds and task.holds[-1][0] == event["step"]
    held = in_hold and accounts.name_for(task, step.get("hold", "")) == name
    if not held and accounts.name_for(task, step.get("release", "")) != name:
        raise Objection(f"task {task.id} releases {quote(name)} where no step of it does so")
    if held:
        seq, permits = task.holds[-1][1]
        if permits != event.get("count", 1):
            raise Objection(f"{describe(event)}, but its `hold` took {permits}", seq)


@on("completed", "failed", "work_exited", only_with="semaphore", part_of=conservation)
def no_hold_outlasts_its_task(accounts: Accounts, task: Task, event: Json) -> None:
    if task.holds:
        place, (seq, _) = task.holds[-1]
        raise Objection(f"{describe(event)}, but it still holds the permit of {place}", seq)


@invariant("policy.only_when_full", "overflow", "rejected", "discarded", observed=False)
def only_when_full(accounts: Accounts, task: Task, event: Json) -> None:
    """A pool or semaphore turns a task away only when it is full or shut down."""
    pool = task.pool
    if pool is None or pool.shut or task.overflow or task.started_at < FOREVER:
        return
    if pool.has_room_for(task):
        raise Objection(f'{describe(event)}, although "{pool.name}" has room', task.seq)


@on("refused", observed=False, part_of=only_when_full)
def only_when_none_is_free(accounts: Accounts, task: Task, event: Json) -> None:
    semaphore = accounts.find(event["res"])
    if not isinstance(semaphore, Semaphore) or (semaphore.queued and semaphore.settings.fair):
        return
    if semaphore.free >= event.get("count", 1):
        raise Objection(f"{describe(event)}, although a permit is free", task.seq)


@invariant("policy.attempt_cap", "attempt")
def attempt_cap(accounts: Accounts, task: Task, event: Json) -> None:
    """Attempts count from 1 and never exceed `attempts`."""
    retries, n = accounts.part(Retries), event["n"]
    attempt = retries.attempt(task, event)
    if n > (most := retries.limit(attempt, event)):
        fault = f"begins, but it may make only {most}"
    elif not retries.follows(task, attempt.n, event):
        fault = "is not the next one"
    else:
        return
    raise Objection(f"attempt {n} of retry {quote(event['retry'])} {fault}", task.seq)


@invariant("closure.snapshot", "snapshot", observed=False)
def true_snapshot(accounts: Accounts, task: Task, event: Json) -> None:
    """A snapshot gives each resource's true occupancy."""
    if "res" in event:
        if event["res"] not in accounts.totals:
            accounts.named(event, Resource)
        active, queued = accounts.occupancy(event["res"])
        if (event.get("active"), event.get("queued")) != (active, queued):
            raise Objection(f"{describe(event)}, but {active} are active and {queued} queued")


def _grants(accounts: Accounts, semaphore: Semaphore) -> Iterable[int]:
    for takers in semaphore.holders.values():
        yield from (seq for grants in takers.values() for seq, _ in grants)
    steps = accounts.scenario.steps
    for task in accounts.tasks.values():
        for place, (seq, _) in task.holds:
            if accounts.name_for(task, steps[place]["hold"]) == semaphore.name:
                yield seq


def _few(seqs: Iterable[int]) -> list[int]:
    return list(islice(seqs, 3))
