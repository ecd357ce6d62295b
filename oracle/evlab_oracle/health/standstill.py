"""How an observed log ends. It may not show what a task waits for, only that nothing moves."""

from ..accounts.fold import Accounts
from ..accounts.observed import ObservedTask
from ..accounts.state import Task
from ..result import Finding
from ..units import counted, format_duration
from .suspect import Suspect, SuspectPool
from .suspicion import ObservedGraph, suspect_stall, suspicion


class Standstill:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._live = [task for task in accounts.tasks.values() if not task.ended]
        self._at_work = [task for task in self._live if task.at_work]
        self._closed: set[object] = {
            each
            for each in accounts.resources.values()
            if isinstance(each, Suspect) and each.is_closed()
        }
        self._any_parked = any(map(_is_parked, self._at_work))
        # The pools with tasks queued while every thread is held.
        self._held = [
            pool
            for pool in accounts.resources.values()
            if isinstance(pool, SuspectPool) and pool.queued and pool in self._closed
        ]

    def findings(self) -> list[Finding]:
        """The waits that the log names come first, as they give the better witness."""
        found = suspect_stall(self._accounts)
        if found and (found[0].cycle or not self._any_parked):
            return found
        if self._accounts.end and self._held and all(map(self._is_still, self._live)):
            return [self._deadlock(self._held[0])]
        return found

    def _deadlock(self, pool: SuspectPool) -> Finding:
        accounts = self._accounts
        finding = suspicion(accounts, ObservedGraph(accounts, stuck=True), self._live)
        finding.name, finding.time_ns = "deadlock", accounts.now
        finding.topics = [pool.topic]
        finding.message = (
            f"suspected deadlock by {format_duration(accounts.now)}: every worker of "
            f'"{pool.name}" waits with no deadline, with {counted(pool.queued, "task")} queued '
            "behind, and no other task can move"
        )
        return finding

    def doubt(self) -> str | None:
        """Why a log in which no stall is suspected is still not known to be healthy."""
        for pool in self._held:
            return (
                f'the log ends with every worker of "{pool.name}" held and '
                f"{counted(pool.queued, 'task')} queued, and does not show whether they will move"
            )
        unfinished = sum(task.outcome is None for task in self._live)
        resting = all(_is_parked(task) or self._is_still(task) for task in self._at_work)
        if unfinished and resting and (self._any_parked or not self._at_work):
            return f"the log ends with {counted(unfinished, 'task')} unfinished, and none moving"
        return None

    def _is_still(self, task: Task) -> bool:
        """Whether it stays as it is until some other task moves."""
        if task.above:
            return True
        if task.wait is None or not isinstance(task, ObservedTask):
            return task.pool in self._closed if task.queued else _is_parked(task)
        on, line, _, _ = task.wait
        if on == "backoff" or "until" in task.waiting:
            return False
        if task.outcome and not _is_parked(task):
            # It was cancelled, and an interrupt may be on its way.
            return False
        if isinstance(line, Suspect):
            return line in self._closed
        outcome = task.awaited.outcome if task.awaited else None
        return outcome in (None, "discarded", "drained") or (
            outcome == "unseen" and _is_parked(task)
        )


def _is_parked(task: Task) -> bool:
    return isinstance(task, ObservedTask) and task.parked_seq is not None
