"""A large log is read in two processes, with the same answer as in one."""

import json
import os
import subprocess
import sys

import pytest
from oracle_kit import burst, jobs, record, run_oracle, sleep

from evlab_oracle.running.layers import LARGE_BYTES
from evlab_oracle.running.processors import processors
from evlab_oracle.verify import verify
from harness import executor
from which_build import PACKAGES

LATE = 1900


def large():
    """Ends in a deadlock, so that a finding must come back with its lines."""
    load = [burst("job", 2000, on="pool", every="1ms"), burst("hang", on="pool", start="3s")]
    tasks = {"hang": [{"call": "job", "on": "pool"}]}
    return record(jobs([sleep(1)], pool=executor(1), tasks=tasks, load=load)).bare()


def against_the_accounts(capture, task=LATE):
    capture.double(capture.first("completed", task=task))


def against_conformance(capture, task=LATE):
    capture.first("sleep", task=task)["until"] += 1


def conformance_first(capture):
    against_conformance(capture, LATE - 1)
    against_the_accounts(capture)


def accounts_first(capture):
    against_the_accounts(capture, LATE - 1)
    against_conformance(capture)


EDITS = {
    "true": (lambda capture: None, None),
    "cut off": (lambda capture: capture.events.pop(), None),
    "accounts": (against_the_accounts, "lifecycle.one_outcome"),
    "conformance": (against_conformance, "closure.values"),
    "conformance, early": (lambda capture: against_conformance(capture, 0), "closure.values"),
    "conformance first": (conformance_first, "closure.values"),
    "accounts first": (accounts_first, "lifecycle.one_outcome"),
    "after the end": (lambda capture: capture.double(capture.first("end")), "form.end_last"),
}


@pytest.mark.parametrize(("edit", "rule"), EDITS.values(), ids=EDITS)
def test_the_answer_is_that_of_one_process(tmp_path, edit, rule):
    capture = large()
    edit(capture)
    text = capture.text().replace("\n", "\n\n", 5)
    assert len(text) > 1.5 * LARGE_BYTES
    (log := tmp_path / "log").write_text(text)
    # A listener keeps both layers in this process.
    alone = verify(str(log), on_event=lambda line, event: None).to_json()
    assert [each["rule"] for each in alone["violations"]] == [rule] * bool(rule)
    assert json.loads(run_oracle("verify", "-", "--json", input=text).stdout) == alone | {
        "path": "-"
    }


def beside(consume):
    script = (
        "import os, signal\nfrom evlab_oracle.running.sidecar import consume_beside\n"
        f"print(os.getpid() != consume_beside({consume}, range(100_000)))"
    )
    environment = os.environ | {"PYTHONPATH": str(PACKAGES)}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(processors() < 2, reason="one processor gets one process")
def test_the_consumer_runs_elsewhere_and_its_end_is_never_taken_for_an_answer():
    assert beside("lambda items: os.getpid()").stdout == "True\n"
    assert "ZeroDivisionError" in beside("lambda items: 1 / 0").stderr
    assert "it was killed" in beside("lambda items: os.kill(os.getpid(), signal.SIGKILL)").stderr
