"""Sources whose rate is a ramp. Their arrivals are known by the area between them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ..model.injections import Injection, factors_at
from ..model.keys import Keys
from ..model.laws import UNIT_EXPONENTIAL
from ..model.values import BadScenario, duration, items, number
from ..rules import time as time_rules
from ..units import BILLION, FOREVER, LARGEST_VALUE, SECOND
from .agenda import ARRIVAL
from .log import Departure
from .sources import RateSource, Submitter

# How far an arrival may be off: by an area, and by so many nanoseconds and a share of its gap.
_AREA_SLACK = 1e-6
_TIME_SLACK_NS = 2
_GAP_SLACK = 1e-9
# No injection raises a rate above this many arrivals a nanosecond.
_FASTEST = LARGEST_VALUE / (BILLION * SECOND)

# A time, and a rate in billionths a second.
Point = tuple[int, int]


def _slack_ns(gap: int) -> int:
    return _TIME_SLACK_NS + math.ceil(gap * _GAP_SLACK)


class Slope(NamedTuple):
    """A time in which the rate is linear and not always 0. Rates are in arrivals a nanosecond."""

    start: int
    until: int
    first_rate: float
    last_rate: float

    def rate_at(self, time: int) -> float:
        weighted = self.first_rate * (self.until - time) + self.last_rate * (time - self.start)
        return weighted / (self.until - self.start)

    def area(self, start: int, until: int) -> float:
        return (self.rate_at(start) + self.rate_at(until)) / 2 * (until - start)

    def time_for(self, area: float, start: int) -> float:
        """The root of a quadratic, in the form that loses no digits on a flat slope."""
        rate = self.rate_at(start)
        rise = (self.last_rate - self.first_rate) / (self.until - self.start)
        return 2 * area / (rate + math.sqrt(max(0, rate * rate + 2 * rise * area)))


class Ramp:
    """A source's rate from its `start` to its `until`, with the injections applied."""

    def __init__(self, points: list[Point], loads: list[Injection], start: int, until: int) -> None:
        self.slopes: list[Slope] = []
        for (left, low), (right, high) in pairwise([*points, (FOREVER, points[-1][1])]):
            written = Slope(left, right, low / (BILLION * SECOND), high / (BILLION * SECOND))
            first, last = max(left, start), min(right, until)
            inner = {t for each in loads for t in (each.start, each.until) if first < t < last}
            for span in pairwise([first, *sorted(inner), last]) if first < last else ():
                factor = math.prod(each / BILLION for each in factors_at(loads, span[0]))
                rates = [min(written.rate_at(time) * factor, _FASTEST) for time in span]
                if any(rates):
                    self.slopes.append(Slope(*span, *rates))
        self._ends = [slope.until for slope in self.slopes]

    def _from(self, time: int) -> Iterator[Slope]:
        return map(self.slopes.__getitem__, range(bisect_right(self._ends, time), len(self.slopes)))

    def rate_at(self, time: int) -> float:
        return sum(s.rate_at(time) for s in islice(self._from(time), 1) if s.start <= time)

    def area(self, start: int, until: int) -> float:
        total = 0.0
        for slope in self._from(start):
            if max(start, slope.start) >= until:
                break
            total += slope.area(max(start, slope.start), min(until, slope.until))
        return total

    def reaches(self, area: float, start: int) -> int:
        """When the area from `start` on is that large, rounded down; or FOREVER."""
        for slope in self._from(start):
            begin = max(start, slope.start)
            whole = slope.area(begin, slope.until)
            if area <= whole:
                return min(begin + int(slope.time_for(area, begin)), slope.until)
            area -= whole
        return FOREVER


def _read_points(keys: Keys) -> list[Point]:
    place = keys.at("ramp")
    pairs = [items(each, place, length=2) for each in items(keys.get("ramp"), place)]
    points = [(duration(time, place), number(rate, place)) for time, rate in pairs]
    times = [*(time for time, _ in points), FOREVER]
    if times[0] != 0 or any(earlier >= later for earlier, later in pairwise(times)):
        raise BadScenario(place, 'the times must be finite, start at "0s" and rise')
    keys.finish()
    return points


class RampSource(RateSource):
    """The log does not show exactly when its next arrival is due."""

    def read(self, keys: Keys) -> None:
        self._points = _read_points(keys.nested("rate"))
        keys.word("arrivals", "poisson", "even")
        self.injections = self.run.scenario.injected("load", self.kind.name)

    def schedule_first(self) -> None:
        self._ramp = Ramp(self._points, self.injections, self.start, self.until)
        self.submitters = [Submitter(self)]
        if self._ramp.slopes:
            self._begin()
            self._schedule(self.submitters[0])

    def _begin(self) -> None:
        raise NotImplementedError

    def most_arrivals_left(self) -> int:
        return self.count - self.offered if self._awaits_arrival() else 0

    def _check_before_until(self) -> None:
        if self.run.virtual and self.log.now >= self.until:
            raise self._no_arrivals_now()


