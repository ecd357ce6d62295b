"""A count over the course of the load, and whether it grows."""

from bisect import bisect_left
from itertools import accumulate, pairwise
from operator import sub

from ..units import SECOND

_MOST_POINTS = 256
_FEWEST_POINTS = 9
_LEAST_RISE, _LEAST_UNBROKEN_RISE = 10, 4


class Series:
    """Has a point for every 2^k-th instant with a submit."""

    def __init__(self) -> None:
        self.times: list[int] = []
        self.values: list[int] = []
        self.instants, self.last_at, self._stride = 0, -1, 1

    @property
    def first_at(self) -> int:
        return self.times[0] if self.times else 0

    def is_due(self, now: int) -> bool:
        """Notes a submit later than the last. Whether that instant gets a point."""
        self.last_at = now
        self.instants += 1
        return not (self.instants - 1) % self._stride

    def add(self, value: int) -> None:
        if len(self.times) == _MOST_POINTS:
            del self.times[1::2], self.values[1::2]
            self._stride *= 2
        self.times.append(self.last_at)
        self.values.append(value)

    def growth(self, points: range | None = None) -> int:
        """The rise over the later half, or 0 unless it outweighs the count's own falls."""
        if points is None:
            points = range(len(self.times))
        if len(points) < _FEWEST_POINTS:
            return 0
        half = later_half(points)
        later = self.values[half.start : half.stop]
        rise, fall = later[-1] - later[0], max(map(sub, accumulate(later, max), later))
        quarters = (later[(len(later) - 1) * each // 4] for each in range(5))
        is_spread = all(3 * (after - before) <= 2 * rise for before, after in pairwise(quarters))
        is_clear = rise >= max(3 * fall, _LEAST_RISE if fall else _LEAST_UNBROKEN_RISE)
        is_burst = self.times[half[-1]] - self.times[half[0]] < SECOND // 2
        return rise if is_spread and is_clear and not is_burst else 0

    def persists(self, from_ns: int) -> bool:
        """Whether it is above 0 in the last quarter of the points since then, and not falling."""
        values = self.values[bisect_left(self.times, from_ns) :]
        return any(values[3 * len(values) // 4 :]) and not self.is_falling(from_ns)

    def is_falling(self, from_ns: int) -> bool:
        """Whether the last quarter of the points since then lies below the second or the third."""
        values = self.values[bisect_left(self.times, from_ns) :]
        if len(values) < 4:
            return False
        second, third, last = (len(values) * quarter // 4 for quarter in (1, 2, 3))
        return max(values[last:]) < max(min(values[second:third]), min(values[third:last]))


def later_half(points: range) -> range:
    return points[-max(_FEWEST_POINTS, len(points) // 2 + 1) :]
