"""Retries, their backoff and their budgets. The accounts' core counts the attempts."""

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks, Objection
from ..accounts.invariants import attempt_cap
from ..conformance.agenda import READY
from ..conformance.run import Run
from ..conformance.state import INTERRUPTED, OVERDUE, TURN_ENDS, Error, Flow, Resource, Task
from ..conformance.steps import Step, follow_steps
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.laws import UNIT_UNIFORM
from ..model.values import Value, count, duration, items, number
from ..result import Json
from ..rules import Charge, Rule, describe, lifecycle
from ..units import BILLION, LARGEST_VALUE, SECOND
from .table import Policy, ResourceType

BACKOFF = Rule("policy.backoff", "A backoff lies in the range that its formula and jitter allow.")

# Billionths of a token a second, over nanoseconds, accrue exactly in this unit.
_TOKEN = BILLION * SECOND
_THOUSAND = 1000


class BudgetSettings:
    """In billionths of a token."""

    def __init__(self, keys: Keys) -> None:
        self.tokens = keys.plain("tokens", number)
        self.per_request = keys.plain("per_request", number, 0)
        self.per_second = keys.plain("per_second", number, 0)


class ThrottleSettings:
    """In thousandths of a token."""

    def __init__(self, keys: Keys) -> None:
        self.tokens = keys.finite("tokens", number) * _THOUSAND // BILLION
        self.ratio = keys.plain("ratio", number) * _THOUSAND // BILLION


class Allowance:
    """What pays for retries and for a hedge's copies."""

    def enter(self, now: int) -> None:
        """A retry or hedge begins."""

    def failed(self) -> None:
        """An attempt or copy has failed in a way that may be tried again."""

    def succeeded(self) -> None:
        """An attempt or copy has succeeded."""

    def allows(self, now: int) -> bool:
        raise NotImplementedError

    def would_allow_after_a_failure(self, now: int) -> bool:
        return self.allows(now)

    def spend(self, now: int) -> bool:
        """Pays for one more, if it can."""
        return self.allows(now)


class Bucket(Allowance):
    def __init__(self, settings: BudgetSettings, began: int) -> None:
        self._settings = settings
        self._level = settings.tokens * SECOND
        self._filled_at = began

    def _fill(self, now: int, bonus: int) -> None:
        gain = (now - self._filled_at) * self._settings.per_second + bonus * SECOND
        self._level = min(self._level + gain, self._settings.tokens * SECOND)
        self._filled_at = now

    def enter(self, now: int) -> None:
        if self._settings.per_request:
            self._fill(now, self._settings.per_request)

    def allows(self, now: int) -> bool:
        self._fill(now, 0)
        return self._level >= _TOKEN

    def spend(self, now: int) -> bool:
        enough = self.allows(now)
        self._level -= _TOKEN * enough
        return enough


class Throttle(Allowance):
    def __init__(self, settings: ThrottleSettings) -> None:
        self._settings = settings
        self._level = settings.tokens

    def failed(self) -> None:
        self._level = max(0, self._level - _THOUSAND)

    def succeeded(self) -> None:
        self._level = min(self._level + self._settings.ratio, self._settings.tokens)

    def allows(self, now: int) -> bool:
        return 2 * self._level > self._settings.tokens

    def would_allow_after_a_failure(self, now: int) -> bool:
        return 2 * (self._level - _THOUSAND) > self._settings.tokens


def _full_allowance(settings: BudgetSettings | ThrottleSettings, now: int) -> Allowance:
    return Bucket(settings, now) if isinstance(settings, BudgetSettings) else Throttle(settings)


class BudgetAccount(account.Resource):
    """Its allowance holds the most that the true one can: not every loss of a token is logged."""

    has_occupancy = False

    def __init__(self, name: str, settings: BudgetSettings | ThrottleSettings) -> None:
        super().__init__(name, settings)
        self.begin(0)

    def features(self) -> list[str]:
        return ["budget"]

    def begin(self, now: int) -> None:
        self.allowance = _full_allowance(self.settings, now)


HOOKS = Hooks()


def _budget_of(accounts: Accounts, task: account.Task, event: Json) -> BudgetAccount | None:
    name = accounts.step(event).get("budget")
    budget = name and accounts.find(accounts.name_for(task, name))
    return budget if isinstance(budget, BudgetAccount) else None


def _is_paid_for(accounts: Accounts, event: Json) -> bool:
    """Whether this is the first event to show that one more attempt or copy was allowed."""
    waits = accounts.step(event).get("backoff") not in (None, "none")
    return event["ev"] == "backoff" or (event["n"] > 1 and not waits)


