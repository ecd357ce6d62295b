"""Enters what an autoscaler measures, and takes its samples."""

from collections import Counter

from ..model.scaling import Sample
from ..model.services import Autoscaling
from ..result import Json
from ..units import BILLION, SECOND
from .balancer import members
from .fold import Accounts
from .hooks import ANY_OF_A_TASK, Hooks
from .services import Fleet, cores_used
from .state import Replica, Task

# They run before the event changes any occupancy.
HOOKS = Hooks()

_YOUNG_NS = 300 * SECOND


class Gauge:
    """The usage of the replicas of one service."""

    def __init__(self, accounts: Accounts, settings: Autoscaling) -> None:
        self._accounts, self._settings = accounts, settings
        self._period_start = 0
        # All by replica: the integral of active plus queued; how far that goes; the last reading.
        self._occupied: Counter[int] = Counter()
        self._counted_until: Counter[int] = Counter()
        self._read: Counter[int] = Counter()

    def count_occupancy(self, replica: Replica) -> None:
        now, index = self._accounts.now, replica.index
        if span := now - self._counted_until[index]:
            self._counted_until[index] = now
            if resource := replica.resources.get(self._settings.of or ""):
                self._occupied[index] += span * (resource.active + resource.queued)

    def sample(self, fleet: Fleet) -> Sample:
        """Ends the period."""
        accounts, start, serving = self._accounts, self._period_start, fleet.roster.serving
        good = unready = missing = usage = 0
        for index in members(fleet.roster.members):
            replica = accounts.replica({"service": fleet.settings.name, "replica": index})
            used = self._used_since_last_read(replica)
            if replica.state == "down":
                missing += 1
            elif self._is_unready(replica, bool(serving >> index & 1)):
                unready += 1
            else:
                good, usage = good + 1, usage + used
        self._period_start = accounts.now
        request = self._settings.request * (accounts.now - start)
        return Sample(good, unready, missing, usage, request)

    def _used_since_last_read(self, replica: Replica) -> int:
        if self._settings.of is None:
            total = cores_used(self._accounts, replica)
        else:
            self.count_occupancy(replica)
            total = self._occupied[replica.index] * BILLION
        before, self._read[replica.index] = self._read[replica.index], total
        return total - before

    def _is_unready(self, replica: Replica, serves: bool) -> bool:
        if replica.seq < 0:
            return False
        if replica.state == "starting" or replica.since >= self._period_start:
            return True
        is_young = self._accounts.now - replica.since < _YOUNG_NS
        return is_young and (not serves or replica.serving_since > self._period_start)


def gauges(accounts: Accounts) -> dict[str, Gauge]:
    services = accounts.scenario.services.items()
    return {name: Gauge(accounts, each.autoscale) for name, each in services if each.autoscale}


@HOOKS.on(ANY_OF_A_TASK, observed=False, only_with="scaling by a resource")
def count_occupancy(accounts: Accounts, task: Task, event: Json) -> None:
    """Only a task on a replica changes the occupancy of its resources, short of a crash."""
    if task.replica and (gauge := accounts.part(gauges).get(task.replica.service)):
        gauge.count_occupancy(task.replica)
