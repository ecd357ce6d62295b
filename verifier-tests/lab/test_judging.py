"""Small services on which a guess from one log goes wrong. Each file's `about` gives the answer."""

import csv
import json
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, SCENARIOS, SECOND, executor, scenario, semaphore

FILES = ROOT / "verifier-tests" / "judging"


def answer(lab, command, name, *options):
    done = lab.evlab(command, FILES / f"{name}.json", "--json", *options)
    return done.returncode, json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *((each, 3) for each in ("median", "both", "leak", "cost", "cost2", "overload")),
        ("case", 4),
        ("fix", 0),
        ("ruler", 0),
    ],
)
def test_the_gate(lab, name, code):
    old = FILES / f"gate-{name}.old.json"
    assert answer(lab, "check", f"gate-{name}.new", "--against", old, "--no-verify")[0] == code


def against(lab, old, new):
    paths = lab.write(new, "new.json"), "--against", lab.write(old, "old.json")
    return lab.evlab("check", *paths, "--no-verify").returncode


@pytest.mark.parametrize("rate", [20, 2000], ids=["a loss in all", "a gain in all"])
def test_a_fix_excuses_no_harm_that_needs_no_fault(lab, rate):
    def service(mended, broken):
        return scenario(
            {"r": [{"fail": mended}], "q": [{"fail": broken}]},
            [
                {"task": "r", "rate": rate, "until": "30s"},
                {"task": "q", "rate": 20, "until": "30s"},
            ],
            inject=[{"task": "q", "fail": 1, "start": "5s", "until": "9s"}],
        )

    assert against(lab, service(0.05, 0), service(0, 1)) == 3


@pytest.mark.parametrize(("nap", "code"), [("50ms", 0), ("70ms", 3)])
def test_fewer_quick_failures_make_nothing_slower(lab, nap, code):
    load = [{"task": "a", "rate": 20, "until": "60s"}]
    old = scenario({"a": [{"fail": 0.5}, {"sleep": "50ms"}]}, load)
    assert against(lab, old, scenario({"a": [{"fail": 0.4}, {"sleep": nap}]}, load)) == code


@pytest.mark.parametrize(
    "goal", [{"windows.w.requests.a.error_rate": {"max": 0.01}}, {"requests.a.good": {"min": 1}}]
)
def test_a_loose_goal_lets_no_search_buy_time_with_refusals(lab, goal):
    """At 3 erlangs, fewer than 4 threads with 2 places refuse over a tenth."""
    content = scenario(
        {"a": [{"sleep": {"exp": "50ms"}}]},
        [{"task": "a", "on": "p", "rate": {"phases": [["0s", 2], ["5s", 60]]}, "until": "20s"}],
        resources={"p": executor("$t", queue=2)},
        params={"t": 8},
        windows={"w": ["0s", "5s"]},
        expect={"requests.a.response_ns.p99": {"max": "500ms"}, **goal},
    )
    done = lab.evlab("find", lab.write(content), "--min", "t=1..10", "--no-verify", "--json")
    assert json.loads(done.stdout)["answer"] > 4


@pytest.mark.parametrize(
    ("name", "code", "figure", "seconds"),
    [("recovery-mild", 3, "recovery_ns", 34), ("check-rare-down", 3, "down_ns", 421)],
)
def test_a_goal_that_is_missed(lab, name, code, figure, seconds):
    status, result = answer(lab, "check", name, "--seeds", 2)
    [figures] = result["requests"].values()
    assert status == code
    assert figures[figure]["median"] == pytest.approx(seconds * SECOND, abs=SECOND)


@pytest.mark.parametrize(("until", "code"), [("12s", 4), ("60s", 0)])
def test_a_recovery_that_was_not_watched_for_long_enough_is_undecided(lab, until, code):
    assert answer(lab, "check", "recovery-null", "--set", f"until={until}")[0] == code


def test_a_search_recommends_what_keeps_up(lab):
    assert answer(lab, "find", "find-double", "--min", "threads=1..20")[1]["answer"] == 11
    options = "--vary", "threads=1..20", "--minimize", "threads"
    assert answer(lab, "tune", "find-double", *options)[1]["settings"] == {"threads": 11}


@pytest.mark.parametrize(("events", "longer_seeds"), [(1, 2), (10**9, 5)])
def test_a_search_says_which_seeds_it_did_not_try_for_longer(lab, events, longer_seeds):
    options = "--min", "threads=19..20", "--seeds", 5, "--longer-events", events, "--json"
    done = lab.evlab("find", FILES / "find-double.json", *options)
    assert json.loads(done.stdout)["longer_seeds"] == longer_seeds
    assert ("The other 3 were NOT tried for longer" in done.stderr) == (longer_seeds < 5)


def test_no_longer_run_is_spared_where_the_first_leave_doubt(lab):
    """Ten threads are busy all the time, which only some seeds show."""
    options = "--min", "threads=1..20", "--longer-events", 1
    assert answer(lab, "find", "find-double", *options)[1]["answer"] == 11


