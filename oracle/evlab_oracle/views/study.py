"""The page of a study, from what the lab sends: its answer, and a report of the runs it kept."""

import contextlib
import json
import pickle
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence

from ..result import Json
from ..units import FOREVER, SECOND, parse_duration
from . import maps, regions
from .limits import limits_of
from .report import Entry, Experiment, Run, render_page

_MOST_POINTS = 200
_FEWEST_POINTS = 3
_MOST_KINDS = 8
_LONGEST_SETTING = 60
_LOOKS = ((1, ""), (0, "7 3"), (2, "2 2"), (4, "9 3 2 3"))


def render(studies: list[Json]) -> str:
    return render_page(list(map(_experiment, studies)))


def _experiment(study: Json) -> Experiment:
    name = study["title"] or "scenario"
    entries = [
        Entry(
            key := f"{name}/{case['name']}",
            case["name"],
            _kept(case, key),
            case["word"],
            case["tone"],
            _sets(case.get("sets") or {}),
        )
        for case in study["cases"]
    ]
    kinds = _worst_kinds(study["cases"])
    charts = [chart for kind in kinds[:_MOST_KINDS] if (chart := _band_chart(kind, study, entries))]
    if more := len(kinds) - _MOST_KINDS if len(kinds) > _MOST_KINDS else 0:
        study["notes"].append(f"The {more:,} kinds of request that fared best have no chart.")
    if "shown" in study:
        groups = list(dict.fromkeys(point["group"] for point in study["points"])) or [""]
        entries = [Entry(f"{name}/{group}", group or "median") for group in groups]
        charts = list(_sweep_charts(study, groups, entries))
    charts += map(_overlay, study.get("overlays", ()))
    has_region = len(study.get("axes", ())) > ("shown" in study)
    grids = (
        regions.of_settings(study["axes"], study["points"], "shown" in study) if has_region else []
    )
    picture = study.get("map")
    study |= {
        "charts": charts,
        "grids": grids + regions.of_faults(study.get("faults", [])),
        "map": picture and maps.drawn(picture["scenario"], picture["rows"]),
        "lacks_graphviz": bool(picture) and not shutil.which("dot"),
        "harmful": [each for each in study.get("faults", ()) if each["down"]],
    }
    return Experiment(name, study["about"], entries or [Entry(name, "")], study)


def _sets(params: Json) -> str:
    plain = (
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in params.items()
    )
    return ", ".join(
        each if len(each) < _LONGEST_SETTING else f"{each[:_LONGEST_SETTING]}…" for each in plain
    )


def _overlay(chart: Json) -> Json:
    """Its lines belong to no case, and are always drawn. The first is what really was."""
    lines = [
        each | {"colour": colour, "dash": dash}
        for each, (colour, dash) in zip(chart.pop("lines"), _LOOKS, strict=False)
    ]
    return chart | {
        "span": (0, max(each["until"] for each in lines)),
        "series": lines,
        "isFixed": True,
    }


def _kept(case: Json, key: str) -> Run | None:
    """From the open file in which the oracle itself left it, while it verified the run."""
    if case.get("sketch") is None:
        return None
    with open(case["sketch"], "rb", closefd=False) as file:
        file.seek(0)
        if (sketch := pickle.load(file)) is None:
            return None
    result, charts = sketch
    return Run(
        result, result.header, result.summary, "", case["name"], "", charts, key, case["reach"]
    )


def _worst_kinds(cases: list[Json]) -> list[str]:
    shares: dict[str, float] = {}
    for run in (run for case in cases for run in case.get("slots", ())):
        for kind, slots in run.items():
            share = 1 - sum(slots["good"]) / max(1, sum(slots["offered"]))
            shares[kind] = max(share, shares.get(kind, 0))
    return sorted(shares, key=lambda kind: -shares[kind])


