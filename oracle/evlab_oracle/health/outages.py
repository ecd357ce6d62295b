"""The warnings `outage`, `metastable` and `overload`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from ..accounts.backlog import BLOCKED, IN_A_BACKOFF, QUEUED, Backlog, Place
from ..accounts.fold import Accounts
from ..accounts.requests import TOO_SLOW, UNANSWERED, Bad, bad_requests, served, slots_of
from ..accounts.state import Cases
from ..result import Finding, Group, Outage, Served, Topic
from ..units import counted, format_duration

# For so many slots an outage must outlast its faults, to be called metastable.
_SLOTS_AFTER_THE_FAULTS = 10


def warn_of_outages(accounts: Accounts) -> list[Finding]:
    findings = []
    for kind, each in accounts.part(served).items():
        if each.outages:
            findings.append(_outage(accounts, kind, each))
            if _is_metastable(accounts, each):
                findings.append(_metastable(accounts, each))
        elif each.too_few_good:
            groups = _by_reason(accounts, kind, bad_requests(accounts, kind))
            judged = each.figures["offered"] - each.figures["pending"]
            message = f'too few of "{kind}" were good over the run: {_bad_share(groups, judged)}'
            findings.append(Finding("outage", message, _lines(groups), groups, subject=kind))
    return findings


def warn_of_overload(accounts: Accounts) -> list[Finding]:
    backlog = accounts.part(Backlog)
    if not (points := backlog.overload()):
        return []
    ends = points[0], points[-1]
    first, last = (backlog.series.values[each] for each in ends)
    from_ns, until_ns = (backlog.series.times[each] for each in ends)
    place = backlog.details[until_ns][1]
    message = (
        f"overload with no passing fault in force: the backlog grew from {first:,} to "
        f"{counted(last, 'task')} between {format_duration(from_ns)} and "
        f"{format_duration(until_ns)}; the largest part is {_where(place)}"
    )
    lines = [accounts.line(backlog.details[each][0]) for each in (from_ns, until_ns)]
    finding = Finding(
        "overload", message, lines, time_ns=from_ns, until_ns=until_ns, is_titled=True
    )
    if place.how == IN_A_BACKOFF:
        finding.subject = place.name
    elif place.name:
        finding.topics = [Topic("resource" if place.how == QUEUED else "cores", place.name)]
    return [finding]


def _where(place: Place) -> str:
    if place.how == QUEUED:
        return f'queued on "{place.name}"'
    if place.how == IN_A_BACKOFF:
        return f'in the backoff of "{place.name}"'
    if place.how == BLOCKED:
        return "waiting for room in a queue"
    return f'short of a core of "{place.name}"' if place.name else "short of a core"


def _outage(accounts: Accounts, kind: str, run: Served) -> Finding:
    worst = max(run.outages, key=lambda each: each.until_ns - each.from_ns)
    groups = _by_reason(accounts, kind, _during(accounts, worst))
    slots = slots_of(accounts, kind)
    offered, _ = slots.count(range(worst.from_ns // slots.ns, worst.until_ns // slots.ns))
    message = (
        f'outage of "{kind}" from {format_duration(worst.from_ns)} to '
        f"{format_duration(worst.until_ns)}: {_bad_share(groups, offered)}"
    )
    if len(run.outages) > 1:
        message += f"; it is the longest of {len(run.outages):,}"
    if run.figures["recovery_ns"] is None:
        which = "it" if worst == run.outages[-1] else "the last"
        message += f"; {which} had not ended when the load did"
        if run.last_faults:
            falls = accounts.part(Backlog).series.is_falling(_faults_ended_at(run))
            course = "was falling" if falls else "was not seen to fall"
            message += f", and the backlog {course} after the last fault"
    finding = Finding("outage", message, _lines(groups), groups, time_ns=worst.from_ns)
    finding.subject, finding.until_ns, finding.is_titled = kind, worst.until_ns, True
    return finding


def _during(accounts: Accounts, outage: Outage) -> Iterable[Bad]:
    """One that came before the outage may hang into it."""
    return (
        each
        for each in bad_requests(accounts, outage.kind)
        if each.submitted_at < outage.until_ns
        and outage.from_ns <= each.submitted_at + max(0, each.hangs * each.response_ns - 1)
    )


def _by_reason(accounts: Accounts, kind: str, requests: Iterable[Bad]) -> list[Group]:
    cases: dict[str, Cases] = defaultdict(Cases)
    for each in requests:
        cases[each.reason].add(each.seq)
    return [
        Group(each.count, kind, reason, sorted(map(accounts.line, each.seqs)))
        for reason, each in sorted(cases.items(), key=lambda item: (-item[1].count, item[0]))
    ]


def _bad_share(groups: list[Group], offered: int) -> str:
    total, leading = sum(group.count for group in groups), groups[0].doing
    share = f"{total:,} of {counted(offered, 'request')}"
    if total > offered:
        share = counted(total, "request")
    cause = leading if leading in (TOO_SLOW, UNANSWERED) else f"`{leading}`"
    return f"{share} {'was' if total == 1 else 'were'} not good; the leading cause is {cause}"


def _lines(groups: list[Group]) -> list[int]:
    return sorted(line for group in groups for line in group.lines)


def _faults_ended_at(run: Served) -> int:
    return max(each.until for each in run.last_faults)


def _is_metastable(accounts: Accounts, run: Served) -> bool:
    if run.figures["recovery_ns"] is not None or not run.last_faults:
        return False
    last, backlog = run.outages[-1], accounts.part(Backlog)
    began_at, ended_at = min(each.start for each in run.last_faults), _faults_ended_at(run)
    return (
        ended_at + _SLOTS_AFTER_THE_FAULTS * slots_of(accounts, last.kind).ns <= last.until_ns
        and _kept_up_until(accounts, last, began_at)
        and not any(began_at <= e.start < last.until_ns for e in backlog.staying_injections())
        and backlog.series.persists(ended_at)
    )


def _kept_up_until(accounts: Accounts, outage: Outage, time: int) -> bool:
    """Whether the backlog had not grown by then, and the outage had not begun."""
    series, objective = accounts.part(Backlog).series, slots_of(accounts, outage.kind).objective
    if series.growth(range(bisect_left(series.times, time))):
        return False
    first_slot = outage._replace(until_ns=outage.from_ns + objective.slot)
    turned_bad_at = [
        each.submitted_at + min(each.response_ns, objective.within)
        for each in _during(accounts, first_slot)
    ]
    return 2 * sum(at >= time for at in turned_bad_at) > len(turned_bad_at)


def _metastable(accounts: Accounts, run: Served) -> Finding:
    last, ended_at = run.outages[-1], _faults_ended_at(run)
    message = (
        f'"{last.kind}" was still down when its load ended, '
        f"{format_duration(last.until_ns - ended_at)} after the last fault, and the backlog was "
        "not seen to fall; a longer load may yet bring it back"
    )
    since = last._replace(from_ns=max(ended_at, last.from_ns))
    late = _by_reason(accounts, last.kind, _during(accounts, since))
    return Finding("metastable", message, _lines(late), time_ns=ended_at, subject=last.kind)
