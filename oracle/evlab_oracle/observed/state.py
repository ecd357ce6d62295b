"""What is known of an observed program's tasks and resources."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..ledger import Tally, Usage
from ..scenario import ExecutorSettings, StealingSettings
from ..units import FOREVER

if TYPE_CHECKING:
    from .permits import Semaphore


class Pool:
    def __init__(self, name: str, settings: ExecutorSettings | StealingSettings, usage: Usage):
        self.name = name
        self.settings = settings
        self.usage = usage
        # The tasks at work, outermost first, by their thread; a task that names none is its own.
        self.busy: dict[object, dict[Task, None]] = {}
        self.threads_seen: set[int] = set()


class Gate:
    def __init__(self, name: str, usage: Usage) -> None:
        self.name = name
        self.usage = usage
        self.open = False


class Wait(NamedTuple):
    """`on` is a `waiting` event's, or "backoff"."""

    on: str
    since: int
    seq: int
    resource: Semaphore | Gate | None = None
    child: Task | None = None
    timed: bool = True
    step: str | None = None


class Request:
    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.live: dict[Task, None] = {}
        self.permits = 0
        self.ended_at = self.ended_seq = 0
        # The retries and numbers of its attempts so far.
        self.attempts: set[tuple[str, int]] = set()


class Task:
    def __init__(self, id: int, kind: str, tally: Tally, request: Request, now: int, seq: int):
        self.id = id
        self.kind = kind
        self.tally = tally
        self.request = request
        self.submitted_at = now
        self.seq = seq
        self.period = 0
        self.parent: Task | None = None
        self.live_children: dict[Task, None] = {}
        self.pool: Pool | None = None
        self.queued = self.overflowed = False
        self.thread: int | None = None
        self.outcome: str | None = None
        self.outcome_seq = seq
        self.started_at = self.exited_at = self.cancelled_at = self.left_at = FOREVER
        self.wait: Wait | None = None
        self.retry: str | None = None
        self.last_attempts: dict[tuple[str, str | None], int] = {}
        # The `seq` at which each permit that it was submitted under was given back.
        self.uncovered: dict[Semaphore, int] = {}

    @property
    def at_work(self) -> bool:
        return self.started_at < FOREVER == self.exited_at

    @property
    def unwanted_from(self) -> int:
        return min(self.cancelled_at, self.left_at)


class Ended(NamedTuple):
    """All that is kept of a task once its request is over. Equal ones are shared."""

    kind: str
    outcome: str | None
    started: bool
