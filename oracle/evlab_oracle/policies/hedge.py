"""Hedges, which send further copies of a slow call and take the first to complete."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial

from ..accounts import state as account
from ..accounts.causes import throw
from ..accounts.families import is_cancelled_by_its_parent
from ..accounts.fold import Accounts
from ..accounts.hooks import CLOSE, Hooks, Objection
from ..accounts.retries import Retries, Retry
from ..conformance.family import SEEN_BY_A_JOIN, Watch
from ..conformance.forks import CANCELS, INTERRUPTS, ParentStep
from ..conformance.joins import child_error, judge_as_timed_out
from ..conformance.state import INTERRUPTED, TIMEOUT, TURN_ENDS, Effect, Error, Flow, Task
from ..health.awaited import Awaited
from ..health.graph import Waits
from ..health.waits import WaitGraph
from ..log.formats import CAUSES, OUTCOMES, Vocabulary
from ..model.keys import Keys
from ..model.values import Unit, count, duration
from ..result import Json
from ..rules import Rule, describe
from ..units import FOREVER
from ..why.trail import send_another_copy, use_up_attempts
from .retry import Budget
from .table import Policy, WaitWords

_LOSERS: dict[str, list[Effect]] = {
    "interrupt": [CANCELS, INTERRUPTS],
    "cancel": [CANCELS],
    "leave": [],
}


@dataclass(slots=True)
class Race:
    """A step that sends copies, in the accounts. A try is a copy that was sent or denied."""

    drawn: dict[str, int] = field(default_factory=dict)
    copies: dict[account.Task, None] = field(default_factory=dict)
    tries: int = 0
    early_tries: int = 0
    last_try_at: int = 0
    last_try_seq: int = -1
    failures: int = 0
    won: bool = False
    # The copy whose cause `child` would have, if not simply the first.
    blamed: account.Task | None = None
    # When the last copy that was sent got its outcome, if that was before it started.
    dropped_at: int = FOREVER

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


def race_of(accounts: Accounts, copy: account.Task) -> Race | None:
    race = accounts.part(Races).get(copy.parent) if copy.parent else None
    return race if race and copy in race.copies else None


def _has_other_rules(accounts: Accounts, event: Json) -> bool:
    return event["step"] in accounts.racing_places and "hedge" not in accounts.step(event)


HOOKS = Hooks(racing_steps=("hedge",))
on = partial(HOOKS.on, observed=False, only_with="races")


@HOOKS.invariant("policy.hedge", "copy", "copy_denied", observed=False)
def only_when_called_for(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A hedge sends at most `copies`, each after `after` or for one that failed, and none once one
    has completed. It is `ok` only then, and fails with `child` only when all have failed, or one
    has with a cause outside `errors`."""
    if event["ev"] == "copy" and _has_other_rules(accounts, event):
        return
    race, step = accounts.part(Races)[task], accounts.step(event)
    if "hedge" not in step or race.tries >= race.setting(step, "copies", count, 2):
        fault = "no copy remains"
    elif race.won:
        fault = "a copy has completed"
    elif race.blamed:
        fault = "a copy has failed with a cause outside `errors`"
    elif race.is_early(step, accounts.now) and race.early_tries >= race.failures:
        fault = "`after` has not passed, and no copy has newly failed"
    else:
        return
    raise Objection(f"{describe(event)}, but {fault}", race.last_try_seq)


