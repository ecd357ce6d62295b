"""Each fact of jdk/lifecycle-facts.json, staged as a scenario. The gate opens at 100 ms."""

import pytest

from harness import GATE, MS, executor, quietly, scenario, semaphore
from jdk_facts import Facts

facts = Facts("lifecycle-facts")
PAUSE = {"sleep": "1ms"}
OPENS_AT = 100 * MS
KINDS = {
    "held": [{"await": "gate"}],
    "stubborn": [{"await": "gate", "on_interrupt": "ignore"}],
    "quick": [{"sleep": "1ms"}],
    "next": [{"sleep": "1ms"}],
    "thrower": [{"fail": True}],
    "unchecked": [{"compute": "5ms"}],
    "taker": [{"acquire": "permits"}],
    "late-taker": [{"compute": "5ms"}, {"acquire": "permits"}],
    "opener": [{"open": "gate"}],
}


def submit(kind, **keys):
    return {"fork": kind, "on": "pool", "as": kind, **keys}


def stage(lab, steps, pool=None, permits=0):
    resources = {"pool": pool or executor(), "gate": GATE, "permits": semaphore(permits)}
    load = [{"task": "main", "count": 1}, {"task": "opener", "count": 1, "start": "100ms"}]
    return lab.run(scenario({"main": steps, **KINDS}, load, resources))


def before_gate(run, event, kind):
    return any(time < OPENS_AT for time in run.times(event, kind=kind))


def test_every_fact_is_tested_or_listed_as_not_modelled():
    assert facts.unaccounted() == set()


@facts("cancel_queued_leave", "cancel_queued_purge", "cancel_queued_remove")
def test_a_cancelled_task_keeps_its_slot_until_removed(lab, fact, jdk):
    steps = [
        submit("held"),
        submit("quick"),
        {"cancel": "quick"},
        {"snapshot": "s"},
        submit("next"),
    ]
    run = stage(lab, steps, executor(queue=1, remove_cancelled=fact != "cancel_queued_leave"))
    assert run["snapshots.s.pool.queued"] == jdk["queue_size_before_next_offer"]
    assert run["tasks.next.rejected"] == (jdk["next_offer_threw"] != "none")
    assert run["tasks.quick.started"] == jdk["cancelled_body_ran"]


@facts("cancel_false_running")
def test_a_second_cancel_cannot_add_an_interrupt(lab, fact, jdk):
    steps = [submit("held"), PAUSE, {"cancel": "held", "interrupt": False}, {"cancel": "held"}]
    run = stage(lab, [*steps, {"join": "all"}])
    assert run["tasks.held.cancelled"] == jdk["is_cancelled"]
    assert bool(run.events("interrupt_observed")) == jdk["interrupt_seen"]
    assert before_gate(run, "work_exited", "held") == jdk["work_exited_before_gate"]
    assert before_gate(run, "failed", "main") == (jdk["get_threw"] == "CancellationException")


@facts("cancel_after_completion")
def test_a_cancel_after_the_outcome_changes_nothing(lab, fact, jdk):
    steps = [submit("quick"), submit("thrower"), {"sleep": "5ms"}]
    run = stage(lab, [*steps, {"cancel": "quick"}, {"cancel": "thrower"}])
    assert run["tasks.quick.cancelled"] == jdk["cancel_returned"]
    assert run["tasks.thrower.cancelled"] == jdk["failed_task_cancel_returned"]


@facts("get_timeout")
def test_a_timeout_leaves_the_task_to_be_joined_later(lab, fact, jdk):
    timed = [quietly({"join": "all", "timeout": timeout}) for timeout in ("40ms", "0s")]
    run = stage(lab, [submit("held"), *timed, {"join": "all"}])
    assert [e["result"] for e in run.events("waiter_returned")] == ["timeout", "timeout", "ok"]
    assert run["tasks.held.cancelled"] == jdk["is_cancelled"]
    assert before_gate(run, "work_exited", "held") == jdk["work_exited_before_gate"]


