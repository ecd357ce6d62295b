"""The stop for a wait or a piece of work, and what made that work slow."""

from bisect import bisect_right
from collections.abc import Hashable
from typing import Any

from ..accounts.backlog import Backlog
from ..accounts.fold import Accounts
from ..accounts.state import Activity, Replica
from ..result import Json, Topic
from ..stops import Stop, injected, roughly
from ..units import BILLION, FOREVER, format_duration, parse_duration, times
from .fleet import FleetHistory

# What the top level's processor goes by, as a service's goes by the service's name.
TOP_CORES = "the cores"


def stop_of(accounts: Accounts, activity: Activity, lasted_ns: int | None) -> Stop:
    """`lasted_ns` is None while it goes on."""
    event, _, seq, kind, _ = activity
    if event["ev"] == "compute" and (stop := _core_stop(accounts, activity, lasted_ns)):
        return stop
    if event["ev"] in ("started", "waiting"):
        name = event.get("res", "")
        if resource := accounts.find(name):
            return resource.waiting_stop(seq)
        step = event.get("step", "a step")
        return Stop(("wait", kind, step), f'"{kind}" waited in {step} ({event.get("on")})', seq)
    return work_stop(accounts, activity, lasted_ns)


def _core_stop(accounts: Accounts, activity: Activity, lasted_ns: int | None) -> Stop | None:
    """For computing that was short of a core."""
    backlog = accounts.part(Backlog)
    replica = backlog.owner_of_cores(activity[4])
    processor = backlog.processors.get(replica)
    if processor is None or not processor.counts:
        return None
    if lasted_ns is None:
        is_throttled = processor.quota is not None and processor.quota.is_spent
        is_short = is_throttled or processor.computing > processor.cores
    else:
        is_short = lasted_ns > 2 * activity[0]["ns"] + 2
    if not is_short:
        return None
    name = replica.service if replica else TOP_CORES
    where = (name, replica.index) if replica else None
    words = "they were short of a core"
    if processor.quota is not None:
        words = "they were throttled, as the CPU quota had run out"
    if replica:
        words += f' in "{name}"'
    return Stop(
        words, words, activity[2], None, where, name, is_wait=True, topic=Topic("cores", name)
    )


def work_stop(accounts: Accounts, activity: Activity, lasted_ns: int | None = None) -> Stop:
    event, since, seq, kind, replica = activity
    step = event.get("step")
    ns = event.get("ns") or event.get("until", since) - since or lasted_ns or accounts.now - since
    words = f'"{kind}" was ' + (f"in {step} ({event['ev']})" if step else "at work")
    if step and accounts.is_injected(event):
        words = f'"{kind}" was held up before its first step'
    if accounts.exact and event["ev"] == "sleep" and "until" not in event and not event.get("ns"):
        ns, words = FOREVER, f"{words}, which never ends"
    via = _slowdown(accounts, kind, step, replica.index if replica else None, since, seq)
    cold = _cold_stop(accounts, replica, since) if replica and event["ev"] == "compute" else None
    if cold and cold.factor > (via.factor if via else 1):
        via = cold
    where = (replica.service, replica.index) if replica else None
    key = "endless" if ns == FOREVER else "work", kind, step
    return Stop(key, words, seq, via, where, ns=ns, topic=Topic("work", kind))


def _slowdown(
    accounts: Accounts, kind: str, step: str | None, replica: int | None, since: int, seq: int
) -> Stop | None:
    """The strongest injection or phase that struck work which began then."""
    causes = [
        injected(each, seq)
        for each in accounts.scenario.injected("slow", kind)
        if each.start <= since < each.until and each.covers(replica)
    ]
    for each in accounts.scenario.injected("delay", kind):
        if each.place == step:
            causes = [injected(each, seq)]
    if phase := _phase_stop(_phases(accounts.scenario.steps.get(step or "", {})), since, seq):
        causes.append(phase)
    slowing = [each for each in causes if each.factor > 1]
    return max(slowing, key=lambda each: each.factor) if slowing else None


