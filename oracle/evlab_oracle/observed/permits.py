"""An observed semaphore: who holds its permits, and what work goes on without one."""

from collections.abc import Iterator
from itertools import takewhile

from ..health.evidence import Evidence
from ..ledger import Usage
from ..scenario import SemaphoreSettings
from ..units import FOREVER
from .state import Request, Task


class Semaphore:
    def __init__(self, name: str, settings: SemaphoreSettings, usage: Usage, evidence: Evidence):
        self.name = name
        self.usage = usage
        self.free = settings.permits
        self._capacity = settings.capacity
        self._evidence = evidence
        # The `seq` of each grant, by request and by the task that took it.
        self.holders: dict[Request, dict[Task, list[int]]] = {}
        # Unwanted work that goes on under a permit given back, by the `seq` of the release.
        self._uncovered: dict[int, set[Task]] = {}

    def grants(self) -> Iterator[tuple[Request, Task, int]]:
        for request, takers in self.holders.items():
            for task, seqs in takers.items():
                yield from ((request, task, seq) for seq in seqs)

    def grant(self, task: Task, now: int, seq: int) -> None:
        usage, wait = self.usage, task.wait
        self.free -= 1
        usage.acquired += 1
        usage.activate()
        usage.over_capacity += usage.active > self._capacity
        usage.waits.append(now - wait.since if wait and wait.resource is self else 0)
        self.holders.setdefault(task.request, {}).setdefault(task, []).append(seq)
        task.request.permits += 1
        self._cover(task)
        self._check_capacity(task, seq)

    def release(self, task: Task, seq: int) -> None:
        self.free += 1
        self.usage.released += 1
        takers = self.holders.get(task.request)
        if takers is None:
            self._evidence.over_release(self.name, task.kind, seq)
            return
        self.usage.active -= 1
        task.request.permits -= 1
        taker, grants = (task, takers.pop(task)) if task in takers else takers.popitem()
        granted = grants.pop()
        if grants:
            # The log does not say which of its permits went, so the others may cover any child.
            takers[taker] = grants
            return
        if not takers:
            del self.holders[task.request]
        if taker is task:
            children = list(takewhile(lambda c: c.seq > granted, reversed(task.live_children)))
        else:
            children = [taker] if taker.parent is task else []
        for child in children:
            if child not in takers:
                self._cover(child)
                child.uncovered[self] = seq
                self.recount(child, seq)

    def _cover(self, task: Task) -> None:
        if self in task.uncovered:
            self._leave(task, task.uncovered.pop(self))

    def _leave(self, task: Task, release: int) -> None:
        if release in self._uncovered:
            self._uncovered[release].discard(task)
            if not self._uncovered[release]:
                del self._uncovered[release]

    def recount(self, task: Task, seq: int) -> None:
        """A child that is merely sent off is not inside; one that was given up on still is."""
        release = task.uncovered[self]
        if not (task.at_work and task.unwanted_from < FOREVER):
            self._leave(task, release)
        elif release in self._uncovered:
            self._uncovered[release].add(task)
        else:
            self._uncovered[release] = {task}
            self._check_capacity(task, seq)

    def _check_capacity(self, task: Task, seq: int) -> None:
        if self.usage.active > self._capacity:
            self._evidence.over_capacity(self.name, task.kind, seq)
        elif self.usage.active + len(self._uncovered) > self._capacity:
            self._evidence.returned_early(self.name, task.kind, next(iter(self._uncovered)), seq)


def recount_uncovered(task: Task, seq: int) -> None:
    """For a task that has started, exited or become unwanted."""
    for semaphore in task.uncovered:
        semaphore.recount(task, seq)
