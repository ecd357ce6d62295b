"""What the oracle says about one capture."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .model.injections import Injection

Json = dict[str, Any]
# Gives the line of the event with a `seq`.
LineOf = Callable[[int], int]
Verdict = Literal["valid", "invalid", "unknown"]

EXIT_VALID = 0
EXIT_INVALID = 1
EXIT_USAGE = 2
EXIT_UNEXPECTED = 3
EXIT_UNKNOWN = 4
EXIT_BUG = 70
_WORST_FIRST = (EXIT_BUG, EXIT_USAGE, EXIT_INVALID, EXIT_UNKNOWN, EXIT_UNEXPECTED, EXIT_VALID)

# Any other finding is a warning.
FAULTS = ("deadlock", "stranded", "permit_leak", "over_release", "over_capacity")


def worst_exit_code(codes: Iterable[int]) -> int:
    return min(codes, key=_WORST_FIRST.index, default=EXIT_VALID)


@dataclass
class Violation:
    rule: str
    message: str
    lines: list[int]


@dataclass
class Group:
    """Like tasks within a finding. `lines` cites the first few."""

    count: int
    kind: str
    doing: str
    lines: list[int]


@dataclass
class CycleNode:
    """One stop of a wait cycle. It waits for the next, and the last for the first."""

    type: Literal["task", "resource"]
    name: str
    doing: str = ""
    task: int | None = None
    line: int | None = None

    @property
    def label(self) -> str:
        return f"{self.name}: {self.doing}" if self.doing else self.name

    def to_json(self) -> Json:
        return {"type": self.type, "label": self.label, "task": self.task, "line": self.line}


class Topic(NamedTuple):
    """What a message speaks of: a resource, a service's cores, the users of either, a service's
    replicas, or a kind's work."""

    what: Literal["resource", "cores", "users", "replicas", "work"]
    name: str = ""


@dataclass
class Link:
    """One cause in a chain."""

    message: str
    lines: list[int]
    topics: list[Topic] = field(default_factory=list)
    # Whether it begins the chain of another time, and so is no cause of the link before it.
    begins_anew: bool = False

    @property
    def opening(self) -> str:
        return "and because" if self.begins_anew else "because"


@dataclass
class Finding:
    name: str
    message: str
    lines: list[int]
    groups: list[Group] = field(default_factory=list)
    cycle: list[CycleNode] = field(default_factory=list)
    time_ns: int | None = None
    # For `deadlock` and `stranded`: every task that can never move. For `stalled`: those in doubt.
    tasks: list[int] = field(default_factory=list)
    declared: bool = False
    # From what users saw to the first cause.
    because: list[Link] = field(default_factory=list)
    # Whether another finding's chain tells this too.
    is_folded: bool = False
    # The kind of request, the retry or the resource that it is about, and until when.
    subject: str = ""
    until_ns: int | None = None
    topics: list[Topic] = field(default_factory=list)
    # Whether the message opens with the finding's name.
    is_titled: bool = False

    @property
    def severity(self) -> Literal["fault", "warning"]:
        return "fault" if self.name in FAULTS else "warning"

    def to_json(self) -> Json:
        of_requests = {"kind": self.subject} if self.name in ("outage", "metastable") else {}
        return {
            "name": self.name,
            **of_requests,
            "severity": self.severity,
            "message": self.message,
            "lines": self.lines,
            "groups": [vars(group) for group in self.groups],
            "cycle": [node.to_json() for node in self.cycle],
            "folded": self.is_folded,
            "because": [{"message": link.message, "lines": link.lines} for link in self.because],
        }


@dataclass
class Expectation:
    path: str
    expected: Any
    actual: Any
    held: bool
    # Why what was seen cannot decide it, if it cannot. It has then not held, and not failed.
    undecided: str | None = None

    @property
    def failed(self) -> bool:
        return not self.held and not self.undecided


class Outage(NamedTuple):
    kind: str
    from_ns: int
    until_ns: int


@dataclass
class Served:
    """How the requests of one kind fared."""

    # What the summary has under `requests.KIND`.
    figures: Json
    outages: list[Outage]
    # Whether under `down_below` of them were good, over the whole run.
    too_few_good: bool
    within_ns: int
    # While load was offered; None if that was too short to tell.
    good_per_second: float | None
    # Those of the pending whose outcome an observed log could not see.
    unseen: int = 0
    # Whether some are unanswered only because they were given up on.
    has_given_up: bool = False
    # The faults of its last outage. With none, no earlier outage has any either.
    last_faults: list[Injection] = field(default_factory=list)

    @property
    def has_many_pending(self) -> bool:
        return bool(10 * (self.figures["pending"] - self.unseen) > self.figures["offered"])


@dataclass
class Result:
    path: str
    header: Json | None = None
    environment: Json | None = None
    kernel: Json | None = None
    jfr: Json | None = None
    violations: list[Violation] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    # The rules that were not checked, and the figures of summary.json that were not compared.
    skipped: list[str] = field(default_factory=list)
    skipped_figures: list[str] = field(default_factory=list)
    # Rebuilt from the events; None if they could not be followed to where the log stops.
    summary: Json | None = None
    # Why there is no verdict, if there is none.
    reason: str | None = None
    unreadable: bool = False
    # The longest that a turn was overdue, in a run of the lab on the real clock.
    greatest_lateness_ns: int | None = None
    # By kind. It is there with the summary.
    requests: dict[str, Served] = field(default_factory=dict)

    @property
    def outages(self) -> list[Outage]:
        return [outage for each in self.requests.values() for outage in each.outages]

    @property
    def caveats(self) -> list[str]:
        """What the scenario says that its model does not know, a line for each."""
        written = (self.header or {}).get("scenario", {}).get("caveats")
        caveats = written.items() if isinstance(written, dict) else ()
        return [f"caveat ({name}): {text}" for name, text in caveats if isinstance(text, str)]

    @property
    def has_many_pending(self) -> bool:
        return any(each.has_many_pending for each in self.requests.values())

    @property
    def is_overloaded(self) -> bool:
        return any(each.name == "overload" for each in self.findings)

    @property
    def was_down(self) -> bool:
        return any(each.outages or each.too_few_good for each in self.requests.values())

    @property
    def unseen(self) -> int:
        """The tasks whose outcome an observed log could not see."""
        kinds = self.summary["tasks"].values() if self.summary else ()
        return sum(kind.get("unseen", 0) for kind in kinds)

    @property
    def verdict(self) -> Verdict:
        if self.violations:
            return "invalid"
        return "valid" if self.reason is None else "unknown"

    @property
    def exit_code(self) -> int:
        if self.unreadable:
            return EXIT_USAGE
        if self.verdict != "valid":
            return EXIT_INVALID if self.violations else EXIT_UNKNOWN
        if any(each.failed for each in self.expectations):
            return EXIT_UNEXPECTED
        return EXIT_VALID if all(each.held for each in self.expectations) else EXIT_UNKNOWN

    def to_json(self) -> Json:
        return {
            "path": self.path,
            "verdict": self.verdict,
            "reason": self.reason,
            "violations": [vars(violation) for violation in self.violations],
            "findings": [finding.to_json() for finding in self.findings],
            "expectations": [
                {key: value for key, value in vars(each).items() if key != "undecided" or value}
                for each in self.expectations
            ],
            "skipped": self.skipped + self.skipped_figures,
            "greatest_lateness_ns": self.greatest_lateness_ns,
            "outages": [outage._asdict() for outage in self.outages],
            "summary": self.summary,
        }
