"""`evlab tune`, on problems with no chance in them, or with a known chance."""

import csv
import json

import pytest

from harness import executor, scenario, semaphore


def tune(lab, content, *options):
    done = lab.evlab("tune", lab.write(content), "--json", *options)
    return done.returncode, json.loads(done.stdout or "{}"), done.stderr


def batch(limit="100ms", **top):
    """60 jobs of 10 ms, of which min(threads, permits) run at once. Six take 100 ms."""
    return scenario(
        {"a": [{"hold": "db", "do": [{"sleep": "10ms"}]}]},
        [{"task": "a", "on": "p", "count": "$jobs"}],
        {"p": executor("$threads"), "db": semaphore("$permits")},
        params={"threads": 1, "permits": 1, "jobs": 60},
        expect={"requests.a.response_ns.max": {"max": limit}, "requests.a.error_rate": 0},
        **top,
    )


GRID = ["--vary", "threads=1..200", "--vary", "permits=1..200"]


def test_a_large_grid_is_searched_and_not_called_enumerated(lab):
    code, answer, text = tune(lab, batch(), *GRID, "--minimize", "permits")
    assert (code, answer["objective"], answer["bands"]["permits"][0]) == (0, 6, 6)
    assert answer["bands"]["threads"] == [6, 200]
    assert answer["runs"] < 0.05 * 200 * 200
    assert answer["best_of_all"] is False
    assert "a better one may exist" in text
    assert [each["case"] for each in answer["verified"]] == ["default"]


def test_every_case_must_pass(lab):
    content = batch(cases={"calm": {}, "rush": {"set": {"jobs": 120}}})
    options = ["--vary", "threads=1..20", "--set", "permits=99", "--minimize", "threads"]
    answer = tune(lab, content, *options)[1]
    assert answer["settings"] == {"threads": 12}
    assert answer["best_of_all"]
    assert tune(lab, content, *options, "--case", "calm")[1]["settings"] == {"threads": 6}


def test_a_figure_can_be_the_objective(lab):
    options = ["--vary", "threads=1..9", "--vary", "permits=7,3"]
    _, answer, _ = tune(lab, batch(), *options, "--minimize", "requests.a.response_ns.max")
    assert (answer["settings"]["permits"], answer["objective"]) == (7, 90e6)


def test_with_no_objective_it_takes_the_middle_of_a_band(lab):
    content = batch()
    content["expect"]["resources.db.peak_active"] = {"max": 12}
    _, answer, _ = tune(lab, content, "--vary", "permits=1..40", "--set", "threads=50")
    assert (answer["settings"], answer["bands"]) == ({"permits": 9}, {"permits": [6, 12]})


def test_with_none_that_passes_it_gives_the_nearest(lab):
    code, answer, text = tune(lab, batch("20ms"), "--vary", "threads=1..8", "--set", "permits=99")
    assert (code, answer["passes"], answer["settings"]) == (3, False, {"threads": 8})
    assert "response_ns.max is 80 ms, expected at most 20ms" in text


def test_luck_on_the_searchs_own_seeds_wins_nothing(lab):
    """Each name draws anew, and passes a seed half the time: of 64, some pass three."""
    tasks = {"a": [{"call": "$name"}]} | {f"k{n}": [{"fail": 0.5}] for n in range(64)}
    content = scenario(tasks, params={"name": "k0"}, expect={"requests.a.error_rate": 0})
    names = ",".join(f"k{n}" for n in range(64))
    _, answer, _ = tune(lab, content, f"--vary=name={names}", "--seeds", 3, "--csv", "runs.csv")
    passed = {}
    for row in csv.DictReader((lab.folder / "runs.csv").open()):
        passed.setdefault(row["name"], []).append(row["result.passed"] == "true")
    assert any(all(seeds[:3]) and not all(seeds) for seeds in passed.values())
    assert answer["passes"] == (passed[answer["settings"]["name"]] == [True] * 6)


def test_a_setting_that_deadlocks_or_is_invalid_never_wins(lab):
    content = scenario(
        {"a": [{"sleep": "1ms"}, {"call": "b", "on": "p"}], "b": []},
        [{"task": "a", "on": "p", "count": 3}],
        {"p": executor("$n")},
        params={"n": 1},
        expect={"tasks.a.failed": 0},
    )
    assert tune(lab, content, "--vary", "n=0..9", "--minimize", "n")[1]["settings"] == {"n": 4}


@pytest.mark.parametrize("budget", [20, 60, 300])
def test_it_keeps_to_its_budget(lab, budget):
    _, answer, _ = tune(
        lab, batch(), *GRID, "--minimize=threads", "--budget", budget, "--no-verify"
    )
    assert answer["runs"] <= budget
    assert answer["verified"] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--vary"),
        (["--vary", "thread=1..9"], "no parameter"),
        ([*GRID, "--minimize", "jobs"], "neither a varied parameter"),
        ([*GRID, "--minimize", "threads", "--maximize", "permits"], "only one"),
        ([*GRID, "--budget", "5"], "--budget"),
        ([*GRID, "--case", "x"], "no case"),
    ],
)
def test_a_bad_request_is_refused_at_once(lab, options, words):
    code, _, text = tune(lab, batch(), *options)
    assert code == 2
    assert words in text
