"""Claim: what the files beside the log say agrees with the log."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..log.formats import FIGURES_OF_GIVING_UP, GIVES_UP_SINCE, LATER_FIGURES
from ..result import Json, Violation
from ..units import format_duration
from . import Rule, form, quote

SUMMARY = Rule(
    "claim.summary",
    "summary.json equals the summary rebuilt from the events, but for figures that an earlier "
    "format defined otherwise.",
)
KERNEL_TIME = Rule(
    "claim.kernel_time",
    "The kernel's wall time covers the run, and its CPU time covers the computes and fits the "
    "processors.",
)
KERNEL_THREADS = Rule(
    "claim.kernel_threads", "The kernel's peak thread count fits the threads that the log shows."
)
JFR_COUNTS = Rule(
    "claim.jfr_counts",
    "The flight recording is not empty, and its counts add up and match the log's events and "
    "virtual threads.",
    observed=True,
)

_MOST_DIFFERENCES = 5
_MAY_BE_NULL = ("recovery_ns", "response_ns", "error_rate", "good_share", "busy_share")
_CPU_SLACK_NS = 100_000_000
_SERVICE_THREADS = 4


class SummaryCheck:
    """Holds summary.json against the rebuilt summary, as far as its format goes."""

    def __init__(self, rebuilt: Json, kinds_given_up_on: Iterable[str]) -> None:
        self._rebuilt, number = rebuilt, rebuilt["format"]
        absent, older = [], []
        for pattern, (claimed_since, defined_since) in LATER_FIGURES.items():
            if number < claimed_since:
                absent.append(pattern)
            elif number < defined_since:
                older.append(pattern)
        if LATER_FIGURES["requests"][0] <= number < GIVES_UP_SINCE:
            for kind in kinds_given_up_on:
                older += (f"requests.{kind}.{name}" for name in FIGURES_OF_GIVING_UP)
                older += (f"windows.*.requests.{kind}.{name}" for name in FIGURES_OF_GIVING_UP)
        self._absent = {path for each in absent for path in _paths(rebuilt, each)}
        # Those that it claims by an older definition, of which only the form is checked.
        self.skipped = {path for each in older for path in _paths(rebuilt, each)}

    def violations(self, claimed: Json) -> list[Violation]:
        found = islice(self._differences("", claimed, self._rebuilt), _MOST_DIFFERENCES)
        return [Violation(rule.name, f"summary.json: {message}", []) for rule, message in found]

    def _differences(self, path: str, claimed: Any, rebuilt: Any) -> Iterator[tuple[Rule, str]]:
        if path in self.skipped:
            is_null = claimed is None and path.endswith(_MAY_BE_NULL)
            # Today's may be null where the older one was not.
            if path.endswith(".busy_share"):
                rebuilt = 0.0
            if not is_null and not _has_the_form_of(claimed, rebuilt):
                yield SUMMARY, f"{path} is {quote(claimed)}, which is no such figure"
            return
        if isinstance(claimed, list) and isinstance(rebuilt, list) and len(claimed) == len(rebuilt):
            claimed, rebuilt = dict(enumerate(claimed)), dict(enumerate(rebuilt))
        if isinstance(claimed, dict) and isinstance(rebuilt, dict):
            prefix = f"{path}." if path else ""
            due = {k: each for k, each in rebuilt.items() if f"{prefix}{k}" not in self._absent}
            for key in claimed:
                if key not in due:
                    yield form.ALLOWLIST, f"it may not hold the key {quote(prefix + key)}"
            for key, figure in due.items():
                if key in claimed:
                    yield from self._differences(f"{prefix}{key}", claimed[key], figure)
                else:
                    yield SUMMARY, f"{prefix}{key} is missing"
        elif type(claimed) is not type(rebuilt) or claimed != rebuilt:
            yield SUMMARY, f"{path} is {quote(claimed)}, but the events give {quote(rebuilt)}"


def _paths(figures: Json, pattern: str) -> Iterator[str]:
    first, _, rest = pattern.partition(".")
    for key in figures if first == "*" else figures.keys() & {first}:
        if rest:
            yield from (f"{key}.{path}" for path in _paths(figures[key], rest))
        else:
            yield key


def _has_the_form_of(claimed: Any, rebuilt: Any) -> bool:
    if isinstance(rebuilt, dict):
        has_its_keys = isinstance(claimed, dict) and claimed.keys() == rebuilt.keys()
        return has_its_keys and all(_has_the_form_of(claimed[k], rebuilt[k]) for k in rebuilt)
    if isinstance(rebuilt, list):
        return isinstance(claimed, list) and all(_has_the_form_of(each, 0) for each in claimed)
    return type(claimed) is (float if type(rebuilt) is float else int)


class Demands(NamedTuple):
    """What a log on the real clock must have asked of the kernel."""

    duration_ns: int
    computed_ns: int
    threads_at_once: int
    threads_accounted_for: int


def check_kernel(kernel: Json, processors: int, demands: Demands) -> None:
    wall, cpu, threads = kernel["wall_ns"], kernel["cpu_ns"], kernel["peak_threads"]
    if wall < demands.duration_ns:
        raise KERNEL_TIME.broken(
            f"kernel.json: wall_ns is {wall}, but the log lasts {demands.duration_ns}"
        )
    if cpu < demands.computed_ns:
        raise KERNEL_TIME.broken(
            f"kernel.json: cpu_ns is {cpu}, but the log's computes need {demands.computed_ns}"
        )
    if cpu > processors * (wall + _CPU_SLACK_NS):
        raise KERNEL_TIME.broken(
            f"kernel.json: {processors} processors cannot compute {format_duration(cpu)} "
            f"in {format_duration(wall)}"
        )
    least, most = demands.threads_at_once + 1, demands.threads_accounted_for + _SERVICE_THREADS
    if not least <= threads <= most:
        raise KERNEL_THREADS.broken(
            f"kernel.json: peak_threads is {threads}, but the log allows {least} to {most}"
        )


def check_jfr(jfr: Json, events: int, virtual_threads: int) -> None:
    counts = jfr["counts"]
    if jfr["size_bytes"] == 0:
        raise JFR_COUNTS.broken("jfr.json: the recording is empty")
    due = {"evlab.Transition": events, "jdk.VirtualThreadStart": virtual_threads}
    for name, number in due.items():
        if counts[name] != number:
            raise JFR_COUNTS.broken(f"jfr.json: {name} is {counts[name]}, but the log has {number}")
    if counts["jdk.VirtualThreadEnd"] > virtual_threads:
        raise JFR_COUNTS.broken("jfr.json: more virtual threads end than started")
    if jfr["events"] != (total := sum(counts.values())):
        raise JFR_COUNTS.broken(f"jfr.json: events is {jfr['events']}, but the counts make {total}")
