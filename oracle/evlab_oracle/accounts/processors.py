"""The tasks that compute on some cores, and how much of them they use."""

from ..model.cores import CoreSupply
from ..model.services import ServiceSettings
from ..units import BILLION
from .state import Replica


class Processor:
    """The cores of the top level."""

    def __init__(self, supply: CoreSupply) -> None:
        self.cores = supply.whole_cores
        # Unlimited ones matter only to an autoscaler.
        self.counts = supply.limited
        self.computing = 0
        self._supply = supply

    def supply(self, tasks: int) -> str:
        """The cores that so many tasks get, in words."""
        cores, best = self._supply.in_use(tasks) / BILLION, self._supply.size / BILLION
        words = f"{cores:.3g} core{'' if cores == 1 else 's'}"
        return words if cores > 0.9 * best else f"what had shrunk to {words}, from {best:.3g}"

    def enter(self, now: int) -> None:
        self.computing += 1

    def leave(self, since: int, seq: int, now: int) -> None:
        self.computing -= 1

    def stay(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)


class ReplicaProcessor(Processor):
    def __init__(self, service: ServiceSettings, replica: Replica) -> None:
        super().__init__(service.cores)
        self.counts = self.counts or service.scales_by_cores
        self._in_use, self._replica = service.cores.in_use, replica
        # The integral of the cores in use while the replica was ready, in billionths.
        self._used = self._counted_until = 0

    def used_until(self, now: int) -> int:
        """It must also be asked before the replica's state changes."""
        if self.computing and self._replica.state == "ready":
            self._used += self._in_use(self.computing) * (now - self._counted_until)
        self._counted_until = now
        return self._used

    def enter(self, now: int) -> None:
        self.used_until(now)
        self.computing += 1

    def leave(self, since: int, seq: int, now: int) -> None:
        self.used_until(now)
        self.computing -= 1
