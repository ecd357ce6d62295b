"""How often each route is asked for."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from math import sqrt

from ..amounts import fit_rates, rounded
from ..naming import ID, fold_rare_siblings
from ..notes import Json, Notes
from ..reading.arrivals import Arrivals
from ..reading.labels import Label
from ..shown.calls import Call
from ..shown.sampling import Sampling

_MOST_BINS = 100_000
_USUAL_SECONDS = 60
_FEWEST_FOR_A_RATE = 400
_PAUSE_IN_A_LOG_SECONDS = 3600


@dataclass
class Load:
    rates: dict[Label, float | Json]
    expected: dict[Label, float]  # requests in a run
    seconds: int
    # Of traces: the time that gave the rates, or 0; and the requests that one stands for.
    span_us: int = 0
    weights: dict[Label, float] = field(default_factory=dict)

    def opening_rate(self, label: Label) -> float:
        """A log begins in the middle of its first second, which so says nothing of the time
        before."""
        rate = self.rates[label]
        phases = rate["phases"] if isinstance(rate, dict) else [["0s", rate]]
        return float([each for at, each in phases if at in ("0s", "1s")][-1])

    def mean_rate(self, label: Label) -> float:
        return self.expected[label] / self.seconds


def scaled(rate: float | Json, factor: float) -> float | Json:
    if isinstance(rate, dict):
        return {"phases": [[at, rounded(each * factor, 4)] for at, each in rate["phases"]]}
    return rounded(rate * factor, 4)


def steady(rates: dict[Label, float], most_requests: int) -> Load:
    seconds = max(1, min(_USUAL_SECONDS, int(most_requests / sum(rates.values()))))
    return Load(
        {label: max(rounded(rate), 1e-9) for label, rate in rates.items()},
        {label: rate * seconds for label, rate in rates.items()},
        seconds,
    )


def _pauses(times: list[int], least: int) -> dict[int, int]:
    """The gaps, by their end, that no traffic explains: a stray record's, or between files."""
    gaps = sorted(((b - a, b) for a, b in pairwise(times) if b - a > least), reverse=True)
    rest, count = times[-1] - times[0], 0
    for taken, (gap, _) in enumerate(gaps, 1):
        rest -= gap
        left = len(times) - 1 - taken
        if left >= max(5, 20 * taken - 20) and gap > max(rest / 4, 20 * rest / left):
            count = taken
    return {end: gap for gap, end in gaps[:count]}


def _without_pauses(arrivals: Arrivals, notes: Notes) -> Arrivals:
    seconds = sorted({second for counts in arrivals.values() for second in counts})
    pauses = _pauses(seconds, _PAUSE_IN_A_LOG_SECONDS)
    if not pauses:
        return arrivals
    notes.left_out.append(f"{sum(pauses.values()):,} s of the load in which nothing came")
    skipped = accumulate(pauses.get(second, 1) - 1 for second in seconds)
    moved = {second: second - by for second, by in zip(seconds, skipped, strict=True)}
    return {
        route: Counter({moved[second]: count for second, count in counts.items()})
        for route, counts in arrivals.items()
    }


