"""Circuit breakers, as Resilience4j has them."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.hooks import CLOSE, Hooks, Objection
from ..conformance.run import Run
from ..conformance.state import Error, Flow, Resource, Task
from ..conformance.steps import Step, follow_steps
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.values import BadScenario, count, duration, number
from ..result import Json
from ..rules import Rule, describe
from ..stops import Stop, commonest
from ..units import BILLION, FOREVER, SECOND, format_duration
from ..why.blame import costliest_stop, current_stop, last_fault, note_fault
from .table import Policy, ResourceType

CIRCUIT = Rule(
    "policy.breaker",
    "A breaker records how each guarded call ended, and turns exactly when its window or its "
    "waits say.",
)

_BAD_CALLS_KEPT = 50


class BreakerSettings:
    """Rates are in billionths."""

    def __init__(self, keys: Keys) -> None:
        self.by_time = isinstance(keys.get("window"), str)
        self.window = keys.finite("window", duration if self.by_time else count, 100)
        if self.by_time and self.window % SECOND:
            raise BadScenario(keys.at("window"), "whole seconds are due")
        self.min_calls = keys.finite("min_calls", count, 100)
        self.failure_rate = keys.finite("failure_rate", number, 0.5)
        self.slow_rate = keys.finite("slow_rate", number, 1)
        self.slow_after_ns = keys.plain("slow_after", duration, "60s")
        self.open_for_ns = keys.plain("open_for", duration, "60s")
        self.auto_half_open = keys.flag("auto_half_open", False)
        self.probes = keys.finite("probes", count, 10)
        self.probe_timeout_ns = keys.plain("probe_timeout", duration, "forever")
        self.errors = keys.causes("errors")
        if max(self.failure_rate, self.slow_rate) > BILLION:
            raise BadScenario(keys.place, "a rate is at most 1")
        if not self.open_for_ns or not self.probe_timeout_ns:
            raise BadScenario(keys.place, "`open_for` and `probe_timeout` must be above 0")


@dataclass
class StatePeriod:
    """A breaker's time in one state."""

    settings: BreakerSettings
    state: str
    since: int
    # The calls admitted, less those ignored.
    probes: int = 0

    @property
    def admits(self) -> bool:
        if self.state == "half_open":
            return self.probes < self.settings.probes
        return self.state == "closed"

    def timed_change(self, now: int) -> tuple[str, int] | None:
        """The next state and its time, if that has fallen due."""
        state, after = "open", FOREVER
        if self.state == "half_open":
            after = self.settings.probe_timeout_ns
        elif self.state == "open" and self.settings.auto_half_open:
            state, after = "half_open", self.settings.open_for_ns
        return (state, self.since + after) if self.since + after <= now else None


class BreakerAccount(account.Resource):
    """Goes by the states that the log shows, and keeps no window."""

    noun = "breaker"
    has_occupancy = False
    refuses = True
    refusal_cause = "open"

    def __init__(self, name: str, settings: BreakerSettings) -> None:
        super().__init__(name, settings)
        self.opened = self.open_ns = 0
        self.begin(0)

    def can_be_observed(self) -> bool:
        return False

    def begin(self, now: int) -> None:
        self.period = StatePeriod(self.settings, "closed", now)
        self.turned_seq = -1
        # What lay behind its last bad calls, and behind most of them when it last opened.
        self.bad_calls: deque[Stop] = deque(maxlen=_BAD_CALLS_KEPT)
        self.opened_by: Stop | None = None
        # The calls that it has admitted while half open, and that have not ended.
        self.trials: dict[account.Task, None] = {}

    def refusal_stop(self, seq: int) -> Stop:
        words = f'the breaker "{self.plain_name}" was open'
        if self.opened_by:
            words += ", after calls had failed or been slow"
        where = (self.replica.service, self.replica.index) if self.replica else None
        return Stop(
            ("breaker", self.plain_name), words, seq, self.opened_by, where, topic=self.topic
        )

    def turn(self, state: str, at: int) -> None:
        if self.period.state == "open":
            self.open_ns += at - self.period.since
        self.opened += state == "open"
        self.period = StatePeriod(self.settings, state, at)
        self.trials.clear()

    def finish(self, now: int) -> None:
        """Counts up to `now`, with the changes that no call came to log."""
        self._skip_whole_rounds(now)
        while change := self.period.timed_change(now):
            self.turn(*change)
        self.turn("closed", now)

    def _skip_whole_rounds(self, now: int) -> None:
        """Left alone, it may go round between open and half-open billions of times."""
        settings, period = self.settings, self.period
        if settings.auto_half_open and period.state != "closed":
            round_ns = settings.open_for_ns + settings.probe_timeout_ns
            rounds = (now - period.since) // round_ns
            self.opened += rounds
            self.open_ns += rounds * settings.open_for_ns
            period.since += rounds * round_ns


