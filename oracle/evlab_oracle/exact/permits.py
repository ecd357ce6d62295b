"""Semaphores and gates, and the steps that use them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain

from ..rules import capacity, lifecycle, policy
from ..scenario import Keys, SemaphoreSettings
from ..units import FOREVER
from ..values import duration
from .agenda import DEADLINE
from .pool import Queue
from .run import Run
from .state import INTERRUPTED, TIMEOUT, TURN_ENDS, Error, Flow, Request, Task
from .steps import Step, follow_steps


class Semaphore:
    def __init__(self, run: Run, name: str, settings: SemaphoreSettings) -> None:
        self.run = run
        self.log = run.log
        self.name = name
        self.settings = settings
        self.usage = run.ledger.resources[name]
        self.free = settings.permits
        # Overtaken waiters stand ahead of the others; those woken to try again stand in no line.
        self.overtaken: Queue = OrderedDict()
        self.waiters: Queue = OrderedDict()
        self.woken: Queue = OrderedDict()
        # Who holds permits, with the `seq` of each grant.
        self.holders: dict[Task, list[int]] = {}
        self.raw_holders: dict[Request, None] = {}

    def queued_tasks(self) -> Iterator[Task]:
        return chain(self.woken, self.overtaken, self.waiters)

    def first_waiter(self) -> Task | None:
        return next(iter(self.overtaken or self.waiters), None)

    def leave_line(self, task: Task) -> None:
        for line in (self.waiters, self.overtaken, self.woken):
            line.pop(task, None)
        self.usage.queued -= 1
        self.usage.note_age(task.since, task.since_seq, self.log.now)

    def grant(self, task: Task, step: Acquire, waited: bool) -> None:
        log, usage, seq = self.log, self.usage, self.log.seq
        due = {"ev": "acquired", "task": task.id, "step": step.place, "res": self.name}
        log.expect(policy.GRANT, due)
        self.free -= 1
        usage.acquired += 1
        usage.activate()
        usage.waits.append(log.now - task.since if waited else 0)
        if waited:
            self.leave_line(task)
        if usage.active > self.settings.capacity:
            usage.over_capacity += 1
            self.run.evidence.over_capacity(self.name, task.kind.name, seq)
        if isinstance(step, Hold):
            self.holders.setdefault(task, []).append(seq)
        elif task.request is not None:
            task.request.permits.setdefault(self, []).append((task.kind.name, seq))
            self.raw_holders[task.request] = None

    def release(self, task: Task, step: Step) -> None:
        due = {"ev": "released", "task": task.id, "step": step.place, "res": self.name}
        self.log.expect(capacity.CONSERVATION, due)
        self.free += 1
        self.usage.released += 1
        if self._give_back(task, step):
            self.usage.active -= 1
        else:
            self.run.evidence.over_release(self.name, task.kind.name, self.log.seq - 1)
        waiter = self.first_waiter()
        if waiter is None or not isinstance(waiter.step, Acquire):
            return
        if self.settings.fair:
            self.grant(waiter, waiter.step, waited=True)
            self.run.wake(waiter, "grant")
        else:
            del (self.overtaken or self.waiters)[waiter]
            self.woken[waiter] = None
            self.run.wake(waiter, "release")

    def _give_back(self, task: Task, step: Step) -> bool:
        if isinstance(step, Hold):
            self.holders[task].pop()
            if not self.holders[task]:
                del self.holders[task]
            return True
        request = task.request
        if request is None or self not in request.permits:
            return False
        request.permits[self].pop()
        if not request.permits[self]:
            del request.permits[self], self.raw_holders[request]
        return True

    def note_leak(self, request: Request, ended_seq: int) -> None:
        del self.raw_holders[request]
        for kind, seq in request.permits[self]:
            self.run.evidence.permit_leak(self.name, kind, seq, ended_seq)


class Acquire(Step):
    def read(self, keys: Keys) -> None:
        self.read_wait(keys, "acquire")
        self.run.has_raw_permits = True

    def read_wait(self, keys: Keys, key: str) -> None:
        self.semaphore = keys.lookup(key, self.run.semaphores)
        self.timeout = keys.value("timeout", duration, "forever")
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        run, semaphore = self.run, self.semaphore
        timeout = run.take(self.timeout, task)
        if error := run.check_interrupt(task, self):
            return error
        if semaphore.free > 0:
            semaphore.grant(task, self, waited=False)
            return None
        if timeout == 0:
            self._expect("refused", task)
            semaphore.usage.rejected += 1
            return Error("rejected", refused_by=semaphore.name)
        deadline = run.deadline(timeout)
        run.begin_wait(task, self, "permit", semaphore.name, deadline)
        semaphore.waiters[task] = None
        semaphore.usage.enqueue()
        yield TURN_ENDS
        while task.woken_by == "release":
            if semaphore.free > 0:
                semaphore.grant(task, self, waited=True)
                return None
            self._expect("overtaken", task)
            if error := run.check_interrupt(task, self):
                semaphore.leave_line(task)
                return error
            self._wait_on(task, deadline)
            yield TURN_ENDS
        if task.woken_by is not None:
            return INTERRUPTED if task.woken_by == "signal" else None
        run.on_deadline(task)
        self._expect("timed_out", task)
        task.wait = None
        semaphore.usage.timed_out += 1
        semaphore.leave_line(task)
        return TIMEOUT

    def _expect(self, name: str, task: Task) -> None:
        due = {"ev": name, "task": task.id, "step": self.place, "res": self.semaphore.name}
        self.log.expect(policy.GRANT, due)

    def _wait_on(self, task: Task, deadline: int) -> None:
        del self.semaphore.woken[task]
        self.semaphore.overtaken[task] = None
        task.wait, task.woken_by = "permit", None
        if deadline < FOREVER:
            self.run.agenda.schedule(task.thread, deadline, DEADLINE)

    def abandon(self, task: Task) -> None:
        self.semaphore.leave_line(task)


class Hold(Acquire):
    def read(self, keys: Keys) -> None:
        self.read_wait(keys, "hold")
        self.body = self.read_body(keys, "do")

    def follow(self, task: Task) -> Flow:
        if error := (yield from super().follow(task)):
            return error
        error = yield from follow_steps(self.body, task)
        self.semaphore.release(task, self)
        return error


class Release(Step):
    instant = True

    def read(self, keys: Keys) -> None:
        self.semaphore = keys.lookup("release", self.run.semaphores)
        self.effects = [("release", self.semaphore.name)]

    def act(self, task: Task) -> Error | None:
        self.semaphore.release(task, self)
        return None


class Gate:
    def __init__(self, run: Run, name: str) -> None:
        self.log = run.log
        self.name = name
        self.usage = run.ledger.resources[name]
        self.open = False
        self.waiters: Queue = OrderedDict()

    def queued_tasks(self) -> Iterator[Task]:
        return iter(self.waiters)

    def leave_line(self, task: Task) -> None:
        del self.waiters[task]
        self.usage.queued -= 1
        self.usage.note_age(task.since, task.since_seq, self.log.now)


class Await(Step):
    def read(self, keys: Keys) -> None:
        self.gate = keys.lookup("await", self.run.gates)
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        error = self.run.check_interrupt(task, self)
        if error or self.gate.open:
            return error
        self.run.begin_wait(task, self, "gate", self.gate.name)
        self.gate.waiters[task] = None
        self.gate.usage.enqueue()
        yield TURN_ENDS
        return INTERRUPTED if task.woken_by == "signal" else None

    def abandon(self, task: Task) -> None:
        self.gate.leave_line(task)


class Open(Step):
    instant = True

    def read(self, keys: Keys) -> None:
        self.gate = keys.lookup("open", self.run.gates)
        self.effects = [("open", self.gate.name)]

    def act(self, task: Task) -> Error | None:
        due = {"ev": "opened", "task": task.id, "step": self.place, "res": self.gate.name}
        self.log.expect(lifecycle.STEPS, due)
        self.gate.open = True
        for waiter in list(self.gate.waiters):
            self.gate.leave_line(waiter)
            self.run.wake(waiter, "open")
        return None
