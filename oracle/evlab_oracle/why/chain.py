"""Follows stops to their first cause, and tells the way there in a few links."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..accounts.fold import Accounts
from ..accounts.services import fleets
from ..result import Finding, Link, Topic
from ..stops import Stop, percent
from ..units import FOREVER, SECOND
from .episode import Episode
from .explanations import excess_load, fleet_words, uneven_stop
from .hot_keys import KeyCounts
from .profile import Profile, User
from .suspects import Suspect, Suspects
from .work import Lengths

MOST_LINKS = 6
# One replica is named if it has this share, and so many times that of the next.
_SHARE_OF_ONE_REPLICA, _TIMES_THE_NEXT = 0.6, 2.5
_TIMES_ITS_SHARE = 1.5
_CLEAR_LEAD = 0.6
_MOST_CONTENTIONS = 6
_MOST_SUSPECTS = 4

Key = TypeVar("Key")
Weights = Mapping[Stop, float]


@dataclass
class Part:
    words: str
    seq: int
    is_minor: bool = False
    topics: tuple[Topic, ...] = ()
    # The stop that it tells, if it tells only one.
    stop: Stop | None = None
    # Those of a finding that it quotes, in place of the line of `seq`.
    lines: list[int] = field(default_factory=list)


def _part_of(stop: Stop) -> Part:
    return Part(stop.words, stop.seq, topics=(stop.topic,) if stop.topic else (), stop=stop)


def _topics_of(*parts: Part) -> tuple[Topic, ...]:
    return tuple(topic for each in parts for topic in each.topics)


@dataclass
class Chain:
    parts: list[Part] = field(default_factory=list)
    # The key of its last stop; and the resource that it comes back to, if it is a loop.
    end: Hashable = None
    returns_to: str | None = None
    # The keys of all its stops.
    keys: set[Hashable] = field(default_factory=set)
    # When the trigger that it ends at was over.
    over_at: int = FOREVER

    def copy(self) -> "Chain":
        return replace(self, parts=[replace(each) for each in self.parts], keys=set(self.keys))

    def after(self, key: Hashable, *parts: Part) -> "Chain":
        return replace(self, parts=[*parts, *self.parts], keys={key, *self.keys})

    def links(self, accounts: Accounts) -> list[Link]:
        parts = list(self.parts)
        while len(parts) > MOST_LINKS and (minor := [p for p in parts[:-1] if p.is_minor]):
            parts.remove(minor[-1])
        links = [
            Link(each.words, each.lines[:1] or [accounts.line(each.seq)], list(each.topics))
            for each in parts
        ]
        while len(links) > MOST_LINKS:
            at = min(
                range(len(links) - 2), key=lambda i: len(links[i].message + links[i + 1].message)
            )
            one, other = links[at : at + 2]
            message = f"{one.message}, as {other.message}"
            links[at : at + 2] = [Link(message, one.lines + other.lines, one.topics + other.topics)]
        return links


def has_key(keys: set[Hashable], *names: str) -> bool:
    return any(isinstance(key, tuple) and key[0] in names for key in keys)


def _ranked(weights: Mapping[Key, float]) -> list[Key]:
    return sorted(weights, key=lambda key: -weights[key])


def _sums(pairs: Sequence[tuple[Key, float]]) -> dict[Key, float]:
    sums: dict[Key, float] = defaultdict(float)
    for key, weight in pairs:
        sums[key] += weight
    return sums


class Answers:
    """The chains behind each line, which many kinds of request may share."""

    def __init__(self, accounts: Accounts) -> None:
        self.chains: dict[Hashable, Chain] = {}
        self.deadlocks: list[Finding] = []

    def deadlock_at(self, name: str, by_ns: int) -> Finding | None:
        """One that had caught the resource by then."""
        caught = (each for each in self.deadlocks if Topic("resource", name) in each.topics)
        return next((each for each in caught if (each.time_ns or 0) <= by_ns), None)


class Tracer:
    """For one span of time. It asks how each line began, or else what kept it up in that span."""

    def __init__(
        self, accounts: Accounts, from_ns: int, until_ns: int, asks_what_keeps_it: bool = False
    ) -> None:
        self._accounts, self._from_ns, self._until_ns = accounts, from_ns, until_ns
        self._asks_what_keeps_it = asks_what_keeps_it

    def trace(
        self, weights: Weights, path: tuple[str, ...] = (), at_ns: int | None = None
    ) -> Chain:
        """`path` holds the resources that led here."""
        ends = _sums([(stop.end_key, weight) for stop, weight in weights.items()])
        groups = (
            {s: w for s, w in weights.items() if s.end_key == end} for end in _ranked(ends)[:3]
        )
        if at_ns is None:
            at_ns = self._from_ns
        total, chains = sum(weights.values()), []
        for group in groups:
            chains.append((sum(group.values()) / total, self._follow(group, path, at_ns)))
            if chains[0][0] > _CLEAR_LEAD:
                break
        return _agree(chains)

    def _follow(self, weights: Weights, path: tuple[str, ...], at_ns: int) -> Chain:
        """They all have the same end."""
        key = _ranked(_sums([(stop.key, weight) for stop, weight in weights.items()]))[0]
        alike = {stop: weight for stop, weight in weights.items() if stop.key == key}
        stop = _ranked(alike)[0]
        replica = self._one_replica(alike)
        part = _part_of(stop)
        part.is_minor = stop.is_minor
        if stop.contended and stop.contended not in path:
            resources = self._accounts.totals | self._accounts.resources
            part.words += resources[stop.contended].remark() if stop.contended in resources else ""
        if replica:
            part.words += self._where(stop, *replica)
            part.topics += (Topic("replicas", replica[0]),)
        if stop.contended:
            counts = self._accounts.part(KeyCounts)
            hot_key = counts.at_resource(stop.contended)
            part.words += hot_key or (counts.at_replica(replica) if replica else "")
        if stop.ns:
            part.words += self._accounts.part(Lengths).words(stop)
        if vias := _sums([(each.via, weight) for each, weight in alike.items() if each.via]):
            return self._follow(vias, path, at_ns).after(key, part)
        if stop.contended:
            index = replica[1] if replica else None
            if not path and not self._asks_what_keeps_it:
                # A request may meet its line long after it came, as a redelivered message does.
                at_ns = max(
                    at_ns, self._accounts.part(Profile).time_before(min(e.seq for e in alike))
                )
            return self._ask_contention(stop.contended, index, path, at_ns).after(key, part)
        if stop.ns and not path and (surge := self._surge_before(stop)):
            return self._follow({surge: 1}, path, at_ns).after(key, part)
        return Chain([part], key, keys={key}, over_at=stop.over_at)

    def _surge_before(self, work: Stop) -> Stop | None:
        """What sent more requests to work that was no slower than ever, as a cold cache does."""
        assert isinstance(work.key, tuple)
        _, kind, step = work.key
        episode = Episode(self._accounts, step or "", None, False, self._from_ns)
        episode.move_to(self._from_ns, min(self._until_ns, self._from_ns + 2 * SECOND))
        if not episode.frames:
            return None
        episode.find_calm()
        surges = Suspects(self._accounts, episode).surges({User(kind, kind, work): 1})
        found = [each for each in surges if each.share * each.part > 1 / 3 and not each.stop.end.ns]
        return max(found, key=lambda each: each.share * each.part).stop if found else None

    def _where(self, stop: Stop, service: str, index: int) -> str:
        offered = self._accounts.part(fleets)[service].offered
        where = f", on replica {index}"
        if not stop.topic or stop.topic.name != service:
            where += f' of "{service}"'
        is_favoured = offered[index] * len(offered) > _TIMES_ITS_SHARE * offered.total() > 100
        is_favoured &= not self._accounts.scenario.services[service].autoscale
        share = percent(offered[index] / max(1, offered.total()))
        return where + (f", to which the balancer sent {share} of all tasks" if is_favoured else "")

    def _one_replica(self, weights: Weights) -> tuple[str, int] | None:
        shares = _sums([(stop.replica, weight) for stop, weight in weights.items()])
        first, *others = _ranked(shares)
        if first is None or self._accounts.scenario.services[first[0]].most_wanted == 1:
            return None
        stands_out = not others or shares[first] >= _TIMES_THE_NEXT * shares[others[0]]
        return (
            first
            if stands_out and shares[first] >= _SHARE_OF_ONE_REPLICA * sum(shares.values())
            else None
        )

    def _ask_contention(
        self, name: str, replica: int | None, path: tuple[str, ...], at_ns: int
    ) -> Chain:
        """Those who met a line in the same second of the same span get the same answer."""
        chains = self._accounts.part(Answers).chains
        span = self._from_ns, self._until_ns, self._asks_what_keeps_it
        key = name, replica, path, at_ns // SECOND, span
        if key not in chains:
            chains[key] = self._weigh_contention(name, replica, path, at_ns)
        return chains[key].copy()

    def _weigh_contention(
        self, name: str, replica: int | None, path: tuple[str, ...], at_ns: int
    ) -> Chain:
        episode = Episode(self._accounts, name, replica, False, at_ns)
        if path and path[-1] == name and episode.frames and episode.worst()[0].behind:
            episode, name = (
                Episode(self._accounts, name, replica, True, at_ns),
                f"{name} (its head)",
            )
        if name in path:
            return Chain(end=("contention", name), returns_to=name)
        if self._asks_what_keeps_it:
            episode.move_to(self._from_ns, self._until_ns)
        elif self._accounts.status == "stuck" and episode.frames and not episode.has_holders:
            # Those who could have ended the wait may all have gone since it began.
            episode.frames = (
                episode.whole_run[-1:]
                if episode.contentions(episode.whole_run[-1])
                else episode.frames
            )
        by_ns = episode.frames[-1].until if episode.frames else self._until_ns
        if deadlock := self._accounts.part(Answers).deadlock_at(episode.name, by_ns):
            seq = episode.frames[-1].seq if episode.frames else 0
            part = Part(f"there was a {deadlock.message}", seq, lines=deadlock.lines)
            return Chain([part], ("deadlock",), keys={("deadlock",), ("contention", episode.name)})
        if len(path) >= _MOST_CONTENTIONS or not episode.frames or not (users := episode.users()):
            return Chain(end=("contention", name), keys={("contention", episode.name)})
        path, at_ns = (*path, name), min(at_ns, by_ns)
        suspect, rest = self._follow_suspects(episode, path, at_ns)
        lead = _user_part(episode, users, suspect)
        if rest is None:
            rest = self._without_suspect(episode, users, path, at_ns)
            lead.words += _course(episode, self._until_ns) if self._asks_what_keeps_it else ""
        elif rest.returns_to == name:
            rest.returns_to = None
            rest.parts[-1].words += ", which closes a loop"
        meanwhile = fleet_words(self._accounts, episode, self._until_ns)
        # A service's pool and its cores would each tell it.
        if meanwhile and ("fleet", episode.service) not in rest.keys:
            lead.words += meanwhile
            rest.keys.add(("fleet", episode.service))
        rest.keys |= {("user", each.kind) for each in users}
        return rest.after(("contention", episode.name), lead)

    def _follow_suspects(
        self, episode: Episode, path: tuple[str, ...], at_ns: int
    ) -> tuple[Suspect | None, Chain | None]:
        """The weightiest. A loop can keep a line up, but it begins one only if nothing else did."""
        traced: list[tuple[Suspect | None, Chain | None]] = []
        suspects = Suspects(self._accounts, episode, not self._asks_what_keeps_it)
        for suspect in suspects.ranked()[:_MOST_SUSPECTS]:
            chain = self.trace(suspect.stops, path, at_ns)
            if self._asks_what_keeps_it or not chain.returns_to:
                return suspect, chain
            traced.append((suspect, chain))
        return traced[0] if traced else (None, None)

    def _without_suspect(
        self, episode: Episode, users: Mapping[User, float], path: tuple[str, ...], at_ns: int
    ) -> Chain:
        """What the leading user was doing, and the load if that was too much."""
        if uneven := uneven_stop(self._accounts, episode):
            return self._follow({uneven: 1}, path, at_ns)
        leading = _ranked(_sums([((u.kind, u.stop.key), share) for u, share in users.items()]))[0]
        user = next(each for each in _ranked(users) if (each.kind, each.stop.key) == leading)
        chain = Chain(end=("contention", episode.name))
        if load := excess_load(self._accounts, episode, user):
            chain = self._follow({load: 1}, path, at_ns)
        if not user.stop.ns:
            return chain
        work = _part_of(user.stop)
        work.words += self._accounts.part(Lengths).words(user.stop)
        work.is_minor = True
        return chain.after(user.stop.key, work)


def _course(episode: Episode, until_ns: int) -> str:
    """A frame is sampled at its end, which for the last may be after the line has drained."""
    frames = [each for each in episode.frames if each.until <= until_ns] or episode.frames
    first, last = episode.waiting(frames[0]), episode.waiting(frames[-1])
    return f"; the line went from {first:,} to {last:,}" if abs(first - last) > 1 else ""


def _user_part(episode: Episode, users: Mapping[User, float], suspect: Suspect | None) -> Part:
    shares = _sums([(user.kind, share) for user, share in users.items()])
    kind = _ranked(suspect.kinds if suspect and suspect.kinds else shares)[0]
    contention, seq = episode.worst()
    roots = _sums([(user.root, share) for user, share in users.items() if user.kind == kind])
    root = next(iter(_ranked(roots)), kind)
    is_for_one = root != kind and 2 * roots[root] > shares[kind]
    name = f'"{kind}"' + (
        f', {"mostly " if roots[root] < 0.95 * shares[kind] else ""}for "{root}",'
        if is_for_one
        else ""
    )
    words = f"{name} {contention.verb} {percent(shares.get(kind, 0))} of {contention.what}"
    if shares.get(kind, 0) < 0.5:
        words += " in the few moments that were sampled"
    abandoned = sum(
        share for user, share in users.items() if user.kind == kind and user.is_abandoned
    )
    if 2 * abandoned > shares.get(kind, 0):
        share = percent(abandoned / shares[kind])
        words += f", and nobody was waiting for {share} of that work any more"
    return Part(words, seq, topics=(Topic("users", episode.name),))


def _agree(chains: Sequence[tuple[float, Chain]]) -> Chain:
    """The chain to the end that clearly leads, or else the top two in one link."""
    shares = _sums([(chain.end, share) for share, chain in chains])
    first = {chain.end: chain for _, chain in reversed(chains)}
    ends = _ranked(shares)
    if len(ends) == 1 or shares[ends[0]] > _CLEAR_LEAD or shares[ends[0]] > 2 * shares[ends[1]]:
        return first[ends[0]]
    told = []
    for end in ends[:2]:
        if parts := first[end].parts:
            ending = f", in the end as {parts[-1].words}" if len(parts) > 1 else ""
            words = f"{percent(shares[end])} is that {parts[0].words}{ending}"
            told.append(Part(words, parts[-1].seq, topics=_topics_of(parts[0], parts[-1])))
    if len(told) < 2:
        return first[ends[0]]
    words = f"there is more than one cause: {told[0].words}; and {told[1].words}"
    return Chain([Part(words, told[0].seq, topics=_topics_of(*told))], tuple(ends[:2]))
