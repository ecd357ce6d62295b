"""Hedges, which send further copies of a slow call and take the first to complete."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial

from ..accounts import state as account
from ..accounts.causes import throw
from ..accounts.fold import Accounts
from ..accounts.hooks import CLOSE, Hooks, Objection
from ..accounts.retries import Retries, Retry
from ..conformance.family import SEEN_BY_A_JOIN, Watch
from ..conformance.forks import CANCELS, INTERRUPTS, ParentStep
from ..conformance.joins import child_error, judge_as_timed_out
from ..conformance.state import INTERRUPTED, TIMEOUT, TURN_ENDS, Effect, Flow, Task
from ..formats import OUTCOMES, Vocabulary
from ..health.graph import Waits
from ..health.waits import Awaited, WaitGraph
from ..keys import Keys
from ..result import Json
from ..rules import describe
from ..units import FOREVER
from ..values import Unit, count, duration
from .retry import Budget
from .table import Policy, WaitWords

_LOSERS: dict[str, list[Effect]] = {
    "interrupt": [CANCELS, INTERRUPTS],
    "cancel": [CANCELS],
    "leave": [],
}


@dataclass(slots=True)
class Race:
    """A hedge in progress, in the accounts. A try is a copy that was sent or denied."""

    drawn: dict[str, int] = field(default_factory=dict)
    copies: dict[account.Task, None] = field(default_factory=dict)
    tries: int = 0
    early_tries: int = 0
    last_try_at: int = 0
    last_try_seq: int = -1
    failures: int = 0
    won: bool = False

    def setting(self, step: Json, key: str, unit: Unit, default: int) -> int:
        if isinstance(step.get(key), dict):
            return self.drawn.get(key, default)
        return default if step.get(key) is None else unit(step[key], key)

    def is_early(self, step: Json, now: int) -> bool:
        return self.tries > 0 and now < self.last_try_at + self.setting(step, "after", duration, 0)


class Races(dict[account.Task, Race]):
    def __init__(self, accounts: Accounts) -> None:
        super().__init__()

    def __missing__(self, task: account.Task) -> Race:
        return self.setdefault(task, Race())


HOOKS = Hooks(racing_steps=("hedge",))
on = partial(HOOKS.on, observed=False, only_with="hedge")


@HOOKS.invariant("policy.hedge", "copy", "copy_denied", observed=False)
def only_when_called_for(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A hedge sends at most `copies`, each after `after` or for one that failed, and none once one
    has completed. It is `ok` only then, and fails with `child` only when all have failed."""
    race, step = accounts.part(Races)[task], accounts.step(event)
    if "hedge" not in step or race.tries >= race.setting(step, "copies", count, 2):
        fault = "no copy remains"
    elif race.won:
        fault = "a copy has completed"
    elif race.is_early(step, accounts.now) and race.early_tries >= race.failures:
        fault = "`after` has not passed, and no copy has newly failed"
    else:
        return
    raise Objection(f"{describe(event)}, but {fault}", race.last_try_seq)


