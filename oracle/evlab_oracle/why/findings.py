"""Gives findings their chains, and marks those that a chain already tells."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from ..accounts.fold import Accounts
from ..result import Finding, Topic
from ..stops import Stop, percent
from .chain import Chain, Tracer, has_key
from .explanations import is_steady
from .profile import Profile

_ORDER = {"overload": 1, "amplification": 2}


def add_causes(accounts: Accounts, findings: list[Finding]) -> None:
    tracers: dict[str, Callable[[Accounts, Finding], Chain | None]] = {
        "outage": _of_outage,
        "overload": _of_overload,
        "amplification": _of_further_attempts,
    }
    told: set[Hashable] = set()
    ends: set[Hashable] = set()
    of_outages: list[tuple[Finding, Chain]] = []
    for finding in sorted(findings, key=lambda each: _ORDER.get(each.name, 0)):
        if (trace := tracers.get(finding.name)) and (chain := trace(accounts, finding)):
            if finding.name == "outage":
                of_outages.append((finding, chain))
            elif finding.name == "overload":
                chain = _shared_chain(accounts, finding, chain, of_outages)
            finding.because = chain.links(accounts)
            if finding.name != "amplification":
                told |= chain.keys
                ends.add(chain.end)
            else:
                told |= {("retry", finding.subject)} if chain.end in ends else set()
    has_timeouts = has_key(told, "timeout", "late")
    for finding in findings:
        is_waste = has_timeouts or any(("user", each.kind) in told for each in finding.groups)
        finding.is_folded = {
            "queue_age": ("crowd", finding.subject) in told,
            "amplification": ("retry", finding.subject) in told,
            "full_processor": ("crowd", finding.subject) in told,
            "wasted_work": is_waste,
            "orphan": is_waste,
        }.get(finding.name, False)


def _shared_chain(
    accounts: Accounts, overload: Finding, own: Chain, of_outages: list[tuple[Finding, Chain]]
) -> Chain:
    """The chain of an outage that was in the same lines already, if its cause still acts."""
    from_ns, until_ns = _span(accounts, overload)
    for outage, chain in of_outages:
        began, ended = _span(accounts, outage)
        if _lines(own) and _lines(own) <= chain.keys and began <= from_ns < min(ended, until_ns):
            now = _of_overload(accounts, overload, asks_what_keeps_it=True)
            if now is None or has_key(now.keys, "loop") or now.end == chain.end:
                return chain
            has_moved = not _lines(now) <= chain.keys
            if not has_moved and not _ends_at_a_fault(accounts, chain):
                return chain
            if not has_moved and _never_kept_up(accounts, now, until_ns):
                for each, its in of_outages:
                    if its.end == chain.end and each.until_ns == outage.until_ns:
                        each.because = now.links(accounts)
            return now
    return own


def _ends_at_a_fault(accounts: Accounts, chain: Chain) -> bool:
    return any(chain.end == each.place for each in accounts.scenario.injections)


def _never_kept_up(accounts: Accounts, now: Chain, until_ns: int) -> bool:
    """A steady source is too much for it, though nothing in it serves less for being crowded."""
    scenario = accounts.scenario
    is_steady_load = all(is_steady(accounts, each["task"], 0, until_ns) for each in scenario.load)
    cores = (scenario.cores, *(each.cores for each in scenario.services.values()))
    can_shrink = any(each.has_a_curve for each in cores)
    has_lost_replicas = has_key(now.keys, "fewer")
    return has_key({now.end}, "source") and is_steady_load and not (can_shrink or has_lost_replicas)


def _lines(chain: Chain) -> set[Hashable]:
    return {key for key in chain.keys if has_key({key}, "crowd")}


def _span(accounts: Accounts, finding: Finding) -> tuple[int, int]:
    return finding.time_ns or 0, finding.until_ns or accounts.now + 1


def _of_outage(accounts: Accounts, finding: Finding) -> Chain | None:
    profile, (from_ns, until_ns) = accounts.part(Profile), _span(accounts, finding)
    slot_ns, by_slot = profile.slot_ns(finding.subject), profile.bad[finding.subject]
    slots = [slot for slot in by_slot if from_ns <= slot * slot_ns < until_ns]
    # Clients that hang send nothing during the outage itself.
    slots = slots or sorted(slot for slot in by_slot if slot * slot_ns < until_ns)[-1:]
    if not slots:
        return None
    weights: dict[Stop, float] = defaultdict(float)
    cost_ns, response_ns = Counter[Hashable](), Counter[Hashable]()
    for slot in sorted(slots):
        for stop, toll in by_slot[slot].items():
            weights[stop] += toll.count
            cost_ns[stop.key] += toll.cost_ns
            response_ns[stop.key] += toll.response_ns
    chain = Tracer(accounts, max(from_ns, min(slots) * slot_ns), until_ns).trace(weights)
    first = chain.parts[0]
    if first.stop and first.stop.is_wait and (ns := cost_ns[first.stop.key]):
        first.words += f": {percent(min(1, ns / response_ns[first.stop.key]))} of their time"
    return chain


def _of_overload(
    accounts: Accounts, finding: Finding, asks_what_keeps_it: bool = False
) -> Chain | None:
    from_ns, until_ns = _span(accounts, finding)
    frames = [each for each in accounts.part(Profile).frames if from_ns <= each.since < until_ns]
    weights: dict[Stop, float] = defaultdict(float)
    for frame in frames:
        for name, crowds in frame.crowds.items():
            is_resource = name in accounts.scenario.resources
            words = f'they waited for "{name}"' if is_resource else "they were short of a core"
            service = accounts.scenario.resources[name].service if is_resource else name
            topic = Topic("resource" if is_resource else "cores", name)
            for each in crowds:
                where = None if each.replica is None or not service else (service, each.replica)
                stop = Stop((words, name), words, frame.seq, None, where, name, topic=topic)
                weights[stop] += each.waiting
    if not weights or finding.subject:
        return _of_further_attempts(accounts, finding)
    return Tracer(accounts, from_ns, until_ns, asks_what_keeps_it).trace(weights)


def _of_further_attempts(accounts: Accounts, finding: Finding) -> Chain | None:
    frames = [e for e in accounts.part(Profile).frames if finding.subject in e.further]
    weights: Counter[Stop] = Counter()
    for frame in frames:
        weights.update(frame.further[finding.subject])
    if not weights:
        return None
    # From when a tenth of them had been made, since a few come at any time.
    made, from_ns = 0, frames[0].since
    for frame in frames:
        if 10 * made <= weights.total():
            made, from_ns = made + frame.further[finding.subject].total(), frame.since
    return Tracer(accounts, from_ns, frames[-1].until).trace(dict(weights))
