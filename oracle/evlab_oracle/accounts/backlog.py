"""Enters the backlog: tasks that are queued, blocked, in a backoff, or short of a core."""

from bisect import bisect_left, bisect_right
from collections import Counter

from ..log.formats import ANY_OUTCOME
from ..model.injections import Injection
from ..model.links import Links
from ..result import Json
from .fold import Accounts
from .hooks import Hooks
from .processors import Processor, ReplicaProcessor
from .retries import Retries
from .series import FEWEST_POINTS, Series, later_half
from .state import Replica, Task

HOOKS = Hooks()


class Backlog:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self.series = Series()
        # One for each kind of request, which says when that kind's load began and ended.
        self.loads: list[Series] = []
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
            if processor.computing > processor.cores:
                where = f' of "{replica.service}"' if replica else ""
                parts[f"short of a core{where}"] += processor.computing - processor.cores
        parts["waiting for room in a queue"] = len(self.blocked)
        self.series.add(parts.total())
        self.details[accounts.now] = accounts.seq, parts.most_common(1)[0][0]

    def _begun_faults(self) -> list[Injection]:
        accounts, load = self._accounts, self.series
        return [
            each
            for each in accounts.scenario.injections
            if each.start < accounts.now and each.is_fault(load.first_at, max(0, load.last_at))
        ]

    def faults(self, kind: str) -> list[Injection]:
        """The injections that began in this run, and are faults that could touch that kind."""
        begun = self._begun_faults()
        return self._accounts.part(_links).reaching(kind, begun) if begun else []

    def _calm_stretches(self, count: int) -> list[range]:
        """Of the first so many points: the rows during which no fault was in force."""
        times = self.series.times
        # One that leaves less than a quarter of the load leaves nothing else to judge.
        span = times[0], times[len(times) * 3 // 4]
        faults = [each for each in self._accounts.scenario.injections if each.is_fault(*span)]
        stretches: list[range] = []
        for index, time in enumerate(times[:count]):
            last = stretches[-1] if stretches and stretches[-1].stop == index else None
            if last and not any(f.start <= time and times[last.start] < f.until for f in faults):
                stretches[-1] = range(last.start, index + 1)
            elif not any(f.start <= time < f.until for f in faults):
                stretches.append(range(index, index + 1))
        return stretches

    def _growing_until(self, time: int) -> range:
        series, count = self.series, bisect_right(self.series.times, time)
        least = -(-len(series.times) // 4)
        # A short stretch is no proof alone, but can show that a long rise was no fault's doing.
        if count >= least and series.growth(range(count)):
            least = min(least, FEWEST_POINTS)
        calm = [each for each in self._calm_stretches(count) if len(each) >= least]
        return later_half(calm[-1]) if calm and series.growth(calm[-1]) else range(0)

    def grew_before_any_fault(self) -> bool:
        first = min((each.start for each in self._begun_faults()), default=0)
        return self.series.growth(range(bisect_left(self.series.times, first))) > 0

    def rise(self, points: range) -> int:
        return self.series.values[points[-1]] - self.series.values[points[0]] if points else 0

    def overload(self) -> range:
        """The points through which it grew while no fault was in force, if it did."""
        first, last = self.series.first_at, self.series.last_at
        begin_with_it = (
            each for each in self.loads if 10 * (each.first_at - first) <= last - first
        )
        ends = {last, *(each.last_at for each in begin_with_it if each.times)}
        found = map(self._growing_until, sorted(ends)) if self.series.times else ()
        return max(found, key=self.rise, default=range(0))


def _links(accounts: Accounts) -> Links:
    return Links(accounts.scenario)


@HOOKS.on("compute", observed=False, only_with="cores")
def compute(accounts: Accounts, task: Task, event: Json) -> None:
    processors, replica = accounts.part(Backlog).processors, task.replica
    if (processor := processors.get(replica)) is None:
        processor = processors[replica] = _processor_of(accounts, replica)
    if processor.counts:
        accounts.count_work(task, "compute", processor)
        processor.enter(accounts.now)


def _processor_of(accounts: Accounts, replica: Replica | None) -> Processor:
    if replica is None:
        return Processor(accounts.scenario.cores)
    return ReplicaProcessor(accounts.scenario.services[replica.service], replica)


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
    return backlog.rise(backlog.overload())
