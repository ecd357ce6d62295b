"""Executors: admission, the full-queue policies, and the order of the queue."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain

from ..rules import Rule, policy
from ..scenario import ExecutorSettings
from ..units import FOREVER
from .pool import BLOCKED, CALLER, TAKEN, TURNED_AWAY, Pool, Queue
from .run import Run
from .state import Task, Thread


class Executor(Pool):
    def __init__(self, run: Run, name: str, settings: ExecutorSettings) -> None:
        super().__init__(run, name)
        self.settings = settings
        self.max_threads = settings.max_threads
        # One queue, held as two because only the entries that have not started count to its bound.
        self.fresh: Queue = OrderedDict()
        self.resuming: Queue = OrderedDict()

    def has_room(self) -> bool:
        return len(self.fresh) < self.settings.queue

    def offer(self, task: Task, submitter: Thread | None) -> int:
        if self.shut is None:
            if self._hand_to_worker(task):
                return TAKEN
            if len(self.fresh) < self.settings.queue:
                self._queue(policy.ADMISSION, task, self.fresh)
                return TAKEN
        self.log.expect(policy.ADMISSION, {"ev": "overflow", "task": task.id, "res": self.name})
        self.usage.overflow += 1
        return self._apply_policy(task)

    def offer_again(self, task: Task) -> None:
        if not self._hand_to_worker(task):
            self._queue(policy.ADMISSION, task, self.resuming)

    def _hand_to_worker(self, task: Task) -> bool:
        settings, idle = self.settings, self.idle
        if idle and len(self.workers) > settings.core:
            self._retire()
        size = len(self.workers)
        if idle and size >= settings.core:
            worker = idle[0] if settings.queue else idle[-1]
            self._start(policy.ADMISSION, task, worker)
            if settings.queue:
                idle.popleft()
            else:
                idle.pop()
        elif size < settings.max_threads and (
            size < settings.core or not size or settings.threads_first or not self.has_room()
        ):
            worker = self.add_worker(policy.ADMISSION)
            self._start(policy.ADMISSION, task, worker)
        else:
            return False
        self.run.agenda.wake(worker)
        return True

    def _retire(self) -> None:
        latest = self.log.now - self.settings.keep_alive_ns
        while (
            self.idle
            and len(self.workers) > self.settings.core
            and self.idle[0].idle_since <= latest
        ):
            due = {"ev": "worker_retired", "res": self.name, "thread": self.idle[0].id}
            self.log.expect(policy.KEEP_ALIVE, due)
            worker = self.idle.popleft()
            del self.workers[worker], self.run.threads[worker.id]
            self.run.threads_alive -= 1

    def _apply_policy(self, task: Task) -> int:
        on_full = self.settings.on_full
        rule = policy.SHUTDOWN if self.shut else policy.ON_FULL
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
            self.log.expect(rule, {"ev": outcome, "task": task.id})
            self.unqueue(task)
            # This dates the stranding of whoever joins it.
            task.since = self.log.now
            self.run.decide(task, outcome)

    def _queue(self, rule: Rule, task: Task, queue: Queue) -> None:
        self.log.expect(rule, {"ev": "queued", "task": task.id, "res": self.name})
        self.enqueue(task, queue)

    def _start(self, rule: Rule, task: Task, worker: Thread) -> None:
        log = self.log
        fresh = task.started_at == FOREVER
        name = "started" if fresh else "resumed"
        log.expect(rule, {"ev": name, "task": task.id, "res": self.name, "thread": worker.id})
        if fresh:
            self.usage.waits.append(log.now - task.submitted_at)
        self.unqueue(task)
        worker.marked = False
        self.run.mount(task, worker)

    def next_task(self, worker: Thread) -> bool:
        while self.fresh or self.resuming:
            task = self._next_entry()
            skipped = task.outcome is not None and task.started_at == FOREVER
            if skipped:
                self.dequeue(policy.QUEUE_ORDER, task)
            else:
                self._start(policy.QUEUE_ORDER, task, worker)
            if self.blocked:
                self._admit()
            if not skipped:
                return True
        if not self.blocked:
            self.go_idle(worker)
            return False
        task = next(iter(self.blocked))
        self._start(policy.ON_FULL, task, worker)
        del self.blocked[task]
        self.submit_returns(task, task.parent)
        return True

    def _next_entry(self) -> Task:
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

    def queued_tasks(self) -> Iterator[Task]:
        return chain(self.fresh, self.resuming)

    def drain(self, cancel: bool) -> None:
        for task in list(self.fresh):
            if cancel and task.outcome is None:
                self.cancel_queued(task)
            else:
                self._drop(policy.SHUTDOWN, task, "drained")
