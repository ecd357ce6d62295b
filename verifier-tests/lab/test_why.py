"""`evlab why`, on services whose trigger and fix follow from their figures."""

import json

import pytest

from harness import ROOT, SCENARIOS, executor, scenario, semaphore
from why_rediscovery import rediscover

INCIDENTS = ROOT / "verifier-tests" / "incidents"


def why(lab, content, *options):
    done = lab.evlab("why", lab.write(content), "--json", "--seeds", 3, *options)
    return done.returncode, json.loads(done.stdout), done.stderr


def edits(answer, sort="setting"):
    changes = (each for each in answer["changes"] if each["sort"] == sort)
    return [{edit["path"]: edit["to"] for edit in each["edits"]} for each in changes]


def steady(tasks, resources=None, on=None, **top):
    load = [{"task": "a", "rate": 20, "arrivals": "even", "until": "20s", "on": on}]
    return scenario(tasks, load, resources, objectives={"a": {"within": "1s"}}, **top)


def passing(**keys):
    return {"start": "5s", "until": "10s", **keys}


def test_it_names_each_trigger_that_suffices_and_no_other(lab):
    inject = [passing(task="a", fail=1), passing(task="a", slow=1.5), passing(task="a", slow=200)]
    code, answer, text = why(lab, steady({"a": [{"sleep": "10ms"}]}, inject=inject))
    assert (code, answer["lost"], answer["triggers"]) == (3, 100, ["inject[0]", "inject[2]"])
    assert "Each alone" in text
    assert f"None of the {answer['tried']} changes tried" in text


def test_two_services_that_are_both_too_small_grow_together(lab):
    """Each is asked for 1.6 cores and has one, so more of either alone saves nothing."""
    tasks = {
        "a": [{"call": "b", "on": "x"}, {"call": "b", "on": "y"}],
        "b": [{"compute": "80ms"}],
    }
    content = steady(tasks, services={"x": {"cores": 1}, "y": {"cores": 1}})
    code, answer, _ = why(lab, content, "--only", "capacity", "-o", "fixed.json")
    assert (code, edits(answer)) == (0, [])
    assert {path.split(".")[1] for path in edits(answer, "capacity")[0]} == {"x", "y"}
    assert lab.summary(lab.folder / "fixed.json")["requests"]["a"]["good_share"] == 1


def test_two_faults_that_need_each_other_are_both_triggers(lab):
    inject = [passing(task="a", slow=20), passing(task="a", slow=20)]
    _, answer, text = why(lab, steady({"a": [{"sleep": "10ms"}]}, inject=inject), "--no-verify")
    assert answer["triggers"] == ["inject[0]", "inject[1]"]
    assert "That needs" in text


def test_an_overload_has_no_trigger_and_takes_capacity(lab):
    """Five workers' worth comes to two. No setting can save over 40%."""
    content = steady(
        {"a": [{"sleep": "250ms"}]}, {"p": executor(2)}, "p", inject=[passing(load=1.1)]
    )
    code, answer, text = why(lab, content, "-o", "fixed.json")
    assert (code, answer["triggers"], answer["comes_back"]) == (0, [], False)
    assert edits(answer, "capacity")[0] == {"resources.p.threads": 6}
    assert all(
        each["lost"] > 0.5 * answer["lost"]
        for each in answer["changes"]
        if each["sort"] == "setting"
    )
    assert "No setting that was tried halved that" in text
    assert lab.summary(lab.folder / "fixed.json")["requests"]["a"]["good_share"] == 1


def test_a_healthy_service_gets_no_advice(lab):
    code, answer, _ = why(lab, steady({"a": [{"sleep": "10ms"}]}), "-o", "fixed.json")
    assert (code, answer["lost"], answer["changes"]) == (0, 0, [])
    assert not (lab.folder / "fixed.json").exists()


def test_a_limit_or_a_goal_that_no_request_feels_leaves_it_undecided(lab):
    content = steady({"a": [{"sleep": "10ms"}]})
    assert why(lab, content | {"limits": {"events": 100}})[0] == 4
    assert why(lab, content | {"expect": {"tasks.a.submitted": 1}})[0] == 4


