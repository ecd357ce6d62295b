"""A replica's life: the keys, the figures, what may free a task, and the views."""

import pytest
from forged_replicas import deploying, overfull, scaling, service_of
from forged_services import fleet
from oracle_kit import findings, rules, run_oracle, sleep

from evlab_oracle.model.cores import read_cores
from evlab_oracle.model.keys import Keys
from harness import MS, semaphore

PROBE = {"task": "ping"}
NEW_KEYS = [
    {"cores": 0.5},
    {"cores": {"curve": [[1, 1]]}},
    {"startup": PROBE},
    {"warmup": {"slow": 2, "for": "1s"}},
    {"drain": "1s"},
    {"memory": {"tasks": 9}},
    {"probe": [PROBE]},
    {"probe": PROBE | {"passes": 2}},
    {"eject": {"max_share": 0.5}},
    {"autoscale": {"max": 3, "target": 0.5, "of": "web"}},
]
BAD_KEYS = [
    {"cores": 1e-12},
    {"cores": {"curve": [[2, 1], [2, 2]]}},
    {"cores": {"curve": [[1, 0]]}},
    {"startup": {"task": "nothing"}},
    {"startup": PROBE | {"again_after": "0s"}},
    {"warmup": {"slow": 0.5, "for": "1s"}},
    {"memory": {"tasks": 0}},
    {"probe": []},
    {"probe": [PROBE, PROBE]},
    {"probe": PROBE | {"passes": 2, "restart": "1s"}},
    {"eject": {"max_share": 2}},
    {"autoscale": {"max": 3, "target": 0.5}},
    {"autoscale": {"min": 4, "max": 3, "target": 0.5, "of": "web"}},
    {"autoscale": {"max": 3, "target": 0.5, "of": "web", "request": 1}},
    {"autoscale": {"max": 3, "target": 0.5, "of": "nothing"}},
    {"autoscale": {"max": 10_001, "target": 0.5, "of": "web"}},
]


def rules_broken_by(keys, format=3, **top):
    """None of the keys changes the events of this run, only its id."""
    capture = fleet([sleep(1)]).bare()
    capture.header["format"] = format
    service_of(capture).update(keys)
    capture.header["scenario"].update(top)
    return [rule for rule in rules(capture.verify()) if rule != "form.run_id"]


@pytest.mark.parametrize("keys", NEW_KEYS, ids=str)
def test_a_new_key_begins_in_format_3(keys):
    assert (rules_broken_by(keys, 2), rules_broken_by(keys, 3)) == (["form.scenario"], [])


@pytest.mark.parametrize("keys", BAD_KEYS, ids=str)
def test_a_bad_key_is_refused(keys):
    assert rules_broken_by(keys) == ["form.scenario"]


@pytest.mark.parametrize(
    ("deployed", "replica", "broken"),
    [("s", 9999, []), ("s", 10_000, ["form.scenario"]), ("t", 0, ["form.scenario"])],
)
def test_a_deploy_needs_a_service_and_frees_the_numbers(deployed, replica, broken):
    crash = {"crash": "s", "replica": replica, "start": "1h"}
    assert rules_broken_by({}, inject=[{"deploy": deployed, "start": "1h"}, crash]) == broken


def test_a_curve_is_linear_from_nothing_and_flat_beyond_its_end():
    supply = read_cores(Keys({"cores": {"curve": [[2, 3], [4, 2.5], [6, 1]]}}, "s", format=3))
    assert [supply.in_use(n) / 1e9 for n in range(8)] == [0, 1, 2, 2.75, 2.5, 1.75, 1, 1]


def test_the_figures_of_a_service_that_doubles():
    # Two compute for 10 ms, and two more stand idle from 4 ms.
    figures = scaling().verify().summary["services"]["s"]
    assert figures["history"] == [[0, 0, 2, 0], [4 * MS, 0, 4, 0]]
    assert figures["replica_ns"] == 32 * MS
    # No time passes between its first request and its last.
    assert figures["busy_share"] is None
    assert (figures["peak_replicas"], figures["least_ready"], len(figures["replicas"])) == (4, 2, 4)


def test_a_crash_gives_permits_back_through_a_task_that_never_started():
    # Job 0 takes a permit and ends. Its child is queued behind job 2 when the crash comes.
    capture = fleet(
        [
            {"sleep": {"cycle": ["1ms", "1ms", "9ms"]}},
            {"acquire": "db"},
            {"fork": "ping", "on": "web"},
        ],
        3,
        top={"resources": {"db": semaphore(3)}, "inject": [{"crash": "s", "start": "5ms"}]},
    )
    child = capture.first("submitted", parent=0)["task"]
    assert (capture.all("started", task=child), len(capture.all("released", task=child))) == ([], 1)


def test_one_that_is_removed_while_it_starts_again_has_no_warmup():
    # It turns ready at 8 ms, starts again at 21 ms, is removed at 22 ms and computes at 26 ms.
    crashes = [{"crash": "s", "start": f"{t}ms", "until": f"{t + 1}ms"} for t in (1, 20)]
    capture = fleet(
        [],
        tasks={"boot": [sleep(5), {"compute": "1ms"}]},
        source={"every": "10ms"},
        top={"inject": [*crashes, {"deploy": "s", "start": "22ms", "unavailable": 1}]},
        replicas=1,
        startup={"task": "boot"},
        warmup={"slow": 3, "for": "10s"},
    )
    assert capture.first("compute", t=26 * MS)["ns"] == MS


def stuck_at_a_horizon(inject=(), **service):
    """Each job holds its replica's one thread and calls for it. Another is due after the end."""
    top = {"until": "5ms", "inject": list(inject)}
    steps = [{"call": "ping", "on": "web"}]
    return findings(fleet(steps, 2, source={"every": "1s"}, top=top, **service).verify()).keys()


@pytest.mark.parametrize(
    ("keys", "finding"),
    [
        ({}, "deadlock"),
        ({"inject": [{"deploy": "s", "start": "1ms"}], "drain": "forever"}, "deadlock"),
        ({"inject": [{"deploy": "s", "start": "1ms"}]}, "stalled"),
        ({"inject": [{"deploy": "s", "start": "9ms"}]}, "stalled"),
        ({"autoscale": {"max": 2, "target": 9, "of": "web"}}, "stalled"),
        ({"memory": {"tasks": 2}}, "stalled"),
    ],
    ids=str,
)
def test_a_cycle_that_a_crash_may_end_is_no_deadlock(keys, finding):
    assert stuck_at_a_horizon(**keys) & {"deadlock", "stalled"} == {finding}


@pytest.mark.parametrize(
    "original", [lambda: deploying([sleep(4)], drain="2ms"), scaling, overfull]
)
def test_the_views_take_replicas_that_come_and_go(original, tmp_path):
    folder = original().write(tmp_path / "capture")
    told = run_oracle("explain", folder, "--task", 1)
    assert 'to replica 1 of "s"' in told.stdout, told.stderr
    for view, name in (("report", "report.html"), ("trace", "trace.json")):
        done = run_oracle(view, folder, "-o", tmp_path / name)
        assert (done.returncode, (tmp_path / name).exists()) == (0, True), done.stderr
