"""Enters the attempts and backoffs of retries."""

from collections import defaultdict
from dataclasses import dataclass

from ..result import Json
from ..units import FOREVER
from .causes import throw
from .fold import Accounts
from .hooks import Hooks
from .state import Attempt, Task

HOOKS = Hooks()


@dataclass(eq=False)
class Retry:
    requests: int = 0
    attempts: int = 0
    succeeded: int = 0
    failed: int = 0
    denied: int = 0
    backoff_ns: int = 0


@dataclass(eq=False)
class BackingOff:
    """The tasks that are between two attempts of one retry."""

    retry: Retry
    tasks: int = 0

    def leave(self, since: int, seq: int, now: int) -> None:
        self.retry.backoff_ns += now - since
        self.tasks -= 1

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)


class Retries:
    def __init__(self, accounts: Accounts) -> None:
        self._exact = accounts.exact
        self.figures: dict[str, Retry] = defaultdict(Retry)
        self.backing_off: dict[str, BackingOff] = {}
        # The most attempts that the scenario allows, by a retry's step and by its name.
        self._limit_at: dict[str | None, int] = {}
        self._limit_of: dict[str, int] = {}
        for place, step in accounts.scenario.steps.items():
            if isinstance(name := step.get("retry"), str):
                written = 3 if step.get("attempts") is None else step["attempts"]
                most = self._limit_at[place] = written if type(written) is int else FOREVER
                self._limit_of[name] = max(most, self._limit_of.get(name, 0))
                self.figures[name] = Retry()

    def back_off(self, name: str) -> BackingOff | None:
        if name not in self.figures:
            return None
        if name not in self.backing_off:
            self.backing_off[name] = BackingOff(self.figures[name])
        self.backing_off[name].tasks += 1
        return self.backing_off[name]

    def limit(self, attempt: Attempt, event: Json) -> int:
        most = self._limit_at.get(event.get("step"), self._limit_of.get(event["retry"], FOREVER))
        return int(min(most, attempt.drawn_limit, event.get("limit", FOREVER)))

    def follows(self, task: Task, last: int, event: Json) -> bool:
        """In an observed log an entry need not end, and each attempt may be a task of its own."""
        n: int = event["n"]
        if self._exact or (last and n != 1):
            return n == last + 1
        return n == 1 or bool(task.request and (event["retry"], n - 1) in task.request.attempts)

    def attempt(self, task: Task, event: Json) -> Attempt:
        return _attempt(task, event["step"] if self._exact else (event["retry"], event.get("step")))


def _attempt(task: Task, key: object) -> Attempt:
    if task.attempts is None:
        task.attempts = {}
    return task.attempts.get(key) or task.attempts.setdefault(key, Attempt())


@HOOKS.on("drew")
def draw_limit(accounts: Accounts, task: Task, event: Json) -> None:
    place, _, key = str(event["place"]).rpartition(".")
    if key == "attempts" and event.get("value"):
        _attempt(task, place).drawn_limit = event["value"]


@HOOKS.on("attempt")
def begin_attempt(accounts: Accounts, task: Task, event: Json) -> None:
    retries, name, n = accounts.part(Retries), event["retry"], event["n"]
    attempt, retry = retries.attempt(task, event), retries.figures[name]
    attempt.n, attempt.seq = n, accounts.seq
    retry.attempts += 1
    retry.requests += n == 1
    if n > 1:
        accounts.note("amplification", task, name, accounts.seq)


@HOOKS.on("backoff", observed=False)
def back_off(accounts: Accounts, task: Task, event: Json) -> None:
    name = accounts.step(event).get("retry", "")
    accounts.begin_wait(task, "backoff", accounts.part(Retries).back_off(name))


@HOOKS.on("retry_ended", observed=False)
def end_backoff(accounts: Accounts, task: Task, event: Json) -> None:
    """With no `interrupt_observed` to end the backoff, a deadline had expired in it."""
    if task.wait and task.wait[0] == "backoff" and accounts.step(event):
        throw(accounts, task, event["step"], "timeout")


@HOOKS.on("retry_ended")
def end_retry(accounts: Accounts, task: Task, event: Json) -> None:
    retry, result = accounts.part(Retries).figures[event["retry"]], event["result"]
    retry.succeeded += result == "succeeded"
    retry.failed += result != "succeeded"
    retry.denied += result == "denied"
    if accounts.exact and task.attempts:
        task.attempts.pop(event["step"], None)
