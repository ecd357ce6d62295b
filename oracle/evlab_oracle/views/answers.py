"""What the users of a service saw over time: good answers, and how long answers took."""

from array import array
from collections import defaultdict
from collections.abc import Iterator

from ..accounts.fold import Accounts
from ..accounts.requests import UNANSWERED, Ledger, Requests, served
from ..result import Json
from ..units import LARGEST_INTEGER, SECOND

_MOST_BINS = 100
_MOST_KINDS = 8
# Fewer requests than this in a bin make no rate.
_LEAST_IN_A_BIN = 20


def over_time(accounts: Accounts) -> Json:
    """For the kinds of request that fared worst, and then the commonest."""
    requests = accounts.part(Requests)
    figures = {kind: each.figures for kind, each in accounts.part(served).items()}
    kinds = sorted(
        figures,
        key=lambda kind: (
            figures[kind]["down_ns"],
            _missed(figures[kind]),
            figures[kind]["offered"],
        ),
        reverse=True,
    )
    return {
        kind: _series(requests, requests.ledgers[kind], accounts.now)
        for kind in kinds[:_MOST_KINDS]
    }


def _missed(figures: Json) -> int:
    return int(figures["offered"] - figures["pending"] - figures["good"])


def _judged(ledger: Ledger) -> Iterator[tuple[int, int, bool, bool]]:
    """Each request's submit and response time, and whether it was good, and answered."""
    for period in ledger.periods.values():
        for since, response_ns in zip(period.good_at, period.good_ns, strict=True):
            yield since, response_ns, True, True
        for each in period.bad():
            yield each.submitted_at, each.response_ns, False, each.reason != UNANSWERED


def _round_width(least: float) -> int:
    widths: Iterator[int] = (step * 10**power for power in range(20) for step in (1, 2, 5))
    return next(width for width in widths if width >= least)


def _series(requests: Requests, ledger: Ledger, end: int) -> Json:
    bad = sum(1 for _ in ledger.bad())
    count = bad + sum(len(each.good_at) for each in ledger.periods.values())
    load = ledger.open_over_time
    until = min(load.first_at + ledger.load_ns(), end)
    if pending := sum(period.pending for period in ledger.periods.values()):
        # The youngest open requests are pending. Counting them would draw a fall that is not there.
        young = [task.submitted_at for task, (own, _) in requests.open.items() if own is ledger]
        until = min(until, young[-pending])
    bins = min(_MOST_BINS, count // _LEAST_IN_A_BIN)
    has_rate = bins >= 3 and load.instants >= _LEAST_IN_A_BIN and until > load.first_at
    rates = _by_submit(ledger, _round_width(until / bins), until) if has_rate else None
    return {"rates": rates, "totals": _by_answer(ledger, end), "count": count, "bad": bad}


def _by_submit(ledger: Ledger, width: int, until: int) -> Json:
    """The last bin takes in what is left, and is divided by its own width."""
    last = max(0, until // width - 1)
    good, responses = [0] * (last + 1), [array("q") for _ in range(last + 1)]
    for since, response_ns, is_good, answered in _judged(ledger):
        if since < until:
            index = min(since // width, last)
            good[index] += is_good
            # Its age at the end says nothing of how long it would have taken.
            responses[index].append(response_ns if answered else LARGEST_INTEGER)
    series: Json = {"width": width, "until": until, "good": [], "offered": [], "p50": [], "p99": []}
    for index, times in enumerate(sorted(each) for each in responses):
        begin = index * width
        seconds = (until - begin if index == last else width) / SECOND
        series["good"].append((begin, round(good[index] / seconds, 4)))
        series["offered"].append((begin, round(len(times) / seconds, 4)))
        for name, rank in (("p50", 50), ("p99", 99)):
            ns = times[-(-rank * len(times) // 100) - 1] if times else None
            series[name].append((begin, None if ns == LARGEST_INTEGER else ns))
    return series


def _by_answer(ledger: Ledger, end: int) -> Json:
    """For a burst or a handful: the good answers so far, and the slowest answer so far."""
    width = end // (4 * _MOST_BINS) + 1
    bins: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
    for since, response_ns, is_good, answered in _judged(ledger):
        if answered:
            each = bins[(since + response_ns) // width]
            each[:] = (
                max(each[0], since + response_ns),
                each[1] + is_good,
                max(each[2], response_ns),
            )
    good, slowest = [(0, 0)], [(0, 0)]
    for time, count, response_ns in sorted(bins.values()):
        good.append((time, good[-1][1] + count))
        slowest.append((time, max(slowest[-1][1], response_ns)))
    return {"good": good, "slowest": slowest[1:], "until": end}
