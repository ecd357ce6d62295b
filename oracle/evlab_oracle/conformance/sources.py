"""Sources of load, and when their arrivals are due."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from ..model.injections import factors_at, multiplied
from ..model.keys import Keys
from ..model.popularity import popularity_of
from ..model.request_keys import read_request_keys
from ..model.values import Phases, Value, count, duration, number
from ..rules import closure
from ..units import BILLION, FOREVER, SECOND
from .agenda import ARRIVAL, Entry
from .log import Departure
from .poisson import Count, Gaps, Stage
from .pool import BLOCKED, CALLER, dispatch, read_on
from .run import Run
from .state import Request, Task, Thread

_MOST_CLIENTS = 1_000_000


class LoadedRun(Run):
    """A run with its sources."""

    sources: list[Source]


class Submitter:
    """A source's one line of arrivals, or one of its clients."""

    __slots__ = ("client", "entry", "source", "submitting", "task", "thread")

    def __init__(self, source: Source, client: int | None = None) -> None:
        self.source = source
        self.client = client
        self.entry: Entry | None = None
        self.thread: Thread | None = None
        # The task that keeps it from pausing, and whether that task's submit has yet to return.
        self.task: Task | None = None
        self.submitting = False

    def returned(self) -> None:
        self.submitting = False
        if self.task is not None and (self.client is None or self.task.outcome is not None):
            self._pause(self.task)

    def answered(self, task: Task) -> None:
        if not self.submitting:
            self._pause(task)

    def _pause(self, task: Task) -> None:
        self.source.pause(self, task.ordinal)
        self.task = task.submitter = None


