"""The step that shuts a pool down."""

from ..model.keys import Keys
from ..model.values import duration
from ..rules import policy
from ..units import FOREVER
from .pool import Pool
from .state import INTERRUPTED, TURN_ENDS, Flow, Task
from .steps import Step


class Shutdown(Step):
    def read(self, keys: Keys) -> None:
        self.pool = self.awaits = keys.lookup("shutdown", self.run.all(Pool))
        self.mode = "now" if keys.flag("now", False) else "graceful"
        self.grace = None if keys.get("grace") is None else keys.value("grace", duration)
        self.cancel = keys.flag("cancel", False)
        self.effects = [(verb, self.pool.name) for verb in self._verbs()]
        self.read_on_interrupt(keys)

    def _verbs(self) -> list[str]:
        grace = self.grace
        if (self.mode != "now") if grace is None else grace.low == FOREVER:
            return ["shutdown"]
        cancels = self.cancel or self.pool.drain_cancels
        return ["shutdown", "shutdown_now", *["cancel_queued"] * cancels]

    def follow(self, task: Task) -> Flow:
        run, pool = self.run, self.pool.at(task)
        if self.grace is None:
            self._shut_down(task, self.mode)
            return None
        grace = run.take(self.grace, task)
        self._shut_down(task, "graceful")
        if pool.all_idle():
            return None
        if error := run.check_interrupt(task, self):
            return error
        run.begin_wait(task, self, "grace", pool.name, run.deadline(grace))
        pool.grace_waiters[task] = None
        yield TURN_ENDS
        if task.woken_by is not None:
            return INTERRUPTED if task.woken_by == "signal" else None
        due = {"ev": "timed_out", "task": task.id, "step": self.place, "res": pool.name}
        self.log.expect(policy.SHUTDOWN, due)
        task.wait = None
        del pool.grace_waiters[task]
        self._shut_down(task, "now")
        return None

    def _shut_down(self, task: Task, mode: str) -> None:
        pool = self.pool.at(task)
        due = {"task": task.id, "step": self.place, "res": pool.name, "mode": mode}
        self.log.expect(policy.SHUTDOWN, {"ev": "shutdown", **due})
        pool.shut_down(mode, self.cancel)

    def abandon(self, task: Task) -> None:
        self.pool.at(task).grace_waiters.pop(task, None)

    def halt(self, task: Task) -> None:
        self.abandon(task)
