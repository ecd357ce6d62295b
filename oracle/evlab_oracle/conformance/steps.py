"""What every step has in common, and the steps that need no resource."""

from collections.abc import Callable
from typing import Any

from ..accounts.invariants import true_snapshot
from ..log.formats import CAUSES
from ..model.injections import multiplied, origins
from ..model.keys import Keys
from ..model.values import BadScenario, Value, count, duration, items, number, probability
from ..result import Json
from ..rules import closure, lifecycle
from ..units import BILLION, FOREVER
from .agenda import READY, SETTLE
from .log import Departure
from .run import Run
from .state import INTERRUPTED, TURN_ENDS, AnyStep, Error, Flow, Task

# Reads a list of steps at a place.
ReadSteps = Callable[[Any, str], list[AnyStep]]


class Step(AnyStep):
    """A step reads its own keys, and follows a task through itself."""

    def __init__(self, run: Run, keys: Keys, read_steps: ReadSteps) -> None:
        self.run = run
        self.log = run.log
        self.place = keys.place
        self._read_steps = read_steps
        self.read(keys)

    def read(self, keys: Keys) -> None:
        raise NotImplementedError

    def read_body(self, keys: Keys, key: str) -> list[AnyStep]:
        body = self._read_steps(keys.get(key, []), keys.at(key))
        self.bodies = [*self.bodies, body]
        return body

    def read_on_interrupt(self, keys: Keys) -> None:
        self.stops = keys.word("on_interrupt", "stop", "ignore") == "stop"


def follow_steps(steps: list[AnyStep], task: Task) -> Flow:
    for step in steps:
        error = step.act(task) if step.simple else (yield from step.follow(task))
        if task.wait:
            yield TURN_ENDS
            error = step.wake(task)
        if error is not None:
            return task.interruption if error is INTERRUPTED else error
    return None


class Sleep(Step):
    simple = True

    def read(self, keys: Keys) -> None:
        self.length = keys.value("sleep", duration)
        self.read_on_interrupt(keys)

    def act(self, task: Task) -> Error | None:
        if (task.thread.marked or task.overdue) and self.run.check_interrupt(task, self):
            return INTERRUPTED
        run, log = self.run, self.log
        length = self.length.entry(task.ordinal, log.now)
        shortest, longest = length.take()
        due = {"ev": "sleep", "task": task.id, "step": self.place}
        if task.kind.slowed_by and shortest < FOREVER and run.slowdowns(task):
            until = self._expect_slowed(task, due, length, shortest, longest)
        else:
            until = log.expect_until(lifecycle.STEPS, due, shortest, longest)
            if shortest < longest:
                run.observe(length, until - log.now, until - log.now)
        run.wait(task, self, "sleep", until, READY)
        return None

    def wake(self, task: Task) -> Error | None:
        task.wait = None
        return INTERRUPTED if task.woken_by else None

    def _expect_slowed(self, task: Task, due: Json, length: Value, low: int, high: int) -> int:
        """The log shows only the product, so the draw is known to lie among its origins."""
        log = self.log
        factors = self.run.slowdowns(task)
        shortest, longest = multiplied(low, factors), multiplied(high, factors)
        until = log.within("until", log.now + shortest, log.now + longest)
        least, most = origins(until - log.now, factors)
        if least > most:
            raise Departure(closure.VALUES, cause="no duration is slowed to that length")
        log.expect(lifecycle.STEPS, {**due, "until": until})
        self.run.observe(length, max(least, low), min(most, high))
        return until


class Compute(Step):
    def read(self, keys: Keys) -> None:
        self.length = keys.value("compute", duration)
        self.check_every = keys.value("check_every", duration, "forever")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        length = self.run.take(self.length, task)
        check = max(1, self.run.take(self.check_every, task))
        length = self.run.slowed(task, length)
        replica = task.replica
        if replica and replica.ready_at is not None and (warmup := replica.service.settings.warmup):
            length = multiplied(length, [warmup.factor(self.log.now - replica.ready_at)])
        return self.run.cores_of(task).compute(task, self, self.run.at_cost(task, length), check)


class Fail(Step):
    simple = True

    def read(self, keys: Keys) -> None:
        self.error = Error(keys.since(2).word("error", *CAUSES))
        written = keys.get("fail")
        self.by_attempt = isinstance(written, dict) and written.keys() == {"first"}
        if self.by_attempt:
            self.value = keys.nested("fail").value("first", count)
        else:
            self.value = keys.value("fail", probability)

    def act(self, task: Task) -> Error | None:
        if self.by_attempt:
            chance = BILLION * self._fails_this_attempt(task)
        else:
            chance = self.run.take(self.value, task)
        place = self.value.entry(task.ordinal, self.log.now).place
        return self.error if self.run.toss(task, self.place, chance, place) else None

    def _fails_this_attempt(self, task: Task) -> bool:
        attempt, taken = task.attempt or (1, {})
        if self.place not in taken:
            taken[self.place] = self.run.take(self.value, task)
        return attempt <= taken[self.place]


