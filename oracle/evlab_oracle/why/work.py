"""The stop for a wait or a piece of work, and what made that work slow."""

from typing import Any

from ..accounts.backlog import Backlog
from ..accounts.fold import Accounts
from ..accounts.state import Replica, Stay
from ..result import Topic
from ..stops import Stop, injected
from ..units import BILLION, format_duration, parse_duration, times
from .fleet import Outs

# What the top level's processor goes by, as a service's goes by the service's name.
TOP_CORES = "the cores"


def stop_of(accounts: Accounts, stay: Stay, lasted_ns: int | None) -> Stop:
    """`lasted_ns` is None while it goes on."""
    event, _, seq, kind, _ = stay
    if event["ev"] == "compute" and (stop := _core_stop(accounts, stay, lasted_ns)):
        return stop
    if event["ev"] in ("started", "waiting"):
        name = event.get("res", "")
        if resource := accounts.find(name):
            return resource.waiting_stop(seq)
        step = event.get("step", "a step")
        return Stop(("wait", kind, step), f'"{kind}" waited in {step} ({event.get("on")})', seq)
    return work_stop(accounts, stay, lasted_ns)


def _core_stop(accounts: Accounts, stay: Stay, lasted_ns: int | None) -> Stop | None:
    """For computing that was short of a core."""
    backlog = accounts.part(Backlog)
    replica = backlog.owner_of_cores(stay[4])
    processor = backlog.processors.get(replica)
    if processor is None or not processor.counts:
        return None
    if lasted_ns is None:
        is_throttled = processor.quota is not None and processor.quota.is_spent
        is_short = is_throttled or processor.computing > processor.cores
    else:
        is_short = lasted_ns > 2 * stay[0]["ns"] + 2
    if not is_short:
        return None
    name = replica.service if replica else TOP_CORES
    where = (name, replica.index) if replica else None
    words = "they were short of a core"
    if processor.quota is not None:
        words = "they were throttled, as the CPU quota had run out"
    if replica:
        words += f' in "{name}"'
    return Stop(words, words, stay[2], None, where, name, is_wait=True, topic=Topic("cores", name))


def work_stop(accounts: Accounts, stay: Stay, lasted_ns: int | None = None) -> Stop:
    event, since, seq, kind, replica = stay
    step = event.get("step")
    ns = event.get("ns") or event.get("until", since) - since or lasted_ns or accounts.now - since
    words = f'"{kind}" was ' + (f"in {step} ({event['ev']})" if step else "at work")
    causes = [
        injected(each, seq)
        for each in accounts.scenario.injected("slow", kind)
        if each.start <= since < each.until and each.covers(replica.index if replica else None)
    ]
    for each in accounts.scenario.injected("delay", kind):
        if each.place == step:
            words, causes = f'"{kind}" was held up before its first step', [injected(each, seq)]
    if phase := _phase_stop(accounts.step(event).get(event["ev"]), since, seq):
        causes.append(phase)
    if event["ev"] == "compute" and replica and (cold := _cold_stop(accounts, replica, since)):
        causes.append(cold)
    via = max((each for each in causes if each.factor > 1), key=lambda s: s.factor, default=None)
    where = (replica.service, replica.index) if replica else None
    return Stop(("work", kind, step), words, seq, via, where, ns=ns, topic=Topic("work", kind))


def _cold_stop(accounts: Accounts, replica: Replica, since: int) -> Stop | None:
    settings = accounts.scenario.services[replica.service]
    if not (warmup := settings.warmup) or replica.ready_at is None or since < replica.ready_at:
        return None
    words = (
        f"new replicas began {times(warmup.slow / BILLION)} slower, "
        f"and took {format_duration(warmup.for_ns)} to warm up"
    )
    factor = warmup.factor(since - replica.ready_at) / BILLION
    via = accounts.part(Outs).why_new.get(replica)
    return Stop(
        ("cold", replica.service), words, replica.seq, via, factor=factor, topic=Topic("work")
    )


def _phase_stop(written: Any, since: int, seq: int) -> Stop | None:
    if not isinstance(written, dict) or "phases" not in written:
        return None
    phases = [(parse_duration(start), _typical_ns(value)) for start, value in written["phases"]]
    start, ns = [each for each in phases if each[0] <= since][-1]
    factor = ns / max(1, phases[0][1])
    words = f"its `phases` made that {times(factor)} slower, from {format_duration(start)}"
    return Stop(("phase", start), words, seq, factor=factor, topic=Topic("work"))


def _typical_ns(written: Any) -> float:
    """The mean of the durations that a value is written with."""
    if isinstance(written, str):
        return parse_duration(written)
    parts = list(written.values()) if isinstance(written, dict) else written
    return sum(map(_typical_ns, parts)) / len(parts) if isinstance(parts, list) and parts else 0
