"""Decides deadlock, stranding, stalls and starvation for an exact run."""

from collections.abc import Container
from functools import cached_property

from ..conformance.joins import Join
from ..conformance.sources import LoadedRun
from ..conformance.state import Task
from ..result import Finding, LineOf
from .awaited import Awaited, AwaitedPool
from .graph import Node, WaitsOf, find_cycle, leading_to_cycles, never_moving, search_from
from .reach import Reach
from .stall import Bottleneck, Cycle, Waiter, stall_finding
from .unaided import UnaidedGraph
from .waits import WaitGraph, among

# Looking for starvation may cost this much at first, and then one edge for so many events.
_FREE_EDGES = 20_000
_EVENTS_AN_EDGE = 32


class StallDetector:
    def __init__(self, run: LoadedRun, line: LineOf) -> None:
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
        starved = never_moving([task], graph.waits_of)
        waits_of = among(starved, starved, graph.waits_of)
        if cycle := find_cycle([task], waits_of):
            self._starvation = self._finding("starvation", starved, cycle, waits_of, log.now)

    def findings(self, status: str | None) -> list[Finding]:
        """At the last event. In a stuck run there is no doubt: nothing moves."""
        found = [self._starvation]
        if live := self._run.live.values():
            graph = WaitGraph(self._run, self._reach)
            proven: Container[Node] = _Everything()
            if status != "stuck":
                proven = never_moving(live, graph.waits_of)
            found.append(self._fault(proven, among(proven, proven, graph.waits_of)))
            if status == "horizon":
                found.append(self._stalled(proven))
        return [finding for finding in found if finding]

    def _fault(self, proven: Container[Node], waits_of: WaitsOf) -> Finding | None:
        tasks = self._live_in(proven)
        if not tasks:
            return None
        cycle = find_cycle(tasks, waits_of)
        finding = self._finding("deadlock" if cycle else "stranded", proven, cycle, waits_of)
        pools = {task.pool: None for task in tasks if task.queue is not None}
        for pool in pools:
            if isinstance(pool, AwaitedPool) and pool.stalls_at_ceiling():
                finding.message += f'; "{pool.name}" is stalled at its thread ceiling'
        return finding

    def _stalled(self, proven: Container[Node]) -> Finding | None:
        """A cycle that only a timeout or a rescuer could break, which may never happen."""
        graph = UnaidedGraph(self._run, self._reach)
        unaided = never_moving(self._run.live.values(), graph.waits_of)
        in_doubt = {node for node in unaided if node not in proven}
        waits_of = among(in_doubt, proven, graph.waits_of)
        stalled = leading_to_cycles(in_doubt, waits_of)
        cycle = find_cycle(self._live_in(stalled), waits_of)
        return self._finding("stalled", stalled, cycle, waits_of) if cycle else None

    def _live_in(self, nodes: Container[Node]) -> list[Task]:
        return [task for task in self._run.live.values() if task in nodes]

    def _finding(
        self,
        name: str,
        nodes: Container[Node],
        cycle: list[Node],
        waits_of: WaitsOf,
        broken_at: int | None = None,
    ) -> Finding:
        waiters = map(_waiter, self._live_in(nodes))
        witness = Cycle(cycle, waits_of, _describe)
        return stall_finding(name, waiters, witness, self._line, broken_at)


class _Everything(Container[Node]):
    def __contains__(self, node: object) -> bool:
        return True


def _describe(node: Node) -> Waiter | Bottleneck | None:
    if isinstance(node, Task):
        return _waiter(node)
    return node.bottleneck() if isinstance(node, Awaited) else None


def _waiter(task: Task) -> Waiter:
    lost = _lost_child(task)
    since = max(task.since, lost.since) if lost else task.since
    is_queued = task.pool is not None and (task.queue is not None or not task.at_work)
    return Waiter(task.id, task.kind.name, _doing(task, lost), since, task.since_seq, is_queued)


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
    if task.replica is not None and thread.pool is None:
        holding = f'on replica {task.replica.index} of "{task.replica.service.settings.name}", '
    if thread.top is not task or step is None:
        return f"{holding}lie beneath another task on their thread"
    on = f"join on a {lost.outcome} task" if lost else step.wait_words or task.wait
    return f"{holding}wait in {step.place} ({on})"
