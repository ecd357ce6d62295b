"""Turns what the accounts noted into findings. Those about waits come from `stall`."""

from ..accounts.fold import Accounts
from ..accounts.retries import Retries, Retry
from ..accounts.state import OLD_QUEUE_NS, Cases
from ..result import FAULTS, Finding, Group, LineOf
from ..units import FOREVER, SECOND, counted, format_duration
from ..why.findings import add_causes
from .fleets import warn_of_fleets
from .outages import warn_of_outages, warn_of_overload

# A retry amplifies its load once it makes this many attempts for every two requests.
_AMPLIFYING_ATTEMPTS = 3
# With a backoff, fewer further attempts than this, or than one a second, are no storm.
_A_HANDFUL = 10

_ORDER = (
    *FAULTS,
    *("outage", "metastable", "overload", "stalled", "starvation", "thread_ceiling", "queue_age"),
    *("wasted_work", "amplification", "unobserved_failure", "orphan", "outcome_unknown"),
    *("unready", "ejection", "odd_replica", "full_processor"),
)
_MESSAGES = {
    "permit_leak": ("permit", "{} stayed taken after the end of the request"),
    "over_release": ("release", "{} added a permit that nobody held"),
    "over_capacity": ("grant", "{} let in more work than the resource can bear"),
    "thread_ceiling": ("wait", "{} found a stealing pool at its thread ceiling"),
    "unobserved_failure": ("task", "{} failed with no join to see it"),
    "orphan": ("task", "{} kept working after the parent had exited"),
    "outcome_unknown": ("task", "the log cannot see how {} ended"),
}


def groups_of(cases: dict[tuple[str, str], Cases], line: LineOf) -> list[Group]:
    return [
        Group(each.count, kind, doing, sorted(set(map(line, each.seqs))))
        for (kind, doing), each in cases.items()
        if each.count
    ]


def make_finding(name: str, message: str, groups: list[Group]) -> Finding:
    lines = sorted({line for group in groups[: Cases.MOST_CITED] for line in group.lines})
    return Finding(name, message, lines, groups)


def collect(accounts: Accounts, stalls: list[Finding]) -> list[Finding]:
    """Faults first. `stalls` are the findings of the wait analysis."""
    groups = {name: groups_of(cases, accounts.line) for name, cases in accounts.cases.items()}
    findings = list(stalls)
    for name, (noun, message) in _MESSAGES.items():
        if groups.get(name):
            total = counted(sum(group.count for group in groups[name]), noun)
            findings.append(make_finding(name, message.format(total), groups[name]))
    findings += _wasted_work(accounts, groups.get("wasted_work", []))
    findings += _amplification(accounts, groups.get("amplification", []))
    findings += _queue_age(accounts)
    findings += warn_of_outages(accounts)
    findings += warn_of_overload(accounts)
    findings += warn_of_fleets(accounts)
    add_causes(accounts, findings)
    return sorted(findings, key=lambda finding: _ORDER.index(finding.name))


def _wasted_work(accounts: Accounts, groups: list[Group]) -> list[Finding]:
    if not groups:
        return []
    total = sum(tally.wasted_ns for tally in accounts.tallies.values())
    tasks = counted(sum(group.count for group in groups), "task")
    message = (
        f"{tasks} ran on when nobody was waiting for them: {format_duration(total)}, summed over "
        "those tasks and with their own waiting included"
    )
    return [make_finding("wasted_work", message, groups)]


def _amplifies(accounts: Accounts, retry: Retry) -> bool:
    further = retry.attempts - retry.requests
    is_a_handful = further < _A_HANDFUL or further * SECOND < accounts.now
    if retry.backoff_ns and is_a_handful:
        return False
    return 2 * retry.attempts >= _AMPLIFYING_ATTEMPTS * retry.requests > 0


def _amplification(accounts: Accounts, groups: list[Group]) -> list[Finding]:
    findings = []
    for name, retry in sorted(accounts.part(Retries).figures.items()):
        if _amplifies(accounts, retry):
            times = retry.attempts / retry.requests
            message = (
                f'retry "{name}" made {retry.attempts:,} attempts for '
                f"{counted(retry.requests, 'request')} ({times:,.{2 * (times < 100)}f} x)"
            )
            own = [group for group in groups if group.doing == name]
            for group in own:
                group.doing = "tried again"
            findings.append(make_finding("amplification", message, own))
            findings[-1].subject = name
    return findings


def _queue_age(accounts: Accounts) -> list[Finding]:
    findings = []
    for name in accounts.scenario.resources:
        usage = accounts.totals.get(name) or accounts.resources[name]
        old_in = {name: usage.first_old} if usage.first_old[0] < FOREVER else usage.old_in
        if usage.warns_of_age and old_in:
            findings.append(_grew_old(accounts, old_in, usage.oldest_queued_ns))
            findings[-1].subject, findings[-1].topics = name, [usage.topic]
        elif usage.warns_of_age and accounts.status == "stuck" and accounts.occupancy(name)[1]:
            findings.append(_stay_queued(accounts, name))
    return findings


def _more_copies(first: str, count: int) -> str:
    return counted(count, "more line") if "#" in first else counted(count, "more replica")


def _grew_old(accounts: Accounts, old_in: dict[str, tuple[int, int]], longest_ns: int) -> Finding:
    name, (seq, since) = min(old_in.items(), key=lambda item: item[1])
    crossed = since + OLD_QUEUE_NS
    others = f", as later in {_more_copies(name, len(old_in) - 1)}" if len(old_in) > 1 else ""
    message = (
        f'at {format_duration(crossed)} a task had been queued on "{name}" for '
        f"{format_duration(OLD_QUEUE_NS)}{others}; the longest wait was "
        f"{format_duration(longest_ns)}"
    )
    return Finding("queue_age", message, [accounts.line(seq)], time_ns=crossed)


def _stay_queued(accounts: Accounts, name: str) -> Finding:
    copies = (copy for each in accounts.copies(name) for copy in each.key_copies or [each])
    first, *others = sorted((c for c in copies if c.queued), key=lambda c: c.first_left)
    message = f'{counted(first.queued, "task")} will stay queued on "{first.name}" for ever'
    if others:
        message += f", as will others in {_more_copies(first.name, len(others))}"
    return Finding("queue_age", message, [accounts.line(first.first_left[0])], topics=[first.topic])
