"""Executors: admission, the full-queue policies, and the order of the queue."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks, Objection
from ..conformance.forks import CANCELS
from ..conformance.lines import ORDERS, Lines, Victims
from ..conformance.pool import BLOCKED, CALLER, TAKEN, TURNED_AWAY
from ..conformance.run import Run
from ..conformance.state import Queue, Task, Thread
from ..conformance.timers import Timer
from ..health.awaited import AnyoneWho, Awaited, AwaitedPool
from ..health.graph import Node, Waits
from ..health.offers import most_offers
from ..health.suspect import SuspectPool
from ..health.waits import WaitGraph
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.values import BadScenario, count, duration
from ..result import Json
from ..rules import Charge, Rule, describe, policy
from ..units import FOREVER, format_duration
from .table import Policy, ResourceType

ADMISSION = Rule(
    "policy.admission",
    "An executor tries a core thread, an idle one, its queue and a further thread, in its order.",
)
QUEUE_ORDER = Rule(
    "policy.queue_order", "An executor's worker takes the entry that its `order` makes the next."
)
VICTIM = Rule(
    "policy.victim",
    "Under `turns` and `priority`, a full executor turns away the newest entry of the longest "
    "line or the lowest priority, or else the newcomer.",
)
KEEP_ALIVE = Rule(
    "policy.keep_alive",
    "A worker retires exactly when an offer finds it above `core` and idle for `keep_alive`.",
)
TIMED_GROWTH = Rule(
    "policy.timed_growth",
    "A pool that grows by time adds a worker exactly when its queue has been in use for `every`.",
)
HANDOFF = Rule(
    "policy.handoff", "A pool that hands off through its queue wakes its longest idle worker."
)


class DropAfter(NamedTuple):
    """The bounds of an entry: in a standing queue, and in one that was empty not long ago."""

    target_ns: int
    interval_ns: int


def _read_drop_after(keys: Keys) -> DropAfter | None:
    written = keys.get("drop_after")
    if not isinstance(written, dict):
        bound = keys.plain("drop_after", duration, "forever")
        return DropAfter(bound, bound) if bound < FOREVER else None
    inner = keys.nested("drop_after")
    bounds = inner.plain("target", duration, "5ms"), inner.plain("interval", duration, "100ms")
    inner.finish()
    return DropAfter(*bounds)


class ExecutorSettings:
    def __init__(self, keys: Keys) -> None:
        if keys.get("threads") is not None:
            self.core = self.max_threads = keys.plain("threads", count)
        else:
            self.core, self.max_threads = keys.plain("core", count), keys.plain("max", count)
        self.queue = keys.plain("queue", count, "unlimited")
        self.on_full = keys.word(
            "on_full", "abort", "caller_runs", "discard", "discard_oldest", "block"
        )
        self.keep_alive_ns = keys.plain("keep_alive", duration, "60s")
        self._read_growth(keys)
        self.drop_after = _read_drop_after(keys.since(2))
        handoff = keys.since(2).word("handoff", "direct", "queue")
        self.hands_off_by_queue = handoff == "queue" and self.queue > 0
        self.order = keys.since(4).get("order")
        if self.order not in ORDERS:
            self.order = keys.word("order", "fifo", "lifo")
        self.lifo = self.order == "lifo"
        self.picks_victims = self.order in ORDERS and self.on_full in ("abort", "discard")
        never_grows = self.queue == FOREVER and not (self.threads_first or self.grow_every_ns)
        self.busy_size = max(self.core, 1) if never_grows else self.max_threads
        self.remove_cancelled = keys.flag("remove_cancelled", False)
        if self.max_threads < max(self.core, 1):
            raise BadScenario(keys.place, "the most threads must be at least 1 and at least `core`")
        if self.on_full == "discard_oldest" and self.queue == 0:
            raise BadScenario(keys.place, "discard_oldest needs a queue")

    def _read_growth(self, keys: Keys) -> None:
        self.threads_first, self.grow_every_ns = False, 0
        if isinstance(keys.since(2).get("grow"), dict):
            timed = keys.nested("grow")
            self.grow_every_ns = timed.finite("every", duration)
            timed.finish()
        else:
            grow = keys.word("grow", "queue_first", "threads_first")
            self.threads_first = grow == "threads_first"


class ExecutorAccount(SuspectPool):
    def slot_for(self, task: account.Task, thread: int | None, on_top: bool, exact: bool) -> object:
        if task.overflow and self.on_full == "caller_runs" and task.started_at == FOREVER:
            return None
        # Only an observed program nests tasks on an executor's thread.
        return task if exact or thread is None else thread

    def remark(self) -> str:
        settings: ExecutorSettings = self.settings
        if not settings.grow_every_ns:
            return ""
        every = format_duration(settings.grow_every_ns)
        return f", which above {settings.core:,} adds only one worker every {every}"

    def is_exhausted(self) -> bool:
        settings: ExecutorSettings = self.settings
        endless_queue = settings.queue == FOREVER
        return self.is_closed() if endless_queue else len(self.busy) >= self.max_threads

    def is_closed(self) -> bool:
        settings: ExecutorSettings = self.settings
        grows = settings.threads_first or settings.grow_every_ns or self.queued > settings.queue
        resized = self.max_threads > settings.max_threads
        return len(self.busy) >= (self.max_threads if grows or resized else max(settings.core, 1))

    def features(self) -> list[str]:
        return [self.on_full, "drop_after"] if self.settings.drop_after else [self.on_full]

    def has_room_for(self, task: account.Task) -> bool:
        if task.queued and self.settings.drop_after:
            # Its age is what counts, and that has a rule of its own.
            return False
        if self.settings.hands_off_by_queue:
            return self.unstarted < self.queue_bound or len(self.threads) < self.max_threads
        return super().has_room_for(task)


HOOKS = Hooks()


@HOOKS.invariant("policy.drop_after", "rejected", observed=False)
def only_fresh_work_starts(accounts: Accounts, task: account.Task, event: Json) -> None:
    """A worker rejects exactly the entries that have been queued for longer than their bound."""
    # Which of two bounds an entry has is for conformance to check.
    if task.queued and isinstance(task.pool, ExecutorAccount):
        bounds, age = task.pool.settings.drop_after, accounts.now - task.queued[0]
        is_victim = task.pool.last_overflow_seq == accounts.seq - 1
        if bounds and age <= min(bounds) and not is_victim:
            message = f"{describe(event)} after only {format_duration(age)} in the queue"
            raise Objection(message, task.queued[1])


@HOOKS.on("started", observed=False, only_with="drop_after", part_of=only_fresh_work_starts)
def nothing_stale_starts(accounts: Accounts, task: account.Task, event: Json) -> None:
    if task.queued and isinstance(task.pool, ExecutorAccount):
        bounds, age = task.pool.settings.drop_after, accounts.now - task.queued[0]
        if bounds and age > max(bounds):
            message = f"{describe(event)} after {format_duration(age)} in the queue"
            raise Objection(message, task.queued[1])


class Executor(AwaitedPool):
    def __init__(self, run: Run, name: str, settings: ExecutorSettings) -> None:
        super().__init__(run, name)
        self.settings = settings
        self.max_threads = settings.max_threads
        # One queue, held as two because only the entries that have not started count to its bound.
        self.fresh: Queue = OrderedDict()
        self.resuming: Queue = OrderedDict()
        # Under `turns` and `priority`, the same entries stand in these too.
        self._lines = Lines(settings.order) if settings.order in ORDERS else None
        can_overflow = settings.queue < FOREVER
        self._victims = Victims(settings.order) if settings.picks_victims and can_overflow else None
        # With `drop_after`: the last time at which each entry may start; when the queue filled.
        self._good_until: dict[Task, int] = {}
        self._in_use_since = 0
        # The workers that were woken to look at the queue, and have not yet.
        self._woken: set[Thread] = set()
        self._growth: Timer | None = None
        if settings.grow_every_ns:
            self._growth = Timer(run.timers, TIMED_GROWTH, {"ev": "timer", "res": name}, self._grow)

    def has_room(self) -> bool:
        return len(self.fresh) < self.settings.queue

    def offer(self, task: Task, submitter: Thread | None) -> int:
        if self.shut is None:
            if self._hand_to_worker(task):
                return TAKEN
            if self.has_room():
                self._queue(ADMISSION, task, self.fresh)
                return TAKEN
        self.log.expect(ADMISSION, {"ev": "overflow", "task": task.id, "res": self.name})
        self.run.threads_unnamed += 1
        return self._apply_policy(task)

    def offer_again(self, task: Task) -> None:
        if not self._hand_to_worker(task):
            self._queue(ADMISSION, task, self.resuming)

    def _hand_to_worker(self, task: Task) -> bool:
        settings, idle = self.settings, self.idle
        if idle and len(self.workers) > settings.core:
            self._retire()
        size = len(self.workers)
        if settings.hands_off_by_queue and self._queues_beside_idle_worker(task):
            return False
        if idle and size >= settings.core and not settings.hands_off_by_queue:
            worker = idle[0] if settings.queue else idle[-1]
            self._start(ADMISSION, task, worker)
            if settings.queue:
                idle.popleft()
            else:
                idle.pop()
        elif size < settings.max_threads and (
            size < settings.core or not size or settings.threads_first or not self.has_room()
        ):
            worker = self.add_worker(ADMISSION)
            self._start(ADMISSION, task, worker)
        else:
            return False
        self.run.agenda.wake(worker)
        return True

    def _queues_beside_idle_worker(self, task: Task) -> bool:
        has_core = len(self.workers) >= self.settings.core
        return bool(self.idle) and has_core and (self.has_room() or task.at_work)

    def _retire(self) -> None:
        latest = self.log.now - self.settings.keep_alive_ns
        while (
            self.idle
            and len(self.workers) > self.settings.core
            and self.idle[0].idle_since <= latest
        ):
            due = {"ev": "worker_retired", "res": self.name, "thread": self.idle[0].id}
            self.log.expect(KEEP_ALIVE, due)
            worker = self.idle.popleft()
            del self.workers[worker], self.run.takers[worker.id]
            self.run.threads_alive -= 1
            self._time_growth()

    def _apply_policy(self, task: Task) -> int:
        on_full = self.settings.on_full
        rule = policy.SHUTDOWN if self.shut else policy.ON_FULL
        if self._victims is not None and not self.shut:
            rule = VICTIM
            if (victim := self._victims.victim(task)) is not task:
                self._drop(rule, victim, "rejected" if on_full == "abort" else "discarded")
                self._queue(rule, task, self.fresh)
                return TAKEN
        if on_full == "abort" or (on_full == "block" and self.shut):
            self.reject(rule, task)
            return TURNED_AWAY
        if on_full == "discard" or self.shut:
            self._drop(rule, task, "discarded")
        elif on_full == "caller_runs":
            return CALLER
        elif on_full == "block":
            self.blocked[task] = None
            return BLOCKED
        else:
            self._drop(rule, next(iter(self.fresh)), "discarded")
            self._queue(rule, task, self.fresh)
        return TAKEN

    def _drop(self, rule: Rule, task: Task, outcome: str) -> None:
        if task.outcome is not None:
            self.dequeue(rule, task)
        else:
            due = {"ev": outcome, "task": task.id}
            self.log.expect(rule, due | {"res": self.name} if outcome == "rejected" else due)
            self.unqueue(task)
            # This dates the stranding of whoever joins it.
            task.since = self.log.now
            self.run.decide(task, outcome)

    def _queue(self, rule: Rule, task: Task, queue: Queue) -> None:
        self.log.expect(rule, {"ev": "queued", "task": task.id, "res": self.name})
        if self.settings.drop_after:
            self._good_until[task] = self.log.now + self._bound(self.settings.drop_after)
        self.enqueue(task, queue)
        if self._lines is not None:
            self._lines.add(task)
            if self._victims is not None and queue is self.fresh:
                self._victims.add(task)
        if self._growth:
            self._time_growth()
        if self.idle and self.settings.hands_off_by_queue:
            self._woken.add(self.idle[0])
            self.run.agenda.wake(self.idle.popleft())

    def _bound(self, bounds: DropAfter) -> int:
        """For an entry that is about to be queued."""
        if not self.fresh and not self.resuming:
            self._in_use_since = self.log.now
        standing = self.log.now - self._in_use_since > bounds.interval_ns
        return bounds.target_ns if standing else bounds.interval_ns

    def unqueue(self, task: Task) -> None:
        if task.queue is not None:
            if self._lines is not None:
                self._lines.remove(task)
                if self._victims is not None and task.queue is self.fresh:
                    self._victims.remove(task)
            del task.queue[task]
            task.queue = None
            if self._good_until:
                del self._good_until[task]
            if self._growth:
                self._time_growth()

    def add_worker(self, rule: Rule) -> Thread:
        worker = super().add_worker(rule)
        self._time_growth()
        return worker

    def _time_growth(self) -> None:
        if self._growth is None:
            return
        if len(self.workers) >= self.max_threads or not (self.fresh or self.resuming):
            self._growth.cancel()
        elif not self._growth.pending:
            self._growth.set(self.log.now + self.settings.grow_every_ns)

    def vanish(self) -> None:
        super().vanish()
        if self._growth is not None:
            self._growth.cancel()

    def _grow(self) -> None:
        worker = self.add_worker(TIMED_GROWTH)
        if self.next_task(worker):
            self.run.agenda.wake(worker)

    def _start(self, rule: Rule, task: Task, worker: Thread) -> None:
        log = self.log
        fresh = task.started_at == FOREVER
        name = "started" if fresh else "resumed"
        log.expect(rule, {"ev": name, "task": task.id, "res": self.name, "thread": worker.id})
        self.unqueue(task)
        worker.marked = False
        self.run.mount(task, worker)

    def next_task(self, worker: Thread) -> bool:
        if worker in self._woken:
            self.log.expect(HANDOFF, {"ev": "worker_woke", "res": self.name, "thread": worker.id})
            self._woken.remove(worker)
        while self.fresh or self.resuming:
            found = self._take(self._next_entry(), worker)
            if self.blocked:
                self._admit()
            if found:
                return True
        if not self.blocked:
            self.go_idle(worker)
            return False
        task = next(iter(self.blocked))
        self._start(policy.ON_FULL, task, worker)
        del self.blocked[task]
        self.submit_returns(task, task.parent)
        return True

    def _take(self, task: Task, worker: Thread) -> bool:
        """Follows a worker that reaches an entry, and says whether it goes to work on it."""
        fresh = task.started_at == FOREVER
        if fresh and task.outcome is not None:
            self.dequeue(QUEUE_ORDER, task)
        elif fresh and self.log.now > self._good_until.get(task, FOREVER):
            due = {"ev": "rejected", "task": task.id, "res": self.name}
            self.log.expect(only_fresh_work_starts, due)
            self.unqueue(task)
            self.run.decide(task, "rejected")
        else:
            self._start(QUEUE_ORDER, task, worker)
            if self._lines is not None:
                self._lines.has_had_its_turn(task)
            return True
        return False

    def _next_entry(self) -> Task:
        if self._lines is not None:
            return self._lines.next_entry()
        lifo = self.settings.lifo
        if not self.resuming:
            return next(reversed(self.fresh)) if lifo else next(iter(self.fresh))
        queues = [queue for queue in (self.fresh, self.resuming) if queue]
        ends = [next(reversed(queue)) if lifo else next(iter(queue)) for queue in queues]
        return (max if lifo else min)(ends, key=lambda task: task.since_seq)

    def _admit(self) -> None:
        while self.blocked and self.has_room():
            task = next(iter(self.blocked))
            self._queue(policy.ON_FULL, task, self.fresh)
            del self.blocked[task]
            self.submit_returns(task, task.parent)

    def cancelled_in_queue(self, task: Task) -> None:
        if self.settings.remove_cancelled:
            self.dequeue(policy.CANCEL, task)
            self._admit()

    def drain(self, cancel: bool) -> None:
        for task in list(self.fresh):
            if cancel and task.outcome is None:
                self.cancel_queued(task)
            else:
                self._drop(policy.SHUTDOWN, task, "drained")

    def waits(self, graph: WaitGraph) -> Waits | None:
        return None if self.grows_in_time() else super().waits(graph)

    def grows_in_time(self) -> bool:
        return self._growth is not None and len(self.workers) < self.max_threads

    def growth(self) -> list[Node]:
        if len(self.workers) >= self.max_threads:
            return []
        # The thread that an offer adds goes on to serve the queue.
        return [AnyoneWho("offer", self.name) if self._grows_at_once() else Overflow(self)]

    def vacancy(self) -> Waits | None:
        if self.shut:
            return Waits()
        caller_runs = self.settings.on_full == "caller_runs"
        grows = self._grows_at_once() or self.grows_in_time()
        if self.idle or grows or (caller_runs and not self.has_room()):
            return None
        return Waits([self], [Overflow(self)] if caller_runs else ())

    def _grows_at_once(self) -> bool:
        settings, size = self.settings, len(self.workers)
        wants_thread = size < max(settings.core, 1) or settings.threads_first or not self.has_room()
        return wants_thread and size < self.max_threads

    def admitters(self) -> list[Node]:
        return [Room(self), AnyoneWho("shutdown", self.name)]

    def droppers(self) -> list[Node]:
        discards = self.settings.on_full == "discard_oldest" or self.settings.picks_victims
        return [*super().droppers(), *[Overflow(self)] * discards]

    def rejecters(self) -> list[Node]:
        rejects = self.settings.picks_victims and self.settings.on_full == "abort"
        return [Overflow(self)] if rejects else []


@dataclass(frozen=True)
class Room(Awaited):
    """Stands for room in an executor's queue."""

    pool: Executor

    def waits(self, graph: WaitGraph) -> Waits | None:
        if self.pool.has_room():
            return None
        removable = self.pool.fresh if self.pool.settings.remove_cancelled else ()
        return Waits([self.pool], (p for task in removable for p in graph.canceller(task, CANCELS)))


