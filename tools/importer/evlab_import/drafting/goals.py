"""Goals that the model meets when calm, and can miss: each route's own, drawn from its traces."""

from math import ceil, sqrt

from ..amounts import duration_text, rounded
from ..notes import Json
from ..shown.calls import Call
from .draft import Draft

_TIMES_THE_TAIL = 3
_TIMES_FOR_A_MESSAGE = 10
_LEAST_NS = 50e6
_WITH_NO_TRACE_NS = 1e9
_ONE_POINT = 0.01
_DEVIATIONS = 5


def _most_errors(traced: list[Call], expected: float) -> float:
    share = sum(each.failed for each in traced) / max(1, len(traced))
    chance = _DEVIATIONS * sqrt(share * (1 - share) / max(expected, 1)) + bool(share) / max(
        expected, 1
    )
    return min(ceil(1000 * (share + _ONE_POINT + chance)) / 1000, 1)


def _most_ns(traced: list[Call], expected: float) -> float:
    """The p99 of a run with few requests is its slowest."""
    ordered = sorted(1000 * each.duration for each in traced)
    if not ordered:
        return _WITH_NO_TRACE_NS
    rank = 1 - 0.01 * min(1, expected / 1000) ** 2
    times = _TIMES_FOR_A_MESSAGE if traced[0].label.role == "consumer" else _TIMES_THE_TAIL
    return max(times * ordered[min(int(rank * len(ordered)), len(ordered) - 1)], _LEAST_NS)


def goals_of(kind: str, traced: list[Call], expected: float, pause_ns: float, draft: Draft) -> Json:
    """`pause_ns` is a wait that the model may add when all is well. The two params override
    these."""
    draft.params |= {"max_error_rate": None, "max_p99": None}
    most = duration_text(rounded(_most_ns(traced, expected) + pause_ns, 2))
    return {
        f"requests.{kind}.error_rate": {
            "max": f"$max_error_rate or {_most_errors(traced, expected):g}"
        },
        f"requests.{kind}.response_ns.p99": {"max": f"$max_p99 or {most}"},
    }
