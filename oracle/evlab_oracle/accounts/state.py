"""What the fold knows of tasks, queues, threads and permits. A `seq` is an event's."""

from __future__ import annotations

from array import array
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, cast

from ..log.formats import ANY_OUTCOME
from ..model.request_keys import FEWEST_COPIES_SWEPT, plain_name
from ..result import Json, Topic
from ..stops import Stop
from ..units import BILLION, FOREVER, LARGEST_INTEGER, SECOND, counted
from .meters import Meter
from .roster import State

OLD_QUEUE_NS = 5 * SECOND

# A wait or a piece of work: the event that shows it, since when, a `seq`, whose it is, and where.
Activity = tuple[Json, int, int, str, "Replica | None"]
# Time spent; on what; how long that activity was, if it is over; and the error that it followed.
Cost = tuple[int, Activity | Stop, int | None, Stop | None]


class Tally:
    """The tasks of one kind whose requests began in one period between the bounds of windows."""

    def __init__(self, kind: str, period: int) -> None:
        self.kind, self.period = kind, period
        self.submitted = self.started = self.exited = self.unfinished = self.wasted_ns = 0
        self.outcomes = dict.fromkeys(ANY_OUTCOME, 0)
        self.errors: Counter[str] = Counter()
        self.latencies = array("q")


NEVER_SUBMITTED = Tally("", 0)


@dataclass(slots=True)
class Source:
    offered: int = 0
    first_at: int = 0
    last_at: int = 0


class WaitCounter(Hashable, Protocol):
    """Where the time of a task's wait is counted."""

    def leave(self, since: int, seq: int, now: int) -> None: ...

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        """The log stops, and the wait has not ended."""


class Both(NamedTuple):
    first: WaitCounter
    second: WaitCounter

    def leave(self, since: int, seq: int, now: int) -> None:
        self.first.leave(since, seq, now)
        self.second.leave(since, seq, now)

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        self.first.still_waiting(since, seq, now)
        self.second.still_waiting(since, seq, now)


class Task:
    __slots__ = (
        "above",
        "attempts",
        "beneath",
        "blames",
        "cancelled_at",
        "cause",
        "costs",
        "doing",
        "errors",
        "exited_at",
        "family",
        "faults",
        "forked_in",
        "group",
        "hangs",
        "holds",
        "id",
        "joined_seq",
        "key",
        "left_at",
        "newest",
        "outcome",
        "outcome_seq",
        "overdue",
        "overflow",
        "parent",
        "pool",
        "queued",
        "replica",
        "request",
        "seq",
        "slot",
        "started_at",
        "submitted_at",
        "tally",
        "thread",
        "wait",
    )

    def __init__(self, id: int, seq: int, submitted_at: int) -> None:
        self.id, self.seq, self.submitted_at = id, seq, submitted_at
        self.tally = NEVER_SUBMITTED
        # None once the task has ended, or a chain of forks would keep every ancestor.
        self.parent: Task | None = None
        self.request: Request | None = None
        # It is kept only where the scenario has a use for it.
        self.key = 0
        # For a request with no outcome yet, whether it can hang; None for any other task.
        self.hangs: bool | None = None
        self.outcome: str | None = None
        self.outcome_seq = -1
        # The cause of an outcome other than `completed`, and what that follows from.
        # Each error that may be on its way is the place that it has reached, and its cause.
        self.cause: str | None = None
        self.errors: list[tuple[str, str]] | None = None
        # In an observed log, the `seq` and cause of the child that a `child` error would stand for.
        self.blames: tuple[int, str | None] = (FOREVER, None)
        # In an exact log, the place of the step that forked it.
        self.forked_in = ""
        self.started_at = FOREVER
        self.exited_at = FOREVER
        self.cancelled_at = FOREVER
        self.replica: Replica | None = None
        self.pool: Pool | None = None
        # What its pool does with it, if it overflowed: the `on_full`, or "shutdown".
        self.overflow: str | None = None
        # The time and `seq` of its entry in its pool's queue, while it has one.
        self.queued: tuple[int, int] | None = None
        self.thread: int | None = None
        self.beneath: Task | None = None
        self.above: Task | None = None
        # Its key in `pool.busy`, while it counts against the pool's threads.
        self.slot: object = None
        # What it waits on, where that is counted, and the time and `seq` at which it began.
        self.wait: tuple[str, WaitCounter | None, int, int] | None = None
        # The `hold` steps that it is in, with the grant of each.
        self.holds: tuple[tuple[str, Grant], ...] = ()
        self.attempts: dict[object, Attempt] | None = None
        self.family: Family | None = None
        # Its group while it is unjoined; the last join over it alone, and when that left it behind.
        self.group: Group | None = None
        self.joined_seq = -1
        self.left_at = FOREVER
        # For the chain of causes: what it does now; where its time has gone; what lay
        # behind its last error of each cause; and its newest child.
        self.doing: Activity | None = None
        self.costs: list[Cost] | None = None
        self.faults: dict[str, Stop] | None = None
        self.newest: Task | None = None
        # Where the time went of a deadline that has expired around it.
        self.overdue: Stop | None = None

    @property
    def at_work(self) -> bool:
        return self.started_at < FOREVER == self.exited_at

    @property
    def ended(self) -> bool:
        return self.outcome is not None and not self.started_at < FOREVER == self.exited_at

    @property
    def unwanted_from(self) -> int:
        group = self.group
        left_at = self.left_at
        if group and self.seq < group.joined_seq > self.joined_seq:
            left_at = group.left_at
        return left_at if left_at < self.cancelled_at else self.cancelled_at

    def wasted_ns(self, now: int) -> int:
        return max(0, min(self.exited_at, now) - max(self.started_at, self.unwanted_from))


