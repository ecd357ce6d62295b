"""`report`: captures grouped into experiments, as one HTML or Markdown page."""

import math
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from ..result import CycleNode, Finding, Json, Result
from ..terminal import explain_failure, headline, percent, request_paragraphs, safe
from ..units import format_duration
from ..verify import LOG_NAME
from . import comparison, overview, pages
from .thinning import allowance_for

_MOST_CYCLE_NODES = 8
_SCRIPTS = (
    "figures",
    "tables",
    "axes",
    "saving",
    "charts",
    "model",
    "compare",
    "map",
    "timeline",
    "moment",
    "address",
    "page",
)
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
    reach: str = ""  # how much of a study's run this is, if not all

    @property
    def title(self) -> str:
        return f"{self.case}, repeat {self.repeat}" if self.repeat else self.case

    @property
    def about(self) -> list[str]:
        return str(self.header.get("scenario", {}).get("about", "")).splitlines()

    @property
    def answer(self) -> list[str]:
        """As `verify` gives it."""
        kinds = request_paragraphs(self.result.requests)
        return [headline(self.result), *("; ".join(text for text, _ in each) for each in kinds)]

    @property
    def caveats(self) -> list[str]:
        return [safe(each) for each in self.result.caveats]

    @property
    def findings(self) -> list[tuple[Finding, list[Json]]]:
        """Each with where it and its links can be seen. Those with a cause to show come first."""
        pairs = zip(self.result.findings, (self.charts or {}).get("leads", ()), strict=False)
        return sorted(
            pairs, key=lambda p: (p[0].severity != "fault", p[0].name != "outage", p[0].is_folded)
        )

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


@dataclass
class Entry:
    """A row of the overview, which can be ticked."""

    key: str
    title: str
    run: Run | None = None
    # A study's verdict, in place of the figures of a run.
    word: str = ""
    tone: str = ""
    sets: str = ""


@dataclass
class Experiment:
    name: str
    about: str
    entries: list[Entry]
    # What a study adds: see study.py.
    study: Json = field(default_factory=dict)

    @property
    def runs(self) -> list[Run]:
        return [each.run for each in self.entries if each.run]


def render_page(experiments: list[Experiment]) -> str:
    return pages.render(
        "page.html",
        _SCRIPTS,
        experiments=experiments,
        charts=[(run.key, run.charts) for each in experiments for run in each.runs],
        studies=[
            {key: each.study.get(key) for key in ("charts", "map", "harmful", "command")}
            for each in experiments
        ],
        ring=_ring,
        percent=percent,
        **_HELPERS,
    )


class Report:
    def __init__(self, capture_count: int, with_charts: bool) -> None:
        self.runs: list[Run] = []
        self.allowance = allowance_for(capture_count) if with_charts else 0

    def add(self, result: Result, charts: Json | None) -> None:
        summary = result.summary or {}
        case = str(summary["case"])
        folder = Path(os.path.abspath(result.path))
        if folder.name == LOG_NAME:
            folder = folder.parent
        repeat = folder.name if folder.name.isdigit() and folder.parent.name == case else ""
        if repeat:
            folder = folder.parent
        # A renamed capture or a bare log is told from its neighbours by its own name.
        parts = str(folder.parent), folder.name, repeat
        self.runs.append(Run(result, result.header or {}, summary, *parts, charts))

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
        experiments = self._experiments()
        if suffix == ".md":
            return pages.render("report.md", (), experiments=experiments, **_HELPERS)
        return render_page(
            [
                Experiment(
                    name, "".join(runs[0].about[:1]), [Entry(r.key, r.title, r) for r in runs]
                )
                for name, runs in experiments.items()
            ]
        )


def _cited(lines: list[int]) -> str:
    return (
        f"log line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:3]))}" if lines else ""
    )


_HELPERS = {
    "comparison": comparison,
    "overview": overview,
    "failure": explain_failure,
    "cited": _cited,
    "duration": format_duration,
}


def _ring(finding: Finding) -> list[Json]:
    """The stops of a wait cycle on an ellipse, each with the arrow to the next."""
    nodes = finding.cycle
    if len(nodes) > _MOST_CYCLE_NODES:
        rest = CycleNode("resource", f"{len(nodes) - _MOST_CYCLE_NODES + 1} more")
        nodes = [*nodes[: _MOST_CYCLE_NODES - 1], rest]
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
        arrow = " ".join(f"{x},{y}" for x, y in outside[::-6][::-1])
        stops.append(vars(node) | {"label": node.label, "at": boxes[0], "arrow": arrow})
    return stops
