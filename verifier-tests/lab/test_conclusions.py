"""A pass is a claim: what was not seen or decided never counts toward one."""

import csv
import io
import json
import os
import shutil
import subprocess

import pytest

from harness import BUILD, SECOND, executor, scenario, semaphore

WITHIN_A_SECOND = {"a": {"within": "1s"}}
NO_ERRORS = {"requests.a.error_rate": {"max": 0.001}, "requests.a.down_ns": {"max": 0}}


def pooled(threads, nap, source, **top):
    load = [{"task": "a", "on": "p"} | source]
    return scenario({"a": [{"sleep": nap}]}, load, {"p": executor(threads)}, **top)


def fault(start, until, **effect):
    return {"start": f"{start}s", "until": f"{until}s", "task": "a"} | effect


def check(lab, content, *options):
    done = lab.evlab("check", lab.write(content), "--json", *options)
    return done, json.loads(done.stdout.splitlines()[-1])


def found(lab, content, *options):
    done = lab.evlab("find", lab.write(content), "--json", "--seeds", "3", *options)
    return done.returncode, json.loads(done.stdout)


def exit_codes(lab, content):
    path = lab.write(content)
    return {lab.evlab(*each, path).returncode for each in (["run", "--verify"], ["check"])}


@pytest.mark.parametrize("ending", [({}, {"until": "10s"}), ({"until": "10s"}, {})])
@pytest.mark.parametrize("arrivals", ["even", "poisson"])
def test_find_stops_at_the_capacity_of_100_a_second(lab, ending, arrivals):
    source = {"rate": "$rate", "arrivals": arrivals} | ending[0]
    content = pooled(1, "10ms", source, params={"rate": 50}, expect=NO_ERRORS, **ending[1])
    code, result = found(lab, content, "--max", "rate=10..5000:10")
    assert code == 0
    assert result["answer"] in (90, 100)


def test_a_load_that_is_injected_throughout_is_part_of_the_service(lab):
    source = {"rate": 50, "arrivals": "even", "until": "20s"}
    content = pooled(1, "10ms", source, params={"x": 1}, inject=[{"load": "$x"}], expect=NO_ERRORS)
    assert found(lab, content, "--max", "x=1..8")[1]["answer"] == 2
    assert "OVERLOADED" in lab.evlab("check", "s.json", "--set", "x=3").stdout
    assert "x=1 and 2\n" in lab.evlab("sweep", "s.json", "--vary", "x=1..8").stdout


OVERLOADS = {
    "queue": scenario(
        {"a": [{"fork": "b", "on": "p", "count": 60}, {"join": "all"}], "b": [{"sleep": "1s"}]},
        [{"task": "a", "every": "10s", "count": 30}],
        {"p": executor(4)},
    ),
    "one task a tick": pooled(1, "15s", {"every": "10s", "count": 30}),
    "nobody waits": scenario(
        {"a": [{"fork": "b", "on": "p"}], "b": [{"sleep": "20ms"}]},
        [{"task": "a", "rate": 100, "until": "10s"}],
        {"p": executor()},
    ),
    "cores": scenario(
        {"a": [{"compute": "30ms"}]}, [{"task": "a", "rate": 100, "until": "10s"}], cores=2
    ),
    "room": pooled(1, "20ms", {"rate": 100, "until": "10s"})
    | {"resources": {"p": executor(queue=1, on_full="block")}},
    "backoff": scenario(
        {
            "a": [
                {
                    "retry": "r",
                    "attempts": "unlimited",
                    "backoff": "1s",
                    "do": [{"hold": "s", "timeout": "0s", "do": [{"sleep": "200ms"}]}],
                }
            ]
        },
        [{"task": "a", "rate": 10, "until": "20s"}],
        {"s": semaphore(1)},
    ),
}


@pytest.mark.parametrize("name", OVERLOADS)
def test_a_backlog_that_grows_is_an_overload_wherever_it_waits(lab, name):
    assert "overload" in lab.run(OVERLOADS[name]).warnings


