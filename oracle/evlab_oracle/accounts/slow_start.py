"""A balancer's weighted rotation, while a replica that has just turned ready gets less."""

from collections.abc import Iterable, Mapping

from ..units import BILLION

_LEAST_WEIGHT = BILLION // 10


class SlowStart:
    def __init__(self, length_ns: int) -> None:
        self._length_ns = length_ns
        # Both by replica. Only those that may still be slow have a time.
        self.ready_at: dict[int, int] = {}
        self.credits: dict[int, int] = {}

    def applies(self, inside: int, now: int) -> bool:
        """Whether a slow replica is in."""
        for replica in [each for each, at in self.ready_at.items() if now - at >= self._length_ns]:
            del self.ready_at[replica]
        return any(inside >> replica & 1 for replica in self.ready_at)

    def weights(
        self, replicas: Iterable[int], loads: Mapping[int, int], now: int
    ) -> dict[int, int]:
        return {each: self._weight(each, now) // (loads.get(each, 0) + 1) for each in replicas}

    def _weight(self, replica: int, now: int) -> int:
        if replica not in self.ready_at:
            return BILLION
        return max(_LEAST_WEIGHT, BILLION * (now - self.ready_at[replica]) // self._length_ns)

    def leaders(self, weights: dict[int, int]) -> int:
        """As a mask: those that have the highest credit, once the weights are added."""
        credits = {each: self.credits.get(each, 0) + weight for each, weight in weights.items()}
        highest = max(credits.values())
        return sum(1 << each for each, credit in credits.items() if credit == highest)

    def charge(self, chosen: int, weights: dict[int, int]) -> None:
        for replica, weight in weights.items():
            self.credits[replica] = self.credits.get(replica, 0) + weight
        self.credits[chosen] -= sum(weights.values())
