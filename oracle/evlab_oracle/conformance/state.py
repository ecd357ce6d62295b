"""Tasks and threads, and what they need to know of any step, resource, pool or source."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

from ..accounts.nest import Nest
from ..accounts.roster import Roster, State
from ..model.request_keys import FEWEST_COPIES_SWEPT
from ..model.scenario import Scenario
from ..model.services import ServiceSettings
from ..model.values import Value
from ..result import Json
from ..units import FOREVER
from .agenda import Entry
from .family import AnyJoin, Family, Watch
from .subjects import Subject
from .timers import Timer


class Error(NamedTuple):
    name: str
    # The semaphore whose immediate refusal this is.
    refused_by: str | None = None
    because: str | None = None

    @property
    def cause(self) -> str:
        return self.because or self.name


FAULT = Error("fault")
REJECTED = Error("rejected")
TIMEOUT = Error("timeout")
# A stopped step may return this for the task's `interruption`, which is one of the other two.
INTERRUPTED = Error("interrupted")
SIGNALLED = Error("interrupted", because="interrupted")
OVERDUE = Error("interrupted", because="timeout")

# Following a step yields whenever its task stops running, and returns the step's error, if any.
Flow = Generator[bool, None, Error | None]
TURN_ENDS = True
# Another task runs on top of this one, or this one has left its thread.
THREAD_GOES_ON = False


# What a step may do for a waiting task: a verb and, for most, a resource.
Effect = tuple[str, str]
# Oldest first. Unlike a deque, it gives up a cancelled task from the middle in constant time.
Queue = OrderedDict["Task", None]


class Resource:
    """A policy's follower of one resource."""

    def __init__(self, name: str) -> None:
        self.name = name
        # With a service it only stands for the copies, each of which has a replica.
        self.service: AnyService | None = None
        self.replica: Replica | None = None
        # Likewise, with `per` key.
        self.key_copies: KeyCopies | None = None

    def at(self, task: Task) -> Self:
        """The one that a step of this task means."""
        own = self if self.service is None or task.replica is None else task.replica.own(self)
        return own if own.key_copies is None else cast(Self, own.key_copies.of(own, task.key))

    def begin(self, now: int) -> None:
        """It is a copy, made at its first use, and has been there since that time."""

    def is_as_new(self) -> bool:
        """Whether a fresh copy would do as well."""
        return False

    def vanish(self) -> None:
        """Its replica has crashed."""

    def take_back(self, task: Task) -> None:
        """The task's replica has crashed, and its request holds some of this."""

    def request_ended(self, request: Request) -> None:
        """The request still holds some of it."""


class KeyCopies:
    """Those of one resource, each made at its first use. `make` gets the name."""

    def __init__(self, make: Callable[[str], Resource]) -> None:
        self._make = make
        self._by_key: dict[int, Resource] = {}
        self._sweep_at = FEWEST_COPIES_SWEPT

    def of(self, whole: Resource, key: int) -> Resource:
        copy = self._by_key.get(key)
        if copy is None:
            if len(self._by_key) >= self._sweep_at:
                self._by_key = {k: each for k, each in self._by_key.items() if not each.is_as_new()}
                self._sweep_at = max(FEWEST_COPIES_SWEPT, 2 * len(self._by_key))
            copy = self._by_key[key] = self._make(f"{whole.name}#{key}")
            copy.replica = whole.replica
            copy.begin(whole.replica.up_since if whole.replica else 0)
        return copy


Copied = TypeVar("Copied", bound=Resource)


