"""Which turns are scheduled, and which of them may come next."""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from typing import Protocol

from ..rules import time as rules
from .log import Departure, Log

# The classes of turn, in the order in which they run within an instant.
READY, SETTLE, DEADLINE, ARRIVAL = range(4)
CLASS_NAMES = ("wake, or end of a sleep, backoff or compute", "settle", "deadline", "arrival")


class Actor(Protocol):
    entry: Entry | None


# Time, class, order of scheduling, actor, the `seq` of the event that led to it, and whether the
# time is exact. If not, it is a lower bound: a Poisson arrival, or a compute on shared cores.
Entry = tuple[int, int, int, Actor, int, bool]


def _stands(entry: Entry) -> bool:
    """Whether it has not been cancelled. A tuple has no identity once it is compiled."""
    newest = entry[3].entry
    return newest is not None and newest[2] == entry[2]


class Agenda:
    """Virtual time. A cancelled entry stays in the heap until it surfaces or is swept."""

    def __init__(self, log: Log, shuffled: bool) -> None:
        self.log = log
        self.pending = 0
        self._shuffled = shuffled
        self._heap: list[Entry] = []
        self._order = 0
        self._last_arrival = (0, 0, 0)

    def schedule(self, actor: Actor, time: int, turn_class: int, exact: bool = True) -> None:
        self._order += 1
        self.pending += 1
        actor.entry = entry = (time, turn_class, self._order, actor, self.log.seq - 1, exact)
        if exact:
            heappush(self._heap, entry)

    def wake(self, actor: Actor) -> None:
        if actor.entry is not None:
            self.cancel(actor)
        self.schedule(actor, self.log.now, READY)

    def cancel(self, actor: Actor) -> None:
        if actor.entry is not None:
            actor.entry = None
            self.pending -= 1
            if len(self._heap) > 2 * self.pending + 1000:
                self._heap = [entry for entry in self._heap if _stands(entry)]
                heapify(self._heap)

    def first(self) -> Entry | None:
        """The earliest turn whose time is exact."""
        heap = self._heap
        while heap:
            if _stands(heap[0]):
                return heap[0]
            heappop(heap)
        return None

    def begin(self, entry: Entry, time: int) -> None:
        """Checks that this turn may run now, and takes it off the agenda."""
        heap, order = self._heap, entry[2]
        while heap and heap[0][2] != order and not _stands(heap[0]):
            heappop(heap)
        if heap and heap[0][2] == order and entry[0] == time:
            heappop(heap)
        elif time < entry[0]:
            raise self._early(entry, time)
        elif heap and heap[0][0] <= time:
            self._check_against(heap[0], entry, time)
        if entry[1] == ARRIVAL and not self._shuffled:
            # Poisson arrivals are not in the heap, so a tie with one shows only afterwards.
            arrival = time, entry[2], entry[4]
            if arrival < self._last_arrival:
                cause = "this arrival was scheduled before another that ran earlier in this instant"
                raise Departure(rules.TIES, cause=cause, proof=(entry[4], self._last_arrival[2]))
            self._last_arrival = arrival
        entry[3].entry = None
        self.pending -= 1

    def check_none_due(self, horizon: int) -> None:
        """At the horizon only arrivals may be left undone."""
        first = self.first()
        if first is not None and first[:2] < (horizon, ARRIVAL):
            raise self._late(first)

    def _check_against(self, first: Entry, entry: Entry, time: int) -> None:
        if first[0] < time:
            raise self._late(first)
        _, turn_class, order, _, seq, exact = entry
        if self._shuffled:
            overtakes = turn_class == SETTLE and first[1] == READY
        else:
            overtakes = first[1:3] < (turn_class, order) and (exact or turn_class == ARRIVAL)
        if overtakes:
            cause = (
                f"this turn ({CLASS_NAMES[turn_class]}) runs ahead of one that comes first "
                f"in this instant ({CLASS_NAMES[first[1]]})"
            )
            raise Departure(rules.TIES, cause=cause, proof=(seq, first[4]))

    @staticmethod
    def _early(entry: Entry, time: int) -> Departure:
        cause = f"a turn ({CLASS_NAMES[entry[1]]}) due at t {entry[0]} comes at t {time}"
        return Departure(rules.NEVER_EARLY, cause=cause, proof=(entry[4],))

    @staticmethod
    def _late(entry: Entry) -> Departure:
        cause = f"a turn ({CLASS_NAMES[entry[1]]}) was due at t {entry[0]} and has not run"
        return Departure(rules.NEVER_LATE, cause=cause, proof=(entry[4],))


class RealAgenda(Agenda):
    """Real time: any turn that is due may come next, but a settle lets woken threads go first."""

    def __init__(self, log: Log) -> None:
        super().__init__(log, shuffled=True)
        self._woken: set[Actor] = set()
        # When each turn is due, if the log shows it.
        self.due: dict[Actor, int] = {}
        self.greatest_lateness_ns = 0

    def schedule(self, actor: Actor, time: int, turn_class: int, exact: bool = True) -> None:
        super().schedule(actor, time, turn_class, exact=False)
        if exact:
            self.due[actor] = time

    def cancel(self, actor: Actor) -> None:
        super().cancel(actor)
        self.due.pop(actor, None)
        self._woken.discard(actor)

    def note_lateness(self, lateness_ns: int) -> None:
        self.greatest_lateness_ns = max(self.greatest_lateness_ns, lateness_ns)

    def wake(self, actor: Actor) -> None:
        super().wake(actor)
        self._woken.add(actor)

    def begin(self, entry: Entry, time: int) -> None:
        super().begin(entry, time)
        self._woken.discard(entry[3])
        self.note_lateness(time - self.due.pop(entry[3], time))
        if entry[1] == SETTLE and self._woken:
            proof = min(actor.entry[4] for actor in self._woken if actor.entry)
            cause = "a settle ends while a woken thread has not run"
            raise Departure(rules.TIES, cause=cause, proof=(entry[4], proof))
