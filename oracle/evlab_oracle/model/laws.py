"""The distributions of the scenario language, each known by its quantiles."""

import math
from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

_SCORE_OF_P99 = 2.3263478740408408


class Law(NamedTuple):
    # The value that a draw exceeds with the given chance, before rounding.
    exceeded_with: Callable[[float], float]
    mean: float
    # How far rounding may move a draw.
    rounding: float = 1


def exponential(mean: float, rounding: float = 1) -> Law:
    return Law(lambda chance: -mean * math.log(chance), mean, rounding)


def uniform(low: int, high: int) -> Law:
    """Each whole number from `low` to `high` is as likely."""
    return Law(
        lambda chance: high + 0.5 - chance * (high - low + 1), (low + high) / 2, rounding=0.5
    )


def lognormal(p50: int, p99: int) -> Law:
    def exceeded_with(chance: float) -> float:
        # Few scenarios need it, and it is slow to import.
        from statistics import NormalDist

        score = NormalDist().inv_cdf
        return p50 * math.pow(p99 / p50, score(chance) / score(0.01))

    sigma = math.log(max(p99, p50) / p50) / _SCORE_OF_P99
    return Law(exceeded_with, p50 * math.exp(sigma * sigma / 2))


def percentiles(points: list[tuple[float, int]]) -> Law:
    """Linear between points (percent, value), which rise from 0 to 100 percent."""

    def exceeded_with(chance: float) -> float:
        percent = 100 * (1 - chance)
        if percent >= 100:
            return points[-1][1]
        index = bisect_left(points, (percent, 0))
        (left, low), (right, high) = points[index - 1 : index + 1]
        return low + (high - low) * (percent - left) / (right - left)

    areas = ((right - left) * (low + high) / 2 for (left, low), (right, high) in pairwise(points))
    return Law(exceeded_with, sum(areas) / 100)


# For draws whose scale varies, which the caller divides out along with their rounding.
UNIT_EXPONENTIAL = exponential(1, rounding=0)
UNIT_UNIFORM = Law(lambda chance: 1 - chance, mean=0.5, rounding=0)
