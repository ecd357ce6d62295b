"""Runs the model calm, and holds each route's figures against the traces'."""

import json
import subprocess
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from math import sqrt

from .amounts import duration_text, rounded
from .drafting.model import Model
from .notes import Json
from .reading.labels import Label
from .shown.calls import Call

_TOLERANCE = 0.15
_DEVIATIONS = 3
_FEWEST_TRACES = 30
_REQUESTS_WANTED, _MOST_TASKS = 20_000, 400_000
_MOST_ROWS = 12
_SHARES = {"p50_ns": 0.5, "p99_ns": 0.99}


def _summary(lab: str, model: Model) -> tuple[Json | None, int]:
    """With the seconds of its load. A steady one runs for longer, to leave chance to the traces."""
    load = model.load
    seconds, rate = load.seconds, sum(map(load.mean_rate, load.rates))
    if not any(isinstance(each, dict) for each in load.rates.values()):
        wanted = min(_REQUESTS_WANTED, _MOST_TASKS / model.tasks_a_request)
        seconds = max(1, min(int(wanted / rate), 100 * load.seconds))
    command = [lab, "run", "/dev/stdin", "--no-log", "--json", "--set", f"duration={seconds}s"]
    # What a service computes outside its spans cannot show in them.
    command += (f"--set={name}=1" for name in model.unspanned)
    done = subprocess.run(
        command, input=json.dumps(model.scenario), capture_output=True, text=True, check=False
    )
    return json.loads(done.stdout) if done.returncode == 0 else None, seconds


def _modelled(summary: Json, model: Model, label: Label, seconds: int) -> Json:
    """A consumer's span is one delivery, which is its handler's task."""
    if handler := model.handlers.get(label):
        tasks = summary["tasks"][handler]
        count, times = tasks["submitted"], tasks["latency_ns"]
        errors = 1 - tasks["completed"] / count if count else None
    else:
        requests = summary["requests"][model.names[label]]
        count, times, errors = requests["offered"], requests["response_ns"], requests["error_rate"]
    percentiles = {key: times and times[key.removesuffix("_ns")] for key in _SHARES}
    return {"requests": count, "rate": count / seconds, "error_rate": errors, **percentiles}


def _off(traced: Json, modelled: Json, ordered_ns: list[int]) -> Iterator[str]:
    """The figures that differ by more than the tolerance and chance together."""
    count = traced["requests"]
    noise = _DEVIATIONS * sqrt(1 / count + 1 / max(1, modelled["requests"]))
    if traced["rate"] and abs(modelled["rate"] / traced["rate"] - 1) > max(_TOLERANCE, noise):
        yield "rate"
    if not modelled["requests"] or modelled["error_rate"] is None:
        return
    rates = traced["error_rate"], modelled["error_rate"]
    middle = sum(rates) / 2
    if abs(rates[0] - rates[1]) > max(_TOLERANCE * max(rates), noise * sqrt(middle * (1 - middle))):
        yield "errors"
    for key, share in _SHARES.items():
        if (ns := modelled[key]) is not None and count >= _FEWEST_TRACES:
            # By rank, since a percentile between two speeds jumps with a handful of traces.
            room = noise * sqrt(share * (1 - share)) + 1 / count
            at_most = bisect_right(ordered_ns, ns * (1 + _TOLERANCE) + 1000) / count
            below = bisect_left(ordered_ns, ns / (1 + _TOLERANCE) - 1000) / count
            if at_most < share - room or below > share + room:
                yield key.removesuffix("_ns")


def check_routes(lab: str, model: Model, requests: list[Call]) -> dict[str, Json]:
    """By kind, those that are off first. `agrees` is None where the traces are too few to say."""
    summary, seconds = _summary(lab, model)
    by_route: dict[Label, list[Call]] = defaultdict(list)
    for request in requests:
        by_route[request.label].append(request)
    routes = {}
    for label, name in model.names.items():
        calls = by_route[label]
        ordered_ns = sorted(1000 * each.duration for each in calls)
        span_us, weight = model.load.span_us, model.load.weights.get(label, 1)
        traced = {
            "requests": len(calls),
            "rate": len(calls) * weight * 1e6 / span_us if span_us else None,
            "error_rate": sum(each.failed for each in calls) / len(calls),
            **{key: ordered_ns[int(share * len(calls))] for key, share in _SHARES.items()},
        }
        modelled = _modelled(summary, model, label, seconds) if summary else None
        off = list(_off(traced, modelled, ordered_ns)) if modelled else ["a limit stopped its run"]
        is_decided = off or (len(calls) >= _FEWEST_TRACES and modelled and modelled["requests"])
        routes[name] = {
            "traced": traced,
            "modelled": modelled,
            "agrees": not off if is_decided else None,
            "off": off,
        }
    return dict(sorted(routes.items(), key=lambda each: each[1]["agrees"] is not False))


def _cell(route: Json, key: str) -> str:
    def text(value: float | None) -> str:
        if value is None:
            return "-"
        if key == "error_rate":
            return f"{100 * value:.3g}%"
        return f"{rounded(value):g}" if key == "rate" else duration_text(rounded(value))

    return f"{text(route['traced'][key])} / {text((route['modelled'] or {}).get(key))}"


def verdict_of(routes: dict[str, Json], source: str) -> str:
    off = [f"{name} ({', '.join(each['off'])})" for name, each in routes.items() if each["off"]]
    few = sum(each["agrees"] is None for each in routes.values())
    if off:
        more = f", and {len(off) - 5} more" if len(off) > 5 else ""
        return f"The model does NOT match its {source} on {', '.join(off[:5])}{more}."
    if few == len(routes):
        return f"The {source} are too few to check the model: a route needs {_FEWEST_TRACES}."
    if few:
        matched = f"{len(routes) - few} of {len(routes)} routes"
        return f"The model matches its {source} on {matched}; the others have too few to tell."
    return f"The model matches its {source} on every route, when calm."


def table_of(routes: dict[str, Json]) -> list[str]:
    rows = [["traced / modelled", "traces", "a second", "errors", "p50", "p99", ""]]
    for name, route in list(routes.items())[:_MOST_ROWS]:
        word = {True: "", False: "OFF", None: "too few"}[route["agrees"]]
        cells = (_cell(route, key) for key in ("rate", "error_rate", *_SHARES))
        rows.append([name, f"{route['traced']['requests']:,}", *cells, word])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return lines + (
        [f"  and {len(routes) - _MOST_ROWS:,} more; --json has them all"]
        if len(routes) > _MOST_ROWS
        else []
    )