class Source:
    """One that pauses between arrivals: `every`, or `clients`."""

    def __init__(self, run: Run, index: int, keys: Keys) -> None:
        self.run = run
        self.log = run.log
        self.index = index
        self.place = keys.place
        self._keys = read_request_keys(keys, index)
        self._popularity = popularity_of(max(1, self._keys.drawn_from), self._keys.skew)
        self.offered = 0
        self.kind = keys.lookup("task", run.kinds)
        self.pool, self.service = read_on(run, keys)
        self._bounds = (
            keys.value("start", duration, "0s"),
            keys.value("until", duration, "forever"),
            keys.value("count", count, "unlimited"),
        )
        self.start = self.until = self.count = 0
        self.submitters: list[Submitter] = []
        self.read(keys)
        keys.finish()

    def read(self, keys: Keys) -> None:
        self._clients = None if keys.get("clients") is None else keys.value("clients", count)
        self._pause = keys.value("think" if self._clients else "every", duration, "0s")

    def take(self, value: Value, ordinal: int = 0, time: int = 0) -> int:
        return self.run.draw(value, {"source": self.index}, ordinal, time)

    def open(self) -> None:
        self.start, self.until, self.count = [self.take(each) for each in self._bounds]
        self.schedule_first()

    def schedule_first(self) -> None:
        if self._clients is None:
            self.submitters = [Submitter(self)]
        else:
            clients = min(self.take(self._clients), _MOST_CLIENTS)
            self.submitters = [Submitter(self, client) for client in range(clients)]
        if self.count and self.start < self.until:
            for submitter in self.submitters:
                self.run.agenda.schedule(submitter, self.start, ARRIVAL)

    def may_have_stopped(self) -> bool:
        """Whether a draw that the log does not show may have put its next arrival out of range."""
        return False

    def may_arrive_from(self, time: int) -> bool:
        """Whether an arrival on the agenda can be due at or after a time."""
        return any(submitter.entry for submitter in self.submitters)

    def check_none_missed(self, time: int) -> None:
        """The run ends at that time. The agenda has checked the arrivals whose time is exact."""

    def most_arrivals_left(self) -> int:
        """An upper bound, which is about FOREVER if there is none."""
        left = self.count - self.offered
        if self.until == FOREVER or not self._pause.low:
            return left
        span = max(0, self.until - max(self.start, self.log.now))
        return min(left, (span // self._pause.low + 2) * len(self.submitters))

    def submit(self, submitter: Submitter) -> Task:
        run = self.run
        due = {"ev": "submitted", "kind": self.kind.name, "source": self.index}
        if submitter.client is not None:
            due["client"] = submitter.client
        key, drawn_from, seq = self._keys.key, self._keys.drawn_from, self.log.seq
        if drawn_from:
            key = due["key"] = self.log.within("key", 0, drawn_from - 1)
        if self.service is None:
            task = run.submit(due, self.kind, self.pool, self.offered)
        else:
            task = self.service.send(due, self.kind, self.pool, self.offered)
        task.key, task.priority = key, self._keys.priority
        if drawn_from > 1:
            run.draws.key(self.place, self._popularity, key + 1, seq)
        self.offered += 1
        if run.has_raw_permits:
            task.request = Request(task)
        return task

    def arrive(self, submitter: Submitter) -> None:
        task = self.submit(submitter)
        if self.offered == self.count:
            for each in self.submitters:
                self.run.agenda.cancel(each)
        task.submitter, submitter.task, submitter.submitting = submitter, task, True
        status = dispatch(self.run, task, None)
        if status == CALLER and self.pool is not None:
            submitter.thread = submitter.thread or Thread(source=submitter)
            self.pool.start_on_caller(task, submitter.thread)
            self.run.take_turn(submitter.thread)
        elif status != BLOCKED:
            submitter.returned()

    def pause(self, submitter: Submitter, ordinal: int) -> None:
        if self.offered < self.count:
            due = self.log.now + self.take(self._pause, ordinal, self.log.now)
            if due < self.until:
                self.run.agenda.schedule(submitter, due, ARRIVAL)


class RateSource(Source):
    def read(self, keys: Keys) -> None:
        self._rate = keys.value("rate", number)
        self._even = keys.word("arrivals", "poisson", "even") == "even"
        self.injections = self.run.scenario.injected("load", self.kind.name)
        # Those that are not over, the present one last.
        self._stages: list[Stage] = []
        self._k = 0
        self._poisson: Gaps | Count | None = None

    def schedule_first(self) -> None:
        rate = self._rate
        starts, entries = (rate.starts, rate.entries) if isinstance(rate, Phases) else ([0], [rate])
        for start, until, entry in zip(starts, [*starts[1:], FOREVER], entries, strict=True):
            stage = Stage(
                max(start, self.start), min(until, self.until), self.take(entry, 0, start)
            )
            if stage.start < stage.until:
                self._stages += (part for part in self._injected(stage) if part.rate)
        if self._stages and not self._even:
            observer: type[Gaps | Count] = Gaps if self.run.virtual else Count
            place = f"load[{self.index}]"
            self._poisson = observer(self.run.draws, place, list(self._stages), self.log.seq)
        self._stages.reverse()
        self.submitters = [Submitter(self)]
        self._schedule(self.submitters[0])

    def _injected(self, stage: Stage) -> Iterator[Stage]:
        bounds = {time for entry in self.injections for time in (entry.start, entry.until)}
        inner = sorted(time for time in bounds if stage.start < time < stage.until)
        for start, until in pairwise([stage.start, *inner, stage.until]):
            yield Stage(start, until, multiplied(stage.rate, factors_at(self.injections, start)))

    def _schedule(self, submitter: Submitter) -> None:
        stages = self._stages
        while stages and self.offered < self.count:
            stage = stages[-1]
            if not self._even:
                self.run.agenda.schedule(submitter, stage.start, ARRIVAL, False)
                return
            due = stage.start - (-self._k * SECOND * BILLION // stage.rate)
            if due < stage.until or stage.until == FOREVER:
                self._k += 1
                self.run.agenda.schedule(submitter, due, ARRIVAL)
                return
            self._k = 0
            stages.pop()

    def may_have_stopped(self) -> bool:
        scheduled = any(submitter.entry for submitter in self.submitters)
        return scheduled and not self._even and self._stages[0].until < FOREVER

    def may_arrive_from(self, time: int) -> bool:
        if not super().may_arrive_from(time):
            return False
        # On the real clock an arrival may be logged any time after it was due.
        return self._even or not self.run.virtual or self._stages[0].until > time

    def most_arrivals_left(self) -> int:
        left = self.count - self.offered
        if not self._even or any(stage.until == FOREVER for stage in self._stages):
            return left
        due = sum((s.until - s.start) * s.rate // (SECOND * BILLION) + 1 for s in self._stages)
        # The arrival that is scheduled has been counted in `_k`.
        return min(left, due - self._k + 1)

    def _note_arrival(self) -> None:
        stage = self._stages[-1]
        if not stage.start <= self.log.now < stage.until and not self._even and self.run.virtual:
            self._enter_stage()
        if self._poisson is not None:
            self._poisson.arrived(self.log.now)

    def arrive(self, submitter: Submitter) -> None:
        self._note_arrival()
        task = self.submit(submitter)
        if dispatch(self.run, task, None) == CALLER and self.pool is not None:
            thread = Thread()
            self.pool.start_on_caller(task, thread)
            self.run.agenda.wake(thread)
        self._schedule(submitter)

    def close(self, at_rest: bool) -> None:
        """Where the log stops, the gap that is still open counts as at least that long."""
        if isinstance(self._poisson, Count):
            self._poisson.close(exhausted=at_rest and self._awaits_arrival())
        elif self._poisson is not None and self._awaits_arrival():
            self._poisson.none_before(FOREVER if at_rest else self.log.now)

    def has_stopped(self) -> None:
        """The log has shown that it has no arrival scheduled."""
        self.close(at_rest=True)
        self.run.agenda.cancel(self.submitters[0])

    def is_behind(self, time: int) -> bool:
        poisson = self._poisson
        return isinstance(poisson, Count) and self._awaits_arrival() and poisson.is_behind(time)

    def _awaits_arrival(self) -> bool:
        return self.submitters[0].entry is not None

    def _enter_stage(self) -> None:
        stages, now = self._stages, self.log.now
        while len(stages) > 1 and stages[-1].until <= now:
            stages.pop()
        if not stages[-1].start <= now < stages[-1].until:
            raise self._no_arrivals_now()

    def _no_arrivals_now(self) -> Departure:
        cause = f"load[{self.index}] has no arrivals at t {self.log.now}"
        return Departure(closure.ARRIVALS, cause=cause)
