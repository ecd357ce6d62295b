"""Where on the page each finding, and each link of its chain, can be seen."""

from array import array
from bisect import bisect_right

from ..accounts.fold import Accounts
from ..result import Finding, Json, Topic

_EVENTS_BETWEEN_MARKS = 16
# The charts of each topic. The one that says most comes first.
_MEASURES = {
    "resource": ("open", "hit share", "queued", "active"),
    "cores": ("cores in use", "replicas"),
    "users": ("active", "cores in use"),
    "replicas": ("replicas",),
    "work": (),
}


class Clock:
    """About when each line of the log was written."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._lines, self._times = array("q", [0]), array("q", [0])
        self._due = 0

    def feed(self, event: Json) -> None:
        accounts = self._accounts
        if (
            accounts.seq >= self._due or "task" not in event
        ):  # such as a crash, whose time is quoted
            self._due = accounts.seq + 1 + min(_EVENTS_BETWEEN_MARKS, accounts.seq // 1000)
            self._lines.append(accounts.line(accounts.seq))
            self._times.append(accounts.now)

    def time_of(self, line: int) -> int:
        return self._times[bisect_right(self._lines, line) - 1]


def _chart_of(topics: list[Topic], charts: Json) -> str | None:
    """Of the first topic that has one."""
    lines = {(name, what) for name, what, *_ in (*charts["lines"], *charts["ratios"])}
    lines |= {(name, "replicas") for name in charts["replicas"]}
    for topic in topics:
        for measure in _MEASURES[topic.what]:
            if (topic.name, measure) in lines:
                return f"{topic.name}: {measure}"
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
    chart = _chart_of(finding.topics, charts) or f"{kind}: good"
    places = [(chart, finding.time_ns)]
    for link in finding.because:
        is_of_work = any(topic.what == "work" for topic in link.topics)
        chart = _chart_of(link.topics, charts) or (f"{kind}: time" if is_of_work else chart)
        places.append((chart, clock.time_of(link.lines[0])))
    return [
        {"chart": chart, "at": at, "has_tasks": at is not None and has_tasks(charts, at)}
        for chart, at in places
    ]