@facts("cancel_true_swallowed", "cancel_true_cooperative")
def test_only_the_body_decides_when_a_cancelled_task_frees_its_worker(lab, fact, jdk):
    kind = "stubborn" if "swallowed" in fact else "held"
    run = stage(lab, [submit(kind), submit("next"), PAUSE, {"cancel": kind}])
    assert before_gate(run, "cancelled", kind) == jdk["is_cancelled"]
    assert before_gate(run, "interrupt_observed", kind) == jdk["interrupt_seen"]
    assert before_gate(run, "work_exited", kind) == jdk["work_exited_before_gate"]
    assert before_gate(run, "started", "next") == jdk["next_task_ran_before_gate"]


@facts("interrupt_flag_between_tasks")
def test_a_worker_clears_the_mark_between_tasks(lab, fact, jdk):
    run = stage(lab, [submit("unchecked"), submit("next"), PAUSE, {"cancel": "unchecked"}])
    assert bool(run.events("cancel_signal")) == jdk["flag_set_when_first_task_returned"]
    assert bool(run.events("interrupt_observed")) == jdk["flag_set_in_next_task"]


@facts("discard_future", "discard_oldest_future")
def test_a_discarded_tasks_future_never_completes(lab, fact, jdk):
    steps = [submit("held"), submit("quick"), submit("next"), {"join": "all", "timeout": "1s"}]
    run = stage(lab, steps, executor(queue=1, on_full=fact.removesuffix("_future")))
    assert run["tasks.quick.completed"] == jdk["a_done"]
    assert run["tasks.next.completed"] == jdk["b_done"]
    assert run["tasks.main.errors.timeout"] == (jdk["dropped_timed_get_threw"] != "none")


@facts("caller_runs_after_shutdown", "abort_after_shutdown", "discard_oldest_after_shutdown")
def test_submitting_after_a_shutdown(lab, fact, jdk):
    steps = [submit("held"), submit("quick"), {"shutdown": "pool"}, submit("next")]
    run = stage(lab, steps, executor(queue=2, on_full=fact.removesuffix("_after_shutdown")))
    assert run["tasks.main.errors.rejected"] == (jdk["submit_threw"] != "none")
    assert run["tasks.next.started"] == jdk["body_ran"]
    assert run["tasks.quick.completed"] == jdk["earlier_queued_task_ran"]


@facts("shutdown", "shutdown_now")
def test_shutdown(lab, fact, jdk):
    steps = [submit("stubborn"), submit("quick", count=4), {"cancel": "quick", "index": 1}, PAUSE]
    run = stage(lab, [*steps, {"shutdown": "pool", "now": fact != "shutdown"}, {"snapshot": "s"}])
    assert run["snapshots.s.pool.queued"] == jdk["queue_size_after_call"]
    assert bool(run.events("interrupt_observed")) == jdk["task0_interrupted"]
    assert run["tasks.stubborn.cancelled"] == jdk["task0_is_cancelled"]
    assert [index + 1 for index in run.order("started", "quick")] == jdk["queued_ids_that_ran"]
    drained = run.order("drained", "quick")
    assert [index not in drained for index in range(4)] == jdk["futures_1_to_4_done"]


@facts("core0_unbounded_queue")
def test_an_unbounded_queue_never_grows_the_pool(lab, fact, jdk):
    run = stage(lab, [submit("held"), submit("quick", count=9)], executor(core=0, max=8))
    assert run["resources.pool.peak_queued"] == jdk["queued_while_held"]
    assert run["resources.pool.peak_threads"] == jdk["largest_pool_size"]
    assert [index + 1 for index in run.order("started", "quick")] == jdk["run_order"]


