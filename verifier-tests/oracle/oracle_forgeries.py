"""Forged evidence. Each function corrupts a true capture, and names the rule that must catch it."""

from oracle_kit import (
    MS,
    burst,
    executor,
    jobs,
    observed,
    record,
    semaphore,
    sleep,
    stealing,
)

FORGERIES = []


def caught_by(rule):
    def register(forge):
        FORGERIES.append((rule, forge))
        return forge

    return register


def crowd(*options, **settings):
    """Four jobs of 10 ms, one worker and a queue of two: 0 starts, 1 and 2 queue, 3 overflows."""
    return record(jobs([sleep(10)], 4, executor(1, queue=2, **settings)), *options)


def bulkhead(count=3, **options):
    """Jobs that each hold the one permit for 10 ms."""
    steps = [{"hold": "db", "do": [sleep(10)], **options}]
    return record(jobs(steps, count, resources={"db": semaphore(1)})).bare()


def timeout(on_interrupt="stop", on_timeout="interrupt"):
    """A job waits 40 ms for work of 100 ms."""
    call = {"call": "work", "timeout": "40ms", "on_timeout": on_timeout}
    return record(jobs([call], tasks={"work": [sleep(100, on_interrupt=on_interrupt)]})).bare()


def failing(resources=None, **options):
    """A retry whose every attempt fails."""
    steps = [{"retry": "again", "attempts": 3, "do": [{"fail": True}], **options}]
    return record(jobs(steps, resources=resources)).bare()


def fan_out():
    """Task 0 forks 1, 2 and 3 and joins them. It helps with 1, while a thief takes 2."""
    steps = [{"fork": "leaf", "count": 3}, {"join": "all"}]
    return record(jobs(steps, pool=stealing(2), tasks={"leaf": [sleep(10)]})).bare()


def real_computing():
    return record(jobs([{"compute": "2ms"}], 2, executor(2)), "--clock", "real")


def virtual_threads():
    rows = [
        ("submitted", 7, {"kind": "job"}),
        ("started", 7, {"thread": 30, "thread_type": "virtual"}),
        ("work_exited", 7),
        ("completed", 7),
    ]
    capture = observed({}, *rows, thread_types={"*": "virtual"})
    counts = {
        "evlab.Transition": 5,
        "jdk.VirtualThreadStart": 1,
        "jdk.VirtualThreadEnd": 1,
        "jdk.ThreadSleep": 2,
        "jdk.ThreadPark": 0,
        "jdk.VirtualThreadPinned": 0,
        "jdk.VirtualThreadSubmitFailed": 0,
    }
    capture.files["jfr.json"] = {"size_bytes": 900, "span_ns": 9, "events": 9, "counts": counts}
    assert capture.verify().verdict == "valid"
    return capture


def with_text(capture, old, new):
    """For what cannot be said in events."""
    text = capture.text()
    assert old in text
    capture.text = lambda: text.replace(old, new, 1)
    return capture


@caught_by("form.line")
def repeated_key():
    return with_text(crowd(), '"ev": "queued"', '"ev": "started", "ev": "queued"')


@caught_by("form.line")
def two_events_on_a_line():
    return with_text(crowd(), '}\n{"seq": 3', '} {"seq": 3')


@caught_by("form.header")
def host_name_in_the_header():
    capture = crowd()
    capture.header["host"] = "laptop"
    return capture


@caught_by("form.scenario")
def step_that_the_language_lacks():
    capture = crowd()
    capture.header["scenario"]["tasks"]["job"] = [{"nap": "10ms"}]
    return capture


@caught_by("form.run_id")
def another_seed():
    capture = crowd().bare()
    capture.header["seed"] = 2
    return capture


@caught_by("form.seq")
def gap_in_seq():
    return with_text(crowd(), '"seq": 3,', '"seq": 4,')


@caught_by("form.time")
def time_runs_backwards():
    capture = crowd()
    capture.first("work_exited")["t"] -= 1
    return capture


@caught_by("form.fields")
def true_for_one():
    capture = crowd()
    capture.first("queued", task=1)["task"] = True
    return capture


@caught_by("form.fields")
def float_for_an_integer():
    capture = crowd()
    capture.first("queued", task=1)["task"] = 1.0
    return capture


@caught_by("form.fields")
def extra_field():
    capture = crowd()
    capture.first("completed")["note"] = "fine"
    return capture


@caught_by("form.end_last")
def second_end():
    capture = crowd()
    capture.double(capture.first("end"))
    return capture


@caught_by("form.files")
def kernel_account_withheld():
    capture = real_computing()
    del capture.files["kernel.json"]
    return capture


@caught_by("form.allowlist")
def user_name_in_the_environment():
    capture = crowd()
    capture.files["environment.json"]["user"] = "ada"
    return capture


