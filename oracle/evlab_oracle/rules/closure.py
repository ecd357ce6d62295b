"""Closure: what the log says follows from the scenario, and its end tells the truth."""

from . import Rule

VALUES = Rule(
    "closure.values",
    "Plain, `cycle`, `phases` and `java_int` values are exact, and other draws lie in their range.",
)
DRAWS = Rule(
    "closure.draws",
    "The draws of each place fit its distribution; a true log fails with a chance below 1e-9.",
)
SUBJECTS = Rule(
    "closure.subjects",
    "A draw that is made once for a subject, a key or a branch, is the same each time within it.",
)
ARRIVALS = Rule(
    "closure.arrivals", "A source submits its own kind to its own pool, within its count and times."
)
LIMITS = Rule(
    "closure.limits", "A run stays within its limits, and a watchdog names one that it had reached."
)
END = Rule(
    "closure.end",
    "The status and time of `end` agree with the tasks, the turns still due and `until`.",
)
