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
        # The total at the first request, and at the latest one that it has noted.
        self._at_first_request = self._at_last_request = 0
        self._noted_at = -1

    def add(self, change: int, now: int) -> None:
        if self._noted_at != self._load.last_at:
            self._note_request()
        self.total += self.level * (now - self.counted_until)
        self.counted_until = now
        self.level += change

    def advance(self, now: int) -> None:
        if self._noted_at != self._load.last_at:
            self._note_request()
        self.count_until(now)

    def _note_request(self) -> None:
        if self._noted_at < 0:
            self.count_until(self._load.first_at)
            self._at_first_request = self.total
        self._noted_at = self._load.last_at
        if self._noted_at != self.counted_until:
            self.count_until(self._noted_at)
        self._at_last_request = self.total

    def count_until(self, time: int) -> None:
        self.total += self.level * (time - self.counted_until)
        self.counted_until = time

    def under_load(self, end: int) -> int:
        self.advance(end)
        return self._at_last_request - self._at_first_request


def busy_share(in_use: int, size: int) -> float | None:
    """Of two integrals."""
    return share(min(in_use, size), size)