@HOOKS.invariant("policy.budget", "attempt", "backoff", "copy", observed=False, only_with="budget")
def within_budget(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A retry or a hedge's copy is denied exactly when its budget has less than one token, or its
    throttle no more than half of its tokens."""
    # That no retry is denied without cause is for conformance to check.
    if event.get("n") == 1:
        return
    budget = _budget_of(accounts, task, event)
    if budget and _is_paid_for(accounts, event):
        allowance = budget.allowance
        allows = (
            allowance.allows if event["ev"] == "copy" else allowance.would_allow_after_a_failure
        )
        if not allows(accounts.now):
            lack = (
                "less than one token" if isinstance(allowance, Bucket) else "lost half its tokens"
            )
            raise Objection(f'{describe(event)}, but "{budget.name}" has {lack}', task.seq)


@HOOKS.on("attempt", "backoff", "copy", observed=False, only_with="budget")
def pay(accounts: Accounts, task: account.Task, event: Json) -> None:
    if budget := _budget_of(accounts, task, event):
        if event.get("n") == 1:
            budget.allowance.enter(accounts.now)
        elif _is_paid_for(accounts, event):
            if event["ev"] != "copy":
                budget.allowance.failed()
            budget.allowance.spend(accounts.now)


@HOOKS.on("retry_ended", "copy_denied", "hedged", observed=False, only_with="budget")
def settle(accounts: Accounts, task: account.Task, event: Json) -> None:
    if budget := _budget_of(accounts, task, event):
        result = event.get("result", "denied")
        budget.rejected += result == "denied"
        if result in ("succeeded", "ok"):
            budget.allowance.succeeded()
        elif event["ev"] == "retry_ended" and result in ("exhausted", "denied"):
            budget.allowance.failed()


class Budget(Resource):
    """A budget or a throttle."""

    def __init__(self, run: Run, name: str, settings: BudgetSettings | ThrottleSettings) -> None:
        super().__init__(name)
        self.allowance = _full_allowance(settings, run.log.now)

    def enter(self, now: int) -> None:
        self.allowance.enter(now)

    def spend(self, now: int) -> bool:
        return self.allowance.spend(now)

    def failed(self) -> None:
        self.allowance.failed()

    def succeeded(self) -> None:
        self.allowance.succeeded()


class Backoff:
    """A `backoff` with a `base`."""

    def __init__(self, keys: Keys) -> None:
        self.place = keys.at("jitter")
        self.base = keys.value("base", duration)
        self.cap = keys.value("cap", duration, "forever")
        self.factor = keys.plain("factor", number, 2)
        self.add = Value(keys.place, drawn=False)
        self.scale = [BILLION, BILLION]
        if isinstance(keys.get("jitter"), dict):
            jitter = keys.nested("jitter")
            self.jitter = "add" if "add" in jitter.written else "scale"
            if self.jitter == "add":
                self.add = jitter.value("add", duration)
            else:
                bounds = items(jitter.get("scale"), jitter.at("scale"), length=2)
                self.scale = [number(bound, jitter.at("scale")) for bound in bounds]
            jitter.finish()
        else:
            self.jitter = keys.word("jitter", "none", "full", "equal", "decorrelated")
        keys.finish()


class Delays:
    """The waits that a backoff allows within one entry to its retry."""

    def __init__(self, backoff: Backoff, run: Run, task: Task) -> None:
        self._backoff = backoff
        self._base = min(run.take(backoff.base, task), LARGEST_VALUE)
        self._cap = min(run.take(backoff.cap, task), LARGEST_VALUE)
        self._add = run.take(backoff.add, task)
        self._delay = min(self._cap, self._base)
        self._last_wait = self._base
        self._run = run
        # The range of the present draw, and the most that it may come to.
        self._low = self._high = self._ceiling = 0

    def next_range(self) -> tuple[int, int]:
        self._ceiling = self._cap if self._backoff.jitter == "decorrelated" else LARGEST_VALUE
        self._low, self._high = self._next_uncapped()
        return min(self._low, self._ceiling), min(self._high, self._ceiling)

    def observe(self, wait: int) -> None:
        """Counts the wait by its place in its range, after the event that shows it."""
        self._last_wait = wait
        # The language leaves open whether the largest duration cuts off the range or the draw.
        if self._low < self._ceiling and self._low < self._high <= LARGEST_VALUE:
            width, offset = self._high - self._low + 1, wait - self._low
            most = 1 if wait == self._ceiling else (offset + 1) / width
            seq = self._run.log.seq - 1
            self._run.draws.spread(self._backoff.place, UNIT_UNIFORM, seq).observe(
                offset / width, most
            )

    def _next_uncapped(self) -> tuple[int, int]:
        delay, jitter = self._delay, self._backoff.jitter
        self._delay = min(self._cap, delay * self._backoff.factor // BILLION)
        if jitter == "full":
            return 0, delay
        if jitter == "equal":
            return delay // 2, delay
        if jitter == "decorrelated":
            return self._base, max(self._base, 3 * self._last_wait)
        low, high = (delay * factor // BILLION for factor in self._backoff.scale)
        return low, high + self._add


class Retry(Step):
    loops = True

    def read(self, keys: Keys) -> None:
        self.name = keys.name("retry")
        self.attempts = self.times = keys.value("attempts", count, 3)
        self.budget = keys.optional("budget", self.run.all(Budget))
        self.errors = keys.since(2).causes("errors")
        self.backoff: Backoff | Value | None = None
        written = keys.get("backoff", "none")
        if isinstance(written, dict) and "base" in written:
            self.backoff = Backoff(keys.nested("backoff"))
        elif written != "none":
            self.backoff = keys.value("backoff", duration)
        self.body = self.read_body(keys, "do")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        run, backoff = self.run, self.backoff
        attempts = run.take(self.attempts, task)
        if attempts == 0:
            return None
        delays = Delays(backoff, run, task) if isinstance(backoff, Backoff) else backoff
        if self.budget is not None:
            self.budget.at(task).enter(self.log.now)
        outer = task.attempt
        failures: dict[str, int] = {}
        n = 0
        result: str | None = None
        while result is None:
            n += 1
            self._begin_attempt(task, n)
            task.attempt = n, failures
            first_child = run.tasks_submitted
            error = yield from follow_steps(self.body, task)
            if error is not None:
                self._drop_children(task, first_child)
            result = self._result(task, error, last=n == attempts)
            if result is None and delays and (stop := (yield from self._wait(task, delays))):
                error, result = stop, "interrupted"
        due = {"task": task.id, "step": self.place, "retry": self.name, "result": result}
        rule = within_budget if result == "denied" else lifecycle.STEPS
        self.log.expect(rule, {"ev": "retry_ended", **due})
        task.attempt = outer
        return error

    def _begin_attempt(self, task: Task, n: int) -> None:
        due = {"ev": "attempt", "task": task.id, "step": self.place, "retry": self.name, "n": n}
        self.log.expect(lifecycle.STEPS, due)

    def _result(self, task: Task, error: Error | None, last: bool) -> str | None:
        """How the retry ends after an attempt, or None if it goes on."""
        budget = self.budget and self.budget.at(task)
        if error is None:
            if budget:
                budget.succeeded()
            return "succeeded"
        if error.name == "interrupted" or task.overdue:
            return "interrupted"
        if error.cause not in self.errors:
            return "unretried"
        if budget:
            budget.failed()
        if last:
            return "exhausted"
        return "denied" if budget and not budget.spend(self.log.now) else None

    def _drop_children(self, task: Task, first_child: int) -> None:
        family = task.family
        while family and family.unjoined:
            child = next(reversed(family.unjoined))
            if child.id < first_child:
                return
            family.remove(child)

    def _wait(self, task: Task, delays: Delays | Value) -> Flow:
        if error := self.run.check_interrupt(task, self):
            return error
        if isinstance(delays, Delays):
            shortest, longest = delays.next_range()
        else:
            shortest = longest = self.run.take(delays, task)
        due = {"ev": "backoff", "task": task.id, "step": self.place}
        until = self.log.expect_until(BACKOFF, due, shortest, longest)
        if isinstance(delays, Delays):
            delays.observe(until - self.log.now)
        self.run.wait(task, self, "backoff", until, READY)
        yield TURN_ENDS
        if task.woken_by is not None:
            return INTERRUPTED
        task.wait = None
        return OVERDUE if task.overdue else None


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    if event["ev"] == "backoff" and due.get("result") == "exhausted":
        return Charge(attempt_cap, f"{describe(event)}, but the retry has had its last attempt")
    if event.get("result") == "denied" and due.get("ev") in ("attempt", "backoff", "drew"):
        return Charge(within_budget, f"{describe(event)}, but no budget lacks a token")
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=1,
            exact={
                "attempt": "task step retry n",
                "backoff": "task step until?",
                "retry_ended": "task step retry result",
            },
            observed={
                "attempt": "task retry n limit? step?",
                "backoff": "task until? step?",
                "retry_ended": "task retry result step?",
            },
            words={"retry": "", "retry_ended.result": "succeeded exhausted denied interrupted"},
            figures={"budget": ""},
        ),
        Vocabulary(
            since=2, words={"retry_ended.result": "unretried"}, figures={"retry_throttle": ""}
        ),
    ),
    resources={
        "budget": ResourceType(BudgetSettings, BudgetAccount, Budget),
        "retry_throttle": ResourceType(ThrottleSettings, BudgetAccount, Budget),
    },
    hooks=HOOKS,
    steps={"retry": Retry},
    rules=(BACKOFF,),
    explain=_explain,
    notes={
        "attempt": 'begins attempt {n} of "{retry}"',
        "retry_ended": 'its retry "{retry}" ends: {result}',
    },
)
