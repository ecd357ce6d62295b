"""`report`: captures grouped into experiments, as one HTML or Markdown page."""

import base64
import hashlib
import math
import os
import re
import shlex
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import jinja2

from .. import __version__
from ..result import Finding, Json, Result
from ..terminal import explain_failure, safe
from ..units import counted, format_duration
from ..verify import LOG_NAME
from . import comparison
from .history import History
from .thinning import chart_data

_PAGE_ALLOWANCE = 50_000
_LEAST_RUN_ALLOWANCE = 9000
_MOST_CYCLE_NODES = 8
_PRINT_SCENARIO = 'import json; print(json.dumps(json.loads(input())["scenario"]))'
_LIMITS_OF_CLOCK = {
    "virtual": "Virtual time shows what follows from the scenario's figures and policies. It does "
    "not show that those figures are your service's, and it has no scheduler, cache or GC.",
    "real": "A run on real threads shows that the accounting survives the operating system's "
    "scheduling. It has no warm-up and no pinning, sleeps overshoot, and one lock guards the "
    "model, so it says nothing of contention or throughput.",
    "observed": "Another program wrote this log from outside its pools' locks. Queue bounds and "
    "order are not checked, a deadlock is only suspected, and nothing authenticates the log.",
}


@dataclass
class Run:
    result: Result
    header: Json
    summary: Json
    experiment: str
    case: str
    repeat: str
    charts: Json | None
    key: str = ""

    @property
    def title(self) -> str:
        return f"{self.case}, repeat {self.repeat}" if self.repeat else self.case

    @property
    def about(self) -> list[str]:
        return str(self.header.get("scenario", {}).get("about", "")).splitlines()

    @property
    def answers(self) -> list[tuple[str, str, bool]]:
        """The three questions, each with its answer and whether that is good news."""
        result = self.result
        faults = [each.name for each in result.findings if each.severity == "fault"]
        warnings = len(result.findings) - len(faults)
        health = ", ".join(dict.fromkeys(faults)) or "no fault"
        health += f"; {counted(warnings, 'warning')}" if warnings else ""
        stated = [e for e in result.expectations if e.path != "findings" or e.expected or faults]
        held = sum(each.held for each in stated)
        valid = result.verdict == "valid"
        expectations = f"{held} of {len(stated)} held" if stated else "none stated"
        return [
            ("Evidence", "valid" if valid else f"unknown: {result.reason}", valid),
            ("Health", health, not faults),
            (
                "Expectations",
                expectations if valid else "not judged",
                valid and held == len(stated),
            ),
        ]

    @property
    def limits_of_clock(self) -> str:
        observed = self.header["order"] == "observed"
        return _LIMITS_OF_CLOCK["observed" if observed else self.summary["clock"]]

    @property
    def commands(self) -> list[str]:
        given = self.result.path
        path = os.path.join(".", given) if given.startswith("-") and given != "-" else given
        commands = [shlex.join(["evlab-oracle", "verify", path])]
        if self.header["order"] == "observed":
            return commands
        if self.summary["clock"] == "virtual":
            return [*commands, shlex.join(["evlab", "replay", path])]
        log = os.path.join(path, LOG_NAME) if os.path.isdir(path) else path
        return [
            *commands,
            f"python3 -c {shlex.quote(_PRINT_SCENARIO)} < {shlex.quote(log)} > again.json",
            f"evlab run again.json --seed={self.header['seed']} --clock real --verify",
        ]


class Report:
    def __init__(self, capture_count: int, with_charts: bool) -> None:
        self.runs: list[Run] = []
        share = max(_LEAST_RUN_ALLOWANCE, _PAGE_ALLOWANCE // capture_count)
        self.allowance = share if with_charts else 0

    def add(self, history: History) -> None:
        """Keeps only what the page needs, so that one history is in memory at a time."""
        case = str(history.summary["case"])
        folder = Path(os.path.abspath(history.result.path))
        folder = folder.parent if folder.name == LOG_NAME else folder
        repeat = folder.name if folder.name.isdigit() and folder.parent.name == case else ""
        folder = folder.parent if repeat else folder
        charts = chart_data(history, self.allowance) if self.allowance else None
        # A renamed capture or a bare log is told from its neighbours by its own name.
        parts = str(folder.parent), folder.name, repeat
        self.runs.append(Run(history.result, history.header, history.summary, *parts, charts))

    def _experiments(self) -> dict[str, list[Run]]:
        folders = [Path(run.experiment) for run in self.runs]
        common = os.path.commonpath([folder.parent for folder in folders])
        experiments: dict[str, list[Run]] = {}
        for run, folder in zip(self.runs, folders, strict=True):
            name = os.path.relpath(folder, common)
            run.key = "/".join(filter(None, (name, run.case, run.repeat)))
            experiments.setdefault(name, []).append(run)
        # A capture does not know its case's place in the file, and the alphabet has it backwards.
        for runs in experiments.values():
            runs.sort(key=lambda run: run.case != "before")
        return experiments

    def render(self, suffix: str) -> str:
        is_html = suffix == ".html"
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=is_html,
            finalize=None if is_html else _markdown_text,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        environment.filters.update(
            duration=format_duration, code=_Code, failure=explain_failure, cited=_cited
        )
        script = "".join(_asset(f"{name}.js") for name in ("model", "charts", "page"))
        return environment.get_template(f"report{suffix}").render(
            experiments=self._experiments(),
            charts={run.key: run.charts for run in self.runs},
            comparison=comparison,
            ring=_ring,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _cited(lines: list[int]) -> str:
    return f"log line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:3]))}" if lines else ""


class _Code(str):
    """One line of an indented block, where Markdown reads nothing as markup."""


def _markdown_text(value: object) -> str:
    text = safe(str(value))
    if isinstance(value, _Code):
        return text
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # Also what would make a link, a mention, a list or a formula; `_` is inert within a word.
    markup = r"[\\`*\[\]|#!~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=](?=.)"
    return re.sub(markup, lambda match: "\\" + match[0], text)


def _ring(finding: Finding) -> list[Json]:
    """The stops of a wait cycle on an ellipse, each with the arrow to the next."""
    nodes = [vars(node) for node in finding.cycle]
    if len(nodes) > _MOST_CYCLE_NODES:
        rest = {"type": "resource", "label": f"{len(nodes) - _MOST_CYCLE_NODES + 1} more"}
        nodes = [*nodes[: _MOST_CYCLE_NODES - 1], rest | {"task": None}]
    radius_x, radius_y, step = 270, 30 + 16 * len(nodes), math.tau / len(nodes)

    def at(angle: float) -> tuple[int, int]:
        return round(radius_x * math.sin(angle)), round(-radius_y * math.cos(angle))

    stops = []
    for index, node in enumerate(nodes):
        boxes = at(index * step), at((index + 1) * step)
        arc = (at((index + share / 200) * step) for share in range(200))
        outside = [
            (x, y) for x, y in arc if all(abs(x - a) > 146 or abs(y - b) > 29 for a, b in boxes)
        ]
        name, _, doing = node["label"].partition(": ")
        arrow = " ".join(f"{x},{y}" for x, y in outside[::-6][::-1])
        stops.append(node | {"at": boxes[0], "name": name, "doing": doing, "arrow": arrow})
    return stops
