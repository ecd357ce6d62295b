"""Enters the cause of each outcome, which no event names.

The log shows where an error is raised, but not where it is caught. So a task keeps the errors
that may still be on their way, and each is unwound through the scenario's steps once a later
event shows how far the task has got. More than one is on its way only within a `finally`.
"""

from ..log.formats import OUTCOMES
from ..result import Json
from ..units import FOREVER
from .families import children_joined
from .fold import Accounts
from .hooks import Hooks
from .state import Task

HOOKS = Hooks()

# The place that an error has reached once it has left the task's last step.
_OUTSIDE = ""


def unwinding(accounts: Accounts, task: Task, place: str) -> str | None:
    """The task has got to this step. The cause of the error that leaves its body, if any."""
    errors = task.errors
    while errors:
        reached, cause = errors[-1]
        if reached == place:
            return cause
        if reached == _OUTSIDE or place.startswith(f"{reached}.finally["):
            break
        _leave_step(accounts, errors)
    return None


def _leave_step(accounts: Accounts, errors: list[tuple[str, str]]) -> None:
    reached, cause = errors.pop()
    outer, _, body = reached.rpartition(".")
    if body.startswith("finally[") and errors and errors[-1][0] == outer:
        errors.pop()
    if not (body.startswith("try[") and _catches(accounts.scenario.steps.get(outer, {}), cause)):
        errors.append((outer, cause))


def _catches(step: Json, cause: str) -> bool:
    return step.get("catch") is not None and (step.get("errors") is None or cause in step["errors"])


def throw(accounts: Accounts, task: Task, place: str, cause: str) -> None:
    """The step fails, in place of any error of its body."""
    if task.errors is None:
        task.errors = []
    elif unwinding(accounts, task, place):
        task.errors.pop()
    task.errors.append((str(place), cause))


@HOOKS.on("round", "attempt", observed=False)
def begin_again(accounts: Accounts, task: Task, event: Json) -> None:
    if task.errors and unwinding(accounts, task, str(event["step"])):
        task.errors.pop()


@HOOKS.on("chose", observed=False)
def fail(accounts: Accounts, task: Task, event: Json) -> None:
    if event["value"] and "fail" in (step := accounts.step(event)):
        throw(accounts, task, event["step"], step.get("error") or "fault")


@HOOKS.on("refused", observed=False)
def refuse(accounts: Accounts, task: Task, event: Json) -> None:
    if accounts.step(event) and (resource := accounts.find(event["res"])):
        throw(accounts, task, event["step"], resource.refusal_cause)


@HOOKS.on("timed_out", observed=False)
def time_out(accounts: Accounts, task: Task, event: Json) -> None:
    if (step := accounts.step(event)) and "shutdown" not in step:
        throw(accounts, task, event["step"], "timeout")


@HOOKS.on("interrupt_observed", observed=False)
def interrupt(accounts: Accounts, task: Task, event: Json) -> None:
    step, is_a_delay = accounts.step(event), accounts.is_injected(event)
    if is_a_delay or (step and step.get("on_interrupt") != "ignore"):
        throw(accounts, task, event["step"], event.get("cause", "interrupted"))


@HOOKS.on("waiter_returned", observed=False)
def end_join(accounts: Accounts, task: Task, event: Json) -> None:
    if event["result"] == "child" and task.family and accounts.step(event):
        decided_seq = task.family.decided_seq
        bad = [c for c in children_joined(task) if c.cause and c.outcome_seq < decided_seq]
        first = min(bad, key=lambda child: child.seq, default=task)
        throw(accounts, task, event["step"], first.cause or "fault")


@HOOKS.on("rejected", observed=False)
def fail_the_fork(accounts: Accounts, task: Task, event: Json) -> None:
    parent, place = task.parent, task.forked_in
    if parent and task.group and task.started_at == FOREVER and not task.queued:
        # An interrupt that stops a blocked fork has raised its own error there.
        throw(accounts, parent, place, unwinding(accounts, parent, place) or "rejected")


@HOOKS.on(*(outcome for outcome in OUTCOMES if outcome != "completed"))
def end_badly(accounts: Accounts, task: Task, event: Json) -> None:
    if event["ev"] == "failed":
        task.cause = _cause_of(accounts, task, event.get("error", "fault"))
    elif event["ev"] == "cancelled":
        task.cause = event.get("cause", "interrupted")
    else:
        task.cause = "rejected"


def _cause_of(accounts: Accounts, task: Task, error: str) -> str:
    if error not in ("child", "interrupted") or (error == "interrupted" and not accounts.exact):
        return error
    if not accounts.exact:
        return task.blames[1] or "fault"
    # A part's only step is its `split`, and nothing around that is the part's own.
    place = task.forked_in if is_part(accounts, task) else _OUTSIDE
    return unwinding(accounts, task, place) or "fault"


def is_part(accounts: Accounts, task: Task) -> bool:
    return "split" in accounts.scenario.steps.get(task.forked_in, ())


@HOOKS.on(*(outcome for outcome in OUTCOMES if outcome != "completed"), exact=False)
def blame_the_first(accounts: Accounts, task: Task, event: Json) -> None:
    """An observed log need not show its joins."""
    if task.parent and task.seq < task.parent.blames[0]:
        task.parent.blames = task.seq, task.cause


@HOOKS.on("waiter_returned", exact=False)
def blame_the_awaited(accounts: Accounts, task: Task, event: Json) -> None:
    if "child" in event and (child := accounts.task(event["child"])).cause:
        task.blames = child.seq, child.cause
