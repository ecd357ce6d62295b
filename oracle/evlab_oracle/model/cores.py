"""The key `cores`: how many cores a number of computing tasks get. Amounts are in billionths."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..units import BILLION, FOREVER
from .keys import Keys
from .values import BadScenario, count, duration, items, number

_MOST_POINTS = 64
_THOUSANDTHS = re.compile(r"[0-9]{1,9}m")


class CoreSupply:
    def __init__(
        self, size: int, curve: Sequence[tuple[int, int]] = (), period_ns: int = 0
    ) -> None:
        self.size = size
        # Only a quota has one.
        self.period_ns = period_ns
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


class Quota:
    """What is left of one processor's budget, as time goes by."""

    def __init__(self, supply: CoreSupply) -> None:
        self._period_ns = supply.period_ns
        self._whole = max(1, supply.size * supply.period_ns // BILLION)
        self._left = self._whole

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def refill(self) -> None:
        self._left = self._whole

    def run(self, tasks: int, since: int, until: int) -> int:
        """The work that each of so many tasks does. `since` is the last call's `until`."""
        period_ns = self._period_ns
        next_period = since - since % period_ns + period_ns
        if until < next_period:
            return self._spend(tasks, until - since)
        work = self._spend(tasks, next_period - since)
        periods, rest = divmod(until - next_period, period_ns)
        self.refill()
        work += periods * self._spend(tasks, period_ns)
        self.refill()
        return work + self._spend(tasks, rest)

    def _spend(self, tasks: int, span_ns: int) -> int:
        if not tasks or self._left <= 0:
            return 0
        work = min(span_ns, -(-self._left // tasks))
        self._left -= work * tasks
        return work


def amount_of_cores(written: Any, place: str) -> int:
    """A number, or thousandths as in "250m"."""
    if isinstance(written, str) and _THOUSANDTHS.fullmatch(written):
        return int(written[:-1]) * (BILLION // 1000)
    return number(written, place)


def read_cores(keys: Keys) -> CoreSupply:
    newest = keys.since(4).get("cores")
    if isinstance(newest, dict) and "quota" in newest:
        return _read_quota(keys.nested("cores"))
    if isinstance(newest, str) and newest.endswith("m"):
        return CoreSupply(keys.finite("cores", amount_of_cores))
    newer = keys.since(3).get("cores")
    if isinstance(newer, dict):
        return _read_curve(keys.nested("cores"))
    if isinstance(newer, float) and newer % 1:
        return CoreSupply(keys.finite("cores", number))
    whole = keys.plain("cores", count, "unlimited")
    if not whole and keys.exact:
        raise BadScenario(keys.at("cores"), "it must be above 0")
    return CoreSupply(min(whole, BILLION) * BILLION) if whole < FOREVER else UNLIMITED


def _read_quota(keys: Keys) -> CoreSupply:
    size, period_ns = (
        keys.finite("quota", amount_of_cores),
        keys.finite("period", duration, "100ms"),
    )
    keys.finish()
    return CoreSupply(size, period_ns=period_ns)


def _read_curve(keys: Keys) -> CoreSupply:
    place = keys.at("curve")
    pairs = (items(each, place, length=2) for each in items(keys.get("curve"), place))
    curve = [(count(tasks, place), amount_of_cores(cores, place)) for tasks, cores in pairs]
    keys.finish()
    rises = all(left < right for left, right in pairwise([0, *(tasks for tasks, _ in curve)]))
    if not rises or curve[-1][0] > BILLION or len(curve) > _MOST_POINTS:
        raise BadScenario(place, "up to 64 points are due, whose tasks rise from 1 to 10^9")
    if not all(cores for _, cores in curve):
        raise BadScenario(place, "the cores must be above 0")
    return CoreSupply(max(cores for _, cores in curve), curve)
