"""Collects what the findings cite while a log is read, in bounded memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..units import FOREVER

if TYPE_CHECKING:
    from ..exact.state import Task

MOST_CITED = 5


class Cases:
    """Like cases of one finding: how many, and the `seq` of the first few."""

    __slots__ = ("count", "seqs")

    def __init__(self) -> None:
        self.count = 0
        self.seqs: list[int] = []

    def add(self, *seqs: int) -> None:
        self.count += 1
        if len(self.seqs) < MOST_CITED:
            self.seqs += seqs


class Evidence:
    def __init__(self) -> None:
        # By finding, then by the kind of task and what it did.
        self.cases: dict[str, dict[tuple[str, str], Cases]] = {}

    def _cases(self, finding: str, kind: str, doing: str) -> Cases:
        groups = self.cases.setdefault(finding, {})
        return groups.get((kind, doing)) or groups.setdefault((kind, doing), Cases())

    def permit_leak(self, semaphore: str, kind: str, acquired_seq: int, ended_seq: int) -> None:
        doing = f'took a permit of "{semaphore}" that its request never released'
        self._cases("permit_leak", kind, doing).add(acquired_seq, ended_seq)

    def over_release(self, semaphore: str, kind: str, seq: int) -> None:
        doing = f'released a permit of "{semaphore}" that its request did not hold'
        self._cases("over_release", kind, doing).add(seq)

    def over_capacity(self, semaphore: str, kind: str, seq: int) -> None:
        self._cases("over_capacity", kind, f'entered "{semaphore}" beyond its capacity').add(seq)

    def returned_early(self, semaphore: str, kind: str, released_seq: int, seq: int) -> None:
        doing = f'overfilled "{semaphore}", where work goes on under a permit given back'
        self._cases("over_capacity", kind, doing).add(released_seq, seq)

    def hit_ceiling(self, pool: str, kind: str, result: str, seq: int) -> None:
        fate = (
            "was refused a spare thread by" if result == "rejected" else "blocked with no spare in"
        )
        self._cases("thread_ceiling", kind, f'{fate} "{pool}"').add(seq)

    def retried(self, retry: str, kind: str, seq: int) -> None:
        self._cases("amplification", kind, retry).add(seq)

    def waste(self, kind: str) -> Cases:
        return self._cases("wasted_work", kind, "ran on after its cancel, or after its waiter left")

    def orphan(self, kind: str, seq: int) -> None:
        self._cases("orphan", kind, "outlived its parent").add(seq)

    def failed(self, task: Task, seq: int) -> None:
        parent = task.parent
        if parent is not None and (parent.family is None or task not in parent.family.unjoined):
            self._unobserved(task, seq)

    def abandoned(self, child: Task) -> None:
        """Its parent can never join this child."""
        if child.outcome == "failed":
            self._unobserved(child, child.outcome_seq)

    def _unobserved(self, task: Task, seq: int) -> None:
        self._cases("unobserved_failure", task.kind.name, "failed and was never joined").add(seq)

    def account_for_work(self, task: Task, now: int) -> None:
        """Accounts for a task's work up to now, which is its exit or the end of the log."""
        if wasted_ns := task.wasted_ns(now):
            task.tally.wasted_ns += wasted_ns
            self.waste(task.kind.name).add(task.seq)
        if task.parent is not None and task.parent.exited_at < now:
            self.orphan(task.kind.name, task.seq)

    def joined_again(self, child: Task) -> None:
        """A later join undoes the waste that counted from when the waiter left."""
        counted_ns = child.wasted_ns(child.exited_at) if child.exited_at < FOREVER else 0
        child.left_at = FOREVER
        if counted_ns:
            wasted_ns = child.wasted_ns(child.exited_at)
            child.tally.wasted_ns += wasted_ns - counted_ns
            if not wasted_ns:
                cases = self.waste(child.kind.name)
                cases.count -= 1
                cases.seqs = [seq for seq in cases.seqs if seq != child.seq]
