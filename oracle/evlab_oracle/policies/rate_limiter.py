"""Rate limiters: a token bucket, or so many permits in each period."""

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks, Objection
from ..conformance.agenda import READY
from ..conformance.log import Log
from ..conformance.run import Run
from ..conformance.state import INTERRUPTED, REJECTED, TURN_ENDS, Flow, Resource, Task
from ..conformance.steps import Step
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.request_keys import read_per_key
from ..model.values import BadScenario, count, duration, number
from ..result import Json
from ..rules import Rule
from ..units import BILLION, FOREVER, LARGEST_VALUE, SECOND
from .table import Policy, ResourceType, WaitWords

TURN = Rule(
    "policy.limiter",
    "A rate limiter gives each caller the next free turn, and refuses exactly those whose turn "
    "lies beyond their `timeout`.",
)

# Billionths of a token a second, over nanoseconds, accrue exactly in this unit.
_TOKEN = BILLION * SECOND


class LimiterSettings:
    """A bucket has a `rate`, in billionths of a token a second, and no period."""

    def __init__(self, keys: Keys) -> None:
        self.per_key = read_per_key(keys)
        self.rate = self.period_ns = 0
        if keys.get("rate") is not None:
            self.rate = keys.finite("rate", number)
            self.size = keys.finite("burst", count, 1)
        else:
            self.size = keys.finite("permits", count)
            self.period_ns = keys.finite("period", duration)
        others = ("permits", "period") if self.rate else ("burst",)
        if any(keys.get(key) is not None for key in others):
            raise BadScenario(keys.place, "it has either a `rate` or `permits` in a `period`")


class Schedule:
    """The turns given so far, packed as tightly as the rate allows. It keeps no balance."""

    def __init__(self, settings: LimiterSettings, began: int) -> None:
        self._settings, self._began = settings, began
        # On the scale of `_position`, where the turns so far end.
        self._end = 0
        self._width = _TOKEN if settings.rate else 1

    def _position(self, time: int) -> int:
        settings, elapsed = self._settings, time - self._began
        if settings.rate:
            return elapsed * settings.rate
        return elapsed // settings.period_ns * settings.size

    def allows(self, time: int) -> bool:
        return self._end + self._width <= self._position(time) + self._settings.size * self._width

    def is_clear(self, time: int) -> bool:
        return self._end <= self._position(time)

    def add(self, time: int, waited: bool) -> None:
        # A bucket's wait was rounded up, by less than a nanosecond.
        earliest = time - (waited and self._settings.rate > 0)
        self._end = max(self._end, self._position(earliest)) + self._width


class LimiterAccount(account.Resource):
    noun = "rate limiter"
    waited_on = "turn"
    refuses = True

    def __init__(self, name: str, settings: LimiterSettings) -> None:
        super().__init__(name, settings)
        self.passed = 0
        self.begin(0)

    def can_be_observed(self) -> bool:
        return False

    def is_as_new(self, now: int) -> bool:
        return not self.queued and self.schedule.is_clear(now)

    def begin(self, now: int) -> None:
        self.schedule = Schedule(self.settings, now)
        self.last_turn_seq = -1
        # The time of each waiter's turn, by the `seq` of its wait.
        self.turns: dict[int, int] = {}

    def leave(self, since: int, seq: int, now: int) -> None:
        super().leave(since, seq, now)
        self.turns.pop(seq, None)

    def turn_of(self, task: account.Task) -> int | None:
        return self.turns.get(task.wait[3]) if task.wait else None

    def give_turn(self, time: int, now: int, seq: int) -> None:
        self.schedule.add(time, waited=time > now)
        self.last_turn_seq = seq


HOOKS = Hooks()


@HOOKS.invariant("policy.rate", "passed", observed=False)
def within_rate(accounts: Accounts, task: account.Task, event: Json) -> None:
    """No limiter gives turns above its rate, and nobody passes before their turn."""
    limiter = accounts.named(event, LimiterAccount)
    turn = limiter.turn_of(task)
    if not (limiter.schedule.allows(accounts.now) if turn is None else turn <= accounts.now):
        message = f'task {task.id} passes "{limiter.name}" sooner than its rate allows'
        raise Objection(message, task.wait[3] if task.wait else limiter.last_turn_seq)


@HOOKS.on("waiting", observed=False, only_with="rate_limiter", part_of=within_rate)
def turns_within_rate(accounts: Accounts, task: account.Task, event: Json) -> None:
    if event["on"] == "turn":
        limiter, turn = accounts.named(event, LimiterAccount), event.get("until", FOREVER)
        if turn - accounts.now < LARGEST_VALUE and not limiter.schedule.allows(turn):
            message = f'"{limiter.name}" gives task {task.id} a turn sooner than its rate allows'
            raise Objection(message, limiter.last_turn_seq)