class AnyStep:
    place: str
    # A simple step has `act` in place of `follow`, and `wake` if that leaves the task in a wait.
    simple = False
    # Whether an interrupt ends its wait.
    stops = True
    # For the deadlock analysis: what it does, forks and contains; whether it loops; and the most
    # rounds or children that it has.
    effects: Sequence[Effect] = ()
    forks: Kind | None = None
    bodies: Sequence[list[AnyStep]] = ()
    loops = False
    times: Value | None = None
    # The resource that it waits for, what else would end that wait, and the wait in words.
    awaits: Resource | None = None
    woken_by: Sequence[Effect] = ()
    wait_words: str | None = None

    def act(self, task: Task) -> Error | None:
        raise NotImplementedError

    def wake(self, task: Task) -> Error | None:
        raise NotImplementedError

    def follow(self, task: Task) -> Flow:
        raise NotImplementedError

    def awaited_by(self, task: Task) -> Hashable | None:
        """The node of the wait graph that a task waits for here, if that is not `awaits`."""
        return None

    def abandon(self, task: Task) -> None:
        """An interrupt has just stopped the task's wait in this step."""

    def stopped(self, task: Task) -> None:
        """After `abandon`, once the task's thread has been woken."""

    def halt(self, task: Task) -> None:
        """The task's replica has crashed, and its present or last wait was in this step."""


class AnyPool(Resource):
    # Whether a cancel may interrupt its tasks.
    interrupts = True
    # Whether its workers run tasks while they join, and a fork with no `on` stays in it.
    helps = False
    fork_cost_ns = 0

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.workers: dict[Thread, None] = {}
        # The workers that hold a task; and the idle ones, longest idle first.
        self.active = 0
        self.idle: deque[Thread] = deque()
        # Submitted tasks that wait for room.
        self.blocked: Queue = OrderedDict()

    def offer(self, task: Task, submitter: Thread | None) -> int:
        """Follows the offer of a new task."""
        raise NotImplementedError

    def offer_again(self, task: Task) -> None:
        """Follows the offer of a suspended task."""
        raise NotImplementedError

    def next_task(self, worker: Thread) -> bool:
        """Follows a worker that looks for a task, and says whether it found one."""
        raise NotImplementedError

    def cancelled_in_queue(self, task: Task) -> None:
        raise NotImplementedError


class AnySubmitter(Protocol):
    def returned(self) -> None: ...

    def answered(self, task: Task) -> None: ...


class Kind:
    def __init__(self, name: str, scenario: Scenario) -> None:
        self.name = name
        self.steps: list[AnyStep] = []
        self.slowed_by = scenario.injected("slow", name)


class Pending(Protocol):
    def cancel(self) -> None: ...


class Replica:
    __slots__ = (
        "bad_tasks",
        "copies",
        "failed_probes",
        "fields",
        "held_by",
        "index",
        "live",
        "pending",
        "readiness_passes",
        "ready_at",
        "requests",
        "restarts",
        "service",
        "state",
        "up_since",
    )

    def __init__(self, service: AnyService, index: int) -> None:
        self.service, self.index = service, index
        # Only the service's roster changes its state.
        self.state: State = "ready" if index < service.settings.replicas else "gone"
        # When it turned ready, if it has done so since a start.
        self.ready_at: int | None = None
        self.fields: Json = {"service": service.settings.name, "replica": index}
        self.copies: dict[Resource, Any] = {}
        # Its live tasks, and how many of them belong to a request.
        self.live: dict[Task, None] = {}
        self.requests = 0
        self.up_since: int = 0
        # Those that count towards a pause that doubles.
        self.restarts = 0
        # The injections and the restart that hold it down.
        self.held_by: set[Hashable] = set()
        # Its streaks; those of failed probes by the probe's place.
        self.bad_tasks = self.readiness_passes = 0
        self.failed_probes: dict[str, int] = {}
        # Its outstanding probes, its start-up and its timers, each by its place.
        self.pending: dict[str, Pending] = {}

    def cancel_pending(self, but: str | None = None) -> None:
        for place in [each for each in self.pending if each != but]:
            self.pending.pop(place).cancel()

    def end_probe_streaks(self) -> None:
        self.failed_probes, self.readiness_passes = {}, 0

    def own(self, resource: Copied) -> Copied:
        try:
            copy: Copied = self.copies[resource]
        except KeyError:
            copy = self.copies[resource] = cast(Copied, self.service.copy(resource, self))
        return copy

    def add(self, task: Task) -> None:
        task.replica = self
        self.live[task] = self.service.occupied[self] = None
        self.requests += not task.of_a_probe
        if len(self.live) > self.service.most_live:
            self.service.overfilled(self)

    def remove(self, task: Task) -> None:
        del self.live[task]
        self.requests -= not task.of_a_probe
        if not self.live:
            del self.service.occupied[self]
            if self.state == "draining":
                self.service.drained(self)


