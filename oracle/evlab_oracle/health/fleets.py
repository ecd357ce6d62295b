"""The warnings about a service's replicas and processors."""

from collections.abc import Iterator
from math import sqrt
from statistics import median_high

from ..accounts.fold import Accounts
from ..accounts.services import Fleet, fleets
from ..result import Finding, Topic
from ..stops import percent
from ..units import BILLION, counted, format_duration
from ..why.fleet import FleetHistory
from ..why.profile import Profile
from ..why.work import TOP_CORES
from .pace import slow_replicas

_STANDARD_ERRORS = 5
_TIMES_THE_OTHERS = 2
_MOST_NAMED = 3
# A processor is full if it has at least twice as many tasks as cores, for so long on end.
_FULL_FOR_NS, _FEWEST_SAMPLES = 5 * 10**9, 4


def warn_of_fleets(accounts: Accounts) -> Iterator[Finding]:
    history = accounts.part(FleetHistory)
    for name, fleet in accounts.part(fleets).items():
        for finding, count, by in (
            ("unready", fleet.unready, "a readiness probe"),
            ("ejection", fleet.ejections.total(), "the balancer"),
        ):
            if first := history.first_out.get((finding, name)):
                replica, time, seq = first
                message = (
                    f'{by} took a replica of "{name}" out {counted(count, "time")}, first '
                    f"replica {replica} at {format_duration(time)}"
                )
                yield _of_replicas(finding, name, message, [accounts.line(seq)], time)
        yield from _odd_replica(accounts, name, fleet)
    yield from _full_processors(accounts)


def _of_replicas(
    name: str, service: str, message: str, lines: list[int], time_ns: int | None = None
) -> Finding:
    return Finding(name, message, lines, time_ns=time_ns, topics=[Topic("replicas", service)])


def _odd_replica(accounts: Accounts, name: str, fleet: Fleet) -> Iterator[Finding]:
    """Where replicas come and go, their counts differ for that reason alone."""
    count, sent = fleet.settings.replicas, fleet.offered
    is_fixed = not fleet.settings.autoscale and not (fleet.settings.startup and fleet.crashes)
    if count < 2 or not is_fixed or accounts.part(FleetHistory).deploys.get(name):
        return
    failed = sent - fleet.ok
    failed.subtract(task.replica.index for task in fleet.sent if task.replica)
    lines = [accounts.line(accounts.seq - 1)]
    for index, own, usual_ns in slow_replicas(fleet)[:_MOST_NAMED]:
        message = (
            f'replica {index} of "{name}" typically took {format_duration(own)} over a task, '
            f"and a typical other {format_duration(usual_ns)}"
        )
        yield _of_replicas("odd_replica", name, message, lines)
    for index, bad in failed.most_common(_MOST_NAMED):
        usual_rate = median_high(failed[i] / max(1, sent[i]) for i in range(count) if i != index)
        if bad > 0 and _stands_out(bad, usual_rate * sent[index]):
            message = (
                f'replica {index} of "{name}" failed {percent(bad / sent[index])} of its '
                f"{counted(sent[index], 'task')}, and a typical other {percent(usual_rate)}"
            )
            yield _of_replicas("odd_replica", name, message, lines)
    # One that stayed in the balancer gets the tasks of those that did not.
    for index, most in () if fleet.unready or fleet.ejections else sent.most_common(1):
        if _stands_out(most, usual := (sent.total() - most) / (count - 1)):
            message = (
                f'replica {index} of "{name}" was sent {most:,} tasks, '
                f"and the others {usual:,.0f} each"
            )
            yield _of_replicas("odd_replica", name, message, lines)


def _stands_out(count: int, usual: float) -> bool:
    return count > _TIMES_THE_OTHERS * usual and count - usual > _STANDARD_ERRORS * sqrt(usual + 1)


def _full_processors(accounts: Accounts) -> Iterator[Finding]:
    cores = {name: each.cores for name, each in accounts.scenario.services.items()}
    cores[TOP_CORES] = accounts.scenario.cores
    began: dict[tuple[str, int | None], tuple[int, int, int]] = {}
    longest: dict[str, tuple[int, int, int, int | None]] = {}
    for at, frame in enumerate(accounts.part(Profile).frames):
        began = {
            (name, contention.replica): began.get(
                (name, contention.replica), (frame.until, frame.seq, at)
            )
            for name, contentions in frame.contentions.items()
            if name in cores
            for contention in contentions
            if contention.waiting + cores[name].size // BILLION >= 2 * cores[name].whole_cores
        }
        for (name, replica), (since, seq, first) in began.items():
            is_longest = frame.until - since > longest.get(name, (_FULL_FOR_NS,))[0]
            if is_longest and at - first >= _FEWEST_SAMPLES:
                longest[name] = frame.until - since, since, seq, replica
    for name, (ns, since, seq, replica) in longest.items():
        where = "the top level" if replica is None else f'replica {replica} of "{name}"'
        message = (
            f"{where} had at least twice as many tasks computing as cores, in every sample "
            f"from {format_duration(since)} to {format_duration(since + ns)}"
        )
        lines, topics = [accounts.line(seq)], [Topic("cores", name)]
        yield Finding("full_processor", message, lines, time_ns=since, subject=name, topics=topics)
