"""What executors and stealing pools have in common."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Iterator

from ..rules import Rule, policy
from .run import Run
from .state import Task, Thread

# Oldest first. Unlike a deque, it gives up a cancelled task from the middle in constant time.
Queue = OrderedDict[Task, None]

# How an offer ends. After CALLER, the task is yet to be started on the submitter's thread.
TAKEN, TURNED_AWAY, BLOCKED, CALLER = range(4)


class Pool:
    # Whether a cancel may interrupt its tasks.
    interrupts = True
    max_threads: int

    def __init__(self, run: Run, name: str) -> None:
        self.run = run
        self.log = run.log
        self.name = name
        self.usage = run.ledger.resources[name]
        self.workers: dict[Thread, None] = {}
        # Longest idle first.
        self.idle: deque[Thread] = deque()
        # The mode of the strictest shutdown so far.
        self.shut: str | None = None
        # Submitted tasks that wait for room.
        self.blocked: Queue = OrderedDict()
        self.grace_waiters: Queue = OrderedDict()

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

    def queued_tasks(self) -> Iterator[Task]:
        raise NotImplementedError

    def drain(self, cancel: bool) -> None:
        """Follows the emptying of the queues at a `now` shutdown."""
        raise NotImplementedError

    def add_worker(self, rule: Rule) -> Thread:
        worker = Thread(pool=self)
        due = {"ev": "worker_started", "res": self.name, "thread": self.run.name(worker)}
        self.log.expect(rule, due)
        self.workers[worker] = None
        self.usage.peak_threads = max(self.usage.peak_threads, len(self.workers))
        self.run.count_thread()
        return worker

    def enqueue(self, task: Task, queue: Queue) -> None:
        queue[task] = None
        task.queue = queue
        task.since = self.log.now
        task.since_seq = self.log.seq - 1
        self.usage.enqueue()

    def unqueue(self, task: Task) -> None:
        if task.queue is not None:
            del task.queue[task]
            task.queue = None
            self.usage.queued -= 1
            self.usage.note_age(task.since, task.since_seq, self.log.now)

    def dequeue(self, rule: Rule, task: Task) -> None:
        self.log.expect(rule, {"ev": "dequeued", "task": task.id, "res": self.name})
        self.unqueue(task)

    def reject(self, rule: Rule, task: Task) -> None:
        self.log.expect(rule, {"ev": "rejected", "task": task.id, "res": self.name})
        self.usage.rejected += 1
        self.blocked.pop(task, None)
        self.run.decide(task, "rejected")

    def start_on_caller(self, task: Task, thread: Thread) -> None:
        due = {"ev": "started", "task": task.id, "res": self.name, "thread": self.run.name(thread)}
        self.log.expect(policy.ON_FULL, due)
        self.usage.caller_runs += 1
        self.run.mount(task, thread)

    def submit_returns(self, task: Task, parent: Task | None) -> None:
        """The submit of a blocked task returns."""
        if parent is not None:
            self.run.wake(parent, "room")
        elif task.submitter is not None:
            task.submitter.returned()

    def all_idle(self) -> bool:
        return len(self.idle) == len(self.workers)

    def go_idle(self, worker: Thread) -> None:
        worker.idle_since = self.log.now
        self.idle.append(worker)
        while self.grace_waiters and self.all_idle():
            self.run.wake(self.grace_waiters.popitem(last=False)[0], "idle")

    def shut_down(self, mode: str, cancel: bool) -> None:
        """Follows what comes after a `shutdown` event."""
        if self.shut != "now":
            self.shut = mode
        for task in list(self.blocked):
            parent = task.parent
            self.reject(policy.SHUTDOWN, task)
            self.submit_returns(task, parent)
        if mode == "now":
            self.drain(cancel)
            for worker in self.workers:
                if worker.stack:
                    self.run.signal(worker.stack[0])

    def cancel_queued(self, task: Task) -> None:
        """A shutdown cancels a task that has not started."""
        self.log.expect(policy.SHUTDOWN, {"ev": "cancelled", "task": task.id})
        self.run.decide(task, "cancelled")
        self.dequeue(policy.SHUTDOWN, task)
