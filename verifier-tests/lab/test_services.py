"""Fleets, against what must follow from a scenario with no service."""

import random

import pytest

from harness import GATE, MS, SECOND, executor, scenario, semaphore
from random_scenarios import random_scenario


def in_one_replica(content):
    keys = {key: content[key] for key in ("resources", "cores") if key in content}
    load = [source | {"on": source.get("on") or "only"} for source in content["load"]]
    rest = {key: value for key, value in content.items() if key not in keys}
    return rest | {"services": {"only": keys}, "load": load}


@pytest.mark.thorough
def test_one_replica_gives_the_request_figures_of_no_service(lab):
    compared = 0
    for seed in range(150):
        content = random_scenario(random.Random(seed), first_release=True)
        pools = (content["resources"].get(source.get("on"), {}) for source in content["load"])
        # A source's thread belongs to no replica, so it cannot run a task of one.
        if all(pool.get("on_full") != "caller_runs" for pool in pools):
            answers = [
                lab.evlab("run", lab.write(each), "--no-log", "--json").stdout
                for each in (content, in_one_replica(content))
            ]
            plain, served = (
                answer[answer.index('"requests"') : answer.index('"tasks"')] for answer in answers
            )
            assert plain == served, seed
            compared += 1
    assert compared > 100


def test_a_crash_gives_back_shared_permits_and_the_replica_comes_back_new(lab):
    content = scenario(
        {"a": [{"hold": "db", "do": [{"sleep": "10s"}]}], "b": [{"hold": "db", "do": []}]},
        [
            {"task": "a", "on": "p", "count": 2},
            {"task": "b", "count": 1, "start": "1ms"},
            {"task": "a", "on": "p", "count": 1, "start": "3s"},
        ],
        {"db": semaphore(1)},
        services={"s": {"resources": {"p": executor()}}},
        inject=[{"crash": "s", "start": "1s", "until": "2s"}],
    )
    run = lab.run(content)
    assert (run["requests.a.causes.crashed"], run["requests.a.ok"]) == (2, 1)
    assert (run["requests.b.response_ns.max"], run["duration_ns"]) == (999 * MS, 13 * SECOND)
    assert run.faults == set()


def test_only_a_probe_that_can_fail_keeps_a_deadlocked_run_alive(lab):
    def run(on):
        probe = {"task": "ping", "on": on, "restart": "5s"}
        return lab.run(
            scenario(
                {"a": [{"call": "ping", "on": "p"}], "ping": []},
                [{"task": "a", "on": "p", "count": 1}],
                services={"s": {"resources": {"p": executor()}, "probe": probe}},
            )
        )

    queued, apart = run("p"), run(None)
    assert (queued["status"], queued["duration_ns"]) == ("quiescent", 31 * SECOND)
    assert (apart["status"], apart.faults) == ("stuck", {"deadlock"})


def test_probes_go_on_while_a_pool_may_still_grow(lab):
    """The thread added at 35 s takes the permit that the probe needs, and hangs."""
    resources = {"p": executor(core=1, max=2, grow={"every": "35s"}), "db": semaphore(1), "g": GATE}
    run = lab.run(
        scenario(
            {
                "a": [{"await": "g"}],
                "b": [{"hold": "db", "do": [{"await": "g"}]}],
                "ping": [{"hold": "db", "do": []}],
            },
            [{"task": kind, "on": "p", "count": 1} for kind in "ab"],
            services={"s": {"resources": resources, "probe": {"task": "ping", "restart": "5s"}}},
        )
    )
    assert (run["status"], run["duration_ns"], run.faults) == ("quiescent", 61 * SECOND, set())


@pytest.mark.parametrize(("until", "code"), [("20s", 4), ("80s", 0)])
def test_a_deploy_that_has_not_finished_passes_nothing(lab, until, code):
    content = scenario(
        {"a": [{"sleep": "1ms"}], "boot": [{"sleep": "30s"}]},
        [{"task": "a", "on": "s", "rate": 5, "until": until}],
        services={"s": {"replicas": 2, "startup": {"task": "boot"}}},
        inject=[{"deploy": "s", "start": "5s", "unavailable": 0}],
        expect={"requests.a.down_ns": 0},
    )
    assert lab.evlab("check", lab.write(content), "--seeds", 1).returncode == code
