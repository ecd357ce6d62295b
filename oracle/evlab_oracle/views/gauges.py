"""Figures that are a ratio over a stretch of time: the cores in use, and a cache's hits."""

from collections import Counter, defaultdict
from itertools import pairwise

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.services import cores_used
from ..result import Json
from ..units import BILLION

_MOST_READINGS = 200
_FEWEST_LOOKUPS = 20


class Gauges:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # Both from the start of the run, by the name of a service or cache and what is measured.
        self._parts = Counter[tuple[str, str]]()
        self._wholes = Counter[tuple[str, str]]()
        self._readings: list[tuple[int, Counter[tuple[str, str]], Counter[tuple[str, str]]]] = []
        self._used: dict[account.Replica, int] = defaultdict(int)
        self._gap_ns = self._due_at = 0
        # No stretch reaches across the start of a fault, or the fault would seem to act before it.
        self._faults = sorted({each.start for each in accounts.scenario.injections if each.start})
        self._cuts: set[int] = set()

    def feed(self, event: Json) -> None:
        while self._faults and self._faults[0] <= self._accounts.now:
            del self._faults[0]
            self._cuts.add(self._accounts.now)
            self._due_at = 0
        if self._accounts.now >= self._due_at:
            self._read()
        if event["ev"] == "looked_up":
            key = event["res"].partition("@")[0], "hit share"
            self._parts[key] += event["result"] in ("hit", "stale")
            self._wholes[key] += 1

    def _read(self) -> None:
        now = self._accounts.now
        for replica in self._accounts.replicas.values():
            if (used := cores_used(self._accounts, replica)) > self._used[replica]:
                self._parts[replica.service, "cores in use"] += used - self._used[replica]
                self._wholes[replica.service, "cores in use"] = 0
            self._used[replica] = used
        self._readings.append((now, self._parts.copy(), self._wholes.copy()))
        if len(self._readings) > _MOST_READINGS + 2 * len(self._cuts):
            self._readings = [
                e for at, e in enumerate(self._readings) if at % 2 == 0 or e[0] in self._cuts
            ]
            self._gap_ns = 2 * now // _MOST_READINGS
        self._due_at = now + max(1, self._gap_ns)

    def lines(self) -> dict[tuple[str, str], list[tuple[int, float | None]]]:
        self._read()
        return {key: self._points(key) for key in self._wholes}

    def _points(self, key: tuple[str, str]) -> list[tuple[int, float | None]]:
        is_share, kept = key[1] == "hit share", self._readings[:1]
        for reading in self._readings[1:]:
            is_enough = reading[2][key] - kept[-1][2][key] >= _FEWEST_LOOKUPS or not is_share
            is_a_cut = reading[0] in self._cuts and reading[0] > kept[-1][0]
            if is_a_cut or (reading[0] >= kept[-1][0] + self._gap_ns / 2 and is_enough):
                kept.append(reading)
        points: list[tuple[int, float | None]] = []
        for (begin, part, whole), (end, later_part, later_whole) in pairwise(kept):
            size = later_whole[key] - whole[key] if is_share else BILLION * (end - begin)
            points.append((begin, round((later_part[key] - part[key]) / size, 4) if size else None))
        return [*points, (kept[-1][0], None)]
