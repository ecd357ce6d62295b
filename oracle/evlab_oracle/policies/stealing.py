"""Stealing pools: deques, signals, helping and compensation."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Self

from ..accounts import state as account
from ..accounts.causes import throw
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..conformance.joins import HelpingPool
from ..conformance.pool import TAKEN, TURNED_AWAY
from ..conformance.run import Run
from ..conformance.state import (
    INTERRUPTED,
    REJECTED,
    THREAD_GOES_ON,
    TURN_ENDS,
    Flow,
    Queue,
    Task,
    Thread,
)
from ..conformance.steps import Step, follow_steps
from ..health.awaited import AnyoneWho, AwaitedPool
from ..health.graph import Node, Waits
from ..health.suspect import SuspectPool
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.values import BadScenario, count, duration
from ..result import Json
from ..rules import Charge, Rule, policy
from ..units import FOREVER
from .table import Policy, ResourceType, WaitWords

DEQUE_ORDER = Rule(
    "policy.deque_order",
    "Forks enter their worker's deque; owners take their own end, thieves the oldest, and "
    "submissions come last.",
)
SIGNAL = Rule("policy.signal", "A stealing pool with queued work grows to its `parallelism`.")
HELPING = Rule(
    "policy.helping", "A joining worker runs its queued child, or else an eligible task, if it can."
)
COMPENSATION = Rule(
    "policy.compensation",
    "A worker that blocks is replaced, given a spare or refused, as its pool's state decides.",
)
QUIESCE = Rule(
    "policy.quiesce", "`quiesce` returns when its pool is quiet, or else at its deadline."
)


class StealingSettings:
    queue = FOREVER
    on_full = "abort"

    def __init__(self, keys: Keys) -> None:
        self.parallelism = self.busy_size = keys.plain("parallelism", count)
        self.async_mode = keys.flag("async_mode", False)
        self.max_threads = keys.plain("max_threads", count, 32767)
        self.min_runnable = keys.plain("min_runnable", count, 1)
        self.saturate = keys.flag("saturate", False)
        self.fork_cost_ns = keys.plain("fork_cost", duration, "0s")
        self.steal_cost_ns = keys.plain("steal_cost", duration, "0s")
        if not 1 <= self.parallelism <= min(self.max_threads, 32767):
            raise BadScenario(keys.place, "parallelism must be from 1 to `max_threads` and 32767")


@dataclass(eq=False)
class Worker:
    tasks: int = 0
    steals: int = 0
    work_ns: int = 0

    def leave(self, since: int, seq: int, now: int) -> None:
        self.work_ns += now - since

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        self.leave(since, seq, now)


class StealingAccount(SuspectPool):
    noun = "stealing pool"

    def __init__(self, name: str, settings: StealingSettings) -> None:
        super().__init__(name, settings)
        self.steals = 0
        self.by_thread: dict[int | None, Worker] = {}

    @property
    def workers(self) -> list[Json]:
        return [asdict(worker) for _, worker in sorted(self.by_thread.items())]

    def absorb(self, copy: Self, figures: Iterable[str]) -> None:
        super().absorb(copy, (key for key in figures if key != "workers"))
        self.by_thread |= copy.by_thread

    def slot_for(self, task: account.Task, thread: int | None, on_top: bool, exact: bool) -> object:
        if exact:
            return thread if thread in self.threads else None
        # An outside thread that joins or awaits quiescence runs the pool's tasks itself.
        if task.overflow or (on_top and thread not in self.busy):
            return None
        return task if thread is None else thread

    def is_exhausted(self) -> bool:
        """A worker that joins may run the queued task itself."""
        return False

    def is_closed(self) -> bool:
        return len(self.busy) >= int(self.settings.parallelism)


class Workers(dict[int | None, Worker]):
    """Those of all stealing pools, by thread."""

    def __init__(self, accounts: Accounts) -> None:
        super().__init__()


HOOKS = Hooks()


@HOOKS.on("worker_started")
def add_worker(accounts: Accounts, nobody: account.Task, event: Json) -> None:
    if isinstance(pool := accounts.named(event, account.Pool), StealingAccount):
        pool.by_thread[event["thread"]] = accounts.part(Workers)[event["thread"]] = Worker()


@HOOKS.on("started", observed=False, only_with="stealing")
def count_task(accounts: Accounts, task: account.Task, event: Json) -> None:
    if isinstance(task.pool, StealingAccount) and (worker := task.pool.by_thread.get(task.thread)):
        worker.tasks += 1


@HOOKS.on("stolen")
def count_steal(accounts: Accounts, task: account.Task, event: Json) -> None:
    pool = accounts.named(event, StealingAccount)
    pool.steals += 1
    if worker := pool.by_thread.get(event["thread"]):
        worker.steals += 1
    if beneath := accounts.innermost.get(event["thread"]):
        accounts.end_wait(beneath)


@HOOKS.on("sleep", "compute", observed=False, only_with="stealing")
def count_work(accounts: Accounts, task: account.Task, event: Json) -> None:
    if worker := accounts.part(Workers).get(task.thread):
        accounts.count_work(task, event["ev"], worker)


@HOOKS.on("worker_blocked")
def note_ceiling(accounts: Accounts, task: account.Task, event: Json) -> None:
    pool, refused = accounts.named(event, StealingAccount), event["result"] == "rejected"
    pool.rejected += refused
    if refused and accounts.step(event):
        throw(accounts, task, event["step"], "rejected")
    if refused or event["result"] == "saturated":
        fate = "was refused a spare thread by" if refused else "blocked with no spare in"
        accounts.note("thread_ceiling", task, f'{fate} "{pool.name}"', accounts.seq)


Eligible = Callable[[Task], bool]


def _any_task(task: Task) -> bool:
    return True


class StealingPool(HelpingPool, AwaitedPool):
    interrupts = False
    drain_cancels = True

    def __init__(self, run: Run, name: str, settings: StealingSettings) -> None:
        super().__init__(run, name)
        self.settings = settings
        self.max_threads = settings.max_threads
        self.submissions: Queue = OrderedDict()
        # Only those that hold a task, by their owner's id, so that a search skips the empty ones.
        self.deques: OrderedDict[int, Queue] = OrderedDict()
        self._owners: dict[Task, int] = {}
        self.parts_queued = 0
        self.fork_cost_ns = settings.fork_cost_ns
        self.quiet_waiters: Queue = OrderedDict()
        # Workers that wait, or have just been woken, in a `quiesce` of this pool.
        self.quiescing = 0

    def active_workers(self) -> int:
        return len(self.workers) - len(self.idle) - self.blocked_workers

    def offer(self, task: Task, submitter: Thread | None) -> int:
        owner = submitter if submitter is not None and submitter.pool is self else None
        if self.shut == "now" or (self.shut and owner is None):
            self.reject(policy.SHUTDOWN, task)
            return TURNED_AWAY
        self._push(task, owner)
        return TAKEN

    def offer_again(self, task: Task) -> None:
        self._push(task, None)

    def _push(self, task: Task, owner: Thread | None) -> None:
        due = {"ev": "queued", "task": task.id, "res": self.name}
        if owner is None:
            self.log.expect(DEQUE_ORDER, due)
            self.enqueue(task, self.submissions)
        else:
            due["thread"] = owner.id
            self.log.expect(DEQUE_ORDER, due)
            if owner.id not in self.deques:
                self.deques[owner.id] = OrderedDict()
            self._owners[task] = owner.id
            self.enqueue(task, self.deques[owner.id])
        self.parts_queued += task.part is not None
        self.signal()
        self._wake_quiet_waiters()

    def unqueue(self, task: Task) -> None:
        super().unqueue(task)
        self.parts_queued -= task.part is not None
        owner = self._owners.pop(task, None)
        if owner is not None and not self.deques[owner]:
            del self.deques[owner]

    def signal(self) -> None:
        if self.active_workers() >= self.settings.parallelism:
            return
        if self.idle:
            self.run.agenda.wake(self.idle.pop())
        elif len(self.workers) < self.settings.parallelism:
            self.run.agenda.wake(self.add_worker(SIGNAL))
        elif self.parts_queued and self.blocked_joins:
            task = next(iter(self.blocked_joins))
            self.end_blocked_join(task)
            self.run.wake(task, "part")

    def _wake_quiet_waiters(self) -> None:
        while self.quiet_waiters:
            self.run.wake(self.quiet_waiters.popitem(last=False)[0], "quiet")

    def next_task(self, worker: Thread) -> bool:
        worker.marked = False
        if self.take(worker):
            return True
        self.log.expect(DEQUE_ORDER, {"ev": "worker_idle", "res": self.name, "thread": worker.id})
        self._wake_quiet_waiters()
        self.go_idle(worker)
        return False

    def take(self, thread: Thread) -> bool:
        """Follows a thread that takes a task as a worker does, if there is one."""
        if self.take_from_deques(DEQUE_ORDER, thread, _any_task):
            return True
        if self.submissions:
            self.start(DEQUE_ORDER, next(iter(self.submissions)), thread)
            return True
        return False

    def take_from_deques(self, rule: Rule, thread: Thread, eligible: Eligible) -> bool:
        own = self.deques.get(thread.id)
        if own is not None:
            task = next(iter(own) if self.settings.async_mode else reversed(own))
            if eligible(task):
                self.start(rule, task, thread)
                return True
        # The seed picks the victim, so the log's choice stands if it is a legal one.
        named = self.log.event.get("victim")
        for victim in chain([named] if type(named) is int else [], self.deques):
            if victim != thread.id and victim in self.deques:
                task = next(iter(self.deques[victim]))
                if eligible(task):
                    self._steal(rule, task, thread, victim)
                    return True
        return False

    def _steal(self, rule: Rule, task: Task, thief: Thread, victim: int) -> None:
        due = {"task": task.id, "res": self.name, "thread": thief.id, "victim": victim}
        self.log.expect(rule, {"ev": "stolen", **due})
        self.start(rule, task, thief)
        if self.settings.steal_cost_ns:
            task.flow = self.run.cores_of(task).prepend(
                task, self.settings.steal_cost_ns, task.flow
            )

    def start(self, rule: Rule, task: Task, thread: Thread) -> None:
        name = "started" if task.started_at == FOREVER else "resumed"
        self.log.expect(rule, {"ev": name, "task": task.id, "res": self.name, "thread": thread.id})
        self.unqueue(task)
        self.run.mount(task, thread)

    def compensate(self, task: Task, step: Step) -> str:
        settings, active, size = self.settings, self.active_workers(), len(self.workers)
        if self.idle and active <= settings.parallelism:
            result = "replaced"
        elif active > settings.min_runnable and size >= settings.parallelism:
            result = "reduced"
        elif size < settings.max_threads:
            result = "spare"
        else:
            result = "saturated" if settings.saturate else "rejected"
        due = {"task": task.id, "step": step.place, "res": self.name, "thread": task.thread.id}
        self.log.expect(COMPENSATION, {"ev": "worker_blocked", **due, "result": result})
        if result in ("saturated", "rejected"):
            return result
        if result == "replaced":
            self.run.agenda.wake(self.idle.pop())
        elif result == "spare":
            self.run.agenda.wake(self.add_worker(COMPENSATION))
        self.blocked_workers += 1
        return result

    def help_with(self, task: Task, thread: Thread) -> None:
        self.start(HELPING, task, thread)

    def help_any(self, thread: Thread, eligible: Eligible) -> bool:
        return self.take_from_deques(HELPING, thread, eligible)

    def join_returned(self) -> None:
        if self.submissions or self.deques:
            self.signal()

    def cancelled_in_queue(self, task: Task) -> None:
        self.dequeue(policy.CANCEL, task)

    def drain(self, cancel: bool) -> None:
        deques = (self.deques[owner] for owner in sorted(self.deques))
        for task in list(chain(self.submissions, *deques)):
            if task.started_at == FOREVER:
                self.cancel_queued(task)

    def growth(self) -> list[Node]:
        verbs = ["quiesce", "offer"] if self._offer_wakes_someone() else ["quiesce"]
        return [AnyoneWho(verb, self.name) for verb in verbs]

    def vacancy(self) -> Waits | None:
        return None if self._offer_wakes_someone() else Waits([self])

    def _offer_wakes_someone(self) -> bool:
        parallelism = self.settings.parallelism
        has_worker = self.idle or len(self.workers) < parallelism or self.parts_queued
        return bool(self.quiet_waiters or (has_worker and self.active_workers() < parallelism))

    def stalls_at_ceiling(self) -> bool:
        return len(self.workers) >= self.max_threads


class Managed(Step):
    def read(self, keys: Keys) -> None:
        self.body = self.read_body(keys, "managed")

    def follow(self, task: Task) -> Flow:
        thread = task.thread
        pool = thread.pool
        if thread.managed or not isinstance(pool, StealingPool):
            return (yield from self._follow_body(task))
        result = pool.compensate(task, self)
        if result == "rejected":
            return REJECTED
        thread.managed = True
        error = yield from self._follow_body(task)
        due = {"task": task.id, "step": self.place, "res": pool.name, "thread": thread.id}
        self.log.expect(COMPENSATION, {"ev": "worker_unblocked", **due})
        thread.managed = False
        pool.blocked_workers -= result != "saturated"
        return error

    def _follow_body(self, task: Task) -> Flow:
        task.managed += 1
        error = yield from follow_steps(self.body, task)
        task.managed -= 1
        return error


class Quiesce(Step):
    def read(self, keys: Keys) -> None:
        self.pool = self.awaits = keys.lookup("quiesce", self.run.all(StealingPool))
        self.woken_by = [("offer", self.pool.name)]
        self.timeout = keys.value("timeout", duration, "forever")
        self.effects = [("quiesce", self.pool.name)]
        self.run.outsiders_help = True
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        run, pool, thread = self.run, self.pool.at(task), task.thread
        deadline = run.deadline(run.take(self.timeout, task))
        is_worker = thread.pool is pool
        while True:
            if error := run.check_interrupt(task, self):
                return error
            if pool.take(thread):
                yield THREAD_GOES_ON
                continue
            quiet = len(pool.idle) + pool.quiescing + is_worker == len(pool.workers)
            if quiet or self.log.now >= deadline:
                break
            run.begin_wait(task, self, "quiet", pool.name, deadline)
            pool.quiet_waiters[task] = None
            pool.quiescing += is_worker
            yield TURN_ENDS
            pool.quiescing -= is_worker
            pool.quiet_waiters.pop(task, None)
            task.wait = None
            if task.woken_by == "signal":
                return INTERRUPTED
        due = {"ev": "quiesced", "task": task.id, "step": self.place, "res": pool.name}
        self.log.expect(QUIESCE, {**due, "result": "quiet" if quiet else "timeout"})
        return None

    def abandon(self, task: Task) -> None:
        del self.pool.at(task).quiet_waiters[task]


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    task = run.live.get(due.get("task", -1))
    takes = event["ev"] == "worker_idle" and due.get("ev") in ("started", "resumed", "stolen")
    if takes and task and isinstance(task.pool, StealingPool):
        return task.pool.idle_beside(task, due["thread"])
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=1,
            exact={
                "stolen": "task res thread victim",
                "quiesced": "task step res result",
                "worker_idle": "res thread",
                "worker_blocked": "task step res thread result",
                "worker_unblocked": "task step res thread",
            },
            words={
                "on": "quiet",
                "quiesced.result": "quiet timeout",
                "worker_blocked.result": "replaced reduced spare saturated rejected",
            },
            figures={"stealing": "peak_threads steals caller_runs workers"},
        ),
    ),
    resources={"stealing": ResourceType(StealingSettings, StealingAccount, StealingPool)},
    hooks=HOOKS,
    steps={"managed": Managed, "quiesce": Quiesce},
    rules=(DEQUE_ORDER, SIGNAL, HELPING, COMPENSATION, QUIESCE),
    explain=_explain,
    notes={
        "stolen": "is stolen from thread {victim}",
        "quiesced": 'stops helping "{res}": {result}',
        "worker_blocked": 'blocks a worker of "{res}": {result}',
    },
    waits={"quiet": WaitWords('waits for "{res}" to fall quiet')},
)
