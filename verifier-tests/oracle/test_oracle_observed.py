"""Logs that other programs write: races are allowed, and real faults are caught."""

import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle_kit import findings, observed, rules
from oracle_originals import full_pool

from evlab_oracle.verify import verify
from harness import MS, ROOT, executor, semaphore

POOL = {"pool": executor(1, queue=1)}
DB = {"db": semaphore(1)}


def submit(task, **fields):
    return "submitted", task, {"kind": "job", **fields}


def finish(task):
    return ("work_exited", task), ("completed", task)


def take(task):
    return "acquired", task, {"res": "db"}


def give(task):
    return "released", task, {"res": "db"}


def busy_program():
    rows = [
        submit(1, res="pool", source=0),
        ("started", 1, {"thread": 8, "thread_type": "platform"}),
        ("attempt", 1, {"retry": "again", "n": 1, "limit": 2}),
        ("waiting", 1, {"on": "permit", "res": "db"}),
        take(1),
        submit(2, parent=1),
        ("started", 2),
        ("waiting", 1, {"on": "join", "child": 2, "until": 8 * MS}),
        ("waiter_returned", 1, {"result": "timeout", "child": 2}),
        give(1),
        ("backoff", 1),
        ("attempt", 1, {"retry": "again", "n": 2}),
        ("retry_ended", 1, {"retry": "again", "result": "succeeded"}),
        *finish(1),
        *finish(2),
    ]
    capture = observed(POOL | DB, *rows, thread_types={"pool": "platform"})
    capture.files["environment.json"] = {"os": "Linux", "processors": 2}
    return capture


