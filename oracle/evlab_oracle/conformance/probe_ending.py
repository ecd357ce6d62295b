"""When probes and start-ups stop.

They would keep any run alive, so they go on only while the load is due, or while a restart might
still free a request. A Poisson arrival may have fallen beyond its source's `until` with no event,
so the log cannot always tell. The answer is then None.
"""

from functools import cached_property

from ..accounts.roster import Roster
from ..model.services import ServiceSettings
from ..result import Json
from .pool import Pool
from .sources import LoadedRun, RateSource
from .state import Replica, Task


class LoadInTurn:
    """Whether the load is due, which is judged once in a turn, when it is first needed."""

    def __init__(self, run: LoadedRun) -> None:
        self._run = run

    @cached_property
    def due(self) -> bool | None:
        return _load_is_due(self._run)

    def is_due_as_shown_by(self, event: Json) -> bool:
        """That event comes next exactly if it is due."""
        if self.due is None:
            self.learn(self._run.log.event.items() >= event.items())
        return bool(self.due)

    def learn(self, due: bool) -> None:
        self.due, event = due, self._run.log.event
        cut_short = not event or event.get("status") == "watchdog"
        for source in self._run.sources if not due and not cut_short else ():
            if isinstance(source, RateSource):
                source.has_stopped()


def _load_is_due(run: LoadedRun) -> bool | None:
    arriving = [source for source in run.sources if source.may_arrive_from(run.log.now)]
    if any(not source.may_have_stopped() for source in arriving):
        return True
    if any(not task.of_a_probe and _has_a_turn(task) for task in reversed(run.live.values())):
        return True
    return None if arriving else False


def _has_a_turn(task: Task) -> bool:
    is_queued = task.outcome is None and task.queue is not None
    if is_queued and isinstance(task.pool, Pool) and task.pool.grows_in_time():
        return True
    if not task.at_work:
        return False
    if task.thread.entry is not None and task.thread.top is task:
        return True
    scope = task.scope
    while scope is not None and scope.owner == task.id:
        if scope.timer is not None and scope.timer.pending:
            return True
        scope = scope.outer
    return False


class Suspects:
    """A replica with a live request is suspect, unless it passed a probe once the load was over."""

    def __init__(self, settings: ServiceSettings, roster: Roster) -> None:
        self._tests_liveness, self._roster = settings.liveness is not None, roster
        self._cleared: set[Replica] = set()
        self._perhaps_cleared: set[Replica] = set()

    def includes(self, replica: Replica) -> bool | None:
        if not (self._tests_liveness and replica.requests) or replica in self._cleared:
            return False
        if self._roster.withholds(replica.index):
            return False
        return None if replica in self._perhaps_cleared else True

    def note_pass(self, replica: Replica, load_was_due: bool | None) -> None:
        if load_was_due is None:
            self._cleared.discard(replica)
            self._perhaps_cleared.add(replica)
        elif not load_was_due:
            self._cleared.add(replica)

    def confirm(self, replica: Replica) -> None:
        """The log has shown that it was not cleared."""
        self._perhaps_cleared.discard(replica)

    def forget(self, replica: Replica) -> None:
        self._cleared.discard(replica)
        self._perhaps_cleared.discard(replica)

    def end_clearances(self) -> None:
        self._cleared.clear()
        self._perhaps_cleared.clear()
