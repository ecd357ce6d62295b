"""Results as text for a person."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any, TextIO

from .expectations import meets
from .log.formats import ANY_OUTCOME
from .result import (
    EXIT_UNEXPECTED,
    EXIT_UNKNOWN,
    EXIT_VALID,
    Expectation,
    Finding,
    Json,
    Result,
    Served,
)
from .units import counted, format_duration

_DURATION_PATH = re.compile(r"_ns(\.(mean|p50|p95|p99|p999|max))?$|\.slots\.ns$")
_GREEN, _YELLOW, _RED, _FAINT = "1;32", "33", "1;31", "2"
_VALID_WORDS = {
    EXIT_VALID: "valid",
    EXIT_UNEXPECTED: "valid, but not as expected",
    EXIT_UNKNOWN: "valid, but undecided",
}
_MOST_GROUPS = 8
_MOST_KINDS = 6
_MOST_OUTAGES = 3
_MOST_CYCLE_NODES = 8


def safe(text: str) -> str:
    """Text from a log with its control characters escaped, so that a terminal only shows it."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


class Progress:
    """One line on a terminal, which appears only once the work has taken a while."""

    def __init__(self) -> None:
        self._enabled = is_terminal(sys.stderr)
        self._next_at = time.monotonic() + 0.5
        self._shown = False

    def show(self, text: str) -> None:
        if self._enabled and time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + 0.1
            self._shown = True
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def render(result: Result, colour: bool = False, list_skipped: bool = False) -> str:
    lines = _lines(result, list_skipped)
    return "\n".join(_paint(safe(text), code, colour) for text, code in lines)


def render_total(exit_codes: list[int], down: int = 0) -> str:
    """`down` counts the valid ones with an outage."""
    names = {
        0: "valid",
        3: "valid but not as expected",
        4: "unknown or undecided",
        1: "invalid",
        2: "unreadable",
    }
    parts = (
        f"{exit_codes.count(code):,} {name}" for code, name in names.items() if code in exit_codes
    )
    outages = f"; {down:,} with an outage" if down else ""
    return f"{counted(len(exit_codes), 'capture')}: {', '.join(parts)}{outages}"


