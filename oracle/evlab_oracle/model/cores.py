"""The key `cores`: how many cores a number of computing tasks get. Amounts are in billionths."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from ..units import BILLION, FOREVER
from .keys import Keys
from .values import BadScenario, count, items, number

_MOST_POINTS = 64


class CoreSupply:
    def __init__(self, size: int, curve: Sequence[tuple[int, int]] = ()) -> None:
        self.size = size
        self.limited = size < FOREVER
        self.whole_cores = -(-size // BILLION) if self.limited else FOREVER
        # Up to so many tasks surely have a core each.
        self.enough_for = 0 if curve else size // BILLION
        self.has_a_curve = bool(curve)
        self._curve = [(0, 0), *curve] if curve else []

    def in_use(self, tasks: int) -> int:
        amount, most = self._on_curve(tasks) if self._curve else self.size, tasks * BILLION
        return amount if amount < most else most

    def _on_curve(self, tasks: int) -> int:
        after = bisect_left(self._curve, (tasks, 0), 1)
        if after == len(self._curve):
            return self._curve[-1][1]
        (left, at_left), (right, at_right) = self._curve[after - 1 : after + 1]
        return max(1, (at_left * (right - tasks) + at_right * (tasks - left)) // (right - left))


UNLIMITED = CoreSupply(FOREVER)


def read_cores(keys: Keys) -> CoreSupply:
    newer = keys.since(3).get("cores")
    if isinstance(newer, dict):
        return _read_curve(keys.nested("cores"))
    if isinstance(newer, float) and newer % 1:
        return CoreSupply(keys.finite("cores", number))
    whole = keys.plain("cores", count, "unlimited")
    if not whole and keys.exact:
        raise BadScenario(keys.at("cores"), "it must be above 0")
    return CoreSupply(min(whole, BILLION) * BILLION) if whole < FOREVER else UNLIMITED


def _read_curve(keys: Keys) -> CoreSupply:
    place = keys.at("curve")
    pairs = (items(each, place, length=2) for each in items(keys.get("curve"), place))
    curve = [(count(tasks, place), number(cores, place)) for tasks, cores in pairs]
    keys.finish()
    rises = all(left < right for left, right in pairwise([0, *(tasks for tasks, _ in curve)]))
    if not rises or curve[-1][0] > BILLION or len(curve) > _MOST_POINTS:
        raise BadScenario(place, "up to 64 points are due, whose tasks rise from 1 to 10^9")
    if not all(cores for _, cores in curve):
        raise BadScenario(place, "the cores must be above 0")
    return CoreSupply(max(cores for _, cores in curve), curve)