class AnyService:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.roster = Roster(settings)
        self.most_live = settings.memory.tasks if settings.memory else FOREVER
        # The kind and pool of its probes and its start-up, by their place.
        self.own_tasks: dict[str, tuple[Kind, AnyPool | None]] = {}
        # Those that anything has come to; those with a live task.
        self.replicas: dict[int, Replica] = {}
        self.occupied: dict[Replica, None] = {}

    def replica(self, index: int) -> Replica:
        return self.replicas.get(index) or self.replicas.setdefault(index, Replica(self, index))

    def overfilled(self, replica: Replica) -> None:
        """A submit has left more live tasks there than its memory holds."""
        raise NotImplementedError

    def drained(self, replica: Replica) -> None:
        """The last live task of a draining replica has ended."""
        raise NotImplementedError

    def copy(self, resource: Resource, replica: Replica) -> Resource:
        raise NotImplementedError

    def send(self, due: Json, kind: Kind, pool: AnyPool | None, ordinal: int) -> Task:
        """Follows a submit through its balancer."""
        raise NotImplementedError

    def turn_away(self, task: Task) -> int | None:
        """Follows what takes the place of the offer, if anything, and says how that ends."""
        raise NotImplementedError

    def answered(self, task: Task) -> None:
        raise NotImplementedError

    def awaits_judgment(self, task: Task) -> bool:
        raise NotImplementedError

    def judge(self, task: Task, cause: str | None) -> None:
        """Counts a task towards an ejection, unless it has been counted."""
        raise NotImplementedError

    def keeps_the_run_alive(self, in_doubt: bool) -> bool:
        """Whether a replica is suspect, or has a live task and a crash ahead."""
        raise NotImplementedError

    def may_crash(self, replica: Replica) -> bool:
        raise NotImplementedError

    def may_change_members(self) -> bool:
        raise NotImplementedError


class Request:
    """A root task and its descendants, which share raw permits."""

    __slots__ = ("live", "permits")

    def __init__(self, root: Task) -> None:
        self.live = {root.id: root}
        # How many it holds of each semaphore.
        self.permits: dict[Resource, int] = {}


# An attempt's number, and what each `fail.first` step took in this entry to the retry.
Attempt = tuple[int, dict[str, int]]


class Thread:
    """A suspended task has a stand-in, with no id, that takes its turns and holds its mark."""

    __slots__ = (
        "bottom",
        "entry",
        "id",
        "idle_since",
        "managed",
        "marked",
        "pool",
        "source",
        "top",
    )

    def __init__(self, pool: AnyPool | None = None, source: AnySubmitter | None = None) -> None:
        self.id = -1
        self.pool = pool
        self.source = source
        # Its innermost and outermost task. A list for each thread would cost as much again.
        self.top: Task | None = None
        self.bottom: Task | None = None
        self.entry: Entry | None = None
        self.marked = False
        self.managed = False
        self.idle_since = 0

    def push(self, task: Task) -> None:
        task.beneath, self.top, self.bottom = self.top, task, self.bottom or task

    def pop(self) -> None:
        if task := self.top:
            self.top, task.beneath = task.beneath, None
            self.bottom = self.top and self.bottom

    def stack(self) -> list[Task]:
        """Outermost first."""
        tasks, task = [], self.top
        while task:
            tasks.append(task)
            task = task.beneath
        return tasks[::-1]


class Scope(Nest["Task"]):
    """A task's `deadline` step, with the live tasks that descend from inside it."""

    def __init__(self, task: Task, propagates: bool) -> None:
        super().__init__(task.scope)
        self.owner = task.id
        self.cleanups = task.cleanups
        self.propagates = propagates
        self.expired = False
        self.timer: Timer | None = None


