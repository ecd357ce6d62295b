"""`trace`: Chrome's trace-event JSON, which Perfetto opens. Times are in microseconds."""

import json
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TextIO

from ..result import Json
from ..units import FOREVER
from .history import History, Moment, Task, Thread

_PROCESS = 1


def write_trace(history: History, file: TextIO) -> None:
    file.write('{"displayTimeUnit": "ms", "traceEvents": [')
    for index, event in enumerate(_events(history)):
        file.write((",\n" if index else "\n") + json.dumps({"pid": _PROCESS, **event}))
    file.write("\n]}\n")


def _events(history: History) -> Iterator[Json]:
    name = f"evlab: {history.summary['case']}"
    yield {"ph": "M", "name": "process_name", "tid": 0, "args": {"name": name}}
    tracks = _Tracks(history)
    for thread, track in tracks.numbers.items():
        name = history.thread_name(thread)
        yield {"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}
    for task in history.tasks.values():
        yield from _slices(history, task, tracks)
        yield from _flow(task, tracks)
    for name, resource in history.resources.items():
        if resource.has_occupancy:
            for time in sorted({*resource.active.times, *resource.queued.times}):
                counts = {"active": resource.active.at(time), "queued": resource.queued.at(time)}
                yield {"ph": "C", "name": name, "tid": 0, "ts": time / 1000, "args": counts}
        if limit := resource.limit:
            counter = {"ph": "C", "name": f"{name} limit", "tid": 0}
            for time in dict.fromkeys(limit.times):
                yield counter | {"ts": time / 1000, "args": {"limit": limit.at(time)}}


class _Tracks:
    """Perfetto ties an arrow to the topmost slice at its time, and one instant may hold many. So
    each end of an arrow gets a nanosecond to itself, and what follows on its track moves on."""

    def __init__(self, history: History) -> None:
        threads = (moment.thread for task in history.tasks.values() for moment in task.moments)
        # Perfetto takes thread 0 for the idle thread, and a foreign id may pass 32 bits.
        named = dict.fromkeys(thread for thread in threads if thread is not None)
        self.numbers = {thread: track for track, thread in enumerate(named, 1)}
        self.anchors: dict[Thread, list[tuple[int, int]]] = {thread: [] for thread in named}
        self.arrows: dict[Task, list[tuple[int, int]]] = defaultdict(list)
        ends = (end for task in history.tasks.values() for end in _arrow_ends(task))
        for moment, thread, task in sorted(ends, key=lambda end: end[0].line):
            arrow = self.arrows[task]
            shown = max([self.shown(thread, moment.time, moment.line), *(at for _, at in arrow)])
            self.anchors[thread].append((moment.line, shown))
            arrow.append((self.numbers[thread], shown))

    def shown(self, thread: Thread, time: int, line: float) -> int:
        anchors = self.anchors[thread]
        index = bisect_right(anchors, line, key=itemgetter(0))
        if not index:
            return time
        anchor_line, at = anchors[index - 1]
        return max(time, at + (anchor_line < line))


def _arrow_ends(task: Task) -> Iterator[tuple[Moment, Thread, Task]]:
    for moment in task.moments:
        if task.forked_on is not None and moment.thread is not None:
            yield task.moments[0], task.forked_on, task
            yield moment, moment.thread, task
            return


def _slice(name: str, category: str, track: int, begin: int, end: int) -> Json:
    times = {"ts": begin / 1000, "dur": (end - begin) / 1000}
    return {"ph": "X", "name": name, "cat": category, "tid": track, **times}


def _slices(history: History, task: Task, tracks: _Tracks) -> Iterator[Json]:
    """A slice for each time on a thread, and within it one for each thing that the task did."""
    spans = list(task.spans(history.end))
    closing = task.moments[-1].line if task.ended_at < FOREVER else math.inf
    last_lines = [*(moment.line for moment, _ in spans[1:]), closing]
    by_thread = groupby(zip(spans, last_lines, strict=False), key=lambda each: each[0][0].thread)
    for thread, on_thread in by_thread:
        if thread is None:
            continue
        track = tracks.numbers[thread]
        shown = [
            (at, end, tracks.shown(thread, at.time, at.line), tracks.shown(thread, end, line))
            for (at, end), line in on_thread
        ]
        facts = {"task": task.id, "outcome": task.outcome, "wasted_ns": task.wasted_ns(history.end)}
        yield _slice(task.kind, "task", track, shown[0][2], shown[-1][3]) | {"args": facts}
        for moment, end, *bounds in shown:
            state, doing = moment.activity[:2]
            if end > moment.time and state != "beneath":
                yield _slice(doing, state, track, *bounds) | {"args": {"line": moment.line}}


def _flow(task: Task, tracks: _Tracks) -> Iterator[Json]:
    if task.parent and task in tracks.arrows:
        (from_track, forked), (to_track, started) = tracks.arrows[task]
        yield _slice(f"forks {task.name}", "running", from_track, forked, forked + 1) | {
            "args": {"task": task.parent.id, "line": task.moments[0].line}
        }
        flow = {"name": "fork", "cat": "fork", "id": task.moments[0].line}
        yield {"ph": "s", **flow, "tid": from_track, "ts": forked / 1000}
        yield {"ph": "f", "bp": "e", **flow, "tid": to_track, "ts": started / 1000}
