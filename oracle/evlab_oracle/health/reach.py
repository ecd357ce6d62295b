"""What a task may still do for others, judged from the steps ahead of it and of its descendants."""

from ..exact.forks import CANCELS, Call, Split
from ..exact.run import Run
from ..exact.state import Kind, Task
from ..exact.steps import Choose, Effect, Step


class Reach:
    """Sets of effects are bit masks."""

    def __init__(self, run: Run) -> None:
        # A cancel reaches only the task's own children, so a fork does not pass that bit on.
        self._bits: dict[Effect, int] = {CANCELS: 1}
        self._of_kind = dict.fromkeys(run.kinds.values(), 0)
        self._within: dict[Step, int] = {}
        self._after: dict[Step, int] = {}
        forkers: dict[Kind, set[Kind]] = {kind: set() for kind in self._of_kind}
        for step in run.steps.values():
            if step.forks is not None:
                owner = step.place.removeprefix("tasks.").partition("[")[0]
                forkers[step.forks].add(run.kinds[owner])
        pending = set(self._of_kind)
        while pending:
            kind = pending.pop()
            effects = self._measure(kind.steps)
            if effects != self._of_kind[kind]:
                self._of_kind[kind] = effects
                pending |= forkers[kind]
        self.anywhere = 0
        for kind in self._of_kind:
            self.anywhere |= self._look_ahead(kind.steps, 0)
        self.splits = any(isinstance(step, Split) for step in run.steps.values())

    def bit(self, effect: Effect) -> int:
        return self._bits.setdefault(effect, 1 << len(self._bits))

    def of_kind(self, kind: Kind) -> int:
        return self._of_kind[kind]

    def of_task(self, task: Task) -> int:
        step = task.step
        if task.part is not None:
            return 0
        if step is None:
            return self._of_kind[task.kind]
        if isinstance(step, Call) and task.wait in ("join", "exit"):
            # Its child exists by now, and speaks for itself.
            return self._after[step] | self._within[step] & 1
        return self._after[step] | self._within[step]

    def _measure(self, steps: list[Step]) -> int:
        total = 0
        for step in steps:
            effects = 0 if step.forks is None else self._of_kind[step.forks] & ~1
            for effect in step.effects:
                effects |= self.bit(effect)
            for body in step.bodies:
                effects |= self._measure(body)
            self._within[step] = effects
            total |= effects
        return total

    def _look_ahead(self, steps: list[Step], after: int) -> int:
        for step in reversed(steps):
            self._after[step] = after
            inside = after | self._within[step] if step.loops else after
            for body in reversed(step.bodies):
                ahead = self._look_ahead(body, inside)
                if not isinstance(step, Choose):
                    inside = ahead
            after |= self._within[step]
        return after
