"""Keys, priorities, quotas and zones, against formulas and other people's documents."""

import pytest

from harness import MS, SECOND, executor, scenario, semaphore

NAP = [{"sleep": {"exp": "10ms"}}]


@pytest.mark.parametrize("on_a_pool", [True, False])
def test_priorities_wait_as_cobham_says(lab, on_a_pool):
    """W(k) = W0 / ((1 - s(k - 1)) (1 - s(k))), and with exponential work W0 is the load x 10 ms."""
    rates = {"gold": 20, "silver": 25, "bronze": 30}
    steps = NAP if on_a_pool else [{"hold": "r", "do": NAP}]
    load = [
        {
            "task": kind,
            "on": "r" if on_a_pool else None,
            "rate": rate,
            "until": "3h",
            "priority": 2 - i,
        }
        for i, (kind, rate) in enumerate(rates.items())
    ]
    resource = (executor if on_a_pool else semaphore)(1, order="priority")
    figures = lab.summary(scenario(dict.fromkeys(rates, steps), load, {"r": resource}))["requests"]
    above = 0
    for kind, rate in rates.items():
        wait = 7.5 * MS / ((1 - above) * (1 - above - rate / 100))
        above += rate / 100
        assert figures[kind]["response_ns"]["mean"] == pytest.approx(wait + 10 * MS, rel=0.04)


@pytest.mark.parametrize("by", ["replicas", "locks"])
def test_each_partition_is_a_queue_of_its_own(lab, by):
    shares = [1 / k / sum(1 / j for j in range(1, 5)) for k in range(1, 5)]
    source = {"task": "a", "rate": 140, "until": "1h", "key": {"of": 4, "skew": 1}}
    if by == "locks":
        content = scenario(
            {"a": [{"hold": "s", "do": NAP}]}, [source], {"s": semaphore(1, per="key")}
        )
    else:
        group = {"replicas": 4, "balance": "by_key", "resources": {"p": executor()}}
        content = scenario({"a": NAP}, [source | {"on": "p"}], services={"g": group})
    mean = sum(share * SECOND / (100 - 140 * share) for share in shares)
    assert lab.summary(content)["requests"]["a"]["response_ns"]["mean"] == pytest.approx(
        mean, rel=0.04
    )


def test_keys_take_turns_and_the_longest_line_gives_way(lab):
    load = [
        {"task": "a", "on": "p", "count": 6},
        {"task": "b", "on": "p", "count": 2, "start": "1ms"},
    ]
    nap = [{"sleep": "10ms"}]
    run = lab.run(scenario({"a": nap, "b": nap}, load, {"p": executor(queue=5, order="turns")}))
    assert run.tasks("started") == [0, 1, 6, 2, 7, 3]
    assert run.tasks("rejected") == [5, 4]


def test_a_limit_for_each_key_outlasts_the_sweeping_of_others(lab):
    load = [{"task": "a", "every": "1ms", "count": 1000, "key": 10**9}]
    load.append({"task": "b", "every": "1ms", "count": 1000, "key": {"of": 10**9}})
    take = [{"take": "r", "timeout": "0s"}]
    limiter = {"type": "rate_limiter", "rate": 10, "per": "key"}
    run = lab.run(scenario({"a": take, "b": take}, load, {"r": limiter}))
    assert (run["requests.a.ok"], run["requests.b.ok"]) == (10, 1000)


@pytest.mark.parametrize(
    ("quota", "work", "tasks", "ms"),
    [("250m", "20ms", 1, 20), (0.4, "200ms", 1, 440), (1, "50ms", 4, 125), (2, "1s", 1, 1000)],
)
def test_a_quota_throttles_as_the_kernels_bandwidth_control_does(lab, quota, work, tasks, ms):
    load = [{"task": "a", "on": "s", "count": tasks}]
    run = lab.run(
        scenario({"a": [{"compute": work}]}, load, services={"s": {"cores": {"quota": quota}}})
    )
    assert run.times("completed") == [ms * MS] * tasks
    assert run["events"] == 1 + 5 * tasks


def test_services_share_a_machine_at_their_cost(lab):
    services = {"s": {"cores": "shared"}, "t": {"cores": "shared", "cost": 3}}
    load = [{"task": "a", "on": name, "count": 1} for name in services]
    run = lab.run(scenario({"a": [{"compute": "10ms"}]}, load, services=services, cores=1))
    assert run.times("completed") == [20 * MS, 40 * MS]


def test_restarts_back_off_as_the_kubelets_do(lab):
    service = {"memory": {"tasks": 1, "restart": {"base": "10s", "cap": "1min"}}}
    load = [{"task": "a", "on": "s", "rate": 1, "arrivals": "even", "until": "200s"}]
    load.append({"task": "a", "on": "s", "start": "1000s", "count": 2})
    run = lab.run(scenario({"a": [{"sleep": "2s"}]}, load, services={"s": service}))
    pauses = [
        up - down for down, up in zip(run.times("crashed"), run.times("restarted"), strict=False)
    ]
    assert pauses == [seconds * SECOND for seconds in (0, 10, 20, 40, 60, 60, 60, 0)]


def test_a_lost_zone_takes_traffic_until_it_is_noticed(lab):
    load = [
        {"task": "a", "on": name, "rate": 60, "arrivals": "even", "until": "10s"} for name in "st"
    ]
    services = {"s": {"replicas": 6, "notice": "2s"}, "t": {"replicas": 3, "notice": "1s"}}
    inject = [{"crash": "*", "zone": 1, "start": "1s"}]
    run = lab.run(scenario({"a": []}, load, services=services, zones=3, inject=inject))
    assert [(e["service"], e["replica"]) for e in run.events("crashed")] == [
        ("s", 1),
        ("s", 4),
        ("t", 1),
    ]
    assert run["requests.a.causes.crashed"] == (2 + 1) * 60 / 3