@HOOKS.on("hedged", part_of=only_when_called_for)
def true_result(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = accounts.part(Races)[task]
    earned = {"ok": race.won, "child": 0 < race.failures == len(race.copies)}
    if not earned.get(event["result"], True):
        raise Objection(f"{describe(event)}, which its copies do not bear out", race.last_try_seq)


@on("drew")
def draw(accounts: Accounts, task: account.Task, event: Json) -> None:
    place, _, key = str(event["place"]).rpartition(".")
    if "hedge" in accounts.scenario.steps.get(place, ()):
        accounts.part(Races)[task].drawn[key] = event.get("value", FOREVER)


@on("copy", "copy_denied")
def try_copy(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = accounts.part(Races)[task]
    race.early_tries += race.is_early(accounts.step(event), accounts.now)
    race.tries, race.last_try_at, race.last_try_seq = race.tries + 1, accounts.now, accounts.seq


@on("copy")
def count_copy(accounts: Accounts, task: account.Task, event: Json) -> None:
    figures, is_first = accounts.part(Retries).figures[event["retry"]], event["n"] == 1
    figures.attempts += 1
    figures.requests += is_first
    if not is_first:
        accounts.note("amplification", task, event["retry"], accounts.seq)


@on("copy_denied")
def count_denial(accounts: Accounts, task: account.Task, event: Json) -> None:
    accounts.part(Retries).figures[event["retry"]].denied += 1


@on("submitted")
def send(accounts: Accounts, task: account.Task, event: Json) -> None:
    if task.parent and "hedge" in accounts.step(event):
        accounts.part(Races)[task.parent].copies[task] = None


@on(*OUTCOMES)
def answer(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = accounts.part(Races).get(task.parent) if task.parent else None
    if race and task in race.copies and task.outcome in SEEN_BY_A_JOIN:
        race.won |= task.outcome == "completed"
        race.failures += task.outcome != "completed"


@on("hedged")
def end(accounts: Accounts, task: account.Task, event: Json) -> None:
    copies, result = accounts.part(Races).pop(task).copies, event["result"]
    figures = accounts.part(Retries).figures[event["retry"]]
    figures.succeeded += result == "ok"
    figures.failed += result != "ok"
    for copy in copies:
        copy.left_at = accounts.now
    if result == "child":
        throw(accounts, task, event["step"], next(iter(copies)).cause or "fault")


@on("crashed")
def leave_copies(accounts: Accounts, nobody: account.Task, event: Json) -> None:
    races = accounts.part(Races)
    for task in accounts.replica(event).tasks:
        for copy in races.pop(task, Race()).copies:
            copy.left_at = accounts.now


@on("work_exited")
def forget(accounts: Accounts, task: account.Task, event: Json) -> None:
    """One that drew 0 copies has no `hedged`."""
    accounts.part(Races).pop(task, None)


@on(CLOSE)
def declare(accounts: Accounts, nobody: account.Task, end: Json) -> None:
    figures = accounts.part(Retries).figures
    for step in accounts.scenario.steps.values():
        if "hedge" in step:
            figures.setdefault(step.get("as") or step["hedge"], Retry())


class Hedge(ParentStep):
    group = None

    def read(self, keys: Keys) -> None:
        self.read_fork(keys, "hedge")
        self.name = keys.name("as", self.kind.name)
        self.after = keys.value("after", duration)
        self.copies = self.times = keys.value("copies", count, 2)
        self.timeout = keys.value("timeout", duration, "forever")
        self.losers = keys.word("losers", "interrupt", "cancel", "leave")
        self.budget = keys.optional("budget", self.run.all(Budget))
        self.effects = [*self.effects, *_LOSERS[self.losers]]

    def follow(self, task: Task) -> Flow:
        values = self.after, self.copies, self.timeout
        after, copies, timeout = (self.run.take(value, task) for value in values)
        if copies == 0:
            return None
        return (yield from Hedging(self, task, after, copies, self.run.deadline(timeout)).follow())


class Hedging(Awaited):
    """A hedge in progress."""

    def __init__(self, step: Hedge, task: Task, after: int, copies: int, deadline: int) -> None:
        self.step, self.run, self.task = step, step.run, task
        self._budget = step.budget and step.budget.at(task)
        self._after, self._untried, self._deadline = after, copies, deadline
        self._sent: Watch[Task] = Watch()
        self._next_copy_at = self._failures = self._made_up_for = 0

    def follow(self) -> Flow:
        budget, sent = self._budget, self._sent
        if budget is not None:
            budget.enter(self.run.log.now)
        sent.join = self
        result = yield from self._try_copy()
        while result is None and (result := self._look()) is None:
            result = yield from (self._try_copy() if self._calls_for_copy() else self._wait())
        errors = {"timeout": TIMEOUT, "interrupted": INTERRUPTED}
        error = child_error(sent.children) if result == "child" else errors.get(result)
        self._end(result)
        return error

    def _look(self) -> str | None:
        run, task, sent = self.run, self.task, self._sent
        self._count_failures()
        if sent.completed:
            return "ok"
        if not sent.undecided and not self._copy_remains():
            return "child"
        if run.check_interrupt(task, self.step):
            return "interrupted"
        if run.log.now >= self._deadline:
            due = {"ev": "timed_out", "task": task.id, "step": self.step.place}
            run.log.expect(only_when_called_for, due)
            return "timeout"
        return None

    def _count_failures(self) -> None:
        sent = self._sent
        while self._failures < len(sent.children) - sent.undecided - sent.completed:
            self._failures += 1
            if self._budget is not None:
                self._budget.failed()

    def _copy_remains(self) -> bool:
        return self._untried > 0 and not self.task.overdue

    def _calls_for_copy(self) -> bool:
        if not self._copy_remains():
            return False
        makes_up = self._made_up_for < self._failures
        self._made_up_for += makes_up
        return makes_up or self.run.log.now >= self._next_copy_at

    def _try_copy(self) -> Generator[bool, None, str | None]:
        """Returns a result only if an interrupt stops the fork."""
        budget, n = self._budget, len(self._sent.children) + 1
        denied = n > 1 and budget is not None and not budget.spend(self.run.log.now)
        self._expect({"ev": "copy_denied"} if denied else {"ev": "copy", "n": n})
        self._untried -= 1
        self._next_copy_at = self.run.deadline(self._after)
        if denied:
            return None
        copies: list[Task] = []
        error = yield from self.step.fork(self.task, copies, 1)
        self._sent.add(copies)
        return self._stopped() if error is INTERRUPTED else None

    def _wait(self) -> Generator[bool, None, str | None]:
        run, task = self.run, self.task
        until = min(self._deadline, self._next_copy_at if self._copy_remains() else FOREVER)
        run.begin_wait(task, self.step, "hedge", None, until)
        task.target = self
        yield TURN_ENDS
        if task.woken_by is None and until == self._deadline:
            run.on_deadline(task)
        task.wait = task.target = None
        return self._stopped() if task.woken_by == "signal" else None

    def _stopped(self) -> str:
        self._count_failures()
        return "interrupted"

    def _end(self, result: str) -> None:
        step, sent = self.step, self._sent
        judge_as_timed_out(self.run, self.task, result, sent)
        for copy in sent.children if step.losers != "leave" else ():
            self.run.cancel(copy, interrupt=step.losers == "interrupt")
        self._expect({"ev": "hedged", "result": result})
        if result == "ok" and self._budget is not None:
            self._budget.succeeded()
        sent.join = None
        sent.clear()
        if self.task.family is not None:
            self.task.family.ungrouped.clear()

    def _expect(self, due: Json) -> None:
        where = {"task": self.task.id, "step": self.step.place, "retry": self.step.name}
        self.run.log.expect(only_when_called_for, due | where)

    def child_decided(self) -> None:
        if self.task.wait == "hedge":
            self.run.wake(self.task, "children")

    def child_ended(self) -> None:
        """Only answers count."""

    def waits(self, graph: WaitGraph) -> Waits | None:
        if self._copy_remains() and self._next_copy_at < self._deadline:
            return None
        graph.scanned += len(self._sent.children)
        return graph.outcomes([copy for copy in self._sent.children if copy.outcome is None])


POLICY = Policy(
    vocabulary=(
        Vocabulary(
            since=2,
            exact={
                "copy": "task step retry n",
                "copy_denied": "task step retry",
                "hedged": "task step retry result",
            },
            words={"on": "hedge", "hedged.result": "ok child timeout interrupted"},
        ),
    ),
    hooks=HOOKS,
    steps={"hedge": Hedge},
    notes={
        "copy": 'sends copy {n} of "{retry}"',
        "copy_denied": 'is denied a further copy of "{retry}"',
        "hedged": 'its hedge "{retry}" ends: {result}',
    },
    waits={"hedge": WaitWords("waits in {step} for a copy to answer")},
)
