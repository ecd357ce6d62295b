"""Samples as the scenario language's values."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from operator import sub
from statistics import fmean

from .notes import Json

_PERCENTS = (0, 10, 25, 50, 75, 90, 95, 99, 99.9)
_MOST_POINTS = 20
_COUNTS_KEPT = 20
_MOST_PHASES = 100
_MOST_PLACES_TRIED = 500


def rounded(number: float, digits: int = 3) -> float:
    short = float(f"{number:.{digits}g}")
    return int(short) if short.is_integer() else short


def duration_text(ns: float) -> str:
    whole = round(ns)
    unit, size = next(
        each
        for each in (("s", 10**9), ("ms", 10**6), ("us", 1000), ("ns", 1))
        if whole >= each[1] or each[1] == 1
    )
    return (
        f"{whole // size}.{whole % size:0{len(str(size)) - 1}}".rstrip("0").rstrip(".") + unit
        if whole
        else "0s"
    )


def _time(us: float) -> str:
    return duration_text(rounded(us * 1000))


def _worst_stray(ordered: list[int], ranks: list[int]) -> tuple[float, int]:
    """The most time that a straight line between two points misplaces, and where it errs most."""
    worst = 0.0, 0
    for low, high in pairwise(ranks):
        slope, step = (ordered[high] - ordered[low]) / (high - low), (high - low) // 500 + 1
        strays = [
            (abs(ordered[at] - ordered[low] - slope * (at - low)), at)
            for at in range(low, high, step)
        ]
        worst = max(worst, (step * sum(stray for stray, _ in strays), max(strays)[1]))
    return worst


def fit_durations(samples_us: Sequence[int]) -> str | Json:
    """Percentiles, with more of them where the samples have a step, and with the samples' mean."""
    ordered, mean = sorted(samples_us), fmean(samples_us)
    count = len(ordered)
    if count < 5 or ordered[-1] - ordered[0] <= 0.02 * mean:
        return _time(mean)
    percents = {int(count * each / 100): each for each in _PERCENTS if count * (100 - each) >= 200}
    while len(percents) < _MOST_POINTS:
        stray, rank = _worst_stray(ordered, [*sorted(percents), count - 1])
        percent = round(100 * rank / count, 4)
        if stray <= 0.02 * mean * count or percent in (*percents.values(), 100):
            break
        percents[rank] = percent
    points: list[tuple[float, float]] = [
        (percents[rank], ordered[rank]) for rank in sorted(percents)
    ]
    points.append((100, 2 * fmean(ordered[max(percents) :]) - points[-1][1]))
    drawn = sum((q - p) * (a + b) / 200 for (p, a), (q, b) in pairwise(points))
    names: dict[float, str] = {0: "min", 100: "max"}
    return {"percentiles": {names.get(p, f"p{p:g}"): _time(at * mean / drawn) for p, at in points}}


def fit_counts(samples: Sequence[int]) -> int | Json:
    """A short cycle with the samples' spread and, to a twentieth, their mean."""
    ordered = sorted(samples)
    if ordered[0] == ordered[-1]:
        return ordered[0]
    parts = min(_COUNTS_KEPT, len(ordered))
    means = (
        fmean(ordered[len(ordered) * i // parts : len(ordered) * (i + 1) // parts])
        for i in range(parts)
    )
    counts = [b - a for a, b in pairwise(round(total) for total in accumulate(means, initial=0.0))]
    # Mixed, so that the large ones do not come in a row.
    return {"cycle": [counts[i] for i in sorted(range(parts), key=lambda i: i * 0.618 % 1)]}


def fit_rates(counts: Sequence[int]) -> list[tuple[int, float]]:
    """The first bin and the mean count of each stretch with a rate of its own.

    A Poisson source adds its own randomness, so only changes beyond chance are kept.
    """
    sums, chance = list(accumulate(counts, initial=0)), 4 + math.log(len(counts))

    def likelihood(start: int, end: int) -> float:
        total = sums[end] - sums[start]
        return total * math.log(total / (end - start)) if total else 0.0

    def gain(*edges: int) -> tuple[float, tuple[int, ...]]:
        """Of cutting a stretch there, less what each further cut could gain by chance."""
        parts = sum(likelihood(*part) for part in pairwise(edges))
        return parts - likelihood(edges[0], edges[-1]) - chance * (len(edges) - 2), edges

    def peaks(start: int, end: int) -> Iterator[tuple[int, ...]]:
        """The busiest window of each width. No single cut shows a short peak in a long day."""
        for width in (1 << bits for bits in range((end - start).bit_length() - 1)):
            step = max(width // 4, 1)
            totals = list(map(sub, sums[start + width : end + 1 : step], sums[start:end:step]))
            at = start + step * totals.index(max(totals))
            yield tuple(sorted({start, at, at + width, end}))

    def best_cut(start: int, end: int) -> tuple[float, tuple[int, ...]]:
        places = range(start + 1, end, -(-(end - start) // _MOST_PLACES_TRIED))
        cuts = chain([(start, end)], ((start, at, end) for at in places), peaks(start, end))
        return max(gain(*edges) for edges in cuts)

    stretches = [best_cut(0, len(counts))]
    while len(stretches) < _MOST_PHASES and max(stretches)[0] > 0:
        _, edges = stretches.pop(stretches.index(max(stretches)))
        stretches += [best_cut(*part) for part in pairwise(edges)]
    spans = sorted((edges[0], edges[-1]) for _, edges in stretches)
    return [(start, (sums[end] - sums[start]) / (end - start)) for start, end in spans]
