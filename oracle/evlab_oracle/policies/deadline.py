"""Deadlines, which bound a piece of work and all that it has started."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ..accounts import state as account
from ..accounts.causes import is_part, throw
from ..accounts.fold import Accounts
from ..accounts.hooks import ANY_OF_A_TASK, CLOSE, Hooks, Objection
from ..accounts.nest import Nest
from ..conformance.pool import Pool
from ..conformance.state import TIMEOUT, Flow, Scope, Task
from ..conformance.steps import Step, follow_steps
from ..conformance.timers import Timer
from ..log.formats import OUTCOMES, Vocabulary
from ..model.keys import Keys
from ..model.values import duration
from ..result import Json
from ..rules import describe
from ..units import FOREVER
from ..why.blame import note_fault, why_overdue
from .table import Policy

_WAITS = frozenset(("sleep", "backoff", "waiting", "compute"))
_DONE_TO_A_TASK = frozenset(("cancelled", "cancel_signal", "expired", "overtaken"))


class Term(Nest[account.Task]):
    """A deadline in the accounts. Once it has expired, `until` and `seq` are the expiry's."""

    def __init__(self, outer: Term | None, accounts: Accounts, event: Json) -> None:
        super().__init__(outer)
        self.place: str = event["step"]
        self.until: int = event.get("until", FOREVER)
        self.propagates = accounts.step(event).get("propagate") is not False
        self.seq = accounts.seq
        self.expired = False


@dataclass(slots=True)
class Bound:
    """What the accounts know of a task that is inside a deadline."""

    # The innermost of an ancestor; and its own, outermost first.
    within: Term | None = None
    own: tuple[Term, ...] = ()
    doomed_by: Term | None = None
    # The event that began its wait, if that heeds interrupts.
    wait: Json | None = None
    # When it must have left that wait, and by whose expiry.
    stop_by: tuple[int, Term] | None = None

    @property
    def innermost(self) -> Term | None:
        return self.own[-1] if self.own else self.within

    def check(self, task: account.Task, now: int, goes_on: bool) -> None:
        if self.stop_by and now > self.stop_by[0]:
            raise Objection(f"task {task.id} has waited on past a deadline", self.stop_by[1].seq)
        term = self.doomed_by
        if term and task.outcome is None and (goes_on or now > max(term.until, task.submitted_at)):
            raise Objection(f"a deadline has doomed task {task.id}, yet it goes on", term.seq)


class Bounds(dict[account.Task, Bound]):
    def __init__(self, accounts: Accounts) -> None:
        super().__init__()
        self._accounts = accounts

    def overdue_by(self, task: account.Task, place: str) -> list[Term]:
        """The deadlines that make a task overdue at a step."""
        bound = self.get(task)
        if bound is None or not (bound.own or bound.doomed_by):
            return []
        terms = [t for t in bound.own if t.expired and ".finally[" not in place[len(t.place) :]]
        if bound.doomed_by and (".finally[" not in place or is_part(self._accounts, task)):
            terms.append(bound.doomed_by)
        return terms

    def own(self, task: account.Task, event: Json) -> Term:
        terms = self[task].own if task in self else ()
        term = next((each for each in terms if each.place == event["step"]), None)
        if term is None:
            raise Objection(f"{describe(event)}, but it is in no such deadline", rule=on_time)
        return term

    def hurry(self, task: account.Task, term: Term) -> None:
        """Notes when a task that may have become overdue must have left its wait."""
        bound = self[task]
        if bound.wait and not bound.stop_by and self.overdue_by(task, bound.wait["step"]):
            bound.stop_by = self._accounts.now + self._grace(bound.wait), term

    def _grace(self, wait: Json) -> int:
        """On the real clock the log does not show whether a wait had just been woken."""
        accounts = self._accounts
        if wait["ev"] in ("sleep", "backoff"):
            return 0
        if accounts.header["clock"] != "virtual":
            return FOREVER
        if wait["ev"] == "waiting":
            return 0
        scenario, replica = accounts.scenario, accounts.task(wait["task"]).replica
        cores = scenario.cores_of(replica.service if replica else None)
        return FOREVER if cores.limited else int(wait.get("check", FOREVER))


HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="deadline")
where_one_can_expire = partial(HOOKS.on, observed=False, only_with="expiries")


def _heeds(accounts: Accounts, event: Json) -> bool:
    step = accounts.step(event)
    is_known = bool(step) or accounts.is_injected(event)
    return is_known and step.get("on_interrupt") != "ignore" and event.get("on") != "exit"


@HOOKS.invariant("policy.deadline", "expired", "deadline_ended", observed=False)
def on_time(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A deadline expires once, when it is due, and is `met` only if it has not."""
    term = accounts.part(Bounds).own(task, event)
    early = event["ev"] == "expired" and accounts.now < term.until
    late = accounts.now > term.until and accounts.header["clock"] == "virtual"
    if term.expired != (event.get("result") == "expired"):
        state = "has expired" if term.expired else "has not expired"
        raise Objection(f"{describe(event)}, but the deadline {state}", term.seq)
    if early or (late and not term.expired):
        raise Objection(f"{describe(event)}, but it is due at t {term.until}", term.seq)


@HOOKS.invariant("policy.overdue", ANY_OF_A_TASK, observed=False, only_with="expiries")
def nothing_outlives_it(accounts: Accounts, task: account.Task, event: Json) -> None:
    """No work that heeds interrupts outlives a deadline: what it dooms is cancelled, and an
    overdue task leaves its wait and begins no further wait, attempt or copy."""
    bound = accounts.part(Bounds).get(task)
    if bound and (bound.stop_by or bound.doomed_by):
        bound.check(task, accounts.now, event["ev"] in ("started", "completed", "failed"))


@where_one_can_expire("sleep", "backoff", "waiting", "attempt", "copy", part_of=nothing_outlives_it)
def begins_nothing(accounts: Accounts, task: account.Task, event: Json) -> None:
    terms = accounts.part(Bounds).overdue_by(task, event["step"])
    if terms and (event["n"] > 1 if "n" in event else _heeds(accounts, event)):
        raise Objection(f"{describe(event)}, but the task is overdue", terms[0].seq)


@where_one_can_expire(CLOSE, part_of=nothing_outlives_it)
def none_is_left_over(accounts: Accounts, nobody: account.Task, end: Json) -> None:
    for task, bound in accounts.part(Bounds).items() if accounts.status != "watchdog" else ():
        bound.check(task, accounts.now, goes_on=False)


@on("deadline")
def begin(accounts: Accounts, task: account.Task, event: Json) -> None:
    bound = accounts.part(Bounds).setdefault(task, Bound())
    bound.own += (Term(bound.innermost, accounts, event),)


@on("expired")
def expire(accounts: Accounts, task: account.Task, event: Json) -> None:
    bounds = accounts.part(Bounds)
    term = bounds.own(task, event)
    task.overdue = why_overdue(accounts, task, term.place, term.seq)
    term.expired, term.until, term.seq = True, accounts.now, accounts.seq
    bounds.hurry(task, term)
    for doomed in term.descendants() if term.propagates else ():
        bounds[doomed].doomed_by, doomed.overdue = term, task.overdue
        bounds.hurry(doomed, term)


@on("deadline_ended")
def end(accounts: Accounts, task: account.Task, event: Json) -> None:
    bounds = accounts.part(Bounds)
    term = bounds.own(task, event)
    bounds[task].own = tuple(each for each in bounds[task].own if each is not term)
    term.close()
    if term.expired:
        throw(accounts, task, term.place, "timeout")
        if task.overdue:
            note_fault(task, "timeout", task.overdue)
        if not bounds.overdue_by(task, term.place):
            task.overdue = None


@where_one_can_expire("submitted")
def inherit(accounts: Accounts, task: account.Task, event: Json) -> None:
    bounds = accounts.part(Bounds)
    if task.parent and (bound := bounds.get(task.parent)):
        bound.wait = bound.stop_by = None
        if within := bound.innermost:
            within.members[task] = None
            terms = (t for t in bounds.overdue_by(task.parent, task.forked_in) if t.propagates)
            bounds[task] = Bound(within, doomed_by=next(terms, None))


@where_one_can_expire(ANY_OF_A_TASK)
def follow_wait(accounts: Accounts, task: account.Task, event: Json) -> None:
    bounds, name = accounts.part(Bounds), event["ev"]
    if name not in _DONE_TO_A_TASK and (bound := bounds.get(task)):
        bound.wait = event if name in _WAITS and _heeds(accounts, event) else None
        bound.stop_by = None
        if name == "compute" and (terms := bounds.overdue_by(task, event.get("step", ""))):
            bounds.hurry(task, terms[0])
    if name in ("started", "resumed") and task.beneath and (bound := bounds.get(task.beneath)):
        bound.wait = bound.stop_by = None


@on("work_exited", *OUTCOMES)
def forget(accounts: Accounts, task: account.Task, event: Json) -> None:
    bounds = accounts.part(Bounds)
    if task in bounds and task.ended and (within := bounds.pop(task).within):
        within.remove(task)


class Deadline(Step):
    def read(self, keys: Keys) -> None:
        self.length = keys.value("deadline", duration)
        self.propagates = keys.flag("propagate", True)
        self.body = self.read_body(keys, "do")

    def follow(self, task: Task) -> Flow:
        where: Json = {"task": task.id, "step": self.place}
        length = self.run.take(self.length, task)
        until = self.log.expect_until(on_time, {"ev": "deadline", **where}, length, length)
        scope = task.scope = Scope(task, self.propagates)
        expiry, expire = {"ev": "expired", **where}, partial(self._expire, task, scope)
        timer = scope.timer = Timer(self.run.timers, on_time, expiry, expire, is_timeout=True)
        if until < FOREVER:
            timer.set(until)
        error = yield from follow_steps(self.body, task)
        result = "expired" if scope.expired else "met"
        self.log.expect(on_time, {"ev": "deadline_ended", **where, "result": result})
        timer.cancel()
        task.leave(scope)
        return TIMEOUT if scope.expired else error

    def _expire(self, task: Task, scope: Scope) -> None:
        if self._ends_its_wait(task, scope):
            self.run.on_deadline(task)
        scope.expired = True
        self._nudge(task)
        for doomed in sorted(scope.descendants() if self.propagates else (), key=lambda t: t.id):
            doomed.doomed = True
            if doomed.outcome is None:
                self._cancel(doomed)
            if doomed.at_work:
                self._nudge(doomed)

    def _ends_its_wait(self, task: Task, scope: Scope) -> bool:
        if task.wait in (None, "exit") or task.thread.top is not task:
            return False
        heeds = task.step is not None and task.step.stops and scope in task.own_scopes()
        return heeds or (self.propagates and task.target is not None and bool(scope.members))

    def _cancel(self, task: Task) -> None:
        pool, parent = task.pool, task.parent
        self.run.time_out(task)
        if isinstance(pool, Pool) and task in pool.blocked:
            del pool.blocked[task]
            pool.submit_returns(task, parent)
        elif pool is not None and not task.at_work:
            pool.cancelled_in_queue(task)

    def _nudge(self, task: Task) -> None:
        task.review()
        if task.overdue and task.step and task.step.stops and task.thread.top is task:
            self.run.interrupt(task)


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=2,
            exact={
                "deadline": "task step until?",
                "expired": "task step",
                "deadline_ended": "task step result",
                "interrupt_observed cancelled": "cause?",
            },
            words={"cause": "timeout", "deadline_ended.result": "met expired"},
        ),
    ),
    hooks=HOOKS,
    steps={"deadline": Deadline},
    notes={
        "deadline": "sets a deadline in {step}",
        "expired": "its deadline in {step} expires",
        "deadline_ended": "leaves its deadline: {result}",
    },
)
