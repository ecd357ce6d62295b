"""What an autoscaler decides. It uses doubles where Kubernetes does, as their rounding shows."""

from math import ceil, floor
from typing import NamedTuple

from ..units import BILLION
from .services import Autoscaling

# Times and recommendations, oldest first. Each is above all the later ones.
Remembered = tuple[tuple[int, int], ...]


class Sample(NamedTuple):
    """The members in one period."""

    good: int
    unready: int
    missing: int
    # That of the good members together, and in the same unit the request of one.
    usage: int
    request: int


def recommend(sample: Sample, current: int, target_percent: float) -> int:
    """For a sample with a good member."""
    usage, counted = 100 * sample.usage, sample.good
    ratio = first_ratio = usage // (counted * sample.request) / target_percent
    if ratio > 1:
        counted += sample.missing + sample.unready
    elif ratio < 1:
        counted += sample.missing
        usage += sample.missing * floor(max(100, target_percent)) * sample.request
    ratio = usage // (counted * sample.request) / target_percent
    if 0.9 <= ratio <= 1.1:
        return current
    recommended = ceil(ratio * counted)
    crosses_one = (first_ratio > 1) != (ratio > 1)
    goes_against = recommended < current if ratio > 1 else recommended > current
    return current if counted > sample.good and (crosses_one or goes_against) else recommended


def decide(
    settings: Autoscaling, current: int, sample: Sample, now: int, remembered: Remembered
) -> tuple[int, Remembered]:
    """The number that it wants from now on, and what it then remembers."""
    if settings.clamp(current) != current or not (sample.good and sample.request):
        return settings.clamp(current), remembered
    recommended = recommend(sample, current, 100 * settings.target / BILLION)
    recent = (each for each in remembered if now - each[0] < settings.down_after_ns)
    remembered = (*(each for each in recent if each[1] > recommended), (now, recommended))
    return settings.clamp(min(remembered[0][1], max(2 * current, 4))), remembered
