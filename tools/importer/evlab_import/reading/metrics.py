"""Prometheus: two scrapes, or the answers to range queries. Both come down to counts by
interval."""

import json
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from prometheus_client.parser import text_string_to_metric_families

from ..naming import METHODS, fold_template
from ..notes import Json, Notes, Refusal
from .labels import FAILURES
from .logs import Log
from .yaml_files import read_text

_MOST_MEBIBYTES = 16
_MOST_REQUESTS = 300_000
_USUAL_INTERVAL = 60
_STARTED = "process_start_time_seconds"
_HISTOGRAM = re.compile(
    r"(?!.*(client|upstream|size|bytes)).*(http|request|grpc|rpc|server).*_bucket"
)
_CPU = re.compile(r"process_cpu_(time_)?seconds_total|container_cpu_usage_seconds_total")
_ROUTE_LABELS = ("route", "http_route", "uri", "handler", "path", "endpoint", "view", "grpc_method")
_STATUS_LABELS = ("status", "code", "status_code", "http_response_status_code", "response_code")
_SERVICE_LABELS = ("service_name", "service", "application", "app", "container", "job")

# A series: its name and labels.
Series = tuple[str, tuple[tuple[str, str], ...]]
# From when to when, and by how much each series rose.
Interval = tuple[float, float, dict[Series, float]]


@dataclass
class Metrics:
    """Its log has a made-up request for each that was counted, or for each so many."""

    log: Log = field(default_factory=Log)
    services: list[str] = field(default_factory=list)  # by route; empty where no label says
    share: float = 1
    seconds: float = 0
    cpu_used: dict[str, list[float]] = field(default_factory=dict)  # by service, for each replica


def _label(labels: dict[str, str], names: tuple[str, ...]) -> str:
    return next((labels[each] for each in names if labels.get(each)), "")


def _series(name: str, labels: Json) -> Series:
    return name, tuple(sorted((str(key), str(value)) for key, value in labels.items()))


def _matters(name: str) -> bool:
    return bool(_CPU.fullmatch(name) or _HISTOGRAM.fullmatch(re.sub("_sum$", "_bucket", name)))


def _scrape(path: str, text: str) -> tuple[dict[Series, float], float | None]:
    """With its time, if it has one."""
    try:
        families = text_string_to_metric_families("\n".join(text.splitlines()))  # type: ignore[no-untyped-call]
        samples = [
            each
            for family in families
            for each in family.samples
            if _matters(each.name) or each.name == _STARTED
        ]
    except (ValueError, LookupError):
        raise Refusal(
            f"{path}: neither a Prometheus scrape nor the answer to a range query"
        ) from None
    if not samples:
        raise Refusal(f"{path}: it has no histogram of request durations, and no CPU time")
    times = [float(each.timestamp) for each in samples if each.timestamp]
    values = {_series(each.name, each.labels): float(each.value) for each in samples}
    return {key: each for key, each in values.items() if math.isfinite(each)}, max(
        times, default=None
    )


def _between(texts: dict[str, str], seconds: float | None, notes: Notes) -> Interval:
    if len(texts) != 2:
        raise Refusal("--metrics: counters say nothing alone; give two scrapes, some time apart")
    scrapes = [_scrape(*each) for each in texts.items()]
    are_timed = all(time for _, time in scrapes)
    scrapes.sort(key=lambda each: (are_timed * (each[1] or 0), sum(each[0].values())))
    (before, since), (after, until) = scrapes
    rises = {key: value - before.get(key, 0) for key, value in after.items()}
    has_restarted = any(rise for key, rise in rises.items() if key[0] == _STARTED and key in before)
    if has_restarted or min(rises.values(), default=0) < 0 or not before.keys() <= after.keys():
        raise Refusal(
            f"{' and '.join(texts)}: their counters do not follow on, so the process "
            "restarted, or these are two processes; scrape one twice"
        )
    seconds = seconds or (until - since if since and until and until > since else None)
    if not seconds:
        notes.caveats["interval"] = (
            "The scrapes were taken to be a minute apart, and every rate rests on that; "
            "import with --interval."
        )
    return 0, seconds or _USUAL_INTERVAL, rises


