"""Enters the backlog: tasks that are queued, blocked, in a backoff, or short of a core."""

from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from ..log.formats import ANY_OUTCOME
from ..model.injections import Injection
from ..result import Json
from .fold import Accounts
from .hooks import Hooks
from .meters import busy_share
from .processors import Processor, ReplicaProcessor
from .retries import Retries
from .series import Series, later_half
from .state import Replica, Task

HOOKS = Hooks()

QUEUED, IN_A_BACKOFF, SHORT_OF_A_CORE, BLOCKED = range(4)


class Place(NamedTuple):
    """Where a part of the backlog waits."""

    how: int
    # Of the resource, the retry or the service, if there is one.
    name: str


class Backlog:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self.series = Series()
        # One for each kind of request, which says when that kind's load began and ended.
        self.loads: list[Series] = []
        # For each point by its time: its `seq`, and where most of the backlog was.
        self.details: dict[int, tuple[int, Place]] = {}
        self.processors: dict[Replica | None, Processor] = {}
        self.blocked: set[Task] = set()

    def owner_of_cores(self, replica: Replica | None) -> Replica | None:
        """The key in `processors` for a task on that replica."""
        services = self._accounts.scenario.services
        return None if replica is None or services[replica.service].shares_cores else replica

    def take_point(self) -> None:
        accounts, parts = self._accounts, Counter[Place]()
        for each in accounts.resources.values():
            if each.queued:
                parts[Place(QUEUED, each.plain_name)] += each.queued
        for name, waiting in accounts.part(Retries).backing_off.items():
            parts[Place(IN_A_BACKOFF, name)] = waiting.tasks
        for replica, processor in self.processors.items():
            if processor.computing > processor.cores:
                place = Place(SHORT_OF_A_CORE, replica.service if replica else "")
                parts[place] += processor.computing - processor.cores
        parts[Place(BLOCKED, "")] = len(self.blocked)
        self.series.add(parts.total())
        self.details[accounts.now] = accounts.seq, parts.most_common(1)[0][0]

    def passing_faults(self) -> list[Injection]:
        """The injections that end no later than the load does, each with that end as `until`."""
        injections, load_ends_at = self._accounts.scenario.injections, self.series.last_at
        passing = (e for e in injections if e.changes_something and e.ends_at <= load_ends_at)
        return [each._replace(until=each.ends_at) for each in passing]

    def staying_injections(self) -> list[Injection]:
        injections, load_ends_at = self._accounts.scenario.injections, self.series.last_at
        return [e for e in injections if e.changes_something and e.ends_at > load_ends_at]

    def rise(self, points: range) -> int:
        return self.series.values[points[-1]] - self.series.values[points[0]] if points else 0

    def overload(self) -> range:
        """The points through which it grew while no passing fault was in force, if it did."""
        times, first, last = self.series.times, self.series.first_at, self.series.last_at
        # One kind's load may end early, and the backlog drain while another's goes on.
        cuts = {len(times)}
        for load in self.loads:
            if load.times and 10 * (load.first_at - first) <= last - first:
                cuts.add(bisect_right(times, load.last_at))
        found = [self._growing_within(cut) for cut in sorted(cuts) if 4 * cut >= len(times)]
        return max(found, key=self.rise)

    def _growing_within(self, count: int) -> range:
        """The later half of the first so many points, if it counts as growth."""
        if not self.series.growth(range(count)):
            return range(0)
        half = later_half(range(count))
        from_ns, until_ns = self.series.times[half[0]], self.series.times[half[-1]]
        if any(each.start <= until_ns and from_ns < each.until for each in self.passing_faults()):
            return range(0)
        return half


@HOOKS.on("compute", observed=False, only_with="cores")
def compute(accounts: Accounts, task: Task, event: Json) -> None:
    backlog = accounts.part(Backlog)
    processors = backlog.processors
    replica = backlog.owner_of_cores(task.replica) if task.replica else None
    if (processor := processors.get(replica)) is None:
        processor = processors[replica] = _processor_of(accounts, replica)
    if processor.counts:
        accounts.count_work(task, "compute", processor)
        processor.enter(accounts.now)


def _processor_of(accounts: Accounts, replica: Replica | None) -> Processor:
    if replica is None:
        return Processor(accounts.scenario.cores, accounts.load_span)
    return ReplicaProcessor(
        accounts.scenario.services[replica.service], replica, accounts.load_span
    )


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


@HOOKS.section("cores")
def cores(accounts: Accounts, periods: range) -> Json:
    processor, supply = accounts.part(Backlog).processors.get(None), accounts.scenario.cores
    if not supply.limited:
        return {"busy_share": None}
    used = processor.under_load(accounts.now) if processor else 0
    return {"busy_share": busy_share(used, supply.size * accounts.load_span.ns)}