@pytest.mark.parametrize(
    "content",
    [
        pooled(1, {"exp": "8ms"}, {"rate": 100, "until": "30s"}),
        pooled(1000, "60s", {"rate": 10, "until": "20s"}),
        pooled(1, "20ms", {"count": 500, "every": "1ms"}),
        pooled(1, "8ms", {"rate": 100, "until": "30s"}, inject=[fault(15, 29, load=2)]),
    ],
    ids=["busy", "long requests", "burst", "fault"],
)
def test_these_are_no_overload(lab, content):
    rows = lab.evlab("sweep", lab.write(content), "--seeds", "50", "--csv", "-").stdout
    assert {row["backlog_growth"] for row in csv.DictReader(io.StringIO(rows))} == {"0"}


def test_validate_adds_up_the_forks_of_a_timer(lab):
    done = lab.evlab("validate", lab.write(OVERLOADS["queue"]))
    assert "needs 6 workers on average, and there are 4" in done.stderr


def test_one_slow_answer_does_not_excuse_a_service_that_died(lab):
    inject = [
        {"until": "1ms", "task": "a", "slow": 3100},
        {"start": "30s", "task": "a", "slow": 1e6},
    ]
    source = {"rate": 100, "arrivals": "even"}
    content = pooled("unlimited", "10ms", source, until="60s", inject=inject, expect=NO_ERRORS)
    # All from 30 s on, but for the last 100 ms.
    assert lab.run(content)["requests.a.unanswered"] == 2990
    assert exit_codes(lab, content) == {3}


def test_slow_requests_that_do_come_back_are_a_tail(lab):
    slow = {"choose": [{"weight": 977, "do": []}, {"weight": 23, "do": [{"sleep": "35s"}]}]}
    load = [{"task": "a", "rate": 200}]
    run = lab.run(scenario({"a": [{"sleep": "10ms"}, slow]}, load, until="60s"))
    assert run["requests.a.unanswered"] == 0
    assert run["requests.a.pending"] > 120


@pytest.mark.parametrize(
    ("source", "top", "advice"),
    [
        ({"rate": 0, "until": "5s"}, {}, "give it some load"),
        ({"rate": 200}, {"until": "10s"}, "end the load"),
        ({"rate": 200}, {"until": "10s", "objectives": {"a": {"within": "1min"}}}, "shorter"),
    ],
)
def test_a_bound_that_unseen_requests_would_flatter_is_undecided(lab, source, top, advice):
    content = pooled(1, "10ms", source, expect={"requests.a.error_rate": {"max": 0.1}}, **top)
    assert exit_codes(lab, content) == {4}
    assert advice in lab.evlab("check", "s.json").stdout
    assert advice in lab.evlab("run", "s.json", "--verify").stdout


def test_a_miss_that_was_seen_outweighs_what_was_not(lab):
    expect = NO_ERRORS | {"requests.a.response_ns.p50": {"max": "1s"}}
    assert exit_codes(lab, pooled(1, "10ms", {"rate": 200}, until="10s", expect=expect)) == {3}


RARELY = {"weight": 1, "do": []}
LEAK = scenario(
    {"a": [{"acquire": "s"}, {"choose": [{"weight": 1999, "do": [{"release": "s"}]}, RARELY]}]},
    [{"task": "a", "rate": 50}],
    {"s": semaphore("$n")},
    params={"n": 10},
    until="10s",
    expect=NO_ERRORS,
)
STRANDING = scenario(
    {
        "a": [{"fork": "job"}],
        "job": [{"call": "write", "on": "p"}],
        "write": [{"sleep": {"exp": "1ms"}}],
    },
    [{"task": "a", "rate": 30}],
    {"p": executor(queue=1, on_full="discard")},
    until="10s",
)


