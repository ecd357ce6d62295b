"""What an observed log cannot see is never taken for health."""

import pytest
from oracle_kit import findings, observed, rules, run_oracle
from oracle_originals import full_pool

from evlab_oracle.terminal import render
from harness import MS, executor, semaphore

POOL = {"pool": executor(1)}


def submit(task, **fields):
    return "submitted", task, {"kind": "job", "res": "pool", **fields}


def ran(task, outcome):
    return submit(task), ("started", task), ("work_exited", task), (outcome, task)


def partly_seen(expect=None, **header):
    """Two completed, one failed and two unseen, of which one never started."""
    rows = [*ran(1, "completed"), *ran(2, "completed"), *ran(3, "failed"), *ran(4, "unseen")]
    scenario = {"expect_real": expect or {}, "windows": {"all": ["0s", "1s"]}}
    return observed(POOL, *rows, submit(5), ("unseen", 5), scenario=scenario, **header)


@pytest.mark.parametrize("format", [1, 2])
def test_an_unseen_outcome_is_no_success(format):
    result = partly_seen(format=format).verify()
    tasks, requests = result.summary["tasks"]["job"], result.requests["job"].figures
    assert [tasks[key] for key in ("completed", "failed", "unseen", "unfinished")] == [2, 1, 2, 0]
    assert [requests[key] for key in ("offered", "good", "pending")] == [5, 2, 2]
    assert [group.count for group in findings(result)["outcome_unknown"].groups] == [1, 1]
    assert result.summary["snapshots"]["end"]["pool"] == {"active": 0, "queued": 0}
    assert render(result).startswith("valid, with 2 outcomes unknown")
    assert result.exit_code == 0


def test_with_none_unseen_the_figure_is_absent_and_reads_as_zero():
    scenario = {"expect_real": {"tasks.job.unseen": 0}}
    result = observed(POOL, *ran(1, "completed"), scenario=scenario).verify()
    assert "unseen" not in result.summary["tasks"]["job"]
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("path", "wanted", "holds"),
    [
        ("tasks.job.submitted", 5, True),
        ("tasks.job.unseen", 0, False),
        ("tasks.job.completed", {"min": 2}, True),
        ("tasks.job.completed", {"min": 3}, False),
        ("tasks.job.completed", 2, False),
        ("tasks.job.failed", {"max": 3}, True),
        ("tasks.job.failed", {"max": 2}, False),
        ("tasks.job.errors.timeout", 0, False),
        ("tasks.job.latency_ns.max", {"max": "1s"}, False),
        ("windows.all.tasks.job.failed", 1, False),
        ("requests.job.error_rate", {"max": 0.6}, True),
        ("requests.job.error_rate", {"max": 0.5}, False),
        ("requests.job.good_share", {"min": 0.4}, True),
        ("requests.job.good_share", {"min": 0.5}, False),
        ("requests.job.down_ns", 0, False),
    ],
)
def test_an_expectation_holds_only_however_the_unseen_ended(path, wanted, holds):
    result = partly_seen({path: wanted}, format=2).verify()
    assert result.exit_code == (0 if holds else 3)


def test_a_failed_expectation_says_that_the_unseen_are_why():
    text = render(partly_seen({"tasks.job.failed": 1}).verify())
    assert "is 1 without the tasks whose outcome is unknown, expected 1" in text


@pytest.mark.parametrize("name", ["unseen", "parked"])
def test_the_labs_logs_have_no_such_events(name):
    capture = full_pool()
    completed = capture.first("completed")
    capture.replace(completed, name, task=completed["task"])
    assert rules(capture.verify()) == ["form.fields"]


