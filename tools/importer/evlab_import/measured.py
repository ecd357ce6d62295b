"""What really happened, for `evlab compare` and `evlab fit`: counts and times, by kind of request.

The scenario comes on standard input. Each measurement goes out as a line of JSON. No word of a log
is in that, or in any message."""

import argparse
import json
import math
import random
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

from .drafting.titles import title_of
from .naming import ID, METHODS, fold_path, fold_template, name_of
from .notes import Json, Notes, Refusal, open_bytes, some
from .reading.labels import Label
from .reading.logs import Log, read_log
from .reading.metrics import is_of_prometheus, read_metrics
from .shown.probes import is_a_probe

_MOST_REQUESTS = 300_000
_FEWEST_REQUESTS = 30
_MOST_UNMATCHED = 0.2
_LONGEST_SECONDS = 7 * 86_400
_ROUTE = re.compile(rf"(?:({'|'.join(METHODS)}) +)?(/\S*)")
_SENDER = re.compile(r"([\w-]+) \(([\d.e+-]+) each\)")
_NO_USER = "-"

# A route's method, the segments of its path, and its kind.
Pattern = tuple[str, list[str], str]


def _pattern(route: str, kind: str) -> Pattern | None:
    found = _ROUTE.fullmatch(route)
    return (found[1] or "", fold_template(found[2]).split("/"), kind) if found else None


class _Routes:
    def __init__(self, scenario: Json, given: list[str]) -> None:
        self.kinds = list(dict.fromkeys(each["task"] for each in scenario["load"]))
        abouts = {k: str([*scenario["tasks"].get(k, []), {}][0].get("about")) for k in self.kinds}
        self.own = list(filter(None, (_pattern(about, kind) for kind, about in abouts.items())))
        self.given = []
        for each in given:
            route, _, kind = each.rpartition("=")
            if not (pattern := _pattern(route, kind)):
                raise Refusal("--route: expected ROUTE=KIND, as in 'GET /orders/{id}=order'")
            if kind not in self.kinds:
                raise Refusal(
                    f"--route: the scenario's load sends no {kind}, but {some(self.kinds)}"
                )
            self.given.append(pattern)

    def kind_of(self, method: str, target: str) -> str | None:
        raw = re.sub(r"^\w+://[^/]*", "", target).rstrip("/") or "/"
        segments = ["", *filter(None, raw.split("/"))] if raw != "/" else ["", ""]
        for patterns in (self.given, self.own):
            fitting = [
                (own.count(ID), kind)
                for verb, own, kind in patterns
                if (verb == method or not verb or not method)
                and len(own) == len(segments)
                and all(a in (b, ID) for a, b in zip(own, segments, strict=True))
            ]
            if fitting:
                return min(fitting)[1]
        label = Label("", "server", method, fold_path(target))
        names = title_of(label, True), title_of(label._replace(method=""), True), name_of(raw)
        named = next((each for each in names if each in self.kinds), None)
        return named or (_NO_USER if is_a_probe(label, set()) else None)


def _is_of_prometheus(path: str) -> bool:
    with open_bytes(path) as file:
        return is_of_prometheus(file.read(4096).decode(errors="replace"))


def _busiest(arrivals: list[float], places: list[int]) -> list[int]:
    """The shortest stretch with as many requests as a run holds."""
    starts = range(0, len(places) - _MOST_REQUESTS + 1, 1000)
    first = min(
        starts, key=lambda at: arrivals[places[at + _MOST_REQUESTS - 1]] - arrivals[places[at]]
    )
    return places[first : first + _MOST_REQUESTS]


def _messages(scenario: Json, kinds: dict[str, Json]) -> dict[str, list[int]]:
    """A message follows the end of the request that sends it, as the import notes on its source."""
    chance, sent = random.Random(0).random, {}
    for source in scenario["load"]:
        senders = _SENDER.findall(source.get("about") or "")
        if source["task"] not in kinds and any(name in kinds for name, _ in senders):
            sent[source["task"]] = sorted(
                at + max(took, 0)
                for name, each in senders
                for at, took in zip(
                    *(kinds.get(name, {}).get(k, ()) for k in ("at_us", "took_us")), strict=True
                )
                for _ in range(int(float(each) + chance()))
            )[: 2 * _MOST_REQUESTS]
    return sent


def _kinds_by_route(path: str, log: Log, routes: _Routes, notes: Notes) -> list[str | None]:
    kinds = [routes.kind_of(*each) for each in log.routes]
    if (
        len(routes.kinds) == 1
        and not routes.own
        and not routes.given
        and routes.kinds[0] not in kinds
    ):
        notes.assumed.append(
            f"every route is {routes.kinds[0]}, the scenario's only kind of request"
        )
        kinds = [each or routes.kinds[0] for each in kinds]
    taken = [kinds[each] for each in log.route]
    unmatched, users = taken.count(None), len(taken) - taken.count(_NO_USER)
    if unmatched > _MOST_UNMATCHED * users:
        raise Refusal(
            f"{path}: {unmatched:,} of its {users:,} requests match no kind of the "
            "scenario, which has "
            f"{some(routes.kinds)}. Is it of another service? Otherwise give --route ROUTE=KIND"
        )
    if unmatched:
        notes.warnings.append(
            f"{unmatched:,} of the {users:,} requests match no kind, and were left out; see --route"
        )
    return kinds