@HOOKS.on("hedged", part_of=only_when_called_for)
def true_result(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = accounts.part(Races)[task]
    has_failed = race.blamed is not None or 0 < race.failures == len(race.copies)
    earned = {"ok": race.won, "child": has_failed}
    if not earned.get(event["result"], True) and not _has_other_rules(accounts, event):
        raise Objection(f"{describe(event)}, which its copies do not bear out", race.last_try_seq)


@on("drew")
def draw(accounts: Accounts, task: account.Task, event: Json) -> None:
    place, _, key = str(event["place"]).rpartition(".")
    if place in accounts.racing_places:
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
        is_hedge = "hedge" in accounts.step(event)
        send_another_copy(accounts, task, event, None if is_hedge else "its visibility")


@on("copy_denied")
def count_denial(accounts: Accounts, task: account.Task, event: Json) -> None:
    accounts.part(Retries).figures[event["retry"]].denied += 1


@on("submitted")
def send(accounts: Accounts, task: account.Task, event: Json) -> None:
    if task.parent and task.forked_in in accounts.racing_places:
        accounts.part(Races)[task.parent].copies[task] = None


@on(*OUTCOMES)
def answer(accounts: Accounts, task: account.Task, event: Json) -> None:
    race = race_of(accounts, task)
    if race is None or task.outcome not in SEEN_BY_A_JOIN:
        return
    race.won = race.won or task.outcome == "completed"
    race.failures += task.outcome != "completed"
    errors = accounts.scenario.steps[task.forked_in].get("errors")
    is_fatal = errors is not None and task.cause is not None and task.cause not in errors
    # A loser is cancelled only after the result has been decided.
    if is_fatal and not is_cancelled_by_its_parent(task, event):
        race.blamed = min(race.blamed or task, task, key=lambda copy: copy.seq)


@on("hedged")
def end(accounts: Accounts, task: account.Task, event: Json) -> None:
    race, result = accounts.part(Races).pop(task), event["result"]
    figures = accounts.part(Retries).figures[event["retry"]]
    figures.succeeded += result == "ok"
    figures.failed += result != "ok"
    for copy in race.copies:
        copy.left_at = accounts.now
    if result == "child":
        throw(
            accounts, task, event["step"], (race.blamed or next(iter(race.copies))).cause or "fault"
        )
        if race.blamed and "deliver" in accounts.step(event):
            use_up_attempts(task, next(iter(race.copies)), race.tries, race.blamed.cause or "fault")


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
    keys = [key for hooks in accounts.hook_sets for key in hooks.racing_steps]
    for step in map(accounts.scenario.steps.__getitem__, accounts.racing_places):
        kind = next(step[key] for key in keys if key in step)
        figures.setdefault(step.get("as") or kind, Retry())


class RacingStep(ParentStep):
    """One that sends copies of a child."""

    group: str | None = None

    def read_race(self, keys: Keys, key: str) -> None:
        self.read_fork(keys, key)
        self.name = keys.name("as", self.kind.name)


class Racing(Awaited):
    """Such a step in progress."""

    def __init__(self, step: RacingStep, task: Task, copies: int, rule: Rule) -> None:
        self.step, self.run, self.task, self.rule = step, step.run, task, rule
        self.untried = copies
        self.sent: Watch[Task] = Watch()

    def look(self) -> str | None:
        """The result, if there is one by now."""
        raise NotImplementedError

    def calls_for_copy(self) -> bool:
        raise NotImplementedError

    def try_copy(self) -> Generator[bool, None, str | None]:
        """Returns a result only if an interrupt stops the fork."""
        raise NotImplementedError

    def next_turn(self) -> tuple[int, bool]:
        """When a wait ends unless a copy wakes it, and whether that is a timeout."""
        raise NotImplementedError

    def child_error(self) -> Error:
        raise NotImplementedError

    def leave_copies(self) -> None:
        """Follows the cancels that come before `hedged`."""
        raise NotImplementedError

    def follow(self) -> Flow:
        self.sent.join = self
        result = yield from self.try_copy()
        while result is None and (result := self.look()) is None:
            result = yield from (self.try_copy() if self.calls_for_copy() else self._wait())
        errors = {"timeout": TIMEOUT, "interrupted": INTERRUPTED}
        error = self.child_error() if result == "child" else errors.get(result)
        self.end(result)
        return error

    def copy_remains(self) -> bool:
        return self.untried > 0 and not self.task.overdue

    def send(
        self, on_submit: Callable[[Task], None] | None = None
    ) -> Generator[bool, None, str | None]:
        copies: list[Task] = []
        error = yield from self.step.fork(self.task, copies, 1, on_submit=on_submit)
        self.sent.add(copies)
        return self.stopped() if error is INTERRUPTED else None

    def _wait(self) -> Generator[bool, None, str | None]:
        run, task = self.run, self.task
        until, is_timeout = self.next_turn()
        run.begin_wait(task, self.step, "hedge", None, until)
        task.target = self
        yield TURN_ENDS
        if task.woken_by is None and is_timeout:
            run.on_deadline(task)
        task.wait = task.target = None
        return self.stopped() if task.woken_by == "signal" else None

    def stopped(self) -> str:
        return "interrupted"

    def time_out(self) -> str:
        due = {"ev": "timed_out", "task": self.task.id, "step": self.step.place}
        self.run.log.expect(self.rule, due)
        return "timeout"

    def end(self, result: str) -> None:
        judge_as_timed_out(self.run, self.task, result, self.sent)
        self.leave_copies()
        self.expect({"ev": "hedged", "result": result})
        self.sent.join = None
        self.sent.clear()
        if self.task.family is not None:
            self.task.family.ungrouped.clear()

    def expect(self, due: Json) -> None:
        where = {"task": self.task.id, "step": self.step.place, "retry": self.step.name}
        self.run.log.expect(self.rule, due | where)

    def child_decided(self) -> None:
        if self.task.wait == "hedge":
            self.run.wake(self.task, "children")

    def child_ended(self) -> None:
        """Only answers count."""

    def answers(self, graph: WaitGraph) -> Waits:
        graph.scanned += len(self.sent.children)
        return graph.outcomes([copy for copy in self.sent.children if copy.outcome is None])


class Hedge(RacingStep):
    def read(self, keys: Keys) -> None:
        self.read_race(keys, "hedge")
        self.after = keys.value("after", duration)
        self.copies = self.times = keys.value("copies", count, 2)
        self.timeout = keys.value("timeout", duration, "forever")
        self.losers = keys.word("losers", "interrupt", "cancel", "leave")
        self.budget = keys.optional("budget", self.run.all(Budget))
        self.fatal_causes = frozenset(CAUSES) - keys.since(3).causes("errors")
        self.effects = [*self.effects, *_LOSERS[self.losers]]

    def follow(self, task: Task) -> Flow:
        values = self.after, self.copies, self.timeout
        after, copies, timeout = (self.run.take(value, task) for value in values)
        if copies == 0:
            return None
        hedging = Hedging(self, task, after, copies, self.run.deadline(timeout))
        if hedging.budget is not None:
            hedging.budget.enter(self.log.now)
        return (yield from hedging.follow())


class Hedging(Racing):
    def __init__(self, step: Hedge, task: Task, after: int, copies: int, deadline: int) -> None:
        super().__init__(step, task, copies, only_when_called_for)
        self._hedge = step
        self.budget = step.budget and step.budget.at(task)
        self._after, self._deadline = after, deadline
        self._next_copy_at = self._failures = self._made_up_for = 0

    def look(self) -> str | None:
        run, sent, known_failures = self.run, self.sent, self._failures
        self._count_failures()
        if sent.completed:
            return "ok"
        if self._failures > known_failures and self._fatal_answers():
            return "child"
        if not sent.undecided and not self.copy_remains():
            return "child"
        if run.check_interrupt(self.task, self.step):
            return "interrupted"
        return self.time_out() if run.log.now >= self._deadline else None

    def _fatal_answers(self) -> list[Task]:
        """For when no copy has completed."""
        fatal = self._hedge.fatal_causes
        copies = self.sent.children if fatal else ()
        return [each for each in copies if each.outcome in SEEN_BY_A_JOIN and each.cause in fatal]

    def child_error(self) -> Error:
        return child_error(self._fatal_answers() or self.sent.children)

    def _count_failures(self) -> None:
        sent = self.sent
        while self._failures < len(sent.children) - sent.undecided - sent.completed:
            self._failures += 1
            if self.budget is not None:
                self.budget.failed()

    def calls_for_copy(self) -> bool:
        if not self.copy_remains():
            return False
        makes_up = self._made_up_for < self._failures
        self._made_up_for += makes_up
        return makes_up or self.run.log.now >= self._next_copy_at

    def try_copy(self) -> Generator[bool, None, str | None]:
        budget, n = self.budget, len(self.sent.children) + 1
        denied = n > 1 and budget is not None and not budget.spend(self.run.log.now)
        self.expect({"ev": "copy_denied"} if denied else {"ev": "copy", "n": n})
        self.untried -= 1
        self._next_copy_at = self.run.deadline(self._after)
        return None if denied else (yield from self.send())

    def next_turn(self) -> tuple[int, bool]:
        until = min(self._deadline, self._next_copy_at if self.copy_remains() else FOREVER)
        return until, until == self._deadline

    def stopped(self) -> str:
        self._count_failures()
        return super().stopped()

    def leave_copies(self) -> None:
        for copy in self.sent.children if self._hedge.losers != "leave" else ():
            self.run.cancel(copy, interrupt=self._hedge.losers == "interrupt")

    def end(self, result: str) -> None:
        super().end(result)
        if result == "ok" and self.budget is not None:
            self.budget.succeeded()

    def waits(self, graph: WaitGraph) -> Waits | None:
        if self.copy_remains() and self._next_copy_at < self._deadline:
            return None
        return self.answers(graph)


POLICY: Policy = Policy(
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
        "hedged": 'stops sending copies of "{retry}": {result}',
    },
    waits={"hedge": WaitWords("waits in {step} for a copy to answer")},
)
