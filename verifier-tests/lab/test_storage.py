"""A capture is written whole or not at all, and holds nothing private."""

import itertools
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import time

import pytest

from harness import ROOT, SCENARIOS, executor, scenario

INJECTOR = ROOT / "build" / "lab" / "tests" / "fault-injector.so"
CAPTURE_FILES = ["environment.json", "events.jsonl", "summary.json"]
SMALL = scenario(
    {"a": [{"retry": "r", "do": [{"call": "b", "on": "p"}]}], "b": [{"sleep": {"exp": "$nap"}}]},
    resources={"p": executor()},
    params={"nap": "1us"},
    expect={"tasks.a.completed": 1},
)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_later_run_replaces_a_capture_and_its_repeats(lab):
    lab.capture(SMALL, "--repeat", "3")
    names = sorted(path.name for path in lab.capture(SMALL).iterdir())
    assert names == CAPTURE_FILES


@pytest.mark.parametrize("name", ["notes.txt", "events.jsonl"])
def test_it_never_replaces_another_file(lab, name):
    (lab.capture(SMALL) / name).write_text("mine")
    before = files(lab.folder)
    done = lab.evlab("run", "s.json")
    assert done.returncode == 2
    assert "in the way" in done.stderr
    assert files(lab.folder) == before


def test_a_full_disk_keeps_the_earlier_capture(lab):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    lab.capture(SCENARIOS / "mm1.json", "--set", "count=5")
    before = files(lab.folder)
    done = lab.evlab("run", SCENARIOS / "mm1.json", preexec_fn=fill)
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    assert files(lab.folder) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("repeat", [[], ["--repeat", "2"]])
def test_an_interrupted_run_keeps_the_earlier_capture(lab, stop, repeat):
    lab.capture(SMALL)
    before = files(lab.folder)
    command = [
        lab.build / "evlab",
        "run",
        "s.json",
        "--clock",
        "real",
        "--set",
        "nap=1000h",
        *repeat,
    ]
    # A shell that runs the tests in the background has them ignore SIGINT.
    process = subprocess.Popen(
        command, cwd=lab.folder, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    )
    while len(list(lab.folder.rglob("events.jsonl"))) < 2 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    assert process.wait() == -stop
    assert files(lab.folder) == before


def test_a_failed_write_to_standard_output_is_an_error(lab):
    with open("/dev/full", "w") as full:
        assert subprocess.run([lab.build / "evlab", "init"], stdout=full).returncode == 2


@pytest.mark.parametrize(
    ("kind", "options", "stride"),
    [
        ("allocate", [], 29),
        pytest.param("allocate", [], 1, marks=pytest.mark.long),
        ("write", [], 1),
        ("write", ["--clock", "real"], 1),
        ("thread", ["--clock", "real"], 1),
    ],
)
def test_failing_the_nth_call_gives_a_clear_error_and_no_half_capture(lab, kind, options, stride):
    lab.build = ROOT / "build"
    capture = lab.capture(SMALL, "--seed", "2")
    for number in itertools.count(1, stride):
        before = files(lab.folder)
        fault = {"LD_PRELOAD": str(INJECTOR), "FAULT_KIND": kind, "FAULT_AT": str(number)}
        done = lab.evlab("run", "s.json", *options, env=fault)
        if "fault injected" not in done.stderr:
            break
        if done.returncode == 0 or files(lab.folder) != before:
            # The C library did without a buffer, or only the printing afterwards failed.
            assert done.returncode in (0, 2), number
            assert lab.oracle("verify", capture).returncode == 0, number
            assert files(lab.folder).keys() >= before.keys()
            assert not list(capture.parent.glob(".*")), number
        else:
            assert done.returncode == 2, (number, done.stderr)
            assert done.stderr.replace("fault injected", "").strip(), number
    assert number > 2