@dataclass(slots=True, eq=False, repr=False)
class Request:
    """A root task and its descendants, which share raw permits."""

    live: dict[Task, None] = field(default_factory=dict)
    permits: int = 0
    ended_at: int = 0
    ended_seq: int = 0
    # Only in an observed log: all its tasks, and the retry and number of each attempt.
    tasks: list[Task] = field(default_factory=list)
    attempts: set[tuple[str, int]] = field(default_factory=set)


@dataclass(slots=True, eq=False)
class Replica:
    service: str
    index: int
    # Only the service's roster changes these. One of time 0 has never turned ready.
    state: State = "ready"
    ready_at: int | None = None
    # The time and `seq` of its last crash, restart or addition.
    since: int = 0
    seq: int = -1
    serving_since: int = 0
    removed_at: int = 0
    # The task of its start-up, while that counts.
    startup: Task | None = None
    # The tasks that are live or queued there; the resources used since then, by their plain name.
    tasks: dict[Task, None] = field(default_factory=dict)
    resources: dict[str, Resource] = field(default_factory=dict)

    @property
    def down(self) -> bool:
        return self.state == "down"

    @property
    def words(self) -> str:
        return f'replica {self.index} of "{self.service}"'


@dataclass(slots=True)
class Attempt:
    """Where a task stands in a retry."""

    n: int = 0
    seq: int = 0
    drawn_limit: int = FOREVER


@dataclass(slots=True, eq=False, repr=False)
class Group:
    """Unjoined children of one name, by their index. A join over them all marks only the group."""

    members: dict[int, Task] = field(default_factory=dict)
    next_index: int = 0
    joined_seq: int = -1
    left_at: int = FOREVER
    # The waste counted for members that have exited, which a later join may undo.
    wasted: dict[Task, int] = field(default_factory=dict)


@dataclass(slots=True)
class Family:
    unjoined: OrderedDict[Task, int] = field(default_factory=OrderedDict)
    groups: dict[str | None, Group] = field(default_factory=dict)
    joining: Sequence[Task | Group] = ()
    # The `seq` of that join's first cancel, before which its result was decided.
    decided_seq: int = FOREVER


# The verb of the tasks that hold nothing, but could end the wait.
SIGNALLERS = "made up"


class Use(NamedTuple):
    """Tasks that use a resource, as in: "record" `verb` 99% of `what`."""

    tasks: Sequence[Task]
    verb: str
    what: str
    # If those only stand at the head of its line: whom they wait for in turn.
    behind: Use | None = None
    # The share of it that is in use, or 0 if these tasks use up no capacity of it.
    busy: float = 1.0


