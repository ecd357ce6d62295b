"""The wait graph of an exact run. In doubt a node moves, so no deadlock is ever invented."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from ..conformance.agenda import DEADLINE
from ..conformance.forks import CANCELS, INTERRUPTS
from ..conformance.joins import HelpingPool, Join
from ..conformance.probes import Probe
from ..conformance.sources import LoadedRun, Source, Submitter
from ..conformance.state import AnyPool, AnyService, Effect, Replica, Scope, Task, Thread
from ..conformance.timers import Timer
from ..model.request_keys import without_key
from .awaited import AnyoneWho, Awaited, AwaitedPool
from .graph import Node, Waits, WaitsOf
from .reach import Action, Reach, TaskToCome, plain


@dataclass(frozen=True)
class Vacancy:
    """Stands for a thread on which a task that is yet to be offered to a pool could start."""

    pool: AnyPool


@dataclass(frozen=True)
class Submission:
    """Stands for whoever may yet submit such a task."""

    task_to_come: TaskToCome


@dataclass(frozen=True)
class Crash:
    """Stands for a crash that may yet come, and end all that is on the replica."""

    replica: Replica


@dataclass(frozen=True)
class Outsiders:
    """Stands for whoever may yet do this to a service, through its balancer."""

    action: Action
    service: AnyService


# Stands for the timer of any probe or start-up, which always moves.
_PROBING = "probing"


def among(stuck: Container[Node], proven: Container[Node], waits_of: WaitsOf) -> WaitsOf:
    """The waits that keep stuck nodes stuck, in which to look for a witness."""

    def waits_among(node: Node) -> Waits:
        on = (waits_of(node) or Waits()).on
        # A task that nobody will submit is not waiting for a worker.
        if isinstance(node, TaskToCome) and Submission(node) in proven:
            on = [Submission(node)]
        return Waits(each for each in on if each in stuck)

    return waits_among


class WaitGraph:
    def __init__(self, run: LoadedRun, reach: Reach, count_timeouts: bool = True) -> None:
        self.run = run
        self.reach = reach
        self._count_timeouts = count_timeouts
        # If the log stops in mid-turn, the tasks of that turn run, whatever they seem to wait for.
        thread = run.actor if count_timeouts else None
        self._in_mid_turn = set(thread.stack() if isinstance(thread, Thread) else ())
        # What is left of a timer's turn may free anyone.
        self._in_timers_turn = isinstance(thread, Timer)
        # How many tasks have been looked at other than by following an edge.
        self.scanned = 0

    def waits_of(self, node: Node) -> Waits | None:
        if self._in_timers_turn:
            return None
        if isinstance(node, Task):
            waits = self._of_task(node)
            return waits if node.replica is None else _unless_it_crashes(waits, node.replica)
        if isinstance(node, Awaited):
            return node.waits(self)
        if isinstance(node, Source):
            return self._of_source(node)
        return self._of_prospect(node)

    def _of_prospect(self, node: Node) -> Waits | None:
        """The nodes that stand for something that may yet happen."""
        if isinstance(node, AnyoneWho):
            return Waits(self.candidates(node))
        if isinstance(node, Timer):
            helps = node.pending and (self._count_timeouts or not node.is_timeout)
            return None if helps else Waits()
        if isinstance(node, Scope):
            # It stands for the expiry of any deadline that would doom its members.
            timer = node.timer if node.propagates else None
            return Waits(rescuers=filter(None, (timer, node.outer)))
        if isinstance(node, TaskToCome):
            pool = node.replica.own(node.pool) if node.replica and node.pool else node.pool
            return Waits([Submission(node), *([Vacancy(pool)] if pool else [])], needs_all=True)
        if isinstance(node, Submission):
            return Waits(self._submitters(node.task_to_come))
        if isinstance(node, Vacancy) and isinstance(node.pool, AwaitedPool):
            return _of_vacancy(node.pool)
        if isinstance(node, Crash):
            return None if node.replica.service.may_crash(node.replica) else Waits()
        if isinstance(node, Outsiders):
            return Waits(self._outsiders(node.action, node.service))
        return None

    def _submitters(self, task_to_come: TaskToCome) -> Iterator[Node]:
        replica, anywhere = task_to_come.replica, task_to_come.on(None)
        if replica is None or task_to_come.service is not None:
            yield from self.reach.tasks_to_come[anywhere]
            if anywhere in self.reach.probes:
                yield _PROBING
        yield from self._able_to(anywhere, replica)
        if replica is not None and task_to_come.service is not None:
            yield Outsiders(anywhere, replica.service)

    def _of_task(self, task: Task) -> Waits | None:
        """A task moves when it starts or its wait ends. To be cancelled or dropped is no move."""
        if task.ended or task in self._in_mid_turn:
            return None
        if task.pool is not None and (task.queue is not None or task in task.pool.blocked):
            return Waits([task.pool])
        if not task.at_work:
            return None
        if task.thread.top is not task:
            return Waits([self._above[task]])
        return self._of_wait(task)

    def _of_wait(self, task: Task) -> Waits | None:
        thread, step, target = task.thread, task.step, task.target
        if thread.entry is not None and (self._count_timeouts or thread.entry[1] != DEADLINE):
            return None
        if task.wait is None or (thread.marked and task.wait != "exit"):
            return None
        rescuers = self._interrupters(task)
        if task.wait in ("sleep", "backoff"):
            return Waits((), rescuers)
        if task.wait in ("join", "exit") and isinstance(target, Join):
            return self._of_join(task, target, rescuers)
        if task.wait == "room" and isinstance(target, Task):
            return Waits([target], chain(rescuers, _admitters(target), _doomers(target)))
        if isinstance(target, Awaited):
            waits = target.waits(self)
            return waits and Waits(waits.on, chain(rescuers, waits.rescuers))
        if step is not None and (node := step.awaited_by(task)) is not None:
            return Waits([node], rescuers)
        if step is None or step.awaits is None:
            return None
        awaited = step.awaits.at(task)
        candidates = (AnyoneWho(verb, awaited.name) for verb, _ in step.woken_by)
        return Waits([awaited], chain(rescuers, candidates))

    def _of_join(self, task: Task, join: Join, rescuers: Iterable[Node]) -> Waits:
        pool = task.thread.pool
        if isinstance(pool, HelpingPool) and task in pool.blocked_joins and self.reach.splits:
            rescuers = chain(rescuers, [pool])
        self.scanned += len(join.children)
        awaited = [child for child in join.children if join.waits_for(child) and not child.ended]
        # Only a wait for exits sees a child that is discarded or drained.
        removers = _droppers if task.wait == "exit" else _queue_cancellers
        others = (node for child in awaited for node in (*removers(child), *_doomers(child)))
        return Waits(awaited, chain(rescuers, others))

    def outcomes(self, tasks: list[Task]) -> Waits:
        """A wait for any of these to answer."""
        return Waits(
            tasks, (n for task in tasks for n in (*_queue_cancellers(task), *_doomers(task)))
        )

    def droppers(self, task: Task) -> list[Node]:
        """Who could discard or drain it."""
        return _droppers(task)

    def _interrupters(self, task: Task) -> Iterator[Node]:
        """Who could stop the wait of the innermost task of a thread."""
        if task.wait == "exit" or (task.step is not None and not task.step.stops):
            return
        yield from filter(None, (scope.timer for scope in task.own_scopes()))
        if not task.cleanups:
            yield from filter(None, [task.inherited_scope()])
        if task.thread.pool is not None:
            yield AnyoneWho("shutdown_now", task.thread.pool.name)
        # An interrupt meant for any task on a thread reaches the innermost.
        for each in task.thread.stack():
            if each.pool is None or each.pool.interrupts:
                yield from self.canceller(each, INTERRUPTS)

    def canceller(self, task: Task, how: Effect) -> Iterator[Node]:
        if how == CANCELS:
            yield from _doomers(task)
        if isinstance(task.submitter, Probe):
            yield task.submitter.timer
        parent = task.parent
        if parent is None or parent.family is None or not self.reach.can(parent, how):
            return
        # The log may stop between a `cancelled` and what follows from it.
        if parent in self._in_mid_turn or (task.outcome is None and parent.family.holds(task)):
            yield parent

    def _of_source(self, source: Source) -> Waits | None:
        if source.offered >= source.count or source.until <= self.run.log.now:
            return None if self._is_submitting(source) else Waits()
        self.scanned += len(source.submitters)
        if self._is_submitting(source) or any(each.entry for each in source.submitters):
            return None
        held_up_by: list[Node] = []
        for submitter in source.submitters:
            if submitter.thread is not None:
                held_up_by += submitter.thread.stack()
            if submitter.task is not None:
                task = submitter.task
                held_up_by += [task, *_admitters(task), *_droppers(task)]
        return Waits(rescuers=held_up_by)

    def _is_submitting(self, source: Source) -> bool:
        """Whether it has the turn, or on the real clock an arrival that is overdue."""
        actor = self.run.actor
        if isinstance(actor, Submitter) and actor.source is source:
            return True
        if isinstance(actor, Thread) and actor.source in source.submitters:
            return True
        return not self.run.virtual and source.may_arrive_from(0)

    def candidates(self, anyone: AnyoneWho) -> Iterator[Node]:
        action, replica = plain(anyone), self._replica_with(anyone.resource)
        if anyone.verb == "offer":
            yield from (s for s in self.run.sources if s.pool and s.pool.name == action[1])
            yield from self._away_from_pool.get(anyone.resource, ())
        key = anyone.resource.partition("#")[2]
        yield from self._able_to(action, replica, int(key) if key else None)
        if anyone.verb == "offer" and replica is not None:
            yield Outsiders(action, replica.service)
            pools = (pool for _, pool in replica.service.own_tasks.values())
            yield from (_PROBING for pool in pools if pool and pool.name == action[1])

    def _replica_with(self, resource: str) -> Replica | None:
        name, _, index = without_key(resource).partition("@")
        service = self.run.resources[name].service
        return service.replica(int(index)) if service and index else None

    def _able_to(
        self, action: Action, replica: Replica | None, key: int | None = None
    ) -> Iterator[Node]:
        """Anywhere, or only on that replica. A task that is yet to come may have any key."""
        bit = self.reach.bit(action)
        if not self.reach.anywhere & bit:
            return
        if key is not None:
            tasks = self._by_key.get(key, [])
            self.scanned += len(tasks)
            for task in tasks:
                if replica in (None, task.replica) and self.reach.of_task(task) & bit:
                    yield task
        elif replica is None:
            yield from self._tasks_with(bit)
        else:
            self.scanned += len(replica.live)
            yield from (task for task in replica.live if self.reach.of_task(task) & bit)
        if replica is None:
            yield from self.reach.tasks_to_come_that(action)
        else:
            yield from (
                n.on(replica)
                for n in self.reach.tasks_to_come_that(action)
                if n.may_run_on(replica)
            )

    def _outsiders(self, action: Action, service: AnyService) -> Iterator[Node]:
        for task in self._tasks_with(self.reach.bit(action)):
            if task.replica is None or task.replica.service is not service:
                yield task
        yield from (
            each for each in self.reach.tasks_to_come_that(action) if each.service is not service
        )

    def _tasks_with(self, bit: int) -> Iterator[Task]:
        for effects, tasks in self._by_effects.items():
            if effects & bit:
                yield from tasks

    def scan(self) -> Iterable[Task]:
        self.scanned += len(self.run.live)
        return self.run.live.values()

    @cached_property
    def _by_effects(self) -> dict[int, list[Task]]:
        index: dict[int, list[Task]] = {}
        for task in self.scan():
            index.setdefault(self.reach.of_task(task), []).append(task)
        return index

    @cached_property
    def _by_key(self) -> dict[int, list[Task]]:
        index: dict[int, list[Task]] = {}
        for task in self.scan():
            index.setdefault(task.key, []).append(task)
        return index

    @cached_property
    def _away_from_pool(self) -> dict[str, list[Task]]:
        """Tasks at work off their pool's workers, which may fork in it or return to it."""
        index: dict[str, list[Task]] = {}
        for task in self.scan():
            if task.pool is not None and task.at_work and task.thread.pool is not task.pool:
                index.setdefault(task.pool.name, []).append(task)
        return index

    @cached_property
    def _above(self) -> dict[Task, Task]:
        """For each task that lies beneath another on its thread, that one."""
        return {task.beneath: task for task in self.scan() if task.beneath}