def _note_unread(path: str, log: Log, notes: Notes) -> None:
    unread = notes.counted.total()
    if unread > len(log.route):
        raise Refusal(
            f"{path}: {unread:,} of its {unread + len(log.route):,} lines cannot be read as "
            "requests. Has its format changed? Otherwise cut out the lines that are no requests"
        )
    if unread:
        notes.warnings.append(f"lines that cannot be read as requests were left out: {unread:,}")


def _note_odd_kinds(log: Log, by_route: list[str | None], routes: _Routes, notes: Notes) -> None:
    """Those of which the comparison says little: they never came, or were mostly turned away."""
    came, turned_away = Counter[str | None](), Counter[str | None]()
    for counts, places in ((came, log.route), (turned_away, compress(log.route, log.is_4xx))):
        for route, count in Counter(places).items():
            counts[by_route[route]] += count
    if missing := [kind for *_, kind in routes.own if not came[kind]]:
        notes.warnings.append(f"it has no request of {some(missing)}, so that was not compared")
    if mostly := [kind for kind in routes.kinds if 2 * turned_away[kind] > came[kind]]:
        notes.warnings.append(f"most answers to {some(mostly)} are 4xx, which counts as no error")


def _share_of_the_time(log: Log, places: list[int]) -> float:
    def total(times: Iterable[float]) -> float:
        return sum(filter(math.isfinite, times))

    return total(map(log.took.__getitem__, places)) / (total(log.took) or 1) if log.took else 0


def _measurement(path: str, log: Log, scenario: Json, routes: _Routes, notes: Notes) -> Json:
    if log.weight or not (log.took or log.failed):
        raise Refusal(
            f"{path}: it has no status and no duration for each request, so it does not "
            "say what happened"
        )
    _note_unread(path, log, notes)
    by_route, arrivals = _kinds_by_route(path, log, routes, notes), log.arrivals()
    _note_odd_kinds(log, by_route, routes, notes)
    places = sorted(
        (at for at, route in enumerate(log.route) if by_route[route] not in (None, _NO_USER)),
        key=arrivals.__getitem__,
    )
    if len(places) > _MOST_REQUESTS:
        notes.warnings.append(
            f"only the busiest {_MOST_REQUESTS:,} of its {len(places):,} requests were used"
        )
        places = _busiest(arrivals, places)
    if len(places) < _FEWEST_REQUESTS:
        raise Refusal(
            f"{path}: it has under {_FEWEST_REQUESTS} requests, which is too few to judge by"
        )
    first = arrivals[places[0]]
    if arrivals[places[-1]] - first > _LONGEST_SECONDS:
        raise Refusal(
            f"{path}: its times span more than the limit of a week; cut out the part that you mean"
        )
    if not log.took:
        notes.warnings.append(
            "it has no durations, so only errors were compared, and ends stand for arrivals"
        )
    if not log.failed:
        notes.warnings.append("it has no statuses, so only times were compared")
    unmatched = [at for at, route in enumerate(log.route) if by_route[route] is None]
    kinds: dict[str, Json] = {}
    for at in places:
        own = kinds.setdefault(
            str(by_route[log.route[at]]), {"at_us": [], "took_us": [], "failed": []}
        )
        took = log.took[at] if log.took else math.nan
        own["at_us"].append(round(1e6 * (arrivals[at] - first)))
        own["took_us"].append(round(1e6 * took) if took == took else -1)
        own["failed"].append(log.failed[at] if log.failed else 0)
    return {
        "path": path,
        "kinds": kinds,
        "messages": _messages(scenario, kinds),
        "routes": [kind for *_, kind in routes.own],
        "has_statuses": bool(log.failed),
        "unmatched": len(unmatched) / len(log.route),
        "unmatched_errors": sum(log.failed[at] for at in unmatched if log.failed) / len(log.route),
        "unmatched_time": _share_of_the_time(log, unmatched),
        "answered_4xx": sum(log.is_4xx) / len(log.route),
        "bounds_us": [round(1e6 * each) for each in log.bounds],
        "warnings": notes.warnings,
        "assumed": notes.assumed,
    }


def print_measured(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser()
    for name in ("measured", "route"):
        parser.add_argument(f"--{name}", action="append", default=[])

    options, scenario = parser.parse_args(arguments), json.load(sys.stdin)
    routes = _Routes(scenario, options.route)
    for path in options.measured:
        notes = Notes()
        if _is_of_prometheus(path):
            metrics = read_metrics([path], None, notes)
            log = metrics.log
            if metrics.share < 1:
                raise Refusal(
                    f"{path}: it counts more than the limit of {_MOST_REQUESTS:,} "
                    "requests; query a shorter time"
                )
            log.logs_ends = True
        else:
            log = read_log(path, notes)
        print(json.dumps(_measurement(path, log, scenario, routes, notes), separators=(",", ":")))
    return 0
