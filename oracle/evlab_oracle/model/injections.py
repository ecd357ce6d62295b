"""The entries of `inject`, and what their factors make of a value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..units import BILLION, FOREVER, LARGEST_VALUE

EVERY_SERVICE = "*"


class Injection(NamedTuple):
    place: str
    start: int
    until: int
    effect: str
    # A factor, a probability or a share, in billionths.
    amount: int
    kind: str | None
    replica: int | None = None
    # The one that it crashes, or EVERY_SERVICE.
    service: str | None = None
    # The cache that it flushes, or the service that it deploys.
    target: str | None = None
    # A deploy's `surge` and `unavailable`: each a count, or a percentage as text.
    pace: tuple[int | str, ...] = ()
    # Its zone, and how many the scenario has.
    zone: int | None = None
    zones: int = 1
    delay_ns: int = 0
    # The most tasks that a delay strikes, or the requests of a burst.
    tasks: int = FOREVER
    changes_something: bool = True

    def covers(self, replica: int | None) -> bool:
        if self.zone is not None:
            return replica is not None and replica % self.zones == self.zone
        return self.replica in (None, replica)

    def crashes(self, service: str | None) -> bool:
        return service is not None and self.service in (service, EVERY_SERVICE)

    @property
    def ends_at(self) -> int:
        """As a passing fault."""
        if self.effect == "delay" and self.tasks < FOREVER:
            return min(self.until, self.start + self.delay_ns)
        return self.until

    @property
    def where(self) -> str:
        """The replicas that it is narrowed to, in words, if it is."""
        if self.zone is not None:
            return f"in zone {self.zone}"
        return "" if self.replica is None else f"on replica {self.replica}"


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
