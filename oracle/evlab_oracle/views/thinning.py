"""The data behind one run's charts, cut to a size that a browser takes with ease."""

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..model.effects import label_of
from ..model.request_keys import without_key
from ..result import Json, Result
from ..units import FOREVER
from . import answers, maps
from .gauges import Gauges
from .history import Activity, Moment, Task
from .leads import Clock, leads_of
from .limits import limits_of
from .plots import Line, Plotter
from .sampling import Episode, Sampler
from .strips import Strips

MOST_FINDINGS = 40
_PAGE_ALLOWANCE = 60_000
_LEAST_RUN_ALLOWANCE = 12_000
_MOST_LINES = 48
_MOST_MOMENTS_A_TASK = 400
_LONGEST_TEXT = 160
_OMITTED = Activity("beneath", "does more than this page shows; see `explain`")


def allowance_for(capture_count: int) -> int:
    return max(_LEAST_RUN_ALLOWANCE, _PAGE_ALLOWANCE // max(1, capture_count))


class Sketch:
    """Watches a log once. `allowance` is about how many events of tasks are kept."""

    def __init__(self, accounts: Accounts, allowance: int) -> None:
        self.accounts, self.allowance = accounts, allowance
        self._plotter, self._sampler = Plotter(accounts), Sampler(accounts, allowance)
        self._gauges, self._strips, self._clock = (
            Gauges(accounts),
            Strips(accounts),
            Clock(accounts),
        )
        self._has_fleets = bool(accounts.scenario.services)

    def feed(self, record: account.Task, event: Json) -> None:
        self._plotter.feed(record, event)
        self._sampler.feed(record, event)
        self._gauges.feed(event)
        self._clock.feed(event)
        if self._has_fleets:
            self._strips.feed(event)

    def chart_data(self, result: Result) -> Json:
        end, episodes = self.accounts.now, self._sampler.episodes
        lines = {key: line for key, line in self._plotter.finish().items() if len(line.points) > 1}
        shown = sorted(lines, key=lambda key: (key[1] == "active", -_peak(lines[key]), key))[
            :_MOST_LINES
        ]
        ratios = self._gauges.lines()
        for key in shown:
            lines[key].shrink(max(300, min(3000, self.allowance // len(shown))))
        activities: dict[Activity, int] = {}
        rows = [_task_row(t, e, activities) for e in episodes for t in e.tasks.values()]
        workers = self._sampler.workers | episodes[0].retracer.workers
        threads = {m.thread for e in episodes for task in e.tasks.values() for m in task.moments}
        charts = {
            "end": end,
            "seed": (result.summary or {}).get("seed"),
            "clock": (result.summary or {}).get("clock"),
            "map": maps.drawn((result.header or {}).get("scenario") or {}, []),
            "blamed": _blamed(result),
            "focus": _focus(result, lines, episodes, end),
            "requests": answers.over_time(self.accounts),
            "outages": result.outages,
            "injections": injections(self.accounts),
            "lines": [(*key, lines[key].slot_ns, lines[key].points) for key in shown],
            "ratios": [(*key, 0, points) for key, points in ratios.items()],
            "lineCount": len(lines),
            "kindCount": len(result.requests),
            "limits": limits_of(self.accounts.scenario.expect),
            "replicas": self._strips.by_service(result.summary or {}),
            "fleets": {
                n: r.service for n, r in self.accounts.scenario.resources.items() if r.service
            },
            "whole": [
                (e.whole_from, e.whole_until) for e in episodes if e.whole_from < e.whole_until
            ],
            "tasks": rows,
            "taskCount": sum(
                each["submitted"] for each in (result.summary or {})["tasks"].values()
            ),
            "activities": [
                [*map(_short, each[:3]), each.resource and without_key(each.resource)]
                for each in activities
            ],
            "pools": {str(each): pool for each, pool in workers.items() if each in threads},
        }
        findings = result.findings[:MOST_FINDINGS]
        return charts | {"leads": [leads_of(each, charts, self._clock) for each in findings]}


def _blamed(result: Result) -> list[tuple[int, str, str]]:
    """What the first chain of causes speaks of, each with the number of its link."""
    chains = (each.because for each in sorted(result.findings, key=lambda e: e.name != "outage"))
    links = enumerate(next(filter(None, chains), []), 1)
    return [(number, topic.what, topic.name) for number, link in links for topic in link.topics]


def _peak(line: Line) -> int:
    return max(value for _, value in line.points)


def injections(accounts: Accounts) -> list[tuple[str, int, int]]:
    """Those that began, and changed something."""
    return [
        (label_of(each), each.start, min(each.until, accounts.now))
        for each in accounts.scenario.injections
        if each.start < accounts.now and each.changes_something
    ]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."


def _focus(
    result: Result, lines: dict[tuple[str, str], Line], episodes: list[Episode], end: int
) -> int:
    """The moment that a reader wants first: a fault, or else the longest queue that is kept."""
    for finding in result.findings:
        if finding.time_ns is not None and (finding.severity == "fault" or finding.cycle):
            return finding.time_ns
    kept_until = min(episodes[0].whole_until - 1, end)
    # Only what lasts beyond its instant can be looked at.
    queues = (dict(line.points) for (_, what), line in lines.items() if what == "queued")
    peaks = [(-n, time) for each in queues for time, n in each.items() if n and time <= kept_until]
    unwanted = (task.unwanted_from for task in episodes[0].tasks.values() if task.wasted_ns(end))
    return min(peaks)[1] if peaks else min(unwanted, default=max(0, kept_until // 2))


def _kept_moments(task: Task, episode: Episode) -> list[Moment]:
    moments, half = task.moments, _MOST_MOMENTS_A_TASK // 2
    if episode.stopped_at < FOREVER == task.ended_at:
        moments = [*moments, Moment(episode.stopped_at, moments[-1].line, _OMITTED, None)]
    if len(moments) <= _MOST_MOMENTS_A_TASK:
        return moments
    episode.whole_until = min(episode.whole_until, moments[half].time)
    return [*moments[:half], moments[half]._replace(activity=_OMITTED), *moments[-half:]]


def _task_row(task: Task, episode: Episode, activities: dict[Activity, int]) -> list[object]:
    """Ids are text, because a foreign one may pass what JavaScript holds exactly."""
    moments = [
        (time, line, activities.setdefault(activity, len(activities)), _id(thread))
        for time, line, activity, thread in _kept_moments(task, episode)
    ]
    # Outside an episode's whole span, somebody who is not followed may have given a permit back.
    holds = [
        (hold.semaphore, hold.begin, _finite(min(hold.end, episode.whole_until)))
        for hold in task.holds[:_MOST_MOMENTS_A_TASK]
    ]
    parent = _id(task.parent.id if task.parent else None)
    return [_id(task.id), _short(task.kind), parent, _finite(task.unwanted_from), moments, holds]


def _id(number: int | str | None) -> str | None:
    return None if number is None else str(number)


def _finite(time: int) -> int | None:
    return time if time < FOREVER else None
