"""Whether an outage that outlasts its fault is getting better, and `metastable` if it is not."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import Literal, NamedTuple

from ..accounts.backlog import Backlog
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..accounts.outages import faults_of
from ..accounts.requests import TOO_SLOW, UNANSWERED, bad_requests, slots_of
from ..accounts.services import fleets
from ..accounts.state import Task
from ..model.injections import Injection
from ..model.scenario import Objective
from ..result import Json, Outage, Served
from ..units import FOREVER

HOOKS = Hooks()

LINGERING_SLOTS = 10
_FEWEST_POINTS = 6
# A level backlog shows its course only once several requests have come and gone in turn.
_LIFETIMES = 4
# Of the requests: a fall in the bad share that is no accident.
_CLEAR_GAIN = 0.15


class SlowedWork:
    """When the last of the work that an injection slowed is over."""

    def __init__(self, accounts: Accounts) -> None:
        self.ends_at = 0
        self.by_kind: dict[str | None, list[Injection]] = {}
        for each in accounts.scenario.injections:
            if each.effect == "slow" and each.until < FOREVER and each.changes_something:
                self.by_kind.setdefault(each.kind, []).append(each)

    def leave(self, since: int, seq: int, now: int) -> None:
        self.ends_at = now

    def stay(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)


@HOOKS.on("sleep", "compute", observed=False, only_with="slow")
def note_slowed_work(accounts: Accounts, task: Task, event: Json) -> None:
    slowed = accounts.part(SlowedWork)
    for each in slowed.by_kind.get(task.tally.kind, ()):
        if each.start <= accounts.now < each.until:
            accounts.count_work(task, event["ev"], slowed)
            return


class Aftermath(NamedTuple):
    """How the last outage stood when the load ended, long after its fault."""

    course: Literal["draining", "easing", "unclear", "lasting"]
    fault_ended_at: int


def aftermath_of(accounts: Accounts, run: Served) -> Aftermath | None:
    """None unless it outlasted a fault, and was not seen to end."""
    if run.figures["recovery_ns"] is not None:
        return None
    last, slot_ns = run.outages[-1], slots_of(accounts, run.outages[-1].kind).ns
    faults = accounts.part(Backlog).faults(last.kind)
    own = faults_of(faults, range(last.from_ns // slot_ns, last.until_ns // slot_ns), slot_ns)
    ends = [each.until for each in own if each.until < FOREVER]
    if not ends or has_a_lasting_cause(faults, last, slot_ns) or max(ends) >= last.until_ns:
        return None
    if min(each.start for each in own) > _harm_shown_at(accounts, last) + slot_ns:
        return None
    over = max(each.until for each in faults if each.until < last.until_ns)
    backlog = accounts.part(Backlog).series
    points = range(bisect_left(backlog.times, max(over, last.from_ns)), len(backlog.times))
    after = backlog.values[points.start :]
    if _falls(after[len(after) // 2 :]):
        return Aftermath("draining", over)
    settled_at = max(over, last.from_ns, accounts.part(SlowedWork).ends_at)
    if _eases(accounts, last._replace(from_ns=max(over, last.from_ns))):
        return Aftermath("easing", over)
    if last.until_ns < settled_at + _longest_pause_ns(accounts) + LINGERING_SLOTS * slot_ns:
        return Aftermath("unclear", over)
    # Slow answers are all that a plain backlog does, and one that drains slowly looks level.
    is_young = last.until_ns - over < _LIFETIMES * _typical_response_ns(accounts, last)
    if (is_young or _is_only_slow(accounts, last)) and not backlog.growth(points):
        return Aftermath("unclear", over)
    return Aftermath("lasting", over)


def _harm_shown_at(accounts: Accounts, outage: Outage) -> float:
    """When the requests of its first slot had turned bad: a later fault did not set it off."""
    objective = accounts.scenario.objectives.get(outage.kind, Objective())
    first_slot = range(outage.from_ns, outage.from_ns + objective.slot)
    turned = [
        each.submitted_at + min(each.response_ns, objective.within)
        for each in bad_requests(accounts, outage.kind)
        if each.submitted_at in first_slot and each.reason != UNANSWERED
    ]
    return median(turned or [outage.from_ns])


def has_a_lasting_cause(faults: list[Injection], outage: Outage, slot_ns: int) -> bool:
    """An endless injection may be what keeps it down, unless it was borne for a slot before."""
    starts = (each.start for each in faults if each.until == FOREVER)
    return any(outage.from_ns - slot_ns < start < outage.until_ns for start in starts)


def _is_only_slow(accounts: Accounts, outage: Outage) -> bool:
    """Whether most of the requests that ended in its last quarter had completed."""
    late = range(outage.until_ns - (outage.until_ns - outage.from_ns) // 4, outage.until_ns)
    reasons = [
        each.reason
        for each in bad_requests(accounts, outage.kind)
        if each.reason != UNANSWERED and each.submitted_at + each.response_ns in late
    ]
    return 2 * reasons.count(TOO_SLOW) > len(reasons)


def _typical_response_ns(accounts: Accounts, outage: Outage) -> float:
    bad = bad_requests(accounts, outage.kind)
    return median([each.response_ns for each in bad if each.submitted_at >= outage.from_ns] or [0])


def _falls(values: Sequence[int]) -> bool:
    """By more than it moves from one point to the next."""
    if len(values) < _FEWEST_POINTS:
        return len(values) > 1 and 2 * values[-1] < values[0]
    third = len(values) // 3
    step = fmean(abs(after - before) for before, after in pairwise(values))
    return fmean(values[:third]) - fmean(values[-third:]) > max(2 * step, 1)


def _eases(accounts: Accounts, outage: Outage) -> bool:
    """Whether ever fewer of its requests are bad, through its last three quarters."""
    slots = slots_of(accounts, outage.kind)
    first, last = outage.from_ns // slots.ns, outage.until_ns // slots.ns
    marks = [first + (last - first) * quarter // 4 for quarter in range(1, 5)]
    counts = [slots.count(range(*each)) for each in pairwise(marks)]
    if not all(offered for offered, _ in counts):
        return False
    early, middle, late = (bad / offered for offered, bad in counts)
    return early >= middle > late and early - late > _CLEAR_GAIN


def _longest_pause_ns(accounts: Accounts) -> int:
    """For how long a policy that has been set off keeps refusing, however well all else is."""
    resources = (accounts.resources | accounts.totals).values()
    pauses = [each.pause_ns() for each in resources]
    pauses += (fleet.pause_ns() for fleet in accounts.part(fleets).values())
    return max(pauses, default=0)