class Resource:
    """A policy's account of one resource. Its figures are attributes, which the format names."""

    noun: ClassVar[str] = "resource"
    # The `on` of a wait in its line; whether it is ever occupied; whether a long wait is a warning.
    waited_on: ClassVar[str | None] = None
    has_occupancy: ClassVar[bool] = True
    warns_of_age: ClassVar[bool] = True
    # Whether it may answer a step with `refused`.
    refuses: ClassVar[bool] = False
    refusal_cause: ClassVar[str] = "rejected"
    has_busy_share: ClassVar[bool] = False

    def __init__(self, name: str, settings: Any) -> None:
        self.name, self.settings = name, settings
        self.plain_name = plain_name(name)
        # Only a copy of a service's resource has one.
        self.replica: Replica | None = None
        self.active = self.peak_active = self.queued = self.peak_queued = 0
        self.oldest_queued_ns = self.rejected = self.timed_out = 0
        self.wait_ns = array("q")
        # The `seq` and time of the first entry that grew too old, and of the first left at the end.
        self.first_old = self.first_left = (FOREVER, 0)
        # For the total of a service's resource: the names of the copies in which one grew too old.
        self.old_in: dict[str, tuple[int, int]] = {}
        # Of the active of all its replicas, if its `busy_share` is not null.
        self.meter: Meter | None = None
        # With `per` key, events name the copies. Their whole has the sum of their active and
        # queued, and knows which of them have a line.
        self.whole: Resource | None = None
        self.key_copies: list[Resource] = []
        self.sweep_at = FEWEST_COPIES_SWEPT
        self.keys_with_a_line: dict[Resource, None] = {}

    def is_as_new(self, now: int) -> bool:
        """Whether a fresh copy would do as well, apart from its figures."""
        return False

    def busy_size(self) -> int:
        """What its active is a share of, or 0 if it has no such size."""
        return 0

    def features(self) -> list[str]:
        """What it counts as for `only_with`, besides its type."""
        return []

    def can_be_observed(self) -> bool:
        """Whether an observed log has the events that its rules and figures rest on."""
        return True

    def begin(self, now: int) -> None:
        """It is new at that time."""

    def finish(self, now: int) -> None:
        """The run has ended, or its replica has crashed."""

    @property
    def topic(self) -> Topic:
        return Topic("resource", self.plain_name)

    def waiting_stop(self, seq: int) -> Stop:
        """Its link in a chain of causes, for a task in its line."""
        return self._contention_stop(f'they waited for "{self.plain_name}"', seq, is_wait=True)

    def refusal_stop(self, seq: int) -> Stop:
        """Likewise, for one that it refuses."""
        return self._contention_stop(f'"{self.plain_name}" had no room for them', seq)

    def _contention_stop(self, words: str, seq: int, is_wait: bool = False) -> Stop:
        where = (self.replica.service, self.replica.index) if self.replica else None
        return Stop(
            words, words, seq, None, where, self.plain_name, is_wait=is_wait, topic=self.topic
        )

    def remark(self) -> str:
        """What a chain adds to the link of its line, once the run is over."""
        return ""

    def awaited_step(self) -> str | None:
        """If nobody holds it: the step of other tasks that its line waits for."""
        return None

    def users(self, holders: Sequence[Task], waiters: Sequence[Task]) -> Use:
        """Who keeps its line waiting. `holders` have permits of it, or an `awaited_step`."""
        return Use(waiters, "made", f'the calls to "{self.plain_name}"')

    def passes_on(self) -> tuple[int, int] | None:
        """If it lets only some of its callers run its steps: how many asked, and how many did."""
        return None

    def surge_stop(self, before: float, now: float, since: int, seq: int) -> Stop | None:
        """Its link, when the share that it passes on has risen so from that time on."""
        return None

    def further_figures(self) -> dict[str, Any]:
        """Those that only some resources of its type have."""
        return {}

    def count_with(self, total: Self) -> None:
        """It is a new copy, and `total` will absorb it."""

    def absorb(self, copy: Self, figures: Iterable[str]) -> None:
        """Counts and samples add up, and a peak is the highest in any one replica."""
        for key in figures:
            own, other = getattr(self, key), getattr(copy, key)
            if isinstance(own, array):
                own.extend(other)
            elif key.startswith(("peak_", "oldest_")):
                setattr(self, key, max(own, other))
            else:
                setattr(self, key, min(own + other, LARGEST_INTEGER))
        if copy.first_old[0] < FOREVER:
            self.old_in.setdefault(copy.name, copy.first_old)
        for name, first_old in copy.old_in.items():
            self.old_in.setdefault(name, first_old)

    def absorb_keys(self, figures: Sequence[str]) -> None:
        """Once, as it ends."""
        self.sweep_at = FOREVER
        for copy in self.key_copies:
            self.absorb(cast(Self, copy), figures)

    def activate(self, change: int, now: int) -> None:
        self.active += change
        if self.active > self.peak_active:
            self.peak_active = self.active
        if self.meter is not None:
            self.meter.add(change, now)
        elif self.whole is not None:
            self.whole.active += change

    def _tell_the_whole(self, whole: Resource, change: int) -> None:
        whole.queued += change
        if self.queued:
            whole.keys_with_a_line[self] = None
        else:
            del whole.keys_with_a_line[self]

    def enter(self) -> None:
        self.queued += 1
        if self.queued > self.peak_queued:
            self.peak_queued = self.queued
        if self.whole is not None:
            self._tell_the_whole(self.whole, 1)

    def leave(self, since: int, seq: int, now: int) -> None:
        self.queued -= 1
        if self.whole is not None:
            self._tell_the_whole(self.whole, -1)
        if now - since > self.oldest_queued_ns:
            self.oldest_queued_ns = now - since
        if now - since > OLD_QUEUE_NS:
            self.first_old = min(self.first_old, (seq, since))

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)
        self.queued += 1
        if self.whole is not None:
            self._tell_the_whole(self.whole, 1)
        self.first_left = min(self.first_left, (seq, since))


