"""Enters the backlog: tasks that are queued, blocked, in a backoff, or short of a core."""

from collections import Counter
from dataclasses import dataclass

from ..formats import ANY_OUTCOME
from ..injections import Injection
from ..result import Json
from ..units import FOREVER
from .fold import Accounts
from .hooks import Hooks
from .retries import Retries
from .series import Series, growth, later_half
from .state import Replica, Task

HOOKS = Hooks()


@dataclass(eq=False)
class Processor:
    """The limited cores of a replica, or of the top level."""

    cores: int
    computing: int = 0

    def leave(self, since: int, seq: int, now: int) -> None:
        self.computing -= 1

    stay = leave


class Backlog:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self.series = Series()
        # For each point by its time: its `seq`, and where most of the backlog was.
        self.details: dict[int, tuple[int, str]] = {}
        self.processors: dict[Replica | None, Processor] = {}
        self.blocked: set[Task] = set()

    def take_point(self) -> None:
        accounts, parts = self._accounts, Counter[str]()
        for each in accounts.resources.values():
            if each.queued:
                parts[f'queued on "{each.name.partition("@")[0]}"'] += each.queued
        for name, waiting in accounts.part(Retries).backing_off.items():
            parts[f'in the backoff of "{name}"'] = waiting.tasks
        for replica, processor in self.processors.items():
            where = f' of "{replica.service}"' if replica else ""
            parts[f"short of a core{where}"] += max(0, processor.computing - processor.cores)
        parts["waiting for room in a queue"] = len(self.blocked)
        self.series.add(parts.total())
        self.details[accounts.now] = accounts.seq, parts.most_common(1)[0][0]

    def faults(self) -> list[Injection]:
        """The injections that began in this run, and are faults in it."""
        accounts, load = self._accounts, self.series
        return [
            each
            for each in accounts.scenario.injections
            if each.start < accounts.now and each.is_fault(load.first_at, max(0, load.last_at))
        ]

    def last_calm_stretch(self) -> range:
        """Points in a row, a quarter of all or more, during which no fault was in force."""
        times = self.series.times
        # One that leaves less than a quarter of the load leaves nothing else to judge.
        span = (times[0], times[len(times) * 3 // 4]) if times else (0, 0)
        faults = [each for each in self._accounts.scenario.injections if each.is_fault(*span)]
        found, first = range(0), 0
        for index, time in enumerate(times):
            while first <= index and any(
                f.start <= time and times[first] < f.until for f in faults
            ):
                first += 1
            if 4 * (index + 1 - first) >= len(times):
                found = range(first, index + 1)
        return found

    def overload(self) -> range:
        """The points through which it grew while no fault was in force, if it did."""
        calm = self.last_calm_stretch()
        return later_half(calm) if growth(self.series.values[calm.start : calm.stop]) else range(0)


@HOOKS.on("compute", observed=False, only_with="cores")
def compute(accounts: Accounts, task: Task, event: Json) -> None:
    processors, replica = accounts.part(Backlog).processors, task.replica
    if (processor := processors.get(replica)) is None:
        scenario = accounts.scenario
        cores = scenario.services[replica.service].cores if replica else scenario.cores
        processor = processors[replica] = Processor(cores)
    if processor.cores < FOREVER:
        accounts.count_work(task, "compute", processor)
        processor.computing += 1


@HOOKS.on("overflow", observed=False, only_with="block")
def block(accounts: Accounts, task: Task, event: Json) -> None:
    if task.overflow == "block":
        accounts.part(Backlog).blocked.add(task)


@HOOKS.on("queued", "started", *ANY_OUTCOME, observed=False, only_with="block")
def unblock(accounts: Accounts, task: Task, event: Json) -> None:
    accounts.part(Backlog).blocked.discard(task)


@HOOKS.section("backlog_growth")
def backlog_growth(accounts: Accounts, periods: range) -> int:
    backlog = accounts.part(Backlog)
    points, values = backlog.overload(), backlog.series.values
    return values[points[-1]] - values[points[0]] if points else 0
