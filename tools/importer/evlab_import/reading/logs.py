"""The requests of an access log, a load test or a table. `--load` and `--measured` both read
here."""

import csv
import io
import math
import random
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..naming import ID, METHODS
from ..notes import Notes, Refusal, open_bytes
from .labels import FAILURES
from .log_columns import Columns, Layout, layout_of
from .times import seconds_by_text

T = TypeVar("T")

MOST_REQUESTS = 5_000_000
_MOST_ROUTES = 200_000
_COARSEST_SECONDS = 3600
_QUERY = re.compile(r"[?#][^\n]*")
_NUMBER_IN_A_PATH = re.compile(r"/(?:\d+|[0-9a-fA-F-]{12,})(?![^/\n])")
_FRACTION = re.compile(r"(?<=:\d\d)[.,]\d+")
_FRACTIONS = re.compile(r"^(?:[^\n]*?:\d\d([.,]\d+))?[^\n]*$", re.M)
_DURATION = re.compile(r"(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?) ?(ns|[uµ]s|ms|s)?")
_SUFFIXES = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1}


@dataclass
class Log:
    """A column has an entry for each request, or none if the file does not say."""

    routes: list[tuple[str, str]] = field(default_factory=list)  # method and path, as asked
    route: "array[int]" = field(default_factory=lambda: array("i"))
    time: "array[float]" = field(default_factory=lambda: array("d"))  # as it was logged
    took: "array[float]" = field(default_factory=lambda: array("d"))  # NaN where it is unknown
    failed: bytearray = field(default_factory=bytearray)
    is_4xx: bytearray = field(default_factory=bytearray)  # and no failure
    weight: list[int] = field(default_factory=list)
    step: int = 0  # the seconds that one time stands for; 0 if the times have fractions
    logs_ends: bool = False
    bounds: list[float] = field(default_factory=list)  # if durations are known only by bucket

    def arrivals(self) -> list[float]:
        """A coarse time is placed at random within its step."""
        times: Iterable[float] = self.time
        if step := self.step:
            chance = random.Random(0).random
            times = [each + step * chance() for each in times]
        if self.logs_ends and self.took:
            pairs = zip(times, self.took, strict=True)
            return [end - took if took == took else end for end, took in pairs]
        return list(times)


class _Memory(dict[str, T]):
    """Works each distinct text out once."""

    def __init__(self, work: Callable[[str], T]) -> None:
        self.work = work

    def __missing__(self, text: str) -> T:
        self[text] = self.work(text)
        return self[text]


def _has_failed(status: str) -> bool:
    return status in FAILURES or not re.fullmatch(r"[1-4]\d\d|ok|true|success|", status.lower())


def _is_4xx(status: str) -> bool:
    return status.startswith("4") and not _has_failed(status)


