"""Semaphores, and the steps that use them. The accounts' core keeps the permits."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from ..accounts import state as account
from ..accounts.invariants import conservation
from ..conformance.agenda import DEADLINE
from ..conformance.lines import ORDERS, Lines
from ..conformance.run import Run
from ..conformance.state import (
    INTERRUPTED,
    TIMEOUT,
    TURN_ENDS,
    AnyStep,
    Error,
    Flow,
    Replica,
    Request,
    Resource,
    Task,
)
from ..conformance.steps import Step, follow_steps
from ..health.awaited import AnyoneWho, Awaited
from ..health.graph import Node, Waits
from ..health.stall import Bottleneck, Words
from ..health.suspect import Suspect
from ..health.suspicion import ObservedGraph
from ..health.waits import Crash, WaitGraph
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.request_keys import read_per_key
from ..model.values import BadScenario, count, duration
from ..result import Json
from ..rules import Charge, Rule, describe, lifecycle
from ..units import FOREVER
from .limits import MOST_PERMITS, Limit, Sample, read_limit
from .table import Policy, ResourceType, WaitWords

GRANT = Rule(
    "policy.grant",
    "A free permit goes to whoever asks, or is next in the line; others wait or are refused.",
)
ADAPTIVE_LIMIT = Rule(
    "policy.adaptive_limit", "An adaptive limit changes exactly as its algorithm and samples say."
)
_WORDS = Words("semaphore", 'a permit of "{}"', 'tasks that need a permit of "{}"', "permit holder")
_UNOWNED_WORDS = _WORDS._replace(holder=None, verb="release")
# The causes that an adaptive limit takes for drops. Any other gives no sample.
_DROPS = ("timeout", "rejected")

# Waiters in order, with the permits that each wants.
Line = OrderedDict[Task, int]


def _signed_count(written: Any, place: str) -> int:
    owed = type(written) is int and written < 0
    return -count(-written, place) if owed else count(written, place)


class SemaphoreSettings:
    def __init__(self, keys: Keys) -> None:
        self.fair = keys.flag("fair", True)
        self.per_key = read_per_key(keys)
        self.order = keys.since(4).word("order", "fifo", *ORDERS)
        if self.order in ORDERS and not self.fair:
            raise BadScenario(keys.at("order"), "only a fair semaphore has one")
        self.owned = (keys.since(2) if keys.exact else keys).flag("owned", True)
        self.permits = keys.plain("permits", count if self.owned or keys.exact else _signed_count)
        self.adapt: Limit | None = None
        if keys.since(2).get("adapt") is not None:
            self.adapt = read_limit(keys.nested("adapt"), self.permits)
        if not self.owned and (self.adapt or keys.get("capacity") is not None):
            raise BadScenario(keys.place, "`capacity` and `adapt` need owned permits")
        fixed = self.owned and not self.adapt
        self.capacity = keys.plain("capacity", count, keys.get("permits") if fixed else "unlimited")


def _bottleneck(name: str, owned: bool, holders: int) -> Bottleneck:
    return Bottleneck(_WORDS, name, holders) if owned else Bottleneck(_UNOWNED_WORDS, name)


class SemaphoreAccount(account.Semaphore, Suspect):
    def waits(self, graph: ObservedGraph) -> Waits | None:
        blocks = self.free <= 0 if graph.stuck else self.holders and self.is_closed()
        return Waits(self._releasers(graph)) if blocks else None

    def is_closed(self) -> bool:
        # A request that has ended may be about to log its release.
        return self.free <= 0 and all(request and request.live for request in self.holders)

    def _releasers(self, graph: ObservedGraph) -> Iterator[account.Task]:
        for request, grants in self.holders.items():
            live = request.live if request else {}
            takers = [task for task in grants if task in live]
            # In a stuck run only the witness is sought, and the task that took it is the best one.
            yield from takers if graph.stuck and takers else live

    def bottleneck(self) -> Bottleneck:
        return _bottleneck(self.name, self.owned, len(self.holders))


def _deduct(taken: Counter[Replica | None], at: Replica | None, permits: int) -> None:
    def rank(replica: Replica | None) -> tuple[bool, str, int]:
        place = (replica.service.settings.name, replica.index) if replica else ("", 0)
        return replica is not at, *place

    while permits:
        first = at if at in taken else min(taken, key=rank)
        given = min(permits, taken[first])
        permits, taken[first] = permits - given, taken[first] - given
        if not taken[first]:
            del taken[first]


class Semaphore(Resource, Awaited):
    may_be_a_signal = True

    def __init__(self, run: Run, name: str, settings: SemaphoreSettings) -> None:
        super().__init__(name)
        self.run = run
        self.log = run.log
        self.settings = settings
        self.free = settings.permits
        # Overtaken waiters stand ahead of the others; those woken to try again stand in no line.
        self.overtaken: Line = OrderedDict()
        self.waiters: Line = OrderedDict()
        self.woken: Line = OrderedDict()
        # Under `turns` and `priority`, the waiters stand in these too.
        self.lines = Lines(settings.order) if settings.order in ORDERS else None
        # Who holds permits in a `hold`, and how many; and where each request took any other way.
        self.holders: dict[Task, int] = {}
        self.raw_holders: dict[Request, Counter[Replica | None]] = {}
        # Only for an adaptive limit: the permits out, and each open `hold`'s time and inflight.
        self.limit = copy(settings.adapt)
        self._active = 0
        self._admissions: dict[Task, list[tuple[int, int]]] = {}

    def is_as_new(self) -> bool:
        has_a_line = self.waiters or self.overtaken or self.woken
        is_held = self.holders or self.raw_holders
        return self.free == self.settings.permits and not (has_a_line or is_held or self.limit)

    def due(self, name: str, task: Task, step: Step | None, permits: int = 1) -> Json:
        due = {"ev": name, "task": task.id, "res": self.name}
        if step is not None:
            due["step"] = step.place
        return due if permits == 1 else due | {"count": permits}

    def first_waiter(self) -> tuple[Task, int] | None:
        if self.lines is not None and self.waiters:
            first = self.lines.next_entry()
            return first, self.waiters[first]
        return next(iter((self.overtaken or self.waiters).items()), None)

    def lets_pass(self, newcomer: Task) -> bool:
        """Whether it may get permits ahead of the waiters."""
        if not self.settings.fair:
            return True
        return self.lines is not None and self.lines.is_outranked_by(newcomer)

    def join_line(self, task: Task, permits: int) -> None:
        self.waiters[task] = permits
        if self.lines is not None:
            self.lines.add(task)

    def leave_line(self, task: Task) -> int:
        """Returns the permits that it wanted, or 0."""
        if self.lines is not None and task in self.waiters:
            self.lines.remove(task)
        return self.waiters.pop(task, 0) or self.overtaken.pop(task, 0) or self.woken.pop(task, 0)

    def give_up(self, task: Task) -> None:
        wanted = self.leave_line(task)
        if wanted > 1 or (wanted and self.lines is not None):
            self.serve()

    def serve(self, most_woken: int = FOREVER) -> None:
        unclaimed = self.free
        while (
            most_woken
            and unclaimed > 0
            and (first := self.first_waiter())
            and first[1] <= unclaimed
        ):
            waiter, permits = first
            self.leave_line(waiter)
            if self.lines is not None:
                self.lines.has_had_its_turn(waiter)
            unclaimed -= permits
            if self.settings.fair and isinstance(waiter.step, Acquire):
                self.grant(waiter, waiter.step, permits)
                self.run.wake(waiter, "grant")
            else:
                self.woken[waiter] = permits
                self.run.wake(waiter, "release")
                most_woken -= 1

    def grant(self, task: Task, step: Acquire, permits: int) -> None:
        self.log.expect(GRANT, self.due("acquired", task, step, permits))
        self.free -= permits
        self._active += permits
        if isinstance(step, Hold):
            self.holders[task] = self.holders.get(task, 0) + permits
            if self.limit:
                self._admissions.setdefault(task, []).append((self.log.now, self._active))
            if task.replica is not self.replica:
                task.undone_by_a_crash += (partial(self._end_crashed_hold, task, step, permits),)
        elif task.request is not None and self.settings.owned:
            task.request.permits[self] = task.request.permits.get(self, 0) + permits
            self.raw_holders.setdefault(task.request, Counter())[task.replica] += permits

    def _end_crashed_hold(self, task: Task, step: Step, permits: int) -> None:
        if self.settings.owned:
            self.release(task, step, permits, "crashed")
        else:
            self._end_hold(task, permits)

    def take_back(self, task: Task) -> None:
        shared = self.replica is None
        if shared and task.request and (permits := self.raw_holders[task.request][task.replica]):
            self.release(task, None, permits)

    def release(
        self, task: Task, step: Step | None, permits: int, cause: str | None = None
    ) -> None:
        """`cause` is that of the error with which a `hold` ends."""
        self.log.expect(conservation, self.due("released", task, step, permits))
        self.free += permits
        rise = 0
        if isinstance(step, Hold):
            self._end_hold(task, permits)
            if task.replica is not self.replica:
                task.undone_by_a_crash = task.undone_by_a_crash[:-1]
            rise = self._adapt(self.limit, task, cause) if self.limit else 0
        elif task.request and self in task.request.permits:
            self._give_back(task.request, task.replica, permits)
        if self.waiters or self.overtaken:
            self.serve(permits + max(0, rise))

    def _end_hold(self, task: Task, permits: int) -> None:
        self._active -= permits
        self.holders[task] -= permits
        if not self.holders[task]:
            del self.holders[task]

    def _give_back(self, request: Request, at: Replica | None, permits: int) -> None:
        held = min(permits, request.permits[self])
        self._active -= held
        request.permits[self] -= held
        if not request.permits[self]:
            del request.permits[self], self.raw_holders[request]
        else:
            _deduct(self.raw_holders[request], at, held)

    def _adapt(self, limit: Limit, task: Task, cause: str | None) -> int:
        """Follows the sample of a `hold` that has ended, and returns the change of the limit."""
        since, inflight = self._admissions[task].pop()
        if task not in self.holders:
            del self._admissions[task]
        if cause is not None and cause not in _DROPS:
            return 0
        before = limit.permits
        if wanted := limit.wants():
            limit.take(self.run.take(wanted, task))
        limit.add(Sample(max(1, self.log.now - since), inflight, dropped=cause is not None))
        if limit.permits != before:
            due = {"ev": "limit_changed", "res": self.name, "value": limit.permits}
            self.log.expect(ADAPTIVE_LIMIT, due)
            self.free += limit.permits - before
        return limit.permits - before

    def request_ended(self, request: Request) -> None:
        del self.raw_holders[request]

    def waits(self, graph: WaitGraph) -> Waits | None:
        release = AnyoneWho("release", self.name)
        rescuers: list[Node] = [release]
        if self.run.services:
            graph.scanned += len(self.raw_holders)
            rescuers += (Crash(at) for taken in self.raw_holders.values() for at in taken if at)
        if self.free > 0:
            first = self.first_waiter()
            if first is None or first[1] <= self.free or self.woken:
                return None
            rescuers.append(Relief(self, first[0]))
        releasers = self._owners if self.settings.owned else self._signallers
        return Waits(chain(self.holders, releasers(graph, release)), rescuers)

    def _owners(self, graph: WaitGraph, release: AnyoneWho) -> Iterator[Node]:
        for request in self.raw_holders:
            graph.scanned += len(request.live)
            for task in request.live.values():
                if graph.reach.can_or_descendant(task, release):
                    yield task

    def _signallers(self, graph: WaitGraph, release: AnyoneWho) -> Iterator[Node]:
        """Those in its own line have nothing to give yet, so they make no cycle."""
        for candidate in graph.candidates(release):
            graph.scanned += 1
            if candidate not in self.waiters and candidate not in self.overtaken:
                yield candidate

    def bottleneck(self) -> Bottleneck:
        holders = len(self.holders) + len(self.raw_holders)
        return _bottleneck(self.name, self.settings.owned, holders)


@dataclass(frozen=True)
class Relief(Awaited):
    """Stands for what else could move a line whose first waiter wants more than is free."""

    semaphore: Semaphore
    first: Task

    def waits(self, graph: WaitGraph) -> Waits | None:
        # It may give up; or a newcomer may overtake it, and raise an adaptive limit.
        settings = self.semaphore.settings
        overtakes = not settings.fair or settings.order == "priority"
        tasks_to_come = [AnyoneWho("sample", self.semaphore.name)] if overtakes else []
        return Waits(rescuers=[self.first, *tasks_to_come])


class PermitStep(Step):
    def read_permits(self, keys: Keys, key: str) -> None:
        self.semaphore = keys.lookup(key, self.run.all(Semaphore))
        self.count = keys.since(2).value("count", count, 1)

    def take_count(self, task: Task) -> int:
        permits = self.run.take(self.count, task)
        return permits if permits < MOST_PERMITS else MOST_PERMITS


class Acquire(PermitStep):
    # Only a `hold` has one.
    body: list[AnyStep] | None = None

    def read(self, keys: Keys) -> None:
        self.read_wait(keys, "acquire")
        self.run.has_raw_permits = True

    def read_wait(self, keys: Keys, key: str) -> None:
        self.read_permits(keys, key)
        self.awaits = self.semaphore
        self.wait_words = f'permit of "{self.semaphore.name}"'
        self.timeout = keys.value("timeout", duration, "forever")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        timeout, permits = self.run.take(self.timeout, task), self.take_count(task)
        deadline = self.run.deadline(timeout)
        error = self._ask(task, permits, deadline) if permits else None
        while task.wait:
            yield TURN_ENDS
            error = self._wake(task, permits, deadline)
        if error is None and self.body is not None:
            error = yield from follow_steps(self.body, task)
            if permits:
                self.semaphore.at(task).release(task, self, permits, error.cause if error else None)
        return error

    def _ask(self, task: Task, permits: int, deadline: int) -> Error | None:
        """Like `_wake`, it may leave the task in its wait."""
        run, semaphore = self.run, self.semaphore.at(task)
        if (task.thread.marked or task.overdue) and (error := run.check_interrupt(task, self)):
            return error
        if permits <= semaphore.free and (not semaphore.waiters or semaphore.lets_pass(task)):
            semaphore.grant(task, self, permits)
        elif deadline == self.log.now:
            self.log.expect(GRANT, semaphore.due("refused", task, self, permits))
            return Error("rejected", refused_by=semaphore.name)
        else:
            self._line_up(task, permits, deadline)
        return None

    def _wake(self, task: Task, permits: int, deadline: int) -> Error | None:
        if task.woken_by is None:
            return self._time_out(task)
        if task.woken_by != "release":
            return INTERRUPTED if task.woken_by == "signal" else None
        semaphore = self.semaphore.at(task)
        if permits > semaphore.free:
            return self._overtaken(task, deadline)
        semaphore.grant(task, self, permits)
        semaphore.leave_line(task)
        return None

    def _line_up(self, task: Task, permits: int, deadline: int) -> None:
        due = self.semaphore.at(task).due("waiting", task, self, permits)
        due["on"] = "permit"
        if deadline < FOREVER:
            due["until"] = deadline
        self.log.expect(lifecycle.STEPS, due)
        self.run.wait(task, self, "permit", deadline, DEADLINE)
        self.semaphore.at(task).join_line(task, permits)

    def _overtaken(self, task: Task, deadline: int) -> Error | None:
        semaphore = self.semaphore.at(task)
        self.log.expect(GRANT, semaphore.due("overtaken", task, self))
        if error := self.run.check_interrupt(task, self):
            semaphore.give_up(task)
            return error
        semaphore.overtaken[task] = semaphore.woken.pop(task)
        task.wait, task.woken_by = "permit", None
        if deadline < FOREVER:
            self.run.agenda.schedule(task.thread, deadline, DEADLINE)
        return None

    def _time_out(self, task: Task) -> Error:
        self.run.on_deadline(task)
        self.log.expect(GRANT, self.semaphore.at(task).due("timed_out", task, self))
        task.wait = None
        self.semaphore.at(task).give_up(task)
        return TIMEOUT

    def stopped(self, task: Task) -> None:
        self.semaphore.at(task).give_up(task)

    def halt(self, task: Task) -> None:
        if self.semaphore.service is None and self.semaphore.at(task).leave_line(task):
            task.undone_by_a_crash += (self.semaphore.at(task).serve,)


class Hold(Acquire):
    def read(self, keys: Keys) -> None:
        self.read_wait(keys, "hold")
        if self.semaphore.limit:
            self.effects = [("sample", self.semaphore.name)]
        self.body = self.read_body(keys, "do")


class Release(PermitStep):
    simple = True

    def read(self, keys: Keys) -> None:
        self.read_permits(keys, "release")
        self.effects = [("release", self.semaphore.name)]

    def act(self, task: Task) -> Error | None:
        if permits := self.take_count(task):
            self.semaphore.at(task).release(task, self, permits)
        return None


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    if event["ev"] == "released" and due.get("ev") != "released":
        message = f'task {event["task"]} releases "{event["res"]}" where no step of it does so'
        return Charge(conservation, message)
    if event["ev"] == "limit_changed" and due.get("ev") != "limit_changed":
        return Charge(ADAPTIVE_LIMIT, f"{describe(event)}, but no sample changes the limit here")
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=1,
            exact={"acquired refused overtaken released": "task step res"},
            observed={"acquired refused released": "task res step?"},
            words={"on": "permit"},
            figures={"semaphore": "acquired released timed_out over_capacity"},
        ),
        Vocabulary(
            since=2,
            exact={"acquired refused released waiting": "count?", "limit_changed": "res value"},
        ),
    ),
    resources={"semaphore": ResourceType(SemaphoreSettings, SemaphoreAccount, Semaphore)},
    steps={"hold": Hold, "acquire": Acquire, "release": Release},
    rules=(GRANT, ADAPTIVE_LIMIT),
    explain=_explain,
    notes={
        "acquired": 'gets {permits} of "{res}"',
        "refused": 'is refused {permits} of "{res}"',
        "overtaken": 'is overtaken at "{res}"',
        "released": 'releases {permits} of "{res}"',
    },
    waits={"permit": WaitWords('waits for {permits} of "{res}"')},
)
