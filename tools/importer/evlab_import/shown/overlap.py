"""Spans of time that are open at once."""

from bisect import bisect_right
from collections.abc import Iterable


class Overlap:
    """How many of some spans are open at a moment."""

    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        pairs = list(spans)
        self.starts, self.ends = sorted(a for a, _ in pairs), sorted(b for _, b in pairs)
        self.most = max(map(self.at, self.starts), default=0)

    def at(self, time: int) -> int:
        return bisect_right(self.starts, time) - bisect_right(self.ends, time)