class _Reading:
    def __init__(self, path: str, layout: Layout) -> None:
        self.path, self.layout, self.log = path, layout, Log()
        self.routes, self.failures = _Memory(self._route), _Memory(_has_failed)
        self.times: _Memory[int] = _Memory(lambda _: len(self.times))
        self.time, self.fraction = array("i"), array("d")
        self.has_units = False

    def _route(self, asked: str) -> int:
        *verb, target = asked.split()[:2] or ["/"]
        method = "".join(verb).upper()
        if len(self.log.routes) >= _MOST_ROUTES:
            return self.routes[f"/{ID}"] if asked != f"/{ID}" else self._add("", asked)
        return self._add(method if method in METHODS else "", target)

    def _add(self, method: str, target: str) -> int:
        self.log.routes.append((method, target[:200]))
        return len(self.log.routes) - 1

    def _duration(self, text: str) -> float:
        if not (found := _DURATION.fullmatch(text)):
            return math.nan
        self.has_units |= bool(found[2])
        size = _SUFFIXES[found[2]] / (self.layout.unit or 1) if found[2] else 1
        return float(found[1].replace(",", ".")) * size

    def add(self, piece: Columns) -> None:
        if not piece.time:
            return
        log = self.log
        asked = (
            map(" ".join, zip(piece.method, piece.target, strict=True))
            if piece.method
            else piece.target
        )
        folded = _NUMBER_IN_A_PATH.sub(f"/{ID}", _QUERY.sub("", _in_lines(list(asked))))
        log.route.extend(map(self.routes.__getitem__, folded.split("\n")))
        whole, cuts = _FRACTION.subn("", times := _in_lines(piece.time))
        self.time.extend(map(self.times.__getitem__, whole.split("\n")))
        parts = _FRACTIONS.findall(times) if cuts else [""] * len(piece.time)
        self.fraction.extend(float(f"0.{each[1:]}") if each else 0 for each in parts)
        log.failed.extend(map(self.failures.__getitem__, piece.status))
        log.is_4xx.extend(map(_Memory(_is_4xx).__getitem__, piece.status))
        log.took.extend(map(_Memory(self._duration).__getitem__, piece.took))
        log.weight += (int(each) if re.fullmatch(r"\d{1,9}", each) else 0 for each in piece.weight)
        if len(log.route) > MOST_REQUESTS:
            raise Refusal(f"{self.path}: more than the limit of {MOST_REQUESTS:,} requests")

    def unit(self, notes: Notes) -> float | None:
        """Servers count in whole milliseconds, or in fractions of a second."""
        known = sorted(each for each in self.log.took[:10_000] if 0 < each < math.inf)
        if self.layout.unit or self.has_units or not known:
            return self.layout.unit or 1
        if all(each.is_integer() for each in known):
            unit, word = (1e-9, "ns") if known[len(known) // 10] > 1e5 else (1e-3, "ms")
        elif known[len(known) // 10] < 0.5:
            unit, word = 1, "seconds"
        else:
            return None
        notes.assumed.append(f"{self.path}: its durations are in {word}")
        return unit


def _in_lines(cells: Sequence[str]) -> str:
    text = "\n".join(cells)
    is_plain = text.count("\n") == len(cells) - 1
    return text if is_plain else "\n".join(each.replace("\n", " ") for each in cells)


def _step(times: set[float], is_counted: bool) -> int:
    """How many seconds one time stands for, in a file of whole seconds, minutes or counts."""
    if not all(each.is_integer() for each in times):
        return 0
    first, *others = times
    step = math.gcd(*(int(each - first) for each in others))
    is_coarse = is_counted or (step % 60 == 0 and len(others) > 1)
    return step if is_coarse and 0 < step <= _COARSEST_SECONDS else 1


def _keep(log: Log, places: list[int]) -> None:
    log.route = array("i", map(log.route.__getitem__, places))
    log.took = array("d", map(log.took.__getitem__, places if log.took else ()))
    log.failed = bytearray(map(log.failed.__getitem__, places if log.failed else ()))
    log.is_4xx = bytearray(map(log.is_4xx.__getitem__, places if log.is_4xx else ()))
    log.weight = list(map(log.weight.__getitem__, places if log.weight else ()))


def read_log(path: str, notes: Notes) -> Log:
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace") as file:
        try:
            reading = _Reading(path, layout := layout_of(path, file, notes))
            for piece in layout.pieces:
                reading.add(piece)
        except csv.Error:
            raise Refusal(f"{path}: not a readable CSV") from None
    log, known = reading.log, seconds_by_text(path, reading.times, layout.per_second)
    if not known or (log.weight and not any(log.weight)):
        raise Refusal(f"{path}: no row has a time, as seconds or a timestamp, and a path")
    seconds = [known.get(text, math.nan) for text in reading.times]
    times = list(map(float.__add__, map(seconds.__getitem__, reading.time), reading.fraction))
    if len(known) < len(seconds):
        _keep(log, [place for place, each in enumerate(times) if each == each])
        notes.counted["rows whose time cannot be read"] += len(times) - len(log.route)
        times = [each for each in times if each == each]
    log.time = array("d", times)
    log.step = 0 if any(reading.fraction) else _step(set(known.values()), bool(log.weight))
    if (unit := reading.unit(notes)) is None:
        raise Refusal(
            f"{path}: its durations could be seconds or milliseconds; name that column "
            "duration_s or duration_ms"
        )
    log.took = array("d", [each * unit if each * unit < 1e6 else math.nan for each in log.took])
    if not any(each == each for each in log.took):
        log.took = array("d")
    log.logs_ends = layout.logs_ends and (layout.is_a_log or bool(log.took))
    span = int(max(times)) - int(min(times)) + max(log.step, 1)
    total = sum(log.weight) if log.weight else len(times)
    notes.used.append(f"{path}: {total:,} arrivals in {span:,} s, from {layout.words}")
    return log
