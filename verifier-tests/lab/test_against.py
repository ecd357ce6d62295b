"""`check --against`, `--no-verify`, and what a terminal shows first."""

import csv
import json
import os
import pty
import subprocess

import pytest

from gate_property import measure
from harness import BUILD, SECOND, executor, scenario


def service(fail=0.0, work="10ms", **top):
    tasks = {"a": [{"sleep": {"exp": work}}, {"fail": fail}]}
    return scenario(tasks, [{"task": "a", "rate": 100, "until": "20s"}], **top)


def against(lab, new, old, *options):
    files = lab.write(new, "new.json"), "--against", lab.write(old, "old.json")
    done = lab.evlab("check", *files, "--seeds", 6, *options)
    return done.returncode, done.stdout


def bound(most):
    return {"expect": {"requests.a.error_rate": {"max": most}}}


def down(seconds, share=1):
    return {"inject": [{"task": "a", "fail": share, "start": "2s", "until": f"{2 + seconds}s"}]}


@pytest.mark.parametrize(
    ("new", "old", "code", "words"),
    [
        (service(0.02), service(0.02), 0, "SAME model as before"),
        (service(0.02, about="reworded"), service(0.02), 0, "no change was judged"),
        (service(0.01), service(0.02), 0, "no worse than before"),
        (service(**bound(0.01)), service(0.05, **bound(0.01)), 0, "no worse than before"),
        (service(0.05, **bound(0.01)), service(0.05, **bound(0.01)), 0, "both files MISS 1"),
        (service(0.05, **bound(0.01)), service(0.05), 0, "both files MISS 1"),
        (service(0.05, **bound(0.01)), service(0.05, **bound(0.1)), 0, "both files MISS 1"),
        (service(0.04), service(0.02), 3, "error rate rose"),
        (service(work="12ms"), service(), 3, "response p99 rose"),
        (service(work="10.5ms"), service(), 0, "+5%"),
        (service(**down(5)), service(**down(5, 0.5)), 3, "error rate rose"),
        (service(work="100ms", **down(5)), service(**down(5)), 3, "response p99 rose"),
        (service() | {"load": []}, service(), 4, "has no requests now"),
        (service(cases={"x": {}}), service(cases={"x": {}, "y": {}}), 0, "y: DROPPED"),
        (service(**down(8)), service(**down(5)), 3, "time down rose from 5 s to 8 s"),
        (service(0.05, cases={"x": bound(0.01)}), service(0.05), 3, "nothing old to compare"),
    ],
)
def test_only_what_got_worse_fails(lab, new, old, code, words):
    status, text = against(lab, new, old, "--no-verify")
    assert status == code, text
    assert words in text


def test_the_tolerance_is_relative(lab):
    assert against(lab, service(work="12ms"), service(), "--tolerance", 0.25)[0] == 0


def test_it_takes_more_seeds_where_few_leave_doubt(lab):
    files = lab.write(service(0.04), "new.json"), "--against", lab.write(service(0.02))
    answer = json.loads(lab.evlab("check", *files, "--seeds", 1, "--json").stdout)
    assert answer["exit_code"] == 3
    assert answer["against"]["seeds"] == 10


def test_a_miss_that_the_old_file_never_has_fails_however_rare(lab):
    """One request in 2,000 fails, so most seeds have one. Some do not, which is within chance."""
    assert against(lab, service(0.0005, **bound(0)), service(**bound(0)))[0] == 3


def test_an_answer_that_takes_for_ever_mends_no_error(lab):
    def waiting(timeout):
        slow = {"choose": [{"weight": 995, "do": []}, {"weight": 5, "do": [{"sleep": "1h"}]}]}
        tasks = {"a": [{"call": "b", "timeout": timeout}], "b": [{"sleep": "10ms"}, slow]}
        return scenario(tasks, [{"task": "a", "rate": 200, "until": "20s"}])

    assert against(lab, waiting("forever"), waiting("50ms"), "--no-verify")[0] == 3


def nested(threads):
    tasks = {"a": [{"sleep": "1ms"}, {"call": "b", "on": "p"}], "b": [], "c": []}
    load = [{"task": "a", "on": "p", "count": 2}, {"task": "c", "count": 1}]
    return scenario(tasks, load, {"p": executor(threads)})


@pytest.mark.parametrize("options", [[], ["--no-verify"]])
@pytest.mark.thorough
def test_a_new_deadlock_fails_and_an_old_one_is_said(lab, options):
    assert against(lab, nested(2), nested(3), *options)[0] == 3
    assert against(lab, nested(3), nested(2), *options)[0] == 0
    code, text = against(lab, nested(2), nested(2), *options)
    assert code == 0
    assert "both files MISS" in text


