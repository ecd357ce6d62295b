"""Turns the collected evidence into findings. Those about waits come from `stall`."""

from collections.abc import Callable

from ..ledger import OLD_QUEUE_NS, Ledger
from ..result import FAULTS, WARNINGS, Finding, Group
from ..scenario import GateSettings
from ..units import counted, format_duration
from .evidence import MOST_CITED, Cases, Evidence

# Gives the line of the event with a `seq`.
LineOf = Callable[[int], int]

# A retry amplifies its load once it makes this many attempts for every two requests.
_AMPLIFYING_ATTEMPTS = 3

_MESSAGES = {
    "permit_leak": ("permit", "{} stayed taken after the end of the request"),
    "over_release": ("release", "{} added a permit that nobody held"),
    "over_capacity": ("grant", "{} let in more work than the resource can bear"),
    "thread_ceiling": ("wait", "{} found a stealing pool at its thread ceiling"),
    "unobserved_failure": ("task", "{} failed with no join to see it"),
    "orphan": ("task", "{} kept working after the parent had exited"),
}


def groups_of(cases: dict[tuple[str, str], Cases], line: LineOf) -> list[Group]:
    return [
        Group(each.count, kind, doing, sorted(set(map(line, each.seqs))))
        for (kind, doing), each in cases.items()
        if each.count
    ]


def make_finding(name: str, message: str, groups: list[Group]) -> Finding:
    lines = sorted({line for group in groups[:MOST_CITED] for line in group.lines})
    return Finding(name, message, lines, groups)


def collect(
    evidence: Evidence, ledger: Ledger, line: LineOf, stalls: list[Finding], stuck: bool
) -> list[Finding]:
    """Faults first. `stalls` are the findings of the wait analysis."""
    groups = {name: groups_of(cases, line) for name, cases in evidence.cases.items()}
    findings = list(stalls)
    for name, (noun, message) in _MESSAGES.items():
        if groups.get(name):
            total = counted(sum(group.count for group in groups[name]), noun)
            findings.append(make_finding(name, message.format(total), groups[name]))
    findings += _wasted_work(ledger, groups.get("wasted_work", []))
    findings += _amplification(ledger, groups.get("amplification", []))
    findings += _queue_age(ledger, line, stuck)
    return sorted(findings, key=lambda finding: (FAULTS + WARNINGS).index(finding.name))


def _wasted_work(ledger: Ledger, groups: list[Group]) -> list[Finding]:
    if not groups:
        return []
    total = sum(tally.wasted_ns for kind in ledger.kinds.values() for tally in kind.values())
    tasks = counted(sum(group.count for group in groups), "task")
    message = f"{tasks} did {format_duration(total)} of work that nobody was waiting for"
    return [make_finding("wasted_work", message, groups)]


def _amplification(ledger: Ledger, groups: list[Group]) -> list[Finding]:
    findings = []
    for name, retry in sorted(ledger.retries.items()):
        if 2 * retry.attempts >= _AMPLIFYING_ATTEMPTS * retry.requests > 0:
            message = (
                f'retry "{name}" made {retry.attempts:,} attempts for '
                f"{counted(retry.requests, 'request')} ({retry.attempts / retry.requests:.2f} x)"
            )
            own = [group for group in groups if group.doing == name]
            for group in own:
                group.doing = "tried again"
            findings.append(make_finding("amplification", message, own))
    return findings


def _queue_age(ledger: Ledger, line: LineOf, stuck: bool) -> list[Finding]:
    findings = []
    for name, usage in ledger.resources.items():
        if isinstance(usage.settings, GateSettings):
            continue
        if usage.first_old is not None:
            since, seq = usage.first_old
            crossed = since + OLD_QUEUE_NS
            message = (
                f'at {format_duration(crossed)} a task had been queued on "{name}" for '
                f"{format_duration(OLD_QUEUE_NS)}; the longest wait was "
                f"{format_duration(usage.oldest_queued_ns)}"
            )
            findings.append(Finding("queue_age", message, [line(seq)], time_ns=crossed))
        elif stuck and usage.queued and usage.first_left_queued is not None:
            message = f'{counted(usage.queued, "task")} will stay queued on "{name}" for ever'
            findings.append(Finding("queue_age", message, [line(usage.first_left_queued)]))
    return findings