class Choose(Step):
    def read(self, keys: Keys) -> None:
        self.weights = []
        self.branches = []
        for index, written in enumerate(items(keys.get("choose"), keys.at("choose"))):
            branch = keys.other(written, f"{keys.at('choose')}[{index}]")
            self.weights.append(branch.value("weight", number, 1))
            self.branches.append(branch.place)
            self.read_body(branch, "do")
            branch.finish()
        self.per_request = keys.since(3).word("per", "attempt", "request") == "request"
        if self.per_request and any(weight.drawn for weight in self.weights):
            raise BadScenario(keys.at("per"), "with `request` the weights must be plain")
        self.run.has_subjects = self.run.has_subjects or self.per_request

    def follow(self, task: Task) -> Flow:
        weights = [self.run.take(weight, task) for weight in self.weights]
        possible = [index for index, share in enumerate(weights) if share]
        if not possible:
            return None
        named = self.log.event.get("value")
        branch = int(named) if named is not None and named in possible else possible[0]
        due = {"ev": "chose", "task": task.id, "step": self.place, "value": branch}
        is_drawn = True
        if self.per_request and self.log.event == due:
            is_drawn = task.subject_now().is_first(self.place, branch, self.log.seq)
        self.log.expect(lifecycle.STEPS, due)
        if is_drawn:
            self.run.draws.choice(self.branches, weights, branch, self.log.seq - 1)
        return (yield from follow_steps(self.bodies[branch], task))


class Repeat(Step):
    loops = True

    def read(self, keys: Keys) -> None:
        self.rounds = self.times = keys.value("repeat", count)
        self.body = self.read_body(keys, "do")

    def follow(self, task: Task) -> Flow:
        around, error = task.subject_now() if self.run.has_subjects else None, None
        for n in range(1, self.run.take(self.rounds, task) + 1):
            due = {"ev": "round", "task": task.id, "step": self.place, "n": n}
            self.log.expect(lifecycle.STEPS, due)
            if around is not None:
                task.subject = around.within(self.place, n)
            if error := (yield from follow_steps(self.body, task)):
                break
        task.subject = around
        return error


class Try(Step):
    def read(self, keys: Keys) -> None:
        self.body = self.read_body(keys, "try")
        self.catch = None if keys.get("catch") is None else self.read_body(keys, "catch")
        self.cleanup = self.read_body(keys, "finally")
        self.caught = keys.since(2).causes("errors")
        if self.catch is None and keys.since(2).get("errors") is not None:
            raise BadScenario(keys.at("errors"), "it needs a `catch`")

    def follow(self, task: Task) -> Flow:
        error = yield from follow_steps(self.body, task)
        if error is not None and self.catch is not None and error.cause in self.caught:
            error = yield from follow_steps(self.catch, task)
        if self.cleanup:
            task.count_cleanup(1)
            error = (yield from follow_steps(self.cleanup, task)) or error
            task.count_cleanup(-1)
        return error


class Settle(Step):
    def read(self, keys: Keys) -> None:
        if not keys.flag("settle", False):
            raise BadScenario(keys.at("settle"), "true is due")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        if error := self.run.check_interrupt(task, self):
            return error
        self.run.begin_wait(task, self, "settle", None, FOREVER)
        self.run.agenda.schedule(task.thread, self.log.now, SETTLE)
        yield TURN_ENDS
        task.wait = None
        return INTERRUPTED if task.woken_by else None


class Snapshot(Step):
    simple = True

    def read(self, keys: Keys) -> None:
        self.name = keys.name("snapshot")
        if self.name == "end":
            raise BadScenario(keys.at("snapshot"), '"end" is reserved')

    def act(self, task: Task) -> Error | None:
        due = {"ev": "snapshot", "task": task.id, "step": self.place, "name": self.name}
        if not self.run.resources:
            self.log.expect(true_snapshot, due)
        for name in self.run.resources:
            # The accounts have held these against the occupancy.
            figures = {key: self.log.within(key, 0, FOREVER) for key in ("active", "queued")}
            self.log.expect(true_snapshot, {**due, "res": name, **figures})
        return None