def test_the_comment_shows_the_files_and_the_figures(lab):
    code, text = against(lab, service(0.04), service(0.02), "--markdown", "-", "--junit", "j.xml")
    assert code == 3
    assert "    tasks.a[1].fail: 0.02 -> 0.04\n" in text
    assert "WORSE" in text
    assert 'failures="1"' in (lab.folder / "j.xml").read_text()
    assert against(lab, service(), service(), "--junit", "old.json")[0] == 2


def test_it_is_quiet_on_other_draws_and_sees_a_doubling():
    assert measure(10) == [0, 10]


STUDIES = [
    ["check"],
    ["find", "--max", "n=1..2"],
    ["tune", "--vary", "n=1..2"],
    ["chaos", "--only", "load"],
    ["sweep", "--vary", "n=1..2"],
]


def studied(lab):
    return lab.write(service(params={"n": 1}, **bound(0.01)))


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study[0])
def test_no_verify_says_so_and_needs_no_oracle(lab, study):
    (lab.folder / "evlab").write_bytes((BUILD / "evlab").read_bytes())
    (lab.folder / "evlab").chmod(0o755)
    command = [lab.folder / "evlab", *study, studied(lab), "--no-verify", "--seeds", "2"]
    options = {"cwd": lab.folder, "env": {"PATH": ""}, "capture_output": True, "text": True}
    text = subprocess.run(command, check=True, **options).stdout
    assert "not verified" in "".join(text.splitlines()[:2])
    assert "were not judged" in text
    if study[0] != "sweep":
        answer = subprocess.run([*command, "--json"], check=True, **options).stdout
        assert json.loads(answer)["verified"] == []


# `chaos` has no draft: it prints its one answer, and then what was verified.
@pytest.mark.parametrize(
    "study", [each for each in STUDIES if each[0] != "chaos"], ids=lambda study: study[0]
)
def test_a_terminal_gets_the_answer_before_it_is_verified(lab, study):
    ours, theirs = pty.openpty()
    verify = ["--verify"] * (study[0] == "sweep")
    command = [BUILD / "evlab", *study, *verify, studied(lab), "--seeds", "2"]
    subprocess.run(command, cwd=lab.folder, stdout=theirs, check=True)
    assert "not verified yet" in os.read(ours, 1000).decode().lower().splitlines()[0]
    os.close(ours)
    os.close(theirs)


def test_the_sheets_add_up_to_each_other(lab):
    content = service(0.5, cases={"x": {}, "y": {}})
    lab.evlab("check", lab.write(content), "--seeds=3", "--no-verify", "--csv=r", "--series=s")
    runs, slots = (list(csv.DictReader((lab.folder / name).open())) for name in "rs")
    assert [(each["case"], each["seed"]) for each in runs] == [(c, s) for c in "xy" for s in "123"]
    for run in runs:
        own = [each for each in slots if (each["case"], each["seed"]) == (run["case"], run["seed"])]
        assert sum(int(each["good"]) for each in own) == int(run["requests.a.good"])
        assert [int(each["from_ns"]) for each in own] == list(range(0, 20 * SECOND, SECOND))


@pytest.mark.parametrize("study", ["sweep", "tune"])
def test_a_varied_duration_is_also_a_number(lab, study):
    path = lab.write(service(work="$w", params={"w": "1ms"}, **bound(0.01)))
    text = lab.evlab(study, path, "--vary", "w=1ms,2s", "--no-verify", "--csv", "-").stdout
    pairs = {(row["w"], row["w_ns"]) for row in csv.DictReader(text.splitlines())}
    assert pairs == {("1ms", "1000000"), ("2s", "2000000000")}


def test_a_large_rise_fails_however_widely_it_varies(lab):
    # At 99% load the p99 is many times that at 33%, and differs much from seed to seed.
    def pooled(threads):
        load = [{"task": "a", "on": "p", "rate": 99, "until": "20s"}]
        return scenario({"a": [{"sleep": {"exp": "10ms"}}]}, load, {"p": executor(threads)})

    assert against(lab, pooled(1), pooled(3))[0] == 3


def test_a_fault_that_was_taken_out_is_said_in_the_headline(lab):
    new = scenario({"a": [{"sleep": "9ms"}]}, [{"task": "a", "rate": 20, "until": "9s"}])
    old = new | {"inject": [{"task": "a", "fail": 1, "start": "2s", "until": "6s"}]}
    for other, is_said in ((old, True), (new | {"inject": []}, False)):
        options = "--against", lab.write(other, "old.json"), "--no-verify", "--seeds=3"
        headline = lab.evlab("check", lab.write(new), *options).stdout.splitlines()[1]
        assert ("under OTHER faults" in headline) == is_said
