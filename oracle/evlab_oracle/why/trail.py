"""Enters, for each task, what costs it most and what lies behind its errors."""

from functools import lru_cache

from ..accounts.fold import Accounts
from ..accounts.hooks import CLOSE, Hooks
from ..accounts.state import Activity, Pool, Task
from ..log.formats import OUTCOMES
from ..result import Json
from ..stops import Stop, injected
from ..units import FOREVER
from .blame import (
    AT_WORK,
    costliest_stop,
    current_stop,
    last_fault,
    note_fault,
    retry_stop,
    waits_for_a_child,
    why_late,
)
from .costs import charge, fallback_stop, is_queueing
from .fleet import FleetHistory
from .profile import Profile
from .work import Lengths

HOOKS = Hooks()

_MOST_OPEN_REQUESTS_SAMPLED = 2000
_MOST_TASKS_WITH_OWN_EVENTS = 10_000


def _shared(event: Json, now: int) -> Json:
    """What a chain needs of the event, with its length cut to two digits, for tasks to share."""
    ns = event.get("ns") or event.get("until", now) - now
    unit = 10 ** max(0, len(str(ns)) - 2)
    return _event(event["ev"], event.get("step"), event.get("res"), event.get("on"), ns - ns % unit)


@lru_cache(maxsize=10_000)
def _event(ev: str, step: str | None, res: str | None, on: str | None, ns: int) -> Json:
    fields = {"ev": ev, "step": step, "res": res, "on": on, "ns": ns}
    return {key: value for key, value in fields.items() if value is not None}


def _end_activity(accounts: Accounts, task: Task, activity: Activity) -> None:
    if (ns := accounts.now - activity[1]) and not waits_for_a_child(activity[0]):
        if activity[0] is AT_WORK:
            accounts.part(Lengths).note(activity, ns)
        charge(task, [(ns, activity, ns, fallback_stop(task) if task.faults else None)])


def _charge_stop(task: Task, stop: Stop, ns: int) -> None:
    charge(task, [(ns, stop, ns, None)])


@HOOKS.on("waiting", "backoff")
def begin_activity(accounts: Accounts, task: Task, event: Json) -> None:
    if (activity := task.doing) and activity[0]["ev"] != "backoff":
        # A step that waits for its child in several goes has waited since the first.
        if waits_for_a_child(event) and activity[0].get("step", 0) == event.get("step"):
            return
        _end_activity(accounts, task, activity)
    if len(accounts.tasks) > _MOST_TASKS_WITH_OWN_EVENTS:
        event = _shared(event, accounts.now)
    task.doing = event, accounts.now, accounts.seq, task.tally.kind, task.replica


@HOOKS.on("sleep", "compute")
def begin_work(accounts: Accounts, task: Task, event: Json) -> None:
    begin_activity(accounts, task, event)
    if task.doing and ("ns" in event or "until" in event):
        ns = event["ns"] if "ns" in event else event["until"] - accounts.now
        accounts.part(Lengths).note(task.doing, ns)


@HOOKS.on("queued", observed=False)
def queue_to_resume(accounts: Accounts, task: Task, event: Json) -> None:
    if task.started_at < FOREVER:
        begin_activity(accounts, task, {"ev": "started", "res": event["res"]})


@HOOKS.on("started")
def leave_queue(accounts: Accounts, task: Task, event: Json) -> None:
    if (ns := accounts.now - task.submitted_at) and task.pool:
        named = event if "res" in event else {"ev": "started", "res": task.pool.name}
        activity = named, task.submitted_at, task.seq, task.tally.kind, task.replica
        task.costs = [(ns, activity, ns, None)]


@HOOKS.on("started", "acquired", "waiter_returned", "timed_out", exact=False)
def begin_unlogged_work(accounts: Accounts, task: Task, event: Json) -> None:
    if event["ev"] == "timed_out":
        time_out(accounts, task, event)
    begin_activity(accounts, task, AT_WORK)


@HOOKS.on("submitted")
def note_child(accounts: Accounts, task: Task, event: Json) -> None:
    if task.parent:
        task.parent.newest = task
    if (
        "service" in event
        and "replica" not in event
        and event["service"] in accounts.scenario.services
    ):
        stop = accounts.part(FleetHistory).no_replica_stop(event["service"], accounts.seq)
        note_fault(task, "rejected", stop)


@HOOKS.on("chose", observed=False)
def fail(accounts: Accounts, task: Task, event: Json) -> None:
    if not event["value"]:
        return
    place = event["step"]
    if "fail" in (step := accounts.step(event)):
        words = f'"{task.tally.kind}" failed in {place}, as its `fail` step says'
        note_fault(task, step.get("error") or "fault", Stop(("fail", place), words, accounts.seq))
    elif not step:
        for each in accounts.scenario.injections:
            if each.place == place and each.effect == "fail":
                where = (task.replica.service, task.replica.index) if task.replica else None
                words, via = f'"{task.tally.kind}" failed', injected(each, accounts.seq)
                stop = Stop(("failed", each.kind), words, accounts.seq, via, where, is_minor=True)
                note_fault(task, "fault", stop)


@HOOKS.on("refused")
def refuse(accounts: Accounts, task: Task, event: Json) -> None:
    if resource := accounts.find(event["res"]):
        accounts.part(Profile).note_refusal(resource, task)
        note_fault(task, resource.refusal_cause, resource.refusal_stop(accounts.seq))


@HOOKS.on("timed_out", observed=False)
def time_out(accounts: Accounts, task: Task, event: Json) -> None:
    """Only the wait that has run out counts, and not what the task did before it."""
    paid, task.costs = task.costs, None
    waited_ns = accounts.now - task.doing[1] if task.doing else 0
    stop = why_late(accounts, task, event.get("step"))
    task.costs = paid
    note_fault(task, "timeout", stop)
    _charge_stop(task, stop, waited_ns)


