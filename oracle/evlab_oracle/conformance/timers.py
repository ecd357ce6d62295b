"""Turns that belong to no thread or source."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from ..result import Json
from ..rules import Rule
from .agenda import DEADLINE, Agenda, Entry


class Timers:
    """Those that are set, by the event that opens their turn."""

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.by_opening: dict[Hashable, Timer] = {}
        # The events that open a turn and do not simply name the task whose turn it is.
        self.openers: set[str] = set()
        # On the real clock each has had a thread of its own.
        self.ever_set = 0
        # Those that are set, and do not keep the run alive.
        self.background: set[Timer] = set()

    def opened_by(self, event: Json) -> Timer:
        return self.by_opening[frozenset(event.items())]


class Timer:
    """Its turn, in class 3, logs `opening`, and `fire` follows the rest."""

    __slots__ = ("_fire", "_key", "_opening", "_rule", "_timers", "entry", "is_timeout")

    def __init__(
        self,
        timers: Timers,
        rule: Rule,
        opening: Json,
        fire: Callable[[], None],
        is_timeout: bool = False,
    ) -> None:
        self._timers, self._rule, self._opening, self._fire = timers, rule, opening, fire
        self._key = frozenset(opening.items())
        self.entry: Entry | None = None
        # A wait that only a timeout ends is starved.
        self.is_timeout = is_timeout
        timers.openers.add(opening["ev"])

    @property
    def pending(self) -> bool:
        return self.entry is not None

    def set(self, time: int, turn_class: int = DEADLINE) -> None:
        self.cancel()
        self._timers.agenda.schedule(self, time, turn_class)
        self._timers.by_opening[self._key] = self
        self._timers.ever_set += 1

    def set_in_background(self, time: int) -> None:
        self.set(time)
        self._timers.background.add(self)

    def cancel(self) -> None:
        self._timers.agenda.cancel(self)
        self._timers.by_opening.pop(self._key, None)
        self._timers.background.discard(self)

    def take_turn(self) -> None:
        del self._timers.by_opening[self._key]
        self._timers.background.discard(self)
        self._timers.agenda.log.expect(self._rule, self._opening)
        self._fire()
