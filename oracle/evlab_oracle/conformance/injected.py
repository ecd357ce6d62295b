"""The injections that a task meets before its first step. Each is followed as a step."""

from ..model.injections import Injection
from ..rules import lifecycle
from ..units import BILLION, FOREVER
from .agenda import READY
from .run import Run
from .state import FAULT, INTERRUPTED, AnyStep, Error, Task


class InjectedStep(AnyStep):
    simple = True

    def __init__(self, run: Run, entry: Injection) -> None:
        self.run, self.entry, self.place = run, entry, entry.place

    def meets(self, task: Task) -> bool:
        entry = self.entry
        in_force = entry.start <= self.run.log.now < entry.until
        return in_force and entry.covers(task.replica.index if task.replica else None)

    def toss(self, task: Task) -> bool:
        return self.run.toss(task, self.place, self.entry.amount, self.place)


class InjectedFault(InjectedStep):
    def act(self, task: Task) -> Error | None:
        return FAULT if self.meets(task) and self.toss(task) else None


class InjectedDelay(InjectedStep):
    def __init__(self, run: Run, entry: Injection) -> None:
        super().__init__(run, entry)
        self.wait_words = "an injected delay"
        self._struck = 0

    def act(self, task: Task) -> Error | None:
        run, entry = self.run, self.entry
        if not self.meets(task) or self._struck >= entry.tasks:
            return None
        if entry.amount < BILLION and not self.toss(task):
            return None
        self._struck += 1
        if run.check_interrupt(task, self):
            return INTERRUPTED
        due = {"ev": "sleep", "task": task.id, "step": self.place}
        until = min(run.deadline(entry.delay_ns), entry.until)
        if until < FOREVER:
            due["until"] = until
        run.log.expect(lifecycle.STEPS, due)
        run.wait(task, self, "sleep", until, READY)
        return None

    def wake(self, task: Task) -> Error | None:
        task.wait = None
        return INTERRUPTED if task.woken_by else None


_STEPS: dict[str, type[InjectedStep]] = {"fail": InjectedFault, "delay": InjectedDelay}


def injected_steps(run: Run, kind: str) -> list[AnyStep]:
    entries = (each for each in run.scenario.injections if each.kind == kind)
    return [_STEPS[each.effect](run, each) for each in entries if each.effect in _STEPS]
