"""Enters what only an observed log says, and allows for events that its races make late."""

from collections.abc import Mapping, Sequence

from ..log.formats import ANY_OUTCOME, Format
from ..model.scenario import Scenario
from ..model.values import BadScenario
from ..result import Json, LineOf
from ..units import FOREVER
from .families import ORPHAN, WASTE
from .fold import LEAVE_A_WAIT_ALONE, Accounts
from .hooks import ANY_OF_A_TASK, CLOSE, Hooks, Objection
from .invariants import known_task
from .retries import Retries
from .state import NEVER_SUBMITTED, Pool, Request, Resource, Tally, Task

HOOKS = Hooks()

# A task's kind and outcome, and whether it started.
Facts = tuple[str, str | None, bool]


class ObservedTask(Task):
    __slots__ = ("awaited", "last_retry", "live_children", "parked_seq", "waiting")

    def __init__(self, id: int, seq: int, submitted_at: int) -> None:
        super().__init__(id, seq, submitted_at)
        self.live_children: dict[ObservedTask, None] = {}
        # The event that began its last wait, and the child that this names.
        self.waiting: Json = {}
        self.awaited: ObservedTask | None = None
        self.last_retry = ""
        # The `seq` of its `parked`, unless it has moved since.
        self.parked_seq: int | None = None


class ObservedAccounts(Accounts):
    def __init__(
        self,
        header: Json,
        format: Format,
        scenario: Scenario,
        types: Mapping[str, type[Resource]],
        hook_sets: Sequence[Hooks],
        line: LineOf,
    ) -> None:
        super().__init__(header, format, scenario, types, hook_sets, line)
        for name, resource in self.resources.items():
            if not resource.can_be_observed():
                raise BadScenario(f"resources.{name}", "an observed log has no events for this")
        # The tasks whose request is over. Equal facts are shared.
        self.forgotten: dict[int, Facts] = {}
        self.shared: dict[Facts, Facts] = {}
        self.thread_types: dict[int, str] = {}
        self.virtual_threads = 0

    def absent(self, task_id: int | None) -> Task:
        task = ObservedTask(task_id or 0, self.seq, self.now)
        if task_id in self.forgotten:
            # A late event needs a task to act on, but adds nothing to the tallies.
            kind, task.outcome, started = self.forgotten[task_id]
            task.tally, task.request = Tally(kind, 0), Request()
            if started:
                task.started_at = task.exited_at = self.now
        return task


@HOOKS.invariant("claim.thread_type", "started", exact=False)
def thread_type(accounts: ObservedAccounts, task: Task, event: Json) -> None:
    """A task runs on the type of thread that the header gives for its pool, and a thread keeps its
    type."""
    found, thread = event.get("thread_type"), event.get("thread", FOREVER)
    if found is None:
        return
    pool = accounts.named(event, Pool) if "res" in event else task.pool
    due = accounts.header.get("thread_types", {}).get(pool.name if pool else "*", found)
    on_top = thread in accounts.innermost
    if found != due and not (pool and pool.slot_for(task, thread, on_top, False) is None):
        message = f"task {task.id} runs on a {found} thread, but the header says {due}"
        raise Objection(message, task.seq)
    if accounts.thread_types.get(thread, found) != found:
        raise Objection(f"thread {thread} was not {found} before")


@HOOKS.on("started")
def meet_thread(accounts: ObservedAccounts, task: Task, event: Json) -> None:
    if found := event.get("thread_type"):
        accounts.virtual_threads += found == "virtual" and task.thread not in accounts.thread_types
        if task.thread is not None:
            accounts.thread_types[task.thread] = found


@HOOKS.on("submitted")
def adopt(accounts: Accounts, task: Task, event: Json) -> None:
    task.request = (task.parent and task.parent.request) or Request()
    task.request.tasks.append(task)
    if isinstance(task.parent, ObservedTask):
        task.parent.parked_seq = None


@HOOKS.on(ANY_OF_A_TASK)
def park(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    if event["ev"] == "parked":
        task.parked_seq = accounts.seq
    elif event["ev"] not in LEAVE_A_WAIT_ALONE:
        task.parked_seq = None


@HOOKS.on("unseen")
def lose_sight(accounts: Accounts, task: Task, event: Json) -> None:
    ran = task.started_at < FOREVER
    doing = "ran, and may have failed" if ran else "went where the log does not follow"
    accounts.note("outcome_unknown", task, doing, accounts.seq)


@HOOKS.on("waiting")
def await_child(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    task.waiting, task.awaited = event, child_of(accounts, event)
    if task.awaited:
        task.awaited.left_at = FOREVER


@HOOKS.on("waiter_returned")
def leave_child(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    child = task.awaited = child_of(accounts, event) or (task.awaited if task.wait else None)
    if child:
        leaves = event.get("result", "ok") not in ("ok", "child")
        child.left_at = min(child.left_at, accounts.now) if leaves else FOREVER


def child_of(accounts: Accounts, event: Json) -> ObservedTask | None:
    if "child" not in event:
        return None
    child = accounts.task(event["child"])
    if child.tally is NEVER_SUBMITTED or not isinstance(child, ObservedTask):
        raise Objection(f"task {child.id} was never submitted", rule=known_task)
    return child


@HOOKS.on("attempt")
def note_attempt(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    task.last_retry = event["retry"]
    if task.request:
        task.request.attempts.add((event["retry"], event["n"]))


@HOOKS.on("backoff")
def back_off(accounts: Accounts, task: ObservedTask, event: Json) -> None:
    task.waiting, task.awaited = event, None
    accounts.begin_wait(task, "backoff", accounts.part(Retries).back_off(task.last_retry))


@HOOKS.on("submitted", "started", "work_exited", "released", *ANY_OUTCOME)
def update(accounts: ObservedAccounts, task: ObservedTask, event: Json) -> None:
    """A task that was cancelled has ended, and may yet start."""
    request = task.request or Request()
    siblings = task.parent.live_children if isinstance(task.parent, ObservedTask) else {}
    if not task.ended:
        request.live[task] = siblings[task] = None
    elif task in request.live:
        del request.live[task]
        siblings.pop(task, None)
        request.ended_at, request.ended_seq = accounts.now, accounts.seq
    if not request.live and not request.permits:
        for each in request.tasks:
            _forget(accounts, each)
        request.tasks = []


def _forget(accounts: ObservedAccounts, task: Task) -> None:
    started = task.started_at < FOREVER
    may_yet_start = not started and task.outcome in ("cancelled", "failed")
    if not may_yet_start and task.left_at == FOREVER and task.wait is None:
        _count_work(accounts, task)
        facts = task.tally.kind, task.outcome, started
        accounts.forgotten[task.id] = accounts.shared.setdefault(facts, facts)
        del accounts.tasks[task.id]


def _count_work(accounts: Accounts, task: Task) -> None:
    if wasted_ns := task.wasted_ns(accounts.now):
        task.tally.wasted_ns += wasted_ns
        accounts.note("wasted_work", task, WASTE, task.seq)
        if task.parent and task.parent.exited_at < min(task.exited_at, accounts.now):
            accounts.note("orphan", task, ORPHAN, task.seq)


@HOOKS.on(CLOSE)
def count_open_work(accounts: Accounts, nobody: Task, end: Json) -> None:
    for task in accounts.tasks.values():
        _count_work(accounts, task)
