"""What there is to say of a line besides its suspects: its sources and its replicas."""

from collections import defaultdict
from copy import copy
from statistics import median_low

from ..accounts.fold import Accounts
from ..result import Json
from ..stops import Stop, percent, roughly
from ..units import BILLION, counted, format_duration, parse_duration, times
from .callers import Callers
from .episode import Episode
from .fleet import FleetHistory
from .profile import Profile, User


def rate_kinds(accounts: Accounts) -> set[str]:
    return {each["task"] for each in accounts.scenario.load if "rate" in each}


def sources(accounts: Accounts) -> dict[str, str]:
    """The kind of each source, by its place."""
    if not accounts.exact:
        return {f'the load of "{kind}"': kind for kind in accounts.part(Profile).bad}
    return {f"load[{i}]": each["task"] for i, each in enumerate(accounts.scenario.load)}


def _load_by_kind(accounts: Accounts) -> dict[str, list[Json]]:
    by_kind: dict[str, list[Json]] = {}
    for each in accounts.scenario.load:
        by_kind.setdefault(each["task"], []).append(each)
    return by_kind


def is_steady(accounts: Accounts, kind: str, from_ns: int, until_ns: int) -> bool:
    """Whether no lasting source of the kind begins, or changes its rate, within that span."""
    return accounts.exact and all(
        not isinstance(each.get("rate", {}), dict)
        and isinstance(start := each.get("start", "0s"), str)
        and not from_ns < parse_duration(start) < until_ns
        for each in accounts.part(_load_by_kind).get(kind, ())
        if each.keys() & {"rate", "every", "clients"}
    )


def around_its_last_step(accounts: Accounts, episode: Episode, kind: str) -> Episode:
    """A mean over a step in the kind's rate would be a rate that it never had."""
    load = accounts.part(_load_by_kind).get(kind, ())
    steps = [each["start"] for each in load if isinstance(each.get("start"), str)]
    for rate in (each["rate"] for each in load if isinstance(each.get("rate"), dict)):
        steps += (start for start, _ in rate.get("phases", ()))
    until = episode.frames[-1].until
    since = max((each for each in map(parse_duration, steps) if each < until), default=0)
    cut = copy(episode)
    cut.frames = [each for each in episode.frames if each.since >= since] or episode.frames[-1:]
    if since:
        cut.calm = [each for each in episode.whole_run if since < 2 * each.until <= 2 * since]
    return cut


def per_second(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def source_words(accounts: Accounts, episode: Episode, kind: str) -> str:
    """It names the sources of the kind that were sending then."""
    episode = around_its_last_step(accounts, episode, kind)
    since, until = episode.frames[0].since, episode.frames[-1].until
    idle = {
        f"load[{index}]"
        for index, each in accounts.sources.items()
        if each.last_at < since or until < each.first_at
    }
    places = [at for at, each in sources(accounts).items() if each == kind and at not in idle]
    senders = " and ".join(places) if 0 < len(places) <= 3 else "the load"
    return (
        f'{senders} sent {per_second(episode.rate(kind))} "{kind}" a second from '
        f"{format_duration(since)} to {format_duration(until)}"
    )


def excess_load(accounts: Accounts, episode: Episode, user: User) -> Stop | None:
    """The source that sent more of the user's kind than could be served, if one did."""
    callers = accounts.part(Callers).ancestors(user.root)
    roots = [
        each for each in sorted(callers & set(sources(accounts).values())) if episode.rate(each)
    ]
    if not roots or not (capacity := episode.capacity(user.kind)):
        return None
    root = max(roots, key=episode.rate)
    words = source_words(accounts, episode, root)
    if root != user.kind:
        words += f', and {per_second(episode.rate(user.kind))} "{user.kind}" came a second'
    words += f", where {per_second(capacity)} could be served"
    shares: dict[str, float] = defaultdict(float)
    for each, share in episode.users().items():
        if each.root != user.root:
            shares[each.root] += share
    other, share = max(shares.items(), key=lambda each: each[1], default=("", 0.0))
    if 10 * share > 1:
        words += f', as "{other}" took {percent(share)} of it'
    return Stop(("source", root), words, episode.worst()[1])


def uneven_stop(accounts: Accounts, episode: Episode) -> Stop | None:
    contention, seq = episode.worst()
    own, others = contention.carried
    if episode.replica is None or own <= 1.25 * others + 2:
        return None
    words = f"that replica carried {counted(own, 'task')}, the others {others:.0f} on average"
    return Stop(("uneven", episode.name), words, seq, _last_upset(accounts, episode, seq))


def _last_upset(accounts: Accounts, episode: Episode, seq: int) -> Stop | None:
    """The crash or deploy that last moved the service's tasks about."""
    upsets = [
        each
        for each in accounts.scenario.injections
        if each.crashes(episode.service) or episode.service == each.target
        if each.start < episode.frames[-1].until
    ]
    if not upsets:
        return None
    last = max(upsets, key=lambda each: each.start)
    what = "deployed" if last.target else "crashed a replica of"
    words = f'{last.place} {what} "{episode.service}" at {format_duration(last.start)}'
    more = f", the last of {len(upsets)} such" if len(upsets) > 1 else ""
    return Stop(last.place, f"tasks stayed where they had moved when {words}{more}", seq)


def fleet_words(accounts: Accounts, episode: Episode, until_ns: int) -> str:
    """What became of the service's replicas meanwhile, to add to a link."""
    name = episode.service
    frames = [e for e in episode.whole_run if episode.frames[0].since < e.until <= until_ns]
    if name is None or not frames:
        return ""
    settings = accounts.scenario.services[name]
    if not settings.autoscale and all(each.target != name for each in accounts.scenario.injections):
        return ""
    said = []
    first, fewest = (
        frames[0].serving[name],
        min((e.serving[name] for e in frames), key=lambda e: e.inside),
    )
    most = max(e.serving[name].inside for e in episode.whole_run if e.until <= frames[0].until)
    if settings.autoscale and first.inside < most and first.why_short:
        said.append(
            f"it had {first.inside:,} of its earlier {most:,} replicas, as {first.why_short.words}"
        )
    if fewest.inside < first.inside:
        why = f", as {fewest.why_short.words}" if fewest.why_short else ""
        said.append(f"the balancer went from {first.inside:,} replicas to {fewest.inside:,}{why}")
    if added := next((each for each in frames if each.serving[name].starting), None):
        starts = accounts.part(FleetHistory).starts.get(name, ())
        took = [end - since for since, end in starts if since < until_ns and added.since < end]
        if not took:
            said.append(f"the replicas starting at {format_duration(added.until)} never got ready")
        else:
            said.append(f"new replicas took about {roughly(median_low(took))} to start")
            if warmup := settings.warmup:
                slower = times(warmup.slow / BILLION)
                said.append(f"began {slower} slower for {format_duration(warmup.for_ns)} more")
    return f"; meanwhile {', and '.join(said)}" if said else ""
