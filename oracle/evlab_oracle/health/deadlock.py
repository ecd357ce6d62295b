"""Decides deadlock, stranding and starvation for an exact run."""

from functools import cached_property

from ..exact.joins import Join
from ..exact.permits import Acquire, Await, Gate, Semaphore
from ..exact.pool import Pool
from ..exact.run import Run
from ..exact.state import Task
from ..exact.stealing import StealingPool
from ..result import Finding
from .findings import LineOf
from .graph import Node, find_cycle, never_moving, search_from
from .reach import Reach
from .stall import Bottleneck, Cycle, Waiter, stall_finding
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
            self._starvation = self._finding("starvation", starved, cycle, graph, log.now)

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
            finding = self._finding("deadlock" if cycle else "stranded", unmarked, cycle, graph)
            for pool in filter(_at_ceiling, filter(None, pools)):
                finding.message += f'; "{pool.name}" is stalled at its thread ceiling'
            found.append(finding)
        return found

    def _finding(
        self,
        name: str,
        nodes: set[Node],
        cycle: list[Node],
        graph: WaitGraph,
        broken_at: int | None = None,
    ) -> Finding:
        waiters = (_waiter(task) for task in self._run.live.values() if task in nodes)
        witness = Cycle(cycle, graph.waits_of, _describe)
        return stall_finding(name, waiters, witness, self._line, broken_at)


def _at_ceiling(pool: Pool) -> bool:
    return isinstance(pool, StealingPool) and len(pool.workers) >= pool.max_threads


def _describe(node: Node) -> Waiter | Bottleneck | None:
    if isinstance(node, Task):
        return _waiter(node)
    if isinstance(node, Pool):
        return Bottleneck("pool", node.name, node.usage.active)
    if isinstance(node, Semaphore):
        return Bottleneck("semaphore", node.name, len(node.holders) + len(node.raw_holders))
    return Bottleneck("gate", node.name) if isinstance(node, Gate) else None


def _waiter(task: Task) -> Waiter:
    lost = _lost_child(task)
    since = max(task.since, lost.since) if lost else task.since
    return Waiter(task.id, task.kind.name, _doing(task, lost), since, task.since_seq)


def _lost_child(task: Task) -> Task | None:
    """A child whose outcome its join will never see."""
    if task.wait != "join" or not isinstance(task.target, Join):
        return None
    return next((c for c in task.target.children if c.outcome in ("discarded", "drained")), None)


def _doing(task: Task, lost: Task | None) -> str:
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
    elif lost is not None:
        on = f"join on a {lost.outcome} task"
    return f"{holding}wait in {step.place} ({on})"
