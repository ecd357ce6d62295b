"""The warnings `outage`, `metastable` and `overload`."""

from collections import defaultdict
from collections.abc import Iterable

from ..accounts.backlog import Backlog
from ..accounts.fold import Accounts
from ..accounts.requests import TOO_SLOW, UNANSWERED, Bad, bad_requests, served, slots_of
from ..accounts.state import Cases
from ..model.links import Links
from ..result import Finding, Group, Outage, Served
from ..units import FOREVER, counted, format_duration
from .aftermath import LINGERING_SLOTS, aftermath_of, has_a_lasting_cause

_GETTING_BETTER = {"draining": "still draining", "easing": "still easing"}


def warn_of_outages(accounts: Accounts) -> list[Finding]:
    findings = []
    for kind, each in accounts.part(served).items():
        if each.outages:
            findings += _outage_and_aftermath(accounts, kind, each)
        elif each.too_few_good:
            groups = _by_reason(accounts, kind, bad_requests(accounts, kind))
            judged = each.figures["offered"] - each.figures["pending"]
            message = f'too few of "{kind}" were good over the run: {_toll(groups, judged)}'
            findings.append(Finding("outage", message, _lines(groups), groups, subject=kind))
    return findings


def warn_of_overload(accounts: Accounts) -> list[Finding]:
    backlog = accounts.part(Backlog)
    if not (points := backlog.overload()):
        return []
    ends = points[0], points[-1]
    first, last = (backlog.series.values[each] for each in ends)
    from_ns, until_ns = (backlog.series.times[each] for each in ends)
    message = (
        f"overload with no fault in force: the backlog grew from {first:,} to "
        f"{counted(last, 'task')} between {format_duration(from_ns)} and "
        f"{format_duration(until_ns)}; the largest part is {backlog.details[until_ns][1]}"
    )
    lines = [accounts.line(backlog.details[each][0]) for each in (from_ns, until_ns)]
    retry = backlog.details[until_ns][1].partition('in the backoff of "')[2].removesuffix('"')
    return [Finding("overload", message, lines, time_ns=from_ns, until_ns=until_ns, subject=retry)]


def _outage_and_aftermath(accounts: Accounts, kind: str, run: Served) -> list[Finding]:
    outage, last = _outage(accounts, kind, run), run.outages[-1]
    if accounts.format.number < 3:
        over = _lingered_since_in_format_2(accounts, run)
        return [outage] if over is None else [outage, _metastable(accounts, last, over)]
    if (aftermath := aftermath_of(accounts, run)) is None:
        return [outage]
    if aftermath.course == "lasting":
        return [outage, _metastable(accounts, last, aftermath.fault_ended_at)]
    run.aftermath = (
        f"{_GETTING_BETTER.get(aftermath.course, 'still down')} when the load ended, "
        f"{format_duration(last.until_ns - aftermath.fault_ended_at)} after the fault"
    )
    if aftermath.course == "unclear":
        run.aftermath += ", and only a longer load can tell whether it comes back"
    outage.message += f"; it was {run.aftermath}"
    return [outage]


def _outage(accounts: Accounts, kind: str, run: Served) -> Finding:
    worst = max(run.outages, key=lambda each: each.until_ns - each.from_ns)
    groups = _by_reason(accounts, kind, _during(accounts, worst))
    slots = slots_of(accounts, kind)
    offered, _ = slots.count(range(worst.from_ns // slots.ns, worst.until_ns // slots.ns))
    message = (
        f'outage of "{kind}" from {format_duration(worst.from_ns)} to '
        f"{format_duration(worst.until_ns)}: {_toll(groups, offered)}"
    )
    if len(run.outages) > 1:
        message += f"; it is the longest of {len(run.outages):,}"
    finding = Finding("outage", message, _lines(groups), groups, time_ns=worst.from_ns)
    finding.subject, finding.until_ns = kind, worst.until_ns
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


def _toll(groups: list[Group], offered: int) -> str:
    total, leading = sum(group.count for group in groups), groups[0].doing
    share = f"{total:,} of {counted(offered, 'request')}"
    if total > offered:
        share = counted(total, "request")
    cause = leading if leading in (TOO_SLOW, UNANSWERED) else f"`{leading}`"
    return f"{share} {'was' if total == 1 else 'were'} not good; the leading cause is {cause}"


def _lines(groups: list[Group]) -> list[int]:
    return sorted(line for group in groups for line in group.lines)


def _metastable(accounts: Accounts, last: Outage, over: int) -> Finding:
    message = (
        f'"{last.kind}" stayed down after its trigger: the last injection ended at '
        f"{format_duration(over)}, and the outage still lasted "
        f"{format_duration(last.until_ns - over)} later, when the load ended"
    )
    for each in Links(accounts.scenario).reaching(last.kind, accounts.scenario.injections):
        if each.until == FOREVER and each.start < last.until_ns and each.changes_something:
            message += f"; {each.place} never ends, and may be the cause"
            break
    if accounts.format.number >= 3 and accounts.part(Backlog).grew_before_any_fault():
        message += "; but the backlog grew before any fault, so the load alone may be too much"
    since = last._replace(from_ns=max(over, last.from_ns))
    late = _by_reason(accounts, last.kind, _during(accounts, since))
    return Finding("metastable", message, _lines(late), time_ns=over)


def _lingered_since_in_format_2(accounts: Accounts, run: Served) -> int | None:
    """When the last injection ended, if format 2 calls the last outage metastable."""
    last, slot_ns = run.outages[-1], run.figures["slots"]["ns"]
    injections = accounts.scenario.injections
    ending = [each for each in injections if each.start < accounts.now and each.until < FOREVER]
    if run.figures["recovery_ns"] is not None or has_a_lasting_cause(injections, last, slot_ns):
        return None
    if not any(each.start - slot_ns < last.from_ns < each.until for each in ending):
        return None
    over = max(each.until for each in ending)
    return over if last.until_ns >= over + LINGERING_SLOTS * slot_ns else None