@caught_by("form.allowlist")
def extra_key_in_the_summary():
    capture = crowd()
    capture.files["summary.json"]["tasks"]["job"]["path"] = "/home"
    return capture


@caught_by("form.allowlist")
def extra_key_in_the_kernel_account():
    capture = real_computing()
    capture.files["kernel.json"]["pid"] = 42
    return capture


@caught_by("form.allowlist")
def extra_jfr_key():
    capture = virtual_threads()
    capture.files["jfr.json"]["counts"]["jdk.FileRead"] = 0
    return capture


@caught_by("lifecycle.ids")
def whole_task_removed():
    capture = crowd().bare()
    capture.events = [event for event in capture.events if event.get("task") != 2]
    return capture


@caught_by("lifecycle.known_task")
def outcome_of_a_task_never_submitted():
    capture = crowd()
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
    capture = crowd()
    capture.insert_after(capture.first("completed"), "failed", task=0, error="fault")
    return capture


@caught_by("lifecycle.one_outcome")
def missing_outcome():
    capture = crowd()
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
    capture = crowd()
    capture.replace(capture.first("overflow"), "worker_started", res="pool", thread=1)
    return capture


@caught_by("capacity.threads")
def observed_pool_too_wide():
    rows = [("submitted", task, {"kind": "job", "res": "pool"}) for task in (1, 2)]
    return observed({"pool": executor(1)}, *rows, ("started", 1), ("started", 2), status="horizon")


@caught_by("capacity.queue")
def queue_one_too_long():
    capture = crowd()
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


@caught_by("policy.only_when_full")
def rejection_while_there_was_room():
    capture = crowd()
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
    capture = crowd()
    capture.replace(capture.first("rejected"), "discarded", task=3)
    return capture


@caught_by("policy.queue_order")
def start_out_of_order():
    capture = crowd(order="lifo")
    del capture.header["scenario"]["resources"]["pool"]["order"]
    return capture


@caught_by("policy.no_idle_worker")
def worker_idles_beside_queued_work():
    capture = crowd()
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
    capture = crowd()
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
    capture = crowd()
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
    capture = crowd()
    capture.header["scenario"]["load"][0]["count"] = 3
    return capture


@caught_by("closure.snapshot")
def false_snapshot():
    capture = record(jobs([{"snapshot": "busy"}], pool=executor(1)))
    capture.first("snapshot")["queued"] = 1
    return capture


@caught_by("closure.limits")
def watchdog_without_cause():
    capture = crowd().bare()
    del capture.events[5:]
    capture.insert_after(capture.events[-1], "end", status="watchdog", limit="events")
    return capture


@caught_by("closure.end")
def whole_task_removed_with_the_ids_closed_up():
    capture = record(jobs([sleep(10)], load=[burst("job", 3, every="20ms")])).bare()
    capture.events = [event for event in capture.events if event.get("task") != 2]
    capture.first("end")["t"] = 30 * MS
    return capture


@caught_by("closure.end")
def stuck_run_called_quiescent():
    capture = record(jobs([{"sleep": "forever"}]))
    capture.first("end", status="stuck")["status"] = "quiescent"
    return capture


@caught_by("claim.summary")
def forged_total():
    capture = crowd()
    capture.files["summary.json"]["tasks"]["job"]["rejected"] = 0
    return capture


@caught_by("claim.summary")
def forged_percentile():
    capture = crowd()
    capture.files["summary.json"]["tasks"]["job"]["latency_ns"]["p95"] = 20 * MS
    return capture


@caught_by("claim.summary")
def true_for_one_in_the_summary():
    capture = crowd()
    capture.files["summary.json"]["tasks"]["job"]["rejected"] = True
    return capture


@caught_by("claim.kernel_time")
def computing_with_no_cpu_time():
    capture = real_computing()
    capture.files["kernel.json"]["cpu_ns"] = 4 * MS - 1
    return capture


@caught_by("claim.kernel_threads")
def two_workers_in_a_process_of_one_thread():
    capture = real_computing()
    capture.files["kernel.json"]["peak_threads"] = 1
    return capture


@caught_by("claim.jfr_counts")
def forged_transition_count():
    capture = virtual_threads()
    capture.files["jfr.json"]["counts"]["evlab.Transition"] += 1
    capture.files["jfr.json"]["events"] += 1
    return capture


@caught_by("claim.jfr_counts")
def forged_virtual_thread_count():
    capture = virtual_threads()
    capture.files["jfr.json"]["counts"]["jdk.VirtualThreadStart"] += 1
    capture.files["jfr.json"]["events"] += 1
    return capture


@caught_by("claim.thread_type")
def task_on_the_wrong_type_of_thread():
    capture = virtual_threads()
    capture.first("started")["thread_type"] = "platform"
    return capture
