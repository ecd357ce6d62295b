"""The tasks that compute on some cores, and how much of them they use."""

from ..model.cores import CoreSupply, Quota
from ..model.services import ServiceSettings
from ..units import BILLION, format_duration
from .meters import LoadSpan, Meter
from .state import Replica


class Processor(Meter):
    """The cores of the top level. It integrates the cores in use, in billionths."""

    def __init__(self, supply: CoreSupply, load: LoadSpan) -> None:
        super().__init__(load)
        self.cores = supply.whole_cores
        # Unlimited ones matter only to an autoscaler.
        self.counts = supply.limited
        self.computing = 0
        self.quota = Quota(supply) if supply.period_ns else None
        self._supply = supply
        # Its cores count as in use only while it is ready.
        self.replica: Replica | None = None

    def supply(self, tasks: int) -> str:
        """The cores that so many tasks get, in words."""
        cores, best = self._supply.in_use(tasks) / BILLION, self._supply.size / BILLION
        words = f"{cores:.3g} core{'' if cores == 1 else 's'}"
        if self.quota is not None:
            return f"a quota of {words} in each {format_duration(self._supply.period_ns)}"
        return words if cores > 0.9 * best else f"what had shrunk to {words}, from {best:.3g}"

    def count_until(self, time: int) -> None:
        since, tasks = self.counted_until, self.computing
        self.counted_until = time
        if self.quota is not None:
            used = self.quota.run(tasks, since, time) * tasks * BILLION
        elif tasks <= self._supply.enough_for:
            used = tasks * BILLION * (time - since)
        else:
            used = self._supply.in_use(tasks) * (time - since)
        if self.replica is None or self.replica.state == "ready":
            self.total += used

    def used_until(self, now: int) -> int:
        """It must also be asked before a replica's state changes."""
        self.advance(now)
        return self.total

    def enter(self, now: int) -> None:
        self.advance(now)
        self.computing += 1

    def leave(self, since: int, seq: int, now: int) -> None:
        self.advance(now)
        self.computing -= 1

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)


class ReplicaProcessor(Processor):
    def __init__(self, service: ServiceSettings, replica: Replica, load: LoadSpan) -> None:
        super().__init__(service.cores, load)
        self.counts = self.counts or service.scales_by_cores
        self.replica = replica
