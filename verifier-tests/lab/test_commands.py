"""The commands as people and scripts use them."""

import json
import os
import pty
import re
import shutil
import subprocess
import uuid

import pytest

from harness import ROOT, SCENARIOS, executor, scenario

POOL = SCENARIOS / "pool-rejection.json"
QUOTES = SCENARIOS / "quote-service.json"
SLEEPER = scenario({"a": [{"sleep": "$nap"}]}, params={"nap": "1ms"})


def on_terminal(lab, *arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""} | environment
    command = [lab.build / "evlab", *arguments]
    subprocess.run(command, cwd=lab.folder, stdout=theirs, env=environment, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(4096)


@pytest.mark.parametrize(
    "command", ["", "run", "validate", "replay", "sweep", "init", "check", "find"]
)
def test_help_has_an_example(lab, command):
    done = lab.evlab(*command.split(), "--help")
    assert done.returncode == 0
    assert "example:\n  evlab " in done.stdout


def test_all_three_versions_agree(lab):
    version = re.search(r"^  version: '(.*)'", (ROOT / "meson.build").read_text(), re.M)[1]
    assert lab.evlab("--version").stdout.startswith(f"evlab {version} ")
    assert lab.oracle("--version").stdout == f"evlab-oracle {version}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runn"], "runn"),
        (["run"], "no file"),
        (["run", "missing.json"], "missing.json"),
        (["run", SCENARIOS], "directory"),
        (["run", POOL, "--case", "abrot"], 'did you mean "abort"'),
        (["run", POOL, "--set", "polcy=abort"], 'did you mean "policy"'),
        (["run", POOL, "--seed", "1x"], "--seed"),
        (["run", POOL, "--clock", "wall"], "--clock"),
        (["run", POOL, "--repeat", "0"], "--repeat"),
        (["run", POOL, "--no-log", "--verify"], "--no-log"),
        (["run", POOL, "--jobs", "2"], "unknown option"),
        (["init", "tomkat"], "--list"),
    ],
)
def test_bad_usage_is_named(lab, arguments, message):
    done = lab.evlab(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (lab.folder / "evlab-out").exists()


def test_the_verdict_comes_first_and_cases_stand_side_by_side(lab):
    text = lab.evlab("run", POOL, "--verify").stdout
    assert text.startswith("valid")
    assert re.search(r"abort +caller-runs +discard +discard-oldest +block", text)
    assert re.search(r"error rate +72.2%", text)
    assert "Unverified" in lab.evlab("run", POOL).stdout


def test_colour_is_for_terminals_that_want_it(lab):
    assert b"\x1b[" in on_terminal(lab, "run", POOL, "--case", "abort")
    assert b"\x1b[" not in on_terminal(lab, "run", POOL, "--case", "abort", NO_COLOR="1")
    assert "\x1b[" not in lab.evlab("run", POOL).stdout


def test_control_characters_in_about_do_not_reach_the_terminal(lab):
    text = lab.evlab("run", lab.write(SLEEPER | {"about": "a\x1b[2Jb\x9b1m\u202e"})).stdout
    assert not set(text) & set("\x1b\x9b\u202e")


def test_json_gives_each_summary_as_it_is_stored(lab):
    printed = [
        json.loads(line)
        for line in lab.evlab("run", POOL, "--json", "--verify").stdout.splitlines()
    ]
    assert len(printed) == 5
    for summary in printed:
        stored = lab.folder / "evlab-out/pool-rejection" / summary["case"] / "summary.json"
        assert json.loads(stored.read_text()) == summary
        assert lab.summary(POOL, "--case", summary["case"]) == summary


def test_set_reads_json_or_else_a_string_and_beats_the_case(lab):
    assert lab.summary(SLEEPER, "--set", "nap=2ms")["duration_ns"] == 2_000_000
    assert lab.summary(SLEEPER, "--set", 'nap={"cycle": ["3ns"]}')["duration_ns"] == 3
    assert lab.summary(QUOTES, "--case", "morning", "--set", "baskets=40")["status"] == "stuck"


def test_an_undeclared_deadlock_is_3_only_under_verify(lab):
    arguments = "run", QUOTES, "--case", "default"
    assert lab.evlab(*arguments).returncode == 0
    assert lab.evlab(*arguments, "--verify").returncode == 3


def test_the_run_id_follows_the_model_and_the_seed_alone(lab):
    plain = lab.summary(SLEEPER)["run"]
    assert uuid.UUID(plain).version == 5
    assert lab.summary(SLEEPER | {"about": "x", "expect": {"events": 6}})["run"] == plain
    assert lab.summary(SLEEPER, "--seed", "2")["run"] != plain
    assert uuid.UUID(lab.summary(SLEEPER, "--clock", "real")["run"]).version == 4


def test_cases_that_differ_in_policy_meet_the_same_draws(lab):
    def sleeps(threads):
        load = [{"task": "a", "on": "p", "rate": 900, "count": 50}]
        run = lab.run(scenario({"a": [{"sleep": {"exp": "2ms"}}]}, load, {"p": executor(threads)}))
        return run.times("submitted"), {e["task"]: e["until"] - e["t"] for e in run.events("sleep")}

    assert sleeps(1) == sleeps(5)


def test_shuffled_ties_find_what_depends_on_order(lab):
    tasks = {"a": [{"call": "b", "timeout": "5ms"}], "b": [{"sleep": "5ms"}]}

    def outcomes(*options):
        runs = (lab.run(scenario(tasks), "--seed", seed, *options) for seed in range(12))
        return {run["tasks.a.completed"] for run in runs}

    assert outcomes() == {1}
    assert outcomes("--ties", "shuffle") == {0, 1}


def test_every_template_is_healthy_and_says_what_to_replace(lab):
    names = [line.split()[0] for line in lab.evlab("init", "--list").stdout.splitlines()]
    assert sorted(names) == sorted(path.stem for path in (SCENARIOS / "templates").iterdir())
    assert lab.evlab("init").stdout == lab.evlab("init", "service").stdout
    for name in names:
        text = lab.evlab("init", name).stdout
        assert text == (SCENARIOS / "templates" / f"{name}.json").read_text()
        assert re.search("[Rr]eplace.*service time", json.loads(text)["about"])
        assert "0 warnings" in lab.evlab("validate", lab.write(text)).stdout


class TestReplay:
    def test_an_untouched_capture_is_identical(self, lab):
        done = lab.evlab("replay", lab.capture(QUOTES, "--ties", "shuffle", case="lunchtime-mix"))
        assert done.returncode == 0
        assert "identical" in done.stdout

    def test_the_first_differing_line_is_shown_with_its_neighbours(self, lab):
        log = lab.capture(POOL, case="abort") / "events.jsonl"
        lines = log.read_text().splitlines()
        log.write_text("\n".join([*lines[:9], lines[9].replace('"t":', '"t":1'), *lines[10:]]))
        done = lab.evlab("replay", log.parent)
        assert done.returncode == 1
        assert all(text in done.stdout for text in ("line 10", lines[8], lines[9], lines[10]))

    @pytest.mark.parametrize("change", [lambda t: t[:-40], lambda t: t + t[-60:]])
    def test_a_shorter_or_longer_log_differs(self, lab, change):
        log = lab.capture(POOL, case="abort") / "events.jsonl"
        log.write_text(change(log.read_text()))
        assert lab.evlab("replay", log.parent).returncode == 1

    def test_a_changed_summary_differs(self, lab):
        summary = lab.capture(POOL, case="abort") / "summary.json"
        summary.write_text(summary.read_text().replace('"rejected": 13', '"rejected": 12'))
        assert lab.evlab("replay", summary.parent).returncode == 1

    def test_a_log_as_an_editor_saves_it_is_identical(self, lab):
        log = lab.capture(POOL, case="abort") / "events.jsonl"
        lines = [
            json.dumps(json.loads(line), sort_keys=True) for line in log.read_text().splitlines()
        ]
        assert lab.evlab("replay", "-", input="\ufeff" + "\r\n\r\n".join(lines)).returncode == 0

    def test_another_engine_or_the_real_clock_cannot_be_replayed(self, lab):
        done = lab.evlab("replay", lab.capture(SLEEPER, "--clock", "real"))
        assert done.returncode == 4
        assert "real" in done.stdout
        text = (lab.capture(SLEEPER) / "events.jsonl").read_text()
        done = lab.evlab("replay", "-", input=text.replace('"engine":1', '"engine":99'))
        assert done.returncode == 4
        assert "engine" in done.stdout

    def test_a_capture_that_lost_its_log_is_not_passed_over(self, lab):
        capture = lab.capture(SLEEPER)
        shutil.copytree(capture, capture.parent / "whole")
        (capture / "events.jsonl").unlink()
        done = lab.evlab("replay", capture.parent)
        assert done.returncode == 2
        assert "events.jsonl" in done.stdout

    def test_a_linked_capture_is_replayed_once(self, lab):
        capture = lab.capture(SLEEPER)
        links = capture.parent / "links"
        links.mkdir()
        for name, target in (("a", capture), ("b", capture), ("loop", links)):
            (links / name).symlink_to(target)
        done = lab.evlab("replay", links)
        assert (done.returncode, done.stdout) == (0, f"identical: {links}/a\n")

    @pytest.mark.parametrize("clock", ["virtual", "real"])
    def test_an_expectation_forged_into_the_header_differs_from_the_file(self, lab, clock):
        log = lab.capture(SLEEPER, "--clock", clock) / "events.jsonl"
        replay = "replay", log.parent, "--scenario", "s.json"
        assert lab.evlab(*replay).returncode == (0 if clock == "virtual" else 4)
        forged = '"scenario":{"expect":{"findings":["deadlock"]},'
        log.write_text(log.read_text().replace('"scenario":{', forged))
        done = lab.evlab(*replay)
        assert done.returncode == 1
        assert "scenario.expect" in done.stdout

    def test_a_setting_of_the_run_must_be_given_again(self, lab):
        replay = "replay", lab.capture(SLEEPER, "--set", "nap=2ms"), "--scenario", "s.json"
        assert lab.evlab(*replay).returncode == 1
        assert lab.evlab(*replay, "--set", "nap=2ms").returncode == 0

    @pytest.mark.thorough
    def test_a_header_and_a_summary_of_over_16_mib_are_read_whole(self, lab):
        step = {"sleep": "1ms", "about": "\x01" * 3000}
        tasks = {"a": ["$step"] * 1000} | {f"k{n}": [] for n in range(600)}
        windows = {f"w{n}": ["0s", "1s"] for n in range(64)}
        capture = lab.capture(scenario(tasks, params={"step": step}, windows=windows))
        assert min((capture / n).stat().st_size for n in ("events.jsonl", "summary.json")) > 2**24
        assert lab.evlab("replay", capture).returncode == 0

    def test_an_empty_folder_is_not_a_pass(self, lab):
        assert lab.evlab("replay", ".").returncode == 4


def test_a_scenario_given_to_the_oracle_points_to_run(lab):
    done = lab.oracle("verify", POOL)
    assert done.returncode == 1
    assert "evlab run FILE --verify" in done.stdout
