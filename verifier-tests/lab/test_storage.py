"""A capture is written whole or not at all, and holds nothing private."""

import itertools
import json
import os
import resource
import signal
import socket
import subprocess
import time

import pytest

from harness import ROOT, SCENARIOS, executor, scenario

INJECTOR = ROOT / "build" / "lab" / "tests" / "fault-injector.so"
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
    assert names == ["environment.json", "events.jsonl", "summary.json"]


@pytest.mark.parametrize("name", ["notes.txt", "events.jsonl"])
def test_it_never_replaces_another_file(lab, name):
    (lab.capture(SMALL) / name).write_text("mine")
    before = files(lab.folder)
    done = lab.evlab("run", "s.json")
    assert (done.returncode, "in the way" in done.stderr) == (2, True)
    assert files(lab.folder) == before


def test_a_full_disk_keeps_the_earlier_capture(lab):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    lab.capture(SCENARIOS / "mm1.json", "--set", "count=5")
    before = files(lab.folder)
    done = lab.evlab("run", SCENARIOS / "mm1.json", preexec_fn=fill)
    assert (done.returncode, "cannot write" in done.stderr) == (2, True)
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
    ("kind", "options"),
    [
        ("allocate", []),
        ("write", []),
        ("write", ["--clock", "real"]),
        ("thread", ["--clock", "real"]),
    ],
)
def test_failing_the_nth_call_gives_a_clear_error_and_no_half_capture(lab, kind, options):
    lab.build = ROOT / "build"
    capture = lab.capture(SMALL, "--seed", "2")
    for number in itertools.count(1):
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
