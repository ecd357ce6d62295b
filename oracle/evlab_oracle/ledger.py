"""The running figures of a log, and the summary that they add up to."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain

from .result import Json
from .rules.form import ERRORS, FORMAT, OUTCOMES
from .scenario import ExecutorSettings, Scenario, SemaphoreSettings, Settings, StealingSettings
from .units import LARGEST_INTEGER, SECOND

OLD_QUEUE_NS = 5 * SECOND


class Tally:
    """The tasks of one kind whose requests began in one period."""

    __slots__ = ("errors", "exited", "latencies", "outcomes", "started", "submitted", "wasted_ns")

    def __init__(self) -> None:
        self.submitted = 0
        self.started = 0
        self.exited = 0
        self.wasted_ns = 0
        self.outcomes = dict.fromkeys(OUTCOMES, 0)
        self.errors = dict.fromkeys(ERRORS, 0)
        self.latencies = array("q")


class Tallies(dict[int, Tally]):
    """A kind's tallies by period. Window bounds cut time into periods, so a task counts once."""

    def __missing__(self, period: int) -> Tally:
        tally = self[period] = Tally()
        return tally


class WorkerUsage:
    def __init__(self) -> None:
        self.tasks = 0
        self.steals = 0
        self.work_ns = 0


class Usage:
    """The figures of one resource."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.active = self.peak_active = 0
        self.queued = self.peak_queued = self.oldest_queued_ns = 0
        self.rejected = self.peak_threads = self.overflow = self.caller_runs = self.steals = 0
        self.acquired = self.released = self.timed_out = self.over_capacity = 0
        self.waits = array("q")
        self.workers: list[WorkerUsage] = []
        # The time and `seq` at which the first entry that grew too old was queued.
        self.first_old: tuple[int, int] | None = None
        # The `seq` of the first entry that was still queued at the end.
        self.first_left_queued: int | None = None

    def activate(self) -> None:
        self.active += 1
        if self.active > self.peak_active:
            self.peak_active = self.active

    def enqueue(self) -> None:
        self.queued += 1
        if self.queued > self.peak_queued:
            self.peak_queued = self.queued

    def note_age(self, since: int, seq: int, now: int) -> None:
        age = now - since
        if age > self.oldest_queued_ns:
            self.oldest_queued_ns = age
        if age > OLD_QUEUE_NS and (self.first_old is None or seq < self.first_old[1]):
            self.first_old = since, seq

    def note_left_queued(self, since: int, seq: int, now: int) -> None:
        self.note_age(since, seq, now)
        if self.first_left_queued is None or seq < self.first_left_queued:
            self.first_left_queued = seq

    def occupancy(self) -> Json:
        return {"active": self.active, "queued": self.queued}

    def figures(self) -> Json:
        names = ["peak_active", "peak_queued", "oldest_queued_ns", "rejected"]
        names += _OWN_FIGURES.get(type(self.settings), ())
        figures = {name: getattr(self, name) for name in names}
        figures["wait_ns"] = _distribution(self.waits)
        if isinstance(self.settings, StealingSettings):
            figures["workers"] = [vars(worker) for worker in self.workers]
        return figures


_OWN_FIGURES: dict[type, tuple[str, ...]] = {
    ExecutorSettings: ("peak_threads", "overflow", "caller_runs"),
    SemaphoreSettings: ("acquired", "released", "timed_out", "over_capacity"),
    StealingSettings: ("peak_threads", "steals", "caller_runs"),
}


class RetryUsage:
    def __init__(self) -> None:
        self.requests = self.attempts = self.succeeded = self.failed = self.denied = 0
        self.backoff_ns = 0

    def end(self, result: str) -> None:
        self.succeeded += result == "succeeded"
        self.failed += result != "succeeded"
        self.denied += result == "denied"


class SourceUsage:
    def __init__(self) -> None:
        self.offered = self.first_at = self.last_at = 0

    def offer(self, now: int) -> None:
        if not self.offered:
            self.first_at = now
        self.offered += 1
        self.last_at = now


class Ledger:
    def __init__(self, scenario: Scenario) -> None:
        self._windows = scenario.windows
        self.bounds = sorted(set(chain.from_iterable(scenario.windows.values())))
        self.kinds = {name: Tallies() for name in scenario.tasks}
        self.resources = {name: Usage(settings) for name, settings in scenario.resources.items()}
        self.retries: dict[str, RetryUsage] = {}
        self.sources: list[SourceUsage] = []
        self.snapshots: dict[str, Json] = {}

    def period(self, time: int) -> int:
        return bisect_right(self.bounds, time)

    def declare_snapshot(self, name: str) -> None:
        self.snapshots[name] = {each: {"active": 0, "queued": 0} for each in self.resources}

    def summary(self, header: Json, status: str | None, duration_ns: int, events: int) -> Json:
        end = {name: usage.occupancy() for name, usage in self.resources.items()}
        return {
            "format": FORMAT,
            "run": header.get("run"),
            "case": header.get("case", "default"),
            "seed": header.get("seed"),
            "clock": header.get("clock", "real"),
            "status": status,
            "duration_ns": duration_ns,
            "events": events,
            "tasks": self._tasks(range(len(self.bounds) + 1)),
            "resources": {name: usage.figures() for name, usage in self.resources.items()},
            "retries": {
                name: {key: min(figure, LARGEST_INTEGER) for key, figure in vars(usage).items()}
                for name, usage in sorted(self.retries.items())
            },
            "sources": [
                {"offered": source.offered, "span_ns": source.last_at - source.first_at}
                for source in self.sources
            ],
            "windows": {
                name: {"tasks": self._tasks(range(self.period(start), self.period(stop)))}
                for name, (start, stop) in sorted(self._windows.items())
            },
            "snapshots": {**self.snapshots, "end": end},
        }

    def _tasks(self, periods: range) -> Json:
        return {
            name: _add_up([tally for period, tally in tallies.items() if period in periods])
            for name, tallies in sorted(self.kinds.items())
        }


def _add_up(tallies: list[Tally]) -> Json:
    submitted = sum(tally.submitted for tally in tallies)
    outcomes = {name: sum(tally.outcomes[name] for tally in tallies) for name in OUTCOMES}
    return {
        "submitted": submitted,
        "started": sum(tally.started for tally in tallies),
        "exited": sum(tally.exited for tally in tallies),
        **outcomes,
        "unfinished": submitted - sum(outcomes.values()),
        "wasted_ns": min(sum(tally.wasted_ns for tally in tallies), LARGEST_INTEGER),
        "errors": {name: sum(tally.errors[name] for tally in tallies) for name in ERRORS},
        "latency_ns": _distribution(chain.from_iterable(tally.latencies for tally in tallies)),
    }


def _distribution(samples: Iterable[int]) -> Json | None:
    ordered = sorted(samples)
    size = len(ordered)
    if not size:
        return None
    ranks = {f"p{p}": ordered[(p * size + 99) // 100 - 1] for p in (50, 95, 99)}
    return {"mean": sum(ordered) // size, **ranks, "max": ordered[-1]}
