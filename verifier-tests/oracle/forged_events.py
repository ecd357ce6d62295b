"""Forged events that break a lifecycle, a bound, the clock or the scenario."""

from oracle_kit import burst, caught_by, jobs, observed, record, sleep
from oracle_originals import (
    bulkhead,
    failing,
    fan_out,
    full_pool,
    timeout,
)

from harness import MS, executor, semaphore


@caught_by("lifecycle.ids")
def whole_task_removed():
    capture = full_pool().bare()
    capture.events = [event for event in capture.events if event.get("task") != 2]
    return capture


@caught_by("lifecycle.known_task")
def outcome_of_a_task_never_submitted():
    capture = full_pool()
    capture.insert_after(capture.first("work_exited"), "completed", task=9)
    return capture


@caught_by("lifecycle.one_start")
def task_stolen_twice():
    capture = fan_out()
    stolen = capture.first("stolen")
    fields = {key: stolen[key] for key in ("task", "res", "thread", "victim")}
    capture.insert_after(capture.first("started", task=stolen["task"]), "stolen", **fields)
    return capture


@caught_by("lifecycle.one_outcome")
def second_outcome():
    capture = full_pool()
    capture.insert_after(capture.first("completed"), "failed", task=0, error="fault")
    return capture


@caught_by("lifecycle.one_outcome")
def missing_outcome():
    capture = full_pool()
    capture.drop(capture.first("completed"))
    return capture


@caught_by("lifecycle.outcome")
def failure_passed_off_as_success():
    capture = failing()
    capture.replace(capture.first("failed"), "completed", task=0)
    return capture


@caught_by("lifecycle.steps")
def step_skipped():
    capture = record(jobs([{"repeat": 3, "do": []}]))
    capture.drop(capture.first("round", n=3))
    return capture


@caught_by("lifecycle.steps")
def task_with_no_pool_on_a_worker():
    capture = record(jobs([{"call": "child"}], pool=executor(1), tasks={"child": []}))
    capture.first("started", task=1)["thread"] = capture.first("worker_started")["thread"]
    return capture


@caught_by("lifecycle.turn")
def task_passes_a_closed_gate():
    capture = record(jobs([{"await": "go"}], resources={"go": {"type": "gate"}}))
    capture.insert_after(capture.first("waiting"), "completed", task=0)
    return capture


@caught_by("lifecycle.join")
def timeout_passed_off_as_an_answer():
    capture = timeout()
    capture.first("waiter_returned")["result"] = "ok"
    return capture


@caught_by("capacity.threads")
def thread_beyond_the_ceiling():
    capture = full_pool()
    capture.replace(capture.first("overflow"), "worker_started", res="pool", thread=1)
    return capture


@caught_by("capacity.threads")
def observed_pool_too_wide():
    rows = [("submitted", task, {"kind": "job", "res": "pool"}) for task in (1, 2)]
    return observed({"pool": executor(1)}, *rows, ("started", 1), ("started", 2), status="horizon")


@caught_by("capacity.queue")
def queue_one_too_long():
    capture = full_pool()
    capture.drop(capture.first("rejected"))
    capture.first("overflow")["ev"] = "queued"
    return capture


@caught_by("capacity.permits")
def permit_granted_twice():
    capture = bulkhead()
    waiting = capture.first("waiting", task=1)
    capture.replace(waiting, "acquired", task=1, step=waiting["step"], res="db")
    return capture


@caught_by("capacity.permits")
def observed_permit_granted_twice():
    rows = [("submitted", task, {"kind": "job"}) for task in (1, 2)]
    rows += [("acquired", task, {"res": "db"}) for task in (1, 2)]
    return observed({"db": semaphore(1)}, *rows, status="horizon")


@caught_by("capacity.conservation")
def permit_leaked():
    capture = bulkhead(1)
    capture.drop(capture.first("released"))
    return capture


@caught_by("capacity.conservation")
def permit_released_twice():
    capture = bulkhead(1)
    capture.double(capture.first("released"))
    return capture


@caught_by("time.never_early")
def cooperative_trace_for_work_that_ignores_interrupts():
    capture = timeout("ignore")
    capture.events = timeout("stop").events
    return capture


@caught_by("time.never_late")
def ignoring_trace_for_cooperative_work():
    capture = timeout("stop")
    capture.events = timeout("ignore").events
    return capture


@caught_by("time.never_early")
def timeout_fires_early():
    capture = timeout()
    capture.shift(40 * MS, by=-1)
    return capture


@caught_by("time.never_early")
def real_sleep_cut_short():
    capture = record(jobs([sleep(1)]), "--clock", "real").bare()
    capture.first("completed")["t"] = capture.first("sleep")["until"] - 1
    return capture


@caught_by("time.never_late")
def sleep_overshoots():
    capture = full_pool()
    capture.shift(10 * MS, by=1)
    return capture


@caught_by("time.ties")
def sleepers_wake_out_of_order():
    capture = record(jobs([sleep(10)], 2))
    for name in ("completed", "work_exited"):
        capture.swap(capture.first(name, task=0), capture.first(name, task=1))
    return capture


@caught_by("time.one_instant")
def time_passes_within_a_turn():
    capture = record(jobs([sleep(10)]))
    capture.first("work_exited")["t"] += 1
    capture.first("end")["t"] += 1
    return capture


@caught_by("time.deadline")
def deadline_extended():
    capture = timeout()
    capture.first("waiting")["until"] += 1
    return capture


@caught_by("time.shared_cores")
def two_computes_at_full_speed_on_one_core():
    capture = record(jobs([{"compute": "10ms"}], 2, cores=2))
    capture.header["scenario"]["cores"] = 1
    return capture


@caught_by("closure.values")
def sleep_of_another_length():
    capture = full_pool()
    capture.first("sleep")["until"] -= MS
    return capture


@caught_by("closure.values")
def java_int_off_by_one():
    capture = record(jobs([{"repeat": {"java_int": 10}, "do": []}]))
    capture.first("drew")["value"] += 1
    return capture


@caught_by("closure.values")
def impossible_failure():
    capture = record(jobs([{"fail": 0}]))
    capture.first("chose")["value"] = 1
    return capture


@caught_by("closure.arrivals")
def arrival_beyond_the_count():
    capture = full_pool()
    capture.header["scenario"]["load"][0]["count"] = 3
    return capture


@caught_by("closure.snapshot")
def false_snapshot():
    capture = record(jobs([{"snapshot": "busy"}], pool=executor(1)))
    capture.first("snapshot")["queued"] = 1
    return capture


@caught_by("closure.limits")
def watchdog_without_cause():
    capture = full_pool().bare()
    del capture.events[5:]
    capture.insert_after(capture.events[-1], "end", status="watchdog", limit="events")
    return capture


@caught_by("time.never_late")
def whole_task_removed_with_the_ids_closed_up():
    load = [burst("job", 3, on="pool", every="20ms")]
    capture = record(jobs([sleep(10)], pool=executor(1), load=load)).bare()
    capture.events = [event for event in capture.events if event.get("task") != 1]
    for event in capture.events:
        if event.get("task") == 2:
            event["task"] = 1
    return capture


@caught_by("closure.end")
def last_task_removed():
    capture = record(jobs([sleep(10)], load=[burst("job", 3, every="20ms")])).bare()
    capture.events = [event for event in capture.events if event.get("task") != 2]
    capture.first("end")["t"] = 30 * MS
    return capture


@caught_by("closure.end")
def stuck_run_called_quiescent():
    capture = record(jobs([{"sleep": "forever"}]))
    capture.first("end", status="stuck")["status"] = "quiescent"
    return capture
