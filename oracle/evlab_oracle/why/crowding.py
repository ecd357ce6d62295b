"""Why a resource had a line: its users stayed longer, came more often, or had fewer replicas."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from math import sqrt

from ..accounts.fold import Accounts
from ..stops import Stop, commonest, injected, times
from ..units import BILLION, SECOND, counted, format_duration
from .callers import Callers
from .fleet import Outs
from .profile import Crowd, Frame, Profile, User

# A wait counts as work that has become this many times slower.
_FACTOR_OF_A_WAIT = 10
_HIGHEST_ODDS = 50
# A change explains a line only if it added at least this share to the demand.
_LEAST_ODDS = 0.08
_FEWEST_FRAMES = 3


@dataclass
class Suspect:
    """Something that added to the demand. `weight` is by what share, times for how long."""

    weight: float = 0
    # What it added on average, as a share of the rest.
    odds: float = 0
    stops: dict[Stop, float] = field(default_factory=lambda: defaultdict(float))
    kinds: dict[str, float] = field(default_factory=lambda: defaultdict(float))


def _odds(share: float) -> float:
    return min(_HIGHEST_ODDS, share / max(1e-9, 1 - share))


def _slowdown(stop: Stop) -> float:
    if stop.end.crowd or not stop.ns:
        return _FACTOR_OF_A_WAIT
    return stop.via.factor if stop.via else 1


class Episode:
    """The frames in which a line built up, until just after the moment that is asked about."""

    def __init__(
        self, accounts: Accounts, name: str, replica: int | None, is_behind: bool, at_ns: int
    ) -> None:
        self._accounts, self.name, self._replica, self._is_behind = (
            accounts,
            name,
            replica,
            is_behind,
        )
        self._all = frames = accounts.part(Profile).frames
        self.service = self._service()
        self.frames: list[Frame] = []
        crowded = [index for index, frame in enumerate(frames) if self.crowds(frame)]
        if not crowded:
            return
        at = bisect_left(frames, at_ns, key=lambda frame: frame.until)
        nearest = min(
            crowded,
            key=lambda i: frames[i].since - at_ns if i >= at else 2 * (at_ns - frames[i].until),
        )
        first = last = nearest
        while first > 0 and self.crowds(frames[first - 1]):
            first -= 1
        while last + 1 < len(frames) and (
            last < nearest + _FEWEST_FRAMES - 1
            or frames[last].until < frames[nearest].since + 2 * SECOND
        ):
            last += 1
        self.frames = frames[first : last + 1]
        starts = (each.start for each in accounts.scenario.injections if each.start)
        calm_until = min((self.frames[0].since, *starts))
        self._calm = frames[: bisect_left(frames, calm_until + 1, key=lambda frame: frame.until)]

    def _service(self) -> str | None:
        scenario = self._accounts.scenario
        if self.name in scenario.services:
            return self.name
        return scenario.resources[self.name].service if self.name in scenario.resources else None

    def move_to(self, from_ns: int, until_ns: int) -> None:
        self.frames = [each for each in self._all if from_ns < each.until and each.since < until_ns]

    def crowds(self, frame: Frame) -> list[Crowd]:
        found = [c for c in frame.crowds.get(self.name, ()) if self._replica in (None, c.replica)]
        return [each.behind for each in found if each.behind] if self._is_behind else found

    def _users(self, frame: Frame) -> Iterator[tuple[User, float]]:
        crowds = [each for each in self.crowds(frame) if each.users]
        waiting = sum(each.waiting for each in crowds)
        for crowd in crowds:
            for user, share in crowd.users.items():
                yield user, share * crowd.waiting / waiting

    def users(self) -> dict[User, float]:
        """Each with its share of the time."""
        found: dict[User, float] = defaultdict(float)
        for frame in self.frames:
            for user, share in self._users(frame):
                found[user] += share * (1 + frame.until - frame.since)
        total = sum(found.values())
        return {user: weight / total for user, weight in found.items()}

    def worst(self) -> tuple[Crowd, int]:
        """With its `seq`."""
        crowds = ((crowd, frame.seq) for frame in self.frames for crowd in self.crowds(frame))
        return max(crowds, key=lambda each: each[0].waiting)

    def suspects(self) -> list[Suspect]:
        """The weightiest first."""
        found: dict[Hashable, Suspect] = defaultdict(Suspect)
        for frame in self.frames:
            self._weigh_frame(frame, found)
        span_ns = self.frames[-1].until - self.frames[0].since
        users = self.users()
        for stop, share, kinds in (*self.surges(users), *self._rising_sources(users)):
            suspect = found[stop.key]
            suspect.weight += _odds(share) * span_ns
            suspect.stops[stop] += 1
            suspect.kinds.update(kinds)
        crowded_ns = sum(each.until - each.since for each in self.frames if self.crowds(each))
        for each in found.values():
            each.odds = each.weight / max(1, crowded_ns)
        weighty = (each for each in found.values() if each.odds > _LEAST_ODDS)
        return sorted(weighty, key=lambda each: -each.weight)

    def _weigh_frame(self, frame: Frame, found: dict[Hashable, Suspect]) -> None:
        shares: dict[Hashable, float] = defaultdict(float)
        span_ns = frame.until - frame.since
        for user, share in self._users(frame):
            changes = [(user.stop, _slowdown(user.stop)), *self._more_load(frame, user)]
            for stop, factor in changes:
                if factor > 1 and not (stop is user.stop and self._is_own_line(stop)):
                    shares[stop.end_key] += share * (1 - 1 / factor)
                    found[stop.end_key].stops[stop] += share * span_ns
                    found[stop.end_key].kinds[user.kind] += share * span_ns
        for key, share in shares.items():
            found[key].weight += _odds(share) * span_ns

    def _is_own_line(self, stop: Stop) -> bool:
        """A limiter's only users are those who wait for it."""
        return stop.end.crowd == self.name and self.worst()[0].verb == "made"

    def _more_load(self, frame: Frame, user: User) -> Iterator[tuple[Stop, float]]:
        roots = self._accounts.part(Callers).ancestors(user.root)
        for each in self._accounts.scenario.injections:
            is_on = each.effect == "load" and each.start < frame.until and frame.since < each.until
            if is_on and any(each.kind in (None, kind) for kind in self._rate_kinds() & roots):
                words = f'more of "{user.root}" came than before'
                via = injected(each, frame.seq)
                yield (
                    Stop(("more", user.root), words, frame.seq, via, is_minor=True),
                    each.amount / BILLION,
                )
        for name, service in self._accounts.scenario.services.items():
            why = frame.serving[name].why_short
            if service.startup and service.startup.kind == user.root and why:
                words = f'{counted(frame.serving[name].starting, "replica")} of "{name}" started at once'
                yield Stop(("starts", name), words, frame.seq, why), _FACTOR_OF_A_WAIT
        if self.service and (now := frame.serving[self.service]).why_short and now.inside:
            before = (self._calm or self._all)[-1 if self._calm else 0].serving[self.service].inside
            words = (
                f'only {now.inside:,} of the {before:,} replicas of "{self.service}" took the load'
            )
            yield (
                Stop(("fewer", self.service), words, frame.seq, now.why_short),
                before / now.inside,
            )

    def _rate_kinds(self) -> set[str]:
        return {each["task"] for each in self._accounts.scenario.load if "rate" in each}

    def _count(self, frames: list[Frame], key: Hashable) -> int:
        first = (
            bisect_left(self._all, frames[0].until, key=lambda each: each.until) if frames else 0
        )
        before = self._all[first - 1].counts.get(key, 0) if first else 0
        return frames[-1].counts.get(key, 0) - before if frames else 0

    def rate(self, kind: str, is_calm: bool = False) -> float:
        frames = self._calm if is_calm else self.frames
        span_ns = frames[-1].until - frames[0].since if frames else 0
        return self._count(frames, ("submitted", kind)) * SECOND / span_ns if span_ns else 0

    def _rise(self, kind: str) -> float:
        """How many times as often it was submitted as in the calm, if that is no accident."""
        seconds = (self.frames[-1].until - self.frames[0].since) / SECOND
        now, before = self.rate(kind) * seconds, self.rate(kind, is_calm=True) * seconds
        return now / max(before, now / _HIGHEST_ODDS) if now - before > 3 * sqrt(before) + 3 else 1

    def surges(self, users: dict[User, float]) -> Iterator[tuple[Stop, float, dict[str, float]]]:
        """Retries that tried more often and resources that let more through, with their shares."""
        by_kind: dict[str, float] = defaultdict(float)
        for user, share in users.items():
            by_kind[user.kind] += share
        for kind, share in by_kind.items():
            for name, owner in self._accounts.part(Callers).multipliers(kind, self.name).items():
                passed, calm = self._count(self.frames, ("passed", name)), self._calm
                now = passed / max(1, self._count(self.frames, ("asked", name)))
                asked_before = self._count(calm, ("asked", name))
                before = (
                    self._count(calm, ("passed", name)) / asked_before if asked_before else None
                )
                usual = float(not name.startswith("@")) if before is None else before
                factor = now / max(usual, now / _HIGHEST_ODDS, 1e-9)
                if owner != kind and calm:
                    factor = min(factor, self._rise(kind))
                for stop in self._surge_stops(name, usual, now) if factor > 1 else ():
                    yield stop, share * (1 - 1 / factor), {kind: share}

    def _surge_stops(self, name: str, before: float, now: float) -> Iterator[Stop]:
        accounts, last = self._accounts, self.frames[-1]
        faults: Counter[Stop] = Counter()
        for frame in self.frames:
            faults.update(frame.further.get(name, {}))
        if name.startswith("@"):
            resource = accounts.totals.get(name[1:]) or accounts.resources[name[1:]]
            if stop := resource.surge_stop(before, now, last.until, last.seq):
                yield replace(stop, via=stop.via or self._why_new(name[1:]))
            if 2 * faults.total() > self._count(self.frames, ("passed", name)):
                words = f'"{name[1:]}" kept missing, since its loads failed'
                yield Stop(("failing", name), words, last.seq, commonest(faults))
        elif faults:
            fault = commonest(faults)
            words = f'"{name}" made {now:,.1f} attempts a request, against {before:.1f} before'
            yield Stop(("retry", name), words, fault.seq, fault)

    def _why_new(self, resource: str) -> Stop | None:
        """Why the replicas that each have that resource had begun afresh by then."""
        service, seq = self._accounts.scenario.resources[resource].service, self.frames[-1].seq
        stops = [
            stop.anywhere()
            for replica, stop in self._accounts.part(Outs).why_new.items()
            if replica.service == service and stop.seq <= seq
        ]
        return commonest(stops) if stops else None

    def _rising_sources(
        self, users: dict[User, float]
    ) -> Iterator[tuple[Stop, float, dict[str, float]]]:
        """Those that no injection accounts for."""
        scenario, first, last = self._accounts.scenario, self.frames[0], self.frames[-1]
        for kind in dict.fromkeys(self._sources().values()) if self._calm else ():
            factor = self._rise(kind)
            for each in scenario.injected("load", kind):
                if each.start < last.until and first.since < each.until and each.amount > BILLION:
                    factor /= 1.5 * each.amount / BILLION
            kinds: dict[str, float] = defaultdict(float)
            for user, share in users.items():
                if kind in self._accounts.part(Callers).ancestors(user.root):
                    kinds[user.kind] += share
            if factor > 1 and kinds:
                before = f"against {self.rate(kind, is_calm=True):,.3g} before"
                words = f"{self.source_words(kind)}, {before}"
                yield (
                    Stop(("source", kind), words, last.seq),
                    sum(kinds.values()) * (1 - 1 / factor),
                    kinds,
                )

    def _sources(self) -> dict[str, str]:
        """The kind of each source, by its place."""
        if not self._accounts.exact:
            return {f'the load of "{kind}"': kind for kind in self._accounts.part(Profile).bad}
        return {f"load[{i}]": each["task"] for i, each in enumerate(self._accounts.scenario.load)}

    def source_words(self, kind: str) -> str:
        places = [place for place, each in self._sources().items() if each == kind]
        rate = self.rate(kind)
        if self._accounts.exact and kind not in self._rate_kinds():
            return f'{" and ".join(places[:3])} kept sending "{kind}"'
        amount = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
        return f'{" and ".join(places[:3])} sent {amount} "{kind}" a second'

    def steady_stop(self, user: User) -> Stop:
        """What is left to say of the leading user, when nothing changed."""
        crowd, seq = self.worst()
        own, others = crowd.carried
        if self._replica is not None and own > 1.5 * others + 2:
            words = f"that replica carried {counted(own, 'task')}, where a typical other had {others:.0f}"
            return Stop(("uneven", self.name), words, seq, self._last_upset(seq))
        roots = self._accounts.part(Callers).ancestors(user.root) & set(self._sources().values())
        span_ns = self.frames[-1].until - self.frames[0].since
        if not roots or 2 * user.stop.ns > span_ns or (not user.stop.ns and crowd.verb != "made"):
            return user.stop
        words = f"{self.source_words(max(sorted(roots), key=self.rate))}, more than that can serve"
        source = Stop(("source", user.root), words, seq)
        stop = user.stop
        return (
            Stop(stop.key, stop.words, stop.seq, source, ns=stop.ns, is_minor=True)
            if stop.ns
            else source
        )

    def _last_upset(self, seq: int) -> Stop | None:
        """The crash or deploy that last moved the service's tasks about."""
        upsets = [
            each
            for each in self._accounts.scenario.injections
            if self.service in (each.service, each.target) and each.start < self.frames[-1].until
        ]
        if not upsets:
            return None
        last = max(upsets, key=lambda each: each.start)
        what = "deployed" if last.target else "crashed a replica of"
        words = f'{last.place} {what} "{self.service}" at {format_duration(last.start)}'
        more = f", the last of {len(upsets)} such" if len(upsets) > 1 else ""
        return Stop(last.place, f"tasks stayed where they had moved when {words}{more}", seq)

    def lasting_shortage(self) -> Stop | None:
        """Why replicas were out in these frames, if some line was keeping them out."""
        outs = (frame.serving[self.service].why_short for frame in self.frames if self.service)
        stops = [each for each in outs if each]
        return commonest(stops) if stops and commonest(stops).end.crowd else None

    def slow_start_words(self, until_ns: int) -> str | None:
        """How long the replicas that were added meanwhile took to be of use."""
        if (
            self.service is None
            or not (settings := self._accounts.scenario.services[self.service]).autoscale
        ):
            return None
        later = [each for each in self._all if self.frames[0].since < each.until <= until_ns]
        starting = [each for each in later if each.serving[self.service].starting]
        if not starting:
            return None
        inside = starting[0].serving[self.service].inside
        helped = (
            e
            for e in self._all
            if e.until > starting[0].until and e.serving[self.service].inside > inside
        )
        if (first := next(helped, None)) is None:
            return f"the replicas that were added from {format_duration(starting[0].until)} never turned ready"
        words = f"new replicas took about {round((first.until - starting[0].until) / SECOND)} s to start"
        if warmup := settings.warmup:
            slower = times(warmup.slow / BILLION)
            words += f", and began {slower} slower for {format_duration(warmup.for_ns)} more"
        return words