@pytest.mark.parametrize("clock", ["virtual", "real"])
def test_a_capture_holds_no_name_path_or_variable(lab, clock):
    planted = {name: f"planted-{name}" for name in ("USER", "LOGNAME", "HOSTNAME", "HOME", "TOKEN")}
    (lab.folder / "planted-folder").mkdir()
    path = lab.write(SMALL, "planted-folder/planted-file.json")
    command = [lab.build / "evlab", "run", path, "--clock", clock, "--out", "planted-out"]
    # The host is renamed too, where the kernel lets us have a name of our own.
    renamed = ["unshare", "-ru", "sh", "-c", 'hostname planted-host && exec "$@"', "-"]
    can_rename = subprocess.run([*renamed, "true"], capture_output=True).returncode == 0
    subprocess.run(
        renamed * can_rename + command, cwd=lab.folder, env=os.environ | planted, check=True
    )
    stored = b"".join(files(lab.folder / "planted-out").values()).decode()
    assert '"processors"' in stored
    for secret in ("planted", f'"{socket.gethostname()}"', "/"):
        assert secret not in stored


def test_the_time_honours_source_date_epoch(lab):
    lab.evlab("run", lab.write(SMALL), env={"SOURCE_DATE_EPOCH": "86400"})
    environment = json.loads((lab.folder / "evlab-out/s/default/environment.json").read_text())
    assert environment["utc"] == "1970-01-02T00:00:00Z"


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    "victim", ["s.json", "other.json", *(f"evlab-out/s/default/{n}" for n in CAPTURE_FILES)]
)
def test_no_output_replaces_a_scenario_or_evidence(lab, victim, linked):
    lab.capture(SMALL)
    lab.write('\ufeff{"tasks": {}, "format": 1, half edited', "other.json")
    (lab.folder / "link").symlink_to(victim)
    before = files(lab.folder)
    done = lab.evlab("sweep", "s.json", "--csv", "link" if linked else victim)
    assert done.returncode == 2
    assert "choose another name" in done.stderr
    assert files(lab.folder) == before


def test_what_is_replaced_keeps_its_mode_and_a_link_stays_one(lab):
    log = lab.capture(SMALL) / "events.jsonl"
    rows = lab.write("earlier", "rows.csv")
    (lab.folder / "link").symlink_to(rows)
    for path in (log, rows):
        path.chmod(0o600)
    lab.capture(SMALL)
    lab.evlab("sweep", "s.json", "--csv", "link")
    assert [path.stat().st_mode & 0o777 for path in (log, rows)] == [0o600, 0o600]
    assert rows.read_text().startswith("seed,")


def test_a_cut_at_any_sync_leaves_one_whole_capture_and_the_next_run_clears_up(lab):
    lab.build = ROOT / "build"
    capture = lab.capture(SMALL, "--seed", "2")
    seeds = []
    for number in itertools.count(1):
        fault = {"LD_PRELOAD": str(INJECTOR), "FAULT_KIND": "power", "FAULT_AT": str(number)}
        if "fault injected" not in lab.evlab("run", "s.json", env=fault).stderr:
            break
        assert lab.evlab("replay", capture).returncode == 0
        assert len(list(capture.parent.glob(".*"))) == 1
        seeds.append(json.loads((capture / "summary.json").read_text())["seed"])
    # Three files and their folder are on the disk before the exchange, and its parent after.
    assert seeds == [2, 2, 2, 2, 1]
    assert not list(capture.parent.glob(".*"))


def test_runs_into_one_folder_at_once_all_succeed(lab):
    command = [lab.build / "evlab", "run", lab.write(SMALL), "--json"]
    runs = [subprocess.Popen(command, cwd=lab.folder, stdout=subprocess.DEVNULL) for _ in range(24)]
    assert [run.wait() for run in runs] == [0] * 24
    assert lab.evlab("replay", "evlab-out").returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_oracle_ends_with_the_lab(lab, stop):
    """A stand-in for the oracle that would hold the pipe open for ever."""
    shutil.copy(lab.build / "evlab", lab.folder)
    lab.write("#!/bin/sh\necho started; exec sleep 1000000\n", "evlab-oracle").chmod(0o755)
    command = ["./evlab", "run", lab.write(SMALL), "--verify"]
    with subprocess.Popen(command, cwd=lab.folder, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(stop)
        assert process.communicate(timeout=120)[0] == b""
