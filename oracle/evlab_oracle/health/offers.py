"""Bounds the offers that a pool can still get while none of its workers moves."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from ..conformance.forks import ParentStep
from ..conformance.sources import LoadedRun, Source
from ..conformance.state import AnyPool, AnyStep, Kind, Task
from ..model.values import Cycle, JavaInt, Phases, Value
from ..units import FOREVER


def most_offers(
    run: LoadedRun, pool: AnyPool, by_kind: dict[Kind, int], live: Iterable[Task]
) -> int:
    """Up to its first overflow. Until then the tasks that it is offered do not start."""
    if any(by_kind[kind] for s in run.services.values() for kind, _ in s.own_tasks.values()):
        return FOREVER
    offers = sum(_of_source(source, pool, by_kind) for source in run.sources)
    for task in live:
        held = task.at_work and task.thread.pool is pool
        queued = task.pool is pool and task.queue is not None
        if not held and not queued:
            # One of the pool's own is being offered now, or is suspended and will be again.
            offers += by_kind.get(task.kind, 0) + (task.pool is pool)
    return offers


def _of_source(source: Source, pool: AnyPool, by_kind: dict[Kind, int]) -> int:
    arrivals = source.most_arrivals_left()
    if source.pool is not pool:
        return arrivals * by_kind[source.kind]
    # A client whose task is queued submits no other.
    has_clients = any(each.client is not None for each in source.submitters[:1])
    return min(arrivals, len(source.submitters)) if has_clients else arrivals


def offers_by_kind(run: LoadedRun, pool: AnyPool) -> dict[Kind, int]:
    """The most that a task and its descendants make. Recursion has no bound."""
    forks = {kind: list(_forks(kind.steps, 1)) for kind in run.kinds.values()}
    order = TopologicalSorter(
        {kind: [s.kind for s, _ in own if s.pool is not pool] for kind, own in forks.items()}
    )
    with suppress(CycleError):
        order.prepare()
    offers = dict.fromkeys(forks, FOREVER)
    while ready := order.get_ready():
        for kind in ready:
            each = (n if s.pool is pool else n * offers[s.kind] for s, n in forks[kind])
            offers[kind] = min(sum(each), FOREVER)
        order.done(*ready)
    return offers


def _forks(steps: list[AnyStep], rounds: int) -> Iterator[tuple[ParentStep, int]]:
    """Each step that forks, with the most children that it makes."""
    for step in steps:
        times = min(rounds * _most_times(step), FOREVER)
        if isinstance(step, ParentStep) and step.forks is not None:
            yield step, times
        for body in step.bodies:
            yield from _forks(body, times)


def _most_times(step: AnyStep) -> int:
    if step.times is not None:
        return _greatest(step.times)
    return FOREVER if step.loops else 1


def _greatest(value: Value) -> int:
    if isinstance(value, Cycle | Phases):
        return max(map(_greatest, value.entries))
    return FOREVER if isinstance(value, JavaInt) else value.high