class Lengths:
    """Adds up every piece of work, apart from those of a replica that is still warming up."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts, scenario = accounts, accounts.scenario
        changes = {at for each in scenario.injections for at in (each.start, each.until)}
        for step in scenario.steps.values() if accounts.exact else ():
            changes.update([start for start, _ in _phases(step)])
        # No slowdown begins or ends between two of these.
        self._bounds = sorted(changes | {0})
        # By kind, step, replica and period: how many, and their total length.
        self._sums: dict[tuple[str, str | None, int | None, int], list[int]] = {}

    def note(self, activity: Activity, ns: int) -> None:
        event, since, _, kind, replica = activity
        if replica and replica.ready_at is not None and event["ev"] == "compute":
            warmup = self._accounts.scenario.services[replica.service].warmup
            if warmup and since < replica.ready_at + warmup.for_ns:
                return
        period = bisect_right(self._bounds, since) - 1
        key = kind, event.get("step"), replica.index if replica else None, period
        if sums := self._sums.get(key):
            sums[0] += 1
            sums[1] += ns
        else:
            self._sums[key] = [1, ns]

    def words(self, work: Stop) -> str:
        """The mean of the pieces that had the same step and the same slowdown, if it is known."""
        by_cause: dict[Hashable, tuple[int, int]] = {}
        for (kind, step, replica, period), sums in self._sums.items():
            if work.key == ("work", kind, step):
                cause = _slowdown(self._accounts, kind, step, replica, self._bounds[period], 0)
                key = cause.key if cause else None
                count, total_ns = by_cause.get(key, (0, 0))
                by_cause[key] = count + sums[0], total_ns + sums[1]
        key = work.via.key if work.via else None
        if isinstance(key, tuple) and key[0] == "fallback":
            key = None
        count, total_ns = by_cause.get(key, (0, 0))
        if not count:
            return ""
        return f", which needs {roughly(total_ns / count)}" + (" on average" if count > 1 else "")


def _cold_stop(accounts: Accounts, replica: Replica, since: int) -> Stop | None:
    settings = accounts.scenario.services[replica.service]
    if not (warmup := settings.warmup) or replica.ready_at is None or since < replica.ready_at:
        return None
    words = (
        f"new replicas began {times(warmup.slow / BILLION)} slower, "
        f"and took {format_duration(warmup.for_ns)} to warm up"
    )
    factor = warmup.factor(since - replica.ready_at) / BILLION
    via = accounts.part(FleetHistory).why_new.get(replica)
    return Stop(
        ("cold", replica.service), words, replica.seq, via, factor=factor, topic=Topic("work")
    )


def _phases(step: Json) -> list[tuple[int, Any]]:
    written = step.get("sleep") or step.get("compute")
    phases = written.get("phases", ()) if isinstance(written, dict) else ()
    return [(parse_duration(start), value) for start, value in phases]


def _phase_stop(phases: list[tuple[int, Any]], since: int, seq: int) -> Stop | None:
    begun = [each for each in phases if each[0] <= since]
    if not begun:
        return None
    start, ns = begun[-1][0], _typical_ns(begun[-1][1])
    factor = ns / max(1, _typical_ns(phases[0][1]))
    how = "endless" if begun[-1][1] == "forever" else f"{times(factor)} slower"
    words = f"its `phases` made that {how}, from {format_duration(start)}"
    until = phases[len(begun)][0] if len(begun) < len(phases) else FOREVER
    return Stop(("phase", start), words, seq, factor=factor, topic=Topic("work"), over_at=until)


def _typical_ns(written: Any) -> float:
    """The mean of the durations that a value is written with."""
    if isinstance(written, str):
        return parse_duration(written)
    parts = list(written.values()) if isinstance(written, dict) else written
    return sum(map(_typical_ns, parts)) / len(parts) if isinstance(parts, list) and parts else 0
