"""Samples a run as a profiler does: who uses each resource with a line, and how work arrives."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, TypeVar

from ..accounts.backlog import Backlog
from ..accounts.fold import Accounts
from ..accounts.hooks import CLOSE, SAMPLE, Hooks
from ..accounts.retries import Retries
from ..accounts.services import fleets
from ..accounts.state import Replica, Resource, Semaphore, Task, Use
from ..model.scenario import Objective
from ..result import Json
from ..stops import Stop
from .blame import current_stop
from .callers import Callers
from .costs import fallback_stop
from .fleet import FleetHistory
from .work import TOP_CORES, work_stop

HOOKS = Hooks()
Key = TypeVar("Key")

_MOST_USERS_SAMPLED = 24
_MOST_REPLICAS_SAMPLED = 4
_MOST_REFUSED_KEPT = 24
# A frame covers at least this share of the run so far, which bounds their number.
_FRAMES_TO_THE_RUN = 500
# The events that must pass for each unit of a frame's cost, a unit being about one sampled task.
_EVENTS_A_UNIT_WHEN_WELL, _EVENTS_A_UNIT_IN_TROUBLE = 40, 6
_UNITS_OF_A_FRAME = 5
_MOST_ANCESTORS = 50
# So many units are free, which lets a short log be sampled closely.
_FREE_UNITS = 1500


class User(NamedTuple):
    kind: str
    # The furthest ancestor that is still known.
    root: str
    stop: Stop
    # The error that made it, or an ancestor, fall back on this.
    after: Stop | None = None
    # Whether its caller, or one further up, has stopped waiting for it.
    is_abandoned: bool = False


class Contention(NamedTuple):
    """One resource or processor with a line, at one moment."""

    replica: int | None
    waiting: int
    verb: str
    what: str
    # Each with its share.
    users: dict[User, float]
    behind: "Contention | None" = None
    # On a replica: its tasks outside that line, and the mean of the other replicas' tasks.
    carried: tuple[int, float] = (0, 0.0)
    # The share of it that is in use.
    busy: float = 1.0


class Serving(NamedTuple):
    inside: int
    starting: int
    why_short: Stop | None


@dataclass(slots=True)
class Frame:
    """From the frame before to `until`. The contentions are those at its end."""

    since: int
    until: int = 0
    seq: int = 0
    contentions: dict[str, list[Contention]] = field(default_factory=dict)
    # From the start of the run, by "submitted" or "served" and kind, "asked" or "passed" and name.
    counts: dict[Hashable, int] = field(default_factory=dict)
    serving: dict[str, Serving] = field(default_factory=dict)
    # By retry, what brought its further attempts; and after an "@", what failed a cache's loads.
    further: dict[str, Counter[Stop]] = field(default_factory=dict)
    # By cache, the misses that found an entry too old.
    expired: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class BadRequests:
    """The requests that one stop made bad. For slow ones: the time there, and in all."""

    count: int = 0
    cost_ns: int = 0
    response_ns: int = 0


class Profile:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self.frames: list[Frame] = []
        self._open = Frame(0)
        # By kind, then by the slot of their submit.
        self.bad: dict[str, dict[int, dict[Stop, BadRequests]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._refused: dict[Resource, list[Task]] = {}
        self._is_in_trouble = False
        self._free_units, self._next_seq, self._considered_at = _FREE_UNITS, 0, 0
        self._units = 0
        self._most_inside: dict[str, int] = {}

    def slot_ns(self, kind: str) -> int:
        return self._accounts.scenario.objectives.get(kind, Objective()).slot

    def time_before(self, seq: int) -> int:
        """When the frame began that holds that event."""
        at = bisect_left(self.frames, seq, key=lambda frame: frame.seq)
        return self.frames[min(at, len(self.frames) - 1)].since

    def note_bad(self, task: Task, stop: Stop, cost_ns: int, count: int = 1) -> None:
        by_stop = self.bad[task.tally.kind][task.submitted_at // self.slot_ns(task.tally.kind)]
        bad = by_stop.get(stop) or by_stop.setdefault(stop, BadRequests())
        bad.count += count
        bad.cost_ns += count * cost_ns
        bad.response_ns += count * (self._accounts.now - task.submitted_at) * bool(cost_ns)
        self._is_in_trouble = True

    def note_further_attempt(self, name: str, fault: Stop) -> None:
        if name not in self._open.further:
            self._open.further[name] = Counter()
        self._open.further[name][fault] += 1

    def note_expiry(self, cache: str) -> None:
        self._open.expired[cache] = self._open.expired.get(cache, 0) + 1

    def note_refusal(self, resource: Resource, task: Task) -> None:
        if len(refused := self._refused.setdefault(resource, [])) < _MOST_REFUSED_KEPT:
            refused.append(task)

    def sample_if_due(self) -> None:
        """A long silence is always sampled, since what hangs through it logs nothing."""
        accounts, now = self._accounts, self._accounts.now
        is_after_silence = 20 * (now - self._considered_at) > now
        self._considered_at = now
        accounts.next_sample_at = now + 1 + now // (4 * _FRAMES_TO_THE_RUN)
        is_due = (
            accounts.seq >= self._next_seq and (now - self._open.since) * _FRAMES_TO_THE_RUN > now
        )
        if accounts.seq and (is_due or is_after_silence):
            self.take_frame()

    def take_frame(self) -> None:
        accounts, frame = self._accounts, self._open
        frame.until, frame.seq = accounts.now, max(0, accounts.seq - 1)
        self._count(frame)
        self._units = _UNITS_OF_A_FRAME + (len(frame.counts) // 2 + len(accounts.resources)) // 20
        for name, contention in self._contentions():
            frame.contentions.setdefault(name, []).append(contention)
        self.frames.append(frame)
        self._open, self._refused = Frame(accounts.now), {}
        gap = self._units * (
            _EVENTS_A_UNIT_IN_TROUBLE if self._is_in_trouble else _EVENTS_A_UNIT_WHEN_WELL
        )
        if self._free_units > 0 and accounts.seq // 20 < gap:
            self._free_units -= self._units
            gap = accounts.seq // 20
        self._next_seq, self._is_in_trouble = accounts.seq + gap, False

    def _count(self, frame: Frame) -> None:
        accounts, counts = self._accounts, frame.counts
        for (kind, _), tally in accounts.tallies.items():
            counts["submitted", kind] = counts.get(("submitted", kind), 0) + tally.submitted
            served = tally.outcomes["completed"] + tally.errors["fault"] + tally.errors["child"]
            counts["served", kind] = counts.get(("served", kind), 0) + served
        for name, retry in accounts.part(Retries).figures.items():
            counts["asked", name], counts["passed", name] = retry.requests, retry.attempts
        for resource in (*accounts.resources.values(), *accounts.totals.values()):
            if passes := resource.passes_on():
                for what, count in zip(("asked", "passed"), passes, strict=True):
                    key = what, "@" + resource.plain_name
                    counts[key] = counts.get(key, 0) + count
        for name, fleet in accounts.part(fleets).items():
            inside = fleet.balancer.inside(accounts.now).bit_count()
            most = self._most_inside[name] = max(
                inside, fleet.roster.wanted, self._most_inside.get(name, 0)
            )
            why = accounts.part(FleetHistory).why_short(name) if inside < most else None
            frame.serving[name] = Serving(
                inside, fleet.roster.in_state["starting"].bit_count(), why
            )

    def _contentions(self) -> Iterator[tuple[str, Contention]]:
        accounts = self._accounts
        lines: list[Resource] = []
        for resource in accounts.resources.values():
            if resource.key_copies:
                lines += resource.keys_with_a_line
                self._units += len(resource.keys_with_a_line) // 20
            elif resource.queued or resource in self._refused:
                lines.append(resource)
        lines += (each for each in self._refused if accounts.key_copies.get(each.name) is each)
        chosen = _longest({each: (each.plain_name, each.queued) for each in lines})
        processors = accounts.part(Backlog).processors
        short = _longest(
            {
                replica: (replica.service if replica else TOP_CORES, each.computing - each.cores)
                for replica, each in processors.items()
                if each.computing > each.cores
            }
        )
        if not chosen and not short:
            return
        holders, waiters, computing = self._sort_tasks(chosen, bool(short))
        for resource in chosen:
            line = waiters[resource] or self._refused.get(resource, [])
            use = resource.users(holders[resource.name], line)
            yield (
                resource.plain_name,
                self._contention(use, resource.replica, max(1, resource.queued)),
            )
        for replica in short:
            tasks, processor = computing[replica], processors[replica]
            what = (
                f"the cores, with {len(tasks):,} tasks computing on {processor.supply(len(tasks))}"
            )
            contention = self._contention(
                Use(tasks, "took", what), replica, len(tasks) - processor.cores, True
            )
            yield replica.service if replica else TOP_CORES, contention

    def _sort_tasks(
        self, resources: list[Resource], with_cores: bool
    ) -> tuple[dict[str, list[Task]], dict[object, list[Task]], dict[Replica | None, list[Task]]]:
        """Those that hold each semaphore, wait in each line, and compute on each replica."""
        accounts = self._accounts
        holders: dict[str, list[Task]] = defaultdict(list)
        waiters: dict[object, list[Task]] = defaultdict(list)
        computing: dict[Replica | None, list[Task]] = defaultdict(list)
        if not with_cores and not any(each.waited_on for each in resources):
            return holders, waiters, computing
        self._units += len(accounts.tasks) // 15
        backlog = accounts.part(Backlog)
        for task in accounts.tasks.values():
            if wait := task.wait:
                if wait[0] == "compute":
                    computing[backlog.owner_of_cores(task.replica)].append(task)
                else:
                    waiters[wait[1]].append(task)
            for step, _ in task.holds:
                holders[accounts.name_for(task, accounts.scenario.steps[step]["hold"])].append(task)
        for each in resources:
            if awaited := each.awaited_step():
                kinds = accounts.part(Callers).with_step(awaited, each.plain_name)
                holders[each.name] = [
                    task
                    for task in (each.replica.tasks if each.replica else accounts.tasks.values())
                    if task.tally.kind in kinds and not (task.wait and task.wait[1] is each)
                ]
            elif isinstance(each, Semaphore):
                for request, takers in each.holders.items():
                    at_work = next(iter(request.live), None) if request else None
                    holders[each.name] += (at_work if t.ended and at_work else t for t in takers)
        return holders, waiters, computing

    def _contention(
        self, use: Use, replica: Replica | None, waiting: int, computes: bool = False
    ) -> Contention:
        accounts = self._accounts
        sample = use.tasks[:: 1 + len(use.tasks) // _MOST_USERS_SAMPLED]
        self._units += len(sample)
        users: dict[User, float] = defaultdict(float)
        for task in sample:
            if task.ended and use.verb == "held":
                words = f'the permits had leaked: "{task.tally.kind}" ended and kept them'
                stop = Stop(("leak", task.tally.kind), words, task.seq)
            elif computes and task.doing:
                stop = work_stop(accounts, task.doing)
            else:
                stop = current_stop(accounts, task)
            line = _ancestry(task)
            after = next(filter(None, map(fallback_stop, line)), None)
            is_abandoned = not task.ended and any(e.unwanted_from <= accounts.now for e in line)
            user = User(task.tally.kind, line[-1].tally.kind, stop, after, is_abandoned)
            users[user] += 1 / len(sample)
        behind = self._contention(use.behind, replica, waiting) if use.behind else None
        index, carried = replica.index if replica else None, self._carried(replica, waiting)
        return Contention(index, waiting, use.verb, use.what, users, behind, carried, use.busy)

    def _carried(self, replica: Replica | None, waiting: int) -> tuple[int, float]:
        if replica is None:
            return 0, 0.0
        self._units += len(self._accounts.replicas) // 50
        others: Sequence[int] = [
            len(each.tasks)
            for each in self._accounts.replicas.values()
            if each.service == replica.service and each is not replica and each.state == "ready"
        ]
        return len(replica.tasks) - waiting, fmean(others or [len(replica.tasks)])


def _longest(lines: dict[Key, tuple[str, int]]) -> list[Key]:
    """Of the copies under each name, those with the longest lines."""
    taken, chosen = Counter[str](), []
    for each in sorted(lines, key=lambda each: -lines[each][1]):
        taken[lines[each][0]] += 1
        if taken[lines[each][0]] <= _MOST_REPLICAS_SAMPLED:
            chosen.append(each)
    return chosen


def _ancestry(task: Task) -> list[Task]:
    line = [task]
    while len(line) < _MOST_ANCESTORS and (parent := line[-1].parent):
        line.append(parent)
    return line


@HOOKS.on(SAMPLE)
def sample(accounts: Accounts, nobody: Task, next_event: Json) -> None:
    accounts.part(Profile).sample_if_due()


@HOOKS.on(CLOSE)
def take_last_frame(accounts: Accounts, nobody: Task, end: Json) -> None:
    accounts.part(Profile).take_frame()
