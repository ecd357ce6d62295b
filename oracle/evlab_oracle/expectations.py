"""Holds a scenario's `expect` against the rebuilt summary and the findings."""

import re
from typing import Any

from .model.scenario import Scenario
from .model.values import BadScenario, number
from .result import FAULTS, Expectation, Finding, Json
from .units import counted, format_duration, parse_duration

_OF_A_KIND = re.compile(r"(windows\.[^.]*\.)?(tasks|requests)\.([^.]*)\.([^.]*)(?:\.[^.]*)?")
_OF_ALL_KINDS = re.compile(r"(windows\.[^.]*\.)?all_requests\.([^.]*)")
_RECOVERY = re.compile(r"requests\.([^.]*)\.recovery_ns")
# The figures that depend on which tasks completed and which failed, besides the shares.
_COUNTS = ("completed", "failed", "errors", "ok", "good", "causes")
_TIMES = ("latency_ns", "response_ns", "down_ns", "recovery_ns")
# Those that rise with each request that turns out slow or bad.
_OF_BAD_REQUESTS = (*_TIMES, "error_rate", "causes", "unanswered", "failed", "errors", "rejected")


def in_force(scenario: Scenario, real_clock: bool) -> Json:
    """The expectations that apply on this clock. `findings` is always among them."""
    faults = {"findings": scenario.expect.get("findings", [])}
    stated = scenario.expect_real if real_clock else scenario.expect
    return faults | dict(sorted(stated.items()))


def evaluate(expected: Json, summary: Json | None, findings: list[Finding]) -> list[Expectation]:
    """Also marks the findings that were declared. With no summary, nothing holds."""
    if summary is None:
        return [Expectation(path, wanted, None, False) for path, wanted in expected.items()]
    found = {finding.name for finding in findings}
    results = []
    for path, wanted in expected.items():
        if path in ("findings", "warnings"):
            names = set(map(str, wanted)) if isinstance(wanted, list) else {str(wanted)}
            actual = found.intersection(FAULTS) if path == "findings" else found.difference(FAULTS)
            held = names == actual if path == "findings" else names <= actual
            results.append(Expectation(path, wanted, sorted(actual), held))
            for finding in findings:
                finding.declared |= finding.name in names & actual
        else:
            results.append(_judge(summary, path, wanted))
    return results


def _judge(summary: Json, path: str, wanted: Any) -> Expectation:
    exists, figure = _look_up(summary, path)
    if not exists:
        return Expectation(path, wanted, None, False)
    held = meets(figure, wanted) and not _is_in_doubt(summary, path, wanted)
    recovery = _RECOVERY.fullmatch(path)
    doubt = None
    # A recovery is never null for want of samples: that is an outage which has not ended.
    if held or (figure is None and not recovery):
        doubt = _why_undecided(summary, path, wanted)
    if recovery and not doubt and (held or figure is None):
        doubt = _why_recovery_is_undecided(summary["requests"][recovery[1]], wanted)
    return Expectation(path, wanted, figure, held and not doubt, doubt)


def _why_recovery_is_undecided(figures: Json, wanted: Any) -> str | None:
    """For one that is null, or meets its goal."""
    if (most := wanted.get("max") if isinstance(wanted, dict) else wanted) is None:
        return None
    at_least_ns, at_most_ns = figures["recovery_at_least_ns"], figures["recovery_at_most_ns"]
    if figures["recovery_ns"] is None:
        if not meets(at_least_ns, {"max": most}):
            return None
        return (
            "the outage had not ended when the load did, and the time that the goal allows had "
            "not passed; let the load go on longer"
        )
    if meets(at_most_ns, {"max": most}):
        return None
    return (
        f"it is {format_duration(figures['recovery_ns'])} by a later fault, but "
        f"{format_duration(at_most_ns)} by an earlier one; `evlab check` runs it again without "
        "the later fault"
    )


def _parts_of(path: str) -> tuple[str, str, str, str] | None:
    """The window, section, kind and name of a figure of requests or tasks. No kind means all."""
    if parts := _OF_A_KIND.fullmatch(path):
        return parts[1] or "", parts[2], parts[3], parts[4]
    if parts := _OF_ALL_KINDS.fullmatch(path):
        return parts[1] or "", "requests", "", parts[2]
    return None


def _kinds(summary: Json, kind: str) -> list[str]:
    return [kind] if kind else list(summary["requests"])