TIGHT = steady(
    {"a": [{"call": "b", "timeout": "$wait"}], "b": [{"sleep": "100ms"}]},
    params={"wait": "150ms"},
    inject=[passing(task="b", slow=2)],
)


@pytest.mark.parametrize("name", ["fixed.json", "deep/fixed.yaml"])
def test_a_value_is_changed_in_its_param_and_verified(lab, name):
    (lab.folder / "deep").mkdir()
    code, answer, _ = why(lab, TIGHT, "-o", name)
    assert (code, edits(answer)[0], len(answer["verified"])) == (
        0,
        {"tasks.a[0].timeout": "300ms"},
        1,
    )
    assert "wait" in (lab.folder / name).read_text()
    assert lab.summary(lab.folder / name)["requests"]["a"]["error_rate"] == 0
    assert lab.evlab("why", "s.json", "-o", name, "--no-verify").returncode == 0
    assert lab.evlab("why", "s.json", "-o", "s.json").returncode == 2


def test_a_param_that_is_also_the_length_of_work_stays(lab):
    content = TIGHT | {"tasks": TIGHT["tasks"] | {"c": [{"sleep": "$wait"}]}}
    _, answer, _ = why(lab, content, "-o", "fixed.json", "--no-verify")
    assert edits(answer)[0] == {"tasks.a[0].timeout": "300ms"}
    assert "params" not in json.loads((lab.folder / "fixed.json").read_text())


def test_a_change_that_misses_a_goal_when_calm_does_not_count(lab):
    """A retry mends the fault, but a tenth fail anyway, and theirs breaks the goal."""
    content = steady(
        {"a": [{"call": "b"}], "b": [{"sleep": "100ms"}, {"fail": 0.1}]},
        inject=[passing(task="b", fail=0.5)],
        expect={"requests.a.response_ns.p99": {"max": "150ms"}},
    )
    code, answer, text = why(lab, content, "--no-verify")
    assert (code, answer["changes"]) == (3, [])
    assert "miss the goal on requests.a.response_ns.p99 when calm" in text


def test_a_deadlock_is_named_before_the_threads_that_hide_it(lab):
    code, answer, text = why(lab, INCIDENTS / "blocking-token-lock.json", "--case", "broken")
    assert (code, answer["faults"]) == (0, "deadlock")
    assert text.startswith("Mend this bug first")
    assert "resources.runtime.threads" in edits(answer, "capacity")[0]


def test_a_hang_of_a_closed_loop_loses_what_was_never_sent(lab):
    load = [{"task": "a", "clients": 2, "until": "20s"}]
    content = scenario(
        {"a": [{"hold": "s", "do": [{"sleep": "100ms"}]}]},
        load,
        {"s": semaphore(2)},
        inject=[passing(task="a", delay="forever")],
    )
    assert why(lab, content, "--no-verify")[1]["lost"] == pytest.approx(100, abs=3)


def test_the_answer_is_the_same_for_any_jobs(lab):
    path = SCENARIOS / "slow-dependency.json"
    one, three = (why(lab, path, "--no-verify", "--jobs", jobs) for jobs in (1, 3))
    assert one == three


@pytest.mark.parametrize(
    "name", ["slow-thread-injection", "prefetch-behind-long-task", "throttled-to-dead-letters"]
)
def test_a_reported_fix_is_found_anew(lab, name):
    assert rediscover(lab, INCIDENTS / f"{name}.json", "broken", "fixed") in {
        ("found", True),
        ("saves as much", True),
    }


def test_a_lock_that_a_writer_takes_whole_gets_no_more_permits(lab):
    tasks = {
        "read": [{"hold": "table", "do": [{"sleep": "20ms"}]}],
        "write": [{"hold": "table", "count": 100, "do": [{"sleep": "5s"}]}],
    }
    load = [
        {"task": "read", "rate": 40, "until": "30s"},
        {"task": "write", "count": 1, "start": "10s"},
    ]
    content = scenario(
        tasks, load, {"table": semaphore(100)}, objectives={"read": {"within": "1s"}}
    )
    answer = json.loads(lab.evlab("why", lab.write(content), "--json", "--no-verify").stdout)
    assert answer["lost"] > 100
    assert "resources.table.permits" not in json.dumps(answer["changes"])
