"""Stealing pools: deques, signals, helping and compensation."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import chain

from ..ledger import WorkerUsage
from ..rules import Rule, policy
from ..scenario import StealingSettings
from ..units import FOREVER
from .pool import TAKEN, TURNED_AWAY, Pool, Queue
from .run import Run
from .state import Task, Thread
from .steps import Step

Eligible = Callable[[Task], bool]


def _any_task(task: Task) -> bool:
    return True


class StealingPool(Pool):
    interrupts = False

    def __init__(self, run: Run, name: str, settings: StealingSettings) -> None:
        super().__init__(run, name)
        self.settings = settings
        self.max_threads = settings.max_threads
        self.submissions: Queue = OrderedDict()
        # Only those that hold a task, by their owner's id, so that a search skips the empty ones.
        self.deques: OrderedDict[int, Queue] = OrderedDict()
        self._owners: dict[Task, int] = {}
        self.parts_queued = 0
        self.blocked_workers = 0
        # The joining tasks whose workers are blocked, longest first.
        self.blocked_joins: Queue = OrderedDict()
        self.quiet_waiters: Queue = OrderedDict()
        # Workers that wait, or have just been woken, in a `quiesce` of this pool.
        self.quiescing = 0

    def active_workers(self) -> int:
        return len(self.workers) - len(self.idle) - self.blocked_workers

    def add_worker(self, rule: Rule) -> Thread:
        worker = super().add_worker(rule)
        worker.use = WorkerUsage()
        self.usage.workers.append(worker.use)
        return worker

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
            self.log.expect(policy.DEQUE_ORDER, due)
            self.enqueue(task, self.submissions)
        else:
            due["thread"] = owner.id
            self.log.expect(policy.DEQUE_ORDER, due)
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
            self.run.agenda.wake(self.add_worker(policy.SIGNAL))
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
        self.log.expect(
            policy.DEQUE_ORDER, {"ev": "worker_idle", "res": self.name, "thread": worker.id}
        )
        self._wake_quiet_waiters()
        self.go_idle(worker)
        return False

    def take(self, thread: Thread) -> bool:
        """Follows a thread that takes a task as a worker does, if there is one."""
        if self.take_from_deques(policy.DEQUE_ORDER, thread, _any_task):
            return True
        if self.submissions:
            self.start(policy.DEQUE_ORDER, next(iter(self.submissions)), thread)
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
        self.usage.steals += 1
        if thief.pool is self and thief.use is not None:
            thief.use.steals += 1
        self.start(rule, task, thief)
        if self.settings.steal_cost_ns:
            task.body = self.run.cores.prepend(task, self.settings.steal_cost_ns, task.body)

    def start(self, rule: Rule, task: Task, thread: Thread) -> None:
        name = "started" if task.started_at == FOREVER else "resumed"
        self.log.expect(rule, {"ev": name, "task": task.id, "res": self.name, "thread": thread.id})
        if name == "started":
            if thread.pool is self and thread.use is not None:
                thread.use.tasks += 1
                self.usage.waits.append(self.log.now - task.submitted_at)
            else:
                self.usage.caller_runs += 1
        self.unqueue(task)
        self.run.mount(task, thread)

    def compensate(self, task: Task, step: Step) -> str:
        """Follows a worker that is about to block, and returns the `result`."""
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
        self.log.expect(policy.COMPENSATION, {"ev": "worker_blocked", **due, "result": result})
        if result in ("saturated", "rejected"):
            self.usage.rejected += result == "rejected"
            self.run.evidence.hit_ceiling(self.name, task.kind.name, result, self.log.seq - 1)
            return result
        if result == "replaced":
            self.run.agenda.wake(self.idle.pop())
        elif result == "spare":
            self.run.agenda.wake(self.add_worker(policy.COMPENSATION))
        self.blocked_workers += 1
        return result

    def end_blocked_join(self, task: Task) -> None:
        if task in self.blocked_joins:
            del self.blocked_joins[task]
            self.blocked_workers -= 1

    def cancelled_in_queue(self, task: Task) -> None:
        self.dequeue(policy.CANCEL, task)

    def queued_tasks(self) -> Iterator[Task]:
        return chain(self.submissions, *(self.deques[owner] for owner in sorted(self.deques)))

    def drain(self, cancel: bool) -> None:
        for task in list(self.queued_tasks()):
            if task.started_at == FOREVER:
                self.cancel_queued(task)
