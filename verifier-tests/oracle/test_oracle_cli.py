"""The command: paths, output, expectations and exit codes."""

import json
import os
import pty

import pytest
from forged_events import queue_one_too_long
from oracle_kit import jobs, observed, record, run_oracle, sleep
from oracle_originals import full_pool

from evlab_oracle import __version__, cli
from evlab_oracle.units import format_duration, parse_duration
from harness import MS, executor


def expecting(expect, *options, **top):
    """Two jobs on one worker: their latencies are 10 and 20 ms."""
    scenario = jobs([sleep(10)], 2, executor(1), tasks={"idle": []}, expect=expect, **top)
    return record(scenario, *options)


@pytest.mark.parametrize(
    ("path", "expected", "held"),
    [
        ("tasks.job.completed", 2, True),
        ("tasks.job.completed", 3, False),
        ("tasks.job.latency_ns.p50", "10ms", True),
        ("tasks.job.latency_ns.mean", {"min": "15ms", "max": 15 * MS}, True),
        ("tasks.job.latency_ns.max", {"max": "19.999ms"}, False),
        ("tasks.idle.latency_ns", None, True),
        ("tasks.idle.latency_ns.p50", {"max": "1h"}, False),
        ("tasks.job.latency_ns", None, False),
        ("sources.0.offered", 2, True),
        ("status", "stuck", False),
        ("warnings", ["orphan"], False),
    ],
)
def test_expectations(path, expected, held):
    result = expecting({path: expected}).verify()
    outcomes = [(each.path, each.held) for each in result.expectations]
    assert outcomes == [("findings", True), (path, held)]
    assert result.exit_code == (0 if held else 3)


def test_the_real_clock_has_its_own_expectations():
    real = {"tasks.job.completed": 2}
    result = expecting({"duration_ns": 1}, "--clock", "real", expect_real=real).verify()
    assert [each.path for each in result.expectations] == ["findings", "tasks.job.completed"]
    assert result.exit_code == 0


def test_the_worst_exit_code_counts(tmp_path):
    truncated = full_pool().bare()
    truncated.events.pop()
    paths = [
        full_pool().write(tmp_path / "valid"),
        expecting({"status": "stuck"}).write(tmp_path / "unexpected"),
        truncated.write(tmp_path / "unknown"),
        queue_one_too_long().write(tmp_path / "invalid"),
        tmp_path / "missing",
    ]
    for count, code in enumerate([0, 3, 4, 1, 2], 1):
        assert run_oracle("verify", *reversed(paths[:count])).returncode == code


def test_folders_are_searched_in_stable_order(tmp_path):
    for name in ("b/10", "b/9", "a/deep/down", ".hidden"):
        full_pool().write(tmp_path / name)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    lines = run_oracle("verify", tmp_path, "--json").stdout.splitlines()
    paths = [json.loads(line)["path"] for line in lines]
    assert paths == [str(tmp_path / name) for name in ("a/deep/down", "b/9", "b/10")]


def test_nothing_to_check_is_unknown(tmp_path):
    assert run_oracle("verify", tmp_path).returncode == 4
    assert run_oracle("verify", "-", input="").returncode == 4


def test_standard_input_as_json():
    result = json.loads(run_oracle("verify", "-", "--json", input=full_pool().text()).stdout)
    assert result["verdict"] == "valid"
    assert result["violations"] == result["outages"] == result["skipped"] == []
    assert [each["name"] for each in result["findings"]] == ["outage"]
    findings = {"path": "findings", "expected": [], "actual": [], "held": True}
    assert result["expectations"] == [findings]
    assert result["summary"] == full_pool().files["summary.json"]


def test_text_gives_the_verdict_first_and_human_units():
    text = expecting({"tasks.job.latency_ns.max": {"max": "15ms"}}).text()
    first, *rest = run_oracle("verify", "-", input=text).stdout.splitlines()
    assert first.startswith("valid, but not as expected")
    assert "is 20 ms" in rest[-1]
    assert "at most 15ms" in rest[-1]


def test_text_from_a_log_cannot_drive_the_terminal():
    rows = [("submitted", 1, {"kind": "\x1b[2J\x9b\u202eé"})]
    text = observed({}, *rows, status="stuck").text()
    output = run_oracle("verify", "-", input=text, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "\\x1b[2J\\x9b\\u202e\\xe9" in output


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    screen, terminal = pty.openpty()
    environment = {"NO_COLOR": no_color, "TERM": "xterm"}
    run_oracle("verify", "-", input=full_pool().text(), stdout=terminal, env=environment)
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("captures", [1, 3])
def test_a_closed_pipe_is_quiet(tmp_path, captures):
    for index in range(captures):
        full_pool().write(tmp_path / str(index))
    reading, writing = os.pipe()
    os.close(reading)
    assert run_oracle("verify", tmp_path, stdout=writing).stderr == ""
    os.close(writing)


def test_usage():
    assert run_oracle().returncode == 2
    assert run_oracle("--version").stdout == f"evlab-oracle {__version__}\n"
    assert "example:" in run_oracle("verify", "--help").stdout


def test_a_bug_does_not_read_as_invalid_evidence(monkeypatch):
    monkeypatch.setattr("evlab_oracle.verify.find_captures", lambda paths: 1 / 0)
    assert cli.main(["verify", "anything"]) == 70


def test_durations():
    assert parse_duration("1.5s") == 1500 * MS
    assert [format_duration(ns) for ns in (0, 116 * MS, 1500 * MS)] == ["0 s", "116 ms", "1.5 s"]
    for text in ("5", "1.5ns", "-1s", "1 s", "9999999h"):
        with pytest.raises(ValueError, match="is not"):
            parse_duration(text)
