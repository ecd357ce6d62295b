"""Running the built programs, for tests and campaigns."""

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

from which_build import BUILD, ROOT

# isort: split
from evlab_oracle.result import Result
from evlab_oracle.verify import verify

SCENARIOS = ROOT / "scenarios"
MS = 1_000_000
SECOND = 1000 * MS


def run_program(*arguments, **options):
    return subprocess.run(
        [str(argument) for argument in arguments],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
        **options,
    )


def jdk_data(name):
    return json.loads((ROOT / "verifier-tests" / "jdk" / f"{name}.json").read_text())


def scenario(tasks, load=None, resources=None, **top):
    """By default, one task of the first kind."""
    load = [{"task": next(iter(tasks)), "count": 1}] if load is None else load
    return {"format": 1, "resources": resources or {}, "tasks": tasks, "load": load, **top}


def executor(threads=1, **keys):
    return {"type": "executor", **({} if "core" in keys else {"threads": threads}), **keys}


def semaphore(permits, **keys):
    return {"type": "semaphore", "permits": permits, **keys}


def stealing(parallelism, **keys):
    return {"type": "stealing", "parallelism": parallelism, **keys}


def erlang_b(servers, load):
    return (
        load**servers
        / math.factorial(servers)
        / sum(load**k / math.factorial(k) for k in range(servers + 1))
    )


def quietly(*steps):
    return {"try": list(steps), "catch": []}


GATE = {"type": "gate"}


@dataclass
class Run:
    """A capture that the oracle has accepted."""

    folder: Path
    result: Result
    log: list

    def __getitem__(self, path):
        figure = self.result.summary
        for key in path.split("."):
            figure = figure[int(key) if isinstance(figure, list) else key]
        return figure

    def events(self, name, **fields):
        """`kind` selects by the kind of the event's task."""
        kinds = {e["task"]: e["kind"] for e in self.log if e["ev"] == "submitted"}
        return [
            event
            for event in self.log
            if event["ev"] == name
            and fields.items() <= {"kind": kinds.get(event.get("task")), **event}.items()
        ]

    def tasks(self, name, **fields):
        return [event["task"] for event in self.events(name, **fields)]

    def times(self, name, **fields):
        return [event["t"] for event in self.events(name, **fields)]

    def order(self, name, kind):
        """The tasks of a kind that logged this event, numbered from 0 by submission."""
        submitted = self.tasks("submitted", kind=kind)
        return [submitted.index(task) for task in self.tasks(name, kind=kind)]

    @property
    def faults(self):
        return {f.name for f in self.result.findings if f.severity == "fault"}

    @property
    def warnings(self):
        return {f.name for f in self.result.findings if f.severity == "warning"}


class Lab:
    """The two programs, at work in a scratch folder."""

    def __init__(self, folder, build=BUILD):
        self.folder = Path(folder)
        self.build = build

    def evlab(self, *arguments, **options):
        return run_program(self.build / "evlab", *arguments, cwd=self.folder, **options)

    def oracle(self, *arguments, **options):
        return run_program(self.build / "evlab-oracle", *arguments, cwd=self.folder, **options)

    def write(self, content, name="s.json"):
        if isinstance(content, Path):
            return content
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def capture(self, content, *options, case="default"):
        path = self.write(content)
        done = self.evlab("run", path, "--json", "--case", case, *options)
        assert done.returncode in (0, 4), done.stderr
        return self.folder / "evlab-out" / path.stem / case

    def run(self, content, *options, case="default"):
        folder = self.capture(content, *options, case=case)
        log = []
        result = verify(str(folder), lambda _, event: log.append(dict(event)))
        assert not result.violations, result.violations
        assert result.verdict == "valid" or result.summary["status"] == "watchdog"
        return Run(folder, result, log)

    def summary(self, content, *options):
        """The lab's own claim, for runs too long to log."""
        done = self.evlab("run", self.write(content), "--json", "--no-log", *options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