def _paint(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour and code else text


def _lines(result: Result, list_skipped: bool) -> Iterator[tuple[str, str]]:
    well = result.exit_code == EXIT_VALID and headline(result) == "valid"
    code = _GREEN if well else _RED if result.violations else _YELLOW
    yield f"{headline(result)}: {result.path}", code
    yield from ((f"  {caveat}", _YELLOW) for caveat in result.caveats)
    if result.reason and not result.violations:
        yield f"  {result.reason}", ""
    for violation in result.violations:
        yield f"  {violation.rule}: {violation.message}{_cite(violation.lines, '  ')}", ""
    if result.summary is None or result.violations:
        return
    for paragraph in request_paragraphs(result.requests):
        for index, (text, code) in enumerate(paragraph):
            yield f"    {text}" if index else f"  {text}", code
    yield f"  {_overview(result, result.summary)}", _FAINT
    yield from finding_lines(result.findings)
    if result.verdict == "valid":
        for expectation in result.expectations:
            if expectation.undecided:
                yield f"  undecided: {explain_failure(expectation)}", _YELLOW
            elif not expectation.held:
                yield f"  expectation failed: {explain_failure(expectation)}", _RED
    if result.skipped:
        rules = counted(len(result.skipped), "rule")
        hint = "" if list_skipped else " (verify --skipped lists them)"
        yield f"  skipped, as the order is only observed: {rules}{hint}", _FAINT
        yield from ((f"    {row}", _FAINT) for row in _rows(result.skipped) if list_skipped)
    if result.skipped_figures:
        figures = counted(len(result.skipped_figures), "figure")
        hint = "" if list_skipped else " (verify --skipped lists them)"
        yield f"  not compared, as summary.json has an older definition: {figures}{hint}", _FAINT
        yield from ((f"    {path}", _FAINT) for path in result.skipped_figures if list_skipped)


def headline(result: Result) -> str:
    """The verdict in words, which is never a bare "valid" for a service that was down."""
    if result.verdict != "valid":
        return result.verdict
    words = _VALID_WORDS[result.exit_code]
    if result.is_overloaded:
        words += ", with an overload"
    if result.unseen:
        words += f", with {counted(result.unseen, 'outcome')} unknown"
    if result.has_many_pending and not result.was_down:
        words += ", with many requests pending"
    if result.outages:
        return f"{words}, with an outage"
    return f"{words}, with too few good requests" if result.was_down else words


def request_paragraphs(requests: dict[str, Served]) -> Iterator[list[tuple[str, str]]]:
    """For each kind, the worst first: its lines, each with its colour."""

    def worst_first(kind: str) -> tuple[int, int, int]:
        figures = requests[kind].figures
        not_good = figures["offered"] - figures["pending"] - figures["good"]
        return -figures["down_ns"], -not_good, -figures["offered"]

    kinds = sorted(
        (kind for kind in requests if requests[kind].figures["offered"]), key=worst_first
    )
    for kind in kinds[:_MOST_KINDS]:
        served = requests[kind]
        lines = [(f"{kind}: {_answers(served)}", "")]
        if served.figures["response_ns"]:
            lines.append((_speed(served), ""))
        if served.outages:
            lines.append((_down(served), _YELLOW))
        yield lines
    if len(kinds) > _MOST_KINDS:
        yield [(f"and {counted(len(kinds) - _MOST_KINDS, 'more kind')} of request", "")]


def _answers(served: Served) -> str:
    figures = served.figures
    parts = [counted(figures["offered"], "request")]
    reasons: dict[str, int] = figures["causes"] | {"unanswered": figures["unanswered"]}
    causes = [
        f"{reasons[each]:,} {each}"
        for each in sorted(reasons, key=lambda r: -reasons[r])
        if reasons[each]
    ]
    judged = figures["offered"] - figures["pending"]
    if causes:
        parts.append(f"{percent(judged - figures['ok'], judged)} errors ({', '.join(causes)})")
    elif judged:
        parts.append("no errors seen" if served.unseen else "no errors")
    if slow := figures["ok"] - figures["good"]:
        parts.append(f"{slow:,} slower than {format_duration(served.within_ns)}")
    if served.unseen:
        parts.append(f"{served.unseen:,} with an unknown outcome")
    if pending := figures["pending"] - served.unseen:
        parts.append(f"{pending:,} pending")
    return ", ".join(parts)


def percent(part: int, whole: int) -> str:
    """Rounding never makes it none or all."""
    share = 100 * part / whole
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:.3g}%" if share >= 0.001 else "under 0.001%"


def _speed(served: Served) -> str:
    response, rate = served.figures["response_ns"], served.good_per_second
    times = (f"{name} {format_duration(response[name])}" for name in ("p50", "p99", "max"))
    text = f"response {', '.join(times)}"
    if rate is None:
        return text
    return f"{text}; {f'{rate:,.0f}' if rate >= 100 else f'{rate:.3g}'} good a second"


def _down(served: Served) -> str:
    spans = [
        f"{format_duration(each.from_ns)} to {format_duration(each.until_ns)}"
        for each in served.outages[:_MOST_OUTAGES]
    ]
    if len(served.outages) > _MOST_OUTAGES:
        spans.append("...")
    text = f"down for {format_duration(served.figures['down_ns'])} ({', '.join(spans)})"
    recovery_ns = served.figures["recovery_ns"]
    if recovery_ns is None:
        return f"{text}; not recovered when the load ended"
    if not served.last_faults:
        return f"{text}; recovered at {format_duration(served.outages[-1].until_ns)}"
    if not recovery_ns:
        return f"{text}; recovered by the end of the fault"
    if len(served.outages) > 1:
        return f"{text}; the slowest recovery took {format_duration(recovery_ns)}"
    return f"{text}; recovered {format_duration(recovery_ns)} after the fault"


def _rows(names: list[str]) -> Iterator[str]:
    for start in range(0, len(names), 4):
        yield "".join(name.ljust(24) for name in names[start : start + 4]).rstrip()


