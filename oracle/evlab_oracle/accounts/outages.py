"""A kind's requests in slots of time, the outages among those, and how soon each ended."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ..model.injections import Injection
from ..model.scenario import Objective
from ..result import Json
from ..units import BILLION, FOREVER

_MOST_SLOTS_LISTED = 2000
_LEAST_SLOTS_DOWN = 3
_LEAST_REQUESTS_NOT_GOOD = 10
_LEAST_SPELLS = 3
_SLOTS_THAT_PART_SPELLS = 5
_TIMES_THE_USUAL_SHARE = 5


class _Row(NamedTuple):
    """Slots in a row that are all down or all up. Those passed over do not count."""

    is_down: bool
    span: range
    slots: int
    offered: int
    bad: int
    has_silence: bool


class Slots:
    """`good` and `bad` count submits by slot, and `hangs` holds the slots that each reaches."""

    def __init__(
        self, objective: Objective, good: Counter[int], bad: Counter[int], hangs: list[range]
    ) -> None:
        self.objective, self.ns = objective, objective.slot
        self._good, self._bad, self._hangs = good, bad, hangs
        self.offered = good + bad
        self.size = max((*self.offered, *(each[-1] for each in hangs)), default=-1) + 1

    def thinned(self) -> "Slots":
        factor = 1
        while (self.size - 1) // factor >= _MOST_SLOTS_LISTED:
            factor *= 2

        def widen(counts: Counter[int]) -> Counter[int]:
            wide = Counter[int]()
            for slot, count in counts.items():
                wide[slot // factor] += count
            return wide

        hangs = [range(each[0] // factor, each[-1] // factor + 1) for each in self._hangs]
        objective = self.objective._replace(slot=self.ns * factor)
        return Slots(objective, widen(self._good), widen(self._bad), hangs)

    def listed(self) -> Json:
        slots = range(self.size)
        offered, good = ([counts[i] for i in slots] for counts in (self.offered, self._good))
        return {"ns": self.ns, "offered": offered, "good": good}

    def count(self, span: range) -> tuple[int, int]:
        """The requests that came in those slots, and those of them that were not good."""
        slots = [slot for slot in self.offered if slot in span]
        return sum(self.offered[i] for i in slots), sum(self._bad[i] for i in slots)

    def _pieces(self) -> Iterator[_Row]:
        reach: dict[int, int] = {}
        for hang in self._hangs:
            reach[hang.start] = max(hang.stop, reach.get(hang.start, 0))
        used, hanging_until = sorted(self.offered), 0
        for slot, following in zip(used, [*used[1:], self.size], strict=False):
            offered = self.offered[slot]
            is_down = self.objective.is_missed(self._good[slot], offered)
            yield _Row(is_down, range(slot, slot + 1), 1, offered, self._bad[slot], False)
            hanging_until = max(hanging_until, reach.get(slot, 0))
            if silent := range(slot + 1, min(hanging_until, following)):
                yield _Row(True, silent, len(silent), 0, 0, True)

    @cached_property
    def _rows(self) -> list[_Row]:
        return [_join(list(row)) for _, row in groupby(self._pieces(), lambda each: each.is_down)]

    def outages(self, spells_recur: bool) -> tuple[list[range], bool]:
        """And whether the last was seen to end."""
        rows = self._rows
        least = _LEAST_SLOTS_DOWN if len(rows) > 1 else 1

        def is_outage(row: _Row) -> bool:
            hurts = row.has_silence or row.bad >= _LEAST_REQUESTS_NOT_GOOD
            return row.is_down and row.slots >= least and hurts

        found: list[range] = []
        last_request, may_recur = max(self.offered, default=0), False
        everything = _join(rows) if rows else None
        for is_gap, grouped in groupby(rows, _parts_spells):
            group = list(grouped)
            ends_the_run = group[-1] is rows[-1]
            downs = [index for index, row in enumerate(group) if row.is_down]
            if is_gap or not downs or not everything:
                continue
            group = group[downs[0] : downs[-1] + 1]
            rest = [row for row in group if not is_outage(row)]
            if spells_recur and self._recur_as_an_outage(rest, _join(group), everything):
                found.append(_join(group).span)
                may_recur = ends_the_run
            else:
                found += (row.span for row in group if is_outage(row))
        return found, not found or (found[-1].stop <= last_request and not may_recur)

    def down_at_end(self, outages: list[range], pending: int) -> int:
        """The length of a last spell that was cut too short to be an outage. The pending might
        all turn out good, so they count for it."""
        last = self._rows[-1] if self._rows else None
        if not last or not last.is_down or (outages and outages[-1].stop == last.span.stop):
            return 0
        offered = last.offered + pending
        hurts = last.bad >= _LEAST_REQUESTS_NOT_GOOD
        return len(last.span) * (hurts and self.objective.is_missed(offered - last.bad, offered))

    def _recur_as_an_outage(self, rows: list[_Row], group: _Row, everything: _Row) -> bool:
        """A service that always fails a little has such spells by chance, and needs more."""
        if sum(row.is_down for row in rows) < _LEAST_SPELLS:
            return False
        stretch = _join(rows)
        excess = stretch.bad - _LEAST_REQUESTS_NOT_GOOD
        if excess < 0 or not self.objective.is_missed(
            stretch.offered - stretch.bad, stretch.offered
        ):
            return False
        other_offered, other_bad = everything.offered - group.offered, everything.bad - group.bad
        return (
            excess * other_offered >= _TIMES_THE_USUAL_SHARE * other_bad * stretch.offered
            or excess * BILLION >= (BILLION - self.objective.down_below) * stretch.offered
        )


def _parts_spells(row: _Row) -> bool:
    return not row.is_down and row.slots >= _SLOTS_THAT_PART_SPELLS


def _join(rows: Sequence[_Row]) -> _Row:
    return _Row(
        rows[0].is_down,
        range(rows[0].span.start, rows[-1].span.stop),
        sum(row.slots for row in rows),
        sum(row.offered for row in rows),
        sum(row.bad for row in rows),
        any(row.has_silence for row in rows),
    )


def faults_of(faults: Iterable[Injection], outage: range, slot_ns: int) -> list[Injection]:
    """The last to begin by the end of its first slot, and those that begin during it."""
    begun = [each for each in faults if each.start < outage.stop * slot_ns]
    early = (each.start for each in begun if each.start < (outage.start + 1) * slot_ns)
    latest = max(early, default=0)
    return [each for each in begun if each.start >= latest]


def recovery_ns(faults: Sequence[Injection], outage: range, slot_ns: int) -> int:
    from_ns, until_ns = outage.start * slot_ns, outage.stop * slot_ns
    ends = [each.until for each in faults_of(faults, outage, slot_ns) if each.until < FOREVER]
    if inside := [end for end in ends if from_ns < end <= until_ns]:
        return until_ns - max(inside)
    if any(end > until_ns for end in ends):
        return 0
    before = ends or [each.until for each in faults if each.until <= from_ns]
    return until_ns - max(before, default=0)
