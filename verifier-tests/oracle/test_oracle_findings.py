"""Each finding fires when it should, and not otherwise."""

import os
import random

import pytest
from oracle_kit import burst, findings, jobs, record, sleep

from harness import MS, executor, semaphore, stealing
from horizon_property import movers
from random_scenarios import random_scenario, tangled_scenario

GATE = {"go": {"type": "gate"}}
HEARTBEAT = {"task": "beat", "every": "1ms"}


def found(scenario):
    return findings(record(scenario).verify())


def nested(count, threads=2, **call):
    """Jobs that wait for a child on their own pool."""
    steps = [sleep(1), {"call": "child", "on": "pool", **call}]
    return jobs(steps, count, executor(threads), tasks={"child": [sleep(30)]})


def amid_traffic(scenario, *sources, **tasks):
    """The same, cut off at 20 ms while other tasks come and go."""
    return scenario | {
        "tasks": scenario["tasks"] | {"beat": [sleep(1)]} | tasks,
        "load": [*scenario["load"], HEARTBEAT, *sources],
        "until": "20ms",
    }


def test_a_healthy_run_has_no_finding():
    assert found(nested(1)) == {}


def test_deadlock_gives_its_moment_groups_and_cycle():
    result = record(nested(3)).verify()
    deadlock = findings(result)["deadlock"]
    assert deadlock.message == (
        'deadlock at 1 ms: all 2 workers of "pool" wait for tasks queued on "pool"'
    )
    groups = [(group.count, group.kind, group.doing[:6]) for group in deadlock.groups]
    assert groups == [(2, "job", "hold a"), (1, "job", "queued"), (2, "child", "queued")]
    assert sorted(node.type for node in deadlock.cycle) == ["resource", "task", "task"]
    assert (result.verdict, result.exit_code) == ("valid", 3)


def test_a_deadlock_counts_only_the_workers_that_wait_for_the_queue():
    scenario = nested(2, threads=3)
    scenario["tasks"]["idler"] = [{"sleep": "forever"}]
    scenario["load"].append(burst("idler", on="pool"))
    message = found(scenario)["deadlock"].message
    assert message.endswith('2 of the 3 workers of "pool" wait for tasks queued on "pool"')


def test_a_declared_fault_is_expected():
    result = record(nested(2) | {"expect": {"findings": ["deadlock"]}}).verify()
    assert result.exit_code == 0
    assert findings(result)["deadlock"].declared


def test_a_declared_fault_must_show():
    assert record(nested(1) | {"expect": {"findings": ["deadlock"]}}).verify().exit_code == 3


def test_deadlock_is_found_while_other_traffic_flows():
    assert found(amid_traffic(nested(2)))["deadlock"].time_ns == MS


def test_deadlock_is_found_while_its_own_source_goes_on():
    scenario = nested(2) | {"load": [{"task": "job", "on": "pool", "every": "100us"}]}
    assert "deadlock" in found(scenario | {"until": "20ms"})


def test_a_cycle_with_a_working_child_is_no_deadlock():
    # Two jobs hold two of three workers; one child runs, and the other is queued behind it.
    assert found(amid_traffic(nested(2, threads=3))) == {}


def test_a_pending_timeout_is_no_deadlock():
    assert found(amid_traffic(nested(2, timeout="1s"))).keys() == {"stalled"}


def test_a_shutdown_to_come_is_no_deadlock():
    stop = [{"shutdown": "pool", "now": True}]
    assert found(amid_traffic(nested(2), burst("stop", start="1h"), stop=stop)).keys() == {
        "stalled"
    }


def test_a_pool_that_later_offers_will_grow_is_no_deadlock():
    scenario = nested(2)
    scenario["resources"]["pool"] = {"type": "executor", "core": 2, "max": 3, "queue": 5}
    assert "deadlock" in found(amid_traffic(scenario))
    later = burst("child", 9, on="pool", start="1h")
    assert found(amid_traffic(scenario, later)).keys() == {"stalled"}


