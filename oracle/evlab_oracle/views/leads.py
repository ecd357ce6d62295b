"""Where on the page each finding, and each link of its chain, can be seen."""

import re
from array import array
from bisect import bisect_right

from ..accounts.fold import Accounts
from ..result import Finding, Json

_EVENTS_BETWEEN_MARKS = 16
# What says most of a resource or service comes first.
_MEASURES = ("open", "hit share", "queued", "active")


class Clock:
    """About when each line of the log was written."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._lines, self._times = array("q", [0]), array("q", [0])
        self._due = 0

    def feed(self) -> None:
        accounts = self._accounts
        if accounts.seq >= self._due:
            self._due = accounts.seq + 1 + min(_EVENTS_BETWEEN_MARKS, accounts.seq // 1000)
            self._lines.append(accounts.line(accounts.seq))
            self._times.append(accounts.now)

    def time_of(self, line: int) -> int:
        return self._times[bisect_right(self._lines, line) - 1]


def _chart_of(words: str, charts: Json) -> str | None:
    """By what they name."""
    lines = {(name, what) for name, what, *_ in (*charts["lines"], *charts["ratios"])}
    for name in re.findall(r'"([^"@]+)', words):
        if "core" in words and (name, "cores in use") in lines:
            return f"{name}: cores in use"
        if name in charts["replicas"] and "replica" in words:
            return f"{name}: replicas"
        if what := next((each for each in _MEASURES if (name, each) in lines), None):
            return f"{name}: {what}"
    return None


def has_tasks(charts: Json, time: int) -> bool:
    """Whether the timeline has something to show then."""
    return any(begin <= time < until for begin, until in charts["whole"]) or any(
        moments[0][0] <= time <= moments[-1][0] for *_, moments, _ in charts["tasks"]
    )


def leads_of(finding: Finding, charts: Json, clock: Clock) -> list[Json]:
    """For the finding itself and then each link: a chart, a time, and whether tasks show then."""
    kind = (
        finding.subject
        if finding.subject in charts["requests"]
        else next(iter(charts["requests"]), "")
    )
    chart = (finding.name != "outage" and _chart_of(finding.message, charts)) or f"{kind}: good"
    places = [(chart, finding.time_ns)]
    for link in finding.because:
        is_of_work = re.search(r"\((sleep|compute)\)|slower", link.message)
        chart = _chart_of(link.message, charts) or (f"{kind}: time" if is_of_work else chart)
        places.append((chart, clock.time_of(link.lines[0])))
    return [
        {"chart": chart, "at": at, "has_tasks": at is not None and has_tasks(charts, at)}
        for chart, at in places
    ]