def _overview(result: Result, summary: Json) -> str:
    kinds = summary["tasks"].values()
    names = (*ANY_OUTCOME, "unfinished")
    totals = {name: sum(kind.get(name, 0) for kind in kinds) for name in names}
    outcomes = ", ".join(f"{total:,} {name}" for name, total in totals.items() if total)
    text = (
        f"{counted(summary['events'], 'event')} over {format_duration(summary['duration_ns'])} of "
        f"{summary['clock']} time; {counted(sum(totals.values()), 'task')}"
    )
    text += f": {outcomes}" if outcomes else ""
    if result.greatest_lateness_ns is not None:
        text += f"; greatest lateness {format_duration(result.greatest_lateness_ns)}"
    stated = [e for e in result.expectations if e.path != "findings" or e.expected]
    if stated and result.exit_code == EXIT_VALID:
        text += f"; {counted(len(stated), 'expectation')} held"
    return text


def finding_lines(findings: list[Finding]) -> Iterator[tuple[str, str]]:
    """Each with its colour."""
    told: set[tuple[str, ...]] = set()
    for finding in findings:
        if finding.is_folded:
            continue
        yield from _finding_lines(finding)
        if (messages := tuple(link.message for link in finding.because)) in told:
            yield "    for the same reasons", ""
        elif messages:
            told.add(messages)
            for link in finding.because:
                yield f"    {link.opening} {link.message}{_cite(link.lines, '  ')}", ""
    if folded := dict.fromkeys(each.name for each in findings if each.is_folded):
        yield f"  part of the same story, and in --json: {', '.join(folded)}", _FAINT


def _finding_lines(finding: Finding) -> Iterator[tuple[str, str]]:
    label = f"{finding.severity} (expected)" if finding.declared else finding.severity
    message = finding.message if finding.is_titled else f"{finding.name}: {finding.message}"
    code = "" if finding.declared else _RED if finding.severity == "fault" else _YELLOW
    yield f"  {label}: {message}{'' if finding.groups else _cite(finding.lines, '  ')}", code
    groups = finding.groups[:_MOST_GROUPS]
    counts = [f"{group.count:,} x {group.kind}" for group in groups]
    count_width = max(map(len, counts), default=0)
    doing_width = max((len(group.doing) for group in groups), default=0)
    for group, count in zip(groups, counts, strict=True):
        more = ", ..." if group.count > 3 else ""
        cited = _cite(group.lines[:3] if more else group.lines, "  ")
        yield f"    {count:{count_width}}  {group.doing:{doing_width}}{cited}{more}", ""
    if len(finding.groups) > len(groups):
        yield f"    and {counted(len(finding.groups) - len(groups), 'more group')}", ""
    if finding.cycle:
        stops = [node.name for node in finding.cycle]
        closing = stops[0] if len(stops) <= _MOST_CYCLE_NODES else "..."
        yield f"    cycle: {' -> '.join([*stops[:_MOST_CYCLE_NODES], closing])}", ""


def _cite(lines: list[int], lead: str) -> str:
    if not lines:
        return ""
    return f"{lead}line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines))}"


def explain_failure(expectation: Expectation) -> str:
    path, wanted, actual = expectation.path, expectation.expected, expectation.actual
    if expectation.undecided:
        return f"{path}, as {expectation.undecided}"
    if path in ("findings", "warnings"):
        noun = "faults" if path == "findings" else "warnings"
        return f"the {noun} are {_show(actual)}, expected {_show(wanted)}"
    found = _show(actual)
    if _DURATION_PATH.search(path) and isinstance(actual, int):
        found = f"{format_duration(actual)} ({actual:,} ns)"
    if actual is None and path.endswith(".recovery_ns"):
        found = "null (no recovery was seen)"
    if actual is not None and meets(actual, wanted):
        found += " without the tasks whose outcome is unknown"
    if isinstance(wanted, dict):
        words = {"min": "at least", "max": "at most"}
        bounds = (f"{words.get(key, key)} {_show(bound)}" for key, bound in wanted.items())
        return f"{path} is {found}, expected {' and '.join(bounds)}"
    return f"{path} is {found}, expected {_show(wanted)}"


def _show(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    if type(value) is int:
        return f"{value:,}"
    if type(value) is float and 0 < value < 1:
        return f"{value:.9f}".rstrip("0")
    return value if isinstance(value, str) else json.dumps(value)