HOOKS = Hooks()


@HOOKS.invariant("policy.open_circuit", "admitted", observed=False)
def nothing_passes_while_open(accounts: Accounts, task: account.Task, event: Json) -> None:
    """Nothing passes an open breaker, which stays open for `open_for` and then admits only its
    `probes`. A closed one refuses nothing."""
    breaker = accounts.named(event, BreakerAccount)
    period = breaker.period
    if period.state == "open" or period.timed_change(accounts.now):
        raise Objection(
            f'task {task.id} passes "{breaker.name}", which is open', breaker.turned_seq
        )
    if not period.admits:
        message = f'task {task.id} passes the half-open "{breaker.name}", which has no probe left'
        raise Objection(message, breaker.turned_seq)


@HOOKS.on("turned", part_of=nothing_passes_while_open)
def stays_open(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, BreakerAccount)
    period, wait = breaker.period, breaker.settings.open_for_ns
    if not period.since <= event["at"] <= accounts.now or event["state"] == period.state:
        raise Objection(f"{describe(event)} cannot follow its last change", breaker.turned_seq)
    if period.state == "open" and (event["state"] == "closed" or event["at"] < period.since + wait):
        message = f"{describe(event)}, but it must be open for {format_duration(wait)}"
        raise Objection(f"{message} and then half-open", breaker.turned_seq)


@HOOKS.on("refused", observed=False, only_with="breaker", part_of=nothing_passes_while_open)
def closed_refuses_nothing(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, account.Resource)
    if isinstance(breaker, BreakerAccount) and breaker.period.state == "closed":
        raise Objection(f"{describe(event)}, although it is closed", breaker.turned_seq)


@HOOKS.on("admitted")
def take_probe(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, BreakerAccount)
    breaker.period.probes += 1
    if breaker.period.state == "half_open":
        breaker.trials[task] = None


@HOOKS.on("refused", observed=False, only_with="breaker")
def blame_the_trial(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, account.Resource)
    if isinstance(breaker, BreakerAccount) and breaker.trials:
        name, via = breaker.plain_name, current_stop(accounts, next(iter(breaker.trials)))
        words = f'the breaker "{name}" was half open, and waited for a trial call to end'
        stop = Stop(("trial", name), words, accounts.seq, via, topic=breaker.topic)
        note_fault(task, breaker.refusal_cause, stop)


@HOOKS.on("recorded")
def return_probe(accounts: Accounts, task: account.Task, event: Json) -> None:
    accounts.named(event, BreakerAccount).period.probes -= event["result"] == "ignored"


@HOOKS.on("recorded")
def note_bad_call(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, BreakerAccount)
    breaker.trials.pop(task, None)
    if event["result"] == "failed" and (fault := last_fault(task)):
        breaker.bad_calls.append(fault)
    elif accounts.now - task.started_at > breaker.settings.slow_after_ns:
        stop, ns = costliest_stop(accounts, task)
        if 2 * ns > breaker.settings.slow_after_ns:
            breaker.bad_calls.append(stop)


@HOOKS.on("turned")
def turn(accounts: Accounts, task: account.Task, event: Json) -> None:
    breaker = accounts.named(event, BreakerAccount)
    breaker.turn(event["state"], event["at"])
    breaker.turned_seq = accounts.seq
    if event["state"] == "open" and breaker.bad_calls:
        breaker.opened_by = commonest(breaker.bad_calls)
        breaker.bad_calls.clear()


@HOOKS.on(CLOSE, only_with="breaker")
def count_to_the_end(accounts: Accounts, nobody: account.Task, end: Json) -> None:
    for breaker in accounts.resources.values():
        if isinstance(breaker, BreakerAccount):
            breaker.finish(accounts.now)


class Call(NamedTuple):
    ended_at: int
    failed: bool
    slow: bool


