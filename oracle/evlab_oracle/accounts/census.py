"""How many replicas a service has over time, counted after the last event of each instant."""

from ..result import Json
from ..units import LARGEST_INTEGER
from .meters import LoadSpan, Meter
from .roster import Roster

_MOST_ENTRIES = 2000


class Census:
    def __init__(self, roster: Roster, load: LoadSpan) -> None:
        self._roster = roster
        self._counted_until = self._replica_ns = 0
        self._ready = Meter(load)
        self._peak = self._least_serving = roster.wanted
        self._history = [[0, 0, roster.wanted, 0]]

    def advance(self, now: int) -> None:
        """Before any change to the roster."""
        if now > self._counted_until:
            self._count_instant()
            roster, span = self._roster, now - self._counted_until
            self._replica_ns += span * roster.existing.bit_count()
            self._ready.level = roster.in_state["ready"].bit_count()
            self._ready.advance(now)
            self._counted_until = now

    def ready_ns_under_load(self, end: int) -> int:
        self.advance(end)
        return self._ready.under_load(end)

    def replica_ns(self, end: int) -> int:
        self.advance(end)
        return min(self._replica_ns, LARGEST_INTEGER)

    def _count_instant(self) -> None:
        roster, history = self._roster, self._history
        groups = roster.in_state["starting"], roster.serving, roster.existing ^ roster.members
        counts = [each.bit_count() for each in groups]
        self._peak = max(self._peak, roster.existing.bit_count())
        self._least_serving = min(self._least_serving, counts[1])
        if not self._counted_until:
            history[0] = [0, *counts]
        elif counts != history[-1][1:] and len(history) < _MOST_ENTRIES:
            history.append([self._counted_until, *counts])

    def figures(self, end: int) -> Json:
        self.advance(end)
        self._count_instant()
        return {
            "replica_ns": self.replica_ns(end),
            "peak_replicas": self._peak,
            "least_ready": self._least_serving,
            "history": self._history,
        }
