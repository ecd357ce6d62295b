"""Which replicas of a service are in, and their loads. A set of replicas is a bit mask."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from ..model.services import ServiceSettings


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Balancer:
    def __init__(self, settings: ServiceSettings) -> None:
        # Those that are not withheld.
        self.admitted = (1 << settings.replicas) - 1
        # The other ways to balance never ask for a load.
        self._weighs = settings.balance in ("least_requests", "two_choices")
        self.unready = self._ejected = self._rotation = 0
        self._returns: list[tuple[int, int]] = []
        self._loads: dict[int, int] = {}
        self._by_load = {0: self.admitted}

    def ejected(self, now: int) -> int:
        while self._returns and self._returns[0][0] <= now:
            self._ejected &= ~(1 << heappop(self._returns)[1])
        return self._ejected

    def inside(self, now: int) -> int:
        out = (self._ejected and self.ejected(now)) | self.unready
        return self.admitted & ~out if out else self.admitted

    def may_eject(self, replica: int, now: int) -> bool:
        inside = self.inside(now)
        return bool(inside >> replica & 1) and inside != 1 << replica

    def eject(self, replica: int, until: int) -> None:
        self._ejected |= 1 << replica
        heappush(self._returns, (until, replica))

    def admit(self, replica: int) -> None:
        self.admitted |= 1 << replica
        if not self.load(replica):
            self._by_load[0] = self._by_load.get(0, 0) | 1 << replica

    def withhold(self, replica: int) -> None:
        self.admitted &= ~(1 << replica)

    def forget(self, replica: int) -> None:
        """It is removed. The next one of its number is neither ejected nor unready."""
        self.withhold(replica)
        self.unready &= ~(1 << replica)
        if self._ejected >> replica & 1:
            self._ejected ^= 1 << replica
            self._returns = [each for each in self._returns if each[1] != replica]
            heapify(self._returns)

    def load(self, replica: int) -> int:
        return self._loads.get(replica, 0)

    def send(self, replica: int) -> None:
        self._rotation = replica + 1
        if self._weighs:
            self._add_load(replica, 1)

    def answered(self, replica: int) -> None:
        if self._weighs:
            self._add_load(replica, -1)

    def _add_load(self, replica: int, change: int) -> None:
        before, bit, by_load = self.load(replica), 1 << replica, self._by_load
        by_load[before] ^= bit
        if not by_load[before]:
            del by_load[before]
        after = self._loads[replica] = before + change
        by_load[after] = by_load.get(after, 0) | bit

    def least_loaded(self, among: int) -> int:
        masks = (self._by_load[load] & among for load in sorted(self._by_load))
        return next(filter(None, masks))

    def next_in_rotation(self, among: int) -> int:
        ahead = among >> self._rotation << self._rotation or among
        return (ahead & -ahead).bit_length() - 1
