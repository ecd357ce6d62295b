"""Every shipped scenario holds, on both clocks and over many seeds."""

import json
import os
import subprocess
import sys

import pytest

from harness import ROOT, SCENARIOS

ALL = sorted(SCENARIOS.rglob("*.json"))
LONG = {
    "mm1",
    "storm-outlives-outage",
    "retry-storm",
    "collapse",
    "hedging",
    "balancers",
    "adaptive-limits",
}
WITH_THIEVES = [path for path in ALL if '"stealing"' in path.read_text()]
REAL_REPEATS = os.environ.get("EVLAB_REAL_REPEATS", "1")


def marks(path):
    return [pytest.mark.long] * (path.stem in LONG)


def cases(paths, mark=lambda path: ()):
    return [
        pytest.param(path, case, id=f"{path.stem}/{case}", marks=mark(path))
        for path in paths
        for case in json.loads(path.read_text()).get("cases", ["default"])
    ]


@pytest.mark.parametrize(("path", "case"), cases(ALL, marks))
@pytest.mark.thorough
def test_it_holds_under_verify(lab, path, case):
    done = lab.evlab("run", path, "--case", case, "--verify")
    subprocess.run(["rm", "-r", lab.folder / "evlab-out"], check=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "expectation" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize(("path", "case"), cases(WITH_THIEVES))
def test_it_holds_whichever_victims_are_chosen(lab, path, case):
    if not any(
        each["steals"]
        for each in lab.summary(path, "--case", case)["resources"].values()
        if "steals" in each
    ):
        seeds = range(3)
    else:
        seeds = range(100)
    for seed in seeds:
        assert lab.run(path, "--seed", seed, case=case).result.exit_code == 0, seed


@pytest.fixture
def busy_cores():
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(2 if int(REAL_REPEATS) > 1 else 0)]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


def short_cases():
    """Those that are committed, and over within two seconds."""
    for summary in sorted((ROOT / "captures" / "virtual").rglob("summary.json")):
        if json.loads(summary.read_text())["duration_ns"] <= 2e9:
            name = summary.parent.parent.relative_to(ROOT / "captures" / "virtual")
            yield pytest.param(
                SCENARIOS / f"{name}.json", summary.parent.name, id=f"{name}/{summary.parent.name}"
            )


@pytest.mark.long
@pytest.mark.parametrize(("path", "case"), list(short_cases()))
def test_it_is_valid_on_real_threads(lab, busy_cores, path, case):
    capture = lab.capture(path, "--clock", "real", "--repeat", REAL_REPEATS, case=case)
    results = [
        json.loads(line) for line in lab.oracle("verify", capture, "--json").stdout.splitlines()
    ]
    assert [(each["verdict"], each["violations"]) for each in results] == [("valid", [])] * int(
        REAL_REPEATS
    )