def test_a_cancel_to_come_is_no_stranding():
    steps = [{"fork": "child", "as": "all"}, sleep(1000)]
    tasks = {"child": [{"sleep": "forever"}]}
    assert "stranded" in found(amid_traffic(jobs(steps, tasks=tasks)))
    assert found(amid_traffic(jobs([*steps, {"cancel": "all"}], tasks=tasks))) == {}


def test_a_gate_strands_only_if_nobody_can_open_it():
    scenario = jobs([{"await": "go"}], resources=GATE)
    assert found(amid_traffic(scenario)).keys() == {"stranded"}
    later = {"parent": [{"fork": "opener"}], "opener": [{"open": "go"}]}
    assert found(amid_traffic(scenario, burst("parent", start="1h"), **later)) == {}


def test_two_permits_each_deadlock_with_one_too_few():
    steps = [{"hold": "db", "do": [sleep(1), {"hold": "db", "do": [sleep(1)]}]}]
    assert "deadlock" in found(jobs(steps, 3, resources={"db": semaphore(3)}))
    assert found(jobs(steps, 3, resources={"db": semaphore(4)})) == {}


def test_a_join_on_a_discarded_task_is_stranded():
    steps = [{"call": "child", "on": "pool"}]
    pool = executor(1, queue=0, on_full="discard")
    assert found(jobs(steps, pool=pool, tasks={"child": []})).keys() == {"stranded"}


def test_a_stranding_dates_from_the_discard_and_names_it():
    scenario = jobs(
        [{"call": "child", "on": "pool"}],
        resources={"pool": executor(1, queue=1, on_full="discard_oldest")},
        tasks={"child": [sleep(10)]},
        # The second child is queued at 2 ms, and the third pushes it out at 4 ms.
        load=[burst("job", 3, every="2ms")],
    )
    stranded = found(scenario)["stranded"]
    assert stranded.time_ns == 4 * MS
    assert stranded.groups[0].doing == "wait in tasks.job[0] (join on a discarded task)"


def test_a_stealing_pool_stalls_at_its_ceiling():
    scenario = jobs(
        [{"managed": [{"await": "go"}]}],
        pool=stealing(1, max_threads=2, saturate=True),
        resources=GATE,
        tasks={"opener": [{"open": "go"}]},
        load=[burst("job", 2, on="pool"), burst("opener", on="pool", start="1ms")],
    )
    stalled = found(scenario)
    assert "thread ceiling" in stalled["deadlock"].message
    assert "thread_ceiling" in stalled
    scenario["resources"]["pool"]["max_threads"] = 3
    assert found(scenario) == {}


def test_no_prefix_of_a_run_that_finishes_shows_a_fault():
    steps = [
        {"fork": "sleeper", "as": "sleepers"},
        sleep(1),
        {"cancel": "sleepers"},
        {"hold": "db", "do": [{"call": "child", "on": "pool"}]},
        {"fork": "opener", "on": "forks"},
        {"await": "go"},
    ]
    resources = {"db": semaphore(1), "forks": stealing(1), **GATE}
    tasks = {"child": [sleep(1)], "opener": [{"open": "go"}], "sleeper": [{"sleep": "forever"}]}
    capture = record(jobs(steps, 2, executor(3), resources, tasks)).bare()
    assert capture.events[-1]["status"] == "quiescent"
    while capture.events:
        capture.events.pop()
        result = capture.verify()
        assert (result.verdict, result.findings) == ("unknown", []), len(capture.events)


@pytest.mark.thorough
def test_no_task_moves_after_a_prefix_has_accused_it():
    accused = 0
    for seed in range(int(os.environ.get("EVLAB_EXAMPLES", "200"))):
        chance = random.Random(seed)
        make = tangled_scenario if seed % 2 else random_scenario
        capture = record(make(chance) | {"limits": {"events": 300}}).bare()
        events = capture.events
        for cut in chance.choices(range(len(events)), k=6):
            capture.events = events[:cut]
            stalled = {t for finding in findings(capture.verify()).values() for t in finding.tasks}
            assert not stalled & movers(events[cut:]), (seed, cut)
            accused += len(stalled)
    assert accused > 0


