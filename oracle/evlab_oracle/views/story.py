"""`explain`: one task's story, or a thread dump of one moment."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..model.request_keys import without_key
from ..units import FOREVER, counted, format_duration
from .history import History, Moment, Task
from .wording import WAITS_OF_POLICIES

_KEY_OF_A_COPY = re.compile(r'#[0-9]+(?=")')
_MOST_NAMED = 3
_NOTABLE_STRETCH = 1.5
# Each costs a pass over all tasks.
_MOST_EXPLAINED_WAITS = 50


def tell_task(history: History, task: Task) -> Iterator[str]:
    origin = (
        f"forked by {task.parent.name}" if task.parent else f"from {task.sent_by or 'the load'}"
    )
    pool = f', on "{task.pool}"' if task.pool else ""
    yield f"{task.name}, {origin}{pool}: {_fate(history, task)}"
    yield ""
    ends = {moment.line: end for moment, end in task.spans(history.end)}
    explained = 0
    for moment in task.moments:
        activity, lasted = moment.activity, ends.get(moment.line, moment.time) - moment.time
        words = [activity.note] if activity.note else []
        if activity.note in ("starts", "resumes") and moment.thread is not None:
            words[0] += f" on {history.thread_name(moment.thread)}"
        lasts = lasted > 0 or (moment is task.moments[-1] and activity.state != "ended")
        if lasts or (activity.doing != "runs" and not words):
            words.append(f"{activity.doing} for {format_duration(lasted)}")
        if words:
            yield f"{format_duration(moment.time):>10}  {', '.join(words)}  (line {moment.line})"
        if 0 < _NOTABLE_STRETCH * activity.needs_ns < lasted:
            alone = format_duration(activity.needs_ns)
            yield f"{'':14}it was short of a core: with one to itself, that takes {alone}"
        if lasts and activity.state != "running" and explained < _MOST_EXPLAINED_WAITS:
            explained += 1
            yield from (f"{'':14}{reason}" for reason in _reasons(history, task, moment))
    for reason in history.found_no_replica.get(task.id, ()):
        yield f"{'':14}because {reason}"
    if wasted_ns := task.wasted_ns(history.end):
        yield ""
        left = (
            "It was cancelled"
            if task.record.cancelled_at == task.unwanted_from
            else "Its caller left"
        )
        yield f"{left} at {format_duration(task.unwanted_from)}."
        yield f"Nobody was waiting for the last {format_duration(wasted_ns)} of its work."
    for finding in history.result.findings:
        if task.id in finding.tasks:
            yield ""
            yield f"It is part of this: {finding.message}"


def _fate(history: History, task: Task) -> str:
    if task.outcome is None:
        return f"unfinished after {format_duration(history.end - task.submitted_at)}"
    return f"{task.outcome} after {format_duration(task.outcome_at - task.submitted_at)}"


def _reasons(history: History, task: Task, moment: Moment) -> Iterator[str]:
    """Whom it waited for, as things stood at the end of the instant in which the wait began."""
    time, on, resource = moment.time, moment.activity.waits_on, moment.activity.resource
    if on in ("join", "exit"):
        # The moment may be a later one of the same wait, such as a cancel that does not end it.
        lines = (each.line for each in reversed(task.moments) if each.line <= moment.line)
        children = history.joins.get(next((at for at in lines if at in history.joins), 0), [])
        pending = [each for each in children if on == "exit" or each.outcome_at > time]
        lost = [each for each in children if each.outcome in ("discarded", "drained")]
        yield from _grouped("for ", ((each, now) for each in pending if (now := each.at(time))))
        yield from (f"for {each.name}, which is {each.outcome}" for each in lost[:_MOST_NAMED])
    elif (words := WAITS_OF_POLICIES.get(on or "")) and words.ended_by:
        opener = history.openers.get(resource or "")
        yield words.until.format(opener.name) if opener else words.never
    elif on == "permit":
        yield from _head_of_the_line(history, task, moment)
        holders = [each for each in history.tasks.values() if resource in each.held_at(time)]
        yield from _grouped("held by ", ((each, each.at(time)) for each in holders))
    elif on == "worker" or moment.activity.state == "pending":
        live = list(history.live_at(time))
        yield from _grouped(
            "the workers are taken by ",
            (each for each in live if history.pool_of(each[1]) == task.pool),
        )
        ahead = sum(
            now.activity.resource == task.pool and now.line < moment.line for _, now in live
        )
        if ahead:
            yield f"{counted(ahead, 'task')} had been queued before it"
    elif moment.activity.state == "beneath":
        above = (each for each in history.live_at(time) if each[1].thread == moment.thread)
        yield from _grouped("for ", (each for each in above if each[1].line >= moment.line), task)


def _head_of_the_line(history: History, task: Task, moment: Moment) -> Iterator[str]:
    """A waiter that asks for several permits holds up all behind it, even with some free."""
    name = moment.activity.resource
    if not history.resources[without_key(name or "")].is_first_come_first_served:
        return
    line = [
        (now.line, each, now)
        for each, now in history.live_at(moment.time)
        if now.activity.waits_on == "permit" and now.activity.resource == name
    ]
    _, head, since = min(line or [(0, task, moment)], key=lambda each: each[0])
    if head is not task and head.kind != task.kind:
        began = format_duration(since.time)
        yield f"behind {head.name}, which has been first in line since {began}"


def _grouped(
    lead: str, tasks: Iterable[tuple[Task, Moment | None]], but: Task | None = None
) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task, moment in tasks:
        if task is not but:
            groups[task.kind, moment.activity.doing if moment else "has ended"].append(task)
    for (kind, doing), members in groups.items():
        yield f"{lead}{len(members):,} x {kind} ({_ids(members)}): {doing}"


def _ids(tasks: list[Task]) -> str:
    more = ", ..." if len(tasks) > _MOST_NAMED else ""
    return ", ".join(f"#{task.id}" for task in tasks[:_MOST_NAMED]) + more


def dump(history: History, time: int) -> Iterator[str]:
    live = list(history.live_at(time))
    yield f"At {format_duration(time)}: {counted(len(live), 'live task')}"
    for name, resource in history.resources.items():
        if resource.has_occupancy:
            active, queued = resource.active.at(time), resource.queued.at(time)
            age = format_duration(time - resource.oldest_since.at(time))
            oldest = f", the oldest for {age}" if queued else ""
            limit = f" under a limit of {resource.limit.at(time):,}" if resource.limit else ""
            yield f'  {resource.type} "{name}": {active:,} active{limit}, {queued:,} queued{oldest}'
    places: dict[str, dict[tuple[str, str], list[Task]]] = defaultdict(lambda: defaultdict(list))
    for task, moment in live:
        doing = moment.activity.doing
        if held := sorted(set(task.held_at(time))):
            doing += ", holds " + ", ".join(f'"{name}"' for name in held)
        if task.unwanted_from <= time and task.started_at < FOREVER:
            doing += ", wanted by nobody"
        places[_place(history, moment)][task.kind, _KEY_OF_A_COPY.sub("", doing)].append(task)
    for place in sorted(places, reverse=True):
        yield ""
        yield place
        for (kind, doing), tasks in sorted(places[place].items(), key=lambda each: -len(each[1])):
            yield f"  {len(tasks):,} x {kind}  {doing}  ({_ids(tasks)})"


def _place(history: History, moment: Moment) -> str:
    if moment.thread is None:
        return "No thread"
    pool = history.workers.get(moment.thread)
    return f'Workers of "{pool}"' if pool else "Other threads"
