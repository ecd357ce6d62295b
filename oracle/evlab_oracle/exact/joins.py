"""A join in progress: how it looks, helps, waits and returns."""

from __future__ import annotations

from collections.abc import Generator
from typing import NamedTuple

from ..rules import lifecycle, policy
from ..units import FOREVER
from .state import (
    CHILD,
    INTERRUPTED,
    REJECTED,
    THREAD_GOES_ON,
    TIMEOUT,
    TURN_ENDS,
    Flow,
    Task,
    Thread,
)
from .stealing import StealingPool
from .steps import Step


class JoinOptions(NamedTuple):
    any: bool = False
    fail_fast: bool = False
    on_timeout: str = "leave"
    for_exit: bool = False
    blocking: bool = True


# A discarded or drained task's future never completes.
_SEEN_BY_A_JOIN = ("completed", "failed", "rejected", "cancelled")
_ERRORS = {error.name: error for error in (CHILD, TIMEOUT, INTERRUPTED, REJECTED)}


class Join:
    __slots__ = (
        "_awaited",
        "_completed",
        "_exiting",
        "_queued",
        "_suspended",
        "_undecided",
        "_unended",
        "children",
        "options",
        "run",
        "step",
        "task",
    )

    def __init__(self, task: Task, step: Step, children: list[Task], options: JoinOptions) -> None:
        self.run = step.run
        self.task = task
        self.step = step
        self.children = children
        self.options = options
        self._undecided = self._unended = self._completed = 0
        self._exiting = self._suspended = False
        # No child before these is queued in the worker's pool, or awaited from it, any more.
        self._queued = self._awaited = 0

    def waits_for(self, child: Task) -> bool:
        return not child.ended if self._exiting else child.outcome not in _SEEN_BY_A_JOIN

    def settled(self) -> str | None:
        """The result, if the children's outcomes settle it."""
        if self.options.any and self._completed:
            return "ok"
        failures = len(self.children) - self._undecided - self._completed
        if not self._undecided or (failures and self.options.fail_fast and not self.options.any):
            return "child" if failures else "ok"
        return None

    def child_decided(self, outcome: str) -> None:
        if outcome in _SEEN_BY_A_JOIN:
            self._undecided -= 1
            self._completed += outcome == "completed"
            if self.task.wait == "join" and self.settled():
                self._wake()

    def child_ended(self) -> None:
        self._unended -= 1
        if self.task.wait == "exit" and not self._unended:
            self._wake()

    def _wake(self) -> None:
        self.end_wait()
        self.run.wake(self.task, "children")

    def end_wait(self) -> None:
        pool = self.task.thread.pool
        if isinstance(pool, StealingPool):
            pool.end_blocked_join(self.task)

    def follow(self, timeout: int) -> Flow:
        run, task = self.run, self.task
        self._begin()
        deadline = run.deadline(timeout)
        while (result := self._look(deadline)) is None:
            if result := (yield from self._help_or_wait("join", deadline)):
                break
        self._cancel_rest(result)
        if self.options.for_exit and result != "rejected":
            self._exiting, self._awaited = True, 0
            while self._unended and result != "rejected":
                result = (yield from self._help_or_wait("exit", FOREVER)) or result
        self._return(result)
        if self._suspended and task.pool is not None:
            task.pool.offer_again(task)
            yield TURN_ENDS
        return _ERRORS.get(result)

    def _begin(self) -> None:
        task, size = self.task, len(self.children)
        due = {"ev": "join", "task": task.id, "step": self.step.place, "children": size}
        self.run.log.expect(lifecycle.STEPS, due)
        task.target = self
        for child in self.children:
            child.join = self
            self._undecided += child.outcome not in _SEEN_BY_A_JOIN
            self._completed += child.outcome == "completed"
            self._unended += child.id in self.run.live
            if child.left_at < FOREVER:
                self.run.evidence.joined_again(child)

    def _look(self, deadline: int) -> str | None:
        run, task = self.run, self.task
        if result := self.settled():
            return result
        if task.thread.marked and run.check_interrupt(task, self.step):
            return "interrupted"
        if run.log.now >= deadline:
            due = {"ev": "timed_out", "task": task.id, "step": self.step.place}
            run.log.expect(lifecycle.JOIN, due)
            return "timeout"
        return None

    def _help_or_wait(self, on: str, deadline: int) -> Generator[bool, None, str | None]:
        """Returns a result only if the wait is refused or stopped."""
        run, task = self.run, self.task
        thread = task.thread
        suspends = not (self.options.blocking or self._suspended or task.managed or not task.pool)
        blocked_in = None
        if suspends:
            self._suspend(thread)
        elif isinstance(pool := thread.pool, StealingPool) and self._awaits_child_of(pool):
            if self._help(pool, thread):
                yield THREAD_GOES_ON
                return None
            compensation = "saturated" if thread.managed else pool.compensate(task, self.step)
            if compensation == "rejected":
                return compensation
            if compensation != "saturated":
                blocked_in = pool
        run.begin_wait(task, self.step, on, None, deadline)
        if blocked_in is not None:
            blocked_in.blocked_joins[task] = None
        yield THREAD_GOES_ON if suspends else TURN_ENDS
        if task.woken_by is None:
            run.on_deadline(task)
            task.wait = None
            self.end_wait()
        return "interrupted" if task.woken_by == "signal" else None

    def _suspend(self, thread: Thread) -> None:
        run, task = self.run, self.task
        pool = task.pool.name if task.pool else None
        due = {"ev": "suspended", "task": task.id, "res": pool, "thread": thread.id}
        run.log.expect(lifecycle.JOIN, due)
        run.suspensions += 1
        run.unmount(thread)
        self._suspended = True
        task.thread = Thread()
        task.thread.stack.append(task)

    def _awaits_child_of(self, pool: StealingPool) -> bool:
        while self._awaited < len(self.children):
            child = self.children[self._awaited]
            if child.pool is pool and self.waits_for(child):
                return True
            self._awaited += 1
        return False

    def _help(self, pool: StealingPool, thread: Thread) -> bool:
        while self._queued < len(self.children):
            child = self.children[self._queued]
            self._queued += 1
            if child.pool is pool and child.queue is not None and child.started_at == FOREVER:
                pool.start(policy.HELPING, child, thread)
                return True
        return pool.take_from_deques(policy.HELPING, thread, self._may_help_with)

    def _may_help_with(self, task: Task) -> bool:
        if task.part is not None:
            return True
        parent = task.parent
        if parent is None or parent.join is not self or parent.family is None:
            return False
        return task in parent.family.unjoined

    def _cancel_rest(self, result: str) -> None:
        options = self.options
        if result in ("ok", "child"):
            how = "interrupt" if options.any or options.fail_fast else "leave"
        else:
            how = "leave" if result == "rejected" else options.on_timeout
        if how != "leave":
            for child in self.children:
                self.run.cancel(child, interrupt=how == "interrupt")

    def _return(self, result: str) -> None:
        run, task = self.run, self.task
        due = {"ev": "waiter_returned", "task": task.id, "step": self.step.place, "result": result}
        run.log.expect(lifecycle.JOIN, due)
        task.target = None
        for child in self.children:
            child.join = None
            if result not in ("ok", "child"):
                child.left_at = run.log.now
            elif task.family is not None:
                task.family.remove(child)
        pool = task.thread.pool
        if isinstance(pool, StealingPool) and pool.usage.queued:
            pool.signal()
