"""Decides deadlock, stranding and starvation for an exact run."""

from collections.abc import Iterable
from functools import cached_property

from ..exact.permits import Acquire, Await, Gate, Semaphore
from ..exact.pool import Pool
from ..exact.run import Run
from ..exact.state import Task
from ..exact.stealing import StealingPool
from ..result import Finding
from ..units import format_duration
from .findings import LineOf
from .graph import Node, find_cycle, never_moving, search_from
from .reach import Reach
from .stall import Bottleneck, Waiter, stall_finding
from .waits import WaitGraph

# Looking for starvation may cost this much at first, and then one edge for so many events.
_FREE_EDGES = 20_000
_EVENTS_AN_EDGE = 32


class StallDetector:
    def __init__(self, run: Run, line: LineOf) -> None:
        self._run = run
        self._line = line
        self._starvation: Finding | None = None
        self._edges_spent = 0

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self._run)

    def on_deadline(self, task: Task) -> None:
        """Asks whether this timeout breaks what would else be a deadlock."""
        log = self._run.log
        if self._starvation or self._edges_spent > _FREE_EDGES + log.seq // _EVENTS_AN_EDGE:
            return
        if log.now == task.since:
            return
        graph = WaitGraph(self._run, self._reach, count_timeouts=False)
        search = search_from(task, graph.waits_of)
        self._edges_spent += search.edges + graph.scanned
        if search.finds_mover or not search.returns_to_start:
            return
        if cycle := find_cycle([task], graph.waits_of):
            starved = never_moving([task], graph.waits_of)
            remark = f", until a timeout at {format_duration(log.now)}"
            self._starvation = self._finding("starvation", starved, cycle, remark)
            self._starvation.tasks = []

    def findings(self, stuck: bool) -> list[Finding]:
        """At the last event. In a stuck run there is no doubt: nothing moves."""
        found = [self._starvation] if self._starvation else []
        live = self._run.live.values()
        if not live:
            return found
        graph = WaitGraph(self._run, self._reach)
        unmarked: set[Node] = set(live) if stuck else never_moving(live, graph.waits_of)
        if tasks := [task for task in live if task in unmarked]:
            cycle = find_cycle(tasks, graph.waits_of)
            pools = {task.pool: None for task in tasks if task.queue is not None}
            stalled = (f'; "{p.name}" is{_CEILING}' for p in pools if p and _at_ceiling(p))
            name = "deadlock" if cycle else "stranded"
            found.append(self._finding(name, unmarked, cycle, "".join(stalled)))
        return found

    def _finding(self, name: str, nodes: set[Node], cycle: list[Node], remark: str) -> Finding:
        waiters = (_waiter(task) for task in self._run.live.values() if task in nodes)
        return stall_finding(name, waiters, list(_stops(cycle)), self._line, remark)


_CEILING = " stalled at its thread ceiling"


def _at_ceiling(pool: Pool) -> bool:
    return isinstance(pool, StealingPool) and len(pool.workers) >= pool.max_threads


def _stops(cycle: list[Node]) -> Iterable[Waiter | Bottleneck]:
    for node in cycle:
        if isinstance(node, Task):
            yield _waiter(node)
        elif isinstance(node, Pool):
            yield Bottleneck("pool", node.name, node.usage.active)
        elif isinstance(node, Semaphore):
            yield Bottleneck("semaphore", node.name, len(node.holders) + len(node.raw_holders))
        elif isinstance(node, Gate):
            yield Bottleneck("gate", node.name)


def _waiter(task: Task) -> Waiter:
    return Waiter(task.id, task.kind.name, _doing(task), task.since, task.since_seq)


def _doing(task: Task) -> str:
    if task.pool is not None and task.queue is not None:
        return f'queued on "{task.pool.name}"'
    if task.pool is not None and not task.at_work:
        return f'queued for room on "{task.pool.name}"'
    thread, step = task.thread, task.step
    holding = f'hold a worker of "{thread.pool.name}", ' if thread.pool else ""
    if thread.stack[-1] is not task or step is None:
        return f"{holding}lie beneath another task on their thread"
    on = task.wait
    if isinstance(step, Acquire):
        on = f'permit of "{step.semaphore.name}"'
    elif isinstance(step, Await):
        on = f'gate "{step.gate.name}"'
    return f"{holding}wait in {step.place} ({on})"
