"""Integrals over time, and their part from the first request to the last."""

from ..units import FOREVER, share


class LoadSpan:
    """When the first request was submitted, and the last so far."""

    def __init__(self) -> None:
        self.first_at, self.last_at = FOREVER, -1

    @property
    def ns(self) -> int:
        return max(0, self.last_at - self.first_at)


class Meter:
    """Of a level. Any request may be the last, so each change looks back to the latest one."""

    def __init__(self, load: LoadSpan) -> None:
        self._load = load
        self.level = self.total = self.counted_until = 0
        self._at_first_request = self._at_last_request = 0

    def add(self, change: int, now: int) -> None:
        if now != self.counted_until:
            self.advance(now)
        self.level += change

    def advance(self, now: int) -> None:
        load = self._load
        if self.counted_until <= load.last_at:
            if self.counted_until <= load.first_at:
                self.count_until(load.first_at)
                self._at_first_request = self.total
            self.count_until(load.last_at)
            self._at_last_request = self.total
        self.count_until(now)

    def count_until(self, time: int) -> None:
        self.total += self.level * (time - self.counted_until)
        self.counted_until = time

    def under_load(self, end: int) -> int:
        self.advance(end)
        return self._at_last_request - self._at_first_request


def busy_share(in_use: int, size: int) -> float | None:
    """Of two integrals."""
    return share(min(in_use, size), size)