@pytest.mark.parametrize("content", [LEAK, STRANDING], ids=["leak", "stranding"])
@pytest.mark.thorough
def test_a_rare_fault_at_a_horizon_is_counted_in_every_seed(lab, content):
    done, quick = check(lab, content)
    thorough = check(lab, content, "--verify")[1]
    assert (done.returncode, quick["held"], len(quick["verified"])) == (3, thorough["held"], 20)
    assert 0 < quick["held"] < 20


def test_find_recommends_no_setting_that_leaks(lab):
    assert lab.evlab("find", lab.write(LEAK), "--min", "n=1..6", "--seeds", "10").returncode == 3


def test_a_warning_that_one_seed_lacks_says_nothing_of_the_others(lab):
    done, result = check(lab, pooled(1, "1ms", {"count": 1}, expect={"warnings": ["outage"]}))
    assert "failed in the 1 seed that was verified" in done.stderr
    assert result["held"] == 0


def test_with_no_expect_it_says_that_nothing_was_expected(lab):
    text = lab.evlab("check", lab.write(scenario({"a": [{"fail": True}]}))).stdout
    assert "nothing was expected" in text
    assert "20 of 20" not in text


@pytest.mark.parametrize(
    "harmless",
    [
        {"load": 1.001},
        {"load": 1.001, "until": "120s"},
        {"load": 1.001, "until": "62s"},
        fault(1, 100, slow=1.0001),
        fault(30, 40, slow=1),
    ],
)
def test_a_harmless_injection_does_not_shorten_a_recovery(lab, harmless):
    """Ten seconds at a tenth of the speed queue 700 requests, which drain at 20 a second."""
    source = {"rate": 80, "arrivals": "even", "until": "120s"}
    inject = [fault(10, 20, slow=10), harmless]
    run = lab.run(pooled(1, "10ms", source, inject=inject, objectives={"a": {"within": "200ms"}}))
    assert run["requests.a.recovery_ns"] == pytest.approx(35 * SECOND, abs=SECOND)


@pytest.mark.parametrize("steps", [[{"sleep": "1ms"}], [{"call": "a"}]], ids=["apart", "no work"])
def test_an_injection_that_cannot_touch_a_kind_does_not_reset_its_recovery(lab, steps):
    source = {"rate": 80, "arrivals": "even", "until": "120s"}
    inject = [fault(10, 20, slow=10), fault(40, 50, slow=10) | {"task": "other"}]
    content = pooled(1, "10ms", source, inject=inject, objectives={"a": {"within": "200ms"}})
    content["tasks"]["other"] = steps
    content["load"].append({"task": "other", "rate": 1, "until": "120s"})
    content["expect"] = {"requests.a.recovery_ns": {"max": "5s"}}
    assert lab.run(content).result.exit_code == 4
    done, result = check(lab, content, "--seeds", "1")
    assert done.returncode == 3
    recovery = result["requests"]["a"]["recovery_ns"]["max"]
    assert recovery == pytest.approx(35 * SECOND, abs=SECOND)


@pytest.mark.parametrize(
    "top",
    [
        {"until": "20s", "inject": [fault(18, 99, fail=1)], "expect": {"requests.a.down_ns": 0}},
        {
            "until": "65s",
            "inject": [fault(60, 99, slow=1e5)],
            "objectives": {"a": {"within": "10s"}},
            "windows": {"late": ["59s", "65s"]},
            "expect": {"windows.late.requests.a.error_rate": 0},
        },
    ],
    ids=["failing", "hanging"],
)
def test_a_service_that_dies_just_before_the_end_is_undecided(lab, top):
    assert exit_codes(lab, pooled("unlimited", "1ms", {"rate": 20}, **top)) == {4}


def test_a_bound_on_tasks_that_mostly_did_not_finish_is_undecided(lab):
    tasks = {"a": [{"fork": "b"}], "b": [{"sleep": "1min"}, {"fail": True}]}
    load = [{"task": "a", "rate": 10}]
    assert exit_codes(lab, scenario(tasks, load, until="9s", expect={"tasks.b.failed": 0})) == {4}


