"""Why a resource had a line: its users stayed longer, came more often, or had fewer replicas."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf, sqrt
from typing import NamedTuple

from ..accounts.fold import Accounts
from ..result import Topic
from ..stops import Stop, commonest, injected, percent
from ..units import BILLION, FOREVER, SECOND, counted, format_duration, times
from .callers import Callers
from .episode import Episode
from .explanations import (
    around_its_last_step,
    is_steady,
    per_second,
    rate_kinds,
    source_words,
    sources,
)
from .fleet import FleetHistory
from .profile import Frame, User

# A wait counts as work that has become this many times slower.
_FACTOR_OF_A_WAIT = 10
_HIGHEST_ODDS = 50
# A change explains a line only if it added at least this share to the demand.
_LEAST_ODDS = 0.08
_FEWEST_TO_COMPARE, _CLEAR_RISE = 30, 2


class Surge(NamedTuple):
    """What let more through, the share of the use that it added, and the kinds of those users."""

    stop: Stop
    share: float
    kinds: dict[str, float]
    # Of several errors that fed one retry, the part that this one had.
    part: float = 1.0


@dataclass
class Suspect:
    """Something that added to the demand. `weight` is by what share, times for how long."""

    weight: float = 0
    stops: dict[Stop, float] = field(default_factory=lambda: defaultdict(float))
    kinds: dict[str, float] = field(default_factory=lambda: defaultdict(float))


def _odds(share: float) -> float:
    return min(_HIGHEST_ODDS, share / max(1e-9, 1 - share))


def _slowdown(stop: Stop) -> float:
    if stop.end.contended or stop.ns in (0, FOREVER):
        return _FACTOR_OF_A_WAIT
    return stop.via.factor if stop.via else 1


class Suspects:
    def __init__(self, accounts: Accounts, episode: Episode, is_onset: bool = True) -> None:
        self._accounts, self._episode = accounts, episode
        # A line that begins shows an excess, even where a limit further up hides it from the count.
        # One that stands may only be draining.
        has_filled = is_onset and any(
            c.busy >= 1 for e in episode.frames for c in episode.contentions(e)
        )
        self._is_over_capacity = cache(
            lambda kind: has_filled or episode.capacity(kind) is not None
        )
        self._sent_at_once = [
            (index, accounts.scenario.load[index]["task"], each)
            for index, each in (accounts.sources.items() if accounts.exact else ())
            if each.offered > 1 and episode.frames[0].since <= each.first_at == each.last_at
            if index < len(accounts.scenario.load)
        ]

    def ranked(self) -> list[Suspect]:
        """The weightiest first."""
        found: dict[Hashable, Suspect] = defaultdict(Suspect)
        for frame in self._episode.frames:
            self._weigh_frame(frame, found)
        span_ns = self._episode.span_ns
        users = self._episode.users() if self._has_holders else {}
        for stop, share, kinds, part in (*self.surges(users), *self._rising_sources(users)):
            suspect = found[stop.key, stop.end_key]
            suspect.weight += _odds(share) * part * span_ns
            suspect.stops[stop] += 1
            suspect.kinds.update(kinds)
        contended_ns = sum(
            each.until - each.since
            for each in self._episode.frames
            if self._episode.contentions(each)
        )
        weighty = (each for each in found.values() if each.weight > _LEAST_ODDS * contended_ns)
        return sorted(weighty, key=lambda each: -each.weight)

    @cached_property
    def _has_holders(self) -> bool:
        return self._episode.has_holders

    def _weigh_frame(self, frame: Frame, found: dict[Hashable, Suspect]) -> None:
        shares: dict[Hashable, float] = defaultdict(float)
        span_ns = frame.until - frame.since
        for user, share in self._episode.users_in(frame):
            changes = [(user.stop, _slowdown(user.stop))]
            if self._has_holders:
                changes += self._more_load(frame, user)
            if user.after:
                changes.append((user.after, user.after.factor))
            for stop, factor in changes:
                if factor > 1 and not (stop is user.stop and self._is_own_line(stop)):
                    shares[stop.end_key] += share * (1 - 1 / factor)
                    found[stop.end_key].stops[stop] += share * span_ns
                    found[stop.end_key].kinds[user.kind] += share * span_ns
        for key, share in shares.items():
            found[key].weight += _odds(share) * span_ns

    def _is_own_line(self, stop: Stop) -> bool:
        """A limiter's only users are those who wait for it."""
        return stop.end.contended == self._episode.name and self._episode.worst()[0].verb == "made"

    def _would_run_out_anyway(self, kind: str, factor: float) -> bool:
        """A limiter that lives on its burst shows no line until that is spent."""
        episode = self._episode
        is_a_limiter = episode.worst()[0].verb == "made"
        return is_a_limiter and episode.rate(kind) / max(1, factor) > (
            episode.capacity(kind) or inf
        )

    def _more_load(self, frame: Frame, user: User) -> Iterator[tuple[Stop, float]]:
        roots = self._accounts.part(Callers).ancestors(user.root)
        for each in self._accounts.scenario.injections:
            is_on = each.effect == "load" and each.start < frame.until and frame.since < each.until
            if (
                is_on
                and self._is_over_capacity(user.kind)
                and not self._would_run_out_anyway(user.kind, each.amount / BILLION)
                and any(
                    each.kind in (None, kind) for kind in self._accounts.part(rate_kinds) & roots
                )
            ):
                usual = "before" if each.start else "its `rate` says"
                words = f'more of "{user.root}" came than {usual}'
                via = injected(each, frame.seq)
                yield (
                    Stop(("more", user.root), words, frame.seq, via, is_minor=True),
                    each.amount / BILLION,
                )
        for each in self._accounts.scenario.injections:
            has_come = self._episode.frames[0].since <= each.start <= frame.until
            if (
                each.effect == "burst"
                and each.changes_something
                and has_come
                and each.kind in roots
            ):
                burst = injected(each, frame.seq)
                yield burst, burst.factor
        yield from self._batches(frame, roots)
        for name, service in self._accounts.scenario.services.items():
            why = frame.serving[name].why_short
            if service.startup and service.startup.kind == user.root and why:
                starting = counted(frame.serving[name].starting, "replica")
                words = f'{starting} of "{name}" started at once'
                stop = Stop(("starts", name), words, frame.seq, why, topic=Topic("replicas", name))
                yield stop, _FACTOR_OF_A_WAIT
        own, calm = self._episode.service, self._episode.calm
        if own and (now := frame.serving[own]).why_short and now.inside:
            before = (calm[-1] if calm else self._episode.whole_run[0]).serving[own].inside
            words = f'only {now.inside:,} of the {before:,} replicas of "{own}" took the load'
            topic = Topic("replicas", own)
            yield (
                Stop(("fewer", own), words, frame.seq, now.why_short, topic=topic),
                before / now.inside,
            )

    def _batches(self, frame: Frame, roots: Container[str]) -> Iterator[tuple[Stop, float]]:
        """The sources that sent all their requests at one instant, in this line's time."""
        for index, kind, source in self._sent_at_once:
            if kind in roots and source.first_at <= frame.until:
                at, waiting = (
                    source.first_at,
                    sum(e.waiting for e in self._episode.contentions(frame)),
                )
                words = f'load[{index}] sent {source.offered:,} "{kind}" at once'
                words += f", at {format_duration(at)}"
                yield (
                    Stop(f"load[{index}]", words, frame.seq, over_at=at),
                    1 + source.offered / waiting,
                )

    def _rise(self, kind: str) -> float:
        """How many times as often it was submitted as in the calm, if that is no accident."""
        episode = self._episode
        seconds = episode.span_ns / SECOND
        now, before = episode.rate(kind) * seconds, episode.rate(kind, is_calm=True) * seconds
        noise = sqrt(before + before**2 / max(1, episode.count(episode.calm, ("submitted", kind))))
        return now / max(before, now / _HIGHEST_ODDS) if now - before > 3 * noise + 3 else 1

    def surges(self, users: dict[User, float]) -> Iterator[Surge]:
        """Retries that tried more often and resources that let more through, with their shares."""
        by_kind: dict[str, float] = defaultdict(float)
        for user, share in users.items():
            by_kind[user.kind] += share
        callers = self._accounts.part(Callers)
        for kind, share in by_kind.items():
            changes = list(self._repeated(callers, kind))
            retries: dict[str, float] = {}
            factors = []
            for name, usual, now, factor in self._multiplied(kind):
                if name.startswith("@"):
                    changes += ((stop, factor) for stop in self._miss_stops(name, usual, now))
                elif self._faults(name):
                    # Attempts of earlier requests fall into the span too.
                    retries[name] = min(now, callers.most_attempts(name))
                    factors.append(factor)
            for stop, factor in changes:
                yield Surge(stop, share * (1 - 1 / factor), {kind: share})
            for stop, part in self._retry_stops(kind, retries) if retries else ():
                yield Surge(stop, share * (1 - 1 / max(factors)), {kind: share}, part)

    def _multiplied(self, kind: str) -> Iterator[tuple[str, float, float, float]]:
        """Each name, with its ratio before and now, and the rise in the kind that it explains."""
        episode = self._episode
        for name, owner in self._accounts.part(Callers).multipliers(kind, episode.name).items():
            passed, asked = (episode.count(episode.frames, (n, name)) for n in ("passed", "asked"))
            now, usual = passed / max(1, asked), float(not name.startswith("@"))
            asked_before = episode.count(episode.calm, ("asked", name))
            if is_known := asked_before >= _FEWEST_TO_COMPARE:
                usual = episode.count(episode.calm, ("passed", name)) / asked_before
            factor = now / max(usual, now / _HIGHEST_ODDS, 1e-9)
            if owner != kind and episode.calm and (is_known or usual):
                factor = min(factor, self._rise(kind))
                # A ratio to a handful of requests says little, unless the users show it too.
                if asked < _FEWEST_TO_COMPARE and factor < _CLEAR_RISE:
                    continue
            if factor > 1:
                yield name, usual, now, factor

    def _repeated(self, callers: Callers, kind: str) -> Iterator[tuple[Stop, float]]:
        if self._episode.calm and (place := callers.phased(kind, self._episode.name)):
            above = callers.ancestors(kind) - {kind}
            factor = self._rise(kind) / max(map(self._rise, above), default=inf)
            words = f'the `phases` of {place} made {times(factor)} as many "{kind}" a request'
            if factor > 1:
                yield Stop(("repeat", place), words, self._episode.frames[-1].seq), factor

    def _faults(self, name: str) -> Counter[Stop]:
        faults: Counter[Stop] = Counter()
        for frame in self._episode.frames:
            faults.update(frame.further.get(name, {}))
        return faults

    def _retry_stops(self, kind: str, retries: dict[str, float]) -> Iterator[tuple[Stop, float]]:
        """One link for all the retries on the way, once for each first cause of their errors."""
        episode, callers = self._episode, self._accounts.part(Callers)
        first, *others = retries
        words = f'"{first}" made {retries[first]:,.1f} attempts a call'
        words += "".join(f', "{name}" {retries[name]:,.1f}' for name in others)
        roots = callers.ancestors(kind) & set(sources(self._accounts).values())
        if others and (requests := sum(map(episode.rate, sorted(roots)))):
            words += (
                f', and about {episode.rate(kind) / requests:,.0f} "{kind}" came for each request'
            )
        by_end: dict[Hashable, Counter[Stop]] = defaultdict(Counter)
        for name in retries:
            for fault, count in self._faults(name).items():
                by_end[fault.end_key][fault] += count
        total = sum(each.total() for each in by_end.values())
        for faults in by_end.values():
            fault, part = commonest(faults), faults.total() / total
            told = words if 2 * part > 1 else f"{words}, in part"
            yield Stop(("retry", *retries), told, fault.seq, fault), part

    def _miss_stops(self, name: str, before: float, now: float) -> Iterator[Stop]:
        accounts, frames, last = self._accounts, self._episode.frames, self._episode.frames[-1]
        resource = accounts.totals.get(name[1:]) or accounts.resources[name[1:]]
        misses, faults = self._episode.count(frames, ("passed", name)), self._faults(name)
        expired = sum(each.expired.get(name[1:], 0) for each in frames)
        if 2 * faults.total() > misses:
            words = f'"{name[1:]}" kept missing, since its loads failed'
            yield Stop(("failing", name), words, last.seq, commonest(faults), topic=resource.topic)
        if stop := resource.surge_stop(before, now, last.until, last.seq):
            via = stop.via or self._why_new(name[1:])
            if 2 * expired > misses:
                share = percent(expired / misses)
                words = f"its entries expired together: {share} of the misses found one too old"
                via = Stop(("expired", name), words, last.seq)
            yield replace(stop, via=via)

    def _why_new(self, resource: str) -> Stop | None:
        """Why the replicas that each have that resource had begun afresh by then."""
        service, seq = (
            self._accounts.scenario.resources[resource].service,
            self._episode.frames[-1].seq,
        )
        stops = [
            stop.anywhere()
            for replica, stop in self._accounts.part(FleetHistory).why_new.items()
            if replica.service == service and stop.seq <= seq
        ]
        return commonest(stops) if stops else None

    def _rising_sources(self, users: dict[User, float]) -> Iterator[Surge]:
        """Those that no injection accounts for."""
        scenario, first, last = (
            self._accounts.scenario,
            self._episode.frames[0],
            self._episode.frames[-1],
        )
        for kind in dict.fromkeys(sources(self._accounts).values()) if self._episode.calm else ():
            if is_steady(self._accounts, kind, self._episode.calm[0].since, last.until):
                continue
            factor = self._rise(kind)
            for each in scenario.injected("load", kind):
                if each.start < last.until and first.since < each.until and each.amount > BILLION:
                    factor /= 1.5 * each.amount / BILLION
            kinds: dict[str, float] = defaultdict(float)
            for user, share in users.items():
                if kind in self._accounts.part(Callers).ancestors(user.root):
                    kinds[user.kind] += share
            if factor > 1 and any(map(self._is_over_capacity, kinds)):
                cut = around_its_last_step(self._accounts, self._episode, kind)
                before = f"against {per_second(cut.rate(kind, is_calm=True))} before"
                words = f"{source_words(self._accounts, self._episode, kind)}, {before}"
                yield Surge(
                    Stop(("source", kind), words, last.seq),
                    sum(kinds.values()) * (1 - 1 / factor),
                    kinds,
                )