class EvenRamp(RampSource):
    def _begin(self) -> None:
        # The next arrival is due between these. On the real clock the doubt adds up.
        self._earliest = self._latest = self.start
        if self._ramp.rate_at(self.start):
            self._latest += _TIME_SLACK_NS
        else:
            self._advance()

    def _advance(self) -> None:
        earliest = self._ramp.reaches(1 - _AREA_SLACK, self._earliest)
        if earliest < FOREVER:
            earliest = max(self._earliest, earliest - _slack_ns(earliest - self._earliest))
        latest = self._ramp.reaches(1 + _AREA_SLACK, self._latest)
        self._earliest, self._latest = earliest, latest + 1 + _slack_ns(latest - self._latest)

    def _schedule(self, submitter: Submitter) -> None:
        if self.offered < self.count and self._earliest < self.until:
            self.run.agenda.schedule(submitter, self._earliest, ARRIVAL, exact=False)

    def _note_arrival(self) -> None:
        self._check_before_until()
        if self.run.virtual:
            self._check_not_late(self.log.now)
            self._earliest = self._latest = self.log.now
        self._advance()

    def _check_not_late(self, time: int) -> None:
        if time > self._latest:
            cause = f"an arrival of load[{self.index}] was due by t {self._latest}"
            raise Departure(time_rules.NEVER_LATE, cause=cause)

    def check_none_missed(self, time: int) -> None:
        if self.run.virtual and self._is_sure_to_arrive():
            self._check_not_late(time)

    def _is_sure_to_arrive(self) -> bool:
        return self._awaits_arrival() and self._latest < self.until

    def may_have_stopped(self) -> bool:
        return self._awaits_arrival() and self._latest >= self.until

    def may_arrive_from(self, time: int) -> bool:
        return self._awaits_arrival() and (not self.run.virtual or self.until > time)

    def close(self, at_rest: bool) -> None:
        """It draws nothing."""

    def is_behind(self, time: int) -> bool:
        return self._is_sure_to_arrive() and self._latest < time


class PoissonRamp(RampSource):
    def _begin(self) -> None:
        draws, place = self.run.draws, f"load[{self.index}]"
        self._last_at = self.start
        if self.run.virtual:
            self._gaps = draws.spread(f"the gap of {place}", UNIT_EXPONENTIAL, self.log.seq)
        else:
            self._flow = draws.flow(place, self.log.seq)

    def _schedule(self, submitter: Submitter) -> None:
        if self.offered < self.count:
            first = self._ramp.slopes[0].start
            earliest = max(self.start, first - _slack_ns(first))
            self.run.agenda.schedule(submitter, earliest, ARRIVAL, exact=False)

    def _note_arrival(self) -> None:
        now = self.log.now
        self._check_before_until()
        if self.run.virtual:
            slack = _slack_ns(now - self._last_at)
            if not self._ramp.area(now - slack, now + slack):
                raise self._no_arrivals_now()
            most = self._ramp.area(self._last_at, now + slack) + _AREA_SLACK
            self._gaps.observe(self._least_area_to(now), most)
        self._last_at = now

    def _least_area_to(self, time: int) -> float:
        return self._ramp.area(self._last_at, time - _slack_ns(time - self._last_at)) - _AREA_SLACK

    def _expected_by(self, time: int) -> tuple[float, float]:
        """The least and the most, as each arrival may be a little off."""
        fastest = max(max(slope.first_rate, slope.last_rate) for slope in self._ramp.slopes)
        area, arrivals = self._ramp.area(self.start, time), self.offered + 1
        span = min(time, self._ramp.slopes[-1].until) - self.start
        doubt = arrivals * _AREA_SLACK + (arrivals * _TIME_SLACK_NS + _slack_ns(span)) * fastest
        return area - doubt, area + doubt

    def may_have_stopped(self) -> bool:
        return self._awaits_arrival() and self._ramp.slopes[-1].until < FOREVER

    def may_arrive_from(self, time: int) -> bool:
        if not self._awaits_arrival():
            return False
        end = self._ramp.slopes[-1].until
        return not self.run.virtual or min(self.until, end + _slack_ns(end) + 1) > time

    def close(self, at_rest: bool) -> None:
        if not self._ramp.slopes:
            return
        if not self.run.virtual:
            exhausted = at_rest and self._awaits_arrival()
            least, most = self._expected_by(FOREVER if exhausted else self._last_at)
            self._flow.observe(self.offered, least if exhausted else 0, most)
        elif self._awaits_arrival():
            end = self._ramp.slopes[-1].until if at_rest else self.log.now
            self._gaps.observe(self._least_area_to(end), math.inf)

    def is_behind(self, time: int) -> bool:
        if not self._awaits_arrival():
            return False
        return self._flow.is_too_few(self.offered, self._expected_by(time)[0])


def ramp_source(keys: Keys) -> type[RampSource] | None:
    """The type of source for these keys, if their rate is a ramp."""
    rate = keys.since(3).get("rate")
    if not isinstance(rate, dict) or rate.keys() != {"ramp"}:
        return None
    return EvenRamp if keys.get("arrivals") == "even" else PoissonRamp
