"""Forged figures of requests: one for each."""

from oracle_kit import caught_by, forged_figures, record, sleep


def eventful():
    """Ten a second. One in four is slow, all fail from 2 s to 6 s, and the end cuts some."""
    scenario = {
        "objectives": {"job": {"within": "300ms", "down_below": 0.5}},
        "tasks": {"job": [{"sleep": {"cycle": ["10ms", "20ms", "250ms", "2s"]}}]},
        "load": [{"task": "job", "rate": 10, "arrivals": "even"}],
        "inject": [{"task": "job", "fail": 1, "start": "2s", "until": "6s"}],
        "windows": {"late": ["5s", "10s"]},
        "until": "10s",
    }
    return record(scenario)


_SHARED = [
    *("offered", "ok", "good", "pending", "unanswered", "error_rate", "good_share"),
    *("causes.fault", "causes.crashed"),
    *(f"response_ns.{name}" for name in ("mean", "p50", "p95", "p99", "p999", "max")),
]
_OF_THE_RUN = [
    *("down_ns", "recovery_ns", "recovery_at_least_ns", "recovery_at_most_ns"),
    *("down_at_end_ns", "pending_growth", "slots.ns", "slots.offered.3", "slots.good.3"),
]
_PATHS = [
    "backlog_growth",
    *(f"requests.job.{path}" for path in _SHARED + _OF_THE_RUN),
    *(f"windows.late.requests.job.{path}" for path in _SHARED),
]
globals().update(forged_figures(eventful, _PATHS))


@caught_by("claim.summary")
def recovery_that_was_never_seen():
    capture = record({"tasks": {"job": [{"fail": True}]}, "load": [{"task": "job", "count": 10}]})
    capture.files["summary.json"]["requests"]["job"]["recovery_ns"] = 0
    return capture


@caught_by("form.scenario")
def objective_in_format_1():
    capture = eventful().bare()
    capture.header["format"] = 1
    del capture.header["scenario"]["inject"]
    return capture


@caught_by("form.scenario")
def objective_for_a_kind_that_no_source_submits():
    scenario = {"tasks": {"job": [sleep(1)], "other": []}, "load": [{"task": "job", "count": 1}]}
    capture = record(scenario).bare()
    capture.header["scenario"]["objectives"] = {"other": {}}
    return capture


@caught_by("form.scenario")
def share_above_one():
    capture = eventful().bare()
    capture.header["scenario"]["objectives"]["job"]["down_below"] = 1.5
    return capture
