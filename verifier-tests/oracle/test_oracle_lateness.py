"""A real run says how late it was, and one that ends far behind has no verdict."""

import pytest
from oracle_kit import burst, jobs, record, sleep
from oracle_originals import full_pool

from evlab_oracle.terminal import render
from harness import MS


def stopped_at(milliseconds, scenario, events):
    """A real run's first events, all at time 0, and then its horizon."""
    capture = record(scenario | {"until": "1ms"}).bare()
    capture.header |= {"clock": "real", "run": "1166bdcf-e573-49ea-b538-22ca149a3f7f"}
    capture.header["scenario"]["until"] = f"{milliseconds}ms"
    capture.events[events:] = [{"t": milliseconds * MS, "ev": "end", "status": "horizon"}]
    return capture


@pytest.mark.parametrize(
    ("steps", "events", "due_ms"),
    [([sleep(5)], 0, 0), ([sleep(5)], 2, 0), ([sleep(5)], 3, 5), ([{"compute": "5ms"}], 3, 5)],
    ids=["arrival", "wake", "sleep", "compute"],
)
@pytest.mark.parametrize(("late_ms", "verdict"), [(1000, "valid"), (1001, "unknown")])
def test_a_turn_overdue_at_the_end(steps, events, due_ms, late_ms, verdict):
    result = stopped_at(due_ms + late_ms, jobs(steps), events).verify()
    assert (result.verdict, result.greatest_lateness_ns) == (verdict, late_ms * MS)


@pytest.mark.parametrize(("rate", "verdict"), [(1, "valid"), (20, "unknown")])
def test_poisson_arrivals_that_never_came(rate, verdict):
    scenario = jobs([], load=[burst("job", 100, rate=rate)])
    assert stopped_at(4000, scenario, 0).verify().verdict == verdict


def test_computes_that_share_a_processor_are_not_late():
    capture = record(jobs([{"compute": "1s"}], 4, until="1ms"))
    result = stopped_at(4000, capture.header["scenario"], len(capture.events) - 1).verify()
    assert (result.verdict, result.greatest_lateness_ns) == ("valid", 0)


def test_lateness_that_was_made_up_is_only_said():
    capture = record(jobs([sleep(5)])).bare()
    capture.header |= {"clock": "real", "run": "1166bdcf-e573-49ea-b538-22ca149a3f7f"}
    capture.shift(5 * MS, 2000 * MS)
    result = capture.verify()
    assert (result.verdict, result.to_json()["greatest_lateness_ns"]) == ("valid", 2000 * MS)
    assert "greatest lateness 2 s" in render(result)
    assert full_pool().verify().to_json()["greatest_lateness_ns"] is None
