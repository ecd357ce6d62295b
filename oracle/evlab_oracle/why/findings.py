"""Gives findings their chains, and marks those that a chain already tells."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from ..accounts.fold import Accounts
from ..accounts.requests import served
from ..result import Finding, Topic
from ..stops import Stop, percent
from ..units import format_duration
from .chain import Answers, Chain, Tracer, has_key
from .profile import Profile

_ORDER = {"overload": 1, "amplification": 2}
# As long as the shortest outage.
_SLOTS_TO_OUTLAST = 3
_MOST_OTHER_OUTAGES = 3


def add_causes(accounts: Accounts, findings: list[Finding]) -> None:
    accounts.part(Answers).deadlocks = [each for each in findings if each.name == "deadlock"]
    tracers = {
        "outage": _of_outage,
        "overload": _of_overload,
        "amplification": _of_further_attempts,
    }
    told: set[Hashable] = set()
    ends: set[Hashable] = set()
    for finding in sorted(findings, key=lambda each: _ORDER.get(each.name, 0)):
        for chain in tracers[finding.name](accounts, finding) if finding.name in tracers else ():
            links = chain.links(accounts)
            links[0].begins_anew = bool(finding.because)
            finding.because += links
            if finding.name != "amplification":
                told |= chain.keys
                ends.add(chain.end)
            elif chain.end in ends:
                told.add(("retry", finding.subject))
    retries = {
        name for key in told if isinstance(key, tuple) and key[0] == "retry" for name in key[1:]
    }
    has_timeouts = has_key(told, "timeout", "late")
    for finding in findings:
        is_waste = has_timeouts or any(("user", each.kind) in told for each in finding.groups)
        finding.is_folded = {
            "queue_age": ("contention", finding.subject) in told,
            "amplification": finding.subject in retries,
            "full_processor": ("contention", finding.subject) in told,
            "wasted_work": is_waste,
            "orphan": is_waste,
        }.get(finding.name, False)


def _span(accounts: Accounts, finding: Finding) -> tuple[int, int]:
    return finding.time_ns or 0, finding.until_ns or accounts.now + 1


def _of_outage(accounts: Accounts, finding: Finding) -> Iterator[Chain]:
    """How it began; what kept it up after its trigger; and how another began, if that differs."""
    kind, (from_ns, until_ns) = finding.subject, _span(accounts, finding)
    if (first := _of_requests(accounts, kind, from_ns, until_ns)) is None:
        return
    yield first
    slot_ns, ends = accounts.part(Profile).slot_ns(kind), {first.end}
    outlasts = max(from_ns, first.over_at) + _SLOTS_TO_OUTLAST * slot_ns <= until_ns
    # The later half is clear of what the trigger left in the lines.
    since = (max(from_ns, first.over_at if outlasts else 0) + until_ns) // 2 // slot_ns * slot_ns
    if (
        finding.until_ns
        and (outlasts or accounts.part(Answers).deadlocks or accounts.cases.get("permit_leak"))
        and (later := _of_requests(accounts, kind, since, until_ns, asks_what_keeps_it=True))
        and later.end not in ends
        and (outlasts or has_key({later.end}, "deadlock", "leak"))
    ):
        ends.add(later.end)
        when = _from_to(since, until_ns) + (", when that was over" if outlasts else "")
        yield _at_another_time(later, when)
    others = [each for each in accounts.part(served)[kind].outages if each.from_ns != from_ns]
    for each in others[:_MOST_OTHER_OUTAGES]:
        other = _of_requests(accounts, kind, each.from_ns, each.until_ns)
        if other and other.end not in ends:
            ends.add(other.end)
            yield _at_another_time(other, f"in the outage {_from_to(each.from_ns, each.until_ns)}")


def _from_to(from_ns: int, until_ns: int) -> str:
    return f"from {format_duration(from_ns)} to {format_duration(until_ns)}"


def _at_another_time(chain: Chain, when: str) -> Chain:
    first = chain.parts[0]
    first.words, first.is_minor = f"{when}, {first.words}", False
    return chain


def _of_requests(
    accounts: Accounts, kind: str, from_ns: int, until_ns: int, asks_what_keeps_it: bool = False
) -> Chain | None:
    profile = accounts.part(Profile)
    slot_ns, by_slot = profile.slot_ns(kind), profile.bad[kind]
    slots = [slot for slot in by_slot if from_ns <= slot * slot_ns < until_ns]
    # Clients that hang send nothing during the outage itself.
    slots = slots or sorted(slot for slot in by_slot if slot * slot_ns < until_ns)[-1:]
    if not slots:
        return None
    weights: dict[Stop, float] = defaultdict(float)
    cost_ns, response_ns = Counter[Hashable](), Counter[Hashable]()
    for slot in sorted(slots):
        for stop, bad in by_slot[slot].items():
            weights[stop] += bad.count
            cost_ns[stop.key] += bad.cost_ns
            response_ns[stop.key] += bad.response_ns
    from_ns = max(from_ns, min(slots) * slot_ns)
    chain = Tracer(accounts, from_ns, until_ns, asks_what_keeps_it).trace(weights)
    first = chain.parts[0]
    if first.stop and first.stop.is_wait and (ns := cost_ns[first.stop.key]):
        first.words += f": {percent(min(1, ns / response_ns[first.stop.key]))} of their time"
    return chain


def _of_overload(accounts: Accounts, finding: Finding) -> Iterator[Chain]:
    from_ns, until_ns = _span(accounts, finding)
    frames = [each for each in accounts.part(Profile).frames if from_ns <= each.since < until_ns]
    weights: dict[Stop, float] = defaultdict(float)
    for frame in frames:
        for name, contentions in frame.contentions.items():
            is_resource = name in accounts.scenario.resources
            words = f'they waited for "{name}"' if is_resource else "they were short of a core"
            service = accounts.scenario.resources[name].service if is_resource else name
            topic = Topic("resource" if is_resource else "cores", name)
            for each in contentions:
                where = None if each.replica is None or not service else (service, each.replica)
                stop = Stop((words, name), words, frame.seq, None, where, name, topic=topic)
                weights[stop] += each.waiting
    if not weights or finding.subject:
        yield from _of_further_attempts(accounts, finding)
    else:
        yield Tracer(accounts, from_ns, until_ns, asks_what_keeps_it=True).trace(weights)


def _of_further_attempts(accounts: Accounts, finding: Finding) -> Iterator[Chain]:
    frames = [e for e in accounts.part(Profile).frames if finding.subject in e.further]
    weights: Counter[Stop] = Counter()
    for frame in frames:
        weights.update(frame.further[finding.subject])
    if not weights:
        return
    # From when a tenth of them had been made, since a few come at any time.
    made, from_ns = 0, frames[0].since
    for frame in frames:
        if 10 * made <= weights.total():
            made, from_ns = made + frame.further[finding.subject].total(), frame.since
    yield Tracer(accounts, from_ns, frames[-1].until).trace(dict(weights))
