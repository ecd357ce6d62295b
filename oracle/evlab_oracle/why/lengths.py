"""How long a piece of work takes on average. Equal stops count as one, whatever their lengths."""

from collections.abc import Hashable

from ..stops import Stop


def _key(work: Stop) -> Hashable:
    return work.key, work.via.key if work.via else None


class Lengths:
    """`are_sampled` undoes the bias of a sample in time, which meets long work more often."""

    def __init__(self, are_sampled: bool) -> None:
        self._are_sampled = are_sampled
        # The sums of the weights, and of the weighted lengths.
        self._sums: dict[Hashable, tuple[float, float]] = {}

    def note(self, stop: Stop) -> None:
        link: Stop | None = stop
        while link and not link.ns:
            link = link.via
        if link:
            weight = 1 / link.ns if self._are_sampled else 1.0
            weights, total_ns = self._sums.get(_key(link), (0.0, 0.0))
            self._sums[_key(link)] = weights + weight, total_ns + weight * link.ns

    def mean_ns(self, work: Stop) -> float:
        weights, total_ns = self._sums.get(_key(work), (1, work.ns))
        return total_ns / weights
