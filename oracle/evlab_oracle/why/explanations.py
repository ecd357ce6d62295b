"""What there is to say of a line besides its suspects: its sources and its replicas."""

from statistics import median_low

from ..accounts.fold import Accounts
from ..result import Json
from ..stops import Stop, commonest, roughly
from ..units import BILLION, counted, format_duration, parse_duration, times
from .callers import Callers
from .episode import Episode
from .fleet import Outs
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
    """Whether no source of the kind begins, or changes its rate, within that span."""
    return accounts.exact and all(
        not isinstance(each.get("rate", {}), dict)
        and isinstance(start := each.get("start", "0s"), str)
        and not from_ns < parse_duration(start) < until_ns
        for each in accounts.part(_load_by_kind).get(kind, ())
    )


def source_words(accounts: Accounts, episode: Episode, kind: str) -> str:
    places = " and ".join([place for place, each in sources(accounts).items() if each == kind][:3])
    if accounts.exact and kind not in accounts.part(rate_kinds):
        return f'{places} kept sending "{kind}"'
    rate = episode.late_rate(kind)
    amount = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
    return f'{places} sent {amount} "{kind}" a second'


def steady_stop(accounts: Accounts, episode: Episode, user: User) -> Stop:
    """What is left to say of the leading user, when nothing changed."""
    crowd, seq = episode.worst()
    own, others = crowd.carried
    if episode.replica is not None and own > 1.25 * others + 2:
        words = f"that replica carried {counted(own, 'task')}, the others {others:.0f} on average"
        return Stop(("uneven", episode.name), words, seq, _last_upset(accounts, episode, seq))
    roots = accounts.part(Callers).ancestors(user.root) & set(sources(accounts).values())
    stop = user.stop
    if not roots or 2 * stop.ns > episode.span_ns or (not stop.ns and crowd.verb != "made"):
        return stop
    busiest = max(sorted(roots), key=episode.rate)
    words = f"{source_words(accounts, episode, busiest)}, more than that can serve"
    source = Stop(("source", user.root), words, seq)
    if not stop.ns:
        return source
    ns = _mean_ns(accounts, stop)
    return Stop(stop.key, stop.words, stop.seq, source, ns=ns, is_minor=True, topic=stop.topic)


def _mean_ns(accounts: Accounts, work: Stop) -> int:
    return max(1, round(accounts.part(Profile).lengths_of_users.mean_ns(work)))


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


def lasting_shortage(episode: Episode) -> Stop | None:
    """Why replicas were out in these frames, if some line was keeping them out."""
    outs = (frame.serving[episode.service].why_short for frame in episode.frames if episode.service)
    stops = [each for each in outs if each]
    return commonest(stops) if stops and commonest(stops).end.crowd else None


def slow_start_words(accounts: Accounts, episode: Episode, until_ns: int) -> str | None:
    """How long the replicas that were added meanwhile took to be of use."""
    name, frames = episode.service, episode.whole_run
    if name is None:
        return None
    settings = accounts.scenario.services[name]
    if not settings.autoscale and all(each.target != name for each in accounts.scenario.injections):
        return None
    later = (each for each in frames if episode.frames[0].since < each.until <= until_ns)
    if (added := next((each for each in later if each.serving[name].starting), None)) is None:
        return None
    starts = accounts.part(Outs).starts.get(name, ())
    took = [ready - since for since, ready in starts if since < until_ns and added.since < ready]
    if not took:
        return f"the replicas that were starting at {format_duration(added.until)} never got ready"
    words = f"new replicas took about {roughly(median_low(took))} to start"
    inside = added.serving[name].inside
    if (most := max(e.serving[name].inside for e in frames if e.until <= added.until)) > inside:
        words = f"the balancer had gone from {most:,} replicas to {inside:,}, and {words}"
    if warmup := settings.warmup:
        slower = times(warmup.slow / BILLION)
        words += f", and began {slower} slower for {format_duration(warmup.for_ns)} more"
    return words
