"""A kind's requests in slots of time, the outages among those, and how soon each ended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ..model.injections import Injection
from ..model.scenario import Objective
from ..result import Json, Outage
from ..units import BILLION

_MOST_SLOTS_LISTED = 2000
_LEAST_SLOTS_DOWN = 3
_LEAST_REQUESTS_NOT_GOOD = 10
# A quiet route needs fewer, if none of them was good.
_LEAST_REQUESTS_ALL_BAD = 5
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
    # Whether it holds enough slots and requests in a row of which none was good.
    has_total_failure: bool = False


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
        rows = (list(row) for _, row in groupby(self._pieces(), lambda each: each.is_down))
        return [_join(row)._replace(has_total_failure=_has_total_failure(row)) for row in rows]

    def outages(self) -> tuple[list[range], bool]:
        """And whether the last was seen to end."""
        rows = self._rows
        least = _LEAST_SLOTS_DOWN if len(rows) > 1 else 1

        def is_outage(row: _Row) -> bool:
            hurts = row.has_silence or row.bad >= _LEAST_REQUESTS_NOT_GOOD
            return row.is_down and ((row.slots >= least and hurts) or row.has_total_failure)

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
            if self._recur_as_an_outage(rest, _join(group), everything):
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


def _has_total_failure(pieces: list[_Row]) -> bool:
    groups = groupby(pieces, lambda each: each.bad == each.offered)
    rows = (_join(list(group)) for is_all_bad, group in groups if is_all_bad)
    return any(
        row.slots >= _LEAST_SLOTS_DOWN and row.bad >= _LEAST_REQUESTS_ALL_BAD for row in rows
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


class Recovery(NamedTuple):
    """Of one outage."""

    faults: list[Injection]
    ns: int
    # Counted from the first of its faults to end.
    at_most_ns: int


def recoveries(outages: list[Outage], passing_faults: list[Injection]) -> Iterator[Recovery]:
    faults: list[Injection] = []
    previous_end = -1
    for outage in outages:
        own = [e for e in passing_faults if e.start < outage.until_ns and e.until > previous_end]
        faults, previous_end = own or faults, outage.until_ns
        yield _recovery(outage, faults)


def _recovery(outage: Outage, faults: list[Injection]) -> Recovery:
    ended = [each.until for each in faults if each.until <= outage.until_ns]
    if not ended:
        ns = 0 if faults else outage.until_ns - outage.from_ns
        return Recovery(faults, ns, ns)
    at_most_ns = outage.until_ns - min(ended)
    is_one_in_force = len(ended) < len(faults)
    if is_one_in_force and max(ended) <= outage.from_ns:
        return Recovery(faults, 0, at_most_ns)
    return Recovery(faults, outage.until_ns - max(ended), at_most_ns)