def test_slow_start_weighs_as_envoy_does(lab):
    """The integral of w / (1 + w) over the window, where w is max(0.1, t / D)."""
    load = [
        {"task": "a", "on": "s", "rate": 100, "arrivals": "even", "start": "1s", "until": "21s"}
    ]
    inject = [{"crash": "s", "replica": 0, "until": "1s"}]
    content = scenario(
        {"a": []}, load, services={"s": {"replicas": 2, "slow_start": "20s"}}, inject=inject
    )
    share = 0.1 * 0.1 / 1.1 + 0.9 - 0.597837  # the last is ln(2 / 1.1)
    assert lab.run(content)["services.s.replicas.0.offered"] == pytest.approx(2000 * share, abs=2)


def test_a_hang_ends_with_its_fault_and_a_burst_comes_at_once(lab):
    load = [{"task": "a", "every": "1s", "count": 5}]
    inject = [
        {"task": "a", "delay": "forever", "start": "1s", "until": "3.5s", "count": 2},
        {"burst": "a", "count": 2, "start": "3.7s"},
    ]
    run = lab.run(scenario({"a": []}, load, inject=inject))
    assert run.times("completed") == [ms * MS for ms in (0, 3000, 3500, 3500, 3700, 3700, 4000)]


def test_busy_shares_and_the_bill_cover_the_load_alone(lab):
    service = {"replicas": 2, "cores": "500m", "resources": {"p": executor()}}
    load = [{"task": "a", "on": "p", "rate": 1, "arrivals": "even", "start": "5s", "count": 20}]
    run = lab.run(scenario({"a": [{"compute": "2s"}]}, load, services={"s": service}))
    assert run["services.s.busy_share"] == run["resources.p.busy_share"] == pytest.approx(37 / 38)
    assert run["core_ns"] == 46 * SECOND


TWO = scenario(
    {"a": [{"sleep": "2s"}], "b": [{"fail": True}]},
    [{"task": "a", "count": 3}, {"task": "b", "count": 1}],
)


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"expect": {"requests.*.error_rate": 0}}, 3),
        ({"expect": {"requests.*.error_rate": 0, "requests.b.error_rate": 1}}, 0),
        ({"expect": {"requests.*.errors": 0}}, 2),
        ({"expect": {"all_requests.error_rate": 0.25}}, 0),
        (
            {
                "expect": {"all_requests.good": 0},
                "objectives": {"*": {"within": "1s"}, "a": {"slot": "2s"}},
            },
            0,
        ),
        (
            {
                "expect": {"all_requests.good": 3},
                "objectives": {"*": {"within": "1s"}, "a": {"within": "2s"}},
            },
            0,
        ),
        (
            {
                "expect": {"all_requests.error_rate": {"max": 1}},
                "until": "1s",
                "objectives": {"*": {"within": "5s"}},
            },
            4,
        ),
    ],
)
def test_goals_with_stars_and_totals(lab, keys, code):
    assert lab.evlab("check", lab.write(TWO | keys), "--seeds", 1).returncode == code


@pytest.mark.parametrize(
    "command",
    ["check", "chaos --only load", "find --max n=1..2", "tune --vary n=1,2", "sweep --vary n=1,2"],
)
def test_every_study_prints_the_caveats_at_its_top(lab, command):
    content = scenario(
        {"a": NAP},
        [{"task": "a", "rate": 20, "until": "2s"}],
        params={"n": 1},
        caveats={"cpu": "No CPU is known."},
        expect={"requests.a.error_rate": 0},
    )
    name, *options = command.split()
    done = lab.evlab(name, lab.write(content), *options, "--seeds", 1, "--no-verify")
    assert "CAVEAT: No CPU is known." in done.stdout.splitlines()[:3]


def test_a_goal_on_all_requests_is_undecided_while_one_kind_is_pending(lab):
    load = [{"task": "a", "rate": 200, "until": "20s"}, {"task": "b", "rate": 10, "until": "20s"}]
    content = scenario({"a": NAP, "b": [{"sleep": "60s"}]}, load, until="10s")
    content |= {"objectives": {"*": {"within": "20s"}}, "expect": {"all_requests.error_rate": 0}}
    path = lab.write(content)
    assert lab.evlab("check", path, "--seeds=1", "--no-verify").returncode == 4
    assert lab.evlab("run", path, "--verify").returncode == 4


def test_a_search_says_when_its_answer_has_no_replica_in_the_lost_zone(lab):
    load = [{"task": "a", "on": "s", "rate": 20, "until": "5s"}]
    content = scenario({"a": NAP}, load, services={"s": {"replicas": "$n"}}, zones=3)
    content |= {"params": {"n": 3}, "inject": [{"crash": "*", "zone": 1, "start": "2s"}]}
    path = lab.write(content | {"expect": {"all_requests.error_rate": 0}})
    said = lab.evlab("tune", path, "--vary=n=1..3", "--minimize=n", "--seeds=2", "--no-verify")
    assert "no replica is in that zone" in said.stdout


def test_a_range_takes_millicores(lab):
    """Ten requests a second of 45 ms need 0.45 cores."""
    load = [{"task": "a", "on": "s", "rate": 10, "arrivals": "even", "until": "20s"}]
    content = scenario({"a": [{"compute": "45ms"}]}, load, services={"s": {"cores": "$q"}})
    path = lab.write(content | {"params": {"q": 1}, "expect": {"backlog_growth": 0}})
    assert "q=0.5" in lab.evlab("find", path, "--min=q=100m..1000m:100m", "--no-verify").stdout