def test_the_example_in_the_docs_writes_a_valid_log(tmp_path):
    page = (ROOT / "docs" / "how-to" / "check-my-own-program.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True, timeout=120)
    result = verify(str(tmp_path / "events.jsonl"))
    assert (result.exit_code, result.findings) == (0, [])
    assert result.summary["tasks"]["request"]["completed"] == 10


def test_the_summary_has_the_shape_of_the_labs():
    result, exact = busy_program().verify(), full_pool().verify().summary
    summary = result.summary
    assert summary.keys() == exact.keys()
    assert summary["tasks"]["job"].keys() == exact["tasks"]["job"].keys()
    assert summary["resources"]["pool"].keys() == exact["resources"]["pool"].keys()
    # Each row takes 1 ms: the waiter leaves in row 8, and the child exits in row 15.
    assert summary["tasks"]["job"]["wasted_ns"] == 7 * MS
    assert summary["resources"]["db"]["wait_ns"]["max"] == MS
    assert summary["retries"]["again"]["backoff_ns"] == MS
    assert "capacity.queue" in result.skipped
    assert "capacity.threads" not in result.skipped


RACES = {
    "queue bound and order": [
        *(submit(task, res="pool") for task in (5, -3, 9)),
        *(row for task in (9, 5, -3) for row in (("started", task), *finish(task))),
    ],
    "queued logged late": [submit(1, res="pool"), ("started", 1), *finish(1), ("queued", 1)],
    "cancelled early": [
        submit(1, res="pool"),
        ("cancelled", 1),
        ("started", 1),
        ("work_exited", 1),
    ],
    "cancelled late": [
        submit(1, res="pool"),
        ("started", 1),
        ("work_exited", 1),
        ("cancelled", 1),
        ("cancel_signal", 1),
    ],
    "nested on one thread": [
        submit(1, res="pool"),
        ("started", 1, {"thread": 4}),
        submit(2, res="pool", parent=1),
        ("started", 2, {"thread": 4}),
        *finish(2),
        *finish(1),
    ],
    "released after the end": [submit(1), ("started", 1), take(1), *finish(1), give(1)],
}


@pytest.mark.parametrize("rows", RACES.values(), ids=RACES)
def test_a_race_is_not_accused(rows):
    capture = observed(POOL | DB, *rows)
    assert capture.verify().exit_code == 0
    while capture.events:
        capture.events.pop()
        assert findings(capture.verify()).keys() <= {"wasted_work"}


def test_a_correct_pool_under_real_races_is_not_accused():
    rows, permits, chance = [], threading.Semaphore(2), random.Random(1)

    def work(task):
        rows.append(("started", task, {"thread": threading.get_ident()}))
        rows.append(("waiting", task, {"on": "permit", "res": "db"}))
        with permits:
            rows.extend([take(task), give(task)])
        rows.append(("work_exited", task))

    def note_outcome(task):
        return lambda done: rows.append(("cancelled" if done.cancelled() else "completed", task))

    with ThreadPoolExecutor(4) as pool:
        for task in range(2000):
            rows.append(submit(task, res="pool"))
            future = pool.submit(work, task)
            future.add_done_callback(note_outcome(task))
            if chance.random() < 0.2:
                future.cancel()
    assert observed({"pool": executor(4), "db": semaphore(2)}, *rows).verify().exit_code == 0


def test_the_caller_does_not_count_against_the_pool():
    rows = [
        submit(1, res="pool"),
        ("started", 1, {"thread_type": "virtual"}),
        submit(2, res="pool"),
        ("overflow", 2),
        ("started", 2, {"thread_type": "platform"}),
    ]
    pool = {"pool": executor(1, queue=0, on_full="caller_runs")}
    capture = observed(pool, *rows, status="horizon", thread_types={"pool": "virtual"})
    assert capture.verify().summary["resources"]["pool"]["caller_runs"] == 1
    assert rules(observed(POOL, *rows, status="horizon").verify()) == ["capacity.threads"]


@pytest.mark.parametrize(
    ("rows", "rule"),
    [
        ([submit(1), ("failed", 1), ("cancelled", 1)], "lifecycle.one_outcome"),
        ([submit(1)], "lifecycle.one_outcome"),
        ([submit(1), ("failed", 1), submit(1)], "lifecycle.ids"),
        ([submit(1), ("started", 1), *finish(1), ("started", 1)], "lifecycle.one_start"),
        ([submit(1), ("started", 1), ("cancelled", 1)], "lifecycle.one_start"),
        ([("started", 1)], "lifecycle.known_task"),
        ([submit(1, res="db")], "form.fields"),
        ([submit(1), ("attempt", 1, {"retry": "again", "n": 2})], "policy.attempt_cap"),
    ],
)
def test_bad_accounting_is_invalid(rows, rule):
    assert rules(observed(POOL | DB, *rows).verify()) == [rule]


def test_the_scenario_caps_attempts_by_default_at_three():
    attempts = [("attempt", 1, {"retry": "again", "n": n}) for n in (1, 2, 3, 4)]
    scenario = {"tasks": {"job": [{"retry": "again", "do": []}]}}
    capture = observed({}, submit(1), *attempts, status="horizon", scenario=scenario)
    assert rules(capture.verify()) == ["policy.attempt_cap"]


def test_permit_faults():
    assert "permit_leak" in findings(observed(DB, submit(1), take(1), ("failed", 1)).verify())
    rows = [submit(1), give(1), take(1), take(1)]
    result = observed(DB, *rows, status="horizon").verify()
    assert findings(result).keys() == {"over_release", "over_capacity"}


LEAVE = ("waiter_returned", 1, {"result": "timeout", "child": 2})


@pytest.mark.parametrize(
    ("middle", "caught"),
    [
        ([LEAVE, give(1), take(3), *finish(2)], True),
        ([give(1), LEAVE, take(3), *finish(2)], True),
        ([LEAVE, *finish(2), give(1), take(3)], False),
        ([LEAVE, give(2), take(3), *finish(2)], False),
        ([give(1), take(3), *finish(2)], False),
    ],
    ids=["at the timeout", "just before", "after the work", "by the work", "never left behind"],
)
def test_a_permit_given_back_while_the_work_goes_on(middle, caught):
    rows = [submit(1), ("started", 1), submit(3), ("started", 3), take(1)]
    rows += [submit(2, parent=1), ("started", 2), *middle, give(3)]
    result = observed(DB, *rows, *finish(1), *finish(3)).verify()
    assert ("over_capacity" in findings(result)) == caught
    assert result.exit_code == (3 if caught else 0)


def test_a_task_that_keeps_a_permit_for_its_unwanted_child_is_not_accused():
    rows = [submit(1), submit(4), take(1), submit(2, parent=1), take(1), submit(3, parent=1)]
    rows += [("started", 2), ("started", 3), ("cancelled", 3), *finish(2), give(1), take(4)]
    result = observed({"db": semaphore(2)}, *rows, status="horizon").verify()
    assert "over_capacity" not in findings(result)


@pytest.mark.parametrize(
    ("threads", "wait", "suspected"), [(1, {}, True), (2, {}, False), (1, {"until": 9 * MS}, False)]
)
def test_a_deadlock_is_only_suspected(threads, wait, suspected):
    rows = [
        submit(1, res="pool"),
        ("started", 1),
        submit(2, res="pool", parent=1),
        ("waiting", 1, {"on": "join", "child": 2, **wait}),
    ]
    found = findings(observed({"pool": executor(threads)}, *rows, status="horizon").verify())
    assert [each.message[:18] for each in found.values()] == ["suspected deadlock"] * suspected