@pytest.mark.parametrize(
    ("other_load", "inject"),
    [([{"task": "b", "rate": 20, "until": "40s"}], []), ([], [fault(4, 17, fail=0.001)])],
    ids=["a longer load beside it", "a slight fault for most of it"],
)
def test_nothing_hides_an_overload(lab, other_load, inject):
    content = pooled(1, "10ms", {"rate": 200, "until": "20s"}, inject=inject)
    content["tasks"]["b"] = []
    content |= {"load": content["load"] + other_load, "expect": {"backlog_growth": 0}}
    assert check(lab, content, "--seeds", "2")[0].returncode == 3


def test_a_sweep_has_the_oracle_decide_a_declared_fault(lab):
    tasks = {"a": [{"hold": "s", "do": [{"sleep": "10ms"}]}]}
    content = scenario(tasks, [{"task": "a", "count": 9}], {"s": semaphore("$n", capacity=2)})
    path = lab.write(content | {"params": {"n": 1}, "expect": {"findings": ["over_capacity"]}})
    assert "at n=3 and 4\n" in lab.evlab("sweep", path, "--vary", "n=1..4").stdout


def test_recovery_is_the_worst_of_the_outages(lab):
    source = {"rate": 80, "arrivals": "even", "until": "120s"}
    inject = [fault(10, 20, slow=10), fault(80, 90, fail=1)]
    run = lab.run(pooled(1, "10ms", source, inject=inject, objectives={"a": {"within": "200ms"}}))
    assert run["requests.a.recovery_ns"] == pytest.approx(35 * SECOND, abs=SECOND)


def test_an_outage_is_found_at_the_asked_width_in_a_long_run(lab):
    source = {"rate": 1, "arrivals": "even", "until": "3h"}
    run = lab.run(pooled(1, "1ms", source, inject=[fault(6400, 6520, fail=1)]))
    assert (run["requests.a.down_ns"], run["requests.a.slots.ns"]) == (120 * SECOND, 8 * SECOND)


@pytest.mark.parametrize(
    ("period", "spells", "until", "down", "recovery"),
    [
        (3, 20, 99, 59, 0),
        (6, 3, 99, 14, 0),
        (7, 9, 99, 0, 0),
        (3, 2, 99, 0, 0),
        (3, 3, 20, 8, None),
    ],
)
def test_short_spells_that_recur_are_an_outage(lab, period, spells, until, down, recovery):
    inject = [fault(10 + period * i, 12 + period * i, fail=1) for i in range(spells)]
    run = lab.run(pooled(1, "1ms", {"rate": 50, "until": f"{until}s"}, inject=inject))
    assert (run["requests.a.down_ns"], run["requests.a.recovery_ns"]) == (down * SECOND, recovery)


DRAINING = pooled(
    10,
    "80ms",
    {"rate": 100, "arrivals": "even", "until": "95s"},
    inject=[fault(10, 30, slow=10)],
    objectives=WITHIN_A_SECOND,
)


def test_a_backlog_that_drains_is_not_metastable(lab):
    assert "metastable" not in lab.run(DRAINING).warnings
    # In 20 s it serves 250 of 2,000, and then gains 25 a second: 70 s, less the second allowed.
    [longer] = check(lab, DRAINING, "--seeds", "1")[1]["longer"]
    assert longer["course"] == "comes_back"
    assert longer["recovery_ns"] == pytest.approx(68 * SECOND, abs=4 * SECOND)


@pytest.mark.parametrize(("rate", "is_too_much"), [(110, True), (90, False)])
def test_only_a_service_that_kept_up_before_is_metastable(lab, rate, is_too_much):
    """It serves 100 a second. At 90 a second only the retries keep it down."""
    call = {"call": "a", "on": "p", "timeout": "3s"}
    tasks = {"r": [{"retry": "again", "attempts": 2, "do": [call]}], "a": [{"sleep": "10ms"}]}
    load = [{"task": "r", "rate": rate, "arrivals": "even", "until": "50s"}]
    content = scenario(tasks, load, {"p": executor()}, inject=[fault(15, 20, slow=10)])
    assert ("metastable" in lab.run(content).warnings) != is_too_much
    [longer] = check(lab, content, "--seeds", "1", "--no-verify")[1]["longer"]
    assert longer["course"] == ("down_anyway" if is_too_much else "lasts")