@facts("below_core_prefers_new_thread")
def test_below_core_a_new_thread_beats_an_idle_one(lab, fact, jdk):
    run = stage(lab, [submit("quick"), {"sleep": "5ms"}, submit("next")], executor(2))
    assert run["resources.pool.peak_threads"] == jdk["pool_size_after_second_task"]


@facts("keep_alive_shrink")
def test_idle_workers_above_core_retire(lab, fact, jdk):
    steps = [submit("held", count=5), {"sleep": "150ms"}, submit("quick"), {"sleep": "1s"}]
    run = stage(lab, [*steps, submit("next")], executor(core=2, max=5, queue=0, keep_alive="80ms"))
    retired = run.times("worker_retired")
    assert run["resources.pool.peak_threads"] - len(retired) == jdk["size_when_idle"]
    assert min(retired) >= OPENS_AT + 80 * MS


@facts("task_throws_via_submit")
def test_a_failure_keeps_its_worker(lab, fact, jdk):
    run = stage(lab, [submit("thrower"), submit("next")])
    assert len(run.events("worker_started")) == jdk["threads_created"]


@facts("semaphore_fair_order")
def test_a_fair_semaphore_grants_in_order(lab, fact, jdk):
    releases = {"repeat": 5, "do": [PAUSE, {"release": "permits"}]}
    run = stage(lab, [{"fork": "taker", "count": 5}, releases])
    assert run.order("acquired", "taker") == jdk["grant_order"]


@facts("semaphore_over_release")
def test_an_over_release_adds_permits(lab, fact, jdk):
    steps = [{"release": "permits"}] * 2 + [{"fork": "taker", "count": 9}]
    run = stage(lab, steps, permits=3)
    assert run["resources.permits.acquired"] == jdk["acquirable"]
    assert "over_release" in run.faults


@facts("semaphore_interrupted_waiter")
def test_an_interrupted_waiter_leaves_the_line(lab, fact, jdk):
    steps = [{"fork": "taker", "as": "t"}, PAUSE, {"cancel": "t"}, {"snapshot": "s"}]
    run = stage(lab, [*steps, {"release": "permits"}, {"fork": "late-taker", "count": 2}])
    assert run["snapshots.s.permits.queued"] == jdk["queue_length_after"]
    assert len(run.events("acquired", kind="late-taker")) == jdk["available_after_one_release"]


@facts("semaphore_interrupted_before_acquire")
def test_an_interrupt_beats_a_free_permit(lab, fact, jdk):
    run = stage(lab, [{"fork": "late-taker", "as": "t"}, PAUSE, {"cancel": "t"}], permits=1)
    assert 1 - run["resources.permits.acquired"] == jdk["available_after"]
    assert len(run.events("interrupt_observed")) == 1


@facts("nested_get_fixed_pool", "nested_get_caller_runs")
@pytest.mark.thorough
def test_which_parent_counts_deadlock(lab, fact, jdk):
    tasks = {
        "parent": [{"sleep": "1ms"}, {"call": "child", "on": "pool"}],
        "child": [{"sleep": "1ms"}],
    }
    for row in jdk["rows"]:
        queue = row.get("queue_capacity", "unlimited")
        pool = {"pool": executor(row["workers"], queue=queue, on_full="caller_runs")}
        if queue != "unlimited":
            # The JDK's first wave had submitted its children before any further parent came.
            tasks["parent"][0] = {"sleep": {"phases": [["0s", "1ms"], ["1ms", "0s"]]}}
        deadlocking = []
        for parents in range(1, row["parents_tried_up_to"] + 1):
            wave = parents if queue == "unlimited" else min(parents, row["workers"])
            load = [
                {"task": "parent", "on": "pool", "count": wave},
                {"task": "parent", "on": "pool", "count": parents - wave, "start": "1ms"},
            ]
            if "deadlock" in lab.run(scenario(tasks, load, pool)).faults:
                deadlocking.append(parents)
        assert deadlocking == row["deadlocking_parent_counts"], row
