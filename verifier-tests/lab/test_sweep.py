"""`evlab sweep`."""

import csv
import json
import re
import shlex

import pytest

from harness import SCENARIOS, executor, run_program, scenario

QUOTES = SCENARIOS / "quote-service.json"
LOSSY = scenario(
    {"job": [{"sleep": {"exp": "$work"}}]},
    [{"task": "job", "on": "pool", "rate": 100, "count": 200}],
    {"pool": executor("$threads", queue=2, on_full="$policy")},
    params={"threads": 1, "work": "20ms", "policy": "abort"},
    expect={"tasks.job.rejected": 0},
)
GRID = ["--vary", "threads=1..3", "--vary", "work=10ms..30ms:10ms", "--seeds", "4"]


def rows(lab, content, *options):
    done = lab.evlab("sweep", lab.write(content), *options, "--csv", "rows.csv")
    assert done.returncode == 0, done.stderr
    with open(lab.folder / "rows.csv", newline="") as file:
        return list(csv.DictReader(file)), done.stdout


def test_it_finds_the_quote_services_boundary(lab):
    found, text = rows(lab, QUOTES, "--vary", "baskets=30..50")
    assert [int(row["baskets"]) for row in found if row["status"] == "stuck"] == list(range(40, 51))
    assert re.search(r"stuck at baskets=40 .*not seen in 1 seed at baskets=39", text)
    assert "unverified" in text
    assert not (lab.folder / "evlab-out").exists()


def test_it_finds_the_two_connection_boundary(lab):
    path = SCENARIOS / "incidents" / "two-connections.json"
    found, _ = rows(lab, path, "--case", "pool-50", "--vary", "connections=45..55")
    assert min(int(row["connections"]) for row in found if row["status"] == "quiescent") == 51


def test_a_row_is_the_run_that_its_settings_give(lab):
    found, _ = rows(lab, LOSSY, *GRID, "--vary", "policy=abort,discard")
    assert len(found) == 3 * 3 * 2 * 4
    for row in found[::7]:
        settings = [f"--set={name}={row[name]}" for name in ("threads", "work", "policy")]
        summary = lab.summary(LOSSY, *settings, "--seed", row["seed"])
        assert int(row["tasks.job.rejected"]) == summary["tasks"]["job"]["rejected"]
        assert int(row["tasks.job.latency_ns.p99"]) == summary["tasks"]["job"]["latency_ns"]["p99"]


def test_the_printed_command_captures_a_row(lab):
    _, text = rows(lab, LOSSY, *GRID)
    done = lab.evlab(*shlex.split(text.splitlines()[-1])[1:])
    assert done.stdout.startswith("valid")


def test_rows_are_the_same_for_any_number_of_jobs(lab):
    assert rows(lab, LOSSY, *GRID, "--jobs", "1") == rows(lab, LOSSY, *GRID, "--jobs", "7")


def test_shards_merged_by_gnu_parallel_equal_the_whole(lab):
    sweep = [lab.build / "evlab", "sweep", lab.write(LOSSY), *GRID, "--csv", "-"]
    shards = run_program(
        "parallel", "--keep-order", "--quote", *sweep, "--shard", "{}/5", ":::", *"12345"
    )
    merged = run_program("awk", "NR == 1 { head = $0; print } $0 != head", input=shards.stdout)
    assert merged.stdout == run_program(*sweep).stdout
    assert merged.stdout.count("\n") == 1 + 36


def test_verify_names_the_smallest_setting_at_which_every_seed_holds(lab):
    found, text = rows(lab, LOSSY, "--vary", "threads=2..12:2", "--seeds", "3", "--verify")
    assert {row["verdict"] for row in found} == {"valid"}
    lossy = {int(row["threads"]) for row in found if row["tasks.job.rejected"] != "0"}
    assert 2 in lossy
    assert f"meets expect: threads={min(set(range(2, 13, 2)) - lossy)}\n" in text
    assert "unverified" not in text


def test_verify_names_the_missed_expectation_and_a_run_that_misses_it(lab):
    content = {**LOSSY, "expect": {"tasks.job.completed": {"max": 199}}}
    _, text = rows(lab, content, "--vary", "threads=1,200", "--verify")
    assert re.search(r"^ *200 .*held 0/1; missed tasks\.job\.completed", text, re.MULTILINE)
    assert text.count("; missed") == 1
    assert "threads=200" in text.splitlines()[-1]


@pytest.mark.parametrize(("threads", "lossy"), [("1,2", True), ("200,201", False)])
def test_no_boundary_says_which_side_the_grid_is_on(lab, threads, lossy):
    _, text = rows(lab, LOSSY, "--vary", f"threads={threads}")
    assert text.startswith("No boundary")
    assert ("lost at every setting" in text) == lossy


def test_verify_adds_the_faults_to_each_row(lab):
    found, _ = rows(lab, QUOTES, "--vary", "baskets=39,40", "--verify")
    assert [row["faults"] for row in found] == ["", "deadlock"]


def test_a_rate_comes_with_its_wilson_interval(lab):
    content = json.loads(QUOTES.read_text())
    found, text = rows(
        lab, content, "--case", "lunchtime-mix", "--vary", "baskets=80", "--seeds", "50"
    )
    share, z = sum(row["status"] == "stuck" for row in found) / 50, 1.96
    spread = z * (share * (1 - share) / 50 + z * z / 10000) ** 0.5
    bounds = [100 * (share + z * z / 100 + side * spread) / (1 + z * z / 50) for side in (-1, 1)]
    printed = re.search(r"stuck in \S+ \[(.*?), (.*?)\]", text).groups()
    assert [float(each) for each in printed] == pytest.approx(bounds, abs=0.06)


def test_a_cell_that_looks_like_a_formula_stays_text(lab):
    content = scenario({"a": []}, params={"note": ""})
    found, _ = rows(lab, content, "--vary", 'note=["=1+1", "a,\\"b"]')
    assert [row["note"] for row in found] == ["'=1+1", 'a,"b']


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--vary", "thread=1..2"], 'did you mean "threads"'),
        (["--vary", "threads=3..1"], "--vary"),
        (["--vary", "threads=1..2:0"], "--vary"),
        (["--vary", "work=1s..1.5s"], "default step"),
        (["--vary", "threads=0..2"], "threads"),
        (["--vary", "threads=1..999999999999"], "--vary"),
        (["--vary", "threads=1", "--vary", "threads=2"], "threads"),
        (["--vary", "threads=1", "--shard", "3/2"], "--shard"),
        (["--vary", "threads=1", "--show", "tasks.job.nonsense"], "nonsense"),
    ],
)
def test_a_bad_grid_is_refused_and_keeps_the_earlier_csv(lab, options, named):
    earlier = lab.write("earlier", "rows.csv")
    done = lab.evlab("sweep", lab.write(LOSSY), *options, "--csv", earlier)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
    assert earlier.read_text() == "earlier"