def test_a_breaker_that_is_merely_still_open_is_not_metastable(lab):
    tasks = {"r": [{"guard": "b", "do": [{"call": "a"}]}], "a": [{"sleep": "1ms"}]}
    content = scenario(
        tasks,
        [{"task": "r", "rate": 50, "until": "50s"}],
        {"b": {"type": "breaker", "open_for": "60s"}},
        inject=[fault(10, 20, fail=1)],
    )
    assert lab.run(content).warnings & {"outage", "metastable"} == {"outage"}


@pytest.mark.thorough
def test_a_storm_that_begins_after_its_trigger_is_metastable(lab):
    """Calls queue for 5 s before the first times out, and by then the trigger is over."""
    call = {"call": "a", "on": "p", "timeout": "5s"}
    tasks = {"r": [{"retry": "again", "attempts": 3, "do": [call]}], "a": [{"sleep": "10ms"}]}
    load = [{"task": "r", "rate": 90, "arrivals": "even", "until": "80s"}]
    inject = [{"start": "10s", "until": "11s", "load": 7}]
    run = lab.run(scenario(tasks, load, {"p": executor()}, inject=inject))
    assert run.result.outages[0].from_ns >= 10 * SECOND
    assert "metastable" in run.warnings


def test_with_no_fault_a_recovery_counts_from_the_outages_start(lab):
    nap = {"phases": [["0s", "1ms"], ["10s", "2s"], ["24s", "1ms"]]}
    source = {"rate": 10, "until": "40s"}
    run = lab.run(pooled("unlimited", nap, source, objectives=WITHIN_A_SECOND))
    assert run["requests.a.recovery_ns"] == 14 * SECOND


@pytest.mark.parametrize(("backoff", "is_storm"), [(None, True), ({"base": "1s"}, False)])
def test_a_handful_of_attempts_with_backoff_is_no_storm(lab, backoff, is_storm):
    attempt = [{"sleep": "5ms"}, {"call": "a"}]
    tasks = {
        "r": [{"retry": "r", "attempts": "unlimited", "backoff": backoff, "do": attempt}],
        "a": [],
    }
    load = [{"task": "r", "clients": 1, "think": "5s", "until": "30s"}]
    run = lab.run(scenario(tasks, load, inject=[fault(5, 25, fail=1)]))
    assert ("amplification" in run.warnings) == is_storm
    assert "e+" not in lab.evlab("run", "s.json", "--verify").stdout


def test_waste_is_called_a_sum_with_the_waiting_in_it(lab):
    tasks = {"a": [{"call": "b", "timeout": "1ms"}], "b": [{"compute": "10ms"}]}
    run = lab.run(scenario(tasks, [{"task": "a", "count": 100}], cores=1))
    [message] = [each.message for each in run.result.findings if each.name == "wasted_work"]
    assert all(words in message for words in ("100 tasks", "summed", "waiting included"))


def test_a_sweep_names_the_fault_that_ruled_its_settings_out(lab):
    tasks = {"a": [{"hold": "s", "do": [{"sleep": "10ms"}]}]}
    content = scenario(tasks, [{"task": "a", "count": 9}], {"s": semaphore("$n", capacity=2)})
    path = lab.write(content | {"params": {"n": 1}, "expect": NO_ERRORS})
    for options in ([], ["--verify"]):
        text = lab.evlab("sweep", path, "--vary", "n=10,20", *options).stdout
        assert "over_capacity" in text.splitlines()[0]


