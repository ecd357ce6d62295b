"""Forged files: their form, and what they claim about the log."""

from oracle_kit import caught_by
from oracle_originals import (
    full_pool,
    real_computing,
    virtual_threads,
)

from harness import MS


def with_text(capture, old, new):
    """For what cannot be said in events."""
    text = capture.text()
    assert old in text
    capture.text = lambda: text.replace(old, new, 1)
    return capture


@caught_by("form.line")
def repeated_key():
    return with_text(full_pool(), '"ev": "queued"', '"ev": "started", "ev": "queued"')


@caught_by("form.line")
def two_events_on_a_line():
    return with_text(full_pool(), '}\n{"seq": 3', '} {"seq": 3')


@caught_by("form.line")
def event_spread_over_two_lines():
    return with_text(full_pool(), '{"seq": 3, ', '{"seq": 3\n')


@caught_by("form.line")
def lines_that_are_sound_only_as_one_array():
    """As many objects as lines, and each line starts with a brace."""
    capture = with_text(full_pool(), '}\n{"seq": 3', '}, {"seq": 3')
    return with_text(capture, '}\n{"seq": 6', ', "more": [0\n{}]}\n{"seq": 6')


@caught_by("form.header")
def host_name_in_the_header():
    capture = full_pool()
    capture.header["host"] = "laptop"
    return capture


@caught_by("form.scenario")
def step_that_the_language_lacks():
    capture = full_pool()
    capture.header["scenario"]["tasks"]["job"] = [{"nap": "10ms"}]
    return capture


@caught_by("form.run_id")
def another_seed():
    capture = full_pool().bare()
    capture.header["seed"] = 2
    return capture


@caught_by("form.seq")
def gap_in_seq():
    return with_text(full_pool(), '"seq": 3,', '"seq": 4,')


@caught_by("form.time")
def time_runs_backwards():
    capture = full_pool()
    capture.first("work_exited")["t"] -= 1
    return capture


@caught_by("form.fields")
def true_for_one():
    capture = full_pool()
    capture.first("queued", task=1)["task"] = True
    return capture


@caught_by("form.fields")
def float_for_an_integer():
    capture = full_pool()
    capture.first("queued", task=1)["task"] = 1.0
    return capture


@caught_by("form.fields")
def extra_field():
    capture = full_pool()
    capture.first("completed")["note"] = "fine"
    return capture


@caught_by("form.end_last")
def second_end():
    capture = full_pool()
    capture.double(capture.first("end"))
    return capture


@caught_by("form.files")
def kernel_account_withheld():
    capture = real_computing()
    del capture.files["kernel.json"]
    return capture


@caught_by("form.allowlist")
def user_name_in_the_environment():
    capture = full_pool()
    capture.files["environment.json"]["user"] = "ada"
    return capture


@caught_by("form.allowlist")
def extra_key_in_the_summary():
    capture = full_pool()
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


@caught_by("claim.summary")
def forged_total():
    capture = full_pool()
    capture.files["summary.json"]["tasks"]["job"]["rejected"] = 0
    return capture


@caught_by("claim.summary")
def forged_percentile():
    capture = full_pool()
    capture.files["summary.json"]["tasks"]["job"]["latency_ns"]["p95"] = 20 * MS
    return capture


@caught_by("claim.summary")
def true_for_one_in_the_summary():
    capture = full_pool()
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