def test_a_search_buys_no_time_with_refusals(lab):
    """At 4 erlangs, 10 threads refuse 0.5%, 9 refuse 1.3% and 8 refuse 3%."""
    assert answer(lab, "find", "find-reject", "--min", "threads=1..20")[1]["answer"] in (9, 10)
    options = "--vary", "threads=1..20", "--minimize", "requests.a.response_ns.p99"
    tuned = answer(lab, "tune", "find-reject", *options)[1]
    assert tuned["settings"]["threads"] >= 9
    assert tuned["best_of_all"]


def test_a_queue_that_drains_comes_back(lab):
    done = lab.evlab("check", FILES / "drains.json", "--verify", "--json")
    assert "metastable" not in done.stdout + done.stderr
    assert {each["course"] for each in json.loads(done.stdout)["longer"]} == {"comes_back"}


def test_a_service_that_never_kept_up_is_only_overloaded(lab):
    assert lab.run(FILES / "cause-metastable.json").warnings & {"overload", "metastable"} == {
        "overload"
    }


def test_an_outage_that_the_twin_has_too_counts_from_its_own_start(lab):
    nap = {"phases": [["0s", "1ms"], ["30s", "2s"], ["34s", "1ms"]]}
    content = scenario(
        {"a": [{"sleep": nap}]},
        [{"task": "a", "rate": 20, "until": "60s"}],
        inject=[{"task": "a", "fail": 1, "start": "5s", "until": "10s"}],
        objectives={"a": {"within": "1s"}},
        expect={"requests.a.recovery_ns": 4 * SECOND},
    )
    assert lab.evlab("check", lab.write(content), "--seeds", 2).returncode == 0


FAILING = scenario(
    {"a": [{"fail": 0.8}]}, [{"task": "a", "rate": "$n", "until": "2s"}], params={"n": 20, "m": 1}
)


@pytest.mark.parametrize("expect", [{}, {"requests.a.error_rate": {"max": 1}}, {"findings": []}])
def test_nothing_passes_with_no_goal_that_could_fail(lab, expect):
    path = lab.write(FAILING | {"expect": expect})
    done = lab.evlab("check", path, "--json", "--seeds", 2)
    assert done.returncode == 0
    assert json.loads(done.stdout)["answer"] == "no_goal"
    lab.evlab(
        "sweep", path, "--vary", "n=5,9", "--vary", "m=1,2", "--html", "p.html", "--csv", "r.csv"
    )
    assert "passes every seed" not in (lab.folder / "p.html").read_text()
    assert {row["result.passed"] for row in csv.DictReader((lab.folder / "r.csv").open())} == {""}


def test_a_sweep_of_one_setting_keeps_its_order(lab):
    path = lab.write(FAILING | {"expect": {"requests.a.offered": {"min": 5, "max": 20}}})
    lines = lab.evlab("sweep", path, "--vary", "n=1,4,8,40").stdout.splitlines()
    assert [line.split()[0] for line in lines if line[:1].isdigit()] == ["1", "4", "8", "40"]


def test_a_warning_names_the_stretch_that_it_means(lab):
    load = [
        {"task": "a", "rate": 10, "until": "180s"},
        {"task": "a", "rate": 100, "start": "60s", "until": "80s"},
    ]
    content = scenario(
        {"a": [{"hold": "s", "do": [{"sleep": "100ms"}]}]}, load, {"s": semaphore(5)}
    )
    assert (
        "11 permits on average from 60 s to 80 s,"
        in lab.evlab("validate", lab.write(content)).stderr
    )


SMALL = scenario(
    {"a": []}, resources={"p": executor()}, params={"x": 1}, expect={"requests.a.ok": 1}
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("goals.json", '{"extends": "s.json"}'),
        ("goals.yaml", "extends: s.json\n"),
        ("settings.yml", "threads: 4\n"),
    ],
)
def test_no_output_replaces_a_file_of_another_sort(lab, name, text):
    capture = lab.capture(SMALL)
    lab.write(text, name)
    traces = SCENARIOS / "storefront" / "calm-sampled.otlp.jsonl.gz"
    attempts = [
        *(
            lab.evlab("check", "s.json", flag, name)
            for flag in ("--csv", "--html", "--junit", "--markdown", "--series")
        ),
        lab.evlab("chaos", "s.json", "-o", name),
        lab.evlab("import", "--traces", traces, "-o", name),
        *(lab.oracle(view, capture, "-o", name) for view in ("trace", "report")),
    ]
    assert [each.returncode for each in attempts] == [2] * len(attempts)
    assert (lab.folder / name).read_text() == text


def test_two_checks_at_once_each_get_their_own_verdict(lab):
    path = shutil.copy(FILES / "concurrent.json", lab.folder)
    command = [BUILD / "evlab", "check", path, "--seeds", "1", "--json", "--set"]
    both = [
        subprocess.Popen([*command, f"t={t}"], cwd=lab.folder, stdout=subprocess.PIPE)
        for t in (20, 1)
    ]
    assert [json.loads(each.communicate()[0])["answer"] for each in both] == ["passed", "passed"]


def test_a_control_character_in_a_sheet_is_text(lab):
    lab.evlab("sweep", lab.write(SMALL), "--vary", "x=a\x1b[2Jb,c", "--csv", "r.csv")
    assert [row["x"] for row in csv.DictReader((lab.folder / "r.csv").open())] == [
        "a\\x1b[2Jb",
        "c",
    ]