class Task:
    __slots__ = (
        "attempt",
        "balancer",
        "beneath",
        "cause",
        "cleanups",
        "doomed",
        "exited_at",
        "family",
        "flow",
        "id",
        "interruption",
        "key",
        "kind",
        "listener",
        "managed",
        "of_a_probe",
        "ordinal",
        "outcome",
        "overdue",
        "parent",
        "part",
        "pool",
        "priority",
        "queue",
        "replica",
        "request",
        "scope",
        "seq",
        "since",
        "since_seq",
        "started_at",
        "step",
        "steps_begun",
        "subject",
        "submitter",
        "target",
        "thread",
        "undone_by_a_crash",
        "wait",
        "watches",
        "woken_by",
    )

    # Set once the task has started.
    thread: Thread
    # Set once an interrupt has stopped one of its steps; and with an outcome but `completed`.
    interruption: Error
    cause: str

    def __init__(
        self, id: int, kind: Kind, pool: AnyPool | None, ordinal: int, now: int, seq: int
    ) -> None:
        self.id = id
        self.kind = kind
        self.pool = pool
        self.ordinal = ordinal
        self.key = self.priority = 0
        self.seq = seq
        self.parent: Task | None = None
        self.beneath: Task | None = None
        self.submitter: AnySubmitter | None = None
        self.request: Request | None = None
        self.replica: Replica | None = None
        # The service whose balancer it came to; whether it is a probe or a start-up, or below one.
        self.balancer: AnyService | None = None
        self.of_a_probe = False
        # What a crash of its replica would give back to shared resources, innermost last.
        self.undone_by_a_crash: tuple[Callable[[], None], ...] = ()
        self.family: Family[Task] | None = None
        self.attempt: Attempt | None = None
        # For a part of a split: its items and the threshold.
        self.part: tuple[int, int] | None = None
        self.outcome: str | None = None
        self.started_at = self.exited_at = FOREVER
        # How many of its kind's steps it has begun, and the last of them unless that is simple.
        self.steps_begun = 0
        self.flow: Flow | None = None
        self.queue: Queue | None = None
        # Through these the parent's joins follow this task.
        self.watches: tuple[Watch[Task], ...] = ()
        # It is told right after the task's `started`, and after its outcome.
        self.listener: Callable[[Task], None] | None = None
        # None until a task with no parent first needs its own.
        self.subject: Subject | None = None
        self.managed = 0
        # The innermost deadline around it, its own or an ancestor's; how many a `finally` it is in.
        self.scope: Scope | None = None
        self.cleanups = 0
        self.overdue = self.doomed = False
        # The present wait: a `waiting` event's `on`, "sleep", "backoff" or "compute".
        self.wait: str | None = None
        # The step of the present or last wait, and its join or blocked child.
        self.step: AnyStep | None = None
        self.target: AnyJoin | Task | None = None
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

    def subject_now(self) -> Subject:
        if self.subject is None:
            self.subject = Subject()
        return self.subject

    def own_scopes(self) -> Iterator[Scope]:
        """Those that bind it now: a `finally` lifts the ones around it."""
        scope = self.scope
        while scope is not None and scope.owner == self.id and scope.cleanups == self.cleanups:
            yield scope
            scope = scope.outer

    def inherited_scope(self) -> Scope | None:
        scope = self.scope
        while scope is not None and scope.owner == self.id:
            scope = scope.outer
        return scope

    def review(self) -> None:
        """After anything that may change whether it is overdue."""
        by_its_own = any(scope.expired for scope in self.own_scopes())
        self.overdue = by_its_own or (self.doomed and not self.cleanups)

    def cancels_its_forks(self) -> bool:
        by_its_own = any(scope.expired and scope.propagates for scope in self.own_scopes())
        return by_its_own or (self.doomed and not self.cleanups)

    def count_cleanup(self, change: int) -> None:
        self.cleanups += change
        if self.scope is not None:
            self.review()

    def leave(self, scope: Scope) -> None:
        self.scope, scope.timer = scope.outer, None
        scope.close()
        self.review()
