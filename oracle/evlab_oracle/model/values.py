"""The values of the scenario language, and which results each allows."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Final

from ..rules import quote
from ..units import BILLION, FOREVER, LARGEST_VALUE, parse_duration
from . import laws


class BadScenario(Exception):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


# Reads a plain value at a place, in the unit that it is held in.
Unit = Callable[[Any, str], int]


def duration(written: Any, place: str) -> int:
    if not isinstance(written, str):
        raise BadScenario(place, f"{quote(written)} is not a duration")
    try:
        return parse_duration(written)
    except ValueError:
        raise BadScenario(place, f"{quote(written)} is not a duration") from None


def count(written: Any, place: str) -> int:
    if written in ("unlimited", "unbounded"):
        return FOREVER
    if type(written) not in (int, float) or not 0 <= written <= LARGEST_VALUE or written % 1:
        raise BadScenario(place, f"{quote(written)} is not a count")
    return int(written)


def number(written: Any, place: str) -> int:
    """In billionths."""
    if type(written) not in (int, float) or not 0 <= written <= BILLION:
        raise BadScenario(place, f"{quote(written)} is not a number from 0 to 10^9")
    return int(float(written) * 1e9 + 0.5)


def probability(written: Any, place: str) -> int:
    return number(int(written) if isinstance(written, bool) else written, place)


class JavaRandom:
    """java.util.Random, as its documentation specifies it."""

    _MULTIPLIER: Final = 0x5DEECE66D
    _MASK: Final = 2**48 - 1

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ self._MULTIPLIER) & self._MASK

    def _next_31_bits(self) -> int:
        self._state = (self._state * self._MULTIPLIER + 0xB) & self._MASK
        return self._state >> 17

    def next_int(self, bound: int) -> int:
        bits = self._next_31_bits()
        if bound & (bound - 1) == 0:
            return (bound * bits) >> 31
        while bits - bits % bound + bound - 1 >= 2**31:
            bits = self._next_31_bits()
        return bits % bound


class Value:
    """A plain value, or a draw of which only the range and the law are known."""

    def __init__(self, place: str, low: int = 0, high: int = 0, drawn: bool = True) -> None:
        self.place = place
        self.low = low
        self.high = high
        # Whether it is written as an object, so that taking it logs `drew`.
        self.drawn = drawn
        self.law: laws.Law | None = None

    def entry(self, ordinal: int, now: int) -> "Value":
        """The value in force, within any `cycle` and `phases`."""
        return self

    def take(self) -> tuple[int, int]:
        """The least and the greatest result of taking an entry."""
        return self.low, self.high


class Cycle(Value):
    def __init__(self, place: str, entries: list[Value]) -> None:
        super().__init__(place)
        self.entries = entries

    def entry(self, ordinal: int, now: int) -> Value:
        return self.entries[ordinal % len(self.entries)].entry(ordinal, now)


class Phases(Value):
    def __init__(self, place: str, starts: list[int], entries: list[Value]) -> None:
        super().__init__(place)
        self.starts = starts
        self.entries = entries

    def entry(self, ordinal: int, now: int) -> Value:
        return self.entries[bisect_right(self.starts, now) - 1].entry(ordinal, now)


class JavaInt(Value):
    def __init__(self, place: str, bound: int, scale: int, seed: int) -> None:
        super().__init__(place)
        self._bound = bound
        self._scale = scale
        self._random = JavaRandom(seed)

    def take(self) -> tuple[int, int]:
        result = min(self._random.next_int(self._bound) * self._scale, LARGEST_VALUE)
        return result, result


def read_value(written: Any, place: str, unit: Unit, seed: int) -> Value:
    if not isinstance(written, dict):
        plain = unit(written, place)
        return Value(place, plain, plain, drawn=False)
    if len(written) != 1:
        raise BadScenario(place, "a value written as an object has one key")
    [(form, content)] = written.items()
    inner = f"{place}.{form}"
    if form == "cycle":
        entries = enumerate(items(content, inner))
        return Cycle(place, [read_value(each, f"{inner}[{i}]", unit, seed) for i, each in entries])
    if form == "phases":
        pairs = [items(each, inner, length=2) for each in items(content, inner)]
        starts = [duration(start, inner) for start, _ in pairs]
        if starts[0] != 0 or any(earlier >= later for earlier, later in pairwise(starts)):
            raise BadScenario(inner, 'the times must start at "0s" and rise')
        values = [
            read_value(each, f"{inner}[{i}][1]", unit, seed) for i, (_, each) in enumerate(pairs)
        ]
        return Phases(place, starts, values)
    if form == "java_int":
        bound = count(content, inner)
        if not 1 <= bound < 2**31:
            raise BadScenario(inner, "the bound must be from 1 to 2^31 - 1")
        return JavaInt(place, bound, 1 if unit in (duration, count) else BILLION, seed)
    low, high, law = _read_draw(form, content, inner, unit)
    if not low <= high <= LARGEST_VALUE:
        raise BadScenario(inner, "the bounds must be finite and in order")
    value = Value(place, low, high)
    value.law = law if low < high else None
    return value


_PERCENTILE = re.compile(r"min|max|p[0-9]+(\.[0-9]+)?")


def _read_draw(form: str, content: Any, place: str, unit: Unit) -> tuple[int, int, laws.Law]:
    if form == "exp":
        mean = unit(content, place)
        return 0, LARGEST_VALUE if mean else 0, laws.exponential(mean)
    if form == "uniform":
        low, high = (unit(bound, place) for bound in items(content, place, length=2))
        return low, high, laws.uniform(low, high)
    if form == "lognormal" and isinstance(content, dict) and content.keys() == {"p50", "p99"}:
        median, tail = unit(content["p50"], place), unit(content["p99"], place)
        if not median or tail > LARGEST_VALUE:
            raise BadScenario(place, "the percentiles must be finite and above 0")
        low, high = (0, LARGEST_VALUE) if median < tail else (median, tail)
        return low, high, laws.lognormal(median, tail)
    if form == "percentiles" and isinstance(content, dict) and content:
        points = {key: unit(point, place) for key, point in content.items()}
        if all(map(_PERCENTILE.fullmatch, points)):
            low, high = points.get("min", 0), max(points.values())
            inner = [(float(key[1:]), point) for key, point in points.items() if key[0] == "p"]
            return low, high, laws.percentiles(sorted([(0, low), *inner, (100, high)]))
    raise BadScenario(place, "this is not a value of the language")


def items(written: Any, place: str, length: int | None = None) -> list[Any]:
    """A list that is not empty."""
    if not isinstance(written, list) or not written or length not in (None, len(written)):
        raise BadScenario(place, f"a list of {length or 'one or more'} is due")
    return written
