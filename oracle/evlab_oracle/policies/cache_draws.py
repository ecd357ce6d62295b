"""Turns a cache's keys and warm states into observations for the rule on draws."""

import math

from ..conformance.draws import Draws
from ..model.laws import UNIT_UNIFORM
from ..model.popularity import popularity_of
from ..model.values import Cycle, Phases, Value
from ..units import BILLION, FOREVER, SECOND
from .cache_entries import CacheSettings


def _mean(value: Value) -> float:
    if isinstance(value, Cycle):
        return sum(map(_mean, value.entries)) / len(value.entries)
    if isinstance(value, Phases):
        return _mean(value.entries[0])
    if value.law is not None:
        return value.law.mean
    return value.low if value.low < FOREVER else math.inf


class CacheDraws:
    """The copies of a cache count together. Each `seq` is that of the event that shows the draw."""

    def __init__(self, draws: Draws, settings: CacheSettings) -> None:
        self._draws, self._settings = draws, settings
        self._popularity = popularity_of(settings.keys, settings.skew)
        self._mean_ttl = _mean(settings.ttl) / SECOND

    def observe_key(self, key: int, seq: int) -> None:
        if self._settings.keys > 1:
            self._draws.key(self._settings.place, self._popularity, key, seq)

    def chance_of_presence(self, key: int, ttl: int) -> float | None:
        """None where it has no value, for a rate of 0 and a mean of forever."""
        rate = self._settings.warm_rate
        if rate is None or ttl == FOREVER:
            return 1
        if self._mean_ttl == math.inf:
            return 1 if rate else None
        lookups_in_a_ttl = rate / BILLION * self._popularity.chance(key) * self._mean_ttl
        # However near to 1, it is no certainty.
        return min(lookups_in_a_ttl / (1 + lookups_in_a_ttl), math.nextafter(1, 0))

    def observe_presence(self, present: bool, chance: float, seq: int) -> None:
        self._draws.coin(f"{self._settings.place}.warm", seq).observe(present, chance)

    def observe_warm_until(self, until: int, ttl: int, seq: int) -> None:
        place = f"the `until` of a warm key of {self._settings.place}"
        self._draws.spread(place, UNIT_UNIFORM, seq).observe((until - 1) / ttl, (until + 1) / ttl)