HELD = [submit(1), ("started", 1), submit(2, parent=1)]
ELSEWHERE = [("submitted", 3, {"kind": "other"}), ("started", 3)]
PARK = ("parked", 1)
AT_GATE = ("waiting", 1, {"on": "gate", "res": "go"})
ENDINGS = {
    "parked holder": ([*HELD, PARK], "deadlock"),
    "parked holder of strangers": ([submit(1), ("started", 1), submit(2), PARK], "deadlock"),
    "cancelled and parked": ([*HELD, ("cancelled", 1), PARK], "deadlock"),
    "all parked": ([*HELD, *ELSEWHERE, PARK, ("parked", 3)], "deadlock"),
    "holder at a gate": ([*HELD, AT_GATE], "deadlock"),
    "the gate was opened": ([*HELD, AT_GATE, ("opened", 2, {"res": "go"})], "unknown"),
    "busy holder": (HELD, "unknown"),
    "another may move": ([*HELD, *ELSEWHERE, PARK], "unknown"),
    "moved since": ([*HELD, PARK, ("sleep", 1)], "unknown"),
    "timed wait": ([*HELD, ("waiting", 1, {"on": "join", "child": 2, "until": MS})], "unknown"),
    "parked with no queue": ([submit(1), ("started", 1), PARK], "unknown"),
    "never started": ([submit(1)], "unknown"),
    "at work with no queue": ([submit(1), ("started", 1)], "valid"),
    "one parked and one at work": ([submit(1), ("started", 1), *ELSEWHERE, PARK], "valid"),
    "a new thread": ([*HELD, ("resized", None, {"res": "pool", "threads": 2})], "valid"),
}


@pytest.mark.parametrize(("rows", "health"), ENDINGS.values(), ids=ENDINGS)
def test_a_log_that_ends_early(rows, health):
    result = observed(POOL | {"go": {"type": "gate"}}, *rows, status="horizon").verify()
    assert result.exit_code == {"deadlock": 3, "unknown": 4, "valid": 0}[health]
    faults = [each.message[:18] for each in result.findings if each.severity == "fault"]
    assert faults == ["suspected deadlock"] * (health == "deadlock")


@pytest.mark.parametrize(
    "pool",
    [
        {"type": "executor", "core": 1, "max": 8, "queue": 10},
        {"type": "stealing", "parallelism": 1},
    ],
)
def test_a_pool_that_could_grow_but_has_no_cause_to_is_held(pool):
    assert observed({"pool": pool}, *HELD, status="horizon").verify().verdict == "unknown"
    assert "deadlock" in findings(observed({"pool": pool}, *HELD, PARK, status="horizon").verify())


def test_a_fault_outranks_the_doubt():
    rows = [*HELD, ("released", 1, {"res": "db"})]
    assert observed(POOL | {"db": semaphore(1)}, *rows, status="horizon").verify().exit_code == 3


def test_a_log_with_no_task_is_no_pass():
    result = observed(POOL).verify()
    assert (result.exit_code, result.reason) == (4, "nothing to check: the log has no task")


def test_a_ceiling_only_rises():
    sizes = [("resized", None, {"res": "pool", "threads": threads}) for threads in (2, 1)]
    rows = [*sizes, submit(1), submit(2), ("started", 1), ("started", 2)]
    result = observed(POOL, *rows, status="horizon").verify()
    assert (result.exit_code, result.summary["resources"]["pool"]["peak_active"]) == (0, 2)


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize("permits", [1, 0, -2])
def test_a_semaphore_that_nobody_owns_is_only_counted(format, permits):
    take, give = ("acquired", 1, {"res": "signal"}), ("released", 2, {"res": "signal"})
    rows = [submit(1), submit(2), give, take, take, take, ("failed", 1), ("failed", 2)]
    resources = POOL | {"signal": semaphore(permits, owned=False)}
    result = observed(resources, *rows, format=format).verify()
    figures = result.summary["resources"]["signal"]
    assert (findings(result), figures["acquired"], figures["released"]) == ({}, 3, 1)


def test_the_skipped_rules_are_one_line_unless_asked_for(tmp_path):
    capture = observed(POOL, *ran(1, "completed")).write(tmp_path)
    text = run_oracle("verify", capture).stdout
    assert text.endswith(" rules (verify --skipped lists them)\n")
    assert "capacity.queue" in run_oracle("verify", capture, "--skipped").stdout


def test_the_views_have_words_for_them(tmp_path):
    resize = "resized", None, {"res": "pool", "threads": 2}
    rows = [resize, *ran(4, "unseen"), *HELD, PARK]
    capture = observed(POOL, *rows, status="horizon").write(tmp_path / "capture")
    assert "cannot see" in run_oracle("explain", capture, "--task", 4).stdout
    assert "parked" in run_oracle("explain", capture, "--task", 1).stdout
    run_oracle("trace", capture, "-o", tmp_path / "trace.json")
    assert '"outcome": "unseen"' in (tmp_path / "trace.json").read_text()
    report = run_oracle("report", partly_seen().write(capture), "-o", tmp_path / "report.html")
    assert report.returncode == 0, report.stderr