def _rises(
    path: str, result: list[Json], notes: Notes
) -> Iterator[tuple[float, float, Series, float]]:
    """A query's functions take the name off. What only rises, in whole numbers, is a counter."""
    points = [
        [(float(at), float(value)) for at, value in each["values"] if math.isfinite(float(value))]
        for each in result
    ]
    steps = [b - a for each in points for (_, a), (_, b) in pairwise(each)]
    are_counters = any(steps) and all(each >= 0 and each.is_integer() for each in steps)
    for series, values in zip(result, points, strict=True):
        labels = dict(series["metric"])
        name = labels.pop("__name__", "")
        is_counter = are_counters or bool(name)
        if not is_counter:
            notes.assumed.append(f"{path}: its values are rates a second, as rate() gives them")
        is_of_a_pod = not labels.keys().isdisjoint(("pod", "container"))
        name = name or (
            "http_bucket"
            if "le" in labels
            else ("process_cpu_seconds_total" if is_of_a_pod else "")
        )
        for (since, was), (until, now) in pairwise(values if _matters(name) else ()):
            rise = (now - was if now >= was else now) if is_counter else now * (until - since)
            if until > since and rise >= 0:
                yield since, until, _series(name, labels), rise


def _of_queries(texts: dict[str, str], notes: Notes) -> list[Interval]:
    intervals: dict[tuple[float, float], dict[Series, float]] = defaultdict(dict)
    for path, text in texts.items():
        try:
            for since, until, series, rise in _rises(
                path, json.loads(text)["data"]["result"], notes
            ):
                intervals[since, until][series] = rise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise Refusal(f"{path}: not the answer of Prometheus to a range query") from None
    return [(*span, rises) for span, rises in sorted(intervals.items())]


@dataclass
class _Histogram:
    below: dict[float, float] = field(default_factory=lambda: defaultdict(float))  # by bound
    seconds: float = 0  # in all, if it is known

    def durations(self, count: int) -> list[float]:
        """Evenly within each bucket, and then moved to the known mean."""
        bounds, total = sorted(self.below), max(self.below.values())
        lows, found, place = [0.0, *bounds], [], 0
        for rank in ((each + 0.5) * total / count for each in range(count)):
            while self.below[bounds[place]] < rank:
                place += 1
            low, under = lows[place], self.below[lows[place]] if place else 0
            high = bounds[place] if bounds[place] < math.inf else 2 * low
            found.append((low, high, (rank - under) / (self.below[bounds[place]] - under)))
        least, most = 0.25, 4.0
        for _ in range(12 if self.seconds else 0):
            bend = (least * most) ** 0.5
            mean = sum(low + (high - low) * at**bend for low, high, at in found) / count
            least, most = (bend, most) if mean > self.seconds / total else (least, bend)
        return [low + (high - low) * at ** (least * most) ** 0.5 for low, high, at in found]


def _histograms(
    rises: dict[Series, float], name: str
) -> dict[tuple[str, str, str, bool], _Histogram]:
    """By service, method, route and failure."""
    found: dict[tuple[str, str, str, bool], _Histogram] = defaultdict(_Histogram)
    bounds = [dict(labels).get("le", "") for own, labels in rises if own == name]
    # OpenTelemetry's older name has no unit, and bounds such as 5, 10 and 25.
    are_whole = "seconds" not in name and all(re.fullmatch(r"\d+(\.0)?|\+?Inf", e) for e in bounds)
    unit = (
        1e-3
        if re.search("milli|_ms_", name)
        or (are_whole and "5" in {e.partition(".")[0] for e in bounds})
        else 1
    )
    for (own, pairs), rise in rises.items():
        labels = dict(pairs)
        method = _label(labels, ("method", "http_request_method", "http_method")).upper()
        route, status = _label(labels, _ROUTE_LABELS), _label(labels, _STATUS_LABELS)
        key = (
            _label(labels, _SERVICE_LABELS),
            method if method in METHODS else "",
            fold_template(route) if route else "",
            status[:1] == "5" or status in ("0", *FAILURES),
        )
        if own == name and re.fullmatch(r"\+?Inf|\d+\.?\d*(e[-+]?\d\d?)?", labels.get("le", "")):
            found[key].below[unit * float(labels["le"])] += rise
        elif own == name.replace("_bucket", "_sum"):
            found[key].seconds += unit * rise
    return {key: each for key, each in found.items() if any(each.below.values())}


