"""Enters who waits for whom in an exact log, which says only how many children a join takes."""

from collections.abc import Sequence
from itertools import islice

from ..log.formats import OUTCOMES
from ..result import Json
from ..units import FOREVER
from .fold import Accounts
from .hooks import CLOSE, Hooks
from .state import Family, Group, Request, Task

HOOKS = Hooks()
# Comes before the pools, to tell a task that is refused from one that is dropped from a queue.
REFUSALS = Hooks()

WASTE = "ran on after its cancel, or after its waiter left"
ORPHAN = "outlived its parent"
_UNSEEN = "failed and was never joined"


@HOOKS.on("submitted")
def adopt(accounts: Accounts, task: Task, event: Json) -> None:
    parent = task.parent
    if accounts.shares_permits:
        task.request = (parent and parent.request) or Request()
        task.request.live[task] = None
    if parent is not None:
        step, task.forked_in = accounts.step(event), event.get("step", "")
        if task.forked_in in accounts.racing_places:
            return
        family = parent.family = parent.family or Family()
        name = None if "split" in step else step.get("as")
        group = task.group = family.groups.get(name) or family.groups.setdefault(name, Group())
        index = family.unjoined[task] = group.next_index if group.members else 0
        group.members[index], group.next_index = task, index + 1


def _remove(family: Family, child: Task, left_at: int) -> None:
    if child.group:
        del child.group.members[family.unjoined.pop(child)]
        child.group.wasted.pop(child, None)
        child.group, child.left_at = None, left_at


@REFUSALS.on("rejected")
def turn_away(accounts: Accounts, task: Task, event: Json) -> None:
    refused = task.started_at == FOREVER and not task.queued
    if refused and task.group and task.parent and task.parent.family:
        # Only one that was blocked first has used up an index.
        task.group.next_index -= task.overflow != "block"
        _remove(task.parent.family, task, FOREVER)


@HOOKS.on("join")
def join(accounts: Accounts, task: Task, event: Json) -> None:
    if family := task.family:
        family.joining = _select(family, accounts.step(event), event["children"])
        family.decided_seq = FOREVER
        for each in family.joining:
            each.joined_seq, each.left_at = accounts.seq, FOREVER
            group = each if isinstance(each, Group) else each.group
            if group and group.wasted:
                for child in list(group.wasted) if each is group else group.wasted.keys() & [each]:
                    _undo_waste(accounts, child, group.wasted.pop(child))


def _select(family: Family, step: Json, size: int) -> Sequence[Task | Group]:
    if "join" not in step:
        return list(islice(reversed(family.unjoined), size))
    name, index = step.get("of"), step.get("index")
    if name is None and index is None:
        return list(family.groups.values())
    group = family.groups.get(name) or Group()
    if index is None:
        return [group]
    return [group.members[index]] if index in group.members else []


def children_joined(task: Task) -> list[Task]:
    """Those that its join in progress is over."""
    children: list[Task] = []
    for each in task.family.joining if task.family else ():
        children += each.members.values() if isinstance(each, Group) else [each]
    return children


@HOOKS.on("waiter_returned")
def end_join(accounts: Accounts, task: Task, event: Json) -> None:
    if family := task.family:
        if event["result"] in ("ok", "child"):
            for child in children_joined(task):
                _remove(family, child, FOREVER)
            family.joining = ()
        leave_children(accounts, task)


def leave_children(accounts: Accounts, task: Task) -> None:
    """Those of its join in progress, if any."""
    if family := task.family:
        for each in family.joining:
            each.left_at = accounts.now
        family.joining = ()


@HOOKS.on("attempt", "backoff", "retry_ended")
def end_attempt(accounts: Accounts, task: Task, event: Json) -> None:
    attempt = task.attempts.get(event["step"]) if task.attempts else None
    if task.family and attempt and attempt.n and event.get("result") != "succeeded":
        unjoined = task.family.unjoined
        while unjoined and (child := next(reversed(unjoined))).seq > attempt.seq:
            _abandon(accounts, task.family, child)


def _abandon(accounts: Accounts, family: Family, child: Task) -> None:
    _remove(family, child, child.unwanted_from)
    if child.outcome == "failed":
        accounts.note("unobserved_failure", child, _UNSEEN, child.outcome_seq)


@HOOKS.on("failed")
def fail(accounts: Accounts, task: Task, event: Json) -> None:
    is_copy = task.forked_in in accounts.racing_places
    if task.replica and task.replica.down and task.parent and task.parent.replica is task.replica:
        return
    if task.parent and not task.group and not (is_copy and task.left_at == FOREVER):
        accounts.note("unobserved_failure", task, _UNSEEN, accounts.seq)


def is_cancelled_by_its_parent(task: Task, outcome: Json) -> bool:
    """And not by a shutdown or a deadline."""
    drained = task.pool and task.pool.shut == "now" and task.started_at == FOREVER
    return outcome["ev"] == "cancelled" and not drained and "cause" not in outcome


@HOOKS.on("cancelled")
def cancel(accounts: Accounts, task: Task, event: Json) -> None:
    """The parent's own cancel shows that it runs."""
    if task.parent and is_cancelled_by_its_parent(task, event):
        accounts.end_wait(task.parent)
        if family := task.parent.family:
            family.decided_seq = min(family.decided_seq, accounts.seq)


def _count_work(accounts: Accounts, task: Task) -> None:
    if task.unwanted_from < FOREVER and (wasted_ns := task.wasted_ns(accounts.now)):
        task.tally.wasted_ns += wasted_ns
        accounts.note("wasted_work", task, WASTE, task.seq)
        if task.group:
            task.group.wasted[task] = wasted_ns
    if task.parent and task.parent.exited_at < accounts.now:
        accounts.note("orphan", task, ORPHAN, task.seq)


def _undo_waste(accounts: Accounts, child: Task, counted_ns: int) -> None:
    wasted_ns = child.wasted_ns(accounts.now)
    child.tally.wasted_ns += wasted_ns - counted_ns
    if not wasted_ns:
        cases = accounts.cases["wasted_work"][child.tally.kind, WASTE]
        cases.count -= 1
        cases.seqs = [seq for seq in cases.seqs if seq != child.seq]


ENDINGS = Hooks()


@ENDINGS.on("work_exited", "dequeued", *(set(OUTCOMES) - {"completed"}))
def forget(accounts: Accounts, task: Task, event: Json) -> None:
    if event["ev"] == "work_exited":
        if task.parent or task.replica:
            _count_work(accounts, task)
        if (family := task.family) and family.unjoined:
            for child in list(family.unjoined):
                _abandon(accounts, family, child)
    elif task.started_at < FOREVER:
        return
    task.parent = task.family = task.attempts = None
    if not task.queued:
        del accounts.tasks[task.id]
    if task.request and task in task.request.live:
        del task.request.live[task]
        task.request.ended_seq = accounts.seq


@ENDINGS.on(CLOSE)
def count_open_work(accounts: Accounts, nobody: Task, end: Json) -> None:
    for task in accounts.tasks.values():
        if (task.parent or task.replica) and task.started_at < FOREVER:
            _count_work(accounts, task)