def test_starvation_gives_its_span_and_what_waits_for_what():
    steps = [
        {"fork": "child"},
        sleep(5),
        {"try": [{"join": "all", "timeout": "35ms"}], "catch": []},
    ]
    scenario = jobs([*steps, {"open": "go"}], resources=GATE, tasks={"child": [{"await": "go"}]})
    assert found(scenario)["starvation"].message == (
        "starvation from 5 ms until a timeout at 40 ms: "
        'every task that could open "go" waits for tasks held at gate "go"'
    )


def test_starvation_is_a_deadlock_that_only_a_timeout_breaks():
    assert "starvation" in found(nested(2, timeout="10ms"))
    assert "starvation" not in found(nested(1, timeout="10ms"))


@pytest.mark.parametrize(
    ("steps", "faults"),
    [
        ([{"acquire": "db"}], {"permit_leak"}),
        ([{"acquire": "db"}, {"release": "db"}], set()),
        ([{"acquire": "db"}, {"fork": "releaser"}], set()),
        ([{"release": "db"}], {"over_release"}),
        (
            [{"release": "db"}, {"hold": "db", "do": [{"hold": "db", "do": []}]}],
            {"over_release", "over_capacity"},
        ),
    ],
)
def test_permit_faults(steps, faults):
    tasks = {"releaser": [sleep(1), {"release": "db"}]}
    result = found(jobs(steps, resources={"db": semaphore(1)}, tasks=tasks))
    assert result.keys() - {"orphan"} == faults


@pytest.mark.parametrize(
    ("on_timeout", "warnings"),
    [
        ("leave", {"wasted_work", "orphan"}),
        ("cancel", {"wasted_work", "orphan"}),
        ("interrupt", set()),
    ],
)
def test_work_after_a_timeout(on_timeout, warnings):
    call = {"call": "work", "timeout": "40ms", "on_timeout": on_timeout}
    result = record(jobs([call], tasks={"work": [sleep(100)]})).verify()
    assert findings(result).keys() == warnings
    assert result.summary["tasks"]["work"]["wasted_ns"] == (60 * MS if warnings else 0)
    assert result.exit_code == 0


def test_a_later_join_undoes_the_waste():
    steps = [{"try": [{"call": "work", "timeout": "4ms"}], "catch": []}, sleep(20), {"join": "all"}]
    assert found(jobs(steps, tasks={"work": [sleep(10)]})) == {}


@pytest.mark.parametrize(("failures", "amplifies"), [([1, 0], True), ([1, 0, 0], False)])
def test_amplification_begins_at_one_and_a_half(failures, amplifies):
    steps = [{"retry": "again", "do": [{"fail": {"first": {"cycle": failures}}}]}]
    assert ("amplification" in found(jobs(steps, 6))) == amplifies


@pytest.mark.parametrize(
    ("then", "unobserved"), [([], True), ([sleep(1)], True), ([{"join": "all"}], False)]
)
def test_a_failure_is_unobserved_unless_joined(then, unobserved):
    scenario = jobs([{"fork": "child"}, *then], tasks={"child": [{"fail": True}]})
    assert ("unobserved_failure" in found(scenario)) == unobserved


def test_queue_age_gives_the_moment_it_crossed():
    def queued_for(milliseconds):
        load = [burst("job", 2, on="pool", start="1s")]
        return found(jobs([sleep(milliseconds)], pool=executor(1), load=load))

    assert queued_for(5000) == {}
    assert queued_for(5001)["queue_age"].time_ns == 6000 * MS


def test_queue_age_in_a_stuck_run():
    assert "queue_age" in found(nested(2))
