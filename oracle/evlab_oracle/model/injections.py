"""The entries of `inject`, and what their factors make of a value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..units import BILLION, LARGEST_VALUE

_NEUTRAL_AMOUNTS = {"slow": BILLION, "load": BILLION, "fail": 0, "flush": 0}


class Injection(NamedTuple):
    place: str
    start: int
    until: int
    effect: str
    # A factor or a probability, in billionths.
    amount: int
    kind: str | None
    replica: int | None = None
    # The one that it crashes.
    service: str | None = None
    # The cache that it flushes, or the service that it deploys.
    target: str | None = None
    # A deploy's `surge` and `unavailable`: each a count, or a percentage as text.
    pace: tuple[int | str, ...] = ()

    def covers(self, replica: int | None) -> bool:
        return self.replica in (None, replica)

    @property
    def changes_something(self) -> bool:
        return self.amount != _NEUTRAL_AMOUNTS.get(self.effect)


def factors_at(entries: Iterable[Injection], time: int) -> list[int]:
    return [each.amount for each in entries if each.start <= time < each.until]


def multiplied(value: int, factors: Iterable[int]) -> int:
    value = min(value, LARGEST_VALUE)
    for factor in factors:
        value = min(value * factor // BILLION, LARGEST_VALUE)
    return value


def origins(product: int, factors: Sequence[int]) -> tuple[int, int]:
    """The least and the greatest value that multiplies to this. With none, the least is greater."""
    return _least_reaching(product, factors), _least_reaching(product + 1, factors) - 1


def _least_reaching(product: int, factors: Sequence[int]) -> int:
    for factor in reversed(factors):
        if product > LARGEST_VALUE or (product and not factor):
            return LARGEST_VALUE + 1
        product = -(-product * BILLION // factor) if product else 0
    return min(product, LARGEST_VALUE + 1)
