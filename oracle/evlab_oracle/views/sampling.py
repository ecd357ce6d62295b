"""Follows some tasks in full: the first, those at a fault, and at the backlog's last doubling."""

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..result import Json
from ..units import FOREVER
from .retrace import Retracer


class Episode:
    """The tasks submitted from now on, until they have had half of `allowance` in events."""

    def __init__(self, accounts: Accounts, allowance: int) -> None:
        self.accounts, self.retracer = accounts, Retracer(accounts)
        self.tasks, self.covered = self.retracer.tasks, self.retracer.covered
        self.left, self._closes_at = allowance, allowance // 2
        self._strangers = {task for task in accounts.tasks.values() if task.seq < accounts.seq}
        # From one to the other, every live task is here. After `stopped_at` none is followed.
        self.whole_from = FOREVER if self._strangers else 0 if accounts.seq == 0 else accounts.now
        self.whole_until = self.stopped_at = FOREVER

    def feed(self, record: account.Task, event: Json) -> None:
        if self._strangers and record.ended and record.queued is None:
            self._strangers.discard(record)
            self.whole_from = FOREVER if self._strangers else self.accounts.now
        if event["ev"] == "submitted" and self.left <= self._closes_at:
            self.whole_until = min(self.whole_until, self.accounts.now)
        elif record.id in self.tasks or event["ev"] == "submitted" or "task" not in event:
            self.retracer.feed(record, event)
            self._spend()
        else:
            covered = len(self.covered)
            self.retracer.passes(record, event)
            if len(self.covered) != covered:
                self._spend()

    def _spend(self) -> None:
        self.left -= 1
        if not self.left:
            self.stopped_at = self.accounts.now
            self.whole_until = min(self.whole_until, self.stopped_at)


class Sampler:
    def __init__(self, accounts: Accounts, allowance: int) -> None:
        self.accounts, self.allowance = accounts, allowance
        self.episodes = [Episode(accounts, allowance)]
        self.workers: dict[int, str] = {}
        self._backlog = 1
        starts = (each.start for each in accounts.scenario.injections if each.start)
        self._fault_at = min(starts, default=FOREVER)
        # How many episodes stay when another begins.
        self._fixed = 1

    def feed(self, record: account.Task, event: Json) -> None:
        if event["ev"] == "submitted":
            if len(self.accounts.tasks) > 2 * self._backlog:
                self._begin_anew()
            if self.accounts.now >= self._fault_at:
                self._fault_at = FOREVER
                self._fixed += self._begin_anew()
        elif event["ev"] == "worker_started":
            self.workers[event["thread"]] = event["res"]
        for episode in self.episodes:
            if episode.left and (
                episode.whole_until == FOREVER
                or record.id in episode.tasks
                or record.beneath is not None
                or record in episode.covered
            ):
                episode.feed(record, event)

    def _begin_anew(self) -> bool:
        """Not while another takes in every task."""
        self._backlog = max(self._backlog, len(self.accounts.tasks))
        if is_free := self.episodes[self._fixed - 1].whole_until < self.accounts.now:
            self.episodes[self._fixed :] = [Episode(self.accounts, self.allowance // 2)]
        return is_free
