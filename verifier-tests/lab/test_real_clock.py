"""Real threads. Nothing here expects a time, only a legal run."""

import json
import re

import pytest

from harness import GATE, MS, SCENARIOS, executor, quietly, scenario, semaphore, stealing

REAL = "--clock", "real"
NOW_AND_THEN = {"uniform": ["0s", "150us"]}


def test_a_run_that_cannot_move_ends_as_stuck(lab):
    run = lab.run(SCENARIOS / "helping.json", *REAL, case="one-fixed-worker")
    assert (run["status"], run.faults) == ("stuck", {"deadlock"})


@pytest.mark.parametrize("work", ["sleep", "compute"])
def test_the_wall_limit_ends_any_work(lab, work):
    run = lab.run(scenario({"a": [{work: "1h"}]}, limits={"wall": "50ms"}), *REAL)
    assert run.events("end", status="watchdog", limit="wall")


def test_the_thread_limit_is_a_watchdog(lab):
    content = scenario(
        {"a": [{"sleep": "1h"}]}, [{"task": "a", "count": 50}], limits={"threads": 10}
    )
    assert lab.run(content, *REAL).events("end", status="watchdog", limit="threads")


def test_compute_takes_the_processors_time_and_cores_is_ignored_with_a_warning(lab):
    path = lab.write(scenario({"a": [{"compute": "30ms"}]}, cores=1))
    assert "cores" in lab.evlab("run", path, *REAL).stderr
    assert lab.run(path, *REAL).result.kernel["cpu_ns"] >= 30 * MS


def test_repeats_stand_one_by_one_beside_the_virtual_run(lab):
    done = lab.evlab("run", SCENARIOS / "bulkhead.json", "--case", "queue", *REAL, "--repeat", "3")
    assert re.search(r"queue/1 +queue/2 +queue/3 +queue \(virtual\)", done.stdout)
    summaries = (lab.folder / "evlab-out/bulkhead/queue").glob("[123]/summary.json")
    assert len({json.loads(path.read_text())["run"] for path in summaries}) == 3


@pytest.mark.thorough
def test_ten_thousand_threads_at_once(lab):
    main = [{"fork": "a", "count": 10_000}, {"settle": True}, {"open": "go"}, {"join": "all"}]
    tasks = {"main": main, "a": [{"await": "go"}]}
    run = lab.run(scenario(tasks, resources={"go": GATE}, limits={"wall": "10min"}), *REAL)
    assert run["tasks.a.completed"] == 10_000
    assert run.result.kernel["peak_threads"] > 10_000


@pytest.mark.parametrize("fair", [True, False])
def test_grant_timeout_and_cancel_race_with_one_winner(lab, fair):
    holder = [{"hold": "lock", "timeout": NOW_AND_THEN, "do": [{"sleep": NOW_AND_THEN}]}]
    caller = [quietly({"call": "holder", "timeout": NOW_AND_THEN, "on_timeout": "interrupt"})]
    load = [{"task": "caller", "clients": 6, "count": 1000}]
    resources = {"lock": semaphore(2, fair=fair)}
    content = scenario(
        {"caller": caller, "holder": holder}, load, resources, limits={"wall": "10min"}
    )
    run = lab.run(content, *REAL)
    assert run["tasks.caller.completed"] == 1000
    assert run["resources.lock.acquired"] == run["resources.lock.released"]


@pytest.mark.parametrize("pool", [executor(2), executor(queue=0, on_full="block"), stealing(2)])
def test_a_wake_before_the_park_is_not_lost(lab, pool):
    """An empty child ends while its parent is still on its way to sleep."""
    tasks = {"a": [{"repeat": 500, "do": [{"call": "b", "on": "p"}]}], "b": []}
    content = scenario(tasks, [{"task": "a", "count": 3}], {"p": pool}, limits={"wall": "10min"})
    assert lab.run(content, *REAL)["tasks.b.completed"] == 1500


def test_scaling_on_cpu_is_refused_by_name(lab):
    services = {"s": {"autoscale": {"max": 3, "target": 0.5, "request": 1}}}
    content = scenario({"a": []}, [{"task": "a", "on": "s", "count": 1}], services=services)
    done = lab.evlab("run", lab.write(content), "--clock", "real")
    assert done.returncode == 2
    assert "services.s.autoscale" in done.stderr