@HOOKS.on("interrupt_observed", observed=False)
def miss_deadline(accounts: Accounts, task: Task, event: Json) -> None:
    if "cause" in event:
        note_fault(task, "timeout", task.overdue or why_late(accounts, task, event["step"]))


@HOOKS.on("attempt")
def try_again(accounts: Accounts, task: Task, event: Json) -> None:
    if event["n"] > 1 and (fault := last_fault(task)):
        accounts.part(Profile).note_further_attempt(event["retry"], fault)
        stop = retry_stop(event["retry"], fault, accounts.seq)
        task.costs = None
        _charge_stop(task, stop, accounts.now - task.started_at)
        if accounts.exact:
            task.doing = None


def send_another_copy(accounts: Accounts, task: Task, event: Json, ran_out: str | None) -> None:
    """For a policy's event that announces a further copy of the task's newest child. `ran_out`
    names the time that was up, if it counts from the child's start."""
    if earlier := task.newest:
        fault = last_fault(earlier) if earlier.outcome else None
        if fault is None:
            paid, kind = earlier.costs, earlier.tally.kind
            words = f'"{kind}" had not answered yet'
            if ran_out:
                words = f'"{kind}" had not finished when {ran_out} ran out'
                earlier.costs = [each for each in paid or () if not is_queueing(each)]
            via, earlier.costs = costliest_stop(accounts, earlier)[0], paid
            fault = Stop(("late", kind), words, accounts.seq, via, is_minor=not ran_out)
        accounts.part(Profile).note_further_attempt(event["retry"], fault)
        _charge_stop(task, fault, accounts.now - earlier.submitted_at)


def use_up_attempts(task: Task, first: Task, attempts: int, cause: str) -> None:
    """The later copies of a message may only have met those that failed with the first."""
    if attempts > 1 and first.outcome and (via := last_fault(first)):
        words = f'they used up their {attempts:,} attempts at "{first.tally.kind}"'
        note_fault(task, cause, Stop(words, f"{words}, of which the first failed", via.seq, via))


def _why_it_failed(accounts: Accounts, task: Task, event: Json) -> Stop:
    cause, kind, seq = task.cause or "fault", task.tally.kind, accounts.seq
    has_crashed = task.replica and task.replica.down and event.get("error") == "crashed"
    if (
        task.replica
        and has_crashed
        and (stop := accounts.part(FleetHistory).why_down.get(task.replica))
    ):
        return stop
    if cause == "timeout" and task.overdue:
        return task.overdue
    if task.faults and cause in task.faults:
        return task.faults[cause]
    resource = accounts.find(event.get("res", "")) or task.pool
    if (
        cause == "rejected"
        and resource
        and (task.started_at == FOREVER or not isinstance(resource, Pool))
    ):
        accounts.part(Profile).note_refusal(resource, task)
        return resource.refusal_stop(seq)
    if cause == "timeout":
        return why_late(accounts, task, None)
    return Stop(("ended", kind, cause), f'"{kind}" ended as `{cause}`', seq)


@HOOKS.on(*OUTCOMES)
def conclude(accounts: Accounts, task: Task, event: Json) -> None:
    now, parent = accounts.now, task.parent
    if (cause := task.cause) is None:
        if activity := task.doing:
            _end_activity(accounts, task, activity)
            task.doing = task.newest = task.faults = None
    elif cause != "interrupted" or task.hangs is not None:
        stop = _why_it_failed(accounts, task, event)
        # One that was cancelled works on, and may yet be found holding something.
        if event["ev"] != "cancelled" or task.started_at == FOREVER:
            note_fault(task, cause, stop)
        if parent:
            note_fault(parent, cause, stop)
        if task.replica:
            accounts.part(FleetHistory).last_failure[task.replica] = stop
        if task.hangs is not None:
            accounts.part(Profile).note_bad(task, stop, 0)
    if parent is None:
        if (
            cause is None
            and task.hangs is not None
            and now - task.submitted_at > _within(accounts, task)
        ):
            _note_slow(accounts, task)
    elif task.costs and (wait := parent.doing) and waits_for_a_child(wait[0]):
        # Of children that ran side by side, each is charged for what it added to the wait.
        share = min(1, (now - wait[1]) / max(1, now - task.submitted_at))
        after = fallback_stop(parent) if parent.faults else None
        if share == 1 and after is None:
            charge(parent, task.costs[:])
        elif share:
            charge(parent, [(int(c[0] * share), c[1], c[2], c[3] or after) for c in task.costs])
        parent.doing = wait[0], now, *wait[2:]


def _note_slow(accounts: Accounts, request: Task, count: int = 1) -> None:
    stop, ns = costliest_stop(accounts, request, _within(accounts, request))
    accounts.part(Profile).note_bad(request, stop, ns, count)


def _within(accounts: Accounts, task: Task) -> int:
    objective = accounts.scenario.objectives.get(task.tally.kind)
    return objective.within if objective else FOREVER


@HOOKS.on(CLOSE)
def note_open_requests(accounts: Accounts, nobody: Task, end: Json) -> None:
    requests = [task for task in accounts.tasks.values() if task.hangs is not None]
    stride = 1 + len(requests) // _MOST_OPEN_REQUESTS_SAMPLED
    for task in requests[::stride]:
        if accounts.status == "stuck":
            # The wait that it is in never ends, however short it has been.
            accounts.part(Profile).note_bad(task, current_stop(accounts, task), 0, stride)
        elif not accounts.now - task.submitted_at < _within(accounts, task) < FOREVER:
            _note_slow(accounts, task, stride)