def from_traces(requests: list[Call], sampling: Sampling, most_requests: int, notes: Notes) -> Load:
    starts = sorted(call.start for call in requests)
    pauses = _pauses(starts, _USUAL_SECONDS * 10**6)
    span_us = starts[-1] - starts[0] - sum(pauses.values())
    if pauses:
        paused = sum(pauses.values()) // 10**6
        notes.left_out.append(f"{paused:,} s in which no trace began, for the rate")
    counts = Counter(call.label for call in requests)
    if len(requests) < 10 or span_us < 1_000_000:
        notes.assumed.append(
            "one request a second: the traces are too few to give a rate; set load, or give --load"
        )
        load = steady(
            {label: count / len(requests) for label, count in counts.items()}, most_requests
        )
        return load
    if len(requests) < _FEWEST_FOR_A_RATE:
        notes.warnings.append(
            f"only {len(requests):,} traces give the rate, so it may be off by "
            f"{2 / sqrt(len(requests)):.0%}; trace for longer, or give --load"
        )
    weights = sampling.weights(requests, notes)
    ends = sorted(pauses)
    skipped = [0, *accumulate(pauses[each] for each in ends)]
    by_route: dict[Label, Counter[int]] = defaultdict(Counter)
    for call in requests:
        since = call.start - starts[0] - skipped[bisect_right(ends, call.start)]
        by_route[call.label][since // 10**6] += 1
    seconds = span_us // 10**6
    total = sum(by_route.values(), Counter[int]())
    if seconds > 1 and len(fit_rates([total[at] for at in range(min(seconds, _MOST_BINS))])) > 1:
        load = _phased(by_route, weights, most_requests, notes)
    else:
        each = (len(requests) - 1 - len(pauses)) / len(requests) / (span_us / 1e6)
        load = steady(
            {label: n * each * weights[label] for label, n in counts.items()}, most_requests
        )
    return replace(load, span_us=span_us, weights=weights)


def _matching(method: str, path: str, routes: Counter[Label]) -> Label | None:
    """The traced route that fits best: with the fewest wild segments, and then the commonest."""
    parts = path.split("/")

    def fits(label: Label) -> bool:
        pattern = label.path.split("/")
        same_method = not method or not label.method or method == label.method
        return (
            same_method
            and len(pattern) == len(parts)
            and all(ID in pair or pair[0] == pair[1] for pair in zip(pattern, parts, strict=True))
        )

    ranked = sorted(
        filter(fits, routes),
        key=lambda label: (label.path != path, label.path.count(ID), -routes[label], label),
    )
    return ranked[0] if ranked else None


def _by_route(
    arrivals: Arrivals, routes: Counter[Label], service: str, most_routes: int, notes: Notes
) -> dict[Label, Counter[int]]:
    paths: Counter[str] = Counter()
    for (_, path), seconds in arrivals.items():
        paths[path] += seconds.total()
    folded_paths = fold_rare_siblings(paths)
    merged: dict[Label, Counter[int]] = {}
    for (method, path), seconds in sorted(arrivals.items()):
        label = _matching(method, path, routes) or Label(
            service, "server", method or "GET", folded_paths[path]
        )
        merged.setdefault(label, Counter()).update(seconds)
    rare = sorted(
        (label for label in merged if label not in routes), key=lambda label: -merged[label].total()
    )[most_routes:]
    for label in rare:
        merged.setdefault(Label(service, "server", name="other"), Counter()).update(
            merged.pop(label)
        )
    if rare:
        notes.left_out.append(
            f'the {len(rare):,} rarest routes of the load are folded into "other"'
        )
    return merged


def _busiest(total: Counter[int], most_requests: int) -> range:
    """The shortest stretch with as many requests as a run holds, or else the fullest that fits."""
    seconds = sorted(total)
    best, first, held = (0, 0, 0), 0, 0
    for second in seconds:
        held += total[second]
        is_full = False
        while seconds[first] < second and (
            held > most_requests or second - seconds[first] >= _MOST_BINS
        ):
            is_full |= held > most_requests
            held -= total[seconds[first]]
            first += 1
        best = max(
            best, (most_requests if is_full else held, seconds[first] - second, -seconds[first])
        )
    return range(-best[2], -best[2] - best[1] + 1)


def _kept_seconds(total: Counter[int], most_requests: int, notes: Notes) -> list[int]:
    """All of them; or the busiest stretch, and after it the highest peak if that lies elsewhere."""
    if total.total() <= most_requests and max(total) - min(total) < _MOST_BINS:
        return list(range(min(total), max(total) + 1))
    stretch, peak = _busiest(total, most_requests), max(total, key=lambda second: total[second])
    highest = max(total[second] for second in stretch)
    around = range(0)
    if total[peak] > highest + 3 * sqrt(highest):
        around = range(peak - _USUAL_SECONDS * 2, peak + _USUAL_SECONDS * 3)
        stretch = _busiest(
            total, max(most_requests - sum(total[at] for at in around), most_requests // 2)
        )
    notes.left_out.append(
        f"all of the load but its busiest {len(stretch):,} s, which is as much as one run holds"
        + (f", and the {len(around)} s around its peak" if around else "")
    )
    return [*stretch, *(second for second in around if second not in stretch)]


def _phased(
    by_route: dict[Label, Counter[int]],
    weights: dict[Label, float],
    most_requests: int,
    notes: Notes,
) -> Load:
    total: Counter[int] = Counter()
    for label, seconds in by_route.items():
        total.update({second: round(n * weights.get(label, 1)) for second, n in seconds.items()})
    kept = _kept_seconds(total, most_requests, notes)
    load = Load({}, {}, len(kept))
    for label, seconds in by_route.items():
        bins, weight = [seconds.get(second, 0) for second in kept], weights.get(label, 1)
        phases = [(at, rounded(mean * weight, 4)) for at, mean in fit_rates(bins)]
        load.rates[label] = (
            phases[0][1]
            if len(phases) == 1
            else {"phases": [[f"{at}s", rate] for at, rate in phases]}
        )
        load.expected[label] = sum(bins) * weight
    notes.assumed.append(
        "arrivals are Poisson, at a rate that changes where the load's does beyond chance"
    )
    return load


def from_arrivals(
    arrivals: Arrivals,
    routes: Counter[Label],
    service: str,
    most_routes: int,
    most_requests: int,
    notes: Notes,
) -> Load:
    by_route = _by_route(_without_pauses(arrivals, notes), routes, service, most_routes, notes)
    return _phased(by_route, {}, most_requests, notes)
