"""What users see: error rate, response time, outages and recovery."""

import csv
import io
import re

import pytest

from harness import MS, SECOND, executor, scenario, semaphore

STEADY = [{"task": "a", "rate": 10, "arrivals": "even", "until": "60s"}]
WORK = {"a": [{"sleep": "20ms"}]}


def test_timeouts_count_in_the_response_time_and_come_first(lab):
    tasks = {"a": [{"call": "b", "timeout": "1s"}], "b": [{"sleep": "20ms"}]}
    content = scenario(tasks, STEADY, inject=[{"start": "6s", "task": "b", "slow": 250}])
    run = lab.run(content)
    assert (run["tasks.a.latency_ns.p99"], run["requests.a.response_ns.p50"]) == (20 * MS, SECOND)
    assert (run["requests.a.error_rate"], run["requests.a.causes.timeout"]) == (0.9, 540)
    assert (run["requests.a.down_ns"], run["requests.a.recovery_ns"]) == (54 * SECOND, None)
    for command in (["run", "s.json"], ["run", "s.json", "--verify"], ["check", "s.json"]):
        text = lab.evlab(*command).stdout
        assert "outage" in text[:700].lower()
        assert "90%" in text[:700]


def test_a_request_that_is_turned_away_is_an_error(lab):
    tasks = {"a": [{"hold": "s", "timeout": "0s", "do": [{"sleep": "950ms"}]}]}
    run = lab.run(scenario(tasks, STEADY, {"s": semaphore(1)}))
    assert (run["tasks.a.failed"], run["requests.a.error_rate"]) == (0, 0.9)


@pytest.mark.parametrize("unreached", [[], [{"start": "90s", "until": "99s", "load": 2}]])
def test_recovery_counts_from_the_end_of_the_injection(lab, unreached):
    """Ten stopped seconds queue 100 tasks. At 50 a second against 10, those that come in the next
    2.4 s still wait over 100 ms, so three more slots are down."""
    content = scenario(
        WORK,
        [STEADY[0] | {"on": "p"}],
        {"p": executor()},
        inject=[{"start": "10s", "until": "20s", "task": "a", "slow": 500}, *unreached],
        objectives={"a": {"within": "100ms"}},
    )
    run = lab.run(content)
    assert (run["requests.a.down_ns"], run["requests.a.recovery_ns"]) == (13 * SECOND, 3 * SECOND)
    assert "outage" in run.warnings


def test_background_failures_are_no_outage_in_200_seeds(lab):
    content = scenario({"a": [{"fail": 0.01}]}, [{"task": "a", "rate": 10, "until": "10min"}])
    rows = lab.evlab("sweep", lab.write(content), "--seeds", "200", "--csv", "-").stdout
    assert [row["requests.a.down_ns"] for row in csv.DictReader(io.StringIO(rows))] == ["0"] * 200
    assert "outage" not in lab.run(content).warnings


def test_a_healthy_service_cut_at_a_horizon_passes_a_tight_gate(lab):
    content = scenario(
        {"a": [{"sleep": {"exp": "200ms"}}]},
        [{"task": "a", "rate": 100}],
        until="30s",
        expect={"requests.a.error_rate": {"max": 0.001}, "requests.a.pending": {"min": 5}},
    )
    assert lab.evlab("check", lab.write(content)).returncode == 0


def test_ten_clients_that_hang_for_a_minute_are_an_outage(lab):
    content = scenario(
        {"a": [{"sleep": "100ms"}]},
        [{"task": "a", "clients": 10, "until": "80s"}],
        inject=[{"start": "10s", "until": "11s", "task": "a", "slow": 600}],
        objectives={"a": {"within": "1s"}},
    )
    run = lab.run(content)
    assert run["requests.a.down_ns"] == 60 * SECOND
    assert "outage" in run.warnings


def test_slots_double_until_there_are_at_most_2000(lab):
    run = lab.run(scenario(WORK, [{"task": "a", "every": "1000s", "count": 5}]))
    assert run["requests.a.slots.ns"] == 4 * SECOND
    assert run["requests.a.slots.offered"][::250] == [1] * 5


@pytest.mark.parametrize(("start", "offered"), [("0s", 3600), ("40s", 1600)])
def test_overlapping_load_factors_multiply(lab, start, offered):
    inject = [{"start": start, "load": 2}, {"start": start, "load": 3, "task": "a"}]
    assert lab.run(scenario(WORK, STEADY, inject=inject))["requests.a.offered"] == offered


@pytest.mark.parametrize(
    ("nap", "source", "rate"),
    [
        ("5s", {"rate": 10, "until": "8s"}, 10),
        ("20ms", {"rate": 2, "until": "8s"}, 2),
        ("20ms", {"rate": 500, "until": "8s", "on": "p"}, 50),
        ({"phases": [["0s", "100ms"], ["5s", "45s"]]}, {"clients": 2, "until": "6s"}, 2),
    ],
)
def test_good_a_second_is_what_was_answered_under_load(lab, nap, source, rate):
    """Long answers do not lower it, a queue that drains later does not raise it, and a hang
    counts as load."""
    source = source | {"task": "a"} | ({"arrivals": "even"} if "rate" in source else {})
    objectives = {"a": {"within": "1s"}} if "clients" in source else {}
    lab.write(scenario({"a": [{"sleep": nap}]}, [source], {"p": executor()}, objectives=objectives))
    text = lab.evlab("run", "s.json", "--verify").stdout + lab.evlab("check", "s.json").stdout
    shown = re.findall(r"([\d.]+) good a second", text) + re.findall(r"second +([\d.]+)", text)
    assert [float(each) for each in shown] == pytest.approx([rate] * 3, rel=0.005)