def _band_chart(kind: str, study: Json, entries: list[Entry]) -> Json | None:
    """None if a case has no rate to draw, as with a burst."""
    series: list[Json] = [
        {"key": entry.key, "isOld": key == "old_slots", **_band([run[kind] for run in case[key]])}
        for entry, case in zip(entries, study["cases"], strict=True)
        for key in ("slots", "old_slots")
        if kind in case.get(key, [{}])[0]
    ]
    seeds = len(study["cases"][0]["slots"])
    if (seeds == 1 and entries[0].run) or any(
        len(each["points"]) < _FEWEST_POINTS for each in series
    ):
        return None
    return {
        "title": f"{kind}: good answers a second, over {seeds:,} seeds",
        "unit": "answers a second",
        "span": (0, max(each["until"] for each in series)),
        "format": "count",
        "series": series,
        "note": "The median, in a band from the least to the most; by the time of arrival.",
    }


def _band(runs: Sequence[Json]) -> Json:
    """It ends where the first run's load does, less that slot, which may be partly empty."""
    end = min(max(0, len(run["good"]) - 1) * run["ns"] for run in runs)
    width = max(run["ns"] for run in runs)
    width *= -(-end // (width * _MOST_POINTS)) or 1
    points = []
    for begin in range(0, end - width + 1, width):
        rates = [
            sum(run["good"][begin // run["ns"] : (begin + width) // run["ns"]]) * SECOND / width
            for run in runs
        ]
        points.append((begin, statistics.median(rates), min(rates), max(rates)))
    return {"points": points, "until": len(points) * width}


def _places(labels: list[str]) -> tuple[dict[str, float], bool]:
    """Finite numbers and durations stand at their value, and anything else in its turn. Also says
    whether they are such, so that a line between them means something."""
    readers: list[Callable[[str], float]] = [json.loads, parse_duration]
    for read in readers:
        with contextlib.suppress(ValueError, TypeError):
            places = {label: float(read(label)) for label in labels}
            if max(places.values()) < FOREVER:
                return places, True
    return {label: index for index, label in enumerate(labels)}, False


def _title_of(path: str) -> str:
    """ "requests.a.response_ns.p99" is "a: response p99"."""
    keys = path.replace("down_ns", "time_down").replace("_ns", "").split(".")
    scope = f", in the window {keys[1]}" if keys[0] == "windows" else ""
    if scope:
        keys = keys[2:]
    words = " ".join(keys[2:] or keys).replace("_", " ")
    return f"{keys[1]}: {words}{scope}" if len(keys) > 2 else words


def _sweep_charts(study: Json, groups: list[str], entries: list[Entry]) -> Iterator[Json]:
    points, limits = study["points"], limits_of(study["expect"])
    if not points or not study["axes"]:
        return
    places, is_a_scale = _places(list(dict.fromkeys(point["label"] for point in points)))
    points = sorted(points, key=lambda point: places[point["label"]])
    axis = study["axes"][-1]["name"]
    for index, path in enumerate(study["shown"]):
        series = []
        for group, entry in zip(groups, entries, strict=True):
            own = [each for each in points if each["group"] == group]
            series.append(
                {
                    "key": entry.key,
                    "joined": "slopes" if is_a_scale else "not",
                    "points": [(places[p["label"]], *p["figures"][index]) for p in own],
                    "failing": [
                        places[p["label"]] for p in own if p["state"] in ("fails", "undecided")
                    ],
                }
            )
        form = (
            "duration"
            if "_ns" in path
            else "share"
            if path.endswith(("_rate", "_share"))
            else "count"
        )
        yield {
            "title": f"{_title_of(path)}, by {axis}",
            "unit": {"duration": "time"}.get(form, form),
            "xName": axis,
            "span": (min(places.values()), max(places.values())),
            "labels": sorted((x, label) for label, x in places.items()),
            "format": form,
            "limits": limits.get(path, []),
            "series": series,
            "note": "The median of the seeds; a band goes from the least to the most. A cross "
            "is a setting that does not pass. A gap is a figure that some run lacks, such as a "
            "recovery.",
        }
