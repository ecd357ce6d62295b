"""What all pools have in common."""

from collections import OrderedDict

from ..model.keys import Keys
from ..rules import Charge, Rule, policy
from .run import Run
from .state import AnyPool, AnyService, Queue, Task, Thread

# How an offer ends. After CALLER, the task is yet to be started on the submitter's thread.
TAKEN, TURNED_AWAY, BLOCKED, CALLER = range(4)


class Pool(AnyPool):
    max_threads: int
    # Whether a `now` shutdown cancels the queued tasks even if it is not asked to.
    drain_cancels = False

    def __init__(self, run: Run, name: str) -> None:
        super().__init__(name)
        self.run = run
        self.log = run.log
        # The mode of the strictest shutdown so far.
        self.shut: str | None = None
        self.grace_waiters: Queue = OrderedDict()

    def drain(self, cancel: bool) -> None:
        """Follows the emptying of the queues at a `now` shutdown."""
        raise NotImplementedError

    def grows_in_time(self) -> bool:
        """Whether a timer will add a thread for what is queued."""
        return False

    def add_worker(self, rule: Rule) -> Thread:
        worker = Thread(pool=self)
        due = {"ev": "worker_started", "res": self.name, "thread": self.run.name(worker)}
        self.log.expect(rule, due)
        self.workers[worker] = None
        self.run.count_thread()
        return worker

    def vanish(self) -> None:
        for worker in self.workers:
            self.run.agenda.cancel(worker)
            del self.run.takers[worker.id]
        self.run.threads_alive -= len(self.workers)

    def enqueue(self, task: Task, queue: Queue) -> None:
        queue[task] = None
        task.queue = queue
        task.since = self.log.now
        task.since_seq = self.log.seq - 1

    def unqueue(self, task: Task) -> None:
        if task.queue is not None:
            del task.queue[task]
            task.queue = None

    def dequeue(self, rule: Rule, task: Task) -> None:
        self.log.expect(rule, {"ev": "dequeued", "task": task.id, "res": self.name})
        self.unqueue(task)

    def reject(self, rule: Rule, task: Task) -> None:
        self.log.expect(rule, {"ev": "rejected", "task": task.id, "res": self.name})
        self.blocked.pop(task, None)
        self.run.decide(task, "rejected")

    def start_on_caller(self, task: Task, thread: Thread) -> None:
        due = {"ev": "started", "task": task.id, "res": self.name, "thread": self.run.name(thread)}
        self.log.expect(policy.ON_FULL, due)
        self.run.mount(task, thread)

    def submit_returns(self, task: Task, parent: Task | None) -> None:
        """The submit of a blocked task returns."""
        if parent is not None:
            self.run.wake(parent, "refusal" if task.outcome == "rejected" else "room")
        elif task.submitter is not None:
            task.submitter.returned()

    def all_idle(self) -> bool:
        return len(self.idle) == len(self.workers)

    def go_idle(self, worker: Thread) -> None:
        worker.idle_since = self.log.now
        self.idle.append(worker)
        while self.grace_waiters and self.all_idle():
            self.run.wake(self.grace_waiters.popitem(last=False)[0], "idle")

    def idle_beside(self, task: Task, thread: int) -> Charge:
        message = f'thread {thread} of "{self.name}" is free, yet task {task.id} waits'
        return Charge(policy.NO_IDLE_WORKER, message, (task.since_seq,))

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
                if worker.bottom:
                    self.run.signal(worker.bottom)

    def cancel_queued(self, task: Task) -> None:
        """A shutdown cancels a task that has not started."""
        self.log.expect(policy.SHUTDOWN, {"ev": "cancelled", "task": task.id})
        self.run.decide(task, "cancelled")
        self.dequeue(policy.SHUTDOWN, task)


def read_on(run: Run, keys: Keys) -> tuple[Pool | None, AnyService | None]:
    """The pool that `on` names, and the service that it names or that the pool is of."""
    if keys.get("on") is not None and keys.name("on") in run.services:
        return None, keys.lookup("on", run.services)
    pool = keys.optional("on", run.all(Pool))
    return pool, pool.service if pool else None


def dispatch(run: Run, task: Task, submitter: Thread | None) -> int:
    """Follows a new task to its pool or thread, and says how that ends."""
    if task.balancer is not None and (status := task.balancer.turn_away(task)) is not None:
        return status
    if task.pool is not None:
        return task.pool.offer(task, submitter)
    run.start_alone(task)
    return TAKEN
