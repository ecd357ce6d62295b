"""Tasks, threads and requests."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, NamedTuple

from ..units import FOREVER

if TYPE_CHECKING:
    from ..ledger import Tallies, Tally, WorkerUsage
    from .agenda import Entry
    from .joins import Join
    from .permits import Semaphore
    from .pool import Pool, Queue
    from .sources import Submitter
    from .steps import Step


class Error(NamedTuple):
    name: str
    # The semaphore whose immediate refusal this is.
    refused_by: str | None = None


FAULT = Error("fault")
REJECTED = Error("rejected")
TIMEOUT = Error("timeout")
INTERRUPTED = Error("interrupted")
CHILD = Error("child")

# Following a step yields whenever its task stops running, and returns the step's error, if any.
Flow = Generator[bool, None, Error | None]
TURN_ENDS = True
# Another task runs on top of this one, or this one has left its thread.
THREAD_GOES_ON = False


class Kind:
    def __init__(self, name: str, tallies: Tallies) -> None:
        self.name = name
        self.tallies = tallies
        self.steps: list[Step] = []


class Request:
    """A root task and its descendants, which share raw permits."""

    __slots__ = ("live", "permits")

    def __init__(self) -> None:
        self.live: dict[int, Task] = {}
        # For each permit held: the kind that took it, and the `seq` of the grant.
        self.permits: dict[Semaphore, list[tuple[str, int]]] = {}


# An attempt's number, and what each `fail.first` step took in this entry to the retry.
Attempt = tuple[int, dict[str, int]]


class Group:
    """A task's unjoined children of one name, by their index."""

    __slots__ = ("members", "next_index")

    def __init__(self) -> None:
        self.members: dict[int, Task] = {}
        self.next_index = 0


class Family:
    """What only a task that has forked needs."""

    __slots__ = ("forks", "groups", "unjoined")

    def __init__(self) -> None:
        self.forks = 0
        self.groups: dict[str, Group] = {}
        self.unjoined: dict[Task, tuple[Group, int]] = {}

    def add(self, child: Task, name: str) -> None:
        group = self.groups.get(name)
        if group is None or not group.members:
            group = self.groups[name] = Group()
        group.members[group.next_index] = child
        self.unjoined[child] = group, group.next_index
        group.next_index += 1

    def remove(self, child: Task) -> None:
        group, index = self.unjoined.pop(child)
        del group.members[index]
        if not self.unjoined:
            # A dict that was once large would otherwise stay slow to walk.
            self.unjoined.clear()

    def select(self, name: str | None, index: int | None) -> list[Task]:
        """Unjoined children, in order of submission."""
        if name is None and index is None:
            return list(self.unjoined)
        group = self.groups.get(name or "")
        if group is None:
            return []
        if index is None:
            return list(group.members.values())
        return [group.members[index]] if index in group.members else []


class Thread:
    """A suspended task has a stand-in, with no id, that takes its turns and holds its mark."""

    __slots__ = ("entry", "id", "idle_since", "managed", "marked", "pool", "source", "stack", "use")

    def __init__(self, pool: Pool | None = None, source: Submitter | None = None) -> None:
        self.id = -1
        self.pool = pool
        self.source = source
        self.stack: list[Task] = []
        self.entry: Entry | None = None
        self.marked = False
        self.managed = False
        self.idle_since = 0
        self.use: WorkerUsage | None = None


class Task:
    __slots__ = (
        "attempt",
        "body",
        "cancelled_at",
        "exited_at",
        "family",
        "id",
        "join",
        "kind",
        "left_at",
        "managed",
        "ordinal",
        "outcome",
        "outcome_seq",
        "parent",
        "part",
        "period",
        "pool",
        "queue",
        "request",
        "seq",
        "since",
        "since_seq",
        "started_at",
        "step",
        "submitted_at",
        "submitter",
        "tally",
        "target",
        "thread",
        "wait",
        "woken_by",
    )

    # Set once the task has started.
    body: Generator[bool, None, None]
    thread: Thread

    def __init__(
        self, id: int, kind: Kind, pool: Pool | None, ordinal: int, period: int, now: int, seq: int
    ) -> None:
        self.id = id
        self.kind = kind
        self.pool = pool
        self.ordinal = ordinal
        self.period = period
        self.tally: Tally = kind.tallies[period]
        self.submitted_at = now
        self.seq = seq
        self.parent: Task | None = None
        self.submitter: Submitter | None = None
        self.request: Request | None = None
        self.family: Family | None = None
        self.attempt: Attempt | None = None
        # For a part of a split: its items and the threshold.
        self.part: tuple[int, int] | None = None
        self.outcome: str | None = None
        self.outcome_seq = seq
        self.started_at = self.exited_at = self.cancelled_at = FOREVER
        # When its waiter left it behind.
        self.left_at = FOREVER
        self.queue: Queue | None = None
        # The parent's join that is in progress over this task.
        self.join: Join | None = None
        self.managed = 0
        # The present wait: a `waiting` event's `on`, "sleep", "backoff" or "compute".
        self.wait: str | None = None
        # The step of the present or last wait, and its join or blocked child.
        self.step: Step | None = None
        self.target: Join | Task | None = None
        # When the present wait or time in a queue began.
        self.since = now
        self.since_seq = seq
        # Why the last wait ended before its time, if it did.
        self.woken_by: str | None = None

    @property
    def ended(self) -> bool:
        return self.outcome is not None and not self.at_work

    @property
    def at_work(self) -> bool:
        return self.started_at < FOREVER == self.exited_at

    def wasted_ns(self, now: int) -> int:
        if self.cancelled_at == self.left_at == FOREVER:
            return 0
        unwanted_from = max(self.started_at, min(self.cancelled_at, self.left_at))
        return max(0, min(self.exited_at, now) - unwanted_from)
