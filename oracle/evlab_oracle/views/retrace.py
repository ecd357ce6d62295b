"""Builds a History by watching the accounts, which say how things stand after each event."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from ..accounts import state as account
from ..accounts.families import children_joined
from ..accounts.fold import Accounts
from ..log.formats import ANY_OUTCOME
from ..model.request_keys import plain_name, without_key
from ..result import Json, Result
from ..units import FOREVER
from . import wording
from .history import Activity, Curve, History, Hold, Moment, Resource, State, Task, Thread

_RUNS = Activity("running", "runs")
_ENDED = Activity("ended", "has ended")
_PENDING = Activity("pending", "waits for its pool to take it")
_BENEATH = Activity("beneath", "runs another task on its thread")
# These happen to a task, and leave it doing what it did.
_PASSIVE = (
    "compared",
    "overflow",
    "stolen",
    "cancel_signal",
    "overtaken",
    "worker_blocked",
    "expired",
)
_UNBORN = Moment(0, 0, _PENDING, None)


@cache
def _noted(activity: Activity, note: str) -> Activity:
    """A million moments share a few dozen of these."""
    return activity._replace(note=note)


class Retracer:
    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        self.observed = not accounts.exact
        self.resources: dict[str, Resource] = {}
        for name in accounts.resources:
            self._plot(name, at=0)
        self.tasks: dict[int, Task] = {}
        self.workers: dict[Thread, str] = {}
        self.joins: dict[int, list[Task]] = {}
        self.openers: dict[str, Task] = {}
        self.queues: dict[str, OrderedDict[Task, int]] = defaultdict(OrderedDict)
        # The children of each join in progress; each permit held, by the `seq` of its grant.
        self.joining: dict[Task, list[Task]] = {}
        self.holds: dict[int, Hold] = {}
        self.covered: dict[account.Task, Task] = {}
        self.now = self.line = 0
        self.handlers: dict[str, Callable[[Task, Json], None]] = {
            **dict.fromkeys(ANY_OUTCOME, self._outcome),
            **dict.fromkeys(_PASSIVE, self._passive),
            **dict.fromkeys(("started", "resumed"), self._mount),
            **dict.fromkeys(("suspended", "work_exited"), self._unmount),
            **dict.fromkeys(("sleep", "compute", "backoff", "waiting"), self._stretch),
            **dict.fromkeys(wording.FREEING, self._freed),
            "queued": self._queued,
            "parked": self._passive,
            "dequeued": lambda task, event: self._enter(task, _ENDED, event),
            "interrupt_observed": self._interrupted,
            "acquired": self._acquired,
            "released": self._released,
            "join": self._join,
            "waiter_returned": self._returned,
        }

    def feed(self, record: account.Task, event: Json) -> None:
        accounts = self.accounts
        self.now, self.line = accounts.now, accounts.line(accounts.seq)
        # The copies for each key are drawn as one.
        name = without_key(event.get("res", ""))
        if name not in self.resources and "@" in name:
            self._plot(name)
        if event["ev"] == "submitted":
            self._submitted(record, event)
        elif event["ev"] == "worker_started":
            self.workers[event["thread"]] = event["res"]
        elif event["ev"] in ("crashed", "gone"):
            self._crashed(event)
        elif "task" in event:
            self.handlers.get(event["ev"], self._goes_on)(self.tasks[record.id], event)
        if record.pool is not None:
            self._plot(record.pool.name)
        if name in self.resources:
            self._plot(name)

    def passes(self, record: account.Task, event: Json) -> None:
        """Takes an event of a task that is not followed, which may run on top of one that is."""
        self.now, self.line = self.accounts.now, self.accounts.line(self.accounts.seq)
        if event["ev"] in ("started", "resumed"):
            for beneath in self._known([record.beneath]):
                self.covered[record] = beneath
                self._enter(beneath, _BENEATH, None)
        elif event["ev"] in ("suspended", "work_exited") and record in self.covered:
            self._enter(self.covered.pop(record), _RUNS, None)

    def history(self, result: Result, summary: Json) -> History:
        parts = self.tasks, self.resources, self.workers, self.joins, self.openers
        return History(result, self.accounts.header, summary, *parts)

    def _plot(self, name: str, at: int | None = None) -> None:
        """A replica's resource appears at its first use, and is empty once that is down or gone."""
        figures, now = self.accounts.resources.get(name), self.now if at is None else at
        if figures is not None and name not in self.resources:
            self._add_resource(figures)
        if resource := self.resources.get(name):
            resource.active.set(now, figures.active if figures else 0)
            resource.queued.set(now, figures.queued if figures else 0)
            if resource.limit and isinstance(figures, account.Semaphore):
                resource.limit.set(now, figures.limit)

    def _add_resource(self, figures: account.Resource) -> None:
        name = figures.name
        type = self.accounts.scenario.resources[plain_name(name)].type
        resource = self.resources[name] = Resource(name, type, figures.has_occupancy)
        if isinstance(figures, account.Semaphore):
            resource.is_first_come_first_served = figures.settings.order == "fifo"
            if figures.settings.adapt and not figures.settings.per_key:
                resource.limit = Curve([0], [figures.settings.permits])

    def _crashed(self, event: Json) -> None:
        scenario = self.accounts.scenario.resources
        own = (name for name, each in scenario.items() if each.service == event["service"])
        names = {f"{name}@{event['replica']}" for name in own} & self.resources.keys()
        replica = self.accounts.replica(event)
        for name in sorted(names):
            for task in [each for each in self.queues[name] if each.record.ended]:
                self._enter(task, _ENDED, event)
            self._plot(name)
        for task in self._known(replica.tasks):
            self._enter(task, _RUNS if task.record.at_work else _PENDING, event)
            for hold in task.holds:
                if not self.accounts.scenario.resources[plain_name(hold.semaphore)].settings.owned:
                    hold.end = min(hold.end, self.now)
        for seq in [
            seq for seq, hold in self.holds.items() if without_key(hold.semaphore) in names
        ]:
            self.holds.pop(seq).end = self.now

    def _known(self, records: Iterable[account.Task | None]) -> list[Task]:
        """A report feeds only some of the tasks."""
        return [self.tasks[each.id] for each in records if each and each.id in self.tasks]

    def _enter(self, task: Task, activity: Activity, event: Json | None) -> None:
        self._move(task, activity, event, task.moments[-1].thread if task.moments else None)

    def _move(
        self, task: Task, activity: Activity, event: Json | None, thread: Thread | None
    ) -> None:
        """Adds a moment on that thread, and keeps the order of the queues."""
        last = task.moments[-1] if task.moments else _UNBORN
        note = wording.note(event) if event else ""
        if note or activity.doing != last.activity.doing:
            task.moments.append(Moment(self.now, self.line, _noted(activity, note), thread))
        if last.activity.resource != activity.resource:
            self._count(task, last.activity.resource, joins=False)
            self._count(task, activity.resource, joins=True)

    def _count(self, task: Task, name: str | None, joins: bool) -> None:
        if name is not None:
            name = without_key(name)
            queue, resource = self.queues[name], self.resources[name]
            if joins:
                queue[task] = self.now
            else:
                del queue[task]
            self._plot(name)
            if queue:
                resource.oldest_since.set(self.now, next(iter(queue.values())))

    def _passive(self, task: Task, event: Json) -> None:
        self._enter(task, task.moments[-1].activity, event)

    def _goes_on(self, task: Task, event: Json | None) -> None:
        self._enter(task, _RUNS if task.record.at_work else task.moments[-1].activity, event)

    def _submitted(self, record: account.Task, event: Json) -> None:
        parent = self.tasks.get(event["parent"]) if "parent" in event else None
        task = self.tasks[record.id] = Task(
            record.id, event["kind"], event.get("res"), record, parent
        )
        task.sent_by = event.get("step") if parent is None and "replica" in event else None
        self._enter(task, self._in_queue(task) if self.observed else _PENDING, event)
        if parent is not None:
            task.forked_on = parent.moments[-1].thread
            if parent.moments[-1].activity.state != "beneath":
                self._goes_on(parent, None)

    def _in_queue(self, task: Task) -> Activity:
        if task.pool is None:
            return Activity("pending", "waits for a thread")
        return Activity("queued", f'is queued on "{task.pool}"', "", task.pool, "worker")

    def _queued(self, task: Task, event: Json) -> None:
        if not self.observed:
            self._enter(task, self._in_queue(task), event)

    def _mount(self, task: Task, event: Json) -> None:
        # An observed log need not name threads; each such task then gets a row of its own.
        thread = event.get("thread", f"unnamed-{task.id}")
        record = task.record
        if record.beneath is not None:
            for beneath in self._known([record.beneath]):
                self._enter(beneath, _BENEATH, None)
        elif self.observed and record.pool is not None and record.slot is not None:
            self.workers[thread] = record.pool.name
        self._move(task, _RUNS, event, thread)

    def _unmount(self, task: Task, event: Json) -> None:
        thread = task.moments[-1].thread
        self._move(task, _PENDING if task.record.at_work else _ENDED, event, None)
        if isinstance(thread, int):
            for innermost in self._known([self.accounts.innermost.get(thread)]):
                self._enter(innermost, _RUNS, None)

    def _outcome(self, task: Task, event: Json) -> None:
        task.outcome_at = self.now
        activity = task.moments[-1].activity
        keeps_slot = task.record.queued is not None and not self.observed
        if task.started_at == FOREVER and not keeps_slot:
            activity = _ENDED
        elif task.outcome != "cancelled" and task.exited_at == FOREVER:
            activity = _RUNS
        self._enter(task, activity, event)

    def _stretch(self, task: Task, event: Json) -> None:
        on = event.get("on")
        state: State = "running" if event["ev"] in ("sleep", "compute") else "waiting"
        resource = event["res"] if on in self.accounts.lines else None
        if event.get("child") in self.tasks:
            self.joins[self.line] = [self.tasks[event["child"]]]
        elif on in ("join", "exit"):
            self.joins[self.line] = self.joining.get(task, [])
        if task.exited_at == FOREVER:
            needs_ns = event.get("ns", 0) if event["ev"] == "compute" else 0
            doing = wording.doing(event)
            self._enter(task, Activity(state, doing, "", resource, on, needs_ns), event)

    def _interrupted(self, task: Task, event: Json) -> None:
        ignores = self.accounts.step(event).get("on_interrupt") == "ignore"
        (self._passive if ignores else self._goes_on)(task, event)

    def _acquired(self, task: Task, event: Json) -> None:
        owned = self.accounts.named(event, account.Semaphore).owned
        if owned or "hold" in self.accounts.step(event):
            hold = self.holds[self.accounts.seq] = Hold(event["res"], self.now)
            task.holds.append(hold)
        self._goes_on(task, event)

    def _released(self, task: Task, event: Json) -> None:
        for _, seq in self.accounts.named(event, account.Semaphore).returned:
            if hold := self.holds.pop(seq, None):
                hold.end = self.now
        self._goes_on(task, event)

    def _freed(self, task: Task, event: Json) -> None:
        self.openers.setdefault(event["res"], task)
        self._goes_on(task, event)
        for waiter in list(self.queues[event["res"]]) if not self.observed else ():
            self._enter(waiter, _RUNS, None)

    def _join(self, task: Task, event: Json) -> None:
        self.joining[task] = sorted(self._known(children_joined(task.record)), key=lambda t: t.id)
        self._goes_on(task, event)

    def _returned(self, task: Task, event: Json) -> None:
        self.joining.pop(task, None)
        self._goes_on(task, event)