@HOOKS.on("waiting", observed=False, only_with="rate_limiter")
def reserve(accounts: Accounts, task: account.Task, event: Json) -> None:
    if event["on"] == "turn":
        limiter = accounts.named(event, LimiterAccount)
        turn = limiter.turns[accounts.seq] = event.get("until", FOREVER)
        limiter.give_turn(turn, accounts.now, accounts.seq)


@HOOKS.on("passed")
def let_pass(accounts: Accounts, task: account.Task, event: Json) -> None:
    limiter, now = accounts.named(event, LimiterAccount), accounts.now
    limiter.passed += 1
    if task.wait and limiter.turn_of(task) is not None:
        limiter.wait_ns.append(now - task.wait[2])
    else:
        limiter.wait_ns.append(0)
        limiter.give_turn(now, now, accounts.seq)


class Limiter(Resource):
    """`wait_ns` brings the balance up to date, and `take` then draws on it."""

    holds_the_refused = False

    def __init__(self, name: str, log: Log) -> None:
        super().__init__(name)
        self._log = log

    def is_as_new(self) -> bool:
        return not self.wait_ns(self._log.now) and self.is_full()

    def is_full(self) -> bool:
        raise NotImplementedError

    def wait_ns(self, now: int) -> int:
        raise NotImplementedError

    def take(self) -> None:
        raise NotImplementedError


class Bucket(Limiter):
    def __init__(self, name: str, settings: LimiterSettings, log: Log) -> None:
        super().__init__(name, log)
        self._rate = settings.rate
        self._level = self._most = settings.size * _TOKEN
        self._filled_at = log.now

    def is_full(self) -> bool:
        return self._level == self._most

    def wait_ns(self, now: int) -> int:
        self._level = min(self._most, self._level + (now - self._filled_at) * self._rate)
        self._filled_at = now
        return max(0, -((self._level - _TOKEN) // self._rate))

    def take(self) -> None:
        self._level -= _TOKEN


class Periods(Limiter):
    holds_the_refused = True

    def __init__(self, name: str, settings: LimiterSettings, log: Log) -> None:
        super().__init__(name, log)
        self._period_ns = settings.period_ns
        self._balance = self._permits = settings.size
        self._period_began = log.now

    def is_full(self) -> bool:
        return self._balance == self._permits

    def begin(self, now: int) -> None:
        self._period_began = now

    def wait_ns(self, now: int) -> int:
        periods, elapsed = divmod(now - self._period_began, self._period_ns)
        self._period_began = now - elapsed
        self._balance = min(self._permits, self._balance + periods * self._permits)
        if self._balance > 0:
            return 0
        return (1 + -self._balance // self._permits) * self._period_ns - elapsed

    def take(self) -> None:
        self._balance -= 1


def _make_limiter(run: Run, name: str, settings: LimiterSettings) -> Limiter:
    return (Bucket if settings.rate else Periods)(name, settings, run.log)


class Take(Step):
    def read(self, keys: Keys) -> None:
        self.limiter = keys.lookup("take", self.run.all(Limiter))
        self.timeout = keys.value("timeout", duration, "forever")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        limiter, timeout = self.limiter.at(task), self.run.take(self.timeout, task)
        if error := self.run.check_interrupt(task, self):
            return error
        wait = min(limiter.wait_ns(self.log.now), LARGEST_VALUE)
        passes = wait <= timeout
        if passes:
            limiter.take()
        else:
            wait = timeout if limiter.holds_the_refused else 0
        if wait and (error := (yield from self._wait(task, "turn" if passes else "refusal", wait))):
            return error
        self._expect("passed" if passes else "refused", task)
        return None if passes else REJECTED

    def _expect(self, name: str, task: Task, **fields: object) -> None:
        due = {"ev": name, "task": task.id, "step": self.place, "res": self.limiter.at(task).name}
        self.log.expect(TURN, due | fields)

    def _wait(self, task: Task, on: str, length: int) -> Flow:
        until = self.log.now + length
        self._expect("waiting", task, on=on, until=until)
        self.run.wait(task, self, on, until, READY)
        yield TURN_ENDS
        if task.woken_by is not None:
            return INTERRUPTED
        task.wait = None
        return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=2,
            exact={"passed": "task step res"},
            words={"on": "turn refusal"},
            figures={"rate_limiter": "passed"},
        ),
    ),
    resources={"rate_limiter": ResourceType(LimiterSettings, LimiterAccount, _make_limiter)},
    hooks=HOOKS,
    steps={"take": Take},
    rules=(TURN,),
    notes={"passed": 'passes "{res}"'},
    waits={
        "turn": WaitWords('waits for its turn at "{res}"'),
        "refusal": WaitWords('is held by "{res}", which will refuse it'),
    },
)
