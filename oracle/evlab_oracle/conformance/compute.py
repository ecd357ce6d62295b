"""Stretches of computing, on cores that may be shared, and the checks that interrupt them."""

from __future__ import annotations

from heapq import heapify, heappop, heappush

from ..model.cores import CoreSupply, Quota
from ..rules import lifecycle, policy, time
from ..units import BILLION, FOREVER, LARGEST_VALUE
from .agenda import READY, RealAgenda
from .log import Departure
from .state import TURN_ENDS, AnyStep, Flow, Task
from .turns import Turns

# Service is held in fixed point, so finely that its rounding is lost in the tolerance.
_NANOSECOND = 2**64
_TOLERANCE = 2 * _NANOSECOND + 2**48


class Stretch:
    __slots__ = (
        "check",
        "first_stop",
        "interrupted",
        "last_stop",
        "length",
        "seq",
        "service_before",
    )

    def __init__(self, length: int, check: int, service_before: int, seq: int) -> None:
        self.length = length
        self.check = check
        self.service_before = service_before
        self.seq = seq
        self.interrupted = False
        # It stops at a check between these, or at its length. They differ only where the log
        # cannot tell how far it had got when its thread was marked.
        self.first_stop = self.last_stop = length

    def stop_from(self, progress: int) -> int:
        return min(self.length, max(1, -(-progress // self.check)) * self.check)


class Cores:
    def __init__(self, run: Turns, supply: CoreSupply) -> None:
        self.run = run
        self.log = run.log
        self._in_use, self._enough_for = supply.in_use, supply.enough_for
        # Of the stretches that ran to their end.
        self.computed_ns = 0
        self.shared = supply.limited
        # Under a quota all is in whole nanoseconds, and nothing is rounded.
        self._quota = Quota(supply) if supply.period_ns else None
        self._tolerance = _TOLERANCE if self._quota is None else 0
        self.stretches: dict[Task, Stretch] = {}
        # What a task that had computed since time 0 would have got by `_served_at`.
        self._service = 0
        self._served_at = 0
        self._most_at_once = 0
        # The service by which each stretch must have ended; an entry may be out of date.
        self._limits: list[tuple[int, int, Task]] = []

    def prepend(self, task: Task, cost: int, flow: Flow | None) -> Flow:
        """The step that a task is in, if any, with the cost of its steal before it."""
        yield from self.compute(task, None, cost)
        return (yield from flow) if flow else None

    def compute(self, task: Task, step: AnyStep | None, length: int, check: int = FOREVER) -> Flow:
        if length > LARGEST_VALUE:
            length = LARGEST_VALUE
        stretch = self._begin(task, step, length, length, check)
        while True:
            yield TURN_ENDS
            first, last = self._end(task, step, stretch)
            if first == stretch.length or step is None:
                self.computed_ns += stretch.length
                return None
            if error := self.run.check_interrupt(task, step):
                return error
            stretch = self._begin(task, step, stretch.length - last, stretch.length - first, check)

    def _begin(
        self, task: Task, step: AnyStep | None, least: int, most: int, check: int
    ) -> Stretch:
        log, length = self.log, least
        if least < most:
            length = log.within("ns", least, most)
            length -= (length - least) % check
        due = {"ev": "compute", "task": task.id, "ns": length}
        if step is not None:
            due["step"] = step.place
        if check < FOREVER:
            due["check"] = check
        log.expect(lifecycle.STEPS, due)
        self.run.wait(task, step, "compute", FOREVER, READY)
        stretch = self.stretches[task] = Stretch(length, check, self._serve(log.now), log.seq - 1)
        if not self.run.virtual:
            self._most_at_once = max(self._most_at_once, len(self.stretches))
        if task.thread.marked or (task.overdue and step is not None and step.stops):
            stretch.interrupted = True
            stretch.first_stop = stretch.last_stop = stretch.stop_from(0)
        self._schedule(task, stretch)
        return stretch

    def _schedule(self, task: Task, stretch: Stretch) -> None:
        agenda = self.run.agenda
        if not self.shared:
            agenda.schedule(task.thread, task.since + stretch.first_stop, READY, self.run.virtual)
            return
        agenda.schedule(task.thread, self.log.now, READY, exact=False)
        if len(self._limits) > 2 * len(self.stretches) + 1000:
            self._limits = [limit for limit in self._limits if self._in_force(limit)]
            heapify(self._limits)
        limit = stretch.service_before + stretch.last_stop * _NANOSECOND + self._tolerance
        heappush(self._limits, (limit, stretch.seq, task))

    def interrupt(self, task: Task) -> None:
        """The thread of a computing task has just been marked, or the task has become overdue."""
        stretch = self.stretches[task]
        if stretch.interrupted:
            return
        stretch.interrupted = True
        if self._quota is not None:
            least = most = (self._serve(self.log.now) - stretch.service_before) // _NANOSECOND
        elif self.shared:
            progress = self._serve(self.log.now) - stretch.service_before
            least = (progress - _TOLERANCE) // _NANOSECOND
            most = (progress + _TOLERANCE) // _NANOSECOND + 1
        elif self.run.virtual:
            least = most = self.log.now - task.since
        else:
            least, most = 0, stretch.length
        stretch.first_stop, stretch.last_stop = stretch.stop_from(least), stretch.stop_from(most)
        if stretch.first_stop < stretch.length:
            self.run.agenda.cancel(task.thread)
            self._schedule(task, stretch)

    def _end(self, task: Task, step: AnyStep | None, stretch: Stretch) -> tuple[int, int]:
        """The least and the most that the stretch has computed, now that its next turn has come."""
        log = self.log
        first, last = stretch.first_stop, stretch.last_stop
        if first < last == stretch.length:
            event = log.event
            if step and event.get("ev") == "interrupt_observed" and event.get("step") == step.place:
                last = (last - 1) // stretch.check * stretch.check
            else:
                first = last
        if self.shared:
            progress = self._serve(log.now) - stretch.service_before
            most = (progress + self._tolerance) // _NANOSECOND
            if first < stretch.length:
                least = -((self._tolerance - progress) // _NANOSECOND)
                first = max(first, stretch.stop_from(least))
        else:
            most = log.now - task.since
        if most < first:
            cause = f"task {task.id} stops after computing at most {most} of {first} ns"
            rule = time.SHARED_CORES if self.shared else time.NEVER_EARLY
            raise Departure(rule, cause=cause, proof=(stretch.seq,))
        if first > last:
            cause = f"task {task.id} stops computing away from a check"
            raise Departure(policy.INTERRUPT, cause=cause, proof=(stretch.seq,))
        if most < last:
            last = most // stretch.check * stretch.check
        if not self.run.virtual and isinstance(self.run.agenda, RealAgenda):
            self.run.agenda.note_lateness(log.now - self.latest_end(task))
        del self.stretches[task]
        task.wait = None
        return first, last

    def forget(self, task: Task) -> None:
        """Its replica has crashed."""
        self._serve(self.log.now)
        self.stretches.pop(task, None)

    def latest_end(self, task: Task) -> int:
        """When a stretch is due on the real clock, where all may have to share one processor."""
        return task.since + self.stretches[task].last_stop * self._most_at_once

    def _serve(self, now: int) -> int:
        if not self.shared or now == self._served_at:
            return self._service
        if self._quota is not None:
            self._serve_within(self._quota, now)
        else:
            service, sharers = (now - self._served_at) * _NANOSECOND, len(self.stretches)
            if sharers > self._enough_for:
                service = service * self._in_use(sharers) // (sharers * BILLION)
            self._service += service
            self._served_at = now
            if self._limits and self._limits[0][0] < self._service:
                self._check_limits(self._service)
        return self._service

    def _serve_within(self, quota: Quota, now: int) -> None:
        """Work that was done a nanosecond ago is late, although a throttled task gets no more."""
        tasks = len(self.stretches)
        self._service += quota.run(tasks, self._served_at, now - 1) * _NANOSECOND
        self._check_limits(self._service + 1)
        self._service += quota.run(tasks, now - 1, now) * _NANOSECOND
        self._served_at = now

    def refill_quota(self) -> None:
        """Its replica is a new one."""
        if self._quota is not None:
            self._serve(self.log.now)
            self._quota.refill()

    def _in_force(self, limit: tuple[int, int, Task]) -> bool:
        stretch = self.stretches.get(limit[2])
        return stretch is not None and stretch.seq == limit[1]

    def check_none_overdue(self, now: int) -> None:
        self._serve(now)

    def _check_limits(self, service: int) -> None:
        while self._limits and self._limits[0][0] < service:
            limit = heappop(self._limits)
            if self._in_force(limit):
                cause = f"task {limit[2].id} has had its share of the cores, and still computes"
                raise Departure(time.SHARED_CORES, cause=cause, proof=(limit[1],))
