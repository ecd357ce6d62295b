"""Finds, in an observed log, unwanted work that goes on under a permit that was given back."""

from collections import defaultdict
from itertools import takewhile

from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..accounts.observed import ObservedTask
from ..accounts.state import Semaphore, Task
from ..log.formats import ANY_OUTCOME
from ..result import Json
from ..units import FOREVER

HOOKS = Hooks()


class Uncovered:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # For a task, the `seq` at which each permit that it was submitted under was given back.
        self.releases: dict[Task, dict[Semaphore, int]] = defaultdict(dict)
        # The unwanted work that goes on, by that `seq`.
        self._inside: dict[Semaphore, dict[int, set[Task]]] = defaultdict(dict)

    def cover(self, semaphore: Semaphore, task: Task) -> None:
        if semaphore in self.releases.get(task, ()):
            self._leave(semaphore, task, self.releases[task].pop(semaphore))

    def _leave(self, semaphore: Semaphore, task: Task, release: int) -> None:
        inside = self._inside[semaphore]
        if release in inside:
            inside[release].discard(task)
            if not inside[release]:
                del inside[release]

    def recount(self, semaphore: Semaphore, task: Task) -> None:
        """A child that is merely sent off is not inside; one that was given up on still is."""
        release, inside = self.releases[task][semaphore], self._inside[semaphore]
        if not (task.at_work and task.unwanted_from < FOREVER):
            self._leave(semaphore, task, release)
        elif release in inside:
            inside[release].add(task)
        else:
            inside[release] = {task}
            self.check_capacity(semaphore, task)

    def check_capacity(self, semaphore: Semaphore, task: Task) -> None:
        inside = self._inside[semaphore]
        if semaphore.active <= semaphore.capacity < semaphore.active + len(inside):
            doing = f'overfilled "{semaphore.name}", where work goes on under a permit given back'
            seqs = next(iter(inside)), self._accounts.seq
            self._accounts.note("over_capacity", task, doing, *seqs)


@HOOKS.on("acquired")
def cover(accounts: Accounts, task: Task, event: Json) -> None:
    uncovered, semaphore = accounts.part(Uncovered), accounts.named(event, Semaphore)
    uncovered.cover(semaphore, task)
    uncovered.check_capacity(semaphore, task)


@HOOKS.on("released")
def uncover(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    uncovered, semaphore = accounts.part(Uncovered), accounts.named(event, Semaphore)
    takers = semaphore.holders.get(task.request, {})
    # The log does not say which of a task's permits went, so its others may cover any child.
    if not semaphore.returned or semaphore.returned[0][0] in takers:
        return
    [(taker, granted)] = semaphore.returned
    children: list[Task] = [taker] if taker.parent is task else []
    if taker is task:
        children += takewhile(lambda child: child.seq > granted, reversed(task.live_children))
    for child in children:
        if child not in takers:
            uncovered.cover(semaphore, child)
            uncovered.releases[child][semaphore] = accounts.seq
            uncovered.recount(semaphore, child)


@HOOKS.on("started", "work_exited", "waiting", "waiter_returned", *ANY_OUTCOME)
def recount(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    uncovered = accounts.part(Uncovered)
    changed = task.awaited if event["ev"] in ("waiting", "waiter_returned") else task
    if changed in uncovered.releases:
        for semaphore in uncovered.releases[changed]:
            uncovered.recount(semaphore, changed)
        if changed.exited_at < FOREVER:
            del uncovered.releases[changed]
