"""The wait graph of an observed program. Its steps are unknown, so a deadlock is only suspected."""

from ..accounts.fold import Accounts
from ..accounts.observed import ObservedTask
from ..accounts.state import Resource, Task
from ..result import Finding
from .graph import Node, Waits, find_cycle, never_moving
from .stall import Bottleneck, Cycle, Waiter, stall_finding
from .suspect import Suspect


class ObservedGraph:
    def __init__(self, accounts: Accounts, stuck: bool) -> None:
        self.scenario = accounts.scenario
        self.live = [task for task in accounts.tasks.values() if not task.ended]
        self.stuck = stuck

    def waits_of(self, node: Node) -> Waits | None:
        if isinstance(node, ObservedTask):
            return self._of_task(node)
        return node.waits(self) if isinstance(node, Suspect) else None

    def _of_task(self, task: ObservedTask) -> Waits | None:
        if task.above:
            return Waits([task.above])
        if task.wait is None and task.queued:
            return Waits([task.pool])
        if task.wait is None:
            return Waits(task.live_children) if self.stuck else None
        on, line, _, _ = task.wait
        if on == "backoff" or "until" in task.waiting or (task.outcome and not self.stuck):
            return None
        if line is not None:
            return Waits([line])
        if task.awaited is None:
            return Waits(task.live_children) if task.live_children else None
        if task.awaited.outcome in ("discarded", "drained"):
            return Waits()
        return Waits([task.awaited]) if task.awaited.outcome is None else None


def suspect_stall(accounts: Accounts) -> list[Finding]:
    graph = ObservedGraph(accounts, stuck=accounts.status == "stuck")
    live = graph.live
    unmarked: set[Node] = set(live) if graph.stuck else never_moving(live, graph.waits_of)
    tasks = [task for task in live if task in unmarked]
    if not tasks:
        return []
    return [suspicion(accounts, graph, tasks)]


def suspicion(accounts: Accounts, graph: ObservedGraph, tasks: list[Task]) -> Finding:
    cycle = find_cycle(tasks, graph.waits_of)
    name = "deadlock" if cycle else "stranded"
    witness = Cycle(cycle, graph.waits_of, _describe)
    finding = stall_finding(name, map(_waiter, tasks), witness, accounts.line)
    finding.message = f"suspected {finding.message}"
    return finding


def _describe(node: Node) -> Waiter | Bottleneck | None:
    if isinstance(node, Suspect):
        return node.bottleneck()
    return _waiter(node) if isinstance(node, Task) else None


def _waiter(task: Task) -> Waiter:
    kind = task.tally.kind
    holding = f'hold a worker of "{task.pool.name}", ' if task.pool and task.at_work else ""
    if task.wait is not None and isinstance(task, ObservedTask):
        on, line, since, seq = task.wait
        place = f" in {step}" if on != "backoff" and (step := task.waiting.get("step")) else ""
        on += f' "{line.name}"' if isinstance(line, Resource) else ""
        return Waiter(task.id, kind, f"{holding}wait{place} ({on})", since, seq)
    if isinstance(task, ObservedTask) and task.parked_seq is not None:
        doing = f"{holding}are parked with no deadline"
        return Waiter(task.id, kind, doing, task.started_at, task.parked_seq)
    if task.queued and task.pool:
        doing = f'queued on "{task.pool.name}"'
        return Waiter(task.id, kind, doing, task.submitted_at, task.seq, is_queued=True)
    return Waiter(task.id, kind, f"{holding}have not finished", task.submitted_at, task.seq)
