"""Caches, curves and redelivery against closed formulas."""

import math

import pytest

from harness import MS, SECOND, executor, scenario


def hit_share(lab, rate=1000, **cache):
    tasks = {"get": [{"lookup": "c", "miss": []}]}
    load = [{"task": "get", "rate": rate, "count": 300_000}]
    summary = lab.summary(scenario(tasks, load, {"c": {"type": "cache", "warm": False, **cache}}))
    return summary["resources"]["c"]["hit_share"]


@pytest.mark.parametrize("asked_in_a_ttl", [0.5, 1, 9])
def test_a_key_that_is_asked_x_times_a_ttl_hits_x_of_1_plus_x(lab, asked_in_a_ttl):
    share = hit_share(lab, rate=100 * asked_in_a_ttl, keys=100, ttl="1s")
    assert share == pytest.approx(asked_in_a_ttl / (1 + asked_in_a_ttl), abs=0.005)


def test_lru_over_even_keys_hits_size_of_keys(lab):
    assert hit_share(lab, keys=1000, size=300) == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize("skew", [0.6, 1])
def test_lru_over_skewed_keys_follows_che(lab, skew):
    weights = [key**-skew for key in range(1, 2001)]
    total = sum(weights)
    chances = [each / total for each in weights]
    low, high = 0, 1e6
    for _ in range(50):
        time = (low + high) / 2
        kept = sum(-math.expm1(-each * time) for each in chances)
        low, high = (time, high) if kept < 200 else (low, time)
    expected = sum(each * -math.expm1(-each * low) for each in chances)
    assert hit_share(lab, keys=2000, size=200, skew=skew) == pytest.approx(expected, abs=0.007)


CURVE = {"curve": [[4, 4], [64, 3], [256, 1]]}
CORES_AT = {2: 2, 4: 4, 34: 3.5, 160: 2, 500: 1}


@pytest.mark.parametrize("tasks", CORES_AT)
def test_tasks_on_a_curve_share_what_it_gives(lab, tasks):
    content = scenario({"q": [{"compute": "10ms"}]}, [{"task": "q", "count": tasks}], cores=CURVE)
    slowest = lab.run(content)["tasks.q.latency_ns.max"]
    assert slowest == pytest.approx(tasks * 10 * MS / CORES_AT[tasks], rel=1e-6)


@pytest.mark.parametrize("clients", CORES_AT)
def test_a_closed_loop_on_a_curve_gets_its_throughput(lab, clients):
    load = [{"task": "q", "clients": clients, "until": "100s"}]
    summary = lab.summary(scenario({"q": [{"compute": {"exp": "1ms"}}]}, load, cores=CURVE))
    assert summary["tasks"]["q"]["completed"] / 100 == pytest.approx(
        1000 * CORES_AT[clients], rel=0.02
    )


def consumed(lab, work, messages, consumers):
    tasks = {"m": [{"deliver": "h", "on": "p", "visibility": "10s"}], "h": [{"sleep": work}]}
    return lab.run(scenario(tasks, [{"task": "m", "count": messages}], {"p": executor(consumers)}))


@pytest.mark.parametrize(("work", "deliveries"), [("9s", 1), ("11s", 2), ("19s", 2), ("21s", 3)])
def test_a_message_comes_again_each_time_its_visibility_runs_out(lab, work, deliveries):
    assert consumed(lab, work, 20, 100)["retries.h.attempts"] == 20 * deliveries


def test_a_backlog_alone_causes_no_duplicate(lab):
    run = consumed(lab, "9s", 50, 1)
    assert (run["retries.h.attempts"], run["requests.m.response_ns.max"]) == (50, 450 * SECOND)


def test_a_waiter_takes_over_from_a_loader_that_crashes(lab):
    content = scenario(
        {"get": [{"lookup": "c", "miss": [{"sleep": "1s"}]}]},
        [{"task": "get", "on": "s", "count": 2}],
        {"c": {"type": "cache", "warm": False, "coalesce": True}},
        services={"s": {"replicas": 2}},
        inject=[{"crash": "s", "replica": 0, "start": "400ms"}],
    )
    assert lab.run(content).times("completed") == [1400 * MS]
