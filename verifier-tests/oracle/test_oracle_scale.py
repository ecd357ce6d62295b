"""Work follows the events, and memory the live tasks. Both are counted, never timed."""

import cProfile
import pstats
import tracemalloc

import pytest
from oracle_kit import burst, jobs, record, sleep

from evlab_oracle.verify import verify
from harness import executor, semaphore, stealing
from which_build import IS_COMPILED

FOR_EVER = {"sleep": "forever"}
CHILD = {"child": [sleep(1)]}


def cut_off(scenario):
    """At a horizon the wait analysis runs in full, as it does not in a stuck run."""
    return scenario | {
        "tasks": scenario["tasks"] | {"later": []},
        "load": [*scenario["load"], burst("later", start="1h")],
        "until": "20ms",
    }


def deadlocked_queue(size):
    steps = [sleep(1), {"call": "child", "on": "pool"}]
    return cut_off(jobs(steps, size, executor(4), tasks=CHILD))


def cancelled(size):
    steps = [{"fork": "child", "on": "pool", "count": size, "as": "all"}, {"cancel": "all"}]
    return jobs(steps, pool=executor(1, remove_cancelled=True), tasks=CHILD)


def blocked_on_permits(size):
    steps = [{"hold": "db", "do": [sleep(1), {"hold": "db", "do": []}]}]
    return cut_off(jobs(steps, size, resources={"db": semaphore(size // 2)}))


def timing_out(size):
    steps = [{"hold": "db", "timeout": "1ms", "do": [sleep(5)]}]
    return jobs(steps, size, resources={"db": semaphore(size // 2)})


def blocked_at_a_gate(size):
    steps = [{"await": "go"}, {"open": "go"}]
    return cut_off(jobs(steps, size, resources={"go": {"type": "gate"}}))


def blocked_for_room(size):
    resources = {"full": executor(1, queue=1, on_full="block")}
    steps = [{"call": "child", "on": "full"}]
    return cut_off(jobs(steps, size, resources=resources, tasks={"child": [FOR_EVER]}))


def joined(size):
    return jobs([{"fork": "child", "count": size}, {"join": "all"}], 1, stealing(4), tasks=CHILD)


def polling(size, pool=None):
    """Each round leaves one more child unjoined, and looks at all of them in two ways."""
    joins = [{"join": "all", "timeout": "1ms", **of} for of in ({}, {"of": "all"})]
    steps = [{"fork": "child", "as": "all"}, *({"try": [each], "catch": []} for each in joins)]
    return jobs([{"repeat": size // 2, "do": steps}], 1, pool, tasks={"child": [sleep(10**7)]})


def polling_on_a_stealing_worker(size):
    scenario = polling(size, stealing(1))
    scenario["resources"]["other"] = executor(1)
    scenario["tasks"]["job"][0]["do"][0]["on"] = "other"
    return scenario


def cancelling_again(size):
    steps = [{"fork": "child", "as": "all"}, {"cancel": "all"}]
    return jobs([{"repeat": size, "do": steps}], tasks=CHILD)


def calls_to_verify(folder):
    profile = cProfile.Profile()
    assert profile.runcall(verify, str(folder)).verdict == "valid"
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "crowd",
    [
        deadlocked_queue,
        cancelled,
        blocked_on_permits,
        timing_out,
        blocked_at_a_gate,
        blocked_for_room,
        joined,
        polling,
        polling_on_a_stealing_worker,
        cancelling_again,
    ],
)
def test_ten_times_the_tasks_take_at_most_twelve_times_the_calls(crowd, tmp_path):
    small, large = (record(crowd(size)).write(tmp_path / str(size)) for size in (200, 2000))
    assert calls_to_verify(large) <= 12 * calls_to_verify(small)


def many_kinds(size):
    """They share one pool, and a surge takes them all down."""
    kinds = [f"kind{index}" for index in range(size)]
    return {
        "resources": {"web": executor(size * 2 // 5)},
        "tasks": {kind: [sleep(20)] for kind in kinds},
        "load": [{"task": kind, "on": "web", "rate": 2, "until": "10s"} for kind in kinds],
        "inject": [{"load": 15, "start": "3s", "until": "4s"}],
        "objectives": {kind: {"within": "100ms"} for kind in kinds},
    }


def test_four_times_the_kinds_take_at_most_five_times_the_calls(tmp_path, monkeypatch):
    # Calls are counted in this process alone.
    monkeypatch.setattr("evlab_oracle.running.sidecar._can_fork", lambda: False)
    small, large = (record(many_kinds(size)).write(tmp_path / str(size)) for size in (10, 40))
    assert calls_to_verify(large) <= 5 * calls_to_verify(small)


def peak_bytes_to_verify(folder):
    tracemalloc.start()
    try:
        assert verify(str(folder)).verdict == "valid"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(IS_COMPILED, reason="compiled code cannot be patched")
def test_a_task_that_has_ended_leaves_only_its_samples(tmp_path, monkeypatch):
    # The profile grows with the logarithm of a run, which in so short a one looks linear.
    monkeypatch.setattr("evlab_oracle.why.profile._FRAMES_TO_THE_RUN", 2)
    # Memory is traced in this process alone.
    monkeypatch.setattr("evlab_oracle.running.sidecar._can_fork", lambda: False)
    call = {"call": "child", "on": "pool", "timeout": "1ms", "on_timeout": "interrupt"}
    steps = [{"retry": "again", "attempts": 1, "do": [{"hold": "db", "do": [call]}]}]

    def peak_bytes(requests):
        scenario = jobs(
            steps,
            pool=executor(2),
            resources={"db": semaphore(2)},
            tasks={"child": [sleep(2)]},
            load=[burst("job", requests, every="1ms")],
        )
        return peak_bytes_to_verify(record(scenario).write(tmp_path / str(requests)))

    # A request leaves two samples of a wait. Any task that was kept would take over 250 bytes.
    assert peak_bytes(2200) - peak_bytes(200) < 2000 * 100
