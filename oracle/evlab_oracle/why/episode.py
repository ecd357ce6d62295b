"""The samples in which one resource's line built up, and the calm ones before them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import sqrt

from ..accounts.fold import Accounts
from ..accounts.state import SIGNALLERS
from ..units import SECOND
from .profile import Contention, Frame, Profile, User

_FEWEST_FRAMES = 3
_SHORT_LINE = 5


class Episode:
    """From when the line nearest to `at_ns` began, until just after that moment."""

    def __init__(
        self, accounts: Accounts, name: str, replica: int | None, is_behind: bool, at_ns: int
    ) -> None:
        self.name, self.replica, self._is_behind = name, replica, is_behind
        self._scenario = scenario = accounts.scenario
        self.whole_run = frames = accounts.part(Profile).frames
        self.service = name if name in scenario.services else None
        if not self.service and name in scenario.resources:
            self.service = scenario.resources[name].service
        self.frames: list[Frame] = []
        self.calm: list[Frame] = []
        contended = [index for index, frame in enumerate(frames) if self.contentions(frame)]
        if not contended:
            return
        at = bisect_left(frames, at_ns, key=lambda frame: frame.until)
        nearest = min(
            contended,
            key=lambda i: frames[i].since - at_ns if i >= at else 2 * (at_ns - frames[i].until),
        )
        first = last = nearest
        # A line of a few comes and goes in calm times too.
        least = min(_SHORT_LINE, self.waiting(frames[nearest]) // 10)
        while first > 0 and self.waiting(frames[first - 1]) > least:
            first -= 1
        while last + 1 < len(frames) and (
            last < nearest + _FEWEST_FRAMES - 1
            or frames[last].until < frames[nearest].since + 2 * SECOND
        ):
            last += 1
        self.frames = frames[first : last + 1]
        self.find_calm()

    def find_calm(self) -> None:
        """The later half of the time before it and any fault, since a run starts cold."""
        starts = (each.start for each in self._scenario.injections if each.start)
        until = min((self.frames[0].since, *starts))
        self.calm = [each for each in self.whole_run if until < 2 * each.until <= 2 * until]

    def waiting(self, frame: Frame) -> int:
        return sum(each.waiting for each in self.contentions(frame))

    @property
    def span_ns(self) -> int:
        return self.frames[-1].until - self.frames[0].since

    @property
    def has_holders(self) -> bool:
        """Or else its line waits for a signal, and more of its users would only help."""
        return self.worst()[0].verb != SIGNALLERS

    def move_to(self, from_ns: int, until_ns: int) -> None:
        self.frames = [e for e in self.whole_run if from_ns < e.until and e.since < until_ns]

    def contentions(self, frame: Frame) -> list[Contention]:
        found = [
            c for c in frame.contentions.get(self.name, ()) if self.replica in (None, c.replica)
        ]
        return [each.behind for each in found if each.behind] if self._is_behind else found

    def users_in(self, frame: Frame) -> Iterator[tuple[User, float]]:
        contentions = [each for each in self.contentions(frame) if each.users]
        waiting = sum(each.waiting for each in contentions)
        for contention in contentions:
            for user, share in contention.users.items():
                yield user, share * contention.waiting / waiting

    def users(self) -> dict[User, float]:
        """Each with its share of the time."""
        found: dict[User, float] = defaultdict(float)
        for frame in self.frames:
            for user, share in self.users_in(frame):
                found[user] += share * (1 + frame.until - frame.since)
        total = sum(found.values())
        return {user: weight / total for user, weight in found.items()}

    def worst(self) -> tuple[Contention, int]:
        """With its `seq`."""
        contentions = (
            (contention, frame.seq)
            for frame in self.frames
            for contention in self.contentions(frame)
        )
        return max(contentions, key=lambda each: each[0].waiting)

    def count(self, frames: list[Frame], key: Hashable) -> int:
        if not frames:
            return 0
        first = bisect_left(self.whole_run, frames[0].until, key=lambda each: each.until)
        before = self.whole_run[first - 1].counts.get(key, 0) if first else 0
        return frames[-1].counts.get(key, 0) - before

    def rate(self, kind: str, is_calm: bool = False) -> float:
        frames = self.calm if is_calm else self.frames
        span_ns = frames[-1].until - frames[0].since if frames else 0
        return self.count(frames, ("submitted", kind)) * SECOND / span_ns if span_ns else 0

    def capacity(self, kind: str) -> float | None:
        """How many of the kind it could serve a second, if clearly more than that came."""
        busy_ns = sum(
            (frame.until - frame.since)
            * max((each.busy for each in self.contentions(frame)), default=0)
            for frame in self.frames
        )
        if not busy_ns:
            return None
        came, served = (self.count(self.frames, (what, kind)) for what in ("submitted", "served"))
        is_too_much = came - served * self.span_ns / busy_ns > sqrt(came)
        return served * SECOND / busy_ns if is_too_much else None
