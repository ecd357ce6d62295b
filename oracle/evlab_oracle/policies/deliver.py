"""Delivery of a message: a hedge whose next copy is due when the last one's time has run out."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial

from ..accounts import state as account
from ..accounts.families import is_cancelled_by_its_parent
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks, Objection
from ..conformance.family import SEEN_BY_A_JOIN
from ..conformance.forks import CANCELS
from ..conformance.state import Error, Flow, Task
from ..health.graph import Waits
from ..health.waits import WaitGraph
from ..log.formats import OUTCOMES, Vocabulary
from ..model.keys import Keys
from ..model.values import count, duration
from ..result import Json
from ..rules import describe
from ..units import FOREVER, SECOND
from .hedge import Race, Races, Racing, RacingStep, race_of
from .table import Policy

HOOKS = Hooks(racing_steps=("deliver",))
on = partial(HOOKS.on, observed=False, only_with="deliver")


def _is_over(race: Race, step: Json, now: int) -> bool:
    """Whether the current copy is."""
    current = next(reversed(race.copies), None)
    if current is None:
        return False
    has_started, failed = current.started_at < FOREVER, current.outcome not in (None, "completed")
    if step.get("on_failure") == "requeue" and has_started and failed:
        return True
    began = current.started_at if has_started else race.dropped_at
    return now >= began + race.setting(step, "visibility", duration, 30 * SECOND)


@HOOKS.invariant("policy.deliver", "copy", "hedged", observed=False, only_with="deliver")
def only_when_over(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A message is delivered at most `attempts` times, again only when its current copy is over,
    and never once a copy has completed. It is `ok` only then, and is given up only when over."""
    step = accounts.step(event)
    if "deliver" not in step:
        return
    race, result = accounts.part(Races)[task], event.get("result")
    if result == "interrupted":
        return
    if race.won != (result == "ok"):
        fault = "a copy has completed" if race.won else "no copy has completed"
    elif result is None and race.tries >= race.setting(step, "attempts", count, FOREVER):
        fault = "no attempt remains"
    elif not race.won and (race.tries or result) and not _is_over(race, step, accounts.now):
        fault = "its current copy is not over"
    elif result == ("timeout" if race.blamed else "child"):
        fault = "a copy has failed" if race.blamed else "no copy has failed"
    else:
        return
    raise Objection(f"{describe(event)}, but {fault}", race.last_try_seq)


@on("copy")
def begin_anew(accounts: Accounts, task: account.Task, event: Json) -> None:
    accounts.part(Races)[task].dropped_at = FOREVER


@on(*(outcome for outcome in OUTCOMES if outcome != "completed"))
def note_failure(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = race_of(accounts, task)
    if race is None or "deliver" not in accounts.scenario.steps[task.forked_in]:
        return
    if not is_cancelled_by_its_parent(task, event):
        race.blamed = task
        if task.started_at == FOREVER:
            race.dropped_at = accounts.now


class Deliver(RacingStep):
    def read(self, keys: Keys) -> None:
        self.read_race(keys, "deliver")
        self.visibility = keys.value("visibility", duration, "30s")
        self.attempts = self.times = keys.value("attempts", count, "unlimited")
        self.requeues = keys.word("on_failure", "wait", "requeue") == "requeue"
        self.effects = [*self.effects, CANCELS]
        self.wait_words = "deliver"

    def follow(self, task: Task) -> Flow:
        visibility = self.run.take(self.visibility, task)
        if attempts := self.run.take(self.attempts, task):
            return (yield from Delivery(self, task, visibility, attempts).follow())
        return None


class Delivery(Racing):
    def __init__(self, step: Deliver, task: Task, visibility: int, attempts: int) -> None:
        super().__init__(step, task, attempts, only_when_over)
        self._visibility, self._requeues = visibility, step.requeues
        # The copy whose time has yet to begin; and when that of the current one runs out.
        self._unbegun: Task | None = None
        self._runs_out_at = FOREVER
        self._last_failure: Task | None = None

    @property
    def _current(self) -> Task:
        return next(reversed(self.sent.children))

    def look(self) -> str | None:
        if self.sent.completed:
            return "ok"
        if self.run.check_interrupt(self.task, self.step):
            return "interrupted"
        if self.copy_remains() or not self._is_over():
            return None
        return "child" if self._last_failure else self.time_out()

    def calls_for_copy(self) -> bool:
        return self._is_over()

    def _is_over(self) -> bool:
        current = self._current
        answered = current.started_at < FOREVER and current.outcome in SEEN_BY_A_JOIN
        return self.run.log.now >= self._runs_out_at or (self._requeues and answered)

    def try_copy(self) -> Generator[bool, None, str | None]:
        self._runs_out_at = FOREVER
        self.expect({"ev": "copy", "n": len(self.sent.children) + 1})
        self.untried -= 1
        return self.send(self._listen_to)

    def _listen_to(self, copy: Task) -> None:
        self._unbegun, copy.listener = copy, self._hear

    def _hear(self, copy: Task) -> None:
        """It has just started, or got its outcome."""
        if copy.outcome not in (None, "completed"):
            self._last_failure = copy
        if copy is self._unbegun:
            self._unbegun, self._runs_out_at = None, self.run.deadline(self._visibility)
            self.child_decided()

    def next_turn(self) -> tuple[int, bool]:
        return self._runs_out_at, not self.copy_remains()

    def child_error(self) -> Error:
        return Error("child", because=self._last_failure.cause if self._last_failure else None)

    def leave_copies(self) -> None:
        for copy in self.sent.children:
            copy.listener = None
        if self._current.started_at == FOREVER:
            self.run.cancel(self._current, interrupt=True)

    def waits(self, graph: WaitGraph) -> Waits | None:
        if self.copy_remains() and self._runs_out_at < FOREVER:
            return None
        answers = self.answers(graph)
        droppers = graph.droppers(self._unbegun) if self._unbegun else []
        return Waits(answers.on, [*answers.rescuers, *droppers])


POLICY: Policy = Policy(vocabulary=(Vocabulary(since=3),), hooks=HOOKS, steps={"deliver": Deliver})
