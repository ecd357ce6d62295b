"""The lab against figures that a real JVM gave."""

import pytest

from harness import MS, SCENARIOS, executor, jdk_data, scenario


@pytest.mark.parametrize("case", jdk_data("executor-admission")["cases"], ids=lambda c: c["id"])
def test_admission_matches_by_task_id(lab, case):
    queue = "unlimited" if case["queue_capacity"] is None else case["queue_capacity"]
    pool = executor(core=case["core"], max=case["max"], queue=queue, on_full=case["policy"])
    # The JDK's gate held only workers, so whatever the caller runs is short.
    held = case["tasks"] if queue == "unlimited" else case["max"] + queue
    short = "1ms" if case["policy"] == "caller_runs" else "1s"
    sleeps = {"cycle": ["1s"] * held + [short] * case["tasks"]}
    load = [{"task": "job", "on": "pool", "count": case["tasks"]}]
    run = lab.run(scenario({"job": [{"sleep": sleeps}]}, load, {"pool": pool}))

    workers = {event["thread"] for event in run.events("worker_started")}
    starts = [
        (e["task"], e["thread"] in workers, e["t"] < 1000 * MS) for e in run.events("started")
    ]
    assert [task for task, worker, early in starts if worker and early] == case[
        "started_on_workers"
    ]
    assert [task for task, _, early in starts if not early] == case["queued"]
    assert [task for task, worker, _ in starts if not worker] == case["caller_ran"]
    assert run.tasks("rejected") == case["rejected"]
    assert run.tasks("discarded") == case["discarded"]
    assert sorted(run.tasks("completed")) == case["completed"]
    assert run["resources.pool.overflow"] == case["handler_calls"]
    assert run["resources.pool.peak_threads"] == case["largest_pool_size"]


@pytest.mark.parametrize("policy", ["abort", "caller_runs"])
def test_the_timed_pool_lies_within_what_the_jdk_measured(lab, policy):
    run = lab.run(SCENARIOS / "pool-rejection.json", case=policy.replace("_", "-"))
    measured = jdk_data("executor-timed")["about"]["summary"][policy]
    assert run["tasks.job.completed"] == measured["completed"]["median"]
    assert run["tasks.job.rejected"] == measured["rejected"]["median"]
    assert run["resources.pool.caller_runs"] == measured["caller_runs"]["median"]
    for name in ("p50", "p95"):
        bounds = measured[f"{name}_ms"]
        assert bounds["min"] <= run[f"tasks.job.latency_ns.{name}"] / MS <= bounds["max"]


@pytest.mark.parametrize("schedule", jdk_data("retry-schedule")["cases"], ids=lambda c: c["seed"])
@pytest.mark.parametrize(
    ("case", "policy"),
    [("no-retry", "no_retry"), ("unbounded", "unbounded"), ("bounded-backoff", "bounded_3")],
)
def test_attempts_per_request(lab, schedule, case, policy):
    run = lab.run(SCENARIOS / "retry-amplification.json", "--seed", schedule["seed"], case=case)
    observed = schedule["policies"][policy]
    attempts = run.tasks("attempt")
    assert [attempts.count(task) for task in range(12)] == observed["attempts_per_request"]
    assert run.tasks("failed") == observed["failed_requests"]


@pytest.mark.parametrize("case", jdk_data("java-random")["cases"], ids=lambda c: c["seed"])
@pytest.mark.parametrize("bound", [3, 4, 1000, 1073741825])
def test_java_int(lab, case, bound):
    steps = [{"repeat": 8, "do": [{"sleep": {"java_int": bound}}]}]
    run = lab.run(scenario({"a": steps}, seed=case["seed"]))
    assert [e["until"] - e["t"] for e in run.events("sleep")] == case[f"next_int_{bound}"]
