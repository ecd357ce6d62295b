"""The place in the log that the follower has reached."""

from collections.abc import Iterator
from itertools import chain, repeat

from ..log.reader import Timed
from ..result import Json
from ..rules import Rule
from ..units import FOREVER

# Stands after the last event, so that looking ahead needs no test.
NO_EVENT: Json = {}


class Departure(Exception):
    """The next event is not what `rule` calls for, which is `due` or else told by `cause`."""

    def __init__(
        self, rule: Rule, due: Json | None = None, cause: str = "", proof: tuple[int, ...] = ()
    ) -> None:
        super().__init__(rule.name)
        self.rule = rule
        self.due = due
        self.cause = cause
        self.proof = proof


class Log:
    __slots__ = ("_events", "_unseen", "event", "missed_range", "now", "seq", "time")

    def __init__(self) -> None:
        # The next event, which has not been accepted yet, with its `seq` and `t`.
        self.seq = 0
        self.time, self.event = -1, NO_EVENT
        # The time of the turn in progress.
        self.now = 0
        self.missed_range: tuple[str, int, int] | None = None

    def open(self, events: Iterator[Timed]) -> None:
        self._events = self._unseen = chain(events, repeat((-1, NO_EVENT)))
        self.time, self.event = next(self._events)

    def expect(self, rule: Rule, due: Json) -> None:
        if self.event != due or self.time != self.now:
            raise Departure(rule, due)
        self.seq += 1
        self.time, self.event = next(self._events)

    def accept(self) -> None:
        self.seq += 1
        self.time, self.event = next(self._events)

    def look_past(self, name: str) -> Json:
        """The first further event of another name. Get past it before looking again."""
        seen = [next(self._unseen)]
        while seen[-1][1].get("ev") == name:
            seen.append(next(self._unseen))
        self._events = chain(seen, self._unseen)
        return seen[-1][1]

    def within(self, field: str, low: int, high: int) -> int:
        """The next event's `field` if it lies in range. Else `low`, on which `expect` will fail."""
        value = self.event.get(field)
        if type(value) is int and low <= value <= high:
            return value
        if low < high:
            self.missed_range = field, low, high
        return low

    def expect_until(self, rule: Rule, due: Json, shortest: int, longest: int) -> int:
        """Demands the start of a wait whose length lies in a range, and returns its end."""
        until = FOREVER
        if shortest < FOREVER:
            until = due["until"] = self.within("until", self.now + shortest, self.now + longest)
        self.expect(rule, due)
        return until
