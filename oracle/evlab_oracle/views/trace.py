"""`trace`: Chrome's trace-event JSON, which Perfetto opens. Times are in microseconds."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import TextIO

from ..result import Json
from .history import History, Moment, Task

_PROCESS = 1


def write_trace(history: History, file: TextIO) -> None:
    file.write('{"displayTimeUnit": "ms", "traceEvents": [')
    for index, event in enumerate(_events(history)):
        file.write((",\n" if index else "\n") + json.dumps({"pid": _PROCESS, **event}))
    file.write("\n]}\n")


def _events(history: History) -> Iterator[Json]:
    name = f"evlab: {history.summary['case']}"
    yield {"ph": "M", "name": "process_name", "tid": 0, "args": {"name": name}}
    threads = {moment.thread for task in history.tasks.values() for moment in task.moments}
    # Perfetto takes thread 0 for the idle thread, and a foreign id may pass 32 bits.
    named = sorted(thread for thread in threads if thread is not None)
    tracks = {thread: track for track, thread in enumerate(named, 1)}
    for thread, track in tracks.items():
        name = history.thread_name(thread)
        yield {"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}
    for task in history.tasks.values():
        yield from _slices(history, task, tracks)
        yield from _flow(task, tracks)
    for name, resource in history.resources.items():
        if resource.type != "budget":
            for time in sorted({*resource.active.times, *resource.queued.times}):
                counts = {"active": resource.active.at(time), "queued": resource.queued.at(time)}
                yield {"ph": "C", "name": name, "tid": 0, "ts": time / 1000, "args": counts}


def _slice(name: str, category: str, track: int, begin: int, end: int) -> Json:
    times = {"ts": begin / 1000, "dur": (end - begin) / 1000}
    return {"ph": "X", "name": name, "cat": category, "tid": track, **times}


def _slices(history: History, task: Task, tracks: dict[int, int]) -> Iterator[Json]:
    """A slice for each stay on a thread, and within it one for each thing that the task did."""
    for thread, stay in groupby(task.spans(history.end), key=lambda span: span[0].thread):
        if thread is None:
            continue
        spans, track = list(stay), tracks[thread]
        facts = {"task": task.id, "outcome": task.outcome, "wasted_ns": task.wasted_ns(history.end)}
        yield _slice(task.kind, "task", track, spans[0][0].time, spans[-1][1]) | {"args": facts}
        for moment, end in spans:
            state, doing = moment.activity[:2]
            if end > moment.time and state != "beneath":
                yield _slice(doing, state, track, moment.time, end) | {
                    "args": {"line": moment.line}
                }


def _on_thread(moments: list[Moment]) -> Iterator[tuple[int, int]]:
    return ((each.time, each.thread) for each in moments if each.thread is not None)


def _flow(task: Task, tracks: dict[int, int]) -> Iterator[Json]:
    start = next(_on_thread(task.moments), None)
    if task.forked_on is not None and start is not None:
        flow = {"name": "fork", "cat": "fork", "id": task.id + 1}
        yield {"ph": "s", **flow, "tid": tracks[task.forked_on], "ts": task.submitted_at / 1000}
        yield {"ph": "f", "bp": "e", **flow, "tid": tracks[start[1]], "ts": start[0] / 1000}
