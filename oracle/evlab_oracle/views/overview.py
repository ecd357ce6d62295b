"""One row for a run: whether to believe it, and what its users saw."""

from typing import NamedTuple

from ..result import Json, Result
from ..terminal import percent
from ..units import format_duration

HEADINGS = ("Evidence", "Health", "Errors", "Response p99", "Recovery", "Expectations")


class Cell(NamedTuple):
    text: str
    tone: str = ""


def cells(result: Result) -> list[Cell]:
    valid = result.verdict == "valid"
    kinds = [each.figures for each in result.requests.values()]
    return [
        Cell("valid") if valid else Cell(f"unknown: {result.reason}", "bad"),
        _health(result, kinds),
        _errors(result, kinds),
        _response(result),
        _recovery(result, kinds),
        _expectations(result) if valid else Cell("not judged", "bad"),
    ]


def _health(result: Result, kinds: list[Json]) -> Cell:
    faults = [each.name for each in result.findings if each.severity == "fault"]
    warnings = [each.name for each in result.findings if each.name not in (*faults, "outage")]
    if result.was_down:
        faults.append("outage" if result.outages else "too few good requests")
    if any(each["good"] + each["pending"] < each["offered"] for each in kinds) and not faults:
        warnings.insert(0, "some requests failed or were slow")
    if result.has_many_pending and not faults:
        warnings.insert(0, "many requests pending")
    words = ", ".join(dict.fromkeys(faults + warnings)).replace("_", " ")
    if words or result.verdict != "valid":
        return Cell(words or "not known", "bad" if faults else "doubtful")
    return Cell("healthy", "good")


def _errors(result: Result, kinds: list[Json]) -> Cell:
    judged = sum(each["offered"] - each["pending"] for each in kinds)
    errors = judged - sum(each["ok"] for each in kinds)
    slow = sum(each["ok"] - each["good"] for each in kinds)
    text = f"{percent(errors, judged) if errors else 'none'} of {judged:,}"
    text += f", and {percent(slow, judged)} too slow" if slow else ""
    for kind, each in result.requests.items():
        own = each.figures["offered"] - each.figures["pending"]
        # The whole would hide a rare kind that mostly fails.
        if own and (failed := own - each.figures["ok"]) / own >= max(0.5, 2 * errors / judged):
            text += f"; {percent(failed, own)} of {kind}"
    return Cell(text, "bad" if errors else "doubtful" if slow else "")


def _response(result: Result) -> Cell:
    """Of the slowest kind, since percentiles do not add up."""
    served = {kind: each.figures["response_ns"] for kind, each in result.requests.items()}
    p99, kind = max(((ns["p99"], kind) for kind, ns in served.items() if ns), default=(None, ""))
    return Cell(
        "-" if p99 is None else format_duration(p99) + (f" ({kind})" if len(served) > 1 else "")
    )


def _recovery(result: Result, kinds: list[Json]) -> Cell:
    if not result.outages:
        return Cell("-")
    times = [each["recovery_ns"] for each in kinds]
    if None in times:
        return Cell("not recovered", "bad")
    return Cell(f"after {format_duration(max(times))}" if max(times) else "at once")


def _expectations(result: Result) -> Cell:
    stated = [e for e in result.expectations if e.path != "findings" or e.expected or not e.held]
    if missed := sum(each.failed for each in stated):
        return Cell(f"{missed} of {len(stated)} failed", "bad")
    if undecided := sum(not each.held for each in stated):
        return Cell(f"{undecided} of {len(stated)} undecided", "doubtful")
    return Cell(f"{len(stated)} of {len(stated)} held" if stated else "none stated")
