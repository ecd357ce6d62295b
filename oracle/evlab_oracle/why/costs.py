"""Where a task's time has gone, step by step, and which step is to blame for it."""

from collections.abc import Hashable, Iterable

from ..accounts.fold import Accounts
from ..accounts.state import Cost, Task
from ..stops import Stop
from .work import stop_of

_MOST_KEPT, _MOST_BEFORE_ADDING_UP = 16, 64
# Work counts for what was added to it, and for this share of what it takes anyway.
_WEIGHT_OF_USUAL_WORK = 0.25
_FACTOR_OF_A_FALLBACK = 4


def charge(task: Task, costs: list[Cost]) -> None:
    if task.costs is None:
        task.costs = costs
    else:
        task.costs += costs
        if len(task.costs) > _MOST_BEFORE_ADDING_UP:
            task.costs = _by_step(task.costs)[:_MOST_KEPT]


def is_queueing(cost: Cost) -> bool:
    return not isinstance(cost[1], Stop) and cost[1][0]["ev"] == "started"


def seq_of(cost: Cost) -> int:
    what = cost[1]
    return what.seq if isinstance(what, Stop) else what[2]


def _by_step(costs: Iterable[Cost]) -> list[Cost]:
    """The costliest first. A step's longest activity stands for it."""
    sums: dict[Hashable, Cost] = {}
    for ns, what, lasted_ns, after in costs:
        key = (
            what.key
            if isinstance(what, Stop)
            else (what[0].get("step"), what[0].get("res"), what[3])
        )
        if (known := sums.get(key)) is None:
            sums[key] = ns, what, lasted_ns, after
        elif lasted_ns is None or lasted_ns > (known[2] or 0):
            sums[key] = ns + known[0], what, lasted_ns, after
        else:
            sums[key] = ns + known[0], known[1], known[2], known[3]
    return sorted(sums.values(), key=lambda each: -each[0])


def most_to_blame(accounts: Accounts, costs: list[Cost], limit_ns: int) -> tuple[Stop, int]:
    """With its time. Work that alone takes over `limit_ns` counts whole, slowed or not."""
    best: tuple[float, Stop, int] | None = None
    for ns, what, lasted_ns, after in _by_step(costs) if len(costs) > 1 else costs:
        if best and ns <= best[0]:
            break
        stop = what if isinstance(what, Stop) else stop_of(accounts, what, lasted_ns)
        weight = float(ns)
        if stop.ns:
            stop.via = stop.via or after
            factor = stop.via.factor if stop.via else 1
            if ns <= limit_ns * factor:
                weight *= 1 - (1 - _WEIGHT_OF_USUAL_WORK) / factor
        if best is None or weight > best[0]:
            best = weight, stop, ns
    assert best is not None
    return best[1], best[2]


def fallback_stop(task: Task) -> Stop | None:
    """Why the task is in a `catch` now, unless that error comes at all times."""
    if not task.faults or not task.doing:
        return None
    if not (place := task.doing[0].get("step", "").rpartition(".catch[")[0]):
        return None
    fault = next(reversed(task.faults.values()))
    if isinstance(fault.end.key, tuple) and fault.end.key[0] == "fail":
        return None
    words = f'"{task.tally.kind}" fell back on the `catch` of {place}'
    return Stop(("fallback", place), words, fault.seq, fault, factor=_FACTOR_OF_A_FALLBACK)
