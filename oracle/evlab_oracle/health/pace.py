"""How long each replica takes over a task, against the others."""

from math import exp
from statistics import median_low

from ..accounts.services import Fleet

_TIMES_THE_OTHERS = 3
_FEWEST_TASKS = 20
_LEAST_GAP_NS = 10**6


def typical_times(fleet: Fleet) -> dict[int, int]:
    """The geometric mean of each replica's completed tasks, which a few long ones hardly move."""
    return {index: round(exp(total / fleet.ok[index])) for index, total in fleet.log_times.items()}


def slow_replicas(fleet: Fleet) -> list[tuple[int, int, int]]:
    """The slowest first: each with its typical time, and that of a typical replica."""
    times = {i: ns for i, ns in typical_times(fleet).items() if fleet.ok[i] >= _FEWEST_TASKS}
    usual = median_low(times.values()) if times else 0
    least = max(_TIMES_THE_OTHERS * usual, usual + _LEAST_GAP_NS)
    slow = [(index, ns, usual) for index, ns in times.items() if ns >= least]
    return sorted(slow, key=lambda each: -each[1])