class Pool(Resource):
    noun = "pool"
    has_busy_share = True

    def __init__(self, name: str, settings: Any) -> None:
        super().__init__(name, settings)
        self.max_threads: int = settings.max_threads
        self.queue_bound: int = settings.queue
        self.on_full: str = settings.on_full
        self.peak_threads = self.overflow = self.caller_runs = self.unstarted = 0
        self.threads: set[int] = set()
        # The tasks at work, outermost first, by the thread that they take up.
        self.busy: dict[object, dict[Task, None]] = {}
        self.shut: str | None = None
        # A victim leaves the queue right after it.
        self.last_overflow_seq = -1

    def busy_size(self) -> int:
        """That of a pool which an observed program has resized is not known."""
        size: int = self.settings.busy_size
        return size if size <= BILLION and self.max_threads == self.settings.max_threads else 0

    def slot_for(self, task: Task, thread: int | None, on_top: bool, exact: bool) -> object:
        """The key in `busy` of a task that comes onto a thread, or None if its caller runs it."""
        raise NotImplementedError

    def waiting_stop(self, seq: int) -> Stop:
        return self._contention_stop(f'they queued for "{self.plain_name}"', seq, is_wait=True)

    def refusal_stop(self, seq: int) -> Stop:
        if self.shut:
            return Stop(
                ("shut", self.name),
                f'"{self.plain_name}" had been shut down',
                seq,
                topic=self.topic,
            )
        return super().refusal_stop(seq)

    def users(self, holders: Sequence[Task], waiters: Sequence[Task]) -> Use:
        outermost = [next(iter(tasks)) for tasks in self.busy.values()]
        busy = 1.0 if self.queued else len(outermost) / max(1, self.max_threads)
        return Use(
            outermost,
            "held",
            f"its {counted(len(outermost), 'busy worker' if busy < 1 else 'worker')}",
            None,
            busy,
        )

    def has_room_for(self, task: Task) -> bool:
        return self.unstarted < self.queue_bound or len(self.busy) < self.max_threads


# The `seq` of an `acquired`, and how many of its permits are still held.
Grant = tuple[int, int]


class Semaphore(Resource):
    noun = "semaphore"
    waited_on = "permit"
    has_busy_share = True
    refuses = True

    def __init__(self, name: str, settings: Any) -> None:
        super().__init__(name, settings)
        self.capacity: int = settings.capacity
        self.owned: bool = settings.owned
        self.acquired = self.released = self.over_capacity = 0
        self.limits = dict.fromkeys(("min", "max", "last"), settings.permits)
        self.begin(0)

    def begin(self, now: int) -> None:
        """Makes it as new, apart from its figures."""
        self.limit: int = self.settings.permits
        self.free, self.active = self.limit, 0
        # What is left of each grant outside a `hold`, by request and by the task that took it.
        self.holders: dict[Request | None, dict[Task, list[Grant]]] = {}
        # The taker and `seq` of each grant that the last release gave the rest of back.
        self.returned: list[tuple[Task, int]] = []

    def is_as_new(self, now: int) -> bool:
        is_in_use = self.active or self.queued or self.holders
        return self.free == self.limit and not is_in_use and not self.settings.adapt

    def busy_size(self) -> int:
        settings = self.settings
        is_fixed = settings.owned and not settings.adapt and not settings.per_key
        return int(settings.permits) if is_fixed and settings.permits <= BILLION else 0

    def can_be_observed(self) -> bool:
        return not self.settings.adapt

    def further_figures(self) -> dict[str, Any]:
        return {"limit": self.limits} if self.settings.adapt else {}

    def count_with(self, total: Self) -> None:
        self.limits = total.limits

    def awaited_step(self) -> str | None:
        return None if self.owned else "release"

    def users(self, holders: Sequence[Task], waiters: Sequence[Task]) -> Use:
        if not self.owned:
            return Use(holders, SIGNALLERS, "the tasks that could release a permit of it", busy=0)
        if self.free > 0 and self.queued > 1 and waiters:
            head = min(waiters, key=lambda task: task.wait[3] if task.wait else FOREVER)
            taken = Use(holders, "held", f"the {counted(self.active, 'permit')} in use")
            what = f"the time at the head of its line, with {counted(self.free, 'permit')} free"
            return Use([head], "stood for", what, taken, busy=0)
        busy = 1.0 if self.queued else self.active / max(1, self.limit)
        return Use(holders, "held", f"its {counted(self.limit, 'permit')}", None, busy)


class Cases:
    """Like cases of one finding: how many, and the `seq` of the first few."""

    MOST_CITED: ClassVar[int] = 5

    def __init__(self) -> None:
        self.count = 0
        self.seqs: list[int] = []

    def add(self, *seqs: int, count: int = 1) -> None:
        self.count += count
        if len(self.seqs) < self.MOST_CITED:
            self.seqs += seqs
