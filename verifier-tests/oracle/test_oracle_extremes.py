"""What the lab writes at its limits is valid, and odd names cost nothing."""

import cProfile
import json
import os
import pstats
import signal
import subprocess
import sys

import pytest
from oracle_kit import burst, jobs, observed, record, rules, verify_bytes
from oracle_originals import full_pool

from evlab_oracle.verify import verify
from which_build import PACKAGES

LONGEST = f"{2**62 - 1}ns"


@pytest.mark.parametrize("last", [{"compute": "forever"}, {"sleep": LONGEST}])
@pytest.mark.parametrize(("lead", "verdict"), [("1ns", "valid"), ("2ns", "unknown")])
def test_the_last_instant_is_two_to_the_62(last, lead, verdict):
    assert record(jobs([{"sleep": lead}, last])).verify().verdict == verdict


def test_an_arrival_at_the_last_instant():
    capture = record(jobs([], load=[burst("job", 2, start="1ns", every=LONGEST)]))
    assert capture.all("submitted")[1]["t"] == 2**62


def test_a_turn_after_the_last_instant():
    capture = record(jobs([{"sleep": "1ns"}, {"sleep": LONGEST}])).bare()
    capture.shift(2**62, 1)
    assert rules(capture.verify()) == ["closure.limits"]


def test_a_header_with_the_most_text_all_in_escapes():
    capture = full_pool()
    capture.header["scenario"]["about"] = "\x01" * 4 * 2**20
    assert capture.verify().verdict == "valid"


def test_a_long_summary_is_read_whole(tmp_path):
    summary = full_pool().write(tmp_path) / "summary.json"
    summary.write_text(" " * 65 * 2**20 + summary.read_text())
    assert verify(str(tmp_path)).verdict == "valid"
    os.truncate(summary, 2**30 + 1)
    assert verify(str(tmp_path)).exit_code == 2


@pytest.mark.parametrize("name", ["GET /users/{id}", ":authority", 'a\\":{"b\\'])
def test_marks_in_a_name_take_no_more_calls(name, tmp_path):
    def calls(kind):
        rows = [("submitted", task, {"kind": kind}) for task in range(1000)]
        folder = observed({}, *rows, status="horizon").write(tmp_path)
        profile = cProfile.Profile()
        assert profile.runcall(verify, str(folder)).summary["tasks"][kind]["submitted"] == 1000
        return pstats.Stats(profile).total_calls

    calls("warm")
    assert calls(name) < 1.02 * calls("plain")


@pytest.mark.parametrize(
    "lines",
    [
        r'{"seq":0,"t":0,"ev":"submitted","task":0,"kind":"\\","task":0,"step":"\":{"}',
        '{"seq":0,"t":0,"ev":"submitted","task":0,"kind":"a\n'
        '{"},{"seq":1,"t":0,"ev":"submitted","task":1,"kind":"b"}',
    ],
)
def test_marks_in_a_name_hide_no_flaw(lines):
    text = f"{json.dumps(observed({}).header)}\n{lines}\n"
    assert rules(verify_bytes(text.encode())) == ["form.line"]


@pytest.mark.parametrize("killer", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_oracle(killer, tmp_path):
    logs = [tmp_path / "one", tmp_path / "two"]
    for log in logs:
        os.mkfifo(log)
    program = "from evlab_oracle import cli; cli._processors = lambda: 2; cli.main()"
    oracle = subprocess.Popen(
        [sys.executable, "-c", program, "verify", *logs],
        env={**os.environ, "PYTHONPATH": str(PACKAGES)},
        stdout=subprocess.PIPE,
    )
    # Each of these opens once a worker reads it. The output ends when the last worker does.
    with logs[0].open("w"), logs[1].open("w"):
        oracle.send_signal(killer)
        assert oracle.communicate(timeout=60)[0] == b""
