"""The steps that make, join and cancel children."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from ..model.keys import Keys
from ..model.values import count, duration, number
from ..rules import policy
from ..units import BILLION, FOREVER, LARGEST_VALUE
from .family import Family, Watch
from .joins import Join, JoinOptions
from .pool import BLOCKED, CALLER, TURNED_AWAY, Pool, dispatch, read_on
from .state import (
    INTERRUPTED,
    REJECTED,
    THREAD_GOES_ON,
    TURN_ENDS,
    AnyService,
    Error,
    Flow,
    Kind,
    Task,
)
from .steps import Step

_PLAIN_JOIN = JoinOptions()
CANCELS = ("cancel", "")
INTERRUPTS = ("interrupt", "")


def _stealing_pool_around(task: Task) -> Pool | None:
    for pool in (task.thread.pool, task.pool):
        if pool is not None and pool.helps and isinstance(pool, Pool):
            return pool
    return None


class ParentStep(Step):
    """What the steps that fork or join share."""

    kind: Kind
    pool: Pool | None = None
    service: AnyService | None = None
    # With None, its children enter no group.
    group: str | None = ""

    def read_fork(self, keys: Keys, key: str) -> None:
        self.kind = self.forks = keys.lookup(key, self.run.kinds)
        self.pool, self.service = read_on(self.run, keys)
        if self.pool is not None:
            self.effects = [("offer", self.pool.name)]
        self.read_on_interrupt(keys)

    def read_join(self, keys: Keys, any_child: bool) -> None:
        self.timeout = keys.value("timeout", duration, "forever")
        self.options = options = JoinOptions(
            any=any_child,
            fail_fast=keys.flag("fail_fast", False),
            on_timeout=keys.word("on_timeout", "leave", "cancel", "interrupt"),
            for_exit=keys.word("for", "outcome", "exit") == "exit",
            blocking=keys.flag("blocking", True),
        )
        if options.any or options.fail_fast or options.on_timeout != "leave":
            self.effects = [*self.effects, CANCELS]
        if options.any or options.fail_fast or options.on_timeout == "interrupt":
            self.effects = [*self.effects, INTERRUPTS]

    def fork(
        self,
        task: Task,
        children: list[Task],
        size: int,
        part: tuple[int, int] | None = None,
        on_submit: Callable[[Task], None] | None = None,
    ) -> Flow:
        """Follows the fork of `size` children, and appends them to `children`."""
        thread = task.thread
        pool, service = self.pool, self.service
        if pool is None and service is None:
            pool = _stealing_pool_around(task)
        elif task.replica is not None and task.replica.service is service:
            pool, service = pool and pool.at(task), None
        cost = pool.fork_cost_ns if pool is not None and thread.pool is pool else 0
        if task.family is None:
            task.family = Family()
        family = task.family
        for _ in range(size):
            if cost:
                yield from self.run.cores_of(task).compute(task, self, cost)
            child = self._submit(task, family, pool, service)
            child.part = part
            children.append(child)
            if on_submit is not None:
                on_submit(child)
            status = None
            if task.overdue and task.cancels_its_forks():
                self.run.time_out(child)
            elif (status := dispatch(self.run, child, thread)) == TURNED_AWAY:
                return REJECTED
            family.add(child, self.group)
            if pool is not None and status == CALLER:
                pool.start_on_caller(child, thread)
                yield THREAD_GOES_ON
            elif status == BLOCKED and (error := (yield from self._wait_for_room(task, child))):
                family.remove(child)
                return error
        return None

    def _submit(
        self, task: Task, family: Family[Task], pool: Pool | None, balancer: AnyService | None
    ) -> Task:
        due = {"ev": "submitted", "kind": self.kind.name, "parent": task.id, "step": self.place}
        ordinal = task.ordinal + family.forks
        if balancer is None:
            child = self.run.submit(due, self.kind, pool, ordinal, (pool or task).replica)
        else:
            child = balancer.send(due, self.kind, pool, ordinal)
        family.forks += 1
        child.parent = task
        child.attempt = task.attempt
        child.key, child.priority = task.key, task.priority
        if self.run.has_subjects:
            child.subject = task.subject_now()
        if task.scope is not None:
            child.scope = task.scope
            child.scope.members[child] = None
        if task.request is not None:
            child.request = task.request
            child.request.live[child.id] = child
        return child

    def numbering(self) -> Callable[[Task], None] | None:
        """What gives each child of one entry to this step a subject of its own."""
        if not self.run.has_subjects:
            return None
        numbers = itertools.count()

        def give_subject(child: Task) -> None:
            child.subject = child.subject_now().within(self.place, next(numbers))

        return give_subject

    def _wait_for_room(self, task: Task, child: Task) -> Flow:
        task.target = child
        if self.run.check_interrupt(task, self):
            self.abandon(task)
            return INTERRUPTED
        self.run.begin_wait(task, self, "room", child.pool.name if child.pool else None)
        yield TURN_ENDS
        task.target = None
        if task.woken_by == "signal":
            return INTERRUPTED
        return REJECTED if task.woken_by == "refusal" else None

    def abandon(self, task: Task) -> None:
        target = task.target
        if isinstance(target, Join):
            target.end_wait()
        elif isinstance(target, Task) and isinstance(target.pool, Pool):
            target.pool.reject(policy.ON_FULL, target)


class Fork(ParentStep):
    def read(self, keys: Keys) -> None:
        self.read_fork(keys, "fork")
        self.size = self.times = keys.value("count", count, 1)
        self.group = keys.name("as", "")

    def follow(self, task: Task) -> Flow:
        size = self.run.take(self.size, task)
        return self.fork(task, [], size, on_submit=None if size == 1 else self.numbering())


class _Selection:
    """Which unjoined children a join or a cancel takes."""

    def __init__(self, keys: Keys, key: str) -> None:
        self._group = None if keys.get(key) is None else keys.name(key)
        self._index = None if keys.get("index") is None else keys.plain("index", count)

    def to_join(self, task: Task) -> Watch[Task] | list[Task]:
        if task.family is not None and self._index is None:
            return task.family.watch(self._group)
        return self._numbered(task)

    def to_cancel(self, task: Task) -> list[Task]:
        """Those that an earlier cancel met have an outcome."""
        if task.family is not None and self._index is None:
            return task.family.new_to("cancel", self._group)
        return self._numbered(task)

    def _numbered(self, task: Task) -> list[Task]:
        if task.family is None or self._index is None:
            return []
        return task.family.numbered(self._group, self._index)


class JoinStep(ParentStep):
    def read(self, keys: Keys) -> None:
        self.read_join(keys, any_child=keys.word("join", "all", "any") == "any")
        self.selection = _Selection(keys, "of")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        timeout = self.run.take(self.timeout, task)
        return Join(task, self, self.selection.to_join(task), self.options).follow(timeout)


class Call(ParentStep):
    def read(self, keys: Keys) -> None:
        self.read_fork(keys, "call")
        self.read_join(keys, any_child=False)
        self.group = keys.name("as", "")

    def follow(self, task: Task) -> Flow:
        children: list[Task] = []
        if error := (yield from self.fork(task, children, 1)):
            return error
        timeout = self.run.take(self.timeout, task)
        return (yield from Join(task, self, children, self.options).follow(timeout))


class Cancel(Step):
    simple = True

    def read(self, keys: Keys) -> None:
        self.selection = _Selection(keys, "cancel")
        self.interrupt = keys.flag("interrupt", True)
        self.effects = [CANCELS, INTERRUPTS] if self.interrupt else [CANCELS]

    def act(self, task: Task) -> Error | None:
        for child in self.selection.to_cancel(task):
            self.run.cancel(child, self.interrupt)
        return None


class Batches(ParentStep):
    def read(self, keys: Keys) -> None:
        self.read_fork(keys, "batches")
        self.values = (
            keys.value("total", count),
            keys.value("size", count),
            keys.value("min", count, 1),
            keys.value("max", count, "unlimited"),
            keys.value("grow_below", duration, "0s"),
            keys.value("shrink_above", duration, "forever"),
        )
        self.times = self.values[0]

    def follow(self, task: Task) -> Flow:
        log = self.log
        remaining, size, least, most, grow_below, shrink_above = (
            self.run.take(value, task) for value in self.values
        )
        least = min(max(least, 1), LARGEST_VALUE)
        most = min(max(most, least), LARGEST_VALUE)
        size = min(max(size, least), most)
        where = {"task": task.id, "step": self.place}
        numbering = self.numbering()
        while remaining:
            began, batch = log.now, min(size, remaining)
            log.expect(policy.BATCHES, {"ev": "batch", **where, "size": batch})
            children: list[Task] = []
            error = yield from self.fork(task, children, batch, on_submit=numbering)
            error = error or (yield from Join(task, self, children, _PLAIN_JOIN).follow(FOREVER))
            if error:
                return error
            remaining -= batch
            took = log.now - began
            if took < grow_below:
                size = min(size * 2, most)
            elif took > shrink_above:
                size = max(size // 2, least)
            log.expect(policy.BATCHES, {"ev": "batch_ended", **where, "ns": took, "size": size})
        return None


class Split(ParentStep):
    def read(self, keys: Keys) -> None:
        self.items = keys.value("split", count)
        self.threshold = keys.value("threshold", count)
        self.item = keys.value("item", duration)
        self.merge = keys.value("merge", duration, "0s")
        self.ratio = keys.plain("ratio", number, 0.5)
        self.read_on_interrupt(keys)
        # Parts count under their kind's name, but their only step is this one.
        name = keys.name("as", "part")
        self.kind = Kind(name, self.run.scenario)
        self.kind.steps = [self]

    def follow(self, task: Task) -> Flow:
        run = self.run
        if task.part is not None:
            items, threshold = task.part
        else:
            items = min(run.take(self.items, task), LARGEST_VALUE)
            threshold = max(run.take(self.threshold, task), 1)
        return self._divide(task, items, threshold)

    def _compute(self, task: Task, length: int) -> Flow:
        run = self.run
        return run.cores_of(task).compute(task, self, run.at_cost(task, run.slowed(task, length)))

    def _divide(self, task: Task, items: int, threshold: int) -> Flow:
        run = self.run
        parts: list[Task] = []
        while items > threshold:
            forked = min(max(items * self.ratio // BILLION, 1), items - 1)
            if error := (yield from self.fork(task, parts, 1, (forked, threshold))):
                return error
            items -= forked
        if items:
            leaf = items * run.take(self.item, task)
            yield from self._compute(task, leaf)
        while parts:
            if error := (yield from Join(task, self, [parts.pop()], _PLAIN_JOIN).follow(FOREVER)):
                return error
            if merge := run.take(self.merge, task):
                yield from self._compute(task, merge)
        return None