def _unless_it_crashes(waits: Waits | None, replica: Replica) -> Waits | None:
    return waits and Waits(waits.on, chain(waits.rescuers, [Crash(replica)]))


def _of_vacancy(pool: AwaitedPool) -> Waits | None:
    if pool.replica is not None:
        return _unless_it_crashes(pool.vacancy(), pool.replica)
    if pool.service is None:
        return pool.vacancy()
    replicas = pool.service.replicas.values()
    if len(replicas) < pool.service.roster.numbers or pool.service.may_change_members():
        return None
    return Waits(Vacancy(replica.own(pool)) for replica in replicas)


def _admitters(task: Task) -> list[Node]:
    pool = task.pool
    return pool.admitters() if isinstance(pool, AwaitedPool) and task in pool.blocked else []


def _doomers(task: Task) -> list[Node]:
    """The deadlines that could cancel it."""
    return [scope] if task.outcome is None and (scope := task.inherited_scope()) else []


def _queue_cancellers(task: Task) -> Iterator[Node]:
    if task.pool is not None and task.queue is not None and not task.at_work:
        yield AnyoneWho("cancel_queued", task.pool.name)
        if isinstance(task.pool, AwaitedPool):
            yield from task.pool.rejecters()


def _droppers(task: Task) -> list[Node]:
    queued = task.queue is not None and not task.at_work
    return task.pool.droppers() if queued and isinstance(task.pool, AwaitedPool) else []
