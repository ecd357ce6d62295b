"""The chance of each key of a cache or a source."""

import math
from functools import lru_cache
from itertools import accumulate

from ..units import BILLION

# The weights of so many keys are added up one by one, and those of the rest as an integral.
_HEAD = 1000
# More than the error of that integral, and of double arithmetic.
_DOUBT = 1e-9


class Popularity:
    """Key i, from 1, has a weight of i^-skew."""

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

    def uniform_draws(self, key: int) -> tuple[float, float]:
        """The least and the greatest that lead to a key."""
        up_to = self.chance_up_to(key)
        return up_to - self.chance(key) - _DOUBT, up_to + _DOUBT


@lru_cache(maxsize=64)
def popularity_of(keys: int, skew: int) -> Popularity:
    return Popularity(keys, skew / BILLION)
