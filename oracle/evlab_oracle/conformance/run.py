"""The state of a run, and the life of a task: submission, work, waits, signals and outcome."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..model.injections import Injection, factors_at, multiplied
from ..model.scenario import Scenario
from ..model.values import Value
from ..result import Json
from ..rules import closure, lifecycle, policy
from ..units import BILLION, FOREVER, LARGEST_VALUE
from .agenda import Actor
from .compute import Cores
from .draws import Draws
from .log import Departure
from .state import (
    INTERRUPTED,
    THREAD_GOES_ON,
    TURN_ENDS,
    AnyPool,
    AnyService,
    AnyStep,
    Error,
    Kind,
    Replica,
    Resource,
    Task,
    Thread,
)
from .turns import Turns

Type = TypeVar("Type", bound=Resource)


class Run(Turns):
    def __init__(self, header: Json, scenario: Scenario) -> None:
        super().__init__(header)
        self.scenario = scenario
        self.cores = Cores(self, scenario.cores)
        # A replica's are checked only when they are used, and at a horizon.
        self.cores_of_replicas: dict[Replica, Cores] = {}
        self.services: dict[str, AnyService] = {}
        self.draws = Draws()
        self.kinds = {name: Kind(name, scenario) for name in scenario.tasks}
        self.resources: dict[str, Resource] = {}
        self._by_type: dict[type, dict[str, Any]] = {}
        self.steps: dict[str, AnyStep] = {}
        self.has_raw_permits = self.has_subjects = False
        # Events that may open a turn, and leave it to the next one to say whose it is.
        self.preludes = {"ejected"}
        self.live: dict[int, Task] = {}
        self.live_limit = scenario.limits.live_tasks
        self.tasks_submitted = 0
        # Who can open a turn by taking a task: workers, and any thread if a step helps a pool.
        self.takers: dict[int, Thread] = {}
        self.outsiders_help = False
        self.threads_named = 0
        # Whose turn is in progress.
        self.actor: Actor | None = None
        # What a kernel's account is held against.
        self.threads_alive = self.peak_threads_alive = self.threads_unnamed = 0
        # Called when a wait's deadline has come, while the task is still in that wait.
        self.on_deadline: Callable[[Task], None] = lambda task: None

    def all(self, kind: type[Type]) -> Mapping[str, Type]:
        """The resources of one type, by name."""
        if kind not in self._by_type:
            resources = self.resources.items()
            self._by_type[kind] = {name: each for name, each in resources if isinstance(each, kind)}
        return self._by_type[kind]

    def cores_of(self, task: Task) -> Cores:
        replica = task.replica
        if replica is None or not self.virtual or replica.service.settings.shares_cores:
            return self.cores
        if replica not in self.cores_of_replicas:
            self.cores_of_replicas[replica] = Cores(self, replica.service.settings.cores)
        return self.cores_of_replicas[replica]

    def take(self, value: Value, task: Task) -> int:
        if not value.drawn:
            return value.low
        return self.draw(value, {"task": task.id}, task.ordinal, self.log.now)

    def draw(self, value: Value, taker: Json, ordinal: int, time: int) -> int:
        entry = value.entry(ordinal, time)
        result, high = entry.take()
        if value.drawn:
            due: Json = {"ev": "drew", **taker, "place": value.place}
            if result < FOREVER:
                result = due["value"] = self.log.within("value", result, high)
            self.log.expect(closure.VALUES, due)
            self.observe(entry, result, result)
        return result

    def observe(self, entry: Value, least: int, most: int) -> None:
        """Counts a draw that lies in a range, after the event that shows it."""
        if entry.law is not None:
            spread = self.draws.spread(entry.place, entry.law, self.log.seq - 1)
            spread.observe(least, most if most < LARGEST_VALUE else math.inf)

    def toss(self, task: Task, step: str, chance: int, place: str) -> bool:
        """Follows a `chose` that says whether the task fails. `place` is that of the chance."""
        fails = self.log.within("value", int(chance >= BILLION), int(chance > 0))
        due = {"ev": "chose", "task": task.id, "step": step, "value": fails}
        self.log.expect(lifecycle.STEPS, due)
        if 0 < chance < BILLION:
            self.draws.coin(place, self.log.seq - 1).observe(fails, chance / BILLION)
        return bool(fails)

    def slowed(self, task: Task, length: int) -> int:
        """How long work takes that the task begins now."""
        return multiplied(length, self.slowdowns(task)) if task.kind.slowed_by else length

    def at_cost(self, task: Task, length: int) -> int:
        """How long a slowed piece of computing takes on the task's replica."""
        cost = task.replica.service.settings.cost if task.replica else BILLION
        return length if cost == BILLION else multiplied(length, [cost])

    def slowdowns(self, task: Task) -> list[int]:
        for entry in task.kind.slowed_by:
            if entry.start <= self.log.now < entry.until:
                return factors_at(_covering(task, task.kind.slowed_by), self.log.now)
        return []

    def name(self, thread: Thread) -> int:
        """The thread's id, which it gets when it is first mentioned."""
        if thread.id < 0:
            thread.id = self.threads_named
            self.threads_named += 1
            if thread.pool is not None or self.outsiders_help:
                self.takers[thread.id] = thread
        return thread.id

    def count_thread(self) -> None:
        self.threads_alive += 1
        if self.threads_alive > self.peak_threads_alive:
            self.peak_threads_alive = self.threads_alive

    def submit(
        self,
        due: Json,
        kind: Kind,
        pool: AnyPool | None,
        ordinal: int,
        replica: Replica | None = None,
    ) -> Task:
        """`due` is the `submitted` event, less its task, pool and replica."""
        log = self.log
        task = Task(self.tasks_submitted, kind, pool, ordinal, log.now, log.seq)
        due["task"] = task.id
        if pool is not None:
            due["res"] = pool.name
        if replica is not None:
            due |= replica.fields
        if len(self.live) >= self.live_limit:
            raise Departure(closure.LIMITS, cause="this passes the limit on live tasks")
        log.expect(lifecycle.STEPS if "parent" in due else closure.ARRIVALS, due)
        self.tasks_submitted += 1
        self.live[task.id] = task
        if self.services:
            task.of_a_probe = (
                self.live[due["parent"]].of_a_probe if "parent" in due else "step" in due
            )
            if replica is not None:
                replica.add(task)
        return task

    def start_alone(self, task: Task) -> None:
        """Starts a task that has no pool."""
        thread = Thread()
        self.log.expect(
            lifecycle.STEPS, {"ev": "started", "task": task.id, "thread": self.name(thread)}
        )
        self.count_thread()
        self.mount(task, thread)
        self.agenda.wake(thread)

    def mount(self, task: Task, thread: Thread) -> None:
        """Puts a task on a thread, after its `started` or `resumed`."""
        if task.started_at == FOREVER:
            task.started_at = self.log.now
            if task.listener is not None:
                task.listener(task)
        else:
            thread.marked = task.thread.marked
            task.thread.pop()
        if thread.pool is not None and thread.top is None:
            thread.pool.active += 1
        thread.push(task)
        task.thread = thread

    def unmount(self, thread: Thread) -> None:
        thread.pop()
        if thread.top is None:
            if thread.pool is not None:
                thread.pool.active -= 1
            elif thread.source is None:
                self.takers.pop(thread.id, None)

    def _work(self, task: Task) -> bool:
        """Follows a task until it stops running, and says whether that ends its thread's turn.

        It is no generator, as each of a million waiting tasks would keep one.
        """
        steps, flow, error = task.kind.steps, task.flow, None
        if flow is None and task.steps_begun:
            error = steps[task.steps_begun - 1].wake(task)
        while True:
            if flow is not None:
                try:
                    return next(flow)
                except StopIteration as stop:
                    flow, error = None, stop.value
            at = task.steps_begun
            if error is not None or at == len(steps):
                self._finish(task, error)
                return THREAD_GOES_ON
            step, task.steps_begun = steps[at], at + 1
            if step.simple:
                task.flow, error = None, step.act(task)
                if task.wait:
                    return TURN_ENDS
            else:
                flow = task.flow = step.follow(task)

    def _finish(self, task: Task, error: Error | None) -> None:
        if task.outcome is None:
            if error is None:
                self.log.expect(lifecycle.OUTCOME, {"ev": "completed", "task": task.id})
                self.decide(task, "completed")
            else:
                self._fail(task, error)
        self.exit(task)

    def exit(self, task: Task) -> None:
        self.log.expect(lifecycle.OUTCOME, {"ev": "work_exited", "task": task.id})
        task.exited_at = self.log.now
        if task.replica is not None:
            task.replica.remove(task)
        self.unmount(task.thread)
        if task.pool is None:
            self.threads_alive -= 1
        if task.family is not None:
            task.family.dissolve()
            task.family = None
        self._end(task)
        # The generator refers to its task, and the garbage collector is off.
        task.flow = None

    def _fail(self, task: Task, error: Error) -> None:
        if error is INTERRUPTED:
            error = task.interruption
        if error.refused_by is not None:
            due = {"ev": "rejected", "task": task.id, "res": error.refused_by}
        else:
            due = {"ev": "failed", "task": task.id, "error": error.name}
        self.log.expect(lifecycle.OUTCOME, due)
        self.decide(task, str(due["ev"]), error.cause)

    def decide(self, task: Task, outcome: str, cause: str | None = None) -> None:
        """Records an outcome, after its event."""
        task.outcome = outcome
        if outcome != "completed":
            task.cause = cause or ("interrupted" if outcome == "cancelled" else "rejected")
        # First, as the wake of a replica that has drained comes before any other.
        if task.replica is not None and task.started_at == FOREVER:
            task.replica.remove(task)
        if task.balancer is not None:
            task.balancer.answered(task)
        for watch in task.watches:
            watch.child_decided(outcome)
        if task.listener is not None:
            task.listener(task)
        if task.started_at == FOREVER:
            self._end(task)
        if task.submitter is not None:
            task.submitter.answered(task)

    def _end(self, task: Task) -> None:
        del self.live[task.id]
        # Otherwise a chain of forks would keep every ancestor.
        task.parent = None
        for watch in task.watches:
            watch.child_ended()
        if task.scope is not None:
            task.scope.remove(task)
        if task.request is not None:
            del task.request.live[task.id]
            if not task.request.live:
                for resource in task.request.permits:
                    resource.request_ended(task.request)

    def cancel(self, task: Task, interrupt: bool) -> None:
        if task.outcome is not None:
            return
        self.log.expect(policy.CANCEL, {"ev": "cancelled", "task": task.id})
        self.decide(task, "cancelled")
        self.act_on_cancel(task, interrupt)

    def act_on_cancel(self, task: Task, interrupt: bool) -> None:
        if task.started_at == FOREVER:
            if task.pool is not None:
                task.pool.cancelled_in_queue(task)
        elif interrupt and (task.pool is None or task.pool.interrupts):
            self.signal(task)

    def time_out(self, task: Task) -> None:
        """A deadline cancels a task."""
        self.log.expect(policy.CANCEL, {"ev": "cancelled", "task": task.id, "cause": "timeout"})
        self.decide(task, "cancelled", "timeout")

    def signal(self, task: Task) -> None:
        self.log.expect(policy.CANCEL, {"ev": "cancel_signal", "task": task.id})
        task.thread.marked = True
        self.interrupt(task.thread.top or task)

    def interrupt(self, task: Task) -> None:
        """The innermost task of a thread has just been marked, or become overdue."""
        if task.wait == "compute":
            self.cores_of(task).interrupt(task)
        elif task.wait not in (None, "exit"):
            step = task.step
            if step is not None and self.check_interrupt(task, step):
                step.abandon(task)
                self.wake(task, "signal")
                step.stopped(task)

    def take_turn(self, thread: Thread) -> None:
        """Follows a thread until it must wait. A loop, as tasks nest on a thread without bound."""
        while True:
            if thread.top is not None:
                if self._work(thread.top):
                    return
            elif thread.pool is None:
                if thread.source is not None:
                    thread.source.returned()
                return
            elif not thread.pool.next_task(thread):
                return


def _covering(task: Task, entries: list[Injection]) -> list[Injection]:
    index = task.replica.index if task.replica else None
    return [each for each in entries if each.covers(index)]
