"""The wait graph of an observed program. Its steps are unknown, so a deadlock is only suspected."""

from collections.abc import Iterator
from itertools import pairwise

from ..health.findings import LineOf
from ..health.graph import Node, Waits, find_cycle, never_moving
from ..health.stall import Bottleneck, Cycle, Waiter, stall_finding
from ..result import Finding
from ..scenario import ExecutorSettings
from ..units import FOREVER
from .permits import Semaphore
from .program import Program
from .state import Gate, Pool, Task


class _Graph:
    def __init__(self, program: Program, live: list[Task], stuck: bool) -> None:
        self._program = program
        self._live = live
        self._stuck = stuck
        self._above = {
            lower: upper for stack in program.stacks.values() for lower, upper in pairwise(stack)
        }

    def waits_of(self, node: Node) -> Waits | None:
        if isinstance(node, Task):
            return self._of_task(node)
        if isinstance(node, Pool) and (self._stuck or _is_exhausted(node)):
            return Waits(next(iter(tasks)) for tasks in node.busy.values())
        if isinstance(node, Semaphore) and node.free <= 0:
            # A request that has ended may be about to log its release.
            if self._stuck or all(request.live for request in node.holders):
                return Waits(self._releasers(node)) if self._stuck or node.holders else None
        elif isinstance(node, Gate) and self._stuck:
            kinds = self._program.declared.openers.get(node.name, ())
            return Waits(task for task in self._live if task.kind in kinds)
        return None

    def _releasers(self, semaphore: Semaphore) -> Iterator[Task]:
        for request, grants in semaphore.holders.items():
            takers = [task for task in grants if task in request.live]
            # In a stuck run only the witness is sought, and the task that took it is the best one.
            yield from takers if self._stuck and takers else request.live

    def _of_task(self, task: Task) -> Waits | None:
        wait = task.wait
        if task in self._above:
            return Waits([self._above[task]])
        if wait is None and task.queued:
            return Waits([task.pool])
        if wait is None:
            return Waits(task.live_children) if self._stuck else None
        if wait.timed or (task.outcome is not None and not self._stuck):
            return None
        if wait.resource is not None:
            return Waits([wait.resource])
        if wait.child is None:
            return Waits(task.live_children) if task.live_children else None
        if wait.child.outcome in ("discarded", "drained"):
            return Waits()
        return Waits([wait.child]) if wait.child.outcome is None else None


def _is_exhausted(pool: Pool) -> bool:
    settings = pool.settings
    if isinstance(settings, ExecutorSettings):
        never_grows = settings.queue == FOREVER and not settings.threads_first
        return len(pool.busy) >= (max(settings.core, 1) if never_grows else settings.max_threads)
    # A stealing worker that joins may run the queued task itself.
    return False


def suspect_stall(program: Program, line: LineOf, stuck: bool) -> list[Finding]:
    live = [task for task in program.tasks.values() if task in task.request.live]
    graph = _Graph(program, live, stuck)
    unmarked: set[Node] = set(live) if stuck else never_moving(live, graph.waits_of)
    tasks = [task for task in live if task in unmarked]
    if not tasks:
        return []
    cycle = find_cycle(tasks, graph.waits_of)
    name = "deadlock" if cycle else "stranded"
    witness = Cycle(cycle, graph.waits_of, _describe)
    finding = stall_finding(name, map(_waiter, tasks), witness, line)
    finding.message = f"suspected {finding.message}"
    return [finding]


def _describe(node: Node) -> Waiter | Bottleneck | None:
    if isinstance(node, Pool):
        return Bottleneck("pool", node.name, len(node.busy))
    if isinstance(node, Semaphore):
        return Bottleneck("semaphore", node.name, len(node.holders))
    if isinstance(node, Gate):
        return Bottleneck("gate", node.name)
    return _waiter(node) if isinstance(node, Task) else None


def _waiter(task: Task) -> Waiter:
    wait = task.wait
    holding = f'hold a worker of "{task.pool.name}", ' if task.pool and task.at_work else ""
    if wait is not None:
        on = wait.on if wait.resource is None else f'{wait.on} "{wait.resource.name}"'
        place = f" in {wait.step}" if wait.step else ""
        return Waiter(task.id, task.kind, f"{holding}wait{place} ({on})", wait.since, wait.seq)
    if task.queued and task.pool:
        doing = f'queued on "{task.pool.name}"'
    else:
        doing = f"{holding}have not finished"
    return Waiter(task.id, task.kind, doing, task.submitted_at, task.seq)
