"""The three views as commands: load the evidence, refuse it if it is invalid, and write."""

import gc
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..result import (
    EXIT_UNKNOWN,
    EXIT_USAGE,
    EXIT_VALID,
    Json,
    Result,
    worst_exit_code,
)
from ..terminal import Progress, finding_lines, headline, render, safe
from ..units import format_duration, parse_duration
from ..verify import find_captures, verify
from ..why.blame import last_fault
from . import story
from .history import History
from .output import is_precious, whole_file
from .retrace import Retracer
from .thinning import Sketch, allowance_for
from .trace import write_trace

MOST_EVENTS = 10_000_000


class Refusal(Exception):
    def __init__(self, message: str, exit_code: int = EXIT_USAGE) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def load(path: str) -> History:
    """Raises Refusal. A log that merely stops early is shown as far as it goes."""
    retracers: list[Retracer] = []
    refusals: dict[int, list[str]] = {}

    def watch(accounts: Accounts) -> None:
        retracer = Retracer(accounts)
        retracers.append(retracer)

        def feed(task: account.Task, event: Json) -> None:
            if accounts.seq >= MOST_EVENTS:
                raise Refusal(f"{path}: a view takes at most {MOST_EVENTS:,} events; run less load")
            retracer.feed(task, event)
            if event["ev"] == "submitted" and (stop := last_fault(task)):
                refusals[task.id] = [each.words for each in stop.chain()]

        accounts.watcher = feed

    result = _verified(path, watch)
    history = retracers[0].history(result, result.summary or {})
    history.found_no_replica = refusals
    return history


def sketch(path: str, allowance: int) -> tuple[Result, Json | None]:
    """As `load`, in bounded memory. With no allowance there are no charts."""
    sketches: list[Sketch] = []

    def watch(accounts: Accounts) -> None:
        if allowance:
            sketches.append(Sketch(accounts, allowance))
            accounts.watcher = sketches[0].feed

    result = _verified(path, watch)
    return result, sketches[0].chart_data(result) if sketches else None


def verify_and_sketch(path: str, descriptor: int, runs_of_the_page: int) -> Result:
    """Leaves in that open file what `sketch` returns, unless the evidence is not to be shown."""
    sketches: list[Sketch] = []

    def watch(accounts: Accounts) -> None:
        sketches.append(Sketch(accounts, allowance_for(runs_of_the_page)))
        accounts.watcher = sketches[0].feed

    gc.disable()
    result = verify(path, on_accounts=watch)
    with open(descriptor, "wb") as file:
        is_shown = result.summary is not None and not result.violations
        pickle.dump((result, sketches[0].chart_data(result)) if is_shown else None, file)
    return result


def _verified(path: str, watch: Callable[[Accounts], None]) -> Result:
    progress = Progress()
    # A history has no cycles, and each collection would walk all of it.
    gc.disable()
    try:
        result = verify(
            path,
            on_progress=lambda count: progress.show(f"read {count:,} events"),
            on_accounts=watch,
        )
    finally:
        progress.clear()
    if result.violations:
        print(render(result), file=sys.stderr)
        raise Refusal("invalid evidence is not shown", result.exit_code)
    if result.summary is None:
        raise Refusal(f"{path}: {result.reason}", result.exit_code)
    if result.reason:
        print(safe(f"evlab-oracle: {path}: unknown: {result.reason}"), file=sys.stderr)
    return result


def _only_capture(path: str) -> str:
    first, *others = find_captures([path])
    if others:
        raise Refusal(f"{path} holds {len(others) + 1} captures; name one, such as {first}")
    return first


def _load_one(path: str) -> History:
    return load(_only_capture(path))


def _exit_code(result: Result) -> int:
    """An unhealthy service is what a view is for, so only doubt about the evidence counts."""
    return EXIT_VALID if result.verdict == "valid" else EXIT_UNKNOWN


def _check_output(output: str, inputs: list[str]) -> None:
    if is_precious(output, inputs):
        raise Refusal(
            f"{output} is evidence, a scenario or some other sort of file; choose another name"
        )


def _suffix(output: str, *known: str) -> str:
    suffix = Path(output).suffix.lower()
    if suffix not in known:
        raise Refusal(f"-o: the name must end in {' or '.join(known)}")
    return suffix


def explain(path: str, task: int | None, at: str | None) -> int:
    if task is None and at is None:
        return _explain_findings(path)
    try:
        time = 0 if at in (None, "0") else parse_duration(at or "")
    except ValueError as error:
        raise Refusal(f"--at: {error}") from None
    history = _load_one(path)
    if task is None:
        if time > history.end:
            print(f"The run ends at {format_duration(history.end)}.")
        lines = story.dump(history, min(time, history.end))
    elif task in history.tasks:
        lines = story.tell_task(history, history.tasks[task])
    else:
        known = f"{min(history.tasks)} to {max(history.tasks)}" if history.tasks else "none"
        raise Refusal(f"there is no task {task}; the log has {known}")
    for line in lines:
        print(safe(line))
    return _exit_code(history.result)


def _explain_findings(path: str) -> int:
    result = _verified(_only_capture(path), lambda accounts: None)
    explained = [each for each in result.findings if each.because or each.severity == "fault"]
    for line, _ in finding_lines([replace(each, is_folded=False) for each in explained]):
        print(safe(line.removeprefix("  ")))
    if not explained:
        print(
            f"The log shows no outage, overload, amplification or fault; it is {headline(result)}."
        )
        print("--task N tells the story of one task, and --at TIME that of one moment.")
    return _exit_code(result)


def trace(path: str, output: str) -> int:
    _suffix(output, ".json")
    _check_output(output, [path])
    history = _load_one(path)
    with whole_file(output) as file:
        write_trace(history, file)
    return _exit_code(history.result)


def report(paths: list[str], output: str) -> int:
    suffix = _suffix(output, ".html", ".md")
    try:
        from .report import Report
    except ModuleNotFoundError as error:
        raise Refusal(f"report needs {error.name}: install Jinja2 (python3-jinja2)") from None
    captures = list(dict.fromkeys(find_captures(paths)))
    _check_output(output, captures)
    page = Report(len(captures), with_charts=suffix == ".html")
    for capture in captures:
        page.add(*sketch(capture, page.allowance))
        gc.collect()
    with whole_file(output) as file:
        file.write(page.render(suffix))
    return worst_exit_code(_exit_code(run.result) for run in page.runs)
