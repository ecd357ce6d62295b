"""Captures to test the oracle on: recorded by the lab or written by hand, then edited."""

import copy
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from evlab_oracle.verify import verify
from harness import BUILD, MS
from which_build import PACKAGES


class Capture:
    """A capture in memory. Writing it numbers the events afresh."""

    def __init__(self, header, events, files=None):
        self.header = header
        self.events = events
        self.files = files or {}

    def all(self, name, **fields):
        wanted = {"ev": name, **fields}.items()
        return [event for event in self.events if event.items() >= wanted]

    def first(self, name, **fields):
        return self.all(name, **fields)[0]

    def index(self, event):
        return next(index for index, each in enumerate(self.events) if each is event)

    def line(self, event):
        return self.index(event) + 2

    def drop(self, *events):
        for event in events:
            del self.events[self.index(event)]

    def insert_after(self, event, name, **fields):
        self.events.insert(self.index(event) + 1, {"t": event["t"], "ev": name, **fields})

    def double(self, event):
        self.events.insert(self.index(event) + 1, dict(event))

    def replace(self, event, name, **fields):
        self.events[self.index(event)] = {"t": event["t"], "ev": name, **fields}

    def swap(self, one, other):
        first, second = self.index(one), self.index(other)
        self.events[first], self.events[second] = other, one

    def shift(self, time, by):
        """Moves every event at a time."""
        for event in self.events:
            if event["t"] == time:
                event["t"] += by

    def bare(self):
        self.files = {}
        return self

    def text(self):
        events = ({"seq": seq, **event} for seq, event in enumerate(self.events))
        return "".join(json.dumps(each) + "\n" for each in (self.header, *events))

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "events.jsonl").write_text(self.text())
        for name, content in self.files.items():
            (folder / name).write_text(json.dumps(content))
        return folder

    def verify(self, **options):
        with tempfile.TemporaryDirectory() as folder:
            return verify(str(self.write(Path(folder))), **options)


def caught_by(rule, needs_conformance=False):
    """Marks a forgery: a function that corrupts a true capture so that this rule must fire."""

    def mark(forge):
        forge.rule, forge.needs_conformance = rule, needs_conformance
        return forge

    return mark


def verify_bytes(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.jsonl"
        path.write_bytes(data)
        return verify(str(path))


def record(scenario, *options):
    """The lab's capture of a scenario, which the oracle has not refused."""
    return copy.deepcopy(_record(json.dumps({"format": 1, **scenario}), options))


@functools.cache
def _record(text, options):
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder) / "scenario.json"
        scenario.write_text(text)
        command = [BUILD / "evlab", "run", scenario, "--out", folder, *options]
        lab = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert lab.returncode in (0, 4), lab.stderr
        place = Path(folder) / "scenario" / "default"
        assert verify(str(place)).violations == []
        header, *events = map(json.loads, (place / "events.jsonl").read_text().splitlines())
        for event in events:
            del event["seq"]
        files = {path.name: json.loads(path.read_text()) for path in place.glob("*.json")}
        return Capture(header, events, files)


def observed(resources, *rows, status="quiescent", **header):
    """A log by hand. A row is (event, task) or (event, task, fields); each takes a millisecond.

    An event of no task has None.
    """
    events = [
        {"t": index * MS, "ev": name, "task": task, **(fields[0] if fields else {})}
        for index, (name, task, *fields) in enumerate(rows)
    ]
    for event in events:
        if event["task"] is None:
            del event["task"]
    if status:
        events.append({"t": len(rows) * MS, "ev": "end", "status": status})
    header = {"format": 1, "order": "observed", "resources": resources, **header}
    return Capture(copy.deepcopy(header), events)


def run_oracle(*arguments, python_options=(), **options):
    command = [sys.executable, *python_options, "-m", "evlab_oracle", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(PACKAGES), **options.pop("env", {})}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(command, env=environment, text=True, timeout=300, **streams)


def rules(result):
    return [violation.rule for violation in result.violations]


def all_findings(result):
    assert result.violations == []
    return {finding.name: finding for finding in result.findings}


def findings(result):
    """Less `outage`, which comes with nearly any fault in a run of a few requests."""
    return {name: each for name, each in all_findings(result).items() if name != "outage"}


def burst(task, count=1, **source):
    return {"task": task, "count": count, **source}


def sleep(milliseconds, **options):
    return {"sleep": f"{milliseconds}ms", **options}


def jobs(steps, count=1, pool=None, resources=None, tasks=None, **top):
    """A scenario in which `count` tasks of the kind "job" arrive at once, on a pool if given."""
    return {
        "resources": ({"pool": pool} if pool else {}) | (resources or {}),
        "tasks": {"job": steps, **(tasks or {})},
        "load": [burst("job", count, on="pool") if pool else burst("job", count)],
        **top,
    }


def _forged_figure(true_capture, path):
    """A forgery in which that figure of the summary is off by the least amount."""

    def forge():
        capture = true_capture()
        *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
        holder = capture.files["summary.json"]
        for key in keys:
            holder = holder[key]
        holder[last] += 1e-9 if isinstance(holder[last], float) else 1
        return capture

    forge.__name__ = path.replace(".", "_")
    return caught_by("claim.summary")(forge)


def forged_figures(true_capture, paths):
    """One forgery for each path, by its name."""
    forgeries = (_forged_figure(true_capture, path) for path in paths)
    return {forge.__name__: forge for forge in forgeries}
