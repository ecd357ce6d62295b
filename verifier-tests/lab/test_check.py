"""`evlab check` and `evlab find`."""

import json
from xml.etree import ElementTree

import pytest

from harness import GATE, erlang_b, executor, scenario, semaphore

LOSS = scenario(
    {"a": [{"sleep": {"exp": "10ms"}}]},
    [{"task": "a", "on": "p", "rate": "$rate", "count": "$count"}],
    {"p": executor("$threads", queue=0)},
    params={"threads": 10, "rate": 500, "count": 300},
    expect={"requests.a.error_rate": {"max": 0.05}},
    cases={"small": {"set": {"threads": 2}}, "large": {"set": {"threads": 30}}},
)


def results(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_it_compares_the_cases_on_the_same_seeds_and_keeps_what_decides(lab):
    done = lab.evlab("check", lab.write(LOSS), "--seeds", "5", "--seed", "7", "--json")
    small, large = results(done)
    assert done.returncode == 3
    assert (small["seeds"], small["held"], small["verified"], large["held"]) == (5, 0, [7], 5)
    rates = [
        [
            lab.summary(LOSS, "--case", case, "--seed", seed)["requests"]["a"]["error_rate"]
            for case in ("small", "large")
        ]
        for seed in range(7, 12)
    ]
    paired = sorted(after - before for before, after in rates)
    assert large["difference"]["a"]["error_rate"]["median"] == pytest.approx(paired[2])
    assert lab.evlab("replay", "evlab-out", "--scenario", "s.json").stdout.count("identical") == 2


def test_verify_takes_every_seed_and_a_later_check_drops_stale_captures(lab):
    lab.evlab("check", lab.write(LOSS), "--case", "small", "--seed", "50")
    done = lab.evlab("check", "s.json", "--case", "small", "--seeds", "3", "--verify", "--json")
    assert results(done)[0]["verified"] == [1, 2, 3]
    assert [path.name for path in lab.folder.glob("evlab-out/*/*")] == ["small.seed-1"]


@pytest.mark.parametrize("until", ["forever", "1s"])
@pytest.mark.thorough
def test_a_fault_in_one_seed_fails_a_check_that_expects_nothing(lab, until):
    tasks = {
        "a": [{"choose": [{"weight": 9, "do": []}, {"do": [{"await": "g"}]}]}],
        "b": [{"sleep": "2s"}],
    }
    load = [{"task": "a", "count": 1}, {"task": "b", "count": 1}]
    content = scenario(tasks, load, {"g": GATE}, until=until, objectives={"b": {"within": "5s"}})
    done = lab.evlab("check", lab.write(content), "--seeds", "60")
    assert done.returncode == 3
    assert "stranded" in done.stdout


def test_a_watchdog_is_unknown(lab):
    assert lab.evlab("check", lab.write(LOSS | {"limits": {"events": 9}})).returncode == 4


def test_junit_and_markdown_keep_a_path_as_text(lab):
    name = '1. <a href="x">&`b`@c.d\x01.json'
    lab.evlab("check", lab.write(LOSS, name).name, "--junit", "j.xml", "--markdown", "m.md")
    suite = ElementTree.parse(lab.folder / "j.xml").getroot().find("testsuite")
    assert (suite.get("name"), suite.get("tests")) == (name.replace("\x01", "?"), "2")
    failures = {case.get("name"): case.find("failure") for case in suite.iter("testcase")}
    assert "requests.a.error_rate" in failures["small"].get("message")
    assert failures["large"] is None
    page = (lab.folder / "m.md").read_text()
    assert page.startswith("### evlab check `` 1. <a")
    assert "| FAILED | passed |" in page


@pytest.mark.parametrize("option", ["--junit", "--markdown", "--html"])
def test_no_output_replaces_the_scenario(lab, option):
    before = lab.write(LOSS).read_text()
    assert lab.evlab("check", "s.json", option, "s.json").returncode == 2
    assert (lab.folder / "s.json").read_text() == before


def find(lab, content, *options):
    done = lab.evlab("find", lab.write(content), *options, "--json")
    return done, (results(done) or [None])[0]


def test_find_agrees_with_erlang_on_a_pool_size(lab):
    _, found = find(lab, LOSS, "--min", "threads=1..40", "--set", "count=10000", "--seeds", "5")
    least = next(size for size in range(1, 40) if erlang_b(size, 5) <= 0.05)
    assert (found["answer"], found["beyond"]) == (least, least - 1)
    assert len(found["verified"]) == 2


def test_find_agrees_with_erlang_on_a_rate(lab):
    """The worst of five seeds loses a little more than the mean, so the answer lies just below."""
    _, found = find(lab, LOSS, "--max", "rate=100..1500", "--set", "count=20000", "--seeds", "5")
    most = max(rate for rate in range(100, 1500) if erlang_b(10, rate / 100) <= 0.05)
    assert 0.96 * most <= found["answer"] <= 1.005 * most
    assert found["monotonic"]


BAND = scenario(
    {"a": [{"sleep": "$nap"}]},
    params={"nap": "1ms"},
    expect={"duration_ns": {"min": "403ms", "max": "411ms"}},
)


@pytest.mark.parametrize(("side", "answer", "beyond"), [("--max", 411, 412), ("--min", 403, 402)])
def test_find_finds_a_narrow_band_and_says_so(lab, side, answer, beyond):
    done, found = find(lab, BAND, side, "nap=1ms..1s")
    assert (found["answer"], found["beyond"]) == (f"{answer}ms", f"{beyond}ms")
    assert "not monotonic" in done.stderr


def test_find_says_when_the_range_ends_or_nothing_passes(lab):
    done, found = find(lab, BAND, "--max", "nap=403ms..409ms")
    assert found["answer"] == "409ms"
    assert found["beyond"] is None
    assert "end of the range" in done.stderr
    done, found = find(lab, BAND, "--max", "nap=1ms..9ms")
    assert (done.returncode, found["answer"]) == (3, None)


@pytest.mark.thorough
def test_find_goes_on_when_the_oracle_overturns_the_answer(lab):
    content = scenario(
        {"a": [{"hold": "s", "do": [{"sleep": "1ms"}]}]},
        [{"task": "a", "count": 20}],
        {"s": semaphore("$permits", capacity=6)},
        params={"permits": 1},
        expect={"requests.a.error_rate": 0},
    )
    done, found = find(lab, content, "--max", "permits=1..16", "--seeds", "1")
    assert done.returncode == 0
    assert found["answer"] == 6
    assert "over_capacity" in found["reason"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ([], "--max or --min"),
        (["--max", "rate=9..1"], "empty"),
        (["--max", "rate=1..99999999"], "limit"),
        (["--max", "rate=5"], "a range"),
        (["--max", "rat=1..9"], 'did you mean "rate"'),
        (["--min", "threads=0..9"], "threads=0"),
    ],
)
def test_a_bad_search_is_refused(lab, options, named):
    done, _ = find(lab, LOSS, *options)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr


@pytest.mark.thorough
def test_a_run_that_misses_a_warning_can_be_verified_twice(lab):
    content = BAND | {"expect": {"warnings": ["outage"]}}
    assert lab.evlab("check", lab.write(content), "--seeds", "2", "--verify").returncode == 3
    assert find(lab, content, "--min", "nap=1ms..3ms")[0].returncode == 3


@pytest.mark.thorough
def test_a_deadlock_that_no_request_waits_for_is_found_in_whichever_seed(lab):
    rarely = {"choose": [{"weight": 9, "do": []}, {"do": [{"call": "leaf", "on": "p"}]}]}
    tasks = {"a": [{"fork": "job", "on": "p"}], "job": [rarely], "leaf": [], "b": []}
    load = [{"task": "a", "count": 1}, {"task": "b", "every": "1s"}]
    content = scenario(tasks, load, {"p": executor()}, until="5s")
    done = lab.evlab("check", lab.write(content), "--seeds", "60")
    assert done.returncode == 3
    assert "deadlock" in done.stdout
    assert "60 of the 60 seeds were verified" in done.stdout


def test_the_first_lines_say_who_was_down_and_for_how_long(lab):
    load = [{"task": kind, "rate": 10, "until": "30s"} for kind in "ab"]
    inject = [{"task": "a", "fail": 1, "start": "5s", "until": "12s"}]
    text = lab.evlab("check", lab.write(scenario({"a": [], "b": []}, load, inject=inject))).stdout
    assert text.splitlines()[1].endswith('with an outage: "a" was down for 7 s')


@pytest.mark.thorough
def test_a_declared_deadlock_is_called_one(lab):
    content = scenario(
        {"a": [{"call": "b", "on": "p"}], "b": []},
        [{"task": "a", "on": "p", "count": 1}],
        {"p": executor()},
        expect={"findings": ["deadlock"]},
    )
    assert "passed, but STUCK" in lab.evlab("check", lab.write(content)).stdout


@pytest.mark.parametrize(("nap", "said"), [("4s", True), ("1s", False)])
def test_a_pass_says_when_it_judged_few_of_the_requests(lab, nap, said):
    content = scenario(
        {"a": [{"sleep": nap}]},
        [{"task": "a", "rate": 10}],
        until="30s",
        objectives={"a": {"within": "1min"}},
        expect={"requests.a.error_rate": 0},
    )
    for command in (["check"], ["run", "--verify"]):
        done = lab.evlab(*command, lab.write(content))
        assert done.returncode == 0
        assert ("many requests pending" in done.stdout.lower()) == said


def test_find_calls_no_threshold_a_band(lab):
    done, found = find(lab, BAND, "--max", "nap=300ms..409ms")
    assert found["monotonic"] is True
    assert "band" not in done.stderr
    assert "--min" in done.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("expect", [{}, {"findings": []}], ids=["no goal on findings", "one"])
def test_a_long_run_is_verified_as_far_as_the_budget_goes_unless_findings_are_goals(lab, expect):
    """A request has four events or more, so 330,000 are well over a million."""
    load = [{"task": "a", "rate": 1000, "until": "330s"}]
    path = lab.write(scenario({"a": [{"sleep": "1ms"}]}, load, expect=expect))
    done = lab.evlab("check", path, "--seeds=1", "--json")
    answer = json.loads(done.stdout)
    kept = json.loads((lab.folder / answer["kept"][0]["path"] / "summary.json").read_text())
    assert done.stderr.index("not verified yet") < done.stderr.index("verifying 1 run")
    if expect:
        assert (answer["verified_until_ns"], kept["status"]) == (None, "quiescent")
    else:
        assert answer["verified_until_ns"] == kept["duration_ns"] < 330 * 10**9
        assert 900_000 < kept["events"] <= 10**6
        assert "for its first" in done.stderr
