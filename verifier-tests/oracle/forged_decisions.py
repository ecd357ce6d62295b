"""Forged decisions of pools, semaphores, retries and cancels."""

from oracle_kit import burst, caught_by, jobs, observed, record, sleep
from oracle_originals import (
    bulkhead,
    failing,
    fan_out,
    full_pool,
    timeout,
)

from harness import MS, executor, stealing


@caught_by("policy.only_when_full")
def rejection_while_there_was_room():
    capture = full_pool()
    capture.header["scenario"]["resources"]["pool"]["queue"] = 3
    return capture


@caught_by("policy.admission")
def pool_grows_before_its_queue_is_full():
    pool = {"type": "executor", "core": 1, "max": 2, "queue": 5, "grow": "threads_first"}
    capture = record(jobs([sleep(10)], 2, pool))
    capture.header["scenario"]["resources"]["pool"]["grow"] = "queue_first"
    return capture


@caught_by("policy.on_full")
def discarded_in_place_of_rejected():
    capture = full_pool()
    capture.replace(capture.first("rejected"), "discarded", task=3)
    return capture


@caught_by("policy.queue_order")
def start_out_of_order():
    capture = full_pool(order="lifo")
    del capture.header["scenario"]["resources"]["pool"]["order"]
    return capture


@caught_by("policy.no_idle_worker")
def worker_idles_beside_queued_work():
    capture = full_pool()
    del capture.events[capture.index(capture.first("started", task=2)) : -1]
    return capture


@caught_by("policy.keep_alive")
def worker_retires_too_soon():
    pool = {"type": "executor", "core": 0, "max": 1, "keep_alive": "5ms"}
    scenario = jobs([sleep(1)], pool=pool, load=[burst("job", 2, on="pool", every="10ms")])
    capture = record(scenario)
    capture.header["scenario"]["resources"]["pool"]["keep_alive"] = "10ms"
    return capture


@caught_by("policy.deque_order")
def thief_at_the_wrong_end():
    capture = fan_out()
    capture.first("stolen", task=2)["task"] = 3
    return capture


@caught_by("policy.signal")
def stealing_pool_stays_small():
    capture = fan_out()
    capture.drop(capture.first("worker_started", thread=1))
    return capture


@caught_by("policy.helping")
def joiner_runs_the_wrong_child():
    capture = fan_out()
    capture.first("started", task=1)["task"] = 3
    return capture


@caught_by("policy.compensation")
def spare_thread_withheld():
    capture = record(jobs([{"managed": [sleep(10)]}], pool=stealing(1)))
    capture.first("worker_blocked", result="spare")["result"] = "saturated"
    return capture


@caught_by("policy.quiesce")
def busy_pool_called_quiet():
    load = [burst("job", on="pool"), burst("watch", start="1ms")]
    watch = [{"quiesce": "pool", "timeout": "2ms"}]
    capture = record(jobs([sleep(10)], pool=stealing(1), tasks={"watch": watch}, load=load))
    capture.first("quiesced", result="timeout")["result"] = "quiet"
    return capture


@caught_by("policy.shutdown")
def queued_task_survives_a_shutdown():
    load = [burst("job", 3, on="pool"), burst("stop", start="1ms")]
    stop = [{"shutdown": "pool", "now": True}]
    capture = record(jobs([sleep(10)], pool=executor(1), tasks={"stop": stop}, load=load))
    capture.drop(capture.first("drained", task=1))
    return capture


@caught_by("policy.grant")
def waiter_jumps_the_line():
    capture = bulkhead()
    capture.first("acquired", task=1)["task"] = 2
    return capture


@caught_by("policy.attempt_cap")
def fourth_attempt_of_three():
    capture = failing(attempts=4)
    capture.header["scenario"]["tasks"]["job"][0]["attempts"] = 3
    return capture


@caught_by("policy.attempt_cap")
def observed_fourth_attempt_of_three():
    attempts = [("attempt", 1, {"retry": "again", "n": n, "limit": 3}) for n in (1, 2, 3, 4)]
    return observed({}, ("submitted", 1, {"kind": "job"}), *attempts, status="horizon")


@caught_by("policy.budget")
def retry_with_no_token():
    capture = failing({"tokens": {"type": "budget", "tokens": 2}}, budget="tokens")
    capture.header["scenario"]["resources"]["tokens"]["tokens"] = 1.9
    return capture


@caught_by("policy.backoff")
def jitter_beyond_its_range():
    capture = failing(backoff={"base": "10ms", "jitter": "full"})
    capture.first("backoff")["until"] = 10 * MS + 1
    return capture


@caught_by("policy.batches")
def batch_grows_without_cause():
    steps = [{"batches": "item", "total": 4, "size": 2, "grow_below": "5ms"}]
    capture = record(jobs(steps, tasks={"item": [sleep(10)]}))
    capture.first("batch_ended")["size"] = 4
    return capture


@caught_by("policy.cancel")
def signal_from_a_cancel_that_does_not_interrupt():
    capture = timeout(on_timeout="cancel")
    capture.insert_after(capture.first("cancelled"), "cancel_signal", task=1)
    return capture


@caught_by("policy.interrupt")
def interrupt_with_no_signal():
    capture = timeout(on_timeout="cancel")
    fields = {"task": 1, "step": "tasks.work[0]"}
    capture.insert_after(capture.first("cancelled"), "interrupt_observed", **fields)
    return capture


@caught_by("lifecycle.one_start")
def completed_but_never_started():
    return observed({}, ("submitted", 1, {"kind": "job"}), ("completed", 1))
