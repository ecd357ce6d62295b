"""Runs side by side: the settings that differ, and the figures."""

import json
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from ..log.formats import ANY_OUTCOME, CAUSES
from ..result import Json
from ..units import format_duration

_MOST_ROWS = 300
_RESOURCE_FIGURES = {
    "peak_active": "peak active",
    "peak_queued": "peak queued",
    "oldest_queued_ns": "oldest queued",
    "wait_ns.p50": "wait p50",
    "wait_ns.p99": "wait p99",
    "rejected": "rejected",
    "timed_out": "timed out",
    "over_capacity": "over capacity",
    "caller_runs": "run by the caller",
    "peak_threads": "peak threads",
    "steals": "steals",
    "opened": "times opened",
    "open_ns": "open for",
}
# Any other figure of a service's resource is a sum over its replicas.
_ACROSS_REPLICAS = {
    **dict.fromkeys(
        ("peak_active", "peak_queued", "peak_threads", "oldest_queued_ns"), ", in one replica"
    ),
    **dict.fromkeys(("wait_ns.p50", "wait_ns.p99"), ""),
}
# A kind's rows begin with every outcome, so that latency never stands alone.
_TASK_FIGURES = {
    **{name: name for name in ("submitted", *ANY_OUTCOME, "unfinished")},
    "errors.timeout": "failed by timeout",
    **{f"latency_ns.{name}": f"latency {name}" for name in ("p50", "p95", "p99")},
    "wasted_ns": "wasted work",
}
_REQUEST_FIGURES = {
    **{name: name for name in ("offered", "ok", "good", "unanswered", "pending")},
    **{f"causes.{name}": f"errors: {name}" for name in CAUSES},
    **{f"response_ns.{name}": f"response {name}" for name in ("p50", "p99", "max")},
    "down_ns": "down for",
}
_RETRY_FIGURES = {name: name for name in ("requests", "attempts", "succeeded", "failed", "denied")}


class Row(NamedTuple):
    """With no cells, a heading."""

    label: str
    cells: Sequence[str] = ()


def _leaves(written: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(written, dict) and written:
        for key, each in written.items():
            if key not in ("about", "expect", "expect_real") or place in ("tasks", "resources"):
                yield from _leaves(each, f"{place}.{key}" if place else key)
    elif isinstance(written, list) and any(isinstance(each, dict) for each in written):
        for index, each in enumerate(written):
            yield from _leaves(each, f"{place}[{index}]")
    else:
        yield place, written if isinstance(written, str) else json.dumps(written)


def _differing(settings: Sequence[dict[str, str]]) -> list[Row]:
    places = dict.fromkeys(place for each in settings for place in each)
    rows = (Row(place, [each.get(place, "-") for each in settings]) for place in places)
    return [row for row in rows if len(set(row.cells)) > 1]


def differences(headers: Sequence[Json]) -> list[Row]:
    """The params that differ, and then the places in the scenarios that they do not account for."""
    named = [header.get("params", {}) for header in headers]
    # A param that is long in some case is not in that case's header.
    shared = [key for key in named[0] if all(key in each for each in named)]
    params = _differing([dict(_leaves({key: each[key] for key in shared}, "")) for each in named])
    places = _differing([dict(_leaves(header.get("scenario", {}), "")) for header in headers])
    others = _differing(
        [{k: str(h[k]) for k in ("seed", "clock", "ties") if k in h} for h in headers]
    )
    if not params:
        return _capped(places + others)
    settings = [tuple(row.cells[index] for row in params) for index in range(len(headers))]
    places = [
        row for row in places if len({*zip(settings, row.cells, strict=True)}) > len({*settings})
    ]
    return _capped(params + places + others)


def _capped(rows: list[Row]) -> list[Row]:
    if len(rows) <= _MOST_ROWS:
        return rows
    cut = max((i for i, row in enumerate(rows[:_MOST_ROWS]) if not row.cells), default=_MOST_ROWS)
    return [*rows[:cut], Row(f"{len(rows) - cut:,} more rows are left out")]


def _find(figures: Any, path: Sequence[str]) -> Any:
    for key in path:
        figures = figures.get(key) if isinstance(figures, dict) else None
    return figures


def _shown(path: str, figure: int | None) -> str:
    if figure is None:
        return "-"
    return format_duration(figure) if "_ns" in path and figure else f"{figure:,}"


def _section(
    summaries: Sequence[Json],
    title: str,
    place: Sequence[str],
    labels: dict[str, str],
    replicated: Container[str] = (),
) -> Iterator[Row]:
    """`replicated` names the resources of which each replica has a copy."""
    parts = [_find(summary, place) or {} for summary in summaries]
    for name in dict.fromkeys(name for part in parts for name in part):
        rows: list[Row] = []
        for path, label in labels.items():
            figures = [_find(part, [name, *path.split(".")]) for part in parts]
            if any(figures) or (rows and path in ("completed", "ok", "good")):
                across = _ACROSS_REPLICAS.get(path, ", all replicas added")
                rows.append(
                    Row(
                        label + across if name in replicated else label,
                        [_shown(path, figure) for figure in figures],
                    )
                )
        if rows:
            yield Row(f"{title} {name}")
            yield from rows


def _resources(summaries: Sequence[Json], headers: Sequence[Json]) -> Iterator[Row]:
    services = (each.get("scenario", {}).get("services") or {} for each in headers)
    owned = {
        name for each in services for keys in each.values() for name in keys.get("resources") or ()
    }
    return _section(summaries, "resource", ["resources"], _RESOURCE_FIGURES, owned)


def figures(summaries: Sequence[Json], headers: Sequence[Json]) -> list[Row]:
    rows = [
        Row("status", [summary["status"] or "no end" for summary in summaries]),
        Row("duration", [format_duration(summary["duration_ns"]) for summary in summaries]),
        *_section(summaries, "requests", ["requests"], _REQUEST_FIGURES),
        *_section(summaries, "task", ["tasks"], _TASK_FIGURES),
        *_resources(summaries, headers),
        *_section(summaries, "retry", ["retries"], _RETRY_FIGURES),
    ]
    for name in dict.fromkeys(name for summary in summaries for name in summary["windows"]):
        place = ["windows", name, "tasks"]
        rows += _section(summaries, f"window {name}: task", place, _TASK_FIGURES)
    return _capped(rows)
