"""The wait graph of an exact run. In doubt a node moves, so no deadlock is ever invented."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from ..exact.agenda import DEADLINE
from ..exact.executor import Executor
from ..exact.forks import CANCELS
from ..exact.joins import Join
from ..exact.permits import Acquire, Await, Gate, Semaphore
from ..exact.pool import Pool
from ..exact.pool_steps import Quiesce, Shutdown
from ..exact.run import Run
from ..exact.sources import Source, Submitter
from ..exact.state import Task, Thread
from ..exact.stealing import StealingPool
from .graph import Node, Waits
from .reach import Reach


class Doer(NamedTuple):
    """Stands for whoever may yet do this to a resource."""

    verb: str
    resource: str


class Room(NamedTuple):
    """Stands for room in an executor's queue."""

    pool: Executor


class WaitGraph:
    def __init__(self, run: Run, reach: Reach, count_timeouts: bool = True) -> None:
        self._run = run
        self._reach = reach
        self._count_timeouts = count_timeouts
        # If the log stops in mid-turn, the tasks of that turn run, whatever they seem to wait for.
        thread = run.actor if count_timeouts else None
        self._in_mid_turn = set(thread.stack if isinstance(thread, Thread) else ())
        # How many tasks have been looked at other than by following an edge.
        self.scanned = 0

    def waits_of(self, node: Node) -> Waits | None:
        if isinstance(node, Task):
            return self._of_task(node)
        if isinstance(node, Executor):
            return self._of_executor(node)
        if isinstance(node, StealingPool):
            return self._of_stealing_pool(node)
        if isinstance(node, Semaphore):
            return self._of_semaphore(node)
        if isinstance(node, Gate) and not node.open:
            return Waits(self._doers(Doer("open", node.name)))
        if isinstance(node, Room) and not node.pool.has_room():
            return Waits(
                [node.pool], node.pool.fresh if node.pool.settings.remove_cancelled else ()
            )
        if isinstance(node, Doer):
            return Waits(rescuers=self._doers(node))
        return self._of_source(node) if isinstance(node, Source) else None

    def _of_task(self, task: Task) -> Waits | None:
        if task.ended or task in self._in_mid_turn:
            return None
        rescuers: list[Node] = []
        parent = task.parent
        # The log may stop between a `cancelled` and its signal.
        cancellable = task.outcome is None or parent in self._in_mid_turn
        if parent is not None and parent.at_work and cancellable:
            blocks_parent = parent.wait == "room" and parent.target is task
            if blocks_parent or self._reach.of_task(parent) & self._reach.bit(CANCELS):
                rescuers.append(parent)
        if task.pool is not None and task.queue is not None:
            return Waits([task.pool], rescuers)
        if isinstance(task.pool, Executor) and task in task.pool.blocked:
            return Waits([Room(task.pool)], rescuers)
        if not task.at_work:
            return None
        thread = task.thread
        if thread.pool is not None:
            rescuers.append(Doer("shutdown", thread.pool.name))
        if len(thread.stack) > 1:
            beneath, above = self._neighbours[task]
            # An interrupt meant for any task on a thread reaches the innermost.
            rescuers += beneath
            if above:
                return Waits(above, rescuers)
        return self._of_wait(task, rescuers)

    def _of_wait(self, task: Task, rescuers: list[Node]) -> Waits | None:
        thread, step, target = task.thread, task.step, task.target
        if thread.entry is not None and (self._count_timeouts or thread.entry[1] != DEADLINE):
            return None
        if task.wait is None or (thread.marked and task.wait != "exit"):
            return None
        if task.wait in ("sleep", "backoff"):
            return Waits((), rescuers)
        if task.wait in ("join", "exit") and isinstance(target, Join):
            pool = thread.pool
            if isinstance(pool, StealingPool) and task in pool.blocked_joins and self._reach.splits:
                rescuers.append(pool)
            self.scanned += len(target.children)
            awaited = (c for c in target.children if target.waits_for(c) and not c.ended)
            return Waits(awaited, rescuers)
        if task.wait == "room" and target is not None:
            return Waits([target], rescuers)
        if isinstance(step, Acquire):
            return Waits([step.semaphore], rescuers)
        if isinstance(step, Await):
            return Waits([step.gate], rescuers)
        if isinstance(step, Quiesce):
            rescuers.append(Doer("offer", step.pool.name))
        if isinstance(step, Shutdown | Quiesce):
            return Waits([step.pool], rescuers)
        return None

    def _of_pool(self, pool: Pool, verbs: list[str]) -> Waits | None:
        # A worker that is neither idle nor holding a task is about to look for one.
        if pool.usage.active + len(pool.idle) < len(pool.workers):
            return None
        holders = (worker.stack[0] for worker in pool.workers if worker.stack)
        return Waits(holders, [Doer(verb, pool.name) for verb in verbs])

    def _of_executor(self, pool: Executor) -> Waits | None:
        settings, size = pool.settings, len(pool.workers)
        # Enough offers fill any bounded queue, and the thread that is added then also serves it.
        grows = size < settings.max_threads and (
            size < max(settings.core, 1) or settings.threads_first or settings.queue < 2**62
        )
        offers_help = grows or settings.on_full == "discard_oldest"
        return self._of_pool(pool, ["shutdown", "offer"] if offers_help else ["shutdown"])

    def _of_stealing_pool(self, pool: StealingPool) -> Waits | None:
        parallelism = pool.settings.parallelism
        has_worker = pool.idle or len(pool.workers) < parallelism or pool.parts_queued
        offers_help = has_worker and pool.active_workers() < parallelism
        verbs = ["shutdown", "quiesce"]
        return self._of_pool(
            pool, [*verbs, "offer"] if offers_help or pool.quiet_waiters else verbs
        )

    def _of_semaphore(self, semaphore: Semaphore) -> Waits | None:
        if semaphore.free > 0:
            return None
        release = Doer("release", semaphore.name)
        return Waits(chain(semaphore.holders, self._raw_holders(semaphore, release)), [release])

    def _raw_holders(self, semaphore: Semaphore, release: Doer) -> Iterator[Task]:
        for request in semaphore.raw_holders:
            self.scanned += len(request.live)
            for task in request.live.values():
                if self._reach.of_task(task) & self._reach.bit(release):
                    yield task

    def _of_source(self, source: Source) -> Waits | None:
        if source.usage.offered >= source.count or source.until <= self._run.log.now:
            return None if self._is_submitting(source) else Waits()
        self.scanned += len(source.submitters)
        if self._is_submitting(source) or any(each.entry for each in source.submitters):
            return None
        held_up_by: list[Node] = []
        for submitter in source.submitters:
            if submitter.thread is not None:
                held_up_by += submitter.thread.stack
            if submitter.task is not None:
                held_up_by.append(submitter.task)
        return Waits(rescuers=held_up_by)

    def _is_submitting(self, source: Source) -> bool:
        """Whether it has the turn, or on the real clock an arrival that is overdue."""
        actor = self._run.actor
        if isinstance(actor, Submitter) and actor.source is source:
            return True
        if isinstance(actor, Thread) and actor.source and actor.source.source is source:
            return True
        return not self._run.virtual and source.may_arrive_from(0)

    def _doers(self, doer: Doer) -> Iterator[Node]:
        bit = self._reach.bit(doer)
        for source in self._run.sources:
            offers = source.pool is not None and doer == ("offer", source.pool.name)
            if offers or self._reach.of_kind(source.kind) & bit:
                yield source
        if doer.verb == "offer":
            yield from self._away_from_pool.get(doer.resource, ())
        if self._reach.anywhere & bit:
            for effects, tasks in self._by_effects.items():
                if effects & bit:
                    yield from tasks

    def _scan(self) -> Iterable[Task]:
        self.scanned += len(self._run.live)
        return self._run.live.values()

    @cached_property
    def _by_effects(self) -> dict[int, list[Task]]:
        index: dict[int, list[Task]] = {}
        for task in self._scan():
            index.setdefault(self._reach.of_task(task), []).append(task)
        return index

    @cached_property
    def _away_from_pool(self) -> dict[str, list[Task]]:
        """Tasks at work off their pool's workers, which may fork in it or return to it."""
        index: dict[str, list[Task]] = {}
        for task in self._scan():
            if task.pool is not None and task.at_work and task.thread.pool is not task.pool:
                index.setdefault(task.pool.name, []).append(task)
        return index

    @cached_property
    def _neighbours(self) -> dict[Task, tuple[list[Task], list[Task]]]:
        """For nested tasks: the one beneath and the one above, where there is one."""
        stacks = (t.thread.stack for t in self._scan() if t.at_work and t.thread.stack[0] is t)
        return {
            task: (stack[max(index - 1, 0) : index], stack[index + 1 : index + 2])
            for stack in stacks
            for index, task in enumerate(stack)
        }
