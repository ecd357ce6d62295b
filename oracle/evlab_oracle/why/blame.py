"""Where a task stands, where its time has gone, and why it failed."""

from ..accounts.families import children_joined
from ..accounts.fold import Accounts
from ..accounts.state import Activity, Task
from ..result import Json
from ..stops import Stop
from ..units import FOREVER
from .costs import fallback_stop, most_to_blame, seq_of
from .work import stop_of

AT_WORK: Json = {"ev": "work"}
_DEEPEST_CALL = 50
_MOST_CHILDREN_SEARCHED = 1000


def waits_for_a_child(event: Json) -> bool:
    return event["ev"] == "waiting" and "res" not in event


def _activity_of(task: Task) -> Activity:
    if task.doing:
        return task.doing
    is_queued = task.pool and task.started_at == FOREVER
    event = {"ev": "started", "res": task.pool.name} if is_queued and task.pool else AT_WORK
    since = task.submitted_at if is_queued else min(task.started_at, FOREVER - 1)
    return event, since, task.seq, task.tally.kind, task.replica


def _awaited(task: Task) -> Task | None:
    """One of the children that it waits for."""
    if not task.doing or not waits_for_a_child(task.doing[0]):
        return None
    newest = task.newest
    if (
        newest
        and newest.outcome
        and task.family
        and len(task.family.unjoined) < _MOST_CHILDREN_SEARCHED
    ):
        lost = (None, "discarded", "drained")
        return next((each for each in children_joined(task) if each.outcome in lost), newest)
    return newest


def _line_of_calls(task: Task) -> list[Task]:
    line = [task]
    while len(line) < _DEEPEST_CALL and (child := _awaited(line[-1])):
        line.append(child)
    return line


def _own_stop(accounts: Accounts, task: Task) -> Stop:
    activity = _activity_of(task)
    if (task.outcome or activity[0]["ev"] == "backoff") and (fault := last_fault(task)):
        return (
            fault
            if task.outcome
            else retry_stop(accounts.step(activity[0]).get("retry"), fault, activity[2])
        )
    return stop_of(accounts, activity, None)


def current_stop(accounts: Accounts, task: Task) -> Stop:
    """What the task waits for now, through its joins."""
    return _own_stop(accounts, _line_of_calls(task)[-1])


def costliest_stop(accounts: Accounts, task: Task, limit_ns: int = FOREVER) -> tuple[Stop, int]:
    """What is most to blame for its time so far, through its joins, and how long that took."""
    line = _line_of_calls(task)
    last = line[-1]
    costs = [cost for each in line for cost in each.costs or ()]
    if last.outcome != "completed" or not costs:
        activity = _activity_of(last)
        going_on_ns = 0 if last.outcome == "completed" else max(0, accounts.now - activity[1])
        is_going_on = not last.outcome and activity[0]["ev"] != "backoff"
        after = next(filter(None, map(fallback_stop, line)), None)
        costs.append(
            (going_on_ns, activity if is_going_on else _own_stop(accounts, last), None, after)
        )
    return most_to_blame(accounts, costs, limit_ns)


def last_fault(task: Task) -> Stop | None:
    return next(reversed(task.faults.values())) if task.faults else None


def note_fault(task: Task, cause: str, stop: Stop) -> None:
    """The task has met an error with that cause."""
    if task.faults is None:
        task.faults = {}
    task.faults.pop(cause, None)
    task.faults[cause] = stop


def why_late(accounts: Accounts, task: Task, step: str | None) -> Stop:
    words = f'"{task.tally.kind}" timed out' + (f" in {step}" if step else "")
    via, _ = costliest_stop(accounts, task)
    return Stop(("timeout", step), words, accounts.seq, via, is_minor=True)


def why_overdue(accounts: Accounts, task: Task, place: str, began_seq: int) -> Stop:
    """Only what it did inside the deadline counts."""
    paid = task.costs
    task.costs = [each for each in paid or () if seq_of(each) >= began_seq]
    via, _ = costliest_stop(accounts, task)
    task.costs = paid
    words = f'"{task.tally.kind}" ran out of its deadline in {place}'
    return Stop(("timeout", place), words, accounts.seq, via, is_minor=True)


def retry_stop(name: str | None, fault: Stop, seq: int) -> Stop:
    words = f'they kept trying again, in "{name}"'
    return Stop(("retry", name), words, seq, fault, is_minor=True, is_wait=True)
