"""Turns a cache's keys and warm states into observations for the rule on draws."""

import math
from functools import lru_cache
from itertools import accumulate

from ..conformance.draws import Draws
from ..model.laws import UNIT_UNIFORM
from ..model.values import Cycle, Phases, Value
from ..units import BILLION, FOREVER, SECOND
from .cache_entries import CacheSettings

# The weights of so many keys are added up one by one, and those of the rest as an integral.
_HEAD = 1000
# More than the error of that integral, and of double arithmetic.
_DOUBT = 1e-9


class Popularity:
    """Key i has a weight of i^-skew."""

    def __init__(self, keys: int, skew: float) -> None:
        self._skew = skew
        weights = (math.pow(key, -skew) for key in range(1, min(keys, _HEAD) + 1))
        self._head = [0.0, *accumulate(weights)]
        self._total = self._weight_up_to(keys)

    def _weight_up_to(self, key: int) -> float:
        if key <= _HEAD:
            return self._head[key]
        # The midpoint rule, with its first correction.
        low, high, skew = _HEAD + 0.5, key + 0.5, self._skew
        span, power = math.log(high / low), 1 - skew
        integral = math.pow(low, power) * math.expm1(power * span) / power if power else span
        correction = skew / 24 * (math.pow(high, -skew - 1) - math.pow(low, -skew - 1))
        return self._head[_HEAD] + integral + correction

    def chance(self, key: int) -> float:
        return math.pow(key, -self._skew) / self._total

    def chance_up_to(self, key: int) -> float:
        return self._weight_up_to(key) / self._total


@lru_cache(maxsize=64)
def _popularity(keys: int, skew: int) -> Popularity:
    return Popularity(keys, skew / BILLION)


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
        self._popularity = _popularity(settings.keys, settings.skew)
        self._mean_ttl = _mean(settings.ttl) / SECOND

    def observe_key(self, key: int, seq: int) -> None:
        """A key stands for the uniform draws that lead to it."""
        place, popularity = self._settings.place, self._popularity
        if self._settings.keys > 1:
            up_to = popularity.chance_up_to(key)
            spread = self._draws.spread(f"the key of {place}", UNIT_UNIFORM, seq)
            spread.observe(up_to - popularity.chance(key) - _DOUBT, up_to + _DOUBT)
            self._draws.coin(f"key 1 of {place}", seq).observe(key == 1, popularity.chance(1))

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
