"""Caches, deliveries, subjects and ramps, as the oracle reads them."""

import math

import pytest
from forged_caches import LOOKUP, cached, choosing, delivering, ramping
from forged_flow import hedging
from oracle_kit import burst, findings, observed, record, rules, run_oracle, sleep

from evlab_oracle.model.popularity import Popularity
from harness import MS, executor, quietly


def summary_of(scenario):
    result = record(scenario).verify()
    assert result.verdict == "valid"
    return result.summary


def causes_in(scenario):
    causes = summary_of(scenario)["requests"]["job"]["causes"]
    return {cause: count for cause, count in causes.items() if count}


@pytest.mark.parametrize("skew", [0, 0.5, 1, 1.000000001, 2.5, 10])
def test_the_chances_of_keys_beyond_the_head_are_those_of_the_plain_sum(skew):
    weights = [key**-skew for key in range(1, 50_001)]
    popularity = Popularity(len(weights), skew)
    for key in (1, 1000, 1001, 20_000, 50_000):
        due = math.fsum(weights[:key]) / math.fsum(weights)
        assert popularity.chance_up_to(key) == pytest.approx(due, abs=1e-12)


def test_lookups_during_one_load_are_coalesced_and_later_ones_hit():
    # At 0, 4, 8, 12 and 16 ms; the load ends at 10.
    cache = summary_of(cached(count=5, every="4ms", coalesce=True))["resources"]["c"]
    assert [cache[key] for key in ("misses", "coalesced", "hits", "lookups")] == [1, 2, 2, 5]
    assert (cache["hit_share"], cache["peak_queued"], cache["oldest_queued_ns"]) == (0.4, 2, 6 * MS)


def test_waiters_share_the_cause_of_their_loaders_error():
    scenario = cached([LOOKUP | {"miss": [{"call": "db"}]}], count=3, coalesce=True)
    scenario["tasks"]["db"] = [sleep(5), {"fail": True, "error": "invalid"}]
    assert causes_in(scenario) == {"invalid": 3}


def test_a_waiter_knows_its_loader_through_a_handover():
    # Task 0's deadline passes at 5 ms, so task 1 takes over, and task 2 waits on.
    steps = [{"deadline": {"cycle": ["5ms", "1s", "1s"]}, "do": [LOOKUP]}]
    loaders = {}

    def watch(accounts):
        def note(task, event):
            if event["ev"] in ("waiting", "took_over") and 2 in accounts.tasks:
                loader = accounts.resources["c"].loader_for(accounts.tasks[2])
                loaders[event["ev"]] = loader and loader.id

        accounts.watcher = note

    assert record(cached(steps, 3, coalesce=True)).verify(on_accounts=watch).verdict == "valid"
    assert loaders == {"waiting": 0, "took_over": 1}


def test_a_load_that_needs_the_worker_of_its_waiter_is_a_deadlock():
    scenario = cached([LOOKUP | {"miss": [sleep(1), {"call": "db", "on": "pool"}]}], coalesce=True)
    scenario["resources"]["pool"] = executor(1)
    scenario["tasks"]["db"] = []
    scenario["load"] = [burst("job"), burst("job", on="pool")]
    deadlock = findings(record(scenario).verify())["deadlock"]
    assert 'the one loader of "c" waits' in deadlock.message


def test_a_waiter_whose_loader_is_at_work_at_the_horizon_is_not_stuck():
    assert findings(record(cached(coalesce=True) | {"until": "5ms"}).verify()) == {}


def test_a_message_that_outlasts_its_visibility_is_delivered_again():
    # Copies start at 0, 10 and 20 ms, and the first completes at 25.
    summary = summary_of(delivering())
    assert summary["retries"]["work"]["attempts"] == 3
    assert summary["tasks"]["work"]["wasted_ns"] == (10 + 20) * MS


def test_a_deadlock_calls_a_delivery_by_its_own_name():
    scenario = delivering(on="pool", attempts=1)
    scenario |= {"resources": {"pool": executor(1)}, "load": [burst("job", on="pool")]}
    deadlock = findings(record(scenario).verify())["deadlock"]
    assert deadlock.groups[0].doing.endswith("wait in tasks.job[0] (deliver)")


def test_a_dead_letter_has_the_cause_of_its_last_failure():
    wrong, late = (
        [{"fail": {"cycle": c}, "error": e}] for c, e in (([1, 0], "invalid"), ([1], "open"))
    )
    assert causes_in(delivering(wrong + late, attempts=2)) == {"open": 1}


def test_a_cancelled_loser_is_not_the_cause_of_a_hedges_error():
    scenario = hedging(errors=["fault"])
    scenario["tasks"]["work"] = [
        {"sleep": {"cycle": ["100ms", "1ms"]}},
        {"fail": True, "error": "invalid"},
    ]
    assert causes_in(scenario) == {"invalid": 1}


def test_a_draw_that_a_subject_repeats_counts_once():
    capture = record(choosing("request"))
    branches = [event["value"] for event in capture.all("chose") if "choose[" not in event["step"]]
    assert (len(branches), len(set(branches)), capture.verify().verdict) == (40, 1, "valid")


def test_an_even_ramp_has_one_arrival_for_each_whole_area():
    assert summary_of(ramping(0, 101, arrivals="even"))["sources"][0]["offered"] == 50


@pytest.mark.parametrize(
    "scenario",
    [cached(), delivering(), hedging(errors=["fault"]), choosing("attempt"), ramping(5, 5)],
)
def test_an_earlier_format_refuses_the_new_keys(scenario):
    capture = record(scenario).bare()
    capture.header["format"] = 2
    assert rules(capture.verify()) == ["form.scenario"]


def test_an_observed_log_may_not_declare_a_cache():
    assert rules(observed({"c": {"type": "cache"}}, format=3).verify()) == ["form.scenario"]


def test_the_views_tell_of_lookups(tmp_path):
    scenario = cached([quietly(LOOKUP)], coalesce=True, inject=[{"flush": "c", "start": "1ms"}])
    folder = record(scenario).write(tmp_path / "capture")
    story = run_oracle("explain", folder, "--task", 1).stdout
    assert 'looks up key 1 in "c": coalesced' in story
    assert 'waits for another task to load its key of "c" for 10 ms' in story
    for view, name in (("report", "report.html"), ("trace", "trace.json")):
        assert run_oracle(view, folder, "--out", tmp_path / name).returncode == 0
    assert "flush c" in (tmp_path / "report.html").read_text()