class Window:
    """The results of one period that still count."""

    def __init__(self, settings: BreakerSettings, half_open: bool) -> None:
        self._settings = settings
        self._calls: deque[Call] = deque()
        self._failed = self._slow = 0
        self._most_calls = self._seconds = FOREVER
        if half_open:
            self._most_calls = settings.probes
        elif settings.by_time:
            self._seconds = settings.window // SECOND
        else:
            self._most_calls = settings.window

    def add(self, call: Call) -> None:
        self._calls.append(call)
        self._count(call, 1)
        too_old = call.ended_at // SECOND - self._seconds
        while len(self._calls) > self._most_calls or self._calls[0].ended_at // SECOND <= too_old:
            self._count(self._calls.popleft(), -1)

    def _count(self, call: Call, sign: int) -> None:
        self._failed += sign * call.failed
        self._slow += sign * call.slow

    def has_enough(self) -> bool:
        return len(self._calls) >= min(self._settings.min_calls, self._most_calls)

    def is_bad(self) -> bool:
        settings, size = self._settings, len(self._calls)
        fails = self._failed * BILLION >= settings.failure_rate * size
        return fails or self._slow * BILLION >= settings.slow_rate * size


class Breaker(Resource):
    """`where` is the `task` and `step` of a guard."""

    def __init__(self, run: Run, name: str, settings: BreakerSettings) -> None:
        super().__init__(name)
        self.log = run.log
        self.settings = settings
        self._begin_period("closed", run.log.now)

    def _begin_period(self, state: str, at: int) -> None:
        self._period = StatePeriod(self.settings, state, at)
        self._window = Window(self.settings, state == "half_open")

    def _expect(self, name: str, where: Json, **fields: object) -> None:
        self.log.expect(CIRCUIT, {"ev": name, **where, "res": self.name, **fields})

    def _turn(self, where: Json, state: str, at: int) -> None:
        self._expect("turned", where, state=state, at=at)
        self._begin_period(state, at)

    def _catch_up(self, where: Json) -> None:
        while change := self._period.timed_change(self.log.now):
            self._turn(where, *change)

    def admit(self, where: Json) -> bool:
        self._catch_up(where)
        now = self.log.now
        if self._period.state == "open" and now - self._period.since > self.settings.open_for_ns:
            self._turn(where, "half_open", now)
        admits = self._period.admits
        self._expect("admitted" if admits else "refused", where)
        self._period.probes += admits
        return admits

    def record(self, where: Json, result: str, took_ns: int) -> None:
        self._catch_up(where)
        self._expect("recorded", where, result=result)
        if result == "ignored":
            self._period.probes -= 1
        elif self._period.state != "open":
            slow = took_ns > self.settings.slow_after_ns
            self._window.add(Call(self.log.now, result == "failed", slow))
            if self._window.has_enough():
                self._judge(where)

    def _judge(self, where: Json) -> None:
        if self._window.is_bad():
            self._turn(where, "open", self.log.now)
        elif self._period.state == "half_open":
            self._turn(where, "closed", self.log.now)


class Guard(Step):
    def read(self, keys: Keys) -> None:
        self.breaker = keys.lookup("guard", self.run.all(Breaker))
        self.body = self.read_body(keys, "do")

    def follow(self, task: Task) -> Flow:
        where, began = {"task": task.id, "step": self.place}, self.log.now
        breaker = self.breaker.at(task)
        if not breaker.admit(where):
            return Error("open")
        is_shared = task.replica is not breaker.replica
        if is_shared:
            task.undone_by_a_crash += (partial(breaker.record, where, "ignored", 0),)
        error = yield from follow_steps(self.body, task)
        if is_shared:
            task.undone_by_a_crash = task.undone_by_a_crash[:-1]
        breaker.record(where, self._result(error), self.log.now - began)
        return error

    def _result(self, error: Error | None) -> str:
        if error is None:
            return "ok"
        return "failed" if error.cause in self.breaker.settings.errors else "ignored"


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=2,
            exact={
                "admitted": "task step res",
                "recorded": "task step res result",
                "turned": "task step res state at",
            },
            words={"recorded.result": "ok failed ignored", "turned.state": "open half_open closed"},
            figures={"breaker": "opened open_ns"},
        ),
    ),
    resources={"breaker": ResourceType(BreakerSettings, BreakerAccount, Breaker)},
    hooks=HOOKS,
    steps={"guard": Guard},
    rules=(CIRCUIT,),
    notes={
        "admitted": 'is admitted by "{res}"',
        "recorded": '"{res}" records its call as {result}',
        "turned": 'sees "{res}" turn {state}',
    },
)