def _cpu_used(intervals: list[Interval]) -> dict[str, list[float]]:
    seconds: dict[Series, list[float]] = defaultdict(lambda: [0, 0])
    for since, until, rises in intervals:
        for series, rise in rises.items():
            if _CPU.fullmatch(series[0]):
                seconds[series] = [seconds[series][0] + rise, seconds[series][1] + until - since]
    used: dict[str, dict[str, float]] = defaultdict(dict)
    for (_, labels), (busy, span) in seconds.items():
        pods, pod = (
            used[_label(dict(labels), _SERVICE_LABELS)],
            _label(dict(labels), ("pod", "instance")),
        )
        pods[pod] = max(pods.get(pod, 0), busy / span)
    return {service: list(each.values()) for service, each in used.items() if any(each.values())}


def _fill(metrics: Metrics, intervals: list[Interval], name: str) -> None:
    log, chance = metrics.log, random.Random(0)
    counted = [(since, until, _histograms(rises, name)) for since, until, rises in intervals]
    total = sum(max(one.below.values()) for *_, each in counted for one in each.values())
    metrics.share = min(1, _MOST_REQUESTS / max(total, 1))
    metrics.seconds = sum(until - since for since, until, each in counted if each)
    places: dict[tuple[str, str, str], int] = {}
    bounds: set[float] = set()
    for since, until, histograms in counted:
        for key, histogram in sorted(histograms.items()):
            count = int(max(histogram.below.values()) * metrics.share + chance.random())
            durations = histogram.durations(count) if count else []
            chance.shuffle(durations)
            log.route.extend([places.setdefault(key[:3], len(places))] * count)
            log.time.extend(chance.uniform(since, until) for _ in range(count))
            log.took.extend(durations)
            log.failed.extend([key[3]] * count)
            bounds.update(histogram.below)
    log.routes, metrics.services = [key[1:] for key in places], [key[0] for key in places]
    log.bounds = sorted(bounds - {math.inf})


def is_of_prometheus(beginning: str) -> bool:
    return bool(
        re.search(r'"resultType"|"metric"\s*:\s*\{|^# (HELP|TYPE) |_bucket\{', beginning, re.M)
    )


def read_metrics(paths: list[str], seconds: float | None, notes: Notes) -> Metrics:
    """`seconds` is the time between two scrapes, if it is known."""
    texts = {path: read_text(path, _MOST_MEBIBYTES) for path in paths}
    are_queries = {text.lstrip().startswith("{") for text in texts.values()}
    if len(are_queries) > 1:
        raise Refusal("--metrics: give either two scrapes or range queries, and not both")
    intervals = (
        _of_queries(texts, notes) if True in are_queries else [_between(texts, seconds, notes)]
    )
    counts = Counter[str]()
    for *_, rises in intervals:
        for (name, _), rise in rises.items():
            counts[name] += bool(rise) * name.endswith("_bucket")
    metrics = Metrics(cpu_used=_cpu_used(intervals))
    if +counts:
        _fill(metrics, intervals, counts.most_common(1)[0][0])
    if not metrics.log.route and not metrics.cpu_used:
        raise Refusal(f"{paths[0]}: no histogram of request durations counted any request")
    total = round(len(metrics.log.route) / metrics.share)
    notes.used.append(f"{', '.join(paths)}: {total:,} requests in {metrics.seconds:,.0f} s")
    return metrics
