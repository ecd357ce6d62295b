"""What a task may still do for others, judged from the steps ahead of it."""

from dataclasses import dataclass, replace

from ..conformance.forks import Call, ParentStep, Split
from ..conformance.sources import LoadedRun, Source
from ..conformance.state import AnyPool, AnyService, AnyStep, Effect, Kind, Replica, Task
from ..conformance.steps import Choose
from ..model.request_keys import plain_name
from .offers import offers_by_kind


@dataclass(frozen=True)
class TaskToCome:
    """A task that is yet to be submitted. It helps nobody unless its pool can start it."""

    kind: Kind
    pool: AnyPool | None
    service: AnyService | None = None
    # The only replica on which it would be of use, if that matters.
    replica: Replica | None = None

    def may_run_on(self, replica: Replica) -> bool:
        return self.service is replica.service or (self.service is None and self.pool is None)

    def on(self, replica: Replica | None) -> "TaskToCome":
        return replace(self, replica=replica)


# What a step does: it has an effect, or submits a task to come.
Action = Effect | TaskToCome


def plain(effect: Effect) -> Effect:
    """As a step has it, which knows of no replica or key."""
    return effect[0], plain_name(effect[1])


class Reach:
    """Sets of actions are bit masks. What a child does is the child's action, not its parent's."""

    def __init__(self, run: LoadedRun) -> None:
        self._run = run
        self._bits: dict[Action, int] = {}
        self._within: dict[AnyStep, int] = {}
        self._after: dict[AnyStep, int] = {}
        self._by_descendants: dict[Effect, int] = {}
        self._offers: dict[AnyPool, dict[Kind, int]] = {}
        # Each with the sources that submit it.
        self.tasks_to_come: dict[TaskToCome, list[Source]] = {}
        for source in run.sources:
            task_to_come = TaskToCome(source.kind, source.pool, source.service)
            self.tasks_to_come.setdefault(task_to_come, []).append(source)
        # With them, the start-ups.
        self.probes = {
            TaskToCome(kind, pool, service): None
            for service in run.services.values()
            for kind, pool in service.own_tasks.values()
        }
        for probe in self.probes:
            self.tasks_to_come.setdefault(probe, [])
        self._kinds_that: dict[Action, dict[Kind, None]] = {}
        self._of_kind = {kind: self._measure(kind, kind.steps) for kind in run.kinds.values()}
        self._tasks_to_come_of: dict[Kind, list[TaskToCome]] = {kind: [] for kind in self._of_kind}
        for task_to_come in self.tasks_to_come:
            self._tasks_to_come_of[task_to_come.kind].append(task_to_come)
        self.anywhere = 0
        for kind in self._of_kind:
            self.anywhere |= self._look_ahead(kind.steps, 0)
        self.splits = any(isinstance(step, Split) for step in run.steps.values())

    def bit(self, action: Action) -> int:
        return self._bits.setdefault(action, 1 << len(self._bits))

    def of_task(self, task: Task) -> int:
        step = task.step
        if task.part is not None:
            return 0
        if step is None:
            return self._of_kind[task.kind]
        if isinstance(step, Call) and task.wait in ("join", "exit"):
            # Its child exists by now, and speaks for itself.
            forking = self.bit(TaskToCome(step.kind, step.pool, step.service))
            forking |= self.bit(("offer", step.pool.name)) if step.pool else 0
            return self._after[step] | self._within[step] & ~forking
        return self._after[step] | self._within[step]

    def can(self, task: Task, action: Action) -> bool:
        return bool(self.of_task(task) & self.bit(action))

    def can_or_descendant(self, task: Task, effect: Effect) -> bool:
        effect = plain(effect)
        if effect not in self._by_descendants:
            self._by_descendants[effect] = self._actions_leading_to(effect)
        return bool(self.of_task(task) & self._by_descendants[effect])

    def tasks_to_come_that(self, action: Action) -> list[TaskToCome]:
        kinds = self._kinds_that.get(action, ())
        return [task_to_come for kind in kinds for task_to_come in self._tasks_to_come_of[kind]]

    def offers_by_kind(self, pool: AnyPool) -> dict[Kind, int]:
        if pool not in self._offers:
            self._offers[pool] = offers_by_kind(self._run, pool)
        return self._offers[pool]

    def _actions_leading_to(self, effect: Effect) -> int:
        actions = 0
        pending: list[Action] = [effect]
        while pending:
            action = pending.pop()
            if not actions & self.bit(action):
                actions |= self.bit(action)
                pending += self.tasks_to_come_that(action)
        return actions

    def _measure(self, kind: Kind, steps: list[AnyStep]) -> int:
        total = 0
        for step in steps:
            actions = 0
            for action in self._actions_of(step):
                self._kinds_that.setdefault(action, {})[kind] = None
                actions |= self.bit(action)
            for body in step.bodies:
                actions |= self._measure(kind, body)
            self._within[step] = actions
            total |= actions
        return total

    def _actions_of(self, step: AnyStep) -> list[Action]:
        if not isinstance(step, ParentStep) or step.forks is None:
            return [*step.effects]
        task_to_come = TaskToCome(step.forks, step.pool, step.service)
        self.tasks_to_come.setdefault(task_to_come, [])
        return [task_to_come, *step.effects]

    def _look_ahead(self, steps: list[AnyStep], after: int) -> int:
        for step in reversed(steps):
            self._after[step] = after
            inside = after | self._within[step] if step.loops else after
            for body in reversed(step.bodies):
                ahead = self._look_ahead(body, inside)
                if not isinstance(step, Choose):
                    inside = ahead
            after |= self._within[step]
        return after
