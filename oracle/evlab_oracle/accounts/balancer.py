"""Which replicas of a service are in, and their loads. A set of replicas is a bit mask."""

from collections import OrderedDict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from ..model.services import ServiceSettings
from ..units import FOREVER
from .slow_start import SlowStart


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def member_at(mask: int, rank: int) -> int:
    """Counted from 0. It halves the range, as a fleet may be large."""
    low, high = 0, mask.bit_length() - 1
    while low < high:
        middle = (low + high) // 2
        if (mask & (2 << middle) - 1).bit_count() > rank:
            high = middle
        else:
            low = middle + 1
    return low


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
        self._settings = settings
        self._slow_start = SlowStart(settings.slow_start_ns) if settings.slow_start_ns else None
        # Of those that are down: when each will be noticed, the next first; and those that are.
        self._noticed_at: OrderedDict[int, int] = OrderedDict()
        self._noticed = 0

    def ejected(self, now: int) -> int:
        while self._returns and self._returns[0][0] <= now:
            self._ejected &= ~(1 << heappop(self._returns)[1])
        return self._ejected

    def inside(self, now: int) -> int:
        while self._noticed_at and next(iter(self._noticed_at.values())) <= now:
            self._noticed |= 1 << self._noticed_at.popitem(last=False)[0]
        out = (self._ejected and self.ejected(now)) | self.unready | self._noticed
        return self.admitted & ~out if out else self.admitted

    def may_eject(self, replica: int, now: int) -> bool:
        inside = self.inside(now)
        keeps_one = self._settings.eject is None or self._settings.eject.keep_one
        return bool(inside >> replica & 1) and not (keeps_one and inside == 1 << replica)

    def eject(self, replica: int, until: int) -> None:
        self._ejected |= 1 << replica
        heappush(self._returns, (until, replica))

    def note_crash(self, replica: int, now: int) -> None:
        if self._settings.notice_ns < FOREVER:
            self._noticed_at[replica] = now + self._settings.notice_ns
        if self._slow_start is not None:
            self._slow_start.ready_at.pop(replica, None)

    def note_start(self, replica: int, is_added: bool) -> None:
        self._noticed_at.pop(replica, None)
        self._noticed &= ~(1 << replica)
        if is_added and self._slow_start is not None:
            self._slow_start.credits.pop(replica, None)

    def admit(self, replica: int, now: int) -> None:
        self.admitted |= 1 << replica
        if self._slow_start is not None:
            self._slow_start.ready_at[replica] = now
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

    def choice(self, inside: int, key: int, now: int) -> int | None:
        """The one to pick among those that are in, unless that is left to chance."""
        balance = self._settings.balance
        if self._slow_start is not None and (weights := self._weights(inside, now)):
            return self.next_in_rotation(self._slow_start.leaders(weights))
        if balance == "round_robin":
            return self.next_in_rotation(inside)
        if balance == "least_requests":
            return self.next_in_rotation(self.least_loaded(inside))
        return member_at(inside, key % inside.bit_count()) if balance == "by_key" else None

    def _weights(self, inside: int, now: int) -> dict[int, int]:
        """There are none unless a slow replica is in."""
        if self._slow_start is None or not self._slow_start.applies(inside, now):
            return {}
        return self._slow_start.weights(members(inside), self._loads, now)

    def count_credits(self, chosen: int, now: int) -> None:
        """Before `send`, for whoever asks for `choice`."""
        if self._slow_start is None:
            return
        if weights := self._weights(self.inside(now), now):
            self._slow_start.charge(chosen, weights)
        else:
            self._slow_start.credits.clear()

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