@dataclass(frozen=True)
class Overflow(Awaited):
    """Stands for an offer that finds an executor's queue full."""

    pool: Executor

    def waits(self, graph: WaitGraph) -> Waits | None:
        return Waits([AnyoneWho("offer", self.pool.name)] if self._may_come(graph) else ())

    def _may_come(self, graph: WaitGraph) -> bool:
        pool = self.pool
        if pool.settings.queue == FOREVER:
            return False
        if pool.replica is not None:
            # What the other replicas take runs, and may lead to any number of offers.
            return True
        offers = most_offers(graph.run, pool, graph.reach.offers_by_kind(pool), graph.scan())
        return len(pool.fresh) + offers > pool.settings.queue


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    name, task = event["ev"], run.live.get(due.get("task", -1))
    if name == "worker_retired" and due.get("ev") != name:
        return Charge(KEEP_ALIVE, f"{describe(event)}, but no worker is due to retire")
    if name == "worker_woke" and due.get("ev") != name:
        return Charge(HANDOFF, f"{describe(event)}, but it is not that worker's turn")
    if not (task and isinstance(task.pool, Executor) and due["ev"] in ("started", "resumed")):
        return None
    if name == "rejected" and task.queue and task.pool.settings.drop_after:
        message = f"{describe(event)}, but task {task.id} is next and within its bound"
        return Charge(only_fresh_work_starts, message, (task.since_seq,))
    # A worker idles without an event, so the log simply goes on to other things.
    idles = name == "queued" or (task.queue and name not in ("started", "resumed", "dequeued"))
    return task.pool.idle_beside(task, due["thread"]) if idles else None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(since=1, figures={"executor": "peak_threads overflow caller_runs"}),
        Vocabulary(since=2, exact={"timer": "res?", "worker_woke": "res thread"}),
    ),
    resources={"executor": ResourceType(ExecutorSettings, ExecutorAccount, Executor)},
    hooks=HOOKS,
    rules=(ADMISSION, QUEUE_ORDER, VICTIM, KEEP_ALIVE, TIMED_GROWTH, HANDOFF),
    explain=_explain,
)