def _requests(summary: Json, window: str, kind: str) -> Any:
    return _look_up(summary, f"{window}requests.{kind}" if kind else f"{window}all_requests")[1]


def _why_undecided(summary: Json, path: str, wanted: Any) -> str | None:
    """Whether it rests on requests that were not seen to end, and how to decide it."""
    if not (parts := _parts_of(path)) or wanted is None:
        return None
    window, section, kind, name = parts
    side = "min" if name == "good_share" else "max" if name in _OF_BAD_REQUESTS else None
    if not side or (isinstance(wanted, dict) and side not in wanted):
        return None
    requests = _requests(summary, window, kind)
    tasks = _look_up(summary, f"{window}tasks.{kind}")[1]
    if not requests:
        if summary["status"] != "horizon" or 2 * tasks["unfinished"] <= tasks["submitted"]:
            return None
        some = f"{tasks['unfinished']:,} of {counted(tasks['submitted'], 'task')}"
        return f"{some} are unfinished; end the load and let the run finish"
    if not requests["offered"] and not (section == "tasks" and tasks["submitted"]):
        return "no such request was offered; give it some load"
    for each in _kinds(summary, kind):
        own, grows = _requests(summary, window, each), summary["requests"][each]["pending_growth"]
        if (10 if grows else 2) * own["pending"] > own["offered"]:
            whose = "" if kind else f' of "{each}"'
            return (
                f"{own['pending']:,} of {counted(own['offered'], 'request')}{whose} are pending"
                f"{' and their number is growing' if grows else ''}; end the load and let the "
                'run finish, or give a shorter "within"'
            )
    for service, figures in () if window else summary.get("services", {}).items():
        if figures.get("old_replicas"):
            return (
                f'the deploy of "{service}" had not finished when the run ended; '
                "let the load go on longer"
            )
    if name in ("down_ns", "recovery_ns") and requests["down_at_end_ns"]:
        return "the requests were failing when the load ended; let the load go on longer"
    return None


def _is_in_doubt(summary: Json, path: str, wanted: Any) -> bool:
    """Whether the true outcomes of `unseen` tasks could overturn it."""
    if not (parts := _parts_of(path)):
        return False
    window, section, kind, name = parts
    paths = (f"{window}tasks.{each}.unseen" for each in _kinds(summary, kind))
    unseen = sum(_look_up(summary, each)[1] or 0 for each in paths)
    figures = _requests(summary, window, kind)
    if unseen and section == "requests":
        unseen = min(unseen, figures["pending"])
    if not unseen:
        return False
    if name in _COUNTS:
        figure = _look_up(summary, path)[1]
        return type(figure) is not int or not meets(figure + unseen, wanted)
    if name in ("error_rate", "good_share"):
        judged = figures["offered"] - figures["pending"]
        part = figures["good"] if name == "good_share" else judged - figures["ok"]
        shares = (round(each / (judged + unseen), 9) for each in (part, part + unseen))
        return not all(meets(share, wanted) for share in shares)
    return name in (*_TIMES, "recovery_at_least_ns", "recovery_at_most_ns")


def _look_up(summary: Json, path: str) -> tuple[bool, Any]:
    figure: Any = summary
    for key in path.split("."):
        if isinstance(figure, list):
            figure = {str(index): each for index, each in enumerate(figure)}
        if figure is None:
            break
        if key == "unseen" and isinstance(figure, dict) and "unfinished" in figure:
            figure = {key: 0} | figure
        if not isinstance(figure, dict) or key not in figure:
            return False, None
        figure = figure[key]
    return True, figure


def meets(figure: Any, wanted: Any) -> bool:
    if type(figure) not in (int, float):
        return bool(figure == wanted)
    bounds = wanted if isinstance(wanted, dict) else {"min": wanted, "max": wanted}
    if not bounds or not bounds.keys() <= {"min", "max"}:
        return False
    amount = _billionths if type(figure) is float else _amount
    try:
        least, most = amount(bounds.get("min", figure)), amount(bounds.get("max", figure))
    except (ValueError, BadScenario):
        return False
    return least <= amount(figure) <= most


def _billionths(written: Any) -> float:
    return number(written, "expect")


def _amount(written: Any) -> float:
    if isinstance(written, str):
        return parse_duration(written)
    if isinstance(written, bool) or not isinstance(written, int | float):
        raise ValueError("not an amount")
    return written
