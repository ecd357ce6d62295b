"""Enters grants and releases. A `hold`'s permit is its task's, and any other its request's."""

from collections.abc import Iterable

from ..model.request_keys import without_key
from ..result import Json
from ..units import SECOND
from .fold import Accounts
from .hooks import CLOSE, Hooks
from .state import Grant, Resource, Semaphore, Task

HOOKS = Hooks()

# In an observed log that stops early, a request that ended this recently may yet log its release.
_LATE_RELEASE_NS = SECOND


@HOOKS.on("acquired")
def grant(accounts: Accounts, task: Task, event: Json) -> None:
    semaphore, wait, seq = accounts.named(event, Semaphore), task.wait, accounts.seq
    count = event.get("count", 1)
    semaphore.free -= count
    semaphore.acquired += 1
    semaphore.activate(count if semaphore.owned else _unowned_change(semaphore), accounts.now)
    semaphore.wait_ns.append(accounts.now - wait[2] if wait and wait[1] is semaphore else 0)
    if semaphore.active > semaphore.capacity:
        semaphore.over_capacity += 1
        doing = f'entered "{without_key(semaphore.name)}" beyond its capacity'
        accounts.note("over_capacity", task, doing, seq)
    if "hold" in accounts.step(event):
        task.holds += ((event["step"], (seq, count)),)
    elif task.request and semaphore.owned:
        takers = semaphore.holders.setdefault(task.request, {})
        takers.setdefault(task, []).append((seq, count))
        task.request.permits += count


def _unowned_change(semaphore: Semaphore) -> int:
    return max(0, semaphore.limit - semaphore.free) - semaphore.active


@HOOKS.on("released")
def release(accounts: Accounts, task: Task, event: Json) -> None:
    semaphore, count = accounts.named(event, Semaphore), event.get("count", 1)
    semaphore.free += count
    semaphore.released += 1
    if "hold" in accounts.step(event):
        semaphore.returned = [(task, task.holds[-1][1][0])]
        task.holds = task.holds[:-1]
        held = count
    else:
        held = _give_back(semaphore, task, count)
    semaphore.activate(-held if semaphore.owned else _unowned_change(semaphore), accounts.now)
    if held < count and semaphore.owned:
        name = without_key(semaphore.name)
        doing = f'released a permit of "{name}" that its request did not hold'
        accounts.note("over_release", task, doing, accounts.seq)


def _give_back(semaphore: Semaphore, task: Task, count: int) -> int:
    """The task's own last permits, and then the last of its request. Returns how many it held."""
    semaphore.returned, left = [], count
    while left and task.request and (takers := semaphore.holders.get(task.request)):
        taker = task if task in takers else _next_to_give(takers, task)
        grants = takers.pop(taker)
        seq, permits = grants.pop()
        given = min(left, permits)
        left -= given
        task.request.permits -= given
        if given < permits:
            grants.append((seq, permits - given))
        else:
            semaphore.returned.append((taker, seq))
        if grants:
            takers[taker] = grants
        elif not takers:
            del semaphore.holders[task.request]
    return count - left


def _next_to_give(takers: dict[Task, list[Grant]], releaser: Task) -> Task:
    """Those on the releaser's replica come first, then those on none, then the others in order."""

    def rank(taker: Task) -> tuple[bool, str, int]:
        replica = taker.replica
        return replica is not releaser.replica, *(
            (replica.service, replica.index) if replica else ("", 0)
        )

    last = next(reversed(takers))
    return last if last.replica is releaser.replica else min(reversed(takers), key=rank)


def taken_on(semaphore: Semaphore, task: Task) -> int:
    """The raw permits that a task's request took on its replica, and still holds."""
    takers = semaphore.holders.get(task.request, {}).items()
    return sum(n for each, grants in takers if each.replica is task.replica for _, n in grants)


@HOOKS.on("limit_changed")
def change_limit(accounts: Accounts, nobody: Task, event: Json) -> None:
    semaphore, limit = accounts.named(event, Semaphore), event["value"]
    semaphore.free += limit - semaphore.limit
    semaphore.limit, limits = limit, semaphore.limits
    limits.update(min=min(limits["min"], limit), max=max(limits["max"], limit), last=limit)


@HOOKS.on("refused")
def refuse(accounts: Accounts, task: Task, event: Json) -> None:
    resource = accounts.find(event["res"])
    (resource if resource and resource.refuses else accounts.named(event, Semaphore)).rejected += 1


@HOOKS.on(CLOSE)
def note_leaks(accounts: Accounts, nobody: Task, end: Json) -> None:
    certain = accounts.exact or end.get("status") in ("quiescent", "stuck")
    note_leaks_of(accounts, accounts.resources.values(), certain)


def note_leaks_of(accounts: Accounts, resources: Iterable[Resource], certain: bool) -> None:
    leaks = [
        (request.ended_seq, grant, without_key(semaphore.name), task)
        for resource in resources
        for semaphore in resource.key_copies or [resource]
        if isinstance(semaphore, Semaphore)
        for request, takers in semaphore.holders.items()
        if request and not request.live
        if certain or accounts.now - request.ended_at > _LATE_RELEASE_NS
        for task, grants in takers.items()
        for grant in grants
    ]
    for ended_seq, (seq, permits), name, task in sorted(leaks) if accounts.exact else leaks:
        doing = f'took a permit of "{name}" that its request never released'
        accounts.note("permit_leak", task, doing, seq, ended_seq, count=permits)
