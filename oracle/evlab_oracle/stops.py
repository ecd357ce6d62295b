"""What held a task up or made it fail, and what lay behind that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from .model.effects import EFFECTS
from .model.injections import Injection
from .result import Topic
from .units import FOREVER, format_duration

# Crashes can lead to crashes without end.
_DEEPEST = 8


@dataclass(slots=True, eq=False)
class Stop:
    """One link of a chain, as one task met it. Those that compare equal are counted together."""

    key: Hashable
    words: str
    seq: int
    via: Stop | None = None
    # Its service and number.
    replica: tuple[str, int] | None = None
    # The resource or processor whose users are to be asked next.
    contended: str | None = None
    # How many times slower it made the work that it lies behind.
    factor: float = 1.0
    # A piece of work's length.
    ns: int = 0
    # A chain that is too long does without it.
    is_minor: bool = False
    # Whether it tells of time that the requests spent waiting.
    is_wait: bool = False
    topic: Topic | None = None
    # For a trigger that passes: when it was over.
    over_at: int = FOREVER

    def __post_init__(self) -> None:
        depth, last = 1, self.via
        while last and last.via:
            depth, last = depth + 1, last.via
        if depth >= _DEEPEST:
            self.via = last

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Stop)
            and self.key == other.key
            and self.replica == other.replica
            and (self.via is other.via or self.via == other.via)
        )

    def __hash__(self) -> int:
        return hash((self.key, self.replica, self.via.key if self.via else None))

    def chain(self) -> list[Stop]:
        return [self, *self.via.chain()] if self.via else [self]

    @property
    def end(self) -> Stop:
        return self.via.end if self.via else self

    @property
    def end_key(self) -> Hashable:
        """The same for all that lead to one first cause, or to one resource."""
        end = self.end
        return ("contention", end.contended) if end.contended else end.key

    def anywhere(self) -> Stop:
        """Without its replicas, for one that stands for several."""
        return replace(self, replica=None, via=self.via and self.via.anywhere())

    def told_as(self, words: str) -> Stop:
        return replace(self, words=words)


def commonest(stops: Iterable[Stop] | Mapping[Stop, int]) -> Stop:
    """The commonest of those that have the commonest end."""
    counts, ends = Counter(stops), Counter[Hashable]()
    for stop, count in counts.items():
        ends[stop.end_key] += count
    return max(counts, key=lambda stop: (ends[stop.end_key], counts[stop]))


def percent(share: float) -> str:
    return f"{min(100 * share, 99) if share < 0.9995 else 100:.0f}%"


def injected(injection: Injection, seq: int) -> Stop:
    effect, start = EFFECTS[injection.effect], format_duration(injection.start)
    if injection.until == injection.start:
        when = f"at {start}"
    elif injection.until == FOREVER:
        when = f"from {start} on" if injection.start else "throughout"
    else:
        when = f"from {start} to {format_duration(injection.until)}"
    words = f"{injection.place} {effect.told(injection)}, {when}"
    factor, topic = effect.factor(injection), effect.topic(injection)
    return Stop(injection.place, words, seq, factor=factor, topic=topic, over_at=injection.ends_at)


def roughly(ns: float) -> str:
    return format_duration(int(float(f"{ns:.2g}")))
