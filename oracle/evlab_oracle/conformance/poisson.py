"""Turns a Poisson source's arrivals into observations for the rule on draws."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from ..model.laws import UNIT_EXPONENTIAL
from ..units import BILLION, FOREVER, SECOND
from .draws import Draws

# A rate in billionths a second, times nanoseconds, counts arrivals in this unit.
_ARRIVAL = BILLION * SECOND


class Stage(NamedTuple):
    """A time in which a rate source has arrivals, at so many billionths a second."""

    start: int
    until: int
    rate: int


class Exposure:
    """How many arrivals are expected up to a time. On that scale every gap has the mean 1."""

    def __init__(self, stages: list[Stage]) -> None:
        self._stages = stages
        self._starts = [stage.start for stage in stages]
        self._before = [0, *accumulate((s.until - s.start) * s.rate for s in stages)]
        # Rounding may move an arrival by a nanosecond in each stage that its gap touches.
        self._roundings = [0, *accumulate(stage.rate for stage in stages)]

    def at(self, time: int) -> tuple[int, int]:
        """The exposure, and the stage that it was reached in."""
        index = max(0, bisect_right(self._starts, time) - 1)
        start, until, rate = self._stages[index]
        return self._before[index] + max(0, min(time, until) - start) * rate, index

    def rounding(self, first: int, last: int) -> int:
        return self._roundings[last + 1] - self._roundings[first]


class Gaps:
    """On the virtual clock the log shows each gap."""

    def __init__(self, draws: Draws, place: str, stages: list[Stage], seq: int) -> None:
        self._spread = draws.spread(f"the gap of {place}", UNIT_EXPONENTIAL, seq)
        self._exposure = Exposure(stages)
        self._stages = stages
        # The present gap's start and stage; that stage's end, and its arrivals a nanosecond.
        self._since = self._stage = self._until = 0
        self._rate = 0.0

    def arrived(self, time: int) -> None:
        if time < self._until:
            gap = time - self._since
            self._spread.observe((gap - 1) * self._rate, (gap + 1) * self._rate)
        else:
            least, most, self._stage = self._gap_to(time)
            self._spread.observe(least, most)
            stage = self._stages[self._stage]
            self._until, self._rate = stage.until, stage.rate / _ARRIVAL
        self._since = time

    def none_before(self, time: int) -> None:
        self._spread.observe(self._gap_to(time)[0], math.inf)

    def _gap_to(self, time: int) -> tuple[float, float, int]:
        reached, stage = self._exposure.at(time)
        gap = reached - self._exposure.at(self._since)[0]
        rounding = self._exposure.rounding(self._stage, stage)
        return (gap - rounding) / _ARRIVAL, (gap + rounding) / _ARRIVAL, stage


class Count:
    """On the real clock an arrival was due at some time before it is logged."""

    def __init__(self, draws: Draws, place: str, stages: list[Stage], seq: int) -> None:
        self._flow = draws.flow(place, seq)
        self._exposure = Exposure(stages)
        self._fastest = max(stage.rate for stage in stages)
        self._arrivals = self._last_at = 0

    def arrived(self, time: int) -> None:
        self._arrivals += 1
        self._last_at = time

    def close(self, exhausted: bool) -> None:
        """`exhausted` says that the source has had every arrival that was ever due."""
        least, most = self._expected_by(FOREVER if exhausted else self._last_at)
        self._flow.observe(self._arrivals, least if exhausted else 0, most)

    def is_behind(self, time: int) -> bool:
        """Whether, but for the rule's risk, an arrival that was due by this time has not come."""
        return self._flow.is_too_few(self._arrivals, self._expected_by(time)[0])

    def _expected_by(self, time: int) -> tuple[float, float]:
        reached, stage = self._exposure.at(time)
        rounding = self._exposure.rounding(0, stage) + self._arrivals * self._fastest
        return (reached - rounding) / _ARRIVAL, (reached + rounding) / _ARRIVAL
