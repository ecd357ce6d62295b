"""How many requests of each route came in each second."""

from collections import Counter
from collections.abc import Callable
from math import floor

from ..notes import Notes
from .logs import Log

# For each method and path, how many came in each second. The method may be unknown.
Arrivals = dict[tuple[str, str], Counter[int]]


def add_arrivals(log: Log, arrivals: Arrivals, fold: Callable[[str], str], notes: Notes) -> None:
    """`fold` makes a route of what was asked for."""
    has_ends = log.logs_ends and bool(log.took) and log.step <= 1
    seconds = [floor(each) for each in (log.arrivals() if has_ends else log.time)]
    seen = Counter[tuple[int, int]]()
    if log.weight:
        for route, second, weight in zip(log.route, seconds, log.weight, strict=True):
            seen[route, second] += weight
    else:
        seen.update(zip(log.route, seconds, strict=True))
    if log.logs_ends and not log.took:
        notes.caveats["arrivals"] = (
            "The log has no durations, so the ends of its requests stand for their arrivals. "
            "In an overload they really came earlier, and faster."
        )
    if (step := max(log.step, 1)) > 1:
        notes.assumed.append(f"the requests of each {step:,} s came evenly within them")
    routes = [(method, fold(target)) for method, target in log.routes]
    for (route, second), count in seen.items():
        parts = min(step, count)
        for part in range(parts):
            share = count * (part + 1) // parts - count * part // parts
            arrivals.setdefault(routes[route], Counter())[second + step * part // parts] += share