def test_a_sweeps_rows_say_what_passed_and_what_recovered(lab):
    content = DRAINING | {"params": {"x": 1}, "inject": [fault(10, 30, slow="$x")]}
    path = lab.write(content | {"expect": {"requests.a.recovery_ns": {"max": "60s"}}})
    rows = csv.DictReader(
        io.StringIO(lab.evlab("sweep", path, "--vary", "x=2,20", "--csv", "-").stdout)
    )
    said = [(row["requests.a.recovered"], row["result.passed"]) for row in rows]
    assert said == [("true", "true"), ("false", "false")]


def test_top_level_cores_that_limit_nothing_get_a_warning(lab):
    load = [{"task": "a", "on": "f", "count": 3}]
    content = scenario({"a": [{"compute": "1ms"}]}, load, cores=1, services={"f": {}})
    assert "services.f.cores" in lab.evlab("validate", lab.write(content)).stderr


SMALL = pooled("$n", "1ms", {"count": 3}, params={"n": 2}, expect=NO_ERRORS)


def test_run_says_that_expect_was_missed_and_keeps_its_exit_code(lab):
    done = lab.evlab("run", lab.write(SMALL | {"expect": {"requests.a.ok": 4}}))
    assert done.returncode == 0
    assert "not verified, default misses expect" in done.stdout


@pytest.mark.parametrize("second", ["--min", "--max"])
def test_a_second_range_is_refused(lab, second):
    assert lab.evlab("find", lab.write(SMALL), "--min", "n=1..8", second, "n=1..3").returncode == 2


@pytest.mark.parametrize(
    ("command", "kept", "copy"),
    [
        (["find", "--min", "n=1..8"], "s.find/default.answer", "s.find/default.answer-monday"),
        (["check"], "s.check/default.seed-1", "s.check/default.seed-1.keep"),
        (["check"], "s.check/default.seed-1", "s.check/default.seed-100"),
    ],
)
def test_a_copy_of_a_capture_is_never_deleted(lab, command, kept, copy):
    lab.evlab(*command, lab.write(SMALL))
    shutil.copytree(lab.folder / "evlab-out" / kept, lab.folder / "evlab-out" / copy)
    assert lab.evlab(*command, "s.json").returncode == 0
    assert (lab.folder / "evlab-out" / copy / "events.jsonl").exists()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "ci.log"])
def test_an_output_that_is_already_open_is_added_to(lab, name):
    log = lab.folder / "ci.log"
    log.write_text("earlier\n")
    with log.open("a") as file:
        command = [BUILD / "evlab", "check", lab.write(SMALL), "--markdown", name]
        subprocess.run(command, stdout=file, cwd=lab.folder, check=True)
    assert log.read_text().startswith("earlier\n")
    assert "### evlab check" in log.read_text()


@pytest.mark.parametrize(
    "command",
    [
        ["check", "--junit", "o.out", "--markdown", "./o.out"],
        ["check", "--junit", "o.out", "--html", "link"],
        ["sweep", "--html", "o.out", "--csv", "./o.out"],
        ["check", "--out", "s.json/below"],
        ["find", "--min", "n=1..8", "--out", "s.json/below"],
    ],
)
def test_what_cannot_be_written_is_refused_before_the_runs(lab, command):
    (lab.folder / "link").symlink_to("o.out")
    endless = SMALL | {"load": [{"task": "a", "rate": 1}], "limits": {"events": "unlimited"}}
    assert lab.evlab(*command, lab.write(endless), timeout=60).returncode == 2


def test_a_page_that_cannot_be_drawn_is_refused_before_the_runs(lab):
    (lab.folder / "jinja2.py").write_text("raise ModuleNotFoundError(name='jinja2')")
    hidden = os.environ | {"PYTHONPATH": str(lab.folder)}
    done = lab.evlab("sweep", lab.write(SMALL), "--csv", "x.csv", "--html", "x.html", env=hidden)
    assert done.returncode == 2
    assert "Jinja2" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (lab.folder / "x.csv").exists()
